"""A column's cells, turned into its declared type. No value is rounded, wrapped or guessed."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from decimal import Decimal
from typing import NoReturn

from msgspec import Struct

from filedge.definition.items import NUMBERS, TIMES, Column
from filedge.libraries import Array, Ints, Mask, np, pa, pc
from filedge.rows.arrays import arrow_type, as_text, is_text, mask, present, text_bytes, try_cast, without
from filedge.rows.convert import dates, numbers
from filedge.rows.convert.date_formats import ISO, formats_for
from filedge.rows.convert.numbers import Form
from filedge.rows.convert.shapes import Shapes
from filedge.rows.convert.spelling import Evidence, Reading, Typed, weigh

TRUE, FALSE = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
MOST_FORMATS = 12  # a column with more spellings than this has none that fits


class Hints(Struct, frozen=True):
    """What is known about a column's spelling besides its cells."""

    # Whether a file, by its number, takes a point for the decimal mark when nothing says otherwise.
    presumes_point: Callable[[int], bool] = lambda file: True
    settled: str | None = None  # the whole file was surveyed, and this is its spelling
    contenders: Sequence[str] = ()  # a survey is under way: weigh these even where the declared one reads all

    def declared(self, column: Column, file: int) -> str | None:
        if column.type in TIMES:
            return column.format or ISO
        return column.decimal_mark or ("." if self.presumes_point(file) else None)


class Converted(Struct, frozen=True):
    values: Array
    invalid: Mapping[str, Mask] = {}
    # By file. It is empty where the declared spelling read everything, or where spelling plays no part.
    evidence: Mapping[int, Evidence] = {}
    as_declared: bool = False  # the declared spelling read everything, and another might have read it otherwise
    signs: Mapping[int, set[str]] = {}  # by file, the currency signs of its numbers, and their CR and DR


def convert(cells: Array, column: Column, files: Ints, hints: Hints, native: Mask | None = None) -> Converted:
    """`files` has each row's file. `native` marks the cells that the file's format had typed."""
    if not is_text(cells):
        if (checked := _checked(cells, column)) is not None:
            return Converted(checked)
        cells, native = _native_as_text(cells), np.ones(len(cells), bool)
    if column.type == "string":
        return Converted(cells)
    if cells.null_count == len(cells):
        return Converted(pa.nulls(len(cells), arrow_type(column)))
    if column.type in ("boolean", "json"):
        return _by_distinct_value(cells, column)
    if native is None or not native.any():
        return _spelled(cells, column, files, hints)
    bare = column.model_copy(update={"format": None, "decimal_mark": None})
    typed = _spelled(without(cells, ~native), bare, files, Hints(settled=ISO if column.type in TIMES else "."))
    if typed.invalid and column.format:
        # A number such as 20310305 is a date to a column with that format.
        native = native & present(typed.values)
        typed = Converted(typed.values)
    rest = convert(without(cells, native), column, files, hints)
    invalid = _merged([typed.invalid, rest.invalid])
    signs = {file: typed.signs.get(file, set()) | rest.signs.get(file, set()) for file in {*typed.signs, *rest.signs}}
    return Converted(pc.coalesce(typed.values, rest.values), invalid, rest.evidence, rest.as_declared, signs)


def _checked(cells: Array, column: Column) -> Array | None:
    """Typed cells in the column's type, where a cast is sure to be exact. Other cells go by way of their text."""
    source, target, types = cells.type, arrow_type(column), pa.types
    if types.is_null(source):
        return pa.nulls(len(cells), target)
    if column.type == "float":
        return cells if source == target and not mask(pc.invert(pc.is_finite(cells))).any() else None
    if column.type in TIMES:
        alike = types.is_date(source) and column.type == "date"
        alike |= types.is_timestamp(source) and column.type == ("timestamp" if source.tz else "datetime")
        values = try_cast(cells, target) if alike else None
        return values if values is not None and dates.in_range(values) else None
    exact = column.type in ("integer", "decimal") and (types.is_integer(source) or types.is_decimal(source))
    if source == target or (exact and not column.implied_decimals):
        return try_cast(cells, target)
    return None


def _native_as_text(cells: Array) -> Array:
    text = as_text(cells)
    if pa.types.is_floating(cells.type) and pc.any(pc.match_substring(text, "e")).as_py():
        return pa.array([value and format(Decimal(value), "f") for value in text.to_pylist()], pa.string())
    return text


def _no_constant(word: str) -> NoReturn:
    raise ValueError(word)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_constant=_no_constant, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return False
    return True


def _by_distinct_value(cells: Array, column: Column) -> Converted:
    encoded = cells.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    if column.type == "json":
        values, cause = [text if _is_json(text) else None for text in distinct], "is not valid JSON"
    else:
        words = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
        words |= {word.casefold(): True for word in column.true_values}
        words |= {word.casefold(): False for word in column.false_values}
        values, cause = [words.get(text.strip().casefold()) for text in distinct], "is not true or false"
    typed = pa.array(values, arrow_type(column)).take(encoded.indices)
    wrong = [value is None and bool(text.strip()) for text, value in zip(distinct, values, strict=True)]
    return Converted(typed, {cause: mask(pa.array(wrong).take(encoded.indices))} if any(wrong) else {})


def readings_of(shapes: Shapes, column: Column, spellings: Sequence[str]) -> dict[str, Reading]:
    read = numbers.read if column.type in NUMBERS else dates.read
    return {spelling: read(shapes, spelling, column) for spelling in dict.fromkeys(spellings)}


def formats_in(shapes: Shapes, rows: Mask) -> list[str]:
    """The date formats that these rows could be in, the likeliest first."""
    counts = np.bincount(shapes.index[rows], minlength=len(shapes.distinct))
    votes: Counter[str] = Counter()
    for at in np.flatnonzero(counts).tolist():
        if "9" in shapes.distinct[at]:
            votes.update(dict.fromkeys(formats_for(shapes.distinct[at]), int(counts[at])))
    likeliest = [format for format, _ in votes.most_common(MOST_FORMATS)]
    # A format is never weighed without its twin that has day and month the other way round.
    twins = [format.translate(str.maketrans("dm", "md")) for format in likeliest]
    return [*likeliest, *(twin for twin in twins if twin in votes)]


def clash_in(cells: Array, column: Column, options: Sequence[str]) -> tuple[str, list[str]]:
    """A value that two spellings read differently, and what each makes of it."""
    distinct = cells.drop_null().unique()
    wide = column.model_copy(update={"type": "float" if column.type in NUMBERS else "datetime"})
    one, other = readings_of(Shapes.of(distinct), wide, options[:2]).values()
    at = int((one.read & other.read & (one.meaning != other.meaning)).argmax())
    if column.type in NUMBERS:
        return distinct[at].as_py(), [f"{each.finish().values[at].as_py():.15g}" for each in (one, other)]
    days = [np.datetime64(int(each.meaning[at]), "us").item() for each in (one, other)]
    return distinct[at].as_py(), [f"{day.day} {day:%B}" for day in days]


def _spelled(text: Array, column: Column, files: Ints, hints: Hints) -> Converted:
    """Numbers or times, with each file's rows read in that file's spelling."""
    is_number = column.type in NUMBERS
    numbered = range(int(files.min()), int(files.max()) + 1)
    expected = {hints.settled} if hints.settled else {hints.declared(column, file) for file in numbered}
    if not hints.contenders and (converted := _by_arrow_cast(text, column, expected)):
        return converted

    shapes = Shapes.of(numbers.without_exponents(text) if is_number and column.type != "float" else text)
    filled = ~shapes.blank
    usual = hints.settled or hints.declared(column, numbered[0]) or "."
    readings = readings_of(shapes, column, [usual])
    unread = filled & ~readings[usual].read
    evidence: dict[int, Evidence] = {}
    in_doubt = unread.any() or hints.contenders or expected != {usual}
    if in_doubt and not hints.settled:
        others = [*hints.contenders, *(numbers.MARKS if is_number else formats_in(shapes, unread))]
        readings |= readings_of(shapes, column, [other for other in others if other != usual])
        evidence = weigh(readings, files)
    # An open question fails the file, or has it surveyed, so what its rows are read as meanwhile is never seen.
    chosen = {file: next(iter(found.options(hints.declared(column, file))), usual) for file, found in evidence.items()}

    values, invalid = None, []
    signs: dict[int, set[str]] = {}
    for spelling, rows in _rows_by_spelling(chosen, usual, filled, files).items():
        typed: Typed = readings[spelling].finish()
        values = typed.values if values is None else pc.if_else(rows, typed.values, values)
        invalid.append({cause: where & rows for cause, where in typed.invalid.items()})
        invalid.append({_not_a(column, spelling): rows & ~readings[spelling].read})
        if is_number:
            signs |= _signs(shapes, numbers.forms_of(shapes, spelling, column), typed.values, rows, files)
    return Converted(values, _merged(invalid), evidence, not evidence and bool(filled.any()), signs)


def _by_arrow_cast(text: Array, column: Column, expected: Set[str | None]) -> Converted | None:
    """The fast path, for ISO times and for numbers with a decimal point or no mark."""
    if column.type in NUMBERS:
        marked = column.type != "integer" and bool((text_bytes(text)[0] == ord(".")).any())
        if (expected == {"."} or not marked) and (values := numbers.quick(text, column)) is not None:
            return Converted(values, as_declared=marked)
    elif expected == {ISO} and (values := dates.quick(text, column)) is not None:
        return Converted(values, as_declared=True)
    return None


def _rows_by_spelling(chosen: Mapping[int, str], usual: str, filled: Mask, files: Ints) -> dict[str, Mask]:
    """Which rows each spelling reads, given those `chosen` by file. The usual one takes the rest. Never empty."""
    files_of: dict[str, list[int]] = {}
    for file, spelling in chosen.items():
        if spelling != usual:
            files_of.setdefault(spelling, []).append(file)
    found, rest = {}, filled
    for spelling, its_files in reversed(files_of.items()):
        if (rows := rest & np.isin(files, its_files)).any():
            found[spelling], rest = rows, rest & ~rows
    if not found or rest.any():
        found[usual] = rest
    return found


def _not_a(column: Column, spelling: str) -> str:
    if column.type in TIMES:
        return f"is not a {column.type} in the format {spelling}"
    what = {"integer": "a whole number", "decimal": "a decimal", "float": "a finite number"}[column.type]
    return f"is not {what}" + (" with a decimal comma" if spelling == "," and column.type != "integer" else "")


def _signs(shapes: Shapes, forms: Sequence[Form | None], values: Array, rows: Mask, files: Ints) -> dict[int, set[str]]:
    own = [(form.currency, form.side) if form else () for form in forms]
    having = {sign: shapes.each([sign in each for each in own], bool) for sign in set().union(*own) if sign}
    if "CR" in having:
        having[numbers.UNMARKED] = mask(pc.greater(values, 0)) & ~(having["CR"] | having.get("DR", False))
    found: dict[int, set[str]] = {}
    for sign, where in having.items():
        for file in np.unique(files[rows & where]).tolist():
            found.setdefault(file, set()).add(sign)
    return found


def _merged(parts: Sequence[Mapping[str, Mask]]) -> dict[str, Mask]:
    merged: dict[str, Mask] = {}
    for part in parts:
        for cause, rows in part.items():
            if rows.any():
                merged[cause] = merged[cause] | rows if cause in merged else rows
    return merged
