"""What the script kinds share: their options, and holding a script's answer to what it declared."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from filedge.definition.items import Columns, DeclaredColumn
from filedge.definition.model import MayBeEmpty, Name, Names
from filedge.definition.options import Effect, unknown_columns
from filedge.definition.scripts import Scripted
from filedge.definition.yaml.document import Flaw
from filedge.errors import DataError, quoted
from filedge.libraries import Array, Ints, np, pa, pc
from filedge.rows.arrays import as_text, is_text, mask, present, spread, try_cast
from filedge.rows.batch import Rows
from filedge.scripts.process import Ended, ScriptFailed, interpreter, scratch_folder
from filedge.steps.json_lines import WAS_NUMBER
from filedge.steps.protocol import Removal, Step, Verdict
from filedge.steps.writing import conformed

ROW, ERROR = "_row", "_error"


class Script(Scripted, Step):
    runs_script: ClassVar = True
    program: ClassVar[str]
    # Whether a call may hold rows of several files, which is safe only for a function of one row.
    by_row: ClassVar[bool] = False

    changes: Names = ()
    """The columns whose values it may change."""
    adds: Annotated[dict[Name, DeclaredColumn], MayBeEmpty] = Field(default_factory=dict)
    """The columns that it adds, with their types."""

    def effect(self, columns: Columns) -> Effect:
        return Effect(frozenset(self.changes), self.adds)

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        yield from self.script_flaws()
        yield from unknown_columns(((("changes", at), name) for at, name in enumerate(self.changes)), columns)
        if {ROW, ERROR} & {*columns, *self.adds}:
            yield Flaw((), f"{ROW} and {ERROR} mean something to scripts", advice="Give the column another name.")

    def call(self, rows: Rows, table: pa.Table) -> Mapping[str, Array]:
        """The script's answer to some rows, by column. Raises ScriptFailed."""
        raise NotImplementedError

    def execute(self, rows: Rows, arguments: Sequence[str], input: bytes, text: str | None = None) -> Ended:
        """Run the interpreter with `arguments`, and then the path of a file that holds the script, or `text`."""
        with scratch_folder() as folder:
            path = Path(folder, "script")
            path.write_bytes((self.text if text is None else text).encode())  # as text, Windows would add returns
            ended = rows.children.run([interpreter(self.program), *arguments, str(path)], input, self)
        ended = Ended(
            ended.code,
            ended.output.replace(_in_json(str(path)), _in_json(self.name)) if self.by_row else ended.output,
            ended.errors.replace(str(path), self.name),
        )
        return ended.checked(self)

    def run(self, rows: Rows) -> Verdict:
        names, size = [*self.changes, *self.adds], len(rows)
        table = pa.table({ROW: np.arange(size), **{name: rows.cells(name) for name in rows.columns}})
        calls = [np.arange(size)] if self.by_row else [np.arange(own.start, own.stop) for _, own in rows.by_file()]
        removed: list[Removal] = []
        native = {name: np.zeros(size, bool) for name in self.changes}
        kept: list[Ints] = [np.arange(0)]
        parts: dict[str, list[Array]] = {name: [] for name in names}
        for given in (each for each in calls if len(each)):
            try:
                answer = dict(self.call(rows, table if len(given) == size else table.take(given)))
            except ScriptFailed as failure:
                removed.append(Removal(given, str(failure)))
                continue
            places = _places(answer, given)
            removed.append(Removal(np.setdiff1d(given, places), "was dropped by the script", rejected=False))
            if (errors := answer.pop(ERROR, None)) is not None:
                for text in errors.drop_null().unique().to_pylist():
                    removed.append(Removal(places[mask(pc.equal(errors, text))], str(text)))
                passing = ~present(errors)
                places, answer = places[passing], {name: values.filter(passing) for name, values in answer.items()}
            numbers = {name[1:]: mask(answer.pop(name)) for name in list(answer) if name.startswith(WAS_NUMBER)}
            for name in answer.keys() & native.keys():
                native[name][places] = numbers.get(name, not is_text(answer[name]))
            if len(places):
                kept.append(places)
                for name, values in self._checked(answer, rows, places, removed).items():
                    parts[name].append(values)
        written = {}
        for name in names:
            blank = rows.cells(name)[:0] if name in self.changes else conformed(name, pa.nulls(0), self.adds[name])[0]
            written[name] = spread(pa.concat_arrays([blank, *parts[name]]), np.concatenate(kept), size)
        return Verdict(removed, written, native=native)

    def _checked(
        self, answer: Mapping[str, Array], rows: Rows, places: Ints, removed: list[Removal]
    ) -> dict[str, Array]:
        """The columns that the script may write, typed. Raises if it has touched any other."""
        columns, written = {**rows.columns, **self.adds}, {}
        for name in answer.keys() - columns.keys():
            raise DataError(
                f"the script returned the column {quoted(name)}", advice="Declare it under adds, or leave it out."
            )
        for name, column in columns.items():
            if name not in answer:
                raise DataError(f"the script did not return the column {quoted(name)}")
            values, unfit = answer[name], list[Removal]()
            if not _has_text(values):
                raise DataError(
                    f"the script returned {name} as {values.type}, which no type takes", advice="Return it as text."
                )
            before = rows.cells(name).take(places) if name in rows.columns else None
            if before is not None and is_text(before) and column.type not in ("string", "json"):
                values = as_text(values)  # before validate, a column is still text
            else:
                values, unfit = conformed(name, values, column)
                values = values if before is None or values.type == before.type else values.cast(before.type)
            if name in self.changes or before is None:
                written[name] = values
                removed += [each.at(places) for each in unfit]
            elif not values.equals(before):
                row = int((~mask(pc.equal(values, before)) & (present(values) | present(before))).argmax())
                was, now = (quoted(each[row]) if each[row].is_valid else "null" for each in (before, answer[name]))
                raise DataError(
                    f"the script changed {name} from {was} to {now}",
                    int(rows.lines[places[row]]),
                    advice="List it under changes, or leave it alone.",
                )
        return written


def _has_text(values: Array) -> bool:
    # Arrow's own cast of a time with a zone needs a database of zones, which it may not find on Windows.
    if pa.types.is_timestamp(values.type):
        return True
    return not pa.types.is_nested(values.type) and try_cast(values, pa.string()) is not None


def _in_json(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace")


def _places(answer: dict[str, Array], given: Ints) -> Ints:
    """Which rows came back. It takes their numbers out of the answer."""
    if ROW not in answer:
        count = len(next(iter(answer.values()), ()))
        if count not in (0, len(given)):
            raise DataError(f"the script returned {count:,} rows for {len(given):,}, without the {ROW} that says which")
        return given[:count]
    numbers = try_cast(answer.pop(ROW), pa.int64())
    places = None if numbers is None or numbers.null_count else numbers.to_numpy()
    if places is None or not np.isin(places, given).all() or (np.diff(places) <= 0).any():
        raise DataError(
            f"the script added, repeated or reordered rows, or changed their {ROW}", advice="It may only drop rows."
        )
    return np.asarray(places)
