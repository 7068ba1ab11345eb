"""The markers at a session's destinations: what they say is there, and keeping that in line with the audit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

from msgspec import Struct

from filedge.audit import commits, dependencies, loads, remerges
from filedge.audit.records import PendingWork
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import Destinations, DestinationSpec, changing, new_commit
from filedge.engine.delivery.schema_check import refuse_differences
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, counted
from filedge.exporters.protocol import Destination, Marker, MarkerState, Retractable, Table
from filedge.results.ids import hash_of

TableMarkers = Sequence[tuple[Table, Mapping[str, Marker]]]  # each table, with its markers by the hashes that it holds


class MarkerSummary(Struct, frozen=True):
    """What every commit needs to know, and no commit of this run changes."""

    from_other_pipelines: Mapping[str, str]  # hashes that those have delivered to these tables, and where
    any_irreversible: bool  # if not, the markers need not be read again after each commit


class DestinationMarkers:
    def __init__(
        self, pipeline: Pipeline, audit: Audit, destinations: Destinations, summary: MarkerSummary | None = None
    ) -> None:
        """A task on a cluster is given the `summary`, which spares it reading all markers."""
        self.pipeline, self.audit, self.destinations, self._summary = pipeline, audit, destinations, summary
        self.specs = [spec for spec, _ in destinations]
        self._from_others: dict[str, str] = {}
        self._read: list[tuple[Destination, TableMarkers]] | None = None
        self._columns_fit = False

    def by_destination(self) -> list[tuple[Destination, TableMarkers]]:
        """What each table holds for this pipeline. It raises if the Audit DB cannot answer for that."""
        if self._read is None:
            self._read = [(each, self._own(spec, each.markers())) for spec, each in self.destinations]
        return self._read

    def _own(self, spec: DestinationSpec, markers: Sequence[Marker]) -> TableMarkers:
        check_against_audit(self.pipeline, self.audit, spec, markers)
        id, delivered = self.pipeline.id, [each for each in markers if each.state == MarkerState.DELIVERED]
        others = (each for each in delivered if each.pipeline != id and each.row_count)
        self._from_others |= {hash_of(each.file_hash): f"{spec.where} by {each.pipeline}" for each in others}
        own = [each for each in delivered if each.pipeline == id]
        return [(table, {each.file_hash: each for each in spec.own(table, own)}) for table in spec.tables]

    @property
    def tables(self) -> TableMarkers:
        return [each for _, tables in self.by_destination() for each in tables]

    def forget(self) -> None:
        """There has been a commit."""
        self._read = None

    @cached_property
    def summary(self) -> MarkerSummary:
        if self._summary:
            return self._summary
        irreversible = (
            not t.options.retracts or any(is_irreversible(t, e) for e in own.values()) for t, own in self.tables
        )
        return MarkerSummary(self._from_others, any(list(irreversible)))

    def irreversible_tables(self, hash: str) -> list[Table]:
        """Those that hold a file, and cannot give it back."""
        return [table for table, own in self.tables if is_irreversible(table, own.get(hash))]

    def check_columns(self) -> None:
        if not self._columns_fit:
            for spec, destination in self.destinations:
                refuse_differences(self.pipeline, spec, destination)
        self._columns_fit = True

    def purge(self) -> None:
        """Take out the rows of files that no longer count. This can be repeated, and so needs no intent."""
        out = {hash: MarkerState(state) for hash, state in loads.taken_out(self.audit).items()}
        done = {each.load.id for each in dependencies.pending(self.audit, PendingWork.RETRACTION)}

        def is_stale(table: Table, marker: Marker) -> bool:
            # A merge of an earlier release kept a grown file's first lines under the hash that they came with.
            is_in_use = table.options.merges and out[marker.file_hash] is MarkerState.SUPERSEDED
            return not is_irreversible(table, marker) and (marker.file_hash in done or not is_in_use)

        for destination, tables in self.by_destination():
            stale = [
                (table, {id: out[id] for id in own.keys() & out.keys() if is_stale(table, own[id])})
                for table, own in reversed(tables)  # children before their parents
            ]
            if stale := [(table, states) for table, states in stale if states]:
                self.forget()
                if merged := frozenset(id for table, states in stale if table.options.merges for id in states):
                    with self.audit.transaction():
                        remerges.require(self.audit, remerges.Owed(gone=merged))
                with changing(destination, new_commit(self.pipeline.id)):
                    for table, states in stale:
                        cast(Retractable, destination).retract(table, states)
                    destination.flush()
                    destination.stage([])
        if done:
            with self.audit.transaction():
                dependencies.clear_pending(self.audit, PendingWork.RETRACTION, done)


def is_irreversible(table: Table, marker: Marker | None) -> bool:
    """Whether the table holds that marker's file, and cannot give it back."""
    if marker is None:
        return False
    return not table.options.retracts or (marker.mode == "merge" and table.options.mode == "append")


def why_irreversible(table: Table) -> str:
    if table.options.can(Retractable):
        return f"{table.id} has merged it, and no longer merges"
    return f"{table.id} has delivered it, and cannot take rows back"


def missing_files(pipeline: Pipeline, audit: Audit, where: str, held: Sequence[Collection[str]]) -> str | None:
    """What to tell the user if a destination's tables, which hold these hashes, lack a file that is delivered."""
    live = loads.live_ids(audit)
    if not (missing := {hash for own in held for hash in live if hash not in own}):
        return None
    return (
        f"{where} lacks {counted(len(missing), 'file')} that the audit has as delivered: it is new, or was "
        f"deleted. To fill it: filedge reload {pipeline.naming} --missing --reason TEXT"
    )


def check_against_audit(
    pipeline: Pipeline, audit: Audit | None, spec: DestinationSpec, markers: Sequence[Marker]
) -> None:
    """Raise unless the Audit DB knows all that this pipeline has committed there."""
    own = [marker for marker in markers if marker.pipeline == pipeline.id]
    placeholder = pipeline.entry.audit_db if pipeline.entry else "--audit-db-url"
    way_out = f"If it is lost, rebuild it from the markers: filedge rebuild-audit {pipeline.naming} --reason TEXT"
    if others := [marker for marker in own if audit is None or marker.audit_id != audit.id]:
        raise UsageError(
            f"{spec.where} was loaded for {pipeline.id} under another Audit DB (id {others[0].audit_id}), so this "
            "run could load its files twice",
            advice=f"Nothing was loaded. Point {placeholder} at that Audit DB, or restore state/{pipeline.id}/ if it "
            f"was the embedded one. {way_out}",
        )
    known = commits.states(audit) if audit and own else {}
    if unknown := {each.file_hash for each in own if each.commit_id not in known} | undone_unknown(audit, own):
        raise UsageError(
            f"{spec.where} holds {counted(len(unknown), 'file')} whose delivery or undoing the Audit DB lacks, "
            "so it may be an older copy",
            advice=f"Nothing was loaded. Restore the latest Audit DB. {way_out}",
        )


def undone_unknown(audit: Audit | None, markers: Iterable[Marker]) -> set[str]:
    """The files that the markers have as undone, and the audit as still delivered."""
    undone = {marker.file_hash: marker.commit_id for marker in markers if marker.state == MarkerState.UNDONE}
    known = loads.by_id(audit, undone) if audit else {}
    return {hash for hash, each in known.items() if each.is_delivered and each.commit_id == undone[hash]}
