"""Undeclared totals and balances in any language: rows that lack a cell which all others have, and have only a label.

Nothing is set aside here. A row that is in doubt fails its file, and the message names what to declare.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct, field

from filedge.definition.items import TIMES, Columns, Item
from filedge.engine.checks.ledger import Figure, Movements, Position, Sums, rows_summed, unbalanced
from filedge.engine.graph.join import Result
from filedge.errors import DataError
from filedge.libraries import Array, Ints, Mask, np, pc
from filedge.readers.protocol import read_columns
from filedge.readers.summary_rows import matching
from filedge.readers.tabular.labels import LOOSE_LABEL, STRICT_LABEL
from filedge.rows.arrays import as_text, low_words, mask, present, without

MOST_GAPS = 12  # of a column. So many show whether they add up
_WORD, _CODE = r"\pL\pL|[^\x00-\x7f]", r"^[!-~]*\d[!-~]*$"


class Gap(Struct, frozen=True):
    """A bare row that lacks a column."""

    line: int
    is_dated: bool
    is_kept: bool  # no step has rejected or dropped it


class Gaps(Struct):
    """Those of one item in one file, by column."""

    rows: dict[str, list[Gap]] = {}  # the first ones, and the last
    counts: Counter[str] = field(default_factory=Counter)
    ordinary: set[str] = set()  # columns that a row of data lacks

    def add(self, name: str, gaps: Sequence[Gap], count: int) -> None:
        known = [*self.rows.get(name, ()), *gaps]
        self.rows[name] = known[:MOST_GAPS] + known[MOST_GAPS:][-1:]
        self.counts[name] += count

    def by_column(self) -> Iterator[tuple[str, list[Gap]]]:
        return ((name, gaps) for name, gaps in self.rows.items() if name not in self.ordinary)

    def has(self, line: int | None) -> bool:
        return any(gap.line == line for _, gaps in self.by_column() for gap in gaps)


def bare(words: Sequence[Array], files: Ints, rows: Ints) -> Mask:
    """Which rows have at most a label. What repeats a neighbour's cell, as a currency does, is not counted."""
    own = np.zeros(len(rows), int)
    is_first = (rows == 0) | (files[rows - 1] != files[rows])
    for text in words:
        if not len(live := np.flatnonzero(own < 2)):
            break
        cells = text.take(rows[live])
        step = np.where(is_first[live], 1, -1)
        beside = pc.coalesce(*(_in_the_file(text, files, rows[live], step * distance) for distance in (1, 2)))
        is_own = mask(pc.match_substring_regex(cells, r"[\pL\d]")) & ~mask(pc.equal(cells, beside))
        own[live] += is_own * (2 - is_label(cells))
    return own < 2


def _in_the_file(text: Array, files: Ints, rows: Ints, distances: Ints) -> Array:
    """The cells so many rows away, or null where that is outside each row's file."""
    others = np.clip(rows + distances, 0, len(files) - 1)
    return without(text.take(others), (others != rows + distances) | (files[others] != files[rows]))


def is_label(cells: Array) -> Mask:
    """It has a word, and is not an id such as INV-12."""
    return mask(pc.match_substring_regex(cells, _WORD)) & ~mask(pc.match_substring_regex(cells, _CODE))


def _figures(item: Item) -> list[str]:
    """A first column of whole numbers is an id."""
    first = next(iter(read_columns(item)))
    return [n for n in item.summable if n in read_columns(item) and (n, item.columns[n].type) != (first, "integer")]


def note_gaps(result: Result, of_files: Mapping[int, Gaps]) -> Iterator[tuple[int, int]]:
    """Add a batch's gaps to those of its files, and yield the file and line of each."""
    state, item = result.state, result.state.definition.items[result.state.item]
    files, columns = state.batch.files, read_columns(item)
    values = {name: state.figures(name).values for name in columns}
    settled = set.intersection(*(gaps.ordinary for gaps in of_files.values()))
    lacked = [
        n for n in columns if values[n].null_count and n not in settled and columns[n].type not in ("decimal", "float")
    ]
    if not lacked or not (figures := _figures(item)):
        return
    has_figure = np.logical_or.reduce([present(values[name]) for name in figures])
    words = [
        as_text(values[n])
        for n, c in columns.items()
        if c.type == "string" or (c.type == "integer" and n not in figures)
    ]
    dated, kept = _dated(values, columns), _kept(result)
    for name in lacked:
        rows = np.flatnonzero(~present(values[name]) & has_figure)
        # The first such row of a file is mostly an ordinary one, and then the others need no look.
        for only_firsts in (True, False):
            looked_at = rows[np.diff(files[rows], prepend=-1) != 0] if only_firsts else rows
            ordinary = np.unique(files[looked_at[~bare(words, files, looked_at)]])
            for file in ordinary.tolist():
                of_files[file].ordinary.add(name)
            rows = rows[~np.isin(files[rows], ordinary)]
        for own in np.split(rows, np.flatnonzero(np.diff(files[rows])) + 1) if len(rows) else ():
            some = own[:MOST_GAPS].tolist() + own[MOST_GAPS:][-1:].tolist()
            gaps = [Gap(int(state.batch.lines[row]), bool(dated[row]), bool(kept[row])) for row in some]
            of_files[file := int(files[own[0]])].add(name, gaps, len(own))
            yield from ((file, gap.line) for gap in gaps)


def _advice(name: str) -> str:
    return (
        f"Declare it under items.{name} as totals, subtotals, balances or not_data. "
        "If it is data, set source.detect_totals to false."
    )


def named_sums(result: Result, sums_above: Sums) -> Iterator[tuple[int, DataError]]:
    """Full rows that are the sum of all above them, and that say so. `sums_above` is of a lone file's earlier batches.

    A first subtotal is such a sum, and so is a closing balance below its opening one.
    """
    state, item = result.state, result.state.definition.items[result.state.item]
    files, size = state.batch.files, len(state.batch)
    starts = np.flatnonzero(np.diff(files, prepend=-1))
    for name in _figures(item):
        units = low_words(state.figures(name).values)  # they wrap alike on both sides
        if sums_above:  # past its first batch, only a file's last row is looked at
            is_sum = (sums_above.get(name, 0) + int(units[:-1].sum()) - int(units[-1])) % 2**64 == 0
            rows = np.arange(size - is_sum, size)
        else:
            above = np.cumsum(units) - units
            rows = np.flatnonzero(above - np.repeat(above[starts], np.diff(starts, append=size)) == units)
        if len(rows := rows[units[rows] != 0]) and len(rows := rows[_is_named(result, item, rows)]):
            cause = f"this looks like a total or a balance: its {name} is the sum of those above it"
            for row in rows.tolist():
                yield int(files[row]), DataError(cause, int(state.batch.lines[row]), advice=_advice(state.item))


def _is_named(result: Result, item: Item, rows: Ints) -> Mask:
    """Beside a date, a name such as `Total Energies` is a payee's."""
    columns = read_columns(item)
    cells = {name: result.state.figures(name).values.take(rows) for name in columns}
    words = [cells[name] for name, column in columns.items() if column.type == "string"]
    if not words:
        return np.zeros(len(rows), bool)
    is_named = np.where(_dated(cells, columns), matching(words, STRICT_LABEL), matching(words, LOOSE_LABEL))
    return is_named & _kept(result)[rows]


def _dated(values: Mapping[str, Array], columns: Columns) -> Mask:
    dates = [present(values[name]) for name, column in columns.items() if column.type in TIMES]
    found: Mask = np.logical_or.reduce([np.zeros(len(next(iter(values.values()))), bool), *dates])
    return found


def _kept(result: Result) -> Mask:
    kept = np.ones(len(result.state.batch), bool)
    for each in result.removals:
        kept[each.removal.rows] = False
    return kept


def check_gaps(name: str, item: Item, gaps: Gaps, before: Mapping[int, Position], end: Position) -> None:
    """`before` has the positions of each gap's line and of the next, and they count gaps as rows."""
    columns = read_columns(item)
    keys = [each for each, column in columns.items() if column.type in TIMES] or list(columns)[:1]
    for column, rows in gaps.by_column():
        suspects = _Suspects(item, rows, gaps.counts[column], before, end)
        if end.rows - gaps.counts[column] > 1 and (found := suspects.doubt(is_key=column in keys)):
            gap, what = found
            raise DataError(
                f"this row lacks the {column} that the others have, and {what}", gap.line, advice=_advice(name)
            )


class _Suspects:
    """The rows that lack one column, each by the rows of data above it."""

    def __init__(
        self, item: Item, gaps: Sequence[Gap], count: int, before: Mapping[int, Position], end: Position
    ) -> None:
        self.item, self.ends_the_file = item, before[gaps[-1].line].rows + 1 == end.rows
        self.gaps, self.own, self.places = gaps[:MOST_GAPS], list[dict[str, int]](), list[Position]()
        passed = Counter[str]()

        def as_data(position: Position, gaps_above: int) -> Position:
            return Position(position.rows - gaps_above, {n: units - passed[n] for n, units in position.sums.items()})

        for at, gap in enumerate(self.gaps):
            above, below = before[gap.line], before[gap.line + 1]
            self.places.append(as_data(above, at))
            self.own.append({n: units for n in _figures(item) if (units := below.sums[n] - above.sums[n])})
            passed.update(self.own[-1])
        self.end = as_data(end, count)

    def doubt(self, *, is_key: bool) -> tuple[Gap, str] | None:
        inner = [at for at, place in enumerate(self.places) if 0 < place.rows < self.end.rows]
        balances = [Figure(place, own.values()) for place, own in zip(self.places, self.own, strict=True)]
        # Small whole numbers add up by chance, so they count only where there is no money.
        filled = [name for name in _figures(self.item) if any(name in own for own in self.own)]
        for name in [each for each in filled if self.item.columns[each].type == "decimal"] or filled:
            totals = [
                Figure(p, [own[name]] if name in own else []) for p, own in zip(self.places, self.own, strict=True)
            ]
            sizes = rows_summed(totals, self.end, name)
            is_a_pattern = all(sizes[at] is not None for at in inner) and (is_key or self.ends_the_file or not inner)
            sums = [gap for gap, size in zip(self.gaps, sizes, strict=True) if (size or 0) > 1 and gap.is_kept]
            if sums and is_a_pattern:
                return sums[0], f"looks like a totals row: its {name} is the sum of those beside it"
        is_balanced = len(balances) > 1 and any(
            not unbalanced(balances, self.end, Movements([name])) and self.end.sums.get(name)
            for name in _figures(self.item)
        )
        is_at_an_end = is_key and not inner and not any(gap.is_dated for gap in self.gaps)
        kept = [gap for gap, own in zip(self.gaps, self.own, strict=True) if gap.is_kept and own]
        return (kept[0], "looks like a balance or a total") if kept and (is_balanced or is_at_an_end) else None
