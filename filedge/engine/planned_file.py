"""A hashed file, with what is to be done with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import Struct, field

from filedge.audit.records import EarlierVersion, LoadPlan, StoredLoad
from filedge.errors import DataError
from filedge.results.files import Counts, LoadState
from filedge.sources.hashed_file import HashedFile


class ResumePoint(Struct, frozen=True):
    """An exporter keeps what it has of a file as far as this line, so those lines must come out as they did."""

    line: int
    counts: Counts
    exporter: str
    item: str | None = None  # if `line` and `counts` are of this item alone


class PlannedFile(Struct, frozen=True, dict=True):
    """`versions/` and `delivery/resume.py` fill in how it relates to what is delivered."""

    file: HashedFile
    plan: LoadPlan = field(default_factory=LoadPlan)  # the part that the audit keeps
    prefixes: Sequence[EarlierVersion] = ()  # the loaded files that this one starts with
    before: StoredLoad | None = None  # the last load of these same bytes
    failure: DataError | None = None  # why it must fail
    resume_points: Sequence[ResumePoint] = ()
    requeued: bool = False
    known_as: str | None = None  # the name that it was first loaded under
    # Of a correction: the file that it corrects, and that file's spellings by item and column.
    corrects: str | None = None
    spellings: Mapping[tuple[str, str], str] = {}

    @cached_property
    def name(self) -> str:
        return self.known_as or self.file.entry.name

    @property
    def hash(self) -> str:
        return self.file.hash

    @property
    def size(self) -> int:
        return self.file.size

    @property
    def extends(self) -> tuple[str, ...]:
        return tuple(each.file_hash for each in self.prefixes if each.state is LoadState.COMMITTED)

    @property
    def displaces(self) -> list[str]:
        """The loads whose dedupe keys must not count against its rows."""
        return [*self.plan.supersedes, *([self.hash] if self.before else [])]

    @property
    def reloads(self) -> StoredLoad | None:
        """The load whose sequence number it keeps. Bytes that have been sent again get a new one."""
        return None if self.plan.supersedes else self.before

    @property
    def replayed(self) -> bool:
        return bool(self.requeued or self.before or self.corrects)
