"""Rows as JSON text, a column at a time. Numbers are written exactly, and never pass through a float."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence

from filedge.libraries import Array, np, pa, pc
from filedge.rows.arrays import as_text, text_bytes

Part = Array | str


def _escaped(text: Array) -> Array:
    data, _ = text_bytes(text)
    special = data[(data < 0x20) | (data == ord('"')) | (data == ord("\\"))]
    for byte in sorted(np.unique(special).tolist(), reverse=True):  # so the backslash goes first
        text = pc.replace_substring(text, chr(byte), json.dumps(chr(byte))[1:-1])
    return text


def value(values: Array, *, is_json: bool = False) -> list[Part]:
    """The parts that, run together, are each value in JSON."""
    text, kind = as_text(values), values.type
    if is_json:  # a line end in valid JSON is only white space
        return [pc.replace_substring_regex(text, "[\r\n]", " ").fill_null("null")]
    if any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    ):
        return [text.fill_null("null")]
    text = pc.binary_replace_slice(text, 10, 11, "T") if pa.types.is_timestamp(kind) else _escaped(text)
    return [joined(['"', text, '"']).fill_null("null")] if text.null_count else ['"', text, '"']


def members(columns: Mapping[str, Array], json_columns: Collection[str] = ()) -> list[Part]:
    """The same for an object a row."""
    parts: list[Part] = ["{"]
    for at, (name, values) in enumerate(columns.items()):
        parts += [
            f"{',' * bool(at)}{json.dumps(name, ensure_ascii=False)}:",
            *value(values, is_json=name in json_columns),
        ]
    return [*parts, "}"]


def joined(parts: Sequence[Part]) -> Array:
    merged: list[Part] = []
    for part in parts:
        if isinstance(part, str) and merged and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    return pc.binary_join_element_wise(*merged, "")
