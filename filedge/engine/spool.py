"""A durable copy of a commit's rows, kept while only some of several destinations may have them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from filedge.errors import SurroundingsError, surroundings
from filedge.rows.libraries import pa
from filedge.workspace.files import shown, sync


class Spool:
    """An Arrow stream for each item. A pipeline has one commit under way at most, so one folder serves all."""

    def __init__(self, folder: Path, commit_id: str, items: list[str]) -> None:
        self.folder = folder
        self.paths = {item: folder / f"{commit_id}.{at}.arrows" for at, item in enumerate(sorted(items))}
        self.writers: dict[str, tuple[Any, Any]] = {}

    def write(self, item: str, rows: pa.Table) -> None:
        with surroundings(shown(self.folder)):
            if item not in self.writers:
                self.folder.mkdir(exist_ok=True)
                file = pa.OSFile(str(self.paths[item]), "wb")
                self.writers[item] = (file, pa.ipc.new_stream(file, rows.schema))
            self.writers[item][1].write_table(rows)

    def seal(self) -> None:
        with surroundings(shown(self.folder)):
            for item, (file, writer) in self.writers.items():
                writer.close()
                file.close()
                sync(self.paths[item])
            if self.writers:
                sync(self.folder)
                sync(self.folder.parent)

    def read(self, item: str, expected: int) -> Iterator[pa.Table]:
        with surroundings(shown(self.paths[item]), pa.ArrowException):
            if expected:
                with pa.OSFile(str(self.paths[item])) as file:
                    for batch in pa.ipc.open_stream(file):
                        expected -= len(batch)
                        yield pa.Table.from_batches([batch])
        if expected:
            raise SurroundingsError(f"{shown(self.paths[item])} is cut short, and an unfinished commit needs it whole.")

    def discard(self) -> None:
        for file, _ in self.writers.values():
            with suppress(OSError):
                file.close()
        shutil.rmtree(self.folder, ignore_errors=True)
