"""Loading a group of files in a session: in one commit where they can be checked together, else in several."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from filedge.audit import failures
from filedge.audit.intake import arrivals
from filedge.audit.records import Outcome, now
from filedge.engine.checks.check_files import CheckOptions, check_files
from filedge.engine.delivery.commit import Staging, committing
from filedge.engine.delivery.resume import with_resume_points
from filedge.engine.graph.batches import Regroup
from filedge.engine.graph.stream import RunContext
from filedge.engine.loading.session import Session
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions.file_rows import quick_hashes
from filedge.engine.versions.policy import compares_rows
from filedge.engine.versions.screen import Resemblance
from filedge.errors import DataError, Held, counted
from filedge.results.files import FailedFile, FailureState
from filedge.sources.entries import Changed


class Unloaded(NamedTuple):
    """Files that are neither committed nor failed, since some must first be compared with others."""

    files: Sequence[PlannedFile] = ()
    suspects: Mapping[
        str, Sequence[str]
    ] = {}  # of each that has been screened, by id, the deliveries that it may repeat


def load(session: Session, files: Sequence[PlannedFile], *, keep_failures: bool = True) -> Unloaded:
    if not all(file.failure for file in files):
        files = _prepared(session, files)
    failing = [(file, [file.failure.at(file=file.name)]) for file in files if file.failure]
    _fail(session, failing, keep_failures)
    session.progress.advance(sum(file.size for file, _ in failing))
    waiting = deque(filter(None, [[file for file in files if not file.failure]]))
    while waiting:
        group = waiting.popleft()
        try:
            _commit(session, group, keep_failures)
        except Regroup as split:
            ends = (len(group) // 2,) if split.alone is None else (split.alone, split.alone + 1)
            parts = [group[start:end] for start, end in zip((0, *ends), (*ends, None), strict=True)]
            waiting.extendleft(reversed([part for part in parts if part]))
            continue
        except Resemblance as found:
            suspects = {file.id: found.suspects.get(file.id, ()) for file in group}
            return Unloaded([file for part in (group, *waiting) for file in part], suspects)
        except Changed:
            leave(session, group[0])
            continue
        session.progress.advance(sum(file.size for file in group))
    return Unloaded()


def _prepared(session: Session, files: Sequence[PlannedFile]) -> list[PlannedFile]:
    """With what the destinations have of each already."""
    session.prepare()
    summary, pipeline = session.markers.summary, session.pipeline

    def checked(file: PlannedFile) -> PlannedFile:
        if where := summary.from_other_pipelines.get(file.hash):
            advice = f"If {pipeline.id} is that pipeline renamed, give it back its id; else give it another table."
            return replace(
                file, failure=DataError(f"it was already delivered to {where}, and would be there twice", advice=advice)
            )
        if file.displaces and not file.failure:
            return with_resume_points(
                session.audit, pipeline, session.markers.tables if summary.any_irreversible else [], file
            )
        return file

    return list(map(checked, files))


def leave(session: Session, file: PlannedFile) -> None:
    """It has changed as it was read, and so was no whole file."""
    if file.arrival is not None:
        with session.audit.transaction():
            arrivals.note_survival(session.audit, [file.arrival])
            arrivals.withdraw(session.audit, file.arrival)
    session.journal.add_still_changing(file.name)
    session.progress.advance(file.size)


def _commit(session: Session, files: Sequence[PlannedFile], keep_failures: bool) -> None:
    progress = partial(session.progress.show, files[0].name if len(files) == 1 else counted(len(files), "file"))
    progress(0)
    index = session.dedupe_index([id for file in files for id in file.displaces])
    destinations = session.markers.destinations if session.mode.writes else []
    waits = session.gate.await_turn, session.archive.wait
    new = partial(Staging, session.pipeline, session.audit, destinations, files, index, *waits)
    hasher = quick_hashes if compares_rows(session.definition) else None
    options = CheckOptions(RunContext(index, session.aspects, session.cancel), progress, hasher=hasher)
    counts, staging = check_files(session.definition, files, lambda: committing(new()), options)
    session.markers.forget()
    if staging.intent:
        session.journal.add_committed(staging.intent.loads)
    _fail(session, [(file.planned, file.errors) for file in counts.files if file.errors], keep_failures)
    session.keep_missed()


def _fail(session: Session, files: Sequence[tuple[PlannedFile, Sequence[DataError]]], keep: bool) -> None:
    audit, failed = session.audit, []
    for file, errors in files:
        state = FailureState.HELD if isinstance(errors[0], Held) and not file.before else FailureState.FAILED
        reason = "\n".join(map(str, errors))
        failed.append(FailedFile(file.hash, file.name, file.path, session.definition.id, now(), state, reason))
    if failed and keep:
        session.gate.await_turn()
        session.archive.wait()
        with audit.transaction():
            failures.clear(audit, {number: file.hash for file, _ in files for number in file.plan.clears})
            places = ((e.arrival, e.position.place if e.position else e.arrival, None) for e, _ in files if e.arrival)
            arrivals.settle(audit, Outcome.FAILED, places)
            arrivals.forget_answers(
                audit, (e.arrival for e, errors in files if e.arrival and isinstance(errors[0], Held))
            )
            failures.add(audit, failed)
    session.fail(failed, keep=False)
