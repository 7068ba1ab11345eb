"""Writes that survive a crash, folders that stay out of git, and locks that die with their process."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filedge.errors import SurroundingsError, surroundings


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old content or the new. The caller holds a lock, so the scratch name is its own."""
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.tmp")
    try:
        scratch.write_bytes(content)
        with suppress(FileNotFoundError):
            scratch.chmod(path.stat().st_mode)
        sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync(path.parent)


def make_data_folder(folder: Path) -> None:
    """Create a folder for data. The topmost one that is new ignores itself in git; the user's own are left alone."""
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    with surroundings(shown(folder)):
        folder.mkdir(parents=True, exist_ok=True)
        if new:
            (new[-1] / ".gitignore").write_text("# Data that Filedge keeps.\n*\n")
        for each in new:
            sync(each.parent)


@contextmanager
def locked(path: Path, busy: str, wait: float) -> Iterator[None]:
    """Hold `path` against other processes and threads, or raise `busy` after `wait` seconds."""
    # An empty SQLite file gives the system's file locks with a timeout, and with nothing more to import.
    with surroundings(shown(path), sqlite3.Error):
        connection = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    with closing(connection):
        with surroundings(shown(path), sqlite3.Error):
            try:
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise SurroundingsError(busy) from error
                raise
        yield


def resolve(root: Path, path: str) -> Path:
    """A path from a YAML file. It never depends on the current directory."""
    return (root / os.path.expanduser(path)).resolve()


def shown(path: Path | str) -> str:
    """A path as short as it can be from the current directory."""
    path = Path(path)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def local_path(text: str) -> str:
    """A validator for options that name a file or folder."""
    if re.match(r"[A-Za-z][A-Za-z0-9+]+://|env:|secrets:", text):
        raise ValueError("must be a path on this machine, not a URL or a placeholder")
    return text
