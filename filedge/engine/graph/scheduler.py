"""Run the steps on one batch, each as soon as the steps that it requires are done."""

from __future__ import annotations

import graphlib
import threading
import time
from collections.abc import Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from functools import partial
from typing import cast

from msgspec.structs import replace

from filedge.definition.pipeline import Definition
from filedge.definition.pipeline import Step as Planned
from filedge.engine.graph.aspect_runner import AspectRunner
from filedge.engine.graph.join import BatchState, Call, SortPhase
from filedge.engine.graph.retry import retried
from filedge.engine.graph.verdicts import as_declared
from filedge.errors import DataError, SurroundingsError, TransientError, file_errors
from filedge.libraries import np, pa
from filedge.rows.arrays import arrow_type
from filedge.rows.batch import Rows
from filedge.steps.protocol import SCORE, Nesting, Ordering, Removal, Step, Verdict

MOST_AT_ONCE = 32


class Scheduler:
    def __init__(
        self, definition: Definition, steps: Collection[str], aspects: AspectRunner | None = None, outer: str = ""
    ) -> None:
        """What `steps` require and do not have is done already. `outer` is the step that this graph is nested in."""
        self.definition, self.aspects, self.outer = definition, aspects, outer
        self.requires = {id: [need for need in definition.graph.requires[id] if need in steps] for id in steps}
        self.slots = threading.Semaphore(definition.max_concurrency or MOST_AT_ONCE)

    @property
    def needs_whole_files(self) -> bool:
        return any(self.definition.steps[id].needs_whole_files for id in self.requires)

    def run(self, states: Mapping[str, BatchState]) -> None:
        sorter = graphlib.TopologicalSorter(self.requires)
        sorter.prepare()
        running: dict[Future[None], str] = {}
        errors: dict[str, BaseException] = {}
        # A pool of its own: a step that waits for its turn at a join must never keep an earlier batch from a thread.
        with ThreadPoolExecutor(len(self.requires) or 1) as pool:
            while (ready := sorted(sorter.get_ready())) or running:
                if len(ready) == 1 and not running and not errors:
                    self._step(ready[0], states)
                    sorter.done(ready[0])
                    continue
                running |= {pool.submit(self._step, id, states): id for id in ready}
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    id = running.pop(future)
                    if error := future.exception():
                        errors[id] = error
                    else:
                        sorter.done(id)
        if errors:
            raise errors[self.definition.graph.in_order(errors)[0]]  # the same one, whichever came first

    def _step(self, id: str, states: Mapping[str, BatchState]) -> None:
        step, earlier = self.definition.steps[id], self.definition.graph.ancestors[id]
        state, aspects = states[step.item], None if self.outer else self.aspects
        view = state.join(earlier, id)
        rows = state.rows(view, step.columns, earlier)
        phase = state.phase if isinstance(step.options, Ordering) else SortPhase.NONE
        # A join waits for earlier batches, and so must not hold a slot that they need.
        if aspects and phase is not SortPhase.AFTER and aspects.observers_at(id, "before_step"):
            with self.slots:
                aspects.observe(id, "before_step", state, rows)
        with nullcontext() if isinstance(step.options, Nesting) else self.slots:
            start = time.time_ns()
            if isinstance(step.options, Nesting):
                inner = state.nest(id, view, step.options.nested(step.columns, []))
                scheduler = Scheduler(inner.definition, inner.definition.steps, self.aspects, self.outer or id)
                scheduler.slots = self.slots
                scheduler.run({inner.item: inner})
                state.record_nested(id, view, inner)
            elif phase is not SortPhase.NONE:
                state.record(id, view, _around_sort(cast(Ordering, step.options), state, rows))
            else:
                state.record(id, view, self._verdict(step, rows))
            state.calls[id] = Call(rows.files[:0] if phase is SortPhase.AFTER else rows.files, start, time.time_ns())
        if aspects and phase is not SortPhase.BEFORE and aspects.observers_at(id, "after_step"):
            output = state.output(id, f"after {id}")
            with self.slots:
                aspects.observe(id, "after_step", state, output)

    def _verdict(self, step: Planned, rows: Rows) -> Verdict:
        options, steps = cast(Step, step.options), self.definition.steps
        is_typed = any(
            steps[each].options.sets_types
            for each in self.definition.graph.ancestors[step.id]
            if steps[each].item == step.item
        )

        def run(rows: Rows) -> Verdict:
            with file_errors(CancelledError):
                verdict = retried(options.retry, partial(options.run, rows), rows.children.cancelled)
            return as_declared(step, rows, verdict, is_typed=is_typed)

        try:
            return self.aspects.call(self.outer or step.id, step, rows, run) if self.aspects else run(rows)
        except DataError as error:
            raise error.at(subject=step.id) from error
        except TransientError as error:
            if not options.recover_on_failure:
                raise SurroundingsError(
                    error.summary, subject=step.id, advice="The next run tries the file again."
                ) from error
            blank = {name: pa.nulls(len(rows), arrow_type(column)) for name, column in step.effect.adds.items()}
            kept = {name: rows.cells(name) for name in step.effect.writes}
            return Verdict([Removal(np.arange(len(rows)), error.summary)], kept | blank)


def _around_sort(step: Ordering, state: BatchState, rows: Rows) -> Verdict:
    if state.phase is SortPhase.AFTER:
        return step.placed(np.arange(state.first_rank, state.first_rank + len(rows)))
    verdict, scores = step.scored(rows)
    return replace(verdict, written={**verdict.written, **{f"{SCORE}{at}": each for at, each in enumerate(scores)}})
