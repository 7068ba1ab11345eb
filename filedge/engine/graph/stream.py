"""A group of files on its way through the reader and the graph, batch by batch, on several threads."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import Generic, TypeVar, cast

from msgspec import Struct

from filedge.audit.dedupe_index import DedupeIndex
from filedge.cancellation import CancelToken
from filedge.definition.pipeline import Definition
from filedge.engine.graph import batches, external_sort
from filedge.engine.graph.aspect_runner import AspectRunner
from filedge.engine.graph.batches import ChunkBatch, OpenFiles
from filedge.engine.graph.dedupe import KeptRows
from filedge.engine.graph.external_sort import Spill
from filedge.engine.graph.join import BatchState, Shared, SortPhase
from filedge.engine.graph.scheduler import Scheduler
from filedge.errors import DataError, file_errors
from filedge.libraries import pa
from filedge.readers.protocol import Chunk, Parsed, SourceFile
from filedge.rows.convert.column import Hints
from filedge.scripts.process import Children

T = TypeVar("T")
MOST_THREADS = 4  # each holds a batch, so this bounds memory; past it the exporter is what a run waits for
POLL_SECONDS = 0.05  # for a cancel token, while a batch is waited for


class RunContext(Struct, frozen=True):
    """What a run brings to the graph. A file that is checked by itself needs none of it."""

    dedupe_index: DedupeIndex | None = None
    aspects: AspectRunner | None = None
    cancel: CancelToken | None = None


class ProcessedBatch(Struct, Generic[T], frozen=True):
    source: ChunkBatch
    items: Mapping[str, T]
    to_sort: Mapping[str, pa.Table] = {}  # by item


class BatchStream(Generic[T]):
    """Runs `steps` on each batch, and gives what `finish` makes of each item's state."""

    def __init__(
        self,
        definition: Definition,
        opened: OpenFiles,
        steps: Collection[str],
        finish: Callable[[BatchState], T],
        hints: Callable[[str, str], Hints],
        context: RunContext,
    ) -> None:
        self.definition, self.steps, self.finish, self.context = definition, steps, finish, context
        self.reader, self.files = opened.reader, opened.files
        self.shared = Shared(KeptRows(context.dedupe_index), hints, Children())
        self.threads = 1 if definition.max_concurrency == 1 else min(MOST_THREADS, os.cpu_count() or 1)
        self.spills: dict[str, Spill] = {}  # by item, if the file is ranked on disk

    def batches(self) -> Generator[ProcessedBatch[T], None, None]:
        """In their order. Where there are several files, each lies whole in one batch."""
        with ExitStack() as stack:
            stack.callback(self.shared.children.close)
            stack.callback((pool := ThreadPoolExecutor(self.threads)).shutdown, cancel_futures=True)
            stack.callback(self.shared.children.cancelled.set)
            stack.callback(self.shared.kept_rows.cancel)
            sources = enumerate(self._chunk_batches(stack))
            scheduler = self._scheduler(set(self.steps).difference(*(each.later for each in self.spills.values())))
            for batch in self._in_order(pool, (partial(self._process, scheduler, *each) for each in sources)):
                for item, rows in batch.to_sort.items():
                    self.spills[item].add(rows)
                yield batch
            for spill in self.spills.values():
                scheduler = self._scheduler({spill.step.id, *spill.later})
                yield from self._in_order(
                    pool, (partial(self._after_sort, scheduler, each) for each in spill.resumed())
                )

    def _scheduler(self, steps: Collection[str]) -> Scheduler:
        return Scheduler(self.definition, steps, self.context.aspects)

    def _chunks(self, file: SourceFile) -> Iterator[Chunk]:
        batches.check_name(self.definition, file.name)
        with file_errors():
            yield from self.reader.split(file)

    def _chunk_batches(self, stack: ExitStack) -> Iterator[ChunkBatch]:
        """A file that a step needs whole is one batch or, if it is too large for that, gets its `spills`."""
        definition, file = self.definition, self.files[0]
        if len(self.files) > 1:
            return batches.of_many_files(self.files, self._chunks)
        if not self._scheduler(self.steps).needs_whole_files:
            return batches.of_one_file(file, self._chunks(file), definition)
        sorts = external_sort.spillable(definition) if len(self.steps) == len(definition.graph.order) else []
        head, rest = batches.as_far_as(self._chunks(file), external_sort.MOST_BYTES_WHOLE if sorts else math.inf)
        if not rest:
            return iter([ChunkBatch(head, {}, [0], file.size)])
        self.spills = {definition.steps[id].item: stack.enter_context(closing(Spill(definition, id))) for id in sorts}
        return batches.of_one_file(file, batches.chained(head, rest), definition)

    def _parse(self, source: ChunkBatch) -> list[Parsed]:
        if len(self.files) == 1 and len(source.chunks) > batches.MOST_CHUNKS:  # a whole file
            with ThreadPoolExecutor(self.threads) as parsers:
                parsed = list(parsers.map(lambda chunk: self.reader.parse([chunk]), source.chunks))
        else:
            parsed = [self.reader.parse(source.chunks)]
        cast(list[Chunk], source.chunks).clear()  # the bytes are no longer needed
        return parsed

    def _states(self, number: int, parsed: list[Parsed]) -> dict[str, BatchState]:
        states = {}
        for name, item in self.definition.items.items():
            malformed = [record for each in parsed for record in each.malformed if record.item == name]
            batch = batches.batch_of(name, item, parsed, self.files)
            phase = SortPhase.BEFORE if name in self.spills else SortPhase.NONE
            states[name] = BatchState(self.definition, name, number, batch, malformed, self.shared, phase)
        return states

    def _process(self, scheduler: Scheduler, number: int, source: ChunkBatch) -> ProcessedBatch[T]:
        states = self._states(number, self._parse(source))
        scheduler.run(states)
        to_sort = {item: spill.carried(states[item]) for item, spill in self.spills.items()}
        return ProcessedBatch(source, {item: self.finish(state) for item, state in states.items()}, to_sort)

    def _after_sort(self, scheduler: Scheduler, state: BatchState) -> ProcessedBatch[T]:
        scheduler.run({state.item: state})
        return ProcessedBatch(ChunkBatch([], {}, [0], self.files[0].size), {state.item: self.finish(state)})

    def _in_order(
        self, pool: ThreadPoolExecutor, jobs: Iterator[Callable[[], ProcessedBatch[T]]]
    ) -> Iterator[ProcessedBatch[T]]:
        pending = deque[Future[ProcessedBatch[T]]]()
        try:
            for job in jobs:
                pending.append(pool.submit(job))
                if len(pending) > self.threads:
                    yield self._next(pending)
        except DataError:
            # What lies before the error is reported first, however far the threads had got.
            while pending:
                yield self._next(pending)
            raise
        while pending:
            yield self._next(pending)

    def _next(self, pending: deque[Future[ProcessedBatch[T]]]) -> ProcessedBatch[T]:
        future = pending.popleft()
        while cancel := self.context.cancel:
            cancel.check()
            if wait([future], POLL_SECONDS).done:
                break
        if future.exception():
            pending.clear()
        with file_errors():
            return future.result()
