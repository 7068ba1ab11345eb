"""`source.period`, written out from the sample's name."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable

from filedge.definition.options import SourceOptions
from filedge.sources.dates_in_names import date_in
from filedge.sources.periods import Periods


def _shape(text: str) -> str:
    def general(found: re.Match[str]) -> str:
        if found[1]:
            return rf"\d{{{len(found[1])}}}" if len(found[1]) > 1 else r"\d{1,2}"
        return "[a-z]+" if found[2] else found[0].replace(".", r"\.")

    return re.sub(r"(\d+)|([^\W\d_]{2,})|.", general, text)


def period_from_file(name: str, order: str | None, siblings: Iterable[str]) -> dict[str, str] | None:
    """None if the name has no date, or if neither `order` nor the `siblings` say whether its day comes first."""
    if not (date := date_in(name)):
        return None
    fitting = Periods(SourceOptions(format="")).knowing([name, *siblings]).orders
    orders = [each for each in date.readings if each in ("", *([order] if order in date.readings else fitting))]
    if len(orders) != 1:
        return None
    before = re.sub(r"[^-_]", "", name[: date.found.start()][-1:])
    format = date.format(orders[0])
    rule = {"regex": f"{before}({_shape(date.found[0])})"} | ({"format": format} if format else {})
    source = SourceOptions.model_validate({"format": "", "period": rule})
    return rule if Periods(source).of(name, dt.datetime.min) == date.readings[orders[0]] else None
