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
@click.option("--yes", is_flag=True, help="Write with no screen. Exits 2 on a question that no option answers.")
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
    given = {key: value for key, value in source.items() if value is not None}
    wanted = filedge.AuthorOptions(out, dest_table, exporters, watch, given, date_order, mark, two_digit_years)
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
