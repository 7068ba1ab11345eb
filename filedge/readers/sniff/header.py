"""Which row of a sample table is its header, going by how the rows below differ from it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from filedge.readers.tabular.header import joined, repeats_a_name
from filedge.readers.tabular.non_data_lines import Record, is_value, kind_of

CANDIDATE_ROWS = 100  # a title block is shorter than this
EVIDENCE_ROWS = 60  # enough to show which columns hold numbers or dates
TYPED_SHARE = 0.7  # of a column's filled cells. It leaves room for "n/a" and for footers
SPARE_CELLS = 2  # a header may name a few more columns than the rows have
YEAR_STEPS = {1, -1, 5, 10, 89}  # 89 leads from 2030-12 to 2031-01, read as 203012 and 203101
SHORTEST_COUNT = 6  # a shorter 1, 2, 3 is as likely a row of data


def header_of(rows: Sequence[Record], width: int) -> tuple[Record | None, bool]:
    """The header, if there is one, and whether the rows below prove it. Of equals, the earliest wins."""
    table = _Table(rows, width)
    header, best = None, (0, 0)
    for at, row in enumerate(rows[:CANDIDATE_ROWS]):
        proof = table.proof_for(at)
        if proof is None:
            continue
        score = (proof, len(row.filled))
        if header is None or (proof and score > best):
            header, best = row, score
    return header, best[0] > 0


def with_other_row(header: Record, rows: Sequence[Record], width: int) -> Record:
    """The header joined with the row below or above it, if the two name the columns together."""
    at, table = rows.index(header), _Table(rows, width)
    for upper in (each for each in (at, at - 1) if 0 <= each < len(rows) - 1):
        both = joined(rows[upper], rows[upper + 1])
        is_a_pair = table.names_parts(upper + 1) if upper == at else _names_groups(rows[upper], header)
        if is_a_pair and _are_adjacent(rows[upper], rows[upper + 1]) and len(set(both.filled)) == len(both.filled):
            return both
    return header


def _are_adjacent(upper: Record, lower: Record) -> bool:
    return lower.line - upper.line <= 1 + sum(cell.count("\n") for cell in upper.cells)


def _names_groups(row: Record, header: Record) -> bool:
    """Whether the row above a header names groups of its columns, which a title does not."""
    if len(row.cells) > len(header.cells) or any(cell.endswith(":") for cell in row.filled):
        return False
    first = next(at for at, cell in enumerate(header.cells) if cell.strip())
    is_needed = len(set(header.filled)) < len(header.filled) or any(map(str.strip, row.cells[:first]))
    starts_late = not any(map(str.strip, row.cells[: first + 1]))
    is_spread = bool(row.merged) or repeats_a_name(row) or (starts_late and len(row.filled) > 1)
    is_one_title = len(set(row.filled)) == 1 and not starts_late
    return not is_one_title and (is_needed or (is_spread and not any(map(is_value, row.filled))))


class _Table:
    """The first rows of a sample. A value is a number or a date, and a typed column is one of values."""

    def __init__(self, rows: Sequence[Record], width: int) -> None:
        self.rows, self.width = rows, width
        self.patterns = [_pattern(row.cells[:width]) for row in rows[: CANDIDATE_ROWS + EVIDENCE_ROWS]]
        self.median_filled = sorted(len(row.filled) for row in rows)[len(rows) // 2]

    def proof_for(self, at: int) -> int | None:
        """How many signs there are that a row is the header. 0 if it only may be, and None if it cannot be."""
        row, pattern = self.rows[at], self.patterns[at]
        if not self._spans_the_table(row):
            return None
        values = list(filter(is_value, row.cells))
        values_are_names = bool(values) and (self._has_dates_over_numbers(at, values) or _is_series(values))
        stray_values = 0 if values_are_names else len(values)
        if stray_values * 3 > len(row.filled) or (stray_values and self._has_neighbour_like(at)):
            return None
        typed = self._typed_columns_below(at)
        proof = sum(pattern[column] is False for column in typed)  # text above values
        if values_are_names and not self._has_series_below(at):
            proof += 1
        if stray_values and proof <= stray_values:
            return None
        if proof:
            return None if self._is_amid_data(at) else proof
        # In a table of text alone, a header is the first full row, and its names do not come again.
        return 0 if self._is_fullest_so_far(at) and not typed and not self._recurs_below(at) else None

    def names_parts(self, at: int) -> bool:
        """Whether the row under a header has names too: a different one above each of several columns of values."""
        cells = self.rows[at].cells
        names = [cells[column].strip() for column in self._typed_columns_below(at) if cells[column].strip()]
        are_words = all(re.search(r"[^\W\d_]{2}", name) and name.lower() not in ("null", "none") for name in names)
        return len(set(names)) > 1 and are_words and not any(self.patterns[at]) and not self._recurs_below(at)

    def _spans_the_table(self, row: Record) -> bool:
        filled, usual = len(row.filled), self.median_filled
        return usual / 2 < filled <= max(self.width, 1) + SPARE_CELLS and len(row.cells) >= min(self.width, usual)

    def _has_dates_over_numbers(self, at: int, values: Sequence[str]) -> bool:
        if len(values) < 2 or set(map(kind_of, values)) != {"date"} or at + 1 == len(self.rows):
            return False
        pairs = zip(self.rows[at].cells, self.rows[at + 1].cells, strict=False)
        kinds_below = {kind_of(below) for cell, below in pairs if is_value(cell)}
        return "number" in kinds_below and "date" not in kinds_below

    def _typed_columns_below(self, at: int) -> list[int]:
        below = [pattern for pattern in self.patterns[at + 1 : at + EVIDENCE_ROWS] if len(pattern) == self.width]
        return [column for column in range(len(self.patterns[at])) if _is_typed([each[column] for each in below])]

    def _has_neighbour_like(self, at: int) -> bool:
        """Whether the row above or below has its values in the same cells, as rows of data do."""
        return self.patterns[at] in (*self.patterns[at - 1 : at], *self.patterns[at + 1 : at + 2])

    def _has_series_below(self, at: int) -> bool:
        return any(_is_series(list(filter(is_value, row.cells))) for row in self.rows[at + 1 : at + 3])

    def _is_fullest_so_far(self, at: int) -> bool:
        filled = len(self.rows[at].filled)
        return all(len(earlier.filled) < filled for earlier in self.rows[:at])

    def _is_amid_data(self, at: int) -> bool:
        """Whether a row above looks like the row below. With two columns, a title's `Account: 123` does too."""
        if self._is_fullest_so_far(at):
            return False
        if at + 1 == len(self.rows):  # the last row heads nothing
            return True
        return self.patterns[at + 1] in self.patterns[:at] and self.width >= 3

    def _recurs_below(self, at: int) -> bool:
        """Whether one of a row's cells comes again in its column."""
        return any(
            cell.strip() and cell == other
            for row in self.rows[at + 1 : EVIDENCE_ROWS]
            for cell, other in zip(self.rows[at].cells, row.cells, strict=False)
        )


def _pattern(cells: Sequence[str]) -> list[bool | None]:
    """For each cell: True for a value, False for text, None if it is empty."""
    return [is_value(cell) if cell.strip() else None for cell in cells]


def _is_typed(column: Sequence[bool | None]) -> bool:
    filled = [valued for valued in column if valued is not None]
    return bool(filled) and sum(filled) >= TYPED_SHARE * len(filled)


def _is_series(cells: Sequence[str]) -> bool:
    """Years, months or a count as the names of columns: 2030, 2031, 2032."""
    numbers = [int(digits) for cell in cells if (digits := re.sub(r"\D", "", cell)[:18])]
    steps = {b - a for a, b in pairwise(numbers)}
    years = all(re.match(r"(19|20)\d\d(-\d\d)?$", cell.strip()) for cell in cells)
    is_calendar = years and bool(steps) and steps <= YEAR_STEPS
    is_count = len(numbers) >= SHORTEST_COUNT and steps == {1}
    return is_calendar or is_count
