"""The XML workbook of Excel 2003, which partners' programs write and name .xls."""

from __future__ import annotations

import datetime as dt
from typing import Any
from xml.etree.ElementTree import Element

from filedge.errors import quoted
from filedge.readers.excel import markup
from filedge.readers.excel.number_formats import is_date
from filedge.readers.excel.sheet import Sheet

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_NAMED_FORMATS = {
    "Currency": '"$"0',
    "Euro Currency": '"€"0',
    **dict.fromkeys(("General Number", "Fixed", "Standard", "Scientific", "Yes/No", "True/False"), ""),
    **dict.fromkeys(("General Date", "Long Date"), "d"),  # the other names of dates and times have such a letter
}
_DAY_ZERO = "1899-12-31T"  # on which a time of day is stored


def read_spreadsheetml(text: str) -> list[Sheet]:
    book = _Book()
    for event, element in markup.events(markup.in_blocks(text.lstrip())):
        if event == "end":
            book.end(element)
        elif element.tag in (f"{_SS}Worksheet", "Worksheet"):
            book.start_sheet(element)
    return book.sheets


class _Book:
    def __init__(self) -> None:
        self.sheets: list[Sheet] = []
        self.sheet, self.row, self.columns = Sheet(""), 0, markup.ColumnStyles()
        self.codes: dict[str | None, str] = {}  # by style
        self.epoch = dt.datetime(1899, 12, 30)

    def start_sheet(self, element: Element) -> None:
        self.sheet = Sheet(_get(element, "Name") or f"Sheet{len(self.sheets) + 1}", self.sheet.room_left)
        self.row, self.columns = 0, markup.ColumnStyles()
        self.sheets.append(self.sheet)

    def end(self, element: Element) -> None:
        tag = element.tag.rpartition("}")[2]
        if element.tag in (f"{_SS}Row", "Row"):
            self._row(element)
            element.clear()
        elif element.tag in (f"{_SS}Column", "Column"):
            self.columns.add(None, self._place(element, self.columns.ends[-1]) - self.columns.ends[-1])
            self.columns.add(_get(element, "StyleID"), _extent(element, "Span"))
        elif tag == "Style":
            own = element.find("{*}NumberFormat")
            code = self.codes.get(_get(element, "Parent"), "") if own is None else _get(own, "Format") or ""
            self.codes[_get(element, "ID") or ""] = _NAMED_FORMATS.get(code, code)
        elif tag == "Visible":
            self.sheet.visible = element.text not in ("SheetHidden", "SheetVeryHidden")
        elif tag == "Date1904":
            self.epoch = dt.datetime(1904, 1, 1)

    def _place(self, element: Element, following: int) -> int:
        """That of a row, a column or a cell: the following one, unless it says otherwise."""
        if (at := markup.count(_get(element, "Index"), following + 1) - 1) < following:
            raise ValueError(f"ss:Index goes back to {at + 1} in {quoted(self.sheet.name)}")
        return at

    def _row(self, element: Element) -> None:
        sheet, row, column = self.sheet, self._place(element, self.row), 0
        self.row = row + _extent(element, "Span")
        if _get(element, "Hidden") == "1":
            sheet.hidden.append(range(row, self.row))
        for cell in element:
            column, width = self._place(cell, column), _extent(cell, "MergeAcross")
            sheet.note_merge(row, column, _extent(cell, "MergeDown"), width)
            # A comment has a Data of its own, one level down.
            data = next((each for each in cell if each.tag in (f"{_SS}Data", "Data")), None)
            kind, text = (None, "") if data is None else (_get(data, "Type"), "".join(data.itertext()))
            if not text and kind != "String" and _get(cell, "Formula"):
                sheet.note_unsaved(row, column)
            code = self.codes.get(_get(cell, "StyleID") or _get(element, "StyleID") or self.columns.of(column), "")
            sheet.put(row, column, self._dated(_value(kind, text), code), code)
            column += width

    def _dated(self, value: Any, code: str) -> Any:
        """A number that is shown as a date counts days."""
        if type(value) is not float or not is_date(code) or not 0 <= value < 2_900_000:
            return value
        length = dt.timedelta(milliseconds=round(value * 86_400_000))
        if "[h" in code.lower():
            return length
        return markup.moment((self.epoch + length).isoformat()) if length.days else (self.epoch + length).time()


def _get(element: Element, name: str) -> str | None:
    return element.get(_SS + name, element.get(name))


def _extent(element: Element, name: str) -> int:
    return 1 + markup.count(_get(element, name), 0)


def _value(kind: str | None, text: str) -> Any:
    if kind == "DateTime":
        found = markup.moment(text)
        if text.startswith(_DAY_ZERO) and not isinstance(found, str):
            return found.time() if isinstance(found, dt.datetime) else dt.time()
        return found
    if kind == "Boolean":
        return {"1": True, "0": False}.get(text, text)
    return markup.number(text) if kind == "Number" else text
