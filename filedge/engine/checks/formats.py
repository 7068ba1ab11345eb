"""Holding each file's column to one spelling, when its batches are converted apart.

Every batch decides as if it were the whole file. If all agree, that is the file's spelling too. If they do not, or
one cannot decide, the file is surveyed and then read again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from msgspec import Struct

from filedge.cancellation import CancelToken
from filedge.definition.items import NUMBERS, Column
from filedge.definition.pipeline import Definition
from filedge.engine.checks.number_doubts import ColumnKey, NumberDoubts
from filedge.engine.graph.batches import OpenFiles
from filedge.engine.graph.join import BatchState, Conversion
from filedge.engine.graph.stream import BatchStream, RunContext
from filedge.errors import DataError, quoted
from filedge.libraries import Array
from filedge.readers.protocol import SourceFile
from filedge.rows.arrays import is_text
from filedge.rows.convert.column import Hints, clash_in
from filedge.rows.convert.numbers import MARKS
from filedge.rows.convert.spelling import Evidence


class Disputed(Exception):
    """A lone file's batches do not settle a spelling. Call `survey`, then read the file again."""


class UnsettledSpelling(DataError):
    """A column's values can be read in two ways, or need two."""

    key: ColumnKey


class Spellings(Struct):
    definition: Definition
    files: Sequence[SourceFile] = ()
    settled: dict[ColumnKey, str] = {}
    chosen: dict[tuple[int, ColumnKey], str] = {}
    numbers: NumberDoubts | None = None
    contenders: dict[ColumnKey, dict[str, None]] = {}
    disputed: dict[ColumnKey, Array] = {}  # with cells to take an example from
    failures: list[DataError] = []  # what a survey could not settle

    def start(self, files: Sequence[SourceFile]) -> None:
        self.files, self.numbers = files, NumberDoubts(self.definition, files)
        self.chosen = {(0, key): spelling for key, spelling in self.settled.items()}

    def hints(self, item: str, name: str) -> Hints:
        contenders = tuple(self.contenders[item, name]) if (item, name) in self.disputed else ()
        return Hints(lambda file: self.files[file].metadata.presumes_point, self.settled.get((item, name)), contenders)

    def switches(self, file: int) -> dict[str, str]:
        """The columns, as `item.column`, that were read in another spelling than the declared one."""
        return {
            f"{item}.{name}": spelling
            for item, declared in self.definition.items.items()
            for name, column in declared.columns.items()
            if (spelling := self.chosen.get((file, (item, name)))) and spelling != Hints().declared(column, file)
        }

    def weigh(self, state: BatchState) -> Iterator[tuple[int, DataError]]:
        """Note what a batch chose, and yield the files that it fails."""
        assert self.numbers
        disputed = {}
        for conversion in sorted(state.conversions.values(), key=lambda each: each.name):
            key = (state.item, conversion.name)
            yield from self.numbers.note_signs(key, conversion)
            for file, options in self._options(conversion, key):
                agrees = len(options) == 1 and self.chosen.setdefault((file, key), options[0]) == options[0]
                if not agrees and options and len(self.files) == 1 and conversion.name in state.base:
                    disputed[key] = conversion.cells
                elif len(options) != 1:
                    own = conversion.cells.filter(state.batch.files == file)
                    yield file, _unsettled(key, conversion.column, options, own)
        if disputed:
            self.disputed = disputed
            raise Disputed
        self.numbers.note_marks(state, self.settled)

    def doubts(self, file: int) -> Iterator[DataError]:
        """What the whole of a file leaves open about numbers that each read well."""
        assert self.numbers
        for value in self.numbers.open_values(file, self.switches(file)) if self.numbers.open else ():
            column = self.definition.items[value.key[0]].columns[value.key[1]]
            yield _unsettled(value.key, column, MARKS, value.cell, value.line)
        yield from self.numbers.unmarked_sides(file)

    def _options(self, conversion: Conversion, key: ColumnKey) -> Iterator[tuple[int, tuple[str, ...]]]:
        hints, found = self.hints(*key), conversion.converted
        if key in self.settled:
            return
        if found.as_declared and len(self.files) == 1 and (declared := hints.declared(conversion.column, 0)):
            self.contenders.setdefault(key, {})[declared] = None
            yield 0, (declared,)
        for file, evidence in found.evidence.items():
            options = evidence.options(hints.declared(conversion.column, file))
            self.contenders.setdefault(key, {}).update(dict.fromkeys((*options, *evidence.fits)))
            yield file, options

    def survey(self, opened: OpenFiles, cancel: CancelToken | None) -> None:
        """Weigh the disputed columns over the whole file."""
        self.files, graph = opened.files, self.definition.graph
        steps = set().union(*(graph.ancestors.get(self.definition.typing_step(item), ()) for item, _ in self.disputed))

        def evidence_of(state: BatchState) -> dict[ColumnKey, Evidence | None]:
            return {
                (item, name): state.figures(name).evidence.get(0) for item, name in self.disputed if item == state.item
            }

        total: dict[ColumnKey, Evidence] = {}
        stream = BatchStream(self.definition, opened, steps, evidence_of, self.hints, RunContext(cancel=cancel))
        # An error that stops the survey stops the next reading too, which reports it.
        with suppress(DataError), closing(stream.batches()) as batches:
            for batch in batches:
                for key, evidence in (pair for found in batch.items.values() for pair in found.items()):
                    if evidence:
                        total[key] = total[key] + evidence if key in total else evidence
        disputed, self.disputed = self.disputed, {}
        for (item, name), cells in disputed.items():
            column = self.definition.items[item].columns[name]
            options = total.get((item, name), Evidence((), frozenset())).options(
                self.hints(item, name).declared(column, 0)
            )
            if len(options) != 1:
                self.failures.append(_unsettled((item, name), column, options, cells))
            self.settled[item, name] = next(iter(options), ".")


def _unsettled(
    key: ColumnKey, column: Column, options: Sequence[str], cells: Array, line: int | None = None
) -> UnsettledSpelling:
    if not options or not is_text(cells):
        cause = "some values have a decimal point and some a decimal comma"
        error = UnsettledSpelling(cause, column=key[1], advice="Set its decimal_mark.")
    else:
        value, meanings = clash_in(cells, column, options)
        choices = " or ".join(quoted(option) for option in options[:2])
        advice = f"Set the column's {'decimal_mark' if column.type in NUMBERS else 'format'} to {choices}."
        if column.type == "decimal" and column.scale < 3:
            advice += " Three decimal places also need a scale of 3."
        error = UnsettledSpelling(f"can be {' or '.join(meanings)}", line, column=key[1], value=value, advice=advice)
    error.key = key
    return error
