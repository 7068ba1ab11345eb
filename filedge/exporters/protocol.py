"""What a kind of exporter provides: a destination that stages rows, then commits them together with markers."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from filedge.definition.items import Column, Columns
from filedge.definition.options import ExporterOptions
from filedge.errors import SurroundingsError
from filedge.libraries import Array, Mask, pa

MARKER_VERSION = 1
HASH = "_source_file_hash"


def provenance() -> Columns:
    return {
        HASH: Column(type="string"),
        "_source_row": Column(type="integer"),
        "_ingested_at": Column(type="timestamp"),
    }


class Table(Struct, frozen=True):
    id: str  # its exporter's
    item: str
    name: str
    columns: Columns  # with provenance
    options: Exporter


class Marker(Struct, frozen=True, dict=True):
    """The proof, kept at a destination, that one item of one file was committed there."""

    version: int
    pipeline: str
    item: str
    file_hash: str
    table_name: str
    audit_id: str
    commit_id: str
    file_name: str
    definition_id: str
    row_count: int
    loaded_at: str
    mode: str
    state: str  # delivered; or superseded or undone, once its rows have been taken out
    detail: str = ""  # JSON: the audit's record of the file, from which a lost Audit DB is rebuilt

    @cached_property
    def record(self) -> Mapping[str, Any]:
        return dict(json.loads(self.detail))

    @property
    def age(self) -> int:
        """Commits' times can be equal, but the audit's chain grows with each."""
        return int(self.record["head"][0])


class Commit(Struct, frozen=True):
    id: str
    pipeline: str
    at: dt.datetime


class Destination:
    """One database, folder or stream, with the tables that a pipeline delivers to it.

    A commit is `begin`, any number of `retract`s and `write`s, `flush`, `stage`, and then `commit` or `abort`. Nothing
    is visible before `commit`, which is durable. On a cluster several are under way at once as far as `flush`, each
    on a destination of its own. One destination's calls come one at a time, though not all from one thread.
    """

    def recover(self, pipeline: str, commit: str | None = None) -> None:
        """Finish or clear away what a killed run of this pipeline left half done, or one commit of it."""

    def markers(self, *, detailed: bool = False) -> list[Marker]:
        """Those of its tables, whichever pipeline wrote them."""
        raise NotImplementedError

    def type_of(self, column: Column) -> str:
        """In the destination's own words."""
        return column.described

    def columns(self, table: Table) -> Mapping[str, str]:
        """The columns that are there, with their types. None at all if there is no such table yet."""
        return {}

    def check_rights(self, table: Table, *, to_retract: bool) -> None:
        """Raise if it can be told that a commit would be refused."""

    def is_there(self, table: Table) -> bool:
        return bool(self.columns(table))

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        """They are null in the rows that are there."""
        raise NotImplementedError

    def read(self, table: Table, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns of all its rows, typed or as plain text."""
        raise NotImplementedError

    def search(self, table: Table, names: Sequence[str], values: Mapping[str, str | int]) -> Iterator[pa.Table]:
        """Like `read`, but it may leave out rows that do not have these values."""
        return self.read(table, names)

    def begin(self, commit: Commit) -> None:
        raise NotImplementedError

    def retract(self, table: Table, states: Mapping[str, str]) -> None:
        """Take out these files' rows, and give their markers these states. The marker of one that is `reloaded` goes.

        It comes before any `write` of the same files.
        """
        raise NotImplementedError

    def empty(self, table: Table) -> None:
        """Of a table that `replaces`, before any `write`: `stage` will keep none of the rows that are there."""

    def write(self, table: Table, rows: pa.Table) -> None:
        """`rows` has the table's columns in order. `_source_file_hash` is dictionary-encoded."""
        raise NotImplementedError

    def flush(self) -> None:
        """Finish the work that does not depend on earlier commits."""

    def stage(self, markers: Sequence[Marker], current: Collection[str] | None) -> None:
        """Finish all that can fail. A table that `replaces` keeps the rows of the `current` files alone."""
        raise NotImplementedError

    def commit(self) -> None:
        raise NotImplementedError

    def interrupt(self) -> None:
        """Have the call that is under way, on another thread, give up soon. `abort` follows."""

    def abort(self) -> None:
        raise NotImplementedError

    def close(self) -> None: ...


class Exporter(ExporterOptions):
    # If not, rows appear one by one during `commit`. A commit that is intended is then always finished: it is
    # repeated under its id, and must leave out what is there already.
    atomic: ClassVar[bool] = True
    readable: ClassVar[bool] = True
    libraries: ClassVar[Sequence[str]] = ()  # modules that a run imports while it hashes the files

    def open(self, root: Path, tables: Sequence[Table]) -> Destination:
        """Creates the destination if it is not there. Its errors, and its methods', are SurroundingsErrors."""
        raise NotImplementedError

    def file(self, root: Path) -> Path | None:
        """Its file or folder, if it is one."""
        return None

    def is_shared(self, root: Path) -> bool:
        """Whether several machines can stage commits there at once."""
        return True

    def exists(self, root: Path) -> bool:
        """Whether it is there to be opened, so that a look need not create it."""
        return (path := self.file(root)) is None or path.exists()

    def refusals(self, columns: Mapping[str, Array]) -> Iterator[tuple[Mask, str]]:
        """The rows that it cannot take, and why. Each fails its file."""
        yield from ()

    @property
    def needs_order(self) -> bool:
        """Whether rows that come late would overwrite newer ones."""
        return False

    @property
    def refuses_empty(self) -> bool:
        return False


def readable(markers: list[Marker], where: str) -> list[Marker]:
    if any(marker.version > MARKER_VERSION for marker in markers):
        raise SurroundingsError(f"{where} was loaded by a later release of Filedge", advice="Upgrade this one.")
    return markers
