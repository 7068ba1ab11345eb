"""What each step did to each file, counted and timed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from filedge.aspects.protocol import Span
from filedge.engine.graph.join import Result, SortPhase
from filedge.libraries import np
from filedge.rows.arrays import counts_by_file


def added(one: Span | None, other: Span) -> Span:
    if one is None:
        return other
    sums = {name: getattr(one, name) + getattr(other, name) for name in ("seconds", "rows_in", "rejected", "dropped")}
    return replace(one, start=min(one.start, other.start), end=max(one.end, other.end), **sums)


def spans_of(result: Result, steps: Collection[str]) -> Iterator[tuple[int, Span]]:
    """Of one batch, each after its file's number. A row that two branches remove counts for both."""
    state = result.state
    for step, call in state.calls.items():
        if step not in steps:
            continue
        gone: dict[bool, Counter[int]] = {True: Counter(), False: Counter()}
        if removals := [each.removal for each in result.removals if each.step == step]:
            removed_rows = np.zeros(len(state.batch), np.int8)
            for removal in sorted(removals, key=lambda removal: removal.rejected):
                removed_rows[removal.rows] = 1 + removal.rejected
            gone = {
                outcome: Counter(dict(counts_by_file(state.batch.files[removed_rows == 1 + outcome])))
                for outcome in gone
            }
        malformed = Counter(
            record.file for record in state.malformed if step == state.definition.typing_step(state.item)
        )
        given = Counter(dict(counts_by_file(call.files))) + malformed
        for file in given or ([] if state.phase is SortPhase.NONE else [0]):
            seconds = (call.end - call.start) / 1e9 * (given[file] / given.total() if given else 1)
            rejected, dropped = gone[True][file] + malformed[file], gone[False][file]
            yield file, Span("", "", "", step, call.start, call.end, seconds, given[file], rejected, dropped)
