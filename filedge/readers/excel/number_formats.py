"""What only a cell's number format holds: leading zeros, a sign, or a currency. No digit is rounded or scaled."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from filedge.rows.convert.numbers import CURRENCY

_TOKEN = re.compile(r'"[^"]*"?|\[[^\]]*\]?|[\\_*].|general|e[-+]|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+(?:\.\d*)?)\]")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq, "<>": operator.ne}
_CURRENCY, _SIDE = re.compile(CURRENCY), re.compile(r"(?i)\b(?:cr|dr)\b")
_PLACES = ("0", "#", "?")
_LONGEST = 1000  # Excel allows 255 characters
# Of the formats that a workbook need not spell out, only these have more than digits. They are the locale's currency.
_BUILT_IN = dict.fromkeys((5, 6, 7, 8, 42, 44), '"$"0')


class Shown(str):
    """A number's text. Unlike text that was typed into a cell, it has a decimal point in every locale."""

    __slots__ = ()


class _Section(Struct, frozen=True):
    """One of the parts that semicolons divide a format into."""

    condition: tuple[str, float] | None
    minus: bool = False
    label: str = ""  # its currency, unit, or Dr or Cr
    # If it lays out a code, such as 000-00: each place for a digit, and each literal behind a quote.
    layout: Sequence[str] = ()

    @property
    def is_side(self) -> bool:
        return bool(_SIDE.search(self.label))


def digits(value: float, every_digit: bool = False) -> str:
    if not abs(value) < 2**53:
        return repr(value)  # its last digits are lost, and the exponent keeps it out of an exact column
    # Excel works to 15 digits, and shows 0.1 + 0.2 as 0.3.
    text = str(int(value)) if value == int(value) else repr(value) if every_digit else f"{value:.15g}"
    return format(Decimal(text), "f") if "e" in text else text


def shown(value: float, code: str, labelled: bool = False) -> float | Shown:
    """The number itself, unless its format says more. `labelled` asks for a currency or a unit too."""
    own, positive = _section_for(value, code), _section_for(abs(value), code)
    label = own.label if own.is_side or (labelled and value) else ""
    if value < 0:
        # Red is no reason to drop a minus. Cr in place of Dr is one, and so is a format that turns signs round.
        is_said = label not in ("", positive.label) and not _CURRENCY.fullmatch(label)
        negative = own.minus or not (is_said or positive.minus)
    else:
        negative = own.minus and value > 0
    number = -abs(value) if negative else abs(value)
    if own.layout and (text := digits(abs(value))).isdigit():
        return Shown("-" * negative + _laid_out(text, own.layout) + f" {label}" * bool(label))
    return Shown(f"{digits(number)} {label}") if label else number


def label_of(value: float, code: str) -> str:
    """The currency or unit that `shown` leaves out unless it is asked. Zero is the same in all of them."""
    section = _section_for(value, code)
    return section.label if value and not section.is_side else ""


@lru_cache(maxsize=1024)
def is_date(code: str) -> bool:
    return "date" in map(_part, _TOKEN.findall(code[:_LONGEST]))


def telling_styles(format_ids: Iterable[int], codes: Mapping[int, str]) -> dict[int, str]:
    """By style, the formats that can change a cell. With none, a workbook's cells need not be looked at."""
    styles = {at: code for at, id in enumerate(format_ids) if (code := codes.get(id) or _BUILT_IN.get(id))}
    labels = {each.label for code in styles.values() for each in _sections(code) if not each.is_side} - {""}
    return {at: code for at, code in styles.items() if is_telling(code, len(labels) > 1)}


@lru_cache(maxsize=1024)
def is_telling(code: str, labelled: bool = True) -> bool:
    return any(
        each.layout or each.is_side or (labelled and each.label) or (each.minus and not _is_for_no_positive(at, code))
        for at, each in enumerate(_sections(code))
    )


def _is_for_no_positive(at: int, code: str) -> bool:
    return at > 0 and _sections(code)[0].condition in ((">", 0), (">=", 0))


def _section_for(value: float, code: str) -> _Section:
    for section in _sections(code):
        if not section.condition or _TESTS[section.condition[0]](value, section.condition[1]):
            return section
    return _Section(None)


@lru_cache(maxsize=1024)
def _sections(code: str) -> Sequence[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_LONGEST]):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    parts = [part for part in parts[:3] if "@" not in part]  # that one is for text
    usual: list[tuple[str, float]] = {2: [(">=", 0.0)], 3: [(">", 0.0), ("<", 0.0)]}.get(len(parts), [])
    return [_section(part, usual[at] if at < len(usual) else None) for at, part in enumerate(parts)]


def _section(tokens: Sequence[str], condition: tuple[str, float] | None) -> _Section:
    if own := next(filter(None, map(_CONDITION.fullmatch, tokens)), None):
        condition = own[1], float(own[2])
    parts = [part for part in map(_part, tokens) if part]
    places = [at for at, part in enumerate(parts) if part in _PLACES]
    if not places or "date" in parts:
        return _Section(condition)
    start, end = places[0], places[-1] + 1
    before, after = _literals(parts[:start]), _literals(parts[end:])
    if "." in parts[end : end + 1]:
        after = after.lstrip("-–")  # 5.- is five francs
    words = f"{before} {after}"
    if is_code := _is_code(parts, parts[start:end]):
        # The hyphen of INV-0012 and the brackets of (555) 0100 are not signs.
        if not _is_minus(before, after) and not _SIDE.search(words) and not _CURRENCY.fullmatch(words.strip()):
            return _Section(condition, layout=parts)
    elif "," in parts[end:]:  # it shows thousands, so its K or M is not true of the stored number
        words = " ".join(_CURRENCY.findall(words) + _SIDE.findall(words))
    before, after = (_SIDE.sub("", _CURRENCY.sub("", each)) for each in (before, after))
    label = " ".join(re.sub(r"[.,][-–]+|[-−–+()]", " ", words).split())
    return _Section(condition, _is_minus(before, after), label, parts[start:end] if is_code else ())


def _part(token: str) -> str:
    """A place for a digit, a mark, `date`, or a literal behind a quote. A colour or padding gives nothing."""
    if token.startswith("[$"):
        return '"' + token[2:].rstrip("]").partition("-")[0]
    if token[0] in "[_*":
        return ""
    if token[0] in '"\\':
        return '"' + (token.strip('"') if token[0] == '"' else token[1:])
    if token.lower() in ("general", "e+", "e-"):
        return "#" if len(token) > 2 else "e"
    if token in "dmyhsDMYHS":
        return "date"
    return token if token in "0#?.,%" else '"' + token


def _literals(parts: Sequence[str]) -> str:
    return "".join(part[1:] for part in parts if part[0] == '"')


def _is_code(parts: Sequence[str], number: Sequence[str]) -> bool:
    """Whether it is for a whole number that has leading zeros, or literals among its digits."""
    if {".", ",", "%", "e", "?"} & set(parts):
        return False
    among = _literals(number)
    # Digit groups that are spelled out, as in #\ ##0, are those of an amount. One point would read as a decimal mark.
    if among in (".", ",") or (among and "#" in number and not among.strip(" .,'’\u00a0\u202f")):
        return False
    return bool(among) or number.count("0") > 1


def _is_minus(before: str, after: str) -> bool:
    before, after = (re.sub("[−–]", "-", each).strip() for each in (before, after))
    return "-" in (before, after) or (before == "(" and ")" in (after[:1], after[-1:]))


def _laid_out(text: str, layout: Sequence[str]) -> str:
    first = next(at for at, part in enumerate(layout) if part in _PLACES)
    pieces = []
    for at, part in reversed(list(enumerate(layout))):
        if part in _PLACES:
            taken, text = (text, "") if at == first else (text[-1:], text[:-1])
            pieces.append(taken or part.strip("#"))
        else:
            pieces.append(part[1:])
    return "".join(reversed(pieces)).strip()
