"""A hashed file, with what is to be done with it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct, convert, field

from filedge.audit.records import Decision, Load, LoadPlan, Position, StoredLoad
from filedge.definition.pipeline import Definition
from filedge.errors import DataError
from filedge.results.files import Counts
from filedge.sources.hashed_file import HashedFile, of_bytes


class ResumePoint(Struct, frozen=True):
    """An exporter keeps what it has of a file as far as this line, so those lines must come out as they did."""

    line: int
    counts: Counts
    exporter: str
    item: str | None = None  # if `line` and `counts` are of this item alone


class Screening(Enum):
    """What is looked for among a file's rows as it is loaded."""

    NOTHING = auto()  # since it has been compared, or is loaded again
    SAME_ROWS = auto()
    ANY_LIKENESS = auto()


class PlannedFile(Struct, frozen=True, dict=True):
    """`versions/` and `delivery/resume.py` fill in how it relates to what is delivered."""

    file: HashedFile
    plan: LoadPlan = field(default_factory=LoadPlan)  # the part that the audit keeps
    arrival: int | None = None  # its number, unless it is loaded again or is a correction
    # Where it arrived, if its bytes are read from elsewhere.
    known_as: str | None = None
    found_at: str | None = None
    delivery: str | None = None  # its id, unless that is its hash
    period: str | None = None
    position: Position | None = None  # a new correction gets one as it commits
    screening: Screening = Screening.NOTHING
    before: StoredLoad | None = None  # the load whose place it takes, if it is loaded again
    failure: DataError | None = None  # why it must fail
    resume_points: Sequence[ResumePoint] = ()
    requeued: bool = False
    # Of a correction: the file that it corrects, and that file's spellings by item and column.
    corrects: str | None = None
    spellings: Mapping[tuple[str, str], str] = {}

    @cached_property
    def name(self) -> str:
        return self.known_as or self.file.entry.name

    @property
    def path(self) -> str:
        return self.found_at or self.file.entry.text

    @property
    def hash(self) -> str:
        return self.file.hash

    @property
    def id(self) -> str:
        return self.delivery or self.file.hash

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def displaces(self) -> list[str]:
        """The loads whose dedupe keys must not count against its rows."""
        return [*self.plan.supersedes, *([self.id] if self.before else [])]

    @property
    def replayed(self) -> bool:
        return bool(self.requeued or self.before or self.corrects)


def planned_correction(content: bytes) -> PlannedFile:
    """`content` is as the audit keeps it."""
    about, positions = json.loads(content), dict[str, list[str]]()
    for row in about["rows"]:
        positions.setdefault(row["item"], []).append(row["spot"])
    return PlannedFile(
        of_bytes(about["name"], content),
        LoadPlan(corrected_rows=positions, corrected=convert(about["decision"], Decision)),
        known_as=about["name"],
        corrects=about["corrects"],
        spellings={(item, column): spelling for item, column, spelling in about["spellings"]},
    )


def spellings_of(definition: Definition, load: Load) -> dict[tuple[str, str], str]:
    """By item and column, those that a loaded file was read in, where they are not the declared ones."""
    columns = ((item, column) for item, declared in definition.items.items() for column in declared.columns)
    return {each: spelling for each in columns if (spelling := load.facts.spellings.get(".".join(each)))}
