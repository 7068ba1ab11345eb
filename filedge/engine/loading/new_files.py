"""Taking files in: hashing them, and entering each arrival in the audit and the archive before it is settled."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO, cast

from msgspec.structs import replace

from filedge.audit import loads, seen_files
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, Outcome, now
from filedge.engine.loading.groups import GROUP_BYTES, GROUP_FILES
from filedge.engine.loading.session import Session
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions.incoming import Incoming, Numbering
from filedge.engine.versions.originals import Originals
from filedge.errors import FiledgeError
from filedge.readers.protocol import Format
from filedge.sources import hashed_file
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.sources.hashed_file import HashedFile
from filedge.sources.periods import Periods

if TYPE_CHECKING:
    from filedge.engine.loading.settling import Settler

STALL_SECONDS = 600  # that a file which lacks its last line end must have been quiet for


def in_order(files: Sequence[DirectoryEntry], periods: Periods) -> tuple[list[DirectoryEntry], int]:
    """By their periods, and else as they are given, with the greatest `order`. Those that have none come last."""
    at = now()
    orders = [period.order if (period := periods.of(file.name, at)) else None for file in files]
    pairs = sorted(zip(orders, files, strict=True), key=lambda pair: (pair[0] is None, pair[0] or 0))
    return [file for _, file in pairs], max(filter(None, orders), default=0)


class NewFiles:
    """`ready` returns once the libraries are loaded, which is not waited for while files are only hashed."""

    def __init__(
        self,
        session: Session,
        originals: Originals,
        periods: Periods,
        numbering: Numbering,
        ready: Callable[[], object] = bool,
    ) -> None:
        self.session, self.audit, self.journal, self.archive = session, session.audit, session.journal, session.archive
        self.originals, self.periods, self.numbering, self.ready = originals, periods, numbering, ready
        self.hashed: list[tuple[DirectoryEntry, str]] = []  # each with its hash
        self.unchanged: list[tuple[str, str]] = []  # the hash and name of each that turned out to be no arrival
        self._has_seen_a_line_end = False

    @cached_property
    def settler(self) -> Settler:
        self.ready()
        from filedge.engine.loading.settling import Settler  # late, since it needs all that reads a file

        return Settler(self.session, self.originals, self.periods, self.numbering)

    def load(self, files: Sequence[DirectoryEntry], *, are_watched: bool) -> None:
        """They are numbered as they stand, from the first of `numbering`."""
        self._take(self._arrivals(files, are_watched))

    def retry(self, due: Sequence[Arrival]) -> None:
        """Those that are waiting since a run was cut short, or that have failed."""
        self._take(self._found_again(due))

    def _incoming(self, arrival: Arrival, planned: PlannedFile) -> Incoming:
        own = replace(planned, arrival=arrival.number, requeued=arrival.outcome is Outcome.FAILED)
        return Incoming(arrival, own, self.periods.readings(arrival.name, arrival.at))

    def _found_again(self, due: Sequence[Arrival]) -> Iterator[Incoming]:
        for arrival in due:
            if planned := self.originals.of_arrival(arrival):
                self.session.progress.expect(planned.size)
                yield self._incoming(arrival, planned)
                continue
            absence = self.originals.absence(arrival.path, arrival.file_hash)
            if arrival.outcome is Outcome.FAILED:
                self.session.notice(f"{arrival.name} is due another try, but {absence}.")
            else:
                self.session.notice(f"{arrival.name} came as a run was cut short, and is given up: {absence}.")
                with self.audit.transaction():
                    arrivals.withdraw(self.audit, arrival.number)

    def _arrivals(self, entries: Sequence[DirectoryEntry], are_watched: bool) -> Iterator[Incoming]:
        latest, at = arrivals.latest_of(self.audit, {each.name for each in entries}), now()
        for number, (entry, download) in enumerate(hashed_file.fetching(entries), self.numbering.first):
            if (file := self._hashed(entry, download)) is None:
                self.session.progress.advance(entry.size)
                continue
            name, path = entry.name, entry.text
            arrival = _last_with_the_same_bytes(latest, name, path, file.hash)
            if arrival and arrival.outcome is not Outcome.WAITING:
                self.unchanged.append((file.hash, name))
            elif not arrival and are_watched and self._may_have_stalled(file):
                why = "lacks the last line end that earlier files had, and waits until it is ten minutes old"
                self.journal.add_still_changing(name, why)
            else:
                arrival = arrival or Arrival(number, number, name, path, file.hash, file.size, at)
                latest.setdefault(name, []).append(arrival)
                self.hashed.append((entry, file.hash))
                yield self._incoming(arrival, PlannedFile(file))
                continue
            self.hashed += [(entry, file.hash)] if arrival else []
            self.archive.discard(file)
            self.session.progress.advance(entry.size)

    def _hashed(self, entry: DirectoryEntry, download: Callable[[], BinaryIO] | None) -> HashedFile | None:
        try:
            return self.archive.hashed(entry, download)
        except (Changed, FileNotFoundError):
            self.journal.add_still_changing(entry.name)
        except OSError as error:
            self.journal.add_unreadable(entry.name, str(error.strerror))
        return None

    @cached_property
    def _had_line_ends(self) -> bool:
        return any(not each.load.facts.lacks_line_end for each in loads.latest(self.audit, 3))

    def _may_have_stalled(self, file: HashedFile) -> bool:
        entry = file.entry
        age = entry.age if entry.age >= 0 else time.time() - entry.changed / 1e9  # the partner's clock may be ahead
        if self._has_seen_a_line_end and age >= STALL_SECONDS:
            return False
        try:
            if not cast(Format, self.session.definition.source).is_in_lines(file.read_at(0, 8)):
                return False
            if file.ends_line_at(file.size):
                self._has_seen_a_line_end = True
                return False
        except Changed:
            return True
        return age < STALL_SECONDS and (self._has_seen_a_line_end or self._had_line_ends)

    def _take(self, files: Iterable[Incoming]) -> None:
        """In lots that can share a commit. A file that may have killed a run is alone, so that it can be blamed."""
        lot, size = list[Incoming](), 0
        for file in files:
            is_alone = file.planned.file.content is None or file.arrival.deaths
            if lot and (is_alone or size + file.planned.size > GROUP_BYTES or len(lot) == GROUP_FILES):
                self._settle(lot)
                lot, size = [], 0
            lot.append(file)
            size += file.planned.size
            if is_alone:
                self._settle(lot)
                lot, size = [], 0
        self._settle(lot)

    def _settle(self, lot: Sequence[Incoming]) -> None:
        # An earlier lot may have taken the place of a failed one.
        if tried := [each.arrival.number for each in lot if each.arrival.outcome is Outcome.FAILED]:
            cleared = set(tried) - {each.number for each in arrivals.still_open(self.audit, tried)}
            lot = [each for each in lot if each.arrival.number not in cleared]
        if not lot:
            return
        for file in (each for each in lot if not each.planned.found_at):
            self.archive.add(file.planned.file)
        # Each counts as having killed the process, until it is settled or an error ends the run in good order.
        with self.audit.transaction():
            self.session.gate.confirm_run()
            arrivals.add(self.audit, [replace(each.arrival, deaths=each.arrival.deaths + 1) for each in lot])
            self.archive.start()
        try:
            self.settler.settle(lot)
        except BaseException:
            with suppress(FiledgeError), self.audit.transaction():
                arrivals.note_survival(self.audit, (each.arrival.number for each in lot))
            raise

    def remember(self, failed: Iterable[tuple[str, str]]) -> None:
        """Note what was hashed, so that the next run need not read it. `failed` has hashes and names."""
        unsettled, changing = set(failed), set(self.journal.still_changing)
        seen = [
            (
                entry.path,
                entry.fingerprint,
                hash,
                None if unsettled and (hash, entry.name) in unsettled else entry.stat_hash,
            )
            for entry, hash in self.hashed
            if not (changing and entry.name in changing)
        ]
        if seen:
            with self.audit.transaction():
                seen_files.remember(self.audit, seen)


def _last_with_the_same_bytes(latest: Mapping[str, list[Arrival]], name: str, path: str, hash: str) -> Arrival | None:
    """The last of its name, or of its name in its own folder, if that had these bytes."""
    if not (known := latest.get(name)):
        return None
    own = [each for each in known if each.path == path]
    return next((each for each in (*own[-1:], known[-1]) if each.file_hash == hash), None)
