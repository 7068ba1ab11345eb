"""What the commands that deliver or correct give."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from filedge.results.audit import PipelineError
from filedge.results.files import Answer, AuditedFile, Counts, FailedFile, LoadedFile, LoadState


class RunTotals(Struct, frozen=True):
    committed: int = 0
    failed: int = 0  # on their data, or held, or unreadable
    skipped: int = 0  # seen before, duplicates, dismissed, or still changing


class StepTotals(Struct, frozen=True):
    rows_in: int
    rows_out: int
    rejected: int
    dropped: int
    seconds: float


class Delivered(Struct, frozen=True):
    """What one exporter, or one `entities` step, was given."""

    exporter: str
    where: str
    table: str | None  # if the destination has room for several
    mode: str
    count: int
    unit: str  # row or assertion


class Report(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a run did."""

    pipeline: str
    definition_id: str
    dry_run: bool
    exit_code: int  # the command's
    files: RunTotals
    rows: Counts  # of the files that were committed. A file that failed delivered nothing, and is not counted
    committed: Sequence[LoadedFile]
    failed: Sequence[FailedFile]  # in this run, or before and still there
    unresolved: Sequence[FailedFile]  # all of the pipeline's
    still_changing: Sequence[str]
    unreadable: Sequence[str]
    destinations: Sequence[Delivered]
    notices: Sequence[str]
    steps: Mapping[str, StepTotals]  # of those that a `metrics` aspect observes
    missed_observations: int  # that are in the dead letters
    seconds_in_turn: float  # on a cluster, the time in which tasks worked one at a time
    error: str | None = None  # what stopped it, if anything did

    def delivered(self, item: str) -> int:
        return sum(file.items[item].delivered for file in self.committed if item in file.items)


class WorkspaceReport(Struct, frozen=True):
    files: RunTotals
    rows: Counts
    pipelines: Sequence[Report | PipelineError]

    @property
    def exit_code(self) -> int:
        return max((each.exit_code for each in self.pipelines), default=0)


class UndoPlan(Struct, frozen=True, kw_only=True):
    undone: AuditedFile
    taken_out: Mapping[str, int]  # the rows that each exporter gives up
    corrections: int  # of its dead letters, which go with it
    dependents: Sequence[str]  # files that are loaded again, since they dropped rows as its duplicates
    restored: Sequence[str]  # the file that it replaced in a table, which is loaded again
    merged_again: int  # files, so that the keys that it overwrote get their earlier values back
    out_of_reach: Sequence[str]  # exporters that it was delivered to, and that the pipeline no longer has


class Undone(UndoPlan, frozen=True, kw_only=True):
    dry_run: bool
    reloaded: Report

    @property
    def exit_code(self) -> int:
        return 1 if self.reloaded.failed else 0


class Requeued(Struct, frozen=True):
    dry_run: bool
    requeued: Sequence[FailedFile]
    dismissed: Sequence[FailedFile]


class Resolved(Struct, frozen=True):
    name: str
    file_hash: str
    answer: Answer
    report: Report  # of loading it

    @property
    def exit_code(self) -> int:
        return 1 if self.report.failed else 0


class Migration(Struct, frozen=True):
    dry_run: bool
    added: Mapping[str, Mapping[str, str]]  # by exporter, the columns with their types
    tables: Mapping[str, str]  # by exporter, its destination and table


class RebuiltAudit(Struct, frozen=True):
    dry_run: bool
    files: Mapping[LoadState, int]
    keys: int  # of dedupe, worked out from the delivered rows
    rejected: int  # rows whose dead letters are lost
    corrections: int  # whose rows count, but cannot be loaded again
    to_reload: int  # files that the next run reads again, for their keys


class CellChange(Struct, frozen=True):
    column: str
    before: str | None
    after: str | None
    delivered: str | None  # `after` in the column's type


class ReplayedRow(Struct, frozen=True):
    id: str
    file_name: str
    line: int
    changes: Sequence[CellChange]
    still_rejected: str | None  # why


class ReplayedObservation(Struct, frozen=True):
    id: str
    aspect: str
    still_missed: str | None  # why


class Replay(Struct, frozen=True):
    dry_run: bool
    replayed: int
    left: Mapping[str, str]  # by id, why each dead letter is still open
    rows: Counts
    rejected_rows: Sequence[ReplayedRow]
    observations: Sequence[ReplayedObservation]

    @property
    def exit_code(self) -> int:
        return 1 if self.left else 0


class ExportedSheet(Struct, frozen=True):
    path: str
    rows: int
