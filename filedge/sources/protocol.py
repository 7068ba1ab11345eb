"""What a kind of source provides: it lists files, and opens them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO, Protocol

from filedge.sources.entries import DirectoryEntry
from filedge.sources.selection import Selection


class Source(Protocol):
    # Whether `open` fetches a copy of a file, which then cannot change. Several small ones are fetched at once.
    fetches: bool

    def walk(self, root: str, selection: Selection) -> Iterator[DirectoryEntry]:
        """The files under `root` that `selection` takes, in the folders that it enters."""

    def entry(self, path: str) -> DirectoryEntry:
        """Raises FileNotFoundError if it is not a file."""

    def open(self, entry: DirectoryEntry) -> BinaryIO:
        """From its start. It may raise Changed."""
