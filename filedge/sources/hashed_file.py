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
from typing import Any, BinaryIO, cast

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_128

from filedge.audit.records import EarlierVersion
from filedge.cancellation import CancelToken
from filedge.errors import environment_errors
from filedge.sources.entries import DirectoryEntry, entry_at, of_file
from filedge.workspace.buckets import is_uri, located

SMALL_BYTES = 4 << 20  # a file up to this size is read once, and shares a commit with others
AHEAD = 16  # small objects that are downloaded at once
# A large file is read twice. A checksum ties the second reading to the first, at a tenth of the cost of SHA-256.
# Its seed is secret, so that no change can be made to fit it.
_checksum = partial(xxh3_128, seed=int.from_bytes(os.urandom(8)))


class Changed(Exception):
    """The bytes that were read are not the bytes that were hashed."""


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
        return of_file(entry.path, os.fstat(self.fileno())) == entry


def downloaded(entry: DirectoryEntry) -> BinaryIO:
    """An object, in memory or in a temporary file. Raises Changed if it was replaced since it was listed."""
    import tempfile

    store, key = located(entry.path)
    copy = cast(BinaryIO, io.BytesIO() if entry.size <= SMALL_BYTES else tempfile.TemporaryFile())  # noqa: SIM115
    with environment_errors(entry.text):
        try:
            for start in range(0, entry.size, 8 * SMALL_BYTES):
                copy.write(store.cat_file(key, start=start, end=min(entry.size, start + 8 * SMALL_BYTES)))
        finally:
            try:
                if entry_at(entry.path) != entry:
                    raise Changed
            except FileNotFoundError:
                raise Changed from None
    copy.seek(0)
    return copy


def fetching(files: Sequence[DirectoryEntry]) -> Iterator[tuple[DirectoryEntry, Callable[[], BinaryIO] | None]]:
    """Each file with its download, if that has been started ahead."""
    with ThreadPoolExecutor(AHEAD) as pool:
        ahead: deque[tuple[DirectoryEntry, Future[BinaryIO] | None]] = deque()
        for at, file in enumerate(files, 1):
            ahead.append(
                (file, pool.submit(downloaded, file) if file.size <= SMALL_BYTES and is_uri(file.path) else None)
            )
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
    if is_uri(entry.path):
        copy = download() if download else downloaded(entry)
        return replace(_hashed(copy, entry, shorter, cancel), copy=copy if entry.size > SMALL_BYTES else None)
    with io.FileIO(entry.path) as file:
        found = _hashed(file, entry, shorter, cancel)
        if of_file(entry.path, os.fstat(file.fileno())) != entry:
            raise Changed
    return found


def _hashed(
    file: Any, entry: DirectoryEntry, shorter: Sequence[EarlierVersion], cancel: CancelToken | None
) -> HashedFile:
    digest, checksum, size, prefixes = hashlib.sha256(), _checksum(), 0, []
    small = entry.size <= SMALL_BYTES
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
