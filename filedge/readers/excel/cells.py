"""A sheet's cells as text."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from filedge.libraries import Array, Mask, np, pa, pc
from filedge.readers.excel.number_formats import Shown, digits
from filedge.readers.excel.workbook import Cells
from filedge.readers.tabular.non_data_lines import Record
from filedge.rows.arrays import as_text, present, text_bytes, try_cast

Merged = Mapping[int, Sequence[range]]


def cell_text(value: Any, every_digit: bool = False) -> str:
    kind = type(value)
    if kind is str:
        return str(value)
    if kind is float:
        return digits(value, every_digit)
    if kind is bool:
        return "TRUE" if value else "FALSE"
    if kind is dt.timedelta:
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return str(getattr(value, "value", value))  # an error cell reads as Excel shows it: #DIV/0!


def column_text(values: Sequence[Any], every_digit: bool) -> tuple[Array, Mask | None]:
    """A column's text, and which cells were not text in the workbook."""
    cells = [None if value == "" else value for value in values] if "" in values else values
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pa.array(cells, pa.string()), None
    if len(kinds) > 1 or (text := _all_at_once(cells, kinds.pop(), every_digit)) is None:
        text = pa.array([cell_text(value, every_digit) or None for value in values], pa.string())
    return text, np.array([type(value) is not str for value in values]) if str in kinds else present(text)


def _all_at_once(cells: Sequence[Any], kind: type, every_digit: bool) -> Array | None:
    """What `cell_text` gives for cells of one kind, where Arrow is sure to spell them alike."""
    if kind is Shown:
        return pa.array(cells, pa.string())
    if kind is bool:
        return pc.ascii_upper(as_text(pa.array(cells, pa.bool_())))
    if kind in (dt.date, dt.datetime):
        return as_text(pa.array(cells, pa.date32() if kind is dt.date else pa.timestamp("us")))
    if kind is not float:
        return None
    numbers = pa.array(cells, pa.float64())
    text = as_text(numbers if (whole := try_cast(numbers, pa.int64())) is None else whole)
    data, offsets = text_bytes(text)
    short = np.diff(offsets).max() <= 15 + 6 * (every_digit and whole is None)
    return text if short and data.max() <= ord("9") and not pc.any(pc.equal(text, "-0")).as_py() else None


def records(cells: Cells, rows: range | None = None, merged: Merged | None = None) -> Iterator[Record]:
    for at in range(len(cells)) if rows is None else rows:
        if any(value != "" for value in cells[at]):
            yield Record(at + 1, list(map(cell_text, cells[at])), merged=merged.get(at, ()) if merged else ())
        elif rows is not None:
            yield Record(at + 1, [])
