"""A workspace with one pipeline, `t`, that delivers through the exporter under test."""

from __future__ import annotations

import datetime as dt
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, cast

import filedge
from filedge.definition.yaml.writing import written
from filedge.engine.delivery.destinations import destination_specs, opened
from filedge.plugins import KINDS, Exporter
from filedge.testing.crash import DIED
from filedge.workspace.registry import REGISTRY, Entry

Delivered = Callable[[], Sequence[Mapping[str, Any]]]


def _text(value: object) -> str | None:
    if isinstance(value, dt.date):
        return value.isoformat()
    return None if value is None else format(value, "f") if isinstance(value, Decimal) else str(value)


class Workspace:
    def __init__(self, root: Path, kind: str, options: Mapping[str, Any], delivered: Delivered) -> None:
        self.root, self.kind, self.options, self.delivered = root, kind, options, delivered
        self.exporter, self.entry = f"{kind}.t", Entry.usual("t")
        self.audit_db = root / "state" / "t" / "audit.db"
        for folder in (self.entry.folder, self.entry.watched_directory):
            (root / folder).mkdir(parents=True, exist_ok=True)
        (root / REGISTRY).write_text(written({"version": 1, "pipelines": [self.entry.model_dump()]}), "utf-8")

    def can(self, ability: type) -> bool:
        return issubclass(cast(type[Exporter], KINDS.exporters[self.kind]).destination, ability)

    def define(
        self, columns: Mapping[str, Any], *, table: str = "t", options: Mapping[str, Any] | None = None, **sections: Any
    ) -> filedge.Pipeline:
        """`options` are the exporter's, besides those that it was given."""
        exporters = {**sections.pop("exporters", {}), self.exporter: {**self.options, **(options or {})}}
        items = {"t": {"dest_table": table, "columns": dict(columns)}}
        data = {"version": 1, "source": {"format": "csv"}, "items": items, **sections, "exporters": exporters}
        self.entry.config(self.root).write_text(written(data), "utf-8")
        self.pipeline = filedge.load(workspace=self.root)
        return self.pipeline

    def land(self, name: str, text: str) -> None:
        """A file that has been at rest for a while."""
        path = self.root / self.entry.watched_directory / name
        path.write_bytes(text.encode())
        os.utime(path, (time.time() - 3600,) * 2)

    def load(self, name: str, text: str) -> filedge.Report:
        self.land(name, text)
        return filedge.run(self.pipeline)

    def crash(self, moment: int) -> bool:
        """Whether a run died at that moment of its commit. If not, it had fewer."""
        command = [sys.executable, "-m", "filedge.testing.crash", self.kind, str(moment)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        if done.returncode not in (0, DIED):
            raise AssertionError(done.stderr)
        return done.returncode == DIED

    def column(self, name: str) -> list[str | None]:
        """As it is delivered, in plain text."""
        return [_text(row.get(name)) for row in self.delivered()]

    def markers(self) -> list[tuple[str, str]]:
        """Each one's file name and state, as the destination gives them."""
        with opened(destination_specs(self.pipeline), self.root) as [(_, destination)]:
            return sorted((each.file_name, each.state) for each in destination.markers())

    def keys(self) -> list[int]:
        return sorted(int(str(each)) for each in self.column("k"))
