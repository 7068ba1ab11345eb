"""All that is proposed for the rows of an item that are not data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from filedge.authoring.infer.sample import Sample
from filedge.authoring.infer.summaries import subtotals
from filedge.authoring.infer.summaries.balances import balances_in
from filedge.authoring.infer.summaries.table import Proposal, Suspects, Table, pattern_of, where
from filedge.errors import quoted
from filedge.libraries import np
from filedge.readers.protocol import Format
from filedge.readers.summary_rows import is_marked, only_in

MOST_FOOTERS = 20


def propose(name: str, item: Mapping[str, Any], sample: Sample, source: Format, mark: str | None) -> Proposal:
    """`mark` is the decimal mark that the user has stated."""
    if "match" in item or "subtotals" not in source.understands or not len(sample.batches[name]):
        return Proposal()
    table, by_shape = Table(name, sample, source, mark), getattr(source, "detect_totals", True)
    # Those that name no sheet are for rows, if any has such a cell.
    sheets = sample.metadata.dialect.get("sheets_left_out", "").casefold()
    stated = [each for each in source.not_data if quoted(each).casefold() not in sheets]
    broken = [each for each in sample.malformed if each.item == name]
    stated = [each for each in stated if table.marked_by([each]).any() or any(is_marked(r, [each]) for r in broken)]
    found = table.take(_left_out(table, stated, [each.line for each in broken if is_marked(each, stated)]))
    found += table.take(_headings(table) if by_shape else Proposal())
    takes_last_row = "start" not in source.understands
    for _ in range(2 if table.numbers else 0):  # balances that have a date lack other cells than totals do
        attempts = (
            _explained(each, totals, item, takes_last_row)
            for each in table.suspects(by_shape=by_shape)
            for totals in subtotals.totals_among(each)
        )
        new = _best(
            (each for each in attempts if each and each.options and not each.options.keys() & found.options), table
        )
        if new is None:
            break
        found += table.take(new)
    return found


def _best(proposals: Iterable[Proposal], table: Table) -> Proposal | None:
    """The first that sums prove, unless it leaves in a row with no date that the very first accounts for."""
    first, undated = None, set(table.batch.lines[~table.dated].tolist())
    for proposal in proposals:
        first = first or proposal
        if proposal.is_proven and undated.intersection(first.lines) <= {*proposal.lines}:
            return proposal
    return first


def _left_out(table: Table, labels: Sequence[str], malformed: Sequence[int] = ()) -> Proposal:
    if not labels:
        return Proposal()
    lines = sorted({*table.batch.lines[table.marked_by(labels)].tolist(), *malformed})
    return Proposal(
        {"not_data": list(labels)}, lines, [f"The rows on {where(lines)} are left out, with no check."], False
    )


def _headings(table: Table) -> Proposal:
    """Rows with only a label: in a column that has no other text, or from the first row on among rows with dates."""
    for name in list(table.kinds)[:3] if len(table.kinds) > 2 and table.numbers else ():
        is_text = table.kinds[name] == "text"
        rows = only_in(name, table.batch.columns, is_text=is_text)
        is_out_of_place = not is_text or not (table.has[name] & ~rows & ~table.refused).any()
        if rows.any() and not rows[-1] and (is_out_of_place or (rows[0] and table.dates)):
            lines = table.batch.lines[rows].tolist()
            note = f"Headings of groups are on {where(lines)}. They are set aside, and their text is not delivered."
            return Proposal({"headings": name}, lines, [note])
    return Proposal()


def _explained(
    suspects: Suspects, found_totals: subtotals.Totals, item: Mapping[str, Any], takes_last_row: bool
) -> Proposal | None:
    """None unless each of the rows is a total or a balance, or is one of the figures that end a table."""
    table = suspects.table
    totals, sums = found_totals
    rest = np.setdiff1d(np.array(suspects.rows, int), totals).tolist()
    is_last = not rest or rest[-1] < max(totals, default=0)
    found = subtotals.declared(suspects, totals, sums, item, as_last_row=takes_last_row and is_last)
    if (labels := found.options.get("subtotals", {}).get("labels")) and (
        table.marked_by(labels) & suspects.is_data
    ).any():
        return None
    unnamed, footers = [row for row in rest if not table.refused[row]], [row for row in rest if table.refused[row]]
    balances = balances_in(suspects, unnamed)
    if balances is None:
        balances, footers = Proposal(), rest
    if _end_the_table(suspects, footers, totals):
        labels = list(dict.fromkeys(pattern_of(table.label(row)) for row in footers))
        return (
            found + balances + _left_out(table, labels)
            if all(labels) and not (table.marked_by(labels) & suspects.is_data).any()
            else None
        )
    # One total that is wrong is declared by its label all the same, and so fails the sample.
    is_explained = len(footers) <= 1 and table.refused[footers].all()
    return found + balances + Proposal(is_proven=not footers) if is_explained else None


def _end_the_table(suspects: Suspects, rows: Sequence[int], totals: Sequence[int]) -> bool:
    """Whether rows that add up to nothing stand with the totals under a table, as tax and averages do."""
    table = suspects.table
    named = sorted({*totals, *(row for row in suspects.rows if table.refused[row])})
    is_a_wrong_grand_total = len(rows) == 1 and table.refused[rows[0]] and len(totals) > 1
    if not 0 < len(rows) <= MOST_FOOTERS or is_a_wrong_grand_total or len({*named, *rows}) < 2 or not named:
        return False
    return all(suspects.places[row] == suspects.end and row >= named[0] and not table.dated[row] for row in rows)
