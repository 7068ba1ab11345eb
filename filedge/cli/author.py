"""`filedge author`."""

from __future__ import annotations

import gc
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from filedge.cli import options
from filedge.cli.output import emit, say, table
from filedge.errors import UsageError

if TYPE_CHECKING:
    from filedge.authoring.draft import Draft
    from filedge.authoring.saving import Change


def _sample(ctx: click.Context, param: click.Parameter, text: str | None) -> Path | None:
    if text is None or ctx.resilient_parsing:
        return None
    from filedge.sources.listing import named
    from filedge.workspace.files import given

    named(text)
    return given(text) if "://" in text else Path(text)


@click.command()
@click.argument("sample", required=False, type=click.Path(), callback=_sample)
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
@click.option("--encoding", metavar="NAME", help="The text encoding, if not UTF-8, UTF-16 or Windows-1252.")
@click.option("--skip-lines", type=int, metavar="N", help="Set aside this many lines at the top of each file.")
@click.option("--header/--no-header", default=None, help="Whether the sample has a header row. Default: inferred.")
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False), help="For dates such as 01/02/2031."
)
@click.option("--decimal-mark", type=click.Choice([".", ",", "point", "comma"]), help="For numbers such as 1,234.")
@options.as_json
def author(
    choice: options.Choice,
    sample: Path | None,
    yes: bool,
    out: str | None,
    dest_table: str | None,
    exporters: tuple[str, ...],
    watch: str | None,
    date_order: str | None,
    decimal_mark: str | None,
    as_json: bool,
    **source: object,
) -> None:
    """Turn a sample file into a pipeline folder and a registry entry, or reopen a pipeline.

    \b
    filedge author Settle_2031-03-05.csv
    filedge author orders.csv --yes --exporter parquet --date-order dmy
    filedge author --pipeline orders
    """
    from filedge.authoring.new_draft import AuthorOptions, new_draft, open_draft
    from filedge.authoring.saving import save

    root, id = choice.scope()
    mark = {"point": ".", "comma": ","}.get(str(decimal_mark), decimal_mark)
    given = {key: value for key, value in source.items() if value is not None}
    author_options = AuthorOptions(out, dest_table, exporters, watch, given, date_order, mark)
    if not yes:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("there is no terminal to show the screens on", advice="Pass --yes to write without them.")
        from filedge.tui.app import Author

        gc.freeze()
        gc.set_threshold(2_000, 20, 1_000)  # small collections, since a long one would stall a key
        app = Author(root, sample, id, author_options)
        if saved := app.run():
            _report(replace(saved[0], guesses={}, notes=()), saved[1], as_json)
        sys.exit(app.return_code)
    if id and sample:
        raise UsageError("a new sample's differences are accepted one by one, on the screen", advice="Leave out --yes.")
    if id:
        draft = open_draft(root, id)
    elif sample:
        draft = new_draft(root, sample, author_options)
    else:
        raise UsageError("--yes needs a sample file, or --pipeline ID to bring a runbook up to date")
    _refuse_questions(draft)
    _report(draft, save(draft), as_json)


def _refuse_questions(draft: Draft) -> None:
    from filedge.rows.convert.date_formats import date_order

    lines = []
    for (_, column), each in draft.questions.items():
        flags = (
            f"--date-order {date_order(a)}" if each.key == "format" else f"--decimal-mark {a}" for a in each.answers
        )
        lines.append(f"{column}: {each} Pass {' or '.join(flags)}")
    if lines:
        raise UsageError("\n".join(["The sample leaves this open, so nothing was written:", *lines]))


def _report(draft: Draft, changes: list[Change], as_json: bool) -> None:
    from filedge.definition.items import Column
    from filedge.engine.pipeline import naming as named
    from filedge.workspace.files import resolve, shown

    guesses = [
        (item, name, Column.model_validate(draft.column((item, name))), guess)
        for (item, name), guess in draft.guesses.items()
    ]
    if as_json:
        columns = [
            {"item": item, "name": name, "type": column.type, "confidence": guess.tier, "evidence": guess.evidence}
            for item, name, column, guess in guesses
        ]
        written = [shown(change.path) for change in changes]
        emit({"pipeline": draft.entry.id, "written": written, "columns": columns, "notes": draft.notes})
        return
    if guesses:
        several = len(draft.get("items")) > 1
        rows = [
            (f"{item}.{name}" if several else name, column.described, guess.tier, guess.evidence)
            for item, name, column, guess in guesses
        ]
        say(table([("Column", "Type", "Confidence", "Evidence"), *rows]) + "\n")
        for item, column in draft.get("authoring", "unique", default={}).items():
            say(f"{column} is unique in the sample. To drop repeats, add the step dedupe.{item} with `by: [{column}]`.")
    for note in draft.notes:
        say(note)
    for change in changes:
        say(f"{'Wrote' if change.before is None else 'Updated'} {shown(change.path)}")
    if not changes:
        say("Nothing had to change.")
    naming = named(draft.entry.id, draft.root)
    watched = draft.entry.watched_directory
    landing = watched if "://" in watched else resolve(draft.root, watched)
    say("\nNext:")
    for id in draft.section("exporters"):
        if (url := str(draft.get("exporters", id, "url"))).startswith("env:"):
            say(f"  export {url[4:]}=...    # the URL of {id}")
    if draft.sample and draft.sample.is_file():
        sample = shlex.quote(("./" if shown(draft.sample).startswith("-") else "") + shown(draft.sample))
        say(f"  filedge validate {naming} {sample}")
        if "://" not in f"{sample}{landing}" and draft.sample.parent != landing and draft.saved is None:
            say(f"  cp {sample} {shlex.quote(shown(landing))}/")
    say(f"  filedge run {naming}")
