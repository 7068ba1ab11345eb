"""A group of files on its way through the reader and the graph, batch by batch, on several threads."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from filedge.definition.pipeline import Definition
from filedge.engine.intake import batch_of, from_name
from filedge.engine.memory import KeyMemory
from filedge.engine.schedule import Schedule
from filedge.engine.survivors import Survivors
from filedge.engine.work import Work
from filedge.errors import DataError
from filedge.readers import limits
from filedge.readers.protocol import Format, Piece, SourceFile
from filedge.rows.convert import Hints

T = TypeVar("T")
MOST_THREADS = 4  # each holds a batch, so this bounds memory; past it the exporter is what a run waits for


class Regroup(Exception):
    """These files cannot be judged together. With `alone`, that file needs a commit of its own."""

    def __init__(self, alone: int | None = None) -> None:
        self.alone = alone


@dataclass(frozen=True)
class Parcel:
    """What goes through the graph as one batch."""

    pieces: Sequence[Piece]
    refused: Mapping[int, DataError]  # files, by number, that could not even be cut
    files: Sequence[int]
    bytes_done: int  # of the group's files, as they are on disk


@dataclass(frozen=True)
class Passed(Generic[T]):
    parcel: Parcel
    items: Mapping[str, T]


def passage(
    definition: Definition,
    files: Sequence[SourceFile],
    steps: Collection[str],
    finish: Callable[[Work], T],
    hints: Callable[[str, str], Hints],
    memory: KeyMemory | None = None,
) -> Generator[Passed[T], None, None]:
    """Batches in their order. Where there are several files, each lies whole in one batch."""
    reader = cast(Format, definition.source).reader(definition.items)
    schedule, survivors = Schedule(definition, steps), Survivors(memory)
    threads = 1 if definition.max_concurrency == 1 else min(MOST_THREADS, os.cpu_count() or 1)

    def pieces_of(file: SourceFile) -> Iterator[Piece]:
        for item in definition.items.values():
            for name, column in item.columns.items():
                if column.origin == "file_name":
                    from_name(file.name, name, column)
        return reader.cut(file)

    def work(number: int, parcel: Parcel) -> Passed[T]:
        if len(files) == 1 and len(parcel.pieces) > 1:
            with ThreadPoolExecutor(threads) as parsers:
                parsed = list(parsers.map(lambda piece: reader.parse([piece]), parcel.pieces))
        else:
            parsed = [reader.parse(parcel.pieces)]
        cast(list[Piece], parcel.pieces).clear()  # the bytes are no longer needed
        works = {}
        for name, item in definition.items.items():
            faults = [fault for each in parsed for fault in each.faults if fault.item == name]
            works[name] = Work(definition, name, number, batch_of(name, item, parsed, files), faults, survivors, hints)
        del parsed
        schedule.run(works)
        return Passed(parcel, {name: finish(each) for name, each in works.items()})

    parcels = (
        _of_one(files[0], pieces_of, schedule.needs_whole_files) if len(files) == 1 else _of_many(files, pieces_of)
    )
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Passed[T]]]()
    try:
        try:
            for number, parcel in enumerate(parcels):
                pending.append(pool.submit(work, number, parcel))
                if len(pending) > threads:
                    yield _next(pending)
        except DataError:
            # What lies before the fault is reported first, however far the threads had got.
            while pending:
                yield _next(pending)
            raise
        while pending:
            yield _next(pending)
    finally:
        survivors.cancel()
        pool.shutdown(cancel_futures=True)


def _next(pending: deque[Future[T]]) -> T:
    future = pending.popleft()
    if future.exception():
        pending.clear()
    return future.result()


def _of_one(file: SourceFile, pieces_of: Callable[[SourceFile], Iterator[Piece]], whole: bool) -> Iterator[Parcel]:
    if whole:
        yield Parcel(list(pieces_of(file)), {}, [0], file.size)
    else:
        for piece in pieces_of(file):
            yield Parcel([piece], {}, [0], min(file.size, file.stream.tell()))


def _of_many(files: Sequence[SourceFile], pieces_of: Callable[[SourceFile], Iterator[Piece]]) -> Iterator[Parcel]:
    pieces: list[Piece] = []
    refused: dict[int, DataError] = {}
    first = size = done = 0
    for file in files:
        own: list[Piece] = []
        try:
            for piece in pieces_of(file):
                own.append(piece)
                if sum(each.size for each in own) > 2 * limits.PIECE_BYTES:
                    raise Regroup(alone=file.number)  # small on disk, but large once unpacked
        except DataError as error:
            refused[file.number], own = error, []
        pieces += own
        size, done = size + sum(piece.size for piece in own), done + file.size
        if size >= limits.PIECE_BYTES // 2 or file is files[-1]:
            yield Parcel(pieces, refused, range(first, file.number + 1), done)
            pieces, refused, first, size = [], {}, file.number + 1, 0
