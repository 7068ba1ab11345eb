"""An Audit DB that is lost, or an older copy, brought up to what the destinations' markers say."""

from __future__ import annotations

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from filedge.audit import commits, loads
from filedge.audit.records import Intent, Load
from filedge.engine.learning import learn
from filedge.engine.session import Session
from filedge.errors import UsageError
from filedge.exporters.protocol import Marker, Table


@dataclass(frozen=True)
class Rebuilt:
    files: Mapping[str, int]  # by their state
    keys: int
    rejected: int  # rows whose dead letters are lost
    to_reload: int  # files that the next run reads again, for their keys


def rebuild(session: Session, decision: Mapping[str, str]) -> Rebuilt:
    audit, found = session.audit, defaultdict[str, list[tuple[Table, Marker]]](list)
    for place, destination in session.opened:
        markers = [each for each in destination.markers(detailed=True) if each.pipeline == session.pipeline.id]
        for table in place.tables:
            for marker in place.own(table, markers):
                found[marker.file_hash].append((table, marker))
    markers = [marker for own in found.values() for _, marker in own]
    known, ids = commits.states(audit), {marker.audit_id for marker in markers}
    if len(ids | ({audit.id} if known else set())) > 1:
        raise UsageError(
            f"the destinations and {audit.where} belong to different audits, which cannot be joined. "
            "Give the pipeline an empty Audit DB, and only the destinations of one audit."
        )
    if not (new := {marker.commit_id: marker for marker in markers if marker.commit_id not in known}):
        raise UsageError(f"{audit.where} knows every commit that the destinations have. There is nothing to rebuild.")

    latest = {hash: max((marker for _, marker in own), key=_age) for hash, own in found.items()}
    files = {hash: Load.of((d := json.loads(each.detail))["number"], hash, d["load"]) for hash, each in latest.items()}
    states = {
        hash: next((m.state for _, m in own if m.state != "delivered" and _age(m) == _age(latest[hash])), "committed")
        for hash, own in found.items()
    }
    heirs = {
        hash: load.file_hash
        for load in files.values()
        for hash in load.supersedes
        if hash in latest and _age(latest[hash]) <= _age(latest[load.file_hash])
    }
    states |= dict.fromkeys(heirs, "superseded")
    by_commit = defaultdict[str, list[Load]](list)
    for hash, load in sorted(files.items(), key=lambda each: each[1].place):
        while load.corrects in heirs:
            load = replace(load, corrects=heirs[load.corrects])
        by_commit[latest[hash].commit_id].append(load)

    with audit.transaction():
        audit.query("UPDATE stamp SET audit_id = ?", ids.pop())
        audit.record([("rebuilt", None, {**decision, "commits": len(new)})])
        # What an older copy has of these files is out of date.
        restored = [load for id in new for load in by_commit[id]]
        audit.among(
            "UPDATE loads SET state = 'reloaded', owed = NULL WHERE file_hash IN (...)",
            (each.file_hash for each in restored),
        )
        for hash, state in loads.states(audit).items():
            if state == "committed" and states.get(hash) == "undone":
                loads.undo(audit, [files[hash]], decision)
            elif state == "committed" and states.get(hash) == "superseded":
                loads.supersede(audit, [hash], heirs.get(hash, ""), "retraction")
        for id, marker in sorted(new.items(), key=lambda each: _age(each[1])):
            own, at = by_commit[id], dt.datetime.fromisoformat(marker.loaded_at)
            tables = sorted({table.id for load in own for table, _ in found[load.file_hash]})
            commits.adopt(
                audit, Intent(id, marker.definition_id, at, tables, own), [states[each.file_hash] for each in own]
            )
            live = [load for load in own if states[load.file_hash] == "committed"]
            audit.insert("debts", ((id, load.number, loads.ANYONE) for load in live if load.counts.dropped))
    audit.id = audit.query("SELECT audit_id FROM stamp")[0][0]
    learnt = list(learn(audit, session.definition, session.holdings()))
    keys, unknown = (
        sum(each.keys or 0 for each in learnt),
        {h for each in learnt if each.keys is None for h in each.files},
    )
    with audit.transaction():
        loads.owe_reloads(audit, owed := loads.by_hash(audit, unknown).values())
    tally = {
        state: sum(states[each.file_hash] == state for each in restored)
        for state in ("committed", "superseded", "undone")
    }
    return Rebuilt(
        tally, keys, sum(each.counts.rejected for each in restored if states[each.file_hash] == "committed"), len(owed)
    )


def _age(marker: Marker) -> int:
    """Commits' times can be equal, but the chain grows with each."""
    return int(json.loads(marker.detail)["head"][0])
