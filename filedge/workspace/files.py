"""Writes that survive a crash, folders that stay out of git, and locks that die with their process.

A path may be a bucket's. An object appears whole or not at all, and its folders need not exist.
"""

import errno
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filedge.definition.model import is_uri
from filedge.errors import SurroundingsError, environment_errors
from filedge.workspace.buckets import bucket_path, copy, is_remote, key_of, store_of

_BUSY_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)  # in seconds


def sync(path: Path) -> None:
    """Force a file, or a folder's list of names, to the disk."""
    windows = sys.platform == "win32"
    # Windows cannot open a folder in this way, so its names are left to the file system's journal.
    if is_remote(path) or (windows and path.is_dir()):
        return
    descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)  # it flushes only what is open for writing
    try:
        _flush(descriptor)
    finally:
        os.close(descriptor)


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # There fsync stops at the drive's own cache. Network shares refuse the full form, each with its own code.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while any program has either file open, as a virus scanner briefly has each new one."""
    for pause in _BUSY_PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def make_folder(folder: Path) -> None:
    if not is_remote(folder) and not folder.is_dir():
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        for each in new:
            sync(each.parent)


def write_atomically(path: Path, content: Any, *, parents: bool = False) -> None:
    """Readers see the old bytes or the new. The caller holds a lock, so the scratch name is its own."""
    if is_remote(path):
        store_of(path).pipe_file(key_of(path), bytes(content))
        return
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.tmp")
    if parents:
        make_folder(path.parent)
    try:
        scratch.write_bytes(content)
        if sys.platform != "win32":  # whose only mode is read-only, and such a file cannot be synced or deleted
            with suppress(FileNotFoundError):
                scratch.chmod(path.stat().st_mode)
        sync(scratch)
        _replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)
    sync(path.parent)


def move(source: Path, target: Path) -> None:
    """`target` appears whole. The caller syncs its folder. After a crash an object may be in both places."""
    if is_remote(source):
        copy(source, target)
        store_of(source).rm_file(key_of(source))
    else:
        make_folder(target.parent)
        _replace(source, target)


def write_uncached(descriptor: int, block: memoryview) -> None:
    """Past the system's cache where that works, which takes a tenth of the processor time and evicts nothing."""
    if sys.platform == "linux":
        import fcntl

        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        # Some file systems refuse that, and all do for a block that is not aligned. The plain write then takes it.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | os.O_DIRECT)
            block = block[os.write(descriptor, block) :]
        fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)
    while block:
        block = block[os.write(descriptor, block) :]


def put(scratch: Path, target: Path) -> None:
    """Move a local file to `target`, where it appears whole and durable."""
    try:
        if is_remote(target):
            store_of(target).put_file(str(scratch), key_of(target))
        else:
            sync(scratch)
            move(scratch, target)
            sync(target.parent)
    finally:
        scratch.unlink(missing_ok=True)


def files_under(folder: Path) -> list[str]:
    """At any depth, by their paths from `folder` with `/` between the parts, in order."""
    if is_remote(folder):
        keys = store_of(folder).find(top := key_of(folder))
        return sorted(key[len(top) + 1 :] for key in keys if not key.endswith("/"))
    start = len(os.path.join(folder, ""))  # the root of a drive or a share already ends in a separator
    paths = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
    return sorted(path[start:].replace(os.sep, "/") for path in paths)


def remove_folder(folder: Path) -> None:
    if is_remote(folder):
        for name in files_under(folder):
            (folder / name).unlink(missing_ok=True)
    elif folder.exists():
        shutil.rmtree(folder)


def make_data_folder(folder: Path) -> None:
    """Create a folder for data. The topmost one that is new ignores itself in git; the user's own are left alone."""
    if is_remote(folder):
        return
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    with environment_errors(shown(folder)):
        make_folder(folder)
        if new:
            (new[-1] / ".gitignore").write_text("# Data that Filedge keeps.\n*\n")


def check_writable(path: Path) -> None:
    """As far as can be told without writing."""
    if is_remote(path):
        with environment_errors(path):
            store_of(path).ls(key_of(path).partition("/")[0])
        return
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if nearest != path and not nearest.is_dir():
        raise SurroundingsError(f"{shown(nearest)} is a file, where a folder is needed")
    for each in {nearest, nearest if nearest.is_dir() else nearest.parent}:
        if not os.access(each, os.W_OK):
            raise SurroundingsError(f"{shown(each)} cannot be written", advice="Change its permissions.")


@contextmanager
def locked(path: Path, busy: SurroundingsError, wait: float) -> Iterator[None]:
    """Hold `path` against other processes and threads, or raise `busy` after `wait` seconds."""
    # An empty SQLite file gives the system's file locks with a timeout, and with nothing more to import.
    # Every version of Filedge must lock in the same way: `flock`, which filelock uses, does not see this lock.
    with environment_errors(shown(path), sqlite3.Error):
        connection = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    with closing(connection):
        with environment_errors(shown(path), sqlite3.Error):
            try:
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise busy from error
                raise
        yield


def resolve(root: Path, path: str) -> Path:
    """A path from a YAML file. It never depends on the current directory."""
    return bucket_path(path) if is_uri(path) else (root / os.path.expanduser(path)).resolve()


def location(root: Path, path: str) -> str:
    """The same as text, which needs no way to a bucket."""
    return path.rstrip("/") if is_uri(path) else str(resolve(root, path))


def given(path: str | os.PathLike[str]) -> Path:
    """A path from a command line or a caller."""
    return bucket_path(str(path)) if is_uri(str(path)) else Path(os.path.abspath(path))


def shown(path: Path | str) -> str:
    """A path as short as it can be from the current directory."""
    if is_uri(str(path)):
        return str(path)
    path = Path(path)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
