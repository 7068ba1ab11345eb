"""What became of a file and its rows."""

import datetime as dt
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct


class Counts(Struct, frozen=True):
    """read = delivered + rejected + dropped."""

    read: int = 0
    delivered: int = 0
    rejected: int = 0
    dropped: int = 0

    def __str__(self) -> str:
        return (
            f"{self.read:,} read = {self.delivered:,} delivered + {self.rejected:,} rejected + {self.dropped:,} dropped"
        )

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.read + other.read,
            self.delivered + other.delivered,
            self.rejected + other.rejected,
            self.dropped + other.dropped,
        )


class LoadState(StrEnum):
    INTENDED = "intended"  # its commit is under way
    COMMITTED = "committed"
    SUPERSEDED = "superseded"
    UNDONE = "undone"
    RELOADED = "reloaded"  # a later load of the same bytes has taken its place


class FailureState(StrEnum):
    FAILED = "failed"
    HELD = "held"  # until a person says how it relates to the files that are delivered
    REQUEUED = "requeued"
    DISMISSED = "dismissed"


class Answer(StrEnum):
    """What a held file is."""

    CORRECTION = "correction"
    ADDITION = "addition"
    DUPLICATE = "duplicate"


class LoadedFile(Struct, frozen=True, kw_only=True):
    """A file that was read to its end. Corrected dead letters load as a file of their own, which `corrects` another."""

    name: str
    file_hash: str
    delivery: str  # its id: the hash, and from the second delivery of the same bytes on a dash and its number
    period: str | None
    size: int
    path: str
    rows: Counts
    items: Mapping[str, Counts]
    rejected_by: Mapping[str, int]  # rows, by step
    dropped_by: Mapping[str, int]
    asserted: Mapping[str, int]  # assertions about entities, by step
    sums: Mapping[str, str]  # of the delivered decimals, by `item.column`
    # How it was read.
    dialect: Mapping[str, str]  # its encoding, separator or sheet
    spellings: Mapping[str, str]  # by `item.column`, where that was another than the declared one
    new_columns: Sequence[str]
    absent_columns: Sequence[str]
    lines_set_aside: int
    set_aside_at: str  # as 1-2,40
    # How it relates to other files, which are given by their delivery ids.
    corrects: str | None
    supersedes: Sequence[str]
    extends: Sequence[str]
    repeats: str | None  # a file that has the same rows, so that only `replace` and `merge` tables took them
    late: bool  # a later delivery was there already
    reloaded: bool
    added_to_same_name: bool  # an earlier file of its name stays delivered
    resolves_failure: bool  # it took the place of a file that had failed or was held
    corrections_withdrawn: int

    @property
    def title(self) -> str:
        return f"A correction of {self.name}" if self.corrects else self.name


class AuditedFile(LoadedFile, frozen=True, kw_only=True):
    """A loaded file as the audit has it now."""

    state: LoadState
    commit: str
    at: dt.datetime
    definition_id: str


class FailedFile(Struct, frozen=True):
    """A file that failed on its data or is held, and delivered nothing."""

    file_hash: str
    name: str
    path: str
    definition_id: str
    at: dt.datetime
    state: FailureState
    reason: str


class DeadLetter(Struct, frozen=True):
    """A row that was rejected."""

    id: str
    file_hash: str
    file_name: str
    item: str
    line: int
    step: str
    reason: str
    original: Mapping[str, str | None] | str  # its cells as they were read, or the text of a malformed record


class MissedObservation(Struct, frozen=True):
    """What an aspect could not take: rows of a file at a step or, with no step, some spans."""

    aspect: str
    step: str
    file_hash: str
    file_name: str
    row_count: int
    reason: str
    id: str = ""  # once it is in the audit
