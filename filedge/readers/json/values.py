"""JSON records read one by one, with exact numbers. This handles all that Arrow's reader cannot."""

from __future__ import annotations

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from msgspec import Struct

from filedge.definition.items import Column
from filedge.errors import quoted
from filedge.libraries import Array, Mask, np, pa
from filedge.readers.tabular.header import folded


class Number(str):
    """A JSON number, as it was written."""

    __slots__ = ()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        seen: set[str] = set()
        repeated = next(key for key, _ in pairs if key in seen or seen.add(key))  # type: ignore[func-returns-value]
        raise ValueError(f"the key {quoted(repeated)} is there twice")
    return found


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object)


def record_of(line: str) -> dict[str, Any]:
    """Raises ValueError with the cause."""
    try:
        value = _DECODER.decode(line)
        if "\\ud" in line or "\\uD" in line:
            written(value).encode()
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not valid JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}") from None
    except UnicodeEncodeError:
        raise ValueError("this record has half of a surrogate pair, which is no character") from None
    if not isinstance(value, dict):
        raise ValueError("this record is not a JSON object")
    return value


def written(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{written(key)}:{written(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(written, value)) + "]"
    return str(value) if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


def text_of(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return written(value)


def column_of(values: list[Any], column: Column) -> tuple[Array, Mask | None]:
    """The values as text, and which of them were numbers."""
    if column.type == "json":
        return pa.array([None if value is None else written(value) for value in values], pa.string()), None
    text = list(map(text_of, values))
    if Number not in set(map(type, values)):
        return pa.array(text, pa.string()), None
    numbers = np.array([type(value) is Number for value in values])
    if column.type in ("integer", "decimal"):
        for at in np.flatnonzero(numbers).tolist():
            _, e, exponent = values[at].lower().partition("e")
            if e and len(exponent) <= 3:  # 1e3 is exact in JSON
                text[at] = format(Decimal(values[at]), "f")
    return pa.array(text, pa.string()), numbers


class Paths(Struct):
    """The paths that are wanted from an object, as a tree. Keys match in any letter case, and `a.b` may be one key."""

    name: str = ""
    slot: int | None = None  # where its value goes, if it is wanted itself
    children: dict[str, Paths] = {}
    _by_key: dict[str, Paths | None] = {}
    slots: int = 0  # of the root: how many there are

    def add(self, path: str) -> int:
        node = self
        for part in path.split("."):
            node = node.children.setdefault(part, Paths(part))
        if node.slot is None:
            node.slot, self.slots = self.slots, self.slots + 1
        return node.slot

    def child(self, key: str) -> Paths | None:
        if key not in self._by_key:
            node: Paths | None = self
            for part in key.split("."):
                alike = (child for name, child in node.children.items() if folded(name) == folded(part)) if node else ()
                node = node and (node.children.get(part) or next(iter(alike), None))
            self._by_key[key] = node
        return self._by_key[key]

    def take(self, record: dict[str, Any], values: list[Any], others: dict[str, Any], prefix: str = "") -> None:
        """Fill in `values`, and put in `others` what nobody wants, by its path."""
        for key, value in record.items():
            node = self._by_key.get(key) or self.child(key)
            if node is None or (key != node.name and node.name in record and "." not in key):
                others[prefix + key] = value
                continue
            if node.slot is not None:
                values[node.slot] = value
            if node.children and isinstance(value, dict):
                node.take(value, values, others if node.slot is None else {}, f"{prefix}{key}.")
            elif node.slot is None and value is not None:
                others[prefix + key] = value


def leaves(record: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value
