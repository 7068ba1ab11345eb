"""The `postgres` exporter."""

from __future__ import annotations

import selectors
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from filedge.audit.database.connection import is_postgres
from filedge.audit.database.postgres import connect
from filedge.definition.items import Column, Columns
from filedge.definition.yaml.document import Flaw
from filedge.errors import SurroundingsError, UsageError, environment_errors, extra, quoted
from filedge.exporters.protocol import Commit, Marker, MarkerState, Table
from filedge.exporters.sql.base import MARKERS, Database, fetched
from filedge.exporters.sql.modes import TableExporter
from filedge.libraries import Array, Mask, pa, pc
from filedge.rows.arrays import is_text, mask, slices, text_bytes
from filedge.rows.sql import identifier
from filedge.workspace.placeholders import Placeholder, required

LOCK_SECONDS = 10
MOST_NAME_BYTES, MOST_COLUMNS = 63, 1_597  # of 1,600, three go to provenance
_TYPES = {
    "string": "text",
    "integer": "bigint",
    "float": "double precision",
    "datetime": "timestamp without time zone",
    "timestamp": "timestamp with time zone",
}


class Server(Database):
    OF_TABLE: ClassVar = "table_name = ?"
    MICROSECONDS: ClassVar = "mod(date_part('microseconds', {})::bigint, 1000000)"

    def __init__(self, url: str, where: str, tables: Sequence[Table]) -> None:
        """`where` stands for the URL in messages."""
        self.encoder = extra("postgres", "pgpq", where).ArrowToPostgresBinaryEncoder
        connection, schema = connect(url, where)
        super().__init__(where, tables, connection, connection.Error)
        self.copying, self.sending = ExitStack(), dict[str, Callable[[pa.Table], None]]()
        self.run(f"SET lock_timeout = '{LOCK_SECONDS}s'; SET synchronous_commit = on; SET work_mem = '128MB'")
        # One schema alone, so that a table further along the path is never taken for this pipeline's.
        found = schema or self.run("SELECT current_schema()").fetchone()[0] or "public"
        self.run(f"SET search_path = {identifier(found)}")
        if not self.run("SELECT current_schema()").fetchone()[0]:
            connection.close()
            raise SurroundingsError(
                f"there is no schema {found} that this user may use", subject=where, advice="Create it."
            )

    def guard(self) -> AbstractContextManager[None]:
        return environment_errors(self.where, self.error, ValueError)

    def run(self, sql: str, *values: Any) -> Any:
        with self.guard():
            return self.connection.execute(sql.replace("?", "%s") if values else sql, values or None)

    def is_rows_fault(self, error: BaseException | None) -> bool:
        # Bad data, a constraint, a row or key that is too large, or a trigger's exception.
        return (getattr(error, "sqlstate", None) or "").startswith(("22", "23", "54000", "P0001"))

    def check_rights(self, table: Table, *, to_retract: bool) -> None:
        changes = to_retract or table.options.mode != "append"
        for name, more in ((table.name, changes), (MARKERS, to_retract)):
            if not self.columns_of(name):
                continue
            rights = ("SELECT", "INSERT", "UPDATE", "DELETE") if more else ("SELECT", "INSERT")
            query = "SELECT has_table_privilege(quote_ident(?), ?)"
            if lacking := [right for right in rights if not self.run(query, name, right).fetchone()[0]]:
                raise SurroundingsError(
                    f"the user lacks {', '.join(lacking)} on {name}", subject=self.where, advice="Grant that."
                )

    def is_watched(self, table: Table) -> bool:
        # A foreign key is a trigger too.
        return bool(
            self.run("SELECT 1 FROM pg_trigger WHERE tgrelid = quote_ident(?)::regclass", table.name).fetchall()
        )

    def literal(self, value: str | int) -> str:
        return "E" + super().literal(value).replace("\\", "\\\\")  # whatever standard_conforming_strings says

    def folded(self, name: str) -> str:
        return name

    def type_of(self, column: Column) -> str:
        if column.type == "decimal":
            return f"numeric({column.precision},{column.scale})"
        return _TYPES.get(column.type, column.type)

    def columns_of(self, table: str) -> dict[str, str]:
        query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid"
        here = "relnamespace = quote_ident(current_schema())::regnamespace AND attnum > 0 AND NOT attisdropped"
        return dict(self.run(f"{query} WHERE relname = ? AND {here}", table).fetchall())

    def _lock(self, name: str) -> None:
        """Until the transaction ends."""
        self.run("SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ?, 0))", f" filedge {name}")

    def recover(self, pipeline: str, commit: str | None = None) -> None:
        self._lock(f"commit {pipeline}")  # the server may still be making the commit of a run that was killed

    def _created(self, name: str, columns: Columns, rest: str = "") -> bool:
        if self.columns_of(name):
            return False
        self._lock("creation")  # two pipelines that create one table at once would collide
        return super()._created(name, columns, rest)

    def begin(self, commit: Commit) -> None:
        self._begin()
        self._create_markers()  # by itself, so that a long first load keeps no other pipeline waiting
        self.commit()
        super().begin(commit)
        # Binary COPY would take the bytes for another type's, were a column altered in mid-run.
        for table in self.tables:
            self.run(f"LOCK TABLE {identifier(table.name)} IN ACCESS SHARE MODE")
            if self.columns(table) != {name: self.type_of(column) for name, column in table.columns.items()}:
                raise SurroundingsError(
                    f"{table.name} was altered during the run", subject=self.where, advice="Run again."
                )

    @contextmanager
    def _copy(self, table: str, like: pa.Table) -> Iterator[Callable[[pa.Table], None]]:
        names = ", ".join(map(identifier, like.column_names))
        schema = pa.schema((f"c{at}", _plain(field.type)) for at, field in enumerate(like.schema))
        encoder = self.encoder(schema)

        def send(rows: pa.Table) -> None:
            for part in slices(rows.rename_columns(schema.names), 1 << 20):
                for batch in part.cast(schema).to_batches():
                    _put(self.connection.pgconn, encoder.write_batch(batch))

        with self.connection.cursor().copy(f"COPY {identifier(table)} ({names}) FROM STDIN (FORMAT binary)") as copy:
            copy.write(encoder.write_header())
            yield send
            copy.write(encoder.finish())

    def insert(self, table: str, rows: pa.Table) -> None:
        self.append(table, rows)
        self.drain()

    def append(self, table: str, rows: pa.Table) -> None:
        """The COPY stays open for the next rows, since the server would be idle between two."""
        if table not in self.sending:
            self.drain()
            self.sending[table] = self.copying.enter_context(self._copy(table, rows))
        self.sending[table](rows)

    def drain(self) -> None:
        self.sending.clear()
        self.copying.close()

    def retract(self, table: Table, states: Mapping[str, MarkerState]) -> None:
        super().flush()
        super().retract(table, states)

    def flush(self) -> None:
        super().flush()
        for merge in self.merges.values():
            self.run(f"ANALYZE {merge.changes}")

    def interrupt(self) -> None:
        with suppress(self.error):
            self.connection.cancel_safe(timeout=LOCK_SECONDS)

    def abort(self) -> None:
        self.sending.clear()
        with suppress(self.error):
            self.copying.__exit__(InterruptedError, InterruptedError(), None)
        super().abort()

    def stage(self, markers: Sequence[Marker]) -> None:
        # Two pipelines that merge into one table would not see each other's rows.
        for name in sorted(table.name for table in self.tables if table.options.mode != "append"):
            self._lock(f"table {name}")
        super().stage(markers)
        with self._taking_rows():
            self.run("SET CONSTRAINTS ALL IMMEDIATE")
        self._lock(f"commit {self.pipeline}")

    def select(self, table: Table, names: Sequence[str], rows: str) -> Iterator[pa.Table]:
        listed = ", ".join(f"{identifier(name)}::text" for name in names)
        with self.guard(), self.connection.transaction(), self.connection.cursor("_filedge_rows") as cursor:
            cursor.execute(f"SELECT {listed} FROM {rows}")
            yield from fetched(cursor, names)


def _put(connection: Any, data: bytes) -> None:
    """psycopg would read nothing meanwhile, and wait for ever on a server that waits to send a trigger's notices."""
    sent = False
    with selectors.DefaultSelector() as socket:
        socket.register(connection.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
        while not (sent := sent or connection.put_copy_data(data)) or connection.flush():
            socket.select()
            connection.consume_input()


def _plain(type: pa.DataType) -> pa.DataType:
    return type.value_type if pa.types.is_dictionary(type) else type


class Postgres(TableExporter):
    """A table in PostgreSQL, in the URL's `?schema=` or else the user's current one. Needs the extra `postgres`."""

    destination: ClassVar = Server
    libraries: ClassVar = ("psycopg",)

    url: Placeholder
    """Where the `postgresql://` URL comes from."""

    def location(self, root: Path) -> str:
        return self.url

    def flaws(self, table: str, columns: Columns) -> Iterator[Flaw]:
        yield from super().flaws(table, columns)
        for name in (table, *columns):
            if len(name.encode()) > MOST_NAME_BYTES:
                yield Flaw(
                    (),
                    f"PostgreSQL would cut {quoted(name)} to {MOST_NAME_BYTES} bytes",
                    advice="Give it a shorter name.",
                )
        for name in {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"} & columns.keys():
            yield Flaw((), f"PostgreSQL keeps the name {name} for itself", advice="Give the column another.")
        if len(columns) > MOST_COLUMNS:
            yield Flaw((), f"PostgreSQL has room for {MOST_COLUMNS:,} columns, not {len(columns):,}.")

    def refusals(self, columns: Mapping[str, Array]) -> Iterator[tuple[Mask, str]]:
        yield from super().refusals(columns)
        for name, values in columns.items():
            if is_text(values) and text_bytes(values)[0].min(initial=1) == 0:
                yield mask(pc.match_substring(values, "\0")), f"{name} has a NUL character. Take it out with clean"

    def open(self, root: Path, tables: Sequence[Table]) -> Server:
        if not is_postgres(url := required(self.url, root)):
            raise UsageError(f"{self.url} must be a postgresql:// URL")
        return Server(url, self.url, tables)
