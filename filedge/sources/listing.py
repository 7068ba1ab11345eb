"""Which files to look at, and whether they have stopped changing."""

from __future__ import annotations

import errno
import fnmatch
import os
import re
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filedge.errors import SurroundingsError, SystemFailure, UsageError, environment_errors, storable
from filedge.sources.entries import DirectoryEntry, entry_at, of_file, of_object, stat_hash
from filedge.workspace.buckets import is_remote, is_uri, located
from filedge.workspace.files import given, shown

QUIET_SECONDS = 0.5
PATIENCE_SECONDS = 2.0
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".swp", "~")


def is_partial(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower().endswith(_UNFINISHED)


def _objects(folder: Path, wanted: Callable[[str], object]) -> Iterator[DirectoryEntry]:
    store, key = located(top := str(folder).rstrip("/"))
    try:
        objects = store.ls(key, detail=True)
    except FileNotFoundError:
        if not store.exists(key.partition("/")[0]):
            raise SurroundingsError("there is no such bucket", subject=top) from None
        objects = []  # a bucket has no empty folders
    for info in objects:
        if info["type"] == "file" and (name := info["name"][len(key) + 1 :]) and wanted(name):
            yield of_object(f"{top}/{name}", info)


@contextmanager
def _scanned(folder: Path) -> Iterator[tuple[Iterator[os.DirEntry[str]], Callable[[os.DirEntry[str]], os.stat_result]]]:
    """A folder's entries, and the way to the same facts about one that `os.stat` gives."""
    if os.scandir not in os.supports_fd:  # on Windows, where an entry's own facts lack the inode
        with os.scandir(folder) as entries:
            yield entries, os.stat
        return
    # By its descriptor, so that the system does not walk the whole path for each file.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with os.scandir(descriptor) as entries:
            yield entries, os.DirEntry.stat
    finally:
        os.close(descriptor)


def _files(folder: Path, wanted: Callable[[str], object], known: Container[int]) -> tuple[list[DirectoryEntry], int]:
    if not folder.is_dir():
        raise SurroundingsError(
            f"the watched directory {shown(folder)} does not exist", advice="Create it, or pass --dir."
        )
    top, found, skipped = os.path.join(folder, ""), [], 0
    with _scanned(folder) as (entries, stat_of):
        for entry in entries:
            try:
                path, stat = top + entry.name, stat_of(entry)
                if stat_hash(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) in known:
                    skipped += 1
                elif entry.is_file() and wanted(entry.name):
                    found.append(of_file(path, stat))
            except OSError as error:
                # Not if it was renamed since the folder was listed, or is a link that leads nowhere.
                if error.errno not in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR) and wanted(entry.name):
                    raise SystemFailure(str(error.strerror), subject=shown(top + entry.name)) from error
    return found, skipped


class Listing(NamedTuple):
    files: list[DirectoryEntry]
    known: int  # how many files were left out by their stat hashes
    others: list[str]  # the names that the pattern does not match


def watched(
    folder: Path, patterns: Sequence[str], names_of: Callable[[str], Sequence[str]], known: Container[int] = ()
) -> Listing:
    """A file matches by any of `names_of` its name. A folder may hold years of files, so little is spent on those
    whose stat hashes are `known`.
    """
    matches, others = re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match, []

    def wanted(name: str) -> bool:
        if is_partial(name):
            return False
        if not (fits := bool(matches(name)) or any(map(matches, names_of(name)))):
            others.append(storable(name))
        return fits

    with environment_errors(shown(folder)):
        files, skipped = (list(_objects(folder, wanted)), 0) if is_remote(folder) else _files(folder, wanted, known)
    return Listing(files, skipped, sorted(others))


def by_name(files: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
    """With numbers by their value, so that part2 comes before part10."""
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda run: run[0].zfill(30), name := file.name), name))


def named(path: str | os.PathLike[str]) -> DirectoryEntry:
    text = str(path) if is_uri(str(path)) else str(given(path))
    path = text.partition("?")[0] if is_uri(text) else path  # what follows could be a signature
    with environment_errors(path):
        try:
            return entry_at(text)
        except FileNotFoundError:
            if os.path.exists(text):
                raise UsageError("this is not a file", subject=path, advice="For a folder, pass --dir.") from None
            raise UsageError("there is no such file", subject=path) from None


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
                latest[file.path] = entry_at(file.path)
            except OSError:
                del latest[file.path]
            else:
                if latest[file.path] != file:
                    changing.append(latest[file.path])
    left_out = set(changing)
    return [file for file in latest.values() if file not in left_out], changing
