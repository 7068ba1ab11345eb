"""A run as it goes, on standard error: a line for each file, and on a terminal a progress bar."""

from __future__ import annotations

import sys
import time
from typing import Any

from filedge.audit.records import Failure, Load
from filedge.cli.output import remarks, warn
from filedge.engine.report import Listener
from filedge.errors import counted, literal

BAR_AFTER_SECONDS = 0.25  # a shorter run is over before a bar could be read


class Log(Listener):
    def __init__(self, shows_new_columns: bool) -> None:
        self.shows_new_columns = shows_new_columns
        self.failures: list[Failure] = []
        self.bar: Any = None
        self.started = time.monotonic()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self._hide()

    def _hide(self) -> None:
        if self.bar:
            self.bar.stop()

    def notice(self, text: str) -> None:
        self._hide()
        warn(text)

    def committed(self, load: Load) -> None:
        said = [counted(load.counts.delivered, "row"), *remarks(load, new_columns=self.shows_new_columns)]
        self.notice(f"{literal(load.name)}: {'; '.join(said)}")

    def failed(self, failure: Failure) -> None:
        self.failures.append(failure)
        self.notice(f"{literal(failure.name)} failed, and none of it was delivered:\n{failure.reason}")

    def progress(self, done: int, total: int, name: str) -> None:
        if not sys.stderr.isatty() or time.monotonic() - self.started < BAR_AFTER_SECONDS:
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
