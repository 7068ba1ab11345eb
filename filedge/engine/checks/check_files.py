"""Take a group of files through the graph, and hand on the rows of those that are sound.

A run, `validate`, `preview` and authoring's rehearsal all come through here, so they cannot disagree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Protocol, TypeVar, cast

from filedge.audit.dedupe_index import DedupeIndex
from filedge.definition.pipeline import Definition
from filedge.engine.checks.formats import Disputed, Spellings
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.graph.aspect_runner import AspectRunner
from filedge.engine.graph.batches import Regroup, source_files
from filedge.engine.graph.dedupe import BATCH_SHIFT
from filedge.engine.graph.join import BatchState, Result
from filedge.engine.graph.stream import ProcessedBatch, stream_batches
from filedge.errors import DataError
from filedge.exporters.protocol import Exporter
from filedge.libraries import Mask, np
from filedge.readers.protocol import SourceFile
from filedge.sources.hashed_file import Arrival


class Sink(Protocol):
    def take(self, result: Result, passing: Sequence[bool]) -> None:
        """`passing` says of each file whether it has passed so far. In a group of several, that is final."""

    def finish(self, counts: GroupCounts) -> None:
        """All rows have been taken, and the bytes that were read are the bytes that were hashed."""


S = TypeVar("S", bound=Sink)


def check_files(
    definition: Definition,
    arrivals: Sequence[Arrival],
    new_sink: Callable[[], AbstractContextManager[S]],
    dedupe_index: DedupeIndex | None = None,
    progress: Callable[[int], None] = lambda bytes_done: None,
    *,
    aspects: AspectRunner | None = None,
    to_the_end: bool = False,
) -> tuple[GroupCounts, S]:
    """The result is that of loading the files one after another. Where it might not be, this raises Regroup.

    A file may have to be read again, into a new sink. With `to_the_end`, one that has failed is still read on.
    """
    spellings = Spellings(definition, settled=dict(arrivals[0].spellings))
    while True:
        try:
            with new_sink() as sink:
                with source_files(arrivals) as files:
                    counts = GroupCounts(definition, arrivals, files)
                    if aspects:
                        aspects.begin(arrivals)
                    _Pass(definition, counts, spellings, sink, aspects, to_the_end).run(files, dedupe_index, progress)
                if aspects:
                    aspects.finish(counts)
                sink.finish(counts)
                return counts, sink
        except DataError as error:  # a destination has refused a row
            if len(arrivals) > 1:
                raise Regroup from error
            counts.files[0].fail(error)
            return counts, sink
        except Disputed:
            with source_files(arrivals) as files:
                spellings.survey(files[0])


class _Pass:
    def __init__(
        self,
        definition: Definition,
        counts: GroupCounts,
        spellings: Spellings,
        sink: Sink,
        aspects: AspectRunner | None,
        to_the_end: bool,
    ) -> None:
        self.definition, self.counts, self.spellings, self.sink = definition, counts, spellings, sink
        self.aspects, self.to_the_end, self.lone = aspects, to_the_end, len(counts.files) == 1
        self.delivered: dict[tuple[str, int], Mask] = {}  # by item and batch, in a group of several files

    def run(
        self, files: Sequence[SourceFile], dedupe_index: DedupeIndex | None, progress: Callable[[int], None]
    ) -> None:
        self.spellings.start(files)
        for failure in self.spellings.failures:
            self.counts.files[0].fail(failure)
        batches = stream_batches(
            self.definition,
            files,
            self.definition.graph.order,
            self._result,
            self.spellings.hints,
            dedupe_index,
            self.aspects,
        )
        try:
            with closing(batches):
                for passed in batches:
                    self._take(passed)
                    progress(passed.chunk_batch.bytes_done)
                    if self.lone and not (self.to_the_end or self.counts.passing[0]):
                        return
        except DataError as error:
            if not self.lone:
                raise Regroup from error  # nothing says whose fault it was
            self.counts.files[0].fail(error)
        else:
            if self.lone:
                self._close(0)

    def _result(self, state: BatchState) -> Result:
        """It also fails the files that have a row which an exporter cannot take."""
        result = state.result()
        rows = result.delivered
        for id, exporter in self.definition.exporters.items():
            if exporter.item == state.item and len(rows) and self.definition.is_whole:
                for where, reason in cast(Exporter, exporter.options).refusals(rows.columns):
                    files, firsts = np.unique(rows.files[where], return_index=True)
                    for file, line in zip(files.tolist(), rows.lines[where][firsts].tolist(), strict=True):
                        state.refused.setdefault(file, DataError(reason, line, subject=id))
        return result

    def _close(self, number: int) -> None:
        self.counts.files[number].switches = self.spellings.switches(number)
        self.counts.check(number, complete=True)

    def _take(self, passed: ProcessedBatch[Result]) -> None:
        counts, results = self.counts, passed.items.values()
        for number, error in passed.chunk_batch.refused.items():
            counts.files[number].fail(error)
        for result in results:
            for number, error in (*self.spellings.weigh(result.state), *result.state.refused.items()):
                counts.files[number].fail(error)
            counts.add(result)
            if self.aspects:
                self.aspects.count(result)
        for number in passed.chunk_batch.files:
            if self.lone:
                counts.check(number, complete=False)
            elif number not in passed.chunk_batch.refused:
                self._close(number)
        passing = counts.passing
        for result in results:
            if result.keys and not self.lone:
                self._check_kept_rows(result, passing)
            self.sink.take(result, passing)

    def _check_kept_rows(self, result: Result, passing: Sequence[bool]) -> None:
        """A row may give way to another file's only if that one is really delivered."""
        state = result.state
        delivered = self.delivered[state.item, state.number] = np.zeros(len(state.batch), bool)
        delivered[result.places] = np.array(passing)[result.delivered.files]
        duplicate_of = np.concatenate([each.duplicate_of for each in state.picks])
        batches, rows = duplicate_of >> BATCH_SHIFT, duplicate_of & ((1 << BATCH_SHIFT) - 1)
        if not all(
            self.delivered[state.item, batch][rows[batches == batch]].all() for batch in np.unique(batches).tolist()
        ):
            raise Regroup
