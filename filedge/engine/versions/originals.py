"""Finding the bytes of files that have arrived: in the archive, or else where they landed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from filedge.audit import dead_letters, seen_files
from filedge.audit.records import Arrival, Load, StoredLoad
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.engine.planned_file import PlannedFile, planned_correction
from filedge.errors import UsageError
from filedge.results.ids import short
from filedge.sources import listing
from filedge.sources.archive import Archive
from filedge.sources.entries import Changed
from filedge.sources.hashed_file import HashedFile

SHOWN = 5


class Originals:
    """What the archive lacks is looked for among `paths`, in `dir`, in the watched directory, and wherever its bytes
    have been seen. It is archived once it is found.
    """

    def __init__(self, pipeline: Pipeline, archive: Archive, dir: PathLike | None, paths: Sequence[str] = ()) -> None:
        self.pipeline, self.archive, self.audit, self.dir, self.paths = pipeline, archive, archive.audit, dir, paths

    @cached_property
    def _seen_at(self) -> dict[str, list[str]]:
        return seen_files.paths_by_hash(self.audit)

    def _candidates(self, name: str, path: str, hash: str) -> Iterator[str]:
        pipeline = self.pipeline
        yield from (each for each in self.paths if os.path.basename(each) == os.path.basename(name))
        for folder in dict.fromkeys([self.dir, None] if pipeline.entry else filter(None, [self.dir])):
            yield f"{str(pipeline.watched_directory(folder)).rstrip('/')}/{name}"
        yield path
        yield from self._seen_at.get(hash, ())

    def _bytes(self, name: str, path: str, hash: str, size: int) -> HashedFile | None:
        if found := self.archive.find(hash):
            return found
        for candidate in self._candidates(name, path, hash):
            with suppress(UsageError, OSError, Changed):
                if size in (-1, (entry := listing.named(candidate)).size):
                    if (found := self.archive.hashed(entry)).hash == hash:
                        self.archive.add(found)
                        return found
                    self.archive.discard(found)
        return None

    def of_arrival(self, arrival: Arrival) -> PlannedFile | None:
        """Under the name that it had, since its columns may come from that."""
        found = self._bytes(arrival.name, arrival.path, arrival.file_hash, arrival.size)
        return PlannedFile(found, known_as=arrival.name, found_at=arrival.path) if found else None

    def of_load(self, load: Load) -> PlannedFile | None:
        if load.corrects:
            content = dead_letters.correction(self.audit, load.id)
            planned = replace(planned_correction(content), corrects=load.corrects) if content else None
        else:
            found = self._bytes(load.name, load.facts.path, load.file_hash, load.size)
            planned = PlannedFile(found, known_as=load.name, found_at=load.facts.path) if found else None
        return replace(planned, delivery=load.id, period=load.period, position=load.position) if planned else None

    def missing(self, files: Sequence[StoredLoad]) -> list[Load]:
        """Each is read, since a damaged copy would otherwise show only once the tables have changed."""
        return [each.load for each in files if not self.of_load(each.load)]

    def require(self, files: Sequence[StoredLoad], why: str) -> None:
        """`why` goes on from each file's name."""
        if gone := self.missing(files):
            first, *others = (self.not_found(load, why) for load in gone[:SHOWN])
            more = [f"So do {len(gone) - SHOWN:,} more files."] if gone[SHOWN:] else []
            raise first.followed_by([*map(str, others), *more, "Nothing was changed."])

    def absence(self, path: str, hash: str) -> str:
        """Why a file cannot be found, as a clause."""
        archive = "the archive has no whole copy" if self.pipeline.definition.source.archive else "the archive is off"
        return f"{archive}, and {path} no longer has its bytes ({short(hash)})"

    def not_found(self, load: Load, why: str) -> UsageError:
        if load.corrects:
            return UsageError(
                f"A correction of {load.name} {why}, and was lost with an Audit DB",
                advice=f"Undo it by its hash, {short(load.id)}; then reload {load.name}, and replay its dead letters.",
            )
        return UsageError(
            f"{load.name} {why}, but {self.absence(load.facts.path, load.id)}",
            advice="Put them back, or name a folder that has them with --dir. If it should not count, undo it.",
        )
