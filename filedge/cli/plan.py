"""The commands that show the graph: `plan`, `inspect` and `graph`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import counted

if TYPE_CHECKING:
    from filedge.definition.pipeline import Definition


def _filters(command: options.Command) -> options.Command:
    for option in (
        click.option("--all", "every", is_flag=True, help="Search every registered pipeline."),
        click.option("--domain", metavar="NAME", help="Only steps of this domain."),
        click.option("--owner", metavar="NAME", help="Only steps with this owner."),
        click.option(
            "--tag", "tags", metavar="TAG", multiple=True, help="Only steps with this tag. Repeat to need several."
        ),
    ):
        command = option(command)
    return command


def _step(definition: Definition, id: str) -> dict[str, Any]:
    step = definition.steps[id]
    metadata = step.options.metadata.model_dump(mode="json", exclude_defaults=True) if step.options.metadata else {}
    return {
        "id": id,
        "item": step.item,
        "requires": definition.graph.requires[id],
        "added": step.implicit,
        "metadata": metadata,
    }


@click.command()
@options.chooses_pipeline
@options.narrowing
@click.option("--aspects", is_flag=True, help="Also show what wraps each step, in the order in which it runs.")
@options.as_json
def plan(
    choice: options.Choice, targets: tuple[str, ...], steps: tuple[str, ...], aspects: bool, as_json: bool
) -> None:
    """Show the steps in their waves, and why each runs or not. The steps of a wave run at the same time.

    \b
    filedge plan --pipeline orders --target checks
    """
    from filedge.definition.aspects import chains
    from filedge.definition.discovery import choose

    pipeline = choice.load()
    definition, chosen = pipeline.definition, choose(pipeline.definition, targets, steps)
    graph, narrowed = definition.graph.sliced(id for id in chosen if chosen[id].selected), bool(targets or steps)
    widest = max(map(len, graph.waves), default=0)
    wrapped = {id: chain for id, chain in chains(definition).items() if id in graph.requires} if aspects else {}
    if as_json:
        own: dict[str, Any] = {
            "pipeline": pipeline.id,
            "definition_id": definition.id,
            "waves": graph.waves,
            "widest": widest,
        }
        if aspects:
            own["aspects"] = {id: asdict(chain) for id, chain in wrapped.items()}
        listed = [_step(definition, id) | asdict(each) for id, each in chosen.items()]
        emit({**own, "steps": listed, "exporters": [] if narrowed else list(definition.exporters)})
        return
    say(
        f"{pipeline.id}: {counted(len(graph.order), 'step')} in {counted(len(graph.waves), 'wave')}, "
        f"at most {widest} at once.\n"
    )
    rows = []
    for number, wave in enumerate(graph.waves, 1):
        for id in wave:
            why = [f"after {', '.join(graph.requires[id])}"] if graph.requires[id] else []
            if definition.steps[id].implicit:
                why.append("added, as the item declares no validate")
            if narrowed:
                why.append(chosen[id].why)
            rows.append((f"wave {number}" if id == wave[0] else "", id, "; ".join(why)))
    rows += [("left out", id, each.why) for id, each in chosen.items() if not each.selected]
    for at, (id, exporter) in enumerate(definition.exporters.items()):
        last = graph.last(each for each in graph.order if definition.steps[each].item == exporter.item)
        rows.append(
            ("left out", id, "a narrowed run delivers nothing")
            if narrowed
            else ("" if at else "deliver", id, f"after {', '.join(last)}")
        )
    say(table(rows))
    if aspects:
        say("\nAspects:" if wrapped else "\nNo aspect is enabled.")
    for id, chain in wrapped.items():
        call = "".join(f"{each}(" for each in chain.around) + id + ")" * len(chain.around)
        say("  " + " → ".join([*chain.before_step, f"[{call}]", *chain.after_step]))


@click.command()
@options.chooses_pipeline
@options.as_json
def proto(choice: options.Choice, as_json: bool) -> None:
    """Print the gRPC definitions of the services that an `observe` aspect calls.

    \b
    filedge proto --pipeline orders > orders.proto
    """
    from filedge.aspects import wire_format

    text = wire_format.proto(choice.load(bind=False).definition)
    emit({"proto": text}) if as_json else say(text)


@click.command()
@options.chooses_pipeline
@_filters
@options.as_json
def inspect(choice: options.Choice, every: bool, as_json: bool, **filters: Any) -> None:
    """List steps with their metadata. Filters are exact, and all must hold.

    \b
    filedge inspect --all --tag sensitive --owner risk
    """
    from filedge.definition.discovery import Query, query_steps

    reports = []
    for pipeline in choice.load_all(every):
        definition, found = pipeline.definition, query_steps(pipeline.definition, Query(**filters))
        reports.append(
            {
                "pipeline": pipeline.id,
                "definition_id": definition.id,
                "metadata": definition.metadata.model_dump(mode="json", exclude_defaults=True),
                "targets": definition.targets,
                "step_ids": [step.id for step in found],
                "steps": [_step(definition, step.id) for step in found],
            }
        )
        if not as_json and (found or not every):
            say(f"{pipeline.id} (definition {definition.id}) {definition.metadata.described}".rstrip())
            rows = [(step.id, step.options.metadata.described if step.options.metadata else "") for step in found]
            rows += [(f"target {name}", ", ".join(ids)) for name, ids in definition.targets.items()]
            say(table(rows, indent="  ") + "\n" * bool(rows))
    if as_json:
        emit({"pipelines": reports} if every else reports[0])
    elif not any(report["step_ids"] for report in reports):
        say("No step matches. A pipeline's own metadata does not pass to its steps.")


@click.command()
@options.chooses_pipeline
@_filters
@click.option("--metadata", is_flag=True, help="Put each step's metadata in its label.")
@options.as_json
def graph(choice: options.Choice, every: bool, metadata: bool, as_json: bool, **filters: Any) -> None:
    """Print the steps as a Mermaid flowchart.

    \b
    filedge graph --pipeline orders --metadata
    """
    from filedge.definition.discovery import Query
    from filedge.definition.mermaid import to_mermaid, workspace_mermaid

    definitions, query = {each.id: each.definition for each in choice.load_all(every)}, Query(**filters)
    text = (
        workspace_mermaid(definitions, query, metadata=metadata)
        if every
        else to_mermaid(next(iter(definitions.values())), query, metadata=metadata)
    )
    if as_json:
        emit({"mermaid": text})
    else:
        say(text)
