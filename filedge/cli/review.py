"""The commands for reviewers, CI and editors: `diff`, `check` and `schema`."""

from __future__ import annotations

import json
import sys
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say
from filedge.review.diff_wording import as_markdown, as_text


@click.command()
@click.argument("revision", default="HEAD", metavar="[REV]")
@options.chooses_pipeline
@click.option(
    "--sample", type=click.Path(), metavar="FILE", help="Also run both definitions on this file, and compare."
)
@click.option("--run-scripts", is_flag=True, help="Let --sample run the scripts of both definitions.")
@click.option("--markdown", is_flag=True, help="Write it for a pull request.")
@options.as_json
def diff(choice: options.Choice, revision: str, markdown: bool, as_json: bool, **given: Any) -> None:
    """Say what has changed in each pipeline since a git revision, and what is risky.

    \b
    filedge diff origin/main --markdown
    filedge diff --pipeline orders --sample orders.csv
    """
    workspace, pipeline = choice.scope()
    found = filedge.diff(revision, workspace=workspace, pipeline=pipeline, **given)
    if as_json:
        emit(found)
    elif found.pipelines:
        say("\n".join(as_markdown(found) if markdown else as_text(found)))
    else:
        say(f"No pipeline means anything other than it did at {revision}.")


@click.command()
@options.chooses_pipeline
@click.option("--fix", is_flag=True, help="Bring runbooks up to date.")
@options.as_json
def check(choice: options.Choice, fix: bool, as_json: bool) -> None:
    """Check the whole workspace, for CI: registry, configs, runbooks, and no secrets. Exits 2 on a problem.

    \b
    filedge check --fix
    """
    workspace, pipeline = choice.scope()
    found = filedge.check(workspace=workspace, pipeline=pipeline, fix=fix)
    outcome = list(map(str, found.problems)) or ["The workspace is in order."]
    emit(found) if as_json else say("\n".join([*(f"Updated {path}" for path in found.fixed), *outcome]))
    sys.exit(0 if found.ok else 2)


@click.command()
def schema() -> None:
    """Print the JSON Schema of pipeline.yaml, for completion in editors.

    \b
    filedge schema > pipeline.schema.json
    """
    print(json.dumps(filedge.schema(), indent=2))
