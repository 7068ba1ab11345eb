"""Opening any kind of workbook safely. calamine lays a sheet out in full, so each is looked over before it does."""

from __future__ import annotations

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from lzma import LZMAError
from xml.parsers.expat import ExpatError

from filedge.errors import DataError, quoted
from filedge.readers import limits
from filedge.readers.excel.html_tables import read_html
from filedge.readers.excel.markup import text_of
from filedge.readers.excel.ods import read_ods
from filedge.readers.excel.sheet import Cells, Sheet
from filedge.readers.excel.spreadsheetml import read_spreadsheetml
from filedge.readers.excel.xls import Xls
from filedge.readers.excel.xlsb import Xlsb
from filedge.readers.excel.xlsx import Xlsx
from filedge.readers.protocol import SourceFile

__all__ = ["Cells", "Workbook", "is_workbook"]

_LEGACY, _ODS = b"\xd0\xcf\x11\xe0", b"application/vnd.oasis.opendocument.spreadsheet"
_HEAD, _LONGEST_NOTE = 1 << 16, 80
_PROLOG = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(?:\s|<\?[^>]*>|<!--.*?-->|<!doctype[^>\[]*(?:\[.*?\]\s*)?>)*+"
_SPREADSHEETML = re.compile(_PROLOG + rb"<(?:\w+:)?workbook\b", re.IGNORECASE | re.DOTALL)
# Only the first tag counts, since a cell of delimited text may hold HTML.
_HTML = re.compile(
    _PROLOG + rb"(?:<(?:html|head|body|meta|style|table)[\s>]|"
    rb"""[^<,;|"\t\r\n]*+(?=<(?:table|title|link|script|div|span|p|h\d|b|br|center|font|form|img|strong)[\s/>]).*?<table\b)""",
    re.IGNORECASE | re.DOTALL,
)
_DAMAGE = (OSError, EOFError, LookupError, ValueError, OverflowError, RuntimeError, SyntaxError, ExpatError)
_BAD_PACKING = (struct.error, zlib.error, LZMAError, zipfile.BadZipFile)


def is_workbook(head: bytes) -> bool:
    """Whether a file that starts like this is one of the kinds that `Workbook` opens."""
    if head.startswith(b"PK\3\4"):
        return b"xl/" in head or _ODS in head
    return head.startswith(_LEGACY) or _starts(head, _SPREADSHEETML) or _starts(head, _HTML)


def _starts(content: bytes, markup: re.Pattern[bytes]) -> bool:
    return bool(markup.match(content[:_HEAD].replace(b"\0", b"")))  # without its zeros, UTF-16 reads as ASCII


class Workbook:
    def __init__(self, file: SourceFile, encoding: str | None = None) -> None:
        self.sheets: dict[str, Cells] = {}  # those that have been asked for
        self._kind: Xls | Xlsb | Xlsx | None = None  # where calamine reads the values
        self._room = limits.MAX_WORKBOOK_CELLS
        with _reading():
            sheets = self._open(file, encoding)
            self._stored = {sheet.name: sheet for sheet in sheets}
            if len(self._stored) < len(sheets):
                raise ValueError("two sheets have one name")
        self.names = list(self._stored)
        self.visible = [sheet.name for sheet in sheets if sheet.visible] or self.names
        if not self.names:
            raise DataError("the workbook has no sheet")

    def _open(self, file: SourceFile, encoding: str | None) -> list[Sheet]:
        import python_calamine as calamine

        if not (content := file.stream.read()):
            raise DataError("the file is empty")
        if content.startswith(b"PK\3\4"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            limits.check_ratio(sum(member.file_size for member in archive.infolist()), file.size)
            if "content.xml" in archive.namelist():
                return read_ods(archive)
            self._kind = Xlsb(archive) if "xl/workbook.bin" in archive.namelist() else Xlsx(archive)
        elif _starts(content, _SPREADSHEETML):
            return read_spreadsheetml(text_of(file, content[:_HEAD], encoding))
        elif _starts(content, _HTML):
            return read_html(text_of(file, content[:_HEAD], encoding))
        self._book = calamine.load_workbook(io.BytesIO(content))
        self._kind = self._kind or Xls(content, self._book.sheet_names)
        return [
            Sheet(sheet.name, visible=sheet.visible == calamine.SheetVisibleEnum.Visible)
            for sheet in self._book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]

    def _read(self, name: str) -> Sheet:
        sheet = self._stored[name]
        if name not in self.sheets:
            with _reading():
                if self._kind:
                    sheet.room = self._room
                    self._kind.look_over(sheet)
                    found = self._book.get_sheet_by_name(name, load_merged_cells=False)
                    sheet.check_size(found.total_height, found.total_width)
                    sheet.cells = found.to_python(skip_empty_area=False, preserve_errors=True)
                    sheet.width = len(sheet.cells[0]) if sheet.cells else 0
                    self._room = sheet.room_left
                sheet.show()
            self.sheets[name] = sheet.cells
        return sheet

    def cells(self, sheet: str) -> Cells:
        """Row by row from A1, with "" for an empty cell."""
        return self._read(sheet).cells

    def merged(self, sheet: str) -> Mapping[int, Sequence[range]]:
        """By row, the columns that are merged across. Both count from 0, and keep within the cells."""
        return self._read(sheet).across

    def hidden_rows(self, sheet: str) -> Sequence[int]:
        """Those that have content, counted from 1."""
        own = self._read(sheet)
        return sorted({row + 1 for rows in own.hidden for row in own.within(rows) if own.has_content(row)})

    def hidden_rows_note(self, sheets: Collection[str]) -> dict[str, str]:
        """What a file's dialect says of them: `3, 7-9`, with each sheet's name if there are several."""
        notes = {name: _runs(rows) for name in sheets if (rows := self.hidden_rows(name))}
        note = "; ".join(f"{quoted(name)} {runs}" if len(sheets) > 1 else runs for name, runs in notes.items())
        return {"hidden_rows": re.sub(rf"(?<=.{{{_LONGEST_NOTE}}})([,;]) .*", r"\1 …", note)} if note else {}

    def refuse_unsaved_formulas(self, sheet: str) -> None:
        if address := self._read(sheet).unsaved:
            raise DataError(
                f"the formula in {address} of {quoted(sheet)} has no saved value",
                # LibreOffice would save the 0 that stands in for the value.
                advice="Open the workbook in Excel, and save it. In LibreOffice, press Ctrl+Shift+F9 before saving.",
            )


def _runs(rows: Sequence[int]) -> str:
    runs = ([row for _, row in run] for _, run in groupby(enumerate(rows), lambda each: each[1] - each[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


@contextmanager
def _reading() -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except (CalamineError, *_DAMAGE, *_BAD_PACKING) as error:
        raise DataError(f"it cannot be read as a workbook ({error})", advice="Ask for the file again.") from error
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # calamine's, which cannot be imported
            raise
        raise DataError(f"it holds a value that cannot be read ({error})", advice="Ask for the file again.") from None
