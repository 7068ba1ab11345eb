"""Which of some suspect rows are totals, and how pipeline.yaml declares them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from filedge.authoring.infer.summaries.table import WIDE, Proposal, Suspects, is_telling, pattern_of, where
from filedge.definition.items import address_of
from filedge.engine.checks.ledger import Figure, rows_summed
from filedge.readers.tabular.labels import is_like_a_balance

Totals = tuple[list[int], list[str]]  # the rows that add up, and the columns in which all of them do


def totals_among(suspects: Suspects) -> Iterator[Totals]:
    """The likeliest first. After an opening balance of nothing, the closing one adds up like a total."""
    rows, sums = _adding_up(suspects)
    yield rows, sums
    if rows and rows[-1] == suspects.rows[-1] and not suspects.table.refused[rows[-1]]:
        yield rows[:-1], sums


def _adding_up(suspects: Suspects) -> Totals:
    table, rows, figures = suspects.table, suspects.rows, suspects.figures
    adding: dict[str, dict[int, int]] = {}  # by column and row, how many rows it is the sum of
    for name in table.numbers:
        own = [Figure(suspects.places[row], [figures[row][name]] if name in figures[row] else []) for row in rows]
        sizes = {row: size for row, size in zip(rows, rows_summed(own, suspects.end, name), strict=True) if size}
        if any(size > 1 and figures[row][name] for row, size in sizes.items()):
            adding[name] = sizes
    best = max(map(list[int], adding.values()), key=lambda rows: len(rows), default=[])
    sums = [name for name, sizes in adding.items() if all(row in sizes or not figures[row].get(name) for row in best)]
    if not table.complete and not best:
        # The sums of a part show nothing about the last row. Trying the whole sample does.
        last = [row for row in rows[-1:] if suspects.places[row] == suspects.end and suspects.lacks_its_key(row)]
        last = [row for row in last if not is_like_a_balance(table.label(row))]
        return last, [name for row in last for name in figures[row]]
    if not best or not _is_no_accident(suspects, best, sums):
        return [], []
    return best if table.complete else rows, sums


def _is_no_accident(suspects: Suspects, totals: Sequence[int], sums: Sequence[str]) -> bool:
    table = suspects.table
    if all(table.named[row] or suspects.lacks_its_key(row) for row in totals):
        return True
    is_unusual = any(is_telling(suspects.figures[row].get(name, 0)) for row in totals for name in sums)
    # One row that has a date may be a payout of those above it.
    is_a_payout = len(totals) == 1 and table.dated[totals[0]]
    return bool(suspects.lacks[totals].all()) and not is_a_payout and is_unusual


def declared(
    suspects: Suspects, totals: Sequence[int], sums: Sequence[str], item: Mapping[str, Any], *, as_last_row: bool
) -> Proposal:
    """`as_last_row`: the format can take a file's last row for its total, and no other suspect follows it."""
    table, lines = suspects.table, suspects.table.lines(totals)
    is_one_footer = len(totals) == 1 and suspects.places[totals[0]] == suspects.end
    if not totals or (is_one_footer and table.refused[totals[0]]):
        return Proposal()  # a footer that the reader knows is declared by its label, once the columns have types
    if is_one_footer and as_last_row:
        count = suspects.end.rows * 10**WIDE.scale
        counts = [name for name, units in suspects.figures[totals[0]].items() if name not in sums and units == count]
        counted = {"count": address_of(counts[0], item["columns"][counts[0]])} if counts else {}
        note = f"Line {lines[0]} holds the sums of the rows above it. Every file must end with such a row."
        return Proposal({"totals": {"label": "", **counted, "sums": list(sums)}}, lines, [note])
    labels = list(dict.fromkeys(pattern_of(table.label(row)) for row in totals[:50] if not table.refused[row]))
    marks: dict[str, Any] = {"labels": labels} if labels else {}
    if suspects.lacked and suspects.lacks[totals].all():
        marks = {"without": suspects.lacked}
    note = f"Totals are on {where(lines)}. In every file, each such row must match the rows beside it."
    return Proposal({"subtotals": {**marks, "sums": list(sums)}}, lines, [note])
