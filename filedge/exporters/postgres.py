"""A PostgreSQL database as a destination. The entity store uses it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from filedge.definition.items import Column
from filedge.errors import SurroundingsError, UsageError
from filedge.exporters.database import Database
from filedge.exporters.protocol import Commit, Table
from filedge.rows.arrays import as_text, whole
from filedge.rows.sql import identifier

_TYPES = {"string": "text", "integer": "bigint", "timestamp": "timestamp with time zone"}


class _Connection:
    """With the question marks that the other databases take for values."""

    def __init__(self, connection: Any) -> None:
        self.own = connection
        self.close = connection.close

    def execute(self, sql: str, values: Sequence[Any] = ()) -> Any:
        return self.own.execute(sql.replace("?", "%s"), values) if values else self.own.execute(sql)


class Postgres(Database):
    def __init__(self, url: str, where: str, tables: Sequence[Table]) -> None:
        """`where` stands for the URL in messages."""
        try:
            import psycopg
        except ImportError:
            raise UsageError(
                f'{where} is PostgreSQL, which needs Filedge\'s extra `postgres`: install ".[postgres]".'
            ) from None
        try:
            connection = psycopg.connect(url, autocommit=True, connect_timeout=10)
        except psycopg.Error:
            # Its message can quote the URL.
            raise SurroundingsError(f"{where}: PostgreSQL cannot be reached, or refuses that URL.") from None
        super().__init__(where, tables, _Connection(connection), psycopg.Error)

    def type_of(self, column: Column) -> str:
        return _TYPES[column.type]

    def columns_of(self, table: str) -> dict[str, str]:
        query = "SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = current_schema()"
        return dict(self.connection.execute(f"{query} AND table_name = ?", [table]).fetchall())

    def begin(self, commit: Commit) -> None:
        # Two pipelines that create the marker table at once would collide.
        with self.guard():
            self.connection.execute("SELECT pg_advisory_lock(hashtext('filedge'))")
        super().begin(commit)

    def insert(self, table: str, rows: Any) -> None:
        names = ", ".join(map(identifier, rows.column_names))
        with self.connection.own.cursor().copy(f"COPY {identifier(table)} ({names}) FROM STDIN") as copy:
            for row in zip(*(as_text(whole(column)).to_pylist() for column in rows.columns), strict=True):
                copy.write_row(row)
