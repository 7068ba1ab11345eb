"""The arithmetic by which totals and balances are known. Authoring and the run both use it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, pairwise, product

from msgspec import Struct

from filedge.libraries import Array, np
from filedge.rows.arrays import sums_by_file

Sums = Mapping[str, int]  # by column, in units of its last place


class Position(Struct, frozen=True):
    """A place in a file, by the rows of data above it."""

    rows: int = 0
    sums: Sums = {}

    def __add__(self, other: Position) -> Position:
        return self._moved(other, 1)

    def __sub__(self, other: Position) -> Position:
        return self._moved(other, -1)

    def _moved(self, by: Position, sign: int) -> Position:
        sums = {name: self.sums.get(name, 0) + sign * by.sums.get(name, 0) for name in {**self.sums, **by.sums}}
        return Position(self.rows + sign * by.rows, sums)


class Figure(Struct, frozen=True):
    at: Position
    readings: Collection[int]  # what it may be. By itself a figure does not show its decimal mark


class Movements(Struct, frozen=True):
    """How the rows change a balance."""

    plus: Sequence[str] = ()
    minus: Sequence[str] = ()
    newest_first: bool = False
    scales: Sums = {}  # by column, the units of a balance in one of its own

    def up_to(self, position: Position) -> int:
        signs = dict.fromkeys(self.plus, 1) | dict.fromkeys(self.minus, -1)
        return sum(position.sums.get(name, 0) * sign * self.scales.get(name, 1) for name, sign in signs.items())


def positions(values: Mapping[str, Array], size: int, cuts: Collection[int]) -> dict[int, Position]:
    """Those before each of these rows. The columns have `size` rows."""
    ends = sorted(cuts)
    parts = np.repeat(np.arange(len(ends) + 1, dtype=np.int32), np.diff([0, *ends, size]))
    running = {}
    for name, column in values.items():
        sums = sums_by_file(column, parts)
        running[name] = list(accumulate(sums.get(part, 0) for part in range(len(ends))))
    return {end: Position(end, {name: running[name][at] for name in values}) for at, end in enumerate(ends)}


def rows_summed(figures: Sequence[Figure], end: Position, column: str) -> list[int | None]:
    """For each total, how many rows add up to it: those back to an earlier total, or else on to a later one."""
    found: list[int | None] = [None] * len(figures)
    for sign, edge, order in ((1, Position(), range(len(figures))), (-1, end, reversed(range(len(figures))))):
        seen = {edge.sums.get(column, 0): edge.rows}
        for at in order:
            here, rows = figures[at].at.sums.get(column, 0), figures[at].at.rows
            sizes = [abs(rows - seen[start]) for each in figures[at].readings if (start := here - sign * each) in seen]
            found[at] = max(sizes, default=None) if found[at] is None else found[at]
            seen.setdefault(here, rows)
    return found


def unbalanced(figures: Sequence[Figure], end: Position, movements: Movements) -> tuple[int, int] | None:
    """The first balance that does not follow from the one before it, and the movements between the two.

    Two balances with no rows between them stand for all rows in either order, if they are the only ones.
    If not, the second starts another account.
    """
    # A summary above the table may give a balance that comes again under the header.
    firsts: dict[tuple[int, frozenset[int]], int] = {}
    for at, figure in enumerate(figures):
        firsts.setdefault((figure.at.rows, frozenset(figure.readings)), at)
    kept = list(firsts.values()) if len(firsts) > 1 else [0, len(figures) - 1]
    pairs = [(b, figures[a], figures[b]) for a, b in pairwise(kept)]
    pairs = [(at, a, b) for at, a, b in pairs if a.at.rows != b.at.rows or len(kept) == 2]
    # Beside columns of debits and credits, an overdrawn balance shows only by the column that it stands in.
    signs = (1, -1) if movements.plus and movements.minus else (1,)
    for at, first, second in pairs:
        is_around = first.at.rows != second.at.rows
        moved = movements.up_to(second.at) - movements.up_to(first.at) if is_around else movements.up_to(end)
        changes = {-moved if movements.newest_first else moved} if is_around else {moved, -moved}
        if not any(b * t - a * s in changes for a, b, s, t in product(first.readings, second.readings, signs, signs)):
            return at, moved
    return None if pairs else (1, movements.up_to(end))
