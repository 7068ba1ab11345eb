"""Reading a file to compare it with those of its name: whether it starts with one's rows, and whose it repeats."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import closing

from msgspec import Struct

from filedge.audit.records import Load
from filedge.definition.pipeline import Definition
from filedge.engine.graph.batches import by_source, open_files
from filedge.engine.graph.join import BatchState
from filedge.engine.graph.stream import BatchStream, RunContext
from filedge.engine.planned_file import PlannedFile
from filedge.libraries import np
from filedge.readers.protocol import ReadMetadata
from filedge.rows.batch import Batch
from filedge.rows.convert.column import Hints
from filedge.rows.fingerprints import ContentFingerprint, add_fingerprints, row_digests


class Repeat(Struct, frozen=True):
    item: str
    line: int
    of: Load


class Comparison:
    """With the first rows of `earlier`, and with the sampled rows that the `sampled` loads have of `items`."""

    def __init__(self, definition: Definition, earlier: Load, sampled: Sequence[Load], items: Collection[str]) -> None:
        self.definition, self.earlier, self.metadata = definition, earlier, ReadMetadata()
        self.wanted = earlier.facts.fingerprints
        self.found = defaultdict[str, ContentFingerprint](ContentFingerprint)  # of as many rows as `earlier` has
        self.rows = Counter[str]()  # by item
        self.repeats: dict[tuple[str, str], Repeat] = {}  # the first of each item and load
        # By item and the cells that they were taken from: the sampled rows' hashes, and whose each is.
        self.sought = defaultdict[tuple[str, frozenset[str]], dict[int, Load]](dict)
        for load in reversed(sampled):
            for item in load.facts.sampled_rows.keys() & items:
                names = frozenset(load.facts.fingerprints[item].columns)
                self.sought[item, names] |= dict.fromkeys(load.facts.sampled_rows[item], load)

    def read(self, planned: PlannedFile) -> None:
        with open_files(self.definition, [planned]) as opened:
            stream = BatchStream(self.definition, opened, (), self._searched, lambda item, name: Hints(), RunContext())
            with closing(stream.batches()) as batches:
                for item, (batch, repeats) in (each for processed in batches for each in processed.items.items()):
                    self._add(item, batch, repeats)
        self.metadata = opened.files[0].metadata

    def _add(self, item: str, batch: Batch, repeats: Sequence[Repeat]) -> None:
        for repeat in repeats:
            self.repeats.setdefault((item, repeat.of.id), repeat)
        self.rows[item] += len(batch)
        room = (self.wanted[item].rows if item in self.wanted else 0) - self.found[item].rows
        add_fingerprints(batch.take(np.arange(room)) if len(batch) > room else batch, [self.found[item]].__getitem__)

    def _searched(self, state: BatchState) -> tuple[Batch, list[Repeat]]:
        batch, repeats = by_source(self.definition.items[state.item], state.batch), []
        for (item, names), samples in self.sought.items():
            if item == state.item:
                digests = row_digests(batch, names.intersection(batch.columns))
                rows = np.flatnonzero(np.isin(digests, np.fromiter(samples, np.uint64)))
                firsts = np.sort(rows[np.unique(digests[rows], return_index=True)[1]])
                repeats += [Repeat(item, int(batch.lines[row]), samples[int(digests[row])]) for row in firsts]
        return batch, repeats

    def _fits(self, item: str) -> bool:
        """Whether it starts with the earlier file's rows, in the columns that both fill."""
        found, wanted = self.found[item].record, self.wanted[item]
        shared = found.columns.keys() & wanted.columns.keys()
        alike = all(found.columns[name] == wanted.columns[name] for name in shared)
        return found.rows == wanted.rows and bool(shared) and alike

    @property
    def starts_alike(self) -> bool:
        return bool(self.wanted) and all(map(self._fits, self.wanted))

    def is_constant(self, repeat: Repeat) -> bool:
        """Whether it is in an item such as a header record, which stays as it is while a larger one is all new."""
        theirs = Counter({item: counts.read for item, counts in repeat.of.items.items()})
        new = (item for item in self.definition.items if (item, repeat.of.id) not in self.repeats)
        largest = max((max(self.rows[item], theirs[item]) for item in new), default=0)
        return self.rows[repeat.item] == theirs[repeat.item] <= largest

    @property
    def doubt(self) -> str | None:
        """Why rows that start alike may yet be another day's."""
        wanted, context = self.wanted.items(), self.earlier.facts.context
        if any(self.found[item].last_line != each.last_line for item, each in wanted):
            return "they stand on other lines"
        if self.definition.source.on_resend == "supersede":
            return None
        same_columns = all(each.columns.keys() == self.found[item].filled for item, each in wanted)
        if not (context and self.metadata.context_digest and same_columns):
            return "a column, sheet or record that cannot be compared may say that they are another day's"
        if self.metadata.context_digest != context:
            return "another title, header, footer or name in it may say that they are another day's"
        return None
