"""Taking a delivered file out of every destination."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from filedge.audit import dependencies, failures, loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, Decision, StoredLoad
from filedge.audit.remerges import Owed
from filedge.engine.delivery.markers import why_irreversible
from filedge.engine.delivery.merge_order import merge_order
from filedge.engine.loading.session import Session
from filedge.engine.operations.duplicates import settle_open
from filedge.engine.operations.reload import finish_pending
from filedge.engine.versions.originals import Originals
from filedge.engine.versions.supersede import to_restore
from filedge.errors import UsageError
from filedge.results.ids import short


class PlannedUndo(Struct, frozen=True):
    file: StoredLoad
    corrections: Sequence[StoredLoad]  # which go with it
    dependents: Sequence[StoredLoad]  # which dropped rows as its duplicates, and are loaded again
    duplicates: Sequence[Arrival]  # of other periods, which were left out for having its rows
    restored: Sequence[StoredLoad]  # the file that it replaced in a table, with its corrections
    merged_again: int  # files
    tables: Mapping[str, int]  # the rows that each exporter gives up
    out_of_reach: Sequence[str]  # exporters that it was delivered to, and that the pipeline no longer has


def _to_merge_again(session: Session, ids: Collection[str]) -> list[StoredLoad]:
    owed, markers = Owed(gone=frozenset(ids)), session.markers.by_destination()
    files = (part.file for each in markers for part in merge_order(session.audit, *each, owed).parts)
    return list({each.load.id: each for each in files if each.load.id not in ids}.values())


def plan_undo(session: Session, originals: Originals, name: str) -> PlannedUndo:
    """Raises if the destinations cannot be left as if the file had never come."""
    audit, file = session.audit, loads.the_one(session.audit, name)
    load = file.load
    if not file.is_delivered:
        raise UsageError(f"{load.name} is {file.state} already, so none of its rows are delivered")
    duplicates = arrivals.duplicates_of(audit, [load.id], of_other_periods=True)
    if others := [each for each in duplicates if each.name != load.name and name.endswith(each.name)]:
        raise UsageError(f"{others[0].name} was left out as a duplicate of {load.name}, and has no rows to take out")
    corrections = loads.corrections_of(audit, [load.id])
    ids = [each.load.id for each in (file, *corrections)]
    for table in (table for id in ids for table in session.markers.irreversible_tables(id)):
        advice = "To undo it elsewhere, first take that exporter out of the pipeline."
        raise UsageError(f"{load.name} cannot be undone: {why_irreversible(table)}", advice=advice)
    dependents, restored = dependencies.dependents(audit, ids), to_restore(audit, session.definition, ids)
    for each in dependents:
        for table in session.markers.irreversible_tables(each.load.id):
            raise UsageError(
                f"{load.name} cannot be undone: {each.load.name} must get back rows, but {why_irreversible(table)}"
            )
    originals.require(dependents, f"dropped rows as duplicates of {load.name}'s, must be read again to get them back")
    originals.require(restored, f"was replaced by {load.name}, must be read again to take its place")
    session.markers.check_columns()
    merged = _to_merge_again(session, ids)
    originals.require(merged, f"must be merged again, for the keys that {load.name} overwrote")
    for spec, destination in session.markers.destinations:
        for table in spec.tables:
            destination.check_rights(table, to_retract=True)
    rows = {
        table.id: sum(own[id].row_count for id in ids if id in own)
        for table, own in session.markers.tables
        if load.id in own
    }
    exporters = {table.id for table in session.tables}
    elsewhere = [id for id in loads.destinations_of(audit, load.id) if id not in exporters]
    return PlannedUndo(file, corrections, dependents, duplicates, restored, len(merged), rows, elsewhere)


def undo(session: Session, originals: Originals, plan: PlannedUndo, decision: Decision) -> None:
    """One transaction records all that is to be done. Whatever a crash leaves of it, the next run does."""
    with session.audit.transaction():
        loads.undo(session.audit, [each.load for each in (plan.file, *plan.corrections)], decision)
        dependencies.require_reloads(session.audit, (each.load.id for each in (*plan.dependents, *plan.restored)))
        failures.remove(session.audit, [(plan.file.load.file_hash, plan.file.load.name)])
        failures.reconsider_held(session.audit)
    session.purge()
    if plan.duplicates:
        finish_pending(session, originals, last_chance=False)
        settle_open(session, originals)
    finish_pending(session, originals, last_chance=True)
    for each in loads.by_id(session.audit, plan.file.load.previous_versions[:1]).values():
        way = f"filedge reload {session.pipeline.naming} --reason TEXT {short(each.load.id)}"
        session.notice(f"The version before it, {each.load.name}, stays out too. To bring that back: {way}")
