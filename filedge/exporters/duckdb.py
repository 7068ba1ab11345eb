"""The `duckdb` exporter."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from filedge.definition.items import Column
from filedge.errors import SurroundingsError, environment_errors
from filedge.exporters.protocol import Commit, Table
from filedge.exporters.sql.base import MARKERS, Database, DatabaseFile
from filedge.libraries import duckdb, pa
from filedge.rows.sql import OFFLINE, Stream, identifier
from filedge.workspace.files import make_data_folder, shown, sync

# A thread of DuckDB compresses a full row group as it is inserted. One that is filled bit by bit is written twice.
ROW_GROUP = 122_880
MOST_BYTES_HELD, MOST_BYTES_CACHED = 48 << 20, 256 << 20
THREADS = min(4, os.cpu_count() or 1)
# Each row group is written at once, and its blocks are used again. They would go back to the system after each insert.
_BULK: dict[str, str | int] = {"write_buffer_row_group_count": 1, "block_allocator_memory": "128MB"}
_TYPES = {
    "string": "VARCHAR",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "json": "JSON",
}


def _create(path: Path) -> None:
    """Under another name first: DuckDB cannot open a file whose creation was cut short."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        duckdb.connect(scratch, config=OFFLINE).close()
        with suppress(FileExistsError):
            os.link(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)
    sync(path.parent)


class DuckDbFile(Database):
    INDEXES: ClassVar = False
    MICROSECONDS: ClassVar = "(epoch_us({}) % 1000000)"

    def is_rows_fault(self, error: BaseException | None) -> bool:
        return isinstance(error, duckdb.ConstraintException)

    def type_of(self, column: Column) -> str:
        return _TYPES.get(column.type) or f"DECIMAL({column.precision},{column.scale})"

    def columns_of(self, table: str) -> dict[str, str]:
        here = "database_name = current_database() AND schema_name = current_schema()"
        query = f"SELECT column_name, data_type FROM duckdb_columns() WHERE {here} AND lower(table_name) = lower(?)"
        return dict(self.connection.execute(query, [table]).fetchall())

    def begin(self, commit: Commit) -> None:
        self.held: dict[str, pa.Table] = {}
        super().begin(commit)
        # An index must stay in memory, and a large merge of repeated keys fails under a low limit.
        indexed = "SELECT 1 FROM duckdb_tables() WHERE index_count > 0 AND table_name != ?"
        self.may_evict, self.cached = not (self.merges or self.run(indexed, MARKERS).fetchall()), 0

    def append(self, table: str, rows: pa.Table) -> None:
        held = pa.concat_tables([self.held[table], rows]) if table in self.held else rows
        if len(held) >= THREADS * ROW_GROUP or held.nbytes > MOST_BYTES_HELD:
            ready = len(held) // ROW_GROUP * ROW_GROUP or len(held)
            self.insert(table, held.slice(0, ready))
            held = held.slice(ready)
        self.held[table] = held

    def drain(self) -> None:
        self.may_evict = False
        self.run("RESET memory_limit")
        while self.held:
            self.insert(*self.held.popitem())
        self.run("RESET threads")

    def select(self, table: Table, names: Sequence[str], rows: str) -> Iterator[pa.Table]:
        with self.guard():
            found = self.connection.sql(f"SELECT {', '.join(map(identifier, names))} FROM {rows}")
            yield from (pa.table(batch).rename_columns(names) for batch in found.to_arrow_reader(ROW_GROUP))

    def insert(self, table: str, rows: pa.Table) -> None:
        threads = max(1, min(THREADS, len(rows) // ROW_GROUP))
        settings = [f"SET threads = {threads}"]
        # DuckDB would keep every block that it writes. A limit that low also holds an insert to one thread.
        if self.may_evict and (threads == 1 or self.cached > MOST_BYTES_CACHED):
            megabytes, self.cached = 160 + 2 * sum(len(each.columns) for each in self.tables), 0
            settings.append(f"SET memory_limit = '{megabytes}MB'")
        if threads > 1:  # each takes whole batches
            rows = pa.concat_tables(rows.slice(at, ROW_GROUP).combine_chunks() for at in range(0, len(rows), ROW_GROUP))
            self.cached += rows.nbytes
            settings.append("RESET memory_limit")
        self.connection.register("_filedge_rows", stream := Stream(rows))
        self.connection.execute("; ".join([*settings, f"INSERT INTO {identifier(table)} BY NAME FROM _filedge_rows"]))
        self.connection.unregister("_filedge_rows")
        stream.table = None  # the transaction keeps the stream until it ends, and would keep every row with it


class DuckDb(DatabaseFile):
    """A table in a DuckDB file. While a run delivers, no other process can open that file."""

    destination: ClassVar = DuckDbFile
    libraries: ClassVar = ("duckdb",)

    def open(self, root: Path, tables: Sequence[Table]) -> DuckDbFile:
        path = self.file(root)
        make_data_folder(path.parent)
        with environment_errors(shown(path), duckdb.Error):
            try:
                if not path.exists():
                    _create(path)
                connection = duckdb.connect(path, config=OFFLINE | _BULK)
            except duckdb.IOException as error:
                if "lock" in str(error).lower():
                    raise SurroundingsError(
                        f"{shown(path)} is open in another program", advice="Close it there."
                    ) from error
                raise
        return DuckDbFile(shown(path), tables, connection, duckdb.Error)
