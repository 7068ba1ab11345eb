"""Control totals: a file's own count and sums against those of its rows."""

from __future__ import annotations

from collections.abc import Mapping

from filedge.definition.items import Column, Item
from filedge.errors import DataError, quoted
from filedge.libraries import np, pa
from filedge.readers.protocol import ReadMetadata
from filedge.rows.arrays import from_units, sums_by_file
from filedge.rows.convert.column import Hints, convert
from filedge.rows.convert.numbers import MARKS


def summable(item: Item) -> list[str]:
    return [name for name, column in item.columns.items() if column.type in ("integer", "decimal")]


def says(text: str, units: int, column: Column) -> bool:
    """Whether `text` is that sum. One figure cannot show its decimal mark, so either will do."""
    scale = column.scale if column.type == "decimal" else 0
    wide = Column(type="decimal", precision=38, scale=scale, implied_decimals=column.implied_decimals)
    files = np.zeros(1, np.int32)
    read = (convert(pa.array([text or None], pa.string()), wide, files, Hints(settled=mark)).values for mark in MARKS)
    return any(not values.null_count and sums_by_file(values, files)[0] == units for values in read)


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


def check_bare_row(name: str, line: int, rows: int, sums: Mapping[str, int], last: Mapping[str, int]) -> None:
    """`last` has the figures of a last row with no label, which `sums` include."""
    for column, units in last.items():
        if rows > 2 and units and sums[column] == 2 * units:
            raise DataError(
                f"this looks like a totals row: its {column} is the sum of those above",
                line,
                advice=f'Declare it under items.{name}.totals with label: "", or if it is data, set '
                "source.detect_totals to false.",
            )
