"""A run's aspects at work: what each is shown, and what happens when one fails."""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import cast

from msgspec.structs import asdict, replace

from filedge.aspects.protocol import Aspect, Observation, Observer, Setting, Span
from filedge.definition.aspects import chains
from filedge.definition.options import Retry
from filedge.definition.pipeline import Step
from filedge.engine.graph.join import BatchState, Result
from filedge.engine.graph.retry import retried
from filedge.engine.graph.spans import added, spans_of
from filedge.engine.pipeline import Pipeline
from filedge.engine.planned_file import PlannedFile
from filedge.errors import DataError, FiledgeError, SurroundingsError, SystemFailure, TransientError
from filedge.libraries import pa
from filedge.results.files import Counts, MissedObservation
from filedge.rows.batch import Rows
from filedge.rows.ipc import packed, unpacked
from filedge.rows.verdict import Verdict

REST_SECONDS = 30  # for which an aspect that recovers is left alone once its service is down


class AspectRunner:
    def __init__(self, pipeline: Pipeline, notice: Callable[[str], None], run: str | None = None) -> None:
        """A task on a cluster gives the id of its `run`."""
        self.pipeline, self.notice, self.chains = pipeline, notice, chains(pipeline.definition)
        self.steps: dict[str, list[str]] = {}  # by aspect
        for step, chain in self.chains.items():
            for id in chain.ids:
                self.steps.setdefault(id, []).append(step)
        self.aspects = {id: cast(Aspect, pipeline.definition.aspects[id]) for id in self.steps}
        self.timed = {step for id in self._seeing("spans") for step in self.steps[id]}
        self.observers: dict[str, Observer] = {}
        self.run, self.start = run or os.urandom(16).hex(), time.time_ns()
        self.totals: dict[str, Span] = {}  # by step
        self.missed: list[tuple[MissedObservation, bytes]] = []  # spans that are not in the audit yet
        self.down: dict[str, tuple[float, str]] = {}
        self.told: set[str] = set()

    def open(self) -> None:
        for id, aspect in self.aspects.items():
            setting = Setting(id, self.pipeline.id, self.pipeline.root, self.pipeline.definition, self.steps[id])
            self.observers[id] = aspect.open(setting)

    def close(self) -> None:
        for observer in self.observers.values():
            observer.close()

    def _seeing(self, what: str, ids: Iterable[str] | None = None) -> list[str]:
        return [id for id in (self.aspects if ids is None else ids) if self.aspects[id].sees == what]

    def _tried(self, id: str, call: Callable[[], None], cancelled: threading.Event | None = None) -> str | None:
        """Why it failed, if the aspect recovers. If not, its error is raised."""
        aspect, (until, reason) = self.aspects[id], self.down.get(id, (0, ""))
        if time.monotonic() < until:
            return reason
        try:
            retried(aspect.retry, call, cancelled)
        except FiledgeError as error:
            reason = error.summary
            if not aspect.recover_on_failure:
                own = "" if isinstance(error, SystemFailure) else error.advice
                raised = error if isinstance(error, DataError) else SurroundingsError(reason)
                advice = f"{own} Put that right, or set recover_on_failure on {id}."
                raise raised.at(subject=id).advising(advice) from error
            if isinstance(error, TransientError):
                self.down[id] = time.monotonic() + REST_SECONDS, reason
            self._tell(id, reason)
            return reason
        return None

    def _tell(self, id: str, reason: str) -> None:
        if id not in self.told:
            self.told.add(id)
            self.notice(f"{id}: {reason}. The rows go on.")

    # One reading of a group of files

    def begin(self, files: Sequence[PlannedFile]) -> None:
        self.files, self.began, self.spans = files, time.time_ns(), dict[tuple[int, str], Span]()
        for id, observer in self.observers.items():
            self._tried(
                id, partial(observer.begin, [each.hash for each in files], any(each.replayed for each in files))
            )

    def observers_at(self, step: str, position: str) -> list[str]:
        return self._seeing("rows", getattr(self.chains[step], position)) if step in self.chains else []

    def observe(self, step: str, position: str, state: BatchState, rows: Rows) -> None:
        table = pa.table(
            {**{name: rows.cells(name) for name in rows.columns}, "_source_row": pa.array(rows.lines, pa.int64())}
        )
        for number, own in rows.by_file():
            file, part = self.files[number], state.number if len(self.files) == 1 else 0
            seen = Observation(
                step, position, rows.item, file.name, file.hash, part, table[own], rows.children.cancelled
            )
            try:
                for id in self.observers_at(step, position) if number not in state.failed else ():
                    if reason := self._tried(id, partial(self.observers[id].observe, seen), rows.children.cancelled):
                        missed = MissedObservation(id, step, file.hash, file.name, len(seen.rows), reason)
                        state.missed.append((missed, bytes(packed(seen.rows, seen.about))))
            except DataError as error:
                state.failed.setdefault(number, error)

    def call(self, id: str, step: Step, rows: Rows, run: Callable[[Rows], Verdict]) -> Verdict:
        """`step` is the step `id`, or one that is nested in it."""
        if id in self.chains:
            for aspect in reversed(self.chains[id].around):
                run = partial(self._wrapped, aspect, replace(step, id=id), run)
        return run(rows)

    def _wrapped(self, id: str, step: Step, run: Callable[[Rows], Verdict], rows: Rows) -> Verdict:
        made: list[Verdict | None] = []

        def own(given: Rows) -> Verdict:
            made.append(None)
            made[-1] = verdict = run(given)
            return verdict

        try:
            return self.observers[id].call(step, rows, own)
        except FiledgeError as error:
            if not self.aspects[id].recover_on_failure or None in made:  # the latter is the step's own failure
                raise
            self._tell(id, error.summary)
            return run(rows)

    def count(self, result: Result) -> None:
        if self.timed:
            for number, span in spans_of(result, self.timed):
                self.spans[number, span.step] = added(self.spans.get((number, span.step)), span)

    def finish(self, outcomes: Iterable[tuple[Counts, bool]]) -> None:
        """`outcomes` has the rows of each file, and whether it has failed."""
        if not self.timed:
            return
        spans, end = [], time.time_ns()
        for file, (rows, failed) in zip(self.files, outcomes, strict=True):
            spans.append(self._span(file.name, file.hash, self.began, end, rows, failed))
        for (number, step), span in self.spans.items():
            spans.append(
                replace(span, run=self.run, file_name=self.files[number].name, file_hash=self.files[number].hash)
            )
            self.totals[step] = added(self.totals.get(step), span)
        self._record(spans)

    def _span(self, name: str, hash: str, start: int, end: int, rows: Counts, failed: bool) -> Span:
        return Span(
            self.run, name, hash, "", start, end, (end - start) / 1e9, rows.read, rows.rejected, rows.dropped, failed
        )

    def _record(self, spans: Sequence[Span]) -> None:
        for id in self._seeing("spans"):
            own = [span for span in spans if not span.step or span.step in self.steps[id]]
            try:
                reason = self._tried(id, partial(self.observers[id].record, own))
            except DataError as error:  # no file is to blame for its spans
                raise SurroundingsError(error.summary, advice=error.advice) from error
            if reason:
                self.missed.append(
                    (MissedObservation(id, "", "", "", 0, reason), json.dumps([asdict(each) for each in own]).encode())
                )

    # The run as a whole

    def add_totals(self, totals: Mapping[str, Span]) -> None:
        """Those of a task on a cluster."""
        for step, span in totals.items():
            self.totals[step] = added(self.totals.get(step), span)

    def summary(self) -> list[Span]:
        """Each step's totals, in the order of the waves."""
        nothing = Span(self.run, "", "", "", self.start, self.start)
        return [self.totals.get(step) or replace(nothing, step=step) for step in self.chains if step in self.timed]

    def summarised(self) -> list[Span]:
        shown = {step for id, aspect in self.aspects.items() if aspect.summarises for step in self.steps[id]}
        return [span for span in self.summary() if span.step in shown]

    def end(self, rows: Counts, *, failed: bool, hurried: bool) -> None:
        """If `hurried`, nothing is tried twice."""
        if hurried:
            self.aspects = {id: each.model_copy(update={"retry": Retry()}) for id, each in self.aspects.items()}
        self._record([self._span("", "", self.start, time.time_ns(), rows, failed), *self.summary()])

    def replay(self, missed: MissedObservation, payload: bytes) -> None:
        """Raises if it fails again."""
        observer = self.observers[missed.aspect]
        if missed.step:
            rows, about = unpacked(payload)
            call = partial(observer.observe, Observation(**about, rows=rows))
        else:
            call = partial(observer.record, [Span(**each) for each in json.loads(payload)])
        retried(self.aspects[missed.aspect].retry, call)
