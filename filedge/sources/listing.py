"""Files before they are read: which to look at, and whether they have stopped changing."""

from __future__ import annotations

import errno
import fnmatch
import math
import os
import re
import struct
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from filedge.errors import SurroundingsError, SystemFailure, UsageError, environment_errors, storable
from filedge.readers.protocol import Format
from filedge.workspace.buckets import is_remote, is_uri, located
from filedge.workspace.files import given, shown

QUIET_SECONDS = 0.5
PATIENCE_SECONDS = 2.0

_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".swp", "~")
_pack, _64_BITS = struct.Struct("<4Q").pack, 2**64 - 1


def _token(path: str, size: int, modified: int, changed: int, inode: int) -> int:
    """A file's path and signature as one number of 63 bits. To write the signature out takes twice as long."""
    numbers = _pack(size, modified & _64_BITS, changed & _64_BITS, inode)
    return xxh3_64_intdigest(numbers + path.encode("utf-8", "surrogateescape")) >> 1


class DirectoryEntry(NamedTuple):
    path: str  # or an object's URI
    fingerprint: str = "0"  # starts with the size, and differs after any write or replacement

    @property
    def size(self) -> int:
        return int(self.fingerprint.partition(" ")[0])

    @property
    def age(self) -> float:
        """Seconds since it was written. An object is never seen half written, and counts as old."""
        return math.inf if is_uri(self.path) else time.time() - int(self.fingerprint.split()[1]) / 1e9

    @property
    def token(self) -> int | None:
        """An object needs none, since the time goes into listing a bucket."""
        return None if is_uri(self.path) else _token(self.path, *map(int, self.fingerprint.split()))

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def text(self) -> str:
        return storable(self.path)


def of_file(path: str, stat: os.stat_result) -> DirectoryEntry:
    return DirectoryEntry(path, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}")


def _of_object(uri: str, info: Mapping[str, Any]) -> DirectoryEntry:
    version = next(str(info[key]) for key in ("generation", "ETag", "etag") if info.get(key)).strip('"')
    return DirectoryEntry(uri, f"{info['size']} {version}")


def entry_at(path: str) -> DirectoryEntry:
    """Raises FileNotFoundError if it is not a file."""
    if is_uri(path):
        store, key = located(path)
        if (info := store.info(key))["type"] == "file":
            return _of_object(path, info)
    elif os.path.isfile(path):
        return of_file(path, os.stat(path))
    raise FileNotFoundError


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
            yield _of_object(f"{top}/{name}", info)


def _files(folder: Path, wanted: Callable[[str], object], known: Container[int]) -> tuple[list[DirectoryEntry], int]:
    if not folder.is_dir():
        raise SurroundingsError(
            f"the watched directory {shown(folder)} does not exist", advice="Create it, or pass --dir."
        )
    # By its descriptor, so that the system does not walk the whole path for each file.
    top, descriptor = os.path.join(folder, ""), os.open(folder, os.O_RDONLY)
    found, passed = [], 0
    try:
        with os.scandir(descriptor) as entries:
            for entry in entries:
                try:
                    path, stat = top + entry.name, entry.stat()
                    if _token(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) in known:
                        passed += 1
                    elif entry.is_file() and wanted(entry.name):
                        found.append(of_file(path, stat))
                except OSError as error:
                    # Not if it was renamed since the folder was listed, or is a link that leads nowhere.
                    if error.errno not in (errno.ENOENT, errno.ELOOP, errno.ENOTDIR) and wanted(entry.name):
                        raise SystemFailure(str(error.strerror), subject=shown(top + entry.name)) from error
    finally:
        os.close(descriptor)
    return found, passed


class Listing(NamedTuple):
    files: list[DirectoryEntry]
    known: int  # how many files were left out by their tokens
    others: list[str]  # the names that the pattern does not match


def watched(folder: Path, source: Format, known: Container[int] = ()) -> Listing:
    """A folder may hold years of files, so little is spent on those whose tokens are `known`."""
    matches, others = re.compile("|".join(map(fnmatch.translate, source.patterns)), re.IGNORECASE).match, []

    def wanted(name: str) -> bool:
        if is_partial(name):
            return False
        if not (fits := bool(matches(name)) or any(map(matches, source.names_of(name)))):
            others.append(storable(name))
        return fits

    with environment_errors(shown(folder)):
        files, passed = (list(_objects(folder, wanted)), 0) if is_remote(folder) else _files(folder, wanted, known)
    return Listing(files, passed, sorted(others))


def by_name(files: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
    """With numbers by their value, so that part2 comes before part10."""
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda run: run[0].zfill(30), file.name), file.name))


def named(path: str | os.PathLike[str]) -> DirectoryEntry:
    text = str(path) if is_uri(str(path)) else str(given(path))
    path = text.partition("?")[0] if is_uri(text) else path  # what follows could be a signature
    with environment_errors(path):
        try:
            return entry_at(text)
        except FileNotFoundError:
            what = "this is not a file. For a folder, pass --dir" if os.path.exists(text) else "there is no such file"
            raise UsageError(what, subject=path) from None


def at_rest(files: Sequence[DirectoryEntry]) -> tuple[list[DirectoryEntry], list[DirectoryEntry]]:
    """Wait briefly for files that were written just now. Returns those at rest, and those still changing."""
    deadline, latest = time.monotonic() + PATIENCE_SECONDS, {file.path: file for file in files}
    # A time in the future says nothing, so such a file is watched for the full interval.
    restless = [file for file in files if file.age < QUIET_SECONDS]
    while restless and time.monotonic() < deadline:
        time.sleep(min(QUIET_SECONDS, max(0, QUIET_SECONDS - min(file.age for file in restless))))
        watching, restless = restless, []
        for file in watching:
            try:
                latest[file.path] = entry_at(file.path)
            except OSError:
                del latest[file.path]
            else:
                if latest[file.path] != file:
                    restless.append(latest[file.path])
    changing = set(restless)
    return [file for file in latest.values() if file not in changing], restless
