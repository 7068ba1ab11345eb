"""Removed rows, one by one: what to say about them, and what the audit keeps of them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from msgspec import Struct

from filedge.audit.dead_letters import DroppedLines, NewDeadLetter
from filedge.engine.graph.join import Result, SortPhase, StepRemoval
from filedge.errors import DataError, quoted
from filedge.libraries import Ints, Mask, np
from filedge.rows.arrays import as_text, is_text
from filedge.rows.verdict import Removal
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
    advice: str

    @property
    def text(self) -> str:
        return _text(self.column, self.value, self.reason)

    @property
    def error(self) -> DataError:
        return DataError(
            self.reason.rstrip("."), self.line, column=self.column, value=self.value if self.column else None
        )


def _text(column: str | None, value: str | None, reason: str) -> str:
    return f"{column}: {'' if value is None else f'{quoted(value)} '}{reason}" if column else reason


def _rejections(result: Result, step: str, removal: Removal, which: Ints) -> Iterator[Rejection]:
    batch, rows = result.state.batch, removal.rows[which]
    values = [None] * len(rows) if removal.values is None else removal.values.take(which).to_pylist()
    for file, line, value in zip(batch.files[rows].tolist(), batch.lines[rows].tolist(), values, strict=True):
        yield Rejection(file, line, result.state.item, step, removal.column, value, removal.reason, removal.advice)


def rejections(result: Result, most: int | None = None) -> list[Rejection]:
    """In the order of the lines. With `most`, only that many of each file for each reason."""
    state = result.state
    typing_step = state.definition.typing_step(state.item)
    found = [
        Rejection(each.file, each.line, each.item, typing_step, None, None, each.cause, each.advice)
        for each in state.malformed
    ]
    for step, removal in result.removals:
        if removal.rejected:
            which = np.argsort(removal.rows)
            if most is not None:
                files = state.batch.files[removal.rows[which]]
                which = which[np.arange(len(files)) - np.searchsorted(files, files) < most]
            found += _rejections(result, step, removal, which)
    return sorted(found, key=lambda each: (each.file, each.line))


def removed_rows(result: Result) -> list[tuple[StepRemoval, Ints]]:
    """Each removal with the rows that it answers for. A row counts once, and being rejected outranks being dropped."""
    taken, found = np.zeros(len(result.state.batch), bool), []
    for each in sorted(result.removals, key=lambda each: not each.removal.rejected):
        rows = each.removal.rows[~taken[each.removal.rows]]
        taken[rows] = True
        found.append((each, np.sort(rows)))
    return found


def _reasons(result: Result, passing: Sequence[bool]) -> tuple[dict[int, str], dict[int, str]]:
    """By rejected row of the `passing` files: the first step that rejects it, and all that is wrong with it."""
    steps: dict[int, str] = {}
    reasons: dict[int, str] = {}
    for step, whole in (each for each in result.removals if each.removal.rejected):
        removal = whole.among(np.array(passing)[result.state.batch.files])
        values = [None] * len(removal.rows) if removal.values is None else removal.values.to_pylist()
        texts = {value: _text(removal.column, value, removal.reason) for value in set(values)}
        for row, value in zip(removal.rows.tolist(), values, strict=True):
            if (before := reasons.setdefault(row, texts[value])) is not texts[value] and texts[value] not in before:
                reasons[row] = f"{before}; {texts[value]}"
            steps.setdefault(row, step)
    return steps, reasons


def new_dead_letters(result: Result, passing: Sequence[bool]) -> Iterator[NewDeadLetter]:
    """One for each rejected row of the `passing` files."""
    state = result.state
    step = state.definition.typing_step(state.item)
    for record in state.malformed:
        if passing[record.file]:
            yield NewDeadLetter(record.file, state.item, record.line, step, record.cause, json.dumps(record.text), "[]")
    steps, reasons = _reasons(result, passing)
    if rows := sorted(steps):
        own = state.batch.take(np.array(rows))
        cells = joined(members({name: as_text(values) for name, values in own.columns.items()})).to_pylist()
        typed = [name for name, values in own.columns.items() if not is_text(values)]
        native = [json.dumps(typed)] * len(rows)
        if own.native:
            native = [json.dumps(typed + [name for name, f in own.native.items() if f[at]]) for at in range(len(rows))]
        for row, file, line, *rest in zip(rows, own.files.tolist(), own.lines.tolist(), cells, native, strict=True):
            yield NewDeadLetter(file, state.item, line, steps[row], reasons[row], *rest)


class Drops:
    """The lines that each step dropped of each file."""

    def __init__(self) -> None:
        # Of a file that was sorted on disk, whose batches each have lines from all over: a flag for each line.
        self.scattered: dict[tuple[str, str, str], Mask] = {}

    def of(self, result: Result, passing: Sequence[bool]) -> Iterator[DroppedLines]:
        batch = result.state.batch
        for (step, removal), rows in removed_rows(result):
            if removal.rejected or not len(rows):
                continue
            key = (result.state.item, step, removal.reason)
            if result.state.phase is SortPhase.AFTER:
                flags, end = self.scattered.get(key, np.zeros(0, bool)), int(batch.lines[rows].max()) + 1
                self.scattered[key] = flags if end <= len(flags) else np.pad(flags, (0, end + end // 8 - len(flags)))
                self.scattered[key][batch.lines[rows]] = True
                continue
            for own in np.split(rows, np.flatnonzero(np.diff(batch.files[rows])) + 1):
                if passing[number := int(batch.files[own[0]])]:
                    yield DroppedLines(number, *key, ranges(batch.lines[own]))

    def rest(self) -> Iterator[DroppedLines]:
        for key, flags in self.scattered.items():
            parts = (
                start + np.flatnonzero(flags[start : start + (1 << 20)]) for start in range(0, len(flags), 1 << 20)
            )
            yield from (DroppedLines(0, *key, ranges(lines)) for lines in parts if len(lines))


def ranges(lines: Ints | Sequence[int]) -> str:
    """Ascending numbers, as 4,7-9."""
    numbers = np.asarray(lines)
    breaks = np.flatnonzero(np.diff(numbers) != 1)
    pairs = zip(numbers[np.append(0, breaks + 1)].tolist(), numbers[np.append(breaks, -1)].tolist(), strict=True)
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
