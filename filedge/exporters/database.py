"""What SQL destinations share: tables and markers that change in one transaction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from filedge.definition.items import Column
from filedge.definition.model import Name
from filedge.errors import surroundings
from filedge.exporters.protocol import Commit, Exporter, Marker, Table, readable, refuse_differences
from filedge.rows.libraries import pa
from filedge.rows.sql import identifier
from filedge.workspace.files import local_path, resolve

MARKERS = "_filedge_markers"
_FIELDS = {field.name: "BIGINT" if field.type == "int" else "TEXT" for field in fields(Marker)}


class DatabaseFile(Exporter):
    path: Annotated[Name, AfterValidator(local_path)]
    """The database file. It is created if it is not there."""

    def location(self, root: Path) -> str:
        return str(resolve(root, self.path))


class Database(ABC):
    """Subclasses supply a DB-API connection in autocommit mode, the type names, and a fast way to insert."""

    BEGIN = "BEGIN"

    def __init__(self, where: str, tables: Sequence[Table], connection: Any, error: type[Exception]) -> None:
        self.where, self.tables, self.connection, self.error = where, tables, connection, error
        self.in_transaction = False

    @abstractmethod
    def type_of(self, column: Column) -> str: ...

    @abstractmethod
    def columns_of(self, table: str) -> dict[str, str]:
        """The live columns and their types. None at all where there is no such table."""

    @abstractmethod
    def insert(self, table: str, rows: Any) -> None:
        """Insert an Arrow table, by column name."""

    def guard(self) -> AbstractContextManager[None]:
        return surroundings(self.where, self.error)

    def markers(self) -> list[Marker]:
        with self.guard():
            # The markers of a table that was dropped prove nothing.
            live = {table.name.lower() for table in self.tables if self.columns_of(table.name)}
            if not live or not self.columns_of(MARKERS):
                return []
            rows = self.connection.execute(f"SELECT {', '.join(_FIELDS)} FROM {MARKERS}").fetchall()
        return readable([marker for row in rows if (marker := Marker(*row)).table_name.lower() in live], self.where)

    def check(self) -> None:
        for table in self.tables:
            with self.guard():
                found = {name.lower(): type for name, type in self.columns_of(table.name).items()}
            if found:
                expected = {name.lower(): self.type_of(column) for name, column in table.columns.items()}
                refuse_differences(self.where, table, expected, found)

    def begin(self, commit: Commit) -> None:
        with self.guard():
            self.connection.execute(self.BEGIN)
            self.in_transaction = True
            # The key is the last line of defence: a table never takes one file's item twice.
            columns = ", ".join(f"{name} {type} NOT NULL" for name, type in _FIELDS.items())
            key = "PRIMARY KEY (table_name, item, file_hash)"
            self.connection.execute(f"CREATE TABLE IF NOT EXISTS {MARKERS} ({columns}, {key})")
            for table in self.tables:
                if not self.columns_of(table.name):
                    columns = ", ".join(f"{identifier(n)} {self.type_of(c)}" for n, c in table.columns.items())
                    self.connection.execute(f"CREATE TABLE {identifier(table.name)} ({columns})")
                    self.connection.execute(f"DELETE FROM {MARKERS} WHERE lower(table_name) = lower(?)", [table.name])

    def write(self, table: Table, rows: Any) -> None:
        with self.guard():
            self.insert(table.name, rows)

    def stage(self, markers: Sequence[Marker], retracted: Collection[str]) -> None:
        with self.guard():
            for table in self.tables:
                for hash in retracted:
                    self.connection.execute(f"DELETE FROM {identifier(table.name)} WHERE _source_file_hash = ?", [hash])
                    where = "lower(table_name) = lower(?) AND file_hash = ?"
                    self.connection.execute(f"DELETE FROM {MARKERS} WHERE {where}", [table.name, hash])
            if markers:
                self.insert(MARKERS, pa.Table.from_pylist([vars(marker) for marker in markers]))

    def commit(self) -> None:
        with self.guard():
            self.connection.execute("COMMIT")
            self.in_transaction = False

    def abort(self) -> None:
        if self.in_transaction:
            self.in_transaction = False
            with suppress(self.error):  # after a full disk the database has rolled back by itself
                self.connection.execute("ROLLBACK")

    def close(self) -> None:
        with self.guard():
            self.connection.close()
