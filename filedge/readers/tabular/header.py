"""Finding a table's header by the names that the pipeline knows, and each column's position under it."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise, zip_longest
from operator import itemgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct

from filedge.definition.items import Cell, Column, Item, Match
from filedge.errors import DataError, MissingColumns, quoted
from filedge.readers.limits import check_cells
from filedge.readers.protocol import Items, cells_of, read_columns
from filedge.readers.tabular.non_data_lines import NUMBER, Record, is_value

T = TypeVar("T")
ALIKE_BY_CHANCE = 5  # so many titles such as `Account,123` may look like the rows of a narrow or empty table


@lru_cache(maxsize=1 << 16)
def folded(name: str) -> str:
    """A name without its letter case and spacing."""
    return re.sub(r"[\s_\u200b\ufeff-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


class Mark(Struct, frozen=True):
    """The cell, and its values, by which records of one type are known."""

    index: int
    values: frozenset[str]

    def on(self, cells: Sequence[str]) -> bool:
        return self.index < len(cells) and cells[self.index].strip().lower() in self.values


class TotalsRow(Struct, frozen=True):
    label: str | None
    mark: Mark | None
    count: int | None
    sums: Mapping[str, int | None]


class Route(Struct, frozen=True):
    """Where an item's cells stand in a record. An optional column that the file lacks has no index."""

    item: str
    indices: Mapping[str, int | None]
    mark: Mark | None
    totals: TotalsRow | None

    @property
    def used(self) -> set[int]:
        return {
            index for index in (*self.indices.values(), self.mark.index if self.mark else None) if index is not None
        }


def names_sought(items: Items) -> dict[str, bool]:
    """The folded names that the header should have, and whether each must be there."""
    sought: dict[str, bool] = {}
    for item in items.values():
        for key, cell in cells_of(item):
            if (name := _name(cell, str(key[-1]))) is not None:
                sought[folded(name)] = sought.get(folded(name), False) or not getattr(cell, "optional", False)
    return sought


def _name(cell: Cell, default: str) -> str | None:
    if cell.source is None and cell.position is None:
        return default
    return cell.source


class Likeness(NamedTuple):
    """How well some cells do as the header. An earlier field outweighs the later ones."""

    is_complete: bool = False
    names: int = 0  # how many of those that are sought it has
    is_one_row: bool = False
    is_split: bool = False  # which, with no names to go by, is all that speaks for a separator


def _likeness(header: Record, sought: Mapping[str, bool]) -> Likeness:
    found = sought.keys() & {folded(cell) for cell in header.cells if len(cell) < 1000}
    complete = all(name in found for name, needed in sought.items() if needed) and (bool(found) or not sought)
    return Likeness(complete, len(found), header.upper_line is None, len(header.cells) > 1 and not sought)


def find_header(
    places: Iterable[Iterable[tuple[Record, Record, T]]], sought: Mapping[str, bool]
) -> tuple[Likeness, Record, T] | None:
    """The first row, or pair of rows, that has the names, or else the nearest to that.

    `places` has for each line the ways to read it: the row, the row below it, and what the caller knows it by.
    """
    best = None
    for readings in places:
        for row, below, key in (each for each in readings if each[0].filled):
            if best and best[0].is_complete and row.line > best[1].line:
                return best
            found = [(_likeness(row, sought), row, key)]
            if found[0][0].names < len(sought) and below.filled:
                found.append((_likeness(both := joined(row, below), sought), both, key))
            best = max([best, *found] if best else found, key=itemgetter(0))
            if best[0].is_complete and best[0].is_one_row and sought and best[0].names == len(sought):
                return best
    return best


def joined(upper: Record, lower: Record) -> Record:
    """A header of two rows as one, with names such as `Card Fee`."""
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper.cells, lower.cells, fillvalue="")]
    groups = [above for above, _ in pairs]
    # Saved as text, a merged cell is its name and then empty cells, unless the exporter repeats the name.
    spreads = not upper.merged and not repeats_a_name(upper)
    for at in range(1, len(pairs)):
        is_merged = any(at in span[1:] for span in upper.merged)
        follows_a_group = spreads and pairs[at][1] and pairs[at - 1][1] not in ("", groups[at - 1])
        if not groups[at] and (is_merged or follows_a_group):
            groups[at] = groups[at - 1]
    cells = [" ".join(dict.fromkeys((group, below))).strip() for group, (_, below) in zip(groups, pairs, strict=True)]
    return Record(lower.line, cells, upper_line=upper.line)


def repeats_a_name(row: Record) -> bool:
    """In neighbouring cells."""
    return any(left == right and left.strip() for left, right in pairwise(row.cells))


def routes_of(items: Items, header: Record | None) -> list[Route]:
    """Raises if the header lacks a column, or repeats the name of one that is used."""
    if header:
        check_cells(len(header.cells), header.line)
    finder = _CellFinder(header)
    routes = [_route(name, item, finder) for name, item in items.items()]
    if header and finder.missing:
        used = set().union(*(route.used for route in routes))
        spare = {folded(cell): cell.strip() for at, cell in enumerate(header.cells) if at not in used and cell.strip()}
        lacks = []
        for name in list(finder.missing)[:10]:
            nearest = difflib.get_close_matches(folded(name), spare, n=1)
            lacks.append(quoted(name) + (f" (it has {quoted(spare[nearest[0]])})" if nearest else ""))
        more = f" and {len(finder.missing) - 10} more" if len(finder.missing) > 10 else ""
        advice = "Correct the column's source, or set optional: true."
        raise MissingColumns(f"the header lacks {', '.join(lacks)}{more}", header.line, advice=advice)
    return routes


class _CellFinder:
    def __init__(self, header: Record | None) -> None:
        self.header = header
        self.missing: dict[str, None] = {}
        self.by_name: dict[str, list[int]] = {}
        for at, cell in enumerate(header.cells if header else ()):
            self.by_name.setdefault(folded(cell), []).append(at)

    def of(self, cell: Cell, default: str, ordinal: int = 0) -> int | None:
        name, position = _name(cell, default), None if cell.position is None else cell.position - 1
        if self.header is None or name is None:
            return ordinal if position is None else position
        named = self.by_name.get(folded(name), [])
        named = [at for at in named if self.header.cells[at].strip() == name.strip()] or named
        if len(named) > 1 and position not in named:
            where = " and ".join(str(at + 1) for at in named[:5])
            raise DataError(
                f"the header has {quoted(name)} more than once, as columns {where}",
                self.header.line,
                advice="Set the column's position.",
            )
        if not named and not (isinstance(cell, Column) and cell.optional):
            self.missing[name] = None
        return position if len(named) > 1 else next(iter(named), None)

    def mark(self, match: Match | None) -> Mark | None:
        index = self.of(match, "") if match else None
        return Mark(index, marks_of(match)) if match and index is not None else None


def marks_of(match: Match) -> frozenset[str]:
    return frozenset(value.strip().lower() for value in match.equals)


def _route(name: str, item: Item, finder: _CellFinder) -> Route:
    columns = {column: finder.of(cell, column, at) for at, (column, cell) in enumerate(read_columns(item).items())}
    row = None
    if totals := item.totals:
        sums = {column: finder.of(cell, "") if cell else columns.get(column) for column, cell in totals.sums.items()}
        row = TotalsRow(
            totals.label, finder.mark(totals.match), finder.of(totals.count, "") if totals.count else None, sums
        )
    return Route(name, columns, finder.mark(item.match), row)


def refuse_rows_above(titles: Sequence[Record], header: Record, first: Record | None) -> None:
    """A sorted export can have its header in the middle, and a statement two tables. No rows may pass for a title."""
    if rows := _rows_among(titles, header, first):
        cause = f"this looks like a row, but stands above the header on line {header.line}"
        raise DataError(cause, rows[0].line, advice="Move the header up.")
    if rows := _table_among(titles):
        advice = f"Split the file or, if its rows are not wanted, set source.skip_lines to {header.line - 1}."
        raise DataError(f"another table stands above the one on line {header.line}", rows[0].line, advice=advice)


def _number_pattern(record: Record) -> list[bool | None]:
    return [bool(NUMBER.fullmatch(cell)) if cell.strip() else None for cell in record.cells]


def _rows_among(titles: Sequence[Record], header: Record, first: Record | None) -> list[Record]:
    """The titles that have their numbers, text and gaps where the table's first row has them."""
    if not titles:
        return []
    pattern, width = _number_pattern(first or titles[-1]), len(header.filled)
    is_mostly_filled = sum(cell is not None for cell in pattern) * 2 > width
    if len(pattern) < width or not any(pattern) or not is_mostly_filled:
        return []
    rows = [title for title in titles if _number_pattern(title) == pattern]
    is_telling = width > 2 and first is not None
    return rows if is_telling or len(rows) > ALIKE_BY_CHANCE else []


def _table_among(titles: Sequence[Record]) -> list[Record]:
    """Three or more titles in a run of one width, each with several numbers or dates."""
    for _, run in groupby(titles, lambda title: len(title.cells)):
        rows = [title for title in run if len(title.filled) > 2 and sum(map(is_value, title.filled)) > 1]
        if len(rows) > 2:
            return rows
    return []
