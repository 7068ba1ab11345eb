"""A worker's share of a run: a slice of the files, loaded by the same code as on one machine.

A task reads, judges and stages as if it came next. It then waits until the slices before it have committed. If one of
those has changed what it went by, it starts over, now in its turn. So the result is that of a local run.
"""

from __future__ import annotations

import hashlib
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from filedge.aspects.protocol import Span
from filedge.audit import loads
from filedge.audit.database.postgres import Postgres
from filedge.audit.dedupe_index import DedupeIndex, Pages
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import opened
from filedge.engine.delivery.markers import DestinationMarkers
from filedge.engine.delivery.recovery import recover
from filedge.engine.loading.load_files import load
from filedge.engine.loading.new_files import NewFiles
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import Pipeline
from filedge.errors import FiledgeError, SurroundingsError, UsageError
from filedge.exporters.protocol import (
    has_table,
)
from filedge.sources import listing
from filedge.sources.listing import DirectoryEntry
from filedge.workspace.registry import Entry

POLL_SECONDS = 0.01, 0.25  # for the task that is next, and for one that is far back


@cache
def fingerprint() -> str:
    """Of the code that decides a result."""
    from importlib.metadata import version

    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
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
    theirs: Mapping[str, str] = field(repr=False)
    any_irreversible: bool

    def pipeline(self) -> Pipeline:
        if fingerprint() != self.fingerprint:
            raise UsageError(f"it has {fingerprint()}, and this machine {self.fingerprint}", advice="Install the same.")
        pipeline = Pipeline.of_text(self.id, self.root, self.config, self.entry, self.text, self.attachments)
        # A task has one of its worker's threads, and keeps to one core.
        return replace(pipeline, definition=replace(pipeline.definition, max_concurrency=1))


class Outcome(Struct):
    """What only the task knows. What it committed, and what failed, the client reads in the audit."""

    left: Sequence[str] = ()
    unreadable: Sequence[str] = ()
    notices: Sequence[str] = ()
    totals: Mapping[str, Span] = {}
    error: tuple[int, str] | None = None  # an exit code and a message
    seconds_in_turn: float = 0


@lru_cache(1)
def _pages(run: str, taken_out: int) -> Pages:
    """So that a worker reads each remembered key once in a run, and not once in each task."""
    return Pages()


class _Stale(Exception):
    """An earlier slice has changed what this one went by."""


class _Over(Exception):
    """This slice has been done by another try of the task, or the run has ended."""


class _Task(Session):
    def __init__(self, job: Job, number: int, files: Sequence[DirectoryEntry]) -> None:
        super().__init__(job.pipeline(), audit_db_url=job.audit_db_url)
        self.job, self.number, self.files = job, number, files
        self.is_ready = True  # the client has seen to that
        self.turn_began: float | None = None

    def _open(self) -> Audit:
        place = self.pipeline.audit_location(self.audit_db_url)
        database = None if place.path else self.stack.enter_context(closing(place.connect()))
        if database is None or "turn" not in database.tables():
            raise UsageError(f"{place.origin} is not set there, or is another Audit DB than this machine's")
        return Audit(database, self.pipeline.id)

    def __exit__(self, *error: object) -> None:
        self.stack.close()

    @cached_property
    def markers(self) -> DestinationMarkers:
        destinations = self.stack.enter_context(opened(self.places, self.pipeline.root))
        for place, destination in destinations:
            if not all(has_table(destination, table) for table in place.tables):
                raise UsageError(
                    f"{place.where} is not the same there", advice="Deliver to a place that all machines share."
                )
        markers = DestinationMarkers(self.pipeline, self.audit, destinations)
        markers.theirs, markers.any_irreversible = dict(self.job.theirs), self.job.any_irreversible
        return markers

    def new_dedupe_index(self, forget: Sequence[str]) -> DedupeIndex:
        pages = None if forget else _pages(self.job.run, self._taken_out())
        return DedupeIndex(self.audit, forget, pages, keeps_questions=self.turn_began is None)

    def turn(self) -> int:
        """The number of the slice that may commit."""
        rows = self.audit.query("SELECT task FROM turn WHERE run = ?", self.job.run)
        if not rows or rows[0][0] > self.number:
            raise _Over
        return int(rows[0][0])

    def _taken_out(self) -> int:
        return int(self.audit.query("SELECT count(*) FROM loads WHERE state IN ('superseded', 'reloaded')")[0][0])

    def _world(self) -> object:
        return self._taken_out(), loads.same_name(self.audit, {file.name for file in self.files})

    def await_turn(self) -> None:
        if self.turn_began is not None:
            return
        stale, waited = False, False
        while ahead := self.number - self.turn():
            if not waited:
                _make_room()
            # Earlier slices' keys are looked through while they are waited for, so that the turn itself is short.
            stale, waited = stale or bool(self.dedupe_index and self.dedupe_index.is_outdated()), True
            time.sleep(min(POLL_SECONDS[0] * ahead, POLL_SECONDS[1]))
        cast(Postgres, self.audit.database).hold("commit")
        self.turn()
        self.turn_began = time.monotonic()
        since = dict(self.audit.query("SELECT file_hash, state FROM loads WHERE place > ?", self.last_place))
        if self.new_files.states is not None:
            self.new_files.states |= since
        hashed = {hash for _, hash in self.new_files.hashed}
        stale = stale or "intended" in since.values() or bool(hashed & since.keys()) or self._world() != self.world
        if stale or (self.dedupe_index and self.dedupe_index.is_outdated()):
            raise _Stale

    def _attempt(self) -> None:
        self.last_place = self.audit.query("SELECT coalesce(max(place), 0) FROM loads WHERE state != 'intended'")[0][0]
        self.world, self.new_files, self.dedupe_index = self._world(), NewFiles(self), None
        self.new_files.load(self.files, partial(load, self))
        self.await_turn()
        self.new_files.remember()

    def work(self) -> Outcome:
        self.turn()
        if self.aspects:
            self.aspects.run = self.job.run
        try:
            self._attempt()
        except _Stale:
            recover(self.pipeline, self.audit)  # an earlier try of this task may have died in mid-commit
            self.report.left, self.report.unreadable, self.report.notices = [], [], []
            self.forget()
            if self.aspects:
                self.aspects.totals.clear()
            self._attempt()
        self.audit.query("UPDATE turn SET task = ? WHERE run = ?", self.number + 1, self.job.run)
        report, seconds = self.report, time.monotonic() - (self.turn_began or 0)
        return Outcome(
            report.left, report.unreadable, report.notices, self.aspects.totals if self.aspects else {}, None, seconds
        )


def _make_room() -> None:
    """The slice that is waited for may need this very thread, if its own worker has died."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # not on a worker
            distributed.secede()


def load_slice(job: Job, number: int, files: Sequence[DirectoryEntry]) -> Outcome:
    try:
        with _Task(job, number, files) as task:
            return task.work()
    except _Over:
        return Outcome()
    except FiledgeError as error:
        return Outcome(error=(error.exit_code, str(error)))


def objection(job: Job, files: Sequence[DirectoryEntry], commits: Sequence[int]) -> str | None:
    """Why this worker cannot take part. `commits` has the number of markers at each destination."""
    try:
        with _Task(job, 0, files) as task:
            task.turn()
            if task.definition.runs_scripts and not job.root.is_dir():
                return f"it lacks {job.root}, where the scripts run."
            for (place, destination), count in zip(task.markers.destinations, commits, strict=True):
                if len(destination.markers()) < count:
                    return f"{place.where} is not the same there. Deliver to a place that all machines share."
            _ = task.aspects
        for file in files:
            with suppress(UsageError, SurroundingsError):
                if listing.named(file.path) == file:
                    return None
        return f"it does not see {files[0].text} as this machine does. Put the files where all machines can read them."
    except _Over:
        return "its Audit DB is another than this machine's."
    except FiledgeError as error:
        return str(error)
