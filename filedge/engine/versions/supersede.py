"""What follows when a file takes the place of others: for the order of files, for corrections and for dedupe keys."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.records import Load, LoadPlan, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.planned_file import PlannedFile
from filedge.results.files import LoadState


def is_overtaken(audit: Audit, files: Sequence[StoredLoad]) -> bool:
    """Whether one of these has grown since another file came, so that its lines are no longer in one place in time."""
    for load in (each.load for each in files if each.load.previous_versions):
        first = min((each.load.sequence for each in loads.versions(audit, load)), default=load.sequence)
        if loads.any_live_between(audit, first, load.sequence):
            return True
    return False


def _replaces(definition: Definition) -> bool:
    return any(each.options.replaces for each in definition.exporters.values())


def to_restore(audit: Audit, definition: Definition, gone: Sequence[str]) -> list[StoredLoad]:
    """If these files go: the one that a table in `replace` mode must then hold again, with its corrections."""
    last, previous = loads.last_file(audit), loads.last_file(audit, gone)
    if previous and last != previous and _replaces(definition):
        return [previous, *loads.corrections_of(audit, [previous.load.id])]
    return []


def final_loads(
    audit: Audit, definition: Definition, commit_id: str, pairs: Sequence[tuple[PlannedFile, Load]]
) -> list[Load]:
    """The loads with their sequence numbers, and with what follows for the files that they displace."""
    first, found = loads.next_sequence(audit), []
    for planned, load in pairs:
        plan = load.plan
        if planned.displaces:
            plan = _with_corrections(audit, definition, commit_id, planned, load)
            plan = replace(plan, same_keys=_has_same_keys(audit, definition, planned, load))
        sequence = planned.reloads.load.sequence if planned.reloads else first + load.number
        found.append(replace(load, sequence=sequence, plan=plan))
    return found


def _with_corrections(
    audit: Audit, definition: Definition, commit_id: str, planned: PlannedFile, load: Load
) -> LoadPlan:
    """A correction stays for as long as the lines that it stands in for are still there, and still rejected."""
    if not (corrections := [each.load for each in loads.corrections_of(audit, planned.displaces)]):
        return load.plan
    versions, last = [*planned.extends, planned.hash], loads.last_file(audit)
    rejected = {(each.item, each.position) for each in dead_letters.of(audit, commit_id, load)}
    stale = [e.id for e in corrections if e.corrects not in versions or dead_letters.positions(e) - rejected]
    # A later file has replaced their rows, and this one may replace it.
    replaced = _replaces(definition) and last is not None and last.load.id not in versions
    return replace(
        load.plan,
        supersedes=(*load.plan.supersedes, *stale),
        corrections_withdrawn=len(stale),
        corrections_pending=replaced,
    )


def _has_same_keys(audit: Audit, definition: Definition, planned: PlannedFile, load: Load) -> bool:
    before = [each.load for each in loads.by_id(audit, [*planned.extends, planned.hash]).values()]
    if not before or any(each.facts.rows_id != definition.rows_id for each in before):
        return False
    if any(each.truncated for each in planned.prefixes if each.state is LoadState.COMMITTED):
        return False
    compares = any(step.effect.compares for step in definition.steps.values())
    return not compares or all(each.has_rows_of(load) for each in before)
