"""The commands that read or change the audit."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

import click

from filedge.cli import options
from filedge.cli.output import account, emit, say, table, warn
from filedge.errors import UsageError, counted

if TYPE_CHECKING:
    from filedge.audit.store import Audit
    from filedge.engine.pipeline import Pipeline

LATEST = 10


@contextmanager
def _audit(pipeline: Pipeline, url: str | None) -> Iterator[Audit | None]:
    place = pipeline.audit_place(url)
    place.check_folder()
    if place.notice:
        warn(place.notice)
    if audit := place.existing(pipeline.id):
        with closing(audit):
            yield audit
    else:
        yield None


@click.command()
@options.chooses_pipeline
@options.audit_db_url
@options.as_json
def status(choice: options.Choice, audit_db_url: str | None, as_json: bool) -> None:
    """Show what has been delivered, the latest files, and the failures that are unresolved.

    \b
    filedge status --pipeline orders
    """
    from filedge.audit.records import Counts

    pipeline = choice.load(bind=False)
    with _audit(pipeline, audit_db_url) as audit:
        files, rows = audit.totals() if audit else (0, Counts())
        latest, unfinished = (audit.latest(LATEST), audit.unfinished()) if audit else ([], None)
        failures = [each for each in audit.failures() if each.state != "dismissed"] if audit else []
    pending = len(unfinished.loads) if unfinished else 0
    if as_json:
        emit(
            {
                "pipeline": pipeline.id,
                "definition_id": pipeline.definition.id,
                "files": {"committed": files, "failed": len(failures), "unfinished": pending},
                "rows": vars(rows),
                "latest": [{"at": at, "definition_id": id, **load.as_json()} for at, id, load in latest],
                "unresolved": [vars(failure) for failure in failures],
            }
        )
        return
    say(f"{pipeline.id}: {counted(files, 'file')} committed, {len(failures):,} failed.")
    if latest:
        say(f"Rows: {account(rows)}.\n")
        header = ("Committed (UTC)", "File", "Read", "Delivered", "Rejected", "Dropped", "SHA-256")
        body = [
            (at[:19].replace("T", " "), load.name, *vars(load.counts).values(), load.file_hash[:12])
            for at, _, load in latest
        ]
        say(table([header, *body], right=range(2, 6)))
    if pending:
        say(f"\nA commit of {counted(pending, 'file')} is unfinished. A run deals with it.")
    for failure in failures:
        say(f"\n{failure.name} is {failure.state} since {failure.at[:10]}:\n{failure.reason}")


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options.chooses_pipeline
@click.option("--reason", required=True, metavar="TEXT", help="Why. The audit records it with your user name.")
@click.option("--dismiss", is_flag=True, help="Give the file up instead: runs pass over it, and exit 0 again.")
@options.audit_db_url
@options.as_json
def requeue(
    choice: options.Choice, files: tuple[str, ...], reason: str, dismiss: bool, audit_db_url: str | None, as_json: bool
) -> None:
    """Have the next run try a failed file again, or give it up. FILE is its name or the start of its hash.

    \b
    filedge requeue --pipeline orders --dismiss --reason "resent as orders_v2.csv" orders.csv
    """
    from filedge.engine import failures

    chosen = failures.requeue(choice.load(bind=False), files, reason, dismiss=dismiss, url=audit_db_url)
    if as_json:
        emit({"dismissed" if dismiss else "requeued": [{"name": f.name, "file_hash": f.file_hash} for f in chosen]})
    for failure in () if as_json else chosen:
        say(f"{failure.name} is {'dismissed: runs pass over it' if dismiss else 'requeued: the next run tries it'}.")


@click.command("dead-letters")
@click.argument("file", required=False)
@options.chooses_pipeline
@options.audit_db_url
@click.option("--json", "as_json", is_flag=True, help="One JSON object a row, with its original values.")
def dead_letters(choice: options.Choice, file: str | None, audit_db_url: str | None, as_json: bool) -> None:
    """List the rows that were rejected, of all delivered files or of the one named.

    \b
    filedge dead-letters --pipeline orders --json
    """
    from pathlib import Path

    count = 0
    with _audit(choice.load(bind=False), audit_db_url) as audit:
        for letter in audit.dead_letters(file and Path(file).name) if audit else ():
            count += 1
            if as_json:
                emit({**vars(letter), "original": json.loads(letter.original)})
            else:
                say(f"{letter.file_name}:{letter.line}: {letter.reason} ({letter.step})")
    if not count and not as_json:
        say("There are no dead letters.")


@click.command("export-audit")
@options.chooses_pipeline
@click.option(
    "--out", type=click.Path(), metavar="DIR", help="The folder to write. Default: the registry's audit_export."
)
@options.audit_db_url
@options.as_json
def export_audit(choice: options.Choice, out: str | None, audit_db_url: str | None, as_json: bool) -> None:
    """Write one HTML page for an auditor: each file's hash, row account and definition. It has no row values.

    \b
    filedge export-audit --pipeline orders
    """
    from pathlib import Path

    from filedge.review.audit_page import write_audit_page
    from filedge.workspace.files import resolve, shown

    pipeline = choice.load(bind=False)
    if out is None and (pipeline.entry is None or "://" in pipeline.entry.audit_export):
        raise UsageError("no registry names a local folder for this pipeline's audit export. Pass --out DIR.")
    folder = resolve(pipeline.root, pipeline.entry.audit_export) if out is None and pipeline.entry else Path(str(out))
    with _audit(pipeline, audit_db_url) as audit:
        if audit is None:
            raise UsageError(f"{pipeline.id} has not run yet, so there is no audit to export.")
        page = write_audit_page(pipeline.id, audit, folder.absolute())
    if as_json:
        emit({"path": str(page)})
    else:
        say(f"Wrote {shown(page)}")
