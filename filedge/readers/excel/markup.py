"""What the workbooks that are HTML or XML share: their encoding, safe parsing, and values that are written as text."""

from __future__ import annotations

import codecs
import datetime as dt
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser
from xml.parsers import expat

from filedge.errors import DataError
from filedge.readers.encoding import WIDER, decoded
from filedge.readers.protocol import SourceFile
from filedge.readers.text import TextFormat

_DECLARED = re.compile(rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*")
BLOCK = 1 << 16


def text_of(file: SourceFile, head: bytes, encoding: str | None) -> str:
    """`encoding` is the pipeline's, and comes before the file's own word."""
    if not encoding and (declared := _DECLARED.search(head)):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(declared[1].decode()).name
            "".encode(name)  # raises for a codec that is not for text
            encoding = WIDER.get(name, name)
    file.stream.seek(0)
    return decoded(b"".join(block for block, _ in TextFormat(format="text", encoding=encoding).blocks(file)), 1)


def in_blocks(text: str) -> Iterator[str]:
    return (text[at : at + BLOCK] for at in range(0, len(text), BLOCK))


def events(blocks: Iterable[str] | Iterable[bytes]) -> Iterator[tuple[str, Element]]:
    """The `start` and the `end` of each element. A DTD is refused, so there is no entity to expand or to fetch."""

    def refuse(*_: object) -> None:
        raise DataError("its XML has a DOCTYPE, which no spreadsheet writes", advice="Ask for the file as .xlsx.")

    parser: Any = XMLPullParser(("start", "end"))
    prolog, in_prolog = expat.ParserCreate(), True
    prolog.StartDoctypeDeclHandler = refuse
    for block in blocks:
        if in_prolog:
            prolog.Parse(block)
        parser.feed(block)
        for event in parser.read_events():
            in_prolog = False
            yield event
    parser.close()
    yield from parser.read_events()


def number(text: str) -> float | str:
    """What is no number stays text, for the converter to refuse in its place."""
    return float(text) if _NUMBER.fullmatch(text) else text


def moment(text: str) -> dt.date | str:
    try:
        found = dt.datetime.fromisoformat(text)
    except ValueError:
        return text
    return text if found.tzinfo else found if found.time() != dt.time() else found.date()


def count(text: str | None, default: int = 1) -> int:
    if (found := default if text is None else int(text)) < 0:
        raise ValueError(f"{found} is not a count")
    return found


class ColumnStyles:
    """The style that each column gives to cells that have none."""

    def __init__(self) -> None:
        self.ends: list[int] = [0]
        self.styles: list[str | None] = [None]

    def add(self, style: str | None, columns: int) -> None:
        self.ends.append(self.ends[-1] + columns)
        self.styles[-1:] = style, None

    def of(self, column: int) -> str | None:
        return self.styles[bisect_right(self.ends, column) - 1]
