"""Keeping track of what a session does, and telling its listener."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from filedge.aspects.protocol import Span
from filedge.audit.public import loaded_file
from filedge.audit.records import Load
from filedge.cancellation import CancelToken
from filedge.engine.delivery.destinations import DestinationSpec
from filedge.engine.pipeline import Pipeline
from filedge.errors import FiledgeError
from filedge.exporters.protocol import Table
from filedge.results.audit import PipelineError
from filedge.results.files import Counts, FailedFile, LoadedFile
from filedge.results.runs import Delivered, Report, RunTotals, StepTotals


class Listener:
    """Hears of a command as it goes, on the thread that called it. Override what you need."""

    def started(self, pipeline: Pipeline) -> None:
        """A command that may deliver rows has begun."""

    def notice(self, text: str) -> None:
        """Something that the user should know."""

    def progress(self, done: int, total: int, name: str) -> None:
        """Bytes of the files that are to be loaded."""

    def committed(self, file: LoadedFile) -> None: ...

    def failed(self, failure: FailedFile) -> None: ...

    def finished(self, report: Report) -> None:
        """A run has ended. If an error has stopped it, this says what it had done, and then that error is raised."""

    def skipped(self, pipeline: PipelineError) -> None:
        """One pipeline among several cannot be opened."""


class Progress:
    """In bytes. Each step forward is also a point at which the session can be cancelled."""

    def __init__(self, listener: Listener, cancel: CancelToken | None) -> None:
        self._listener, self._cancel, self._done, self._total = listener, cancel, 0, 0

    def expect(self, size: int) -> None:
        self._total += size

    def advance(self, size: int) -> None:
        self._done += size

    def show(self, name: str, partly_done: int = 0) -> None:
        self._listener.progress(self._done + partly_done, self._total, name)
        if self._cancel:
            self._cancel.check()


class Journal:
    """It is up to date at every moment, so its `report` also says what was done before an error or Ctrl-C."""

    def __init__(self, pipeline: Pipeline, specs: Sequence[DestinationSpec], listener: Listener, dry_run: bool) -> None:
        self._pipeline, self._specs, self._listener, self._dry_run = pipeline, specs, listener, dry_run
        self.committed, self.failed = list[Load](), list[FailedFile]()
        self.still_changing, self.unreadable, self.notices = list[str](), list[str](), list[str]()
        self.left_out = set[tuple[str, str]]()  # each with its hash and name
        self._files = list[LoadedFile]()  # `committed`, as results
        self._skipped, self._seconds_in_turn, self._missed = 0, 0.0, 0
        self._unresolved: Sequence[FailedFile] = ()
        self._steps: Sequence[Span] = ()

    @property
    def rows(self) -> Counts:
        return sum((file.rows for file in self._files), Counts())

    @property
    def files_handled(self) -> int:
        """Those that it has an outcome for, other than being skipped."""
        return len(self.committed) + len(self.failed) + len(self.still_changing) + len(self.unreadable)

    @property
    def exit_code(self) -> int:
        return 3 if self.unreadable else 1 if self._unresolved else 0

    def notice(self, text: str) -> None:
        self.notices.append(text)
        self._listener.notice(text)

    def add_committed(self, loads: Iterable[Load], *, quietly: bool = False) -> None:
        new = list(loads)
        files = list(map(loaded_file, new))
        self.committed += new
        self._files += files
        for file in () if quietly else files:
            self._listener.committed(file)

    def add_failed(self, failure: FailedFile, *, quietly: bool = False) -> None:
        self.failed.append(failure)
        if not quietly:
            self._listener.failed(failure)

    def add_skipped(self, files: int = 1) -> None:
        self._skipped += files

    def add_left_out(self, hash: str, name: str) -> None:
        """It has arrived, and loads nothing."""
        self.left_out.add((hash, name))
        self._skipped += 1

    def add_still_changing(self, name: str, why: str = "is still changing, and is left for the next run") -> None:
        self.still_changing.append(name)
        self.notice(f"{name} {why}.")

    def add_unreadable(self, name: str, why: str) -> None:
        self.unreadable.append(name)
        self.notice(f"{name} cannot be read: {why}. The next run tries it again.")

    def add_task(self, task: Report, seconds_in_turn: float) -> None:
        """What only a task on a cluster knows. What it committed, and what failed, is in the audit."""
        self.still_changing += task.still_changing
        self.unreadable += task.unreadable
        self._seconds_in_turn += seconds_in_turn
        for text in task.notices:
            if text not in self.notices:
                self.notice(text)

    def conclude(self, unresolved: Sequence[FailedFile], steps: Sequence[Span], missed: int) -> None:
        """With how things stand when the session ends."""
        self._unresolved, self._steps, self._missed = unresolved, steps, missed

    def _delivered(self, spec: DestinationSpec, table: Table) -> Delivered:
        taken = (e for e in self.committed if not (e.plan.skips(table.id) or e.plan.withholds_from(table.options.mode)))
        count = sum(load.written(table.item) for load in taken)
        is_item = table.item in self._pipeline.definition.items
        name = table.name if is_item and spec.options.holds_many else None
        return Delivered(table.id, spec.where, name, table.options.mode, count, "row" if is_item else "assertion")

    def report(self, stopped_by: FiledgeError | None = None) -> Report:
        failed, skipped = len(self.failed) + len(self.unreadable), self._skipped + len(self.still_changing)
        return Report(
            pipeline=self._pipeline.id,
            definition_id=self._pipeline.definition.id,
            dry_run=self._dry_run,
            exit_code=stopped_by.exit_code if stopped_by else self.exit_code,
            files=RunTotals(len(self.committed), failed, skipped),
            rows=self.rows,
            committed=list(self._files),
            failed=list(self.failed),
            unresolved=list(self._unresolved),
            still_changing=list(self.still_changing),
            unreadable=list(self.unreadable),
            destinations=[self._delivered(spec, table) for spec in self._specs for table in spec.tables],
            notices=list(self.notices),
            steps={s.step: StepTotals(s.rows_in, s.rows_out, s.rejected, s.dropped, s.seconds) for s in self._steps},
            missed_observations=self._missed,
            seconds_in_turn=self._seconds_in_turn,
            error=str(stopped_by) if stopped_by else None,
        )
