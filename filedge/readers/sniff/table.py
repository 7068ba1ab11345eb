"""The structure of a sample table, with no names to look for: its separator, its header and its record types."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from typing import Any

from filedge.errors import DataError
from filedge.readers.limits import check_cells
from filedge.readers.protocol import SniffedStructure
from filedge.readers.sniff.header import header_of
from filedge.readers.tabular.header import folded
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, may_lead
from filedge.readers.tabular.quoting import records


def separator_of(text: str, candidates: Sequence[str]) -> str:
    """The one that gives the longest run of records with one number of cells."""

    def score(separator: str) -> tuple[bool, int, bool, int]:
        rows = [cells for _, cells in islice(records(text, separator), 300) if any(map(str.strip, cells))]
        runs = [(len(list(run)), width) for width, run in groupby(map(len, rows)) if width > 1]
        length, width = max(runs, default=(0, 0))
        wide = [at for at, cells in enumerate(rows) if len(cells) > 1]
        # A separator that only a few late rows have is text, in a file of one column.
        if not wide or len(wide) * 2 <= len(rows) - wide[0] - (wide[0] == 0) or (wide[0] and len(wide) < 2):
            return False, 0, False, 0
        table = [cells for cells in rows if len(cells) == width]
        quotes_close = sum(cell.startswith('"') or cell.endswith('"') for cells in table for cell in cells) < len(table)
        # Commas that all stand between digits may be decimal marks.
        parts = separator != "," or any(
            not (a[-1:].isdigit() and b[:1].isdigit()) for cells in table for a, b in pairwise(cells)
        )
        typed = len(wide) if _record_types([Record(0, cells) for cells in rows]) else 0
        return quotes_close, max(length, typed), parts, width

    scores = {separator: score(separator) for separator in candidates}
    best = max(candidates, key=scores.__getitem__)
    if best == "," and re.match(r"[^,\d\r\n]+(\s+-?[\d.]+(,\d+)?)+\s*\Z", text[:4096].rstrip(",-")) and "," in text:
        return ";"  # one named column of numbers with a decimal comma
    return best


def _record_types(rows: Sequence[Record]) -> dict[str, int]:
    """Codes in the first cell (H, D, T) that decide a record's number of cells, with that number."""
    widths: dict[str, Counter[int]] = {}
    for row in rows:
        widths.setdefault(row.cells[0].strip(), Counter())[len(row.cells)] += 1
    codes = all(re.fullmatch(r"[A-Z0-9]{1,3}|HEADER|DETAIL|TRAILER|FOOTER", code) for code in widths)
    if not (codes and 1 < len(widths) <= 8 and all(len(counts) == 1 for counts in widths.values())):
        return {}
    found = {code: next(iter(counts)) for code, counts in widths.items()}
    repeats = any(counts.total() > 1 for counts in widths.values()) or found.keys() <= RECORD_NAMES.keys()
    return found if repeats and len(set(found.values())) > 1 and min(found.values()) > 1 else {}


RECORD_NAMES = {
    **dict.fromkeys(("H", "HDR", "HEADER"), "header"),
    **dict.fromkeys(("D", "DTL", "DET", "DETAIL"), "detail"),
    **dict.fromkeys(("T", "TRL", "TLR", "TRAILER", "F", "FOOTER"), "trailer"),
}


def _by_position(first: int, last: int) -> dict[str, Any]:
    return {f"column {at}": {"position": at} for at in range(first, last + 1)}


def sniff_table(top: Sequence[Record], has_header: bool | None) -> SniffedStructure:
    """`top` is the first records. `has_header` is the user's word, if they gave one."""
    rows = [record for record in top if record.filled]
    if not rows:
        raise DataError("the file is empty")
    counts = Counter(len(row.cells) for row in rows if len(row.cells) > 1 and len(row.filled) > 1)
    width = max(counts, key=lambda each: (counts[each], each), default=len(rows[0].cells))
    check_cells(width, rows[0].line)
    if not has_header and (types := _record_types(rows)):
        items = {
            RECORD_NAMES.get(code, f"record {code}"): {
                "match": {"position": 1, "equals": code},
                "columns": _by_position(2, cells),
            }
            for code, cells in types.items()
        }
        return SniffedStructure(
            items, {"header": False}, [f"The first cell marks {len(types)} record types: {', '.join(types)}."]
        )
    units = {row.line for above, row in pairwise(rows) if may_lead(row) and len(above.filled) >= len(row.filled)}
    rows = [row for row in rows if row.line not in units]
    header, proven = header_of(rows, width) if has_header is not False else (None, False)
    if has_header and header is None:
        header = next((row for row in rows if not is_title_or_footer(row, width, apart=True)), rows[0])
    body = [row for row in rows if (header is None or row.line > header.line) and len(row.cells) == width]
    filled = {at for row in body for at, cell in enumerate(row.cells) if cell.strip()}
    if header is None:
        note = "No row looks like a header, so columns are taken by position. Give them names."
        return SniffedStructure(
            {"": {"columns": _by_position(1, max(filled, default=0) + 1)}}, {"header": False}, [note]
        )
    columns: dict[str, Any] = {}
    times = Counter(cell.strip() for cell in header.cells)
    for at, cell in enumerate(header.cells):
        name = cell.strip()
        if folded(name) or at in filled:
            where = {"source": name} if name else {}
            label = name or f"column {at + 1}"
            while label in columns:
                label += "_"
            columns[label] = where | ({"position": at + 1} if times[name] > 1 or not name else {})
    notes = (
        [] if proven or has_header else [f"Line {header.line} is taken as the header. No number or date confirms it."]
    )
    return SniffedStructure({"": {"columns": columns}}, {}, notes)
