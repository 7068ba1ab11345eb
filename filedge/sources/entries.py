"""A file as its folder or bucket lists it, before it is read."""

from __future__ import annotations

import math
import os
import struct
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from filedge.errors import storable
from filedge.workspace.buckets import is_uri, located

_pack, _64_BITS = struct.Struct("<4Q").pack, 2**64 - 1


def stat_hash(path: str, size: int, modified: int, changed: int, inode: int) -> int:
    """A file's path and stat fingerprint as one number of 63 bits. To write the fingerprint out takes twice as long."""
    numbers = _pack(size, modified & _64_BITS, changed & _64_BITS, inode & _64_BITS)
    return xxh3_64_intdigest(numbers + path.encode("utf-8", "surrogateescape")) >> 1


class DirectoryEntry(NamedTuple):
    """It differs after any write or replacement."""

    path: str  # or an object's URI
    size: int = 0
    modified: int = 0  # nanoseconds since 1970
    changed: int = 0
    inode: int = 0
    version: str = ""  # an object has its generation or ETag, in place of those three

    @property
    def fingerprint(self) -> str:
        return f"{self.size} {self.version or f'{self.modified} {self.changed} {self.inode}'}"

    @property
    def stat_hash(self) -> int | None:
        """An object needs none, since the time goes into listing a bucket."""
        return None if self.version else stat_hash(self.path, self.size, self.modified, self.changed, self.inode)

    @property
    def age(self) -> float:
        """Seconds since it was written. An object is never seen half written, and counts as old."""
        return math.inf if self.version else time.time() - self.modified / 1e9

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2] if self.version else os.path.basename(self.text)

    @property
    def text(self) -> str:
        return storable(self.path)


def of_file(path: str, stat: os.stat_result) -> DirectoryEntry:
    return DirectoryEntry(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)


def of_object(uri: str, info: Mapping[str, Any]) -> DirectoryEntry:
    version = next(str(info[key]) for key in ("generation", "ETag", "etag") if info.get(key)).strip('"')
    return DirectoryEntry(uri, int(info["size"]), version=version)


def entry_at(path: str) -> DirectoryEntry:
    """Raises FileNotFoundError if it is not a file."""
    if is_uri(path):
        store, key = located(path)
        if (info := store.info(key))["type"] == "file":
            return of_object(path, info)
    elif os.path.isfile(path):
        return of_file(path, os.stat(path))
    raise FileNotFoundError
