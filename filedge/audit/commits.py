"""A commit's life in the Audit DB: begun, intended, and then completed or abandoned."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import astuple

from filedge.audit import dependencies, failures, loads, remerges
from filedge.audit.intake import arrivals
from filedge.audit.records import CommitState, Intent, Load, NewEvent, Outcome, Remerge
from filedge.audit.store import Audit
from filedge.results.audit import EventKind
from filedge.results.files import LoadState

_STAGED = ("loads", "dead_letters", "observations", "drops", "debts", "key_runs")


def begin(audit: Audit, id: str, definition_id: str, at: dt.datetime, destinations: Sequence[str]) -> int:
    """Inside the transaction that ends with `intend`. Returns the commit's serial number."""
    statement = "INSERT INTO commits (id, definition_id, at, state, destinations) VALUES (?, ?, ?, 'intended', ?)"
    values = (id, definition_id, at.isoformat(), json.dumps(list(destinations)))
    return int(audit.query(f"{statement} RETURNING serial", *values)[0][0])


def _add_loads(audit: Audit, commit_id: str, new: Iterable[tuple[Load, LoadState]]) -> None:
    def row(load: Load, state: LoadState) -> tuple[object, ...]:
        own = (load.number, load.id, load.name, load.size, load.sequence, load.corrects)
        period = load.period, load.period_order
        return commit_id, *own, state, None, *astuple(load.counts), json.dumps(load.detail), *period

    audit.insert("loads", (row(*each) for each in new))


def _set_state(audit: Audit, intent: Intent, state: CommitState) -> None:
    audit.query("UPDATE commits SET state = ? WHERE id = ?", state, intent.commit_id)


def intend(audit: Audit, intent: Intent) -> None:
    _add_loads(audit, intent.commit_id, ((load, LoadState.INTENDED) for load in intent.loads))
    files = [load.id for load in intent.loads]
    detail = {"commit": intent.commit_id, "destinations": intent.destinations, "files": files}
    audit.record([NewEvent(EventKind.INTENDED, None, detail)])


def unfinished(audit: Audit) -> Intent | None:
    query = "SELECT id, definition_id, at, destinations FROM commits WHERE state = 'intended'"
    for id, definition_id, at, destinations in audit.query(query):
        own = [each.load for each in loads.of_commit(audit, id)]
        return Intent(id, definition_id, dt.datetime.fromisoformat(at), json.loads(destinations), own)
    return None


def restate(audit: Audit, intent: Intent) -> None:
    """An earlier release may have stored its loads in another form than their events will now have."""
    with audit.transaction():
        details = ((json.dumps(load.detail), intent.commit_id, load.number) for load in intent.loads)
        audit.many("UPDATE loads SET detail = ? WHERE commit_id = ? AND number = ?", details)


def complete(audit: Audit, intent: Intent, lacking: Mapping[str, str] | None = None) -> None:
    """Record that the commit is made. `lacking` says why it could not be at some destinations, by where they are."""
    common = {"commit": intent.commit_id, "definition": intent.definition_id}
    with audit.transaction():
        loads.mark_reloaded(audit, (load.id for load in intent.loads if load.plan.reload))
        _set_state(audit, intent, CommitState.COMMITTED)
        audit.query("UPDATE loads SET state = 'committed' WHERE commit_id = ?", intent.commit_id)
        audit.record(NewEvent(EventKind.COMMITTED, load.id, common | load.record) for load in intent.loads)
        files = [load for load in intent.loads if not load.corrects]
        arrivals.settle(audit, Outcome.DELIVERED, ((load.arrival, load.sequence, load.id) for load in files))
        failures.clear(audit, {number: load.id for load in files for number in load.plan.clears})
        failures.remove(audit, ((load.file_hash, load.name) for load in intent.loads))
        for load in files:
            if load.plan.supersedes or load.plan.reload:
                loads.supersede(audit, load.plan.supersedes, load.id)
                dependencies.hand_over(audit, load)
        if any(set(load.plan.supersedes) - set(load.plan.extends) for load in files):
            failures.reconsider_held(audit)
        if merged := [load for load in intent.loads if load.plan.remerge]:
            gone = {id for e in merged for id in e.plan.supersedes if not (e.plan.same_keys and id in e.plan.extends)}
            whole = any(load.plan.remerge is Remerge.ALL for load in merged)
            merged += [each.load for each in loads.by_id(audit, (e.corrects for e in merged if e.corrects)).values()]
            remerges.require(audit, remerges.Owed(min(load.first_position for load in merged), frozenset(gone), whole))
        for where, reason in (lacking or {}).items():
            detail = {"commit": intent.commit_id, "destination": where, "reason": reason}
            audit.record([NewEvent(EventKind.INCOMPLETE, None, detail)])
            dependencies.require_reloads(audit, (load.id for load in intent.loads))


def abandon(audit: Audit, intent: Intent) -> None:
    """Record that no destination has the commit. Its files are loaded afresh."""
    with audit.transaction():
        _set_state(audit, intent, CommitState.ABANDONED)
        audit.query(
            "DELETE FROM key_pages WHERE run IN (SELECT id FROM key_runs WHERE commit_id = ?)", intent.commit_id
        )
        for table in _STAGED:
            audit.query(f"DELETE FROM {table} WHERE commit_id = ?", intent.commit_id)
        arrivals.note_survival(audit, (load.arrival for load in intent.loads))
        audit.record([NewEvent(EventKind.ABANDONED, None, {"commit": intent.commit_id})])


def adopt(audit: Audit, intent: Intent, states: Mapping[str, LoadState]) -> None:
    """Enter a commit that only the markers remember, inside a transaction. `states` is by delivery."""
    begin(audit, intent.commit_id, intent.definition_id, intent.at, intent.destinations)
    _set_state(audit, intent, CommitState.REBUILT)
    common = {"commit": intent.commit_id, "definition": intent.definition_id}
    _add_loads(audit, intent.commit_id, ((load, states[load.id]) for load in intent.loads))
    audit.record(
        NewEvent(EventKind.RESTORED, load.id, common | {"state": states[load.id]} | load.record)
        for load in intent.loads
    )
    arrivals.adopt(audit, [load for load in intent.loads if not load.corrects], intent.at)
    lost = ((load.number, dependencies.UNKNOWN) for load in intent.loads if load.counts.dropped)
    repeated = ((load.number, load.plan.repeats) for load in intent.loads if load.plan.repeats)
    dependencies.add(audit, intent.commit_id, [*lost, *repeated])


def states(audit: Audit) -> dict[str, CommitState]:
    """By id, of the commits that were not abandoned."""
    rows = audit.query("SELECT id, state FROM commits WHERE state != 'abandoned'")
    return {id: CommitState(state) for id, state in rows}
