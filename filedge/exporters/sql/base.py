"""What SQL destinations share: tables and markers that change in one transaction."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import fields

from filedge.definition.items import Column, Columns
from filedge.definition.model import LocalPath
from filedge.errors import DataError, SurroundingsError, environment_errors
from filedge.exporters.protocol import (
    HASH,
    INGESTED_AT,
    Commit,
    Marker,
    MarkerState,
    Mergeable,
    Migratable,
    Readable,
    Replaceable,
    Table,
    of_known_version,
)
from filedge.exporters.sql.merge import Merge
from filedge.exporters.sql.modes import TableExporter
from filedge.libraries import pa
from filedge.results.ids import HASH_LENGTH, delivery_id, hash_of, number_of
from filedge.rows.sql import identifier
from filedge.workspace.files import resolve

MARKERS = "_filedge_markers"
_FIELDS = {
    field.name: Column.model_construct(type="integer" if field.type is int else "string") for field in fields(Marker)
}


class DatabaseFile(TableExporter):
    path: LocalPath
    """The database file. It is created if it is not there."""

    def location(self, root: Path) -> str:
        return str(self.file(root))

    def is_shared(self, root: Path) -> bool:
        return False

    def file(self, root: Path) -> Path:
        return resolve(root, self.path)


def _listed(ids: Iterable[str]) -> str:
    """As literals, of which there may be any number."""
    return ", ".join(f"'{delivery_id(f'{int(hash_of(id), 16):064x}', number_of(id))}'" for id in ids) or "''"


def fetched(cursor: Any, names: Sequence[str]) -> Iterator[pa.Table]:
    while rows := cursor.fetchmany(50_000):
        yield pa.table([pa.array(values) for values in zip(*rows, strict=True)], names)


class Database(Readable, Replaceable, Mergeable, Migratable):
    """Subclasses supply a DB-API connection in autocommit mode, the type names, and fast ways in and out."""

    BEGIN: ClassVar = "BEGIN"
    OF_TABLE: ClassVar = "lower(table_name) = lower(?)"  # the condition for a table's markers
    INDEXES: ClassVar = True  # whether it needs an index to find a few keys among many
    MICROSECONDS: ClassVar[str]  # the part of the time `{}` that is below a second, as an integer

    def __init__(self, where: str, tables: Sequence[Table], connection: Any, error: type[Exception]) -> None:
        self.where, self.tables, self.connection, self.error = where, tables, connection, error
        self.in_transaction, self.merges = False, dict[str, Merge]()
        self.kept: dict[str, Collection[str]] = {}  # by table in `replace` mode, the deliveries whose rows stay

    @abstractmethod
    def columns_of(self, table: str) -> dict[str, str]:
        """The live columns and their types. None at all where there is no such table."""

    @abstractmethod
    def insert(self, table: str, rows: pa.Table) -> None:
        """By column name."""

    @abstractmethod
    def select(self, table: Table, names: Sequence[str], rows: str) -> Iterator[pa.Table]:
        """`rows` is what follows FROM."""

    def literal(self, value: str | int) -> str:
        return "'" + str(value).replace("'", "''") + "'"

    def delivery(self, alias: str = "") -> str:
        """What `deliveries_of` gives, in SQL. `alias` ends with its point."""
        hash, earlier = alias + HASH, self.MICROSECONDS.format(alias + INGESTED_AT)
        return f"CASE WHEN {earlier} > 0 THEN {hash} || '-' || CAST({earlier} + 1 AS TEXT) ELSE {hash} END"

    def _of(self, ids: Collection[str]) -> str:
        """The condition for the rows of these deliveries. Its first half can use an index."""
        return f"({HASH} IN ({_listed(set(map(hash_of, ids)))}) AND {self.delivery()} IN ({_listed(ids)}))"

    def read(self, table: Table, names: Sequence[str]) -> Iterator[pa.Table]:
        return self.select(table, names, identifier(table.name))

    def search(self, table: Table, names: Sequence[str], values: Mapping[str, str | int]) -> Iterator[pa.Table]:
        same = (f"{identifier(name)} = {self.literal(value)}" for name, value in values.items())
        return self.select(table, names, f"{identifier(table.name)} WHERE {' AND '.join(same) or 'true'}")

    def folded(self, name: str) -> str:
        """What the database compares of a name."""
        return name.lower()

    def guard(self) -> AbstractContextManager[None]:
        return environment_errors(self.where, self.error)

    def run(self, sql: str, *values: Any) -> Any:
        with self.guard():
            return self.connection.execute(sql, values)

    def markers(self, *, detailed: bool = False) -> list[Marker]:
        with self.guard():
            # The markers of a table that was dropped prove nothing.
            live = {self.folded(table.name) for table in self.tables if self.columns_of(table.name)}
            if not live or not self.columns_of(MARKERS):
                return []
            rows = self.run(f"SELECT {', '.join(list(_FIELDS)[: None if detailed else -1])} FROM {MARKERS}").fetchall()
        return of_known_version(
            [each for row in rows if self.folded((each := Marker(*row)).table_name) in live], self.where
        )

    def columns(self, table: Table) -> Mapping[str, str]:
        spelled = {self.folded(name): name for name in table.columns}
        with self.guard():
            return {spelled.get(self.folded(name), name): type for name, type in self.columns_of(table.name).items()}

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        self._begin()
        for name in names:
            self.run(f"ALTER TABLE {identifier(table.name)} ADD {self.declared({name: table.columns[name]})}")
        self.commit()

    def declared(self, columns: Columns) -> str:
        return ", ".join(f"{identifier(name)} {self.type_of(column)}" for name, column in columns.items())

    def _begin(self) -> None:
        self.run(self.BEGIN)
        self.in_transaction = True

    def _created(self, name: str, columns: Columns, rest: str = "") -> bool:
        with self.guard():
            if missing := not self.columns_of(name):
                self.run(f"CREATE TABLE {identifier(name)} ({self.declared(columns)}{rest})")
        return missing

    def _create_markers(self) -> None:
        # The key is the last line of defence: a table never takes one file's item twice.
        self._created(MARKERS, _FIELDS, ", PRIMARY KEY (table_name, file_hash, item, pipeline)")

    def begin(self, commit: Commit) -> None:
        self.pipeline, self.kept = commit.pipeline, {}
        self._begin()
        self._create_markers()
        for table in self.tables:
            if is_new := self._created(table.name, table.columns):
                self.run(f"DELETE FROM {MARKERS} WHERE {self.OF_TABLE}", table.name)
            if isinstance(table.options, TableExporter) and table.options.merges:
                merge = self.merges[table.name] = Merge(self, table, table.options)
                if merge.sequence and not self._created(merge.tombstones, merge.columns) and is_new:
                    self.run(f"DELETE FROM {merge.tombstones}")

    def retract(self, table: Table, states: Mapping[str, MarkerState]) -> None:
        if table.name not in self.merges:
            self.run(f"DELETE FROM {identifier(table.name)} WHERE {self._of(states)}")
        for state in set(states.values()):
            hashes = _listed(hash for hash, each in states.items() if each == state)
            change = (
                f"DELETE FROM {MARKERS}" if state == MarkerState.RELOADED else f"UPDATE {MARKERS} SET state = '{state}'"
            )
            own = f"{self.OF_TABLE} AND pipeline = ? AND file_hash IN ({hashes})"
            self.run(f"{change} WHERE {own}", table.name, self.pipeline)

    def start_over(self, table: Table) -> None:
        own = f"{self.OF_TABLE.replace('?', self.literal(table.name))} AND pipeline = {self.literal(self.pipeline)}"
        self.merges[table.name].forgotten = f"(SELECT substr(file_hash, 1, {HASH_LENGTH}) FROM {MARKERS} WHERE {own})"

    def empty(self, table: Table) -> None:
        self.run(f"DELETE FROM {identifier(table.name)}")

    def keep_only(self, table: Table, deliveries: Collection[str]) -> None:
        self.kept[table.name] = deliveries

    def is_rows_fault(self, error: BaseException | None) -> bool:
        return isinstance(error, self.connection.IntegrityError)

    @contextmanager
    def _taking_rows(self) -> Iterator[None]:
        """A row that breaks one of the user's constraints fails its file, and holds up no other."""
        try:
            with self.guard():
                yield
        except SurroundingsError as error:
            if self.is_rows_fault(error.__cause__):
                advice = "Fix the file, or the table and requeue it."
                raise DataError(f"a row of it is refused by {error.summary}", advice=advice) from error
            raise

    def write(self, table: Table, rows: pa.Table) -> None:
        with self._taking_rows():
            if merge := self.merges.get(table.name):
                merge.add(rows)
            else:
                self.append(table.name, rows)

    def append(self, table: str, rows: pa.Table) -> None:
        """Like `insert`, but the rows need not be there before `drain`."""
        self.insert(table, rows)

    def insert_all(self, table: str, parts: Iterator[pa.Table]) -> None:
        for rows in parts:
            self.append(table, rows)
        self.drain()

    def drain(self) -> None: ...

    def flush(self) -> None:
        with self._taking_rows():
            self.drain()

    def is_watched(self, table: Table) -> bool:
        """Whether the user has triggers or foreign keys on it."""
        return False

    def stage(self, markers: Sequence[Marker]) -> None:
        for merge in self.merges.values():
            with self._taking_rows():
                merge.apply(indexes=self.INDEXES, in_place=self.is_watched(merge.table))
        for table in reversed(self.tables):
            if (kept := self.kept.get(table.name)) is not None:
                self.run(f"DELETE FROM {identifier(table.name)} WHERE {HASH} IS NULL OR NOT {self._of(kept)}")
        if markers:
            with self.guard():
                self.insert(MARKERS, pa.table({name: [getattr(each, name) for each in markers] for name in _FIELDS}))

    def commit(self) -> None:
        self.run("COMMIT")
        self.in_transaction = False

    def abort(self) -> None:
        while self.merges:
            self.merges.popitem()[1].close()
        if self.in_transaction:
            self.in_transaction = False
            with suppress(self.error):  # after a full disk the database has rolled back by itself
                self.connection.execute("ROLLBACK")

    def close(self) -> None:
        with self.guard():
            self.connection.close()
