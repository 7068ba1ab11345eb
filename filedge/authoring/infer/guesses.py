"""What inference says of a column: a guess, and the question that it may leave open."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

Tier = Literal["high", "low", "ambiguous"]
FEW = 3  # fewer values than this prove little


class Question(Struct, frozen=True):
    """What the sample cannot settle. Each answer is the value of the column's `key`."""

    key: Literal["format", "decimal_mark"]
    example: str
    answers: Mapping[str, str]  # to what the example would then mean
    options: Mapping[str, Mapping[str, Any]]  # the column's options under each answer

    def __str__(self) -> str:
        return f"{self.example}: {' or '.join(self.answers.values())}?"


class Guess(Struct, frozen=True):
    options: Mapping[str, Any] = {}  # as pipeline.yaml has them
    tier: Tier = "high"
    evidence: str = ""
    question: Question | None = None
    proves: str | None = None  # the decimal mark or the date order that this column's values prove for the file
    chosen: bool = False  # by the user, so that inferring again leaves it alone

    def answered(self, answer: str, why: str, tier: Tier) -> Guess:
        assert self.question
        options = {**self.question.options[answer], **{k: v for k, v in self.options.items() if k == "null_values"}}
        return Guess(options, tier, why)
