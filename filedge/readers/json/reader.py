"""NDJSON, and JSON arrays and documents."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from filedge.definition.items import Item, Match
from filedge.errors import DataError, quoted
from filedge.libraries import Ints, np, pa
from filedge.readers import limits
from filedge.readers.json.bulk import in_bulk
from filedge.readers.json.records import Lines, as_lines, nesting, too_deep
from filedge.readers.json.values import Paths, column_of, leaves, record_of, text_of, written
from filedge.readers.protocol import (
    Chunk,
    Items,
    MalformedRecord,
    Parsed,
    SniffedStructure,
    SourceFile,
    Trailer,
    read_columns,
)
from filedge.readers.sniff.json import sniff_records
from filedge.readers.tabular.header import marks_of
from filedge.readers.text import TextFormat, decoded
from filedge.rows.batch import Batch

SNIFFED = 5_000  # records
_ABSENT: Any = object()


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


class _Route:
    """Where an item's values are, as slots of the record and of the objects in its array."""

    def __init__(self, name: str, item: Item, record: Paths) -> None:
        self.name, self.item, self.inner = name, item, Paths()
        self.array = record.add(item.path) if item.path else None
        self.columns = {}
        for column_name, column in read_columns(item).items():
            inside = item.path is not None and column.origin == "record"
            self.columns[column_name] = inside, (self.inner if inside else record).add(column.source or column_name)
        self.mark = _mark(item.match, record)
        if totals := item.totals:
            self.totals_mark = _mark(totals.match, record)
            self.count = record.add(totals.count.source or "") if totals.count else None
            self.sums = {
                each: record.add((cell or item.columns[each]).source or each) for each, cell in totals.sums.items()
            }

    def refuse_a_renaming(self, record: dict[str, Any], undeclared: Collection[str], line: int) -> None:
        """Of a record that lacks the item's array: its rows must not be left out for being under another name."""
        needed = [
            slot for name, (inside, slot) in self.columns.items() if inside and not self.item.columns[name].optional
        ]
        for path, value in leaves(record):
            is_new = any(".".join(path[:end]) in undeclared for end in range(1, len(path) + 1))
            if is_new and needed and isinstance(value, list) and value and isinstance(value[0], dict):
                found = [_ABSENT] * self.inner.slots
                self.inner.take(value[0], found, {})
                if all(found[slot] is not _ABSENT for slot in needed):
                    raise DataError(
                        f"this record has no {quoted(self.item.path)}, and its undeclared "
                        f"{quoted('.'.join(path))} has the same keys",
                        line,
                        advice=f"If that was renamed, correct items.{self.name}.path; else declare it too.",
                    )


def _mark(match: Match | None, record: Paths) -> tuple[int, frozenset[str]] | None:
    return (record.add(match.source or ""), marks_of(match)) if match else None


def _cell(values: list[Any], slot: int) -> str:
    return "" if values[slot] is _ABSENT else text_of(values[slot]) or ""


def _is_marked(mark: tuple[int, frozenset[str]] | None, values: list[Any]) -> bool:
    return mark is None or _cell(values, mark[0]).strip().lower() in mark[1]


class _Rows(Struct):
    lines: list[int] = []
    cells: list[list[Any]] = []


class JsonReader:
    def __init__(self, options: Json, items: Items) -> None:
        self.options, self.record = options, Paths()
        self.routes = [_Route(name, item, self.record) for name, item in items.items()]
        # Arrow's reader serves the usual case: one item, whose columns are distinct scalar values of each record.
        route = self.routes[0]
        self.flat = {slot: route.item.columns[name] for name, (_, slot) in route.columns.items()}
        special = route.item.path or route.item.match or route.item.totals or len(self.flat) < len(route.columns)
        if special or len(self.routes) > 1 or any(column.type == "json" for column in self.flat.values()):
            self.flat = {}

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
        rows = {route.name: _Rows() for route in self.routes}
        others: dict[str, None] = {}
        for line, text in enumerate(_texts(chunk.lines), chunk.lines.first):
            if text.strip():
                try:
                    self._place(record_of(text), line, chunk, rows, others, parsed)
                except ValueError as error:
                    if chunk.lines.sole:
                        raise DataError(str(error)) from None
                    parsed.malformed.append(
                        MalformedRecord(chunk.file.number, line, self.routes[0].name, str(error), text.strip())
                    )
        seen = []
        for route in self.routes:
            if size := len(own := rows[route.name].lines):
                columns, native = {}, dict[str, Any]()
                for name, values in zip(route.columns, zip(*rows[route.name].cells, strict=True), strict=True):
                    if any(value is not _ABSENT for value in values):
                        seen.append((route.name, name))
                    columns[name], flags = column_of(
                        [None if v is _ABSENT else v for v in values], route.item.columns[name]
                    )
                    if flags is not None:
                        native[name] = flags
                batch = Batch(columns, np.full(size, chunk.file.number, np.int32), np.array(own), native)
                parsed.batches.append((route.name, batch))
        chunk.file.metadata.note_keys(seen, others)

    def _place(
        self,
        record: dict[str, Any],
        line: int,
        chunk: JsonChunk,
        rows: dict[str, _Rows],
        others: dict[str, None],
        parsed: Parsed,
    ) -> None:
        """Give one record to the items that it is for. Raises ValueError if it is for none."""
        values, unwanted = [_ABSENT] * self.record.slots, dict[str, None]()
        self.record.take(record, values, unwanted)
        trailing = [route for route in self.routes if route.item.totals and _is_marked(route.totals_mark, values)]
        for route in trailing:
            count = None if route.count is None else _cell(values, route.count)
            sums = {name: _cell(values, slot) for name, slot in route.sums.items()}
            chunk.file.metadata.trailers.append(Trailer(route.name, line, count, sums))
        if trailing:
            chunk.file.metadata.put_aside(line, [])
            chunk.file.metadata.fully_read = False
            return
        routes = [route for route in self.routes if _is_marked(route.mark, values)]
        if not routes:
            raise ValueError("no item's match fits this record")
        if unwanted:
            chunk.file.metadata.fully_read = False
        for route in routes:
            own = rows[route.name]
            if route.array is None:
                others.update(unwanted)
                own.lines.append(line)
                own.cells.append([values[slot] for _, slot in route.columns.values()])
                continue
            array = values[route.array]
            if array is _ABSENT and chunk.lines.sole:
                raise ValueError(f"it has no {quoted(route.item.path)}, which is the path of {route.name}")
            if array is _ABSENT:
                route.refuse_a_renaming(record, unwanted, line)
            if array is _ABSENT or array is None:
                continue
            children = array if isinstance(array, list) else [array]
            for number, child in enumerate(children, 1):
                at = number if chunk.lines.sole else line
                if child is None or isinstance(child, list):
                    cause = f"this element of {route.item.path} is not a JSON object"
                    parsed.malformed.append(MalformedRecord(chunk.file.number, at, route.name, cause, written(child)))
                    continue
                inner = [_ABSENT] * route.inner.slots
                route.inner.take(
                    child if isinstance(child, dict) else {"value": child}, inner, others, f"{route.item.path}."
                )
                own.lines.append(at)
                own.cells.append([(inner if inside else values)[slot] for inside, slot in route.columns.values()])
