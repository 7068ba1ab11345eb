"""What the commands that read or write a workspace's YAML files give."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from filedge.errors import Problem


class StepInfo(Struct, frozen=True):
    id: str
    item: str
    requires: Sequence[str]
    added: bool  # by the plan, since its item declares no validate
    metadata: Mapping[str, Any]
    summary: str  # the metadata in a line


class PlannedStep(StepInfo, frozen=True):
    selected: bool
    why: str


class AspectChain(Struct, frozen=True):
    """Aspect ids, in the order in which they run."""

    before_step: Sequence[str]
    around: Sequence[str]
    after_step: Sequence[str]


class Plan(Struct, frozen=True):
    pipeline: str
    definition_id: str
    narrowed: bool  # to some steps, so that nothing is delivered
    waves: Sequence[Sequence[str]]
    widest: int
    steps: Sequence[PlannedStep]
    aspects: Mapping[str, AspectChain]  # by step
    exporters: Sequence[str]  # those that would deliver
    last_steps: Mapping[str, Sequence[str]]  # by every exporter, the steps that it comes after


class Inspection(Struct, frozen=True):
    pipeline: str
    definition_id: str
    metadata: Mapping[str, Any]
    summary: str
    targets: Mapping[str, Sequence[str]]
    step_ids: Sequence[str]
    steps: Sequence[StepInfo]


class Change(Struct, frozen=True):
    text: str
    risk: str | None = None


class PipelineDiff(Struct, frozen=True):
    pipeline: str
    changes: Sequence[Change]


class SampleDifference(Struct, frozen=True):
    text: str
    examples: Sequence[str]


class Diff(Struct, frozen=True):
    pipelines: Sequence[PipelineDiff]  # those that have changed
    sample: Sequence[SampleDifference] | None


class WorkspaceCheck(Struct, frozen=True):
    ok: bool
    problems: Sequence[Problem]
    fixed: Sequence[str]  # the runbooks that were written again


class InferredColumn(Struct, frozen=True):
    item: str
    name: str
    type: str
    described: str  # with its precision and scale
    confidence: str
    evidence: str


class Authored(Struct, frozen=True):
    pipeline: str
    written: Sequence[str]
    created: Sequence[str]  # those of them that are new
    columns: Sequence[InferredColumn]
    unique: Mapping[str, str]  # by item, a column that could be the key for dedupe
    notes: Sequence[str]
    next_commands: Sequence[str]
