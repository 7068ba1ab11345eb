"""What the Audit DB records, as values."""

from __future__ import annotations

import datetime as dt
import getpass
import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from filedge.errors import UsageError

ALL_LINES = 1 << 52  # in a load's `already`, for a table that keeps all that it has of the file


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(microsecond=0)


def who() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under an id that has no name
        return "unknown"


def decision(why: str) -> dict[str, str]:
    """What the audit keeps of a person's say."""
    if not why.strip():
        raise UsageError("--reason must say why, for the audit")
    return {"who": who(), "why": why}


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

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.read + other.read,
            self.delivered + other.delivered,
            self.rejected + other.rejected,
            self.dropped + other.dropped,
        )


class Load(Struct, frozen=True):
    """One file in one commit. Corrected dead letters load as a file of their own, which `corrects` another."""

    number: int  # its place in the commit
    file_hash: str
    name: str
    size: int
    items: Mapping[str, Counts]
    # Its path, dialect, lines set aside, rows removed by each step, decimal sums and more: see docs/stored-formats.md.
    notes: Mapping[str, Any] = {}
    place: int = 0  # in the order of the pipeline's files. A file that is loaded again keeps it
    corrects: str | None = None

    @property
    def counts(self) -> Counts:
        return sum(self.items.values(), Counts())

    @property
    def title(self) -> str:
        return f"A correction of {self.name}" if self.corrects else self.name

    @property
    def supersedes(self) -> Sequence[str]:
        """The hashes of the files whose place it takes."""
        return list(self.notes.get("supersedes", ()))

    @property
    def previous_versions(self) -> Sequence[str]:
        """The same, with those that it had superseded when it was first loaded."""
        return [*self.supersedes, *self.notes.get("succeeded", ())]

    def has_rows_of(self, other: Load) -> bool:
        """As far as their accounts show."""
        return (self.items, self.notes.get("sums")) == (other.items, other.notes.get("sums"))

    def written(self, source: str) -> int:
        """The rows that an item delivered, or the assertions that a step made."""
        return self.items[source].delivered if source in self.items else self.notes.get("asserted", {}).get(source, 0)

    @property
    def detail(self) -> dict[str, Any]:
        return {"items": {item: asdict(counts) for item, counts in self.items.items()}, **self.notes}

    @property
    def record(self) -> dict[str, Any]:
        """All of it but its hash and number, as its event and its markers hold it."""
        own = {"name": self.name, "size": self.size, "place": self.place}
        return own | ({"corrects": self.corrects} if self.corrects else {}) | self.detail

    @classmethod
    def of(cls, number: int, file_hash: str, record: Mapping[str, Any]) -> Load:
        notes = dict(record)
        name, size, place, corrects = (notes.pop(key, None) for key in ("name", "size", "place", "corrects"))
        items = {item: Counts(**counts) for item, counts in notes.pop("items").items()}
        return cls(number, file_hash, name, size, items, notes, place, corrects)

    def as_json(self) -> dict[str, Any]:
        return {"file_hash": self.file_hash, "supersedes": [], "rows": asdict(self.counts), **self.record}


class StoredLoad(Struct, frozen=True):
    """A load as it stands in the audit now."""

    load: Load
    state: str  # committed, superseded or undone
    commit_id: str
    at: str
    definition_id: str

    def as_json(self) -> dict[str, Any]:
        own = {"state": self.state, "commit": self.commit_id, "at": self.at, "definition_id": self.definition_id}
        return own | self.load.as_json()


class EarlierVersion(Struct, frozen=True):
    """A file that was loaded under some name, and that a longer one of that name may start with."""

    size: int
    file_hash: str
    rows: int
    state: str
    name: str  # that it was loaded under
    torn: bool = False  # the longer one goes on in the middle of its last line
    by_rows: bool = False  # the other starts with its rows, and not with its bytes


class Intent(Struct, frozen=True):
    """A commit that is staged everywhere, and about to be made."""

    commit_id: str
    definition_id: str
    at: dt.datetime
    destinations: Sequence[str]
    loads: Sequence[Load]


class Event(Struct, frozen=True):
    number: int
    at: str
    kind: str
    file_hash: str | None
    text: str
    digest: str

    @property
    def detail(self) -> dict[str, Any]:
        return dict(json.loads(self.text))

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "text"} | {"detail": self.detail}


class Failure(Struct, frozen=True):
    """A file that failed on its data."""

    file_hash: str
    name: str
    path: str
    definition_id: str
    at: str
    state: str  # failed, requeued or dismissed
    reason: str


class DeadLetter(Struct, frozen=True):
    """A row that was rejected."""

    file_hash: str
    file_name: str
    item: str
    line: int
    step: str
    reason: str
    original: Mapping[str, str | None] | str  # its cells as they were read, or the text of a record that was no row
    native: Sequence[str]  # the cells that the file's format had typed
    turn: int = 1  # among the rejected rows of its line: the children of a JSON record share one

    @property
    def id(self) -> str:
        return f"{self.file_hash[:12]}:{self.item}:{self.position}"

    @property
    def position(self) -> str:
        return f"{self.line}" if self.turn == 1 else f"{self.line}.{self.turn}"

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, **{key: value for key, value in asdict(self).items() if key not in ("native", "turn")}}


class MissedObservation(Struct, frozen=True):
    """An observation that its aspect could not take."""

    aspect: str
    step: str
    file_hash: str
    file_name: str
    row_count: int
    reason: str
    serial: int = 0

    @property
    def id(self) -> str:
        return f"observation:{self.serial}"

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, **{key: value for key, value in asdict(self).items() if key != "serial"}}
