"""A worker's share of a run: a slice of the files, loaded by the same code as on one machine.

A task reads, checks and stages as if it came next. It then waits until the slices before it have committed. If one of
those has changed what it went by, it starts over, now in its turn. So the result is that of a local run.
"""

from __future__ import annotations

import hashlib
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from filedge.aspects.protocol import Span
from filedge.audit import commits, failures, loads, locks
from filedge.audit.dedupe_index import DedupeIndex, Pages
from filedge.audit.store import Audit
from filedge.engine.delivery.markers import MarkerSummary
from filedge.engine.delivery.recovery import recover
from filedge.engine.loading.mode import CommitGate, Mode, Purpose
from filedge.engine.loading.new_files import NewFiles
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import Pipeline
from filedge.engine.versions.incoming import Numbering
from filedge.errors import FiledgeError, SurroundingsError, UsageError, environment_errors
from filedge.exporters.protocol import has_table
from filedge.results.runs import Report
from filedge.sources import listing
from filedge.sources.entries import DirectoryEntry
from filedge.sources.periods import Periods
from filedge.workspace.files import given
from filedge.workspace.registry import Entry

POLL_SECONDS = 0.01, 0.25  # for the task that is next, and for one that is far back


@cache
def fingerprint() -> str:
    """Of the code that decides a result."""
    from importlib.metadata import version

    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py")))
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyarrow", "duckdb"))
    return f"Filedge {version('filedge')} ({hashlib.sha256(code).hexdigest()[:8]}), {libraries}"


@dataclass(frozen=True)  # a Struct could not keep the URL out of its repr
class Job:
    """What a worker is told of a run. It finds the secrets behind placeholders by itself."""

    run: str
    fingerprint: str
    id: str
    root: Path
    config: Path
    entry: Entry | None
    text: str = field(repr=False)
    attachments: Mapping[str, str] = field(repr=False)
    audit_db_url: str | None = field(repr=False)
    markers: MarkerSummary = field(repr=False)
    date_orders: Sequence[str]
    last_period: int
    are_watched: bool
    shares_archive: bool = True

    def pipeline(self) -> Pipeline:
        if fingerprint() != self.fingerprint:
            raise UsageError(f"it has {fingerprint()}, and this machine {self.fingerprint}", advice="Install the same.")
        pipeline = Pipeline.of_text(self.id, self.root, self.config, self.entry, self.text, self.attachments)
        # A task has one of its worker's threads, and keeps to one core.
        return replace(pipeline, definition=replace(pipeline.definition, max_concurrency=1))


class Outcome(Struct):
    """What only the task knows. What it committed, and what failed, the client reads in the audit."""

    report: Report | None = None  # none if another try of the task has done its work
    totals: Mapping[str, Span] = {}
    seconds_in_turn: float = 0
    error: FiledgeError | None = None


@lru_cache(1)
def _pages(run: str, displaced: int) -> Pages:
    """So that a worker reads each remembered key once in a run, and not once in each task."""
    return Pages()


class _Stale(Exception):
    """An earlier slice has changed what this one went by."""


class _Over(Exception):
    """This slice has been done by another try of the task, or the run has ended."""


class _Task(CommitGate):
    def __init__(self, job: Job, number: int, files: Sequence[DirectoryEntry], first_arrival: int = 0) -> None:
        mode = Mode(Purpose.TASK, run_id=job.run, markers=job.markers, shares_archive=job.shares_archive)
        self.session = Session(job.pipeline(), mode, job.audit_db_url, gate=self)
        self.job, self.number, self.files = job, number, files
        self.numbering = Numbering(first_arrival, job.last_period)
        self.premises: list[tuple[Callable[[], object], object]] = []  # each with what it gave
        self.turn_began: float | None = None
        self.index: DedupeIndex | None = None

    @contextmanager
    def opened(self) -> Iterator[Session]:
        with self.session as session:
            self.turn()
            for spec, destination in session.markers.destinations:
                if not all(has_table(destination, table) for table in spec.tables):
                    raise _not_shared(spec.where)
            yield session

    def turn(self) -> int:
        """The number of the slice that may commit."""
        turn = locks.current_turn(self.session.audit, self.job.run)
        if turn is None or turn > self.number:
            raise _Over
        return turn

    def dedupe_index(self, audit: Audit, forget: Sequence[str]) -> DedupeIndex:
        pages = None if forget else _pages(self.job.run, loads.count_displaced(audit))
        self.index = DedupeIndex(audit, forget, pages, keeps_questions=self.turn_began is None)
        return self.index

    def confirm_run(self) -> None:
        if not locks.hold_run(self.session.audit, self.job.run):
            raise _Over

    def rely_on(self, premises: Callable[[], object]) -> None:
        if self.turn_began is None:
            self.premises.append((premises, premises()))

    def _keys_are_outdated(self) -> bool:
        return bool(self.index and self.index.is_outdated())

    def await_turn(self) -> None:
        if self.turn_began is not None:
            return
        stale, waited = False, False
        while ahead := self.number - self.turn():
            if not waited:
                _make_room()
            # Earlier slices' keys are looked through while they are waited for, so that the turn itself is short.
            stale, waited = stale or self._keys_are_outdated(), True
            time.sleep(min(POLL_SECONDS[0] * ahead, POLL_SECONDS[1]))
        locks.hold_commit_lock(self.session.audit)
        self.turn()
        self.turn_began = time.monotonic()
        has_changed = any(premises() != then for premises, then in self.premises)
        if stale or has_changed or commits.unfinished(self.session.audit) or self._keys_are_outdated():
            raise _Stale

    def _attempt(self) -> None:
        session, audit, self.index = self.session, self.session.audit, None
        self.rely_on(lambda: loads.count_displaced(audit))
        periods = Periods(session.definition.source, self.job.date_orders)
        new_files = NewFiles(session, session.originals(), periods, self.numbering)
        new_files.load(self.files, are_watched=self.job.are_watched)
        self.await_turn()
        new_files.remember((each.file_hash, each.name) for each in failures.unresolved(audit))

    def work(self) -> Outcome:
        with self.opened() as session:
            try:
                self._attempt()
            except _Stale:
                recover(session.pipeline, session.audit)  # an earlier try of this task may have died in mid-commit
                session.start_over()
                self._attempt()
            locks.pass_turn(session.audit, self.job.run, self.number + 1)
            report, totals = session.journal.report(), session.aspects.totals if session.aspects else {}
            return Outcome(replace(report, committed=(), failed=()), totals, time.monotonic() - (self.turn_began or 0))


def _not_shared(where: str) -> UsageError:
    return UsageError(f"{where} is not the same there", advice="Deliver to a place that all machines share.")


def _make_room() -> None:
    """The slice that is waited for may need this very thread, if its own worker has died."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # not on a worker
            distributed.secede()


def load_slice(job: Job, number: int, files: Sequence[DirectoryEntry], first_arrival: int) -> Outcome:
    try:
        return _Task(job, number, files, first_arrival).work()
    except _Over:
        return Outcome()
    except FiledgeError as error:
        kind = UsageError if isinstance(error, UsageError) else SurroundingsError
        return Outcome(error=kind(error.summary, advice=error.advice))


def _sees(file: DirectoryEntry) -> bool:
    with suppress(UsageError, SurroundingsError):
        return listing.named(file.path).fingerprint == file.fingerprint
    return False


def check_worker(job: Job, files: Sequence[DirectoryEntry], markers: Sequence[int]) -> FiledgeError | None:
    """Why this worker cannot take part. `markers` has the number of them at each destination."""
    try:
        with _Task(job, 0, files).opened() as session:
            if session.definition.runs_scripts and not job.root.is_dir():
                return UsageError(f"it lacks {job.root}, where the scripts run")
            for (spec, destination), count in zip(session.markers.destinations, markers, strict=True):
                if len(destination.markers()) < count:
                    return _not_shared(spec.where)
            _ = session.aspects
    except _Over:
        return UsageError("its Audit DB is another than this machine's")
    except FiledgeError as error:
        return UsageError(error.summary, advice=error.advice)
    advice = "Put the files where all machines can read them."
    unseen = UsageError(f"it does not see {files[0].text} as this machine does", advice=advice)
    return None if any(map(_sees, files)) else unseen


def sees_folder(folder: str, token: str) -> bool:
    """Whether this worker finds a file that the client has put in a folder."""
    with suppress(FiledgeError), environment_errors(folder):
        return (given(folder) / token).exists()
    return False
