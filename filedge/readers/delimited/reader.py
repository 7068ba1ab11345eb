"""Finding a file's table, and splitting its records into chunks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, islice, starmap, takewhile

from filedge.errors import DataError
from filedge.libraries import np
from filedge.readers import limits
from filedge.readers.delimited.dialect import Dialect, standard_blocks
from filedge.readers.delimited.options import Delimited
from filedge.readers.delimited.parsing import DelimitedChunk, backwards, parse_alike, unclosed
from filedge.readers.delimited.top import LINE_END, Top
from filedge.readers.encoding import count_lines
from filedge.readers.protocol import Items, MalformedRecord, Parsed, Remark, SourceFile
from filedge.readers.sniff.table import separator_of
from filedge.readers.tabular.header import Route, find_header, names_sought, refuse_rows_above, routes_of
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, leading, may_lead
from filedge.readers.tabular.quoting import Scan, record_at
from filedge.readers.tabular.table import Table, dates_in, widths_of


class DelimitedReader:
    def __init__(self, options: Delimited, items: Items) -> None:
        self.options, self.items = options, items
        self.sought = names_sought(items) if options.header else {}
        self.known: dict[bytes, tuple[str, Table]] = {}  # by header line: a partner's files mostly start alike

    def split(self, file: SourceFile) -> Iterator[DelimitedChunk]:
        table, rest, line, separator = None, b"", 1, ","
        dialect, blocks = standard_blocks(self.options.blocks(file), self.options, self.known)
        for block, last in blocks:
            if table is None:
                separator, table, start, line = self._layout(block, last, file, dialect)
                file.metadata.dialect["separator"] = dialect.separator if dialect else separator
                file.metadata.dialect |= {key: str(value) for key, value in dialect.options.items()} if dialect else {}
                file.metadata.context += table.folded_header
                file.metadata.fully_read = True
                file.metadata.presumes_point = separator in ",\t"
                file.metadata.new_columns.update(table.new_columns)
                block = block[start:]
            data = rest + block
            scan = Scan(data, separator)
            end = len(data) if last else scan.last_end()
            if scan.unclosed is not None and (last or len(data) - end > limits.MAX_RECORD_BYTES):
                raise unclosed(scan, int(scan.strays[0]) if len(scan.strays) else scan.unclosed, line)
            if len(data) > limits.MAX_RECORD_BYTES and np.diff(scan.bounds).max() > limits.MAX_RECORD_BYTES:
                raise limits.too_long(line + int(scan.lines_before(scan.bounds[np.diff(scan.bounds).argmax()])))
            rest = data[end:]
            malformed: list[MalformedRecord] = []
            if last:
                footer, malformed = table.peel(backwards(scan, line), file)
                if footer:
                    end = int(scan.line_ends[footer[0].line - line - 1]) + 1 if footer[0].line > line else 0
                if end and data[end - 1] != 10:
                    data, end = data[:end] + b"\n", end + 1  # so that the next file's rows can follow
            count, tidy = count_lines(data, end), not (scan.strays < end).any() and not len(scan.unopened)
            yield DelimitedChunk(file, end, memoryview(data)[:end], line, count, tidy, separator, table, malformed)
            line += count

    def _layout(
        self, data: bytes, last: bool, file: SourceFile, dialect: Dialect | None
    ) -> tuple[str, Table, int, int]:
        """The separator, the table, and the byte and line at which its rows start."""
        second = data.find(b"\n") + 1
        if known := self.known.get(data[:second]):
            row = data[second : data.find(b"\n", second) + 1].decode(errors="replace")
            cells, _ = record_at(row, 0, known[0])
            if len(cells) == known[1].width and not may_lead(Record(2, cells)):
                return *known, second, 2
        top = Top(data, last, self.options, dialect)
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
            file.metadata.add_remark(Remark(list(self.items), title.line, title.cells, is_last=False))
        widths = widths_of(routes, header, [record for record in first if not record.is_a_rule])
        limits.check_cells(max(widths.values()), top.line_at(start))
        table = Table(
            header.cells if header else None,
            routes,
            widths,
            self.options.detect_totals,
            dates_in(first),
            self.options.short_rows,
            not self.options.quote,
        )
        at, line = len(top.text[:start].encode()), top.line_at(start)
        if header and (at, line) == (second, 2) and table.width == len(header.cells):
            self.known[data[:second]] = (separator, table)
        return separator, table, at, line

    def _headed(self, top: Top) -> tuple[str, Record | None, list[Record], int]:
        def readings(line: int, at: int) -> Iterator[tuple[Record, Record, tuple[str, int]]]:
            for separator in top.separators:
                cells, end = record_at(top.text, at, separator)
                below = Record(line + len(LINE_END.findall(top.text, at, end)), record_at(top.text, end, separator)[0])
                yield Record(line, cells), below, (separator, at)

        places = starmap(readings, enumerate(top.line_starts(), top.line_at(top.start)))
        if (found := find_header(places, self.sought)) is None:
            raise DataError("the file is empty." if top.complete else "it starts with too many empty lines.")
        likeness, header, (separator, at) = found
        if not likeness.names and self.sought:
            separator = top.announced or separator_of(top.text[top.start :], top.separators)
            header = Record(header.line, record_at(top.text, at, separator)[0])
        end = record_at(top.text, at, separator)[1]
        end = record_at(top.text, end, separator)[1] if header.upper_line else end
        starts = takewhile(at.__gt__, top.line_starts())
        lines = ((start, LINE_END.split(top.text[start:at], 1)[0]) for start in starts)
        titles = [Record(top.line_at(start), record_at(text, 0, separator)[0]) for start, text in lines]
        return separator, header, [title for title in titles if title.filled], end

    def _headless(self, top: Top) -> tuple[str, Record | None, list[Record], int]:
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

    def parse(self, chunks: Sequence[DelimitedChunk]) -> Parsed:
        parsed = Parsed(malformed=[record for chunk in chunks for record in chunk.malformed])
        alike = groupby((chunk for chunk in chunks if chunk.size), lambda chunk: (chunk.separator, chunk.table))
        for (separator, table), group in alike:
            parse_alike(list(group), separator, table, parsed)
        return parsed


def _fits(route: Route, record: Record) -> bool:
    return len(record.cells) > max(route.used) and (not route.mark or route.mark.on(record.cells))
