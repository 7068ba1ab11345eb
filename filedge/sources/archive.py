"""Each file's bytes as they were received, by hash. The Audit DB has an index, which can be made again from these.

A large file is kept as `files/<hash>`. Small ones that come together share `packs/<id>`: a line of JSON that lists
their hashes and sizes, and then their bytes, one file after another.
"""

from __future__ import annotations

import datetime as dt
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast

from filedge.audit.intake import archived
from filedge.audit.intake.archived import Copy
from filedge.audit.location import ArchiveLocation
from filedge.audit.records import now
from filedge.audit.store import Audit
from filedge.cancellation import CancelToken
from filedge.errors import SurroundingsError, UsageError, environment_errors
from filedge.sources import hashed_file, listing
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.sources.hashed_file import HashedFile
from filedge.workspace.buckets import is_remote, key_of, store_of
from filedge.workspace.files import (
    files_under,
    given,
    make_data_folder,
    put,
    remove_folder,
    shown,
    write_atomically,
    write_uncached,
)

VERSION = 1
MOST_PACK_BYTES = 64 << 20
_INCOMING = "incoming"


class Archive:
    """A file is `add`ed, then `start` enters it in the index and begins to write, and after `wait` it is durable."""

    def __init__(self, audit: Audit, location: ArchiveLocation, cancel: CancelToken | None = None) -> None:
        self.audit, self.location, self.cancel = audit, location, cancel
        self._added: dict[str, HashedFile] = {}
        self._added_bytes = 0
        self._scratch: dict[str, Path] = {}  # by hash, the copies of large files that are not in their places yet
        self._thread, self._writes = ThreadPoolExecutor(1), list[Future[None]]()

    @cached_property
    def _folders(self) -> list[Path]:
        return [given(each) for each in dict.fromkeys([self.location.folder, self.location.default])]

    @cached_property
    def folder(self) -> Path:
        """Where files are put. It is created, for its owner alone."""
        folder = self._folders[0]
        if not is_remote(folder) and not folder.exists():
            make_data_folder(folder)
            with environment_errors(shown(folder)):
                folder.chmod(0o700)
        return folder

    # Putting files in

    def hashed(self, entry: DirectoryEntry, download: Callable[[], BinaryIO] | None = None) -> HashedFile:
        """A large file is copied as it is hashed. Unless it is then added, `discard` it."""
        if entry.is_small or not self.location.is_written:
            return hashed_file.hashed(entry, download, self.cancel)
        with environment_errors(shown(self.folder)):
            copy = self._new_scratch()

        def tee(block: memoryview) -> None:
            with environment_errors(shown(copy.name)):
                write_uncached(copy.fileno(), block)

        try:
            with copy:
                file = hashed_file.hashed(entry, download, self.cancel, tee)
        except BaseException:
            os.unlink(copy.name)
            raise
        self.discard(file)
        self._scratch[file.hash] = Path(copy.name)
        return file

    def _new_scratch(self) -> BinaryIO:
        if is_remote(self.folder):
            import tempfile

            return cast(BinaryIO, tempfile.NamedTemporaryFile(delete=False))
        (self.folder / _INCOMING).mkdir(exist_ok=True)
        return (self.folder / _INCOMING / os.urandom(8).hex()).open("xb")

    def discard(self, file: HashedFile) -> None:
        if scratch := self._scratch.pop(file.hash, None):
            scratch.unlink(missing_ok=True)

    def add(self, file: HashedFile) -> None:
        """Outside a transaction. A large file must have come from `hashed`."""
        if self.location.is_written and (file.content is not None or file.hash in self._scratch):
            if self._added_bytes + file.size > MOST_PACK_BYTES:
                self.flush()
            self._added[file.hash] = file
            self._added_bytes += file.size

    def start(self) -> None:
        """Inside a transaction."""
        files, self._added, self._added_bytes = self._added, {}, 0
        if not files:
            return
        # A large file's copy is there by now, and so may as well take the place of one that could be damaged.
        small = {hash: file for hash, file in files.items() if file.content is not None}
        copies = [each for each in self._there(small) if self._read(each) is not None]
        for each in copies:
            small.pop(each.file_hash, None)
        if small:
            copies += self._pack(list(small.values()))
        for file in (each for each in files.values() if each.content is None):
            copies.append(Copy(file.hash, holder := f"files/{file.hash}", 0, file.size))
            self._write(put, self._scratch.pop(file.hash), self.folder / holder)
        archived.add(self.audit, copies, now())

    def _pack(self, files: Sequence[HashedFile]) -> list[Copy]:
        head = json.dumps({"version": VERSION, "files": [(each.hash, each.size) for each in files]}).encode() + b"\n"
        holder = f"packs/{hashlib.sha256(head).hexdigest()[:32]}"
        content = b"".join([head, *(cast(bytes, each.content) for each in files)])
        self._write(lambda content, path: write_atomically(path, content, parents=True), content, self.folder / holder)
        return list(_members(holder, head))

    def _write(self, write: Callable[..., None], *arguments: object) -> None:
        self._writes.append(self._thread.submit(write, *arguments))

    def wait(self) -> None:
        while self._writes:
            with environment_errors(f"the archive {shown(self.folder)}"):
                self._writes[0].result()  # one that has failed stays, so that nothing is ever committed past it
            del self._writes[0]

    def flush(self) -> None:
        if self._added:
            with self.audit.transaction():
                self.start()
        self.wait()

    def close(self) -> None:
        self._thread.shutdown()
        while self._scratch:
            self._scratch.popitem()[1].unlink(missing_ok=True)

    # Getting them back

    def _there(self, hashes: Iterable[str]) -> list[Copy]:
        copies = archived.copies_of(self.audit, hashes)
        holders = {holder for holder in {each.holder for each in copies} if self._path(holder)}
        return [each for each in copies if each.holder in holders]

    def _path(self, holder: str) -> Path | None:
        with environment_errors("the archive"):
            return next((folder / holder for folder in self._folders if (folder / holder).exists()), None)

    def _read(self, copy: Copy) -> HashedFile | None:
        if not (path := self._path(copy.holder)):
            return None
        with environment_errors(shown(path)), suppress(Changed, UsageError):
            if not copy.start:
                file = hashed_file.hashed(listing.named(str(path)), cancel=self.cancel)
            elif is_remote(path):
                span = {"start": copy.start, "end": copy.start + copy.size}  # s3fs has a version in second place
                part = store_of(path).cat_file(key_of(path), **span) if copy.size else b""
                file = hashed_file.of_bytes(str(path), part)
            else:
                with path.open("rb") as pack:
                    pack.seek(copy.start)
                    file = hashed_file.of_bytes(str(path), pack.read(copy.size))
            return file if file.hash == copy.file_hash else None
        return None

    def find(self, hash: str) -> HashedFile | None:
        """None too if its copy no longer has that hash."""
        return next(filter(None, map(self._read, archived.copies_of(self.audit, [hash]))), None)

    # Upkeep. These need the pipeline's lock, and no task at work.

    def tidy(self) -> None:
        """Delete the copies that a killed run had begun."""
        if self.location.is_written and not is_remote(folder := self._folders[0]):
            with environment_errors(shown(folder)):
                remove_folder(folder / _INCOMING)

    def expire(self, days: int, why: str) -> int:
        """Delete the files that last arrived more than `days` ago. Returns how many there were."""
        if not (holders := archived.expired(self.audit, now() - dt.timedelta(min(days, 365_000)))):
            return 0
        for path in (folder / holder for folder in self._folders for holder in holders):
            with environment_errors(shown(path)):
                path.unlink(missing_ok=True)
        with self.audit.transaction():
            return archived.remove(self.audit, holders, why)

    def reindex(self) -> None:
        """Inside a transaction. What the index lacks counts as having arrived now."""
        for folder in self._folders:
            with environment_errors(shown(folder)):
                copies = [each for name in files_under(folder) for each in _copies_in(folder, name)]
            known = set(archived.copies_of(self.audit, {each.file_hash for each in copies}))
            archived.add(self.audit, (each for each in copies if each not in known), now())


def _members(holder: str, head: bytes) -> Iterator[Copy]:
    listed, start = json.loads(head), len(head)
    if listed["version"] > VERSION:
        raise SurroundingsError(f"the archive's {holder} was written by a later release", advice="Upgrade this one.")
    for hash, size in listed["files"]:
        yield Copy(hash, holder, start, size)
        start += size


def _copies_in(folder: Path, holder: str) -> list[Copy]:
    kind, _, name = holder.partition("/")
    if kind == "files" and name.isalnum():
        return [Copy(name, holder, 0, (folder / holder).stat().st_size)]
    if kind == "packs" and name.isalnum():
        with (folder / holder).open("rb") as pack, suppress(ValueError, KeyError, TypeError):  # it is damaged
            return list(_members(holder, pack.readline()))
    return []
