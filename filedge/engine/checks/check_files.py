"""Take a group of files through the graph, and hand on the rows of those that pass.

A run, `validate`, `preview` and the preview in `filedge author` all come through here, so they cannot disagree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Protocol, TypeVar, cast

from msgspec import Struct, field

from filedge.definition.pipeline import Definition
from filedge.engine.checks.file_rules import apply_rules
from filedge.engine.checks.formats import Disputed, Spellings
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.graph.batches import OpenFiles, Regroup, open_files
from filedge.engine.graph.dedupe import BATCH_SHIFT
from filedge.engine.graph.join import BatchState, Result, SortPhase
from filedge.engine.graph.stream import BatchStream, ProcessedBatch, RunContext
from filedge.engine.planned_file import PlannedFile
from filedge.errors import DataError, memory_errors
from filedge.exporters.protocol import Exporter
from filedge.libraries import Ints, Mask, np


class Sink(Protocol):
    def take(self, result: Result, passing: Sequence[bool]) -> None:
        """`passing` says of each file whether it has passed so far. In a group of several, that is final."""

    def finish(self, counts: GroupCounts) -> None:
        """All rows have been taken, and the bytes that were read are the bytes that were hashed."""


S = TypeVar("S", bound=Sink)


class CheckOptions(Struct, frozen=True):
    context: RunContext = field(default_factory=RunContext)
    progress: Callable[[int], None] = lambda bytes_done: None
    to_the_end: bool = False  # a file that has failed is still read on
    hasher: Callable[[BatchState], Ints] | None = None  # gives each state its `hashes`
    open: Callable[[Definition, Sequence[PlannedFile]], AbstractContextManager[OpenFiles]] = open_files


def check_files(
    definition: Definition,
    planned: Sequence[PlannedFile],
    new_sink: Callable[[], AbstractContextManager[S]],
    options: CheckOptions,
) -> tuple[GroupCounts, S]:
    """The result is that of loading the files one after another. Where it might not be, this raises Regroup.

    A file may have to be read again, into a new sink.
    """
    spellings, aspects = Spellings(definition, settled=dict(planned[0].spellings)), options.context.aspects
    while True:
        try:
            with new_sink() as sink, memory_errors():
                with options.open(definition, planned) as opened:
                    counts = GroupCounts(definition, planned, opened.files)
                    if aspects:
                        aspects.begin(planned)
                    _Pass(opened, counts, spellings, sink, options).run()
                if aspects:
                    aspects.finish((file.rows, bool(file.errors)) for file in counts.files)
                sink.finish(counts)
                return counts, sink
        except DataError as error:  # a destination has refused a row
            if len(planned) > 1:
                raise Regroup from error
            counts.files[0].fail(error)
            return counts, sink
        except Disputed:
            with options.open(definition, planned) as opened:
                spellings.survey(opened, options.context.cancel)


class _Pass:
    """One reading of a group."""

    def __init__(
        self, opened: OpenFiles, counts: GroupCounts, spellings: Spellings, sink: Sink, options: CheckOptions
    ) -> None:
        self.opened, self.counts, self.spellings, self.sink, self.options = opened, counts, spellings, sink, options
        self.definition, self.lone = counts.definition, len(counts.files) == 1
        self.delivered: dict[tuple[str, int], Mask] = {}  # by item and batch, in a group of several files

    def run(self) -> None:
        self.spellings.start(self.opened.files)
        for failure in self.spellings.failures:
            self.counts.files[0].fail(failure)
        steps, hints = self.definition.graph.order, self.spellings.hints
        stream = BatchStream(self.definition, self.opened, steps, self._result, hints, self.options.context)
        try:
            with closing(stream.batches()) as batches:
                for batch in batches:
                    self._take(batch)
                    self.options.progress(batch.source.bytes_done)
                    if self.lone and self.counts.files[0].errors and not self.options.to_the_end:
                        return
        except DataError as error:
            if not self.lone:
                raise Regroup from error  # nothing says whose fault it was
            self.counts.files[0].fail(error)
        else:
            if self.lone:
                self._close(0)

    def _result(self, state: BatchState) -> Result:
        """It also fails the files that have a row which an exporter cannot store."""
        result = state.result()
        if self.options.hasher and len(state.batch) and state.phase is not SortPhase.AFTER:
            state.hashes = self.options.hasher(state)
        rows = result.delivered
        for id, exporter in self.definition.exporters.items():
            if exporter.item == state.item and len(rows) and self.definition.is_whole:
                for where, reason in cast(Exporter, exporter.options).refusals(rows.columns):
                    files, firsts = np.unique(rows.files[where], return_index=True)
                    for file, line in zip(files.tolist(), rows.lines[where][firsts].tolist(), strict=True):
                        state.failed.setdefault(file, DataError(reason, line, subject=id))
        return result

    def _close(self, number: int) -> None:
        self.counts.files[number].spellings = self.spellings.switches(number)
        if self.opened.complete and not self.counts.files[number].planned.corrects:
            for error in self.spellings.doubts(number):
                self.counts.files[number].fail(error)
        apply_rules(self.counts.files[number], complete=self.opened.complete)

    def _take(self, batch: ProcessedBatch[Result]) -> None:
        for number, error in batch.source.failed.items():
            self.counts.files[number].fail(error)
        for result in batch.items.values():
            self._count(result)
        for number in batch.source.files:
            if self.lone:
                apply_rules(self.counts.files[number], complete=False)
            elif number not in batch.source.failed:
                self._close(number)
        passing = self.counts.passing
        for result in batch.items.values():
            if result.keys and not self.lone:
                self._check_kept_rows(result, passing)
            self.sink.take(result, passing)

    def _count(self, result: Result) -> None:
        for number, error in (*self.spellings.weigh(result.state), *result.state.failed.items()):
            self.counts.files[number].fail(error)
        self.counts.add(result)
        if aspects := self.options.context.aspects:
            aspects.count(result)

    def _check_kept_rows(self, result: Result, passing: Sequence[bool]) -> None:
        """A row may be dropped as a duplicate of another file's only if that one is really delivered."""
        state = result.state
        delivered = self.delivered[state.item, state.number] = np.zeros(len(state.batch), bool)
        delivered[result.indices] = np.array(passing)[result.delivered.files]
        duplicate_of = np.concatenate([each.duplicate_of for each in state.picks])
        batches, rows = duplicate_of >> BATCH_SHIFT, duplicate_of & ((1 << BATCH_SHIFT) - 1)
        if not all(
            self.delivered[state.item, batch][rows[batches == batch]].all() for batch in np.unique(batches).tolist()
        ):
            raise Regroup
