"""The step graph as an immutable value."""

import graphlib
from collections.abc import Iterable, Mapping
from functools import cached_property

from msgspec import Struct


class Graph(Struct, frozen=True, dict=True):
    """Steps and what each requires. Nothing here depends on the order in which they were written."""

    requires: Mapping[str, tuple[str, ...]]

    def cycles(self) -> list[list[str]]:
        """Each cycle as the steps along it, with the first one again at the end."""
        left, found = dict(self.requires), []
        while True:
            try:
                graphlib.TopologicalSorter(left).prepare()
            except graphlib.CycleError as error:
                found.append(error.args[1][::-1])
                left = {step: needs for step, needs in left.items() if step not in found[-1]}
            else:
                return found

    @cached_property
    def waves(self) -> tuple[tuple[str, ...], ...]:
        sorter, waves = graphlib.TopologicalSorter(self.requires), []
        sorter.prepare()
        while wave := tuple(sorted(sorter.get_ready())):
            waves.append(wave)
            sorter.done(*wave)
        return tuple(waves)

    @cached_property
    def order(self) -> tuple[str, ...]:
        return tuple(step for wave in self.waves for step in wave)

    @cached_property
    def ancestors(self) -> Mapping[str, frozenset[str]]:
        """For each step, all that it requires, directly or not."""
        found: dict[str, frozenset[str]] = {}
        for step in self.order:
            found[step] = frozenset(self.requires[step]).union(*(found[need] for need in self.requires[step]))
        return found

    def in_order(self, steps: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(steps, key=self._indices.__getitem__))

    @cached_property
    def _indices(self) -> Mapping[str, int]:
        return {step: index for index, step in enumerate(self.order)}

    def last(self, steps: Iterable[str]) -> tuple[str, ...]:
        """Those of `steps` that none of the others requires."""
        left, last = set(steps), []
        for step in reversed(self.in_order(left)):
            if step in left:
                last.append(step)
                left -= self.ancestors[step]
        return tuple(reversed(last))

    def sliced(self, steps: Iterable[str]) -> "Graph":
        """Only these steps, each still after those of them that it came after."""
        kept = frozenset(steps)
        if len(kept) == len(self.requires):
            return self
        return Graph({step: self.last(self.ancestors[step] & kept) for step in self.in_order(kept)})

    def ordered(self, one: str, other: str) -> bool:
        return one in self.ancestors[other] or other in self.ancestors[one]
