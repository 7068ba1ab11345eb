"""A commit's life in the Audit DB: begun, intended, and then completed or abandoned."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from filedge.audit import failures, loads
from filedge.audit.records import Intent, Load
from filedge.audit.store import Audit

_STAGED = ("loads", "dead_letters", "observations", "drops", "debts", "key_runs")


def begin(audit: Audit, id: str, definition_id: str, at: dt.datetime, destinations: Sequence[str]) -> int:
    """Inside the transaction that ends with `intend`. Returns the commit's serial number."""
    statement = "INSERT INTO commits (id, definition_id, at, state, destinations) VALUES (?, ?, ?, 'intended', ?)"
    values = (id, definition_id, at.isoformat(), json.dumps(list(destinations)))
    return int(audit.query(f"{statement} RETURNING serial", *values)[0][0])


def _add_loads(audit: Audit, commit_id: str, state: str, new: Iterable[Load]) -> None:
    def row(load: Load) -> tuple[object, ...]:
        own = (load.number, load.file_hash, load.name, load.size, load.place, load.corrects)
        return commit_id, *own, state, None, *astuple(load.counts), json.dumps(load.detail)

    audit.insert("loads", map(row, new))


def intend(audit: Audit, intent: Intent) -> None:
    _add_loads(audit, intent.commit_id, "intended", intent.loads)
    files = [load.file_hash for load in intent.loads]
    audit.record(
        [("intended", None, {"commit": intent.commit_id, "destinations": intent.destinations, "files": files})]
    )


def unfinished(audit: Audit) -> Intent | None:
    query = "SELECT id, definition_id, at, destinations FROM commits WHERE state = 'intended'"
    for id, definition_id, at, places in audit.query(query):
        own = [each.load for each in loads.select(audit, "commit_id = ? ORDER BY number", id)]
        return Intent(id, definition_id, dt.datetime.fromisoformat(at), json.loads(places), own)
    return None


def complete(audit: Audit, intent: Intent) -> None:
    """Record that every destination has the commit."""
    common = {"commit": intent.commit_id, "definition": intent.definition_id}
    with audit.transaction():
        audit.among(
            "UPDATE loads SET state = 'reloaded', owed = NULL WHERE state != 'intended' AND file_hash IN (...)",
            (load.file_hash for load in intent.loads if "again" in load.notes),
        )
        audit.query("UPDATE commits SET state = 'committed' WHERE id = ?", intent.commit_id)
        audit.query("UPDATE loads SET state = 'committed' WHERE commit_id = ?", intent.commit_id)
        audit.record(("committed", load.file_hash, common | load.record) for load in intent.loads)
        files = [load for load in intent.loads if not load.corrects]
        loads.note_names(audit, {load.name: load.file_hash for load in files})
        for load in files:
            loads.supersede(audit, load.supersedes, load.file_hash)
            if load.supersedes or "again" in load.notes:
                loads.hand_over(audit, load)
        failures.resolve(audit, {load.notes["path"]: load.file_hash for load in files})


def abandon(audit: Audit, intent: Intent) -> None:
    """Record that no destination has the commit. Its files are loaded afresh."""
    with audit.transaction():
        audit.query("UPDATE commits SET state = 'abandoned' WHERE id = ?", intent.commit_id)
        audit.query(
            "DELETE FROM key_pages WHERE run IN (SELECT id FROM key_runs WHERE commit_id = ?)", intent.commit_id
        )
        for table in _STAGED:
            audit.query(f"DELETE FROM {table} WHERE commit_id = ?", intent.commit_id)
        audit.record([("abandoned", None, {"commit": intent.commit_id})])


def adopt(audit: Audit, intent: Intent, states: Sequence[str]) -> None:
    """Enter a commit that only the markers remember, inside a transaction."""
    begin(audit, intent.commit_id, intent.definition_id, intent.at, intent.destinations)
    audit.query("UPDATE commits SET state = 'rebuilt' WHERE id = ?", intent.commit_id)
    common = {"commit": intent.commit_id, "definition": intent.definition_id}
    for load, state in zip(intent.loads, states, strict=True):
        _add_loads(audit, intent.commit_id, state, [load])
    audit.record(
        ("restored", load.file_hash, common | {"state": state} | load.record)
        for load, state in zip(intent.loads, states, strict=True)
    )
    loads.note_names(audit, {load.name: load.file_hash for load in intent.loads if not load.corrects})


def states(audit: Audit) -> dict[str, str]:
    """By id, of the commits that were not abandoned."""
    return dict(audit.query("SELECT id, state FROM commits WHERE state != 'abandoned'"))
