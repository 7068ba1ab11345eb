"""What the file exporters share: a folder, on disk or in a bucket, that can be read in place at any moment.

Data files are written under `_filedge/staged/`. Once the commit's manifest is written they are moved into view, by
this run or else the next. No data file is ever deleted, since a reader may have listed it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO, ClassVar, Protocol

from filedge.definition.items import Columns
from filedge.definition.model import Address, Name, is_uri
from filedge.definition.options import unknown_columns
from filedge.definition.yaml.document import Flaw
from filedge.errors import SurroundingsError, UsageError, environment_errors
from filedge.exporters.files.manifests import Manifests
from filedge.exporters.files.partitions import Partitions
from filedge.exporters.protocol import (
    MARKER_VERSION,
    Commit,
    Exporter,
    Marker,
    MarkerState,
    Migratable,
    Readable,
    Retractable,
    Table,
    deliveries_of,
    of_known_version,
)
from filedge.libraries import pa, pc
from filedge.rows.arrays import arrow_type
from filedge.workspace.buckets import is_remote
from filedge.workspace.files import (
    files_under,
    location,
    make_data_folder,
    make_folder,
    move,
    resolve,
    shown,
    sync,
    write_atomically,
)

ROWS_HELD, BYTES_HELD = 100_000, 32 << 20
MOST_OPEN = 64


class Writer(Protocol):
    def write_table(self, rows: pa.Table) -> None: ...

    def close(self) -> None: ...


def _then(tables: Iterator[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """With an empty one at the end, so that a file with no rows is written too."""
    yield from tables
    yield schema.empty_table()


class Folder(Readable, Retractable, Migratable):
    def __init__(self, folder: Path, table: Table, options: FileExporter) -> None:
        self.folder, self.table, self.options, self.where = folder, table, options, shown(folder)
        self.own, self.manifests = folder / "_filedge", Manifests(folder / "_filedge")
        self.open: dict[str, tuple[ExitStack, Writer]] = {}
        self.moves: list[str] = []  # where each staged file is to go
        self.id = ""
        make_data_folder(folder)

    def guard(self) -> AbstractContextManager[None]:
        return environment_errors(self.where, pa.ArrowException, json.JSONDecodeError)

    def _data_files(self) -> list[str]:
        names = files_under(self.folder)
        return [name for name in names if name.endswith(self.options.extension) and not re.search(r"(^|/)[_.]", name)]

    def _staging(self, pipeline: str) -> Path:
        return self.own / "staged" / pipeline

    def recover(self, pipeline: str, commit: str | None = None) -> None:
        with self.guard():
            for each in (
                [commit] if commit else {name.partition(".")[0] for name in files_under(self._staging(pipeline))}
            ):
                self._recover(pipeline, each)

    def _recover(self, pipeline: str, commit: str) -> None:
        """Move a commit's staged files into view if it was made, and delete them if not."""
        staging, touched = self._staging(pipeline), set()
        names = [name for name in files_under(staging) if name.startswith(f"{commit}.")]
        manifest = self.manifests.find(commit) if names else None
        # Files that lose rows go first, so that no reader sees a row twice.
        for name in sorted(names, key=lambda name: -int(name.split(".")[1])):
            if manifest:
                move(staging / name, target := self.folder / manifest["moves"][int(name.split(".")[1])])
                touched.add(target.parent)
            else:
                (staging / name).unlink(missing_ok=True)
        for folder in touched:
            sync(folder)

    def markers(self, *, detailed: bool = False) -> list[Marker]:
        with self.guard():
            return of_known_version(self.manifests.markers(detailed=detailed), self.where)

    # Its columns

    def _layout(self) -> dict[str, object]:
        columns = {name: self.type_of(column) for name, column in self.table.columns.items()}
        return {"extension": self.options.extension, "partition_by": self.options.partition_by, "columns": columns}

    def columns(self, table: Table) -> Mapping[str, str]:
        with self.guard():
            try:
                found = json.loads((self.own / "layout.json").read_bytes())
            except FileNotFoundError:
                return {}
            if (
                found != (layout := self._layout())
                and not self._data_files()
                and found["extension"] == layout["extension"]
            ):
                return {}
        if (found["extension"], found["partition_by"]) != (layout["extension"], layout["partition_by"]):
            raise UsageError(
                f"{self.where} holds {found['extension']} files, partitioned by {found['partition_by'] or 'nothing'}",
                advice="Deliver to a new folder, and fill it with `filedge reload --missing`.",
            )
        return dict(found["columns"])

    def has(self, table: Table) -> bool:
        with self.guard():
            return (self.own / "layout.json").exists()

    def _write_layout(self) -> None:
        write_atomically(self.own / "layout.json", json.dumps(self._layout()).encode(), parents=True)

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        # Readers take the columns from the first file, so that one gains them last.
        with self.guard():
            for name in reversed(self._data_files()):
                with (self.folder / name).open("rb") as old, self._new(self.own / "widened") as new:
                    self.options.rewrite(old, new, table.columns, ())
                move(self.own / "widened", self.folder / name)
                sync((self.folder / name).parent)
            self._write_layout()

    def read(self, table: Table, names: Sequence[str]) -> Iterator[pa.Table]:
        with self.guard():
            for name in self._data_files():
                with (
                    environment_errors(f"{self.where}/{name}", pa.ArrowException, ValueError),
                    (self.folder / name).open("rb") as file,
                ):
                    yield from self.options.read(file, {name: table.columns[name] for name in names})

    # A commit

    def begin(self, commit: Commit) -> None:
        self.id, self.pipeline, self.moves = commit.id, commit.pipeline, []
        self.partitions = Partitions(self.options.partition_by, self.where)
        self.held: list[pa.Table] = []
        self.bytes_held = 0
        self.retracted: dict[str, MarkerState] = {}
        # The folder keeps its order of columns, since some readers go by that.
        self.is_new = not (found := self.columns(self.table))
        self.order = {name: self.table.columns[name] for name in found or self.table.columns}

    @contextmanager
    def _new(self, path: Path) -> Iterator[IO[bytes]]:
        make_folder(path.parent)
        with path.open("wb") as file:
            try:
                yield file
            except BaseException:
                if is_remote(path):
                    file.discard()  # type: ignore[attr-defined]
                    file.closed = True  # type: ignore[misc]
                raise
        sync(path)

    def _staged(self, target: str) -> AbstractContextManager[IO[bytes]]:
        self.moves.append(target)
        return self._new(self._staging(self.pipeline) / f"{self.id}.{len(self.moves) - 1}.staged")

    def retract(self, table: Table, states: Mapping[str, MarkerState]) -> None:
        self.retracted |= states

    def write(self, table: Table, rows: pa.Table) -> None:
        self.held.append(rows.select(list(self.order)))
        many = ROWS_HELD * (10 if self.options.partition_by else 1)
        self.bytes_held += rows.nbytes
        if sum(map(len, self.held)) >= many or self.bytes_held > BYTES_HELD:
            self._write_held()

    def _write_held(self) -> None:
        held, self.held, self.bytes_held = self.held, [], 0
        if not held:
            return
        with self.guard():
            for partition, rows in self.partitions.split(pa.concat_tables(held)):
                if partition not in self.open:
                    self._start_file(partition, rows)
                self.open[partition][1].write_table(rows)

    def _start_file(self, partition: str, sample: pa.Table) -> None:
        if len(self.open) == MOST_OPEN:
            self.open.popitem()[1][0].close()
        stem = re.sub(r"[^A-Za-z0-9_-]+", "_", self.table.name).strip("_")[:60] or "rows"
        number, stack = f"-{len(self.moves)}" if partition else "", ExitStack()
        file = stack.enter_context(self._staged(f"{partition}{stem}-{self.id}{number}{self.options.extension}"))
        self.open[partition] = stack, stack.enter_context(closing(self.options.writer(file, self.order, sample)))

    def flush(self) -> None:
        self._write_held()
        with self.guard():
            while self.open:
                self.open.popitem()[1][0].close()

    def stage(self, markers: Sequence[Marker]) -> None:
        files = list(self.moves)
        with self.guard():
            known = self.manifests.markers() if self.retracted else []
            gone = [each for each in known if each.pipeline == self.pipeline and each.file_hash in self.retracted]
            for commit in sorted(
                {each.commit_id for each in gone if each.state == MarkerState.DELIVERED and each.row_count}
            ):
                for name in (name for name in self.manifests.known[commit]["files"] if (self.folder / name).exists()):
                    with (self.folder / name).open("rb") as old, self._staged(name) as new:
                        self.options.rewrite(old, new, self.order, self.retracted)
            if self.moves:
                sync(self._staging(self.pipeline))
            if self.is_new:
                self._write_layout()
            self.manifest = {
                "version": MARKER_VERSION,
                "files": files,
                "moves": self.moves,
                "retracted": [[each.commit_id, each.file_hash, self.retracted[each.file_hash]] for each in gone],
                "markers": self.manifests.prepare(self.id, list(markers)),
            }

    def commit(self) -> None:
        with self.guard():
            self.manifests.add(self.id, self.manifest)
            self._recover(self.pipeline, self.id)
        self.moves = []

    def abort(self) -> None:
        self.held = []
        while self.open:
            with suppress(SurroundingsError), self.guard():
                self.open.popitem()[1][0].__exit__(InterruptedError, InterruptedError(), None)
        with suppress(SurroundingsError), self.guard():
            if self.moves:
                self._recover(self.pipeline, self.id)


class FileExporter(Exporter):
    destination: ClassVar = Folder
    holds_many: ClassVar = False
    extension: ClassVar[str]

    dir: Address
    """The folder, which holds this item alone: a path, or an `s3://`, `gs://` or `az://` URI."""
    partition_by: Name | None = None
    """A column by whose values the files are sorted into folders, named `by_<column>=<value>`."""

    def location(self, root: Path) -> str:
        return location(root, self.dir)

    def file(self, root: Path) -> Path:
        return resolve(root, self.dir)

    def exists(self, root: Path) -> bool:
        return is_uri(self.dir) or super().exists(root)

    def flaws(self, table: str, columns: Columns) -> Iterator[Flaw]:
        if self.partition_by:
            yield from unknown_columns([(("partition_by",), self.partition_by)], columns)
            if f"by_{self.partition_by}".casefold() in map(str.casefold, columns):
                yield Flaw(("partition_by",), f"readers would take the folders' names for by_{self.partition_by}.")

    def open(self, root: Path, tables: Sequence[Table]) -> Folder:
        return Folder(self.file(root), tables[0], self)

    def writer(self, file: IO[bytes], columns: Columns, sample: pa.Table) -> Writer:
        raise NotImplementedError

    def read(self, file: IO[bytes], columns: Columns) -> Iterator[pa.Table]:
        """Those of the columns that the file has, typed or as plain text."""
        raise NotImplementedError

    def rewrite(self, old: IO[bytes], new: IO[bytes], columns: Columns, without: Collection[str]) -> None:
        """Write a file again, with these columns and without the rows of those deliveries."""
        schema = pa.schema((name, arrow_type(column)) for name, column in columns.items())
        with ExitStack() as stack:
            writer = None
            for rows in _then(self.read(old, columns), schema):
                rows = rows.filter(pc.invert(pc.is_in(deliveries_of(rows), pa.array(list(without), pa.string()))))
                arrays = [rows[name] if name in rows.column_names else pa.nulls(len(rows)) for name in columns]
                rows = pa.table(arrays, schema.names).cast(schema)
                writer = writer or stack.enter_context(closing(self.writer(new, columns, rows)))
                if len(rows):
                    writer.write_table(rows)
