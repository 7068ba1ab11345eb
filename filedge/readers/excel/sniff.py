"""Which sheets of a sample are tables, and which are not data."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from filedge.errors import DataError, quoted
from filedge.readers.excel.cells import records
from filedge.readers.excel.workbook import Cells
from filedge.readers.protocol import (
    SniffedStructure,
)
from filedge.readers.sniff.table import sniff_table
from filedge.readers.tabular.non_data_lines import Record, is_value, kind_of
from filedge.readers.tabular.table import TableFormat

MOST_NOTES = 50  # lines of a sheet that holds no records


def sniff_sheets(
    tops: Mapping[str, Sequence[Record]], visible: Collection[str], options: TableFormat
) -> SniffedStructure:
    """`tops` has the first records of every sheet."""
    is_the_only = len(tops) == 1
    tops = {name: top for name, top in tops.items() if top and not options.is_not_data(name)}
    shown = {name: top for name, top in tops.items() if name in visible} or tops
    tables = {name: top for name, top in shown.items() if _has_records(top)} or shown
    structures = {name: sniff_table(top, options.header_given) for name, top in tables.items()}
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
            alone = len(structures) == 1 and (not source or is_the_only)
            items[label if len(structures) == 1 else f"{name} {label}"] = item if alone else {"sheet": name, **item}
        notes += sniff.notes
    return SniffedStructure(items, source | ({"not_data": [*options.not_data, *left_out]} if left_out else {}), notes)


def _has_records(top: Sequence[Record]) -> bool:
    """A cover has a few lines of text, or of labels with all kinds of things beside them."""
    rows = [row.filled for row in top]
    width = max(map(len, rows))
    widest = [row for row in rows if len(row) == width]
    if width > 2 or len(widest) > MOST_NOTES:
        return True
    has_values = len(widest) > 1 and any(all(map(is_value, cells)) for cells in zip(*widest[1:], strict=True))
    return has_values and not any(map(is_value, widest[0])) and not widest[1][0].endswith(":")


def _may_continue(top: Sequence[Record], table: Sequence[Record]) -> bool:
    """Whether a sheet has a row with its values, text and gaps where the last rows of a table have them."""
    patterns = {tuple(map(kind_of, row.filled)) for row in table[-20:] if any(map(is_value, row.filled))}
    like_rows = [tuple(map(kind_of, row.filled)) in patterns for row in top]
    return sum(like_rows) * 2 >= len(top) or sum(len(row.filled) > 2 for row in top) > MOST_NOTES


def is_prose(cells: Cells) -> bool:
    """A page of notes: at most one cell a row, no number or date, and mostly several words."""
    rows = [row.filled for row in islice(records(cells), MOST_NOTES + 1)]
    is_text = all(len(row) <= 1 and not any(map(is_value, row)) for row in rows)
    has_sentences = sum(len(" ".join(row).split()) > 2 for row in rows) * 2 >= len(rows)
    return len(rows) <= MOST_NOTES and is_text and (has_sentences or len(rows) == 1)
