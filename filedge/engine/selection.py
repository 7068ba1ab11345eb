"""Which files a run has to load, and in what groups."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import cast

from filedge.audit.records import Earlier
from filedge.audit.store import Audit
from filedge.engine import arrivals
from filedge.engine.arrivals import Arrival, Changed, Sighting
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.engine.report import Report
from filedge.errors import UsageError, counted
from filedge.readers.protocol import Format

GROUP_BYTES = 64 << 20
GROUP_FILES = 4_000


def find(
    pipeline: Pipeline, files: Sequence[PathLike], dir: PathLike | None, notice: Callable[[str], None]
) -> list[Sighting]:
    """The files that were named, or else those of the watched directory."""
    if files and dir is not None:
        raise UsageError("Name files or pass --dir, not both.")
    if not files:
        source = cast(Format, pipeline.definition.source)
        found, others = arrivals.watched(pipeline.watched_directory(dir), source)
        if others:
            names = ", ".join(others[:3]) + (", …" if len(others) > 3 else "")
            notice(f"Passed over {counted(len(others), 'file')} not named like {' or '.join(source.patterns)}: {names}")
        return found
    named = list({file.path: file for file in map(arrivals.named, files)}.values())
    for file in named:
        if arrivals.is_partial(file.name):
            notice(f"Passed over {file.name}, whose name marks it as hidden or unfinished.")
    return [file for file in named if not arrivals.is_partial(file.name)]


class Selection:
    """Counts in `report` each file that it does not hand on."""

    def __init__(self, audit: Audit, report: Report, notice: Callable[[str], None]) -> None:
        self.audit, self.report, self.notice = audit, report, notice
        self.loaded = audit.loaded()  # the run adds what it commits
        self.failures = {(failure.file_hash, failure.name): failure for failure in audit.failures()}
        self.recovered = {load.file_hash for load in report.committed}
        self.sightings: list[tuple[bytes, str, str]] = []
        self.repeats: dict[Sighting, str] = {}  # the hashes of new files whose bytes were loaded before
        self.dismissed: list[str] = []
        self.bytes_passed_over = 0

    def retries(self, found: Sequence[Sighting]) -> Iterator[Sighting]:
        """Failed files from elsewhere that are due another try, if they are still as they were."""
        listed, known = {file.name for file in found}, self.audit.sightings() if self.failures else {}
        for failure in self.failures.values():
            due = failure.state == "requeued" or (
                failure.state == "failed" and failure.definition_id != self.report.definition_id
            )
            if due and failure.name not in listed:
                file = arrivals.named(failure.path) if os.path.isfile(failure.path) else None
                if file and known.get(os.fsencode(file.path)) == (file.signature, failure.file_hash):
                    yield file
                else:
                    self.notice(f"{failure.name} is due another try, but {failure.path} has gone or changed.")

    def unseen(self, found: Sequence[Sighting]) -> list[Sighting]:
        """Without those that are known, and unchanged, by what the file system says of them."""
        known = self.audit.sightings()
        hashes = ((file, *known.get(os.fsencode(file.path), ("", ""))) for file in found)
        return [file for file, was, hash in hashes if was != file.signature or not self._dealt_with(file.name, hash)]

    def _dealt_with(self, name: str, hash: str) -> bool:
        failure = self.failures.get((hash, name))
        if hash in self.recovered:
            self.recovered.remove(hash)  # counted as committed
        elif hash in self.loaded or (failure and failure.state == "dismissed"):
            self.report.skipped += 1
            self.dismissed += [] if hash in self.loaded else [name]
        elif failure and failure.state == "failed" and failure.definition_id == self.report.definition_id:
            self.report.failed.append(failure)
        else:
            return False
        return True

    def leave(self, name: str) -> None:
        self.report.left.append(name)
        self.notice(f"{name} is still changing, and is left for the next run.")

    def groups(self, files: Sequence[Sighting]) -> Iterator[list[Arrival]]:
        """Each group must be loaded before the next is asked for, since that depends on what the audit then says.

        An empty group means that files were superseded with nothing to load.
        """
        files, restless = arrivals.settled(files)
        for file in restless:
            self.leave(file.name)
        group: list[Arrival] = []
        taken: set[str] = set()  # the group's names and hashes
        size = 0
        for file in files:
            if group and (file.name in taken or size + file.size > GROUP_BYTES or len(group) == GROUP_FILES):
                yield group
                group, taken, size = [], set(), 0
            arrival = self._hashed(file, self.audit.shorter_than(file.name, file.size))
            alone = arrival and (arrival.content is None or arrival.starts)
            if arrival and group and (alone or arrival.hash in taken):
                yield group
                group, taken, size = [], set(), 0
            if arrival and arrival.hash in self.loaded:
                self.repeats[file] = arrival.hash
                if arrival.starts:
                    self._complete_again(arrival)
                    yield []
            if arrival is None or self._dealt_with(file.name, arrival.hash):
                self.bytes_passed_over += file.size
            elif alone:
                yield [arrival]
            else:
                group.append(arrival)
                taken |= {file.name, arrival.hash}
                size += file.size
        if group:
            yield group

    def _complete_again(self, arrival: Arrival) -> None:
        """A loaded file is whole again, after a stalled upload had its start loaded as a file of its own."""
        if stubs := [each for each in arrival.extends if self.audit.stands_alone(arrival.hash, each)]:
            with self.audit.transaction():
                self.audit.supersede(stubs, arrival.hash)
            self.notice(f"{arrival.name} is whole again, so the rows of its unfinished copy are taken out.")

    def _hashed(self, file: Sighting, shorter: Sequence[Earlier]) -> Arrival | None:
        try:
            arrival = arrivals.hashed(file, shorter)
        except (Changed, FileNotFoundError):
            self.leave(file.name)
        except OSError as error:
            self.report.unreadable.append(file.name)
            self.notice(f"{file.name} cannot be read: {error.strerror}. The next run tries it again.")
        else:
            self.sightings.append((os.fsencode(file.path), file.signature, arrival.hash))
            return arrival
        return None

    def remember(self) -> None:
        """Note what was hashed, so that the next run need not read it."""
        if self.sightings:
            with self.audit.transaction():
                self.audit.note_sightings(self.sightings)
                self.audit.note_names({file.name: hash for file, hash in self.repeats.items()})
                self.audit.resolve({file.text: hash for file, hash in self.repeats.items()})
                self.audit.record(
                    ("duplicate", hash, {"name": file.name, "loaded_as": self.loaded[hash]})
                    for file, hash in self.repeats.items()
                    if file.name != self.loaded[hash]
                )
