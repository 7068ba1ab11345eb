"""A merge, in the SQL that every database shares.

The changes' keys go into a temporary table, where those that lose are struck out. The rows wait in a temporary file
meanwhile, so that the winners take the database's fast way in, and only once.
"""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Iterator
from typing import Any, Protocol

from filedge.definition.items import Column, Columns
from filedge.exporters.protocol import HASH, Table, provenance
from filedge.exporters.sql.modes import TableExporter
from filedge.libraries import Mask, np, pa
from filedge.rows.arrays import mask, whole
from filedge.rows.sql import evaluate, identifier

_ORDER, _DELETE = "_filedge_order", "_filedge_delete"
FEW = 20  # changes are few if the table has this many rows for each, and are then found by an index


class Sql(Protocol):
    def run(self, sql: str, *values: Any) -> Any: ...

    def append(self, table: str, rows: pa.Table) -> None: ...

    def insert_all(self, table: str, parts: Iterator[pa.Table]) -> None: ...

    def declared(self, columns: Columns) -> str: ...


class Merge:
    """One commit's changes to one table."""

    def __init__(self, database: Sql, table: Table, options: TableExporter) -> None:
        self.database, self.table, self.options = database, table, options
        self.keys, self.target = ", ".join(map(identifier, options.keys)), identifier(table.name)
        self.sequence = identifier(options.sequence_by) if options.sequence_by else None
        self.columns = {name: table.columns[name] for name in (*options.keys, *filter(None, [options.sequence_by]))}
        # `tombstones` has the deleted keys, each with the sequence of its delete, so that no older change revives it.
        self.changes, self.tombstones = self._own("changes"), self._own("deleted")
        self.keyed = [self.target, self.tombstones] if self.sequence else [self.target]
        numbers = dict.fromkeys((_ORDER, _DELETE), Column(type="integer"))
        database.run(f"CREATE TEMPORARY TABLE {self.changes} ({database.declared({**self.columns, **numbers})})")
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - `close` does
        self.writer: Any = None
        self.deletes: list[Mask] = []
        self.hashes = bytearray()  # of the keys. To find that none is repeated would take a database much longer
        self.count = 0
        self.forgotten: str | None = None  # a query for the hashes whose rows count as not being there

    def close(self) -> None:
        self.file.close()

    def _own(self, what: str) -> str:
        facts = json.dumps([self.table.name.lower(), self.options.keys, self.options.sequence_by])
        return f"_filedge_{what}_{hashlib.sha256(facts.encode()).hexdigest()[:16]}"

    def add(self, rows: pa.Table) -> None:
        own = {name: whole(rows[name]) for name in self.table.columns.keys() - provenance().keys()}
        deletes = mask(self.options.deletes(own)) if self.options.delete_when else np.zeros(len(rows), bool)
        order = np.arange(self.count, self.count + len(rows))
        numbers = {_ORDER: order, _DELETE: deletes.astype(np.int64)}
        self.database.append(self.changes, pa.table({**{name: own[name] for name in self.columns}, **numbers}))
        keys = {f"k{at}": own[name] for at, name in enumerate(self.options.keys)}
        self.hashes += evaluate([f"hash({', '.join(keys)})"], keys, len(rows))[0].to_numpy().tobytes()
        self.writer = self.writer or pa.ipc.new_stream(self.file, rows.schema)
        self.writer.write_table(rows)
        self.deletes.append(deletes)
        self.count += len(rows)

    def _among(self, rows: str) -> str:
        return f"({self.keys}) IN (SELECT {self.keys} FROM {rows})"

    def _same(self, other: str) -> str:
        return " AND ".join(f"was.{key} = {other}.{key}" for key in map(identifier, self.options.keys))

    def _may_repeat(self) -> bool:
        hashes, self.hashes = np.frombuffer(self.hashes, np.uint64), bytearray()
        hashes.sort()
        return bool((hashes[1:] == hashes[:-1]).any())

    def _losing(self) -> Iterator[str]:
        """Conditions for the changes that another of this commit, or a row that is there, is newer than."""
        new, sequence = self.changes, self.sequence
        if self._may_repeat():
            newest = f"PARTITION BY {self.keys} ORDER BY {f'{sequence} DESC, ' if sequence else ''}{_ORDER} DESC"
            ranked = f"SELECT {_ORDER}, row_number() OVER ({newest}) AS place FROM {new}"
            yield f"{_ORDER} IN (SELECT {_ORDER} FROM ({ranked}) ranked WHERE place > 1)"
        if sequence:
            for there in self.keyed:
                newer = f"{self._same(new)} AND was.{sequence} > {new}.{sequence}"
                if self.forgotten and there == self.target:
                    newer += f" AND coalesce(was.{HASH}, '') NOT IN {self.forgotten}"
                yield f"EXISTS (SELECT 1 FROM {there} was WHERE {newer})"

    def _strike_out(self) -> Mask:
        """Returns which rows are to be written."""
        wanted = ~np.concatenate(self.deletes)
        for condition in self._losing():
            losers = self.database.run(f"DELETE FROM {self.changes} WHERE {condition} RETURNING {_ORDER}")
            while some := losers.fetchmany(100_000):
                wanted[[order for (order,) in some]] = False
        return wanted

    def _rows(self, wanted: Mask) -> Iterator[pa.Table]:
        self.writer.close()
        self.file.seek(0)
        for batch in pa.ipc.open_stream(self.file):
            own, wanted = wanted[: len(batch)], wanted[len(batch) :]
            if own.any():
                yield pa.table(batch if own.all() else batch.filter(own))

    def apply(self, *, indexes: bool, in_place: bool) -> None:
        """If the user has attached anything to the table, rows are updated `in_place`."""
        run, new = self.database.run, self.changes
        if self.forgotten:
            self._forget(in_place=in_place)
        if self.count:
            for at, there in enumerate(self.keyed if indexes else ()):
                if in_place or run(f"SELECT 1 FROM {there} LIMIT 1 OFFSET {self.count * FEW}").fetchall():
                    run(f"CREATE INDEX IF NOT EXISTS {self._own(f'keys{at}')} ON {there} ({self.keys})")
            winners = self._rows(self._strike_out())
            if self.sequence:
                listed = ", ".join(map(identifier, self.columns))
                run(f"DELETE FROM {self.tombstones} WHERE {self._among(new)}")
                run(f"INSERT INTO {self.tombstones} ({listed}) SELECT {listed} FROM {new} WHERE {_DELETE} = 1")
            run(f"DELETE FROM {self.target} WHERE {self._among(f'{new} WHERE {_DELETE} = 1' if in_place else new)}")
            if in_place:
                self._update(winners)
            else:
                self.database.insert_all(self.table.name, winners)
        run(f"DROP TABLE {new}")

    def _forget(self, *, in_place: bool) -> None:
        run, stale = self.database.run, f"{HASH} IN {self.forgotten}"
        if self.sequence:
            run(f"DELETE FROM {self.tombstones}")
        if in_place:  # the keys that come again are updated instead
            run(f"CREATE INDEX {self._own('changed')} ON {self.changes} ({self.keys})")
            stale += f" AND NOT EXISTS (SELECT 1 FROM {self.changes} was WHERE {self._same(self.target)})"
        run(f"DELETE FROM {self.target} WHERE {stale}")

    def _update(self, winners: Iterator[pa.Table]) -> None:
        """To delete a row and insert it again would set off the user's cascades and triggers."""
        run, new, names = self.database.run, self._own("rows"), list(map(identifier, self.table.columns))
        run(f"CREATE TEMPORARY TABLE {new} ({self.database.declared(self.table.columns)})")
        self.database.insert_all(new, winners)
        run(f"ANALYZE {new}")
        changed = ", ".join(
            f"{name} = {new}.{name}" for name in names if name not in map(identifier, self.options.keys)
        )
        run(f"UPDATE {self.target} AS was SET {changed} FROM {new} WHERE {self._same(new)}")
        missing = f"NOT EXISTS (SELECT 1 FROM {self.target} was WHERE {self._same(new)})"
        run(f"INSERT INTO {self.target} ({', '.join(names)}) SELECT {', '.join(names)} FROM {new} WHERE {missing}")
        run(f"DROP TABLE {new}")
