"""Where a file resumes at each table that cannot give back what it has of it, and when it must fail for that."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.records import ALL_LINES, EarlierVersion, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.delivery.markers import TableMarkers, is_irreversible, why_irreversible
from filedge.engine.planned_file import PlannedFile, ResumePoint
from filedge.engine.versions.supersede import is_overtaken
from filedge.errors import DataError
from filedge.exporters.protocol import Marker, Table
from filedge.results.files import Counts, LoadState


def with_resume_points(audit: Audit, definition: Definition, tables: TableMarkers, planned: PlannedFile) -> PlannedFile:
    """With the lines that tables have already, or with a failure."""
    lines = dict(planned.plan.resume_after)
    points = [ResumePoint(ALL_LINES, planned.before.load.counts, id) for id in lines] if planned.before else []
    try:
        _refuse_undone_rows(definition, planned)
        for table, markers in (each for each in tables if each[0].id not in lines):
            if point := _resume_point(audit, definition, table, markers, planned):
                lines[table.id] = point.line
                points.append(point)
            if table.options.needs_order and planned.reloads and lines.get(table.id) != ALL_LINES:
                _refuse_disorder(audit, table, markers, planned.reloads)
    except DataError as error:
        return replace(planned, failure=error)
    return replace(planned, plan=replace(planned.plan, resume_after=lines), resume_points=points) if lines else planned


def _refuse_undone_rows(definition: Definition, planned: PlannedFile) -> None:
    shared = [each for each in planned.prefixes if each.rows and each.state is not LoadState.SUPERSEDED]
    wanted = planned.before or planned.requeued or definition.source.on_resend == "supersede"
    if shared and shared[-1].state is LoadState.UNDONE and not wanted:
        raise DataError(
            "it starts with a file that was undone, whose rows would come back", advice="If they should, requeue it."
        )


def _resume_point(
    audit: Audit, definition: Definition, table: Table, markers: Mapping[str, Marker], planned: PlannedFile
) -> ResumePoint | None:
    """What the table has of this file and must keep: all of it, or the lines of a shorter version."""
    prefixes = {each.file_hash: each for each in planned.prefixes}
    others = (hash for hash in planned.displaces if hash != planned.hash and hash not in prefixes)
    candidates = (*([planned.hash] if planned.before else []), *others, *reversed(prefixes))
    if (hash := next((each for each in candidates if is_irreversible(table, markers.get(each))), None)) is None:
        return None
    if table.options.merges and _follows_a_stall(audit, planned):
        return None  # merging all of it again puts right what the unfinished copy overwrote
    stored, why = loads.by_id(audit, [hash])[hash], why_irreversible(table)
    if hash == planned.hash:
        if stored.load.facts.rows_id != definition.rows_id:
            raise DataError(f"{why}, so it cannot be loaded under other columns or steps")
        return ResumePoint(ALL_LINES, stored.load.counts, table.id)
    if prefix := prefixes.get(hash):
        point = _end_of_prefix(audit, definition, table, stored, prefix)
        if point or (table.options.merges and planned.requeued):
            return point
    how = "cuts through a line of" if prefix else "is to replace"
    way = "To merge all of it, requeue it" if prefix and table.options.merges else "To load all of it, rename it"
    raise DataError(f"it {how} the file loaded under this name. {why}", advice=f"{way}.")


def _end_of_prefix(
    audit: Audit, definition: Definition, table: Table, stored: StoredLoad, prefix: EarlierVersion
) -> ResumePoint | None:
    """None if the table has a row of the line that was truncated."""
    before, last = stored.load, stored.load.facts.last_line
    if prefix.by_rows:  # then each item may have lines of its own, as sheets do
        item = table.item if table.item in definition.items else definition.steps[table.item].item
        fingerprint = before.facts.fingerprints.get(item)
        return ResumePoint(
            fingerprint.last_line if fingerprint else 0, before.items.get(item, Counts()), table.id, item
        )
    if not (prefix.truncated and prefix.rows):
        return ResumePoint(last, before.counts, table.id)
    if [each.line for each in dead_letters.still_open(audit, [stored])].count(last) == len(before.items) == 1:
        return ResumePoint(last - 1, before.counts + Counts(read=-1, rejected=-1), table.id)  # that line was rejected
    return None


def _follows_a_stall(audit: Audit, planned: PlannedFile) -> bool:
    """Whether a start of it was loaded after a longer one, or after all of it."""
    hashes = [*planned.extends, *([planned.hash] if planned.before else [])]
    known = loads.by_id(audit, hashes)
    order = [known[hash].load.sequence for hash in hashes if known[hash].load.counts.read]
    return order != sorted(order)


def _refuse_disorder(audit: Audit, table: Table, markers: Mapping[str, Marker], before: StoredLoad) -> None:
    if any(hash in markers for hash in loads.states_since(audit, before.load.sequence)):
        raise DataError(
            f"{table.id} has merged later files, whose changes it would overwrite",
            advice="Set its sequence_by; or drop that table, and fill it again with `filedge reload --missing`.",
        )
    if is_overtaken(audit, [before]):
        raise DataError(
            "it grew after other files came, which its first lines would overwrite",
            advice=f"Give {table.id} a sequence_by.",
        )
