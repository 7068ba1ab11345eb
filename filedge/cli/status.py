"""The commands that read the audit: `status`, `history` and `lineage`."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import astuple

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import counted, literal, storable
from filedge.results import (
    FailureState,
    PipelineError,
    Status,
    Trace,
)
from filedge.results.ids import short
from filedge.review.wording import describe, remarks


@click.command()
@options.chooses_pipeline
@click.option("--all", "every", is_flag=True, help="A line for each registered pipeline.")
@options.audit_db_url
@options.as_json
def status(choice: options.Choice, every: bool, audit_db_url: str | None, as_json: bool) -> None:
    """Show what has been delivered, the latest files, the unresolved failures, and whether a file is overdue.

    \b
    filedge status --pipeline orders
    filedge status --all
    """
    if not every:
        pipeline = choice.load(bind=False)
        found = filedge.status(pipeline, audit_db_url=audit_db_url, listener=options.listener())
        emit(found) if as_json else say("\n".join(_described(found, pipeline.naming)))
        return
    if audit_db_url or choice.config or choice.pipeline:
        raise click.UsageError("--all goes with no --audit-db-url, and no one pipeline.")
    workspace = filedge.status_all(choice.workspace, listener=options.listener())
    header = ("Pipeline", "Files", "Delivered", "Rejected", "Last file (UTC)", "State")
    emit(workspace) if as_json else say(table([header, *map(_row, workspace.pipelines)], right=range(1, 4)))
    sys.exit(workspace.exit_code)


@click.command()
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@click.option("--limit", default=50, type=click.IntRange(1, 10**9), show_default=True, help="The latest so many.")
@options.audit_db_url
@options.as_json
def history(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """List what has happened, oldest first: to the pipeline, or to the files of one name or hash.

    \b
    filedge history --pipeline orders orders_2031-03-14.csv
    """
    found = filedge.history(choice.load(bind=False), listener=options.listener(), **given)
    if as_json:
        emit(found)
    elif events := found.events:
        rows = [
            (e.number, _time(e.at), e.kind, e.file_name or "", short(e.delivery or ""), describe(e)) for e in events
        ]
        say(table([("No.", "UTC", "Event", "File", "SHA-256", ""), *rows], right=[0]))
        if not given["file"] and events[-1].number - events[0].number >= len(events):
            say("The numbers that are left out are the intents that come before commits.")
    else:
        say("Nothing has happened yet.")


@click.command()
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@click.option("--line", type=click.IntRange(1, 10**15), help="Say what became of this line of the file.")
@click.option(
    "--row",
    "values",
    metavar="COLUMN=VALUE",
    type=storable,
    multiple=True,
    help="Find delivered rows. Repeat for more columns.",
)
@click.option("--definition", "with_text", is_flag=True, help="Print the pipeline.yaml that it was loaded under.")
@options.audit_db_url
@options.as_json
def lineage(choice: options.Choice, values: tuple[str, ...], with_text: bool, as_json: bool, **given: Any) -> None:
    """Trace a file, or a delivered row, to its line and to the definition that loaded it.

    FILE is a name, or the start of a hash such as a row's _source_file_hash.

    \b
    filedge lineage --pipeline orders --row order_id=A-1007
    filedge lineage --pipeline orders orders_2031-03-14.csv --line 41
    """
    if not all("=" in each for each in values):
        raise click.UsageError("Name a file, or else pass --row COLUMN=VALUE.")
    row = dict(each.split("=", 1) for each in values)
    found = filedge.lineage(choice.load(bind=False), row=row, listener=options.listener(), **given)
    emit(found) if as_json else say("\n\n".join(_trace(each, with_text) for each in found.lineage))


@click.command()
@click.argument("file", type=storable)
@options.chooses_pipeline
@click.option("--out", required=True, type=click.Path(), metavar="PATH", help="A new file, or a folder to write into.")
@options.looks_in
@options.audit_db_url
@options.as_json
def original(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Give back a file's bytes as they were received, whatever became of it.

    FILE is a name, or the start of a hash such as a row's _source_file_hash.

    \b
    filedge original --pipeline orders orders_2031-03-14.csv --out evidence.csv
    """
    found = filedge.original(choice.load(bind=False), listener=options.listener(), **given)
    emit(found) if as_json else say(f"Wrote {found.path}: {counted(found.size, 'byte')}, SHA-256 {found.file_hash}")


def _time(at: dt.datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}" if at else ""


def _held(found: Status) -> int:
    return sum(each.state is FailureState.HELD for each in found.unresolved)


def _row(found: Status | PipelineError) -> tuple[object, ...]:
    if isinstance(found, PipelineError):
        return found.pipeline, "", "", "", "", "cannot be read"
    files, rows = found.files, found.rows
    held = _held(found)
    flags = {
        f"{files.failed - held:,} failed": files.failed - held,
        f"{held:,} held": held,
        "late": found.late,
        "unfinished": files.unfinished,
    }
    state = ", ".join(text for text, holds in flags.items() if holds) or ("ok" if found.has_audit else "no audit yet")
    return found.pipeline, files.committed, rows.delivered, rows.rejected, _time(found.last_arrival), state


def _described(found: Status, naming: str) -> Iterator[str]:
    failed = f"{found.files.failed - (held := _held(found)):,} failed" + (f", {held:,} held" if held else "")
    yield f"{found.pipeline}: {counted(found.files.committed, 'file')} committed, {failed}."
    if found.due:
        yield f"{'Late: a file was' if found.late else 'The next file is'} due by {_time(found.due)} UTC."
    if found.latest:
        yield f"Rows: {found.rows}.\n"
        header = ("Committed (UTC)", "File", "Read", "Delivered", "Rejected", "Dropped", "SHA-256")
        body = [(_time(file.at), file.name, *astuple(file.rows), short(file.delivery)) for file in found.latest]
        yield table([header, *body], right=range(2, 6))
    if found.files.unfinished:
        yield f"\nWork on {counted(found.files.unfinished, 'file')} is unfinished. A run deals with it."
    if found.missed_observations:
        yield f"\n{counted(found.missed_observations, 'observation')} missed: filedge dead-letters {naming}"
    for failure in found.unresolved:
        yield f"\n{failure.name} is {failure.state} since {failure.at:%Y-%m-%d}:\n{failure.reason}"


def _trace(file: Trace, with_text: bool) -> str:
    rows = [("SHA-256", file.file_hash)]
    rows += [("Delivery", short(file.delivery))] if file.delivery != file.file_hash else []
    rows += [("Period", file.period)] if file.period else []
    if file.corrects:
        rows += [("Corrects", f"rejected rows of {file.corrects}")]
    else:
        rows += [("Read from", f"{file.path}, {counted(file.size, 'byte')}")]
    rows += [(f"Line {file.line}", outcome) for outcome in file.fates]
    rows += [(f"Item {item}", str(counts)) for item, counts in file.items.items()]
    rows += [(f"Sum of {name}", total) for name, total in file.sums.items()]
    rows += [("Note", each) for each in remarks(file)]
    rows += [("Definition", file.definition_id), ("Exporters", ", ".join(file.exporters))]
    rows += [(_time(each.at), f"{each.kind}: {describe(each)}") for each in file.events[-20:]]
    title = literal(f"{file.name}:{file.line}" if file.line else file.name)
    text = f"\n\n{file.definition or 'Its text was lost with an Audit DB.'}" if with_text else ""
    return f"{title} ({file.state})\n{table(rows, indent='  ')}{text}"
