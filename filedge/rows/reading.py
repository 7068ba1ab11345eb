"""What reading a column of text yields."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from msgspec import Struct

from filedge.rows.libraries import Array, Ints, Mask


class Typed(Struct, frozen=True):
    """Values in a column's type. Invalid ones are null, and listed under their cause ("is not a date")."""

    values: Array
    invalid: Mapping[str, Mask] = {}


class Reading(Struct, frozen=True):
    """A column as one spelling reads it. Whether a value then suits the column's type is left to `finish`."""

    read: Mask
    meaning: Ints  # equal for a row under two spellings exactly when they read it alike
    finish: Callable[[], Typed]
