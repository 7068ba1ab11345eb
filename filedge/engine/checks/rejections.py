"""Removed rows, one by one: what to say about them, and what the audit keeps of them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from msgspec import Struct

from filedge.engine.graph.join import Cut, Result
from filedge.errors import quoted
from filedge.libraries import Ints, Mask, np
from filedge.rows.arrays import as_text, is_text
from filedge.rows.write_json import joined, members


class Rejection(Struct, frozen=True):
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
        return _text(self.column, self.value, self.reason)


def _text(column: str | None, value: str | None, reason: str) -> str:
    return f"{column}: {'' if value is None else f'{quoted(value)} '}{reason}" if column else reason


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


def dead_letter_rows(result: Result, sound: Sequence[bool]) -> Iterator[tuple[int, str, int, str, str, str, str]]:
    """One for each rejected row of the `sound` files, with all that is wrong with it, as the Audit DB's rows."""
    work, batch = result.work, result.work.batch
    step = work.definition.typing_step(work.item)
    for fault in work.faults:
        if sound[fault.file]:
            yield fault.file, work.item, fault.line, step, fault.cause, json.dumps(fault.text), "[]"
    steps: dict[int, str] = {}
    reasons: dict[int, str] = {}
    for cut in result.cuts:
        if not cut.removal.rejected:
            continue
        removal = cut.removal.among(np.array(sound)[batch.files])
        values = [None] * len(removal.rows) if removal.values is None else removal.values.to_pylist()
        texts = {value: _text(removal.column, value, removal.reason) for value in set(values)}
        for row, value in zip(removal.rows.tolist(), values, strict=True):
            if (before := reasons.setdefault(row, texts[value])) is not texts[value] and texts[value] not in before:
                reasons[row] = f"{before}; {texts[value]}"
            steps.setdefault(row, cut.step)
    if rows := sorted(steps):
        own = batch.take(np.array(rows))
        cells = joined(members({name: as_text(values) for name, values in own.columns.items()})).to_pylist()
        typed = [name for name, values in own.columns.items() if not is_text(values)]
        plain = [json.dumps(typed)] * len(rows)
        if own.plain:
            plain = [json.dumps(typed + [name for name, f in own.plain.items() if f[at]]) for at in range(len(rows))]
        for row, file, line, *rest in zip(rows, own.files.tolist(), own.lines.tolist(), cells, plain, strict=True):
            yield file, work.item, line, steps[row], reasons[row], rest[0], rest[1]


class Drops:
    """The lines that each step dropped of each file, as the Audit DB's rows."""

    def __init__(self) -> None:
        # Of a file that was sorted on disk, whose batches each have lines from all over: a flag for each line.
        self.scattered: dict[tuple[str, str, str], Mask] = {}

    def of(self, result: Result, sound: Sequence[bool]) -> Iterator[tuple[int, str, str, str, str]]:
        batch = result.work.batch
        for cut, rows in fates(result):
            if cut.removal.rejected or not len(rows):
                continue
            key = (result.work.item, cut.step, cut.removal.reason)
            if result.work.half == "second":
                flags, end = self.scattered.get(key, np.zeros(0, bool)), int(batch.lines[rows].max()) + 1
                self.scattered[key] = flags if end <= len(flags) else np.pad(flags, (0, end + end // 8 - len(flags)))
                self.scattered[key][batch.lines[rows]] = True
                continue
            for own in np.split(rows, np.flatnonzero(np.diff(batch.files[rows])) + 1):
                if sound[number := int(batch.files[own[0]])]:
                    yield number, *key, ranges(batch.lines[own])

    def rest(self) -> Iterator[tuple[int, str, str, str, str]]:
        for key, flags in self.scattered.items():
            parts = (
                start + np.flatnonzero(flags[start : start + (1 << 20)]) for start in range(0, len(flags), 1 << 20)
            )
            yield from ((0, *key, ranges(lines)) for lines in parts if len(lines))


def ranges(lines: Ints | Sequence[int]) -> str:
    """Ascending numbers, as 4,7-9."""
    numbers = np.asarray(lines)
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    pairs = zip(numbers[np.append(0, breaks + 1)].tolist(), numbers[np.append(breaks, -1)].tolist(), strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
