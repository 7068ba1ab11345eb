"""Whether a column of text holds numbers, and of which type."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from filedge.authoring.infer.guesses import Guess, Question
from filedge.authoring.infer.spellings import fitting_spellings, written_cells
from filedge.definition.items import Column
from filedge.errors import counted, quoted
from filedge.libraries import Array, Mask, np, pc
from filedge.rows.arrays import mask
from filedge.rows.convert import numbers
from filedge.rows.convert.column import clash_in
from filedge.rows.convert.shapes import Shapes

QUANTITY_DIGITS = 15  # nothing is counted in more digits than this
INTEGER_DIGITS = 18  # 64 bits hold any number of so many
PHONE_DIGITS = 8  # the fewest, with the country code
DAY_NUMBER_DIGITS = 5  # a spreadsheet's days from 1927 to 2173
FLOAT_DIGITS = range(15, 18)  # a float that is printed in full has so many
ROUNDED_DECIMALS = 9  # a number that was rounded on purpose has no more
DEFAULT_PRECISION, MAX_PRECISION = 18, 38
# Later files may hold numbers a thousand times the sample's, and billions in any case.
SPARE_DIGITS, LEAST_WHOLE_DIGITS = 3, 10


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{words})s?(?:_|$)")


MONEY = _words(
    "amount|amt|price|cost|fee|total|subtotal|balance|net|gross|tax|vat|debit|credit|paid|payment|charge|refund|salary"
    "|revenue|discount|commission|premium|value|sum|eur|usd|gbp|chf|betrag|saldo|preis|montant|prix|importe|valor|bedrag"
)
COUNT = _words("id|count|qty|quantity|no|nr|num|number|units|cents|year|days|\\w*nummer|\\w*numm?ero?|\\w+nr")
CODE = _words(
    r"zip|zipcode|postcode|postal|plz|phone|tel|mobile|fax|iban|bic|account|acct|card|code|sku|ean|upc|gtin|isbn|ssn|mcc"
    r"|routing|konto\w*|ref|\w*referen[cz]e?"
)


_OUTLINE = _words("version|section|chapter|clause|wbs|hs|tariff|icd|gl|period")
_MEASURE = _words("rate|pct|percent|share|ratio|weight|score|limit|interest|age")


def guess_number(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    fits, read = fitting_spellings(text, shapes, Column(type="float"), numbers.MARKS, native)
    if not fits:
        return read
    native_shapes = np.zeros(len(shapes.distinct), bool)
    if native is not None:
        native_shapes[shapes.index[native]] = True
    guesses = {mark: _number_under(mark, name, text, shapes, native_shapes) for mark in fits}
    written = written_cells(text, native)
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


class _Numbers:
    """What the rules go by: a column's name, and its values as they read under one decimal mark."""

    def __init__(self, mark: str, name: str, text: Array, shapes: Shapes, native_shapes: Mask) -> None:
        found = (numbers.form_of(shape, mark, True) or numbers.form_of(shape, ".", True) for shape in shapes.distinct)
        self.name, self.text, self.forms = name, text, [form for form in found if form]
        self.all_native = bool(native_shapes.all())
        self.starts_with_plus = shapes.distinct[0].startswith("+")
        self.has_exponents = any(re.search("9[eE][-+]?9", shape) for shape in shapes.distinct)
        self.all_whole = not self.has_exponents and not any(form.marked for form in self.forms)
        self.whole_digits = max(form.whole for form in self.forms)
        self.decimals = max(form.decimals for form in self.forms)
        self.decimals_vary = any(form.decimals != self.decimals for form in self.forms)
        self.currencies = sorted({form.currency for form in self.forms if form.currency})
        self.named_as_code, self.named_as_count = bool(CODE.search(name)), bool(COUNT.search(name))
        named_as_money = bool(MONEY.search(name)) and not self.named_as_count and not name.endswith("code")
        self.sides = {form.side for form in self.forms}
        self.is_marked_as_money = bool(self.currencies) or self.sides != {""}
        self.is_money = self.is_marked_as_money or named_as_money


def _mixed_currencies(column: _Numbers) -> Guess | None:
    if len(column.currencies) > 1:
        return Guess({}, "low", f"its amounts are in more than one currency: {', '.join(column.currencies[:4])}")
    return None


def _leading_zeros(column: _Numbers) -> Guess | None:
    if column.is_marked_as_money or not (example := _first(column.text, r"^0\d")):
        return None
    return Guess({}, "high", f"{quoted(example)} has a leading zero, which a number would lose")


def _fractions_that_are_codes(column: _Numbers) -> Guess | None:
    if bare := _first(column.text, r"^\d+[eE]\d+$"):
        return Guess({}, "low", f"{quoted(bare)} is more likely a code than a number with an exponent")
    if column.is_money or column.all_native:
        return None
    if column.decimals_vary and (padded := _first_padded_twin(column.text)):
        return Guess({}, "low", f"it has both {quoted(padded[0])} and {quoted(padded[1])}, which are one number")
    if _OUTLINE.search(column.name) or (column.named_as_code and not _MEASURE.search(column.name)):
        return Guess({}, "low", "its values are like numbers, but it looks like a code, in which 4.1 is not 4.10")
    return _leading_zeros(column)


def _first(text: Array, pattern: str) -> str | None:
    found = mask(pc.match_substring_regex(text, pattern))
    return text[int(found.argmax())].as_py() if found.any() else None


def _first_padded_twin(text: Array) -> tuple[str, str] | None:
    """Such as 4.1 beside 4.10."""
    padded = text.filter(pc.ends_with(text, "0")).unique()
    shorter = pc.replace_substring_regex(padded, r"^(\d+\.\d*[1-9])0+$", r"\1")
    twins = mask(pc.is_in(shorter, text)) & mask(pc.not_equal(shorter, padded))
    return (shorter[at := int(twins.argmax())].as_py(), padded[at].as_py()) if twins.any() else None


def _long_ids(column: _Numbers) -> Guess | None:
    longest_quantity = INTEGER_DIGITS if column.all_native else QUANTITY_DIGITS
    if column.whole_digits > longest_quantity and not column.is_money:
        return Guess({}, "high", f"with up to {column.whole_digits} digits, its values are ids")
    return None


def _codes(column: _Numbers) -> Guess | None:
    if column.is_money or column.all_native:
        return None
    if column.named_as_code or (column.starts_with_plus and column.whole_digits >= PHONE_DIGITS):
        return Guess({}, "low", "its values are digits, but it looks like a code, which may have leading zeros")
    return None


def _day_numbers(column: _Numbers) -> Guess | None:
    if re.search("date|datum", column.name) and all(form.whole == DAY_NUMBER_DIGITS for form in column.forms):
        return Guess({"type": "integer"}, "low", "its values may be a spreadsheet's day numbers, which stay numbers")
    return None


def _integers(column: _Numbers) -> Guess | None:
    return None if column.is_money else Guess({"type": "integer"}, "high", "all values are whole numbers")


def _counts_written_as_floats(column: _Numbers) -> Guess | None:
    is_count = column.named_as_count and not column.is_money
    if is_count and pc.all(pc.match_substring_regex(column.text, r"^-?[1-9]?\d{0,14}[.,]0$")).as_py():
        return Guess({"type": "integer"}, "high", "all values are whole numbers, written with a zero after the mark")
    return None


def _rounded_ids(column: _Numbers) -> Guess | None:
    if column.has_exponents and (column.named_as_code or column.named_as_count):
        return Guess({}, "low", "some values have an exponent, as ids do once a spreadsheet has rounded them")
    return None


def _floats(column: _Numbers) -> Guess | None:
    # A lone digit before the mark is not counted, as it is mostly a zero.
    digits = max(form.whole + form.decimals - (form.whole == 1) for form in column.forms)
    is_unrounded = column.decimals > ROUNDED_DECIMALS and column.decimals_vary and digits in FLOAT_DIGITS
    if column.has_exponents or (is_unrounded and not column.is_money):
        return Guess({"type": "float"}, "high", "its values have exponents, or a float's many digits")
    return None


def _scale(column: _Numbers) -> int:
    """Where the number of places varies, tomorrow may bring more. Money mostly stops at two."""
    if column.decimals >= 2 and not column.decimals_vary:
        return column.decimals
    return 2 if column.is_money and column.decimals <= 2 else max(column.decimals + 2, 4)


def _decimals(column: _Numbers) -> Guess:
    scale = _scale(column)
    if column.whole_digits + scale > MAX_PRECISION:
        return Guess({}, "low", f"its numbers have more than the {MAX_PRECISION} digits that a decimal holds")
    options: dict[str, Any] = {"type": "decimal", "scale": scale}
    if max(column.whole_digits + SPARE_DIGITS, LEAST_WHOLE_DIGITS) + scale > DEFAULT_PRECISION:
        options["precision"] = MAX_PRECISION
    if column.sides == {"CR", ""} and _first(column.text, r"^[^-(cC]*[1-9][^-)cC]*$"):
        return Guess({**options, "positive": "debits"}, "low", "only credits are marked, so they are the negative ones")
    if column.decimals == 0:
        return Guess(options, "low", "its values are whole, but it looks like money, which may have cents tomorrow")
    return Guess(options, "high", f"all values are numbers with up to {counted(column.decimals, 'decimal place')}")


# The first rule that has a guess decides. What none of them claims is a decimal.
_WHOLE_NUMBER_RULES = (_mixed_currencies, _leading_zeros, _long_ids, _codes, _day_numbers, _integers)
_FRACTION_RULES = (_mixed_currencies, _counts_written_as_floats, _rounded_ids, _fractions_that_are_codes, _floats)


def _number_under(mark: str, name: str, text: Array, shapes: Shapes, native_shapes: Mask) -> Guess:
    column = _Numbers(mark, name, text, shapes, native_shapes)
    for rule in _WHOLE_NUMBER_RULES if column.all_whole else _FRACTION_RULES:
        if found := rule(column):
            return found
    return _decimals(column)
