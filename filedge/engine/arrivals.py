"""Files as they arrive: which to look at, whether they have stopped changing, and their hashes."""

from __future__ import annotations

import fnmatch
import hashlib
import io
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from filedge.audit.records import Earlier
from filedge.errors import SurroundingsError, UsageError, surroundings
from filedge.readers.protocol import Format
from filedge.workspace.files import shown

QUIET_SECONDS = 0.5
PATIENCE_SECONDS = 2.0
SMALL_BYTES = 4 << 20  # a file up to this size is read once, and shares a commit with others

_PARTIAL = re.compile(r"^(\.|~\$)|(\.(part|partial|filepart|tmp|temp|crdownload|swp)|~)$", re.IGNORECASE)


class Changed(Exception):
    """The bytes that were read are not the bytes that were hashed."""


@dataclass(frozen=True)
class Sighting:
    path: str
    signature: str  # differs after any write or replacement
    size: int
    modified: float

    @cached_property
    def name(self) -> str:
        return os.path.basename(self.text)

    @cached_property
    def text(self) -> str:
        """The path, as text that can be stored even if the name is not UTF-8."""
        return os.fsencode(self.path).decode(errors="backslashreplace")


def sighting(path: str, stat: os.stat_result | None = None) -> Sighting:
    stat = stat or os.stat(path)
    signature = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
    return Sighting(path, signature, stat.st_size, stat.st_mtime)


def is_partial(name: str) -> bool:
    return bool(_PARTIAL.search(name))


def watched(folder: Path, source: Format) -> tuple[list[Sighting], list[str]]:
    """The files to load, in the order of their names, and the names that the pattern does not match."""
    if not folder.is_dir():
        raise SurroundingsError(f"the watched directory {shown(folder)} does not exist. Create it, or pass --dir.")
    wanted = re.compile("|".join(map(fnmatch.translate, source.patterns)), re.IGNORECASE)
    found, others = [], []
    with surroundings(shown(folder)), os.scandir(folder) as entries:
        for entry in entries:
            try:
                if is_partial(entry.name) or not entry.is_file():
                    continue
                if any(wanted.match(name) for name in source.names_of(entry.name)):
                    found.append(sighting(entry.path, entry.stat()))
                else:
                    others.append(entry.name)
            except FileNotFoundError:
                continue  # renamed since the folder was listed
    return found, sorted(others)


def by_name(files: Sequence[Sighting]) -> list[Sighting]:
    """With numbers by their value, so that part2 comes before part10."""
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda run: run[0].zfill(30), file.name), file.name))


def named(path: str | os.PathLike[str]) -> Sighting:
    if not Path(path).is_file():
        what = "this is not a file. For a folder, pass --dir" if Path(path).exists() else "there is no such file"
        raise UsageError(f"{os.fspath(path)}: {what}.")
    return sighting(os.path.abspath(path))


def settled(files: Sequence[Sighting]) -> tuple[list[Sighting], list[Sighting]]:
    """Wait briefly for files that were written just now. Returns those at rest, and those still changing."""
    deadline, latest = time.monotonic() + PATIENCE_SECONDS, {file.path: file for file in files}
    # A time in the future says nothing, so such a file is watched for the full interval.
    restless = [file for file in files if time.time() - file.modified < QUIET_SECONDS]
    while restless and time.monotonic() < deadline:
        time.sleep(min(QUIET_SECONDS, max(0, QUIET_SECONDS - time.time() + max(file.modified for file in restless))))
        watching, restless = restless, []
        for file in watching:
            try:
                latest[file.path] = sighting(file.path)
            except OSError:
                del latest[file.path]
            else:
                restless += [latest[file.path]] if latest[file.path] != file else []
    return [file for file in latest.values() if file not in restless], restless


@dataclass(frozen=True)
class Arrival:
    """A file that has been hashed."""

    seen: Sighting
    size: int
    hash: str
    content: bytes | None  # of a small file
    starts: Sequence[Earlier] = ()  # the loaded files that this one starts with

    @property
    def extends(self) -> list[str]:
        return [each.file_hash for each in self.starts if each.live]

    @property
    def forks(self) -> bool:
        """Whether it shares rows with a delivered file, but differs from that further on."""
        return any(each.rows for each in self.starts) and not any(each.live and each.rows for each in self.starts)

    @property
    def name(self) -> str:
        return self.seen.name

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Its bytes. Raises Changed on leaving, in place of any other error, unless they were those of `hash`."""
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        try:
            file = _Rehashing(self.seen.path)
        except FileNotFoundError:
            raise Changed from None
        with file:
            try:
                yield file
            except Exception:
                if not file.untouched(self.seen):
                    raise Changed from None
                raise
            if file.hexdigest() != self.hash or not file.untouched(self.seen):
                raise Changed


class _Rehashing(io.FileIO):
    """Hashes what is read for as long as it is read in order, which text formats do to the end."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.digest, self.hashed = hashlib.sha256(), 0

    def read(self, size: Any = -1) -> bytes:
        at, data = self.tell(), super().read(size)
        if at == 0:
            self.digest, self.hashed = hashlib.sha256(), 0
        if at == self.hashed:
            self.digest.update(data)
            self.hashed += len(data)
        return data

    def hexdigest(self) -> str:
        self.seek(self.hashed)
        while self.read(1 << 20):
            pass
        return self.digest.hexdigest()

    def untouched(self, seen: Sighting) -> bool:
        return sighting(seen.path, os.fstat(self.fileno())) == seen


def hashed(seen: Sighting, shorter: Sequence[Earlier] = ()) -> Arrival:
    """`shorter` has the files that this one may start with, shortest first."""
    digest, size, starts = hashlib.sha256(), 0, []
    small = seen.size <= SMALL_BYTES
    # A small file is read into a buffer that holds it all. A large one passes through one that stays in the cache.
    buffer = memoryview(bytearray(seen.size if small else 1 << 20))
    with io.FileIO(seen.path) as file:
        for end, earlier in (*((each.size, each) for each in shorter), (seen.size, None)):
            while count := file.readinto(room := buffer[size * small :][: end - size]):
                digest.update(room[:count])
                size += count
            starts += [earlier] if earlier and earlier.file_hash == digest.hexdigest() else []
        if sighting(seen.path, os.fstat(file.fileno())) != seen:
            raise Changed
    return Arrival(seen, size, digest.hexdigest(), bytes(buffer[:size]) if small else None, starts)
