"""One file through the graph, by itself and in memory. Nothing is written, and no Audit DB is consulted."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

from msgspec import Struct

from filedge.audit.records import Load
from filedge.cancellation import CancelToken
from filedge.definition.pipeline import Definition
from filedge.engine.checks.check_files import CheckOptions, check_files
from filedge.engine.checks.rejections import Rejection, rejections
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.graph.join import Result
from filedge.engine.graph.stream import RunContext
from filedge.engine.pipeline import PathLike
from filedge.engine.planned_file import PlannedFile
from filedge.errors import DataError, SurroundingsError, environment_errors
from filedge.libraries import pa
from filedge.sources import hashed_file, listing
from filedge.sources.entries import Changed

LINE = "_source_row"


class _Collector(Struct):
    most_rows: int
    all_rejections: bool
    rows: dict[str, pa.Table] = {}
    rejections: list[Rejection] = []

    def take(self, result: Result, passing: Sequence[bool]) -> None:
        item, delivered = result.state.item, result.delivered
        rows = pa.table({**delivered.columns, LINE: pa.array(delivered.lines, pa.int64())})
        held = self.rows.get(item, rows.slice(0, 0))
        if item not in self.rows or len(held) < self.most_rows:
            self.rows[item] = pa.concat_tables([held, rows.slice(0, self.most_rows - len(held))])
        if self.all_rejections:
            self.rejections += rejections(result)

    def finish(self, counts: GroupCounts) -> None:
        self.rejections.sort(key=lambda each: each.line)


class ValidatedFile(Struct, frozen=True):
    load: Load  # what the audit would record
    errors: Sequence[DataError]  # why a run would fail the file
    file_errors: Sequence[DataError]  # the same, unless they are about its rejected rows
    rejections: Sequence[Rejection]
    rows: dict[str, pa.Table]  # by item, the first that would be delivered, with their LINE


def validate_file(
    definition: Definition,
    path: PathLike,
    *,
    root: str | None = None,
    rows: int = 0,
    every_rejection: bool = False,
    cancel: CancelToken | None = None,
) -> ValidatedFile:
    """`root` is the watched directory."""
    entry = listing.named(path, root)
    try:
        with environment_errors(entry.name):
            planned = PlannedFile(hashed_file.hashed(entry, cancel=cancel))
        return validate_planned(definition, planned, rows=rows, every_rejection=every_rejection, cancel=cancel)
    except Changed:
        raise SurroundingsError(
            f"{entry.name} changed while it was being read", advice="Try again when it is whole."
        ) from None


def validate_planned(
    definition: Definition,
    planned: PlannedFile,
    *,
    rows: int = 0,
    every_rejection: bool = False,
    cancel: CancelToken | None = None,
) -> ValidatedFile:
    options = CheckOptions(RunContext(cancel=cancel), to_the_end=every_rejection)
    counts, sink = check_files(definition, [planned], lambda: nullcontext(_Collector(rows, every_rejection)), options)
    [file] = counts.files
    return ValidatedFile(file.load(), file.errors, file.file_errors, sink.rejections, sink.rows)
