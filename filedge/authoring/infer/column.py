"""What one column of a sample is, how sure that is, and why."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from filedge.authoring.infer.dates import guess_date
from filedge.authoring.infer.guesses import FEW, Guess, Question, Tier
from filedge.authoring.infer.numbers import MONEY, guess_number
from filedge.errors import quoted
from filedge.libraries import Array, Ints, Mask, np, pa, pc
from filedge.rows.arrays import as_text, is_text, mask, text_bytes
from filedge.rows.convert import numbers
from filedge.rows.convert.column import FALSE, TRUE
from filedge.rows.convert.shapes import Shapes

__all__ = ["Guess", "Question", "guess"]

NULL_WORDS = (
    "n/a",
    "na",
    "#n/a",
    "null",
    "(null)",
    "none",
    "nil",
    "nan",
    "-",
    "--",
    "—",
    "?",
    "\\n",
    "$ -",
    "$-",
    "- €",
    "00000000",
    "00.00.0000",
    "0000-00-00",
    "00/00/0000",
)


def guess(name: str, cells: Array, lines: Ints, native: Mask | None = None) -> Guess:
    """`native` marks the cells that the file's format had typed."""
    if not is_text(cells):
        if typed := _typed(cells):
            return typed
        cells, native = as_text(cells), np.ones(len(cells), bool)
    text = pc.utf8_trim_whitespace(cells)
    filled = np.diff(text_bytes(text)[1]) > 0
    if not filled.any():
        return Guess({}, "low", "it has no values in the sample")
    if not filled.all():
        text, lines, native = text.filter(filled), lines[filled], None if native is None else native[filled]
    found = _from_text(name, text, lines, native)
    if _is_string(found):
        return _with_null_words(name, text, lines, native) or found
    if found.tier == "high" and found.options and len(text) < FEW:
        return replace(found, tier="low", evidence=f"{found.evidence}, but the sample has only {len(text)}")
    return found


def _is_string(found: Guess) -> bool:
    return not found.options and not found.question


def _with_null_words(name: str, text: Array, lines: Ints, native: Mask | None) -> Guess | None:
    """The type that the other values have, if words such as n/a are read as null."""
    nulls = mask(pc.is_in(pc.ascii_lower(text), pa.array(NULL_WORDS)))
    if not nulls.any() or nulls.all():
        return None
    found = _from_text(name, text.filter(~nulls), lines[~nulls], None if native is None else native[~nulls])
    words = sorted(text.filter(nulls).unique().to_pylist())
    if _is_string(found) or (any(map(str.isdigit, words)) and found.options.get("type") != "date"):
        return None  # only among dates do zeros stand for none
    why = f"{found.evidence}, once {', '.join(map(quoted, words))} is read as null"
    tier: Tier = "ambiguous" if found.question else "low"
    return replace(found, options={**found.options, "null_values": words}, tier=tier, evidence=why)


def _typed(cells: Array) -> Guess | None:
    kind, types = cells.type, pa.types
    options: dict[str, Any]
    if types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= 38:
        options = {"type": "decimal", "scale": kind.scale} | (
            {"precision": kind.precision} if kind.precision > 18 else {}
        )
    elif types.is_timestamp(kind):
        options = {"type": "timestamp" if kind.tz else "datetime"}
    elif types.is_uint64(kind):
        options = {"type": "decimal", "scale": 0, "precision": 20}
    else:
        tests = {
            "integer": types.is_integer,
            "float": types.is_floating,
            "boolean": types.is_boolean,
            "date": types.is_date,
        }
        options = next(({"type": name} for name, test in tests.items() if test(kind)), {})
    return Guess(options, "high", f"the file declares it as {kind}") if options else None


def _from_text(name: str, text: Array, lines: Ints, native: Mask | None) -> Guess:
    """`text` is trimmed, and has no empty value."""
    total = len(text)
    # Prose has as many shapes as values, so a look at the first few spares working them all out.
    top = Shapes.of(text[:200])
    if sum("9" in top.distinct[at] and len(top.distinct[at]) < 60 for at in top.index.tolist()) * 2 <= len(top.index):
        return _boolean(text) or Guess({}, "high", "its values are text")
    text = numbers.without_exponents(text) if MONEY.search(name) else text
    shapes = Shapes.of(text)
    nearest: tuple[Mask, str] = (np.zeros(total, bool), "")
    for attempt, what in ((guess_date, "dates"), (guess_number, "numbers")):
        found = attempt(name, text, shapes, native)
        if isinstance(found, Guess):
            return found
        nearest = max(nearest, (found, what), key=lambda each: int(each[0].sum()))
    read, what = nearest
    if read.all():
        return Guess({}, "low", f"its values are {what}, but in more than one spelling")
    if read.sum() * 2 > total:
        odd = int(read.argmin())
        but = f"line {lines[odd]} has {quoted(text[odd].as_py())}"
        return Guess({}, "low", f"{int(read.sum()):,} of {total:,} values are {what}, but {but}")
    return Guess({}, "high", "its values are text")


def _boolean(text: Array) -> Guess | None:
    words = {word.casefold() for word in text[:200].unique().to_pylist()}
    words = {word.casefold() for word in text.unique().to_pylist()} if words <= {*TRUE, *FALSE} else words
    # A lone N or F is as likely a code.
    if words and (words <= {"true", "false", "yes", "no"} or words in ({"y", "n"}, {"t", "f"})) and words != {"no"}:
        return Guess({"type": "boolean"}, "high", f"its values are all {' or '.join(sorted(words, reverse=True))}")
    return None
