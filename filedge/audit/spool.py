"""A durable copy of a commit's rows, kept with the Audit DB while only some destinations may have them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from filedge.audit.database.sqlite import Sqlite
from filedge.audit.store import Audit
from filedge.errors import SurroundingsError, environment_errors
from filedge.libraries import pa
from filedge.rows.ipc import packed, unpacked
from filedge.workspace.files import make_folder, shown, sync


class SpoolLost(SurroundingsError):
    """An unfinished commit cannot be finished from it."""


class Spool:
    """In a table, written inside the commit's transaction, so that the next run may be on another machine."""

    def __init__(self, audit: Audit, commit_id: str) -> None:
        self.audit, self.name, self.parts = audit, commit_id, 0

    def write(self, source: str, rows: pa.Table) -> None:
        self._add(packed(rows, source))

    def read(self, expected: int) -> Iterator[tuple[str, pa.Table]]:
        """Each batch after its item, or the step that asserted it."""
        if not expected:
            return
        try:
            for content in self._parts():
                rows, source = unpacked(content)
                expected -= len(rows)
                yield source, rows
        except (OSError, MemoryError, pa.ArrowException) as error:
            raise SpoolLost("the copy of its rows cannot be read") from error
        if expected:
            raise SpoolLost("the copy of its rows is cut short")

    def _add(self, content: pa.Buffer) -> None:
        self.audit.query("INSERT INTO spool VALUES (?, ?, ?)", self.name, self.parts, bytes(content))
        self.parts += 1

    def _parts(self) -> Iterator[bytes]:
        while rows := self.audit.query("SELECT content FROM spool WHERE name = ? AND part = ?", self.name, self.parts):
            self.parts += 1
            yield rows[0][0]
        self.parts = 0

    def seal(self) -> None: ...

    def discard(self) -> None:
        """With any that an earlier commit left."""
        with suppress(SurroundingsError):
            self.audit.query("DELETE FROM spool WHERE name NOT IN (SELECT id FROM commits WHERE state = 'intended')")


class FileSpool(Spool):
    """Beside a SQLite file, which would never shrink again. A pipeline has one such commit under way at most."""

    def __init__(self, audit: Audit, commit_id: str, folder: Path) -> None:
        super().__init__(audit, commit_id)
        self.path, self.file = folder / commit_id, list[IO[bytes]]()

    def _add(self, content: pa.Buffer) -> None:
        with environment_errors(shown(self.path.parent)):
            if not self.file:
                make_folder(self.path.parent)
                self.file.append(self.path.open("wb"))
            self.file[0].writelines([len(content).to_bytes(8), content])

    def _parts(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while size := file.read(8):
                yield file.read(int.from_bytes(size))

    def seal(self) -> None:
        with environment_errors(shown(self.path.parent)):
            for file in self.file:
                file.close()
                sync(self.path)
                sync(self.path.parent)

    def discard(self) -> None:
        for file in self.file:
            with suppress(OSError):
                file.close()
        shutil.rmtree(self.path.parent, ignore_errors=True)


def spool_of(audit: Audit, commit_id: str) -> Spool:
    if isinstance(audit.database, Sqlite):
        return FileSpool(audit, commit_id, Path(f"{audit.database.path.resolve()}.spool"))
    return Spool(audit, commit_id)
