"""`filedge run`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from filedge.cli import options
from filedge.cli.output import account, emit, say, table, warn
from filedge.errors import FiledgeError, counted

if TYPE_CHECKING:
    from filedge.engine.pipeline import Pipeline
    from filedge.engine.run import Run


@click.command()
@click.argument("files", nargs=-1, type=click.Path(), metavar="[FILE]...")
@options.chooses_pipeline
@click.option("--all", "every", is_flag=True, help="Run every registered pipeline. One failure stops no other.")
@options.watched_dir
@options.audit_db_url
@click.option("--dry-run", is_flag=True, help="Do all but deliver, and change no audit.")
@options.narrowing
@options.as_json
def run(
    choice: options.Choice,
    files: tuple[str, ...],
    every: bool,
    dir: str | None,
    audit_db_url: str | None,
    dry_run: bool,
    targets: tuple[str, ...],
    steps: tuple[str, ...],
    as_json: bool,
) -> None:
    """Load the watched directory, or the files named. No file is loaded twice.

    With --target or --step it is a dry run of those steps.

    \b
    filedge run --config pipelines/orders/pipeline.yaml
    filedge run --pipeline orders --dry-run late_orders.csv
    """
    from filedge.engine.pipeline import workspace_root
    from filedge.engine.report import combined
    from filedge.workspace.registry import read_registry

    if not every:
        pipeline = choice.load(bind=False)
        if targets or steps:
            pipeline, dry_run = pipeline.narrowed(targets, steps), True
        done, code = _run(pipeline, files, dir, audit_db_url, dry_run, as_json)
        if as_json:
            emit(done)
        sys.exit(code)
    if files or dir or audit_db_url or choice.config or choice.pipeline or targets or steps:
        raise click.UsageError("--all goes with no file, --dir, --audit-db-url, --target, --step or one pipeline.")
    reports, codes = [], [0]
    for entry in read_registry(workspace_root(choice.workspace)).required().entries.values():
        try:
            pipeline = options.Choice(None, entry.id, choice.workspace).load(bind=False)
            done, code = _run(pipeline, (), None, None, dry_run, as_json)
        except FiledgeError as error:
            warn(str(error))
            done, code = {"pipeline": entry.id, "error": str(error)}, error.exit_code
        reports.append(done)
        codes.append(code)
        if code == 130:
            break
    if as_json:
        emit(combined(reports))
    sys.exit(max(codes))


def _run(
    pipeline: Pipeline, files: tuple[str, ...], dir: str | None, url: str | None, dry_run: bool, as_json: bool
) -> tuple[dict[str, object], int]:
    from filedge.cli.progress import Log
    from filedge.engine.run import Run

    log = Log(pipeline.definition.source.on_new_columns != "ignore")
    run = Run(pipeline, log, dry_run=dry_run)
    stopped = None
    try:
        with log:
            code = run.execute(files, dir, url).exit_code
    except KeyboardInterrupt:
        stopped, code = "Interrupted. The next run goes on from here.", 130
    except FiledgeError as error:
        stopped, code = str(error), error.exit_code
    if not as_json and (not stopped or run.report.committed):
        _summarise(run)
    for failure in run.report.unresolved:
        if failure not in log.failures:
            warn(f"{failure.name} failed on {failure.at[:10]}, and is unresolved:\n{failure.reason}")
    if run.report.unresolved and not dry_run:
        warn(
            "A failed file is tried again when it or the pipeline changes. To give it up: "
            f"filedge requeue {options.naming(pipeline)} --dismiss --reason TEXT FILE"
        )
    if stopped:
        warn(stopped)
    return run.report.as_json() | ({"error": stopped} if stopped else {}), code


def _summarise(run: Run) -> None:
    report = run.report
    parts = [f"{counted(len(report.committed), 'file')} {'would be ' if report.dry_run else ''}committed"]
    others = {
        "failed": len(report.failed),
        "unreadable": len(report.unreadable),
        "skipped as seen before": report.skipped,
        "still changing": len(report.left),
    }
    parts += [f"{count:,} {what}" for what, count in others.items() if count]
    if not report.committed and not report.failed:
        parts[0] = "nothing new"
    say(f"{report.pipeline}{' (dry run)' if report.dry_run else ''}: {', '.join(parts)}.")
    if report.committed:
        say(f"Rows: {account(report.rows)}.")
        rows = [
            (
                counted(report.delivered(each.item), "row" if each.item in run.definition.items else "assertion"),
                "→",
                place.where
                + (f", table {each.name}" if place.options.holds_many and each.item in run.definition.items else ""),
            )
            for place in run.places
            for each in place.tables
        ]
        say(table(rows, right=[0], indent="  "))
    if report.rows.rejected and not report.dry_run:
        say(f"To see the rejected rows: filedge dead-letters {options.naming(run.pipeline)}")
