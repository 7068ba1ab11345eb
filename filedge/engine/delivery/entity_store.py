"""The entity store. To a run it is one more destination, so assertions commit and recover as rows do."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from filedge.audit.database.connection import is_postgres
from filedge.audit.database.sqlite import sqlite_path
from filedge.definition.items import Column
from filedge.exporters.postgres import Server
from filedge.exporters.protocol import Exporter, Table, provenance
from filedge.exporters.sql.base import Database
from filedge.exporters.sqlite import Sqlite
from filedge.steps.protocol import Assertions
from filedge.workspace.placeholders import required

EMBEDDED = "state/entities.db"
TABLE_PREFIX = "assertions_"


class Store(Exporter):
    destination: ClassVar = Database

    placeholder: str | None = None

    def _url(self, root: Path) -> str:
        return required(self.placeholder, root) if self.placeholder else f"sqlite:///{EMBEDDED}"

    def location(self, root: Path) -> str:
        return self.placeholder or str(root / EMBEDDED)

    def is_shared(self, root: Path) -> bool:
        return self.file(root) is None

    def file(self, root: Path) -> Path | None:
        url = self._url(root)
        return None if is_postgres(url) else sqlite_path(url, root, self.location(root))

    def open(self, root: Path, tables: Sequence[Table]) -> Database:
        url, where = self._url(root), self.placeholder or EMBEDDED
        if is_postgres(url):
            return Server(url, where, tables)
        return Sqlite(path=str(sqlite_path(url, root, where))).open(root, tables)


def table_of(pipeline: str, step: str, store: Store) -> Table:
    """Each step of each pipeline has a table of its own, so that taking out a file's rows touches no other's."""
    name = TABLE_PREFIX + hashlib.sha256(f"{pipeline}\0{step}".encode()).hexdigest()[:16]
    return Table(step, step, name, {**dict.fromkeys(Assertions.FIELDS, Column()), **provenance()}, store)
