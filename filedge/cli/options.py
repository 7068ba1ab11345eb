"""The options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec import Struct

import filedge
from filedge.errors import FiledgeError, storable

if TYPE_CHECKING:
    from filedge.cli.progress import Log

Command = Callable[..., None]


def _note_json(ctx: click.Context, param: click.Parameter, wanted: bool) -> bool:
    ctx.meta["json"] = wanted  # so that an error is reported as JSON too
    return wanted


as_json = click.option(
    "--json", "as_json", is_flag=True, callback=_note_json, help="Report as JSON, alone on standard output."
)
audit_db_url = click.option("--audit-db-url", metavar="URL", help="Use this Audit DB in place of the registry's.")
dry_run = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
reason = click.option(
    "--reason", required=True, metavar="TEXT", type=storable, help="Why. It is recorded with your user name."
)
log_format = click.option(
    "--log-format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    expose_value=False,
    callback=lambda ctx, param, value: ctx.meta.update(log_format=value),
    help="With json, standard error has one object a line, and there is no summary.",
)
looks_in = click.option(
    "--dir", type=click.Path(), metavar="DIR", help="Look here too for files that the archive lacks."
)
watched_dir = click.option("--dir", type=click.Path(), metavar="DIR", help="Use this folder as the watched directory.")


class Choice(Struct, frozen=True):
    """Which pipeline the user means."""

    config: str | None
    pipeline: str | None
    workspace: str | None

    def load(self, *, bind: bool = True) -> filedge.Pipeline:
        return filedge.load(self.config, pipeline=self.pipeline, workspace=self.workspace, bind=bind)

    def load_all(self, every: bool, *, bind: bool = True) -> list[filedge.Pipeline]:
        return filedge.load_all(self.workspace, bind=bind) if every else [self.load(bind=bind)]

    def scope(self) -> tuple[str | Path | None, str | None]:
        """The workspace, and the id of the one pipeline that is meant, if any."""
        if self.config:
            pipeline = self.load(bind=False)
            return pipeline.root, pipeline.id
        return self.workspace, self.pipeline


def listener(*, summarises: bool = False, notices: bool = True) -> Log:
    """It prints what a command tells it, until the command ends."""
    from filedge.cli.progress import Log  # late, since its base class needs the engine

    log = Log(summarises=summarises, notices=notices)
    click.get_current_context().call_on_close(log.close)
    return log


def decides(command: Command) -> Command:
    return reason(dry_run(audit_db_url(as_json(command))))


class Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """In the order of use, each with its whole first sentence."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.get_short_help_str(200)) for name, command in self.commands.items()])


class ListsByDefault(Commands):
    """A group whose options may stand before its command, and whose command may be left out."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args not in (["-h"], ["--help"]) and not (ctx.resilient_parsing and not args):
            valued = {
                name
                for each in self.commands.values()
                for p in each.params
                if not getattr(p, "is_flag", True)
                for name in p.opts
            }
            at = next(
                (
                    at
                    for at, word in enumerate(args)
                    if word in self.commands and (not at or args[at - 1] not in valued)
                ),
                None,
            )
            args = ["list", *args] if at is None else [args[at], *args[:at], *args[at + 1 :]]
        return super().parse_args(ctx, args)


def narrowing(command: Command) -> Command:
    command = click.option("--step", "steps", metavar="ID", multiple=True, help="Exactly this step. Repeatable.")(
        command
    )
    about = "This target or step, with all that it requires. Repeatable."
    return click.option("--target", "targets", metavar="NAME", multiple=True, help=about)(command)


def _pipeline_ids(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    try:
        return [id for id in filedge.pipeline_ids(ctx.params.get("workspace")) if id.startswith(start)]
    except FiledgeError:
        return []


def chooses_pipeline(command: Command) -> Command:
    """Adds --config, --pipeline and --workspace, and passes them on as the first argument."""

    @click.option("--config", type=click.Path(), metavar="PATH", help="The pipeline's pipeline.yaml.")
    @click.option("--pipeline", metavar="ID", shell_complete=_pipeline_ids, help="Or its id. Default: the only one.")
    @click.option("--workspace", type=click.Path(), metavar="DIR", help="The workspace. Default: the nearest one.")
    @wraps(command)
    def chosen(config: str | None, pipeline: str | None, workspace: str | None, **others: Any) -> None:
        command(Choice(config, pipeline, workspace), **others)

    return chosen
