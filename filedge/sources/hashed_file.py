"""Files once they are hashed. The bytes that are then read are those bytes, or the reading fails."""

from __future__ import annotations

import hashlib
import io
import mmap
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any, BinaryIO

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128

from filedge.cancellation import CancelToken
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.sources.folder import of_file
from filedge.sources.kinds import source_of

_BLOCK_BYTES = 8 << 20  # so that there are few, since each waits for the interpreter while the libraries load
_LINE_ENDS = b"\n", b"\r", b"\n\0"  # the last is UTF-16's
AHEAD = 16  # small objects that are downloaded at once
# A large file is read twice. A checksum ties the second reading to the first, at a tenth of the cost of SHA-256.
# Its seed is secret, so that no change can be made to fit it.
_checksum = partial(xxh3_128, seed=int.from_bytes(os.urandom(8)))


class HashedFile(Struct, frozen=True):
    entry: DirectoryEntry
    size: int
    hash: str
    content: bytes | None  # of a small file
    checksum: bytes = b""  # of a large file
    copy: BinaryIO | None = None  # of a large object

    def read_at(self, start: int, size: int) -> bytes:
        if self.content is not None:
            return self.content[start : start + size]
        with self._unchecked() as file:
            file.seek(start)
            return file.read(size)

    def ends_line_at(self, size: int) -> bool:
        """Whether its first `size` bytes are whole lines, or lack only the line end that follows them."""
        seam = self.read_at(max(0, size - 2), min(size, 2) + 1)
        return any(each.endswith(_LINE_ENDS) for each in (seam[: min(size, 2)], seam))

    def starts_with(self, size: int, hash: str) -> bool:
        """With all the bytes of a shorter file."""
        if not 0 <= size < self.size:
            return False
        digest = hashlib.sha256()
        with self._unchecked() as file:
            while block := file.read(min(size, _BLOCK_BYTES)):
                digest.update(block)
                size -= len(block)
        return digest.hexdigest() == hash

    def _unchecked(self) -> BinaryIO:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.copy:
            copy = open(os.dup(self.copy.fileno()), "rb", buffering=0)  # noqa: SIM115 - the caller closes it
            copy.seek(0)
            return copy
        try:
            return _Checking(self.entry.path)
        except FileNotFoundError:
            raise Changed from None

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Its bytes. Raises Changed on leaving, in place of any other error, unless they were those of `hash`."""
        with self._unchecked() as file:
            try:
                yield file
            except Exception:
                if isinstance(file, _Checking) and not file.untouched(self.entry):
                    raise Changed from None
                raise
            if isinstance(file, _Checking) and (file.checksum() != self.checksum or not file.untouched(self.entry)):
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


def of_bytes(name: str, content: bytes) -> HashedFile:
    return HashedFile(DirectoryEntry(name, len(content)), len(content), hashlib.sha256(content).hexdigest(), content)


def hashed(
    entry: DirectoryEntry,
    download: Callable[[], BinaryIO] | None = None,
    cancel: CancelToken | None = None,
    tee: Callable[[memoryview], object] | None = None,
) -> HashedFile:
    """`tee` is given a large file's bytes as they are hashed."""
    if (source := source_of(entry.path)).fetches:
        copy = download() if download else source.open(entry)
        return replace(_hashed(copy, entry, cancel, tee), copy=None if entry.is_small else copy)
    with source.open(entry) as file:
        found = _hashed(file, entry, cancel, tee)
        if of_file(entry.path, os.fstat(file.fileno()), entry.folders) != entry:
            raise Changed
    return found


def _hashed(
    file: Any, entry: DirectoryEntry, cancel: CancelToken | None, tee: Callable[[memoryview], object] | None
) -> HashedFile:
    if cancel:
        cancel.check()
    if entry.is_small:
        content = file.read()
        return HashedFile(entry, len(content), hashlib.sha256(content).hexdigest(), content)
    digest, checksum, size = hashlib.sha256(), _checksum(), 0
    buffers = cycle([memoryview(mmap.mmap(-1, _BLOCK_BYTES)) for _ in range(2)])  # aligned, for `write_uncached`
    # While one block is hashed on another thread, it is summed and copied and the next is read on this one.
    with ThreadPoolExecutor(1) as beside:
        hashing = beside.submit(digest.update, b"")
        while count := file.readinto((buffer := next(buffers))[: entry.size - size]):
            before, hashing = hashing, beside.submit(digest.update, buffer[:count])
            for take in filter(None, (checksum.update, tee)):
                take(buffer[:count])
            size += count
            before.result()
            if cancel:
                cancel.check()
    return HashedFile(entry, size, digest.hexdigest(), None, checksum.digest())
