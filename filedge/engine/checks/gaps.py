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
from filedge.rows.arrays import as_text, low_words, mask, present, sums_by_file, without

MOST_GAPS = 12  # of a column. So many show whether they add up
_WORD, CODE = r"\pL.*\pL|[^\x00-\x7f]", r"^[!-~]*\d[!-~]*$"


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
    return mask(pc.match_substring_regex(cells, _WORD)) & ~mask(pc.match_substring_regex(cells, CODE))


def _figures(item: Item) -> list[str]:
    """A first column of whole numbers is an id."""
    first = next(iter(read_columns(item)))
    return [n for n in item.summable if n in read_columns(item) and (n, item.columns[n].type) != (first, "integer")]


def _keys(item: Item) -> list[str]:
    """The columns that no row of data is expected to lack: the dates, or else the first."""
    columns = read_columns(item)
    return [name for name, column in columns.items() if column.type in TIMES] or list(columns)[:1]


def note_gaps(result: Result, of_files: Mapping[int, Gaps], *, is_first: bool) -> Iterator[tuple[int, int]]:
    """Add a batch's gaps to those of its files, and yield the file and line of each."""
    state, item = result.state, result.state.definition.items[result.state.item]
    files, columns = state.batch.files, read_columns(item)
    values = {name: state.figures(name).values for name in columns}
    lackable = columns.keys() - set.intersection(*(gaps.ordinary for gaps in of_files.values()))
    lacked = [
        n for n in columns if n in lackable and values[n].null_count and columns[n].type not in ("decimal", "float")
    ]
    if not lacked or not (figures := _figures(item)):
        return
    has_figure = np.logical_or.reduce([present(values[name]) for name in figures])
    ids = [name for name in item.summable if name in columns and name not in figures]
    words = [as_text(values[name]) for name, column in columns.items() if column.type == "string" or name in ids]
    dated, kept = _dated(values, columns), _kept(result)

    def clear(name: str, rows: Ints, ordinary: Ints) -> Ints:
        """The rows that are left once the files of these ordinary ones are out of doubt."""
        for file in (cleared := np.unique(files[ordinary]).tolist()):
            of_files[file].ordinary.add(name)
        return rows[~np.isin(files[rows], cleared)]

    for name in lacked:
        rows = np.flatnonzero(~present(values[name]) & has_figure)
        # The first such row of a file mostly shows that they are ordinary, and then the others need no look.
        firsts = _firsts(files, rows)
        rows = clear(name, rows, firsts[~bare(words, files, firsts)])
        if len(rows) and is_first and name not in _keys(item):
            rows = clear(name, rows, first_that_is_no_sum([values[each] for each in figures], files, rows))
        rows = clear(name, rows, rows[~bare(words, files, rows)])
        for own in np.split(rows, np.flatnonzero(np.diff(files[rows])) + 1) if len(rows) else ():
            some = own[:MOST_GAPS].tolist() + own[MOST_GAPS:][-1:].tolist()
            gaps = [Gap(int(state.batch.lines[row]), bool(dated[row]), bool(kept[row])) for row in some]
            of_files[file := int(files[own[0]])].add(name, gaps, len(own))
            yield from ((file, gap.line) for gap in gaps)


def _firsts(files: Ints, rows: Ints) -> Ints:
    """Of these rows, the first in each file."""
    return rows.compress(np.diff(files[rows], prepend=-1) != 0)


def _sums_above(units: Ints, files: Ints, rows: Ints) -> Ints:
    """For each of these rows, within its file. Like `units`, they are only the last 64 bits."""
    above = np.cumsum(units) - units
    starts = files.searchsorted(np.arange(files[0], files[-1] + 1))
    found: Ints = above[rows] - above.take(starts)[files[rows] - files[0]]
    return found


def first_that_is_no_sum(figures: Sequence[Array], files: Ints, rows: Ints) -> Ints:
    """In each file, the first of these rows that has others on both sides, unless it is the sum of those above."""
    is_data = np.ones(len(files), int)
    is_data[rows] = 0
    above, in_file = _sums_above(is_data, files, rows), np.bincount(files, is_data)[files[rows]]
    firsts = _firsts(files, rows[(above > 0) & (above < in_file)])
    columns = [low_words(values) for values in figures]
    is_sum = [
        (_sums_above(units * is_data, files, firsts) == units[firsts]) & (units[firsts] != 0) for units in columns
    ]
    return firsts.compress(~np.logical_or.reduce(is_sum))


def _advice(name: str) -> str:
    return (
        f"Declare it under items.{name} as totals, subtotals, balances or not_data. "
        "If it is data, set source.detect_totals to false."
    )


def named_sums(result: Result, sums: Sums | None) -> Iterator[tuple[int, DataError]]:
    """Full rows that are the sum of all above them, and that say so: a first subtotal, or a closing balance.

    Past a file's first batch only the last row is looked at, and `sums` has the file's up to and with that row.
    """
    state, item = result.state, result.state.definition.items[result.state.item]
    files, size = state.batch.files, len(state.batch)
    summed = np.full(size, -1)  # for each row, a column in which it is the sum
    for at, name in enumerate(figures := _figures(item)):
        values = state.figures(name).values
        if sums is None:
            units = low_words(values)
            summed[(_sums_above(units, files, np.arange(size)) == units) & (units != 0)] = at
        elif (last := sums_by_file(values[-1:], files[-1:])[0]) and sums[name] == 2 * last:
            summed[-1] = at
    rows = np.flatnonzero(summed >= 0)
    for row in rows[_is_named(result, item, rows)].tolist() if len(rows) else ():
        cause = f"this looks like a total or a balance: its {figures[summed[row]]} is the sum of those above it"
        yield int(files[row]), DataError(cause, int(state.batch.lines[row]), advice=_advice(state.item))


def _is_named(result: Result, item: Item, rows: Ints) -> Mask:
    """Beside a date or an id, a name such as `Total Energies` is a payee's."""
    columns = read_columns(item)
    cells = {name: result.state.figures(name).values.take(rows) for name in columns}
    words = [cells[name] for name, column in columns.items() if column.type == "string"]
    if not words:
        return np.zeros(len(rows), bool)
    is_named = matching(words, LOOSE_LABEL) & _kept(result)[rows]
    if not is_named.any():
        return is_named
    return is_named & (~(_dated(cells, columns) | matching(words, CODE)) | matching(words, STRICT_LABEL))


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
    for column, rows in gaps.by_column():
        suspects = _Suspects(item, rows, gaps.counts[column], before, end)
        if end.rows - gaps.counts[column] > 1 and (found := suspects.doubt(is_key=column in _keys(item))):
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
        passed, self.figures = Position(), _figures(item)
        for gap in self.gaps:
            row = before[gap.line + 1] - before[gap.line]
            self.places.append(before[gap.line] - passed)
            self.own.append({name: row.sums[name] for name in self.figures if row.sums[name]})
            passed += row
        self.end = end - Position(count, passed.sums)

    def doubt(self, *, is_key: bool) -> tuple[Gap, str] | None:
        inner = [at for at, place in enumerate(self.places) if 0 < place.rows < self.end.rows]
        balances = [Figure(place, own.values()) for place, own in zip(self.places, self.own, strict=True)]
        # Small whole numbers add up by chance, so they count only where there is no money.
        filled = [name for name in self.figures if any(name in own for own in self.own)]
        for name in [each for each in filled if self.item.columns[each].type == "decimal"] or filled:
            totals = [
                Figure(p, [own[name]] if name in own else []) for p, own in zip(self.places, self.own, strict=True)
            ]
            sizes = rows_summed(totals, self.end, name)
            is_a_pattern = all(sizes[at] is not None for at in inner) and (is_key or self.ends_the_file)
            sums = [gap for gap, size in zip(self.gaps, sizes, strict=True) if (size or 0) > 1 and gap.is_kept]
            if sums and is_a_pattern:
                return sums[0], f"looks like a totals row: its {name} is the sum of those beside it"
        is_balanced = len(balances) > 1 and any(
            not unbalanced(balances, self.end, Movements([name])) and self.end.sums.get(name) for name in self.figures
        )
        is_at_an_end = is_key and not inner and not any(gap.is_dated for gap in self.gaps)
        kept = [gap for gap, own in zip(self.gaps, self.own, strict=True) if gap.is_kept and own]
        return (kept[0], "looks like a balance or a total") if kept and (is_balanced or is_at_an_end) else None
