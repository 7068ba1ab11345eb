"""What calamine passes over in a legacy workbook, blanked records included. The records are those of [MS-XLS]."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator, Sequence

from filedge.errors import DataError
from filedge.readers.excel.number_formats import telling_styles
from filedge.readers.excel.sheet import Sheet

_FORMULA, _END, _CODE_PAGE, _SHEET, _NUMBERS, _STYLE, _MERGES = 0x06, 0x0A, 0x42, 0x85, 0xBD, 0xE0, 0xE5
_CALCULATED_BY, _NUMBER, _ROW, _SHORT_NUMBER, _FORMAT, _START = 0x1C1, 0x203, 0x208, 0x27E, 0x41E, 0x809


class Xls:
    def __init__(self, content: bytes, names: Sequence[str]) -> None:
        """It raises if the workbook is damaged."""
        from olefile import OleFileIO

        with OleFileIO(io.BytesIO(content)) as files:
            self.stream = files.openstream("Workbook" if files.exists("Workbook") else "Book").read()
        head = list(_records(self.stream, 0))
        starts = [int.from_bytes(data[:4], "little") for kind, data in head if kind == _SHEET]
        self.starts = dict(zip(names, starts, strict=False))
        formulas = [data[:14] for at in starts for kind, data in _records(self.stream, at) if kind == _FORMULA]
        # An unsaved formula is stored as one that gives "". So it is known by a workbook where none gives more.
        self.is_due = _CALCULATED_BY not in dict(head) and all(map(_gives_nothing, formulas))
        self.styles = _styles(head)

    def look_over(self, sheet: Sheet) -> None:
        for kind, data in _records(self.stream, self.starts[sheet.name]):
            if kind == _ROW:
                row, flags = struct.unpack_from("<H10xB", data)
                sheet.hidden += [range(row, row + 1)] if flags & 0x20 else []
            elif kind == _MERGES:
                for top, bottom, left, right in struct.iter_unpack("<4H", data[2:]):
                    sheet.note_merge(top, left, bottom - top + 1, right - left + 1)
            elif kind == _FORMULA and self.is_due:
                sheet.note_unsaved(*struct.unpack_from("<HH", data))
            elif self.styles and kind in (_NUMBER, _SHORT_NUMBER, _NUMBERS, _FORMULA):
                row, first = struct.unpack_from("<HH", data)
                for column, at in enumerate(range(4, len(data) - 2, 6) if kind == _NUMBERS else [4], first):
                    if code := self.styles.get(int.from_bytes(data[at : at + 2], "little")):
                        sheet.note_format(row, column, code)


def _styles(head: Sequence[tuple[int, bytes]]) -> dict[int, str]:
    is_unicode = head[0][1][:2] == b"\0\6"  # since Excel 97
    page = int.from_bytes(dict(head).get(_CODE_PAGE, b""), "little")

    def code(data: bytes) -> str:
        if is_unicode:
            return data[5:].decode("utf-16-le" if data[4] & 1 else "latin-1", "replace")
        return data[3:].decode(f"cp{page if 1250 <= page <= 1258 else 1252}", "replace")

    return telling_styles(
        (int.from_bytes(data[2:4], "little") for kind, data in head if kind == _STYLE),
        {int.from_bytes(data[:2], "little"): code(data) for kind, data in head if kind == _FORMAT},
    )


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of one sheet. There is no checksum, and calamine passes over a blanked stretch and its rows."""
    depth = 0  # a chart stands inside its sheet, before the merges
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        data, at = stream[at + 4 : at + 4 + length], at + 4 + length
        if kind in (_START, _END):
            depth += 1 if kind == _START else -1
            if depth <= 0:
                return
        elif kind == 0 and not any(stream[at : at + 16]):
            break
        if depth <= 1:
            yield kind, data
    raise DataError("the workbook is damaged", advice="Ask for the file again.")


def _gives_nothing(formula: bytes) -> bool:
    return formula[6:7] == b"\3" and formula[12:14] == b"\xff\xff"
