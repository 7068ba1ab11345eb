"""A pipeline's destinations: opening them, and refusing one that this Audit DB cannot answer for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import cast

from msgspec import Struct

from filedge.audit import commits, loads
from filedge.audit.records import now
from filedge.audit.store import Audit
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError, counted
from filedge.exporters.protocol import Commit, Destination, Exporter, Marker, Table, provenance
from filedge.workspace.files import shown


class Place(Struct, frozen=True):
    """The exporters that deliver to one database or folder, and so commit as one."""

    where: str
    tables: Sequence[Table]

    @property
    def ids(self) -> list[str]:
        return [table.id for table in self.tables]

    @property
    def options(self) -> Exporter:
        return self.tables[0].options

    def own(self, table: Table, markers: Iterable[Marker]) -> list[Marker]:
        name = table.name.lower()
        return [each for each in markers if not self.options.holds_many or each.table_name.lower() == name]


Destinations = Sequence[tuple[Place, Destination]]


def places_of(pipeline: Pipeline) -> list[Place]:
    definition, root = pipeline.definition, pipeline.root
    ids: dict[str, list[str]] = {}
    for id, exporter in definition.exporters.items():
        ids.setdefault(exporter.options.location(root), []).append(id)
    places, items = [], list(definition.items)
    for location, own in sorted(ids.items()):  # sorted, so that two pipelines take their locks in one order
        # In the order in which they get their rows.
        exporters = sorted((definition.exporters[id] for id in own), key=lambda each: items.index(each.item))
        tables = [
            Table(
                each.id,
                each.item,
                definition.table(each.item),
                {**definition.delivered[each.item], **provenance()},
                cast(Exporter, each.options),
            )
            for each in exporters
        ]
        places.append(Place(shown(location), tables))
    stores: dict[str | None, list[str]] = {}
    for id, step in definition.steps.items():
        if step.effect.asserts:
            stores.setdefault(getattr(step.options, "store", None), []).append(id)
    for placeholder, own in stores.items():  # last, so that assertions count only once their rows are delivered
        from filedge.engine.delivery.entity_store import Store, table_of

        store = Store(placeholder=placeholder)
        places.append(Place(shown(store.location(root)), [table_of(pipeline.id, id, store) for id in own]))
    return places


@contextmanager
def opened(places: Sequence[Place], root: Path) -> Iterator[Destinations]:
    with ExitStack() as stack:
        yield [(place, stack.enter_context(closing(place.options.open(root, place.tables)))) for place in places]


def new_commit(pipeline: str) -> Commit:
    at = now()
    return Commit(f"{at:%Y%m%dT%H%M%SZ}-{os.urandom(6).hex()}", pipeline, at)


@contextmanager
def changing(destination: Destination, commit: Commit) -> Iterator[None]:
    try:
        destination.begin(commit)
        yield
        destination.commit()
    finally:
        destination.abort()


def vouch(pipeline: Pipeline, audit: Audit | None, place: Place, markers: Sequence[Marker]) -> None:
    """Raise unless the Audit DB knows all that this pipeline has committed at `place`."""
    own = [marker for marker in markers if marker.pipeline == pipeline.id]
    placeholder = pipeline.entry.audit_db if pipeline.entry else "--audit-db-url"
    way_out = f"If it is lost, rebuild it from the markers: filedge rebuild-audit {pipeline.naming} --reason TEXT"
    if others := [marker for marker in own if audit is None or marker.audit_id != audit.id]:
        raise UsageError(
            f"{place.where} was loaded for {pipeline.id} under another Audit DB (id {others[0].audit_id}), so this "
            f"run could load its files twice. Nothing was loaded. Point {placeholder} at that Audit DB, or restore "
            f"state/{pipeline.id}/ if it was the embedded one. {way_out}"
        )
    known = commits.states(audit) if audit and own else {}
    if unknown := {each.file_hash for each in own if each.commit_id not in known} | undone_unknown(audit, own):
        raise UsageError(
            f"{place.where} holds {counted(len(unknown), 'file')} whose delivery or undoing the Audit DB lacks, "
            f"so it may be an older copy. Nothing was loaded. Restore the latest Audit DB. {way_out}"
        )


def undone_unknown(audit: Audit | None, markers: Iterable[Marker]) -> set[str]:
    """The files that the markers have as undone, and the audit as still delivered."""
    undone = {marker.file_hash: marker.commit_id for marker in markers if marker.state == "undone"}
    known = loads.by_hash(audit, undone) if audit else {}
    return {hash for hash, each in known.items() if each.state == "committed" and each.commit_id == undone[hash]}


class Difference(Struct, frozen=True):
    """Between a table's columns and the pipeline's."""

    table: Table
    lacks: Mapping[str, str]  # with their types
    others: Sequence[str]  # what no added column can put right

    def __str__(self) -> str:
        return "; ".join([*(f"it lacks {name} ({type})" for name, type in self.lacks.items()), *self.others])


def differences(place: Place, destination: Destination) -> Iterator[Difference]:
    for table in place.tables:
        found = destination.columns(table)
        expected = {name: destination.type_of(column) for name, column in table.columns.items()}
        if found and found != expected:
            others = [f"it has {name}, which the pipeline lacks" for name in found if name not in expected]
            others += [
                f"{name} is {found[name]} there, and {type} in the pipeline"
                for name, type in expected.items()
                if found.get(name, type) != type
            ]
            yield Difference(table, {name: type for name, type in expected.items() if name not in found}, others)


def refuse_differences(pipeline: Pipeline, place: Place, destination: Destination) -> None:
    for each in differences(place, destination):
        advice = "Filedge never drops or changes a column. Alter the destination yourself, or deliver to a new one."
        advice = advice if each.others else f"To add what it lacks: filedge migrate {pipeline.naming}"
        raise UsageError(
            f"{place.where}: the columns of {each.table.name} differ from the pipeline's: {each}. "
            f"Nothing was written. {advice}"
        )
