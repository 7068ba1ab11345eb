"""One commit at one destination: which rows each table takes and gives up, and the markers that say so."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, cast

from msgspec import Struct

from filedge.audit import loads
from filedge.audit.records import ALL_LINES, Intent, Load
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

Notes = Mapping[str, Any]


class MarkerContext(Struct, frozen=True):
    """What a commit's markers and tables need to know of the audit."""

    audit_id: str
    head: tuple[int, str]  # so that a chain which is written anew no longer fits the markers
    current: Collection[str]  # the latest file and its corrections, once the commit is made


def marker_context(audit: Audit, new: Sequence[Load]) -> MarkerContext:
    gone = {hash for load in new for hash in load.supersedes}
    files = [load for load in new if not load.corrects]
    if last := loads.last_file(audit, gone):
        files.append(last.load)
    current = []
    if latest := max(files, key=lambda load: load.place, default=None):
        family = [latest.file_hash, *latest.supersedes]
        fixes = [*(each.load for each in loads.corrections_of(audit, family)), *new]
        current = [latest.file_hash, *(load.file_hash for load in fixes if load.corrects in family)]
    return MarkerContext(audit.id, audit.head(), set(current) - gone)


def concerns(place: DestinationSpec, notes: Iterable[Notes]) -> bool:
    """Whether files with these notes change anything there."""
    return any(each.get("already", {}).get(id) != ALL_LINES for each in notes for id in place.ids)


class DestinationWriter:
    def __init__(
        self, place: DestinationSpec, destination: Destination, commit: Commit, files: Mapping[int, tuple[str, Notes]]
    ) -> None:
        """`files` has each one's hash and notes, by its number."""
        self.place, self.destination, self.commit, self.files = place, destination, commit, files
        self.due = {number for number, (_, notes) in files.items() if notes.keys() & {"again", "supersedes"}}
        self.gone: set[tuple[str, str]] = set()  # the hashes that have been retracted, with their states
        # A file that is new, and stands by itself, leaves nothing of a table that it replaces.
        all_new = not any(notes.keys() & {"again", "extends", "letters"} for _, notes in files.values())
        self.to_empty = [table for table in place.tables if all_new and table.options.replaces]
        self.written: Counter[tuple[str, int]] = Counter()  # by table and file, where a table has some lines already
        # By table, the last line that it has of each file.
        self.already = {table.id: np.zeros(max(files) + 1, np.int64) for table in place.tables}
        for number, (_, notes) in files.items():
            for id in notes.get("already", {}).keys() & self.already.keys():
                self.already[id][number] = notes["already"][id]

    def _retract(self, gone: Iterable[tuple[int, str, str]]) -> None:
        """Each hash and state comes after the number of the file that takes its place."""
        gone = [each for each in gone if each[1:] not in self.gone]
        self.gone.update(each[1:] for each in gone)
        for table in reversed(self.place.tables):  # children before their parents
            states = {hash: state for number, hash, state in gone if not self.already[table.id][number]}
            # A merge that has a file for good is not asked. One that had it undone still has its marker.
            asked = table.options.retracts or "reloaded" in states.values()
            if states and asked and isinstance(self.destination, Retractable):
                self.destination.retract(table, {hash: MarkerState(state) for hash, state in states.items()})

    def _make_room(self, numbers: Iterable[int]) -> None:
        """Take out the rows that these files replace, whose keys may be in a unique index. The files must be sound."""
        due = sorted(self.due.intersection(numbers))
        self.due.difference_update(due)
        notes = {number: self.files[number][1] for number in due}
        self._retract((number, self.files[number][0], "reloaded") for number in due if "again" in notes[number])
        self._retract((number, hash, "superseded") for number in due for hash in notes[number].get("supersedes", ()))

    def write(self, source: str, rows: pa.Table) -> None:
        while self.to_empty:
            cast(Replaceable, self.destination).empty(self.to_empty.pop())
        for table in self.place.tables:
            if table.item != source:
                continue
            own = rows
            if self.due or self.already[table.id].any():
                files = np.concatenate([chunk.indices.to_numpy() for chunk in rows[HASH].chunks])
                self._make_room(np.unique(files).tolist())
                fresh = whole(rows["_source_row"]).to_numpy() > self.already[table.id][files]
                self.written.update({(table.id, file): count for file, count in counts_by_file(files[fresh])})
                own = rows if fresh.all() else rows.filter(fresh)
            if len(own):
                self.destination.write(table, own)

    def stage(self, intent: Intent, marker_context: MarkerContext) -> None:
        self._make_room(load.number for load in intent.loads)
        self._retract((load.number, hash, "superseded") for load in intent.loads for hash in load.supersedes)
        markers = [
            self._marker(table, load, intent, marker_context)
            for table in self.place.tables
            for load in intent.loads
            if self.already[table.id][load.number] != ALL_LINES
        ]
        for table in self.place.tables:
            if table.options.replaces:
                cast(Replaceable, self.destination).keep_only(table, marker_context.current)
        self.destination.stage(markers)

    def _marker(self, table: Table, load: Load, intent: Intent, marker_context: MarkerContext) -> Marker:
        partly = self.already[table.id][load.number]
        return Marker(
            version=MARKER_VERSION,
            pipeline=self.commit.pipeline,
            item=table.item,
            file_hash=load.file_hash,
            table_name=table.name,
            audit_id=marker_context.audit_id,
            commit_id=intent.commit_id,
            file_name=load.name,
            definition_id=intent.definition_id,
            row_count=self.written[table.id, load.number] if partly else load.written(table.item),
            loaded_at=intent.at.isoformat(),
            mode=table.options.mode,
            state="delivered",
            detail=json.dumps({"number": load.number, "head": marker_context.head, "load": load.record}),
        )
