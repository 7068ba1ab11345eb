"""A folder on this machine, as a source."""

from __future__ import annotations

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from filedge.errors import SurroundingsError, SystemFailure
from filedge.sources.entries import DirectoryEntry, stat_hash
from filedge.sources.selection import Selection
from filedge.workspace.files import shown

_GONE = (errno.ENOENT, errno.ELOOP, errno.ENOTDIR)  # renamed since it was listed, or a link that leads nowhere


def of_file(path: str, stat: os.stat_result, folders: str = "") -> DirectoryEntry:
    return DirectoryEntry(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino, "", folders)


@contextmanager
def _scanned(folder: str) -> Iterator[tuple[Iterator[os.DirEntry[str]], Callable[[os.DirEntry[str]], os.stat_result]]]:
    """A folder's entries, and the way to the same facts about one that `os.stat` gives."""
    if os.scandir not in os.supports_fd:  # on Windows, where an entry's own facts lack the inode
        with os.scandir(folder) as entries:
            yield entries, os.stat
        return
    # By its descriptor, so that the system does not walk the whole path for each file.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with os.scandir(descriptor) as entries:
            yield entries, os.DirEntry.stat
    finally:
        os.close(descriptor)


def _list(top: str, folder: str, selection: Selection) -> tuple[list[DirectoryEntry], list[tuple[bool, str]]]:
    """The files that are taken, and the names of the subfolders, each after whether it is a link."""
    files, subfolders, known = [], [], selection.known
    with _scanned(top) as (entries, stat_of):
        for entry in entries:
            try:
                path, stat = top + entry.name, stat_of(entry)
                if stat_hash(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) in known:
                    selection.left_out_as_known += 1
                elif entry.is_dir():
                    subfolders.append((entry.is_symlink(), entry.name))
                elif entry.is_file() and selection.takes(folder, entry.name):
                    files.append(of_file(path, stat, folder))
            except OSError as error:
                if error.errno not in _GONE and selection.takes(folder, entry.name):
                    raise SystemFailure(str(error.strerror), subject=shown(top + entry.name)) from error
    return files, subfolders


class Folder:
    fetches = False

    def walk(self, root: str, selection: Selection) -> Iterator[DirectoryEntry]:
        if not os.path.isdir(root):
            raise SurroundingsError(
                f"the watched directory {shown(root)} does not exist", advice="Create it, or pass --dir."
            )
        # Links are followed last, so that `latest`, which leads to a dated folder, does not give its files other names.
        waiting, links, visited = [""], list[str](), set[tuple[int, int]]()
        while waiting or links:
            folder = (waiting or links).pop()
            top = os.path.join(root, *folder.split("/"))
            try:
                if (identity := ((stat := os.stat(top)).st_dev, stat.st_ino)) in visited and stat.st_ino:
                    continue
                files, subfolders = _list(top, folder, selection)
            except OSError as error:
                if folder and error.errno in _GONE:
                    continue
                raise SystemFailure(str(error.strerror), subject=shown(top)) from error
            visited.add(identity)
            yield from files
            for is_link, name in sorted(subfolders):
                if selection.enters(inner := f"{folder}{name}/"):
                    (links if is_link else waiting).append(inner)

    def entry(self, path: str) -> DirectoryEntry:
        if not os.path.isfile(path):
            raise FileNotFoundError
        return of_file(path, os.stat(path))

    def open(self, entry: DirectoryEntry) -> BinaryIO:
        return io.FileIO(entry.path)
