"""What a session's destinations hold, and keeping that in line with the audit."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

from filedge.audit import loads
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import Destinations, changing, new_commit, refuse_differences, vouch
from filedge.engine.pipeline import Pipeline
from filedge.engine.versions.supersede import Held, for_good
from filedge.errors import counted
from filedge.exporters.protocol import Destination


class Holdings:
    def __init__(self, pipeline: Pipeline, audit: Audit, destinations: Destinations) -> None:
        self.pipeline, self.audit, self.destinations = pipeline, audit, destinations
        self.theirs: dict[str, str] = {}  # hashes that other pipelines have delivered to these tables, and where
        self._read: list[tuple[Destination, Held]] | None = None
        self._columns_fit = False

    def by_destination(self) -> list[tuple[Destination, Held]]:
        """What each table holds for this pipeline. It raises if the Audit DB cannot answer for that."""
        if self._read is None:
            id, found = self.pipeline.id, list[tuple[Destination, Held]]()
            for place, destination in self.destinations:
                markers = destination.markers()
                vouch(self.pipeline, self.audit, place, markers)
                markers = [each for each in markers if each.state == "delivered"]
                others = (each for each in markers if each.pipeline != id and each.row_count)
                self.theirs |= {each.file_hash: f"{place.where} by {each.pipeline}" for each in others}
                own = [each for each in markers if each.pipeline == id]
                found.append((destination, [(t, {m.file_hash: m for m in place.own(t, own)}) for t in place.tables]))
            self._read = found
        return self._read

    @property
    def tables(self) -> Held:
        return [each for _, tables in self.by_destination() for each in tables]

    def forget(self) -> None:
        """There has been a commit."""
        self._read = None

    @cached_property
    def any_for_good(self) -> bool:
        """If not, the markers need not be read again after each commit."""
        merged = any(marker.mode == "merge" for _, own in self.tables for marker in own.values())
        return merged or not all(table.options.retracts for table, _ in self.tables)

    def check_columns(self) -> None:
        if not self._columns_fit:
            for place, destination in self.destinations:
                refuse_differences(self.pipeline, place, destination)
        self._columns_fit = True

    def sweep(self) -> None:
        """Take out the rows of files that no longer count. This can be repeated, and so needs no intent."""
        out = dict(self.audit.query("SELECT file_hash, state FROM loads WHERE state IN ('superseded', 'undone')"))
        for destination, tables in self.by_destination():
            stale = [
                (table, {hash: out[hash] for hash in own.keys() & out.keys() if not for_good([(table, own)], hash)})
                for table, own in reversed(tables)  # children before their parents
            ]
            if any(states for _, states in stale):
                self.forget()
                with changing(destination, new_commit(self.pipeline.id)):
                    for table, states in (each for each in stale if each[1]):
                        destination.retract(table, states)
                    destination.flush()
                    destination.stage([], None)
        if owed := loads.owed(self.audit, "retraction"):
            with self.audit.transaction():
                loads.settle(self.audit, "retraction", (each.load.file_hash for each in owed))


def gap(pipeline: Pipeline, audit: Audit, where: str, held: Sequence[Collection[str]]) -> str | None:
    """What to tell the user if a destination's tables, which hold these hashes, lack a file that is delivered."""
    live = audit.query("SELECT file_hash FROM loads WHERE state = 'committed'")
    if not (missing := {hash for own in held for (hash,) in live if hash not in own}):
        return None
    return (
        f"{where} lacks {counted(len(missing), 'file')} that the audit has as delivered: it is new, or was "
        f"deleted. To fill it: filedge reload {pipeline.naming} --missing --reason TEXT"
    )
