"""Parquet. Typed columns stay typed, and are checked against the declared types."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from filedge.errors import DataError
from filedge.libraries import Array, np, pa, pc, pq
from filedge.readers import limits
from filedge.readers.protocol import Chunk, Excerpt, Format, Items, Parsed, SniffedStructure, SourceFile
from filedge.readers.tabular.header import Route, folded, names_sought, routes_of
from filedge.readers.tabular.non_data_lines import Record
from filedge.rows.arrays import text_bytes, try_cast, without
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
        raise DataError(f"it cannot be read as Parquet ({str(error).splitlines()[0].rstrip('.')})") from error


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
    first_row: int
    paths: Sequence[tuple[str, ...]]
    routes: Sequence[Route]


class ParquetReader:
    def __init__(self, items: Items) -> None:
        self.items, self.sought = items, names_sought(items)

    def split(self, file: SourceFile) -> Iterator[ParquetChunk]:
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
            source = pq.ParquetFile(file.stream, metadata=metadata, read_dictionary=kept_packed, pre_buffer=False)
            first = 1
            for rows in source.iter_batches(
                max(1, size), columns=sorted({paths[at][0] for at in used} or {paths[0][0]})
            ):
                yield ParquetChunk(file, rows.nbytes, rows, first, paths, routes)
                first += len(rows)

    def parse(self, chunks: Sequence[ParquetChunk]) -> Parsed:
        parsed = Parsed()
        for chunk in chunks:
            size = len(chunk.rows)
            for route in chunk.routes:
                columns = {
                    name: pa.nulls(size, pa.string()) if at is None else _native(name, chunk.rows, chunk.paths[at])
                    for name, at in route.indices.items()
                }
                batch = Batch(columns, np.full(size, chunk.file.number, np.int32), np.arange(size) + chunk.first_row)
                parsed.batches.append((route.item, batch))
        return parsed


def _native(name: str, rows: Any, path: tuple[str, ...]) -> Array:
    """One of the few types that the engine knows."""
    values, types = rows.column(path[0]), pa.types
    for part in path[1:]:
        values = pc.struct_field(values, [part])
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
