"""An Audit DB that is lost, or an older copy, brought up to what the destinations' markers say."""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from filedge.audit import commits, loads
from filedge.audit.records import Intent, Load
from filedge.audit.store import Audit
from filedge.engine.delivery.backfill_keys import backfill_keys
from filedge.engine.delivery.markers import undone_unknown
from filedge.engine.loading.session import Session
from filedge.errors import UsageError
from filedge.exporters.protocol import Marker


class Rebuilt(Struct, frozen=True):
    files: Mapping[str, int]  # by their state
    keys: int
    rejected: int  # rows whose dead letters are lost
    corrections: int  # whose rows count, but cannot be loaded again
    to_reload: int  # files that the next run reads again, for their keys


class MarkerHistory:
    """What the markers say of each file, by its hash."""

    def __init__(self, session: Session) -> None:
        self.markers, self.tables = list[Marker](), defaultdict[str, set[str]](set)
        for place, destination in session.markers.destinations:
            markers = [each for each in destination.markers(detailed=True) if each.pipeline == session.pipeline.id]
            for table, marker in ((one, each) for one in place.tables for each in place.own(one, markers)):
                self.markers.append(marker)
                self.tables[marker.file_hash].add(table.id)
        # A table that cannot give rows back still has them as delivered, so the other states count for more.
        self.latest = {m.file_hash: m for m in sorted(self.markers, key=lambda m: (m.age, m.state != "delivered"))}
        files = {hash: Load.of(m.record["number"], hash, m.record["load"]) for hash, m in self.latest.items()}
        self.next_versions = {
            hash: load.file_hash
            for load in files.values()
            for hash in load.previous_versions
            if hash in files and files[hash].place < load.place
        }
        self.states = {hash: m.state.replace("delivered", "committed") for hash, m in self.latest.items()}
        self.states |= {
            hash: "superseded"
            for hash, next_version in self.next_versions.items()
            if self.latest[hash].age <= self.latest[next_version].age
        }
        self.files = sorted(map(self._with_next_version, files.values()), key=lambda load: load.place)

    def _with_next_version(self, load: Load) -> Load:
        while load.corrects in self.next_versions and self.states[str(load.corrects)] == "superseded":
            load = replace(load, corrects=self.next_versions[str(load.corrects)])
        return load


def rebuild(session: Session, decision: Mapping[str, str]) -> Rebuilt:
    audit, found = session.audit, MarkerHistory(session)
    known, ids = commits.states(audit), {marker.audit_id for marker in found.markers}
    if len(ids | ({audit.id} if known else set())) > 1:
        raise UsageError(
            f"the destinations and {audit.where} belong to different audits, which cannot be joined",
            advice="Give the pipeline an empty Audit DB, and only the destinations of one audit.",
        )
    new = {each.commit_id: each for each in sorted(found.markers, key=lambda m: m.age) if each.commit_id not in known}
    if not new and not undone_unknown(audit, found.markers):
        raise UsageError(
            f"{audit.where} knows all that the destinations' markers say", advice="There is nothing to rebuild."
        )
    restored = [load for load in found.files if found.latest[load.file_hash].commit_id in new]
    with audit.transaction():
        audit.id = ids.pop()
        audit.query("UPDATE stamp SET audit_id = ?", audit.id)
        audit.record([("rebuilt", None, {**decision, "commits": len(new)})])
        _bring_up_to_date(audit, found, restored, decision)
        _adopt(audit, found, new, restored)
    backfills = list(backfill_keys(audit, session.definition, session.markers.by_destination()))
    unknown = {hash for each in backfills if each.keys is None for hash in each.files}
    with audit.transaction():
        loads.require_reloads(audit, loads.by_hash(audit, unknown).values())
    states = [found.states[load.file_hash] for load in restored]
    live = [load for load in restored if found.states[load.file_hash] == "committed"]
    return Rebuilt(
        files={state: states.count(state) for state in ("committed", "superseded", "undone")},
        keys=sum(each.keys or 0 for each in backfills),
        rejected=sum(load.counts.rejected for load in live),
        corrections=sum(bool(load.corrects) for load in live),
        to_reload=len(unknown),
    )


def _bring_up_to_date(
    audit: Audit, found: MarkerHistory, restored: Sequence[Load], decision: Mapping[str, str]
) -> None:
    """What an older copy has of the files."""
    hashes = (load.file_hash for load in restored)
    audit.among("UPDATE loads SET state = 'reloaded', owed = NULL WHERE file_hash IN (...)", hashes)
    states = loads.states(audit)
    for load in found.files:
        if states.get(load.file_hash) != "committed":
            continue
        if found.states[load.file_hash] == "undone":
            loads.undo(audit, [load], decision)
        elif found.states[load.file_hash] == "superseded":
            loads.supersede(audit, [load.file_hash], found.next_versions.get(load.file_hash, ""), "retraction")
        elif load.corrects:
            audit.query("UPDATE loads SET corrects = ? WHERE file_hash = ?", load.corrects, load.file_hash)
    for hash, next_version in found.next_versions.items():
        audit.query("UPDATE debts SET creditor = ? WHERE creditor = ?", next_version, hash)


def _adopt(audit: Audit, found: MarkerHistory, new: Mapping[str, Marker], restored: Sequence[Load]) -> None:
    by_commit = defaultdict[str, list[Load]](list)
    for load in restored:
        by_commit[found.latest[load.file_hash].commit_id].append(load)
    for id, marker in new.items():
        own, at = by_commit[id], dt.datetime.fromisoformat(marker.loaded_at)
        tables = sorted(set[str]().union(*(found.tables[load.file_hash] for load in own)))
        commits.adopt(
            audit, Intent(id, marker.definition_id, at, tables, own), [found.states[f.file_hash] for f in own]
        )
        audit.insert("debts", ((id, load.number, loads.ANYONE) for load in own if load.counts.dropped))
