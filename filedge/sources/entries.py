"""A file as its source lists it, before it is read."""

from __future__ import annotations

import math
import os
import struct
import time
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from filedge.errors import storable

SMALL_BYTES = 4 << 20  # a file up to this size is read once, and shares a commit with others
_pack, _64_BITS = struct.Struct("<4Q").pack, 2**64 - 1


class Changed(Exception):
    """A file is no longer what its entry says."""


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
    folders: str = ""  # from the watched directory down to it, each with a slash after it

    @property
    def fingerprint(self) -> str:
        return f"{self.size} {self.version or f'{self.modified} {self.changed} {self.inode}'}"

    @property
    def stat_hash(self) -> int | None:
        """An object needs none, since the time goes into listing a bucket."""
        return None if self.version else stat_hash(self.path, self.size, self.modified, self.changed, self.inode)

    @property
    def is_small(self) -> bool:
        return self.size <= SMALL_BYTES

    @property
    def age(self) -> float:
        """Seconds since it was written. An object is never seen half written, and counts as old."""
        return math.inf if self.version else time.time() - self.modified / 1e9

    @property
    def name(self) -> str:
        """Its path from the watched directory."""
        last = self.path.rpartition("/")[2] if self.version else os.path.basename(self.path)
        return storable(self.folders + last)

    @property
    def text(self) -> str:
        return storable(self.path)
