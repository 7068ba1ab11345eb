"""Finding the bytes of loaded files again, by their hashes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from filedge.audit import dead_letters, loads, seen_files
from filedge.audit.records import Load, StoredLoad
from filedge.engine.loading.session import Session
from filedge.engine.operations.replay import planned_correction
from filedge.engine.pipeline import PathLike
from filedge.engine.planned_file import PlannedFile
from filedge.errors import UsageError
from filedge.results.files import LoadState
from filedge.sources import hashed_file, listing
from filedge.sources.entries import Changed

SHOWN = 5


class OriginalFiles:
    """It looks among `paths`, in `dir`, in the watched directory, and wherever the bytes have been seen."""

    def __init__(self, session: Session, dir: PathLike | None, paths: Sequence[str] = ()) -> None:
        self.session, self.dir, self.paths = session, dir, paths

    @cached_property
    def _seen_at(self) -> dict[str, list[str]]:
        return seen_files.paths_by_hash(self.session.audit)

    def _candidates(self, load: Load) -> Iterator[str]:
        pipeline = self.session.pipeline
        yield from (path for path in self.paths if os.path.basename(path) == load.name)
        for folder in dict.fromkeys([self.dir, None] if pipeline.entry else filter(None, [self.dir])):
            yield f"{str(pipeline.watched_directory(folder)).rstrip('/')}/{load.name}"
        yield load.facts.path
        yield from self._seen_at.get(load.id, ())

    def find(self, load: Load) -> PlannedFile | None:
        audit = self.session.audit
        if load.corrects:
            content = dead_letters.correction(audit, load.id)
            return replace(planned_correction(content), corrects=load.corrects) if content else None
        versions = loads.same_name(audit, [load.name]).get(load.name, []) if load.previous_versions else []
        shorter = [each for each in versions if each.size < load.size and each.state is LoadState.SUPERSEDED]
        for path in self._candidates(load):
            with suppress(UsageError, OSError, Changed):
                entry = listing.named(path)
                found = (
                    hashed_file.hashed(entry, shorter, cancel=self.session.cancel) if entry.size == load.size else None
                )
                if found and found.hash == load.id:
                    # Under the name that it had, since its columns may come from that.
                    return PlannedFile(found, prefixes=found.prefixes, known_as=load.name)
        return None

    def require(self, files: Sequence[StoredLoad], why: str) -> None:
        """`why` goes on from each file's name."""
        if gone := [each.load for each in files if not self.find(each.load)]:
            first, *others = (not_found(load, why) for load in gone[:SHOWN])
            more = [f"So do {len(gone) - SHOWN:,} more files."] if gone[SHOWN:] else []
            raise first.followed_by([*map(str, others), *more, "Nothing was changed."])


def not_found(load: Load, why: str) -> UsageError:
    hash = load.id[:12]
    if load.corrects:
        return UsageError(
            f"A correction of {load.name} {why}, and was lost with an Audit DB",
            advice=f"Undo it by its hash, {hash}; then reload {load.name}, and replay its dead letters again.",
        )
    return UsageError(
        f"{load.name} {why}, and {load.facts.path} no longer has the bytes that were loaded ({hash})",
        advice="Put them back, or name the folder where files are archived with --dir. If it should not count, undo it "
        "by that hash. If it has grown since, run the pipeline first.",
    )
