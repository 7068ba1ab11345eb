"""`python -m filedge.testing.crash KIND N` runs the pipeline here, and dies at the Nth moment of a commit."""

import itertools
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, cast

import filedge
from filedge.plugins import KINDS, Exporter

DIED = 99


def main(kind: str, last: int) -> None:
    destination, moments = cast(type[Exporter], KINDS.exporters[kind]).destination, itertools.count(1)

    def pass_or_die() -> None:
        if next(moments) == last:
            os._exit(DIED)  # as abruptly as a kill

    commit, lines = destination.commit.__code__, set[int]()

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        """Each line of `commit` itself is a moment too, the first time that it is reached."""
        if frame.f_code is not commit:
            return None
        if event == "line" and frame.f_lineno not in lines:
            lines.add(frame.f_lineno)
            pass_or_die()
        return trace

    def watched(method: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            pass_or_die()
            sys.settrace(trace)
            method(*arguments)
            sys.settrace(None)
            pass_or_die()

        return call

    for name in ("stage", "commit"):
        setattr(destination, name, watched(getattr(destination, name)))
    filedge.run(filedge.load())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
