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
from filedge.readers.excel.xls import unsaved_formulas
from filedge.readers.protocol import SourceFile

Cells = list[list[Any]]

_FAR_COLUMN = re.compile(rb""" r=["']([J-Z]|[A-Z]{2,3})[0-9]""")  # the nine before J are counted in any case
_ROW = re.compile(rb"""row r=["']([0-9]+)""")
_UNSAVED = re.compile(rb"f>(?:<v ?/>|<v></v>)?</c>")


class Workbook:
    def __init__(self, file: SourceFile) -> None:
        import python_calamine as calamine

        self.content = file.stream.read()
        if not self.content:
            raise DataError("the file is empty")
        self.sheets: dict[str, Cells] = {}
        self.unsaved: dict[str, str] = {}  # by sheet, the first formula that has no saved value
        self.parts: dict[str, str] = {}
        with self._reading():
            if self.content.startswith(b"PK"):
                self.archive = zipfile.ZipFile(io.BytesIO(self.content))
                limits.check_ratio(sum(member.file_size for member in self.archive.infolist()), file.size)
                self.parts = self._parts()
            self.book = calamine.load_workbook(io.BytesIO(self.content))
            if self.content.startswith(b"\xd0\xcf"):
                cells = zip(self.book.sheets_metadata, unsaved_formulas(self.content), strict=False)
                self.unsaved = {sheet.name: cell for sheet, cell in cells if cell}
        sheets = [sheet for sheet in self.book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [
            sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible
        ] or self.names
        if not self.names:
            raise DataError("the workbook has no sheet")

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
            raise DataError(f"it cannot be read as an .xlsx or .xls workbook ({error})") from error
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # calamine's, which cannot be imported
                raise
            raise DataError(
                f"it holds a value that cannot be read ({error})", advice="Ask for the file again."
            ) from None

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
        rows, columns, tail = 0, 9, b""
        with self.archive.open(self.parts[sheet]) as xml:
            while block := xml.read(limits.CHUNK_BYTES):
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
                    if b't="str"' not in opening and (address := re.search(rb'r="(\w+)"', opening)):
                        self.unsaved.setdefault(sheet, address[1].decode())
        if rows * columns + sum(len(each) * len(each[0]) for each in self.sheets.values() if each) > (
            most := limits.MAX_WORKBOOK_CELLS
        ):
            raise DataError(
                f"with the sheet {quoted(sheet)}, the workbook spans more than the limit of {most:,} cells",
                advice="If a stray cell stands far from the table, delete it. If not, ask for the file as CSV.",
            )

    def refuse_unsaved_formulas(self, sheet: str) -> None:
        self.cells(sheet)
        if address := self.unsaved.get(sheet):
            raise DataError(
                f"the formula in {address} of {quoted(sheet)} has no saved value",
                advice="Open the workbook, and save it.",
            )
