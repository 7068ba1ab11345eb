"""One batch of one item in the graph: each step's verdict, and the join that the next step sees."""

from __future__ import annotations

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from functools import cache, cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from filedge.definition.items import Column, Columns
from filedge.definition.pipeline import Definition
from filedge.engine.graph.batches import with_nulls
from filedge.engine.graph.dedupe import KeptRows, Picked
from filedge.errors import DataError
from filedge.libraries import Array, Ints, np
from filedge.readers.protocol import MalformedRecord
from filedge.results.files import MissedObservation
from filedge.rows.arrays import is_text, spread
from filedge.rows.batch import Batch, Rows
from filedge.rows.convert.column import Converted, Hints, convert
from filedge.rows.convert.spelling import Typed
from filedge.rows.keys import Keys
from filedge.scripts.process import Children
from filedge.steps.protocol import Assertions, Removal, Verdict


class SortPhase(Enum):
    """Of a batch, where its item's ordering step is run in two parts, with a sort on disk between them."""

    NONE = auto()
    BEFORE = auto()
    AFTER = auto()


class Shared(Struct, frozen=True):
    """What all the batches of a group have in common."""

    kept_rows: KeptRows
    hints: Callable[[str, str], Hints]  # for an item's column
    children: Children


class StepRemoval(NamedTuple):
    """A removal by the batch's row indices, and the step that answers for it."""

    step: str
    removal: Removal


class View(Struct, frozen=True):
    """The join of some steps."""

    indices: Ints | None  # the rows that all kept, in order. None is all of them, as they were read
    columns: Mapping[str, Array]  # for every row of the batch
    picked: Sequence[StepRemoval]  # the duplicates that this join dropped

    def of(self, values: Ints) -> Ints:
        return values if self.indices is None else values.take(self.indices, axis=0)

    def column(self, name: str) -> Array:
        return self.columns[name] if self.indices is None else self.columns[name].take(self.indices)

    def all(self, names: Sequence[str]) -> dict[str, Array]:
        if self.indices is None or len(self.indices) < 500_000:
            return {name: self.column(name) for name in names}
        with ThreadPoolExecutor(4) as pool:  # a whole file is one batch, so no other keeps the cores busy
            return dict(zip(names, pool.map(self.column, names), strict=True))


class _Outcome(Struct, frozen=True):
    removals: Sequence[StepRemoval]
    written: Mapping[str, Array]
    order: Ints | None
    keys: Keys | None  # by the step's input
    input: Ints | None
    assertions: Assertions | None = None
    inner: Sequence[_Outcome] = ()  # of a nested graph's steps

    def with_keys(self) -> Iterator[_Outcome]:
        if self.keys:
            yield self
        yield from (found for each in self.inner for found in each.with_keys())


class Call(Struct, frozen=True):
    """A step's turn at a batch."""

    files: Ints  # of its input's rows
    start: int  # nanoseconds since 1970
    end: int


class Conversion(Struct, frozen=True):
    name: str
    column: Column
    cells: Array
    converted: Converted


class BatchState:
    def __init__(
        self,
        definition: Definition,
        item: str,
        number: int,
        batch: Batch,
        malformed: Sequence[MalformedRecord],
        shared: Shared,
        phase: SortPhase = SortPhase.NONE,
    ) -> None:
        self.definition, self.item, self.number, self.batch, self.malformed = definition, item, number, batch, malformed
        self.shared, self.hints, self.phase = shared, shared.hints, phase
        self.base = with_nulls(batch, definition.items[item], definition.source.null_values)
        # By array, as batch.native: its cells that were typed values once, and so are not in the file's spelling.
        self._native = {id(self.base[name]): flags for name, flags in batch.native.items()}
        self.start: Ints | None = None  # in a nested graph, the rows that it is given
        self.outer = ""  # and the ids of the steps that it is nested in
        self.outcomes: dict[str, _Outcome] = {}
        self.first_rank = 0  # after a sort on disk, the first row's in its file
        self.picks: list[Picked] = []
        self.hashes: Ints = np.zeros(0, np.uint64)  # of the rows that were read, if files are to be compared
        self.calls: dict[str, Call] = {}
        self.failed: dict[int, DataError] = {}  # files, by number, that an aspect or an exporter fails
        self.missed: list[tuple[MissedObservation, bytes]] = []
        self.conversions: dict[tuple[str, int], Conversion] = {}
        self._locks: dict[tuple[str, int], threading.Lock] = defaultdict(threading.Lock)

    def _own(self, steps: Iterable[str]) -> tuple[str, ...]:
        return self.definition.graph.in_order(id for id in steps if self.definition.steps[id].item == self.item)

    def columns_after(self, steps: Iterable[str]) -> dict[str, Array]:
        columns = dict(self.base)
        for id in self._own(steps):
            columns.update(self.outcomes[id].written)
        return columns

    def join(self, steps: Iterable[str], site: str | None, *, aside: bool = False) -> View:
        """`steps` has all that any of them requires. `site` is who is to see the join; None drops no duplicates.

        A join that is `aside` is only looked at, and decides nothing.
        """
        own = self._own(steps)
        alive, order = np.ones(len(self.batch), bool), self.start
        if order is not None:
            alive = np.isin(np.arange(len(alive)), order, kind="table")
        for id in own:
            for each in self.outcomes[id].removals:
                alive[each.removal.rows] = False
            order = order if self.outcomes[id].order is None else self.outcomes[id].order
        picked = []
        for id in sorted(self.definition.graph.last(own)) if site else ():
            if keys := self.outcomes[id].keys:
                input = self.outcomes[id].input
                input = np.arange(len(alive)) if input is None else input
                among = keys.keyed & alive[input]
                rows, digests = (input, keys.digests) if among.all() else (input[among], keys.digests[among])
                found = self.shared.kept_rows.pick(
                    (f"{self.outer}{site}", id), self.number, keys.namespace, digests, rows, self.batch.files[rows]
                )
                if not aside:
                    self.picks.append(found)
                for where, what in ((found.here, "an earlier row"), (found.before, "a row of an earlier file")):
                    if where.any():
                        picked.append(StepRemoval(id, Removal(rows[where], f"repeats {what}", rejected=False)))
                        alive[rows[where]] = False
        if order is None:
            return View(None if alive.all() else np.flatnonzero(alive), self.columns_after(own), picked)
        return View(order[alive[order]], self.columns_after(own), picked)

    def converted(self, name: str, column: Column, cells: Array) -> Converted:
        """Once for each text, however many steps ask, and over all rows, since a spelling is the whole file's."""
        key = (name, id(cells))
        with self._locks[key]:
            if key not in self.conversions:
                found = convert(
                    cells, column, self.batch.files, self.hints(self.item, name), self._native.get(id(cells))
                )
                self.conversions[key] = Conversion(name, column, cells, found)
            return self.conversions[key].converted

    def figures(self, name: str) -> Converted:
        """A declared column of every row that was read, as validate sees it."""
        return self.converted(name, self.definition.items[self.item].columns[name], self._before_typing[name])

    @cached_property
    def _before_typing(self) -> Mapping[str, Array]:
        earlier = self.definition.graph.ancestors.get(self.definition.typing_step(self.item), frozenset())
        return self.columns_after(earlier & self.outcomes.keys())

    def rows(self, view: View, columns: Columns, steps: Iterable[str]) -> Rows:
        typed_already = any(self.definition.steps[id].options.sets_types for id in self._own(steps))
        cells = cache(view.column)

        def typed(name: str) -> Typed:
            if typed_already:
                return Typed(cells(name))
            found = self.converted(name, columns[name], view.columns[name])
            values = found.values if view.indices is None else found.values.take(view.indices)
            return Typed(values, {cause: view.of(where) for cause, where in found.invalid.items()})

        return Rows(
            self.item,
            columns,
            view.of(self.batch.files),
            view.of(self.batch.lines),
            cells,
            typed,
            self.shared.children,
        )

    def record(self, step: str, view: View, verdict: Verdict) -> None:
        """Keep a verdict on `view`, by the batch's own row indices."""
        indices = view.indices

        def located(rows: Ints) -> Ints:
            return rows if indices is None else indices[rows]

        removals = [StepRemoval(step, each.at(indices)) for each in verdict.removed if len(each.rows)]
        written = {
            name: values if indices is None else spread(values, indices, len(self.batch))
            for name, values in verdict.written.items()
        }
        for name in written.keys() & view.columns.keys():
            if not is_text(written[name]):
                continue
            before = view.columns[name]
            native = self._native.get(id(before)) if is_text(before) else np.ones(len(before), bool)
            if name in verdict.native:
                native = np.zeros(len(before), bool) if native is None else native.copy()
                native[located(np.flatnonzero(verdict.native[name]))] = True
            if native is not None:
                self._native[id(written[name])] = native
        order = None if verdict.order is None else located(verdict.order)
        assertions = verdict.assertions and replace(verdict.assertions, rows=located(verdict.assertions.rows))
        self.outcomes[step] = _Outcome([*view.picked, *removals], written, order, verdict.keys, indices, assertions)

    def nest(self, step: str, view: View, definition: Definition) -> BatchState:
        """The state of a nested graph, on the rows of `view`. It shares the row indices, spellings and kept rows."""
        inner = copy.copy(self)
        inner.definition, (inner.item,), inner.outcomes = definition, definition.items, {}
        inner.base, inner.start, inner.outer = view.columns, view.indices, f"{self.outer}{step} "
        inner.calls, inner.hints = {}, lambda item, name: self.hints(self.item, name)
        return inner

    def record_nested(self, step: str, view: View, inner: BatchState) -> None:
        end, effect = inner.join(inner.outcomes, "end"), self.definition.steps[step].effect
        outcomes = [inner.outcomes[id] for id in inner._own(inner.outcomes)]
        removals = [
            StepRemoval(step, each.removal)
            for each in (*(each for outcome in outcomes for each in outcome.removals), *end.picked)
        ]
        written = {name: end.columns[name] for name in (*effect.writes, *effect.adds)}
        order = end.indices if effect.orders else None
        self.outcomes[step] = _Outcome([*view.picked, *removals], written, order, None, None, inner=outcomes)

    def output(self, id: str, site: str | None = None) -> Rows:
        """What a step has made of its input. With no `site` to pick the kept rows at, a dedupe's duplicates stay."""
        step, steps = self.definition.steps[id], {id, *self.definition.graph.ancestors[id]}
        return self.rows(self.join(steps, site, aside=True), step.effect.applied_to(step.columns), steps)

    def emptied(self) -> BatchState:
        """With only what all batches share."""
        return BatchState(self.definition, self.item, 0, self.batch.take(np.arange(0)), [], self.shared)

    def resumed(
        self, step: str, number: int, rank: int, batch: Batch, columns: Mapping[str, Array], keys: Sequence[Keys]
    ) -> BatchState:
        """The state of rows that are sorted, from that `rank` on. `columns` and `keys` are what came before `step`."""
        state = self.emptied()
        state.number, state.batch, state.base = number, batch, columns
        state.phase, state.first_rank = SortPhase.AFTER, rank
        before = self._own(self.definition.graph.ancestors[step])
        state.outcomes = dict.fromkeys(before, _Outcome([], {}, None, None, None))
        state.outcomes[before[0]] = _Outcome(
            [], {}, None, None, None, inner=[_Outcome([], {}, None, each, None) for each in keys]
        )
        return state

    def keys_of(self, view: View) -> list[Keys]:
        """Those that are to be remembered, by the view's rows."""
        keys = {}
        for outcome in (each for id in self._own(self.outcomes) for each in self.outcomes[id].with_keys()):
            if (found := outcome.keys) and found.namespace:
                input, at = outcome.input, np.arange(len(self.batch))
                if input is not None:
                    at[input] = np.arange(len(input))
                at = view.of(at)
                keys[found.namespace] = Keys(found.namespace, found.digests.take(at, axis=0), found.keyed[at])
        return list(keys.values())

    def result(self) -> Result:
        view = self.join(self.outcomes, "exporters")
        view = replace(view, indices=np.arange(0)) if self.phase is SortPhase.BEFORE else view
        removals = [
            *(each for id in self._own(self.outcomes) for each in self.outcomes[id].removals),
            *view.picked,
        ]
        names = [name for name in self.definition.delivered[self.item] if name in view.columns]
        delivered = Batch(view.all(names), view.of(self.batch.files), view.of(self.batch.lines))
        indices, asserted = view.of(np.arange(len(self.batch))), {}
        for id, outcome in self.outcomes.items():
            if facts := outcome.assertions:
                whole = Batch(facts.columns, self.batch.files[facts.rows], self.batch.lines[facts.rows])
                asserted[id] = whole.take(np.flatnonzero(np.isin(facts.rows, indices)))
        return Result(self, indices, delivered, removals, self.keys_of(view), asserted)


class Result(Struct, frozen=True):
    """What the graph made of one batch of one item."""

    state: BatchState
    indices: Ints  # of the delivered rows, in the batch that was read
    delivered: Batch
    removals: Sequence[StepRemoval]
    keys: Sequence[Keys]  # by the delivered rows
    asserted: Mapping[str, Batch]  # by step, the assertions of the delivered rows
