"""What a remote observer is sent: the service definitions, and rows as their messages, in protobuf or in JSON."""

from __future__ import annotations

import json
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping

from filedge.definition.items import Column
from filedge.definition.pipeline import Definition
from filedge.libraries import Array, Ints, np, pa, pc
from filedge.rows import write_json as as_json
from filedge.rows.arrays import as_text, from_bytes, whole

PACKAGE = "filedge.observe.v1"
LINE = "_source_row"
ENVELOPE = ("pipeline", "step", "position", "file_name", "file_hash", "idempotency_key")  # numbered from 1
_ROWS, _LINE = 15, 1


def _words(name: str) -> list[str]:
    return re.findall("[a-z0-9]+", unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower())


def _number(name: str) -> int:
    """It follows from the name, so that adding or moving a column never changes what a receiver reads."""
    return _LINE if name == LINE else 20_000 + zlib.crc32(name.encode()) % (2**29 - 20_000)


def _identifiers(names: Iterable[str], joint: str, first: str) -> dict[str, str]:
    """protoc wants ASCII, and compares names without their case or underscores."""
    found, taken = {}, {"sourcerow"}
    for name in names:
        words = _words(name)
        words = words if words and words[0][0].isalpha() else [first, *words]
        if "".join(words) in taken or words == [first]:
            words.append(str(_number(name)))
        taken.add("".join(words))
        found[name] = joint.join(words if joint else map(str.capitalize, words))
    return found


def type_names(definition: Definition) -> dict[str, str]:
    return _identifiers(definition.items, "", "item")


def method(type_name: str) -> str:
    return f"/{PACKAGE}.Observe{type_name}SideEffectService/Observe"


def proto(definition: Definition) -> str:
    lines = ['syntax = "proto3";', "", f"package {PACKAGE};"]
    for item, name in type_names(definition).items():
        own = (step for step in definition.steps.values() if step.item == item)
        columns: dict[str, Column] = {**definition.items[item].columns}
        columns |= {column: each for step in own for column, each in step.effect.adds.items()}
        lines += [
            "",
            f"service Observe{name}SideEffectService {{",
            "  // The reply is not read, so an empty one will do.",
            f"  rpc Observe({name}Batch) returns ({name}Batch);",
            "}",
            "",
            f"message {name}Batch {{",
            *(f"  string {field} = {number};" for number, field in enumerate(ENVELOPE, 1)),
            f"  repeated {name}Row rows = {_ROWS};",
            "}",
            "",
            "// Values are text, so that none is rounded: as read before validate, and plainly spelled after it.",
            f"message {name}Row {{",
            f"  string {LINE} = {_LINE};",
            *(
                f"  optional string {field} = {_number(column)};  // {json.dumps(column)}: {columns[column].described}"
                for column, field in _identifiers(columns, "_", "column").items()
            ),
            "}",
        ]
    return "\n".join(lines)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _varints(numbers: Ints) -> Array:
    sevens = numbers.astype(np.int64)[:, None] >> np.arange(0, max(1, int(numbers.max(initial=0)).bit_length()), 7)
    used = (sevens > 0) | (np.arange(sevens.shape[1]) == 0)
    data = (sevens & 0x7F | (sevens > 0x7F) << 7).astype(np.uint8)[used]
    return from_bytes(data, np.append(0, np.cumsum(used.sum(axis=1)))).view(pa.binary())


def _fields(number: int, values: Array) -> Array:
    """Each value as a length-delimited field, and a null as nothing. Through protobuf's classes it is a loop a row."""
    lengths = _varints(pc.binary_length(values).fill_null(0).to_numpy())
    return pc.binary_join_element_wise(_varint(number << 3 | 2), lengths, values.view(pa.binary()), b"").fill_null(b"")


class Protobuf:
    content_type = "application/grpc"

    def rows(self, rows: pa.Table) -> Array:
        fields = [_fields(_number(name), text) for name, text in _texts(rows)]
        return _fields(_ROWS, pc.binary_join_element_wise(*fields, b""))

    def message(self, envelope: Mapping[str, str], rows: bytes) -> bytes:
        values = enumerate((envelope[field].encode() for field in ENVELOPE), 1)
        return b"".join(_varint(number << 3 | 2) + _varint(len(value)) + value for number, value in values) + rows


class Json:
    content_type = "application/json"

    def rows(self, rows: pa.Table) -> Array:
        return as_json.joined([*as_json.members(dict(_texts(rows))), ","])

    def message(self, envelope: Mapping[str, str], rows: bytes) -> bytes:
        return json.dumps(dict(envelope))[:-1].encode() + b', "rows": [' + rows[:-1] + b"]}"


def _texts(rows: pa.Table) -> Iterator[tuple[str, Array]]:
    return ((name, as_text(whole(rows[name]))) for name in rows.column_names)
