"""Reading the audit. These take no lock, so they work during a run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from filedge.api.opening import audit_if_any, existing_audit, names
from filedge.api.workspace import for_each_pipeline
from filedge.audit import loads, public
from filedge.audit.intake import arrivals
from filedge.engine.loading.report import Listener
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, quoted, suggestion
from filedge.results.audit import ExportedSite, History, Lineage, Original, Status, WorkspaceStatus
from filedge.review import lineage as tracing
from filedge.review.audit_site import write_site
from filedge.review.status import status_of
from filedge.workspace.files import given, resolve, shown


def status(pipeline: Pipeline, *, audit_db_url: str | None = None, listener: Listener | None = None) -> Status:
    """What has been delivered, the latest files, the unresolved failures, and whether a file is overdue."""
    with audit_if_any(pipeline, audit_db_url, listener) as audit:
        return status_of(pipeline, audit)


def status_all(workspace: PathLike | None = None, *, listener: Listener | None = None) -> WorkspaceStatus:
    """The status of every registered pipeline. An error in one stands in its place."""
    return WorkspaceStatus(for_each_pipeline(workspace, status, listener))


def history(
    pipeline: Pipeline,
    file: PathLike | None = None,
    *,
    limit: int = 50,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> History:
    """The latest events: of the pipeline, or of the files of one name or hash."""
    if limit < 1:
        raise UsageError("the limit must be at least 1")
    name = names(file)[0] if file else None
    with audit_if_any(pipeline, audit_db_url, listener) as audit:
        hashes = loads.ever_named(audit, name) if audit and name else None
        if name and not hashes:
            advice = suggestion(name, arrivals.recent_names(audit) if audit else ())
            raise UsageError(f"the audit has no file {quoted(name)}", advice=advice)
        if audit is None:
            return History([])
        events = audit.latest_events(limit, hashes)
        loaded = loads.by_id(audit, {each.file_hash or "" for each in events})
        loaded_as = {hash: each.load.name for hash, each in loaded.items()}
        return History([public.event(each, loaded_as.get(each.file_hash or "")) for each in events])


def lineage(
    pipeline: Pipeline,
    file: PathLike | None = None,
    *,
    line: int | None = None,
    row: Mapping[str, object] | None = None,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> Lineage:
    """Trace a `file`, one `line` of it, or the delivered rows that have the values in `row`."""
    if bool(file) == bool(row) or (row and line):
        raise UsageError("Name a file, or else pass --row COLUMN=VALUE")
    if row and any(each is None for each in row.values()):
        raise UsageError("rows cannot be searched for a null", advice="Give another column's value.")
    if line is not None and line < 1:
        raise UsageError("lines count from 1")
    with existing_audit(pipeline, audit_db_url, listener) as audit:
        if file:
            return Lineage(list(tracing.trace_file(pipeline, audit, names(file)[0], line)))
        return Lineage(
            list(tracing.trace_rows(pipeline, audit, {name: str(each) for name, each in (row or {}).items()}))
        )


def original(
    pipeline: Pipeline,
    file: PathLike,
    out: PathLike,
    *,
    dir: PathLike | None = None,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> Original:
    """Write a file's bytes as they were received to the new file `out`, or into that folder. Its hash is checked."""
    # These are late, since the other commands here need none of them.
    from filedge.engine.operations.original import write_original
    from filedge.engine.versions.originals import Originals
    from filedge.sources.archive import Archive

    with existing_audit(pipeline, audit_db_url, listener) as audit:
        archive = Archive(audit, replace(pipeline.archive_location(audit_db_url), is_written=False))
        return write_original(Originals(pipeline, archive, dir), names(file)[0], Path(out))


def export_audit(
    pipeline: Pipeline,
    out: PathLike | None = None,
    *,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
) -> ExportedSite:
    """Write a site for an auditor into the folder `out`, or else the registry's."""
    if out is not None:
        folder = given(out)
    elif pipeline.entry:
        folder = resolve(pipeline.root, pipeline.entry.audit_export)
    else:
        raise UsageError("no registry names a folder for this pipeline's audit export", advice="Pass --out DIR.")
    with existing_audit(pipeline, audit_db_url, listener) as audit:
        page = write_site(pipeline.id, audit, folder)
    return ExportedSite(str(page), shown(page))
