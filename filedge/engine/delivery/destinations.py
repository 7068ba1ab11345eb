"""A pipeline's destinations, and opening them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import cast

from msgspec import Struct

from filedge.audit.records import now
from filedge.engine.pipeline import Pipeline
from filedge.exporters.protocol import Commit, Destination, Exporter, Marker, Table, provenance
from filedge.workspace.files import shown


class DestinationSpec(Struct, frozen=True):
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


Destinations = Sequence[tuple[DestinationSpec, Destination]]


def destination_specs(pipeline: Pipeline) -> list[DestinationSpec]:
    definition, root = pipeline.definition, pipeline.root
    ids: dict[str, list[str]] = {}
    for id, exporter in definition.exporters.items():
        ids.setdefault(exporter.options.location(root), []).append(id)
    specs, items = [], list(definition.items)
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
        specs.append(DestinationSpec(shown(location), tables))
    stores: dict[str | None, list[str]] = {}
    for id, step in definition.steps.items():
        if step.effect.asserts:
            stores.setdefault(getattr(step.options, "store", None), []).append(id)
    for placeholder, own in stores.items():  # last, so that assertions count only once their rows are delivered
        from filedge.engine.delivery.entity_store import Store, table_of

        store = Store(placeholder=placeholder)
        specs.append(DestinationSpec(shown(store.location(root)), [table_of(pipeline.id, id, store) for id in own]))
    return specs


@contextmanager
def opened(specs: Sequence[DestinationSpec], root: Path) -> Iterator[Destinations]:
    with ExitStack() as stack:
        yield [(spec, stack.enter_context(closing(spec.options.open(root, spec.tables)))) for spec in specs]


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
