"""What a pipeline would do, going by its definition alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, astuple

from filedge.aspects import wire_format
from filedge.definition.aspects import chains
from filedge.definition.discovery import Query, choose, query_steps
from filedge.definition.mermaid import to_mermaid, workspace_mermaid
from filedge.definition.metadata import Metadata
from filedge.definition.pipeline import Definition
from filedge.definition.schema import json_schema
from filedge.engine.kinds import KINDS
from filedge.engine.pipeline import Pipeline
from filedge.results.workspace import AspectChain, Inspection, Plan, PlannedStep, StepInfo


def _metadata(metadata: Metadata | None) -> tuple[dict[str, Any], str]:
    return (metadata.model_dump(mode="json", exclude_defaults=True), metadata.described) if metadata else ({}, "")


def _step(definition: Definition, id: str) -> StepInfo:
    step = definition.steps[id]
    return StepInfo(id, step.item, definition.graph.requires[id], step.implicit, *_metadata(step.options.metadata))


def plan(pipeline: Pipeline, *, targets: Sequence[str] = (), steps: Sequence[str] = ()) -> Plan:
    """The steps in their waves, why each runs or not, and the aspects that wrap it."""
    definition, narrowed = pipeline.definition, bool(targets or steps)
    graph, chosen = pipeline.plan(targets, steps), choose(definition, targets, steps)

    def last_steps(item: str) -> Sequence[str]:
        return graph.last(id for id in graph.order if definition.steps[id].item == item)

    return Plan(
        pipeline=pipeline.id,
        definition_id=definition.id,
        narrowed=narrowed,
        waves=graph.waves,
        widest=max(map(len, graph.waves), default=0),
        steps=[PlannedStep(**asdict(_step(definition, id)), **asdict(each)) for id, each in chosen.items()],
        aspects={id: AspectChain(*astuple(chain)) for id, chain in chains(definition).items() if id in graph.requires},
        exporters=[] if narrowed else list(definition.exporters),
        last_steps={id: last_steps(exporter.item) for id, exporter in definition.exporters.items()},
    )


def inspect(
    pipeline: Pipeline, *, tags: Sequence[str] = (), owner: str | None = None, domain: str | None = None
) -> Inspection:
    """The steps whose metadata fits every filter."""
    definition = pipeline.definition
    ids = [step.id for step in query_steps(definition, Query(tags, owner, domain))]
    steps = [_step(definition, id) for id in ids]
    return Inspection(pipeline.id, definition.id, *_metadata(definition.metadata), definition.targets, ids, steps)


def graph(
    pipelines: Pipeline | Sequence[Pipeline],
    *,
    tags: Sequence[str] = (),
    owner: str | None = None,
    domain: str | None = None,
    metadata: bool = False,
) -> str:
    """The steps of one pipeline, or of several, as a Mermaid flowchart."""
    query = Query(tags, owner, domain)
    if isinstance(pipelines, Pipeline):
        return to_mermaid(pipelines.definition, query, metadata=metadata)
    return workspace_mermaid({each.id: each.definition for each in pipelines}, query, metadata=metadata)


def proto(pipeline: Pipeline) -> str:
    """The gRPC definitions of the services that an `observe` aspect calls."""
    return wire_format.proto(pipeline.definition)


def schema() -> dict[str, Any]:
    """The JSON Schema of pipeline.yaml."""
    return json_schema(KINDS)
