"""Small operations on Arrow arrays that the library lacks, or gets wrong for our purpose."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from filedge.definition.items import Column
from filedge.libraries import Array, Ints, Mask, np, pa, pc


def arrow_type(column: Column) -> pa.DataType:
    if column.type == "decimal":
        return pa.decimal128(column.precision, column.scale)
    return {
        "integer": pa.int64(),
        "float": pa.float64(),
        "boolean": pa.bool_(),
        "date": pa.date32(),
        "datetime": pa.timestamp("us"),
        "timestamp": pa.timestamp("us", "UTC"),
    }.get(column.type, pa.string())


def is_text(array: Array) -> bool:
    return bool(array.type == pa.string())


def is_constant(array: Array) -> bool:
    array = array.indices if pa.types.is_dictionary(array.type) else array
    return bool(
        len(array) and not array.null_count and array[0] == array[-1] and pc.all(pc.equal(array, array[0])).as_py()
    )


def whole(array: pa.ChunkedArray) -> Array:
    """One array, without a copy where there is one chunk."""
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def slices(table: pa.Table, most_bytes: int = 16 << 20) -> Iterator[pa.Table]:
    """Parts that are small enough to be written out as one array of text."""
    rows = max(1, len(table) * most_bytes // max(1, table.nbytes))
    return (table.slice(start, rows) for start in range(0, len(table), rows))


def mask(flags: Array) -> Mask:
    """Booleans for NumPy, with null as false."""
    found: Mask = (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)
    return found


def present(array: Array) -> Mask:
    return mask(array.is_valid()) if array.null_count else np.ones(len(array), bool)


def without(array: Array, unwanted: Mask) -> Array:
    """The array with nulls where `unwanted` says."""
    return pc.if_else(unwanted, pa.scalar(None, array.type), array) if unwanted.any() else array


def spread(values: Array, indices: Ints, size: int) -> Array:
    """An array of `size` with `values` at `indices`, and nulls elsewhere."""
    source = np.full(size, -1)
    source[indices] = np.arange(len(indices))
    return values.take(pa.array(source, mask=source < 0))


def text_bytes(text: Array) -> tuple[Ints, Ints]:
    """The UTF-8 of all values end to end, and the offset of each in it, with one more for the end. No copy."""
    _, offsets, data = text.buffers()
    if not len(text) or data is None:
        return np.zeros(0, np.uint8), np.zeros(len(text) + 1, np.int32)
    at = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    return np.frombuffer(data, np.uint8)[at[0] : at[-1]], at - at[0] if at[0] else at


def from_bytes(data: Ints, offsets: Ints) -> Array:
    """The inverse of `text_bytes`, for bytes that are known to be UTF-8."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def try_cast(array: Array, type: pa.DataType) -> Array | None:
    """Arrow's checked cast, or None if any value fails it."""
    try:
        if len(array) > 4_000:
            array[:16].cast(type)  # a cast that fails is slow for every value that fails
        return array.cast(type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def as_text(array: Array) -> Array:
    """Typed values in their plain spelling: decimals with all their places, times in ISO 8601."""
    kind = array.type
    if pa.types.is_decimal(kind) and kind.scale > 6:
        # Arrow would write small values with an exponent.
        units = pc.abs(array).view(pa.decimal128(kind.precision, 0)).cast(pa.string())
        digits = pc.utf8_replace_slice(pc.utf8_lpad(units, kind.scale + 1, "0"), -kind.scale, -kind.scale, ".")
        return pc.binary_join_element_wise(pc.if_else(pc.less(pc.sign(array), 0), "-", ""), digits, "")
    if pa.types.is_timestamp(kind) and len(array) > 100 and is_constant(array):
        return pa.repeat(as_text(array[:1])[0], len(array))
    if pa.types.is_timestamp(kind):
        wall = array.cast(pa.timestamp(kind.unit))
        if (seconds := try_cast(wall, pa.timestamp("s"))) is not None:
            text = seconds.cast(pa.string())
        else:
            text = pc.replace_substring_regex(wall.cast(pa.string()), r"\.0+$", "")
        return pc.binary_join_element_wise(text, "+00:00", "") if kind.tz else text
    return array.cast(pa.string())


def counts_by_file(files: Ints) -> Iterator[tuple[int, int]]:
    if len(files) and files[0] == files[-1] and files.min() == files.max():
        yield int(files[0]), len(files)
    else:
        yield from ((file, count) for file, count in enumerate(np.bincount(files).tolist()) if count)


def sums_by_file(values: Array, files: Ints) -> dict[int, int]:
    """Each file's exact sum of integers or decimals, in units of the last place. A file's rows stand together."""
    if not len(values):
        return {}
    if files[0] == files[-1] and pa.types.is_decimal(values.type) and values.type.precision <= 28:
        total = pc.sum(values, min_count=0).as_py()  # 38 digits leave room for ten billion rows
        return {int(files[0]): units_of(total)}
    # Arrow's own sum can wrap round, so the 32-bit words are added up apart.
    words = values.type.byte_width // 4
    parts = np.frombuffer(values.buffers()[1], "<u4", len(values) * words, values.offset * words * 4).reshape(-1, words)
    if values.null_count:
        parts = parts * present(values)[:, None]
    starts = np.zeros(1, int) if files[0] == files[-1] else np.flatnonzero(np.diff(files, prepend=-1))
    columns = [*(parts[:, at] for at in range(words - 1)), parts[:, -1].view("<i4")]
    sums = zip(*(np.add.reduceat(column, starts, dtype=np.int64).tolist() for column in columns), strict=True)
    totals = (sum(word << 32 * at for at, word in enumerate(each)) for each in sums)
    return dict(zip(files[starts].tolist(), totals, strict=True))


def low_words(values: Array) -> Ints:
    """The last 64 bits of each integer, or of each decimal's units, with 0 for null."""
    words = values.type.byte_width // 8
    found = np.frombuffer(values.buffers()[1], "<i8", len(values) * words, values.offset * words * 8)[::words]
    return found * present(values) if values.null_count else found


def units_of(value: Decimal) -> int:
    return int(format(value, "f").replace(".", ""))


def from_units(units: int, column: Column) -> str:
    return format(Decimal(f"{units}e-{column.scale if column.type == 'decimal' else 0}"), "f")
