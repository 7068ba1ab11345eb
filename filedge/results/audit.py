"""What the commands that read the audit give."""

import datetime as dt
from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from filedge.results.files import Answer, AuditedFile, Counts, FailedFile
from filedge.results.ids import short


class EventKind(StrEnum):
    DEFINED = "defined"
    INTENDED = "intended"
    COMMITTED = "committed"
    ABANDONED = "abandoned"
    SUPERSEDED = "superseded"
    DUPLICATE = "duplicate"
    FAILED = "failed"
    HELD = "held"
    RESOLVED = "resolved"
    REPLACED = "replaced"
    REQUEUED = "requeued"
    DISMISSED = "dismissed"
    UNDONE = "undone"
    MIGRATED = "migrated"
    OBSERVED = "observed"
    UNOBSERVED = "unobserved"
    REBUILT = "rebuilt"
    RESTORED = "restored"
    INCOMPLETE = "incomplete"
    REMERGED = "remerged"
    EXPIRED = "expired"


class EventDetail(Struct, frozen=True, omit_defaults=True):
    """Each kind of event has some of these."""

    who: str | None = None
    why: str | None = None
    name: str | None = None  # the file's, at the time
    definition: str | None = None
    commit: str | None = None
    sha256: str | None = None  # of a definition's text, or of a duplicate's own bytes
    # Of a load, as in `LoadedFile`. They stay here when a reload takes its place.
    rows: Counts | None = None
    items: Mapping[str, Counts] = {}
    rejected_by: Mapping[str, int] = {}
    dropped_by: Mapping[str, int] = {}
    sums: Mapping[str, str] = {}
    path: str | None = None
    size: int | None = None
    corrects: str | None = None
    reloaded: bool = False
    reason: str | None = None  # why it failed or is held, or why a commit is incomplete
    period: str | None = None
    answer: Answer | None = None
    destination: str | None = None  # where a commit is incomplete
    files: int | None = None  # how many were merged again
    by: str | None = None  # the id of the file that took its place
    loaded_as: str | None = None  # the name that a duplicate was first loaded under
    exporter: str | None = None
    added: Mapping[str, str] | None = None  # columns, with their types
    aspect: str | None = None
    step: str | None = None


class Event(Struct, frozen=True):
    number: int
    at: dt.datetime
    kind: EventKind
    file_hash: str | None
    file_name: str | None
    digest: str  # of this event and all before it
    detail: EventDetail
    delivery: str | None  # the file's id, which is its hash unless the same bytes were delivered before


class History(Struct, frozen=True):
    events: Sequence[Event]  # oldest first


class FileTotals(Struct, frozen=True):
    committed: int = 0
    failed: int = 0  # or held
    unfinished: int = 0  # files that the next run has work left to do on


class Status(Struct, frozen=True, kw_only=True):
    pipeline: str
    definition_id: str
    has_audit: bool  # false until the first run
    files: FileTotals = FileTotals()
    rows: Counts = Counts()
    latest: Sequence[AuditedFile] = ()
    unresolved: Sequence[FailedFile] = ()
    missed_observations: int = 0
    last_arrival: dt.datetime | None = None
    due: dt.datetime | None = None
    late: bool = False


class PipelineError(Struct, frozen=True):
    """Stands for the result of one pipeline among several, where an error has stopped its command."""

    pipeline: str
    error: str
    exit_code: int


class WorkspaceStatus(Struct, frozen=True):
    pipelines: Sequence[Status | PipelineError]

    @property
    def exit_code(self) -> int:
        return max((each.exit_code for each in self.pipelines if isinstance(each, PipelineError)), default=0)


class Trace(AuditedFile, frozen=True, kw_only=True):
    """A file, or one line of it, with all that the audit knows of it."""

    line: int | None
    fates: Sequence[str]  # what became of that line
    exporters: Sequence[str]
    definition: str | None  # the text of its pipeline.yaml, unless that was lost with an Audit DB
    events: Sequence[Event]


class Lineage(Struct, frozen=True):
    lineage: Sequence[Trace]


class Discrepancy(Struct, frozen=True):
    table: str  # its exporter's id
    where: str
    file_hash: str
    name: str
    text: str
    known: bool  # whether the audit has that file
    delivery: str

    def __str__(self) -> str:
        return f"{self.name} ({short(self.delivery) or 'no hash'}) at {self.where} ({self.table}): {self.text}."


class Verification(Struct, frozen=True):
    ok: bool
    events: int
    digest: str  # the last event's
    files: int
    checked: Mapping[str, str]  # by exporter, how
    faults: Sequence[str]  # of the audit itself
    discrepancies: Sequence[Discrepancy]


class ExportedSite(Struct, frozen=True):
    path: str
    shown: str  # the same, from the current directory


class Original(Struct, frozen=True):
    name: str
    file_hash: str
    size: int
    path: str  # where it has been written
