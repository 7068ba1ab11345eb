"""Whether a column of text holds dates or times, and in which format."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from filedge.authoring.infer.guesses import Guess, Question, Tier
from filedge.authoring.infer.numbers import CODE, COUNT, MONEY
from filedge.authoring.infer.spellings import fitting_spellings, written_cells
from filedge.definition.items import Column
from filedge.libraries import Array, Ints, Mask, np, pc
from filedge.rows.convert.column import clash_in, formats_in, readings_of
from filedge.rows.convert.date_formats import ISO, Layout, date_order, layout_of
from filedge.rows.convert.dates import OPEN_YEARS
from filedge.rows.convert.shapes import Shapes
from filedge.rows.convert.zone_names import AMBIGUOUS

_DAY = re.compile("date|datum|day|fecha|data|(^|_)(dt|on|dob)$")
# payment_date is a date, and mandate_id is not.
_DAY_AS_A_WORD = re.compile("(^|_)(date|datum|day|fecha|data)_|(date|datum|day|fecha|data|_dt|_on|_dob)$")
_BIRTH = re.compile(
    "birth|(^|_)(dob|born|bday|geb)(_|$)|geburt|gebdat|geboren|geboorte|(?<!con)(?<!re)naissance|nacimiento|nascita"
    "|nascimento|urodzen|narozen|fodelse|f[oø]dsel|syntyma|dogum|рожд|生年月日|誕生|出生|生日|생년월일|생일"
)
_BUDDHIST_YEARS = range(2443, 2644)
# Names that settle the zone when a sample has both.
_ZONES = {("PST", "PDT"): "America/Los_Angeles", ("CST", "CDT"): "America/Chicago", ("BST", "GMT"): "Europe/London"}


def guess_date(name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess | Mask:
    """A guess if one format reads every value, or else which values are dates."""
    formats = _candidate_formats(name, shapes, len(text))
    if not formats:
        return np.zeros(len(text), bool)
    fits, read = fitting_spellings(text, shapes, Column(type="datetime"), formats, native)
    return _guess_among([ISO] if ISO in fits else fits, name, text, shapes, native) if fits else read


def _candidate_formats(name: str, shapes: Shapes, count: int) -> list[str]:
    formats = formats_in(shapes, np.ones(count, bool))
    is_code = bool(CODE.search(name)) or name.endswith("code")
    is_number = is_code or bool(COUNT.search(name) or MONEY.search(name))
    if (_DAY_AS_A_WORD if is_number else _DAY).search(name):
        return formats

    # Without a name to go by, 05032031 may be an id, 20-11-30 a sort code, and 1.2.10 a version.
    def may_be_id(format: str) -> bool:
        if re.fullmatch("(%[Ymd]){3}", format):
            return is_number or count < 2 or not format.startswith("%Y")
        return is_code and bool(re.fullmatch(r"(%[dm]\W+){2}%y", format))

    def may_be_version(format: str) -> bool:
        return format.endswith(".%y") and "99.99.99" not in shapes.distinct

    return [format for format in formats if not may_be_id(format) and not may_be_version(format)]


def _guess_among(fits: Sequence[str], name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess:
    """`fits` is the formats that read every value, the likeliest first."""
    best = fits[0]
    layouts = [layout for shape in shapes.distinct if (layout := layout_of(shape, best) or layout_of(shape, ISO))]
    if (kind := _time_type(layouts)) is None:
        return Guess({}, "low", "some of its times have an offset and some have none")
    if _is_finer_than_microseconds(text, layouts):
        return Guess({}, "low", "its times are finer than the microsecond that a time type holds")
    if (
        "%Y" in best.replace(ISO, "%Y")
        and np.isin(_moments(shapes, best).astype("datetime64[Y]").astype(int) + 1970, _BUDDHIST_YEARS).all()
    ):
        return Guess({}, "low", "its years seem to be of the Buddhist era, which a date would take for ours")
    zones = {layout.zone for layout in layouts}
    found = _with_century(_guess_format(fits, kind, name, text, shapes, native), name, text, shapes, best)
    if not (unclear := zones.intersection(AMBIGUOUS)):
        return found
    for pair, zone in _ZONES.items():
        if unclear <= set(pair) <= zones:
            why = f"{found.evidence}, and {' beside '.join(pair)} points to {zone}"
            tier: Tier = "ambiguous" if found.question else "low"
            return replace(found, options={**found.options, "timezone": zone}, tier=tier, evidence=why)
    way_on = "give it type: timestamp and the timezone that is meant"
    return Guess({}, "low", f"its times have {min(unclear)}, which has several meanings. To read them, {way_on}")


def _guess_format(fits: Sequence[str], kind: str, name: str, text: Array, shapes: Shapes, native: Mask | None) -> Guess:
    best = fits[0]
    if question := _day_or_month_first(text, native, fits, kind):
        return Guess({"type": kind}, "ambiguous", "no value shows whether the day or the month comes first", question)
    if question := _year_first(text, shapes, best, kind):
        return Guess({"type": kind}, "ambiguous", "the first number hardly changes, as a year would", question)
    proves = date_order(best) if best != ISO and "%b" not in best else None
    tier: Tier = "low" if "%Y%m%d" in best and not _DAY.search(name) else "high"
    return Guess(_options(kind, best), tier, f"all values fit {best}", proves=proves)


def _with_century(found: Guess, name: str, text: Array, shapes: Shapes, format: str) -> Guess:
    if _BIRTH.search(name):  # whatever the sample's spelling, since a later file may have another
        why = found.evidence + ", and a birth is in the past" * ("%y" in format)
        return replace(found, options={**found.options, "two_digit_years": "past"}, evidence=why)
    if "%y" not in format:
        return found
    years = {
        each: _moments(shapes, format, each).astype("datetime64[Y]").astype(int) + 1970 for each in ("past", "future")
    }
    if not (is_open := np.isin(years["future"], OPEN_YEARS)).any():
        return found
    at = int(is_open.argmax())
    answers = {each: str(own[at]) for each, own in years.items()}
    options = {each: {**found.options, "two_digit_years": each} for each in answers}
    question = Question("two_digit_years", text[at].as_py(), answers, options)
    if found.question:
        return replace(found, question=replace(found.question, then=question))
    return replace(found, tier="ambiguous", evidence="no value shows the century", question=question)


def _moments(shapes: Shapes, format: str, two_digit_years: str = "future") -> Ints:
    """Each value as a NumPy time, and NaT where the format does not read it."""
    column = Column.model_validate({"type": "datetime", "two_digit_years": two_digit_years})
    reading = readings_of(shapes, column, [format])[format]
    return np.where(reading.read, reading.meaning.astype("datetime64[us]"), np.datetime64("NaT", "us"))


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
    days = {each: _moments(shapes, each)[0].item() for each in (other, format)}
    answers = {each: f"{day.day} {day:%B %Y}" for each, day in days.items()}
    return Question("format", example, answers, {each: {"type": kind, "format": each} for each in answers})
