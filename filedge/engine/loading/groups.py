"""Sharing files out into groups, each of which is one commit or one task."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from filedge.engine.planned_file import PlannedFile
from filedge.sources.entries import DirectoryEntry

LEAST_BYTES = 2 << 20  # of a slice, since each costs a commit

GROUP_BYTES = 64 << 20
GROUP_FILES = 4_000


class Group:
    """Small files that are waiting to share a commit."""

    def __init__(self, load: Callable[[Sequence[PlannedFile]], object]) -> None:
        self.load, self.files, self.size = load, list[PlannedFile](), 0

    def flush(self) -> None:
        files, self.files, self.size = self.files, [], 0
        if files:
            self.load(files)

    def add(self, file: PlannedFile) -> None:
        alone = file.file.content is None or file.corrects or file.plan.extends
        if alone or self.size + file.size > GROUP_BYTES or len(self.files) == GROUP_FILES:
            self.flush()
        self.files.append(file)
        self.size += file.size
        if alone:
            self.flush()


def slices(files: Sequence[DirectoryEntry], threads: int) -> Iterator[list[DirectoryEntry]]:
    most = min(GROUP_BYTES // 2, max(LEAST_BYTES, sum(file.size for file in files) // (4 * threads)))
    own, size = list[DirectoryEntry](), 0
    for file in files:
        if own and (size + file.size > most or len(own) == GROUP_FILES):
            yield own
            own, size = [], 0
        own.append(file)
        size += file.size
    yield own
