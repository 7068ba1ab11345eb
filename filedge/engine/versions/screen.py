"""Looking, as files are loaded, for rows that they may share with others. Only then are the files compared in full."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from filedge.audit.intake import fingerprints
from filedge.audit.intake.fingerprints import Fingerprint, ItemFingerprint, signature_of
from filedge.audit.store import Audit
from filedge.definition.pipeline import Definition
from filedge.engine.graph.join import Result, SortPhase
from filedge.engine.planned_file import PlannedFile, Screening
from filedge.engine.versions.compare import appended_items, constant_items, unchanged_items
from filedge.engine.versions.file_rows import extended, in_order, typing_id
from filedge.errors import environment_errors
from filedge.libraries import Ints, np

RECENT = 400  # files whose first and last rows are looked for: over a year of daily ones
MOST_IN_MEMORY = 32 << 20
_TABLE_BITS = 20


class Resemblance(Exception):
    """By the ids of files that were about to be committed, the deliveries that each may repeat."""

    def __init__(self, suspects: Mapping[str, Sequence[str]]) -> None:
        self.suspects = suspects


class Screen:
    """It holds the hashes until the end, since on a cluster the files before these are known only then."""

    def __init__(self, definition: Definition, audit: Audit, files: Sequence[PlannedFile]) -> None:
        self.definition, self.audit, self.files = definition, audit, files
        self.fingerprints = [dict[str, ItemFingerprint]() for _ in files]
        is_wanted = any(each.screening is Screening.ANY_LIKENESS for each in files)
        self.items = appended_items(definition) if is_wanted else set()
        self.held = tempfile.SpooledTemporaryFile(MOST_IN_MEMORY)  # noqa: SIM115 - it goes with the commit
        self.parts: list[tuple[str, Ints, Ints]] = []  # each item, the files in it, and where their rows end

    def take(self, result: Result) -> None:
        state = result.state
        if state.phase is SortPhase.AFTER or not (len(state.batch) or state.malformed):
            return
        hashes, files, _ = in_order(state, state.hashes)
        starts = np.zeros(1, int) if files[0] == files[-1] else np.flatnonzero(np.diff(files, prepend=-1))
        ends = np.append(starts[1:], len(files))
        figures = files[starts], ends - starts, np.add.reduceat(hashes, starts), hashes[starts], hashes[ends - 1]
        for file, *own in zip(*(each.tolist() for each in figures), strict=True):
            known = self.fingerprints[file]
            known[state.item] = extended(known.get(state.item), ItemFingerprint(*own))
        if state.item in self.items:
            self.parts.append((state.item, files[starts], ends))
            with environment_errors("the temporary folder"):
                self.held.write(hashes.data)

    def _hits(self, sought: Mapping[str, Mapping[int, object]]) -> Iterator[tuple[int, str, int]]:
        """Each file's number, with an item and a sought hash that it has there."""
        self.held.seek(0)
        shift, tables = np.uint64(64 - _TABLE_BITS), {item: np.zeros(1 << _TABLE_BITS, bool) for item in sought}
        for item, table in tables.items():
            table[np.array(list(sought[item]), np.uint64) >> shift] = True
        for item, files, ends in self.parts if sought else ():
            hashes = np.frombuffer(self.held.read(8 * int(ends[-1])), np.uint64)
            if item in tables:
                rows = np.flatnonzero(tables[item][(hashes >> shift).view(np.int64)])
                pairs = set(
                    zip(files[np.searchsorted(ends, rows, "right")].tolist(), hashes[rows].tolist(), strict=True)
                )
                yield from ((file, item, hash) for file, hash in pairs if hash in sought[item])

    def check(self, passing: Sequence[bool]) -> None:
        """Inside the commit's transaction. It raises Resemblance, or else keeps the files' fingerprints."""
        own = {at: each for at, each in enumerate(self.fingerprints) if passing[at] and not self.files[at].corrects}
        if any(self.files[at].screening is not Screening.NOTHING for at in own) and (found := self._suspects(own)):
            raise Resemblance(found)
        fingerprints.keep(self.audit, typing_id(self.definition), {self.files[at].id: e for at, e in own.items()})

    def _suspects(self, own: Mapping[int, Fingerprint]) -> dict[str, list[str]]:
        # Each is numbered by its turn: this commit's files from 0 up, and the recent ones from -1 down.
        recent = dict(enumerate(fingerprints.recent(self.audit, RECENT), 1))
        ids = {-at: each.delivery for at, each in recent.items()} | {at: self.files[at].id for at in own}
        known = {-at: each.fingerprint for at, each in recent.items()} | dict(own)
        suspects = defaultdict[int, dict[str, None]](dict)
        for at, id in self._with_the_same_rows(own):
            suspects[at][id] = None
        unknown = defaultdict[int, list[str]](list)
        for each in (each for each in recent.values() if not each.fingerprint):
            unknown[each.rows].append(each.delivery)
        for at, fingerprint in own.items() if unknown else ():
            suspects[at] |= dict.fromkeys(unknown.get(sum(each.rows for each in fingerprint.values()), ()))
        for at, other in sorted(self._with_an_end_of_another(known), reverse=True):
            suspects[at][ids[other]] = None
        screened = (at for at in own if self.files[at].screening is not Screening.NOTHING)
        return {self.files[at].id: list(suspects[at]) for at in screened if suspects.get(at)}

    def _with_the_same_rows(self, own: Mapping[int, Fingerprint]) -> Iterator[tuple[int, str]]:
        signatures = {at: signature_of(each) for at, each in own.items() if each}
        having = defaultdict[int, list[str]](list)
        for signature, id in fingerprints.with_signatures(self.audit, set(signatures.values())):
            having[signature].append(id)
        for at, signature in signatures.items():
            yield from ((at, id) for id in having[signature][:RECENT])
            having[signature].append(self.files[at].id)

    def _with_an_end_of_another(self, known: Mapping[int, Fingerprint]) -> set[tuple[int, int]]:
        owners = defaultdict[str, dict[int, list[int]]](lambda: defaultdict(list))
        for turn, fingerprint in known.items():
            for item in fingerprint.keys() & self.items if turn < len(self.files) - 1 else ():
                for hash in {fingerprint[item].first, fingerprint[item].last}:
                    owners[item][hash].append(turn)
        return {
            (at, other)
            for at, item, hash in self._hits(owners)
            if at in known and self.files[at].screening is Screening.ANY_LIKENESS
            for other in owners[item][hash]
            if at - RECENT <= other < at and item not in _constant(known[at], known[other])
        }


def _constant(new: Fingerprint, old: Fingerprint) -> set[str]:
    sizes = {item: max(each[item].rows for each in (new, old) if item in each) for item in {*new, *old}}
    return constant_items(sizes, unchanged_items(new, old))
