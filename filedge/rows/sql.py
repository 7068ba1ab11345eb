"""SQL expressions over rows, in a DuckDB that can reach neither files nor the network."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from filedge.definition.items import Columns
from filedge.errors import quoted, suggestion
from filedge.libraries import Array, duckdb, pa
from filedge.rows.arrays import arrow_type, whole

# DuckDB would otherwise download extensions as it sees fit.
OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}

_NOT_SINGLE = "must be a single SQL expression."

_threads = threading.local()
_lock = threading.Lock()
_sandboxes: list[duckdb.DuckDBPyConnection] = []


class Stream:
    """A table by way of the Arrow C interface. Given the table itself, DuckDB first imports pyarrow.dataset."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _connection() -> duckdb.DuckDBPyConnection:
    if not hasattr(_threads, "connection"):
        with _lock:
            if not _sandboxes:
                sandbox = duckdb.connect(config={**OFFLINE, "threads": 1, "python_enable_replacements": False})
                for setting in ("TimeZone = 'UTC'", "enable_external_access = false", "lock_configuration = true"):
                    sandbox.execute(f"SET GLOBAL {setting}")
                _sandboxes.append(sandbox)
            _threads.connection = _sandboxes[0].cursor()
    connection: duckdb.DuckDBPyConnection = _threads.connection
    return connection


def evaluate(expressions: Sequence[str], columns: Mapping[str, Array], rows: int) -> list[Array]:
    """One array an expression, row for row. Each expression has passed `complaint`."""
    table = pa.table(dict(columns) or {"_": pa.nulls(rows, pa.int8())})
    connection = _connection()
    connection.register("item", Stream(table))
    try:
        selected = ", ".join(f"{expression} AS c{at}" for at, expression in enumerate(expressions))
        return [whole(column) for column in connection.sql(f"SELECT {selected} FROM item").to_arrow_table().columns]
    finally:
        connection.unregister("item")


def enclosed(expression: str) -> str:
    """On lines of its own, so that a trailing comment ends where it should."""
    return f"(\n{expression}\n)"


def mentioned(expression: str, columns: Iterable[str]) -> list[str]:
    """The columns that an expression may use."""
    text = expression.casefold().replace('""', '"')
    if re.search(r"\bcolumns\s*\(|\bitem\b", text):
        return list(columns)
    return [name for name in columns if re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text)]


def complaint(expression: str, columns: Columns, *, condition: bool = False) -> str | None:
    """Why `expression` is not one value a row, worked out from that row alone, or None."""
    empty = {name: pa.array([], arrow_type(column)) for name, column in columns.items()}
    try:
        if cause := _syntax_error(expression):
            return cause
        # TRY refuses aggregates, and functions such as random() that would make a result unrepeatable.
        values, *others = evaluate([enclosed(expression), f"TRY({enclosed(expression)})"], empty, 0)
    except duckdb.Error as error:
        return _explained(error, columns)
    return _NOT_SINGLE if len(others) > 1 else _type_error(values.type, condition)


def _syntax_error(expression: str) -> str | None:
    """What DuckDB's parser alone can show, before anything is run."""
    parsed = _connection().execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}\n"]).fetchall()[0][0]
    tree = json.loads(parsed)
    if tree["error"] and tree["error_type"] == "parser":
        return f"is not valid SQL: {tree['error_message'].partition(chr(10))[0]}."
    nodes = [statement["node"] for statement in tree.get("statements", ())]
    if len(nodes) != 1 or len(nodes[0].get("select_list", ())) != 1 or nodes[0]["from_table"]["type"] != "EMPTY":
        return _NOT_SINGLE
    if re.search(r'"class":\s*"(WINDOW|SUBQUERY)"', parsed):
        return "must depend on its own row alone: no window or subquery."
    return None


def _explained(error: Exception, columns: Columns) -> str:
    said = str(error).partition("\n")[0].partition("Error: ")[2].rstrip(".!")
    if missing := re.search(r'Referenced column "?(.+?)"? (was )?not found', said):
        return f"uses {quoted(missing[1])}, which is no column here.{suggestion(missing[1], columns)}"
    if "TRY" in said:
        return "must depend on its own row alone: no aggregate, and nothing random."
    return f"is not valid SQL: {said}."


def _type_error(type: pa.DataType, condition: bool) -> str | None:
    if condition and type != pa.bool_():
        return f"must be true or false for each row, but it gives {type}."
    unsortable = pa.types.is_nested(type) or pa.types.is_interval(type)
    return f"must give a plain value, not {type}." if unsortable else None
