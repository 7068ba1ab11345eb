"""What a file format provides, and what it hands to the engine."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, BinaryIO, ClassVar, Protocol, TypeVar

from msgspec import Struct, field

from filedge.definition.items import Cell, Column, Item
from filedge.definition.options import SourceOptions
from filedge.definition.yaml.document import Flaw, Key
from filedge.errors import UsageError
from filedge.readers.limits import MAX_CELLS
from filedge.rows.batch import Batch

Items = Mapping[str, Item]
TABLE_OPTIONS = (
    "label",
    "totals",
    "subtotals",
    "balances",
    "headings",
    "not_data",
)  # for the rows of a table that are no data


class Trailer(Struct, frozen=True):
    """The text of an item's control totals."""

    item: str
    line: int
    count: str | None
    sums: Mapping[str, str]


class Remark(Struct, frozen=True):
    """A line above or below a table."""

    items: Sequence[str]  # those of the table
    line: int
    cells: Sequence[str]
    is_last: bool

    @property
    def text(self) -> str:
        return " ".join(" ".join(self.cells).split())


class SummaryRow(Struct, frozen=True):
    """A subtotal or a balance that its item declares."""

    item: str
    line: int
    mark: str | None  # of a balance, the label or the column by which it is known
    figures: Mapping[str, str]  # by column


class ReadMetadata(Struct):
    """What reading a file has shown, apart from its rows. Threads only add to it."""

    dialect: dict[str, str] = {}  # the encoding, separator or sheet that was found
    presumes_point: bool = True
    set_aside: list[int] = []  # the lines of titles and footers
    # What the file says besides its rows and control totals, such as those lines and a sheet's name. Two files with
    # equal rows can be different days'. It is complete only if the reader says that the file is `fully_read`.
    context: list[str] = []
    lacks_line_end: bool = False  # it is text, and its last line has no line end
    fully_read: bool = False
    new_columns: dict[str, None] = {}
    trailers: list[Trailer] = []
    remarks: list[Remark] = []
    summary_rows: list[SummaryRow] = []
    # In a format with no header, the items and columns that some record has a key for.
    keys_seen: set[tuple[str, str]] | None = None

    @property
    def context_digest(self) -> str:
        """Empty if there is more to the file than has been read."""
        known = self.fully_read and not self.new_columns
        return hashlib.sha256(json.dumps(sorted(self.context)).encode()).hexdigest()[:16] if known else ""

    def put_aside(self, line: int, cells: Iterable[str]) -> None:
        self.set_aside.append(line)
        self.context.append(" ".join(" ".join(cells).split()))

    def add_remark(self, remark: Remark) -> None:
        self.remarks.append(remark)
        self.put_aside(remark.line, remark.cells)

    def note_keys(self, declared: Iterable[tuple[str, str]], others: Iterable[str]) -> None:
        assert self.keys_seen is not None
        self.keys_seen.update(declared)
        self.new_columns.update(dict.fromkeys(islice(others, max(0, MAX_CELLS - len(self.new_columns)))))


class SourceFile(Struct, frozen=True, eq=False):
    number: int  # its number in the group that is being loaded
    name: str
    size: int
    stream: BinaryIO
    metadata: ReadMetadata = field(default_factory=ReadMetadata)


class Chunk(Struct, frozen=True):
    """Whole records of a file, not parsed yet. A reader adds what it needs in order to parse them."""

    file: SourceFile
    size: int


class MalformedRecord(Struct, frozen=True):
    """A record that cannot be a row. It counts as read, and as rejected by its item's validate step."""

    file: int
    line: int
    item: str
    cause: str
    text: str
    # If it looks like a totals row: its cells by column, and its label under "".
    totals: Mapping[str, str] = {}
    advice: str = ""


class Parsed(Struct):
    batches: list[tuple[str, Batch]] = []  # by item, in any order
    malformed: list[MalformedRecord] = []


P = TypeVar("P", bound=Chunk)


class Reader(Protocol[P]):
    """Both methods raise DataError for what spoils a whole file."""

    def split(self, file: SourceFile) -> Iterator[P]:
        """Read `file` from front to back, and split it into chunks of a few megabytes. This should be cheap."""

    def parse(self, chunks: Sequence[P]) -> Parsed:
        """Parse a chunk of a large file, or those of several small ones. Several threads call this at once."""


class SniffedStructure(Struct, frozen=True):
    """A sample's structure as pipeline.yaml would declare it, with columns by their names in the file."""

    items: Mapping[str, Mapping[str, Any]]  # the name "" stands for the pipeline's own
    source: Mapping[str, Any] = {}
    notes: Sequence[str] = ()


class Excerpt(Struct, frozen=True):
    """How a sample looks before it is parsed."""

    lines: Sequence[tuple[int, str]] = ()  # the first ones and, of a short file, the last, by their numbers
    sheets: Sequence[str] = ()


class Format(SourceOptions):
    """A format's options. A run needs `reader`, and `filedge author` needs `sniff` too."""

    extensions: ClassVar[Sequence[str]] = ()
    # The options of items and cells that mean something in this format.
    understands: ClassVar[frozenset[str]] = frozenset()
    libraries: ClassVar[Sequence[str]] = ()  # modules that a run imports while it hashes the files
    # Whether its reader looks at more of a column than where it stands. Authoring then reads again as that changes.
    reads_types: ClassVar[bool] = True
    # How many chunks authoring can read in about half a second.
    sampled_chunks: ClassVar[int] = 4

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        """Whether a sample that starts like this is in this format. Asked only where its extension does not say."""
        return False

    @property
    def patterns(self) -> Sequence[str]:
        return self.pattern or [f"*{extension}" for extension in self.extensions]

    def names_of(self, name: str) -> Sequence[str]:
        """The names by which a file can match a pattern."""
        return [name]

    def is_in_lines(self, head: bytes) -> bool:
        """Whether a file that starts like this can be seen to be cut short by its lacking a last line end."""
        return False

    def reader(self, items: Items) -> Reader[Any]:
        """One that gives each of these items its declared columns, as text."""
        raise NotImplementedError

    def sniff(self, file: SourceFile) -> SniffedStructure:
        """Find the structure of a sample, with no names to look for."""
        advice = "Write its pipeline.yaml by hand."
        raise UsageError(f"the format {self.format} cannot work out a sample's columns", advice=advice)

    def sniff_sheet(self, file: SourceFile, sheet: str) -> SniffedStructure:
        """For a format whose excerpts name sheets."""
        raise NotImplementedError

    def excerpt(self, file: SourceFile, sheet: str | None) -> Excerpt:
        return Excerpt()

    def flaws(self, item: Item) -> Iterator[Flaw]:
        used: list[Key] = [(key,) for key in ("sheet", "path", "match", *TABLE_OPTIONS[1:]) if getattr(item, key)]
        if item.totals and item.totals.label is not None:
            used.append(("totals", "label"))
        for key, cell in cells_of(item):
            used += [(*key, name) for name in Cell.model_fields if getattr(cell, name) is not None]
            if not isinstance(cell, Column) and all(getattr(cell, name) is None for name in Cell.model_fields):
                yield Flaw(key, "say which cell is meant, with source, position, or start and width.")
        for key in used:
            if key[-1] not in self.understands:
                yield Flaw(key, f"{key[-1]} means nothing for format {self.format}", advice="Remove it.", at_name=True)


def read_columns(item: Item) -> dict[str, Column]:
    """The columns that a reader has to supply."""
    return {name: column for name, column in item.columns.items() if column.origin != "file_name"}


def cells_of(item: Item) -> Iterator[tuple[Key, Cell]]:
    """Every cell that an item addresses, with its key in the item."""
    yield from ((("columns", name), column) for name, column in read_columns(item).items())
    others: list[tuple[Key, Cell | None]] = [(("match",), item.match)]
    if totals := item.totals:
        others += [(("totals", "match"), totals.match), (("totals", "count"), totals.count)]
        others += [(("totals", "sums", name), cell) for name, cell in totals.sums.items()]
    yield from ((key, cell) for key, cell in others if cell is not None)
