"""The options of delimited text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from filedge.definition.items import Item
from filedge.definition.model import AnyCase
from filedge.definition.yaml.document import Flaw
from filedge.readers.tabular.table import TableFormat
from filedge.readers.text import TextFormat

SEPARATORS = (",", ";", "\t", "|")


def _separator(value: Any) -> Any:
    value = "\t" if isinstance(value, str) and value.lower() in ("tab", "\\t") else value
    if value is not None and not (isinstance(value, str) and re.fullmatch(r'[^"\r\n\0a-zA-Z0-9]{1,8}', value)):
        raise ValueError('must be up to eight punctuation characters, or "tab"')
    return value


class Delimited(TextFormat, TableFormat):
    separator: Annotated[str | None, BeforeValidator(_separator)] = None
    """A separator to try before comma, semicolon, tab and bar. It may have several characters."""
    quote: Annotated[Literal["double", "single", "none"], AnyCase] | None = None
    """The quotes that files are expected to put round cells. Default: found for each file."""
    backslash_escapes: bool = False
    """Expect a backslash before a quote, a separator or a backslash inside a cell. Default: found for each file."""
    short_rows: bool = False
    """Rows leave off their empty last cells, so a row with too few cells is filled up with nulls."""

    def flaws(self, item: Item) -> Iterator[Flaw]:
        yield from super().flaws(item)
        if self.short_rows and item.match:
            yield Flaw(("match",), "record types do not go with source.short_rows", at_name=True)
