"""The options that say which delivery a file is, and where its original is kept."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from filedge.definition.model import Address, AnyCase, Model, Name, Regex, Text
from filedge.errors import quoted

_DAYS = {"day": 1, "week": 7, "month": 31, "year": 365.25}


class PeriodRule(Model):
    regex: Regex | None = None
    """Finds the period in the file's path. Its first group counts, or else all that it matches."""
    format: Name | None = None
    """How the date is written, such as `%Y%m%d`. Default: any usual way."""
    type: Annotated[Literal["date", "integer"], AnyCase] = "date"
    """With `regex`, whether it finds a date or time, or a sequence number."""
    column: Name | None = None
    """Or a column of dates, times or integers. The file's greatest value is its period."""

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if (self.regex is None) == (self.column is None):
            raise ValueError("must have either a regex or a column")
        if self.column and (self.format or self.type != "date"):
            raise ValueError("takes its format and its type from the column")
        if self.format and self.type == "integer":
            raise ValueError("cannot have a format if it is an integer")
        if self.format and not re.fullmatch(r"(?=.*%[Yy])([^%]|%[YymbBdjHMS])+", self.format):
            raise ValueError("must have a format with a year, made of %Y, %y, %m, %b, %B, %d, %j, %H, %M and %S")
        if self.format and len(codes := re.findall("%.", self.format)) > len(set(codes)):
            raise ValueError("must have a format that names each field once")
        return self


def _duration(text: str) -> str:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,3}) ?(day|week|month|year)s?", " ".join(text.lower().split()))):
        raise ValueError("must be a number and a unit: days, weeks, months or years")
    return f"{found[1]} {found[2]}"


class ArchiveOptions(Model):
    dir: Address | None = None
    """A folder or a bucket's URI, for this pipeline alone. Default: `state/<pipeline>/archive`."""
    keep: Annotated[Text, AfterValidator(_duration)] | None = None
    """How long a file is kept after it last arrived, such as `7 years`. Default: for ever."""

    @property
    def days(self) -> int | None:
        """Never fewer than `keep` can mean."""
        count, _, unit = (self.keep or "").partition(" ")
        return math.ceil(int(count) * _DAYS[unit]) if unit else None


# These pick the side of each union, so that an error speaks of that side alone.


def _period(value: Any) -> Any:
    if isinstance(value, dict):
        return PeriodRule.model_validate(value)
    if value is not None and str(value).lower() not in ("arrival", "none"):
        raise ValueError(f"cannot be {quoted(value)}. Write arrival, none, {{regex: ...}} or {{column: ...}}")
    return value and value.lower()


def _archive(value: Any) -> Any:
    if isinstance(value, dict):
        return ArchiveOptions.model_validate(value)
    if value is not None and not isinstance(value, bool):
        raise ValueError("must be false, or a mapping such as {dir: ./archive, keep: 7 years}")
    return value is not False


PeriodOption = Annotated[PeriodRule | Literal["arrival", "none"] | None, BeforeValidator(_period)]
ArchiveOption = Annotated[ArchiveOptions | bool, BeforeValidator(_archive)]
