"""What the Audit DB records, as values. A field's `name=` is its stored key, which the hash chain and markers hold."""

from __future__ import annotations

import datetime as dt
import getpass
import json
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct, ValidationError, convert, field, to_builtins

from filedge.errors import SurroundingsError, UsageError
from filedge.results.audit import EventKind
from filedge.results.files import Answer, Counts, LoadState
from filedge.results.ids import hash_of, short

ALL_LINES = 1 << 52  # in a plan's `resume_after`, for a table that keeps all that it has of the file


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(microsecond=0)


def who() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # a container may run under an id that has no name
        return "unknown"


class Decision(Struct, frozen=True, omit_defaults=True):
    """Who asked for something, and why. Filedge's own decisions have no `who`."""

    who: str | None = None
    why: str | None = None

    @classmethod
    def by_user(cls, why: str) -> Decision:
        if not why.strip():
            raise UsageError("--reason must say why, for the audit")
        return cls(who(), why)

    @property
    def detail(self) -> dict[str, Any]:
        return dict(to_builtins(self))


class CommitState(StrEnum):
    INTENDED = "intended"
    COMMITTED = "committed"
    ABANDONED = "abandoned"
    REBUILT = "rebuilt"  # from the markers


class PendingWork(StrEnum):
    RELOAD = "reload"
    RETRACTION = "retraction"  # of its rows from the destinations


class Outcome(StrEnum):
    """Of an arrival. Its load, or its failure, has a state that says what has become of it since."""

    WAITING = "waiting"
    DELIVERED = "delivered"
    DUPLICATE = "duplicate"
    SUPERSEDED = "superseded"  # before it was ever loaded
    FAILED = "failed"  # or held


class Arrival(Struct, frozen=True):
    """A path has shown other bytes than it last did."""

    number: int
    place: int  # its own number, or that of the first arrival of the delivery that it is a version of
    name: str
    path: str
    file_hash: str
    size: int  # -1 if it is not known
    at: dt.datetime
    outcome: Outcome = Outcome.WAITING
    delivery: str | None = None  # the id that it was loaded under, or of the delivery that it gave way to
    deaths: int = 0  # how often in a row a process has died while reading it
    answer: Answer | None = None  # a person's, to `filedge resolve`


class Position(NamedTuple):
    """In the order of deliveries."""

    period: int  # the period's `order`. A file that has none follows all that came before it
    place: int


class Stage(Struct, frozen=True):
    """How far a file had grown when another came. In a merge those lines keep the place that they had."""

    position: Position
    last_lines: dict[str, int]  # by item


class Remerge(StrEnum):
    """What the merged tables need once a commit is made."""

    NOTHING = ""
    LATER = "later"  # the deliveries after it, and all of them if rows of a file that it supersedes are left
    ALL = "all"


class ReadFacts(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What reading a file has shown."""

    path: str = ""
    rows_id: str = ""  # a hash of the part of the definition that decides its rows
    last_line: int = 0
    lacks_line_end: bool = field(default=False, name="unended")
    last_lines: dict[str, int] = {}  # by item, if there are several
    # Version 1 of the Audit DB recorded these two, by item. They serve where such a file's original is gone.
    imprints: dict[str, dict[str, Any]] = {}
    samples: dict[str, list[int]] = {}
    dialect: dict[str, str] = {}
    point_in_doubt: bool = False
    lines_set_aside: int = 0
    set_aside_at: str = ""
    new_columns: tuple[str, ...] = ()
    absent_columns: tuple[str, ...] = ()
    asserted: dict[str, int] = {}  # by step
    spellings: dict[str, str] = {}  # by `item.column`
    rejected_by: dict[str, int] = {}
    dropped_by: dict[str, int] = {}
    sums: dict[str, str] = {}


class LoadPlan(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What loading a file does besides adding its rows. Other files are given by their delivery ids."""

    arrival: int = 0  # its number, if that is not the load's `sequence`
    supersedes: tuple[str, ...] = ()  # the files whose place it takes
    extends: tuple[str, ...] = ()  # those of them that it starts with
    torn: tuple[str, ...] = ()  # and those of these whose last line it goes on with
    stages: tuple[Stage, ...] = ()
    clears: tuple[int, ...] = ()  # the failed arrivals whose place it takes
    repeats: str | None = None  # a delivery that has its rows, which an `append` table therefore does not take again
    is_late: bool = False  # a later delivery is there already, so a `replace` table does not take its rows
    remerge: Remerge = Remerge.NOTHING
    restores: tuple[str, ...] = ()  # the files that a `replace` table must then hold again
    superseded_before: tuple[str, ...] = field(default=(), name="succeeded")  # when it was first loaded
    reload: Decision | None = field(default=None, name="again")  # if its bytes have been loaded before
    # By exporter, the last line that is there already and stays.
    resume_after: dict[str, int] = field(default_factory=dict, name="already")
    added_to_same_name: bool = field(default=False, name="beside")
    resolves_failure: bool = field(default=False, name="after_failed")
    same_keys: bool = False  # it has all the dedupe keys of the loads that it extends or repeats
    corrections_withdrawn: int = 0
    corrections_pending: bool = field(default=False, name="corrections_owed")  # they must be loaded again
    # Of a correction: by item, the positions of the dead letters that it stands in for, and who made it.
    corrected_rows: dict[str, list[str]] = field(default_factory=dict, name="letters")
    corrected: Decision | None = None

    def skips(self, exporter: str) -> bool:
        """Whether that exporter has all of the file already."""
        return self.resume_after.get(exporter) == ALL_LINES

    def withholds_from(self, mode: str) -> bool:
        """Whether a table in this mode gets the file's marker, and none of its rows."""
        return self.is_late if mode == "replace" else mode == "append" and self.repeats is not None


class Load(Struct, frozen=True, dict=True):
    """One file in one commit. Corrected dead letters load as a file of their own, which `corrects` another."""

    number: int  # in its commit
    id: str  # its delivery's
    name: str
    size: int
    items: Mapping[str, Counts]
    facts: ReadFacts
    plan: LoadPlan
    sequence: int = 0  # its place. A file that is loaded again keeps it
    corrects: str | None = None
    period: str | None = None
    period_order: int = 0

    @property
    def position(self) -> Position:
        return Position(self.period_order, self.sequence)

    @property
    def arrival(self) -> int:
        return self.plan.arrival or self.sequence

    @property
    def file_hash(self) -> str:
        return hash_of(self.id)

    @property
    def counts(self) -> Counts:
        return sum(self.items.values(), Counts())

    @property
    def title(self) -> str:
        return f"A correction of {self.name}" if self.corrects else self.name

    @property
    def previous_versions(self) -> tuple[str, ...]:
        """The files whose place it has taken, now or when it was first loaded."""
        return *self.plan.supersedes, *self.plan.superseded_before

    @property
    def first_position(self) -> Position:
        return self.plan.stages[0].position if self.plan.stages else self.position

    def last_line(self, item: str) -> int:
        facts = self.facts
        if len(self.items) == 1:
            return facts.last_line
        return facts.last_lines.get(item) or int(facts.imprints.get(item, {}).get("last_line", 0))

    def has_rows_of(self, other: Load) -> bool:
        """As far as their counts and sums show."""
        return (self.items, self.facts.sums) == (other.items, other.facts.sums)

    def written(self, source: str) -> int:
        """The rows that an item delivered, or the assertions that a step made."""
        return self.items[source].delivered if source in self.items else self.facts.asserted.get(source, 0)

    @cached_property
    def detail(self) -> dict[str, Any]:
        return {"items": to_builtins(self.items), **to_builtins(self.facts), **to_builtins(self.plan)}

    @property
    def record(self) -> dict[str, Any]:
        """All of it but its hash and number, as its event and its markers hold it."""
        own = {"name": self.name, "size": self.size, "place": self.sequence}
        changeable = {"corrects": self.corrects, "period": self.period, "period_order": self.period_order}
        return own | {key: value for key, value in changeable.items() if value} | self.detail

    @classmethod
    def of(cls, number: int, id: str, record: Mapping[str, Any]) -> Load:
        try:
            parts = (
                convert(record.get("items"), dict[str, Counts]),
                convert(record, ReadFacts),
                convert(record, LoadPlan),
            )
        except ValidationError as error:
            raise SurroundingsError(
                f"the record of the file {short(id)} is damaged ({error})",
                advice="Restore the Audit DB or the destination from a backup.",
            ) from None
        changeable = record.get("corrects"), record.get("period"), record.get("period_order", 0)
        return cls(number, id, record["name"], record["size"], *parts, record["place"], *changeable)


class StoredLoad(Struct, frozen=True):
    """A load as it stands in the audit now."""

    load: Load
    state: LoadState
    commit_id: str
    at: dt.datetime
    definition_id: str

    @property
    def is_delivered(self) -> bool:
        return self.state is LoadState.COMMITTED


class Intent(Struct, frozen=True):
    """A commit that is staged everywhere, and about to be made."""

    commit_id: str
    definition_id: str
    at: dt.datetime
    destinations: Sequence[str]
    loads: Sequence[Load]


class NewEvent(Struct, frozen=True):
    kind: EventKind
    file_hash: str | None
    detail: Mapping[str, Any]


class StoredEvent(Struct, frozen=True):
    """Its text is as it was hashed, whatever has been done to it since."""

    number: int
    at: str
    kind: str
    file_hash: str | None
    text: str
    digest: str

    @property
    def detail(self) -> dict[str, Any]:
        return dict(json.loads(self.text))


class RejectedRow(Struct, frozen=True):
    """A dead letter, with what replaying it needs."""

    delivery: str
    file_name: str
    item: str
    line: int
    step: str
    reason: str
    original: Mapping[str, str | None] | str  # its cells as they were read, or the text of a malformed record
    native: Sequence[str]  # the cells that the file's format had typed
    ordinal: int = 1  # among the rejected rows of its line: the children of a JSON record share one

    @property
    def id(self) -> str:
        return f"{short(self.delivery)}:{self.item}:{self.position}"

    @property
    def position(self) -> str:
        return f"{self.line}" if self.ordinal == 1 else f"{self.line}.{self.ordinal}"
