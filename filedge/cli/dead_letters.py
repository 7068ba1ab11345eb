"""`filedge dead-letters`."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table, warn
from filedge.errors import counted, quoted, storable
from filedge.results import (
    CellChange,
    DeadLetter,
    MissedObservation,
    Replay,
)


def _missed(each: MissedObservation) -> str:
    what = f"{counted(each.row_count, 'row')} of {each.file_name} at {each.step}" if each.step else "some spans"
    return f"{each.aspect} missed {what}: {each.reason}"


def _line(each: DeadLetter | MissedObservation) -> str:
    if isinstance(each, MissedObservation):
        return f"{each.id}  {_missed(each)}"
    return f"{each.id}  {each.file_name}:{each.line}: {each.reason} ({each.step})"


def _page(each: DeadLetter | MissedObservation) -> str:
    if isinstance(each, MissedObservation):
        return _missed(each)
    cells = {"the record": each.original} if isinstance(each.original, str) else each.original
    values = table(
        [(name, "null" if cell is None else quoted(cell, 2000)) for name, cell in cells.items()], indent="  "
    )
    return f"{each.id}\n{each.file_name}:{each.line} was rejected by {each.step}: {each.reason}\n\n{values}"


@click.group("dead-letters", cls=options.ListsByDefault)
def dead_letters() -> None:
    """List, show, export and replay rejected rows and missed observations. With no command, it lists."""


@dead_letters.command("list")
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@options.audit_db_url
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line, with the original values.")
def list_dead_letters(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """List those that are open, of all delivered files or of the one named.

    \b
    filedge dead-letters --pipeline orders
    """
    each = None
    for each in filedge.dead_letters(choice.load(bind=False), listener=options.listener(), **given):
        emit(each) if as_json else say(_line(each))
    if not (each or as_json):
        say("There are no dead letters.")


@dead_letters.command()
@click.argument("id", type=storable)
@options.chooses_pipeline
@options.audit_db_url
@options.as_json
def show(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Show one with its values. ID is as the list gives it, or FILE:LINE.

    \b
    filedge dead-letters show orders_2031-03-14.csv:41
    """
    for each in filedge.find_dead_letters(choice.load(bind=False), listener=options.listener(), **given):
        emit(each) if as_json else say(_page(each))


@dead_letters.command()
@click.argument("file", type=storable, required=False)
@options.chooses_pipeline
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="CSV", help="A new file to write.")
@options.audit_db_url
@options.as_json
def export(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Write the rejected rows as CSV, to correct and then replay.

    \b
    filedge dead-letters export --pipeline orders --out fixes.csv
    """
    pipeline = choice.load(bind=False)
    sheet = filedge.export_dead_letters(pipeline, listener=options.listener(), **given)
    if as_json:
        emit(sheet)
        return
    say(f"Wrote {counted(sheet.rows, 'row')} to {sheet.path}. Correct their cells, as text, and then:")
    say(f"  filedge dead-letters replay {pipeline.naming} --reason TEXT {shlex.quote(sheet.path)}")


@dead_letters.command()
@click.argument("sheet", required=False, type=click.Path(path_type=Path))
@options.chooses_pipeline
@click.option("--rows", is_flag=True, help="Every rejected row as it is, after a change to the pipeline.")
@click.option("--observations", is_flag=True, help="Every observation that an aspect missed.")
@options.decides
def replay(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Deliver the corrected rows of an exported SHEET, or send missed observations. None goes twice.

    \b
    filedge dead-letters replay --pipeline orders --reason "per the partner's mail" fixes.csv
    filedge dead-letters replay --pipeline orders --reason "service is back" --observations
    """
    done = filedge.replay(choice.load(), listener=(log := options.listener()), **given)
    log.close()
    for line in _outcomes(done):
        (warn if as_json else say)(line)
    summary = (
        f"{counted(done.replayed, 'dead letter')} {'would be ' * done.dry_run}replayed, {len(done.left):,} left open."
    )
    emit(done) if as_json else say(summary)
    sys.exit(done.exit_code)


@dead_letters.command()
@options.chooses_pipeline
@click.option("--aspect", required=True, metavar="ID", help="The aspect whose missed observations are to go.")
@options.reason
@options.audit_db_url
def dismiss(choice: options.Choice, **given: Any) -> None:
    """Give up an aspect's missed observations, and delete their copies of the rows."""
    dismissed = filedge.dismiss_observations(choice.load(), listener=options.listener(), **given)
    say(f"Gave up {counted(len(dismissed), 'observation')}.")


def _change(each: CellChange) -> str:
    before, after = ("null" if cell is None else quoted(cell) for cell in (each.before, each.after))
    delivered = "" if each.delivered == each.after else f", delivered as {each.delivered}"
    return f"{each.column}: {before} is now {after}{delivered}"


def _outcomes(done: Replay) -> Iterator[str]:
    for row in done.rejected_rows:
        passes = "; ".join(["passes", *map(_change, row.changes)])
        yield f"{row.file_name}:{row.line}: {f'still rejected: {row.still_rejected}' if row.still_rejected else passes}"
    yield from dict.fromkeys(f"{each.aspect}: {each.still_missed}" for each in done.observations if each.still_missed)
