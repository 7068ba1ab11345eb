"""Which row of a key survives a join, given the batches and the files that came before."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from filedge.engine.memory import KeyMemory
from filedge.rows.keys import KeySet, first_rows
from filedge.rows.libraries import Ints, Mask, np

FILE_SHIFT, BATCH_SHIFT = 48, 32
Site = tuple[str, str]  # where the join is, and the dedupe step


class Survivors:
    def __init__(self, memory: KeyMemory | None) -> None:
        self.memory = memory
        self._seen: dict[Site, KeySet] = defaultdict(KeySet)
        self._next: dict[Site, int] = defaultdict(int)
        self._turns = threading.Condition()
        self.cancelled = False

    @contextmanager
    def _turn(self, site: Site, batch: int) -> Iterator[None]:
        """Batches pass each join in their order, however the threads run."""
        with self._turns:
            self._turns.wait_for(lambda: self.cancelled or self._next[site] == batch)
            if self.cancelled:
                raise CancelledError
        yield
        with self._turns:
            self._next[site] += 1
            self._turns.notify_all()

    def cancel(self) -> None:
        with self._turns:
            self.cancelled = True
            self._turns.notify_all()

    def pick(
        self, site: Site, batch: int, space: str, digests: Ints, rows: Ints, files: Ints
    ) -> tuple[Mask, Mask, Ints]:
        """Judge candidate `rows`, which come in the order in which they are preferred.

        Returns which repeat a row of their own file and which one of an earlier file, and the rows of this group's
        other files that they gave way to, each as its batch and place.
        """
        loaded = self.memory.holds(space, digests) if self.memory else np.zeros(len(rows), bool)
        own = files.astype(np.int64) << FILE_SHIFT | (batch % (1 << 16)) << BATCH_SHIFT | rows
        owners = own[first_rows(digests)]
        with self._turn(site, batch):
            earlier = self._seen[site].owners(digests)
            owners = np.where(earlier < 0, owners, earlier)
            first = (owners == own) & (earlier < 0) & ~loaded
            self._seen[site].add(digests if first.all() else digests[first], own[first])
        neighbours = ~loaded & (owners >> FILE_SHIFT != files)
        return ~first & ~loaded & ~neighbours, loaded | neighbours, owners[neighbours] & ((1 << FILE_SHIFT) - 1)
