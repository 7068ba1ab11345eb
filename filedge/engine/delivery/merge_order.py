"""What a destination's merged tables must take again, and in what order, after a delivery came late or has gone."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import cast

from msgspec import Struct

from filedge.audit import loads
from filedge.audit.records import Position, StoredLoad
from filedge.audit.remerges import Owed
from filedge.audit.store import Audit
from filedge.engine.delivery.markers import TableMarkers
from filedge.exporters.protocol import HASH, INGESTED_AT, Destination, Marker, Readable, Table, deliveries_of, has_table
from filedge.results.ids import hash_of


class Part(Struct, frozen=True):
    """A file's lines that have one place in the order. A file has several if others came while it grew."""

    position: Position
    file: StoredLoad
    after: Mapping[str, int] = {}  # by item, the last line that is not its own
    up_to: Mapping[str, int] | None = None


class MergeOrder(Struct, frozen=True):
    parts: Sequence[Part]
    tables: Sequence[tuple[Table, Collection[str]]]  # each with the ids of the files that it takes
    is_whole: bool  # the tables start over from these


def _parts(file: StoredLoad, corrected: StoredLoad | None) -> Iterator[Part]:
    """A correction of dead letters stands with the file that it corrects."""
    after: Mapping[str, int] = {}
    for stage in file.load.plan.stages:
        yield Part(stage.position, file, after, stage.last_lines)
        after = stage.last_lines
    yield Part((corrected or file).load.position, file, after)


def _has_left_a_trace(destination: Destination, table: Table, ids: Collection[str]) -> bool:
    if not (ids and has_table(destination, table)):
        return False
    if getattr(table.options, "delete_when", None):
        return True
    search = cast(Readable, destination).search
    found = [rows for hash in set(map(hash_of, ids)) for rows in search(table, [HASH, INGESTED_AT], {HASH: hash})]
    return any(id in ids for rows in found for id in deliveries_of(rows).unique().to_pylist())


def _in_table(files: Sequence[StoredLoad], markers: Mapping[str, Marker]) -> set[str]:
    """Without those that a file replaced while the table was in that mode."""
    own = [each.load.id for each in files if each.load.id in markers]
    return set(own[max((at for at, id in enumerate(own) if markers[id].mode == "replace"), default=0) :])


def merge_order(audit: Audit, destination: Destination, tables: TableMarkers, owed: Owed) -> MergeOrder:
    merged, gone = [(table, markers) for table, markers in tables if table.options.merges], set(owed.gone)
    for each in loads.by_id(audit, owed.gone).values():
        # A merge of an earlier release kept a grown file's first lines under the hash that they came with.
        versions = (other.load.id for other in loads.versions(audit, each.load) if not other.is_delivered)
        gone |= {id for id in versions if any(id in markers for _, markers in merged)}
    is_whole = owed.whole or any(_has_left_a_trace(destination, table, gone) for table, _ in merged)
    files = loads.live(audit) if is_whole else loads.live(audit, owed.after) if owed.after else []
    taken = [(table, _in_table(files, markers)) for table, markers in merged]
    corrected = loads.by_id(audit, {each.load.corrects for each in files if each.load.corrects})
    files = [each for each in files if any(each.load.id in ids for _, ids in taken)]
    parts = (part for file in files for part in _parts(file, corrected.get(file.load.corrects or "")))
    due = (each for each in parts if is_whole or (owed.after and each.position > owed.after))
    return MergeOrder(sorted(due, key=lambda each: each.position), taken, is_whole)
