"""SQLite as the Audit DB."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

from filedge.audit.database.connection import Database
from filedge.errors import UsageError, environment_errors


def sqlite_path(url: str, root: Path, origin: str) -> Path:
    """The file of a `sqlite:///` URL. `origin` stands for the URL in messages, since it may hold a password."""
    if not url.lower().startswith("sqlite:///") or url[10:] in ("", ":memory:") or "?" in url:
        raise UsageError(
            f"{origin} must be a postgresql:// URL, or a SQLite one with no options, such as "
            "sqlite:////var/lib/filedge/orders.db"
        )
    return root / os.path.expanduser(url[10:])


class Sqlite(Database):
    WORDS: ClassVar = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}
    BEGIN: ClassVar = "BEGIN IMMEDIATE"
    BEGIN_READING: ClassVar = "BEGIN"

    def __init__(self, path: Path, where: str) -> None:
        with environment_errors(where, sqlite3.Error):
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
