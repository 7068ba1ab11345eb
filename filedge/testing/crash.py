"""`python -m filedge.testing.crash KIND N` runs the pipeline here, and dies at the Nth moment of a commit."""

import itertools
import os
import sys
from collections.abc import Callable
from typing import Any, cast

import filedge
from filedge.plugins import KINDS, Exporter

DIED = 99


def main(kind: str, last: int) -> None:
    destination, moments = cast(type[Exporter], KINDS.exporters[kind]).destination, itertools.count(1)

    def pass_or_die() -> None:
        if next(moments) == last:
            os._exit(DIED)  # as abruptly as a kill

    def watched(method: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            pass_or_die()
            method(*arguments)
            pass_or_die()

        return call

    for name in ("stage", "commit"):
        setattr(destination, name, watched(getattr(destination, name)))
    filedge.run(filedge.load())


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
