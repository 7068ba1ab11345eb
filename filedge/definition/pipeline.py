"""A whole, valid pipeline.yaml, and its identity."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from filedge.definition.graph import Graph
from filedge.definition.items import Columns, Item
from filedge.definition.metadata import Metadata
from filedge.definition.model import Model
from filedge.definition.options import AspectOptions, Authoring, Effect, ExporterOptions, SourceOptions, StepOptions
from filedge.definition.yaml.document import Document, Flaw

VERSION = 1
_BESIDE_THE_ROWS = {"pattern", "on_new_columns", "on_resend", "expect_every", "dest_table", "metadata", "retry"}


class Step(Struct, frozen=True):
    id: str
    item: str
    options: StepOptions
    columns: Columns  # what it sees
    effect: Effect
    implicit: bool = False

    @property
    def needs_whole_files(self) -> bool:
        return self.effect.orders or any(each.whole_file for each in (self.options, *self.options.inner()))


class Exporter(Struct, frozen=True):
    id: str
    item: str
    options: ExporterOptions


class Definition(Struct, frozen=True, dict=True):
    document: Document
    metadata: Metadata
    source: SourceOptions
    items: Mapping[str, Item]
    graph: Graph
    steps: Mapping[str, Step]  # in the order of the waves, with those that the plan adds
    targets: Mapping[str, tuple[str, ...]]
    aspects: Mapping[str, AspectOptions]
    exporters: Mapping[str, Exporter]
    delivered: Mapping[str, Columns]  # each item's columns after its last steps
    max_concurrency: int | None
    authoring: Authoring
    attachments: Mapping[str, str]  # the text of each script and nested pipeline, by its path

    def table(self, item: str) -> str:
        return self.items[item].dest_table or item

    def typing_step(self, item: str) -> str:
        """The item's first validate step. Every item has one."""
        return next(id for id, step in self.steps.items() if step.item == item and step.options.sets_types)

    @property
    def is_whole(self) -> bool:
        """False if its graph has been narrowed."""
        return len(self.graph.requires) == len(self.steps)

    @property
    def runs_scripts(self) -> bool:
        return any(step.options.has_script for step in self.steps.values())

    def binding_flaws(self) -> list[Flaw]:
        return binding_flaws(self.steps, self.exporters, self.delivered)

    def _meaning(self, *, leaving_out: set[str]) -> dict[str, Any]:
        meaning = {
            "source": plain(self.source, leaving_out and leaving_out | {"period", "archive"}),
            "items": {name: [plain(item, leaving_out), list(item.columns)] for name, item in self.items.items()},
            "steps": {
                id: plain(step.options, leaving_out) | {"requires": sorted(self.graph.requires.get(id, ()))}
                for id, step in self.steps.items()
            },
        }
        return meaning | ({"attachments": dict(self.attachments)} if self.attachments else {})

    @cached_property
    def id(self) -> str:
        """A hash of what the file means. Comments, layout, key order and spelled-out defaults do not count."""
        rest = {
            "version": VERSION,
            "metadata": plain(self.metadata),
            "targets": self.targets,
            "aspects": [[id, plain(aspect)] for id, aspect in self.aspects.items()],
            "exporters": {id: plain(exporter.options) for id, exporter in self.exporters.items()},
        }
        return _hashed(self._meaning(leaving_out=set()) | rest)

    @cached_property
    def rows_id(self) -> str:
        """The same for what decides the rows that a file yields, wherever they go."""
        return _hashed(self._meaning(leaving_out=_BESIDE_THE_ROWS))


def plain(model: Model, leaving_out: set[str] | None = None) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=leaving_out)


def _hashed(meaning: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:16]


def binding_flaws(
    steps: Mapping[str, Step], exporters: Mapping[str, Exporter], delivered: Mapping[str, Columns]
) -> list[Flaw]:
    flaws = [flaw.under("steps", id) for id, step in steps.items() for flaw in step.options.binding_flaws(step.columns)]
    known = {id: each for id, each in exporters.items() if each.item in delivered}
    return flaws + [
        flaw.under("exporters", id)
        for id, each in known.items()
        for flaw in each.options.binding_flaws(delivered[each.item])
    ]
