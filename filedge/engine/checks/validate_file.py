"""One file through the graph, by itself and in memory. Nothing is written, and no Audit DB is consulted."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext

from msgspec import Struct

from filedge.audit.records import Load
from filedge.definition.pipeline import Definition
from filedge.engine.checks.check_files import check_files
from filedge.engine.checks.rejections import Rejection, rejections
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.graph.join import Result
from filedge.engine.pipeline import PathLike
from filedge.errors import SurroundingsError, environment_errors
from filedge.libraries import pa
from filedge.sources import hashed_file, listing

LINE = "_source_row"


class _Collector(Struct):
    most_rows: int
    all_rejections: bool
    rows: dict[str, pa.Table] = {}
    rejections: list[Rejection] = []

    def take(self, result: Result, passing: Sequence[bool]) -> None:
        item, rows = (
            result.state.item,
            pa.table({**result.delivered.columns, LINE: pa.array(result.delivered.lines, pa.int64())}),
        )
        held = self.rows.get(item, rows.slice(0, 0))
        if item not in self.rows or len(held) < self.most_rows:
            self.rows[item] = pa.concat_tables([held, rows.slice(0, self.most_rows - len(held))])
        if self.all_rejections:
            self.rejections += rejections(result)

    def finish(self, counts: GroupCounts) -> None:
        self.rejections.sort(key=lambda each: each.line)


class ValidatedFile(Struct, frozen=True):
    load: Load  # what the audit would record
    failure: str | None  # why a run would fail the file
    file_faults: Sequence[str]
    rejections: Sequence[Rejection]
    rows: dict[str, pa.Table]  # by item, the first that would be delivered, with their LINE


def validate_file(definition: Definition, path: PathLike, *, rows: int = 0, every_fault: bool = False) -> ValidatedFile:
    seen = listing.named(path)
    try:
        with environment_errors(seen.name):
            arrival = hashed_file.hashed(seen)
        return validate_planned(definition, arrival, rows=rows, every_fault=every_fault)
    except hashed_file.Changed:
        raise SurroundingsError(
            f"{seen.name} changed while it was being read", advice="Try again when it is whole."
        ) from None


def validate_planned(
    definition: Definition, arrival: hashed_file.Arrival, *, rows: int = 0, every_fault: bool = False
) -> ValidatedFile:
    counts, sink = check_files(
        definition, [arrival], lambda: nullcontext(_Collector(rows, every_fault)), to_the_end=every_fault
    )
    file_counts = counts.files[0]
    return ValidatedFile(counts.load(file_counts), file_counts.failure, file_counts.faults, sink.rejections, sink.rows)
