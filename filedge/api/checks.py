"""Checking a file, a pipeline's environment, or what has been delivered. These change nothing."""

from __future__ import annotations

from msgspec.structs import asdict

from filedge.audit.public import loaded_file
from filedge.cancellation import CancelToken
from filedge.definition.items import Columns
from filedge.engine.checks.validate_file import validate_file
from filedge.engine.loading.mode import Mode, Purpose
from filedge.engine.loading.session import Session
from filedge.engine.operations import healthcheck as health
from filedge.engine.operations import verify as verifying
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError, quoted, suggestion
from filedge.libraries import pa
from filedge.results.audit import Verification
from filedge.results.checks import Health, Preview, PreviewedItem, RowFault, Validation
from filedge.results.errors import ErrorReport
from filedge.rows.arrays import as_text, whole


def validate(pipeline: Pipeline, file: PathLike, *, cancel: CancelToken | None = None) -> Validation:
    """Every fault of a file, by line, column and value. A file that has faults does not raise."""
    found = validate_file(pipeline.definition, file, root=pipeline.source_root, every_rejection=True, cancel=cancel)
    return Validation(
        **asdict(loaded_file(found.load)),
        valid=not (found.errors or found.rejections),
        loads=not found.errors,
        errors=[ErrorReport.of(each) for each in found.errors],
        file_faults=[str(each) for each in found.file_errors],
        faults=[RowFault(e.line, e.item, e.step, e.column, e.value, e.reason) for e in found.rejections],
    )


def _previewed(columns: Columns, rows: pa.Table) -> PreviewedItem:
    text = list(zip(*(as_text(whole(rows[name])).to_pylist() for name in columns), strict=True))
    return PreviewedItem({name: column.type for name, column in columns.items()}, rows, text)


def preview(
    pipeline: Pipeline, file: PathLike, *, rows: int = 10, item: str | None = None, cancel: CancelToken | None = None
) -> Preview:
    """A file's first rows as they would be delivered. It raises DataError if a run would fail the file."""
    definition = pipeline.definition
    if item is not None and item not in definition.items:
        raise UsageError(f"there is no item {quoted(item)}", advice=suggestion(item, definition.items))
    if rows < 0:
        raise UsageError("the number of rows cannot be negative")
    found = validate_file(definition, file, root=pipeline.source_root, rows=rows, cancel=cancel)
    if found.errors:
        first, *others = found.errors
        raise first.followed_by(map(str, others))
    shown = {name: own for name, own in found.rows.items() if item in (None, name)}
    return Preview(
        loaded_file(found.load), {name: _previewed(definition.delivered[name], shown[name]) for name in shown}
    )


def healthcheck(
    pipeline: Pipeline,
    *,
    dir: PathLike | None = None,
    audit_db_url: str | None = None,
    cancel: CancelToken | None = None,
) -> Health:
    """Whether the Audit DB, the watched directory, the destinations and the interpreters are usable."""
    checks = []
    for check in health.healthcheck(pipeline, dir, audit_db_url):
        checks.append(check)
        if cancel:
            cancel.check()
    return Health(all(check.ok for check in checks), checks)


def verify(pipeline: Pipeline, *, audit_db_url: str | None = None, cancel: CancelToken | None = None) -> Verification:
    """Check the audit's hash chain, and each file's row count and decimal sums at every destination."""
    with Session(pipeline, Mode(Purpose.VERIFY), audit_db_url, cancel=cancel) as session:
        return verifying.verify(session)
