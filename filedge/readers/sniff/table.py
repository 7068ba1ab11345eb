"""The structure of a sample table, with no names to look for: its separator, its header and its record types."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from filedge.errors import DataError
from filedge.readers.limits import check_cells
from filedge.readers.protocol import SniffedStructure
from filedge.readers.sniff.header import header_of, with_other_row
from filedge.readers.tabular.header import folded
from filedge.readers.tabular.non_data_lines import Record, is_title_or_footer, is_value, may_lead
from filedge.readers.tabular.quoting import records

SCORED_RECORDS = 300  # enough to get past a title block
_DECIMAL_COMMA_COLUMN = re.compile(r"[^,\d\r\n]+(\s+-?[\d.]+(,\d+)?)+\s*\Z")


class _SeparatorScore(Struct, frozen=True, order=True):
    """How well a separator splits a sample. An earlier field outweighs all later ones."""

    quotes_close: bool = False
    splits_more_than_numbers: bool = False  # commas that all stand between digits may be decimal marks
    longest_run: int = 0
    width: int = 0


def separator_of(text: str, candidates: Sequence[str]) -> str:
    """The one that gives the longest run of records with one number of cells."""
    best = max(candidates, key=lambda separator: _score(text, separator))
    if best == "," and _DECIMAL_COMMA_COLUMN.match(text[:4096].rstrip(",-")) and "," in text:
        return ";"  # one named column of numbers with a decimal comma
    return best


def _score(text: str, separator: str) -> _SeparatorScore:
    rows = [cells for _, cells in islice(records(text, separator), SCORED_RECORDS) if any(map(str.strip, cells))]
    split = [at for at, cells in enumerate(rows) if len(cells) > 1]
    if _is_incidental(split, len(rows)):
        return _SeparatorScore()
    run, width = max((len(list(alike)), width) for width, alike in groupby(map(len, rows)) if width > 1)
    table = [cells for cells in rows if len(cells) == width]
    if _record_types([Record(0, cells) for cells in rows]):
        run = len(split)  # record types differ in width, and still make one table
    stray_quotes = sum(cell.startswith('"') or cell.endswith('"') for cells in table for cell in cells)
    only_numbers = separator == "," and all(map(_splits_only_digits, table))
    return _SeparatorScore(stray_quotes < len(table), not only_numbers, run, width)


def _is_incidental(split: Sequence[int], rows: int) -> bool:
    """A separator that only a few late rows have is text, in a file of one column. `split` is those rows."""
    if not split:
        return True
    first = split[0]
    is_lone = first > 0 and len(split) == 1
    return is_lone or len(split) * 2 <= rows - max(first, 1)


def _splits_only_digits(cells: Sequence[str]) -> bool:
    return all(left[-1:].isdigit() and right[:1].isdigit() for left, right in pairwise(cells))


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
    rows = [record for record in top if record.filled and not record.is_a_rule]
    if not rows:
        raise DataError("the file is empty")
    width = _usual_width(rows)
    check_cells(width, rows[0].line)
    if not has_header and (types := _record_types(rows)):
        return _by_record_type(types)
    rows = _without_unit_rows(rows)
    header, proven = header_of(rows, width) if has_header is not False else (None, False)
    if has_header and header is None:
        header = next((row for row in rows if not is_title_or_footer(row, width, apart=True)), rows[0])
    if header is None:
        columns = _by_position(1, max(_filled_columns(rows, width), default=0) + 1)
        note = "No row looks like a header, so columns are taken by position. Give them names."
        return SniffedStructure({"": {"columns": columns}}, {"header": False}, [note])
    header = with_other_row(header, rows, width) if proven else header
    columns = _by_name(header, _filled_columns([row for row in rows if row.line > header.line], width))
    note = f"Line {header.line} is taken as the header. No number or date confirms it."
    return SniffedStructure({"": {"columns": columns}}, {}, [] if proven or has_header else [note])


def is_running_text(top: Sequence[Record], found: SniffedStructure) -> bool:
    """Whether a sample has come out as one column, which neither a name nor its values speak for."""
    labels = [label for item in found.items.values() for label in item["columns"]]
    lines = [record.filled[0] for record in top if record.filled]
    if len(labels) > 1 or sum(map(is_value, lines)) * 2 >= len(lines):
        return False
    return found.source.get("header") is False or not re.fullmatch(
        r"\w[\w()/%#.-]*(?: [\w()/%#.-]+){0,3}(?<![a-z]{5}\.)", labels[0]
    )


def with_last_cells(top: Sequence[Record], *, declared: bool) -> list[Record] | None:
    """The records filled up to the header's width, if they all leave off their empty last cells."""
    records = [record for record in top if len(record.filled) > 1]
    header = max(records, key=lambda record: len(record.cells), default=None)
    if header is None or any(map(is_value, header.cells)):
        return None
    width, rows = len(header.cells), [row for row in records if row.line > header.line]
    while rows and is_title_or_footer(rows[-1], width, apart=True):
        rows.pop()
    short = [row for row in rows if len(row.cells) < width]
    if not declared and not (short and _only_lack_last_cells(rows, short)):
        return None
    return [replace(each, cells=[*each.cells, *[""] * (width - len(each.cells))]) for each in top]


def _only_lack_last_cells(rows: Sequence[Record], short: Sequence[Record]) -> bool:
    """A row that has lost a cell in its middle has its values out of place. One row that lacks a value may be cut."""
    fullest = [is_value(cell) if cell.strip() else None for cell in max(rows, key=lambda row: len(row.cells)).cells]
    pairs = (pair for row in short for pair in zip(row.cells, fullest, strict=False))
    is_aligned = all(is_value(cell) == kind for cell, kind in pairs if cell.strip() and kind is not None)
    is_habit = len(short) > 1 or not any(fullest[len(short[0].cells) :])
    return is_aligned and is_habit and all(row.cells[-1] for row in rows)


def _usual_width(rows: Sequence[Record]) -> int:
    """That with the most cells in all, since a block of titles may have more lines than a short table."""
    counts = Counter(len(row.cells) for row in rows if len(row.filled) > 1)
    return max(
        counts,
        key=lambda width: (counts[width] * width if counts[width] > 2 else counts[width], width),
        default=len(rows[0].cells),
    )


def _without_unit_rows(rows: Sequence[Record]) -> list[Record]:
    """A row of units or an opening balance would otherwise compete with the header above it."""
    units = {row.line for above, row in pairwise(rows) if may_lead(row) and len(above.filled) >= len(row.filled)}
    return [row for row in rows if row.line not in units]


def _filled_columns(rows: Sequence[Record], width: int) -> set[int]:
    return {at for row in rows if len(row.cells) == width for at, cell in enumerate(row.cells) if cell.strip()}


def _by_record_type(widths: dict[str, int]) -> SniffedStructure:
    items = {
        RECORD_NAMES.get(code, f"record {code}"): {
            "match": {"position": 1, "equals": code},
            "columns": _by_position(2, width),
        }
        for code, width in widths.items()
    }
    note = f"The first cell marks {len(widths)} record types: {', '.join(widths)}."
    return SniffedStructure(items, {"header": False}, [note])


def _by_name(header: Record, filled: set[int]) -> dict[str, Any]:
    """The columns that have a name or values. One whose name is missing or repeated goes by its position."""
    names = [cell.strip() for cell in header.cells]
    times = Counter(names)
    columns: dict[str, Any] = {}
    for at, name in enumerate(names):
        if not folded(name) and at not in filled:
            continue
        label = name or f"column {at + 1}"
        while label in columns:
            label += "_"
        columns[label] = {"source": name} if name else {}
        if not name or times[name] > 1:
            columns[label]["position"] = at + 1
    return columns
