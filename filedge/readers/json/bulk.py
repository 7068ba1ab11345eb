"""JSON lines through Arrow's reader, where that is sure to give what reading them one by one would."""

from __future__ import annotations

import io
from collections.abc import Mapping
from itertools import islice
from typing import Any

from msgspec import Struct

from filedge.definition.items import Column
from filedge.libraries import Array, Mask, np, pa, pc, pjson
from filedge.readers import limits
from filedge.readers.json.values import Number, Paths, leaves, record_of
from filedge.rows.arrays import arrow_type, as_text, is_text, present, text_bytes, whole, without

LOOKED_AT = 4, 200  # records that the schema is taken from: at first, and if that does not fit the rest
Path = tuple[str, ...]
Bulk = tuple[dict[int, tuple[Array, Mask | None]], list[str]]


def _type(value: Any, column: Column | None) -> Any:
    """The Arrow type that takes such values exactly, or None. Arrow stops at any value of another kind."""
    if value is None:
        return pa.null() if column is None else pa.string()
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, Number):
        if column is None or column.type == "float":
            return pa.float64()
        if column.type == "decimal" and not column.implied_decimals:
            return arrow_type(column)
        return pa.int64() if value.lstrip("-").isdigit() else None
    return pa.string() if isinstance(value, str) else None


def _struct(types: Mapping[Path, Any]) -> list[Any]:
    fields = []
    for name in dict.fromkeys(path[0] for path in types):
        inner = {path[1:]: type for path, type in types.items() if path[0] == name and len(path) > 1}
        fields.append(pa.field(name, pa.struct(_struct(inner)) if inner else types[name,]))
    return fields


def in_bulk(data: bytes, count: int, paths: Paths, wanted: Mapping[int, Column]) -> Bulk | None:
    """The columns that `count` records have, by slot, and the paths that nobody wants. None if in any doubt."""
    return next(filter(None, (_going_by(most, data, count, paths, wanted) for most in LOOKED_AT)), None)


def _first_values(data: bytes, records: int) -> dict[Path, Any] | None:
    """For each key of the first records, its first value that is not null."""
    first: dict[Path, Any] = {}
    try:
        for line in islice(filter(bytes.strip, io.BytesIO(data)), records):
            for path, value in leaves(record_of(line.decode())):
                first[path] = value if first.get(path) is None else first[path]
    except (ValueError, RecursionError):
        return None
    # The schema admits nothing deeper than these records, so that is all there is to check.
    return None if any(len(path) > limits.MAX_JSON_DEPTH for path in first) else first


class _Schema(Struct):
    types: dict[Path, Any] = {}  # Arrow's, of every key
    slots: dict[int, Path] = {}  # where each wanted value is
    undeclared: list[str] = []


def _going_by(looked_at: int, data: bytes, count: int, paths: Paths, wanted: Mapping[int, Column]) -> Bulk | None:
    first = _first_values(data, looked_at)
    if first is None or (schema := _schema_of(first, paths, wanted)) is None:
        return None
    if (table := _read(data, schema)) is None:
        return None
    columns: dict[int, tuple[Array, Mask | None]] = {}
    filled = np.zeros(len(table), bool)
    for slot, path in schema.slots.items():
        values = whole(table[path[0]])
        for part in path[1:]:
            values = pc.struct_field(values, [part])
        filled |= present(values)
        columns[slot] = _cells(values, wanted[slot])
    # A line that is just `null` comes back as a row of nulls.
    return (columns, schema.undeclared) if len(table) == count and filled.all() else None


def _schema_of(first: Mapping[Path, Any], paths: Paths, wanted: Mapping[int, Column]) -> _Schema | None:
    """None unless Arrow has an exact type for every key, and each wanted value is a scalar under one key."""
    schema = _Schema()
    for path, value in first.items():
        names = [".".join(path[:end]) for end in range(1, len(path) + 1)]
        *outer, node = nodes = [paths.child(name) for name in names]
        schema.types[path] = _type(value, wanted[node.slot] if node and node.slot is not None else None)
        if schema.types[path] is None or any(each and each.slot is not None for each in outer):
            return None
        if node is None:
            schema.undeclared.append(names[nodes.index(None)])
        elif node.children or schema.slots.setdefault(node.slot or 0, path) != path:
            return None
    return schema


def _read(data: bytes, schema: _Schema) -> pa.Table | None:
    try:
        # Any key that the first records lack stops it too.
        fields = pa.schema(_struct(schema.types))
        parsing = pjson.ParseOptions(explicit_schema=fields, unexpected_field_behavior="error")
        reading = pjson.ReadOptions(use_threads=False, block_size=len(data) + 1)
        return pjson.read_json(pa.BufferReader(data), reading, parsing)
    except (pa.ArrowException, KeyError):
        return None


def _cells(values: Array, column: Column) -> tuple[Array, Mask | None]:
    """The values as a batch holds them, and which are text that was natively typed."""
    if is_text(values):
        return without(values, np.diff(text_bytes(values)[1]) == 0), None
    if column.type == "string":
        return as_text(values), np.ones(len(values), bool)
    return values, None
