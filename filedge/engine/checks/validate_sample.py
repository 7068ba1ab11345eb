"""Rows that have been read already, checked as their file would be. Authoring does this after every edit."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from msgspec import Struct

from filedge.definition.pipeline import Definition
from filedge.engine.checks.check_files import CheckOptions, check_files
from filedge.engine.checks.row_counts import FileCounts, GroupCounts
from filedge.engine.graph.batches import OpenFiles
from filedge.engine.graph.join import Result
from filedge.engine.planned_file import PlannedFile
from filedge.readers.protocol import Chunk, Parsed, ReadMetadata, SourceFile
from filedge.sources.entries import DirectoryEntry
from filedge.sources.hashed_file import HashedFile


class _AlreadyRead(Struct, frozen=True):
    """A reader that gives them all as one batch."""

    parsed: Parsed

    def split(self, file: SourceFile) -> Iterator[Chunk]:
        yield Chunk(file, 0)

    def parse(self, chunks: Sequence[Chunk]) -> Parsed:
        return self.parsed


class _Results(dict[str, Result]):
    def take(self, result: Result, passing: Sequence[bool]) -> None:
        self[result.state.item] = result

    def finish(self, counts: GroupCounts) -> None: ...


def validate_sample(
    definition: Definition, name: str, parsed: Parsed, metadata: ReadMetadata, *, complete: bool
) -> tuple[FileCounts, dict[str, Result]]:
    """The file's counts, and each item's result unless an error stops the steps. `complete`: no row is left out."""
    opened = OpenFiles(_AlreadyRead(parsed), [SourceFile(0, name, 0, io.BytesIO(), metadata)], complete)
    options = CheckOptions(to_the_end=True, open=lambda definition, planned: nullcontext(opened))
    planned = PlannedFile(HashedFile(DirectoryEntry(name), 0, "", None))
    counts, results = check_files(definition, [planned], lambda: nullcontext(_Results()), options)
    return counts.files[0], results
