"""What follows when a file takes the place of others: for the order of files, for corrections and for dedupe keys."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from filedge.audit import dead_letters, loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Load, LoadPlan, Position, Remerge, Stage, StoredLoad
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.planned_file import PlannedFile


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
    """The loads with their places, and with what follows for the files that they displace or come before."""
    found, merges = [], [id for id, each in definition.exporters.items() if each.options.merges]
    for planned, load in pairs:
        plan, position = load.plan, planned.position
        if planned.displaces:
            plan = _with_corrections(audit, definition, commit_id, planned, load)
            restored = to_restore(audit, definition, plan.supersedes) if plan.is_late else []
            same_keys = _has_same_keys(audit, definition, planned, load)
            plan = replace(plan, same_keys=same_keys, restores=tuple(each.load.id for each in restored))
        if merges and not all(map(plan.skips, merges)):
            plan = replace(plan, stages=plan.stages or _stages(audit, planned))
            plan = replace(plan, remerge=_remerge(planned, replace(load, plan=plan)))
        if position is None:
            position = Position(loads.last_period_before(audit, place := arrivals.next_number(audit)), place)
        found.append(replace(load, plan=plan, sequence=position.place, period_order=position.period))
    return found


def _stages(audit: Audit, planned: PlannedFile) -> tuple[Stage, ...]:
    grown_from = [] if planned.before else loads.by_id(audit, planned.plan.extends).values()
    if not (before := max((each.load for each in grown_from), key=lambda each: each.size, default=None)):
        return ()
    between = (each.load for each in loads.live(audit, before.position) if each.load.id not in planned.plan.supersedes)
    if any(planned.position and each.position < planned.position for each in between):
        return *before.plan.stages, Stage(before.position, {item: before.last_line(item) for item in before.items})
    return before.plan.stages


def _remerge(planned: PlannedFile, load: Load) -> Remerge:
    if planned.corrects:
        return Remerge.LATER
    before = planned.before.load if planned.before and planned.before.is_delivered else load
    if before.facts.rows_id != load.facts.rows_id or not before.has_rows_of(load):
        return Remerge.ALL  # its old rows may have other keys, and carry the same id as its new ones
    return Remerge.LATER if load.plan.is_late or load.plan.supersedes or load.plan.stages else Remerge.NOTHING


def _with_corrections(
    audit: Audit, definition: Definition, commit_id: str, planned: PlannedFile, load: Load
) -> LoadPlan:
    """A correction stays for as long as the lines that it stands in for are still there, and still rejected."""
    if not (corrections := [each.load for each in loads.corrections_of(audit, planned.displaces)]):
        return load.plan
    versions, last = [*planned.plan.extends, planned.id], loads.last_file(audit)
    rejected = {(each.item, each.position) for each in dead_letters.of(audit, commit_id, load)}
    stale = [e.id for e in corrections if e.corrects not in versions or dead_letters.positions(e) - rejected]
    # A later file has replaced their rows, and this one may replace it.
    replaced = _replaces(definition) and last is not None and last.load.id not in versions and not load.plan.is_late
    return replace(
        load.plan,
        supersedes=(*load.plan.supersedes, *stale),
        corrections_withdrawn=len(stale),
        corrections_pending=replaced,
    )


def _has_same_keys(audit: Audit, definition: Definition, planned: PlannedFile, load: Load) -> bool:
    before = [each.load for each in loads.by_id(audit, [*planned.plan.extends, planned.id]).values()]
    if not before or any(each.facts.rows_id != definition.rows_id for each in before):
        return False
    if planned.plan.torn:
        return False
    compares = any(step.effect.compares for step in definition.steps.values())
    return not compares or all(each.has_rows_of(load) for each in before)
