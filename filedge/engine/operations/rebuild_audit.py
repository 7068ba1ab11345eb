"""An Audit DB that is lost, or an older copy, brought up to what the destinations' markers say."""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from filedge.audit import commits, dependencies, loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Decision, Intent, Load, NewEvent, PendingWork
from filedge.audit.store import Audit
from filedge.engine.delivery.backfill_keys import backfill_keys
from filedge.engine.delivery.markers import undone_unknown
from filedge.engine.loading.session import Session
from filedge.engine.versions.order import forget_periods
from filedge.errors import UsageError
from filedge.exporters.protocol import Marker, MarkerState
from filedge.results.audit import EventKind
from filedge.results.files import LoadState
from filedge.results.runs import RebuiltAudit

_STATES: Mapping[str, LoadState] = {
    MarkerState.DELIVERED: LoadState.COMMITTED,
    MarkerState.SUPERSEDED: LoadState.SUPERSEDED,
    MarkerState.UNDONE: LoadState.UNDONE,
}


class MarkerHistory:
    """What the markers say of each file, by its hash."""

    def __init__(self, session: Session) -> None:
        self.markers, self.tables = list[Marker](), defaultdict[str, set[str]](set)
        for spec, destination in session.markers.destinations:
            markers = [each for each in destination.markers(detailed=True) if each.pipeline == session.pipeline.id]
            for table, marker in ((one, each) for one in spec.tables for each in spec.own(one, markers)):
                self.markers.append(marker)
                self.tables[marker.file_hash].add(table.id)
        # A table that cannot give rows back still has them as delivered, so the other states count for more.
        in_order = sorted(self.markers, key=lambda marker: (marker.age, marker.state != MarkerState.DELIVERED))
        self.latest = {marker.file_hash: marker for marker in in_order}
        files = {hash: Load.of(m.record["number"], hash, m.record["load"]) for hash, m in self.latest.items()}
        self.next_versions = {
            hash: load.id
            for load in files.values()
            for hash in load.previous_versions
            if hash in files and files[hash].arrival < load.arrival
        }
        self.states = {hash: _STATES[marker.state] for hash, marker in self.latest.items()}
        for hash, later in self.next_versions.items():
            if self.latest[hash].age <= self.latest[later].age:
                self.states[hash] = LoadState.SUPERSEDED
        self.files = sorted(map(self._following_its_file, files.values()), key=lambda load: load.arrival)

    def _following_its_file(self, load: Load) -> Load:
        """A correction goes with the latest version of the file that it corrects."""
        while load.corrects in self.next_versions and self.states[str(load.corrects)] is LoadState.SUPERSEDED:
            load = replace(load, corrects=self.next_versions[str(load.corrects)])
        return load


def rebuild(session: Session, decision: Decision) -> RebuiltAudit:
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
    restored = [load for load in found.files if found.latest[load.id].commit_id in new]
    with audit.transaction():
        audit.restamp(ids.pop())
        audit.record([NewEvent(EventKind.REBUILT, None, decision.detail | {"commits": len(new)})])
        _bring_up_to_date(audit, found, restored, decision)
        arrivals.withdraw(audit)  # those that a run took in before it found that this audit lacks something
        _adopt(audit, found, new, restored)
        forget_periods(audit)
        session.archive.reindex()
    backfills = list(backfill_keys(audit, session.definition, session.markers.by_destination()))
    unknown = {hash for each in backfills if each.keys is None for hash in each.files}
    with audit.transaction():
        dependencies.require_reloads(audit, unknown)
    states = [found.states[load.id] for load in restored]
    live = [load for load in restored if found.states[load.id] is LoadState.COMMITTED]
    return RebuiltAudit(
        dry_run=session.mode.dry_run,
        files={state: states.count(state) for state in _STATES.values()},
        keys=sum(each.keys or 0 for each in backfills),
        rejected=sum(load.counts.rejected for load in live),
        corrections=sum(bool(load.corrects) for load in live),
        to_reload=len(unknown),
    )


def _bring_up_to_date(audit: Audit, found: MarkerHistory, restored: Sequence[Load], decision: Decision) -> None:
    """What an older copy has of the files."""
    loads.mark_reloaded(audit, (load.id for load in restored))
    delivered = set(loads.live_ids(audit))
    for load in (each for each in found.files if each.id in delivered):
        if found.states[load.id] is LoadState.UNDONE:
            loads.undo(audit, [load], decision)
        elif found.states[load.id] is LoadState.SUPERSEDED:
            loads.supersede(audit, [load.id], found.next_versions.get(load.id, ""), PendingWork.RETRACTION)
        elif load.corrects:
            loads.reassign_correction(audit, load)
    for hash, later in found.next_versions.items():
        dependencies.redirect(audit, [hash], later)


def _adopt(audit: Audit, found: MarkerHistory, new: Mapping[str, Marker], restored: Sequence[Load]) -> None:
    by_commit = defaultdict[str, list[Load]](list)
    for load in restored:
        by_commit[found.latest[load.id].commit_id].append(load)
    for id, marker in new.items():
        own, at = by_commit[id], dt.datetime.fromisoformat(marker.loaded_at)
        tables = sorted(set[str]().union(*(found.tables[load.id] for load in own)))
        commits.adopt(audit, Intent(id, marker.definition_id, at, tables, own), found.states)
