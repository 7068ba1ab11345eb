"""One commit at one destination: which rows each table takes and gives up, and the markers that say so."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from msgspec import Struct

from filedge.audit import loads
from filedge.audit.records import Intent, Load, LoadPlan
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import DestinationSpec
from filedge.exporters.protocol import (
    HASH,
    MARKER_VERSION,
    Commit,
    Destination,
    Marker,
    MarkerState,
    Replaceable,
    Retractable,
    Table,
)
from filedge.libraries import np, pa
from filedge.rows.arrays import counts_by_file, whole


class MarkerContext(Struct, frozen=True):
    """What a commit's markers and tables need to know of the audit."""

    audit_id: str
    head: tuple[int, str]  # so that a chain which is written anew no longer fits the markers
    current: Collection[str]  # the latest file and its corrections, once the commit is made


def marker_context(audit: Audit, new: Sequence[Load]) -> MarkerContext:
    gone = {hash for load in new for hash in load.plan.supersedes}
    files = [load for load in new if not load.corrects]
    if last := loads.last_file(audit, gone):
        files.append(last.load)
    current = []
    if latest := max(files, key=lambda load: load.sequence, default=None):
        versions = [latest.id, *latest.plan.supersedes]
        corrections = [*(each.load for each in loads.corrections_of(audit, versions)), *new]
        current = [latest.id, *(load.id for load in corrections if load.corrects in versions)]
    return MarkerContext(audit.id, audit.head(), set(current) - gone)


def concerns(spec: DestinationSpec, plans: Iterable[LoadPlan]) -> bool:
    """Whether files with these plans change anything there."""
    return any(not plan.skips(table.id) for plan in plans for table in spec.tables)


class _Retraction(NamedTuple):
    by: int  # the number of the file that takes its place
    hash: str
    state: MarkerState


class DestinationWriter:
    def __init__(
        self, spec: DestinationSpec, destination: Destination, commit: Commit, files: Mapping[int, tuple[str, LoadPlan]]
    ) -> None:
        """`files` has each one's hash and plan, by its number."""
        self.spec, self.destination, self.commit, self.files = spec, destination, commit, files
        plans = {number: plan for number, (_, plan) in files.items()}
        self.displacing = {number for number, plan in plans.items() if plan.reload or plan.supersedes}
        self.retracted: set[tuple[str, MarkerState]] = set()
        # A file that is new, and stands by itself, leaves nothing of a table that it replaces.
        all_new = not any(plan.reload or plan.extends or plan.corrected_rows for plan in plans.values())
        self.to_empty = [table for table in spec.tables if all_new and table.options.replaces]
        self.written: Counter[tuple[str, int]] = Counter()  # by table and file, where a table has some lines already
        # By table, the last line that it has of each file.
        self.resume_after = {table.id: np.zeros(max(files) + 1, np.int64) for table in spec.tables}
        for number, plan in plans.items():
            for id in plan.resume_after.keys() & self.resume_after.keys():
                self.resume_after[id][number] = plan.resume_after[id]

    def _retract(self, retractions: Iterable[_Retraction]) -> None:
        new = [each for each in retractions if (each.hash, each.state) not in self.retracted]
        if not new or not isinstance(self.destination, Retractable):
            return
        self.retracted.update((each.hash, each.state) for each in new)
        for table in reversed(self.spec.tables):  # children before their parents
            states = {each.hash: each.state for each in new if not self.resume_after[table.id][each.by]}
            # A merge that still has a file is not asked. One that had it undone still has its marker.
            if states and (table.options.retracts or MarkerState.RELOADED in states.values()):
                self.destination.retract(table, states)

    def _make_room(self, numbers: Iterable[int]) -> None:
        """Take out the rows that these passing files replace, whose keys may be in a unique index."""
        due = [(number, *self.files[number]) for number in sorted(self.displacing.intersection(numbers))]
        self.displacing.difference_update(number for number, _, _ in due)
        self._retract(_Retraction(number, hash, MarkerState.RELOADED) for number, hash, plan in due if plan.reload)
        self._retract(each for number, _, plan in due for each in _superseded(number, plan))

    def write(self, source: str, rows: pa.Table) -> None:
        while self.to_empty:
            cast(Replaceable, self.destination).empty(self.to_empty.pop())
        for table in self.spec.tables:
            if table.item != source:
                continue
            own = rows
            if self.displacing or self.resume_after[table.id].any():
                files = np.concatenate([chunk.indices.to_numpy() for chunk in rows[HASH].chunks])
                self._make_room(np.unique(files).tolist())
                fresh = whole(rows["_source_row"]).to_numpy() > self.resume_after[table.id][files]
                self.written.update({(table.id, file): count for file, count in counts_by_file(files[fresh])})
                own = rows if fresh.all() else rows.filter(fresh)
            if len(own):
                self.destination.write(table, own)

    def stage(self, intent: Intent, context: MarkerContext) -> None:
        self._make_room(load.number for load in intent.loads)
        self._retract(each for load in intent.loads for each in _superseded(load.number, load.plan))
        for table in self.spec.tables:
            if table.options.replaces:
                cast(Replaceable, self.destination).keep_only(table, context.current)
        pairs = ((table, load) for table in self.spec.tables for load in intent.loads if not load.plan.skips(table.id))
        self.destination.stage([self._marker(table, load, intent, context) for table, load in pairs])

    def _marker(self, table: Table, load: Load, intent: Intent, context: MarkerContext) -> Marker:
        resumes = self.resume_after[table.id][load.number]
        return Marker(
            version=MARKER_VERSION,
            pipeline=self.commit.pipeline,
            item=table.item,
            file_hash=load.id,
            table_name=table.name,
            audit_id=context.audit_id,
            commit_id=intent.commit_id,
            file_name=load.name,
            definition_id=intent.definition_id,
            row_count=self.written[table.id, load.number] if resumes else load.written(table.item),
            loaded_at=intent.at.isoformat(),
            mode=table.options.mode,
            state=MarkerState.DELIVERED.value,
            detail=json.dumps({"number": load.number, "head": context.head, "load": load.record}),
        )


def _superseded(number: int, plan: LoadPlan) -> Iterable[_Retraction]:
    return (_Retraction(number, hash, MarkerState.SUPERSEDED) for hash in plan.supersedes)
