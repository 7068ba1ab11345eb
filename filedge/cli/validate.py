"""The commands that look and write nothing: `validate`, `preview` and `healthcheck`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from filedge.cli import options
from filedge.cli.output import emit, say, table, warn
from filedge.errors import DataError, UsageError, counted, quoted, suggestion
from filedge.review.wording import remarks

if TYPE_CHECKING:
    from filedge.engine.checks.rejections import Rejection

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
    from filedge.engine.checks.validate_file import validate_file

    found = validate_file(choice.load().definition, file, every_fault=True)
    name, clean = found.load.name, not (found.failure or found.rejections)
    if as_json:
        faults = [{key: value for key, value in asdict(each).items() if key != "file"} for each in found.rejections]
        verdict = {"valid": clean, "loads": not found.failure, "file_faults": found.file_faults, "faults": faults}
        emit({**found.load.as_json(), **verdict})
        sys.exit(0 if clean else 1)
    for text in (*_grouped(name, found.rejections), *found.file_faults):
        say(text + "\n")
    if clean:
        say(f"{name} is valid: {found.load.counts}.")
    elif found.failure:
        counts = found.load.counts
        rows = f", with faults in {counts.rejected:,} of {counted(counts.read, 'row')}" if counts.rejected else ""
        say(f"{name} would fail{rows}. A run would deliver none of it.")
    else:
        say(f"{name} would load, with dead letters: {found.load.counts}.")
    for remark in remarks(found.load):
        say(f"  {remark}")
    sys.exit(0 if clean else 1)


def _grouped(name: str, rejections: Sequence[Rejection]) -> Iterator[str]:
    groups: dict[tuple[str, str | None, str], list[Rejection]] = {}
    for each in rejections:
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
    from filedge.engine.checks.validate_file import validate_file
    from filedge.rows.arrays import as_text, whole

    definition = choice.load().definition
    if item is not None and item not in definition.items:
        raise UsageError(f"there is no item {quoted(item)}", advice=suggestion(item, definition.items))
    found = validate_file(definition, file, rows=most)
    if found.failure:
        raise DataError(found.failure)
    for name, rows in found.rows.items():
        if item in (None, name):
            columns = definition.delivered[name]
            cells = list(zip(*(as_text(whole(rows[each])).to_pylist() for each in columns), strict=True))
            types = [column.type for column in columns.values()]
            if as_json:
                for row in cells:
                    pairs = zip(columns, map(_json_value, row, types), strict=True)
                    print("{" + ", ".join(f"{json.dumps(key)}: {value}" for key, value in pairs) + "}")
                continue
            right = [at for at, type in enumerate(types) if type in ("integer", "decimal", "float")]
            body: list[Any] = [
                ["∅" if cell is None else cell[:60] + "…" * (len(cell) > 60) for cell in row] for row in cells
            ]
            say(f"{name}: {len(cells):,} of {counted(found.load.items[name].delivered, 'row')}")
            say(table([list(columns), types, *body], right) + "\n")
    for remark in remarks(found.load):
        warn(remark)


def _json_value(text: str | None, type: str) -> str:
    if text is not None and type in ("integer", "float", "boolean", "json"):
        return " ".join(text.split("\n")).replace("\r", " ")
    return json.dumps(text.replace(" ", "T") if text and type in ("datetime", "timestamp") else text)


@click.command()
@options.chooses_pipeline
@options.watched_dir
@options.audit_db_url
@options.as_json
def healthcheck(choice: options.Choice, dir: str | None, audit_db_url: str | None, as_json: bool) -> None:
    """Say whether the Audit DB, the watched directory, the destinations and the interpreters are usable.

    \b
    filedge healthcheck --pipeline orders
    """
    from filedge.engine.operations import healthcheck

    checks = list(healthcheck.healthcheck(choice.load(), dir, audit_db_url))
    code = max(check.exit_code for check in checks)
    if as_json:
        emit({"ok": not code, "checks": [{"name": c.name, "ok": not c.exit_code, "detail": c.detail} for c in checks]})
    else:
        say(table([("FAILED" if check.exit_code else "ok", check.name, check.detail) for check in checks]))
    sys.exit(code)
