"""What a session's destinations hold, and keeping that in line with the audit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

from filedge.audit import commits, loads
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import Destinations, DestinationSpec, changing, new_commit
from filedge.engine.delivery.schema_check import refuse_differences
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, counted
from filedge.exporters.protocol import (
    Destination,
    Marker,
    Retractable,
    Table,
)

TableMarkers = Sequence[tuple[Table, Mapping[str, Marker]]]  # each table, with its markers by the hashes that it holds


class DestinationMarkers:
    def __init__(self, pipeline: Pipeline, audit: Audit, destinations: Destinations) -> None:
        self.pipeline, self.audit, self.destinations = pipeline, audit, destinations
        self.theirs: dict[str, str] = {}  # hashes that other pipelines have delivered to these tables, and where
        self._read: list[tuple[Destination, TableMarkers]] | None = None
        self._columns_fit = False

    def by_destination(self) -> list[tuple[Destination, TableMarkers]]:
        """What each table holds for this pipeline. It raises if the Audit DB cannot answer for that."""
        if self._read is None:
            id, found = self.pipeline.id, list[tuple[Destination, TableMarkers]]()
            for place, destination in self.destinations:
                markers = destination.markers()
                check_against_audit(self.pipeline, self.audit, place, markers)
                markers = [each for each in markers if each.state == "delivered"]
                others = (each for each in markers if each.pipeline != id and each.row_count)
                self.theirs |= {each.file_hash: f"{place.where} by {each.pipeline}" for each in others}
                own = [each for each in markers if each.pipeline == id]
                found.append((destination, [(t, {m.file_hash: m for m in place.own(t, own)}) for t in place.tables]))
            self._read = found
        return self._read

    @property
    def tables(self) -> TableMarkers:
        return [each for _, tables in self.by_destination() for each in tables]

    def forget(self) -> None:
        """There has been a commit."""
        self._read = None

    @cached_property
    def any_irreversible(self) -> bool:
        """If not, the markers need not be read again after each commit."""
        merged = any(marker.mode == "merge" for _, own in self.tables for marker in own.values())
        return merged or not all(table.options.retracts for table, _ in self.tables)

    def check_columns(self) -> None:
        if not self._columns_fit:
            for place, destination in self.destinations:
                refuse_differences(self.pipeline, place, destination)
        self._columns_fit = True

    def purge(self) -> None:
        """Take out the rows of files that no longer count. This can be repeated, and so needs no intent."""
        out = dict(self.audit.query("SELECT file_hash, state FROM loads WHERE state IN ('superseded', 'undone')"))
        for destination, tables in self.by_destination():
            stale = [
                (
                    table,
                    {
                        hash: out[hash]
                        for hash in own.keys() & out.keys()
                        if not irreversible_tables([(table, own)], hash)
                    },
                )
                for table, own in reversed(tables)  # children before their parents
            ]
            if any(states for _, states in stale):
                self.forget()
                with changing(destination, new_commit(self.pipeline.id)):
                    for table, states in (each for each in stale if each[1]):
                        cast(Retractable, destination).retract(table, states)
                    destination.flush()
                    destination.stage([])
        if pending := loads.pending(self.audit, "retraction"):
            with self.audit.transaction():
                loads.clear_pending(self.audit, "retraction", (each.load.file_hash for each in pending))


def gap(pipeline: Pipeline, audit: Audit, where: str, held: Sequence[Collection[str]]) -> str | None:
    """What to tell the user if a destination's tables, which hold these hashes, lack a file that is delivered."""
    live = audit.query("SELECT file_hash FROM loads WHERE state = 'committed'")
    if not (missing := {hash for own in held for (hash,) in live if hash not in own}):
        return None
    return (
        f"{where} lacks {counted(len(missing), 'file')} that the audit has as delivered: it is new, or was "
        f"deleted. To fill it: filedge reload {pipeline.naming} --missing --reason TEXT"
    )


def check_against_audit(
    pipeline: Pipeline, audit: Audit | None, place: DestinationSpec, markers: Sequence[Marker]
) -> None:
    """Raise unless the Audit DB knows all that this pipeline has committed at `place`."""
    own = [marker for marker in markers if marker.pipeline == pipeline.id]
    placeholder = pipeline.entry.audit_db if pipeline.entry else "--audit-db-url"
    way_out = f"If it is lost, rebuild it from the markers: filedge rebuild-audit {pipeline.naming} --reason TEXT"
    if others := [marker for marker in own if audit is None or marker.audit_id != audit.id]:
        raise UsageError(
            f"{place.where} was loaded for {pipeline.id} under another Audit DB (id {others[0].audit_id}), so "
            "this run could load its files twice",
            advice=f"Nothing was loaded. Point {placeholder} at that Audit DB, or restore state/{pipeline.id}/ "
            f"if it was the embedded one. {way_out}",
        )
    known = commits.states(audit) if audit and own else {}
    if unknown := {each.file_hash for each in own if each.commit_id not in known} | undone_unknown(audit, own):
        raise UsageError(
            f"{place.where} holds {counted(len(unknown), 'file')} whose delivery or undoing the Audit DB "
            "lacks, so it may be an older copy",
            advice=f"Nothing was loaded. Restore the latest Audit DB. {way_out}",
        )


def undone_unknown(audit: Audit | None, markers: Iterable[Marker]) -> set[str]:
    """The files that the markers have as undone, and the audit as still delivered."""
    undone = {marker.file_hash: marker.commit_id for marker in markers if marker.state == "undone"}
    known = loads.by_hash(audit, undone) if audit else {}
    return {hash for hash, each in known.items() if each.state == "committed" and each.commit_id == undone[hash]}


def irreversible_tables(held: TableMarkers, hash: str) -> list[Table]:
    """The tables that hold a file, and cannot give it back."""
    return [table for table, own in held if hash in own and (not table.options.retracts or own[hash].mode == "merge")]


def why_irreversible(table: Table) -> str:
    if table.options.merges or table.options.retracts:  # the latter, if its mode has been changed since
        return f"{table.id} has merged it, and what that overwrote is gone"
    return f"{table.id} has delivered it, and cannot take rows back"
