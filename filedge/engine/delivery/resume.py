"""Where a file resumes at each table that cannot give back what it has of it, and when it must fail for that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.records import ALL_LINES, LoadPlan, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.delivery.markers import TableMarkers, is_irreversible, why_irreversible
from filedge.engine.pipeline import Pipeline
from filedge.engine.planned_file import PlannedFile, ResumePoint
from filedge.engine.versions.held import command
from filedge.errors import DataError, Held
from filedge.exporters.protocol import Marker, Table
from filedge.results.files import Counts
from filedge.results.ids import short


def with_resume_points(audit: Audit, pipeline: Pipeline, tables: TableMarkers, planned: PlannedFile) -> PlannedFile:
    """With the lines that tables have already, or with a failure."""
    lines = dict(planned.plan.resume_after)
    points = [ResumePoint(ALL_LINES, planned.before.load.counts, id) for id in lines] if planned.before else []
    try:
        for table, markers in (each for each in tables if each[0].id not in lines):
            if point := _resume_point(audit, pipeline, table, markers, planned):
                lines[table.id] = point.line
                points.append(point)
    except DataError as error:
        return replace(planned, failure=error)
    return replace(planned, plan=replace(planned.plan, resume_after=lines), resume_points=points) if lines else planned


def _starts(audit: Audit, plan: LoadPlan) -> Iterator[tuple[StoredLoad, bool]]:
    """The files that it has grown from, directly or not and the longest first, and whether each ends in a torn line."""
    passed = set[str]()
    while files := sorted(loads.by_id(audit, set(plan.extends) - passed).values(), key=lambda e: -e.load.counts.read):
        yield from ((each, each.load.id in plan.torn) for each in files)
        passed, plan = passed | set(plan.extends), files[0].load.plan


def _resume_point(
    audit: Audit, pipeline: Pipeline, table: Table, markers: Mapping[str, Marker], planned: PlannedFile
) -> ResumePoint | None:
    """What the table has of this file and must keep: all of it, or the lines of a shorter version."""
    if planned.before and is_irreversible(table, markers.get(planned.id)):
        if planned.before.load.facts.rows_id != pipeline.definition.rows_id:
            raise DataError(f"{why_irreversible(table)}, so it cannot be loaded under other columns or steps")
        return ResumePoint(ALL_LINES, planned.before.load.counts, table.id)
    replaced = loads.by_id(audit, set(planned.plan.supersedes) - set(planned.plan.extends)).values()
    kept = [each for each in replaced if is_irreversible(table, markers.get(each.load.id)) and each.load.counts.read]
    how = "is to take the place of"
    for stored, is_torn in () if kept else _starts(audit, planned.plan):
        if is_irreversible(table, markers.get(stored.load.id)):
            if point := _end_of(audit, pipeline.definition, table, stored, is_torn=is_torn):
                return point
            kept, how = [stored], "goes on in the middle of the last line of"
            break
    if not kept:
        return None
    cause = f"it {how} {kept[0].load.name} ({short(kept[0].load.id)}), but {why_irreversible(table)}"
    raise Held(cause, advice=f"To add all its rows: {command(pipeline, planned.name, 'addition')}")


def _end_of(
    audit: Audit, definition: Definition, table: Table, stored: StoredLoad, *, is_torn: bool
) -> ResumePoint | None:
    """None if the table has a row of the line that was torn."""
    before, facts = stored.load, stored.load.facts
    if is_torn and before.counts.read:
        if (
            [each.line for each in dead_letters.still_open(audit, [stored])].count(facts.last_line)
            == len(before.items)
            == 1
        ):
            return ResumePoint(facts.last_line - 1, before.counts + Counts(read=-1, rejected=-1), table.id)
        return None
    if len(before.items) == 1:
        return ResumePoint(facts.last_line, before.counts, table.id)
    # Each item may have lines of its own, as sheets do.
    item = table.item if table.item in definition.items else definition.steps[table.item].item
    return ResumePoint(before.last_line(item), before.items.get(item, Counts()), table.id, item)
