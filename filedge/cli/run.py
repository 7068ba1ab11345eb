"""`filedge run`."""

from __future__ import annotations

import sys
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit


@click.command()
@click.argument("files", nargs=-1, type=click.Path(), metavar="[FILE]...")
@options.chooses_pipeline
@click.option("--all", "every", is_flag=True, help="Run every registered pipeline. One failure stops no other.")
@options.watched_dir
@options.audit_db_url
@click.option("--dry-run", is_flag=True, help="Do all but deliver, and change no audit.")
@options.narrowing
@click.option("--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster, such as tcp://host:8786.")
@options.log_format
@options.as_json
def run(choice: options.Choice, every: bool, dry_run: bool, scheduler: str | None, as_json: bool, **own: Any) -> None:
    """Load the watched directory, or the files named. No file is loaded twice.

    With --target or --step it is a dry run of those steps.

    \b
    filedge run --config pipelines/orders/pipeline.yaml
    filedge run --pipeline orders --dry-run late_orders.csv
    """
    if every and any((choice.config, choice.pipeline, *own.values())):
        raise click.UsageError("--all goes with no file, --dir, --audit-db-url, --target, --step or one pipeline.")
    log = options.listener(summarises=not as_json)
    result: filedge.Report | filedge.results.WorkspaceReport
    try:
        if every:
            result = filedge.run_all(choice.workspace, dry_run=dry_run, scheduler=scheduler, listener=log)
        else:
            own["files"] = own["files"] or None
            result = filedge.run(choice.load(bind=False), dry_run=dry_run, scheduler=scheduler, listener=log, **own)
    except (filedge.FiledgeError, KeyboardInterrupt):
        if not (log.reports and log.reports[-1].error):
            raise
        result = log.reports[-1]  # which says what was done before that, and has been told
    if as_json:
        emit(result)
    sys.exit(result.exit_code)
