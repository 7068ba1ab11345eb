"""A command as it goes, on standard error: a line for each file, and on a terminal a progress bar."""

from __future__ import annotations

import sys
import time
from typing import Any

from msgspec import to_builtins

import filedge
from filedge.cli.output import complain, log, logs_json, warn
from filedge.cli.summary import headline, summarise
from filedge.errors import counted, literal
from filedge.results import FailedFile, FailureState, LoadedFile, PipelineError, Report
from filedge.review.wording import remarks

BAR_AFTER_SECONDS = 0.25  # a shorter run is over before a bar could be read


def _is_held(failure: FailedFile) -> bool:
    return failure.state is FailureState.HELD


class Log(filedge.Listener):
    def __init__(self, *, summarises: bool, notices: bool) -> None:
        """`summarises`: each run's summary goes to standard output."""
        self.summarises, self.notices, self.as_json = summarises, notices, logs_json()
        self.reports: list[Report] = []
        self.bar: Any = None

    def close(self) -> None:
        if self.bar:
            self.bar.stop()

    def started(self, pipeline: filedge.Pipeline) -> None:
        self.pipeline, self.since, self.failures = pipeline, time.monotonic(), list[FailedFile]()

    def _tell(self, level: str, event: str, text: str, **facts: Any) -> None:
        self.close()
        if self.as_json:
            log(level, event, text, pipeline=self.pipeline.id, **to_builtins(facts))
        else:
            warn(text)

    def notice(self, text: str) -> None:
        if self.notices:
            self._tell("warning", "notice", text)

    def committed(self, file: LoadedFile) -> None:
        shows_new_columns = self.pipeline.definition.source.on_new_columns != "ignore"
        said = "; ".join([counted(file.rows.delivered, "row"), *remarks(file, new_columns=shows_new_columns)])
        text = f"{literal(file.name)}: {said}"
        self._tell("info", "committed", text, file=file.name, file_hash=file.file_hash, rows=file.rows)

    def failed(self, failure: FailedFile) -> None:
        self.failures.append(failure)
        text = f"{literal(failure.name)} {'is held' if _is_held(failure) else 'failed'}, and changed no destination:"
        self._tell(
            "error",
            "held" if _is_held(failure) else "failed",
            f"{text}\n{failure.reason}",
            file=failure.name,
            file_hash=failure.file_hash,
        )

    def skipped(self, pipeline: PipelineError) -> None:
        complain(pipeline.error, pipeline=pipeline.pipeline)

    def finished(self, report: Report) -> None:
        self.close()
        self.reports.append(report)
        if self.summarises and not self.as_json and (report.committed or not report.error):
            summarise(report, self.pipeline.naming)
        if report.error:
            complain(report.error, pipeline=report.pipeline)
        else:
            self._recall_failures(report)
        if self.as_json:
            facts = {"files": report.files, "rows": report.rows, "steps": report.steps}
            level = "error" if report.exit_code else "info"
            self._tell(level, "finished", headline(report), exit_code=report.exit_code, **facts)

    def _recall_failures(self, report: Report) -> None:
        for failure in (each for each in report.unresolved if each not in self.failures):
            what = "was held" if _is_held(failure) else "failed"
            text = f"{failure.name} {what} on {failure.at:%Y-%m-%d}, and is unresolved:\n{failure.reason}"
            self._tell("error", "unresolved", text, file=failure.name, file_hash=failure.file_hash)
        if not (report.dry_run or all(map(_is_held, report.unresolved))):
            self.notice(
                "A failed file is cleared by its correction, or tried again when the pipeline changes. "
                "To give it up: "
                f"filedge requeue {self.pipeline.naming} --dismiss --reason TEXT FILE"
            )

    def progress(self, done: int, total: int, name: str) -> None:
        if self.as_json or not sys.stderr.isatty() or time.monotonic() - self.since < BAR_AFTER_SECONDS:
            return
        if self.bar is None:
            from rich import progress
            from rich.console import Console

            self.bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.DownloadColumn(),
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.task = self.bar.add_task("")
        self.bar.update(self.task, completed=done, total=total, description=literal(name)[:40])
        self.bar.start()
