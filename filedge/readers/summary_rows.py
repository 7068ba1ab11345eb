"""Taking the subtotals, balances and headings that an item declares out of its rows, for the engine to check."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from filedge import libraries
from filedge.definition.items import Balances, Item
from filedge.definition.model import wildcard
from filedge.libraries import Array, Mask, np, pa, pc
from filedge.readers.protocol import (
    Chunk,
    Format,
    Items,
    MalformedRecord,
    Parsed,
    Reader,
    ReadMetadata,
    Remark,
    SourceFile,
    SummaryRow,
)
from filedge.readers.tabular.non_data_lines import kind_of
from filedge.rows.arrays import mask, whole
from filedge.rows.batch import Batch
from filedge.rows.convert.shapes import Shapes

_FIGURE_AFTER_LABEL = libraries.pattern(r"[:：]\s*(\S*\s?\d[^:]*)$")


def reader_of(source: Format, items: Items) -> Reader[Any]:
    reader = source.reader(items)
    return _WithoutSummaryRows(reader, items) if any(item.has_summary_rows for item in items.values()) else reader


class _WithoutSummaryRows(Struct, frozen=True):
    reader: Reader[Any]
    items: Items

    def split(self, file: SourceFile) -> Iterator[Chunk]:
        return self.reader.split(file)

    def parse(self, chunks: Sequence[Chunk]) -> Parsed:
        parsed, files = self.reader.parse(chunks), {chunk.file.number: chunk.file.metadata for chunk in chunks}
        kept = Parsed([(name, _data_rows(name, self.items[name], batch, files)) for name, batch in parsed.batches])
        for record in parsed.malformed:
            item = self.items[record.item]
            if is_marked(record, item.not_data):
                files[record.file].put_aside(record.line, [record.text])
            elif record.totals and (subtotals := item.subtotals):
                figures = {name: record.totals.get(name, "") for name in subtotals.sums}
                _keep(SummaryRow(record.item, record.line, None, figures), files[record.file])
            else:
                kept.malformed.append(record)
        return kept


def is_marked(record: MalformedRecord, labels: Sequence[str]) -> bool:
    cells = (cell.strip('" ') for cell in re.split(r"[,;|\t\x1f]", record.text))
    return any(re.match(wildcard(each), text) for text in (record.text, *cells) for each in labels)


def _keep(row: SummaryRow, metadata: ReadMetadata) -> None:
    metadata.summary_rows.append(row)
    if row.mark is None:
        metadata.set_aside.append(row.line)
    else:
        metadata.put_aside(row.line, [row.mark, *row.figures.values()])


def _data_rows(name: str, item: Item, batch: Batch, files: Mapping[int, ReadMetadata]) -> Batch:
    left = np.ones(len(batch), bool)
    if item.headings:
        left &= ~only_in(item.headings, batch.columns, is_text=item.columns[item.headings].type == "string")
    if item.not_data:
        left &= ~matching(batch.columns.values(), "|".join(map(wildcard, item.not_data)))
    for row in np.flatnonzero(~left).tolist():
        cells = (column[row].as_py() or "" for column in batch.columns.values())
        files[int(batch.files[row])].put_aside(int(batch.lines[row]), cells)
    for mark, where, columns in _marked(item, batch):
        rows = np.flatnonzero(where & left)
        left[rows] = False
        figures = pa.table({each: batch.columns[each].take(rows).fill_null("") for each in columns}).to_pylist()
        for row, own in zip(rows.tolist(), figures or [{}] * len(rows), strict=True):
            _keep(SummaryRow(name, int(batch.lines[row]), mark, own), files[int(batch.files[row])])
    return batch if left.all() else batch.take(np.flatnonzero(left))


def _marked(item: Item, batch: Batch) -> Iterator[tuple[str | None, Mask, Sequence[str]]]:
    """Each kind of summary row: its mark, its rows, and the columns that have its figures."""
    for name in item.balances.columns if item.balances else ():
        yield name, has_value(batch.columns[name]), [name]
    for label in item.balances.labels if item.balances else ():
        yield label, matching(batch.columns.values(), wildcard(label)), list(batch.columns)
    if item.subtotals and item.subtotals.labels:
        yield (
            None,
            matching(batch.columns.values(), "|".join(map(wildcard, item.subtotals.labels))),
            item.subtotals.sums,
        )
    if item.subtotals and (lacked := item.subtotals.without):
        cells, sums = batch.columns[lacked], item.subtotals.sums
        has_it = is_filled(cells) if item.columns[lacked].type == "string" else has_value(cells)
        yield None, ~has_it & np.logical_or.reduce([has_value(batch.columns[name]) for name in sums]), sums


def matching(columns: Iterable[Array], pattern: str) -> Mask:
    """The rows with a cell that fits."""
    cells = pa.chunked_array(arrays := list(columns), pa.string())  # so that the regex is compiled once
    found = mask(whole(pc.match_substring_regex(cells, pattern)))
    return np.asarray(found.reshape(len(arrays), len(arrays[0])).any(axis=0))


def only_in(name: str, columns: Mapping[str, Array], *, is_text: bool) -> Mask:
    """The rows that have text in that column, and nothing in any other."""
    rows = is_filled(columns[name]) & (is_text or ~has_value(columns[name]))
    for other in columns.keys() - {name}:
        rows[rows] = ~is_filled(columns[other].filter(rows))
    return rows


def is_filled(cells: Array) -> Mask:
    return mask(pc.greater(pc.binary_length(pc.utf8_trim_whitespace(cells)), 0))


def has_value(cells: Array) -> Mask:
    """Which cells are a number or a date."""
    shapes = Shapes.of(cells)
    return shapes.each([kind_of(shape) in ("date", "number") for shape in shapes.distinct] or [False], bool)


def figures_of(remark: Remark) -> list[str]:
    after_label = (found[1] for cell in remark.cells if (found := _FIGURE_AFTER_LABEL.search(cell)))
    return [cell for cell in (*remark.cells, *after_label) if kind_of(cell) == "number"]


def balances_among(remarks: Sequence[Remark], name: str, balances: Balances) -> Iterator[SummaryRow]:
    """Those that stand above or below an item's table."""
    for remark in (remark for remark in remarks if name in remark.items):
        for label in (label for label in balances.labels if any(re.match(wildcard(label), c) for c in remark.cells)):
            yield SummaryRow(name, remark.line, label, {str(at): text for at, text in enumerate(figures_of(remark))})
            break
