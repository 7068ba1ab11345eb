"""Digests of a file's rows as they were read, by which a later file is seen to start with them or repeat them."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Collection

from msgspec import Struct
from xxhash import xxh3_64, xxh3_64_intdigest

from filedge.libraries import Array, Ints, np, pa, pc
from filedge.rows.arrays import as_text, counts_by_file, is_text, present, text_bytes
from filedge.rows.batch import Batch

_SAMPLED = [*range(1, 16), *(2**power for power in range(4, 48))]


class Fingerprint(Struct, frozen=True):
    """Of one item's rows, as the audit keeps it."""

    rows: int
    last_line: int
    columns: dict[str, str]  # a digest of each


class ContentFingerprint:
    """Of one item's rows so far."""

    def __init__(self) -> None:
        self.rows = self.last_line = 0
        self.sums: dict[str, tuple[xxh3_64, xxh3_64]] = {}  # by column: of its bytes, and of its cells' lengths
        self.filled: set[str] = set()

    @property
    def record(self) -> Fingerprint:
        """Without the empty columns, so that it does not matter whether the file has those."""
        digests = {
            name: f"{(data.intdigest() + 3 * lengths.intdigest()) % 2**48:x}"
            for name, (data, lengths) in self.sums.items()
            if name in self.filled
        }
        return Fingerprint(self.rows, self.last_line, digests)


def _bytes_of(cells: Array) -> tuple[Ints, Ints]:
    if is_text(cells):
        return text_bytes(cells)
    if not (pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type)) or cells.null_count == len(cells):
        return text_bytes(as_text(cells))
    values = (cells.cast(pa.int8()) if pa.types.is_boolean(cells.type) else cells).drop_null()
    width = values.type.byte_width
    data = np.frombuffer(values.buffers()[1], np.uint8, len(values) * width, values.offset * width)
    return data, np.concatenate([np.zeros(1, np.int32), np.cumsum(present(cells), dtype=np.int32) * width])


def add_fingerprints(batch: Batch, fingerprint_of: Callable[[int], ContentFingerprint]) -> None:
    """`fingerprint_of` takes a file's number."""
    fingerprints, ends = [], [0]
    for file, count in counts_by_file(batch.files):
        fingerprints.append(own := fingerprint_of(file))
        ends.append(ends[-1] + count)
        own.rows, own.last_line = own.rows + count, int(batch.lines[ends[-1] - 1])
        own.sums = own.sums or {name: (xxh3_64(), xxh3_64()) for name in batch.columns}
    for name, cells in batch.columns.items():
        found, offsets = _bytes_of(cells)
        data, lengths, cuts = found.data, np.diff(offsets).data, offsets[ends].tolist()
        for at, own in enumerate(fingerprints):
            own.sums[name][1].update(lengths[ends[at] : ends[at + 1]])
            if cuts[at] < cuts[at + 1]:
                own.sums[name][0].update(data[cuts[at] : cuts[at + 1]])
                own.filled.add(name)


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


class RowSample:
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


def add_row_samples(batch: Batch, sample_of: Callable[[int], RowSample]) -> None:
    """`sample_of` takes a file's number."""
    chosen, start = list[tuple[RowSample, int]](), 0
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
