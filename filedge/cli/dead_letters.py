"""`filedge dead-letters`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say, table, warn
from filedge.cli.undo_reload import session_of
from filedge.errors import UsageError, counted, environment_errors, quoted, storable

if TYPE_CHECKING:
    from filedge.audit.records import DeadLetter, MissedObservation
    from filedge.audit.store import Audit
    from filedge.engine.loading.session import Session
    from filedge.engine.operations.replay import CorrectedRow


def _open(audit: Audit | None, file: str | None) -> tuple[Iterator[DeadLetter], list[MissedObservation]]:
    from filedge.audit import dead_letters, loads, missed_observations

    if audit is None:
        return iter(()), []
    files = (loads.named(audit, file) or [loads.the_one(audit, file)]) if file else None
    hashes = {each.load.file_hash for each in files or ()}
    return dead_letters.still_open(audit, files), [
        each for each in missed_observations.missed(audit) if not file or each.file_hash in hashes
    ]


def _told(letter: MissedObservation) -> str:
    what = f"{counted(letter.row_count, 'row')} of {letter.file_name} at {letter.step}" if letter.step else "some spans"
    return f"{letter.aspect} missed {what}: {letter.reason}"


@click.group("dead-letters", cls=options.ListsByDefault)
def dead_letters() -> None:
    """List, show, export and replay rejected rows and missed observations. With no command, it lists."""


@dead_letters.command("list")
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@options.audit_db_url
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with the original values.")
def list_letters(choice: options.Choice, file: str | None, audit_db_url: str | None, as_json: bool) -> None:
    """List those that are open, of all delivered files or of the one named.

    \b
    filedge dead-letters --pipeline orders
    """
    count = 0
    with options.audit_of(choice.load(bind=False), audit_db_url) as audit:
        rows, missed = _open(audit, file)
        for count, row in enumerate(rows, 1):  # noqa: B007
            emit(row.as_json()) if as_json else say(f"{row.id}  {row.file_name}:{row.line}: {row.reason} ({row.step})")
    for each in missed:
        emit(each.as_json()) if as_json else say(f"{each.id}  {_told(each)}")
    if not (count or missed or as_json):
        say("There are no dead letters.")


@dead_letters.command()
@click.argument("id", type=storable)
@options.chooses_pipeline
@options.audit_db_url
@options.as_json
def show(choice: options.Choice, id: str, audit_db_url: str | None, as_json: bool) -> None:
    """Show one with its values. ID is as the list gives it, or FILE:LINE.

    \b
    filedge dead-letters show orders_2031-03-14.csv:41
    """
    with options.audit_of(choice.load(bind=False), audit_db_url) as audit:
        rows, missed = _open(audit, None)
        found = [each for each in rows if id in (each.id, f"{each.file_name}:{each.line}")]
    if observation := next((each for each in missed if each.id == id), None):
        emit(observation.as_json()) if as_json else say(_told(observation))
    elif not found:
        raise UsageError(f"there is no open dead letter {quoted(id)}", advice="`filedge dead-letters` lists them.")
    for each in found:
        if as_json:
            emit(each.as_json())
            continue
        say(f"{each.id}\n{each.file_name}:{each.line} was rejected by {each.step}: {each.reason}\n")
        cells = {"the record": each.original} if isinstance(each.original, str) else each.original
        say(
            table([(name, "null" if cell is None else quoted(cell, 2000)) for name, cell in cells.items()], indent="  ")
        )


@dead_letters.command()
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="CSV", help="A new file to write.")
@options.audit_db_url
@options.as_json
def export(choice: options.Choice, file: str | None, out: Path, audit_db_url: str | None, as_json: bool) -> None:
    """Write the rejected rows as CSV, to correct and then replay.

    \b
    filedge dead-letters export --pipeline orders --out fixes.csv
    """
    import os
    import shlex

    from filedge.engine.operations.replay_sheet import sheet_of

    pipeline = choice.load(bind=False)
    with options.audit_of(pipeline, audit_db_url) as audit:
        rows = list(_open(audit, file)[0])
    if out.suffix.lower() not in (".csv", ".txt"):
        raise UsageError("the export is CSV, so its name should end in .csv", subject=out)
    if out.exists():
        raise UsageError(f"{out} is there already, and may hold your corrections", advice="Give another name.")
    with environment_errors(out), open(out, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as sheet:
        sheet.write(sheet_of(pipeline.definition, rows))
    if as_json:
        emit({"path": str(out), "rows": len(rows)})
        return
    say(f"Wrote {counted(len(rows), 'row')} to {out}. Correct their cells, as text, and then:")
    say(f"  filedge dead-letters replay {pipeline.naming} --reason TEXT {shlex.quote(str(out))}")


@dead_letters.command()
@click.argument("sheet", required=False, type=click.Path(path_type=Path))
@options.chooses_pipeline
@click.option("--rows", is_flag=True, help="Every rejected row as it is, after a change to the pipeline.")
@click.option("--observations", is_flag=True, help="Every observation that an aspect missed.")
@options.decides
def replay(
    choice: options.Choice, sheet: Path | None, rows: bool, observations: bool, reason: str, **given: Any
) -> None:
    """Deliver the corrected rows of an exported SHEET, or send missed observations. None goes twice.

    \b
    filedge dead-letters replay --pipeline orders --reason "per the partner's mail" fixes.csv
    filedge dead-letters replay --pipeline orders --reason "service is back" --observations
    """
    from filedge.audit import missed_observations
    from filedge.audit.records import decision
    from filedge.engine.operations.replay import replay_observations, replay_rows

    if bool(sheet) == rows and (rows or not observations):
        raise click.UsageError("Name a corrected sheet or pass --rows, or pass --observations.")
    said, dry_run, tell = decision(reason), given["dry_run"], warn if given["as_json"] else say
    outcomes: dict[str, str | None] = {}
    with session_of(choice, given["audit_db_url"], dry_run) as session:
        if sheet or rows:
            for fix, why in replay_rows(session, _fixes(session, sheet, outcomes), said):
                outcome = f"still rejected: {why}" if why else "; ".join(["passes", *_changes(fix)])
                tell(f"{fix.letter.file_name}:{fix.letter.line}: {outcome}")
                outcomes[fix.letter.id] = why
        missed = missed_observations.missed(session.audit) if observations else []
        for each, why in ((each, None) for each in missed) if dry_run else replay_observations(session, missed, said):
            if why and why not in outcomes.values():
                tell(f"{each.aspect}: {why}")
            outcomes[each.id] = why
    left = {id: why for id, why in outcomes.items() if why}
    if given["as_json"]:
        counts = asdict(session.report.rows)
        emit({"dry_run": dry_run, "replayed": len(outcomes) - len(left), "left": left, "rows": counts})
    else:
        done = counted(len(outcomes) - len(left), "dead letter")
        say(f"{done} {'would be ' * dry_run}replayed, {len(left):,} left open.")
    sys.exit(1 if left else 0)


def _changes(fix: CorrectedRow) -> Iterator[str]:
    for name, cells in fix.changes.items():
        old, new = ("null" if cell is None else quoted(cell) for cell in cells)
        value = fix.values.get(name, cells[1])
        yield f"{name}: {old} is now {new}" + ("" if value == cells[1] else f", delivered as {value}")


def _fixes(session: Session, sheet: Path | None, outcomes: dict[str, str | None]) -> list[CorrectedRow]:
    """It adds to `outcomes` the rows of the sheet that are out of date."""
    from filedge.audit import dead_letters, loads
    from filedge.engine.operations.replay_sheet import Row, corrected_rows, read_sheet

    rows = {each.id: each for each in dead_letters.still_open(session.audit)}
    as_they_are = {id: Row(each.original) for id, each in rows.items() if not isinstance(each.original, str)}
    corrected = read_sheet(session.definition, sheet) if sheet else as_they_are
    closed = [id for id in corrected if id not in rows]
    live = {
        start
        for start in {id[:12] for id in closed}
        if any(f.state == "committed" for f in loads.named(session.audit, start))
    }
    if stale := [id for id in closed if id[:12] not in live]:
        outcomes |= dict.fromkeys(stale, "its file has grown or been undone")
        session.notice(
            f"{counted(len(stale), 'row')}, such as {quoted(stale[0])}: the file has grown or gone. Export again."
        )
    if done := len(closed) - len(stale):
        session.notice(
            f"Passed over {counted(done, 'row')} with no open dead letter: replayed before, or no longer rejected."
        )
    return list(corrected_rows(session.definition, rows, corrected))


@dead_letters.command()
@options.chooses_pipeline
@click.option("--aspect", required=True, metavar="ID", help="The aspect whose missed observations are to go.")
@options.reason
@options.audit_db_url
def dismiss(choice: options.Choice, aspect: str, reason: str, audit_db_url: str | None) -> None:
    """Give up an aspect's missed observations, and delete their copies of the rows."""
    from filedge.audit import missed_observations
    from filedge.audit.records import decision

    with session_of(choice, audit_db_url, False) as session:
        if not (own := [each for each in missed_observations.missed(session.audit) if each.aspect == aspect]):
            raise UsageError(f"{quoted(aspect)} has missed no observation")
        for each in own:
            missed_observations.close_missed(session.audit, each, "unobserved", decision(reason))
    say(f"Gave up {counted(len(own), 'observation')}.")
