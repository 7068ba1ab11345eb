"""Files once they are hashed. The bytes that are then read are those bytes, or the reading fails."""

from __future__ import annotations

import hashlib
import io
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128

from filedge.audit.records import EarlierVersion
from filedge.cancellation import CancelToken
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.sources.folder import of_file
from filedge.sources.kinds import source_of

AHEAD = 16  # small objects that are downloaded at once
# A large file is read twice. A checksum ties the second reading to the first, at a tenth of the cost of SHA-256.
# Its seed is secret, so that no change can be made to fit it.
_checksum = partial(xxh3_128, seed=int.from_bytes(os.urandom(8)))


class HashedFile(Struct, frozen=True):
    entry: DirectoryEntry
    size: int
    hash: str
    content: bytes | None  # of a small file
    prefixes: Sequence[EarlierVersion] = ()  # those of the shorter files whose bytes it starts with
    checksum: bytes = b""  # of a large file
    ends_line: bool = True  # by its last bytes, whatever its format
    copy: BinaryIO | None = None  # of a large object

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Its bytes. Raises Changed on leaving, in place of any other error, unless they were those of `hash`."""
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        if self.copy:
            with open(os.dup(self.copy.fileno()), "rb", buffering=0) as copy:
                copy.seek(0)
                yield copy
            return
        try:
            file = _Checking(self.entry.path)
        except FileNotFoundError:
            raise Changed from None
        with file:
            try:
                yield file
            except Exception:
                if not file.untouched(self.entry):
                    raise Changed from None
                raise
            if file.checksum() != self.checksum or not file.untouched(self.entry):
                raise Changed


class _Checking(io.FileIO):
    """Sums what is read for as long as it is read in order, which text formats do to the end."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.sum, self.summed = _checksum(), 0

    def read(self, size: Any = -1) -> bytes:
        at, data = self.tell(), super().read(size)
        if at == 0:
            self.sum, self.summed = _checksum(), 0
        if at == self.summed:
            self.sum.update(data)
            self.summed += len(data)
        return data

    def checksum(self) -> bytes:
        self.seek(self.summed)
        while self.read(1 << 20):
            pass
        return self.sum.digest()

    def untouched(self, entry: DirectoryEntry) -> bool:
        return of_file(entry.path, os.fstat(self.fileno()), entry.folders) == entry


def fetching(files: Sequence[DirectoryEntry]) -> Iterator[tuple[DirectoryEntry, Callable[[], BinaryIO] | None]]:
    """Each file with its download, if that has been started ahead."""
    with ThreadPoolExecutor(AHEAD) as pool:
        ahead: deque[tuple[DirectoryEntry, Future[BinaryIO] | None]] = deque()
        for at, file in enumerate(files, 1):
            source = source_of(file.path)
            ahead.append((file, pool.submit(source.open, file) if source.fetches and file.is_small else None))
            while ahead and (len(ahead) > AHEAD or at == len(files)):
                first, download = ahead.popleft()
                yield first, download.result if download else None


def hashed(
    entry: DirectoryEntry,
    shorter: Sequence[EarlierVersion] = (),
    download: Callable[[], BinaryIO] | None = None,
    cancel: CancelToken | None = None,
) -> HashedFile:
    """`shorter` has the files that this one may start with, shortest first."""
    if (source := source_of(entry.path)).fetches:
        copy = download() if download else source.open(entry)
        return replace(_hashed(copy, entry, shorter, cancel), copy=None if entry.is_small else copy)
    with source.open(entry) as file:
        found = _hashed(file, entry, shorter, cancel)
        if of_file(entry.path, os.fstat(file.fileno()), entry.folders) != entry:
            raise Changed
    return found


def _hashed(
    file: Any, entry: DirectoryEntry, shorter: Sequence[EarlierVersion], cancel: CancelToken | None
) -> HashedFile:
    digest, checksum, size, prefixes = hashlib.sha256(), _checksum(), 0, []
    small = entry.is_small
    # A small file is read into a buffer that holds it all. A large one passes through it in few turns, since
    # each waits for the interpreter while the libraries load.
    buffer = memoryview(bytearray(entry.size if small else 8 << 20))
    for end, earlier in (*((each.size, each) for each in shorter), (entry.size, None)):
        while count := file.readinto(room := buffer[size * small :][: end - size]):
            digest.update(room[:count])
            checksum.update(room[:count])
            size += count
            if cancel:
                cancel.check()
        if earlier and earlier.file_hash == digest.hexdigest():
            prefixes.append(earlier)
    for at, earlier in enumerate(prefixes):
        file.seek(max(0, earlier.size - 2))
        seam = file.read(3)
        prefixes[at] = replace(earlier, truncated=not (_ends_line(seam[:2]) or _ends_line(seam)))
    content = bytes(buffer[:size]) if small else None
    file.seek(max(0, size - 2))
    return HashedFile(entry, size, digest.hexdigest(), content, prefixes, checksum.digest(), _ends_line(file.read(2)))


def _ends_line(data: bytes) -> bool:
    return data.endswith((b"\n", b"\r", b"\n\0"))  # the last is UTF-16's
