"""Fixed-width text. Positions count characters, and the spaces that pad a cell are no part of its value."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Annotated, ClassVar

from pydantic import Field

from filedge.definition.items import NUMBERS, Cell, Item
from filedge.definition.yaml.document import Flaw
from filedge.errors import DataError, quoted
from filedge.libraries import Array, Mask, np, pa, pc
from filedge.readers import limits
from filedge.readers.encoding import count_lines, decoded
from filedge.readers.protocol import (
    TABLE_OPTIONS,
    Chunk,
    Items,
    MalformedRecord,
    Parsed,
    Remark,
    SniffedStructure,
    SourceFile,
    Trailer,
    cells_of,
    read_columns,
)
from filedge.readers.sniff.fixed_width import looks_fixed, sniff_lines
from filedge.readers.tabular.header import folded, marks_of
from filedge.readers.tabular.labels import TOTALS_START
from filedge.readers.tabular.last_lines import footer_of
from filedge.readers.tabular.non_data_lines import Record, looks_like_totals
from filedge.readers.text import TextFormat
from filedge.rows.arrays import mask, present, text_bytes, without
from filedge.rows.batch import Batch


class FixedWidth(TextFormat):
    """Lines whose cells stand at fixed places. Every column gives its `start` and `width`."""

    extensions: ClassVar = (".txt", ".dat", ".fwf", ".prn")
    understands: ClassVar = frozenset({"source", "start", "width", "match", *TABLE_OPTIONS})

    skip_lines: Annotated[int, Field(ge=0, le=limits.MAX_TITLE_LINES)] = 0
    """Lines to set aside at the top. A header line with the columns' names, and all above it, is found without this."""
    detect_totals: bool = True
    """Refuse a line that looks like an undeclared total."""

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        return looks_fixed(head.decode(errors="replace"))

    def flaws(self, item: Item) -> Iterator[Flaw]:
        yield from super().flaws(item)
        for key, cell in cells_of(item):
            if cell.start is None or cell.width is None:
                yield Flaw(key, "in a fixed-width file every cell needs its start and width.")
        if item.totals and item.totals.label == "":
            yield Flaw(("totals", "label"), "in a fixed-width file the totals line needs a label or a match.")

    def reader(self, items: Items) -> FixedReader:
        return FixedReader(self, items)

    def sniff(self, file: SourceFile) -> SniffedStructure:
        data, last = next(self.blocks(file))
        return sniff_lines(re.split(r"\r\n?|\n", decoded(data if last else data[: data.rfind(b"\n")], 1)))


class FixedChunk(Chunk, frozen=True):
    data: bytes  # each line ends with LF
    first_line: int
    usual: Mapping[str, int]  # by item, the length of its first lines, where they all have one
    torn: bool  # the last line had no line end


def _span(cell: Cell) -> slice:
    assert cell.start and cell.width
    return slice(cell.start - 1, cell.start - 1 + cell.width)


def _words(line: str, number: int) -> Record:
    return Record(number, re.split(r"\s{2,}", line.strip()))


def _is_marked(item: Item, line: str) -> bool:
    return item.match is None or line[_span(item.match)].strip().lower() in marks_of(item.match)


def _is_trailer(item: Item, line: str) -> bool:
    if item.totals and item.totals.match:
        return line[_span(item.totals.match)].strip().lower() in marks_of(item.totals.match)
    return bool(item.totals and line.lstrip().lower().startswith(str(item.totals.label).lower()))


class FixedReader:
    def __init__(self, options: FixedWidth, items: Items) -> None:
        self.options, self.items = options, items

    def split(self, file: SourceFile) -> Iterator[FixedChunk]:
        rest, line, usual = b"", 1, None
        for block, last in self.options.blocks(file):
            data = rest + block
            end = len(data) if last else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            data, rest = data[:end].replace(b"\r\n", b"\n").replace(b"\r", b"\n"), data[end:]
            if len(rest) > limits.MAX_RECORD_BYTES:
                raise limits.too_long(line + count_lines(data))
            if last and line == 1 and not data.strip():
                raise DataError("the file is empty")
            torn = bool(data) and not data.endswith(b"\n")
            data += b"\n" * torn
            if usual is None and data:
                top = data.split(b"\n", limits.MAX_TITLE_LINES + 100)[:-1]
                skipped, usual = self._top([each.decode(errors="replace") for each in top], file)
                data, line = data[sum(map(len, top[:skipped])) + skipped :], line + skipped
            count = count_lines(data)
            if last and (kept := self._without_footer(data, line + count, usual or {}, file)) < len(data):
                data, torn = data[:kept], False
            yield FixedChunk(file, len(data), data, line, usual or {}, torn)
            line += count

    def _is_header(self, line: str) -> bool:
        cells = [(name, cell) for item in self.items.values() for name, cell in read_columns(item).items()]
        return (
            sum(folded(cell.source or name) in folded(line) for name, cell in cells) * 2 > len(cells)
            and not any(line[_span(cell)].strip()[:1].isdigit() for _, cell in cells)
            and any(folded(line[_span(cell)]) == folded(cell.source or name) for name, cell in cells)
        )

    def _top(self, lines: list[str], file: SourceFile) -> tuple[int, dict[str, int]]:
        """How many lines come before the first record, and the items' usual lengths."""
        start = max(
            self.options.skip_lines, next((at + 1 for at, line in enumerate(lines[:30]) if self._is_header(line)), 0)
        )
        while start < len(lines) and re.fullmatch(r"[\s=+|_-]*|# .*", lines[start]):
            start += 1
        for title in (_words(line, at) for at, line in enumerate(lines[:start], 1) if line.strip()):
            file.metadata.add_remark(Remark(list(self.items), title.line, title.cells, is_last=False))
        usual = {}
        for name, item in self.items.items():
            own = (
                line
                for line in lines[start:]
                if line.strip() and _is_marked(item, line) and not _is_trailer(item, line)
            )
            lengths = Counter(map(len, islice(own, 100)))
            if (common := lengths.most_common(1)) and common[0][1] >= max(2, 0.8 * lengths.total() - 1):
                usual[name] = common[0][0]
        return min(start, len(lines)), usual

    def _without_footer(self, data: bytes, end_line: int, usual: Mapping[str, int], file: SourceFile) -> int:
        lines = data.rsplit(b"\n", 60)[:-1]
        texts = {
            end_line - len(lines) + at: line.decode(errors="replace")
            for at, line in enumerate(lines)
            if at or len(lines) < 60
        }

        def is_record(record: Record) -> bool:
            text = texts[record.line]
            marked = any(
                (item.match and _is_marked(item, text)) or _is_trailer(item, text) for item in self.items.values()
            )
            return bool(record.filled) and (marked or len(text) in usual.values() or looks_like_totals(record.filled))

        tail: list[Record] = []
        for record in (_words(text, number) for number, text in reversed(texts.items())):
            if is_record(record):
                break
            tail.append(record)
        width = max(len(item.columns) for item in self.items.values())
        _, footer = footer_of(tail, width, lambda record: False)
        for record in (record for record in footer if record.filled):
            file.metadata.add_remark(Remark(list(self.items), record.line, record.cells, is_last=True))
        return len(data) - sum(len(line) + 1 for line in lines[len(lines) - len(footer) :])

    def parse(self, chunks: Sequence[FixedChunk]) -> Parsed:
        parsed = Parsed()
        for chunk in chunks:
            if chunk.data:
                _Lines(chunk, self.options.detect_totals, parsed).read(self.items)
        return parsed


class _Lines:
    def __init__(self, chunk: FixedChunk, detect_totals: bool, parsed: Parsed) -> None:
        self.chunk, self.detect_totals, self.parsed = chunk, detect_totals, parsed
        self.lines = pc.split_pattern(pa.array([decoded(chunk.data[:-1], chunk.first_line)]), "\n").flatten()
        self.lengths = pc.utf8_length(self.lines).to_numpy()
        # Cutting by characters walks each line from its start. Before the first wide one, bytes will do.
        data, offsets = text_bytes(self.lines)
        wide = np.flatnonzero(data > 127) if not chunk.data.isascii() else np.arange(0)
        self.narrow = (wide - offsets[np.searchsorted(offsets, wide, "right") - 1]).min(initial=1 << 31)

    def cell(self, span: slice) -> Array:
        if span.stop <= self.narrow:
            text = pc.binary_slice(self.lines.view(pa.binary()), span.start, span.stop).view(pa.string())
        else:
            text = pc.utf8_slice_codeunits(self.lines, span.start, span.stop)
        text = pc.ascii_trim(text, " ")
        return without(text, np.diff(text_bytes(text)[1]) == 0)

    def marked(self, cell: Cell, values: frozenset[str]) -> Mask:
        return mask(pc.is_in(pc.utf8_lower(self.cell(_span(cell)).fill_null("")), pa.array(values)))

    def each(self, rows: Mask) -> Iterator[tuple[int, str]]:
        return zip(np.flatnonzero(rows).tolist(), self.lines.filter(rows).to_pylist(), strict=True)

    def reject(self, rows: Mask, item: str, cause: str) -> None:
        file, first = self.chunk.file.number, self.chunk.first_line
        self.parsed.malformed += [MalformedRecord(file, first + at, item, cause, text) for at, text in self.each(rows)]

    def read(self, items: Items) -> None:
        left = (self.lengths > 0) & ~mask(pc.utf8_is_space(self.lines))
        left &= ~np.logical_or.reduce([self._trailers(name, item) for name, item in items.items()])
        chosen = {n: left & self.marked(i.match, marks_of(i.match)) if i.match else left for n, i in items.items()}
        self.reject(
            left & ~np.logical_or.reduce(list(chosen.values())), next(iter(items)), "no item's match fits this line"
        )
        for name, item in items.items():
            self._rows(name, item, chosen[name].copy())

    def _trailers(self, name: str, item: Item) -> Mask:
        if not (totals := item.totals):
            return np.zeros(len(self.lines), bool)
        if totals.match:
            rows = self.marked(totals.match, marks_of(totals.match))
        else:
            rows = mask(pc.starts_with(pc.utf8_ltrim_whitespace(self.lines), totals.label, ignore_case=True))
        for at, text in self.each(rows):
            sums = {each: text[_span(cell or item.columns[each])] for each, cell in totals.sums.items()}
            count = text[_span(totals.count)] if totals.count else None
            self.chunk.file.metadata.trailers.append(Trailer(name, self.chunk.first_line + at, count, sums))
            self.chunk.file.metadata.set_aside.append(self.chunk.first_line + at)
        return rows

    def _rows(self, name: str, item: Item, rows: Mask) -> None:
        chunk, spans = self.chunk, {each: _span(column) for each, column in read_columns(item).items()}
        columns = {each: self.cell(span) for each, span in spans.items()}
        if self.detect_totals and not item.match:
            for at, text in self.each(rows & mask(pc.match_substring_regex(self.lines, TOTALS_START))):
                if looks_like_totals(words := _words(text, at).filled):
                    cause = f"this looks like a totals line ({quoted(words[0])}). Declare it under items.{name}.totals"
                    cells = {"": words[0]} | {each: text[span] for each, span in spans.items()}
                    self.parsed.malformed.append(
                        MalformedRecord(chunk.file.number, chunk.first_line + at, name, cause, text, cells)
                    )
                    rows[at] = False
        end, usual = max(span.stop for span in spans.values()), chunk.usual.get(name)
        # Editors strip trailing spaces, so a short line is wrong only where it has lost part of a value.
        short = np.zeros(len(rows), bool)
        short[-1] = chunk.torn and self.lengths[-1] < min(end, usual or 0)
        for each, span in spans.items():
            inside = rows & (self.lengths > span.start) & (self.lengths < span.stop) & present(columns[each])
            if item.columns[each].type in NUMBERS and inside.any():
                padded = mask(
                    pc.match_substring_regex(pc.utf8_slice_codeunits(self.lines, span.start, span.stop), "^( |0[0-9])")
                )
                short |= inside & (padded | item.columns[each].implied_decimals | ((usual or 0) >= span.stop))
        self.reject(rows & short, name, "this line ends in the middle of its cells. It may be cut short")
        rows &= ~short
        if (longer := rows & (self.lengths > end)).any():
            reach = pc.utf8_length(pc.utf8_rtrim_whitespace(self.lines)).to_numpy()
            shifted = longer & (reach > max(usual, end) if usual else False)
            self.reject(shifted, name, "this line is longer than the others, so its cells may have shifted")
            rows &= ~shifted
            if (rows & (reach > end)).any():
                chunk.file.metadata.new_columns[f"characters from {end + 1} on"] = None
        batch = Batch(columns, np.full(len(rows), chunk.file.number, np.int32), np.arange(len(rows)) + chunk.first_line)
        self.parsed.batches.append((name, batch if rows.all() else batch.take(np.flatnonzero(rows))))
