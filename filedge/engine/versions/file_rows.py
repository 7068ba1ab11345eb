"""A file's rows as hashes of their typed values, read without delivering anything."""

from __future__ import annotations

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext

from msgspec import Struct, msgpack
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from filedge.audit.intake.fingerprints import Fingerprint, ItemFingerprint
from filedge.cancellation import CancelToken
from filedge.definition.pipeline import Definition
from filedge.engine.checks.check_files import CheckOptions, check_files
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.graph.join import BatchState, Result, SortPhase
from filedge.engine.graph.stream import RunContext
from filedge.engine.planned_file import PlannedFile
from filedge.errors import DataError
from filedge.libraries import Array, Ints, np, pc
from filedge.rows import row_hashes
from filedge.rows.arrays import as_text, without

# A quick hash takes this many columns, and text only to make up the least. Text costs ten times what a number does.
QUICK_MOST, QUICK_LEAST = 8, 5
Hasher = Callable[[BatchState], Ints]


def typing_part(definition: Definition) -> Definition:
    """With only the steps that lead to typed values."""
    typing = [definition.typing_step(item) for item in definition.items]
    graph = definition.graph
    return replace(definition, graph=graph.sliced(set(typing).union(*(graph.ancestors.get(id, ()) for id in typing))))


def typing_id(definition: Definition) -> str:
    """Hashes of rows can be compared only if they were worked out under the same one."""
    part = typing_part(definition)
    steps = {id: step for id, step in part.steps.items() if id in part.graph.requires}
    return f"{row_hashes.VERSION}:{replace(part, steps=steps).rows_id}"


def hashes_of(state: BatchState, names: Sequence[str] | None = None, *, whole: bool = True) -> Ints:
    """By these columns, or by all. A cell that is not of its column's type counts as text."""
    columns: dict[str, Array] = {}
    for name in names or state.definition.items[state.item].columns:
        columns[name] = (typed := state.figures(name)).values
        if typed.invalid:
            is_invalid = np.logical_or.reduce(list(typed.invalid.values()))
            columns[f"{name}\0"] = without(as_text(state.base[name]), ~is_invalid)
    return row_hashes.row_hashes(columns, len(state.batch), whole=whole)


def quick_hashes(state: BatchState) -> Ints:
    """Equal rows have equal ones. Few others do, and those are then compared in full."""
    columns = state.definition.items[state.item].columns
    texts = [name for name, column in columns.items() if column.type in ("string", "json")]
    others = [name for name in columns if name not in texts][:QUICK_MOST]
    return hashes_of(state, [*others, *texts[: max(1, QUICK_LEAST - len(others))]], whole=False)


def in_order(state: BatchState, hashes: Ints) -> tuple[Ints, Ints, Ints]:
    """The hashes, files and lines of a batch's rows, with its malformed records among them."""
    batch, bad = state.batch, state.malformed
    if not bad:
        return hashes, batch.files, batch.lines
    texts = np.array([xxh3_64_intdigest(each.text.encode(errors="replace")) for each in bad], np.uint64)
    files, lines = np.append(batch.files, [e.file for e in bad]), np.append(batch.lines, [e.line for e in bad])
    order = np.lexsort((lines, files))
    return np.append(hashes, texts)[order], files[order], lines[order]


def extended(known: ItemFingerprint | None, more: ItemFingerprint) -> ItemFingerprint:
    if known is None:
        return more
    return ItemFingerprint(known.rows + more.rows, (known.total + more.total) % 2**64, known.first, more.last)


class FileRows(Struct, frozen=True):
    hashes: Mapping[str, Ints]  # by item, in their order. Only items that have rows are there
    lines: Mapping[str, Ints]  # of those rows. The cache keeps the last alone
    context: str  # a digest of all that is not a row, if all of that is known
    filled: Mapping[str, Sequence[str]]  # by item, the columns that some row has a value in
    # These are not in the cache.
    fingerprint: Fingerprint = {}
    set_aside: Sequence[int] = ()
    errors: Sequence[DataError] = ()  # why a run would fail it
    greatest: dt.date | int | None = None  # in the column that gives its period

    @property
    def count(self) -> int:
        return sum(map(len, self.hashes.values()))

    def packed(self) -> bytes:
        items = {item: (each.astype("<u8").tobytes(), int(self.lines[item][-1])) for item, each in self.hashes.items()}
        return msgpack.encode((items, self.context, self.filled))

    @classmethod
    def unpacked(cls, content: bytes) -> FileRows:
        items, context, filled = msgpack.decode(content)
        hashes = {item: np.frombuffer(each, "<u8") for item, (each, _) in items.items()}
        return cls(hashes, {item: np.array([line]) for item, (_, line) in items.items()}, context, filled)


class _Collector:
    def __init__(self, period_column: str | None) -> None:
        self.period_column, self.greatest = period_column, list[dt.date | int]()
        self.filled = defaultdict[str, set[str]](set)
        self.parts, self.fingerprint = defaultdict[str, list[tuple[Ints, Ints]]](list), dict[str, ItemFingerprint]()

    def take(self, result: Result, passing: Sequence[bool]) -> None:
        state = result.state
        if state.phase is SortPhase.AFTER or not (len(state.batch) or state.malformed):
            return
        hashes, _, lines = in_order(state, state.hashes)
        self.parts[state.item].append((hashes, lines))
        quick = in_order(state, quick_hashes(state))[0]
        own = ItemFingerprint(len(quick), int(quick.sum()), int(quick[0]), int(quick[-1]))
        self.fingerprint[state.item] = extended(self.fingerprint.get(state.item), own)
        self.filled[state.item].update(name for name, cells in state.base.items() if cells.null_count < len(cells))
        if self.period_column in state.definition.items[state.item].columns:
            greatest = pc.max(state.figures(self.period_column).values).as_py()
            self.greatest += [] if greatest is None else [greatest]

    def finish(self, counts: GroupCounts) -> None: ...


def read_rows(
    definition: Definition,
    planned: PlannedFile,
    cancel: CancelToken | None,
    hasher: Hasher = hashes_of,
    period_column: str | None = None,
) -> FileRows:
    """It raises Changed, but no DataError: a file that fails gives the rows that can be read."""
    part, bare = typing_part(definition), PlannedFile(planned.file, known_as=planned.name)
    options = CheckOptions(RunContext(cancel=cancel), to_the_end=True, hasher=hasher)
    counts, sink = check_files(part, [bare], lambda: nullcontext(_Collector(period_column)), options)
    [file] = counts.files
    hashes, lines = ({item: np.concatenate([e[at] for e in own]) for item, own in sink.parts.items()} for at in (0, 1))
    # With the keys of earlier files, a dedupe that comes first may drop rows that are rejected here.
    remembers = any(part.steps[id].effect.remembers for id in part.graph.requires)
    errors, context = (
        file.file_errors if remembers else file.errors,
        "" if file.has_malformed else file.metadata.context_digest,
    )
    greatest, filled = max(sink.greatest, default=None), {item: sorted(names) for item, names in sink.filled.items()}
    return FileRows(hashes, lines, context, filled, sink.fingerprint, file.metadata.set_aside, errors, greatest)
