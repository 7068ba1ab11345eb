"""Text for a terminal or a log. Whatever came from a file is shown, never obeyed."""

from __future__ import annotations

import datetime as dt
import json
import sys
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import click

from filedge.errors import literal
from filedge.results import to_json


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


def emit(result: object) -> None:
    print(to_json(result))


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
