"""What calamine passes over in an .xlsx. Its XML is searched, since parsing it again would triple the time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from xml.etree import ElementTree
from zipfile import ZipFile

from filedge.readers import limits
from filedge.readers.excel.number_formats import telling_styles
from filedge.readers.excel.package import linked_parts, optional_part
from filedge.readers.excel.sheet import Sheet, address

_PREFIX = re.compile(rb"<(\w+:)worksheet\b")
_FAR_COLUMN = re.compile(rb""" r=["']([J-Z]|[A-Z]{2,3})[0-9]""")  # the nine before J are counted in any case
_ADDRESS = re.compile(rb"""<(?:c|row)\b[^<>]*?\sr=["']([A-Z]{0,3})([1-9][0-9]*)""")
_ROW_OR_CELL = re.compile(rb"<(row|c)(?=[\s/>])[^<>]*")
_HIDDEN = re.compile(rb"""hidden=["'](?:1|true)""")
_MERGE = re.compile(rb"""<mergeCell\s[^<>]*?ref=["']([A-Z]{1,3})([1-9][0-9]*):([A-Z]{1,3})([0-9]+)""")
_FORMULA = rb"<f\b(?:[^<>]*/>|[^<]*</f>)\s*+(?:<v ?/>|<v></v>%b)?\s*</c>"
_UNSTYLED = re.compile(rb"<c (?![^<>]*\bs=)")
_TYPE = re.compile(rb"""\st=["'](?:str|b|inlineStr)["']""")


class _Unaddressed(ValueError):
    """A row or a cell does not say where it is, which it need not."""


class Xlsx:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        book, targets = ElementTree.fromstring(archive.read("xl/workbook.xml")), linked_parts(archive, "workbook.xml")
        sheets = book.iterfind("{*}sheets/{*}sheet")
        self.parts = {s.attrib["name"]: targets[id] for s in sheets for key, id in s.items() if key.endswith("}id")}
        # A program that calculates nothing stores 0, and asks for a calculation. Nothing tells that 0 from a true one.
        self.unsaved = re.compile(_FORMULA % (b"|<v>0</v>" if any(map(_is_due, book.iterfind("{*}calcPr"))) else b""))
        styles = ElementTree.fromstring(optional_part(archive, "xl/styles.xml") or b"<none/>")
        self.styles = telling_styles(
            (int(each.get("numFmtId", 0)) for each in styles.iterfind("{*}cellXfs/{*}xf")),
            {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")},
        )
        self.styled = re.compile(rb"""s=["'](%b)["']""" % b"|".join(b"%d" % at for at in self.styles))

    def look_over(self, sheet: Sheet) -> None:
        with suppress(_Unaddressed):
            return self._search(sheet, self._blocks(sheet))
        sheet.formats, sheet.hidden, sheet.merges = {}, [], []
        return self._search(sheet, _addressed(self._blocks(sheet)))

    def _blocks(self, sheet: Sheet) -> Iterator[bytes]:
        """Each has whole rows, and no namespace prefix."""
        with self.archive.open(self.parts[sheet.name]) as xml:
            text = xml.read(limits.CHUNK_BYTES)
            prefix = found[1] if (found := _PREFIX.search(text, 0, 2000)) else b""
            while text:
                end = max(0, text.rfind(b"<%brow" % prefix))
                more = xml.read(limits.CHUNK_BYTES if end else len(text))  # doubling keeps a long row linear
                end = end if more else len(text)
                block, text = text[:end], text[end:] + more
                yield block.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</") if prefix else block

    def _search(self, sheet: Sheet, blocks: Iterable[bytes]) -> None:
        rows, columns = 0, 9
        for text in blocks:
            # Cells that only have a style take no room, so only the last value counts.
            if (filled := max(text.rfind(b"</v>"), text.rfind(b"</is>"))) >= 0:
                rows = max(rows, _place(text, _cell_before(text, filled))[0] + 1)
            columns = max([columns, *(_column(letters) + 1 for letters in set(_FAR_COLUMN.findall(text)))])
            sheet.check_size(rows, columns)
            self._search_cells(sheet, text)
            for found in _HIDDEN.finditer(text) if b"hidden=" in text else ():
                if text.startswith(b"<row", start := text.rfind(b"<", 0, found.start())):
                    sheet.hidden.append(range(row := _place(text, start)[0], row + 1))
            for left, top, right, bottom in _MERGE.findall(text, filled + 1):  # they follow the cells
                width = _column(right) - _column(left) + 1
                sheet.note_merge(int(top) - 1, _column(left), int(bottom) - int(top) + 1, width)

    def _search_cells(self, sheet: Sheet, text: bytes) -> None:
        for found in self.unsaved.finditer(text) if not sheet.unsaved and b"<f" in text else ():
            if not _TYPE.search(text, start := _cell_before(text, found.start()), found.start()):
                sheet.note_unsaved(*_place(text, start))
                break
        if 0 in self.styles:
            text = _UNSTYLED.sub(b'<c s="0" ', text)
        for found in self.styled.finditer(text) if self.styles else ():
            start = text.rfind(b"<", 0, at := found.start())
            if text[at - 1 : at].isspace() and text[start : start + 3].rstrip() == b"<c":
                sheet.note_format(*_place(text, start), self.styles[int(found[1])])


def _is_due(calculation: ElementTree.Element) -> bool:
    # In manual mode XlsxWriter sets no flag, and is known by the number that it always writes.
    by_hand = (calculation.get("calcId"), calculation.get("calcOnSave")) == ("124519", "0")
    return by_hand or calculation.get("fullCalcOnLoad") in ("1", "true")


@lru_cache(maxsize=1 << 15)
def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def _cell_before(text: bytes, at: int) -> int:
    while (at := text.rfind(b"<c", 0, at)) > 0 and text[at + 2 : at + 3].isalpha():  # rich text has <color>
        pass
    return at


def _place(text: bytes, tag: int) -> tuple[int, int]:
    if not (found := _ADDRESS.match(text, tag)):
        raise _Unaddressed
    return int(found[2]) - 1, _column(found[1])


def _addressed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The same XML with an address on each row and cell."""
    row = column = -1

    def with_address(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        with suppress(_Unaddressed):
            row, column = _place(tag[0], 0)
            return tag[0]
        row, column = (row + 1, -1) if tag[1] == b"row" else (row, column + 1)
        return b'<%b r="%b"%b' % (tag[1], address(row, column).encode(), tag[0][len(tag[1]) + 1 :])

    return (_ROW_OR_CELL.sub(with_address, text) for text in blocks)
