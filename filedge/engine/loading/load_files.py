"""Loading a group of files in a session: in one commit where they can be checked together, else in several."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

from filedge.audit.records import now
from filedge.engine.checks.check_files import CheckOptions, check_files
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.delivery.commit import Staging, committing
from filedge.engine.delivery.resume import with_resume_points
from filedge.engine.graph.batches import Regroup
from filedge.engine.graph.stream import RunContext
from filedge.engine.loading.session import Session
from filedge.engine.planned_file import PlannedFile
from filedge.errors import UsageError, counted
from filedge.results.files import FailedFile, FailureState
from filedge.sources.entries import Changed


def load(session: Session, files: Sequence[PlannedFile], *, keep_failures: bool = True) -> None:
    session.prepare()
    summary = session.markers.summary
    for file in files:
        if where := summary.from_other_pipelines.get(file.hash):
            raise UsageError(
                f"{file.name} was already delivered to {where}, and would be there twice",
                advice=f"If {session.pipeline.id} is that pipeline renamed, give it back its id; else give it another "
                "table.",
            )
    may_resume = summary.any_irreversible and any(file.displaces or file.prefixes for file in files)
    tables = session.markers.tables if may_resume else []
    waiting = deque([[with_resume_points(session.audit, session.definition, tables, file) for file in files]])
    while waiting:
        group = waiting.popleft()
        try:
            _commit(session, group, keep_failures)
        except Regroup as split:
            ends = (len(group) // 2,) if split.alone is None else (split.alone, split.alone + 1)
            parts = [group[start:end] for start, end in zip((0, *ends), (*ends, None), strict=True)]
            waiting.extendleft(reversed([part for part in parts if part]))
            continue
        except Changed:
            session.journal.add_still_changing(group[0].name)
        session.progress.advance(sum(file.size for file in group))


def _commit(session: Session, files: Sequence[PlannedFile], keep_failures: bool) -> None:
    progress = partial(session.progress.show, files[0].name if len(files) == 1 else counted(len(files), "file"))
    progress(0)
    index = session.dedupe_index([hash for file in files for hash in file.displaces])
    destinations = session.markers.destinations if session.mode.writes else []
    new = partial(Staging, session.pipeline, session.audit, destinations, files, index, session.gate.await_turn)
    options = CheckOptions(RunContext(index, session.aspects, session.cancel), progress)
    counts, staging = check_files(session.definition, files, lambda: committing(new()), options)
    session.markers.forget()
    if staging.intent:
        session.journal.add_committed(staging.intent.loads)
    session.fail(list(_failures(counts)), keep=keep_failures)
    session.keep_missed()


def _failures(counts: GroupCounts) -> Iterator[FailedFile]:
    common = counts.definition.id, now(), FailureState.FAILED
    for file in counts.files:
        if file.errors:
            planned, reason = file.planned, "\n".join(map(str, file.errors))
            yield FailedFile(planned.hash, planned.name, planned.file.entry.text, *common, reason)
