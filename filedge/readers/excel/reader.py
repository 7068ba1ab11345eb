"""Excel workbooks, through calamine."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar

from filedge.errors import DataError, quoted, suggestion
from filedge.libraries import Array, Mask, np, pa, pc
from filedge.readers import limits
from filedge.readers.excel.number_formats import Shown, digits
from filedge.readers.excel.workbook import Cells, Workbook, is_workbook
from filedge.readers.protocol import (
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
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, is_value, kind_of, leading
from filedge.readers.tabular.table import Grid, Table, TableFormat
from filedge.rows.arrays import as_text, present, text_bytes, try_cast

CELLS_A_CHUNK = 200_000
MOST_NOTES = 50  # lines of a sheet that holds no records


class Excel(TableFormat):
    """An .xlsx, .xlsm, .xlsb, .xls or .ods workbook. Each item is a table on one sheet, found by its columns' names."""

    extensions: ClassVar = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    understands: ClassVar = frozenset({"source", "position", "sheet", "match", "totals", "label"})

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return is_workbook(head)

    def without_top(self, cells: Cells) -> Cells:
        return [[""] * len(row) for row in cells[: self.skip_lines]] + cells[self.skip_lines :]

    def reader(self, items: Items) -> ExcelReader:
        return ExcelReader(self, items)

    def excerpt(self, file: SourceFile, sheet: str | None) -> Excerpt:
        book = Workbook(file)
        cells = book.cells(sheet if sheet in book.names else max(book.visible, key=lambda each: len(book.cells(each))))
        rows = _records(cells, range(min(len(cells), limits.EXCERPT_LINES)))
        return Excerpt([(row.line, " │ ".join(row.cells)) for row in rows], book.names)

    def sniff_sheet(self, file: SourceFile, sheet: str) -> SniffedStructure:
        found = sniff_table(
            list(islice(_records(self.without_top(Workbook(file).cells(sheet))), 1200)), self.header_given
        )
        return SniffedStructure(
            {name: {"sheet": sheet, **item} for name, item in found.items.items()}, found.source, found.notes
        )

    def sniff(self, file: SourceFile) -> SniffedStructure:
        book = Workbook(file)
        tops = {name: list(islice(_records(self.without_top(book.cells(name))), 1200)) for name in book.names}
        tops = {name: top for name, top in tops.items() if top and not self.is_not_data(name)}
        shown = {name: top for name, top in tops.items() if name in book.visible} or tops
        tables = {name: top for name, top in shown.items() if _has_records(top)} or shown
        structures = {name: sniff_table(top, self.header_given) for name, top in tables.items()}
        if not structures:
            raise DataError("the workbook is empty")
        # A sheet with a header comes first, since one without may only continue it.
        main = max(structures, key=lambda name: (not structures[name].source, len(tops[name])))
        source = dict(structures[main].source)
        structures = {name: sniff for name, sniff in structures.items() if sniff.source == source}
        # Any other sheet that may hold rows stays undeclared, and so fails the sample.
        left_out = [name for name in tops if name not in structures and not _may_continue(tops[name], tops[main])]
        items, notes = {}, [f"The sheet {quoted(name)} is declared as not data." for name in left_out]
        for name, sniff in structures.items():
            for label, item in sniff.items.items():
                # A lone sheet is found by its header, since its name may be the month's.
                alone = len(structures) == 1 and (not source or len(book.names) == 1)
                items[label if len(structures) == 1 else f"{name} {label}"] = item if alone else {"sheet": name, **item}
            notes += sniff.notes
        return SniffedStructure(items, source | ({"not_data": [*self.not_data, *left_out]} if left_out else {}), notes)


def _text(value: Any, every_digit: bool = False) -> str:
    kind = type(value)
    if kind is str:
        return str(value)
    if kind is float:
        return digits(value, every_digit)
    if kind is bool:
        return "TRUE" if value else "FALSE"
    if kind is dt.timedelta:
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(getattr(value, "value", value))  # an error cell reads as Excel shows it: #DIV/0!


def _column(values: Sequence[Any], every_digit: bool) -> tuple[Array, Mask | None]:
    """A column's text, and which cells were not text in the workbook."""
    cells = [None if value == "" else value for value in values] if "" in values else values
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pa.array(cells, pa.string()), None
    if len(kinds) > 1 or (text := _all_at_once(cells, kinds.pop(), every_digit)) is None:
        text = pa.array([_text(value, every_digit) or None for value in values], pa.string())
    return text, np.array([type(value) is not str for value in values]) if str in kinds else present(text)


def _all_at_once(cells: Sequence[Any], kind: type, every_digit: bool) -> Array | None:
    """What `_text` gives for cells of one kind, where Arrow is sure to spell them alike."""
    if kind is Shown:
        return pa.array(cells, pa.string())
    if kind is bool:
        return pc.ascii_upper(as_text(pa.array(cells, pa.bool_())))
    if kind in (dt.date, dt.datetime):
        return as_text(pa.array(cells, pa.date32() if kind is dt.date else pa.timestamp("us")))
    if kind is not float:
        return None
    numbers = pa.array(cells, pa.float64())
    text = as_text(numbers if (whole := try_cast(numbers, pa.int64())) is None else whole)
    data, offsets = text_bytes(text)
    short = np.diff(offsets).max() <= 15 + 6 * (every_digit and whole is None)
    return text if short and data.max() <= ord("9") and not pc.any(pc.equal(text, "-0")).as_py() else None


def _records(cells: Cells, rows: range | None = None) -> Iterator[Record]:
    for at in range(len(cells)) if rows is None else rows:
        if any(value != "" for value in cells[at]):
            yield Record(at + 1, list(map(_text, cells[at])))
        elif rows is not None:
            yield Record(at + 1, [])


class SheetChunk(Chunk, frozen=True):
    cells: Cells
    first_line: int
    table: Table
    floats: Collection[int | None]  # the indices of float columns
    malformed: Sequence[MalformedRecord]


class ExcelReader:
    def __init__(self, options: Excel, items: Items) -> None:
        self.options, self.items = options, items

    def split(self, file: SourceFile) -> Iterator[SheetChunk]:
        book = Workbook(file)
        sheets: dict[str, list[str]] = {}
        for name in self.items:
            sheets.setdefault(self._sheet_of(name, book), []).append(name)
        file.metadata.dialect["sheets"] = ", ".join(sheets)
        file.metadata.dialect |= book.hidden_rows_note(sheets)
        file.metadata.context += sheets
        others = [name for name in book.names if name not in sheets and any(_records(book.cells(name)))]
        for name in others:
            if not self.options.is_not_data(name) and not _is_prose(book.cells(name)):
                advice = "Add an item with that sheet or, if it is not data, list it under source.not_data."
                raise DataError(f"no item reads its sheet {quoted(name)}", advice=advice)
        file.metadata.dialect |= {"sheets_left_out": ", ".join(map(quoted, others))} if others else {}
        file.metadata.fully_read = not others
        file.metadata.presumes_point = False  # text cells are in whatever spelling their typist used
        for sheet, names in sheets.items():
            book.refuse_unsaved_formulas(sheet)
            for line, row in enumerate(book.cells(sheet)[: self.options.skip_lines], 1):
                file.metadata.put_aside(line, map(_text, row))
            yield from self._split_sheet(
                file, self.options.without_top(book.cells(sheet)), {name: self.items[name] for name in names}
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
        scores = {each: _header(book.cells(each), sought)[0] for each in sheets}
        if len(fitting := [each for each, score in scores.items() if score[0]]) > 1:
            both = " and ".join(map(quoted, fitting[:2]))
            raise DataError(
                f"the sheets {both} could both be {name}",
                advice=f"Set items.{name}.sheet, with an item for each sheet.",
            )
        return max(scores, key=scores.__getitem__)

    def _split_sheet(self, file: SourceFile, cells: Cells, items: Items) -> Iterator[SheetChunk]:
        if (first := next(_records(cells), None)) is None:
            raise DataError("the sheet is empty")
        width, header = len(first.cells), None
        if self.options.header:
            header = _header(cells, names_sought(items))[1] or first
            start = header.line
        else:
            start = next((row.line - 1 for row in _records(cells) if not is_title_or_footer(row, width, apart=True)), 0)
        routes = routes_of(items, header)
        if not header and any(max(route.used) >= width for route in routes):
            raise DataError(f"the sheet has only {width} columns")
        titles = [
            row for row in _records(cells, range((header.upper_line or start) - 1 if header else start)) if row.filled
        ]
        if header:
            under = list(islice((row for row in _records(cells, range(start, len(cells))) if row.filled), 4))
            lead = leading(under) if self.options.detect_totals else ()
            refuse_rows_above(titles, header, next(iter(under[len(lead) :]), None))
            titles, start = [*titles, *lead], lead[-1].line if lead else start
        table = Table(header.cells if header else None, routes, dict.fromkeys(items, width), self.options.detect_totals)
        for title in titles:
            file.metadata.add_remark(Remark(list(items), title.line, title.cells, is_last=False))
        file.metadata.new_columns.update(table.new_columns)
        file.metadata.context += table.folded_header
        footer, malformed = table.peel(_records(cells, range(len(cells) - 1, start - 1, -1)), file)
        end, step = footer[0].line - 1 if footer else len(cells), max(1, CELLS_A_CHUNK // width)
        floats = {at for r in routes for name, at in r.indices.items() if items[r.item].columns[name].type == "float"}
        for at in range(start, max(end, start + 1), step):
            part = cells[at : min(at + step, end)]
            size = len(part) * width * limits.CHUNK_BYTES // CELLS_A_CHUNK
            yield SheetChunk(file, size, part, at + 1, table, floats, malformed if at == start else ())

    def parse(self, chunks: Sequence[SheetChunk]) -> Parsed:
        parsed = Parsed()
        for chunk in chunks:
            parsed.malformed += chunk.malformed
            if size := len(chunk.cells):
                columns = [
                    _column(values, at in chunk.floats) for at, values in enumerate(zip(*chunk.cells, strict=True))
                ]
                native = {at: flags for at, (_, flags) in enumerate(columns) if flags is not None}
                files, lines = np.full(size, chunk.file.number, np.int32), np.arange(size) + chunk.first_line
                chunk.table.select(
                    Grid([text for text, _ in columns], files, lines, native), {chunk.file.number: chunk.file}, parsed
                )
        return parsed


def _has_records(top: Sequence[Record]) -> bool:
    """A cover has only text, or labels with their values."""
    wide = [row.filled for row in top if len(row.filled) > 1]
    is_a_list = sum(is_value(row.filled[0]) for row in top if row.filled) * 2 > max(len(top), 4)
    return is_a_list or (len(wide) > 1 and not all(len(row) == 2 and row[0].endswith(":") for row in wide))


def _may_continue(top: Sequence[Record], table: Sequence[Record]) -> bool:
    """Whether a sheet has a row with its values, text and gaps where the last rows of a table have them."""
    patterns = {tuple(map(kind_of, row.filled)) for row in table[-20:] if any(map(is_value, row.filled))}
    like_rows = [tuple(map(kind_of, row.filled)) in patterns for row in top]
    return sum(like_rows) * 2 >= len(top) or sum(len(row.filled) > 2 for row in top) > MOST_NOTES


def _is_prose(cells: Cells) -> bool:
    """A page of notes: at most one cell a row, no number or date, and mostly several words."""
    rows = [row.filled for row in islice(_records(cells), MOST_NOTES + 1)]
    is_text = all(len(row) <= 1 and not any(map(is_value, row)) for row in rows)
    return len(rows) <= MOST_NOTES and is_text and sum(len(" ".join(row).split()) > 2 for row in rows) * 2 >= len(rows)


def _header(cells: Cells, sought: dict[str, bool]) -> tuple[Likeness, Record | None]:
    rows = islice(_records(cells), limits.MAX_TITLE_LINES)
    places = (
        [(row, next(_records(cells, range(len(cells))[row.line : row.line + 1]), Record(0, [])), None)] for row in rows
    )
    found = find_header(places, sought)
    return found[:2] if found else (Likeness(), None)
