"""The commands that look and write nothing: `validate`, `preview` and `healthcheck`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import click

import filedge
from filedge.cli import options
from filedge.cli.output import emit, say, table, warn
from filedge.errors import counted, quoted
from filedge.results import (
    PreviewedItem,
    RowFault,
    Validation,
)
from filedge.review.wording import remarks

SHOWN = 5  # lines of each group of faults


@click.command()
@click.argument("file", type=click.Path())
@options.chooses_pipeline
@options.as_json
def validate(choice: options.Choice, file: str, as_json: bool) -> None:
    """List every fault of a file, by line, column and value. Exits 1 if it has any.

    \b
    filedge validate --pipeline orders orders.csv
    """
    found = filedge.validate(choice.load(), file)
    emit(found) if as_json else say("\n".join(_described(found)))
    sys.exit(0 if found.valid else 1)


def _described(found: Validation) -> Iterator[str]:
    name, rows = found.name, found.rows
    yield from (text + "\n" for text in (*_grouped(name, found.faults), *found.file_faults))
    if found.valid:
        yield f"{name} is valid: {rows}."
    elif found.loads:
        yield f"{name} would load, with dead letters: {rows}."
    else:
        faults = f", with faults in {rows.rejected:,} of {counted(rows.read, 'row')}" if rows.rejected else ""
        yield f"{name} would fail{faults}. A run would deliver none of it."
    yield from (f"  {remark}" for remark in remarks(found))


def _grouped(name: str, faults: Sequence[RowFault]) -> Iterator[str]:
    groups: dict[tuple[str, str | None, str], list[RowFault]] = {}
    for each in faults:
        groups.setdefault((each.item, each.column, each.reason), []).append(each)
    several = len({item for item, _, _ in groups}) > 1
    for (item, column, reason), own in groups.items():
        title = f"{f'{item}: ' if several else ''}{f'{column} ' if column else ''}{reason}"
        lines = [
            f"  {name}:{each.line}" + ("" if each.value is None else f": {quoted(each.value)}") for each in own[:SHOWN]
        ]
        more = [f"  and {len(own) - SHOWN:,} more, which --json lists"] if len(own) > SHOWN else []
        yield "\n".join([f"{title} ({counted(len(own), 'row')})", *lines, *more])


@click.command()
@click.argument("file", type=click.Path())
@options.chooses_pipeline
@click.option(
    "--rows", "most", type=click.IntRange(0), default=10, show_default=True, help="How many rows of each item."
)
@click.option("--item", metavar="NAME", help="Show only this item.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a row. Decimals are exact, as text.")
def preview(choice: options.Choice, file: str, most: int, item: str | None, as_json: bool) -> None:
    """Show a file's first rows as they would be delivered.

    \b
    filedge preview --pipeline orders --rows 5 orders.csv
    """
    found = filedge.preview(choice.load(), file, rows=most, item=item)
    for name, own in found.items.items():
        if as_json:
            sys.stdout.writelines(f"{line}\n" for line in _json_lines(own))
        else:
            say(f"{name}: {len(own.text):,} of {counted(found.file.items[name].delivered, 'row')}\n{_table(own)}\n")
    for remark in remarks(found.file):
        warn(remark)


def _table(item: PreviewedItem) -> str:
    types = list(item.types.values())
    right = [at for at, type in enumerate(types) if type in ("integer", "decimal", "float")]
    body = [["∅" if cell is None else cell[:60] + "…" * (len(cell) > 60) for cell in row] for row in item.text]
    return table([list(item.types), types, *body], right)


def _json_lines(item: PreviewedItem) -> Iterator[str]:
    for row in item.text:
        pairs = zip(item.types, map(_json_value, row, item.types.values()), strict=True)
        yield "{" + ", ".join(f"{json.dumps(key)}: {value}" for key, value in pairs) + "}"


def _json_value(text: str | None, type: str) -> str:
    if text is not None and type in ("integer", "float", "boolean", "json"):
        return " ".join(text.split("\n")).replace("\r", " ")
    return json.dumps(text.replace(" ", "T") if text and type in ("datetime", "timestamp") else text)


@click.command()
@options.chooses_pipeline
@options.watched_dir
@options.audit_db_url
@options.as_json
def healthcheck(choice: options.Choice, as_json: bool, **given: Any) -> None:
    """Say whether the Audit DB, the watched directory, the destinations and the interpreters are usable.

    \b
    filedge healthcheck --pipeline orders
    """
    health = filedge.healthcheck(choice.load(), **given)
    rows = [("ok" if check.ok else "FAILED", check.name, check.detail) for check in health.checks]
    emit(health) if as_json else say(table(rows))
    sys.exit(health.exit_code)
