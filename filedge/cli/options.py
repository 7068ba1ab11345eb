"""The options that several commands share."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from filedge.errors import FiledgeError

if TYPE_CHECKING:
    from filedge.engine.pipeline import Pipeline

Command = Callable[..., None]


def _note_json(ctx: click.Context, param: click.Parameter, wanted: bool) -> bool:
    ctx.meta["json"] = wanted  # so that an error is reported as JSON too
    return wanted


as_json = click.option(
    "--json", "as_json", is_flag=True, callback=_note_json, help="Report as JSON, alone on standard output."
)
audit_db_url = click.option("--audit-db-url", metavar="URL", help="Use this Audit DB in place of the registry's.")
watched_dir = click.option("--dir", type=click.Path(), metavar="DIR", help="Use this folder as the watched directory.")


@dataclass(frozen=True)
class Choice:
    """Which pipeline the user means."""

    config: str | None
    pipeline: str | None
    workspace: str | None

    def load(self, *, bind: bool = True) -> Pipeline:
        from filedge.engine.pipeline import load

        return load(self.config, pipeline=self.pipeline, workspace=self.workspace, bind=bind)

    def scope(self) -> tuple[Path, str | None]:
        """The workspace's root, and the id of the one pipeline that is meant, if any."""
        from filedge.engine.pipeline import workspace_root

        if self.config:
            pipeline = self.load(bind=False)
            return pipeline.root, pipeline.id
        return workspace_root(self.workspace), self.pipeline

    def load_all(self, every: bool, *, bind: bool = True) -> list[Pipeline]:
        from filedge.engine.pipeline import load_all

        return load_all(self.workspace, bind=bind) if every else [self.load(bind=bind)]


def narrowing(command: Command) -> Command:
    command = click.option("--step", "steps", metavar="ID", multiple=True, help="Exactly this step. Repeatable.")(
        command
    )
    about = "This target or step, with all that it requires. Repeatable."
    return click.option("--target", "targets", metavar="NAME", multiple=True, help=about)(command)


def _pipeline_ids(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from filedge.engine.pipeline import workspace_root
    from filedge.workspace.registry import read_registry

    try:
        entries = read_registry(workspace_root(ctx.params.get("workspace"))).entries.values()
    except FiledgeError:
        return []
    return [entry.id for entry in entries if entry.id.startswith(start)]


def chooses_pipeline(command: Command) -> Command:
    """Adds --config, --pipeline and --workspace, and passes them on as the first argument."""

    @click.option("--config", type=click.Path(), metavar="PATH", help="The pipeline's pipeline.yaml.")
    @click.option("--pipeline", metavar="ID", shell_complete=_pipeline_ids, help="Or its id. Default: the only one.")
    @click.option("--workspace", type=click.Path(), metavar="DIR", help="The workspace. Default: the nearest one.")
    @wraps(command)
    def chosen(config: str | None, pipeline: str | None, workspace: str | None, **others: Any) -> None:
        command(Choice(config, pipeline, workspace), **others)

    return chosen


def naming(pipeline: Pipeline) -> str:
    """The options that name this pipeline, for a command that is to work as pasted."""
    from filedge.workspace.files import shown

    return (
        f"--config {shlex.quote(shown(pipeline.config))}"
        if pipeline.entry is None
        else naming_id(pipeline.id, pipeline.root)
    )


def naming_id(id: str, root: Path) -> str:
    from filedge.workspace.registry import find_root

    elsewhere = "" if find_root(Path.cwd()) == root else f" --workspace {shlex.quote(str(root))}"
    return f"--pipeline {shlex.quote(id)}{elsewhere}"
