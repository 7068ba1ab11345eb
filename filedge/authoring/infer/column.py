"""What one column of a sample is, how sure that is, and why."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from filedge.definition.items import Column
from filedge.errors import counted, quoted
from filedge.libraries import Array, Ints, Mask, np, pa, pc
from filedge.rows.arrays import as_text, is_text, mask, text_bytes, without
from filedge.rows.convert import numbers
from filedge.rows.convert.column import FALSE, TRUE, Hints, clash_in, convert, formats_in, readings_of
from filedge.rows.convert.date_formats import ISO, date_order, layout_of
from filedge.rows.convert.shapes import Shapes
from filedge.rows.convert.spelling import weigh

Tier = Literal["high", "low", "ambiguous"]
FEW = 3  # fewer values than this prove little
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
)


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{words})s?(?:_|$)")


_MONEY = _words(
    "amount|amt|price|cost|fee|total|subtotal|balance|net|gross|tax|vat|debit|credit|paid|payment|charge|refund|salary"
    "|revenue|discount|commission|premium|value|sum|eur|usd|gbp|chf|betrag|saldo|preis|montant|prix|importe|valor|bedrag"
)
_COUNT = _words("id|count|qty|quantity|no|nr|num|number|units|cents|year|days")
_CODE = _words(
    r"zip|zipcode|postcode|postal|plz|phone|tel|mobile|fax|iban|bic|account|acct|card|code|sku|ean|upc|gtin|isbn|ssn|mcc"
    r"|routing|konto\w*|ref|\w*referen[cz]e?"
)
_DAY = re.compile("date|datum|day|fecha|data|(^|_)(dt|on|dob)$")


class Question(Struct, frozen=True):
    """What the sample cannot settle. Each answer is the value of the column's `key`."""

    key: Literal["format", "decimal_mark"]
    example: str
    answers: Mapping[str, str]  # to what the example would then mean
    options: Mapping[str, Mapping[str, Any]]  # the column's options under each answer

    def __str__(self) -> str:
        return f"{self.example}: {' or '.join(self.answers.values())}?"


class Guess(Struct, frozen=True):
    options: Mapping[str, Any] = {}  # as pipeline.yaml has them
    tier: Tier = "high"
    evidence: str = ""
    question: Question | None = None
    proves: str | None = None  # the decimal mark or the date order that this column's values prove for the file
    chosen: bool = False  # by the user, so that inferring again leaves it alone

    def answered(self, answer: str, why: str, tier: Tier) -> Guess:
        assert self.question
        options = {**self.question.options[answer], **{k: v for k, v in self.options.items() if k == "null_values"}}
        return Guess(options, tier, why)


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
    if not found.options and not found.question:
        nulls = mask(pc.is_in(pc.ascii_lower(text), pa.array(NULL_WORDS)))
        if nulls.any() and not nulls.all():
            other = _from_text(name, text.filter(~nulls), lines[~nulls], None if native is None else native[~nulls])
            if other.options or other.question:
                words = sorted(text.filter(nulls).unique().to_pylist())
                why = f"{other.evidence}, once {', '.join(map(quoted, words))} is read as null"
                tier: Tier = "ambiguous" if other.question else "low"
                return replace(other, options={**other.options, "null_values": words}, tier=tier, evidence=why)
    if found.tier == "high" and found.options and len(text) < FEW:
        return replace(found, tier="low", evidence=f"{found.evidence}, but the sample has only {len(text)}")
    return found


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
    text = numbers.without_exponents(text) if _MONEY.search(name) else text
    shapes = Shapes.of(text)
    nearest: tuple[Mask, str] = (np.zeros(total, bool), "")
    for attempt, what in ((_date, "dates"), (_number, "numbers")):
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


def _fits(
    text: Array, shapes: Shapes, column: Column, spellings: Sequence[str], native: Mask | None
) -> tuple[list[str], Mask]:
    """The spellings that read every value, and which values any spelling reads. Typed cells have no say in it."""
    readings = readings_of(shapes, column, [*spellings, ISO if column.type == "datetime" else "."])
    if native is not None and native.any():
        own = readings[ISO if column.type == "datetime" else "."].read
        readings = {name: replace(each, read=np.where(native, own, each.read)) for name, each in readings.items()}
    read = np.logical_or.reduce([reading.read for reading in readings.values()])
    return (list(weigh(readings, np.zeros(len(text), np.int32))[0].fits) if read.all() else []), read


def _written(text: Array, native: Mask | None) -> Array:
    return text if native is None else without(text, native)


def _date(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    formats = formats_in(shapes, np.ones(len(text), bool))
    if not _DAY.search(name):
        # Without a name to go by, 20310305 may be an id, and 1.2.10 a version.
        anonymous = name.startswith("column_") and len(text) >= FEW
        formats = [each for each in formats if not re.fullmatch("(%[Ymd]){3}", each) or (anonymous and each[1] == "Y")]
        formats = [each for each in formats if not each.endswith(".%y") or "99.99.99" in shapes.distinct]
    if not formats:
        return np.zeros(len(text), bool)
    fits, read = _fits(text, shapes, Column(type="datetime"), formats, native)
    if not fits:
        return read
    fits = [ISO] if ISO in fits else fits
    layouts = [layout_of(shape, fits[0]) or layout_of(shape, ISO) for shape in shapes.distinct]
    zoned = {bool(layout.sign) for layout in layouts if layout}
    if len(zoned) > 1:
        return Guess({}, "low", "some of its times have an offset and some have none")
    timed = any(layout and "H" in layout.spans for layout in layouts)
    kind = "timestamp" if True in zoned else "datetime" if timed else "date"
    options = {format: {"type": kind} | ({} if format == ISO else {"format": format}) for format in fits}
    by_order = {date_order(format): format for format in reversed(fits)}
    if {"dmy", "mdy"} <= by_order.keys():
        pair = [by_order["dmy"], by_order["mdy"]]
        example, meanings = clash_in(_written(text, native), Column(type="datetime"), pair)
        meanings = meanings if meanings[0] != meanings[1] else ["day first", "month first"]
        question = Question("format", example, dict(zip(pair, meanings, strict=True)), options)
        return Guess({"type": kind}, "ambiguous", "no value shows whether the day or the month comes first", question)
    if (
        any(layout and "beyond" in layout.spans for layout in layouts)
        and pc.any(pc.match_substring_regex(text, r":\d\d[.,]\d{6}0*[1-9]")).as_py()
    ):
        return Guess({}, "low", "its times are finer than the microsecond that a time type holds")
    if doubt := _year_first(text, shapes, fits[0], kind):
        return Guess({"type": kind}, "ambiguous", "the first number hardly changes, as a year would", doubt)
    proves = date_order(fits[0]) if fits[0] != ISO and "%b" not in fits[0] else None
    tier: Tier = "low" if "%Y%m%d" in fits[0] and not _DAY.search(name) else "high"
    return Guess(options[fits[0]], tier, f"all values fit {fits[0]}", proves=proves)


def _year_first(text: Array, shapes: Shapes, format: str, kind: str) -> Question | None:
    """A two-digit year stands last. But 24-03-01, 24-03-02, 24-03-05 are hardly the same day of three years."""
    if not re.match(r"%d\W%m\W%y", format):
        return None
    other = format.translate(str.maketrans("dy", "yd"))
    firsts, lasts = (len(pc.utf8_slice_codeunits(text, at, at + 2).unique()) for at in (0, 6))
    if firsts > 2 or lasts <= firsts + 1 or not readings_of(shapes, Column(type="datetime"), [other])[other].read.all():
        return None
    example = text[0].as_py()
    days = {
        each: convert(text[:1], Column(type="datetime"), np.zeros(1, np.int32), Hints(settled=each)).values[0].as_py()
        for each in (other, format)
    }
    answers = {each: f"{day.day} {day:%B %Y}" for each, day in days.items()}
    return Question("format", example, answers, {each: {"type": kind, "format": each} for each in answers})


def _number(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    fits, read = _fits(text, shapes, Column(type="float"), numbers.MARKS, native)
    if not fits:
        return read
    typed = np.zeros(len(shapes.distinct), bool)
    if native is not None:
        typed[shapes.index[native]] = True
    guesses = {mark: _number_under(mark, name, text, shapes, typed) for mark in fits}
    written = _written(text, native)
    marked = len(fits) == 1 or bool(pc.any(pc.match_substring_regex(written, r"\d[.,]\d")).as_py())
    first = guesses[fits[0]]
    if not marked or not any(each.options for each in guesses.values()):
        return first
    options = {mark: {**each.options, "decimal_mark": mark} if each.options else {} for mark, each in guesses.items()}
    if len(fits) == 1:
        return replace(first, options=options[fits[0]], proves=fits[0])
    example, meanings = clash_in(written, Column(type="float"), fits)
    question = Question("decimal_mark", example, dict(zip(fits, meanings, strict=True)), options)
    return Guess(first.options, "ambiguous", "no value shows which mark is the decimal one", question)


def _number_under(mark: str, name: str, text: Array, shapes: Shapes, typed: Mask) -> Guess:
    found = (numbers.form_of(shape, mark, True) or numbers.form_of(shape, ".", True) for shape in shapes.distinct)
    forms = [form for form in found if form]
    currencies = sorted({form.currency for form in forms if form.currency})
    if len(currencies) > 1:
        return Guess({}, "low", f"its amounts are in more than one currency: {', '.join(currencies[:4])}")
    money = bool(currencies) or bool(_MONEY.search(name) and not _COUNT.search(name) and not name.endswith("code"))
    whole, places = max(form.whole for form in forms), {form.decimals for form in forms}
    exponents = any(re.search("9[eE][-+]?9", shape) for shape in shapes.distinct)
    if not exponents and not any(form.marked for form in forms):
        if not currencies and (zeros := mask(pc.match_substring_regex(text, r"^0\d"))).any():
            return Guess(
                {}, "high", f"{quoted(text[int(zeros.argmax())].as_py())} has a leading zero, which a number would lose"
            )
        if whole > 15 and not money and not (typed.all() and whole <= 18):
            return Guess({}, "high", f"with up to {whole} digits, its values are ids")
        if not money and not typed.all() and (_CODE.search(name) or (whole > 7 and shapes.distinct[0].startswith("+"))):
            return Guess({}, "low", "its values are digits, but it looks like a code, which may have leading zeros")
        if re.search("date|datum", name) and {form.whole for form in forms} == {5}:
            return Guess(
                {"type": "integer"}, "low", "its values may be a spreadsheet's day numbers, which stay numbers"
            )
        if not money:
            return Guess({"type": "integer"}, "high", "all values are whole numbers")
    if _COUNT.search(name) and not money and pc.all(pc.match_substring_regex(text, r"^-?[1-9]?\d{0,14}[.,]0$")).as_py():
        return Guess({"type": "integer"}, "high", "all values are whole numbers, written with a zero after the mark")
    if exponents and (_CODE.search(name) or _COUNT.search(name)):
        return Guess({}, "low", "some values have an exponent, as ids do once a spreadsheet has rounded them")
    digits = max(form.whole + form.decimals - (form.whole == 1) for form in forms)
    if exponents or (max(places) > 9 and len(places) > 1 and not money and 15 <= digits <= 17):
        return Guess({"type": "float"}, "high", "its values have exponents, or a float's many digits")
    # Where the number of places varies, tomorrow may bring more. Money mostly stops at two.
    steady = len(places) == 1 and max(places) >= 2
    roomy = 2 if money and max(places) <= 2 else max(max(places) + 2, 4)
    scale = max(places) if steady else roomy
    if whole + scale > 38:
        return Guess({}, "low", "its numbers have more than the 38 digits that a decimal holds")
    options = {"type": "decimal", "scale": scale} | ({"precision": 38} if max(whole + 3, 10) + scale > 18 else {})
    if max(places) == 0:
        return Guess(options, "low", "its values are whole, but it looks like money, which may have cents tomorrow")
    return Guess(options, "high", f"all values are numbers with up to {counted(max(places), 'decimal place')}")
