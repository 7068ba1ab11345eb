"""The `parquet` exporter.

A commit is one data file. Writing its manifest, `_filedge/<commit>.json`, is the commit point; the staged file is
moved into view straight after, or by whoever opens the folder next.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator

from filedge.definition.model import Name
from filedge.errors import SurroundingsError, surroundings
from filedge.exporters.protocol import MARKER_VERSION, Commit, Exporter, Marker, Table, readable, refuse_differences
from filedge.rows.arrays import arrow_type
from filedge.rows.libraries import pa, pc, pq
from filedge.workspace.files import local_path, locked, make_data_folder, resolve, shown, sync, write_atomically

ROW_GROUP = 100_000
MOST_BYTES_HELD = 32 << 20
_MANIFESTS = "????????T??????Z-*.json"


class Parquet(Exporter):
    """A folder of Parquet files, which DuckDB and others read in place as `<dir>/*.parquet`."""

    holds_many: ClassVar = False

    dir: Annotated[Name, AfterValidator(local_path)]
    """The folder, which holds this item alone. It is created if it is not there."""

    def location(self, root: Path) -> str:
        return str(resolve(root, self.dir))

    def open(self, root: Path, tables: Sequence[Table]) -> ParquetFolder:
        return ParquetFolder(Path(self.location(root)), tables[0])


class ParquetFolder:
    def __init__(self, folder: Path, table: Table) -> None:
        self.folder, self.own, self.table, self.where = folder, folder / "_filedge", table, shown(folder)
        self.writer: Any = None
        make_data_folder(folder)
        with ExitStack() as stack, self.guard():
            self.own.mkdir(exist_ok=True)
            stack.enter_context(locked(self.own / "lock", f"another run is delivering to {self.where}.", wait=5))
            self._settle()
            self.lock = stack.pop_all()

    def guard(self) -> Any:
        return surroundings(self.where, pa.ArrowException, json.JSONDecodeError)

    def _settle(self) -> None:
        """Move into view what was committed, and delete what was not."""
        # A staged name is <commit>.<place>.<name in the folder>.staged: rewritten files go first, then the new one.
        for staged in sorted(self.own.glob("*.staged")):
            commit, _, name = staged.stem.split(".", 2)
            if (self.own / f"{commit}.json").exists():
                staged.replace(self.folder / name)
                sync(self.folder)
            else:
                staged.unlink()

    def _manifests(self) -> list[dict[str, Any]]:
        return sorted((json.loads(path.read_bytes()) for path in self.own.glob(_MANIFESTS)), key=lambda m: m["number"])

    def markers(self) -> list[Marker]:
        live: dict[str, dict[str, Any]] = {}
        with self.guard():
            for manifest in self._manifests():
                for hash in manifest["retracted"]:
                    live.pop(hash, None)
                live |= {marker["file_hash"]: marker for marker in manifest["markers"]}
        return readable([Marker(**marker) for marker in live.values()], self.where)

    def check(self) -> None:
        with self.guard():
            if latest := max(self.folder.glob("*.parquet"), default=None):
                found = {field.name: str(field.type) for field in pq.read_schema(latest)}
                expected = {name: str(arrow_type(column)) for name, column in self.table.columns.items()}
                refuse_differences(self.where, self.table, expected, found)

    def begin(self, commit: Commit) -> None:
        self.commit_id, self.held = commit.id, list[Any]()
        self.name = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', self.table.name).strip('_')[:60] or 'rows'}-{commit.id}.parquet"

    def _staged(self, place: int, name: str) -> Path:
        return self.own / f"{self.commit_id}.{place}.{name}.staged"

    def write(self, table: Table, rows: pa.Table) -> None:
        self.held.append(rows)
        if sum(map(len, self.held)) >= ROW_GROUP or sum(rows.nbytes for rows in self.held) > MOST_BYTES_HELD:
            self._flush()

    def _flush(self) -> None:
        if self.held:
            rows, self.held = pa.concat_tables(self.held), []
            with self.guard():
                self.writer = self.writer or _writer(self._staged(1, self.name), rows)
                self.writer.write_table(rows)

    def stage(self, markers: Sequence[Marker], retracted: Collection[str]) -> None:
        self._flush()
        with self.guard():
            wrote = self.writer is not None
            if wrote:
                self.writer.close()
                self.writer = None
                sync(self._staged(1, self.name))
            for manifest in self._manifests() if retracted else ():
                if manifest["file"] and any(marker["file_hash"] in retracted for marker in manifest["markers"]):
                    self._rewrite(manifest["file"], retracted)
            self.manifest = {
                "version": MARKER_VERSION,
                "number": sum(1 for _ in self.own.glob(_MANIFESTS)) + 1,
                "file": self.name if wrote else None,
                "retracted": sorted(retracted),
                "markers": [vars(marker) for marker in markers],
            }

    def _rewrite(self, name: str, retracted: Collection[str]) -> None:
        """Stage a data file again, without the rows of the `retracted` hashes."""
        if not (self.folder / name).exists():
            raise SurroundingsError(
                f"{self.where} no longer has {name}, from which a file's rows must be taken. Put it back."
            )
        with pq.ParquetFile(self.folder / name) as old:
            sample = old.read_row_group(0)
            with _writer(self._staged(0, name), sample) as writer:
                for group in range(old.num_row_groups):
                    rows = old.read_row_group(group)
                    gone = pc.is_in(rows["_source_file_hash"], pa.array(list(retracted)))
                    writer.write_table(rows.filter(pc.invert(gone)))
        sync(self._staged(0, name))

    def commit(self) -> None:
        with self.guard():
            write_atomically(self.own / f"{self.commit_id}.json", json.dumps(self.manifest).encode())
            self._settle()

    def abort(self) -> None:
        writer, self.writer, self.held = self.writer, None, []
        with suppress(OSError):
            if writer:
                writer.close()
        with suppress(OSError):
            self._settle()

    def close(self) -> None:
        self.lock.close()


def _writer(path: Path, sample: pa.Table) -> Any:
    # Trying a dictionary on a column of distinct values would double the time that writing takes.
    top = sample.slice(0, 2000)
    repetitive = [name for name in top.column_names if len(top[name].unique()) * 2 <= len(top)]
    return pq.ParquetWriter(
        path, sample.schema, use_dictionary=repetitive, store_schema=False, store_decimal_as_integer=True
    )
