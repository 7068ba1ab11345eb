"""Numbers such as 3.000, which may be three or three thousand. Only their file's other numbers can tell."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from msgspec import Struct

from filedge.engine.graph.join import BatchState
from filedge.libraries import Array, Ints, np, pc
from filedge.rows.arrays import mask
from filedge.rows.convert.numbers import EITHER_MARK, PROVES

ColumnKey = tuple[str, str]  # item and column
GLANCE = 4  # rows of each file, which mostly prove its mark


class OpenValue(Struct, frozen=True):
    key: ColumnKey
    line: int
    cells: Array  # that one cell


class DecimalMarks(Struct):
    proven: set[tuple[int, str]] = set()  # files, and a mark that one of their values can only have as its decimal one
    open: dict[int, dict[ColumnKey, OpenValue]] = {}  # by file, the first of each column

    def note(self, state: BatchState, cells: Mapping[str, Array], unsure: Collection[str], mark: str) -> None:
        """`cells` has the batch's columns of numbers. The `unsure` ones are read with a `mark` that needs proof."""
        files = state.batch.files
        starts = np.flatnonzero(np.diff(files, prepend=-1))
        glance = np.minimum(starts[:, None] + np.arange(GLANCE), len(files) - 1).ravel()
        numbers = files[starts].tolist()
        for rows in (glance, np.arange(len(files))):
            for name, text in cells.items():
                if not (unproven := [file for file in numbers if (file, mark) not in self.proven]):
                    return
                found = _matching(state, name, text, rows[np.isin(files[rows], unproven)], PROVES[mark])
                self.proven.update((file, mark) for file in np.unique(files[found]).tolist())
        for name in unsure:
            found = _matching(state, name, cells[name], np.arange(len(files)), EITHER_MARK)
            for row in found[np.unique(files[found], return_index=True)[1]].tolist():
                value = OpenValue((state.item, name), int(state.batch.lines[row]), cells[name].take([row]))
                self.open.setdefault(int(files[row]), {}).setdefault(value.key, value)


def _matching(state: BatchState, name: str, text: Array, rows: Ints, pattern: str) -> Ints:
    """Cells that the format has typed have no spelling."""
    if (native := state.batch.native.get(name)) is not None:
        rows = rows[~native[rows]]
    return rows[mask(pc.match_substring_regex(text.take(rows), pattern))]
