"""Removed rows, one by one: what to say about them, and what the audit keeps of them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from msgspec import Struct

from filedge.engine.graph.join import Result, StepRemoval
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


def _rejections(result: Result, each_removal: StepRemoval, which: Ints) -> Iterator[Rejection]:
    batch, removal = result.state.batch, each_removal.removal
    rows = removal.rows[which]
    values = [None] * len(rows) if removal.values is None else removal.values.take(which).to_pylist()
    for file, line, value in zip(batch.files[rows].tolist(), batch.lines[rows].tolist(), values, strict=True):
        yield Rejection(file, line, result.state.item, each_removal.step, removal.column, value, removal.reason)


def rejections(result: Result, most: int | None = None) -> list[Rejection]:
    """In the order of the lines. With `most`, only that many of each file for each reason."""
    step = result.state.definition.typing_step(result.state.item)
    found = [
        Rejection(record.file, record.line, record.item, step, None, None, record.cause)
        for record in result.state.malformed
    ]
    for each_removal in result.removals:
        if each_removal.removal.rejected:
            which = np.argsort(each_removal.removal.rows)
            if most is not None:
                files = result.state.batch.files[each_removal.removal.rows[which]]
                which = which[np.arange(len(files)) - np.searchsorted(files, files) < most]
            found += _rejections(result, each_removal, which)
    return sorted(found, key=lambda each: (each.file, each.line))


def removed_rows(result: Result) -> list[tuple[StepRemoval, Ints]]:
    """The cuts with the rows that each answers for. A row counts once, and being rejected outranks being dropped."""
    taken, found = np.zeros(len(result.state.batch), bool), []
    for each_removal in sorted(result.removals, key=lambda each_removal: not each_removal.removal.rejected):
        rows = each_removal.removal.rows[~taken[each_removal.removal.rows]]
        taken[rows] = True
        found.append((each_removal, np.sort(rows)))
    return found


def dead_letter_rows(result: Result, passing: Sequence[bool]) -> Iterator[tuple[int, str, int, str, str, str, str]]:
    """One for each rejected row of the `passing` files, with all that is wrong with it, as the Audit DB's rows."""
    state, batch = result.state, result.state.batch
    step = state.definition.typing_step(state.item)
    for record in state.malformed:
        if passing[record.file]:
            yield record.file, state.item, record.line, step, record.cause, json.dumps(record.text), "[]"
    steps: dict[int, str] = {}
    reasons: dict[int, str] = {}
    for each_removal in result.removals:
        if not each_removal.removal.rejected:
            continue
        removal = each_removal.removal.among(np.array(passing)[batch.files])
        values = [None] * len(removal.rows) if removal.values is None else removal.values.to_pylist()
        texts = {value: _text(removal.column, value, removal.reason) for value in set(values)}
        for row, value in zip(removal.rows.tolist(), values, strict=True):
            if (before := reasons.setdefault(row, texts[value])) is not texts[value] and texts[value] not in before:
                reasons[row] = f"{before}; {texts[value]}"
            steps.setdefault(row, each_removal.step)
    if rows := sorted(steps):
        own = batch.take(np.array(rows))
        cells = joined(members({name: as_text(values) for name, values in own.columns.items()})).to_pylist()
        typed = [name for name, values in own.columns.items() if not is_text(values)]
        native = [json.dumps(typed)] * len(rows)
        if own.native:
            native = [json.dumps(typed + [name for name, f in own.native.items() if f[at]]) for at in range(len(rows))]
        for row, file, line, *rest in zip(rows, own.files.tolist(), own.lines.tolist(), cells, native, strict=True):
            yield file, state.item, line, steps[row], reasons[row], rest[0], rest[1]


class Drops:
    """The lines that each step dropped of each file, as the Audit DB's rows."""

    def __init__(self) -> None:
        # Of a file that was sorted on disk, whose batches each have lines from all over: a flag for each line.
        self.scattered: dict[tuple[str, str, str], Mask] = {}

    def of(self, result: Result, passing: Sequence[bool]) -> Iterator[tuple[int, str, str, str, str]]:
        batch = result.state.batch
        for each_removal, rows in removed_rows(result):
            if each_removal.removal.rejected or not len(rows):
                continue
            key = (result.state.item, each_removal.step, each_removal.removal.reason)
            if result.state.half == "second":
                flags, end = self.scattered.get(key, np.zeros(0, bool)), int(batch.lines[rows].max()) + 1
                self.scattered[key] = flags if end <= len(flags) else np.pad(flags, (0, end + end // 8 - len(flags)))
                self.scattered[key][batch.lines[rows]] = True
                continue
            for own in np.split(rows, np.flatnonzero(np.diff(batch.files[rows])) + 1):
                if passing[number := int(batch.files[own[0]])]:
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
