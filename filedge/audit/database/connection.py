"""What the Audit DB needs of a database, and SQLite as one."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from filedge.errors import SurroundingsError, UsageError, surroundings

MOST_VALUES = 5_000  # in one statement


def is_postgres(url: str) -> bool:
    return url.lower().startswith(("postgresql://", "postgres://"))


def sqlite_path(url: str, root: Path, origin: str) -> Path:
    """The file of a `sqlite:///` URL. `origin` stands for the URL in messages, since it may hold a password."""
    if not url.lower().startswith("sqlite:///") or url[10:] in ("", ":memory:") or "?" in url:
        raise UsageError(
            f"{origin} must be a postgresql:// URL, or a SQLite one with no options, such as "
            "sqlite:////var/lib/filedge/orders.db."
        )
    return root / os.path.expanduser(url[10:])


class Database:
    """Statements take their values as question marks. Several threads may read at once."""

    WORDS: ClassVar[dict[str, str]]
    BEGIN: ClassVar[str]
    BEGIN_READING: ClassVar[str]

    def __init__(self, connection: Any, error: type[Exception], where: str) -> None:
        self.connection, self.error, self.where = connection, error, where
        self._one_at_a_time = threading.RLock()

    def tables(self) -> set[str]:
        raise NotImplementedError

    def creating(self) -> AbstractContextManager[None]:
        """A transaction in which no other process creates the tables."""
        raise NotImplementedError

    def append_only(self, table: str) -> Sequence[str]:
        """The statements that make it so."""
        raise NotImplementedError

    def query(self, sql: str, *values: Any) -> list[Any]:
        raise NotImplementedError

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        raise NotImplementedError

    def insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """`table` may name columns in brackets."""
        raise NotImplementedError

    def among(self, sql: str, choices: Iterable[Any], *values: Any) -> list[Any]:
        """A statement that ends its values with `IN (...)`, for any number of choices."""
        listed = list(choices)
        parts = (listed[at : at + MOST_VALUES] for at in range(0, len(listed), MOST_VALUES))
        return [
            row for part in parts for row in self.query(sql.replace("...", ",".join("?" * len(part))), *values, *part)
        ]

    @contextmanager
    def guard(self) -> Iterator[None]:
        with self._one_at_a_time, surroundings(self.where, self.error):
            yield

    @contextmanager
    def transaction(self, *, reading: bool = False) -> Iterator[None]:
        """With `reading`, it sees one moment of the database, and keeps no run waiting."""
        self.query(self.BEGIN_READING if reading else self.BEGIN)
        try:
            yield
            self.query("COMMIT")
        except BaseException:
            with suppress(SurroundingsError):  # after a full disk it has rolled back by itself
                self.query("ROLLBACK")
            raise

    def close(self) -> None:
        self.connection.close()


class Sqlite(Database):
    WORDS: ClassVar = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}
    BEGIN: ClassVar = "BEGIN IMMEDIATE"
    BEGIN_READING: ClassVar = "BEGIN"

    def __init__(self, path: Path, where: str) -> None:
        with surroundings(where, sqlite3.Error):
            connection = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
            connection.execute("PRAGMA synchronous = FULL")
        super().__init__(connection, sqlite3.Error, where)
        self.path = path

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def creating(self) -> AbstractContextManager[None]:
        self.query("PRAGMA journal_mode = WAL")  # so that `status` can read during a run
        return self.transaction()

    def append_only(self, table: str) -> Sequence[str]:
        refusal = f"BEGIN SELECT RAISE(ABORT, '{table} are append-only'); END"
        return [f"CREATE TRIGGER {table}_no_{each} BEFORE {each} ON {table} {refusal}" for each in ("update", "delete")]

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self.guard():
            return list(self.connection.execute(sql, values))

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.guard():
            self.connection.executemany(sql, rows)

    def insert(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        if listed := list(rows):
            self.many(f"INSERT INTO {table} VALUES ({','.join('?' * len(listed[0]))})", listed)
