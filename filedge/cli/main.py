"""The `filedge` command: its list of commands, and errors as exit codes."""

from typing import Any, NoReturn

import click

from filedge import __version__
from filedge.cli import (
    author,
    dead_letters,
    entities,
    plan,
    process,
    review,
    run,
    status,
    undo_reload,
    validate,
    verify,
)
from filedge.cli.options import Commands
from filedge.cli.output import complain, emit
from filedge.errors import FiledgeError
from filedge.results import ErrorReport


class _Commands(Commands):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FiledgeError as error:
            complain(str(error))
            if ctx.meta.get("json"):
                emit(ErrorReport.of(error))
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            complain("Interrupted.")
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="filedge %(version)s")
def cli() -> None:
    """Load partners' files exactly once, and prove where each row came from.

    \b
    filedge author orders.csv     turn a sample into a pipeline
    filedge run                   load what has landed

    \b
    Exit codes: 0 done, 1 data failed, 2 usage or definition,
    3 environment (unreachable, locked, full), 130 interrupted.
    """


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and pipeline ids.

    \b
    eval "$(filedge completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(cli, {}, "filedge", "_FILEDGE_COMPLETE", f"{shell}_source")


for _command in (
    author.author,
    validate.validate,
    validate.preview,
    plan.plan,
    plan.inspect,
    plan.graph,
    review.diff,
    review.check,
    validate.healthcheck,
    run.run,
    status.status,
    status.history,
    status.lineage,
    status.original,
    dead_letters.dead_letters,
    undo_reload.resolve,
    undo_reload.requeue,
    undo_reload.undo,
    undo_reload.reload,
    undo_reload.migrate,
    verify.verify,
    verify.export_audit,
    undo_reload.rebuild_audit,
    entities.entities,
    plan.proto,
    review.schema,
    completion,
):
    cli.add_command(_command)


def main() -> NoReturn:
    process.tune()
    try:
        cli.main(prog_name="filedge")
    except SystemExit as end:
        process.leave(int(end.code or 0))
