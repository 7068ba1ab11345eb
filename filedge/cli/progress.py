"""A run as it goes, on standard error: a line for each file, and on a terminal a progress bar."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from filedge.audit.records import Failure, Load
from filedge.cli.output import log, logs_json, warn
from filedge.engine.loading.report import Listener
from filedge.errors import counted, literal
from filedge.review.wording import remarks

if TYPE_CHECKING:
    from filedge.engine.pipeline import Pipeline

BAR_AFTER_SECONDS = 0.25  # a shorter run is over before a bar could be read


class Log(Listener):
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.as_json = pipeline.id, logs_json()
        self.shows_new_columns = pipeline.definition.source.on_new_columns != "ignore"
        self.failures: list[Failure] = []
        self.bar: Any = None
        self.started = time.monotonic()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        if self.bar:
            self.bar.stop()

    def tell(self, level: str, event: str, text: str, **facts: Any) -> None:
        self.__exit__()
        if self.as_json:
            log(level, event, text, pipeline=self.pipeline, **facts)
        else:
            warn(text)

    def notice(self, text: str) -> None:
        self.tell("warning", "notice", text)

    def committed(self, load: Load) -> None:
        said = [counted(load.counts.delivered, "row"), *remarks(load, new_columns=self.shows_new_columns)]
        facts = {"file": load.name, "file_hash": load.file_hash, "rows": asdict(load.counts)}
        self.tell("info", "committed", f"{literal(load.name)}: {'; '.join(said)}", **facts)

    def failed(self, failure: Failure) -> None:
        self.failures.append(failure)
        text = f"{literal(failure.name)} failed, and changed no destination:\n{failure.reason}"
        self.tell("error", "failed", text, file=failure.name, file_hash=failure.file_hash)

    def progress(self, done: int, total: int, name: str) -> None:
        if self.as_json or not sys.stderr.isatty() or time.monotonic() - self.started < BAR_AFTER_SECONDS:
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
