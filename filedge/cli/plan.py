"""The commands that show the graph: `plan`, `inspect` and `graph`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import counted
from filedge.results import (
    Plan,
    PlannedStep,
)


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


@click.command()
@options.chooses_pipeline
@options.narrowing
@click.option("--aspects", is_flag=True, help="Also show what wraps each step, in the order in which it runs.")
@options.as_json
def plan(choice: options.Choice, aspects: bool, as_json: bool, **narrowing: Any) -> None:
    """Show the steps in their waves, and why each runs or not. The steps of a wave run at the same time.

    \b
    filedge plan --pipeline orders --target checks
    """
    found = filedge.plan(choice.load(), **narrowing)
    if as_json:
        emit(found)
        return
    steps, waves = counted(sum(map(len, found.waves)), "step"), counted(len(found.waves), "wave")
    say(f"{found.pipeline}: {steps} in {waves}, at most {found.widest} at once.\n")
    say(table(list(_rows(found))))
    if aspects:
        say("\nAspects:" if found.aspects else "\nNo aspect is enabled.")
        for id, chain in found.aspects.items():
            call = "".join(f"{each}(" for each in chain.around) + id + ")" * len(chain.around)
            say("  " + " → ".join([*chain.before_step, f"[{call}]", *chain.after_step]))


def _why(plan: Plan, step: PlannedStep) -> Iterator[str]:
    running = {id for wave in plan.waves for id in wave}
    if requires := [id for id in step.requires if id in running]:
        yield f"after {', '.join(requires)}"
    if step.added:
        yield "added, as the item declares no validate"
    if plan.narrowed:
        yield step.why


def _rows(plan: Plan) -> Iterator[tuple[str, str, str]]:
    steps = {step.id: step for step in plan.steps}
    for number, wave in enumerate(plan.waves, 1):
        yield from ((f"wave {number}" if id == wave[0] else "", id, "; ".join(_why(plan, steps[id]))) for id in wave)
    yield from (("left out", step.id, step.why) for step in plan.steps if not step.selected)
    for at, (id, last) in enumerate(plan.last_steps.items()):
        if plan.narrowed:
            yield "left out", id, "a narrowed run delivers nothing"
        else:
            yield "" if at else "deliver", id, f"after {', '.join(last)}"


@click.command()
@options.chooses_pipeline
@options.as_json
def proto(choice: options.Choice, as_json: bool) -> None:
    """Print the gRPC definitions of the services that an `observe` aspect calls.

    \b
    filedge proto --pipeline orders > orders.proto
    """
    text = filedge.proto(choice.load(bind=False))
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
    found = [filedge.inspect(pipeline, **filters) for pipeline in choice.load_all(every)]
    if as_json:
        emit({"pipelines": found} if every else found[0])
        return
    for each in found:
        if each.steps or not every:
            say(f"{each.pipeline} (definition {each.definition_id}) {each.summary}".rstrip())
            rows = [(step.id, step.summary) for step in each.steps]
            rows += [(f"target {name}", ", ".join(ids)) for name, ids in each.targets.items()]
            say(table(rows, indent="  ") + "\n" * bool(rows))
    if not any(each.steps for each in found):
        say("No step matches. A pipeline's own metadata does not pass to its steps.")


@click.command()
@options.chooses_pipeline
@_filters
@click.option("--metadata", is_flag=True, help="Put each step's metadata in its label.")
@options.as_json
def graph(choice: options.Choice, every: bool, as_json: bool, **given: Any) -> None:
    """Print the steps as a Mermaid flowchart.

    \b
    filedge graph --pipeline orders --metadata
    """
    text = filedge.graph(choice.load_all(every) if every else choice.load(), **given)
    emit({"mermaid": text}) if as_json else say(text)
