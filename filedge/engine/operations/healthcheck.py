"""Whether a pipeline's surroundings are usable. It creates nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import cast

from msgspec import Struct

from filedge.audit import loads
from filedge.engine.delivery.destinations import DestinationSpec, destination_specs, opened
from filedge.engine.delivery.markers import check_against_audit
from filedge.engine.delivery.schema_check import refuse_differences
from filedge.engine.graph.aspect_runner import AspectRunner
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import FiledgeError, counted
from filedge.readers.protocol import Format
from filedge.scripts.process import interpreter
from filedge.sources.listing import watched
from filedge.steps.script import Script
from filedge.workspace.files import check_writable, shown


class Check(Struct, frozen=True):
    name: str
    detail: str
    exit_code: int = 0


def healthcheck(pipeline: Pipeline, dir: PathLike | None = None, audit_db_url: str | None = None) -> Iterator[Check]:
    yield _check("Audit DB", partial(_audit, pipeline, audit_db_url))
    if pipeline.entry or dir is not None:
        yield _check("watched directory", partial(_watched, pipeline, dir))
    for place in destination_specs(pipeline):
        yield _check(", ".join(place.ids), partial(_destination, pipeline, place, audit_db_url))
    if pipeline.definition.aspects:
        yield _check("aspects", partial(_aspects, pipeline))
    options = (each for step in pipeline.definition.steps.values() for each in (step.options, *step.options.inner()))
    for program in sorted({each.program for each in options if isinstance(each, Script)}):
        yield _check(Path(program).name, partial(interpreter, program))


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, look())
    except FiledgeError as error:
        return Check(name, str(error), error.exit_code)


def _audit(pipeline: Pipeline, url: str | None) -> str:
    place = pipeline.audit_location(url)
    place.check_folder()
    if place.path:
        check_writable(place.path)
    with place.reading() as audit:
        return (
            f"{place.where} has {counted(loads.totals(audit)[0], 'file')}"
            if audit
            else f"{place.where} will be created"
        )


def _watched(pipeline: Pipeline, dir: PathLike | None) -> str:
    folder = pipeline.watched_directory(dir)
    found, _, others = watched(folder, cast(Format, pipeline.definition.source))
    return f"{shown(folder)} has {counted(len(found), 'matching file')}" + (
        f" and {len(others):,} more" if others else ""
    )


def _destination(pipeline: Pipeline, place: DestinationSpec, url: str | None) -> str:
    if file := place.options.file(pipeline.root):
        check_writable(file)
    if not place.options.exists(pipeline.root):
        return f"{place.where} will be created"
    with pipeline.audit_location(url).reading() as audit, opened([place], pipeline.root) as [(_, destination)]:
        check_against_audit(pipeline, audit, place, destination.markers())
        refuse_differences(pipeline, place, destination)
        for table in place.tables:
            destination.check_rights(table, to_retract=False)
    return f"{place.where} fits the pipeline"


def _aspects(pipeline: Pipeline) -> str:
    with closing(AspectRunner(pipeline, print)) as aspects:
        aspects.open()
    return "their variables and libraries are there; no service was called"
