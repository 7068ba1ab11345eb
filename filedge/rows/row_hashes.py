"""A 64-bit hash of each row's typed values, by which files are compared. The Audit DB keeps some, as a cache."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from filedge.libraries import Array, Ints, np, pa, pc
from filedge.rows.arrays import is_text, present, text_bytes

VERSION = 1
_ODD, _OTHER_ODD = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F
_WORD = 8


@lru_cache(maxsize=1 << 12)
def _salt(name: str) -> int:
    return xxh3_64_intdigest(name.encode()) | 1


def _mixed(values: Ints, salt: int) -> Ints:
    """It overwrites `values`."""
    values ^= values >> np.uint64(32)
    values *= np.uint64(salt)
    return values


def _of_text(text: Array, *, whole: bool) -> Ints:
    """By its length and its first and last 8 bytes. With `whole`, by all that is between them too."""
    data, offsets = text_bytes(text)
    padded = np.zeros(len(data) + 2 * _WORD, np.uint8)
    padded[_WORD:-_WORD] = data
    words = np.ndarray(len(data) + _WORD + 1, "<u8", padded.data, strides=(1,))  # the one that ends at each offset
    lengths = np.diff(offsets)
    is_long = int(lengths.max()) > _WORD
    values = words[offsets[1:]]
    if not is_long or int(lengths.min()) < _WORD:
        values >>= np.maximum(64 - 8 * np.minimum(lengths, _WORD), 0).astype(np.uint8)
    values = _mixed((values + lengths.astype(np.uint64)) * np.uint64(_ODD), _OTHER_ODD)
    if is_long:
        values += words[_WORD:][offsets[:-1]] * (lengths > _WORD)
    if whole and len(rows := np.flatnonzero(lengths > 2 * _WORD)):
        cells = text.take(rows).cast(pa.binary()).to_numpy(zero_copy_only=False)
        values[rows] = np.fromiter(map(xxh3_64_intdigest, cells), np.uint64, len(rows))
    return np.asarray(values)


def _of_numbers(cells: Array) -> Ints:
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.uint8())
    elif pa.types.is_floating(cells.type):
        cells = pc.add(cells, 0.0)  # -0.0 is 0.0
    width = cells.type.byte_width
    count = max(1, width // _WORD)
    words = np.frombuffer(cells.buffers()[1], f"<u{min(width, _WORD)}", len(cells) * count, cells.offset * width)
    if count == 1:
        return words
    return words[::2] if cells.type.precision <= 18 else words[::2] ^ _mixed(words[1::2] * np.uint64(_ODD), _OTHER_ODD)


def row_hashes(columns: Mapping[str, Array], size: int, *, whole: bool) -> Ints:
    """An empty cell adds nothing, so it does not matter whether a file has an empty column.

    Without `whole` it is quicker, and rows that differ only in the middle of long text have one hash.
    """
    total = np.zeros(size, np.uint64)
    for name, cells in columns.items():
        if cells.null_count == size:
            continue
        values = (_of_text(cells, whole=whole) if is_text(cells) else _of_numbers(cells)) + np.uint64(_salt(name))
        values *= np.uint64(_ODD)
        values = _mixed(values, _salt(name))
        total += values * present(cells) if cells.null_count else values
    return total
