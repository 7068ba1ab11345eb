"""The options of delimited text."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from filedge.readers.tabular.table import TableFormat
from filedge.readers.text import TextFormat

SEPARATORS = (",", ";", "\t", "|")


def _separator(value: Any) -> Any:
    value = "\t" if isinstance(value, str) and value.lower() in ("tab", "\\t") else value
    if value is not None and not (
        isinstance(value, str) and re.fullmatch(r'[^"\r\n\0a-zA-Z0-9\x80-\U0010ffff]', value)
    ):
        raise ValueError('must be one punctuation character, or "tab"')
    return value


class Delimited(TextFormat, TableFormat):
    separator: Annotated[str | None, BeforeValidator(_separator)] = None
    """A separator to try before comma, semicolon, tab and bar."""
