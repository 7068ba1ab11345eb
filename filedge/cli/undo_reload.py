"""The commands that change what is delivered, or the audit. Each records who and why, and has a dry run."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table, warn
from filedge.cli.summary import summarise
from filedge.errors import UsageError, counted, storable
from filedge.results import Answer, Migration, RebuiltAudit, UndoPlan
from filedge.results.ids import short


def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        raise UsageError("Nothing was changed", advice="To go ahead, pass --yes.")
    return click.confirm(question, err=True)


def _described(plan: UndoPlan) -> Iterator[str]:
    file, tables = plan.undone, [(id, counted(rows, "row")) for id, rows in plan.taken_out.items()]
    yield f"{file.title} ({short(file.delivery)}), delivered on {file.at:%Y-%m-%d}, is to be taken out of:"
    yield table(tables or [("no destination", "")], [1], "  ")
    if plan.corrections:
        yield f"Its {counted(plan.corrections, 'correction')} of dead letters will go with it."
    if plan.dependents:
        yield f"To be loaded again, for the rows dropped as its duplicates: {', '.join(plan.dependents[:20])}"
    if plan.restored:
        yield f"To be loaded again, to take its place: {', '.join(plan.restored[:20])}"
    if plan.merged_again:
        yield f"{counted(plan.merged_again, 'file')} will be merged again, so that its keys get their earlier values."
    if plan.out_of_reach:
        yield f"It also went to {', '.join(plan.out_of_reach)}, which the pipeline no longer has. Its rows stay there."


@click.command()
@click.argument("file", type=storable)
@options.chooses_pipeline
@options.decides
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.looks_in
def undo(choice: options.Choice, yes: bool, as_json: bool, **given: Any) -> None:
    """Take one file out of every destination, the dedupe index and the entity store. It stays out until `reload`.

    FILE is its name, or the start of its hash.

    \b
    filedge undo --pipeline orders --reason "test data" orders_2031-03-14.csv
    """

    def confirm(plan: UndoPlan) -> bool:
        (warn if as_json else say)("\n".join(_described(plan)))
        return bool(yes or given["dry_run"] or _agrees("Undo it?"))

    done = filedge.undo(choice.load(), confirm=confirm, listener=options.listener(), **given)
    if as_json:
        emit(done)
    else:
        say("This was a dry run." if done.dry_run else f"{done.undone.title} is undone.")
    sys.exit(done.exit_code)


@click.command()
@click.argument("files", type=storable, nargs=-1, metavar="[FILE]...")
@options.chooses_pipeline
@click.option("--missing", is_flag=True, help="Every file that a destination lacks, into those that lack it.")
@click.option("--all-files", is_flag=True, help="Every file that is delivered.")
@options.decides
@options.looks_in
def reload(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Load files again under today's definition, in place of their rows. Or fill a new or emptied destination.

    FILE is a name, a path, or the start of a hash.

    \b
    filedge reload --pipeline orders --reason "new column" orders_2031-03-14.csv
    filedge reload --pipeline orders --reason "new exporter" --missing
    """
    pipeline, log = choice.load(), options.listener()
    report = filedge.reload(pipeline, listener=log, **given)
    log.close()
    if as_json:
        emit(report)
    elif given["missing"] and not (report.committed or report.failed):
        say("No destination lacks a file.")
    else:
        summarise(report, pipeline.naming)
    sys.exit(report.exit_code)


@click.command()
@click.argument("file", type=storable)
@options.chooses_pipeline
@click.option(
    "--as",
    "answer",
    required=True,
    type=click.Choice([each.value for each in Answer], case_sensitive=False),
    help="It takes the place of the file that it was compared with, is added to it, or loads nothing.",
)
@options.decides
@options.looks_in
def resolve(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Say what a held file is, and load it accordingly. FILE is its name, or the start of its hash.

    \b
    filedge resolve --pipeline orders --as correction --reason "the partner says so" orders_2031-03-14.csv
    """
    pipeline, log = choice.load(), options.listener()
    done = filedge.resolve(pipeline, listener=log, **given)
    log.close()
    if as_json:
        emit(done)
    elif done.answer is Answer.DUPLICATE and not done.exit_code:
        say(f"{done.name} {'would be' if done.report.dry_run else 'is'} recorded as a duplicate, and loads nothing.")
    else:
        summarise(done.report, pipeline.naming)
    sys.exit(done.exit_code)


@click.command()
@click.argument("files", type=storable, nargs=-1, required=True, metavar="FILE...")
@options.chooses_pipeline
@click.option("--dismiss", is_flag=True, help="Give the file up instead: runs pass over it, and exit 0 again.")
@options.decides
def requeue(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Have the next run try a failed file again, or give it up. FILE is its name or the start of its hash.

    \b
    filedge requeue --pipeline orders --dismiss --reason "resent as orders_v2.csv" orders.csv
    """
    done = filedge.requeue(choice.load(), listener=options.listener(), **given)
    if as_json:
        emit(done)
        return
    verb = "would be" if done.dry_run else "is"
    for file in done.requeued:
        say(f"{file.name} {verb} requeued: the next run tries it.")
    for file in done.dismissed:
        say(f"{file.name} {verb} dismissed: runs pass over it.")


@click.command()
@options.chooses_pipeline
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.dry_run
@options.audit_db_url
@options.as_json
def migrate(choice: options.Choice, yes: bool, as_json: bool, **given: Any) -> None:
    """Show the columns that the destinations lack, and add them. It never drops or changes a column.

    \b
    filedge migrate --pipeline orders
    """

    def confirm(migration: Migration) -> bool:
        for id, columns in migration.added.items():
            added = ", ".join(f"{name} ({type})" for name, type in columns.items())
            (warn if as_json else say)(f"{migration.tables[id]}: add {added}")
        return yes or migration.dry_run or _agrees("Add them?")

    pipeline = choice.load()
    done = filedge.migrate(pipeline, confirm=confirm, listener=options.listener(), **given)
    if as_json:
        emit(done)
    elif done.added and not done.dry_run:
        say(
            "Added, and null in the rows that are there. To fill them from the files: "
            f"filedge reload {pipeline.naming} --all-files --reason TEXT"
        )
    else:
        say("This was a dry run." if done.added else "The destinations have the pipeline's columns.")


@click.command("rebuild-audit")
@options.chooses_pipeline
@options.decides
def rebuild_audit(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Rebuild a lost Audit DB from the destinations' markers, or bring an older copy up to them.

    \b
    filedge rebuild-audit --pipeline orders --reason "disk lost"
    """
    done = filedge.rebuild_audit(choice.load(), listener=options.listener(), **given)
    emit(done) if as_json else say("\n".join(_rebuilt(done)))


def _rebuilt(done: RebuiltAudit) -> Iterator[str]:
    files = ", ".join(f"{count:,} {state}" for state, count in done.files.items() if count)
    yield f"{'Would restore' if done.dry_run else 'Restored'} the records of files: {files or 'none'}."
    if done.keys:
        yield f"{counted(done.keys, 'dedupe key')} could be worked out from the delivered rows."
    if done.to_reload:
        yield f"No table gives dedupe's keys, so the next run reads {counted(done.to_reload, 'file')} again for them."
    if done.rejected:
        yield f"The dead letters of {counted(done.rejected, 'row')} are lost. `filedge reload FILE` makes them again."
    if done.corrections:
        yield f"{counted(done.corrections, 'correction')} of dead letters will go on counting, but cannot be reloaded."
    yield "Failures, dismissals and the text of earlier definitions are not in the markers."
