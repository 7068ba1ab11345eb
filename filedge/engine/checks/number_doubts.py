"""Numbers that each read well, and that the rest of their file leaves in doubt: by their mark, currency or side."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec import Struct

from filedge.definition.items import NUMBERS
from filedge.definition.pipeline import Definition
from filedge.engine.graph.join import BatchState, Conversion, SortPhase
from filedge.errors import DataError
from filedge.libraries import Array, Ints, np, pc
from filedge.readers.protocol import SourceFile
from filedge.rows.arrays import is_text, mask, text_bytes
from filedge.rows.convert.numbers import EITHER_MARK, MARKS, PROVES, UNMARKED

ColumnKey = tuple[str, str]  # item and column
GLANCE = 4  # rows of each file, which mostly prove its mark


class OpenValue(Struct, frozen=True):
    """Such as 3.000, which may be three or three thousand."""

    key: ColumnKey
    line: int
    cell: Array


class NumberDoubts(Struct):
    definition: Definition
    files: Sequence[SourceFile] = ()
    proven: set[tuple[int, str]] = set()  # files, with a mark that one of their values can only have as its decimal one
    open: dict[int, dict[ColumnKey, OpenValue]] = {}  # by file, the first of each column
    signs: dict[int, dict[ColumnKey, set[str]]] = {}  # by file

    def note_signs(self, key: ColumnKey, conversion: Conversion) -> Iterator[tuple[int, DataError]]:
        """It yields the files in which the column has two currencies."""
        for file, signs in conversion.converted.signs.items():
            seen = self.signs.setdefault(file, {}).setdefault(key, set())
            seen |= signs
            if len(currencies := sorted(seen - {"CR", "DR", UNMARKED})) > 1:
                cause = f"its values have two currency signs, {' and '.join(currencies[:2])}"
                yield file, DataError(cause, column=conversion.name, advice="A column of amounts has one currency.")

    def note_marks(self, state: BatchState, settled: Collection[ColumnKey]) -> None:
        """`settled` has the columns whose spelling took a survey."""
        declared, files = self.definition.items[state.item].columns, state.batch.files
        numbers = [
            each
            for each in state.conversions.values()
            if each.name in declared and each.column.type in NUMBERS and is_text(each.cells)
        ]
        if not numbers or not len(files) or state.phase is SortPhase.AFTER:
            return
        may_have_switched = any(each.converted.evidence or (state.item, each.name) in settled for each in numbers)
        has_semicolons = any(map(self._has_new_semicolons, range(files[0], files[-1] + 1)))

        def needs_proof(each: Conversion) -> bool:
            if may_have_switched or (has_semicolons and each.column.decimal_mark == "."):
                return True
            return not each.column.decimal_mark and bool((text_bytes(each.cells)[0] == ord(".")).any())

        for mark in (mark for mark in MARKS if len(self.files) > 1 or (0, mark) not in self.proven):
            unsure = [each for each in numbers if (each.column.decimal_mark or ".") == mark and needs_proof(each)]
            if (unsure or self.open) and not self._prove(state, numbers, mark):
                for each in unsure:
                    self._note_open(state, each)

    def _has_new_semicolons(self, file: int) -> bool:
        """A partner who moves to them has mostly moved to a decimal comma too."""
        declared = getattr(self.definition.source, "separator", None)
        return self.files[file].metadata.dialect.get("separator") == ";" and declared != ";"

    def _prove(self, state: BatchState, numbers: Sequence[Conversion], mark: str) -> bool:
        """Whether each file of the batch has a value that proves the mark."""
        files = state.batch.files
        starts = np.flatnonzero(np.diff(files, prepend=-1))
        glance = np.minimum(starts[:, None] + np.arange(GLANCE), len(files) - 1).ravel()
        unproven = [file for file in files[starts].tolist() if (file, mark) not in self.proven]
        for rows, each in ((rows, each) for rows in (glance, np.arange(len(files))) for each in numbers):
            if not unproven:
                break
            found = _matching(state, each, rows[np.isin(files[rows], unproven)], PROVES[mark])
            self.proven.update((file, mark) for file in np.unique(files[found]).tolist())
            unproven = [file for file in unproven if (file, mark) not in self.proven]
        return not unproven

    def _note_open(self, state: BatchState, conversion: Conversion) -> None:
        files, key = state.batch.files, (state.item, conversion.name)
        found = _matching(state, conversion, np.arange(len(files)), EITHER_MARK)
        for row in found[np.unique(files[found], return_index=True)[1]].tolist():
            value = OpenValue(key, int(state.batch.lines[row]), conversion.cells.take([row]))
            self.open.setdefault(int(files[row]), {}).setdefault(key, value)

    def open_values(self, file: int, switches: Mapping[str, str]) -> Iterator[OpenValue]:
        """Those that all of a file leaves open. `switches` has its columns that were read in another spelling."""
        for (item, name), value in self.open.get(file, {}).items():
            declared, text = self.definition.items[item].columns[name].decimal_mark, value.cell[0].as_py()
            mark = declared or "."
            if (file, mark) in self.proven or switches.get(f"{item}.{name}", mark) != mark:
                continue
            is_only_presumed = not declared and "." in text
            is_outdated = declared == "." and "," in text and self._has_new_semicolons(file)
            if is_only_presumed or is_outdated or {*switches.values()} & {*MARKS} - {mark}:
                yield value

    def unmarked_sides(self, file: int) -> Iterator[DataError]:
        for (item, name), signs in self.signs.get(file, {}).items():
            is_one_sided = signs >= {"CR", UNMARKED} and "DR" not in signs
            if is_one_sided and not self.definition.items[item].columns[name].positive:
                advice = "Set the column's positive to debits if the others are debits, and else to credits."
                yield DataError("some of its amounts have CR, and the others no mark", column=name, advice=advice)


def _matching(state: BatchState, conversion: Conversion, rows: Ints, pattern: str) -> Ints:
    """Cells that the format has typed have no spelling."""
    if (native := state.batch.native.get(conversion.name)) is not None:
        rows = rows[~native[rows]]
    return rows[mask(pc.match_substring_regex(conversion.cells.take(rows), pattern))]
