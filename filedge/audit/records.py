"""What the Audit DB records, as values."""

from __future__ import annotations

import datetime as dt
import getpass
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(microsecond=0)


def who() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under an id that has no name
        return "unknown"


@dataclass(frozen=True)
class Counts:
    """read = delivered + rejected + dropped."""

    read: int = 0
    delivered: int = 0
    rejected: int = 0
    dropped: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.read + other.read,
            self.delivered + other.delivered,
            self.rejected + other.rejected,
            self.dropped + other.dropped,
        )


@dataclass(frozen=True)
class Load:
    """One file in one commit."""

    number: int  # its place in the commit
    file_hash: str
    name: str
    size: int
    items: Mapping[str, Counts]
    supersedes: Sequence[str] = ()  # the hashes of the shorter files that it extends
    # Its path, dialect, lines set aside, new columns, spelling switches, rows removed by each step, and decimal sums.
    notes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def counts(self) -> Counts:
        return sum(self.items.values(), Counts())

    def written(self, source: str) -> int:
        """The rows that an item delivered, or the assertions that a step made."""
        return self.items[source].delivered if source in self.items else self.notes.get("asserted", {}).get(source, 0)

    @property
    def detail(self) -> dict[str, Any]:
        return {"items": {item: vars(counts) for item, counts in self.items.items()}, **self.notes}

    def as_json(self) -> dict[str, Any]:
        own = {"name": self.name, "file_hash": self.file_hash, "size": self.size, "supersedes": self.supersedes}
        return {**own, "rows": vars(self.counts), **self.detail}


@dataclass(frozen=True)
class Earlier:
    """A file that was loaded under some name, and that a longer one of that name may start with."""

    size: int
    file_hash: str
    rows: int
    live: bool  # false once it is superseded


@dataclass(frozen=True)
class Intent:
    """A commit that is staged everywhere, and about to be made."""

    commit_id: str
    definition_id: str
    at: dt.datetime
    destinations: Sequence[str]
    loads: Sequence[Load]


@dataclass(frozen=True)
class Failure:
    """A file that failed on its data."""

    file_hash: str
    name: str
    path: str
    definition_id: str
    at: str
    state: str  # failed, requeued or dismissed
    reason: str


@dataclass(frozen=True)
class DeadLetter:
    file_hash: str
    file_name: str
    item: str
    line: int
    step: str
    reason: str
    original: str  # JSON: the row's cells as they were read, or the text of a record that was no row


@dataclass(frozen=True)
class Drop:
    file_hash: str
    item: str
    step: str
    reason: str
    lines: str  # as ranges: 4,7-9
