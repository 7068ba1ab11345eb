"""`filedge run`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from filedge.cli import options
from filedge.cli.output import complain, emit, say, table
from filedge.errors import FiledgeError, counted

if TYPE_CHECKING:
    from filedge.engine.loading.session import Session
    from filedge.engine.pipeline import Pipeline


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
def run(choice: options.Choice, every: bool, targets: tuple[str, ...], steps: tuple[str, ...], **given: Any) -> None:
    """Load the watched directory, or the files named. No file is loaded twice.

    With --target or --step it is a dry run of those steps.

    \b
    filedge run --config pipelines/orders/pipeline.yaml
    filedge run --pipeline orders --dry-run late_orders.csv
    """
    from filedge.engine.loading.report import combined

    if not every:
        pipeline = choice.load(bind=False)
        if targets or steps:
            pipeline, given["dry_run"] = pipeline.narrowed(targets, steps), True
        done, code = _run(pipeline, **given)
    elif any((given["files"], given["dir"], given["audit_db_url"], choice.config, choice.pipeline, targets, steps)):
        raise click.UsageError("--all goes with no file, --dir, --audit-db-url, --target, --step or one pipeline.")
    else:
        reports, code = choice.each(lambda pipeline: _run(pipeline, **given))
        done = combined(reports)
    if given["as_json"]:
        emit(done)
    sys.exit(code)


def _run(
    pipeline: Pipeline,
    files: tuple[str, ...],
    dir: str | None,
    audit_db_url: str | None,
    dry_run: bool,
    scheduler: str | None,
    as_json: bool,
) -> tuple[dict[str, Any], int]:
    from filedge.cli.progress import Log
    from filedge.engine.loading.session import Session
    from filedge.engine.operations.run import execute

    log = Log(pipeline)
    session, stopped = Session(pipeline, log, dry_run=dry_run, audit_db_url=audit_db_url), None
    report = session.report
    try:
        with log:
            code = execute(session, files, dir, scheduler).exit_code
    except KeyboardInterrupt:
        stopped, code = "Interrupted. The next run goes on from here.", 130
    except FiledgeError as error:
        stopped, code = str(error), error.exit_code
    if not (as_json or log.as_json) and (not stopped or report.committed):
        summarise(session)
    for failure in report.unresolved:
        if failure not in log.failures and not stopped:
            text = f"{failure.name} failed on {failure.at[:10]}, and is unresolved:\n{failure.reason}"
            log.tell("error", "unresolved", text, file=failure.name, file_hash=failure.file_hash)
    if report.unresolved and not (dry_run or stopped):
        log.notice(
            "A failed file is tried again when it or the pipeline changes. To give it up: "
            f"filedge requeue {pipeline.naming} --dismiss --reason TEXT FILE"
        )
    if stopped:
        complain(stopped, pipeline=pipeline.id)
    done = report.as_json() | ({"error": stopped} if stopped else {})
    if log.as_json:
        facts = {key: done[key] for key in ("files", "rows", "steps")}
        log.tell("error" if code else "info", "finished", _headline(session), exit_code=code, **facts)
    return done, code


def _headline(session: Session) -> str:
    report = session.report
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
    return f"{report.pipeline}{' (dry run)' if report.dry_run else ''}: {', '.join(parts)}."


def summarise(session: Session) -> None:
    from filedge.audit.records import ALL_LINES

    report, items, naming = session.report, session.definition.items, session.pipeline.naming
    say(_headline(session))
    if report.committed:
        say(f"Rows: {report.rows}.")
        rows = []
        for place, each in [(own, one) for own in session.places for one in own.tables]:
            own = (load for load in report.committed if load.notes.get("already", {}).get(each.id) != ALL_LINES)
            count = counted(sum(load.written(each.item) for load in own), "row" if each.item in items else "assertion")
            name = f", table {each.name}" if place.options.holds_many and each.item in items else ""
            mode = "" if each.options.mode == "append" else f" ({each.options.mode})"
            rows.append((count, "→", place.where + name + mode))
        say(table(rows, right=[0], indent="  "))
    if any(span.rows_in for span in report.steps):
        figures = [(s.step, s.rows_in, s.rows_out, s.rejected, s.dropped, f"{s.seconds:.3f}") for s in report.steps]
        say(table([("Step", "In", "Out", "Rejected", "Dropped", "Seconds"), *figures], right=range(1, 6)))
    if report.rows.rejected and not report.dry_run:
        say(f"To see the rejected rows: filedge dead-letters {naming}")
    if report.missed:
        say(
            f"The dead letters hold {counted(report.missed, 'missed observation')}. To send: "
            f"filedge dead-letters replay {naming} --observations --reason TEXT"
        )
