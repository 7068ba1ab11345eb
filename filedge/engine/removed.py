"""Removed rows, one by one: what to say about them, and what the audit keeps of them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from filedge.audit.records import DeadLetter, Drop
from filedge.engine.arrivals import Arrival
from filedge.engine.work import Cut, Result
from filedge.errors import quoted
from filedge.rows.arrays import as_text
from filedge.rows.libraries import Ints, np


@dataclass(frozen=True)
class Rejection:
    """One thing wrong with one row."""

    file: int
    line: int
    item: str
    step: str
    column: str | None
    value: str | None
    reason: str

    @property
    def text(self) -> str:
        value = "" if self.value is None else f"{quoted(self.value)} "
        return f"{self.column}: {value}{self.reason}" if self.column else self.reason


def _rejections(result: Result, cut: Cut, which: Ints) -> Iterator[Rejection]:
    batch, removal = result.work.batch, cut.removal
    rows = removal.rows[which]
    values = [None] * len(rows) if removal.values is None else removal.values.take(which).to_pylist()
    for file, line, value in zip(batch.files[rows].tolist(), batch.lines[rows].tolist(), values, strict=True):
        yield Rejection(file, line, result.work.item, cut.step, removal.column, value, removal.reason)


def rejections(result: Result, most: int | None = None) -> list[Rejection]:
    """In the order of the lines. With `most`, only that many of each file for each reason."""
    step = result.work.definition.typing_step(result.work.item)
    found = [
        Rejection(fault.file, fault.line, fault.item, step, None, None, fault.cause) for fault in result.work.faults
    ]
    for cut in result.cuts:
        if cut.removal.rejected:
            which = np.argsort(cut.removal.rows)
            if most is not None:
                files = result.work.batch.files[cut.removal.rows[which]]
                which = which[np.arange(len(files)) - np.searchsorted(files, files) < most]
            found += _rejections(result, cut, which)
    return sorted(found, key=lambda each: (each.file, each.line))


def fates(result: Result) -> list[tuple[Cut, Ints]]:
    """The cuts with the rows that each answers for. A row counts once, and being rejected outranks being dropped."""
    taken, found = np.zeros(len(result.work.batch), bool), []
    for cut in sorted(result.cuts, key=lambda cut: not cut.removal.rejected):
        rows = cut.removal.rows[~taken[cut.removal.rows]]
        taken[rows] = True
        found.append((cut, np.sort(rows)))
    return found


def dead_letters(result: Result, files: Sequence[Arrival], sound: Sequence[bool]) -> Iterator[DeadLetter]:
    """One for each rejected row of the `sound` files, with all that is wrong with it."""
    work, batch = result.work, result.work.batch
    step = work.definition.typing_step(work.item)
    for fault in work.faults:
        if sound[fault.file]:
            file = files[fault.file]
            yield DeadLetter(file.hash, file.name, work.item, fault.line, step, fault.cause, json.dumps(fault.text))
    by_row: dict[int, list[Rejection]] = {}
    for cut in result.cuts:
        if cut.removal.rejected:
            which = np.flatnonzero(np.array(sound)[batch.files[cut.removal.rows]])
            for row, each in zip(cut.removal.rows[which].tolist(), _rejections(result, cut, which), strict=True):
                by_row.setdefault(row, []).append(each)
    if by_row:
        rows = sorted(by_row)
        cells = zip(*(as_text(values.take(rows)).to_pylist() for values in batch.columns.values()), strict=True)
        for row, original in zip(rows, cells, strict=True):
            first, reason = by_row[row][0], "; ".join(dict.fromkeys(each.text for each in by_row[row]))
            file, values = files[first.file], json.dumps(dict(zip(batch.columns, original, strict=True)))
            yield DeadLetter(file.hash, file.name, work.item, first.line, first.step, reason, values)


def drops(result: Result, files: Sequence[Arrival], sound: Sequence[bool]) -> Iterator[Drop]:
    batch = result.work.batch
    for cut, rows in fates(result):
        if not cut.removal.rejected and len(rows):
            for own in np.split(rows, np.flatnonzero(np.diff(batch.files[rows])) + 1):
                if sound[number := int(batch.files[own[0]])]:
                    yield Drop(
                        files[number].hash, result.work.item, cut.step, cut.removal.reason, ranges(batch.lines[own])
                    )


def ranges(lines: Ints | Sequence[int]) -> str:
    """Ascending numbers, as 4,7-9."""
    numbers = np.asarray(lines)
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    pairs = zip(numbers[np.append(0, breaks + 1)].tolist(), numbers[np.append(breaks, -1)].tolist(), strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
