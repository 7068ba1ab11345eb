"""What calamine passes over in a legacy workbook: records that were blanked, and formulas with no saved value."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator

from filedge.errors import DataError

_FORMULA, _END, _SHEET, _CALCULATED_BY = 0x06, 0x0A, 0x85, 0x1C1  # kinds of record


def unsaved_formulas(content: bytes) -> list[str | None]:
    """For each sheet, the cell of the first. It raises if the workbook is damaged."""
    from olefile import OleFileIO

    with OleFileIO(io.BytesIO(content)) as files:
        stream = files.openstream("Workbook" if files.exists("Workbook") else "Book").read()
    head = list(_records(stream, 0))
    starts = [int.from_bytes(data[:4], "little") for kind, data in head if kind == _SHEET]
    sheets = [[data[:14] for kind, data in _records(stream, at) if kind == _FORMULA] for at in starts]
    # Such a formula is stored as one that gives "". So it is known by a workbook in which nothing was ever calculated.
    if _CALCULATED_BY in dict(head) or not all(_gives_nothing(each) for own in sheets for each in own):
        return [None] * len(sheets)
    return [_cell(*struct.unpack_from("<HH", own[0])) if own else None for own in sheets]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of one sheet. There is no checksum, and calamine passes over a blanked stretch and its rows."""
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        data, at = stream[at + 4 : at + 4 + length], at + 4 + length
        if kind == _END:
            return
        if kind == 0 and not any(stream[at : at + 16]):
            break
        yield kind, data
    raise DataError("the workbook is damaged", advice="Ask for the file again.")


def _gives_nothing(formula: bytes) -> bool:
    return formula[6:7] == b"\3" and formula[12:14] == b"\xff\xff"


def _cell(row: int, column: int) -> str:
    first, second = divmod(column, 26)
    return f"{chr(64 + first) if first else ''}{chr(65 + second)}{row + 1}"
