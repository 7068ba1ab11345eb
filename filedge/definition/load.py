"""Check a pipeline.yaml, section by section, and report all that is wrong at once."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from filedge.definition.deliveries import PeriodRule
from filedge.definition.graph import Graph
from filedge.definition.items import TIMES, Item
from filedge.definition.metadata import Metadata
from filedge.definition.model import MayBeEmpty, Model, Name, Names, build
from filedge.definition.options import (
    AspectOptions,
    Authoring,
    Context,
    Fallible,
    Kinds,
    SourceOptions,
    StepOptions,
    unknown_columns,
)
from filedge.definition.pipeline import VERSION, Definition, Exporter, binding_flaws
from filedge.definition.planning import Plan, item_of, plan
from filedge.definition.yaml.document import Document, Flaw, Key, parse_document, read_text
from filedge.errors import DefinitionError, UsageError, quoted, suggestion

MAX_NESTING = 8
Read = Callable[[str], str]
M = TypeVar("M", bound=Model)
F = TypeVar("F", bound=Fallible)
Section = Annotated[dict[Name, Any], MayBeEmpty]


class Outline(Model):
    """The top level of pipeline.yaml."""

    version: int
    """The version of this file's format."""
    metadata: Annotated[Metadata, MayBeEmpty] = Field(default_factory=Metadata)
    """Owner, domain, tags and annotations."""
    source: Section
    """The format of the files, and which of them to load."""
    items: Section
    """The record types that a file yields."""
    steps: Section = Field(default_factory=dict)
    """The step graph. An id is `<kind>.<name>`."""
    targets: Annotated[dict[Name, Names], MayBeEmpty] = Field(default_factory=dict)
    """Named sets of steps."""
    aspects: Section = Field(default_factory=dict)
    """Observers of steps. An id is `<kind>.<name>`."""
    exporters: Section
    """The destinations. An id is `<format>.<item>`."""
    max_concurrency: Annotated[int, Field(ge=1, le=256)] | None = None
    """How many steps may run at once. 1 is sequential. Default: as many as are ready."""
    authoring: Annotated[Authoring, MayBeEmpty] = Field(default_factory=Authoring)
    """The sample, and the confidence tiers that were accepted."""


def version_flaws(data: Any, version: int) -> Iterator[Flaw]:
    found = data.get("version") if isinstance(data, dict) else None
    if type(found) is int and found != version:
        yield Flaw(
            ("version",), f"this release reads version {version}, not {found}", advice="A later release may read it."
        )


def load_definition(
    document: Document,
    kinds: Kinds,
    root: Path,
    *,
    bind: bool = True,
    read: Read | None = None,
    inside: Sequence[str] = (),
) -> Definition:
    """Without `bind`, the checks that need DuckDB are left to `Definition.binding_flaws`.

    `read` gives the scripts and pipelines that steps refer to, if not from the disk. `inside` has the paths of the
    pipelines that this one is nested in.
    """
    document.refuse(version_flaws(document.data, VERSION))
    flaws: list[Flaw] = []
    definition = examine(document, kinds, root, flaws, bind=bind, read=read, inside=inside)
    document.refuse(flaws)
    assert definition
    return definition


def _context(
    kinds: Kinds, root: Path, read: Read | None, inside: Sequence[str], attachments: dict[str, str]
) -> Context:
    """It adds the text of each file that it reads to `attachments`."""

    def attach(path: str) -> str:
        attachments[path] = read(path) if read else read_text(root / path, path)
        return attachments[path]

    def load(path: str) -> Definition:
        if (own := os.path.normpath(root / path)) in inside or len(inside) >= MAX_NESTING:
            raise UsageError(f"{path} runs itself, or pipelines are nested deeper than the limit of {MAX_NESTING}")
        return load_definition(
            parse_document(attach(path), path), kinds, root, bind=False, read=attach, inside=[*inside, own]
        )

    return Context(root, attach, load)


def _resolved(section: str, declared: Mapping[str, F], context: Context, flaws: list[Flaw]) -> dict[str, F]:
    resolved = {}
    for id, options in declared.items():
        try:
            resolved[id] = options.resolved(context)
        except DefinitionError as error:
            for each in error.problems:
                cause = f"{each.path}:{each.line}:{each.column}: {each.cause}"
                flaws.append(Flaw((section, id), cause, advice=each.advice))
        except UsageError as error:
            flaws.append(Flaw((section, id), error.summary, advice=error.advice))
    return resolved


def examine(
    document: Document,
    kinds: Kinds,
    root: Path,
    flaws: list[Flaw],
    *,
    bind: bool,
    read: Read | None = None,
    inside: Sequence[str] = (),
) -> Definition | None:
    """The definition, or None with all that is wrong added to `flaws`."""
    outline = build(Outline, document.data, (), flaws)

    def section(name: str) -> dict[str, Any]:
        found = document.data.get(name) if isinstance(document.data, dict) else None
        return found if isinstance(found, dict) else {}

    source = _source(section("source"), kinds, flaws)
    items = _items(section("items"), source, flaws)
    flaws.extend(_period_flaws(source, items))
    attachments: dict[str, str] = {}
    context = _context(kinds, root, read, inside, attachments)
    steps = _resolved("steps", _kinded("step", section("steps"), kinds.steps, flaws), context, flaws)
    aspects = _resolved("aspects", _kinded("aspect", section("aspects"), kinds.aspects, flaws), context, flaws)
    exporters = {
        id: Exporter(id, item_of(id, options.item), options)
        for id, options in _kinded("exporter", section("exporters"), kinds.exporters, flaws).items()
    }
    for name, users in (("steps", steps), ("exporters", {id: each.options for id, each in exporters.items()})):
        for id, options in users.items():
            key = (name, id, "item") if options.item else (name, id)
            flaws.extend(_unknown("item", [(key, item_of(id, options.item))], section("items"), not options.item))
    flaws.extend(_delivery_flaws(section("items"), items, section("exporters"), exporters, root))

    flaws.extend(_nesting_flaws(exporters, aspects, root))

    planned = plan(items, _plannable(steps, section("steps"), items, flaws), kinds.steps["validate"](), flaws)
    targets = outline.targets if outline else {}
    named = [(("targets", name, at), id) for name, ids in targets.items() for at, id in enumerate(ids)]
    flaws.extend(_unknown("step", named, [*section("steps"), *planned.steps]))
    flaws.extend(_aspect_flaws(aspects, [*section("steps"), *planned.steps]))
    if not any(flaw.key[:1] == ("steps",) for flaw in flaws):  # else the columns are not known
        flaws.extend(_exporter_flaws(exporters, items, planned, source))
    if bind or flaws:
        flaws.extend(binding_flaws(planned.steps, exporters, planned.delivered))
    if outline:
        flaws.extend(Flaw((name,), f"{name} must not be empty.") for name in ("source", "items") if not section(name))
    if flaws or not outline or not source:
        return None
    return Definition(
        document=document,
        metadata=outline.metadata,
        source=source,
        items=items,
        graph=planned.graph,
        steps=planned.steps,
        targets=targets,
        aspects=aspects,
        exporters=exporters,
        delivered=planned.delivered,
        max_concurrency=outline.max_concurrency,
        authoring=outline.authoring,
        attachments=attachments,
    )


def _unknown(what: str, named: Iterable[tuple[Key, str]], valid: Iterable[str], at_name: bool = False) -> list[Flaw]:
    known = dict.fromkeys(valid)
    return [
        Flaw(key, f"there is no {what} {quoted(name)}", at_name, advice=suggestion(name, known))
        for key, name in named
        if name not in known
    ]


def _source(data: Mapping[str, Any], kinds: Kinds, flaws: list[Flaw]) -> SourceOptions | None:
    format = str(data.get("format") or "").lower()
    if format in kinds.sources:
        return build(kinds.sources[format], data, ("source",), flaws)
    if data:
        said = f"there is no format {quoted(format)}." if format else '"format" is missing.'
        flaws.append(Flaw(("source", "format"), said, advice=suggestion(format, kinds.sources)))
    return None


def _period_flaws(source: SourceOptions | None, items: Mapping[str, Item]) -> Iterator[Flaw]:
    if source and isinstance(source.period, PeriodRule) and (name := source.period.column) and items:
        key, columns = (
            ("source", "period", "column"),
            {k: v for each in items.values() for k, v in each.columns.items()},
        )
        yield from unknown_columns([(key, name)], columns)
        if any(each.columns[name].type not in (*TIMES, "integer") for each in items.values() if name in each.columns):
            yield Flaw(key, f"{name} must be a date, a time or an integer, to give a period.")


def _items(data: Mapping[str, Any], source: SourceOptions | None, flaws: list[Flaw]) -> dict[str, Item]:
    items = {}
    for name, raw in data.items():
        before = len(flaws)
        if item := build(Item, raw, ("items", name), flaws):
            items[name] = item
            # What follows from a key that was already refused would only be noise.
            refused = {flaw.key[:4] for flaw in flaws[before:]}
            found = [flaw.under("items", name) for flaw in (*item.flaws(), *(source.flaws(item) if source else ()))]
            flaws.extend(flaw for flaw in found if flaw.key[:4] not in refused)
    return items


def _kinded(what: str, data: Mapping[str, Any], models: Mapping[str, type[M]], flaws: list[Flaw]) -> dict[str, M]:
    built = {}
    for id, raw in data.items():
        key, kind = (f"{what}s", id), id.partition(".")[0]
        if not re.fullmatch(r"[^.]+\.\S.*", id):
            hint = " There are no plugins here: a step is the unit of extension." if kind == "plugin" else ""
            flaws.append(Flaw(key, f"{quoted(id)} is no {what} id", advice=f"Write <kind>.<name>.{hint}", at_name=True))
        elif kind not in models:
            flaws.extend(_unknown(f"{what} kind", [(key, kind)], models, at_name=True))
        elif options := build(models[kind], raw, key, flaws):
            built[id] = options
    return built


def _plannable(
    steps: Mapping[str, StepOptions], written: Mapping[str, Any], items: Mapping[str, Item], flaws: list[Flaw]
) -> dict[str, StepOptions]:
    """Report unknown steps and cycles, and return the steps of the items that have neither."""
    named = [(("steps", id, "requires", at), need) for id in steps for at, need in enumerate(steps[id].requires)]
    flaws.extend(_unknown("step", named, written))
    graph = Graph({id: tuple(need for need in step.requires if need in steps) for id, step in steps.items()})
    broken = {item_of(id, None) for id in written if id not in steps}
    for cycle in graph.cycles():
        flaws.append(Flaw(("steps", cycle[0], "requires"), f"these steps require each other: {' -> '.join(cycle)}."))
        broken.update(item_of(id, steps[id].item) for id in cycle)
    usable = {id: step for id, step in steps.items() if item_of(id, step.item) in items.keys() - broken}
    while loose := {
        item_of(id, step.item) for id, step in usable.items() if any(n not in usable for n in step.requires)
    }:
        usable = {id: step for id, step in usable.items() if item_of(id, step.item) not in loose}
    return usable


def _aspect_flaws(aspects: Mapping[str, AspectOptions], steps: list[str]) -> Iterator[Flaw]:
    for id, aspect in aspects.items():
        key = ("aspects", id, "target_steps")
        yield from _unknown("step", [((*key, at), step) for at, step in enumerate(aspect.target_steps)], steps)
        if bool(aspect.target_steps) != (aspect.scope == "steps"):
            yield Flaw(key, "`scope: steps` and `target_steps` go together.", at_name=True)
        yield from (flaw.under("aspects", id) for flaw in aspect.flaws())


def _nesting_flaws(
    exporters: Mapping[str, Exporter], aspects: Mapping[str, AspectOptions], root: Path
) -> Iterator[Flaw]:
    """Whoever reads an exporter's folder would take what else is in it for its rows."""
    folders = {
        ("exporters", id): each.options.location(root) for id, each in exporters.items() if not each.options.holds_many
    }
    inner = {**folders, **{("aspects", id): f"{each.location(root)}/" for id, each in aspects.items()}}
    for (_, outer), folder in folders.items():
        for key in (key for key, location in inner.items() if location.startswith((f"{folder}/", folder + os.sep))):
            yield Flaw(key, f"{key[1]} would write inside the folder of {outer}", advice="Give it one of its own.")


def _exporter_flaws(
    exporters: Mapping[str, Exporter], items: Mapping[str, Item], planned: Plan, source: SourceOptions | None
) -> Iterator[Flaw]:
    for id, exporter in exporters.items():
        if exporter.item not in items:
            continue
        options, table = exporter.options, items[exporter.item].dest_table or exporter.item
        yield from (flaw.under("exporters", id) for flaw in options.flaws(table, planned.delivered[exporter.item]))
        if source and source.on_resend == "supersede" and not options.retracts:
            yield Flaw(("source", "on_resend"), f"{id} cannot take a file's rows back, so no file can supersede one.")
        if options.replaces:
            for step in planned.steps.values():
                if step.item == exporter.item and step.effect.remembers:
                    cause = f"{step.id} drops the rows that earlier files had, and replace would then lose them"
                    yield Flaw(("exporters", id, "mode"), cause, advice="Give that dedupe `within: file`.")


def _delivery_flaws(
    names: Iterable[str],
    items: Mapping[str, Item],
    written: Mapping[str, Any],
    exporters: Mapping[str, Exporter],
    root: Path,
) -> Iterator[Flaw]:
    served = {exporters[id].item if id in exporters else item_of(id, None) for id in written}
    for name in names:
        if name not in served:
            advice = f"Add one under exporters, such as duckdb.{name}."
            yield Flaw(("items", name), f"no exporter delivers {quoted(name)}", at_name=True, advice=advice)
    taken: dict[tuple[str, str], str] = {}
    places: dict[str, Exporter] = {}
    for id, exporter in exporters.items():
        if exporter.item in items:
            table, location = items[exporter.item].dest_table or exporter.item, exporter.options.location(root)
            place = (location, table.casefold() if exporter.options.holds_many else "")
            other, neighbour = taken.setdefault(place, id), places.setdefault(location, exporter)
            if other != id or type(neighbour.options) is not type(exporter.options):
                other = neighbour.id if other == id else other
                yield Flaw(
                    ("exporters", id), f"{other} already delivers there", advice=f"Give {id} a place of its own."
                )
