"""A result as JSON."""

import datetime as dt
import json

from msgspec import to_builtins


def to_json(result: object) -> str:
    """The text that the command prints with `--json`."""
    return json.dumps(to_builtins(result, builtin_types=[dt.datetime]), default=dt.datetime.isoformat)
