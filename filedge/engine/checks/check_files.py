"""Take a group of files through the graph, and hand on the rows of those that are sound.

A run, `validate`, `preview` and authoring's rehearsal all come through here, so they cannot disagree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from typing import Protocol, TypeVar, cast

from filedge.audit.dedupe_index import KeyMemory
from filedge.definition.pipeline import Definition
from filedge.engine.checks.formats import Disputed, Spellings
from filedge.engine.checks.row_counts import Ledger
from filedge.engine.graph.aspect_runner import Watch
from filedge.engine.graph.batches import Regroup, source_files
from filedge.engine.graph.dedupe import BATCH_SHIFT
from filedge.engine.graph.join import Result, Work
from filedge.engine.graph.stream import Passed, passage
from filedge.errors import DataError
from filedge.exporters.protocol import Exporter
from filedge.libraries import Mask, np
from filedge.readers.protocol import SourceFile
from filedge.sources.hashed_file import Arrival


class Sink(Protocol):
    def take(self, result: Result, sound: Sequence[bool]) -> None:
        """`sound` says of each file whether it has passed so far. In a group of several, that is final."""

    def finish(self, ledger: Ledger) -> None:
        """All rows have been taken, and the bytes that were read are the bytes that were hashed."""


S = TypeVar("S", bound=Sink)


def judge(
    definition: Definition,
    arrivals: Sequence[Arrival],
    new_sink: Callable[[], AbstractContextManager[S]],
    memory: KeyMemory | None = None,
    progress: Callable[[int], None] = lambda bytes_done: None,
    *,
    watch: Watch | None = None,
    to_the_end: bool = False,
) -> tuple[Ledger, S]:
    """The result is that of loading the files one after another. Where it might not be, this raises Regroup.

    A file may have to be read again, into a new sink. With `to_the_end`, one that has failed is still read on.
    """
    spellings = Spellings(definition, settled=dict(arrivals[0].spellings))
    while True:
        try:
            with new_sink() as sink:
                with source_files(arrivals) as files:
                    ledger = Ledger(definition, arrivals, files)
                    if watch:
                        watch.begin(arrivals)
                    _Pass(definition, ledger, spellings, sink, watch, to_the_end).run(files, memory, progress)
                if watch:
                    watch.finish(ledger)
                sink.finish(ledger)
                return ledger, sink
        except DataError as error:  # a destination has refused a row
            if len(arrivals) > 1:
                raise Regroup from error
            ledger.accounts[0].fail(error)
            return ledger, sink
        except Disputed:
            with source_files(arrivals) as files:
                spellings.survey(files[0])


class _Pass:
    def __init__(
        self,
        definition: Definition,
        ledger: Ledger,
        spellings: Spellings,
        sink: Sink,
        watch: Watch | None,
        to_the_end: bool,
    ) -> None:
        self.definition, self.ledger, self.spellings, self.sink = definition, ledger, spellings, sink
        self.watch, self.to_the_end, self.lone = watch, to_the_end, len(ledger.accounts) == 1
        self.delivered: dict[tuple[str, int], Mask] = {}  # by item and batch, in a group of several files

    def run(self, files: Sequence[SourceFile], memory: KeyMemory | None, progress: Callable[[int], None]) -> None:
        self.spellings.start(files)
        for failure in self.spellings.failures:
            self.ledger.accounts[0].fail(failure)
        batches = passage(
            self.definition, files, self.definition.graph.order, self._result, self.spellings.hints, memory, self.watch
        )
        try:
            with closing(batches):
                for passed in batches:
                    self._take(passed)
                    progress(passed.parcel.bytes_done)
                    if self.lone and not (self.to_the_end or self.ledger.sound[0]):
                        return
        except DataError as error:
            if not self.lone:
                raise Regroup from error  # nothing says whose fault it was
            self.ledger.accounts[0].fail(error)
        else:
            if self.lone:
                self._close(0)

    def _result(self, work: Work) -> Result:
        """It also fails the files that have a row which an exporter cannot take."""
        result = work.result()
        rows = result.delivered
        for id, exporter in self.definition.exporters.items():
            if exporter.item == work.item and len(rows) and self.definition.is_whole:
                for where, reason in cast(Exporter, exporter.options).refusals(rows.columns):
                    files, firsts = np.unique(rows.files[where], return_index=True)
                    for file, line in zip(files.tolist(), rows.lines[where][firsts].tolist(), strict=True):
                        work.refused.setdefault(file, DataError(f"{id}: {reason}.", line))
        return result

    def _close(self, number: int) -> None:
        self.ledger.accounts[number].switches = self.spellings.switches(number)
        self.ledger.judge(number, complete=True)

    def _take(self, passed: Passed[Result]) -> None:
        ledger, results = self.ledger, passed.items.values()
        for number, error in passed.parcel.refused.items():
            ledger.accounts[number].fail(error)
        for result in results:
            for number, error in (*self.spellings.weigh(result.work), *result.work.refused.items()):
                ledger.accounts[number].fail(error)
            ledger.add(result)
            if self.watch:
                self.watch.count(result)
        for number in passed.parcel.files:
            if self.lone:
                ledger.judge(number, complete=False)
            elif number not in passed.parcel.refused:
                self._close(number)
        sound = ledger.sound
        for result in results:
            if result.keys and not self.lone:
                self._check_survivors(result, sound)
            self.sink.take(result, sound)

    def _check_survivors(self, result: Result, sound: Sequence[bool]) -> None:
        """A row may give way to another file's only if that one is really delivered."""
        work = result.work
        delivered = self.delivered[work.item, work.number] = np.zeros(len(work.batch), bool)
        delivered[result.places] = np.array(sound)[result.delivered.files]
        leaned_on = np.concatenate([each.leaned_on for each in work.picks])
        batches, rows = leaned_on >> BATCH_SHIFT, leaned_on & ((1 << BATCH_SHIFT) - 1)
        if not all(
            self.delivered[work.item, batch][rows[batches == batch]].all() for batch in np.unique(batches).tolist()
        ):
            raise Regroup
