"""The commands for reviewers, CI and editors: `diff`, `check` and `schema`."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say
from filedge.errors import UsageError, counted

if TYPE_CHECKING:
    from filedge.review.revisions import Revised
    from filedge.review.sample_diff import Difference


@click.command()
@click.argument("revision", default="HEAD", metavar="[REV]")
@options.chooses_pipeline
@click.option(
    "--sample", type=click.Path(), metavar="FILE", help="Also run both definitions on this file, and compare."
)
@click.option("--run-scripts", is_flag=True, help="Let --sample run the scripts of both definitions.")
@click.option("--markdown", is_flag=True, help="Write it for a pull request.")
@options.as_json
def diff(
    choice: options.Choice, revision: str, sample: str | None, run_scripts: bool, markdown: bool, as_json: bool
) -> None:
    """Say what has changed in each pipeline since a git revision, and what is risky.

    \b
    filedge diff origin/main --markdown
    filedge diff --pipeline orders --sample orders.csv
    """
    from filedge.authoring.runbook import code
    from filedge.review.revisions import revised

    root, only = choice.scope()
    found = [each for each in revised(root, revision, only) if each.changes]
    if sample and len(found) > 1:
        raise UsageError(
            f"{len(found)} pipelines have changed", advice="Say with --pipeline which one the sample is for."
        )
    outcomes = _outcomes(found[0], sample, run_scripts) if sample and found else None
    if as_json:
        pipelines = [{"pipeline": each.id, "changes": list(map(asdict, each.changes))} for each in found]
        emit({"pipelines": pipelines, "sample": outcomes and list(map(asdict, outcomes))})
        return
    for each in found:
        risky = sum(bool(change.risk) for change in each.changes)
        counts = f"{counted(len(each.changes), 'change')}, {risky} risky"
        say(f"### {code(each.id)}: {counts}\n" if markdown else f"{each.id}: {counts}")
        for change in sorted(each.changes, key=lambda change: not change.risk):
            if markdown:
                say(f"- {code(change.text)}" + (f" **Risky:** {change.risk}." if change.risk else ""))
            else:
                say(
                    f"  {'!' if change.risk else '·'} {change.text}"
                    + (f"\n      risky: {change.risk}" if change.risk else "")
                )
        say()
    if outcomes is not None:
        say("On the sample:" + ("\n" * markdown if outcomes else " every row and value comes out the same."))
        for outcome in outcomes:
            say(f"- {code(outcome.text)}" if markdown else f"  {outcome.text}")
            for example in outcome.examples:
                say(f"  - {code(example)}" if markdown else f"      {example}")
    if not found:
        say(f"No pipeline means anything other than it did at {revision}.")


def _outcomes(revised: Revised, sample: str, run_scripts: bool) -> list[Difference]:
    from filedge.review.sample_diff import differences

    if not revised.old or not revised.new:
        raise UsageError(f"{revised.id} does not have two definitions to run the sample under")
    if (revised.old.runs_scripts or revised.new.runs_scripts) and not run_scripts:
        raise UsageError(
            f"{revised.id} has scripts, which --sample would run here", advice="Read them, then pass --run-scripts."
        )
    return list(differences(revised.old, revised.new, sample))


@click.command()
@options.chooses_pipeline
@click.option("--fix", is_flag=True, help="Bring runbooks up to date.")
@options.as_json
def check(choice: options.Choice, fix: bool, as_json: bool) -> None:
    """Check the whole workspace, for CI: registry, configs, runbooks, and no secrets. Exits 2 on a problem.

    \b
    filedge check --fix
    """
    from filedge.authoring.check_workspace import check_workspace

    fixed: list[str] = []
    problems = sorted(set(check_workspace(*choice.scope(), fixed if fix else None)))
    if as_json:
        emit({"ok": not problems, "problems": list(map(asdict, problems)), "fixed": fixed})
    else:
        outcome = list(map(str, problems)) or ["The workspace is in order."]
        say("\n".join([*(f"Updated {path}" for path in fixed), *outcome]))
    sys.exit(2 if problems else 0)


@click.command()
def schema() -> None:
    """Print the JSON Schema of pipeline.yaml, for completion in editors.

    \b
    filedge schema > pipeline.schema.json
    """
    from filedge.definition.schema import json_schema
    from filedge.engine.kinds import KINDS

    print(json.dumps(json_schema(KINDS), indent=2))
