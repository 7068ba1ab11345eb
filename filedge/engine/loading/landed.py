"""The files that a run is to look at: those that are named, or those of the watched directory."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterator, Sequence
from typing import cast

from filedge.audit import failures, loads, seen_files
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, Outcome
from filedge.definition.deliveries import ArchiveOptions
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, counted
from filedge.readers.protocol import Format
from filedge.results.files import FailureState, LoadState
from filedge.sources import listing
from filedge.sources.dates_in_names import date_in
from filedge.sources.entries import DirectoryEntry
from filedge.sources.selection import Selection, is_partial
from filedge.workspace.files import location


def named_files(pipeline: Pipeline, paths: Sequence[PathLike], notice: Callable[[str], None]) -> list[DirectoryEntry]:
    named = {file.path: file for file in (listing.named(path, pipeline.source_root) for path in paths)}
    for file in [each for each in named.values() if is_partial(os.path.basename(each.name))]:
        notice(f"Passed over {named.pop(file.path).name}, whose name marks it as hidden or unfinished.")
    descends = any("/" in each for each in cast(Format, pipeline.definition.source).patterns)
    for file in (each for each in named.values() if descends and not each.folders and not date_in(each.name)):
        is_outside = listing.folders_between(pipeline.source_root or file.path, os.path.dirname(file.path)) is None
        if is_outside and date_in(file.text.replace(os.sep, "/")):
            cause = "its date is in the names of its folders, which count only below the watched directory"
            raise UsageError(cause, subject=file.text, advice="Put it there, or pass the top of its tree as --dir.")
    return list(named.values())


def folder_to_watch(pipeline: Pipeline, dir: PathLike | None) -> str:
    folder = str(pipeline.watched_directory(dir))
    for id, exporter in pipeline.definition.exporters.items():
        if exporter.options.location(pipeline.root) == folder.rstrip("/"):
            raise UsageError(
                f"{id} writes into the watched directory, and would be loaded again", advice="Give it another."
            )
    return folder


def selection_in(pipeline: Pipeline, folder: str, known: Container[int] = ()) -> Selection:
    definition, root = pipeline.definition, pipeline.root
    written = [each.options.location(root) for each in definition.exporters.values()]
    written += [*filter(None, (each.location(root) for each in definition.aspects.values())), str(root / "state")]
    if isinstance(archive := definition.source.archive, ArchiveOptions) and archive.dir:
        written.append(f"{location(root, archive.dir)}/{pipeline.id}")
    source = cast(Format, definition.source)
    return Selection(
        source.patterns, source.names_of, known, {listing.folders_between(folder, e) or "" for e in written}
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(sorted(names)[:3]) + (", …" if len(names) > 3 else "")


def passed_over(pipeline: Pipeline, selection: Selection) -> Iterator[str]:
    """What to tell the user of all that the patterns do not ask for."""
    patterns = cast(Format, pipeline.definition.source).patterns
    if files := selection.other_files:
        yield f"Passed over {counted(len(files), 'file')} not named like {' or '.join(patterns)}: {_some(files)}"
    if folders := selection.other_folders:
        advice = "" if selection.descends else f' To load subfolders too, set source.pattern to "**/{patterns[0]}".'
        yield f"Passed over {counted(len(folders), 'subfolder')} that no pattern goes into: {_some(folders)}.{advice}"


class Landed:
    """Tells the files that must be hashed from those that are as they were, and counts the latter."""

    def __init__(self, session: Session) -> None:
        self.session, self.audit, self.journal = session, session.audit, session.journal
        self.unchanged: list[tuple[str, str]] = []  # each one's hash and name
        self.are_named, self.unwanted = False, set[str]()

    def in_folder(self, folder: str) -> list[DirectoryEntry]:
        """In the order of their names."""
        pipeline = self.session.pipeline
        # A file that has been committed just now must not count as skipped too, and so has to be looked at.
        settled = () if self.journal.committed else seen_files.settled_stat_hashes(self.audit)
        found = listing.watched(folder, selection := selection_in(pipeline, folder, settled))
        self.journal.add_skipped(selection.left_out_as_known)
        self.unwanted = set(selection.other_files)
        for text in passed_over(pipeline, selection):
            self.session.notice(text)
        return listing.by_name(self._unseen(found))

    def among(self, named: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
        self.are_named = True
        return self._unseen(named)

    def _unseen(self, found: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
        known, fresh = seen_files.known_hashes(self.audit, (file.path for file in found)), []
        for file in found:
            fingerprint, hash = known.get(file.path, ("", ""))
            if fingerprint and fingerprint == file.fingerprint:
                self.unchanged.append((hash, file.name))
            else:
                fresh.append(file)
        return fresh

    def due(self) -> list[Arrival]:
        """The failed and held files that are to be tried again. A run of named files tries only those."""
        definition_id, due = self.session.definition.id, set[tuple[str, str]]()
        for each in failures.unresolved(self.audit):
            if each.state is FailureState.REQUEUED or each.definition_id != definition_id:
                due.add((each.file_hash, each.name))
        due = due.intersection(self.unchanged) if self.are_named else due
        failed = arrivals.with_outcome(self.audit, Outcome.FAILED) if due else ()
        return [each for each in failed if (each.file_hash, each.name) in due and each.name not in self.unwanted]

    def count(self) -> None:
        """Once the run has dealt with all that is new or due."""
        if not self.unchanged:
            return
        journal, failed = self.journal, {(each.file_hash, each.name): each for each in failures.every(self.audit)}
        counted_already = {(e.file_hash, e.name) for e in journal.committed} | {
            (e.file_hash, e.name) for e in journal.failed
        }
        for hash, name in (
            each for each in self.unchanged if each not in counted_already and each not in journal.left_out
        ):
            if (failure := failed.get((hash, name))) and failure.state is not FailureState.DISMISSED:
                journal.add_failed(failure, quietly=True)
                continue
            journal.add_skipped()
            if self.are_named and failure:
                self.session.notice(f"{name} was dismissed, and never delivered. `filedge requeue` takes that back.")
            elif self.are_named and any(e.state is LoadState.UNDONE for e in loads.named(self.audit, name)[-1:]):
                self.session.notice(f"{name} was undone, and stays out. `filedge reload` takes that back.")
