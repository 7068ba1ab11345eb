"""A digest of a file's rows as they were read, which is the same however they were saved or cut into batches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from xxhash import xxh3_64

from filedge.rows.arrays import as_text, counts_by_file, is_text, present, text_bytes
from filedge.rows.batch import Batch
from filedge.rows.libraries import Array, Ints, np, pa


class Imprint:
    """Of one item's rows so far."""

    def __init__(self) -> None:
        self.rows = self.last_line = 0
        self.sums: dict[str, tuple[xxh3_64, xxh3_64]] = {}  # by column: of its bytes, and of its cells' lengths
        self.filled: set[str] = set()

    @property
    def record(self) -> dict[str, Any]:
        """Without the empty columns, so that it does not matter whether the file has those."""
        digests = {
            name: f"{(data.intdigest() + 3 * lengths.intdigest()) % 2**48:x}"
            for name, (data, lengths) in self.sums.items()
            if name in self.filled
        }
        return {"rows": self.rows, "last_line": self.last_line, "columns": digests}


def _bytes_of(cells: Array) -> tuple[Ints, Ints]:
    if is_text(cells):
        return text_bytes(cells)
    if not (pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type)) or cells.null_count == len(cells):
        return text_bytes(as_text(cells))
    values = (cells.cast(pa.int8()) if pa.types.is_boolean(cells.type) else cells).drop_null()
    width = values.type.byte_width
    data = np.frombuffer(values.buffers()[1], np.uint8, len(values) * width, values.offset * width)
    return data, np.concatenate([np.zeros(1, np.int32), np.cumsum(present(cells), dtype=np.int32) * width])


def add_imprints(batch: Batch, imprint_of: Callable[[int], Imprint]) -> None:
    """`imprint_of` takes a file's number."""
    imprints, ends = [], [0]
    for file, count in counts_by_file(batch.files):
        imprints.append(own := imprint_of(file))
        ends.append(ends[-1] + count)
        own.rows, own.last_line = own.rows + count, int(batch.lines[ends[-1] - 1])
        own.sums = own.sums or {name: (xxh3_64(), xxh3_64()) for name in batch.columns}
    for name, cells in batch.columns.items():
        found, offsets = _bytes_of(cells)
        data, lengths, cuts = found.data, np.diff(offsets).data, offsets[ends].tolist()
        for at, own in enumerate(imprints):
            own.sums[name][1].update(lengths[ends[at] : ends[at + 1]])
            if cuts[at] < cuts[at + 1]:
                own.sums[name][0].update(data[cuts[at] : cuts[at + 1]])
                own.filled.add(name)
