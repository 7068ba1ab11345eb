"""Digests of a few of a file's rows as they were read, by which a later file can be seen to repeat it."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Collection

from xxhash import xxh3_64_intdigest

from filedge.rows.arrays import as_text, counts_by_file, present
from filedge.rows.batch import Batch
from filedge.rows.libraries import Ints, np, pa, pc

_SAMPLED = [*range(1, 16), *(2**power for power in range(4, 48))]


def row_digests(batch: Batch, names: Collection[str]) -> Ints:
    """Of 48 bits. Empty cells are left out, so that it does not matter whether a file has an empty column."""
    cells = [as_text(batch.columns[name]) for name in sorted(names)]
    # The first part is there since Arrow drops a row in which it skips every part.
    joined = pc.binary_join_element_wise(pa.repeat("", len(batch)), *cells, "\x1f", null_handling="skip")
    rows = joined.cast(pa.binary()).to_numpy(zero_copy_only=False)
    digests = np.fromiter(map(xxh3_64_intdigest, rows), np.uint64, len(batch))
    for name in names:  # so that a debit is not taken for a credit
        digests ^= present(batch.columns[name]) * np.uint64(xxh3_64_intdigest(name.encode()))
    return digests >> np.uint64(16)


class Sample:
    """One item's first 16 rows, its 32nd, 64th and so on, and its last: files that overlap share an end."""

    def __init__(self) -> None:
        self.rows, self.digests = 0, list[int]()
        self.latest: Batch | None = None  # which of a large file's batches is the last is not known until the end

    @property
    def record(self) -> list[int]:
        if latest := self.latest:
            self.digests += row_digests(latest.take(np.array([len(latest) - 1])), latest.columns).tolist()
            self.latest = None
        return list(dict.fromkeys(self.digests))


def add_samples(batch: Batch, sample_of: Callable[[int], Sample]) -> None:
    """`sample_of` takes a file's number."""
    chosen, start = list[tuple[Sample, int]](), 0
    for file, count in counts_by_file(batch.files):
        own = sample_of(file)
        numbers = _SAMPLED[bisect(_SAMPLED, own.rows) : bisect(_SAMPLED, own.rows + count)]
        chosen += [(own, start + number - 1 - own.rows) for number in numbers]
        own.rows, start = own.rows + count, start + count
        if count == len(batch):
            own.latest = batch
        else:  # among others, a file is whole
            chosen.append((own, start - 1))
    if chosen:
        digests = row_digests(batch.take(np.array([row for _, row in chosen])), batch.columns)
        for (own, _), digest in zip(chosen, digests.tolist(), strict=True):
            own.digests.append(digest)
