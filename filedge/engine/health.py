"""Whether a pipeline's surroundings are usable. It creates nothing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from filedge.engine.arrivals import watched
from filedge.engine.destinations import Place, opened, places_of, vouch
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import FiledgeError, SurroundingsError, counted
from filedge.readers.protocol import Format
from filedge.steps.child import interpreter
from filedge.steps.script import Script
from filedge.workspace.files import shown


@dataclass(frozen=True)
class Check:
    name: str
    detail: str
    exit_code: int = 0


def healthcheck(pipeline: Pipeline, dir: PathLike | None = None, audit_db_url: str | None = None) -> Iterator[Check]:
    yield _check("Audit DB", partial(_audit, pipeline, audit_db_url))
    if pipeline.entry or dir is not None:
        yield _check("watched directory", partial(_watched, pipeline, dir))
    for place in places_of(pipeline):
        yield _check(", ".join(place.ids), partial(_destination, pipeline, place, audit_db_url))
    options = (each for step in pipeline.definition.steps.values() for each in (step.options, *step.options.inner()))
    for program in sorted({each.program for each in options if isinstance(each, Script)}):
        yield _check(Path(program).name, partial(interpreter, program))


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, look())
    except FiledgeError as error:
        return Check(name, str(error), error.exit_code)


def _writable(path: Path) -> None:
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if nearest != path and not nearest.is_dir():
        raise SurroundingsError(f"{shown(nearest)} is a file, where a folder is needed.")
    for each in {nearest, nearest if nearest.is_dir() else nearest.parent}:
        if not os.access(each, os.W_OK):
            raise SurroundingsError(f"{shown(each)} cannot be written. Change its permissions.")


def _audit(pipeline: Pipeline, url: str | None) -> str:
    place = pipeline.audit_place(url)
    place.check_folder()
    _writable(place.path)
    if (audit := place.existing(pipeline.id)) is None:
        return f"{place.where} will be created"
    with closing(audit):
        return f"{place.where} has {counted(audit.totals()[0], 'file')}"


def _watched(pipeline: Pipeline, dir: PathLike | None) -> str:
    folder = pipeline.watched_directory(dir)
    found, others = watched(folder, cast(Format, pipeline.definition.source))
    return f"{shown(folder)} has {counted(len(found), 'matching file')}" + (
        f" and {len(others):,} more" if others else ""
    )


def _destination(pipeline: Pipeline, place: Place, url: str | None) -> str:
    _writable(Path(place.options.location(pipeline.root)))
    if not place.options.exists(pipeline.root):
        return f"{place.where} will be created"
    audit = pipeline.audit_place(url).existing(pipeline.id)
    with closing(audit) if audit else nullcontext(), opened([place], pipeline.root) as [(_, destination)]:
        vouch(pipeline, audit, place, destination.markers())
        destination.check()
    return f"{place.where} fits the pipeline"
