"""The day, time or sequence number that a file is for, by the pipeline's `source.period`."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from filedge.definition.deliveries import PeriodRule
from filedge.definition.options import SourceOptions
from filedge.errors import quoted
from filedge.sources.dates_in_names import ORDERS, DateInName, Period, date_in

MOST_DIGITS = 18  # of a sequence number, so that it fits 64 bits


def of_value(value: dt.date | int) -> Period:
    if isinstance(value, int):
        return Period(str(value), value)
    return Period.of_date(
        value.year, value.month, value.day, f"{value:%H%M%S}" if isinstance(value, dt.datetime) else ""
    )


def _parsed(text: str, format: str) -> Period:
    at = dt.datetime.strptime(text, format)
    has_day, has_month = re.search("%[dj]", format), re.search("%[mbBj]", format)
    return Period.of_date(
        at.year, at.month * bool(has_month), at.day * bool(has_day), f"{at:%H%M%S}" * ("%H" in format)
    )


class Periods(Struct, frozen=True):
    source: SourceOptions
    orders: Sequence[str] = ORDERS  # of day, month and year, those that fit the pipeline's names so far

    @property
    def rule(self) -> PeriodRule | None:
        return self.source.period if isinstance(self.source.period, PeriodRule) else None

    @property
    def column(self) -> str | None:
        return self.rule.column if self.rule else None

    @property
    def id(self) -> str:
        """It changes whenever the period of some name may."""
        return json.dumps([self.rule.model_dump() if self.rule else self.source.period, self.orders])

    def _match(self, name: str) -> str | None:
        found = re.search(self.rule.regex, name, re.IGNORECASE) if self.rule and self.rule.regex else None
        return found[1 if found.re.groups else 0] if found else None

    def _date(self, name: str) -> DateInName | None:
        """A date that is spelled otherwise than the rule expects is still found."""
        if self.source.period is None or (self.rule and self.rule.regex and self.rule.type == "date"):
            return date_in(self._match(name) or "") or date_in(name)
        return None

    def knowing(self, names: Iterable[str]) -> Periods:
        """With the order of day and month that these names show, unless they contradict each other or earlier ones."""
        dates = (date.readings.keys() for name in names if (date := self._date(name)) and "" not in date.readings)
        fitting = set(self.orders).intersection(*dates)
        return replace(self, orders=[each for each in ORDERS if each in fitting] or self.orders)

    def readings(self, name: str, arrived: dt.datetime) -> list[Period]:
        """The file's period, if it has one. There are several where the order of day and month is open."""
        if self.source.period == "arrival":
            return [of_value(arrived.astimezone(dt.UTC).date())]
        text, format, orders = self._match(name) or "", self.rule and self.rule.format, self.orders
        if self.rule and self.rule.type == "integer":
            is_number = text.isdecimal() and len(text.lstrip("0")) <= MOST_DIGITS
            return [of_value(int(text))] if is_number else []
        if format:
            with suppress(ValueError):
                return [_parsed(text, format)]
        if not (date := self._date(name)):
            return []
        if format and (declared := "".join(re.findall("%([dmyY])", format)).lower()) in ORDERS[:2]:
            orders = [declared]
        fitting = [date.readings[each] for each in orders if each in date.readings] or list(date.readings.values())
        # An open date goes by its text in the name, so that the audit shows no guess.
        return fitting[:1] if len(set(fitting)) == 1 else [replace(each, text=date.found[0]) for each in fitting]

    def of(self, name: str, arrived: dt.datetime) -> Period | None:
        """Where it is open, the first reading. The caller makes sure that the others would give the same order."""
        return next(iter(self.readings(name, arrived)), None)

    def why_none(self) -> str | None:
        """Of a file that has no period, if it should have one."""
        if self.rule and self.rule.regex:
            return f"source.period finds no period in its name with {quoted(self.rule.regex)}"
        return None
