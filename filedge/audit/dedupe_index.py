"""What dedupe remembers between files: sorted runs of digests in the Audit DB, cut into pages by their first bits.

A lookup reads one page of each run for each key, and runs are merged as they accumulate, so its cost hardly depends
on how many keys there are.
"""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import TypeVar

from msgspec import Struct, field

from filedge.audit.store import Audit
from filedge.libraries import Ints, np
from filedge.results.files import LoadState
from filedge.rows.keys import KeySet

RUN = 1 << 20  # keys that are sorted together
PAGE_BITS = 8  # a page has up to 256 keys on average
FAN = 8  # runs of a size that are merged into one
FILE_BITS = 16
PAGES_AT_ONCE = 4_000


N = TypeVar("N", int, Ints)


def load_id(serial: int, number: N) -> N:
    """A load as one number: its commit's serial number, and its number in the commit."""
    return serial << FILE_BITS | number


def _bits(size: int) -> int:
    return max(0, size.bit_length() - PAGE_BITS)


def _pages_of(high: Ints, size: int) -> Ints:
    """For the first halves of digests, their pages in a run of this size."""
    return np.asarray((high >> np.uint64(32) >> np.uint64(32 - _bits(size))).astype(np.int64))


def _write_run(audit: Audit, commit_id: str, namespace: str, records: Ints) -> None:
    """A record is a digest's two halves and its load id."""
    id, records = os.urandom(8).hex(), records.take(np.argsort(records[:, 0]), axis=0)
    ends = np.searchsorted(_pages_of(records[:, 0], len(records)), np.arange((1 << _bits(len(records))) + 1)).tolist()
    pages = enumerate(pairwise(ends))
    audit.insert("key_pages", ((id, page, records[start:end].tobytes()) for page, (start, end) in pages))
    audit.insert("key_runs", [(id, commit_id, namespace, len(records))])


def _records(rows: list[tuple[bytes]]) -> Ints:
    return np.frombuffer(b"".join(blob for (blob,) in rows), "<u8").reshape(-1, 3)


class KeyWriter:
    """Adds the keys of delivered rows to a commit, inside its transaction."""

    def __init__(self, audit: Audit, commit_id: str) -> None:
        self.audit, self.commit_id = audit, commit_id
        self.held: dict[str, list[Ints]] = {}

    def add(self, namespace: str, digests: Ints, load_ids: Ints) -> None:
        if len(digests):
            self.held.setdefault(namespace, []).append(np.column_stack([digests, load_ids.astype("<u8")]))
            if sum(map(len, self.held[namespace])) >= RUN:
                self.flush()

    def flush(self) -> None:
        while self.held:
            namespace, parts = self.held.popitem()
            _write_run(self.audit, self.commit_id, namespace, np.concatenate(parts))


def mark_keyed(audit: Audit, pairs: Iterable[tuple[str, int]]) -> None:
    """Each is a namespace, and the serial number of a commit whose keys it has."""
    audit.insert("keyed", pairs)


def unkeyed(audit: Audit, namespace: str) -> dict[str, int]:
    """By hash, the load ids of the delivered files whose keys the namespace lacks."""
    query = """SELECT file_hash, serial, number FROM commits JOIN loads ON id = commit_id
        WHERE loads.state = 'committed' AND delivered > 0
        AND serial IN (SELECT serial FROM commits EXCEPT SELECT serial FROM keyed WHERE space = ?)"""
    return {hash: load_id(serial, number) for hash, serial, number in audit.query(query, namespace)}


def compact(audit: Audit) -> None:
    """Merge small runs of like size. No commit may be unfinished."""
    while True:
        tiers = defaultdict(list)
        for id, namespace, size in audit.query("SELECT id, space, size FROM key_runs WHERE size < ?", RUN // 2):
            tiers[namespace, max(2, size.bit_length() // 3)].append(id)
        if not (full := [(namespace, ids[: 2 * FAN]) for (namespace, _), ids in tiers.items() if len(ids) >= FAN]):
            return
        for namespace, ids in full:
            with audit.transaction():
                _write_run(
                    audit, "", namespace, _records(audit.among("SELECT records FROM key_pages WHERE run IN (...)", ids))
                )
                audit.among("DELETE FROM key_pages WHERE run IN (...)", ids)
                audit.among("DELETE FROM key_runs WHERE id IN (...)", ids)


class _Namespace(Struct):
    unread: dict[str, tuple[int, Ints]] = {}  # by run: its size, and a flag for each page
    read: KeySet = field(default_factory=KeySet)


class Pages(Struct):
    """What has been read. It holds for as long as no file is taken out, and can serve several tasks."""

    namespaces: dict[str, _Namespace] = field(default_factory=lambda: defaultdict(_Namespace))
    lock: threading.Lock = field(default_factory=threading.Lock)


class DedupeIndex:
    """The keys of the files that are delivered now. It reads only the pages that could hold a key it is asked about."""

    def __init__(
        self, audit: Audit, forget: Collection[str] = (), pages: Pages | None = None, *, keeps_questions: bool = False
    ) -> None:
        """`forget` has the hashes of files whose place is about to be taken."""
        self.audit, self.forget, self.pages = audit, forget, pages or Pages()
        self.runs: set[str] = set()
        self.gone: Ints | None = None
        # By namespace, the keys that were asked about and were not there.
        self.asked = defaultdict[str, KeySet](KeySet) if keeps_questions else None

    def refresh(self) -> list[tuple[str, str, int]]:
        """Take in the commits that have been completed since. Returns their runs."""
        unfinished = "SELECT id FROM commits WHERE state = 'intended'"
        runs = self.audit.query(f"SELECT space, id, size FROM key_runs WHERE commit_id NOT IN ({unfinished})")
        new = [(namespace, id, size) for namespace, id, size in runs if id not in self.runs]
        for namespace, id, size in new:
            self.runs.add(id)
            with self.pages.lock:
                self.pages.namespaces[namespace].unread.setdefault(id, (size, np.ones(1 << _bits(size), bool)))
        return new

    def _loads(self, where: str, choices: Collection[object]) -> dict[int, str]:
        query = f"SELECT serial, number, file_hash FROM loads JOIN commits ON id = commit_id WHERE {where} IN (...)"
        return {int(load_id(serial, number)): hash for serial, number, hash in self.audit.among(query, choices)}

    def hashes(self, load_ids: Collection[int]) -> Mapping[int, str]:
        return self._loads("serial", {each >> FILE_BITS for each in load_ids})

    def load_ids(self, namespace: str, digests: Ints) -> Ints:
        """The load that delivered each key, or -1."""
        with self.pages.lock:
            own = self.pages.namespaces[namespace]
            for records in self._unread(own, digests):
                if self.gone is None:
                    out = self._loads("loads.state", (LoadState.SUPERSEDED, LoadState.UNDONE, LoadState.RELOADED))
                    self.gone = np.array([*out, *self._loads("file_hash", self.forget)], "<u8")
                records = records[~np.isin(records[:, 2], self.gone)] if len(self.gone) else records
                own.read.add(records[:, :2], records[:, 2].astype(np.int64))
            found = own.read.load_ids(digests)
            if self.asked is not None:
                self.asked[namespace].add(digests[found < 0], np.zeros(int((found < 0).sum()), np.int64))
            return found

    def is_outdated(self) -> bool:
        """Whether a commit since the last `refresh` has a key that was asked about."""
        for namespace, id, size in self.refresh():
            for start in range(0, 1 << _bits(size), PAGES_AT_ONCE):
                query = "SELECT records FROM key_pages WHERE run = ? AND page BETWEEN ? AND ?"
                records = _records(self.audit.query(query, id, start, start + PAGES_AT_ONCE - 1))
                if self.asked is not None and (self.asked[namespace].load_ids(records[:, :2]) >= 0).any():
                    return True
        return False

    def _unread(self, namespace: _Namespace, digests: Ints) -> Iterator[Ints]:
        """Pages count as read once their records have been taken, so that an error in between loses none."""
        rows, taken = list[tuple[bytes]](), list[tuple[Ints, Ints]]()
        for at, (id, (size, unread)) in enumerate(namespace.unread.items(), 1):
            if unread.any():
                pages = np.flatnonzero(
                    unread & (np.bincount(_pages_of(digests[:, 0], size), minlength=len(unread)) > 0)
                )
                query = "SELECT records FROM key_pages WHERE run = ? AND page IN (...)"
                rows += self.audit.among(query, pages.tolist(), id)
                taken.append((unread, pages))
            if len(rows) >= PAGES_AT_ONCE or (rows and at == len(namespace.unread)):
                yield _records(rows)
                for flags, pages in taken:
                    flags[pages] = False
                rows, taken = [], []
