"""`filedge author`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.results import (
    Authored,
)

if TYPE_CHECKING:
    from filedge.authoring.new_draft import DateOrder, DecimalMark, TwoDigitYears

_MARKS: dict[str, DecimalMark] = {".": ".", ",": ",", "point": ".", "comma": ","}


@click.command()
@click.argument("sample", required=False, type=click.Path())
@options.chooses_pipeline
@click.option(
    "--yes",
    is_flag=True,
    help="Write with no screen. It writes nothing if a question is open, or if the sample would fail.",
)
@click.option("--out", metavar="NAME", help="The pipeline's id. Default: from the table, or the sample's name.")
@click.option("--dest-table", metavar="NAME", help="The table to deliver to.")
@click.option(
    "--exporter",
    "exporters",
    metavar="KIND",
    multiple=True,
    help="duckdb (default), sqlite, parquet, csv, ndjson, postgres or nats. Repeatable.",
)
@click.option("--watch", metavar="DIR", help="The watched directory, from the workspace's root. Default: landing/ID.")
@click.option("--format", metavar="FORMAT", help="The sample's format, where its name and content do not show it.")
@click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1251. Default: detected.")
@click.option("--skip-lines", type=int, metavar="N", help="Set aside this many lines at the top of each file.")
@click.option("--header/--no-header", default=None, help="Whether the sample has a header row. Default: inferred.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False), help="For dates such as 01/02/2031."
)
@click.option("--decimal-mark", type=click.Choice(list(_MARKS)), help="For numbers such as 1,234.")
@click.option("--two-digit-years", type=click.Choice(["past", "future"]), help="The century of dates such as 14/03/55.")
@click.option(
    "--quote", type=click.Choice(["double", "single", "none"]), help="The quotes round cells. Default: found."
)
@click.option("--short-rows", is_flag=True, default=None, help="Rows leave off their empty last cells.")
@click.option(
    "--not-data",
    metavar="TEXT",
    multiple=True,
    help="A sheet, JSON array, last line or row's label that is not data. * stands for any text. Repeatable.",
)
@click.option("--detect-totals/--no-detect-totals", default=None, help="Switch it off if rows only look like totals.")
@click.option("--dead-letters", is_flag=True, help="With --yes, send rows that cannot be read to the dead letters.")
@options.as_json
def author(
    choice: options.Choice,
    sample: str | None,
    yes: bool,
    out: str | None,
    dest_table: str | None,
    exporters: tuple[str, ...],
    watch: str | None,
    date_order: DateOrder | None,
    decimal_mark: str | None,
    two_digit_years: TwoDigitYears | None,
    not_data: tuple[str, ...],
    dead_letters: bool,
    as_json: bool,
    **source: object,
) -> None:
    """Turn a sample file into a pipeline folder and a registry entry, or reopen a pipeline.

    \b
    filedge author Settle_2031-03-05.csv
    filedge author orders.csv --yes --exporter parquet --date-order dmy
    filedge author --pipeline orders
    """
    workspace, id = choice.scope()
    mark = _MARKS[decimal_mark] if decimal_mark else None
    given = {key: value for key, value in {**source, "not_data": list(not_data) or None}.items() if value is not None}
    wanted = filedge.AuthorOptions(
        out, dest_table, exporters, watch, given, date_order, mark, two_digit_years, dead_letters
    )
    if yes:
        _report(filedge.author(sample, wanted, workspace=workspace, pipeline=id), as_json)
        return
    from filedge.tui.launch import open_screens  # late, since Textual is slow to import

    saved, exit_code = open_screens(sample, wanted, workspace, id)
    if saved:
        _report(saved, as_json)
    sys.exit(exit_code)


def _report(done: Authored, as_json: bool) -> None:
    emit(done) if as_json else say("\n".join(_described(done)))


def _described(done: Authored) -> Iterator[str]:
    if done.columns:
        several = len({each.item for each in done.columns}) > 1
        rows = [
            (f"{c.item}.{c.name}" if several else c.name, c.described, c.confidence, c.evidence) for c in done.columns
        ]
        yield table([("Column", "Type", "Confidence", "Evidence"), *rows]) + "\n"
    for item, column in done.unique.items():
        yield f"{column} is unique in the sample. To drop repeats, add the step dedupe.{item} with `by: [{column}]`."
    yield from done.notes
    yield from (f"{'Wrote' if path in done.created else 'Updated'} {path}" for path in done.written)
    if not done.written:
        yield "Nothing had to change."
    yield "\nNext:"
    yield from (f"  {command}" for command in done.next_commands)
