"""Which files a run has to load."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import BinaryIO

from msgspec.structs import replace

from filedge.audit import failures, loads, seen_files
from filedge.audit.records import EarlierVersion, Load, NewEvent, StoredLoad
from filedge.engine.loading.groups import Group
from filedge.engine.loading.landed import passed_over, selection_in
from filedge.engine.loading.session import Session
from filedge.engine.planned_file import PlannedFile
from filedge.errors import UsageError
from filedge.results.audit import EventKind
from filedge.results.files import FailedFile, FailureState, LoadState
from filedge.sources import hashed_file, listing
from filedge.sources.entries import Changed, DirectoryEntry

MANY = 100  # files, past which reading every load's state is quicker than a query for each


class NewFiles:
    """Counts in the session's journal each file that it does not load."""

    def __init__(self, session: Session) -> None:
        self.session, self.audit, self.journal = session, session.audit, session.journal
        self.failures = {(failure.file_hash, failure.name): failure for failure in failures.every(self.audit)}
        unresolved = (each for each in self.failures.values() if each.state is not FailureState.DISMISSED)
        self.failed_at = {each.path: each.file_hash for each in unresolved}
        self.recovered = {load.id for load in self.journal.committed}
        self.hashed: list[tuple[DirectoryEntry, str]] = []  # each with its hash
        self.repeats: dict[DirectoryEntry, Load] = {}  # new files whose bytes were loaded before
        self.kept_out: dict[str, str] = {}  # by name, why a file that is passed over is not delivered
        self._states: dict[str, LoadState] | None = None

    def waiting(self, folder: str) -> list[DirectoryEntry]:
        """The folder's files that a run may have to load, in the order of their names."""
        # A file that was recovered is counted as committed, and so has to be looked at.
        loaded = () if self.recovered else seen_files.loaded_stat_hashes(self.audit)
        found = listing.watched(folder, selection := selection_in(self.session.pipeline, folder, loaded))
        self.journal.add_skipped(selection.left_out_as_known)
        for text in passed_over(self.session.pipeline, selection):
            self.session.notice(text)
        listed = {*(file.name for file in found), *selection.other_files}
        return listing.by_name(self.unseen([*found, *self._retries(listed)]))

    def _is_due(self, failure: FailedFile) -> bool:
        """Whether it is to be tried again."""
        is_outdated = failure.state is FailureState.FAILED and failure.definition_id != self.session.definition.id
        return is_outdated or failure.state is FailureState.REQUEUED

    def _retries(self, listed: Container[str]) -> Iterator[DirectoryEntry]:
        """Failed files from elsewhere that are due another try, if they are still as they were."""
        if not self.failures:
            return
        known = seen_files.known_hashes(self.audit, (failure.path for failure in self.failures.values()))
        loaded = loads.by_id(self.audit, (hash for hash, _ in self.failures))
        for failure in self.failures.values():
            if self._is_due(failure) and failure.name not in listed and failure.file_hash not in loaded:
                try:
                    file = listing.named(failure.path)
                except UsageError:
                    file = None
                if file and known.get(file.path) == (file.fingerprint, failure.file_hash):
                    yield file
                else:
                    self.session.notice(f"{failure.name} is due another try, but {failure.path} has gone or changed.")

    def unseen(self, found: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
        """Without those that are known, and unchanged, by what the file system says of them."""
        known, fresh = seen_files.known_hashes(self.audit, (file.path for file in found)), []
        states = loads.states(self.audit, {hash for _, hash in known.values()})
        for file in found:
            fingerprint, hash = known.get(file.path, ("", ""))
            if fingerprint != file.fingerprint or not self._dealt_with(file, hash, states.get(hash)):
                fresh.append(file)
        return fresh

    def _dealt_with(self, file: DirectoryEntry, hash: str, state: LoadState | None) -> bool:
        failure = None if state else self.failures.get((hash, file.name))
        if hash in self.recovered:
            self.recovered.remove(hash)  # counted as committed
        elif state or (failure and failure.state is FailureState.DISMISSED):
            self.journal.add_skipped()
            if state is LoadState.UNDONE:
                self.kept_out[file.name] = "was undone, and stays out. `filedge reload` takes that back."
            elif failure:
                self.kept_out[file.name] = "was dismissed, and never delivered. `filedge requeue` takes that back."
        elif failure and not self._is_due(failure):
            self.journal.add_failed(failure, quietly=True)
        else:
            return False
        return True

    def learn_states(self, states: Mapping[str, LoadState]) -> None:
        """Of the loads that other tasks have committed meanwhile."""
        if self._states is not None:
            self._states.update(states)

    def load(self, files: Sequence[DirectoryEntry], load: Callable[[Sequence[PlannedFile]], None]) -> None:
        """Hash the files in their order, and have `load` commit those that are new."""
        group, handled = Group(load), set[str]()
        same_name = loads.same_name(self.audit, {file.name for file in files})
        self._states = loads.states(self.audit) if len(files) > MANY else None
        for file, download in hashed_file.fetching(files):
            if (name := file.name) in handled:  # what to do with it depends on what became of the other of its name
                group.flush()
                same_name |= loads.same_name(self.audit, [name])
            earlier = same_name.get(name, [])
            if (planned := self._hashed(file, [each for each in earlier if each.size < file.size], download)) is None:
                continue
            if (hash := planned.hash) in group.taken or planned.prefixes:
                group.flush()
            known = self._states is None or hash in self._states or hash in handled
            handled |= {name, hash}
            before = loads.by_id(self.audit, [hash]).get(hash) if known else None
            if due := self._to_load(planned, before, name_is_known=bool(earlier)):
                group.add(due)
            else:
                self.session.progress.advance(file.size)
        group.flush()

    def _to_load(self, planned: PlannedFile, before: StoredLoad | None, *, name_is_known: bool) -> PlannedFile | None:
        """As it is to be loaded, if it is. `before` is the last load of its bytes."""
        has_failed = partial(self._dealt_with, planned.file.entry, planned.hash, None)
        if not before and has_failed():
            return None
        if name_is_known:
            from filedge.engine.versions.classify import classify  # late, since it needs all that reads a file

            planned = classify(self.session.pipeline, self.audit, planned, before)
        if before and not planned.before:
            self._repeat(planned, before)
            return None
        if before and has_failed():
            return None
        if self.failed_at.get(planned.file.entry.text, planned.hash) != planned.hash:
            planned = replace(planned, plan=replace(planned.plan, resolves_failure=True))
        failure = self.failures.get((planned.hash, planned.name))
        return replace(planned, requeued=True) if failure and failure.state is FailureState.REQUEUED else planned

    def _repeat(self, planned: PlannedFile, before: StoredLoad) -> None:
        self.repeats[planned.file.entry] = load = before.load
        if not (before.is_delivered or any(each.is_delivered for each in loads.versions(self.audit, load))):
            advice = f"filedge reload {self.session.pipeline.naming} --reason TEXT {load.id[:12]}"
            self.session.notice(
                f"{planned.name} has the bytes of a file that is {before.state}, and stays out. To load it: {advice}"
            )
        self._dealt_with(planned.file.entry, planned.hash, before.state)

    def _hashed(
        self, file: DirectoryEntry, shorter: Sequence[EarlierVersion], download: Callable[[], BinaryIO] | None
    ) -> PlannedFile | None:
        try:
            found = hashed_file.hashed(file, shorter, download, self.session.cancel)
        except (Changed, FileNotFoundError):
            self.journal.add_still_changing(file.name)
        except OSError as error:
            self.journal.add_unreadable(file.name, str(error.strerror))
        else:
            self.hashed.append((file, found.hash))
            return PlannedFile(found, prefixes=found.prefixes)
        self.session.progress.advance(file.size)
        return None

    def remember(self) -> None:
        """Note what was hashed, so that the next run need not read it."""
        if not self.hashed:
            return
        with self.audit.transaction():
            seen_files.remember(self.audit, ((e.path, e.fingerprint, hash, e.stat_hash) for e, hash in self.hashed))
            known = loads.same_name(self.audit, {file.name for file in self.repeats})
            loads.note_names(self.audit, {file.name: load.id for file, load in self.repeats.items()})
            failures.resolve(self.audit, {file.text: load.id for file, load in self.repeats.items()})
            self.audit.record(
                NewEvent(EventKind.DUPLICATE, load.id, {"name": file.name, "loaded_as": load.name})
                for file, load in self.repeats.items()
                if all(each.file_hash != load.id for each in known.get(file.name, ()))
            )
