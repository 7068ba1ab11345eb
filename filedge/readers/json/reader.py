"""NDJSON, and JSON arrays and documents."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from filedge.definition.items import Column
from filedge.errors import DataError
from filedge.libraries import Ints, np, pa
from filedge.readers import limits
from filedge.readers.encoding import decoded
from filedge.readers.json.bulk import in_bulk
from filedge.readers.json.records import Lines, as_lines, nesting, too_deep
from filedge.readers.json.routing import Route, Router
from filedge.readers.json.sniff import sniff_records
from filedge.readers.json.values import Paths, record_of
from filedge.readers.protocol import (
    Chunk,
    Items,
    Parsed,
    SniffedStructure,
    SourceFile,
)
from filedge.readers.text import TextFormat
from filedge.rows.batch import Batch

SNIFFED = 5_000  # records


class Json(TextFormat):
    """An array of objects, or an object that holds arrays. A row's `_source_row` is its record's number."""

    extensions: ClassVar[Sequence[str]] = (".json",)
    understands: ClassVar = frozenset({"source", "path", "match", "totals"})
    sampled_chunks: ClassVar = 2
    by_line: ClassVar[bool] = False

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        start = head.lstrip()
        is_json = start[:1] in (b"[", b"{") and start[1:].lstrip()[:1] in (b"{", b'"')
        return is_json and cls.by_line == start.partition(b"\n")[0].rstrip().endswith(b"}")

    def reader(self, items: Items) -> JsonReader:
        return JsonReader(self, items)

    def sniff(self, file: SourceFile) -> SniffedStructure:
        lines = next(
            (each for each in as_lines(self.blocks(file), by_line=self.by_line) if each.count), Lines(b"", 1, 0)
        )
        texts = _texts(lines)
        # Spread out, so that a key which only late records have is seen too.
        chosen = sorted({*range(0, len(texts), len(texts) // SNIFFED + 1), len(texts) - 1} - {-1})
        records, causes = [], []
        for at in chosen:
            if texts[at].strip():
                try:
                    records.append(record_of(texts[at]))
                except ValueError as error:
                    causes.append(DataError(str(error), lines.first + at))
        if not any(records):
            raise causes[0] if causes else DataError("it has no record to take columns from")
        return sniff_records(records, lines.sole)


class Ndjson(Json):
    """One JSON object a line."""

    extensions: ClassVar = (".ndjson", ".jsonl")
    by_line: ClassVar[bool] = True


def _texts(lines: Lines) -> list[str]:
    texts = decoded(lines.data, lines.first).split("\n")[:-1]
    for at, text in enumerate(texts):
        suspect = text.count("[") + text.count("{") > limits.MAX_JSON_DEPTH
        if suspect and nesting(text.encode())[2].max(initial=0) > limits.MAX_JSON_DEPTH:
            raise too_deep(lines.first + at)
    return texts


class JsonChunk(Chunk, frozen=True):
    lines: Lines


def _flat_columns(routes: Sequence[Route]) -> dict[int, Column]:
    """The columns by slot, in the usual case, which Arrow's reader serves: one item of distinct scalar values."""
    route, item = routes[0], routes[0].item
    takes_every_record = not (item.path or item.match or item.totals)
    columns = {slot: item.columns[name] for name, (_, slot) in route.columns.items()}
    are_scalars = len(columns) == len(route.columns) and all(column.type != "json" for column in columns.values())
    return columns if len(routes) == 1 and takes_every_record and are_scalars else {}


class JsonReader:
    def __init__(self, options: Json, items: Items) -> None:
        self.options, self.record = options, Paths()
        self.routes = [Route(name, item, self.record) for name, item in items.items()]
        self.flat = _flat_columns(self.routes)

    def split(self, file: SourceFile) -> Iterator[JsonChunk]:
        file.metadata.keys_seen, file.metadata.fully_read = set(), True
        for lines in as_lines(self.options.blocks(file), by_line=self.options.by_line):
            yield JsonChunk(file, len(lines.data), lines)

    def parse(self, chunks: Sequence[JsonChunk]) -> Parsed:
        parsed, chunks = Parsed(), [chunk for chunk in chunks if chunk.lines.count]
        if chunks and not (self.flat and self._in_bulk(chunks, parsed)):
            for chunk in chunks:
                if not (self.flat and len(chunks) > 1 and self._in_bulk([chunk], parsed)):
                    self._one_by_one(chunk, parsed)
        return parsed

    def _in_bulk(self, chunks: Sequence[JsonChunk], parsed: Parsed) -> bool:
        data, route = b"".join([chunk.lines.data for chunk in chunks]), self.routes[0]
        view = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(view == 10)
        filled = np.diff(ends, prepend=-1) > 2
        # Each line must end as an object does, or the rows could not be matched with their lines.
        closers = view[ends - 1 - (view[ends - 1] == 13)]
        if (self.options.by_line and not (closers[filled] == ord("}")).all()) or (closers[~filled] > 32).any():
            return False
        if (found := in_bulk(data, int(filled.sum()), self.record, self.flat)) is None:
            return False
        columns, others = found
        if others and len(chunks) > 1:
            return False  # each file has to be told its own
        counts = [chunk.lines.count for chunk in chunks]
        files = np.repeat(np.array([chunk.file.number for chunk in chunks], np.int32), counts)[filled]
        lines: Ints = np.concatenate([np.arange(chunk.lines.count) + chunk.lines.first for chunk in chunks])[filled]
        absent = (pa.nulls(len(lines), pa.string()), None)
        named = {name: columns.get(slot, absent) for name, (_, slot) in route.columns.items()}
        native = {name: flags for name, (_, flags) in named.items() if flags is not None}
        parsed.batches.append(
            (route.name, Batch({name: cells for name, (cells, _) in named.items()}, files, lines, native))
        )
        seen = [(route.name, name) for name, (_, slot) in route.columns.items() if slot in columns]
        for chunk in chunks:
            chunk.file.metadata.note_keys(seen, others)
        return True

    def _one_by_one(self, chunk: JsonChunk, parsed: Parsed) -> None:
        router = Router(self.routes, self.record, self.options, chunk.file, parsed, sole=chunk.lines.sole)
        for line, text in enumerate(_texts(chunk.lines), chunk.lines.first):
            if not text.strip():
                continue
            try:
                router.add(record_of(text), line)
            except ValueError as error:
                if chunk.lines.sole:
                    raise DataError(str(error)) from None
                router.reject(line, self.routes[0], str(error), text.strip())
        router.finish()
