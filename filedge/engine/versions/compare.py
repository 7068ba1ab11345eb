"""Comparing an arrival's rows with an earlier file's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property, partial

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from filedge.audit.intake.fingerprints import Fingerprint
from filedge.audit.records import Load
from filedge.definition.pipeline import Definition
from filedge.engine.graph.batches import by_source
from filedge.engine.graph.join import BatchState
from filedge.engine.versions.classify import Comparison
from filedge.engine.versions.file_rows import FileRows, Hasher, hashes_of
from filedge.libraries import Ints, Mask, np, pa, pc
from filedge.rows.arrays import as_text, present


def appended_items(definition: Definition) -> set[str]:
    """The items of which a row that comes again would be delivered again."""
    deduped = {step.item for step in definition.steps.values() if step.effect.remembers}
    return {each.item for each in definition.exporters.values() if each.options.mode == "append"} - deduped


def constant_items(sizes: Mapping[str, int], unchanged: Collection[str]) -> set[str]:
    """Those such as a header record, which stay as they are while an item that is no smaller changes."""
    largest = max((size for item, size in sizes.items() if item not in unchanged), default=0)
    return {item for item in unchanged if sizes[item] <= largest}


def unchanged_items(one: Fingerprint, other: Fingerprint) -> set[str]:
    return {item for item in one.keys() & other.keys() if one[item][:2] == other[item][:2]}


class _Hashes:
    """One item's. A sieve of their first bits spares most others the search, which costs ten times as much."""

    def __init__(self, hashes: Ints) -> None:
        bits = min(len(hashes).bit_length() + 6, 26)
        self.ordered, self.shift, self.sieve = np.sort(hashes), np.uint64(64 - bits), np.zeros(1 << bits, bool)
        self.sieve[(self.ordered >> self.shift).view(np.int64)] = True

    def shared_with(self, other: Ints) -> int:
        """How many both have. One that is repeated counts as often as both have it."""
        likely = other[self.sieve.take((other >> self.shift).view(np.int64))]
        values, counts = np.unique(likely, return_counts=True)
        own = np.searchsorted(self.ordered, values, "right") - np.searchsorted(self.ordered, values)
        return int(np.minimum(counts, own).sum())


class Comparer:
    """Holds an arrival's rows, to compare them with one file after another."""

    def __init__(self, new: FileRows, appended: Collection[str]) -> None:
        self.new, self.appended = new, appended

    @cached_property
    def _hashes(self) -> dict[str, _Hashes]:
        return {item: _Hashes(each) for item, each in self.new.hashes.items()}

    def with_(self, old: FileRows) -> Comparison:
        new = self.new
        shared = {item: self._hashes[item].shared_with(e) for item, e in old.hashes.items() if item in new.hashes}
        if not (total := sum(shared.values())):
            return Comparison()
        sizes = {i: max(len(new.hashes.get(i, ())), len(old.hashes.get(i, ()))) for i in {*new.hashes, *old.hashes}}
        constant = constant_items(sizes, [item for item, count in shared.items() if count == sizes[item]])
        includes = total == old.count
        starts_alike = includes and all(np.array_equal(new.hashes[i][: len(e)], e) for i, e in old.hashes.items())
        return Comparison(
            overlaps=any(count and item in self.appended and item not in constant for item, count in shared.items()),
            is_same=includes and total == new.count,
            includes=includes,
            starts_alike=starts_alike,
            doubt=self._doubt(old) if starts_alike else None,
            shared=total,
        )

    def _doubt(self, old: FileRows) -> str | None:
        """Why rows that start alike may yet be another day's."""
        if any(self.new.lines[item][len(each) - 1] != old.lines[item][-1] for item, each in old.hashes.items()):
            return "they stand on other lines"
        if not (old.context and self.new.context):
            return "a column, sheet or record that cannot be compared may say that they are another day's"
        if self.new.context != old.context:
            return "another title, header, footer or name in it may say that they are another day's"
        return None


class Differences(Struct, frozen=True):
    same: int
    changed: int
    new: int
    gone: int


def key_hasher(definition: Definition) -> Hasher:
    """A row has changed if its key is the same: that of a merge or a dedupe, a unique column, or else the first."""

    def key_of(item: str) -> list[str]:
        columns = definition.items[item].columns
        keys = [getattr(each.options, "keys", ()) for each in definition.exporters.values() if each.item == item]
        keys += [step.effect.key for step in definition.steps.values() if step.item == item]
        keys += [[definition.authoring.unique.get(item)], list(columns)[:1]]
        return list(next(key for key in keys if key and all(name in columns for name in key)))

    return lambda state: hashes_of(state, key_of(state.item))


def _unmatched(hashes: Ints, other: Ints) -> Mask:
    """Which of `hashes` are left over once each of `other` has taken one that is equal to it."""
    order, other = np.argsort(hashes, kind="stable"), np.sort(other)
    ordered, left = hashes[order], np.zeros(len(hashes), bool)
    rank = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    left[order] = rank >= np.searchsorted(other, ordered, "right") - np.searchsorted(other, ordered)
    return left


def differences(new: FileRows, old: FileRows, new_keys: FileRows, old_keys: FileRows) -> Differences:
    same = changed = 0
    for item in new.hashes.keys() & old.hashes.keys():
        fresh, lost = _unmatched(new.hashes[item], old.hashes[item]), _unmatched(old.hashes[item], new.hashes[item])
        same += int((~fresh).sum())
        changed += int((~_unmatched(new_keys.hashes[item][fresh], old_keys.hashes[item][lost])).sum())
    return Differences(same, changed, new.count - same - changed, old.count - same - changed)


# Version 1 of the Audit DB kept hashes of a few rows of each file, as text. They serve where its original is gone.


def _sample_hashes(sources: Mapping[str, Collection[str]], state: BatchState) -> Ints:
    batch = by_source(state.definition.items[state.item], state.batch)
    names = sorted(batch.columns.keys() & sources.get(state.item, ()))
    cells = [as_text(batch.columns[name]) for name in names]
    # The first part is there since Arrow drops a row in which it skips every part.
    joined = pc.binary_join_element_wise(pa.repeat("", len(batch)), *cells, "\x1f", null_handling="skip")
    rows = joined.cast(pa.binary()).to_numpy(zero_copy_only=False)
    hashes = np.fromiter(map(xxh3_64_intdigest, rows), np.uint64, len(batch))
    for name in names:
        hashes ^= present(batch.columns[name]) * np.uint64(xxh3_64_intdigest(name.encode()))
    return hashes >> np.uint64(16)


def sampled_columns(load: Load) -> dict[str, list[str]]:
    return {item: sorted(each["columns"]) for item, each in load.facts.imprints.items()}


def sample_hasher(load: Load) -> Hasher:
    return partial(_sample_hashes, sampled_columns(load))
