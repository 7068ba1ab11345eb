"""CSV and TSV."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, pairwise
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator

from filedge.errors import DataError
from filedge.libraries import Array, Ints, np, pa, pcsv
from filedge.readers import limits
from filedge.readers.encoding import count_lines, decoded
from filedge.readers.protocol import Chunk, Items, MalformedRecord, Parsed, SniffedStructure, SourceFile
from filedge.readers.sniff.table import separator_of, sniff_table
from filedge.readers.tabular.header import Route, likeness, names_sought, refuse_rows_above, routes_of
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, leading, may_lead
from filedge.readers.tabular.quoting import Scan, record_at, records
from filedge.readers.tabular.table import Grid, Table, TableFormat, widths_of
from filedge.readers.text import TextFormat
from filedge.rows.arrays import from_bytes, text_bytes, whole

SEPARATORS = (",", ";", "\t", "|")
_LINE_END = re.compile(r"\r\n?|\n")


def _separator(value: Any) -> Any:
    value = "\t" if isinstance(value, str) and value.lower() in ("tab", "\\t") else value
    if value is not None and not (
        isinstance(value, str) and re.fullmatch(r'[^"\r\n\0a-zA-Z0-9\x80-\U0010ffff]', value)
    ):
        raise ValueError('must be one punctuation character, or "tab"')
    return value


class Csv(TextFormat, TableFormat):
    """Delimited text. Each file's separator and header row are found by looking for the columns' names."""

    extensions: ClassVar = (".csv", ".tsv", ".txt")
    reads_types: ClassVar = False
    understands: ClassVar = frozenset({"source", "position", "match", "totals", "label"})
    libraries: ClassVar = ("pyarrow.csv",)

    separator: Annotated[str | None, BeforeValidator(_separator)] = None
    """A separator to try before comma, semicolon, tab and bar."""

    def reader(self, items: Items) -> CsvReader:
        return CsvReader(self, items)

    def sniff(self, file: SourceFile) -> SniffedStructure:
        data, last = next(self.blocks(file))
        top = _Top(data, last, self)
        separator = top.announced or self.separator or separator_of(top.text[top.start :], SEPARATORS)
        sniff = sniff_table(list(islice(top.records(top.start, separator), 1200)), self.header_given)
        keep = self.separator or (separator if sniff.source.get("header") is False and not top.announced else None)
        alone = separator != "," and separator not in top.text
        return SniffedStructure(
            sniff.items, {**sniff.source, **({"separator": separator} if keep or alone else {})}, sniff.notes
        )


class _Top:
    """The top of a file, as text."""

    def __init__(self, data: bytes, last: bool, options: Csv, size: int = 1 << 20) -> None:
        self.complete = last and len(data) <= size
        end = len(data) if self.complete else max(data.rfind(b"\n", 0, size), data.rfind(b"\r", 0, size - 1)) + 1
        if not end and data:
            end = re.match(rb"[^\r\n]*(\r\n?|\n)?", data).end()  # type: ignore[union-attr]
            if end > limits.MAX_RECORD_BYTES or (end == len(data) and not last):
                raise DataError(f"its first line is longer than the limit of {limits.CHUNK_BYTES >> 20} MiB", 1)
        self.text = decoded(data[:end], 1)
        if self.complete and not self.text.strip():
            raise DataError("the file is empty")
        line = re.match(r'"?(?i:sep)=((?![\r\n"])[\0-\x7f])"?[,;\t]*(\r\n?|\n)', self.text)
        self.announced: str | None = line[1] if line else None
        skipped = [end.end() for end in islice(_LINE_END.finditer(self.text), max(options.skip_lines, bool(line)))]
        self.start = skipped[-1] if skipped else 0
        self.skipped = [Record(at, [self.text[a:b]]) for at, (a, b) in enumerate(pairwise([0, *skipped]), 1)]
        self.separators = [line[1]] if line else list(dict.fromkeys(filter(None, [options.separator, *SEPARATORS])))

    def line_at(self, at: int) -> int:
        return len(_LINE_END.findall(self.text, 0, at)) + 1

    def records(self, at: int, separator: str) -> Iterator[Record]:
        line = self.line_at(at)
        for start, cells in records(self.text, separator, at):
            line += len(_LINE_END.findall(self.text, at, start))
            at = start
            yield Record(line, cells)

    def line_starts(self) -> Iterator[int]:
        yield self.start
        ends = _LINE_END.finditer(self.text, self.start)
        yield from (end.end() for end in islice(ends, limits.MAX_TITLE_LINES))


class CsvChunk(Chunk, frozen=True):
    data: bytes | memoryview
    first_line: int
    line_count: int
    tidy: bool  # no quote has stray text after it
    separator: str
    table: Table
    malformed: Sequence[MalformedRecord] = ()


class CsvReader:
    def __init__(self, options: Csv, items: Items) -> None:
        self.options, self.items = options, items
        self.sought = names_sought(items) if options.header else {}
        self.known: dict[bytes, tuple[str, Table]] = {}  # by header line: a partner's files mostly start alike

    def split(self, file: SourceFile) -> Iterator[CsvChunk]:
        table, rest, line, separator = None, b"", 1, ","
        for block, last in self.options.blocks(file):
            if table is None:
                separator, table, start, line = self._layout(block, last, file)
                file.metadata.dialect["separator"] = separator
                file.metadata.context += table.folded_header
                file.metadata.fully_read = True
                file.metadata.presumes_point = separator in ",\t"
                file.metadata.new_columns.update(table.new_columns)
                block = block[start:]
            data = rest + block
            scan = Scan(data, separator)
            end = len(data) if last else scan.last_end()
            if scan.unclosed is not None and (last or len(data) - end > limits.MAX_RECORD_BYTES):
                raise _unclosed(scan, int(scan.strays[0]) if len(scan.strays) else scan.unclosed, line)
            if len(data) > limits.MAX_RECORD_BYTES and np.diff(scan.bounds).max() > limits.MAX_RECORD_BYTES:
                raise limits.too_long(line + int(scan.lines_before(scan.bounds[np.diff(scan.bounds).argmax()])))
            rest = data[end:]
            malformed: list[MalformedRecord] = []
            if last:
                footer, malformed = table.peel(_backwards(scan, line), file)
                if footer:
                    end = int(scan.line_ends[footer[0].line - line - 1]) + 1 if footer[0].line > line else 0
                if end and data[end - 1] != 10:
                    data, end = data[:end] + b"\n", end + 1  # so that the next file's rows can follow
            count, tidy = count_lines(data, end), not (scan.strays < end).any()
            yield CsvChunk(file, end, memoryview(data)[:end], line, count, tidy, separator, table, malformed)
            line += count

    def _layout(self, data: bytes, last: bool, file: SourceFile) -> tuple[str, Table, int, int]:
        """The separator, the table, and the byte and line at which its rows start."""
        second = data.find(b"\n") + 1
        if known := self.known.get(data[:second]):
            row = data[second : data.find(b"\n", second) + 1].decode(errors="replace")
            cells, _ = record_at(row, 0, known[0])
            if len(cells) == known[1].width and not may_lead(Record(2, cells)):
                return *known, second, 2
        top = _Top(data, last, self.options)
        separator, header, titles, start = self._headed(top) if self.options.header else self._headless(top)
        routes = routes_of(self.items, header)
        following = (record for record in top.records(start, separator) if record.filled)
        first = list(islice(following, 1000 if any(route.mark for route in routes) else 25))
        if header:
            lead = leading(first) if self.options.detect_totals else ()
            while lead and top.line_at(start) <= lead[-1].line:
                start = record_at(top.text, start, separator)[1]
            first = first[len(lead) :]
            refuse_rows_above(titles, header, next(iter(first), None))
            titles += lead
        if header and first and len(first[0].cells) == len(header.cells):
            first = first[:1]
        for title in (*top.skipped, *titles):
            file.metadata.put_aside(title.line, title.cells)
        widths = widths_of(routes, header, first)
        limits.check_cells(max(widths.values()), top.line_at(start))
        table = Table(header.cells if header else None, routes, widths, self.options.detect_totals)
        at, line = len(top.text[:start].encode()), top.line_at(start)
        if header and (at, line) == (second, 2) and table.width == len(header.cells):
            self.known[data[:second]] = (separator, table)
        return separator, table, at, line

    def _headed(self, top: _Top) -> tuple[str, Record | None, list[Record], int]:
        best: tuple[tuple[bool, int, bool], int, str] | None = None
        for at in top.line_starts():
            for separator in top.separators:
                cells, _ = record_at(top.text, at, separator)
                score = (*likeness(cells, self.sought), len(cells) > 1 and not self.sought)
                if any(map(str.strip, cells)) and (best is None or score > best[0]):
                    best = (score, at, separator)
            if best and best[0][0]:
                break
        if best is None:
            raise DataError("the file is empty." if top.complete else "it starts with too many empty lines.")
        score, at, separator = best
        if not score[1] and self.sought:
            separator = top.announced or separator_of(top.text[top.start :], top.separators)
        cells, end = record_at(top.text, at, separator)
        starts = (start for start in top.line_starts() if start < at)
        lines = ((start, _LINE_END.split(top.text[start:at], 1)[0]) for start in starts) if at else ()
        titles = [Record(top.line_at(start), record_at(text, 0, separator)[0]) for start, text in lines]
        return separator, Record(top.line_at(at), cells), [title for title in titles if title.filled], end

    def _headless(self, top: _Top) -> tuple[str, Record | None, list[Record], int]:
        routes = routes_of(self.items, None)

        def fits(record: Record) -> bool:
            return any(_fits(route, record) for route in routes)

        fitting = {each: sum(map(fits, islice(top.records(top.start, each), 100))) for each in top.separators}
        best = [each for each, count in fitting.items() if count == max(fitting.values())]
        separator = self.options.separator if self.options.separator in best else None
        separator = separator or (separator_of(top.text[top.start :], best) if len(best) > 1 else best[0])
        width = max(max(route.used) for route in routes) + 1
        titles, start = [], top.start
        for record in islice(top.records(top.start, separator), limits.MAX_TITLE_LINES):
            marked = any(route.mark and route.mark.on(record.cells) for route in routes)
            if record.filled and (marked or not is_title_or_footer(record, width, apart=True)):
                break
            if record.filled:
                titles.append(record)
            start = record_at(top.text, start, separator)[1]
        if titles and start == len(top.text):
            titles, start = [], top.start  # nothing but prose is not a file with no rows
        return separator, None, titles, start

    def parse(self, chunks: Sequence[CsvChunk]) -> Parsed:
        parsed = Parsed(malformed=[record for chunk in chunks for record in chunk.malformed])
        alike = groupby((chunk for chunk in chunks if chunk.size), lambda chunk: (chunk.separator, chunk.table))
        for (separator, table), group in alike:
            _parse_alike(list(group), separator, table, parsed)
        return parsed


def _fits(route: Route, record: Record) -> bool:
    return len(record.cells) > max(route.used) and (not route.mark or route.mark.on(record.cells))


def _unclosed(scan: Scan, at: int, first_line: int) -> DataError:
    opening = int(scan.flips[max(0, (int(np.searchsorted(scan.flips, at, "right")) - 1) & ~1)])
    return DataError(
        "starts with a quote that is never closed",
        first_line + int(scan.lines_before(opening)),
        value=scan.data[opening : opening + 40].splitlines()[0].decode(errors="replace")[1:],
        advice="Close it, and double any quote inside the cell.",
    )


def _record(scan: Scan, at: int, line: int) -> Record:
    text = decoded(scan.data[scan.bounds.item(at) : scan.bounds.item(at + 1)], line)
    cells, _ = record_at(text, 0, chr(scan.separator))
    return Record(line, cells, text=text.rstrip("\r\n"), finished=text.endswith(("\n", "\r")))


def _backwards(scan: Scan, first_line: int) -> Iterator[Record]:
    for at in reversed(range(len(scan.bounds) - 1)):
        yield _record(scan, at, first_line + int(scan.lines_before(scan.bounds[at])))


def _cells(data: Any, separator: str, width: int) -> list[Array]:
    names = [str(at) for at in range(width)]
    # Left to cut its own blocks, pyarrow miscounts cells that hold line ends. It also drops a BOM that starts them.
    bom = bytes(memoryview(data)[:3]) == b"\xef\xbb\xbf"
    # One check of all the bytes as UTF-8 is five times as quick as pyarrow's check of each cell.
    from_bytes(np.frombuffer(data, np.uint8), np.array([0, len(data)])).validate(full=True)
    types = dict.fromkeys(names, pa.string())
    table = pcsv.read_csv(
        pa.BufferReader(b"\n" + bytes(data) if bom else data),
        pcsv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
        pcsv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pcsv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False),
    )
    return [whole(column) for column in table.columns]


def _parse_alike(chunks: Sequence[CsvChunk], separator: str, table: Table, parsed: Parsed) -> None:
    data = chunks[0].data if len(chunks) == 1 else b"".join(chunk.data for chunk in chunks)
    by_number = {chunk.file.number: chunk.file for chunk in chunks}
    counts = [chunk.line_count for chunk in chunks]
    # The file and the line number of every line in `data`.
    files = np.repeat(np.array([chunk.file.number for chunk in chunks], np.int32), counts)
    lines = np.arange(len(files)) + np.repeat([p.first_line for p in chunks] - (np.cumsum(counts) - counts), counts)
    if all(chunk.tidy for chunk in chunks):
        try:
            cells = _cells(data, separator, table.width)
        except pa.ArrowInvalid:
            pass  # some record has another number of cells
        else:
            if len(cells[0]) == len(lines):
                table.select(Grid(cells, files, lines), by_number, parsed)
                return
    _parse_record_by_record(Scan(bytes(data), separator), files, lines, table, by_number, parsed)


def _parse_record_by_record(
    scan: Scan, files: Ints, lines: Ints, table: Table, by_number: dict[int, SourceFile], parsed: Parsed
) -> None:
    """For data with empty lines, line ends in cells, or malformed records. The others are still parsed in bulk."""
    bounds, widths = scan.bounds, scan.widths()
    firsts = scan.lines_before(bounds)
    files, lines = files[firsts[:-1]], lines[firsts[:-1]]
    left = ~np.isin(scan.view[bounds[:-1]], (10, 13))
    for stray, at in zip(
        scan.strays.tolist(), (np.searchsorted(bounds, scan.strays, "right") - 1).tolist(), strict=True
    ):
        if firsts[at + 1] - firsts[at] > 1:
            raise _unclosed(scan, stray, int(lines[at] - firsts[at]))
        if left[at]:
            cause = "a quoted cell has text after its closing quote. Double any quote inside the cell"
            table.is_row(_record(scan, at, int(lines[at])), by_number[int(files[at])], parsed, cause)
            left[at] = False
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(scan.data)]
    each = pa.Array.from_buffers(pa.binary(), len(widths), buffers)
    for width in set(table.widths.values()):
        if (rows := left & (widths == width)).any():
            try:
                cells = _cells(text_bytes(each.filter(rows))[0], chr(scan.separator), width)
            except pa.ArrowInvalid:
                for at in np.flatnonzero(rows).tolist():
                    _record(scan, at, int(lines[at]))  # raises at the first that is not UTF-8
                raise
            table.select(Grid(cells, files[rows], lines[rows]), by_number, parsed)
            left &= ~rows
    for at in np.flatnonzero(left).tolist():
        table.is_row(_record(scan, at, int(lines[at])), by_number[int(files[at])], parsed)
