"""What dedupe remembers between files: sorted pages of digests, which count once their commit does."""

from __future__ import annotations

import threading
from collections.abc import Collection

from filedge.audit.keys import KeyPages
from filedge.audit.store import Audit
from filedge.rows.keys import KeySet
from filedge.rows.libraries import Ints, Mask, np

PAGE = 1024
RUN = 1 << 20  # keys that are sorted together


def _prefixes(digests: Ints) -> Ints:
    """The first 63 bits, which a SQL integer holds."""
    return (digests[:, 0] >> np.uint64(1)).astype(np.int64)


class KeyWriter:
    """Adds the keys of delivered rows to a commit, inside its transaction."""

    def __init__(self, audit: Audit, commit_id: str) -> None:
        self.audit, self.commit_id = audit, commit_id
        self.held: dict[str, list[tuple[Ints, Ints]]] = {}

    def add(self, space: str, digests: Ints, files: Ints) -> None:
        self.held.setdefault(space, []).append((digests, files))
        if sum(len(each) for each, _ in self.held[space]) >= RUN:
            self.flush()

    def flush(self) -> None:
        while self.held:
            space, parts = self.held.popitem()
            digests, files = (np.concatenate(each) for each in zip(*parts, strict=True))
            order = np.argsort(digests[:, 0])
            digests, files = digests.take(order, axis=0), files[order].astype("<u2")
            prefixes = _prefixes(digests)
            pages = (slice(start, start + PAGE) for start in range(0, len(order), PAGE))
            rows = (
                (int(prefixes[p][0]), int(prefixes[p][-1]), digests[p].tobytes(), files[p].tobytes()) for p in pages
            )
            self.audit.add_key_pages(self.commit_id, space, rows)


class KeyMemory:
    """The keys of committed files. It reads only the pages that could hold a key it is asked about."""

    def __init__(self, audit: Audit, forget: Collection[str] = ()) -> None:
        """`forget` has the hashes of files that are about to be superseded."""
        self.pages, self.lock = KeyPages(audit, forget), threading.Lock()
        self.unread: dict[str, Ints] = {}  # by space: the id, low and high of each page
        self.read: dict[str, KeySet] = {}

    def close(self) -> None:
        self.pages.close()

    def holds(self, space: str, digests: Ints) -> Mask:
        with self.lock:
            if space not in self.read:
                pages = self.pages.index(space)
                self.unread[space], self.read[space] = np.array(pages, np.int64).reshape(-1, 3), KeySet()
            if len(pages_left := self.unread[space]):
                prefixes = np.sort(_prefixes(digests))
                wanted = np.searchsorted(prefixes, pages_left[:, 1]) < np.searchsorted(
                    prefixes, pages_left[:, 2], "right"
                )
                self.unread[space] = pages_left[~wanted]
                if wanted.any():
                    found = np.concatenate([self._page(id) for id in pages_left[wanted, 0].tolist()])
                    self.read[space].add(found, np.zeros(len(found), np.int8))
            return np.asarray(self.read[space].owners(digests) >= 0)

    def _page(self, id: int) -> Ints:
        blob, files, gone = self.pages.page(id)
        digests = np.frombuffer(blob, "<u8").reshape(-1, 2)
        return digests[~np.isin(np.frombuffer(files, "<u2"), gone)] if gone else digests
