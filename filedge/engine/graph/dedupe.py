"""Which row of a key a join keeps, given the batches and the files that came before."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from msgspec import Struct

from filedge.audit.dedupe_index import DedupeIndex
from filedge.libraries import Ints, Mask, np
from filedge.rows.keys import KeySet, first_rows

FILE_SHIFT, BATCH_SHIFT = 48, 32
Site = tuple[str, str]  # where the join is, and the dedupe step


class Picked(Struct, frozen=True):
    here: Mask  # the rows that repeat one of their own file
    before: Mask  # or one of an earlier file
    duplicate_of: Ints  # the rows of this group's other files that they repeat, each as its batch and index
    # Each file's number, with a load whose rows it repeats, or the complement of another file's number.
    dependencies: set[tuple[int, int]]


class KeptRows:
    def __init__(self, dedupe_index: DedupeIndex | None) -> None:
        self.dedupe_index = dedupe_index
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

    def pick(self, site: Site, batch: int, namespace: str | None, digests: Ints, rows: Ints, files: Ints) -> Picked:
        """Choose among candidate `rows`, which come in the order in which they are preferred."""
        loads = (
            self.dedupe_index.load_ids(namespace, digests)
            if self.dedupe_index and namespace
            else np.full(len(rows), -1)
        )
        own, loaded = files.astype(np.int64) << FILE_SHIFT | (batch % (1 << 16)) << BATCH_SHIFT | rows, loads >= 0
        load_ids = own[first_rows(digests)]
        with self._turn(site, batch):
            earlier = self._seen[site].load_ids(digests)
            load_ids = np.where(earlier < 0, load_ids, earlier)
            first = (load_ids == own) & (earlier < 0) & ~loaded
            self._seen[site].add(digests if first.all() else digests[first], own[first])
        neighbours = ~loaded & (load_ids >> FILE_SHIFT != files)
        before, upstreams = loaded | neighbours, np.where(loaded, loads, ~(load_ids >> FILE_SHIFT))
        pairs = np.column_stack([files[before], upstreams[before]])
        pairs = pairs[np.append(True, (pairs[1:] != pairs[:-1]).any(axis=1))] if len(pairs) else pairs
        duplicate_of = load_ids[neighbours] & ((1 << FILE_SHIFT) - 1)
        return Picked(~first & ~before, before, duplicate_of, set(map(tuple, pairs.tolist())))
