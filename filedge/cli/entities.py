"""`filedge entities`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import UsageError, counted, storable

if TYPE_CHECKING:
    from filedge.engine.operations.entities import Entities


@contextmanager
def _store(choice: options.Choice) -> Iterator[Entities]:
    """The one store that the chosen pipeline, or else the workspace's, assert into."""
    from filedge.engine.delivery.entity_store import Store
    from filedge.engine.operations.entities import Entities

    pipelines = choice.load_all(not (choice.config or choice.pipeline), bind=False)
    steps = [step for each in pipelines for step in each.definition.steps.values() if step.effect.asserts]
    placeholders = {getattr(step.options, "store", None) for step in steps} or {None}
    if len(placeholders) > 1:
        raise UsageError("the pipelines use several entity stores", advice="Say whose you mean, with --pipeline.")
    root, store = choice.scope()[0], Store(placeholder=placeholders.pop())
    if not store.exists(root):
        raise UsageError("there is no entity store yet", advice="A run of a pipeline with an entities step creates it.")
    with closing(store.open(root, [])) as database:
        yield Entities(database)


@click.group(cls=options.ListsByDefault)
def entities() -> None:
    """List, show, merge and retract what rows have asserted. With no command, it lists."""


@entities.command("list")
@click.argument("type", type=storable, required=False)
@options.chooses_pipeline
@options.as_json
def list_entities(choice: options.Choice, type: str | None, as_json: bool) -> None:
    """List the entity types, or the entities of one."""
    with _store(choice) as store:
        header, rows = (("key", "rows"), store.keys(type)) if type else (("type", "entities"), store.types())
    if as_json:
        emit([dict(zip(header, row, strict=True)) for row in rows])
    else:
        say(table([header, *rows], right=[1]))


@entities.command()
@click.argument("type", type=storable)
@click.argument("key", type=storable)
@options.chooses_pipeline
@options.as_json
def show(choice: options.Choice, type: str, key: str, as_json: bool) -> None:
    """Show all that has been asserted about an entity, and where each assertion came from."""
    with _store(choice) as store:
        key, found = store.known_as(type, key), store.assertions(type, key)
    if as_json:
        emit({"type": type, "key": key, "assertions": list(map(asdict, found))})
        return
    rows = [
        (
            each.name or "(key)",
            f"→ {each.value_type} {each.value}" if each.value_type else each.value,
            each.pipeline,
            f"{each.file_name}:{each.line}",
            each.definition_id,
        )
        for each in found
    ]
    say(f"{type} {key}\n" + table([("what", "value", "pipeline", "row", "definition"), *rows], indent="  "))


@entities.command()
@click.argument("type", type=storable)
@click.argument("key", type=storable)
@click.argument("into", type=storable)
@options.chooses_pipeline
@options.reason
def merge(choice: options.Choice, type: str, key: str, into: str, reason: str) -> None:
    """Say that KEY is the same entity as INTO. Nothing is merged unless you ask."""
    from filedge.audit.records import who

    with _store(choice) as store:
        store.merge(type, key, into, who(), reason)
    say(f"{type} {key} is now known as {into}.")


@entities.command()
@click.argument("file", type=storable)
@options.chooses_pipeline
@click.option("--line", type=int, help="Only this row's.")
@options.reason
def retract(choice: options.Choice, file: str, line: int | None, reason: str) -> None:
    """Stop counting what a file of a pipeline has asserted. FILE is its name or its hash."""
    from filedge.audit.records import who

    with _store(choice) as store:
        count = store.retract(choice.load(bind=False).id, file, line, who(), reason)
    say(f"Retracted {counted(count, 'assertion')}.")
