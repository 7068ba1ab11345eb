"""What a kind of step provides: a function from rows to a verdict on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from filedge.definition.options import StepOptions
from filedge.rows.batch import Rows
from filedge.rows.keys import Keys
from filedge.rows.libraries import Array, Ints


@dataclass(frozen=True)
class Removal:
    """Rows that a step removed for one reason."""

    rows: Ints  # their places in the step's input
    reason: str
    rejected: bool = True  # they failed. Otherwise they were dropped on purpose
    column: str | None = None
    values: Array | None = None  # the offending value of each


@dataclass(frozen=True)
class Verdict:
    """What a step makes of its input. Everything in it goes by the input's places, removed rows included."""

    removed: Sequence[Removal] = ()
    written: Mapping[str, Array] = field(default_factory=dict)
    order: Ints | None = None
    keys: Keys | None = None  # rows with equal keys are duplicates; the next join picks the survivor


class Step(StepOptions):
    """A kind's options, with what it does. One instance serves several threads at once."""

    # Whether it must see all of a file's rows in one call.
    whole_file: ClassVar[bool] = False
    # Whether it runs the user's own code. Authoring asks before it rehearses such a step.
    runs_script: ClassVar[bool] = False

    def run(self, rows: Rows) -> Verdict:
        """Raises DataError to fail the whole file."""
        raise NotImplementedError
