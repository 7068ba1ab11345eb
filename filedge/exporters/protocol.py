"""What a kind of exporter provides: a destination that stages rows, then commits them together with markers."""

from __future__ import annotations

import datetime as dt
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from filedge.definition.items import Column, Columns
from filedge.definition.options import ExporterOptions
from filedge.errors import SurroundingsError
from filedge.libraries import Array, Mask, np, pa, pc
from filedge.rows.arrays import as_text, whole

MARKER_VERSION = 1
HASH, INGESTED_AT = "_source_file_hash", "_ingested_at"


def provenance() -> Columns:
    return {
        HASH: Column(type="string"),
        "_source_row": Column(type="integer"),
        INGESTED_AT: Column(type="timestamp"),
    }


def deliveries_of(rows: pa.Table) -> Array:
    """Each row's delivery id, from its hash and its `_ingested_at`, which may be text.

    The microseconds of that time count the earlier deliveries of the same bytes.
    """
    hashes, at = as_text(whole(rows[HASH])), whole(rows[INGESTED_AT])
    if pa.types.is_timestamp(at.type):
        earlier = at.cast(pa.timestamp("us", at.type.tz), safe=False).cast(pa.int64()).fill_null(0).to_numpy() % 10**6
    else:
        times = as_text(at).fill_null("").dictionary_encode()
        fractions = (re.search(r"\.(\d{1,6})", each) for each in times.dictionary.to_pylist())
        earlier = np.array([int(each[1].ljust(6, "0")) if each else 0 for each in fractions])[times.indices.to_numpy()]
    if not earlier.any():
        return hashes
    return pc.if_else(earlier == 0, hashes, pc.binary_join_element_wise(hashes, as_text(pa.array(earlier + 1)), "-"))


class Table(Struct, frozen=True):
    id: str  # its exporter's
    item: str
    name: str
    columns: Columns  # with provenance
    options: Exporter


class MarkerState(StrEnum):
    DELIVERED = "delivered"
    # Its rows have been taken out:
    SUPERSEDED = "superseded"
    UNDONE = "undone"
    RELOADED = "reloaded"  # no marker stays in this state, since the file's new one takes its place


class Marker(Struct, frozen=True, dict=True):
    """The proof, kept at a destination, that one item of one file was committed there."""

    version: int
    pipeline: str
    item: str
    file_hash: str  # the delivery's id, which for the first delivery of some bytes is their hash
    table_name: str
    audit_id: str
    commit_id: str
    file_name: str
    definition_id: str
    row_count: int
    loaded_at: str
    mode: str
    state: str  # a MarkerState, as plain text since destinations store it and give it back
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


class Destination(ABC):
    """One database, folder or stream, with the tables that a pipeline delivers to it. Six methods are required.

    A commit is `begin`, any number of `write`s, `flush`, `stage`, and then `commit` or `abort`. Nothing is visible
    before `commit`, which is durable. On a cluster several are under way at once as far as `flush`, each on a
    destination of its own. One destination's calls come one at a time, though not all from one thread.

    Its errors are SurroundingsErrors. `Readable`, `Retractable`, `Replaceable` and `Migratable` add abilities.
    """

    @abstractmethod
    def markers(self, *, detailed: bool = False) -> list[Marker]:
        """All that are committed, whichever pipeline wrote them. Unless `detailed`, `detail` may be left out."""

    @abstractmethod
    def begin(self, commit: Commit) -> None:
        """Start a commit."""

    @abstractmethod
    def write(self, table: Table, rows: pa.Table) -> None:
        """`rows` has the table's columns in order. `_source_file_hash` is dictionary-encoded."""

    @abstractmethod
    def stage(self, markers: Sequence[Marker]) -> None:
        """Finish all that can fail. The markers are to be committed with the rows."""

    @abstractmethod
    def commit(self) -> None:
        """Make the staged rows and markers visible and durable, in one step that a crash cannot divide."""

    @abstractmethod
    def abort(self) -> None:
        """Forget what is not committed. This is called after `commit` too, and if `begin` has failed."""

    # The rest need no overriding where there is nothing to do.

    def recover(self, pipeline: str, commit: str | None = None) -> None:  # noqa: B027
        """Finish or clear away what a killed run of this pipeline left half done, or one commit of it."""

    def check_rights(self, table: Table, *, to_retract: bool) -> None:  # noqa: B027
        """Raise if it can be told that a commit would be refused."""

    def flush(self) -> None:  # noqa: B027
        """Finish the work that does not depend on earlier commits."""

    def interrupt(self) -> None:  # noqa: B027
        """Have the call that is under way, on another thread, give up soon. `abort` follows."""

    def close(self) -> None: ...  # noqa: B027


class Readable(Destination):
    """Its rows can be read back. `verify` then counts and sums them, and `lineage --row` finds them."""

    @abstractmethod
    def read(self, table: Table, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns of all its rows, typed or as plain text."""

    def search(self, table: Table, names: Sequence[str], values: Mapping[str, str | int]) -> Iterator[pa.Table]:
        """Like `read`, but it may leave out rows that do not have these values."""
        return self.read(table, names)


class Retractable(Destination):
    """A file's rows can be taken out again. `undo`, `reload` and `on_resend: supersede` need this."""

    @abstractmethod
    def retract(self, table: Table, states: Mapping[str, MarkerState]) -> None:
        """As part of a commit, take out the rows of these deliveries, and give this pipeline's markers of them these
        states. The marker of a file that is RELOADED is deleted. This comes before any `write` of the same files.

        `deliveries_of` gives the delivery that each row belongs to.
        """


class Replaceable(Retractable):
    """It can hold the latest file alone, as `mode: replace` needs. Both methods are part of a commit."""

    @abstractmethod
    def empty(self, table: Table) -> None:
        """Before any `write`, if none of the rows that are there will stay."""

    @abstractmethod
    def keep_only(self, table: Table, deliveries: Collection[str]) -> None:
        """Just before `stage`: the rows of all other deliveries are to go. Their markers stay."""


class Mergeable(Retractable):
    """It has `mode: merge`. There `retract` changes only markers, since a file's rows may stand in place of others."""

    @abstractmethod
    def start_over(self, table: Table) -> None:
        """Before any `write` of a commit: the pipeline's rows and deletes are to be those of this commit alone."""


class Migratable(Destination):
    """Its tables have fixed columns. A run stops if they differ from the pipeline's, and `migrate` adds to them."""

    @abstractmethod
    def columns(self, table: Table) -> Mapping[str, str]:
        """The columns that are there, with their types. None at all if there is no such table yet."""

    @abstractmethod
    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        """They are null in the rows that are there."""

    def type_of(self, column: Column) -> str:
        """In the words that `columns` uses."""
        return column.described

    def has(self, table: Table) -> bool:
        """Whether a commit has created it."""
        return bool(self.columns(table))


def has_table(destination: Destination, table: Table) -> bool:
    return not isinstance(destination, Migratable) or destination.has(table)


def columns_at(destination: Destination, table: Table) -> Collection[str]:
    """The names that can be read there."""
    return destination.columns(table).keys() if isinstance(destination, Migratable) else table.columns.keys()


class Exporter(ExporterOptions):
    """A kind's options. What it can do follows from its `destination` class, and how it writes from its `mode`."""

    destination: ClassVar[type[Destination]]
    # If not, rows appear one by one during `commit`. A commit that is intended is then always finished: it is
    # repeated under its id, and must leave out what is there already.
    atomic: ClassVar[bool] = True
    libraries: ClassVar[Sequence[str]] = ()  # modules that a run imports while it hashes the files

    def open(self, root: Path, tables: Sequence[Table]) -> Destination:
        """A `destination`, which is created if it is not there."""
        raise NotImplementedError

    def file(self, root: Path) -> Path | None:
        """Its file or folder, if it is one."""
        return None

    def is_shared(self, root: Path) -> bool:
        """Whether several machines can stage commits there at once."""
        return True

    def exists(self, root: Path) -> bool:
        """Whether it is there to be opened, so that a command which only reads need not create it."""
        return (path := self.file(root)) is None or path.exists()

    def refusals(self, columns: Mapping[str, Array]) -> Iterator[tuple[Mask, str]]:
        """The rows that it cannot store, and why. Each fails its file."""
        yield from ()

    def can(self, ability: type) -> bool:
        return issubclass(self.destination, ability)

    @property
    def retracts(self) -> bool:
        return self.can(Retractable)

    @property
    def needs_order(self) -> bool:
        """Whether rows that come late would overwrite newer ones."""
        return False

    @property
    def refuses_empty(self) -> bool:
        return False


def of_known_version(markers: list[Marker], where: str) -> list[Marker]:
    if any(marker.version > MARKER_VERSION for marker in markers):
        raise SurroundingsError(f"{where} was loaded by a later release of Filedge", advice="Upgrade this one.")
    return markers
