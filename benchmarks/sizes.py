"""Each format, shape, exporter, mode, step and aspect on 100 rows, on its usual input, and on ten times that."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import compare
import steps
import timing
from inputs import LARGE, MEDIUM, Input
from timing import WORK

from tests.receivers import http_receiver

Prepare = Callable[[Callable[[Input], Input]], list]  # it is given a function that sizes an input


def loads() -> Iterator[tuple[str, Prepare]]:
    for case in compare.CASES:
        if case.source.files == 1 and case.source.rows > 100:

            def prepare(sized, case=case):
                return compare.prepare(compare.ours, replace(case, source=sized(case.source), over=sized(case.over)))

            yield str(case), prepare


def graphs(url: str) -> Iterator[tuple[str, Prepare]]:
    for name, (own, *_) in steps.IN_SQL.items():
        yield f"{name}, large", lambda sized, own=own: steps.ours(sized(LARGE), own)
    for kind, (options, (source, *_)) in steps.OTHERS.items():
        own = steps.after_typing(kind, options)
        yield f"{kind}, {source.name}", lambda sized, own=own, source=source: steps.ours(sized(source), own)
    for name, own in steps.aspects(url).items():
        source = MEDIUM if name == "observe" else LARGE  # the receiver keeps what it gets
        yield f"aspect {name}, {source.name}", lambda sized, o=own, s=source: steps.ours(sized(s), aspects=o)


def main() -> None:
    os.environ["XDG_CACHE_HOME"] = str(WORK / "cache")
    timing.header("Case", "100 rows, s", "Ten times, s", "Times as long as the usual", "Peak MB, usual", "Ten times")
    with http_receiver() as receiver:
        for name, prepare in (*loads(), *graphs(receiver.url)):
            if timing.wanted(name):
                small, usual, tenfold = (
                    timing.timed(partial(prepare, sized), 1) for sized in (Input.small, lambda own: own, Input.tenfold)
                )
                receiver.calls.clear()
                ratio = f"{tenfold.seconds / usual.seconds:.1f}"
                timing.row(name, small, tenfold, ratio, usual.megabytes, tenfold.megabytes)


if __name__ == "__main__":
    timing.run(main, __doc__)
