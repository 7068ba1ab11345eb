"""Control totals: a file's own count and sums against those of its rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from operator import attrgetter

from filedge.definition.items import Column, Item
from filedge.engine.checks.ledger import Figure, Movements, Position, rows_summed, unbalanced
from filedge.errors import DataError, quoted
from filedge.libraries import np, pa
from filedge.readers.protocol import ReadMetadata
from filedge.readers.summary_rows import balances_among
from filedge.readers.tabular.non_data_lines import kind_of
from filedge.rows.arrays import from_units, units_of
from filedge.rows.convert.column import Hints, convert
from filedge.rows.convert.numbers import MARKS

_LINE = attrgetter("line")


def readings(texts: Sequence[str], column: Column) -> list[set[int]]:
    """What each figure may be, in units of the column's last place. It cannot show its decimal mark by itself."""
    spelling = column.model_dump(include={"implied_decimals", "positive"})
    wide = Column(type="decimal", precision=38, scale=_scale(column), **spelling)
    cells, files = pa.array([text or None for text in texts], pa.string()), np.zeros(len(texts), np.int32)
    read = [convert(cells, wide, files, Hints(settled=mark)).values.to_pylist() for mark in MARKS]
    return [{units_of(each) for each in own if each is not None} for own in zip(*read, strict=True)]


def _scale(column: Column) -> int:
    return column.scale if column.type == "decimal" else 0


def says(text: str, units: int, column: Column) -> bool:
    return units in readings([text], column)[0]


def check_totals(name: str, item: Item, metadata: ReadMetadata, rows: int, sums: Mapping[str, int]) -> None:
    if item.totals is None:
        return
    trailers = sorted((each for each in metadata.trailers if each.item == name), key=lambda each: each.line)
    if not trailers:
        raise DataError(
            f"it has no totals row, which items.{name}.totals declares", advice="The file may be cut short."
        )
    if len(trailers) > 1:
        raise DataError(f"this is a second totals row; the first is on line {trailers[0].line}", trailers[1].line)
    trailer, wrong = trailers[0], []
    if trailer.count is not None and not says(trailer.count, rows, Column(type="integer")):
        wrong.append(f"it counts {quoted(trailer.count.strip())} rows, and the file has {rows:,}")
    for column_name, text in trailer.sums.items():
        column, units = item.columns[column_name], sums.get(column_name, 0)
        if not says(text, units, column):
            wrong.append(
                f"it gives {column_name} as {quoted(text.strip())}, and the rows add up to {from_units(units, column)}"
            )
    if wrong:
        advice = "Ask for the file again."
        if len(set(metadata.set_aside)) > len(metadata.trailers):
            advice += " If it counts a balance, which is set aside, set source.detect_totals to false."
        raise DataError(f"the totals row does not match: {'; '.join(wrong)}", trailer.line, advice=advice)


def check_subtotals(
    name: str, item: Item, metadata: ReadMetadata, before: Mapping[int, Position], end: Position
) -> None:
    """`before` has the position of each summary row that stands above some row of data."""
    rows = sorted((row for row in metadata.summary_rows if row.item == name and row.mark is None), key=_LINE)
    for column in item.subtotals.sums if item.subtotals and rows else ():
        texts = [row.figures[column].strip() for row in rows]
        read = readings([text or "0" for text in texts], item.columns[column])
        figures = [Figure(before.get(row.line, end), own) for row, own in zip(rows, read, strict=True)]
        for at in (at for at, size in enumerate(rows_summed(figures, end, column)) if size is None):
            units = figures[at].at.sums.get(column, 0) - (figures[at - 1].at.sums.get(column, 0) if at else 0)
            raise DataError(
                f"the subtotal does not match: it gives {column} as {quoted(texts[at])}, "
                f"and the rows above it add up to {from_units(units, item.columns[column])}",
                rows[at].line,
                advice=f"Ask for the file again or, if this is a row of data, change items.{name}.subtotals.",
            )


def check_balances(
    name: str, item: Item, metadata: ReadMetadata, before: Mapping[int, Position], end: Position
) -> None:
    if not (balances := item.balances):
        return
    rows = [row for row in metadata.summary_rows if row.item == name and row.mark is not None]
    rows = sorted([*rows, *balances_among(metadata.remarks, name, balances)], key=_LINE)
    moving = (*balances.plus, *balances.minus)
    for mark in (*balances.labels, *balances.columns):
        lines = [row.line for row in rows if row.mark == mark]
        if not lines or (moving and len(rows) < 2 and len(balances.labels or balances.columns) < 2):
            cause = f"it lacks a balance {quoted(mark)}, which items.{name}.balances declares"
            raise DataError(cause, advice="The file may be cut short.")
        if len(lines) > 1 and not moving:
            raise DataError(f"this is a second {quoted(mark)}; the first is on line {lines[0]}", lines[1])
    if not moving:
        return
    finest = max((item.columns[each] for each in moving), key=_scale)
    scales = {each: 10 ** (_scale(finest) - _scale(item.columns[each])) for each in moving}
    texts = [[text for text in row.figures.values() if kind_of(text) == "number"] for row in rows]
    read = iter(readings(list(chain.from_iterable(texts)), finest))
    titles = {remark.line: Position() for remark in metadata.remarks if not remark.is_last}
    figures = [
        Figure(before.get(row.line) or titles.get(row.line, end), set().union(*islice(read, len(own))))
        for row, own in zip(rows, texts, strict=True)
    ]
    if wrong := unbalanced(figures, end, Movements(balances.plus, balances.minus, balances.newest_first, scales)):
        at, moved = wrong
        first, second = (quoted(texts[each][-1].strip() if texts[each] else "") for each in (at - 1, at))
        raise DataError(
            f"the balances do not match: line {rows[at - 1].line} has {first} and this one {second}, "
            f"but the rows add up to {from_units(moved, finest)}",
            rows[at].line,
            advice="Ask for the file again. If they are not meant to match, declare them as not data.",
        )
