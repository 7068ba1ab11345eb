"""Run the steps on one batch, each as soon as the steps that it requires are done."""

from __future__ import annotations

import graphlib
import threading
from collections.abc import Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import cast

from filedge.aspects.protocol import Aspect
from filedge.definition.pipeline import Definition
from filedge.engine.work import Work
from filedge.errors import DataError
from filedge.rows.batch import Rows
from filedge.steps.protocol import Nesting, Step, Verdict

MOST_AT_ONCE = 32


class Schedule:
    def __init__(self, definition: Definition, steps: Collection[str], *, observed: bool = True) -> None:
        """`steps` has all that any of them requires. Aspects have effects outside, so a mere look leaves them out."""
        self.definition = definition
        self.requires = {id: definition.graph.requires[id] for id in steps}
        self.slots = threading.Semaphore(definition.max_concurrency or MOST_AT_ONCE)
        aspects = sorted(definition.aspects.values(), key=lambda aspect: aspect.order)
        self.aspects = [cast(Aspect, aspect) for aspect in aspects if aspect.enabled and observed]

    @property
    def needs_whole_files(self) -> bool:
        options = (self.definition.steps[id].options for id in self.requires)
        return any(cast(Step, each).whole_file for own in options for each in (own, *own.inner()))

    def run(self, works: Mapping[str, Work]) -> None:
        sorter = graphlib.TopologicalSorter(self.requires)
        sorter.prepare()
        running: dict[Future[None], str] = {}
        errors: dict[str, BaseException] = {}
        # A pool of its own: a step that waits for its turn at a join must never keep an earlier batch from a thread.
        with ThreadPoolExecutor(len(self.requires) or 1) as pool:
            while (ready := sorted(sorter.get_ready())) or running:
                if len(ready) == 1 and not running and not errors:
                    self._step(ready[0], works)
                    sorter.done(ready[0])
                    continue
                running |= {pool.submit(self._step, id, works): id for id in ready}
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    id = running.pop(future)
                    if error := future.exception():
                        errors[id] = error
                    else:
                        sorter.done(id)
        if errors:
            raise errors[self.definition.graph.in_order(errors)[0]]  # the same one, whichever came first

    def _nested(self, id: str) -> Definition:
        step = self.definition.steps[id]
        nested = cast(Nesting, step.options).nested(step.columns, [])
        return replace(nested, max_concurrency=1)  # it is one step, and has one slot

    def _verdict(self, id: str, rows: Rows) -> Verdict:
        try:
            return cast(Step, self.definition.steps[id].options).run(rows)
        except DataError as error:
            raise DataError(f"{id}: {error}", error.line) from error

    def _step(self, id: str, works: Mapping[str, Work]) -> None:
        step, earlier = self.definition.steps[id], self.definition.graph.ancestors[id]
        work = works[step.item]
        view = work.join(earlier, id)
        rows = work.rows(view, step.columns, earlier)
        observers = [aspect for aspect in self.aspects if aspect.scope == "global" or id in aspect.target_steps]
        with self.slots:
            for aspect in observers:
                if aspect.position == "before_step":
                    aspect.observe(id, rows)
            if isinstance(step.options, Nesting):
                inner = work.nest(id, view, self._nested(id))
                Schedule(inner.definition, inner.definition.steps).run({inner.item: inner})
                work.record_nested(id, view, inner)
            else:
                work.record(id, view, self._verdict(id, rows))
            for aspect in observers:
                if aspect.position == "after_step":
                    aspect.observe(id, work.output(id))
