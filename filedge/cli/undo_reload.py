"""The commands that change what is delivered, or the audit. Each records who and why, and has a dry run."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say, table, warn
from filedge.cli.run import summarise
from filedge.errors import UsageError, counted, storable

if TYPE_CHECKING:
    from filedge.engine.loading.session import Session
    from filedge.engine.operations.undo import Undoing

_archive = click.option(
    "--dir", type=click.Path(), metavar="DIR", help="Look here too for files that must be read again."
)


@contextmanager
def session_of(
    choice: options.Choice, url: str | None, dry_run: bool, *, may_be_new: bool = False
) -> Iterator[Session]:
    from filedge.cli.progress import Log
    from filedge.engine.loading.session import Session

    pipeline = choice.load()
    with pipeline.audit_location(url).reading() as audit:
        if audit is None and not may_be_new:
            raise UsageError(f"{pipeline.id} has not run yet, so its audit is empty")
    log = Log(pipeline)
    with log, Session(pipeline, log, dry_run=dry_run, audit_db_url=url) as session:
        session.report.committed.clear()  # what a crashed run left has been told of already
        yield session


def _confirm(question: str, yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        raise UsageError("Nothing was changed", advice="To go ahead, pass --yes.")
    if not yes and not click.confirm(question, err=True):
        raise UsageError("Nothing was changed")


def _described(plan: Undoing) -> Iterator[str]:
    load = plan.file.load
    yield f"{load.title} ({load.file_hash[:12]}), delivered on {plan.file.at[:10]}, is to be taken out of:"
    yield table([(id, counted(rows, "row")) for id, rows in plan.tables.items()] or [("no destination", "")], [1], "  ")
    if plan.corrections:
        yield f"Its {counted(len(plan.corrections), 'correction')} of dead letters will go with it."
    for files, why in (
        (plan.dependents, "for the rows dropped as its duplicates"),
        (plan.restored, "to take its place"),
    ):
        if files:
            yield f"To be loaded again, {why}: {', '.join(each.load.name for each in files[:20])}"
    if plan.out_of_reach:
        yield f"It also went to {', '.join(plan.out_of_reach)}, which the pipeline no longer has. Its rows stay there."


@click.command()
@click.argument("file", type=storable)
@options.chooses_pipeline
@options.decides
@click.option("--yes", is_flag=True, help="Do not ask.")
@_archive
def undo(
    choice: options.Choice,
    file: str,
    reason: str,
    yes: bool,
    dir: str | None,
    dry_run: bool,
    audit_db_url: str | None,
    as_json: bool,
) -> None:
    """Take one file out of every destination, the dedupe memory and the entity store. It stays out until `reload`.

    FILE is its name, or the start of its hash.

    \b
    filedge undo --pipeline orders --reason "test data" orders_2031-03-14.csv
    """
    from filedge.audit.records import decision
    from filedge.engine.operations import undo
    from filedge.engine.operations.reload import OriginalFiles

    with session_of(choice, audit_db_url, dry_run) as session:
        said, originals = decision(reason), OriginalFiles(session, dir)
        plan = undo.plan_undo(session, file, originals)
        (warn if as_json else say)("\n".join(_described(plan)))
        _confirm("Undo it?", yes or dry_run)
        undo.undo(session, plan, said, originals)
    report = session.report
    if as_json:
        emit(
            {
                "dry_run": dry_run,
                "undone": plan.file.load.as_json(),
                "taken_out": plan.tables,
                "reloaded": report.as_json(),
            }
        )
    else:
        say("This was a dry run." if dry_run else f"{plan.file.load.title} is undone.")
    sys.exit(1 if report.failed else 0)


@click.command()
@click.argument("files", type=storable, nargs=-1, metavar="[FILE]...")
@options.chooses_pipeline
@click.option("--missing", is_flag=True, help="Every file that a destination lacks, into those that lack it.")
@click.option("--all-files", is_flag=True, help="Every file that is delivered.")
@options.decides
@_archive
def reload(
    choice: options.Choice,
    files: tuple[str, ...],
    missing: bool,
    all_files: bool,
    reason: str,
    dir: str | None,
    **given: Any,
) -> None:
    """Load files again under today's definition, in place of their rows. Or fill a new or emptied destination.

    FILE is a name, a path, or the start of a hash.

    \b
    filedge reload --pipeline orders --reason "new column" orders_2031-03-14.csv
    filedge reload --pipeline orders --reason "new exporter" --missing
    """
    from filedge.audit import loads
    from filedge.audit.records import decision
    from filedge.engine.operations import reload

    if bool(files) + missing + all_files != 1:
        raise click.UsageError("Name files, or pass one of --missing and --all-files.")
    with session_of(choice, given["audit_db_url"], given["dry_run"]) as session:
        said, originals = decision(reason), reload.OriginalFiles(session, dir, files)
        if missing:
            reload.fill(session, said, originals)
        else:
            named = {each.load.file_hash: each for each in (loads.the_one(session.audit, name) for name in files)}
            reload.reload(session, loads.live(session.audit) if all_files else list(named.values()), said, originals)
    if given["as_json"]:
        emit(session.report.as_json())
    elif missing and not (session.report.committed or session.report.failed):
        say("No destination lacks a file.")
    else:
        summarise(session)
    sys.exit(1 if session.report.failed else 3 if session.report.left else 0)


@click.command()
@click.argument("files", type=storable, nargs=-1, required=True, metavar="FILE...")
@options.chooses_pipeline
@click.option("--dismiss", is_flag=True, help="Give the file up instead: runs pass over it, and exit 0 again.")
@options.decides
def requeue(
    choice: options.Choice,
    files: tuple[str, ...],
    reason: str,
    dismiss: bool,
    dry_run: bool,
    audit_db_url: str | None,
    as_json: bool,
) -> None:
    """Have the next run try a failed file again, or give it up. FILE is its name or the start of its hash.

    \b
    filedge requeue --pipeline orders --dismiss --reason "resent as orders_v2.csv" orders.csv
    """
    from filedge.audit.records import decision
    from filedge.engine.operations import requeue

    with session_of(choice, audit_db_url, dry_run) as session:
        chosen = requeue.requeue(session, files, decision(reason), dismiss=dismiss)
    if as_json:
        listed = [{"name": each.name, "file_hash": each.file_hash} for each in chosen]
        emit({"dry_run": dry_run, "dismissed" if dismiss else "requeued": listed})
    what = "dismissed: runs pass over it" if dismiss else "requeued: the next run tries it"
    if not as_json:
        for failure in chosen:
            say(f"{failure.name} {'would be' if dry_run else 'is'} {what}.")


@click.command()
@options.chooses_pipeline
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.dry_run
@options.audit_db_url
@options.as_json
def migrate(choice: options.Choice, yes: bool, dry_run: bool, audit_db_url: str | None, as_json: bool) -> None:
    """Show the columns that the destinations lack, and add them. It never drops or changes a column.

    \b
    filedge migrate --pipeline orders
    """
    from filedge.audit.records import who
    from filedge.engine.operations import migrate

    with session_of(choice, audit_db_url, dry_run, may_be_new=True) as session:
        changes = migrate.plan_migration(session)
        for place, _, each in changes:
            added = ", ".join(f"{name} ({type})" for name, type in each.lacks.items())
            (warn if as_json else say)(f"{place.where}, {each.table.name}: add {added}")
        if changes and not dry_run:
            _confirm("Add them?", yes)
            migrate.migrate(session, changes, {"who": who()})
    if as_json:
        emit({"dry_run": dry_run, "added": {each.table.id: each.lacks for _, _, each in changes}})
    elif changes and not dry_run:
        say(
            "Added, and null in the rows that are there. To fill them from the files: "
            f"filedge reload {session.pipeline.naming} --all-files --reason TEXT"
        )
    else:
        say("This was a dry run." if changes else "The destinations have the pipeline's columns.")


@click.command("rebuild-audit")
@options.chooses_pipeline
@options.decides
def rebuild_audit(choice: options.Choice, reason: str, dry_run: bool, audit_db_url: str | None, as_json: bool) -> None:
    """Rebuild a lost Audit DB from the destinations' markers, or bring an older copy up to them.

    \b
    filedge rebuild-audit --pipeline orders --reason "disk lost"
    """
    from filedge.audit.records import decision
    from filedge.engine.operations.rebuild_audit import rebuild

    with session_of(choice, audit_db_url, dry_run, may_be_new=True) as session:
        done = rebuild(session, decision(reason))
    if as_json:
        emit({"dry_run": dry_run, **asdict(done)})
        return
    files = ", ".join(f"{count:,} {state}" for state, count in done.files.items() if count)
    say(f"{'Would restore' if dry_run else 'Restored'} the accounts of files: {files or 'none'}.")
    if done.keys:
        say(f"{counted(done.keys, 'dedupe key')} could be worked out from the delivered rows.")
    if done.to_reload:
        say(f"No table gives dedupe's keys, so the next run reads {counted(done.to_reload, 'file')} again for them.")
    if done.rejected:
        say(f"The dead letters of {counted(done.rejected, 'row')} are lost. `filedge reload FILE` makes them again.")
    if done.corrections:
        say(f"{counted(done.corrections, 'correction')} of dead letters will go on counting, but cannot be reloaded.")
    say("Failures, dismissals and the text of earlier definitions are not in the markers.")
