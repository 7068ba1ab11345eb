"""Excel workbooks, through calamine."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import ClassVar

from filedge.errors import DataError, quoted, suggestion
from filedge.libraries import np
from filedge.readers import limits
from filedge.readers.delimited.options import Delimited
from filedge.readers.delimited.parsing import DelimitedChunk
from filedge.readers.delimited.reader import DelimitedReader
from filedge.readers.excel.cells import Merged, cell_text, column_text, records
from filedge.readers.excel.sniff import is_prose, sniff_sheets
from filedge.readers.excel.workbook import Cells, Workbook, is_workbook
from filedge.readers.protocol import (
    TABLE_OPTIONS,
    Chunk,
    Excerpt,
    Items,
    MalformedRecord,
    Parsed,
    Remark,
    SniffedStructure,
    SourceFile,
)
from filedge.readers.sniff.table import sniff_table
from filedge.readers.tabular.header import Likeness, find_header, folded, names_sought, refuse_rows_above, routes_of
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, leading
from filedge.readers.tabular.table import Grid, Table, TableFormat, dates_in
from filedge.readers.text import Encoding, without_gzip

CELLS_A_CHUNK = 200_000


class Excel(TableFormat):
    """An .xlsx, .xlsm, .xlsb, .xls or .ods workbook. Each item is a table on one sheet, found by its columns' names."""

    extensions: ClassVar = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    understands: ClassVar = frozenset({"source", "position", "sheet", "match", *TABLE_OPTIONS})

    encoding: Encoding = None
    """The encoding of text or HTML that is named as a workbook, if it is not Unicode. Default: detected."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return is_workbook(head)

    def without_top(self, cells: Cells) -> Cells:
        return [[""] * len(row) for row in cells[: self.skip_lines]] + cells[self.skip_lines :]

    def reader(self, items: Items) -> ExcelReader:
        return ExcelReader(self, items)

    def excerpt(self, file: SourceFile, sheet: str | None) -> Excerpt:
        book = Workbook(file, self.encoding)
        cells = book.cells(sheet if sheet in book.names else max(book.visible, key=lambda each: len(book.cells(each))))
        rows = records(cells, range(min(len(cells), limits.EXCERPT_LINES)))
        return Excerpt([(row.line, " │ ".join(row.cells)) for row in rows], book.names)

    def _top(self, book: Workbook, sheet: str) -> list[Record]:
        return list(islice(records(self.without_top(book.cells(sheet)), merged=book.merged(sheet)), 1200))

    def sniff_sheet(self, file: SourceFile, sheet: str) -> SniffedStructure:
        book = Workbook(file, self.encoding)
        found = sniff_table(self._top(book, sheet), self.header_given)
        others = [name for name in book.names if name != sheet and any(records(book.cells(name)))]
        items = {name: {"sheet": sheet, **item} for name, item in found.items.items()}
        return SniffedStructure(items, {**found.source, **({"not_data": others} if others else {})}, found.notes)

    def sniff(self, file: SourceFile) -> SniffedStructure:
        book = Workbook(file, self.encoding)
        return sniff_sheets({name: self._top(book, name) for name in book.names}, book.visible, self)


class SheetChunk(Chunk, frozen=True):
    cells: Cells
    first_line: int
    table: Table
    floats: Collection[int | None]  # the indices of float columns
    malformed: Sequence[MalformedRecord]


class ExcelReader:
    def __init__(self, options: Excel, items: Items) -> None:
        self.options, self.items = options, items
        self.text = DelimitedReader(Delimited.model_construct(**dict(options)), items)

    def split(self, file: SourceFile) -> Iterator[SheetChunk | DelimitedChunk]:
        file = without_gzip(file)
        head = file.stream.read(1 << 16)
        file.stream.seek(0)
        is_text = not is_workbook(head) and not head.startswith(b"PK") and not any(i.sheet for i in self.items.values())
        return self.text.split(file) if is_text else self._split_workbook(file)

    def _split_workbook(self, file: SourceFile) -> Iterator[SheetChunk]:
        book = Workbook(file, self.options.encoding)
        sheets: dict[str, list[str]] = {}
        for name in self.items:
            sheets.setdefault(self._sheet_of(name, book), []).append(name)
        file.metadata.dialect["sheets"] = ", ".join(sheets)
        file.metadata.dialect |= book.hidden_rows_note(sheets)
        file.metadata.context += sheets
        others = [name for name in book.names if name not in sheets]
        others = [name for name in others if self.options.is_not_data(name) or any(records(book.cells(name)))]
        for name in others:
            if not self.options.is_not_data(name) and not is_prose(book.cells(name)):
                advice = "Add an item with that sheet or, if it is not data, list it under source.not_data."
                raise DataError(f"no item reads its sheet {quoted(name)}", advice=advice)
        file.metadata.dialect |= {"sheets_left_out": ", ".join(map(quoted, others))} if others else {}
        file.metadata.fully_read = not others
        file.metadata.presumes_point = False  # text cells are in whatever spelling their typist used
        for sheet, names in sheets.items():
            book.refuse_unsaved_formulas(sheet)
            for line, row in enumerate(book.cells(sheet)[: self.options.skip_lines], 1):
                file.metadata.put_aside(line, map(cell_text, row))
            yield from self._split_sheet(
                file,
                self.options.without_top(book.cells(sheet)),
                book.merged(sheet),
                {name: self.items[name] for name in names},
            )

    def _sheet_of(self, name: str, book: Workbook) -> str:
        if (wanted := self.items[name].sheet) is not None:
            found = [each for each in book.names if each == wanted] or [
                e for e in book.names if folded(e) == folded(wanted)
            ]
            if not found:
                raise DataError(f"it has no sheet {quoted(wanted)}", advice=suggestion(wanted, book.names))
            return found[0]
        sought = names_sought({name: self.items[name]}) if self.options.header else {}
        sheets = [each for each in book.visible if not self.options.is_not_data(each)] or book.visible
        scores = {each: _header(book.cells(each), book.merged(each), sought)[0] for each in sheets}
        if len(fitting := [each for each, score in scores.items() if score[0]]) > 1:
            both = " and ".join(map(quoted, fitting[:2]))
            raise DataError(
                f"the sheets {both} could both be {name}",
                advice=f"Set items.{name}.sheet, with an item for each sheet.",
            )
        return max(scores, key=scores.__getitem__)

    def _split_sheet(self, file: SourceFile, cells: Cells, merged: Merged, items: Items) -> Iterator[SheetChunk]:
        if (first := next(records(cells), None)) is None:
            raise DataError("the sheet is empty")
        width, header = len(first.cells), None
        if self.options.header:
            header = _header(cells, merged, names_sought(items))[1] or first
            start = header.line
        else:
            start = next((row.line - 1 for row in records(cells) if not is_title_or_footer(row, width, apart=True)), 0)
        routes = routes_of(items, header)
        if not header and any(max(route.used) >= width for route in routes):
            raise DataError(f"the sheet has only {width} columns")
        titles = [
            row for row in records(cells, range((header.upper_line or start) - 1 if header else start)) if row.filled
        ]
        if header:
            under = list(islice((row for row in records(cells, range(start, len(cells))) if row.filled), 4))
            lead = leading(under) if self.options.detect_totals else ()
            refuse_rows_above(titles, header, next(iter(under[len(lead) :]), None))
            titles, start = [*titles, *lead], lead[-1].line if lead else start
        dates = dates_in(list(islice((row for row in records(cells, range(start, len(cells))) if row.filled), 1)))
        table = Table(
            header.cells if header else None, routes, dict.fromkeys(items, width), self.options.detect_totals, dates
        )
        for title in titles:
            file.metadata.add_remark(Remark(list(items), title.line, title.cells, is_last=False))
        file.metadata.new_columns.update(table.new_columns)
        file.metadata.context += table.folded_header
        footer, malformed = table.peel(records(cells, range(len(cells) - 1, start - 1, -1)), file)
        end, step = footer[0].line - 1 if footer else len(cells), max(1, CELLS_A_CHUNK // width)
        floats = {at for r in routes for name, at in r.indices.items() if items[r.item].columns[name].type == "float"}
        for at in range(start, max(end, start + 1), step):
            part = cells[at : min(at + step, end)]
            size = len(part) * width * limits.CHUNK_BYTES // CELLS_A_CHUNK
            yield SheetChunk(file, size, part, at + 1, table, floats, malformed if at == start else ())

    def parse(self, chunks: Sequence[SheetChunk | DelimitedChunk]) -> Parsed:
        parsed = self.text.parse([chunk for chunk in chunks if isinstance(chunk, DelimitedChunk)])
        for chunk in (chunk for chunk in chunks if isinstance(chunk, SheetChunk)):
            parsed.malformed += chunk.malformed
            if size := len(chunk.cells):
                columns = [
                    column_text(values, at in chunk.floats) for at, values in enumerate(zip(*chunk.cells, strict=True))
                ]
                native = {at: flags for at, (_, flags) in enumerate(columns) if flags is not None}
                files, lines = np.full(size, chunk.file.number, np.int32), np.arange(size) + chunk.first_line
                chunk.table.select(
                    Grid([text for text, _ in columns], files, lines, native), {chunk.file.number: chunk.file}, parsed
                )
        return parsed


def _header(cells: Cells, merged: Merged, sought: dict[str, bool]) -> tuple[Likeness, Record | None]:
    rows = islice(records(cells, merged=merged), limits.MAX_TITLE_LINES)
    places = (
        [(row, next(records(cells, range(len(cells))[row.line : row.line + 1]), Record(0, [])), None)] for row in rows
    )
    found = find_header(places, sought)
    return found[:2] if found else (Likeness(), None)
