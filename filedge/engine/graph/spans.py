"""What each step did to each file, counted and timed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from filedge.aspects.protocol import Span
from filedge.engine.graph.join import Result
from filedge.libraries import np
from filedge.rows.arrays import counts_by_file


def added(one: Span | None, other: Span) -> Span:
    if one is None:
        return other
    sums = {name: getattr(one, name) + getattr(other, name) for name in ("seconds", "rows_in", "rejected", "dropped")}
    return replace(one, start=min(one.start, other.start), end=max(one.end, other.end), **sums)


def spans_of(result: Result, steps: Collection[str]) -> Iterator[tuple[int, Span]]:
    """Of one batch, each after its file's number. A row that two branches remove counts for both."""
    work = result.work
    for step, call in work.calls.items():
        if step not in steps:
            continue
        gone: dict[bool, Counter[int]] = {True: Counter(), False: Counter()}
        if cuts := [cut.removal for cut in result.cuts if cut.step == step]:
            fates = np.zeros(len(work.batch), np.int8)
            for removal in sorted(cuts, key=lambda removal: removal.rejected):
                fates[removal.rows] = 1 + removal.rejected
            gone = {fate: Counter(dict(counts_by_file(work.batch.files[fates == 1 + fate]))) for fate in gone}
        faults = Counter(fault.file for fault in work.faults if step == work.definition.typing_step(work.item))
        given = Counter(dict(counts_by_file(call.files))) + faults
        for file in given or ([0] if work.half else []):
            seconds = (call.end - call.start) / 1e9 * (given[file] / given.total() if given else 1)
            rejected, dropped = gone[True][file] + faults[file], gone[False][file]
            yield file, Span("", "", "", step, call.start, call.end, seconds, given[file], rejected, dropped)
