"""Which spelling a file's column is read in. Authoring and the run both decide here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import combinations

from msgspec import Struct

from filedge.libraries import Array, Ints, Mask, np


class Evidence(Struct, frozen=True):
    """What some values of a column say about its spelling. That of a whole file is its parts' added up."""

    fits: tuple[str, ...]  # the spellings that read every value which any spelling reads
    clashes: frozenset[frozenset[str]]  # the pairs that read some value differently

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(tuple(each for each in self.fits if each in other.fits), self.clashes | other.clashes)

    def options(self, declared: str | None) -> tuple[str, ...]:
        """The one spelling to read in; several if that is ambiguous; none if nothing is declared and nothing fits."""
        if declared is not None and declared in self.fits:
            return (declared,)
        left = tuple(each for each in self.fits if frozenset((each, declared)) not in self.clashes)
        if not left:
            return () if declared is None else (declared,)
        return left if any(frozenset(pair) in self.clashes for pair in combinations(left, 2)) else left[:1]


def weigh(readings: Mapping[str, Reading], files: Ints) -> dict[int, Evidence]:
    """The evidence of each file that has a readable value. `files` has each row's file."""

    def having(rows: Mask) -> set[int]:
        return set(np.flatnonzero(np.bincount(files[rows])).tolist()) if rows.any() else set()

    # A value that no spelling reads is invalid in all of them, so it speaks for none.
    readable = np.logical_or.reduce([reading.read for reading in readings.values()])
    misses = {spelling: having(readable & ~reading.read) for spelling, reading in readings.items()}
    clashes = {
        frozenset((one, other)): found
        for (one, a), (other, b) in combinations(readings.items(), 2)
        if (found := having(a.read & b.read & (a.meaning != b.meaning)))
    }
    return {
        file: Evidence(
            tuple(spelling for spelling in readings if file not in misses[spelling]),
            frozenset(pair for pair, where in clashes.items() if file in where),
        )
        for file in having(readable)
    }


class Typed(Struct, frozen=True):
    """Values in a column's type. Invalid ones are null, and listed under their cause ("is not a date")."""

    values: Array
    invalid: Mapping[str, Mask] = {}


class Reading(Struct, frozen=True):
    """A column as one spelling reads it. Whether a value then suits the column's type is left to `finish`."""

    read: Mask
    meaning: Ints  # equal for a row under two spellings exactly when they read it alike
    finish: Callable[[], Typed]
