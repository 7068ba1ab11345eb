"""What calamine passes over in an .xlsb. The records are those of [MS-XLSB]."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from zipfile import ZipFile

from filedge.readers.excel.number_formats import telling_styles
from filedge.readers.excel.package import linked_parts, optional_part
from filedge.readers.excel.sheet import Sheet

_ROW, _NUMBER_FORMULA, _FORMAT, _STYLE, _SHEET_END, _SHEET, _CALCULATION, _MERGE = 0, 9, 44, 47, 130, 156, 157, 176
_CELL_STYLES = 617
_CELLS, _SHORT_CELLS, _BLANKS = range(1, 12), range(12, 19), (1, 12)  # a short cell follows the one before it
_CELL = struct.Struct("<IH")  # its column and its style


class Xlsb:
    def __init__(self, archive: ZipFile) -> None:
        self.archive, self.parts, self.is_due = archive, {}, False
        targets = linked_parts(archive, "workbook.bin")
        for kind, data in _records(archive.read("xl/workbook.bin")):
            if kind == _SHEET and (link := _string(data, 8)):
                self.parts[_string(data, 12 + 2 * len(link))] = targets[link]
            elif kind == _CALCULATION:
                self.is_due = bool(int.from_bytes(data[24:25]) & 1)
        format_ids, codes = [], {}
        for kind, data in _records(optional_part(archive, "xl/styles.bin")):
            if kind == _FORMAT:
                codes[int.from_bytes(data[:2], "little")] = _string(data, 2)
            elif kind == _STYLE:
                format_ids.append(int.from_bytes(data[2:4], "little"))
            elif kind == _CELL_STYLES:
                format_ids.clear()  # those so far were named styles
        self.styles = telling_styles(format_ids, codes)

    def look_over(self, sheet: Sheet) -> None:
        row, column, rows, columns, is_whole = 0, -1, 0, 9, False
        for kind, data in _records(self.archive.read(self.parts[sheet.name])):
            if kind in _CELLS or kind in _SHORT_CELLS:
                column, style = _CELL.unpack_from(data) if kind in _CELLS else (column + 1, data[0] | data[1] << 8)
                if kind not in _BLANKS:
                    rows, columns = max(rows, row + 1), max(columns, column + 1)
                if style in self.styles:
                    sheet.note_format(row, column, self.styles[style])
                if kind == _NUMBER_FORMULA and self.is_due and not any(data[8:16]):
                    sheet.note_unsaved(row, column)
            elif kind == _ROW:
                (row, flags), column = struct.unpack_from("<I7xB", data), -1
                sheet.hidden += [range(row, row + 1)] if flags & 0x10 else []
            elif kind == _MERGE:
                top, bottom, left, right = struct.unpack_from("<4I", data)
                sheet.note_merge(top, left, bottom - top + 1, right - left + 1)
            is_whole |= kind == _SHEET_END
        if not is_whole:
            raise EOFError("a sheet is cut short")
        sheet.check_size(rows, columns)


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(part):
        kind, at = _number(part, at)
        length, at = _number(part, at)
        yield kind, part[at : at + length]
        at += length


def _number(part: bytes, at: int) -> tuple[int, int]:
    """One of seven bits to a byte, and where it ends."""
    value = shift = 0
    while (byte := part[at]) & 0x80 and shift < 21:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1


def _string(data: bytes, at: int) -> str:
    (length,) = struct.unpack_from("<i", data, at)  # -1 for none
    return data[at + 4 : at + 4 + 2 * length].decode("utf-16-le")
