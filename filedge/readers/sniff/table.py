"""The structure of a sample table, with no names to look for: its separator, its header and its record types."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from typing import Any

from filedge.errors import DataError
from filedge.readers.limits import check_cells
from filedge.readers.protocol import SniffedStructure
from filedge.readers.tabular.header import folded
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, is_value, kind_of, may_lead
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


def _is_series(cells: Sequence[str]) -> bool:
    """Years, months or a count as the names of columns: 2030, 2031, 2032."""
    numbers = [int(digits) for cell in cells if (digits := re.sub(r"\D", "", cell)[:18])]
    steps = {b - a for a, b in pairwise(numbers)}
    years = all(re.match(r"(19|20)\d\d(-\d\d)?$", cell.strip()) for cell in cells)
    return (years and bool(steps) and steps <= {1, -1, 5, 10, 89}) or (len(numbers) > 5 and steps == {1})


def _header_of(rows: Sequence[Record], width: int) -> tuple[Record | None, bool]:
    """The header, if there is one, and whether the rows below prove it."""
    values = [[is_value(cell) if cell.strip() else None for cell in row.cells[:width]] for row in rows[:160]]
    most = sorted(len(row.filled) for row in rows)[len(rows) // 2]
    best: tuple[tuple[int, int], Record] | None = None
    for at, row in enumerate(rows[:100]):
        numbers = [cell for cell, valued in zip(row.cells, values[at], strict=False) if valued]
        if len(row.filled) * 2 <= most or len(row.filled) > max(width, 1) + 2 or len(row.cells) < min(width, most):
            continue
        # Dates as the names of columns of numbers.
        under = (
            [kind_of(b) for a, b in zip(row.cells, rows[at + 1].cells, strict=False) if is_value(a)]
            if numbers and rows[at + 1 :]
            else []
        )
        dated = (
            len(numbers) > 1 and set(map(kind_of, numbers)) == {"date"} and "number" in under and "date" not in under
        )
        series = bool(numbers) and (dated or _is_series(numbers))
        if numbers and not series and len(numbers) * 3 > len(row.filled):
            continue
        below = [each for each in values[at + 1 : at + 60] if len(each) == width]
        typed = [
            place
            for place in range(min(width, len(values[at])))
            if (column := [bool(each[place]) for each in below if each[place] is not None])
            and sum(column) >= 0.7 * len(column)
        ]
        proof = sum(values[at][place] is False for place in typed)
        if series and not any(_is_series([c for c in other.cells if is_value(c)]) for other in rows[at + 1 : at + 3]):
            proof += 1
        if numbers and not series and proof <= len(numbers):
            continue
        repeated = any(
            cell.strip() and cell == other
            for r in rows[at + 1 : 60]
            for cell, other in zip(row.cells, r.cells, strict=False)
        )
        first_full = not any(len(earlier.filled) >= len(row.filled) for earlier in rows[:at])
        if proof and (first_full or not any(values[i] == values[at + 1] for i in range(at)) or width < 3):
            score = (proof, len(row.filled))
        elif first_full and not typed and not repeated and best is None:
            score = (0, len(row.filled))
        else:
            continue
        if best is None or score > best[0]:
            best = (score, row)
    return (best[1], best[0][0] > 0) if best else (None, False)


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
    header, proven = _header_of(rows, width) if has_header is not False else (None, False)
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
