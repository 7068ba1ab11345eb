"""Numbers as people write them: decimal marks, digit groups, signs, brackets and currency signs."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import lru_cache, partial

from msgspec import Struct

from filedge import libraries
from filedge.definition.items import Column
from filedge.errors import Fixable
from filedge.libraries import Array, Mask, np, pa, pc
from filedge.rows.arrays import arrow_type, from_bytes, mask, text_bytes, try_cast, without
from filedge.rows.convert.shapes import Shapes, byte_span
from filedge.rows.convert.spelling import Reading, Typed

MARKS = (".", ",")

_CODES = (
    "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR ISK JPY KES KRW KWD "
    "MAD MXN MYR NGN NOK NZD PEN PHP PKR PLN QAR RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR"
)
CURRENCY = rf"[A-Z]{{0,2}}\$|[¢-¥֏฿₠-⃀￥円元]|{_CODES.replace(' ', '|')}|[Kk]r\.?|zł|Kč|Ft|S?Fr\.|Rs\.?|Rp|lei"
CURRENCY += (
    r"|\\|원|руб\.?|грн\.?|TL|RMB"  # Shift-JIS and Korean code pages have their currency sign where the backslash is
)
SIDE = r"(?i:cr|dr)\.?"
_MINUSES = "−–▲△"
_DECORATIONS = rf"{SIDE}|{CURRENCY}|[-{_MINUSES}+()]"
_DECORATION = libraries.pattern(rf"\s+|{_DECORATIONS}")
_WHOLE_CURRENCIES = "円원₩\\"  # so 1,200円 is no fraction
_SIGNS = {"": False, "+n": False, "n+": False, "-n": True, "n-": True, "(n)": True}
# In RE2's syntax: a number that both marks read, and those that only one does.
EITHER_MARK = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
PROVES = {
    mark: rf"\d[{mark}](?:\d\d?|\d{{4,}})\D*$|(?:^[^\pL\d]*0?|\d{{4}}|\d[^\d{mark}]\d{{3}})[{mark}]\d+[^\d{mark}]*$"
    rf"|\d[{other}]\d{{3}}[{other}]\d"
    for mark, other in (MARKS, MARKS[::-1])
}
UNMARKED = "+"  # stands for a positive amount with neither CR nor DR
_KEEP, _DROP = 1, 0


class Form(Struct, frozen=True):
    """How the values of one shape are read."""

    negative: bool
    side: str  # CR, DR or nothing
    currency: str
    whole: int  # digits before the mark
    decimals: int
    marked: bool
    grouped_at: int | None  # the byte at which a number with digit groups starts
    template: bytes  # for each byte of the value: keep it, drop it, or write this one instead


@lru_cache(maxsize=1 << 14)
def form_of(shape: str, mark: str, exponents: bool = False) -> Form | None:
    groups = re.escape(",.".replace(mark, "") + "'’ \u00a0\u202f\u2009")
    # Groups are of three digits, or Indian: two at a time before the last three.
    grouped = rf"9{{1,3}}(?P<a>[{groups}])999(?:(?P=a)999)*|9{{1,2}}(?P<b>[{groups}])(?:99(?P=b))+999"
    # A dash straight after the mark, as in 500,-, stands for no cents.
    number = (
        rf"(?P<whole>(?P<grouped>{grouped})|9*)(?:(?P<mark>{re.escape(mark)})(?P<fraction>9*)(?:(?<!9)[-–—]{{1,2}})?)?"
    )
    exponent = r"(?P<exponent>[eE][-+]?9{1,3})?" if exponents else "(?P<exponent>)"
    around = rf"(?:\s|{_DECORATIONS}){{0,200}}+"
    found = re.fullmatch(rf"(?P<before>{around}){number}{exponent}(?P<after>{around})", shape)
    if not found or not (found["whole"] or found["fraction"]):
        return None
    parts = [*_DECORATION.findall(found["before"]), "n", *_DECORATION.findall(found["after"])]
    parts = ["-" if part in _MINUSES else part for part in parts if part.strip()]
    signs = "".join(part for part in parts if part in "-+()n")
    sides = [part[:2].upper() for part in parts if re.fullmatch(SIDE, part)]
    currencies = [part for part in parts if part not in "-+()n" and not re.fullmatch(SIDE, part)]
    negative = _SIGNS.get("" if signs == "n" else signs)
    if negative is None or len(currencies) > 1 or len(sides) > (signs == "n"):
        return None
    if len(found["fraction"] or "") == 3 and set(currencies) & set(_WHOLE_CURRENCIES):
        return None
    template = bytearray(_KEEP if byte == ord("9") else _DROP for byte in shape.encode())
    start, end = byte_span(shape, found.span("exponent"))
    template[start:end] = [_KEEP] * (end - start)
    if found["mark"]:
        template[byte_span(shape, found.span("mark"))[0]] = ord(".")
    grouped_at = byte_span(shape, found.span("whole"))[0] if found["grouped"] else None
    whole, decimals = found["whole"].count("9"), len(found["fraction"] or "")
    return Form(
        negative, "".join(sides), "".join(currencies), whole, decimals, bool(found["mark"]), grouped_at, bytes(template)
    )


def forms_of(shapes: Shapes, mark: str, column: Column) -> list[Form | None]:
    return [form_of(shape, mark, column.type == "float") if "9" in shape else None for shape in shapes.distinct]


def without_exponents(text: Array) -> Array:
    """With 1.25E+2 written out. 1.23457E+15 stays, and is invalid: that is an id whose digits a spreadsheet lost."""

    def written_out(value: str) -> str:
        number = Decimal(value.replace(",", "."))
        expanded = format(number, "f").replace(".", "," if "," in value else ".")
        return expanded if int(number.as_tuple().exponent) <= 0 else value

    if not (text_bytes(text)[0] | 0x20 == ord("e")).any():
        return text
    rows = mask(pc.match_substring_regex(text, r"^ *[-+]?[0-9]([.,][0-9]{1,40})?[eE][-+]?[0-9]{1,2} *$"))
    return pc.replace_with_mask(text, rows, pa.array(map(written_out, text.filter(rows).to_pylist()), pa.string()))


def quick(text: Array, column: Column) -> Array | None:
    """The values, if all are plain numbers with a point that Arrow's own cast reads exactly."""
    data, offsets = text_bytes(text)
    # Arrow reads 0x10 as 16 and nan as a float, and wraps long decimals, so the bytes and lengths are checked first.
    if column.implied_decimals or (len(data) and (data.min() < ord("-") or data.max() > ord("9"))):
        return None
    if column.type != "integer" and np.diff(offsets).max(initial=0) + column.scale > 38:
        return None
    return try_cast(text, arrow_type(column))


def read(shapes: Shapes, mark: str, column: Column) -> Reading:
    forms = forms_of(shapes, mark, column)
    understood = shapes.each([form is not None for form in forms], bool)
    starts = [form.grouped_at if form else None for form in forms]
    if any(start is not None for start in starts):
        # 0,125 is no number with digit groups.
        first = shapes.digits([(0, 0) if start is None else (start, start + 1) for start in starts])
        understood &= (first > 0) | shapes.each([start is None for start in starts], bool)
    decimals = shapes.each([form.decimals if form else 0 for form in forms])
    return Reading(understood, decimals, partial(_finish, shapes, forms, understood, column))


def _finish(shapes: Shapes, forms: list[Form | None], understood: Mask, column: Column) -> Typed:
    digits = _rewrite(shapes, forms)
    minus = "CR" if column.positive == "debits" else "DR"
    signs = pa.array(
        ["-0" if form and (form.negative or form.side == minus) else "0" for form in forms], pa.string()
    ).take(shapes.index)
    if column.type == "float":
        values = without(pc.binary_join_element_wise(signs, digits, ""), ~understood).cast(pa.float64())
        endless = mask(pc.is_inf(values))
        return Typed(without(values, endless), {"is too large for a float": endless})

    precision, scale = (column.precision, column.scale) if column.type == "decimal" else (19, 0)
    marked = shapes.each([bool(form and form.marked) for form in forms], bool)
    if column.implied_decimals and scale:
        implied = pc.utf8_replace_slice(pc.utf8_lpad(digits, scale, "0"), -scale, -scale, ".")
        digits = pc.if_else(marked, digits, implied)
    elif not marked.all():
        digits = pc.binary_join_element_wise(digits, pc.if_else(marked, "", "."), "")
    digits = pc.ascii_trim(digits, "0")  # every value has a point by now, so these zeros mean nothing
    point = pc.find_substring(digits, ".").to_numpy()
    fine = understood & (pc.binary_length(digits).to_numpy() - point - 1 > scale)
    large = understood & (point > precision - scale) & ~fine
    values = without(pc.binary_join_element_wise(signs, digits, ""), ~understood | fine | large)
    values = values.cast(pa.decimal128(precision, scale))
    if column.type == "decimal":
        places = Fixable(f"has more than {scale} decimal places", "If it is right, raise the column's scale.")
        whole = f"has more than {precision - scale} digits before the decimal mark"
        return Typed(values, {places: fine, Fixable(whole, "If it is right, raise the column's precision."): large})
    large |= mask(pc.greater(values, Decimal(2**63 - 1))) | mask(pc.less(values, Decimal(-(2**63))))
    advice = "If it is right, make the column a decimal, with the scale and precision that it needs."
    causes: dict[str, Mask] = {
        Fixable("is not a whole number", advice): fine,
        Fixable("is too large for a 64-bit integer", advice): large,
    }
    return Typed(without(values, large).cast(pa.int64()), causes)


def _rewrite(shapes: Shapes, forms: list[Form | None]) -> Array:
    """Each value as bare digits and a point. One that was not understood becomes empty."""
    sizes = np.zeros(len(forms), int)
    sizes[shapes.index] = np.diff(shapes.offsets)
    templates = [form.template if form else bytes(size) for form, size in zip(forms, sizes.tolist(), strict=True)]
    actions, _ = text_bytes(pa.array(templates, pa.binary()).take(shapes.index))
    data = np.where(actions == _KEEP, shapes.data, actions)
    if not actions.all():
        data = data[actions != _DROP]
    lengths = shapes.each([len(template) - template.count(_DROP) for template in templates])
    return from_bytes(data, np.concatenate([[0], np.cumsum(lengths)]))
