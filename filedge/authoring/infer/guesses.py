"""What inference says of a column: a guess, and the question that it may leave open."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from filedge.rows.convert.date_formats import date_order

Tier = Literal["high", "low", "ambiguous"]
FEW = 3  # fewer values than this prove little


class Question(Struct, frozen=True):
    """What the sample cannot settle. Each answer is the value of the column's `key`."""

    key: Literal["format", "decimal_mark", "two_digit_years"]
    example: str
    answers: Mapping[str, str]  # to what the example would then mean
    options: Mapping[str, Mapping[str, Any]]  # the column's options under each answer
    then: Question | None = None  # what is still open once this is answered

    def __str__(self) -> str:
        which = "which century, " if self.key == "two_digit_years" else ""
        return f"{self.example}: {which}{' or '.join(self.answers.values())}?"

    def as_stated(self, answer: str) -> str:
        """The value of the option of `filedge author` that gives this answer."""
        return date_order(answer) if self.key == "format" else answer


class Guess(Struct, frozen=True):
    options: Mapping[str, Any] = {}  # as pipeline.yaml has them
    tier: Tier = "high"
    evidence: str = ""
    question: Question | None = None
    proves: str | None = None  # the decimal mark or the date order that this column's values prove for the file
    chosen: bool = False  # by the user, so that inferring again leaves it alone

    def answered(self, answer: str, why: str, tier: Tier) -> Guess:
        assert self.question
        kept = {
            key: value for key, value in self.options.items() if key in ("null_values", "timezone", "two_digit_years")
        }
        options = {**self.question.options[answer], **kept}
        if then := self.question.then:
            under = {each: {**options, **own} for each, own in then.options.items()}
            return Guess(options, "ambiguous", why, replace(then, options=under))
        return Guess(options, tier, why)
