"""A sample file, read as text for inference and for the screens."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path, PurePath
from typing import TypeVar, cast

from msgspec import Struct

from filedge.definition.items import Item
from filedge.engine.graph.batches import batch_of
from filedge.engine.kinds import KINDS
from filedge.errors import DataError, environment_errors
from filedge.readers import limits
from filedge.readers.encoding import UnsureEncoding, example_in
from filedge.readers.protocol import Chunk, Excerpt, Format, MalformedRecord, ReadMetadata, SniffedStructure, SourceFile
from filedge.readers.sniff.other_formats import not_a_table
from filedge.readers.summary_rows import reader_of
from filedge.readers.text import PACKED, TextFormat, peek
from filedge.rows.batch import Batch
from filedge.sources.listing import named

T = TypeVar("T")
ENOUGH_TO_PROPOSE = 4  # bytes outside ASCII. A run needs more, since nobody looks at its words
MOST_BYTES = 256 << 20  # past this, the rest of a sample is not looked at


class Sample(Struct, frozen=True):
    batches: Mapping[str, Batch]
    malformed: Sequence[MalformedRecord]
    metadata: ReadMetadata
    complete: bool


def format_of(path: Path) -> str:
    """By the file's extension or, where that says nothing, by how its content starts."""
    suffixes = [suffix for suffix in PurePath(path.name.lower()).suffixes if suffix not in PACKED]
    formats = {name: cast(type[Format], model) for name, model in KINDS.sources.items()}
    claimed = [name for name, model in formats.items() if suffixes and suffixes[-1] in model.extensions]
    head = _using(path, peek)
    recognised = [name for name, model in formats.items() if model.recognises(head)]
    if claimed == ["excel"] and b"\0" not in head and head and "excel" not in recognised:
        claimed = []  # exporters name text so, to have a spreadsheet open it
    fitting = claimed if len(claimed) == 1 else [name for name in recognised if name in claimed or not claimed]
    name = fitting[0] if fitting else "csv"
    if name in ("csv", "fixed_width") and (what := not_a_table(head)):
        advice = "Ask for it as CSV, Excel, JSON or Parquet. If it is a table all the same, pass --format."
        raise DataError(f"this is {what}, and not a table", advice=advice).at(file=path.name)
    return name


def _using(path: Path, action: Callable[[SourceFile], T]) -> T:
    size = named(path).size
    with environment_errors(path), path.open("rb") as stream:
        return action(SourceFile(0, path.name, size, stream))


def encoding_of(path: Path, source: Format) -> tuple[str, str] | None:
    """That of a sample which is text and not Unicode, with some of its words."""

    def first_words(file: SourceFile) -> tuple[str, str] | None:
        blocks = islice(cast(TextFormat, source).blocks(file), MOST_BYTES // limits.CHUNK_BYTES)
        text = next((block for block, _ in blocks if not block.isascii()), b"")
        encoding = file.metadata.dialect["encoding"]
        return None if encoding.startswith("utf") else (encoding, example_in(text.decode(errors="ignore")))

    try:
        return _using(path, first_words) if isinstance(source, TextFormat) else None
    except UnsureEncoding as error:
        if error.detected.is_plausible and error.detected.evidence >= ENOUGH_TO_PROPOSE:
            return error.detected.encoding, error.detected.example
        raise


def structure_of(path: Path, source: Format, sheet: str | None = None) -> SniffedStructure:
    return _using(path, lambda file: source.sniff(file) if sheet is None else source.sniff_sheet(file, sheet))


def excerpt_of(path: Path, source: Format, sheet: str | None) -> Excerpt:
    return _using(path, lambda file: source.excerpt(file, sheet))


def read_sample(path: Path, source: Format, items: Mapping[str, Item]) -> Sample:
    def read(file: SourceFile) -> Sample:
        """All of a short sample. Of a longer one, the first chunk, the last, and some from between."""
        reader, most = reader_of(source, items), source.sampled_chunks
        stride = max(min(file.size, MOST_BYTES) // (most - 1), limits.CHUNK_BYTES)
        chunks: list[Chunk] = []
        spread: list[Chunk] = []
        size, complete = 0, True
        for chunk in reader.split(file):
            size += chunk.size
            if len(spread) < most - 1 and size > len(spread) * stride:
                spread.append(chunk)
            complete = complete and (len(chunks) < most or size <= most * limits.CHUNK_BYTES)
            chunks = [*chunks, chunk] if complete else [*(each for each in spread if each is not chunk), chunk]
            if size > MOST_BYTES:
                break
        with ThreadPoolExecutor(2) as pool:
            parsed = list(pool.map(lambda chunk: reader.parse([chunk]), chunks))
        batches = {name: batch_of(name, item, parsed, [file]) for name, item in items.items()}
        return Sample(batches, [record for each in parsed for record in each.malformed], file.metadata, complete)

    return _using(path, read)
