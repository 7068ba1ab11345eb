"""Whether a column of text holds dates or times, and in which format."""

from __future__ import annotations

import re

from filedge.authoring.infer.guesses import FEW, Guess, Question, Tier
from filedge.authoring.infer.spellings import fitting_spellings, written_cells
from filedge.definition.items import Column
from filedge.libraries import Array, Mask, np, pc
from filedge.rows.convert.column import Hints, clash_in, convert, formats_in, readings_of
from filedge.rows.convert.date_formats import ISO, date_order, layout_of
from filedge.rows.convert.shapes import Shapes

_DAY = re.compile("date|datum|day|fecha|data|(^|_)(dt|on|dob)$")


def guess_date(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    formats = formats_in(shapes, np.ones(len(text), bool))
    if not _DAY.search(name):
        # Without a name to go by, 20310305 may be an id, and 1.2.10 a version.
        anonymous = name.startswith("column_") and len(text) >= FEW
        formats = [each for each in formats if not re.fullmatch("(%[Ymd]){3}", each) or (anonymous and each[1] == "Y")]
        formats = [each for each in formats if not each.endswith(".%y") or "99.99.99" in shapes.distinct]
    if not formats:
        return np.zeros(len(text), bool)
    fits, read = fitting_spellings(text, shapes, Column(type="datetime"), formats, native)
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
        example, meanings = clash_in(written_cells(text, native), Column(type="datetime"), pair)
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
