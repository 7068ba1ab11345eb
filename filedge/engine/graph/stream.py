"""A group of files on its way through the reader and the graph, batch by batch, on several threads."""

from __future__ import annotations

import math
import os
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Generic, TypeVar, cast

from msgspec import Struct

from filedge.audit.dedupe_index import DedupeIndex
from filedge.definition.pipeline import Definition
from filedge.engine.graph import external_sort
from filedge.engine.graph.aspect_runner import AspectRunner
from filedge.engine.graph.batches import (
    ChunkBatch,
    as_far_as,
    batch_of,
    batches_of_many_files,
    batches_of_one_file,
    chained,
    from_name,
)
from filedge.engine.graph.dedupe import KeptRows
from filedge.engine.graph.external_sort import Spill
from filedge.engine.graph.join import BatchState
from filedge.engine.graph.scheduler import Scheduler
from filedge.errors import DataError
from filedge.libraries import pa
from filedge.readers.corrections import CorrectionReader
from filedge.readers.protocol import Chunk, Format, Reader, SourceFile
from filedge.rows.convert.column import Hints
from filedge.scripts.process import Children

T = TypeVar("T")
MOST_THREADS = 4  # each holds a batch, so this bounds memory; past it the exporter is what a run waits for


class ProcessedBatch(Struct, Generic[T], frozen=True):
    chunk_batch: ChunkBatch
    items: Mapping[str, T]
    carried: Mapping[str, pa.Table] = {}  # by item, the rows that wait to be sorted


def stream_batches(
    definition: Definition,
    files: Sequence[SourceFile],
    steps: Collection[str],
    finish: Callable[[BatchState], T],
    hints: Callable[[str, str], Hints],
    dedupe_index: DedupeIndex | None = None,
    aspects: AspectRunner | None = None,
) -> Generator[ProcessedBatch[T], None, None]:
    """Batches in their order. Where there are several files, each lies whole in one batch."""
    reader: Reader[Any] = (
        CorrectionReader(definition.items)
        if files[0].is_correction
        else cast(Format, definition.source).reader(definition.items)
    )
    kept_rows, children = KeptRows(dedupe_index), Children()
    threads = 1 if definition.max_concurrency == 1 else min(MOST_THREADS, os.cpu_count() or 1)
    schedule, spills = Scheduler(definition, steps, aspects), dict[str, Spill]()

    def chunks_of(file: SourceFile) -> Iterator[Chunk]:
        for item in definition.items.values():
            for name, column in item.columns.items():
                if column.origin == "file_name":
                    from_name(file.name, name, column)
        return reader.split(file)

    def work(number: int, chunk_batch: ChunkBatch) -> ProcessedBatch[T]:
        if len(files) == 1 and len(chunk_batch.chunks) > 4:
            with ThreadPoolExecutor(threads) as parsers:
                parsed = list(parsers.map(lambda chunk: reader.parse([chunk]), chunk_batch.chunks))
        else:
            parsed = [reader.parse(chunk_batch.chunks)]
        cast(list[Chunk], chunk_batch.chunks).clear()  # the bytes are no longer needed
        works = {}
        for name, item in definition.items.items():
            malformed = [record for each in parsed for record in each.malformed if record.item == name]
            batch = batch_of(name, item, parsed, files)
            works[name] = BatchState(definition, name, number, batch, malformed, kept_rows, hints, children)
            works[name].half = "first" if name in spills else ""
        del parsed
        schedule.run(works)
        carried = {name: spill.carried(works[name]) for name, spill in spills.items()}
        return ProcessedBatch(chunk_batch, {name: finish(each) for name, each in works.items()}, carried)

    def resume(after_sort: Scheduler, work: BatchState) -> ProcessedBatch[T]:
        after_sort.run({work.item: work})
        return ProcessedBatch(ChunkBatch([], {}, [0], files[0].size), {work.item: finish(work)})

    with ExitStack() as stack:
        stack.callback(children.close)
        stack.callback((pool := ThreadPoolExecutor(threads)).shutdown, cancel_futures=True)
        stack.callback(children.cancelled.set)
        stack.callback(kept_rows.cancel)
        if len(files) > 1:
            chunk_batches = batches_of_many_files(files, chunks_of)
        elif not schedule.needs_whole_files:
            chunk_batches = batches_of_one_file(files[0], chunks_of(files[0]), definition)
        else:
            cuts = external_sort.spillable(definition) if len(steps) == len(definition.graph.order) else []
            head, rest = as_far_as(chunks_of(files[0]), external_sort.MOST_BYTES_WHOLE if cuts else math.inf)
            chunk_batches = iter([ChunkBatch(head, {}, [0], files[0].size)])
            if rest:
                chunk_batches = batches_of_one_file(files[0], chained(head, rest), definition)
                spills = {definition.steps[id].item: stack.enter_context(closing(Spill(definition, id))) for id in cuts}
            schedule = Scheduler(definition, set(steps).difference(*(each.later for each in spills.values())), aspects)
        for passed in _in_order(pool, threads, (partial(work, *each) for each in enumerate(chunk_batches))):
            for name, rows in passed.carried.items():
                spills[name].add(rows)
            yield passed
        for spill in spills.values():
            after_sort = Scheduler(definition, {spill.step.id, *spill.later}, aspects)
            yield from _in_order(pool, threads, (partial(resume, after_sort, each) for each in spill.resumed()))


def _in_order(pool: ThreadPoolExecutor, ahead: int, jobs: Iterator[Callable[[], T]]) -> Iterator[T]:
    pending = deque[Future[T]]()
    try:
        for job in jobs:
            pending.append(pool.submit(job))
            if len(pending) > ahead:
                yield _next(pending)
    except DataError:
        # What lies before the fault is reported first, however far the threads had got.
        while pending:
            yield _next(pending)
        raise
    while pending:
        yield _next(pending)


def _next(pending: deque[Future[T]]) -> T:
    future = pending.popleft()
    if future.exception():
        pending.clear()
    return future.result()
