"""The files that a run is to look at: those that are named, or those of the watched directory."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterator, Sequence
from typing import cast

from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, counted
from filedge.readers.protocol import Format
from filedge.sources import listing
from filedge.sources.entries import DirectoryEntry
from filedge.sources.selection import Selection, is_partial


def named_files(pipeline: Pipeline, paths: Sequence[PathLike], notice: Callable[[str], None]) -> list[DirectoryEntry]:
    named = {file.path: file for file in (listing.named(path, pipeline.source_root) for path in paths)}
    for file in [each for each in named.values() if is_partial(os.path.basename(each.name))]:
        notice(f"Passed over {named.pop(file.path).name}, whose name marks it as hidden or unfinished.")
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
