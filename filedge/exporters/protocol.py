"""What a kind of exporter provides: a destination that stages rows, then commits them together with markers."""

from __future__ import annotations

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from filedge.definition.items import Column, Columns
from filedge.definition.options import ExporterOptions
from filedge.errors import SurroundingsError, UsageError

MARKER_VERSION = 1


def provenance() -> Columns:
    return {
        "_source_file_hash": Column(type="string"),
        "_source_row": Column(type="integer"),
        "_ingested_at": Column(type="timestamp"),
    }


@dataclass(frozen=True)
class Table:
    item: str
    name: str
    columns: Columns  # with provenance


@dataclass(frozen=True)
class Marker:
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


@dataclass(frozen=True)
class Commit:
    id: str
    pipeline: str
    at: dt.datetime


class Destination(Protocol):
    """One database or folder, with the tables that a pipeline delivers to it.

    A commit is `begin`, any number of `write`s, `stage`, and then `commit` or `abort`. Nothing is visible before
    `commit`, which is atomic and durable. The calls come one at a time, though not all from one thread.
    """

    def markers(self) -> list[Marker]:
        """Those of its tables, whichever pipeline wrote them."""

    def check(self) -> None:
        """Raise if a table is there and its columns differ."""

    def begin(self, commit: Commit) -> None: ...

    def write(self, table: Table, rows: Any) -> None:
        """`rows` is an Arrow table with the table's columns in order. `_source_file_hash` is dictionary-encoded."""

    def stage(self, markers: Sequence[Marker], retracted: Collection[str]) -> None:
        """Finish all that can fail. The commit also takes out the rows and markers of the `retracted` hashes."""

    def commit(self) -> None: ...

    def abort(self) -> None: ...

    def close(self) -> None: ...


class Exporter(ExporterOptions):
    def open(self, root: Path, tables: Sequence[Table]) -> Destination:
        """Creates the destination if it is not there. Its errors, and its methods', are SurroundingsErrors."""
        raise NotImplementedError

    def exists(self, root: Path) -> bool:
        """Whether it is there to be opened, so that a look need not create it."""
        return Path(self.location(root)).exists()


def refuse_differences(where: str, table: Table, expected: Mapping[str, str], found: Mapping[str, str]) -> None:
    """Both mappings give a column's type in the destination's own words."""
    differences = [f"it lacks {name} ({type})" for name, type in expected.items() if name not in found]
    differences += [f"it has {name}, which the pipeline lacks" for name in found if name not in expected]
    differences += [
        f"{name} is {found[name]} there, and {type} in the pipeline"
        for name, type in expected.items()
        if found.get(name, type) != type
    ]
    if differences:
        raise UsageError(
            f"{where}: the columns of {table.name} differ from the pipeline's: {'; '.join(differences)}. "
            "Nothing was written. Alter the destination to match, or deliver to a new one."
        )


def readable(markers: list[Marker], where: str) -> list[Marker]:
    if any(marker.version > MARKER_VERSION for marker in markers):
        raise SurroundingsError(f"{where} was loaded by a later release of Filedge. Upgrade this one.")
    return markers
