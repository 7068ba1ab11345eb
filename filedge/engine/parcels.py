"""Which pieces of a group's files go through the graph together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from msgspec import Struct

from filedge.definition.pipeline import Definition
from filedge.errors import DataError
from filedge.readers import limits
from filedge.readers.protocol import Piece, SourceFile


class Regroup(Exception):
    """These files cannot be judged together. With `alone`, that file needs a commit of its own."""

    def __init__(self, alone: int | None = None) -> None:
        self.alone = alone


class Parcel(Struct, frozen=True):
    """What goes through the graph as one batch."""

    pieces: Sequence[Piece]
    refused: Mapping[int, DataError]  # files, by number, that could not even be cut
    files: Sequence[int]
    bytes_done: int  # of the group's files, as they are on disk


def as_far_as(pieces: Iterator[Piece], most: float) -> tuple[list[Piece], Iterator[Piece] | None]:
    """The first pieces, and the rest if they come to more than `most` bytes."""
    head = []
    for piece in pieces:
        head.append(piece)
        if (most := most - piece.size) < 0:
            return head, pieces
    return head, None


def chained(head: list[Piece], rest: Iterator[Piece]) -> Iterator[Piece]:
    while head:
        yield head.pop(0)  # so that its bytes can go
    yield from rest


def parcels_of_one(file: SourceFile, pieces: Iterator[Piece], definition: Definition) -> Iterator[Parcel]:
    # A batch costs a little for each column, so one of a wide file has several pieces.
    together = min(4, 1 + sum(len(item.columns) for item in definition.items.values()) // 100)
    while own := list(islice(pieces, together)):
        yield Parcel(own, {}, [0], min(file.size, file.stream.tell()))


def parcels_of_many(
    files: Sequence[SourceFile], pieces_of: Callable[[SourceFile], Iterator[Piece]]
) -> Iterator[Parcel]:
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
