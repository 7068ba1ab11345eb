"""Loading new files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from filedge.api.opening import paths
from filedge.api.workspace import for_each_pipeline
from filedge.cancellation import CancelToken
from filedge.engine.loading.mode import Mode, Purpose
from filedge.engine.loading.report import Listener
from filedge.engine.loading.session import Session
from filedge.engine.operations import run as operation
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import Cancelled, FiledgeError
from filedge.results.files import Counts
from filedge.results.runs import Report, RunTotals, WorkspaceReport

_NEXT = "The next run goes on from here."


def _run(
    session: Session, listener: Listener, files: Sequence[PathLike] | None, dir: PathLike | None, scheduler: str | None
) -> tuple[Report, BaseException | None]:
    """The report, and what has stopped the run."""
    listener.started(session.pipeline)
    stop: BaseException | None = None
    try:
        operation.run(session, files, dir, scheduler)
        report = session.journal.report()
    except KeyboardInterrupt as interrupt:
        report, stop = session.journal.report(Cancelled("Interrupted", advice=_NEXT)), interrupt
    except FiledgeError as error:
        stop = error.advising(_NEXT) if isinstance(error, Cancelled) else error
        report = session.journal.report(stop)
    listener.finished(report)
    return report, stop


def run(
    pipeline: Pipeline,
    files: PathLike | Iterable[PathLike] | None = None,
    *,
    dir: PathLike | None = None,
    dry_run: bool = False,
    targets: Sequence[str] = (),
    steps: Sequence[str] = (),
    scheduler: str | None = None,
    audit_db_url: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> Report:
    """Load `files`, or the watched directory if that is None. With `targets` or `steps` it is a dry run of those.

    A file that fails is in the report. Any other trouble raises.
    """
    if targets or steps:
        pipeline, dry_run = pipeline.narrowed(targets, steps), True
    session = Session(pipeline, Mode(Purpose.RUN, dry_run), audit_db_url, listener, cancel)
    report, stop = _run(session, listener or Listener(), None if files is None else paths(files), dir, scheduler)
    if stop:
        raise stop
    return report


def run_all(
    workspace: PathLike | None = None,
    *,
    dry_run: bool = False,
    scheduler: str | None = None,
    listener: Listener | None = None,
    cancel: CancelToken | None = None,
) -> WorkspaceReport:
    """Run every registered pipeline. An error in one is in its report, and stops no other."""

    def run_one(pipeline: Pipeline) -> Report:
        session = Session(pipeline, Mode(Purpose.RUN, dry_run), None, listener, cancel)
        report, stop = _run(session, listener or Listener(), None, None, scheduler)
        if isinstance(stop, KeyboardInterrupt | Cancelled):
            raise stop
        return report

    results = for_each_pipeline(workspace, run_one, listener)
    reports = [each for each in results if isinstance(each, Report)]
    files = [each.files for each in reports]
    totals = RunTotals(sum(f.committed for f in files), sum(f.failed for f in files), sum(f.skipped for f in files))
    return WorkspaceReport(totals, sum((each.rows for each in reports), Counts()), results)
