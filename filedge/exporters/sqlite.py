"""The `sqlite` exporter."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from filedge.definition.items import Column
from filedge.errors import environment_errors
from filedge.exporters.protocol import Table
from filedge.exporters.sql.base import Database, DatabaseFile, fetched
from filedge.libraries import Array, Ints, np, pa
from filedge.rows.arrays import as_text, is_constant, whole
from filedge.rows.sql import identifier
from filedge.workspace.files import make_data_folder, shown

ROWS_A_STATEMENT = 100
MOST_VARIABLES = 32_766


class SqliteFile(Database):
    BEGIN: ClassVar = "BEGIN IMMEDIATE"
    MICROSECONDS: ClassVar = "(CASE substr({0}, 20, 1) WHEN '.' THEN CAST(substr({0}, 21, 6) AS INTEGER) END)"

    def type_of(self, column: Column) -> str:
        return {"integer": "INTEGER", "boolean": "INTEGER", "float": "REAL"}.get(column.type, "TEXT")

    def columns_of(self, table: str) -> dict[str, str]:
        return dict(self.connection.execute("SELECT name, upper(type) FROM pragma_table_info(?)", [table]))

    def is_watched(self, table: Table) -> bool:
        # Foreign keys are off for this connection.
        query = "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND lower(tbl_name) = lower(?)"
        return bool(self.run(query, table.name).fetchall())

    def select(self, table: Table, names: Sequence[str], rows: str) -> Iterator[pa.Table]:
        # A column takes values of any type, so it is made one. SQLite would write a float with too few digits.
        types = ("REAL" if table.columns[name].type == "float" else "TEXT" for name in names)
        listed = ", ".join(f"CAST({identifier(name)} AS {type})" for name, type in zip(names, types, strict=True))
        with self.guard():
            yield from fetched(self.run(f"SELECT {listed} FROM {rows}"), names)

    def insert(self, table: str, rows: pa.Table) -> None:
        """Binding is most of the cost, so a statement takes many rows, and a value that they all share only once."""
        columns = {name: whole(rows[name]) for name in rows.column_names}
        shared = {name: _values(column[:1])[0] for name, column in columns.items() if is_constant(column)}
        own = [name for name in columns if name not in shared] or [shared.popitem()[0]]
        cells = np.empty((len(rows), len(own)), object)
        for at, name in enumerate(own):
            cells[:, at] = _values(columns[name])
        most = max(1, min(ROWS_A_STATEMENT, (MOST_VARIABLES - len(shared)) // len(own)))
        full = len(rows) // most * most
        for part, size in ((cells[:full], most), (cells[full:], 1)):
            if len(part):
                numbered = [f"?{at + 1}" for at in range(len(shared))]
                values = ", ".join([f"({', '.join(numbered + ['?'] * len(own))})"] * size)
                names = ", ".join(map(identifier, [*shared, *own]))
                bound = part.reshape(-1, size * len(own)).tolist()
                first = list(shared.values())
                statement = f"INSERT INTO {identifier(table)} ({names}) VALUES {values}"
                self.connection.executemany(statement, (first + each for each in bound))


def _values(column: Array) -> Ints:
    """Python objects that SQLite stores as they are."""
    types = pa.types
    if types.is_date(column.type) or (types.is_string(column.type) and len(column[:200].unique()) < 100 < len(column)):
        column = column.dictionary_encode(null_encoding="encode")  # so that each distinct value is made once
    if types.is_dictionary(column.type):
        distinct = column.dictionary
        return np.asarray(as_text(distinct).to_numpy(zero_copy_only=False)[column.indices.to_numpy()])
    if types.is_boolean(column.type):
        column = column.cast(pa.int64())
    if not (types.is_integer(column.type) or types.is_floating(column.type)):
        return np.asarray(as_text(column).to_numpy(zero_copy_only=False))
    # With nulls, NumPy would take integers through floats.
    values = np.asarray(column.fill_null(0).to_numpy()).astype(object)
    if column.null_count:
        values[column.is_null().to_numpy(zero_copy_only=False)] = None
    return values


class Sqlite(DatabaseFile):
    """A table in a SQLite file. Decimals are stored as text, since SQLite would round them; times as ISO 8601."""

    destination: ClassVar = SqliteFile

    def open(self, root: Path, tables: Sequence[Table]) -> SqliteFile:
        path = self.file(root)
        make_data_folder(path.parent)
        with environment_errors(shown(path), sqlite3.Error):
            connection = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
            connection.execute("PRAGMA page_size = 16384")  # counts for a new file only
            # The default leaves the journal's deletion unsynced, and a power cut could then undo a commit.
            connection.execute("PRAGMA synchronous = EXTRA")
        return SqliteFile(shown(path), tables, connection, sqlite3.Error)
