"""A person's decisions on files: undoing one that was delivered, and requeueing or dismissing one that failed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct

from filedge.audit import failures, loads
from filedge.audit.records import StoredLoad
from filedge.engine.delivery.markers import irreversible_tables, why_irreversible
from filedge.engine.loading.session import Session
from filedge.engine.operations.reload import OriginalFiles, run_pending_reloads
from filedge.engine.versions.supersede import is_overtaken, to_restore
from filedge.errors import UsageError


class Undoing(Struct, frozen=True):
    file: StoredLoad
    corrections: Sequence[StoredLoad]  # which go with it
    dependents: Sequence[StoredLoad]  # which dropped rows as its duplicates, and are loaded again
    restored: Sequence[StoredLoad]  # the file that it replaced in a table, with its corrections
    tables: Mapping[str, int]  # the rows that each exporter gives up
    out_of_reach: Sequence[str]  # exporters that it was delivered to, and that the pipeline no longer has


def plan_undo(session: Session, name: str, originals: OriginalFiles) -> Undoing:
    """Raises if the destinations cannot be left as if the file had never come."""
    audit, file = session.audit, loads.the_one(session.audit, name)
    load = file.load
    if file.state != "committed":
        raise UsageError(f"{load.name} is {file.state} already, so none of its rows are delivered")
    corrections = loads.corrections_of(audit, [load.file_hash])
    hashes = [each.load.file_hash for each in (file, *corrections)]
    for table in (table for hash in hashes for table in irreversible_tables(session.markers.tables, hash)):
        way = "To undo it elsewhere, first take that exporter out of the pipeline"
        if table.options.merges or table.options.retracts:
            others = [each for each in loads.live(audit) if each.load.file_hash not in hashes]
            originals.require(others, f"would be needed to fill {table.id} again, which has merged {load.name}")
            way = "Drop that table, undo, and fill it again with `filedge reload --missing`"
            way = (
                f"Give it a sequence_by. Then: {way}"
                if table.options.needs_order and is_overtaken(audit, others)
                else way
            )
        raise UsageError(f"{load.name} cannot be undone: {why_irreversible(table)}", advice=f"{way}.")
    dependents, restored = loads.dependents(audit, hashes), to_restore(audit, session.definition, hashes)
    for each in dependents:
        for table in irreversible_tables(session.markers.tables, each.load.file_hash):
            raise UsageError(
                f"{load.name} cannot be undone: {each.load.name} must get back rows, but {why_irreversible(table)}"
            )
    originals.require(dependents, f"dropped rows as duplicates of {load.name}'s, must be read again to get them back")
    originals.require(restored, f"was replaced by {load.name}, must be read again to take its place")
    session.markers.check_columns()
    for destination, table in [(each, one) for each, held in session.markers.by_destination() for one, _ in held]:
        destination.check_rights(table, to_retract=True)
    tables = {
        t.id: sum(own[hash].row_count for hash in hashes if hash in own)
        for t, own in session.markers.tables
        if load.file_hash in own
    }
    ids = {id for place in session.places for id in place.ids}
    elsewhere = [id for id in loads.destinations_of(audit, load.file_hash) if id not in ids]
    return Undoing(file, corrections, dependents, restored, tables, elsewhere)


def undo(session: Session, plan: Undoing, decision: Mapping[str, str], originals: OriginalFiles) -> None:
    """One transaction records all that is to be done. Whatever a crash leaves of it, the next run does."""
    with session.audit.transaction():
        loads.undo(session.audit, [each.load for each in (plan.file, *plan.corrections)], decision)
        loads.require_reloads(session.audit, [*plan.dependents, *plan.restored])
        failures.resolve(session.audit, {"": plan.file.load.file_hash})
    session.purge()
    run_pending_reloads(session, originals.dir, last_chance=True)
