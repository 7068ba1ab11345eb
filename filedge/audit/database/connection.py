"""What the Audit DB needs of a database."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar

from filedge.errors import SurroundingsError, environment_errors

MOST_VALUES = 5_000  # in one statement


def is_postgres(url: str) -> bool:
    return url.lower().startswith(("postgresql://", "postgres://"))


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
        with self._one_at_a_time, environment_errors(self.where, self.error):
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
