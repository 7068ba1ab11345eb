"""The date in a file's path. A run takes it as the period, and authoring writes out where it stands."""

from __future__ import annotations

import calendar
import datetime as dt
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct

from filedge.rows.convert.date_formats import month_number

ORDERS = ("dmy", "mdy", "ymd")

_Y, _GAP, _NTH = r"(?P<Y>(?:19|20)\d\d)", r"[-_./ ]", r"(?:st|nd|rd|th)?"
_WORD = r"(?<![^\W\d_])(?P<b>[^\W\d_]{3,10})(?![^\W\d_])"
# Hours and minutes, with or without seconds. Four digits that start another date are none.
_TIME = rf"(?:[-T_ .]?(?P<H>\d\d)(?P<c>[-:._h]?)(?P<M>\d\d)(?:(?P=c)(?P<S>\d\d)|(?!{_GAP}\d\d{_GAP}\d)))?"
_DIGIT_DAYS = (
    rf"{_Y}(?P<s>{_GAP})(?P<m>\d\d?)(?P=s)(?P<d>\d\d?){_TIME}",
    rf"{_Y}(?P<m>\d\d)(?P<d>\d\d){_TIME}",
    rf"{_Y}[年년] ?(?P<m>\d\d?)[月월] ?(?P<d>\d\d?)[日일]",
    # In these the numbers A, B and C can be in several orders.
    rf"(?P<A>\d\d?)(?P<s>{_GAP})(?P<B>\d\d?)(?P=s){_Y}{_TIME}",
    rf"(?P<A>\d\d)(?P<B>\d\d){_Y}{_TIME}",
)
_WORD_DAYS = (
    rf"{_Y}{_GAP}?{_WORD}{_GAP}?(?P<d>\d\d?){_TIME}",
    rf"(?P<d>\d\d?){_NTH}{_GAP}*{_WORD}{_GAP}*{_Y}{_TIME}",
    rf"{_WORD}{_GAP}*(?P<d>\d\d?){_NTH},?{_GAP}*{_Y}{_TIME}",
)
_SHORT_DAYS = (
    rf"(?P<A>\d\d)(?P<s>[-./])(?P<B>\d\d)(?P=s)(?P<C>\d\d){_TIME}",
    rf"(?P<d>\d\d){_GAP}?{_WORD}{_GAP}?(?P<y>\d\d)",
)
_SPANS = (
    rf"{_Y}{_GAP}?[Ww](?P<week>\d\d?)",
    rf"{_Y}{_GAP}?[Qq](?P<quarter>[1-4])",
    rf"(?<![A-Za-z])[Qq](?P<quarter>[1-4]){_GAP}{_Y}",
    rf"{_Y}[年년] ?(?P<m>\d\d?)[月월]",
    rf"{_Y}{_GAP}?(?P<m>\d\d)",
    rf"(?P<m>\d\d){_GAP}{_Y}",
    rf"{_WORD}{_GAP}*{_Y}",
    rf"{_Y}{_GAP}*{_WORD}",
)
_FIELDS = {
    "dmy": {"A": "d", "B": "m", "C": "y"},
    "mdy": {"A": "m", "B": "d", "C": "y"},
    "ymd": {"A": "y", "B": "m", "C": "d"},
}
_MAY_HAVE_ONE = re.compile(r"(?:19|20)\d\d|\d\d\D.*\d\d").search


class Period(Struct, frozen=True):
    """What a file is for. Periods are equal if their texts are, and sort by `order`."""

    text: str
    order: int

    @classmethod
    def of_date(cls, year: int, month: int = 0, day: int = 0, clock: str = "") -> Period:
        """`clock` has the digits of a time. They may be a counter's too, such as 0060, and sort all the same."""
        text = "-".join(f"{part:02}" for part in (year, month, day) if part)
        time = ":".join(clock[at : at + 2] for at in range(0, 6, 2) if clock[at:].strip("0") or at < 4)
        digits = f"{year}{month:02}{day:02}{clock.ljust(6, '0')}"
        return cls(f"{text} {time}" if clock else text, int(digits))


class DateInName(Struct, frozen=True):
    found: re.Match[str]
    readings: Mapping[str, Period]  # by the order of its numbers, or else under ""

    def format(self, order: str) -> str | None:
        """For strptime, which has none for a week or a quarter."""
        if self.found.re.groupindex.keys() & {"week", "quarter"}:
            return None
        text, start = self.found[0].replace("%", "%%"), self.found.start()
        fields = (name for name, part in self.found.groupdict().items() if part and name not in "sc")
        for name in sorted(fields, key=self.found.start, reverse=True):
            code = "B" if name == "b" and len(self.found[name]) > 3 else _FIELDS.get(order, {}).get(name, name)
            text = f"{text[: self.found.start(name) - start]}%{code}{text[self.found.end(name) - start :]}"
        return text


def _period(fields: Mapping[str, str]) -> Period:
    """Raises ValueError if there is no such day."""
    year = int(fields["Y"]) if "Y" in fields else 2000 + int(fields["y"])
    if "week" in fields:
        monday = dt.date.fromisocalendar(year, week := int(fields["week"]), 1)
        return Period(f"{year}-W{week:02}", Period.of_date(monday.year, monday.month, monday.day).order)
    if "quarter" in fields:
        return Period(f"{year}-Q{fields['quarter']}", Period.of_date(year, 3 * int(fields["quarter"]) - 2).order)
    word = fields.get("b", "")
    month, day = month_number(word) if word else int(fields["m"]), int(fields.get("d", 1))
    dt.date(year, month, day)
    if "d" in fields:
        return Period.of_date(year, month, day, "".join(fields.get(each, "") for each in "HMS"))
    if len(word) == 3 and word.title() != calendar.month_abbr[month]:
        raise ValueError  # `out` and `set` are months in Portuguese, but beside a year alone they are words
    return Period.of_date(year, month)


def _dates(text: str, shapes: tuple[str, ...]) -> Iterator[DateInName]:
    for shape in shapes:
        for found in re.finditer(rf"(?<!\d){shape}(?!\d)", text):
            parts, readings = {name: part for name, part in found.groupdict().items() if part}, {}
            for order in ORDERS[: 2 + ("C" in parts)] if "A" in parts else ("",):
                with suppress(ValueError):
                    readings[order] = _period({_FIELDS.get(order, {}).get(k, k): v for k, v in parts.items()})
            if readings:
                yield DateInName(found, readings)


@lru_cache(maxsize=1 << 13)
def date_in(path: str) -> DateInName | None:
    """The first day in the file's own name or else its folders, or else a week, month or quarter in its own name."""
    if not _MAY_HAVE_ONE(path):
        return None
    name, whole = path.rpartition("/")[2], re.sub(r"(?<![^/])[A-Za-z_]+=", "", path)  # as in year=2031/month=03/
    days = (_DIGIT_DAYS, _WORD_DAYS, _SHORT_DAYS)
    for text, shapes in (*((text, each) for text in dict.fromkeys([name, whole]) for each in days), (name, _SPANS)):
        if dates := list(_dates(text, shapes)):
            return min(dates, key=lambda each: each.found.start())
    return None
