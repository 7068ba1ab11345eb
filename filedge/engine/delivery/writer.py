"""One commit at one destination: which rows each table takes and gives up, and the markers that say so."""

from __future__ import annotations

import datetime as dt
import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from msgspec import Struct

from filedge.audit import loads
from filedge.audit.records import ALL_LINES, Intent, Load, LoadPlan
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import DestinationSpec
from filedge.exporters.protocol import (
    HASH,
    INGESTED_AT,
    MARKER_VERSION,
    Commit,
    Destination,
    Marker,
    MarkerState,
    Replaceable,
    Retractable,
    Table,
)
from filedge.libraries import Array, Ints, np, pa
from filedge.results.ids import number_of
from filedge.rows.arrays import counts_by_file, whole
from filedge.rows.batch import Batch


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
    if latest := max(files, key=lambda load: load.position, default=None):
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
        """`files` has each one's id and plan, by its number."""
        self.spec, self.destination, self.commit, self.files = spec, destination, commit, files
        plans = {number: plan for number, (_, plan) in files.items()}
        self.displacing = {number for number, plan in plans.items() if plan.reload or plan.supersedes}
        self.retracted: set[tuple[str, MarkerState]] = set()
        # A file that is new, and stands by itself, leaves nothing of a table that it replaces.
        all_new = not any(plan.reload or plan.extends or plan.corrected_rows for plan in plans.values())
        is_latest = all_new and not all(plan.is_late for plan in plans.values())
        self.to_empty = [table for table in spec.tables if is_latest and table.options.replaces]
        self.written: Counter[tuple[str, int]] = Counter()  # by table and file, where a table has some lines already
        # By table, the last line that it has of each file.
        self.resume_after = {table.id: np.zeros(max(files) + 1, np.int64) for table in spec.tables}
        for number, plan in plans.items():
            for id in plan.resume_after.keys() & self.resume_after.keys():
                self.resume_after[id][number] = plan.resume_after[id]
        # By table, the last line of each file that it does not take.
        self.left_out = {id: lines.copy() for id, lines in self.resume_after.items()}
        for number, plan in ((number, plan) for number, plan in plans.items() if plan.is_late or plan.repeats):
            for table in (each for each in spec.tables if plan.withholds_from(each.options.mode)):
                self.left_out[table.id][number] = ALL_LINES

    def _retract(self, retractions: Iterable[_Retraction]) -> None:
        new = [each for each in retractions if (each.hash, each.state) not in self.retracted]
        if not new or not isinstance(self.destination, Retractable):
            return
        self.retracted.update((each.hash, each.state) for each in new)
        for table in reversed(self.spec.tables):  # children before their parents
            states = {each.hash: each.state for each in new if not self.resume_after[table.id][each.by]}
            if states:
                self.destination.retract(table, states)

    def _make_room(self, numbers: Iterable[int]) -> None:
        """Take out the rows that these passing files replace, whose keys may be in a unique index."""
        due = [(number, *self.files[number]) for number in sorted(self.displacing.intersection(numbers))]
        self.displacing.difference_update(number for number, _, _ in due)
        self._retract(_Retraction(number, hash, MarkerState.RELOADED) for number, hash, plan in due if plan.reload)
        self._retract(each for number, _, plan in due for each in _superseded(number, plan))

    def write(self, source: str, rows: pa.Table) -> None:
        if self.to_empty and not all(self.files[each][1].is_late for each in np.unique(_files_of(rows)).tolist()):
            while self.to_empty:
                cast(Replaceable, self.destination).empty(self.to_empty.pop())
        for table in self.spec.tables:
            if table.item != source:
                continue
            own = rows
            if self.displacing or self.left_out[table.id].any():
                self._make_room(np.unique(files := _files_of(rows)).tolist())
                fresh = whole(rows["_source_row"]).to_numpy() > self.left_out[table.id][files]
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
        resumes = self.left_out[table.id][load.number]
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


def _files_of(rows: pa.Table) -> Ints:
    return np.concatenate([chunk.indices.to_numpy() for chunk in rows[HASH].chunks])


def with_provenance(batch: Batch, hashes: Array, times: Ints) -> pa.Table:
    """`hashes` and `times` are by the files' numbers."""
    is_one_time = times[0] == times[-1] and (times == times[0]).all()
    at = np.full(len(batch), times[0]) if is_one_time else times[batch.files]
    provenance = {
        HASH: pa.DictionaryArray.from_arrays(batch.files, hashes, safe=False),
        "_source_row": pa.array(batch.lines, pa.int64()),
        INGESTED_AT: pa.array(at, pa.timestamp("us", "UTC")),
    }
    return pa.table({**batch.columns, **provenance})


def ingested_at(commit_time: dt.datetime, id: str) -> int:
    """In microseconds, of which the last ones tell deliveries of the same bytes apart."""
    return int(commit_time.timestamp()) * 10**6 + number_of(id) - 1


def _superseded(number: int, plan: LoadPlan) -> Iterable[_Retraction]:
    return (_Retraction(number, hash, MarkerState.SUPERSEDED) for hash in plan.supersedes)
