"""Plain values as YAML text, in the style of the files that authoring writes."""

import json
import re
from collections.abc import Mapping
from typing import Any

from filedge.definition.yaml.document import Fraction, Key

_BARE = re.compile(r"(?:[^\W\d]|\.{1,2}/|/)(?:[\w ./()+*<>=-]|:(?=[\w/]))*(?<! )")
# These read as something else in YAML 1.1, which other tools still use.
_SPECIAL = re.compile(r"true|false|yes|no|on|off|y|n|null", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]")
_WIDTH = 110


def flow(value: Any) -> str:
    """On one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(str(key))}: {flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, Fraction):
        return value.text
    if isinstance(value, str) and _BARE.fullmatch(value) and not _SPECIAL.fullmatch(value):
        return value
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def is_inline(key: Key, value: Any) -> bool:
    """Sections, items and steps have a line for each key. A column or an exporter has one line."""
    if not value or not isinstance(value, Mapping | list | tuple):
        return True
    if not isinstance(value, Mapping):
        return key != ("pipelines",)
    if len(key) < 2 or (len(key) == 2 and key[0] != "exporters") or (len(key) == 3 and key[2] == "columns"):
        return False
    return key[0] == "items" or len(flow(value)) + 2 * len(key) + len(str(key[-1])) < _WIDTH


def entry_lines(key: Key, value: Any, indent: int) -> list[str]:
    """The lines of one entry of a block mapping, or of a block sequence where the key ends in a number."""
    margin = " " * indent
    if isinstance(key[-1], int):
        if is_inline(key, value):
            return [f"{margin}- {flow(value)}"]
        lines = block_lines(key, value, indent + 2)
        return [f"{margin}- {lines[0].lstrip()}", *lines[1:]]
    if is_inline(key, value):
        return [f"{margin}{flow(key[-1])}: {flow(value)}"]
    return [f"{margin}{flow(key[-1])}:", *block_lines(key, value, indent + 2)]


def block_lines(key: Key, value: Any, indent: int) -> list[str]:
    entries = value.items() if isinstance(value, Mapping) else enumerate(value)
    return [line for name, each in entries for line in entry_lines((*key, name), each, indent)]


def written(data: Mapping[str, Any]) -> str:
    """A whole new file."""
    return "\n\n".join("\n".join(entry_lines((name,), value, 0)) for name, value in data.items()) + "\n"
