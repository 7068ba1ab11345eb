"""The commands that read the audit: `status`, `history` and `lineage`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import astuple

from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import UsageError, counted, quoted, storable, suggestion
from filedge.review.wording import remarks

if TYPE_CHECKING:
    from filedge.audit.records import Event, StoredLoad
    from filedge.audit.store import Audit
    from filedge.engine.pipeline import Pipeline
    from filedge.review.status import Status


def _time(at: object) -> str:
    return str(at)[:19].replace("T", " ")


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
    from filedge.review.status import status_of

    if not every:
        with options.audit_of(pipeline := choice.load(bind=False), audit_db_url) as audit:
            found = status_of(pipeline, audit)
        emit(found.as_json()) if as_json else _show(pipeline, found)
        return
    if audit_db_url or choice.config or choice.pipeline:
        raise click.UsageError("--all goes with no --audit-db-url, and no one pipeline.")
    rows: list[tuple[object, ...]] = [("Pipeline", "Files", "Delivered", "Rejected", "Last file (UTC)", "State")]

    def look(pipeline: Pipeline) -> tuple[dict[str, Any], int]:
        with pipeline.audit_location().reading() as audit:
            own = status_of(pipeline, audit)
        flags = {f"{len(own.unresolved):,} failed": own.unresolved, "late": own.late, "unfinished": own.unfinished}
        state = ", ".join(text for text, holds in flags.items() if holds) or ("ok" if audit else "no audit yet")
        rows.append(
            (own.pipeline, own.files, own.rows.delivered, own.rows.rejected, _time(own.last_arrival or ""), state)
        )
        return own.as_json(), 0

    reports, code = choice.each(look)
    rows += [(each["pipeline"], "", "", "", "", "cannot be read") for each in reports if "error" in each]
    emit({"pipelines": reports}) if as_json else say(table(rows, right=range(1, 4)))
    sys.exit(code)


def _show(pipeline: Pipeline, found: Status) -> None:
    say(f"{found.pipeline}: {counted(found.files, 'file')} committed, {len(found.unresolved):,} failed.")
    if found.due:
        say(f"{'Late: a file was' if found.late else 'The next file is'} due by {_time(found.due)} UTC.")
    if found.latest:
        say(f"Rows: {found.rows}.\n")
        header = ("Committed (UTC)", "File", "Read", "Delivered", "Rejected", "Dropped", "SHA-256")
        body = [(_time(f.at), f.load.name, *astuple(f.load.counts), f.load.file_hash[:12]) for f in found.latest]
        say(table([header, *body], right=range(2, 6)))
    if found.unfinished:
        say(f"\nWork on {counted(found.unfinished, 'file')} is unfinished. A run deals with it.")
    if found.missed:
        say(f"\n{counted(found.missed, 'observation')} missed: filedge dead-letters {pipeline.naming}")
    for failure in found.unresolved:
        say(f"\n{failure.name} is {failure.state} since {failure.at[:10]}:\n{failure.reason}")


def _events(audit: Audit, events: list[Event]) -> str:
    from filedge.audit import loads
    from filedge.review.wording import told

    names = {hash: each.load.name for hash, each in loads.by_hash(audit, {e.file_hash or "" for e in events}).items()}
    rows = [
        (
            e.number,
            _time(e.at),
            e.kind,
            names.get(e.file_hash or "") or e.detail.get("name", ""),
            (e.file_hash or "")[:12],
            told(e),
        )
        for e in events
    ]
    return table([("No.", "UTC", "Event", "File", "SHA-256", ""), *rows], right=[0])


@click.command()
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@click.option("--limit", default=50, type=click.IntRange(1, 10**9), show_default=True, help="The latest so many.")
@options.audit_db_url
@options.as_json
def history(choice: options.Choice, file: str | None, limit: int, audit_db_url: str | None, as_json: bool) -> None:
    """List what has happened, oldest first: to the pipeline, or to the files of one name or hash.

    \b
    filedge history --pipeline orders orders_2031-03-14.csv
    """
    from filedge.audit import loads

    with options.audit_of(choice.load(bind=False), audit_db_url) as audit:
        hashes = loads.ever_named(audit, file) if audit and file else None
        if file and not hashes:
            raise UsageError(
                f"the audit has no file {quoted(file)}",
                advice=suggestion(file, loads.recent_names(audit) if audit else ()),
            )
        events = audit.latest_events(limit, hashes) if audit else []
        if as_json:
            emit({"events": [each.as_json() for each in events]})
        else:
            say(_events(audit, events) if audit and events else "Nothing has happened yet.")
            if not file and events and events[-1].number - events[0].number >= len(events):
                say("The numbers that are left out are the intents that come before commits.")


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
def lineage(
    choice: options.Choice,
    file: str | None,
    line: int | None,
    values: tuple[str, ...],
    with_text: bool,
    audit_db_url: str | None,
    as_json: bool,
) -> None:
    """Trace a file, or a delivered row, to its line and to the definition that loaded it.

    FILE is a name, or the start of a hash such as a row's _source_file_hash.

    \b
    filedge lineage --pipeline orders --row order_id=A-1007
    filedge lineage --pipeline orders orders_2031-03-14.csv --line 41
    """
    from filedge.audit import loads
    from filedge.review import lineage as tracing

    if bool(file) == bool(values) or (values and line) or not all("=" in each for each in values):
        raise click.UsageError("Name a file, or else pass --row COLUMN=VALUE.")
    with options.audit_of(pipeline := choice.load(bind=False), audit_db_url) as audit:
        if audit is None:
            raise UsageError(f"{pipeline.id} has not run yet, so its audit is empty")
        found: list[tuple[StoredLoad, int | None, list[str]]] = []
        if file:
            for each in loads.named(audit, file) or [loads.the_one(audit, file)]:
                fates = list(tracing.fates(pipeline, audit, each, line)) if line else []
                if line and not fates:
                    fates = [_no_row(line, each.load.notes.get("last_line", 0))]
                found.append((each, line, fates))
        else:
            rows = tracing.origins(pipeline, dict(each.split("=", 1) for each in values))
            known = loads.by_hash(audit, {each.file_hash for each in rows})
            found = [
                (known[r.file_hash], r.line, [f"delivered, and found at {r.exporter}"])
                for r in rows
                if r.file_hash in known
            ]
            if not found:
                raise UsageError("no row that this pipeline delivered has those values")
        if as_json:
            emit({"lineage": [_traced(audit, *each) for each in found]})
        else:
            say("\n\n".join(_trace(audit, *each, with_text) for each in found))


def _no_row(line: int, last: int) -> str:
    if line > last:
        return f"past the file's last row, which starts on line {last}" if last else "the file has no rows"
    return (
        "neither rejected nor dropped, and no table has a row of it. It may be a header, empty or inside a quoted "
        "cell; if not, `filedge verify` says whether rows are missing"
    )


def _traced(audit: Audit, file: StoredLoad, line: int | None, fates: list[str]) -> dict[str, Any]:
    events = [each.as_json() for each in audit.latest_events(1000, [file.load.file_hash])]
    return file.as_json() | {
        "line": line,
        "fates": fates,
        "definition": audit.definition_text(file.definition_id),
        "events": events,
    }


def _trace(audit: Audit, file: StoredLoad, line: int | None, fates: list[str], with_text: bool) -> str:
    from filedge.audit import loads
    from filedge.review.wording import told

    load = file.load
    rows = [("SHA-256", load.file_hash)]
    if load.corrects:
        rows += [("Corrects", f"rejected rows of {load.corrects}")]
    else:
        rows += [("Read from", f"{load.notes['path']}, {counted(load.size, 'byte')}")]
    rows += [(f"Line {line}", fate) for fate in fates]
    rows += [(f"Item {item}", str(counts)) for item, counts in load.items.items()]
    rows += [(f"Sum of {name}", total) for name, total in load.notes.get("sums", {}).items()]
    rows += [("Remark", each) for each in remarks(load)]
    rows += [("Definition", file.definition_id), ("Exporters", ", ".join(loads.destinations_of(audit, load.file_hash)))]
    rows += [(_time(each.at), f"{each.kind}: {told(each)}") for each in audit.latest_events(20, [load.file_hash])]
    text = (
        f"\n\n{audit.definition_text(file.definition_id) or 'Its text was lost with an Audit DB.'}" if with_text else ""
    )
    return f"{table([[load.name + (f':{line}' if line else '')]])} ({file.state})\n{table(rows, indent='  ')}{text}"
