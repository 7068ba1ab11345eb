"""Showing the app on a terminal."""

import gc
import sys
from pathlib import Path

from msgspec.structs import replace

from filedge.api.authoring import authored, starting_point
from filedge.authoring.new_draft import AuthorOptions
from filedge.errors import UsageError
from filedge.results import Authored
from filedge.tui.app import Author


def open_screens(
    sample: str | None, options: AuthorOptions, workspace: str | Path | None, pipeline: str | None
) -> tuple[Authored | None, int]:
    """What was saved, if anything, and the exit code."""
    path, root = starting_point(sample, workspace)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("there is no terminal to show the screens on", advice="Pass --yes to write without them.")
    gc.freeze()
    gc.set_threshold(2_000, 20, 1_000)  # small collections, since a long one would stall a key
    app = Author(root, path, pipeline, options)
    saved = app.run()
    # The user has seen the columns and the notes.
    return authored(replace(saved[0], guesses={}, notes=()), saved[1]) if saved else None, app.return_code or 0
