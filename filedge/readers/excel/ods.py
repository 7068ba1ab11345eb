"""OpenDocument spreadsheets. calamine gives neither their merges nor their formats, and lays out all sheets at once."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from filedge.readers.excel import markup
from filedge.readers.excel.sheet import Sheet

_OFFICE, _TABLE, _TEXT, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_SHEET, _ROW, _COLUMN = f"{_TABLE}table", f"{_TABLE}table-row", f"{_TABLE}table-column"
_CELLS = f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"
_FORMATS = {f"{_NUMBER}{kind}-style" for kind in ("number", "currency", "text")}
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_LONGEST_TEXT, _MOST_PLACES = 32_767, 255


def read_ods(archive: ZipFile) -> list[Sheet]:
    book = _Ods()
    for part in ["styles.xml"] * ("styles.xml" in archive.namelist()) + ["content.xml"]:
        with archive.open(part) as xml:
            for event, element in markup.events(iter(partial(xml.read, markup.BLOCK), b"")):
                (book.start if event == "start" else book.end)(element)
    return book.sheets


class _Ods:
    def __init__(self) -> None:
        self.sheets: list[Sheet] = []
        self.sheet, self.row, self.columns = Sheet(""), 0, markup.ColumnStyles()
        self.depth = 0  # a drawing in a cell can have a table of its own
        self.sections: dict[str | None, str] = {}  # by data style, its own part of a format code
        self.formats: dict[str | None, str] = {}  # by data style
        self.codes: dict[str | None, str] = {}  # by cell style
        self.hidden_styles: set[str | None] = set()

    def start(self, element: Element) -> None:
        if element.tag == _SHEET:
            self.depth += 1
            if self.depth == 1:
                visible = element.get(f"{_TABLE}style-name") not in self.hidden_styles
                self.sheet = Sheet(element.get(f"{_TABLE}name", ""), self.sheet.room_left, visible)
                self.row, self.columns = 0, markup.ColumnStyles()
                self.sheets += [self.sheet] if self.sheet.name else []  # a link's cached table has no name

    def end(self, element: Element) -> None:
        if (tag := element.tag) == _SHEET:
            self.depth -= 1
        elif tag == _ROW and self.depth == 1:
            self._row(element)
            element.clear()
        elif tag == _COLUMN and self.depth == 1:
            self.columns.add(element.get(f"{_TABLE}default-cell-style-name"), _count(element, "columns-repeated"))
        elif not self.depth:
            self._style(element, element.get(f"{_STYLE}name"))

    def _style(self, element: Element, name: str | None) -> None:
        if element.tag in _FORMATS:
            self.sections[name] = "".join(map(_code_of, element))
            others = (
                f"[{each.get(f'{_STYLE}condition', '').removeprefix('value()').replace('!=', '<>')}]"
                + self.sections.get(each.get(f"{_STYLE}apply-style-name"), "")
                for each in element.iterfind(f"{_STYLE}map")
            )
            self.formats[name] = ";".join([*others, self.sections[name]])
        elif element.tag == f"{_STYLE}style" and element.get(f"{_STYLE}family") == "table-cell":
            own, parent = element.get(f"{_STYLE}data-style-name"), element.get(f"{_STYLE}parent-style-name")
            self.codes[name] = self.formats.get(own, "") if own else self.codes.get(parent, "")
        elif element.tag == f"{_STYLE}style" and any(each.get(f"{_TABLE}display") == "false" for each in element):
            self.hidden_styles.add(name)

    def _row(self, element: Element) -> None:
        sheet, rows, column = self.sheet, range(self.row, self.row + _count(element, "rows-repeated")), 0
        self.row, row_style = rows.stop, element.get(f"{_TABLE}default-cell-style-name")
        if element.get(f"{_TABLE}visibility") in ("collapse", "filter"):
            sheet.hidden.append(rows)
        for cell in (each for each in element if each.tag in _CELLS):
            columns = range(column, column + _count(cell, "columns-repeated"))
            sheet.note_merge(rows.start, column, _count(cell, "rows-spanned"), _count(cell, "columns-spanned"))
            if (value := _value(cell)) != "":
                sheet.check_size(rows.stop, columns.stop)
                style = cell.get(f"{_TABLE}style-name") or row_style
                for row, at in product(rows, columns):
                    sheet.put(row, at, value, self.codes.get(style or self.columns.of(at), ""))
            elif cell.get(f"{_TABLE}formula") and not len(cell) and not cell.get(f"{_OFFICE}value-type"):
                sheet.note_unsaved(rows.start, column)
            column = columns.stop


def _count(element: Element, what: str) -> int:
    return markup.count(element.get(f"{_TABLE}number-{what}")) or 1


def _value(cell: Element) -> Any:
    kind = cell.get(f"{_OFFICE}value-type")
    text = cell.get(f"{_OFFICE}value" if kind in ("float", "currency", "percentage") else f"{_OFFICE}{kind}-value")
    if not text:  # an error is stored as empty text, and shown in a paragraph
        return "\n".join("".join(_pieces(each)) for each in cell if each.tag in (f"{_TEXT}p", f"{_TEXT}h"))
    if kind == "time" and (found := _DURATION.fullmatch(text)):
        days, hours, minutes, seconds = (float(each or 0) for each in found.groups()[1:])
        length = dt.timedelta(days, seconds, minutes=minutes, hours=hours) * (-1 if found[1] else 1)
        return length if length.days else (dt.datetime.min + length).time()
    if kind == "boolean":
        return {"true": True, "false": False}.get(text, text)
    return text if kind == "string" else markup.moment(text) if kind == "date" else markup.number(text)


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag == f"{_TEXT}s":
            yield " " * min(markup.count(child.get(f"{_TEXT}c")), _LONGEST_TEXT)
        elif child.tag.startswith(_TEXT):
            yield {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}.get(child.tag) or "".join(_pieces(child))
        yield child.tail or ""


def _code_of(part: Element) -> str:
    """A part of a data style, as Excel would write it."""
    kind = part.tag.removeprefix(_NUMBER)
    if kind in ("text", "currency-symbol"):
        return _escaped(part)
    if kind != "number":
        return {"text-content": "@", "scientific-number": "0E+0", "fraction": "?/?"}.get(kind, "")
    zeros = min(markup.count(part.get(f"{_NUMBER}min-integer-digits")), _MOST_PLACES)
    among = {markup.count(each.get(f"{_NUMBER}position")): _escaped(each) for each in part}
    places = range(min(max(zeros, max(among, default=0) + 1), _MOST_PLACES))
    code = "".join(("0" if at < zeros else "#") + among.get(at, "") for at in reversed(places))
    grouped, scaled = part.get(f"{_NUMBER}grouping") == "true", part.get(f"{_NUMBER}display-factor", "1") != "1"
    return "#," * grouped + code + ".0" * (part.get(f"{_NUMBER}decimal-places", "0") != "0") + "," * scaled


def _escaped(part: Element) -> str:
    return "".join(f"\\{char}" for char in part.text or "")
