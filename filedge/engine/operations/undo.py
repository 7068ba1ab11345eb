"""Taking a delivered file out of every destination."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from filedge.audit import dependencies, failures, loads
from filedge.audit.records import Decision, Load, StoredLoad
from filedge.engine.delivery.markers import why_irreversible
from filedge.engine.operations.originals import OriginalFiles
from filedge.engine.operations.reload import run_pending_reloads
from filedge.engine.versions.supersede import is_overtaken, to_restore
from filedge.errors import UsageError
from filedge.exporters.protocol import Retractable


class PlannedUndo(Struct, frozen=True):
    file: StoredLoad
    corrections: Sequence[StoredLoad]  # which go with it
    dependents: Sequence[StoredLoad]  # which dropped rows as its duplicates, and are loaded again
    restored: Sequence[StoredLoad]  # the file that it replaced in a table, with its corrections
    tables: Mapping[str, int]  # the rows that each exporter gives up
    out_of_reach: Sequence[str]  # exporters that it was delivered to, and that the pipeline no longer has


def _refuse_irreversible(originals: OriginalFiles, load: Load, hashes: Sequence[str]) -> None:
    session = originals.session
    for table in (table for hash in hashes for table in session.markers.irreversible_tables(hash)):
        advice = "To undo it elsewhere, first take that exporter out of the pipeline."
        if table.options.can(Retractable):  # so it has merged the file
            others = [each for each in loads.live(session.audit) if each.load.id not in hashes]
            originals.require(others, f"would be needed to fill {table.id} again, which has merged {load.name}")
            advice = "Drop that table, undo, and fill it again with `filedge reload --missing`."
            if table.options.needs_order and is_overtaken(session.audit, others):
                advice = f"Give it a sequence_by. Then: {advice}"
        raise UsageError(f"{load.name} cannot be undone: {why_irreversible(table)}", advice=advice)


def plan_undo(originals: OriginalFiles, name: str) -> PlannedUndo:
    """Raises if the destinations cannot be left as if the file had never come."""
    session = originals.session
    audit, file = session.audit, loads.the_one(session.audit, name)
    load = file.load
    if not file.is_delivered:
        raise UsageError(f"{load.name} is {file.state} already, so none of its rows are delivered")
    corrections = loads.corrections_of(audit, [load.id])
    hashes = [each.load.id for each in (file, *corrections)]
    _refuse_irreversible(originals, load, hashes)
    dependents, restored = dependencies.dependents(audit, hashes), to_restore(audit, session.definition, hashes)
    for each in dependents:
        for table in session.markers.irreversible_tables(each.load.id):
            raise UsageError(
                f"{load.name} cannot be undone: {each.load.name} must get back rows, but {why_irreversible(table)}"
            )
    originals.require(dependents, f"dropped rows as duplicates of {load.name}'s, must be read again to get them back")
    originals.require(restored, f"was replaced by {load.name}, must be read again to take its place")
    session.markers.check_columns()
    for spec, destination in session.markers.destinations:
        for table in spec.tables:
            destination.check_rights(table, to_retract=True)
    rows = {
        table.id: sum(own[hash].row_count for hash in hashes if hash in own)
        for table, own in session.markers.tables
        if load.id in own
    }
    ids = {table.id for table in session.tables}
    elsewhere = [id for id in loads.destinations_of(audit, load.id) if id not in ids]
    return PlannedUndo(file, corrections, dependents, restored, rows, elsewhere)


def undo(originals: OriginalFiles, plan: PlannedUndo, decision: Decision) -> None:
    """One transaction records all that is to be done. Whatever a crash leaves of it, the next run does."""
    session = originals.session
    with session.audit.transaction():
        loads.undo(session.audit, [each.load for each in (plan.file, *plan.corrections)], decision)
        dependencies.require_reloads(session.audit, [*plan.dependents, *plan.restored])
        failures.resolve(session.audit, {"": plan.file.load.id})
    session.purge()
    run_pending_reloads(session, originals.dir, last_chance=True)
