"""The `ndjson` exporter."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from json import loads
from typing import IO, ClassVar

from msgspec import Struct

from filedge.definition.items import Columns
from filedge.exporters.files.folder import FileExporter, Writer
from filedge.exporters.protocol import HASH, INGESTED_AT
from filedge.libraries import pa, pjson
from filedge.results.ids import delivery_id, hash_of
from filedge.rows import write_json
from filedge.rows.arrays import arrow_type, as_text, slices, text_bytes, whole

_HASH, _INGESTED_AT = (f'"{name}":"'.encode() for name in (HASH, INGESTED_AT))


def _delivery(line: bytes) -> str:
    fraction = line.rpartition(_INGESTED_AT)[2][len("2031-03-01T00:00:00") :]
    return delivery_id(line.rpartition(_HASH)[2][:64].decode(), 1 + (int(fraction[1:7]) if fraction[:1] == b"." else 0))


class Ndjson(FileExporter):
    """A folder of files with one JSON object a line. Decimals are numbers with all their digits; times are ISO 8601."""

    extension: ClassVar = ".ndjson"

    def writer(self, file: IO[bytes], columns: Columns, sample: pa.Table) -> Writer:
        return _Lines(file, [name for name, column in columns.items() if column.type == "json"])

    def read(self, file: IO[bytes], columns: Columns) -> Iterator[pa.Table]:
        types = {name: pa.string() if column.type == "date" else arrow_type(column) for name, column in columns.items()}
        options = pjson.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior="ignore")
        while block := file.read(8 << 20) + file.readline():
            try:
                layout = pjson.ReadOptions(use_threads=False, block_size=len(block) + 1)
                yield pjson.read_json(pa.py_buffer(block), layout, options)
            except pa.ArrowInvalid:  # a json column may hold what Arrow cannot parse, such as 1e400
                rows = [loads(line, parse_float=str, parse_int=str) for line in block.splitlines() if line.strip()]
                yield pa.table({name: as_text(pa.array([row.get(name) for row in rows])) for name in columns})

    def rewrite(self, old: IO[bytes], new: IO[bytes], columns: Columns, without: Collection[str]) -> None:
        # A key that is absent reads as null, so a new column needs no writing.
        gone = {hash_of(id).encode() for id in without}
        for line in old:
            if line.rpartition(_HASH)[2][:64] not in gone or _delivery(line) not in without:
                new.write(line)


class _Lines(Struct, frozen=True):
    file: IO[bytes]
    json_columns: Collection[str]

    def write_table(self, rows: pa.Table) -> None:
        for part in slices(rows, 2 << 20):
            columns = {name: whole(part[name]) for name in part.column_names}
            self.file.write(
                text_bytes(write_json.joined([*write_json.members(columns, self.json_columns), "\n"]))[0].data
            )

    def close(self) -> None: ...
