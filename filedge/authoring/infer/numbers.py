"""Whether a column of text holds numbers, and of which type."""

from __future__ import annotations

import re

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


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|_)(?:{words})s?(?:_|$)")


MONEY = _words(
    "amount|amt|price|cost|fee|total|subtotal|balance|net|gross|tax|vat|debit|credit|paid|payment|charge|refund|salary"
    "|revenue|discount|commission|premium|value|sum|eur|usd|gbp|chf|betrag|saldo|preis|montant|prix|importe|valor|bedrag"
)
_COUNT = _words("id|count|qty|quantity|no|nr|num|number|units|cents|year|days")
_CODE = _words(
    r"zip|zipcode|postcode|postal|plz|phone|tel|mobile|fax|iban|bic|account|acct|card|code|sku|ean|upc|gtin|isbn|ssn|mcc"
    r"|routing|konto\w*|ref|\w*referen[cz]e?"
)


def guess_number(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    fits, read = fitting_spellings(text, shapes, Column(type="float"), numbers.MARKS, native)
    if not fits:
        return read
    typed = np.zeros(len(shapes.distinct), bool)
    if native is not None:
        typed[shapes.index[native]] = True
    guesses = {mark: _number_under(mark, name, text, shapes, typed) for mark in fits}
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


def _number_under(mark: str, name: str, text: Array, shapes: Shapes, typed: Mask) -> Guess:
    found = (numbers.form_of(shape, mark, True) or numbers.form_of(shape, ".", True) for shape in shapes.distinct)
    forms = [form for form in found if form]
    currencies = sorted({form.currency for form in forms if form.currency})
    if len(currencies) > 1:
        return Guess({}, "low", f"its amounts are in more than one currency: {', '.join(currencies[:4])}")
    money = bool(currencies) or bool(MONEY.search(name) and not _COUNT.search(name) and not name.endswith("code"))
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
