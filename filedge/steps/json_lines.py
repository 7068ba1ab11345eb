"""Rows to and from a script, as lines of JSON. Nothing is rounded on the way."""

from __future__ import annotations

import json
from collections.abc import Sequence

from filedge.errors import DataError
from filedge.libraries import Array, np, pa, pc, pjson
from filedge.rows.arrays import as_text, is_text, present, slices, text_bytes, whole, without
from filedge.rows.write_json import joined, members

WAS_NUMBER = "\0"  # before a name: the column of flags that say which of its values came as JSON numbers
LARGEST_EXACT = 2**53 - 1  # in JavaScript and jq


def to_json_lines(table: pa.Table) -> bytes:
    """Decimals, times and very large integers go as text."""

    def plain(values: Array) -> Array:
        text = as_text(values)
        if pa.types.is_integer(values.type):
            exact = pc.and_(pc.less_equal(values, LARGEST_EXACT), pc.greater_equal(values, -LARGEST_EXACT))
            return pc.if_else(exact, text, joined(['"', text, '"']))
        return text

    natives = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    bare = [field.name for field in table.schema if any(test(field.type) for test in natives)]
    parts = ({name: plain(whole(part[name])) for name in part.column_names} for part in slices(table))
    return b"".join(text_bytes(joined([*members(columns, bare), "\n"]))[0].data for columns in parts)


class _Number(str):
    __slots__ = ()


_decode = json.JSONDecoder(parse_int=_Number, parse_float=_Number).decode


def _record(line: bytes) -> dict[str, object]:
    try:
        record = _decode(line.decode())
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError("is what the script wrote, and is not a JSON object", value=line.decode(errors="replace"))
    return record


def from_json_lines(lines: Sequence[bytes]) -> dict[str, Array]:
    """Every value as text, with numbers as they were written."""
    lines = list(filter(bytes.strip, lines))
    if len(lines) > 200 and (columns := _in_bulk(lines)):
        return columns
    records, columns = list(map(_record, lines)), {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        if any(isinstance(value, dict | list) for value in values):
            raise DataError(f"the script returned a nested value in {name}", advice="Return it as JSON text.")
        text = (value if value is None or isinstance(value, str) else json.dumps(value) for value in values)
        columns[name] = pa.array([value.encode(errors="replace") if value else None for value in text], pa.string())
        columns[WAS_NUMBER + name] = pa.array([type(value) is _Number for value in values])
    return columns


def _in_bulk(lines: Sequence[bytes]) -> dict[str, Array] | None:
    """The same by Arrow, if each key holds only text, only whole numbers or only booleans."""
    types, data = {_Number: pa.int64(), bool: pa.bool_()}, b"\n".join(lines)
    first = {name: value for line in lines[:50] for name, value in _record(line).items() if value is not None}
    schema = pa.schema({name: types.get(type(first.get(name)), pa.string()) for name in {**_record(lines[0]), **first}})
    options = pjson.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    try:
        table = pjson.read_json(pa.BufferReader(data), pjson.ReadOptions(False, len(data) + 1), options)
        table.validate(full=True)
    except pa.ArrowException:
        return None
    if not len(table) == len(lines) == data.count(b"\n{") + 1:
        return None
    columns = {}
    for name in table.column_names:
        values = whole(table[name])
        columns[name] = without(values, np.diff(text_bytes(values)[1]) == 0) if is_text(values) else as_text(values)
        columns[WAS_NUMBER + name] = pa.array(present(values) & pa.types.is_integer(values.type))
    return columns
