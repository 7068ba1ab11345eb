"""Turning parsed JSON records into the rows of the items that they are for."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import filterfalse
from typing import Any

from msgspec import Struct

from filedge.definition.items import Item, Match
from filedge.errors import DataError, quoted
from filedge.libraries import np
from filedge.readers.json.values import Paths, column_of, leaves, text_of, written
from filedge.readers.protocol import (
    Format,
    MalformedRecord,
    Parsed,
    SourceFile,
    Trailer,
    read_columns,
)
from filedge.readers.tabular.header import marks_of
from filedge.rows.batch import Batch

_ABSENT: Any = object()


class Route:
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
            if is_new and needed and _starts_with_object(value):
                found = [_ABSENT] * self.inner.slots
                self.inner.take(value[0], found, {})
                if all(found[slot] is not _ABSENT for slot in needed):
                    raise DataError(
                        f"this record has no {quoted(self.item.path)}, and its undeclared "
                        f"{quoted('.'.join(path))} has the same keys",
                        line,
                        advice=f"If that was renamed, correct items.{self.name}.path; else declare it too.",
                    )


def _starts_with_object(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _mark(match: Match | None, record: Paths) -> tuple[int, frozenset[str]] | None:
    return (record.add(match.source or ""), marks_of(match)) if match else None


def _cell(values: list[Any], slot: int) -> str:
    return "" if values[slot] is _ABSENT else text_of(values[slot]) or ""


def _is_marked(mark: tuple[int, frozenset[str]] | None, values: list[Any]) -> bool:
    return mark is None or _cell(values, mark[0]).strip().lower() in mark[1]


class _Rows(Struct):
    lines: list[int] = []
    cells: list[list[Any]] = []


class Router:
    """Collects the rows of one chunk into `parsed`. `sole`: the chunk is a file's only record."""

    def __init__(
        self, routes: Sequence[Route], paths: Paths, source: Format, file: SourceFile, parsed: Parsed, *, sole: bool
    ) -> None:
        self.source = source
        self.routes, self.paths, self.file, self.parsed, self.sole = routes, paths, file, parsed, sole
        self.rows = {route.name: _Rows() for route in routes}
        self.undeclared: dict[str, Any] = {}

    def add(self, record: dict[str, Any], line: int) -> None:
        """Give one record to the items that it is for. Raises ValueError if it is for none."""
        values, undeclared = [_ABSENT] * self.paths.slots, dict[str, Any]()
        self.paths.take(record, values, undeclared)
        if totalled := [route for route in self.routes if route.item.totals and _is_marked(route.totals_mark, values)]:
            self._add_trailer(totalled, values, line)
            return
        routes = [route for route in self.routes if _is_marked(route.mark, values)]
        if not routes:
            raise ValueError("no item's match fits this record")
        if undeclared:
            self.file.metadata.fully_read = False
        for route in routes:
            if route.array is None:
                self.undeclared.update(undeclared)
                rows = self.rows[route.name]
                rows.lines.append(line)
                rows.cells.append([values[slot] for _, slot in route.columns.values()])
            elif (array := values[route.array]) is not _ABSENT:
                self._add_children(route, array, values, line)
            elif self.sole:
                raise ValueError(f"it has no {quoted(route.item.path)}, which is the path of {route.name}")
            else:
                route.refuse_a_renaming(record, undeclared, line)
        self._refuse_records_in(undeclared, line)

    def _refuse_records_in(self, undeclared: dict[str, Any], line: int) -> None:
        for path, value in leaves(undeclared):
            if isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
                names = [".".join(path[:end]) for end in range(1, len(path) + 1)]
                if self.source.on_new_columns != "ignore" and not any(map(self.source.is_not_data, names)):
                    advice = "Add an item with that path or, if they are not data, list it under source.not_data."
                    raise DataError(f"no item reads the records in {quoted(names[-1])}", line, advice=advice)

    def reject(self, line: int, route: Route, cause: str, text: str) -> None:
        self.parsed.malformed.append(MalformedRecord(self.file.number, line, route.name, cause, text))

    def finish(self) -> None:
        """Make each item's rows a batch, and tell the file which keys were seen."""
        seen = []
        for route in self.routes:
            if (rows := self.rows[route.name]).lines:
                batch, present = _batch_of(rows, route, self.file.number)
                self.parsed.batches.append((route.name, batch))
                seen += [(route.name, name) for name in present]
        self.file.metadata.note_keys(seen, filterfalse(self.source.is_not_data, self.undeclared))

    def _add_trailer(self, routes: Sequence[Route], values: list[Any], line: int) -> None:
        metadata = self.file.metadata
        for route in routes:
            count = None if route.count is None else _cell(values, route.count)
            sums = {name: _cell(values, slot) for name, slot in route.sums.items()}
            metadata.trailers.append(Trailer(route.name, line, count, sums))
        metadata.put_aside(line, [])
        metadata.fully_read = False

    def _add_children(self, route: Route, array: Any, parent: list[Any], line: int) -> None:
        """A row for each element of an item's array. A lone value counts as an array of one."""
        if array is None:
            return
        rows, prefix = self.rows[route.name], f"{route.item.path}."
        for number, child in enumerate(array if isinstance(array, list) else [array], 1):
            at = number if self.sole else line
            if child is None or isinstance(child, list):
                self.reject(at, route, f"this element of {route.item.path} is not a JSON object", written(child))
                continue
            own, undeclared = [_ABSENT] * route.inner.slots, dict[str, Any]()
            route.inner.take(child if isinstance(child, dict) else {"value": child}, own, undeclared, prefix)
            if undeclared:
                self._refuse_records_in(undeclared, at)
                self.undeclared.update(undeclared)
            rows.lines.append(at)
            rows.cells.append([(own if inside else parent)[slot] for inside, slot in route.columns.values()])


def _batch_of(rows: _Rows, route: Route, file: int) -> tuple[Batch, list[str]]:
    """The rows as a batch, and the columns that some record has a key for."""
    columns, native, present = {}, {}, []
    for name, values in zip(route.columns, zip(*rows.cells, strict=True), strict=True):
        if any(value is not _ABSENT for value in values):
            present.append(name)
        cells = [None if value is _ABSENT else value for value in values]
        columns[name], flags = column_of(cells, route.item.columns[name])
        if flags is not None:
            native[name] = flags
    return Batch(columns, np.full(len(rows.lines), file, np.int32), np.array(rows.lines), native), present
