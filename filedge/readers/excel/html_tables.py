"""A web page that is named .xls. Each table of data is a sheet, and the page's other text its titles and footers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from itertools import groupby

from msgspec import Struct

from filedge.errors import DataError
from filedge.readers.excel.sheet import Sheet

_BREAKS = {"br", "p", "div", "li", "dt", "dd", "hr", "center", "pre", "caption", *(f"h{n}" for n in range(1, 7))}
_UNSEEN = {"script", "style", "title", "xml"}
_GROUPS = {"thead", "tbody", "tfoot"}
_SPACE, _HIDDEN = re.compile(r"[ \t\r\n\f]+"), re.compile(r"(?i)display\s*:\s*none")
_MOST_NESTED, _WIDEST = 64, 1000


class _Cell(Struct):
    content: list[str | _Table] = []
    height: int = 1  # 0 reaches to the end of its group of rows
    width: int = 1


class _Row(Struct):
    group: int
    hidden: bool
    cells: list[_Cell] = []


class _Table(Struct):
    loose: _Cell  # its caption, and text that stands between its cells
    rows: list[_Row] = []
    is_layout: bool = False  # it is inside another, or has one inside it
    group: int = 0
    row: _Row | None = None  # these two are open
    cell: _Cell | None = None

    @property
    def is_data(self) -> bool:
        """It has two rows with text of their own: in two cells each, if tables are nested."""
        filled = (sum(map(_has_text, row.cells)) > self.is_layout for row in self.rows)
        return any(filled) and any(filled)


def read_html(text: str) -> list[Sheet]:
    page = _Page()
    try:
        page.feed(text + "\n<br>")  # the parser holds back text until a tag follows it
    except AssertionError as error:  # as it reports a declaration that it does not know
        raise ValueError(error) from None
    if page.tables or page.rawdata or page.unseen:
        raise DataError("the file ends inside a table or a tag, so it is cut short", advice="Ask for the file again.")
    if not page.has_table:
        raise DataError(
            "it is a web page with no table", advice="Open it to see what was sent, and ask for the file as .xlsx."
        )
    parts = list(_parts(page.body.content))
    ends = [at + 1 for at, part in enumerate(parts) if isinstance(part, _Table)][:-1]
    sheets: list[Sheet] = []
    for start, end in zip([0, *ends], [*ends, len(parts)], strict=True):
        sheets.append(sheet := Sheet(f"Table {len(sheets) + 1}"))
        sheet.room = sheets[-2].room_left if start else sheet.room
        gap = 0  # an empty row sets titles and footers apart from the table
        for part in parts[start:end]:
            if isinstance(part, _Table):
                _lay_out(part, sheet, len(sheet.cells) + bool(sheet.cells))
                gap = 1
            elif any(part):
                row, gap = len(sheet.cells) + gap, 0
                for column, value in enumerate(part):
                    sheet.put(row, column, value)
    return sheets


class _Page(HTMLParser):
    """A cell, a row or a table that is left open ends where a browser would end it."""

    def __init__(self) -> None:
        super().__init__()
        self.body, self.has_table, self.unseen = _Cell(), False, ""
        self.tables: list[_Table] = []  # those that are open

    @property
    def content(self) -> list[str | _Table]:
        return (self.tables[-1].cell or self.tables[-1].loose if self.tables else self.body).content

    def handle_data(self, data: str) -> None:
        if not self.unseen:
            self.content.append(_SPACE.sub(" ", data))

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self.unseen = self.unseen or tag
        elif tag in _BREAKS:
            self.content.append("\n")
        elif tag == "table":
            self._open_table()
        elif tag in _GROUPS:
            self.handle_endtag(tag)
        elif tag in ("tr", "td", "th"):
            table, given = self.tables[-1] if self.tables else self._open_table(), dict(attrs)
            if tag == "tr" or not table.row:
                hidden = tag == "tr" and ("hidden" in given or bool(_HIDDEN.search(given.get("style") or "")))
                table.row, table.cell = _Row(table.group, hidden), None
                table.rows.append(table.row)
            if tag != "tr":
                table.cell = _Cell([], _span(given.get("rowspan")), min(_span(given.get("colspan")), _WIDEST) or 1)
                table.row.cells.append(table.cell)

    def _open_table(self) -> _Table:
        if self.tables and not self.tables[-1].cell:
            self.tables.pop()
        if len(self.tables) == _MOST_NESTED:
            raise DataError(f"its tables are nested more than {_MOST_NESTED} deep", advice="Ask for the file as .xlsx.")
        self.content.append(table := _Table(_Cell(), is_layout=bool(self.tables)))
        if self.tables:
            self.tables[-1].is_layout = True
        self.tables.append(table)
        self.has_table = True
        return table

    def handle_endtag(self, tag: str) -> None:
        if tag == self.unseen:
            self.unseen = ""
        elif tag in _BREAKS and tag != "br":
            self.content.append("\n")
        elif tag in ("table", "html"):
            del self.tables[-1 if tag == "table" else 0 :]
        elif self.tables and (tag in ("tr", "td", "th") or tag in _GROUPS):
            table = self.tables[-1]
            table.cell, table.row = None, table.row if tag in ("td", "th") else None
            table.group += tag in _GROUPS


def _span(text: str | None) -> int:
    return int(found[1]) if text and (found := re.match(r"\s*([0-9]{1,9})", text)) else 1


def _has_text(cell: _Cell) -> bool:
    """Some report writers wrap each value in a table of one row."""
    return any(each.strip() if isinstance(each, str) else len(each.rows) == 1 for each in cell.content)


def _parts(content: Sequence[str | _Table]) -> Iterator[_Table | list[str]]:
    """The tables of data, and between them all other text as rows."""
    for is_text, run in groupby(content, lambda each: isinstance(each, str)):
        if is_text:
            yield from ([line] for line in _text(list(run)).split("\n"))
            continue
        for table in run:
            assert isinstance(table, _Table)
            yield from _parts(table.loose.content)
            if is_data := table.is_data:
                yield table
            for row in table.rows if table.is_layout or not is_data else ():
                inner = [part for cell in row.cells for part in _parts(cell.content)]
                if is_data:
                    yield from (part for part in inner if isinstance(part, _Table))
                elif any(isinstance(each, _Table) for cell in row.cells for each in cell.content):
                    yield from inner
                else:
                    yield [text for cell in row.cells for text in [_text(cell.content)] + [""] * (cell.width - 1)]


def _text(content: Sequence[str | _Table]) -> str:
    """With that of the tables inside it, unless they are sheets."""
    text = "".join(each if isinstance(each, str) else _text_within(each) for each in content)
    if "\n" not in text and "  " not in text:
        return text.strip()
    return "\n".join(filter(None, (_SPACE.sub(" ", line).strip() for line in text.split("\n"))))


def _text_within(table: _Table) -> str:
    rows = (" ".join(_text(cell.content) for cell in row.cells) for row in ([] if table.is_data else table.rows))
    return "\n".join(["", _text(table.loose.content), *rows, ""])


def _lay_out(table: _Table, sheet: Sheet, top: int) -> None:
    ends = {row.group: at + 1 for at, row in enumerate(table.rows, top)}
    taken: dict[int, tuple[int, int]] = {}  # by column, the row and the column at which a merge from above ends
    for at, row in enumerate(table.rows, top):
        sheet.hidden += [range(at, at + 1)] if row.hidden else []
        column = 0
        for cell in row.cells:
            while column in taken and taken[column][0] > at:
                column = taken[column][1]
            sheet.check_size(at + 1, column + 1)
            height = min(cell.height or ends[row.group], ends[row.group] - at)
            sheet.put(at, column, _text(cell.content))
            sheet.note_merge(at, column, height, cell.width)
            if height > 1:
                taken[column] = at + height, column + cell.width
            column += cell.width
