"""Text for a terminal or a log. Whatever came from a file is shown, never obeyed."""

from __future__ import annotations

import datetime as dt
import json
import re
import sys
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from filedge.errors import counted, literal, quoted

if TYPE_CHECKING:
    from filedge.audit.records import Load


def say(text: str = "") -> None:
    print("\n".join(map(literal, text.split("\n"))))


def warn(text: str) -> None:
    sys.stdout.flush()
    print("\n".join(map(literal, text.split("\n"))), file=sys.stderr)


def logs_json() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get("log_format") == "json")


def log(level: str, event: str, message: str, **facts: Any) -> None:
    at = dt.datetime.now(dt.UTC).isoformat(timespec="milliseconds")
    sys.stderr.write(json.dumps({"time": at, "level": level, "event": event, "message": message, **facts}) + "\n")


def complain(text: str, **facts: Any) -> None:
    """Of what has stopped a command."""
    log("error", "error", text, **facts) if logs_json() else warn(text)


def emit(value: Any) -> None:
    print(json.dumps(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def table(rows: Sequence[Sequence[object]], right: Collection[int] = (), indent: str = "") -> str:
    cells = [[literal(f"{cell:,}" if type(cell) is int else str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        padding = " " * (widths[at] - _width(cell))
        return padding + cell if at in right else cell + padding

    return "\n".join((indent + "  ".join(padded(*each) for each in enumerate(row))).rstrip() for row in cells)


def remarks(load: Load, *, new_columns: bool = True) -> Iterator[str]:
    """What happened to a file besides its rows being delivered."""
    notes = load.notes
    if notes.get("extends") and load.supersedes:
        yield "it extends the file loaded before under this name, and takes its place"
    elif len(load.supersedes) > notes.get("corrections_withdrawn", 0):
        yield "it takes the place of what was loaded before under this name"
    if load.corrects or "again" in notes:
        yield "a correction of rejected rows" if load.corrects else "loaded again"
    if count := notes.get("corrections_withdrawn"):
        yield f"{counted(count, 'correction')} of its dead letters no longer applied, and went with the old rows"
        yield "lines of it that are still rejected are open dead letters again"
    if notes.get("beside"):
        yield "its rows are added to those of an earlier file of this name"
    if notes.get("after_failed"):
        yield "it counts as the correction of the file that failed at this path, which was never delivered"
    for fate in ("rejected", "dropped"):
        yield from (f"{count:,} {fate} by {step}" for step, count in notes.get(f"{fate}_by", {}).items())
    if new_columns and (names := notes.get("new_columns")):
        yield f"left out {counted(len(names), 'undeclared column')}: {', '.join(map(quoted, names[:20]))}"
    if names := notes.get("absent_columns"):
        yield f"no record has {', '.join(map(quoted, names[:20]))}"
    if notes.get("dialect", {}).get("encoding") == "cp1252":
        yield "it is not UTF-8, and was read as Windows-1252"
    for column, spelling in notes.get("spellings", {}).items():
        words = {",": "with a decimal comma", ".": "with a decimal point"}
        yield f"{column} was read {words.get(spelling, f'as {spelling}')}"
    if count := notes.get("lines_set_aside"):
        lines = re.sub(r"(?<=.{40}),.*", ",…", notes["set_aside_at"])
        yield f"set aside as title, footer or totals: {'line' if count == 1 else 'lines'} {lines}"
