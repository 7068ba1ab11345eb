"""Which files a run has to load, and in what groups."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from msgspec.structs import replace

from filedge.audit import failures, loads, seen_files
from filedge.audit.records import EarlierVersion, Load, StoredLoad
from filedge.engine.loading.groups import Group
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, counted
from filedge.readers.protocol import Format
from filedge.sources import hashed_file, listing
from filedge.sources.hashed_file import Arrival, Changed
from filedge.sources.listing import DirectoryEntry


def named_files(paths: Sequence[PathLike], notice: Callable[[str], None]) -> list[DirectoryEntry]:
    named = list({file.path: file for file in map(listing.named, paths)}.values())
    for file in named:
        if listing.is_partial(file.name):
            notice(f"Passed over {file.name}, whose name marks it as hidden or unfinished.")
    return [file for file in named if not listing.is_partial(file.name)]


def folder_to_watch(pipeline: Pipeline, dir: PathLike | None) -> Path:
    folder = pipeline.watched_directory(dir)
    for id, exporter in pipeline.definition.exporters.items():
        if exporter.options.location(pipeline.root) == str(folder).rstrip("/"):
            raise UsageError(
                f"{id} writes into the watched directory, and would be loaded again", advice="Give it another."
            )
    return folder


class NewFiles:
    """Counts in the session's report each file that it does not load."""

    def __init__(self, session: Session) -> None:
        self.session, self.audit, self.report = session, session.audit, session.report
        self.failures = {(failure.file_hash, failure.name): failure for failure in failures.every(self.audit)}
        self.failed_at = {each.path: each.file_hash for each in self.failures.values() if each.state != "dismissed"}
        self.recovered = {load.file_hash for load in self.report.committed}
        self.hashed: list[tuple[DirectoryEntry, str]] = []  # each with its hash
        self.repeats: dict[DirectoryEntry, Load] = {}  # new files whose bytes were loaded before
        self.states: dict[str, str] | None = None
        self.kept_out: dict[str, str] = {}  # by name, why a file that is passed over is not delivered

    def waiting(self, folder: Path) -> list[DirectoryEntry]:
        """The folder's files that a run may have to load, in the order of their names."""
        source = cast(Format, self.session.definition.source)
        # A file that was recovered is counted as committed, and so has to be looked at.
        found, known, others = listing.watched(
            folder, source, () if self.recovered else seen_files.loaded_tokens(self.audit)
        )
        self.report.skipped += known
        if others:
            names, patterns = ", ".join(others[:3]) + (", …" if len(others) > 3 else ""), " or ".join(source.patterns)
            self.session.notice(f"Passed over {counted(len(others), 'file')} not named like {patterns}: {names}")
        return listing.by_name(self.unseen([*found, *self._retries({*(file.name for file in found), *others})]))

    def _retries(self, listed: Container[str]) -> Iterator[DirectoryEntry]:
        """Failed files from elsewhere that are due another try, if they are still as they were."""
        if not self.failures:
            return
        known = seen_files.known_hashes(self.audit, (failure.path for failure in self.failures.values()))
        loaded = loads.by_hash(self.audit, (hash for hash, _ in self.failures))
        for failure in self.failures.values():
            due = failure.state == "requeued" or (
                failure.state == "failed" and failure.definition_id != self.report.definition_id
            )
            if due and failure.name not in listed and failure.file_hash not in loaded:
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

    def _dealt_with(self, file: DirectoryEntry, hash: str, state: str | None) -> bool:
        failure = None if state else self.failures.get((hash, file.name))
        if hash in self.recovered:
            self.recovered.remove(hash)  # counted as committed
        elif state or (failure and failure.state == "dismissed"):
            self.report.skipped += 1
            if state == "undone":
                self.kept_out[file.name] = "was undone, and stays out. `filedge reload` takes that back."
            elif failure:
                self.kept_out[file.name] = "was dismissed, and never delivered. `filedge requeue` takes that back."
        elif failure and failure.state == "failed" and failure.definition_id == self.report.definition_id:
            self.report.failed.append(failure)
        else:
            return False
        return True

    def load(self, files: Sequence[DirectoryEntry], load: Callable[[Sequence[Arrival]], None]) -> None:
        """Hash the files in their order, and have `load` commit those that are new."""
        group, handled = Group(load), set[str]()
        same_name = loads.same_name(self.audit, {file.name for file in files})
        self.states = loads.states(self.audit) if len(files) > 100 else None  # to spare a query for each
        for file, download in hashed_file.fetching(files):
            if (name := file.name) in handled:  # what to do with it depends on what became of its namesake
                group.flush()
                same_name |= loads.same_name(self.audit, [name])
            earlier = same_name.get(name, [])
            if (arrival := self._hashed(file, [each for each in earlier if each.size < file.size], download)) is None:
                continue
            if arrival.hash in group.taken or arrival.starts:
                group.flush()
            known = self.states is None or arrival.hash in self.states or arrival.hash in handled
            handled |= {name, arrival.hash}
            before = loads.by_hash(self.audit, [arrival.hash]).get(arrival.hash) if known else None
            if due := self._due(arrival, before, name_is_known=bool(earlier)):
                group.add(due)
            else:
                self.session.done += file.size
        group.flush()

    def _due(self, arrival: Arrival, before: StoredLoad | None, *, name_is_known: bool) -> Arrival | None:
        """As it is to be loaded, if it is. `before` is the last load of its bytes."""
        failed = partial(self._dealt_with, arrival.seen, arrival.hash, None)
        if not before and failed():
            return None
        if name_is_known:
            from filedge.engine.versions.classify import placed  # late, since it needs all that reads a file

            arrival = placed(self.session.pipeline, self.audit, arrival, before)
        if before and not arrival.before:
            self._repeat(arrival, before)
            return None
        if before and failed():
            return None
        if self.failed_at.get(arrival.seen.text, arrival.hash) != arrival.hash:
            arrival = replace(arrival, notes={**arrival.notes, "after_failed": True})
        failure = self.failures.get((arrival.hash, arrival.name))
        return replace(arrival, requeued=True) if failure and failure.state == "requeued" else arrival

    def _repeat(self, arrival: Arrival, before: StoredLoad) -> None:
        self.repeats[arrival.seen], load = before.load, before.load
        if before.state != "committed" and not any(
            each.state == "committed" for each in loads.versions(self.audit, load)
        ):
            advice = f"filedge reload {self.session.pipeline.naming} --reason TEXT {load.file_hash[:12]}"
            self.session.notice(
                f"{arrival.name} has the bytes of a file that is {before.state}, and stays out. To load it: {advice}"
            )
        self._dealt_with(arrival.seen, arrival.hash, before.state)

    def _hashed(
        self, file: DirectoryEntry, shorter: Sequence[EarlierVersion], download: Callable[[], BinaryIO] | None
    ) -> Arrival | None:
        try:
            arrival = hashed_file.hashed(file, shorter, download)
        except (Changed, FileNotFoundError):
            self.session.leave(file.name)
        except OSError as error:
            self.report.unreadable.append(file.name)
            self.session.notice(f"{file.name} cannot be read: {error.strerror}. The next run tries it again.")
        else:
            self.hashed.append((file, arrival.hash))
            return arrival
        self.session.done += file.size
        return None

    def remember(self) -> None:
        """Note what was hashed, so that the next run need not read it."""
        if self.hashed:
            with self.audit.transaction():
                seen_files.remember(self.audit, ((*file, hash, file.token) for file, hash in self.hashed))
                known = loads.same_name(self.audit, {file.name for file in self.repeats})
                loads.note_names(self.audit, {file.name: load.file_hash for file, load in self.repeats.items()})
                failures.resolve(self.audit, {file.text: load.file_hash for file, load in self.repeats.items()})
                self.audit.record(
                    ("duplicate", load.file_hash, {"name": file.name, "loaded_as": load.name})
                    for file, load in self.repeats.items()
                    if all(each.file_hash != load.file_hash for each in known.get(file.name, ()))
                )
