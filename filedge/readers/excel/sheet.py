"""A sheet as any kind of workbook stores it, and how that becomes what it shows."""

from __future__ import annotations

from functools import cache
from typing import Any

from msgspec import Struct

from filedge.errors import DataError, quoted
from filedge.readers import limits
from filedge.readers.excel.number_formats import is_telling, label_of, shown

Cells = list[list[Any]]


def address(row: int, column: int) -> str:
    letters, rest = "", column + 1
    while rest:
        rest, letter = divmod(rest - 1, 26)
        letters = chr(65 + letter) + letters
    return f"{letters}{row + 1}"


class Sheet(Struct):
    """Rows and columns count from 0."""

    name: str
    room: int = limits.MAX_WORKBOOK_CELLS  # the cells that the workbook's other sheets have left for it
    visible: bool = True
    cells: Cells = []
    width: int = 0
    merges: list[tuple[range, range]] = []  # the rows and the columns of each
    hidden: list[range] = []
    formats: dict[tuple[int, str], list[int]] = {}  # by column and format, the rows that have it
    unsaved: str | None = None  # the first formula that has no saved value
    across: dict[int, list[range]] = {}  # by row, the columns that are merged. `show` finds them

    @property
    def room_left(self) -> int:
        return self.room - len(self.cells) * self.width

    def check_size(self, rows: int, columns: int) -> None:
        if rows * columns > self.room:
            most = limits.MAX_WORKBOOK_CELLS
            raise DataError(
                f"with the sheet {quoted(self.name)}, the workbook spans more than the limit of {most:,} cells",
                advice="If a stray cell stands far from the table, delete it. If not, ask for the file as CSV.",
            )

    def put(self, row: int, column: int, value: Any, code: str = "") -> None:
        """Cells of a row come from left to right."""
        if value == "":
            return
        if row >= len(self.cells) or column >= self.width:
            self.width = max(self.width, column + 1)
            limits.check_cells(self.width, row + 1)
            self.check_size(max(len(self.cells), row + 1), max(self.width, 9))  # a row takes room even if it is narrow
            self.cells += ([] for _ in range(row + 1 - len(self.cells)))
        self.cells[row] += [""] * (column - len(self.cells[row])) + [value]
        if code and type(value) is float and is_telling(code):
            self.note_format(row, column, code)

    def note_format(self, row: int, column: int, code: str) -> None:
        self.formats.setdefault((column, code), []).append(row)

    def note_merge(self, row: int, column: int, height: int, width: int) -> None:
        if height > 1 or width > 1:
            self.merges.append((range(row, row + height), range(column, column + width)))

    def note_unsaved(self, row: int, column: int) -> None:
        self.unsaved = self.unsaved or address(row, column)

    def has_content(self, row: int) -> bool:
        return self.cells[row].count("") < len(self.cells[row])

    def within(self, rows: range) -> range:
        return range(rows.start, min(rows.stop, len(self.cells)))

    def show(self) -> None:
        """Make the cells a rectangle, and apply the formats and the merges."""
        if self.cells and min(map(len, self.cells)) < self.width:
            for row in self.cells:
                row += [""] * (self.width - len(row))
        self._apply_formats()
        self._apply_merges()

    def _apply_formats(self) -> None:
        cells, height = self.cells, len(self.cells)
        numbers = {
            (column, code): [row for row in rows if row < height and type(cells[row][column]) in (float, int)]
            for (column, code), rows in self.formats.items()
            if column < self.width
        }
        labels: dict[int, set[str]] = {}
        for (column, code), rows in numbers.items():
            labels.setdefault(column, set()).update(filter(None, (label_of(cells[row][column], code) for row in rows)))
        for (column, code), rows in numbers.items():
            if is_telling(code, mixed := len(labels[column]) > 1):
                for row, value in [(row, cells[row][column]) for row in rows]:
                    cells[row][column] = shown(value, code, mixed)
        self.formats = {}

    def _apply_merges(self) -> None:
        reached: dict[int, int] = {}  # by column, so that merges which overlap cannot take quadratic time
        is_filled = cache(self.has_content)
        for rows, columns in sorted(self.merges, key=lambda merge: (merge[0].start, merge[1].start)):
            if (first := columns.start) >= self.width or rows.start < reached.get(first, 0):
                continue
            reached[first] = rows.stop
            across = range(first, min(columns.stop, self.width))
            for row in self.within(rows):
                # A row with nothing of its own is no record. Filling it would double one that is merged throughout.
                if self.cells[row][first] == "" and is_filled(row):
                    self.cells[row][first] = self.cells[rows.start][first]
                if len(across) > 1:
                    self.across.setdefault(row, []).append(across)
