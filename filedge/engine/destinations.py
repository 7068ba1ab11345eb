"""A pipeline's destinations: opening them, and refusing one that this Audit DB cannot answer for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from filedge.audit.store import Audit
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, counted
from filedge.exporters.protocol import Destination, Exporter, Marker, Table, provenance
from filedge.workspace.files import shown


@dataclass(frozen=True)
class Place:
    """The exporters that deliver to one database or folder, and so commit as one."""

    ids: Sequence[str]
    options: Exporter
    where: str
    tables: Sequence[Table]


def places_of(pipeline: Pipeline) -> list[Place]:
    definition, root = pipeline.definition, pipeline.root
    ids: dict[str, list[str]] = {}
    for id, exporter in definition.exporters.items():
        ids.setdefault(exporter.options.location(root), []).append(id)
    places = []
    for location, own in sorted(ids.items()):  # sorted, so that two pipelines take their locks in one order
        items = [definition.exporters[id].item for id in own]
        tables = [Table(item, definition.table(item), {**definition.delivered[item], **provenance()}) for item in items]
        places.append(Place(own, cast(Exporter, definition.exporters[own[0]].options), shown(location), tables))
    stores: dict[str | None, list[str]] = {}
    for id, step in definition.steps.items():
        if step.effect.asserts:
            stores.setdefault(getattr(step.options, "store", None), []).append(id)
    for placeholder, own in stores.items():  # last, so that assertions count only once their rows are delivered
        from filedge.engine.entity_store import Store, table_of

        store = Store(placeholder=placeholder)
        places.append(Place(own, store, shown(store.location(root)), [table_of(pipeline.id, id) for id in own]))
    return places


@contextmanager
def opened(places: Sequence[Place], root: Path) -> Iterator[list[tuple[Place, Destination]]]:
    with ExitStack() as stack:
        yield [(place, stack.enter_context(closing(place.options.open(root, place.tables)))) for place in places]


def vouch(pipeline: Pipeline, audit: Audit | None, place: Place, markers: Sequence[Marker]) -> None:
    """Raise unless the Audit DB knows all that this pipeline has committed at `place`."""
    own = [marker for marker in markers if marker.pipeline == pipeline.id]
    placeholder = pipeline.entry.audit_db if pipeline.entry else "--audit-db-url"
    if others := [marker for marker in own if audit is None or marker.audit_id != audit.id]:
        raise UsageError(
            f"{place.where} was loaded for {pipeline.id} under another Audit DB (id {others[0].audit_id}), so this "
            f"run could load its files twice. Nothing was loaded. Point {placeholder} at that Audit DB, or restore "
            f"state/{pipeline.id}/ if it was the embedded one. To start over, deliver to a new, empty destination."
        )
    known = audit.commit_ids() if audit and own else set()
    if unknown := {marker.file_hash for marker in own if marker.commit_id not in known}:
        raise UsageError(
            f"{place.where} holds {counted(len(unknown), 'file')} that the Audit DB has no record of, so it may be "
            "an older copy. Nothing was loaded. Restore the latest Audit DB, or deliver to a new, empty destination."
        )


def lacking(place: Place, markers: Sequence[Marker], live: Collection[str]) -> str | None:
    """What to say if the audit has files as delivered that are not at `place`."""
    tables = {table.name.lower() for table in place.tables} if place.options.holds_many else {""}
    held = {(marker.table_name.lower() * place.options.holds_many, marker.file_hash) for marker in markers}
    missing = {hash for hash in live for table in tables if (table, hash) not in held}
    if not missing:
        return None
    return (
        f"{place.where} lacks {counted(len(missing), 'file')} that the audit has as delivered: it is new, or was "
        "deleted. Files are not loaded twice, so it receives new ones only."
    )
