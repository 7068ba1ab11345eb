"""What a step makes of its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from filedge.libraries import Array, Ints, Mask
from filedge.rows.keys import Keys


class Removal(Struct, frozen=True):
    """Rows that a step removed for one reason. `rows` is a NumPy array of their indices, and not a mask."""

    rows: Ints  # their indices in the step's input
    reason: str
    rejected: bool = True  # they failed. Otherwise they were dropped on purpose
    column: str | None = None
    values: Array | None = None  # the offending value of each
    advice: str = ""  # the option that would accept them, if there is one

    def among(self, kept: Mask) -> Removal:
        own = kept[self.rows]
        return replace(self, rows=self.rows[own], values=None if self.values is None else self.values.filter(own))

    def at(self, indices: Ints | None) -> Removal:
        """For a removal from some rows only: the same by the indices of those rows."""
        return self if indices is None else replace(self, rows=indices[self.rows])


class Assertions(Struct, frozen=True):
    """Facts for the entity store."""

    FIELDS: ClassVar = ("entity_type", "entity_key", "kind", "name", "value_type", "value")

    rows: Ints  # the row that makes each
    columns: Mapping[str, Array]


class Verdict(Struct, frozen=True):
    """What a step makes of its input. Everything in it goes by the input's indices, removed rows included."""

    removed: Sequence[Removal] = ()
    written: Mapping[str, Array] = {}
    order: Ints | None = None
    # Of columns written as text, the cells that the step made from numbers. The file's spelling does not apply to them.
    native: Mapping[str, Mask] = {}
    keys: Keys | None = None  # rows with equal keys are duplicates; the next join picks the one to keep
    assertions: Assertions | None = None
