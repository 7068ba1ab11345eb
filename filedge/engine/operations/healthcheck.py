"""Whether a pipeline's environment is usable. It creates nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from filedge.audit import commits, dependencies, loads, remerges
from filedge.engine.delivery.destinations import DestinationSpec, destination_specs, opened
from filedge.engine.delivery.markers import check_against_audit
from filedge.engine.delivery.schema_check import refuse_differences
from filedge.engine.graph.aspect_runner import AspectRunner
from filedge.engine.loading.landed import selection_in
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import FiledgeError, SurroundingsError, counted
from filedge.results.checks import HealthCheck
from filedge.scripts.process import interpreter
from filedge.sources.listing import watched
from filedge.steps.script import Script
from filedge.workspace.files import check_writable, given, shown


def healthcheck(
    pipeline: Pipeline, dir: PathLike | None = None, audit_db_url: str | None = None
) -> Iterator[HealthCheck]:
    yield _check("Audit DB", partial(_audit, pipeline, audit_db_url))
    if pipeline.entry or dir is not None:
        yield _check("watched directory", partial(_watched, pipeline, dir))
    if pipeline.definition.source.archive:
        yield _check("archive", partial(_archive, pipeline, audit_db_url))
    for spec in destination_specs(pipeline):
        yield _check(", ".join(spec.ids), partial(_destination, pipeline, spec, audit_db_url))
    if pipeline.definition.aspects:
        yield _check("aspects", partial(_aspects, pipeline))
    options = (each for step in pipeline.definition.steps.values() for each in (step.options, *step.options.inner()))
    for program in sorted({each.program for each in options if isinstance(each, Script)}):
        yield _check(Path(program).name, partial(interpreter, program))


def _check(name: str, examine: Callable[[], str]) -> HealthCheck:
    try:
        return HealthCheck(name, True, examine(), 0)
    except FiledgeError as error:
        return HealthCheck(name, False, str(error), error.exit_code)


def _audit(pipeline: Pipeline, url: str | None) -> str:
    location = pipeline.audit_location(url)
    location.check_folder()
    if location.path:
        check_writable(location.path)
    with location.reading() as audit:
        if not audit:
            return f"{location.where} will be created"
        text = f"{location.where} has {counted(loads.totals(audit)[0], 'file')}"
        if intent := commits.unfinished(audit):
            text += f". A commit of {counted(len(intent.loads), 'file')} is unfinished: a run deals with it"
        elif dependencies.count_pending(audit) or remerges.owed(audit):
            text += ". The tables are not up to date: `filedge run` sees to that, or names the file that prevents it"
        return text


def _archive(pipeline: Pipeline, url: str | None) -> str:
    location = pipeline.archive_location(url)
    try:
        check_writable(folder := given(location.folder))
    except SurroundingsError as error:
        if location.folder != location.default or pipeline.audit_location(url).path:
            raise
        return f"no original is kept, since {error.cause}"
    return f"{shown(folder)} can be written"


def _watched(pipeline: Pipeline, dir: PathLike | None) -> str:
    folder = str(pipeline.watched_directory(dir))
    found, others = watched(folder, selection := selection_in(pipeline, folder)), selection.other_files
    return f"{shown(folder)} has {counted(len(found), 'matching file')}" + (
        f" and {len(others):,} more" if others else ""
    )


def _destination(pipeline: Pipeline, spec: DestinationSpec, url: str | None) -> str:
    if file := spec.options.file(pipeline.root):
        check_writable(file)
    if not spec.options.exists(pipeline.root):
        return f"{spec.where} will be created"
    with pipeline.audit_location(url).reading() as audit, opened([spec], pipeline.root) as [(_, destination)]:
        check_against_audit(pipeline, audit, spec, destination.markers())
        refuse_differences(pipeline, spec, destination)
        for table in spec.tables:
            destination.check_rights(table, to_retract=False)
    return f"{spec.where} fits the pipeline"


def _aspects(pipeline: Pipeline) -> str:
    with closing(AspectRunner(pipeline, print)) as aspects:
        aspects.open()
    return "their variables and libraries are there; no service was called"
