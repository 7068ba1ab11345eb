"""`filedge entities`."""

from __future__ import annotations

import click
from msgspec.structs import astuple

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import counted, storable


def _pipelines(choice: options.Choice) -> list[filedge.Pipeline]:
    """The one that is chosen, or else all."""
    return choice.load_all(not (choice.config or choice.pipeline), bind=False)


@click.group(cls=options.ListsByDefault)
def entities() -> None:
    """List, show, merge and retract what rows have asserted. With no command, it lists."""


@entities.command("list")
@click.argument("type", type=storable, required=False)
@options.chooses_pipeline
@options.as_json
def list_entities(choice: options.Choice, type: str | None, as_json: bool) -> None:
    """List the entity types, or the entities of one."""
    found = filedge.entity_keys(_pipelines(choice), type) if type else filedge.entity_types(_pipelines(choice))
    header = ("key", "rows") if type else ("type", "entities")
    emit(found) if as_json else say(table([header, *map(astuple, found)], right=[1]))


@entities.command()
@click.argument("type", type=storable)
@click.argument("key", type=storable)
@options.chooses_pipeline
@options.as_json
def show(choice: options.Choice, type: str, key: str, as_json: bool) -> None:
    """Show all that has been asserted about an entity, and where each assertion came from."""
    found = filedge.entity(_pipelines(choice), type, key)
    if as_json:
        emit(found)
        return
    rows = [
        (
            each.name or "(key)",
            f"→ {each.value_type} {each.value}" if each.value_type else each.value,
            each.pipeline,
            f"{each.file_name}:{each.line}",
            each.definition_id,
        )
        for each in found.assertions
    ]
    say(f"{type} {found.key}\n" + table([("what", "value", "pipeline", "row", "definition"), *rows], indent="  "))


@entities.command()
@click.argument("type", type=storable)
@click.argument("key", type=storable)
@click.argument("into", type=storable)
@options.chooses_pipeline
@options.reason
def merge(choice: options.Choice, type: str, key: str, into: str, reason: str) -> None:
    """Say that KEY is the same entity as INTO. Nothing is merged unless you ask."""
    filedge.merge_entities(_pipelines(choice), type, key, into, reason=reason)
    say(f"{type} {key} is now known as {into}.")


@entities.command()
@click.argument("file", type=storable)
@options.chooses_pipeline
@click.option("--line", type=int, help="Only this row's.")
@options.reason
def retract(choice: options.Choice, file: str, line: int | None, reason: str) -> None:
    """Stop counting what a file of a pipeline has asserted. FILE is its name or its hash."""
    count = filedge.retract_assertions(choice.load(bind=False), file, line=line, reason=reason)
    say(f"Retracted {counted(count, 'assertion')}.")
