"""The entity store. Each function takes the pipeline, or the pipelines, whose `entities` steps write to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from filedge.api.opening import names
from filedge.audit.records import Decision
from filedge.engine.delivery.entity_store import Store
from filedge.engine.operations.entities import Entities
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError
from filedge.results.entities import Entity, EntityKey, EntityType

Pipelines = Pipeline | Sequence[Pipeline]


@contextmanager
def _opened(given: Pipelines) -> Iterator[Entities]:
    pipelines = [given] if isinstance(given, Pipeline) else given
    steps = [step for each in pipelines for step in each.definition.steps.values() if step.effect.asserts]
    placeholders = {getattr(step.options, "store", None) for step in steps} or {None}
    if len(placeholders) > 1:
        raise UsageError("the pipelines use several entity stores", advice="Say whose you mean, with --pipeline.")
    store = Store(placeholder=placeholders.pop())
    if not (pipelines and store.exists(pipelines[0].root)):
        raise UsageError("there is no entity store yet", advice="A run of a pipeline with an entities step creates it.")
    with closing(store.open(pipelines[0].root, [])) as database:
        yield Entities(database)


def entity_types(pipelines: Pipelines) -> list[EntityType]:
    """Each type, with the number of its entities."""
    with _opened(pipelines) as store:
        return [EntityType(*row) for row in store.types()]


def entity_keys(pipelines: Pipelines, type: str) -> list[EntityKey]:
    """The entities of one type."""
    with _opened(pipelines) as store:
        return [EntityKey(*row) for row in store.keys(type)]


def entity(pipelines: Pipelines, type: str, key: str) -> Entity:
    """All that has been asserted about an entity, and where each assertion came from."""
    with _opened(pipelines) as store:
        return Entity(type, store.known_as(type, key), store.assertions(type, key))


def merge_entities(pipelines: Pipelines, type: str, key: str, into: str, *, reason: str) -> None:
    """Say that `key` is the same entity as `into`."""
    with _opened(pipelines) as store:
        store.merge(type, key, into, Decision.by_user(reason))


def retract_assertions(pipeline: Pipeline, file: PathLike, *, reason: str, line: int | None = None) -> int:
    """Stop counting what a file, or one line of it, has asserted. Returns how many assertions that was."""
    with _opened(pipeline) as store:
        return store.retract(pipeline.id, names(file)[0], line, Decision.by_user(reason))
