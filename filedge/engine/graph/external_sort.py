"""Ranking a file that is too large to hold: the graph runs as far as the scores, and goes on once they are sorted."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from typing import cast

from msgspec.structs import replace

from filedge.definition.pipeline import Definition
from filedge.engine.graph.join import BatchState
from filedge.libraries import np, pa
from filedge.readers import limits
from filedge.rows.arrays import as_text, is_text, slices, whole
from filedge.rows.batch import Batch
from filedge.rows.keys import Keys
from filedge.rows.sorting import Sorter
from filedge.steps.protocol import SCORE, Ordering

MOST_BYTES_WHOLE = 128 << 20  # of a file's text. Ranking in memory takes about six times as much


def spillable(definition: Definition) -> list[str]:
    """The ordering steps, if the graph can be cut in two at each. If not, none."""
    graph, found = definition.graph, list[str]()
    for id in graph.order:
        step = definition.steps[id]
        if not step.needs_whole_files:
            continue
        before = [definition.steps[each] for each in graph.ancestors[id] if definition.steps[each].item == step.item]
        after = {each for each in graph.order if id in graph.ancestors[each]}
        own = {each for each in graph.order if definition.steps[each].item == step.item}
        is_cut = own == {id, *after, *(each.id for each in before)} and not own.intersection(found)
        typed = any(each.options.sets_types for each in before) and not any(each.effect.asserts for each in before)
        if not (isinstance(step.options, Ordering) and is_cut and typed):
            return []
        found.append(id)
    return found


class Spill:
    """One item's rows between the two parts of its ordering step."""

    def __init__(self, definition: Definition, id: str) -> None:
        self.step, graph = definition.steps[id], definition.graph
        self.later = [each for each in graph.order if id in graph.ancestors[each]]
        # A row that is rejected later on becomes a dead letter, which has its cells as they were read.
        self.keeps_cells = any(definition.steps[each].options.recover_on_failure for each in self.later)
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - `close` does
        self.sorter: Sorter | None = None
        self.model: BatchState | None = None

    def close(self) -> None:
        self.file.close()

    def carried(self, state: BatchState) -> pa.Table:
        """All that the steps after the sort need of a batch."""
        view, batch = state.join(state.outcomes, None), state.batch
        seen = {*self.step.columns, *self.step.effect.adds}
        names = [name for name in view.columns if name in seen or name.startswith(SCORE)]
        columns = {name if name.startswith(SCORE) else f"c{name}": view.column(name) for name in names}
        columns["line"] = pa.array(view.of(batch.lines))
        for keys in state.keys_of(view):
            parts = (keys.digests[:, 0], keys.digests[:, 1], keys.keyed)
            columns |= {f"{at}{keys.namespace}": pa.array(part) for at, part in enumerate(parts)}
        if self.keeps_cells:
            for name, cells in batch.columns.items():
                native = batch.native.get(name, np.full(len(batch), not is_text(cells)))
                columns[f"r{name}"] = as_text(cells if view.indices is None else cells.take(view.indices))
                columns[f"p{name}"] = pa.array(view.of(native))
        self.model = self.model or state.emptied()
        return pa.table(columns)

    def add(self, rows: pa.Table) -> None:
        scores = [name for name in rows.column_names if name.startswith(SCORE)]
        self.sorter = self.sorter or Sorter(self.file, scores, cast(Ordering, self.step.options).descending)
        self.sorter.add(rows)

    def resumed(self) -> Iterator[BatchState]:
        """In the new order."""
        parts = (
            (part for rows in self.sorter.merged() for part in slices(rows, 2 * limits.CHUNK_BYTES))
            if self.sorter
            else ()
        )
        rank = 1
        for number, part in enumerate(parts):
            assert self.model
            yield self._state(self.model, number, rank, {name: whole(part[name]) for name in part.column_names})
            rank += len(part)

    def _state(self, model: BatchState, number: int, rank: int, columns: dict[str, pa.Array]) -> BatchState:
        def of(kind: str) -> dict[str, pa.Array]:
            return {name[1:]: values for name, values in columns.items() if name[0] == kind}

        def flags(kind: str) -> dict[str, np.ndarray]:
            return {name: values.to_numpy(zero_copy_only=False) for name, values in of(kind).items()}

        lines = columns["line"].to_numpy()
        batch = Batch(of("r"), np.zeros(len(lines), np.int32), lines)
        batch = replace(batch, native={name: own for name, own in flags("p").items() if own.any()})
        high, low = flags("0"), flags("1")
        keys = [
            Keys(namespace, np.column_stack([high[namespace], low[namespace]]), keyed)
            for namespace, keyed in flags("2").items()
        ]
        return model.resumed(self.step.id, number, rank, batch, of("c"), keys)
