"""Assembling batches: which chunks go through the graph together, and the rows of each item in them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, cast

from msgspec import Struct

from filedge.definition.items import Column, Item
from filedge.definition.pipeline import Definition
from filedge.engine.planned_file import PlannedFile
from filedge.errors import DataError, environment_errors, quoted
from filedge.libraries import Array, np, pa, pc
from filedge.readers import limits
from filedge.readers.corrections import CorrectionReader
from filedge.readers.protocol import Chunk, Format, Parsed, Reader, SourceFile, read_columns
from filedge.readers.summary_rows import reader_of
from filedge.rows.arrays import is_text, mask, without
from filedge.rows.batch import Batch, concatenate

MOST_CHUNKS = 4  # in a batch, unless a step needs the whole file


class Regroup(Exception):
    """These files cannot be checked together. With `alone`, that file needs a commit of its own."""

    def __init__(self, alone: int | None = None) -> None:
        self.alone = alone


class ChunkBatch(Struct, frozen=True):
    """What goes through the graph as one batch."""

    chunks: Sequence[Chunk]
    failed: Mapping[int, DataError]  # files, by number, that could not even be split
    files: Sequence[int]
    bytes_done: int  # of the group's files, as they are on disk


def as_far_as(chunks: Iterator[Chunk], most: float) -> tuple[list[Chunk], Iterator[Chunk] | None]:
    """The first chunks, and the rest if they come to more than `most` bytes."""
    head = []
    for chunk in chunks:
        head.append(chunk)
        if (most := most - chunk.size) < 0:
            return head, chunks
    return head, None


def chained(head: list[Chunk], rest: Iterator[Chunk]) -> Iterator[Chunk]:
    while head:
        yield head.pop(0)  # so that its bytes can go
    yield from rest


def of_one_file(file: SourceFile, chunks: Iterator[Chunk], definition: Definition) -> Iterator[ChunkBatch]:
    # A batch costs a little for each column, so one of a wide file has several chunks.
    together = min(MOST_CHUNKS, 1 + sum(len(item.columns) for item in definition.items.values()) // 100)
    while own := list(islice(chunks, together)):
        yield ChunkBatch(own, {}, [0], min(file.size, file.stream.tell()))


def of_many_files(
    files: Sequence[SourceFile], chunks_of: Callable[[SourceFile], Iterator[Chunk]]
) -> Iterator[ChunkBatch]:
    chunks: list[Chunk] = []
    failed: dict[int, DataError] = {}
    first = size = done = 0
    for file in files:
        own: list[Chunk] = []
        try:
            for chunk in chunks_of(file):
                own.append(chunk)
                if sum(each.size for each in own) > 2 * limits.CHUNK_BYTES:
                    raise Regroup(alone=file.number)  # small on disk, but large once unpacked
        except DataError as error:
            failed[file.number], own = error, []
        chunks += own
        size, done = size + sum(chunk.size for chunk in own), done + file.size
        if size >= limits.CHUNK_BYTES // 2 or file is files[-1]:
            yield ChunkBatch(chunks, failed, range(first, file.number + 1), done)
            chunks, failed, first, size = [], {}, file.number + 1, 0


def from_name(name: str, column_name: str, column: Column) -> str | None:
    if column.regex is None:
        return name
    if found := re.search(column.regex, name, re.IGNORECASE):
        return found[1 if found.re.groups else 0] or None
    if column.optional:
        return None
    raise DataError(
        f"its name does not match {quoted(column.regex)}, from which {column_name} is taken", advice="Rename it."
    )


def check_name(definition: Definition, file_name: str) -> None:
    """Raise if a column that is taken from the name cannot be."""
    for item in definition.items.values():
        for name, column in item.columns.items():
            if column.origin == "file_name":
                from_name(file_name, name, column)


def batch_of(name: str, item: Item, parsed: Sequence[Parsed], files: Sequence[SourceFile]) -> Batch:
    """The item's rows in the order of their files and lines, as they were read."""
    parts = [batch for each in parsed for own, batch in each.batches if own == name and len(batch)]
    if not parts:
        nothing = np.zeros(0, np.int32)
        return Batch(dict.fromkeys(item.columns, pa.array([], pa.string())), nothing, nothing.astype(np.int64))
    try:
        batch = concatenate(parts)
    except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
        raise DataError("one column holds more than 2 GiB of text, the limit for a file that is ranked") from error
    if len(parts) > 1:
        order = batch.files.astype(np.int64) << 48 | batch.lines
        if (order[1:] < order[:-1]).any():
            batch = batch.take(np.argsort(order, kind="stable"))
    columns = dict(batch.columns)
    for column_name in item.columns.keys() - read_columns(item).keys():
        first, last = int(batch.files[0]), int(batch.files[-1])
        column = item.columns[column_name]
        values = [from_name(file.name, column_name, column) for file in files[first : last + 1]]
        columns[column_name] = pa.array(values, pa.string()).take(batch.files - first)
    return Batch({name: columns[name] for name in item.columns}, batch.files, batch.lines, batch.native)


def by_source(item: Item, batch: Batch) -> Batch:
    """With the columns named as the file names them, so that renaming one changes no comparison of two files."""
    sources = {name: (column.source or name).casefold() for name, column in item.columns.items()}
    # A child and its parent may both have an `id`, and neither must be left out.
    counts = Counter(sources.values())
    names = {name: source if counts[source] == 1 else f"{source}\x1f{name}" for name, source in sources.items()}
    return Batch({names[name]: cells for name, cells in batch.columns.items()}, batch.files, batch.lines)


def with_nulls(batch: Batch, item: Item, everywhere: Sequence[str]) -> Mapping[str, Array]:
    """The batch's columns, with null for each cell that `null_values` names."""
    columns = dict(batch.columns)
    for name, column in item.columns.items():
        if (words := (*everywhere, *column.null_values)) and is_text(columns[name]):
            nulls = pc.is_in(pc.utf8_trim_whitespace(columns[name]), pa.array([word.strip() for word in words]))
            columns[name] = without(columns[name], mask(nulls))
    return columns


class OpenFiles(Struct, frozen=True):
    """A group's files, and the reader for them."""

    reader: Reader[Any]
    files: Sequence[SourceFile]
    complete: bool = True  # if not, the reader gives only some of their rows


@contextmanager
def open_files(definition: Definition, planned: Sequence[PlannedFile]) -> Iterator[OpenFiles]:
    items = definition.items
    reader = CorrectionReader(items) if planned[0].corrects else reader_of(cast(Format, definition.source), items)
    with environment_errors(planned[0].name), ExitStack() as stack:
        streams = [stack.enter_context(each.file.opened()) for each in planned]
        yield OpenFiles(reader, [SourceFile(at, each.name, each.size, streams[at]) for at, each in enumerate(planned)])
