"""Which files to look at, and whether they have stopped changing."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Sequence

from filedge.definition.model import is_uri
from filedge.errors import UsageError, environment_errors
from filedge.sources.entries import DirectoryEntry
from filedge.sources.kinds import source_of
from filedge.sources.selection import Selection
from filedge.workspace.files import given, shown

QUIET_SECONDS = 0.5
PATIENCE_SECONDS = 2.0


def watched(root: str, selection: Selection) -> list[DirectoryEntry]:
    with environment_errors(shown(root)):
        return list(source_of(root).walk(root, selection))


def by_name(files: Iterable[DirectoryEntry]) -> list[DirectoryEntry]:
    """With numbers by their value, so that part2 comes before part10, and a.csv before `a (1).csv`."""

    def key(file: DirectoryEntry) -> tuple[str, str]:
        stem = re.sub(r"(\.[A-Za-z]\w*)+$", "", name := file.name)
        return re.sub(r"\d+", lambda run: run[0].zfill(30), stem), name

    return sorted(files, key=key)


def folders_between(root: str, folder: str) -> str | None:
    """From `root` down to `folder`, each with a slash after it. None if it is elsewhere."""
    plain = (each if is_uri(each) else os.path.realpath(each).replace(os.sep, "/") for each in (root, folder))
    top, own = (each.rstrip("/") + "/" for each in plain)
    return own[len(top) :] if own.startswith(top) else None


def named(path: str | os.PathLike[str], root: str | None = None) -> DirectoryEntry:
    """A file under `root` has the name that a listing of that would give it."""
    text = str(path) if is_uri(str(path)) else str(given(path))
    path = text.partition("?")[0] if is_uri(text) else path  # what follows could be a signature
    with environment_errors(path):
        try:
            entry = source_of(text).entry(text)
        except FileNotFoundError:
            if os.path.exists(text):
                raise UsageError("this is not a file", subject=path, advice="For a folder, pass --dir.") from None
            raise UsageError("there is no such file", subject=path) from None
    return entry._replace(folders=folders_between(root, os.path.dirname(text)) or "") if root else entry


def at_rest(files: Sequence[DirectoryEntry]) -> tuple[list[DirectoryEntry], list[DirectoryEntry]]:
    """Wait briefly for files that were written just now. Returns those at rest, and those still changing."""
    deadline, latest = time.monotonic() + PATIENCE_SECONDS, {file.path: file for file in files}
    # A time in the future says nothing, so such a file is watched for the full interval.
    changing = [file for file in files if file.age < QUIET_SECONDS]
    while changing and time.monotonic() < deadline:
        time.sleep(min(QUIET_SECONDS, max(0, QUIET_SECONDS - min(file.age for file in changing))))
        watching, changing = changing, []
        for file in watching:
            try:
                latest[file.path] = source_of(file.path).entry(file.path)._replace(folders=file.folders)
            except OSError:
                del latest[file.path]
            else:
                if latest[file.path] != file:
                    changing.append(latest[file.path])
    left_out = set(changing)
    return [file for file in latest.values() if file not in left_out], changing
