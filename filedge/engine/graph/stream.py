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

from filedge.audit.dedupe_index import KeyMemory
from filedge.definition.pipeline import Definition
from filedge.engine.graph import external_sort
from filedge.engine.graph.aspect_runner import Watch
from filedge.engine.graph.batches import (
    Parcel,
    as_far_as,
    batch_of,
    chained,
    from_name,
    parcels_of_many,
    parcels_of_one,
)
from filedge.engine.graph.dedupe import Survivors
from filedge.engine.graph.external_sort import Spill
from filedge.engine.graph.join import Work
from filedge.engine.graph.scheduler import Schedule
from filedge.errors import DataError
from filedge.libraries import pa
from filedge.readers.corrections import CorrectionReader
from filedge.readers.protocol import Format, Piece, Reader, SourceFile
from filedge.rows.convert.column import Hints
from filedge.scripts.process import Children

T = TypeVar("T")
MOST_THREADS = 4  # each holds a batch, so this bounds memory; past it the exporter is what a run waits for


class Passed(Struct, Generic[T], frozen=True):
    parcel: Parcel
    items: Mapping[str, T]
    carried: Mapping[str, pa.Table] = {}  # by item, the rows that wait to be sorted


def passage(
    definition: Definition,
    files: Sequence[SourceFile],
    steps: Collection[str],
    finish: Callable[[Work], T],
    hints: Callable[[str, str], Hints],
    memory: KeyMemory | None = None,
    watch: Watch | None = None,
) -> Generator[Passed[T], None, None]:
    """Batches in their order. Where there are several files, each lies whole in one batch."""
    reader: Reader[Any] = (
        CorrectionReader(definition.items)
        if files[0].is_correction
        else cast(Format, definition.source).reader(definition.items)
    )
    survivors, children = Survivors(memory), Children()
    threads = 1 if definition.max_concurrency == 1 else min(MOST_THREADS, os.cpu_count() or 1)
    schedule, spills = Schedule(definition, steps, watch), dict[str, Spill]()

    def pieces_of(file: SourceFile) -> Iterator[Piece]:
        for item in definition.items.values():
            for name, column in item.columns.items():
                if column.origin == "file_name":
                    from_name(file.name, name, column)
        return reader.cut(file)

    def work(number: int, parcel: Parcel) -> Passed[T]:
        if len(files) == 1 and len(parcel.pieces) > 4:
            with ThreadPoolExecutor(threads) as parsers:
                parsed = list(parsers.map(lambda piece: reader.parse([piece]), parcel.pieces))
        else:
            parsed = [reader.parse(parcel.pieces)]
        cast(list[Piece], parcel.pieces).clear()  # the bytes are no longer needed
        works = {}
        for name, item in definition.items.items():
            faults = [fault for each in parsed for fault in each.faults if fault.item == name]
            batch = batch_of(name, item, parsed, files)
            works[name] = Work(definition, name, number, batch, faults, survivors, hints, children)
            works[name].half = "first" if name in spills else ""
        del parsed
        schedule.run(works)
        carried = {name: spill.carried(works[name]) for name, spill in spills.items()}
        return Passed(parcel, {name: finish(each) for name, each in works.items()}, carried)

    def resume(second_half: Schedule, work: Work) -> Passed[T]:
        second_half.run({work.item: work})
        return Passed(Parcel([], {}, [0], files[0].size), {work.item: finish(work)})

    with ExitStack() as stack:
        stack.callback(children.close)
        stack.callback((pool := ThreadPoolExecutor(threads)).shutdown, cancel_futures=True)
        stack.callback(children.cancelled.set)
        stack.callback(survivors.cancel)
        if len(files) > 1:
            parcels = parcels_of_many(files, pieces_of)
        elif not schedule.needs_whole_files:
            parcels = parcels_of_one(files[0], pieces_of(files[0]), definition)
        else:
            cuts = external_sort.spillable(definition) if len(steps) == len(definition.graph.order) else []
            head, rest = as_far_as(pieces_of(files[0]), external_sort.MOST_BYTES_WHOLE if cuts else math.inf)
            parcels = iter([Parcel(head, {}, [0], files[0].size)])
            if rest:
                parcels = parcels_of_one(files[0], chained(head, rest), definition)
                spills = {definition.steps[id].item: stack.enter_context(closing(Spill(definition, id))) for id in cuts}
            schedule = Schedule(definition, set(steps).difference(*(each.later for each in spills.values())), watch)
        for passed in _in_order(pool, threads, (partial(work, *each) for each in enumerate(parcels))):
            for name, rows in passed.carried.items():
                spills[name].add(rows)
            yield passed
        for spill in spills.values():
            second_half = Schedule(definition, {spill.step.id, *spill.later}, watch)
            yield from _in_order(pool, threads, (partial(resume, second_half, each) for each in spill.resumed()))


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
