"""Opening a workbook safely. calamine lays a sheet out in full, and reads a formula with no saved value as empty."""

from __future__ import annotations

import io
import posixpath
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

from filedge.errors import DataError, quoted
from filedge.readers import limits
from filedge.readers.protocol import SourceFile

Cells = list[list[Any]]

_FAR_COLUMN = re.compile(rb""" r=["']([A-Z]{2,3})[0-9]""")
_ROW = re.compile(rb"""row r=["']([0-9]+)""")
_UNSAVED = re.compile(rb"f>(?:<v ?/>|<v></v>)?</c>")
_DAMAGED = "the workbook is damaged. Ask for the file again."

# The kinds of record in an .xls.
_FORMULA, _END, _SHEET, _CALCULATED_BY = 0x06, 0x0A, 0x85, 0x1C1


class Workbook:
    def __init__(self, file: SourceFile) -> None:
        import python_calamine as calamine

        self.content = file.stream.read()
        if not self.content:
            raise DataError("the file is empty.")
        self.sheets: dict[str, Cells] = {}
        self.unsaved: dict[str, str] = {}  # by sheet, the first formula that has no saved value
        self.parts: dict[str, str] = {}
        with self._reading():
            if self.content.startswith(b"PK"):
                self.archive = zipfile.ZipFile(io.BytesIO(self.content))
                limits.check_ratio(sum(member.file_size for member in self.archive.infolist()), file.size)
                self.parts = self._parts()
            unsaved = _look_over_xls(_xls_stream(self.content)) if self.content.startswith(b"\xd0\xcf") else []
            self.book = calamine.load_workbook(io.BytesIO(self.content))
        self.unsaved |= {sheet.name: at for sheet, at in zip(self.book.sheets_metadata, unsaved, strict=False) if at}
        sheets = [sheet for sheet in self.book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [
            sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible
        ] or self.names
        if not self.names:
            raise DataError("the workbook has no sheet.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        from python_calamine import CalamineError

        try:
            yield
        except (
            CalamineError,
            OSError,
            EOFError,
            KeyError,
            ValueError,
            RuntimeError,
            SyntaxError,
            struct.error,
            zlib.error,
            zipfile.BadZipFile,
        ) as error:
            raise DataError(f"it cannot be read as an .xlsx or .xls workbook ({error}).") from error
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # calamine's, which cannot be imported
                raise
            raise DataError(f"it holds a value that cannot be read ({error}). Ask for the file again.") from None

    def _parts(self) -> dict[str, str]:
        """The member of the archive that holds each sheet."""
        links = ElementTree.fromstring(self.archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): posixpath.join("xl", link.get("Target", "")).lstrip("/") for link in links}
        sheets = ElementTree.fromstring(self.archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        return {s.attrib["name"]: targets[id] for s in sheets for key, id in s.attrib.items() if key.endswith("}id")}

    def cells(self, sheet: str) -> Cells:
        """Row by row from A1, with "" for an empty cell."""
        if sheet not in self.sheets:
            with self._reading():
                if sheet in self.parts:
                    self._look_over(sheet)
                found = self.book.get_sheet_by_name(sheet, load_merged_cells=False)
                self.sheets[sheet] = found.to_python(skip_empty_area=False, preserve_errors=True)
        return self.sheets[sheet]

    def _look_over(self, sheet: str) -> None:
        rows, columns, tail = 0, 26, b""
        with self.archive.open(self.parts[sheet]) as xml:
            while block := xml.read(limits.PIECE_BYTES):
                text = tail + block
                tail = text[-2000:]
                # Cells that only have a style take no room, so only the last value counts.
                filled = max(text.rfind(b"v>"), text.rfind(b"is>"))
                if row := _ROW.match(text, max(0, text.rfind(b"row r=", 0, max(filled, 0)))):
                    rows = max(rows, int(row[1]))
                for letters in set(_FAR_COLUMN.findall(text)):
                    columns = max(columns, sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters))))
                for found in _UNSAVED.finditer(text) if b"</f>" in text else ():
                    opening = text[text.rfind(b"<c ", 0, found.start()) : found.start()].partition(b">")[0]
                    if b't="str"' not in opening and (place := re.search(rb'r="(\w+)"', opening)):
                        self.unsaved.setdefault(sheet, place[1].decode())
        if rows * columns > limits.MAX_SHEET_CELLS:
            raise DataError(f"the sheet {quoted(sheet)} spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells.")

    def refuse_unsaved_formulas(self, sheet: str) -> None:
        self.cells(sheet)
        if place := self.unsaved.get(sheet):
            raise DataError(
                f"the formula in {place} of {quoted(sheet)} has no saved value. Open the workbook, and save it."
            )


def _xls_stream(content: bytes) -> bytes:
    """An .xls is a small file system. This is its file of records, or nothing if that is too short to have sectors."""
    shift, first, more, count = struct.unpack_from("<30xH16xI16xII", content)
    size = 4096 if shift == 12 else 512

    def sector(at: int) -> bytes:
        return content[(at + 1) * size : (at + 2) * size]

    def numbers(data: bytes) -> list[int]:
        return list(struct.unpack_from(f"<{len(data) // 4}I", data))

    def chain(at: int) -> bytes:
        found: dict[int, bytes] = {}
        while at < len(following) and at not in found:
            found[at], at = sector(at), following[at]
        return b"".join(found.values())

    tables = numbers(content[76:512])
    for _ in range(min(count, len(content) // size)):
        *own, more = numbers(sector(more)) or [more]
        tables += own
    following = numbers(b"".join(map(sector, dict.fromkeys(tables))))
    if not (directory := chain(first)):
        raise DataError(_DAMAGED)
    for name, start, length in struct.iter_unpack("<64s52xII4x", directory):
        if name.decode("utf-16-le", "replace").partition("\0")[0] in ("Workbook", "Book"):
            return chain(start)[:length] if length >= 4096 else b""
    return b""


def _xls_records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of one sheet. There is no checksum, and calamine passes over a blanked stretch and its rows."""
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        data, at = stream[at + 4 : at + 4 + length], at + 4 + length
        if kind == _END:
            return
        if kind == 0 and not any(stream[at : at + 16]):
            break
        yield kind, data
    raise DataError(_DAMAGED)


def _look_over_xls(stream: bytes) -> list[str | None]:
    """For each sheet, the first formula that has no saved value."""
    head = list(_xls_records(stream, 0)) if stream else []
    starts = [int.from_bytes(data[:4], "little") for kind, data in head if kind == _SHEET]
    sheets = [[data[:14] for kind, data in _xls_records(stream, at) if kind == _FORMULA] for at in starts]
    # Such a formula is stored as one that gives "". So it is known by a workbook in which nothing was ever calculated.
    if _CALCULATED_BY in dict(head) or any(each[6:7] + each[12:] != b"\3\xff\xff" for own in sheets for each in own):
        return []
    return [_place(*struct.unpack_from("<HH", own[0])) if own else None for own in sheets]


def _place(row: int, column: int) -> str:
    return f"{chr(64 + column // 26) * (column > 25)}{chr(65 + column % 26)}{row + 1}"
