"""Parquet. Typed columns stay typed, and are checked against the declared types."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

from filedge.errors import DataError
from filedge.libraries import Array, np, pa, pc, pq
from filedge.readers import limits
from filedge.readers.protocol import Chunk, Excerpt, Format, Items, Parsed, SniffedStructure, SourceFile
from filedge.readers.tabular.header import Route, folded, names_sought, routes_of
from filedge.readers.tabular.non_data_lines import Record
from filedge.readers.text import without_gzip
from filedge.rows.arrays import as_text, text_bytes, try_cast, without
from filedge.rows.batch import Batch

CELLS_A_CHUNK = 700_000
MOST_BYTES_A_COLUMN = 256 << 20  # in one chunk, once its dictionary is spelled out


class Parquet(Format):
    """Parquet files. A field of a struct is named by its path, as in `price.value`."""

    extensions: ClassVar = (".parquet", ".pq")
    understands: ClassVar = frozenset({"source"})

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return head.startswith(b"PAR1")

    def reader(self, items: Items) -> ParquetReader:
        return ParquetReader(items)

    def excerpt(self, file: SourceFile, sheet: str | None) -> Excerpt:
        with _reading():
            fields = _fields(pq.ParquetFile(file.stream).schema_arrow, {})
        return Excerpt([(0, f"{name}: {type}") for name, (_, type) in fields.items()])

    def sniff(self, file: SourceFile) -> SniffedStructure:
        with _reading():
            fields = _fields(pq.ParquetFile(file.stream).schema_arrow, {})
        columns = {
            name: {"source": name} | ({"type": "json"} if pa.types.is_nested(type) else {})
            for name, (_, type) in fields.items()
        }
        return SniffedStructure({"": {"columns": columns}})


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = f"it cannot be read as Parquet ({str(error).splitlines()[0].rstrip('.')})"
        raise DataError(cause, advice="If it is Parquet, ask for it to be sent again.") from error


def _fields(
    fields: Any, sought: Mapping[str, bool], path: tuple[str, ...] = ()
) -> dict[str, tuple[tuple[str, ...], Any]]:
    """Each column's path and type, by its dotted name. A struct is opened unless it is sought whole."""
    found: dict[str, tuple[tuple[str, ...], Any]] = {}
    for field in fields:
        name = ".".join((*path, field.name))
        if name in found:
            raise DataError(f"it has more than one column {name}")
        if pa.types.is_struct(field.type) and folded(name) not in sought:
            found |= _fields(field.type, sought, (*path, field.name))
        else:
            found[name] = ((*path, field.name), field.type)
    return found


class ParquetChunk(Chunk, frozen=True):
    rows: Any
    nanoseconds: Any  # the columns of `rows` that have INT96 times, read again in that unit
    first_row: int
    paths: Sequence[tuple[str, ...]]
    routes: Sequence[Route]


class ParquetReader:
    def __init__(self, items: Items) -> None:
        self.items, self.sought = items, names_sought(items)

    def split(self, file: SourceFile) -> Iterator[ParquetChunk]:
        file = without_gzip(file)
        file.metadata.fully_read = True
        with _reading():
            about = pq.ParquetFile(file.stream)
            fields = _fields(about.schema_arrow, self.sought)
            routes = routes_of(self.items, Record(0, list(fields)))
            used = set().union(*(route.used for route in routes))
            paths = [path for path, _ in fields.values()]
            file.metadata.new_columns.update(dict.fromkeys(name for at, name in enumerate(fields) if at not in used))
            metadata = about.metadata
            groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
            stored = sum(group.total_byte_size for group in groups)
            limits.check_ratio(stored, file.size)
            # Text that takes next to no room is a dictionary, and could be vast when spelled out.
            packed = {
                chunk.path_in_schema
                for group in groups
                for chunk in map(group.column, range(group.num_columns))
                if chunk.physical_type == "BYTE_ARRAY"
                and chunk.has_dictionary_page
                and chunk.total_uncompressed_size > 4096
                if chunk.total_uncompressed_size * group.num_rows > MOST_BYTES_A_COLUMN
                and chunk.total_uncompressed_size < 4 * group.num_rows
            }
            size = min(CELLS_A_CHUNK // max(1, len(used)), 2 * limits.CHUNK_BYTES * metadata.num_rows // max(1, stored))
            # To buffer ahead is to keep all of the file in memory.
            kept_packed = sorted(packed & fields.keys())
            opened = partial(
                pq.ParquetFile, file.stream, metadata=metadata, pre_buffer=False, page_checksum_verification=True
            )
            # An INT96 time wraps in nanoseconds outside 1677 to 2262, and is cut in microseconds. So both are read.
            source = opened(read_dictionary=kept_packed, coerce_int96_timestamp_unit="us")
            names = sorted({paths[at][0] for at in used} or {paths[0][0]})
            leaves = [f"{leaf.path}." for leaf in about.schema if leaf.physical_type == "INT96"]
            int96 = [name for name in names if any(leaf.startswith(f"{name}.") for leaf in leaves)]
            again = opened().iter_batches(max(1, size), columns=int96) if int96 else None
            first = 1
            for rows, nanoseconds in _in_step(source.iter_batches(max(1, size), columns=names), again):
                yield ParquetChunk(file, rows.nbytes, rows, nanoseconds, first, paths, routes)
                first += len(rows)

    def parse(self, chunks: Sequence[ParquetChunk]) -> Parsed:
        parsed = Parsed()
        for chunk in chunks:
            size = len(chunk.rows)
            for route in chunk.routes:
                columns = {
                    name: pa.nulls(size, pa.string()) if at is None else _column(name, chunk, chunk.paths[at])
                    for name, at in route.indices.items()
                }
                batch = Batch(columns, np.full(size, chunk.file.number, np.int32), np.arange(size) + chunk.first_row)
                parsed.batches.append((route.item, batch))
        return parsed


def _in_step(batches: Iterator[Any], others: Iterator[Any] | None) -> Iterator[tuple[Any, Any]]:
    """Each batch with the same rows of `others`. Arrow may end the two readings' batches at different rows."""
    held = None
    for rows in batches:
        while others and (held is None or len(held) < len(rows)):
            held = next(others) if held is None else pa.concat_batches([held, next(others)])
        yield rows, None if held is None else held[: len(rows)]
        held = None if held is None else held[len(rows) :]


def _column(name: str, chunk: ParquetChunk, path: tuple[str, ...]) -> Array:
    def within(rows: Any) -> Array:
        return pc.struct_field(rows.column(path[0]), path[1:]) if path[1:] else rows.column(path[0])

    values = within(chunk.rows)
    is_int96 = chunk.nanoseconds is not None and path[0] in chunk.nanoseconds.schema.names
    lost = list(_lost_nanoseconds(values, within(chunk.nanoseconds))) if is_int96 else []
    if not lost:
        return _native(name, values)
    if not pa.types.is_timestamp(values.type):
        raise DataError(f"{name} holds a time that is finer than a microsecond", advice="Leave the column out.")
    # As text they are whole, and the converter refuses them row by row.
    digits = pc.utf8_lpad(lost[0].cast(pa.string()), 3, "0")
    whole = pc.binary_join_element_wise(values.cast(pa.string()), digits, "")
    return pc.if_else(pc.equal(lost[0], 0), as_text(values), whole)


def _lost_nanoseconds(coarse: Array, fine: Array) -> Iterator[Array]:
    """What microseconds lack, for each array of times within these that lacks any."""
    if coarse.type == fine.type:
        return
    if pa.types.is_timestamp(coarse.type):
        # The product wraps just as the nanoseconds did, so the difference is right in any year.
        lost = pc.subtract(fine.view(pa.int64()), pc.multiply(coarse.view(pa.int64()), 1000))
        if pc.max(lost).as_py():
            yield lost
    elif pa.types.is_struct(coarse.type):
        for pair in zip(coarse.flatten(), fine.flatten(), strict=True):
            yield from _lost_nanoseconds(*pair)
    elif pa.types.is_nested(coarse.type):  # a list or a map, whose `values` ignores a slice until that is copied
        yield from _lost_nanoseconds(*(pa.concat_arrays([each]).values for each in (coarse, fine)))


def _native(name: str, values: Array) -> Array:
    """One of the few types that the engine knows."""
    types = pa.types
    values = values.storage if isinstance(values, pa.ExtensionArray) and values.type != pa.uuid() else values
    if types.is_dictionary(values.type):
        if types.is_string(values.type.value_type) or types.is_binary(values.type.value_type):
            spelled_out = pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
            if spelled_out > MOST_BYTES_A_COLUMN:
                raise DataError(f"{name} unpacks to more than the limit of {limits.MAX_RATIO} times its size")
        values = values.dictionary_decode()
    kind = values.type
    if types.is_nested(kind) or kind == pa.uuid():
        write = str if kind == pa.uuid() else lambda value: json.dumps(value, default=str, ensure_ascii=False)
        return pa.array([None if value is None else write(value) for value in values.to_pylist()], pa.string())
    if types.is_decimal(kind) and kind.precision <= 38:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    if any(
        test(kind)
        for test in (types.is_integer, types.is_floating, types.is_boolean, types.is_date, types.is_timestamp)
    ):
        return values
    if (text := try_cast(values, pa.string())) is None:
        raise DataError(
            f"{name} holds {kind} values that are not text, and no type takes those", advice="Leave the column out."
        )
    return without(text, np.diff(text_bytes(text)[1]) == 0)
