"""Whether a column of text holds dates or times, and in which format."""

from __future__ import annotations

import re
from collections.abc import Sequence

from filedge.authoring.infer.guesses import FEW, Guess, Question, Tier
from filedge.authoring.infer.spellings import fitting_spellings, written_cells
from filedge.definition.items import Column
from filedge.libraries import Array, Mask, np, pc
from filedge.rows.convert.column import Hints, clash_in, convert, formats_in, readings_of
from filedge.rows.convert.date_formats import ISO, Layout, date_order, layout_of
from filedge.rows.convert.shapes import Shapes

_DAY = re.compile("date|datum|day|fecha|data|(^|_)(dt|on|dob)$")


def guess_date(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    """A guess if one format reads every value, or else which values are dates."""
    formats = _candidate_formats(name, shapes, len(text))
    if not formats:
        return np.zeros(len(text), bool)
    fits, read = fitting_spellings(text, shapes, Column(type="datetime"), formats, native)
    return _guess_among([ISO] if ISO in fits else fits, name, text, shapes, native) if fits else read


def _candidate_formats(name: str, shapes: Shapes, count: int) -> list[str]:
    formats = formats_in(shapes, np.ones(count, bool))
    if _DAY.search(name):
        return formats
    # Without a name to go by, 20310305 may be an id, and 1.2.10 a version.
    anonymous = name.startswith("column_") and count >= FEW

    def may_be_id(format: str) -> bool:
        return bool(re.fullmatch("(%[Ymd]){3}", format)) and not (anonymous and format.startswith("%Y"))

    def may_be_version(format: str) -> bool:
        return format.endswith(".%y") and "99.99.99" not in shapes.distinct

    return [format for format in formats if not may_be_id(format) and not may_be_version(format)]


def _guess_among(fits: Sequence[str], name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess:
    """`fits` is the formats that read every value, the likeliest first."""
    best = fits[0]
    layouts = [layout for shape in shapes.distinct if (layout := layout_of(shape, best) or layout_of(shape, ISO))]
    if (kind := _time_type(layouts)) is None:
        return Guess({}, "low", "some of its times have an offset and some have none")
    if question := _day_or_month_first(text, native, fits, kind):
        return Guess({"type": kind}, "ambiguous", "no value shows whether the day or the month comes first", question)
    if _is_finer_than_microseconds(text, layouts):
        return Guess({}, "low", "its times are finer than the microsecond that a time type holds")
    if question := _year_first(text, shapes, best, kind):
        return Guess({"type": kind}, "ambiguous", "the first number hardly changes, as a year would", question)
    proves = date_order(best) if best != ISO and "%b" not in best else None
    tier: Tier = "low" if "%Y%m%d" in best and not _DAY.search(name) else "high"
    return Guess(_options(kind, best), tier, f"all values fit {best}", proves=proves)


def _time_type(layouts: Sequence[Layout]) -> str | None:
    """None if only some of the values have an offset."""
    zoned = [bool(layout.sign) for layout in layouts]
    if any(zoned):
        return "timestamp" if all(zoned) else None
    return "datetime" if any("H" in layout.spans for layout in layouts) else "date"


def _options(kind: str, format: str) -> dict[str, str]:
    return {"type": kind} if format == ISO else {"type": kind, "format": format}


def _is_finer_than_microseconds(text: Array, layouts: Sequence[Layout]) -> bool:
    has_more_digits = any("beyond" in layout.spans for layout in layouts)
    return has_more_digits and bool(pc.any(pc.match_substring_regex(text, r":\d\d[.,]\d{6}0*[1-9]")).as_py())


def _day_or_month_first(text: Array, native: Mask | None, fits: Sequence[str], kind: str) -> Question | None:
    by_order = {date_order(format): format for format in reversed(fits)}
    if not {"dmy", "mdy"} <= by_order.keys():
        return None
    pair = [by_order["dmy"], by_order["mdy"]]
    example, meanings = clash_in(written_cells(text, native), Column(type="datetime"), pair)
    if meanings[0] == meanings[1]:
        meanings = ["day first", "month first"]
    options = {format: _options(kind, format) for format in fits}
    return Question("format", example, dict(zip(pair, meanings, strict=True)), options)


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
