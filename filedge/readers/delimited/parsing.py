"""From chunks of whole records to cells: in bulk where all are well formed, and else one by one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from filedge.errors import DataError, Fixable
from filedge.libraries import Array, Ints, np, pa, pcsv
from filedge.readers.encoding import decoded
from filedge.readers.protocol import Chunk, MalformedRecord, Parsed, SourceFile
from filedge.readers.tabular.non_data_lines import Record, is_value
from filedge.readers.tabular.quoting import Scan, record_at
from filedge.readers.tabular.table import Grid, Table
from filedge.rows.arrays import from_bytes, text_bytes, whole

_IF_TEXT = "Double each quote inside a cell or, if the file's quotes are all text, set source.quote to none."
_STRAY = Fixable("a quoted cell has text after its closing quote", _IF_TEXT)
_UNOPENED = Fixable("a quoted cell starts in the middle of another, as if a separator were lost", _IF_TEXT)


class DelimitedChunk(Chunk, frozen=True):
    data: bytes | memoryview
    first_line: int
    line_count: int
    tidy: bool  # no quote has stray text after it
    separator: str
    table: Table
    malformed: Sequence[MalformedRecord] = ()


def unclosed(scan: Scan, at: int, first_line: int) -> DataError:
    opening = int(scan.flips[max(0, (int(np.searchsorted(scan.flips, at, "right")) - 1) & ~1)])
    return DataError(
        "starts with a quote that is never closed",
        first_line + int(scan.lines_before(opening)),
        value=scan.data[opening : opening + 40].splitlines()[0].decode(errors="replace")[1:],
        advice=f"Close it. {_IF_TEXT}",
    )


def _record(scan: Scan, at: int, line: int) -> Record:
    text = decoded(scan.data[scan.bounds.item(at) : scan.bounds.item(at + 1)], line)
    cells, _ = record_at(text, 0, chr(scan.separator))
    return Record(line, cells, text=text.rstrip("\r\n"), finished=text.endswith(("\n", "\r")))


def backwards(scan: Scan, first_line: int) -> Iterator[Record]:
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


def parse_alike(chunks: Sequence[DelimitedChunk], separator: str, table: Table, parsed: Parsed) -> None:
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
    for offsets, cause in ((scan.strays, _STRAY), (scan.unopened, _UNOPENED)):
        for offset, at in zip(offsets.tolist(), (np.searchsorted(bounds, offsets, "right") - 1).tolist(), strict=True):
            if cause is _STRAY and firsts[at + 1] - firsts[at] > 1:
                raise unclosed(scan, offset, int(lines[at] - firsts[at]))
            if left[at]:
                table.is_row(_record(scan, at, int(lines[at])), by_number[int(files[at])], parsed, cause)
                left[at] = False
    _refuse_swallowed_rows(scan, np.diff(firsts), lines, table)
    buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(scan.data)]
    each = pa.Array.from_buffers(pa.binary(), len(widths), buffers)
    shorter = np.unique(widths[left & (widths < table.width)]).tolist() if table.short_rows else []
    for width in {*table.widths.values(), *shorter}:
        if (rows := left & (widths == width)).any():
            try:
                cells = _cells(text_bytes(each.filter(rows))[0], chr(scan.separator), width)
            except pa.ArrowInvalid:
                for at in np.flatnonzero(rows).tolist():
                    _record(scan, at, int(lines[at]))  # raises at the first that is not UTF-8
                raise
            cells += [pa.nulls(len(cells[0]), pa.string())] * (table.width - width if table.short_rows else 0)
            table.select(Grid(cells, files[rows], lines[rows]), by_number, parsed)
            left &= ~rows
    for at in np.flatnonzero(left).tolist():
        table.is_row(_record(scan, at, int(lines[at])), by_number[int(files[at])], parsed)


def _refuse_swallowed_rows(scan: Scan, heights: Ints, lines: Ints, table: Table) -> None:
    """Two stray quotes make one record of several lines, each with a row's cells and its values in the same places."""
    if not table.doubts_quotes or table.width < 3 or not (heights > 1).any():
        return
    separators = np.diff(np.flatnonzero(scan.view == scan.separator).searchsorted(scan.bounds))
    for at in np.flatnonzero((heights > 1) & (separators == heights * (table.width - 1))).tolist():
        text = scan.data[scan.bounds[at] : scan.bounds[at + 1]].decode(errors="replace").replace('"', "")
        patterns = {tuple(map(is_value, line.split(chr(scan.separator)))) for line in text.splitlines()}
        if len(patterns) == 1 and any(patterns.pop()):
            advice = "If those quotes are text, set source.quote to none. If it is one cell, set it to double."
            raise DataError("a quoted cell runs on over lines that each look like a row", int(lines[at]), advice=advice)
