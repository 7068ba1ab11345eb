"""A table's write modes: their options, and the SQL of a merge, which every database shares."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from filedge.definition.document import Flaw
from filedge.definition.items import Column, Columns
from filedge.definition.model import AnyCase, Name, Names
from filedge.definition.options import unknown_columns
from filedge.exporters.protocol import Exporter, Table
from filedge.rows import sql
from filedge.rows.arrays import mask, present, whole
from filedge.rows.libraries import Array, Mask, np, pa
from filedge.rows.sql import identifier

# SQLite keeps decimals as text, and each database orders text in its own way.
_SEQUENCES = ("integer", "float", "date", "datetime", "timestamp")
_ORDER, _DELETE = "_filedge_order", "_filedge_delete"


class TableExporter(Exporter):
    mode: Annotated[Literal["append", "replace", "merge"], AnyCase] = "append"  # type: ignore[assignment]
    """Whether a file's rows are added, take the place of all that are there, or are merged in by their keys."""
    keys: Names = ()
    """With `merge`, the columns that identify a row."""
    sequence_by: Name | None = None
    """With `merge`, a number, date or time by which the newest change wins. Default: the one that is loaded last."""
    delete_when: Name | None = None
    """With `merge`, a SQL condition for the rows that delete their key."""
    allow_empty: bool = False
    """With `replace`, let a file with no rows empty the table."""

    @property
    def retracts(self) -> bool:
        return self.mode != "merge"

    @property
    def replaces(self) -> bool:
        return self.mode == "replace"

    @property
    def needs_order(self) -> bool:
        return self.mode == "merge" and not self.sequence_by

    @property
    def refuses_empty(self) -> bool:
        return self.replaces and not self.allow_empty

    def flaws(self, table: str, columns: Columns) -> Iterator[Flaw]:
        modes = {"keys": "merge", "sequence_by": "merge", "delete_when": "merge", "allow_empty": "replace"}
        for key, mode in modes.items():
            if getattr(self, key) and self.mode != mode:
                yield Flaw((key,), f"{key} has no effect without `mode: {mode}`.", at_name=True)
        if self.mode == "merge" and not self.keys:
            yield Flaw(("mode",), "merge needs keys, the columns that identify a row.")
        yield from unknown_columns(((("keys", at), name) for at, name in enumerate(self.keys)), columns)
        yield from unknown_columns([(("sequence_by",), self.sequence_by)] if self.sequence_by else [], columns)
        for at, name in enumerate(self.keys):
            if name in self.keys[:at]:
                yield Flaw(("keys", at), f"{name} is there twice.")
            elif name in columns and columns[name].type == "json":
                yield Flaw(("keys", at), f"{name} is json, which cannot be a key.")
        if (sequence := columns.get(self.sequence_by or "")) and sequence.type not in _SEQUENCES:
            yield Flaw(
                ("sequence_by",), f"sequence_by is {sequence.type}, and must be one of: {', '.join(_SEQUENCES)}."
            )
        if table.lower().startswith("_filedge"):
            yield Flaw((), "tables whose names start with _filedge are Filedge's own. Change dest_table.")

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        if self.delete_when and (complaint := sql.complaint(self.delete_when, columns, condition=True)):
            yield Flaw(("delete_when",), f"delete_when {complaint}")

    def refusals(self, columns: Mapping[str, Array]) -> Iterator[tuple[Mask, str]]:
        for name in (*self.keys, *filter(None, [self.sequence_by])):
            if columns[name].null_count:
                yield ~present(columns[name]), f"{name} is empty, and a merge needs it. Make the column required"
        if self.delete_when:
            yield ~present(self.deletes(columns)), "delete_when cannot be worked out for this row"

    def deletes(self, columns: Mapping[str, Array]) -> Array:
        """Null where the condition raises."""
        condition = self.delete_when or "false"
        used = {name: columns[name] for name in sql.mentioned(condition, columns)}
        size = len(next(iter(columns.values())))
        return sql.evaluate([f"TRY(coalesce({sql.enclosed(condition)}, false))"], used, size)[0]


@dataclass
class Merge:
    """One commit's changes to one table. They gather in a temporary table, and are then applied as a set."""

    table: Table
    options: TableExporter
    count: int = 0

    def _own(self, what: str) -> str:
        facts = json.dumps([self.table.name.lower(), self.options.keys, self.options.sequence_by])
        return f"_filedge_{what}_{hashlib.sha256(facts.encode()).hexdigest()[:16]}"

    @property
    def changes(self) -> str:
        return self._own("changes")

    @property
    def change_columns(self) -> Columns:
        return {**self.table.columns, _ORDER: Column(type="integer"), _DELETE: Column(type="integer")}

    @property
    def graves(self) -> str:
        """The table of deleted keys, each with the sequence of its delete, so that no older change revives it."""
        return self._own("deleted")

    @property
    def grave_columns(self) -> Columns:
        sequence = self.options.sequence_by
        return {name: self.table.columns[name] for name in (*self.options.keys, sequence)} if sequence else {}

    def numbered(self, rows: pa.Table) -> pa.Table:
        deletes = np.zeros(len(rows), bool)
        if self.options.delete_when:
            deletes = mask(self.options.deletes({name: whole(rows[name]) for name in rows.column_names[:-3]}))
        order, self.count = np.arange(self.count, self.count + len(rows)), self.count + len(rows)
        return rows.append_column(_ORDER, pa.array(order)).append_column(_DELETE, pa.array(deletes.astype(np.int64)))

    def statements(self, *, in_place: bool, appended: bool) -> Iterator[str]:
        """If rows were ever `appended`, a key may be there twice."""
        new, keys = self.changes, ", ".join(map(identifier, self.options.keys))
        sequence = identifier(self.options.sequence_by) if self.options.sequence_by else None
        # Each table with its columns, and the changes that end up in it.
        targets = [(self.table.name, self.table.columns, 0), *[(self.graves, self.grave_columns, 1)] * bool(sequence)]

        def among(rows: str) -> str:
            return f"({keys}) IN (SELECT {keys} FROM {rows})"

        repeated = f"GROUP BY {keys} HAVING count(*) > 1"
        newest = f"PARTITION BY {keys} ORDER BY {f'{sequence} DESC, ' if sequence else ''}{_ORDER} DESC"
        ranked = f"SELECT {_ORDER}, row_number() OVER ({newest}) AS place FROM {new} WHERE {among(f'{new} {repeated}')}"
        yield f"DELETE FROM {new} WHERE {_ORDER} IN (SELECT {_ORDER} FROM ({ranked}) ranked WHERE place > 1)"
        same = " AND ".join(f"was.{key} = {new}.{key}" for key in map(identifier, self.options.keys))
        for name, _, _ in targets if sequence else ():
            newer = f"SELECT 1 FROM {identifier(name)} was WHERE {same} AND was.{sequence} > {new}.{sequence}"
            yield f"DELETE FROM {new} WHERE EXISTS ({newer})"
        for name, columns, deletes in targets:
            target, listed, own = identifier(name), ", ".join(map(identifier, columns)), f"{_DELETE} = {deletes}"
            if not in_place:
                yield f"DELETE FROM {target} WHERE {among(new)}"
                yield f"INSERT INTO {target} ({listed}) SELECT {listed} FROM {new} WHERE {own}"
                continue
            # To delete a row and insert it again would set off the user's cascades and triggers.
            if appended:
                yield f"DELETE FROM {target} WHERE {among(f'{target} WHERE {among(new)} {repeated}')}"
            if self.options.delete_when:
                yield f"DELETE FROM {target} WHERE {among(f'{new} WHERE NOT {own}')}"
            changed = (
                identifier(name)
                for name in columns
                if name not in self.options.keys or name == self.options.sequence_by
            )
            assignments = ", ".join(f"{each} = {new}.{each}" for each in changed)
            yield f"UPDATE {target} AS was SET {assignments} FROM {new} WHERE {same}"
            missing = f"NOT EXISTS (SELECT 1 FROM {target} was WHERE {same})"
            yield f"INSERT INTO {target} ({listed}) SELECT {listed} FROM {new} WHERE {own} AND {missing}"
        yield f"DROP TABLE {new}"

    def indexes(self) -> Iterator[str]:
        keys = ", ".join(map(identifier, self.options.keys))
        for at, name in enumerate([self.table.name, *[self.graves] * bool(self.grave_columns)]):
            yield f"CREATE INDEX IF NOT EXISTS {self._own(f'keys{at}')} ON {identifier(name)} ({keys})"
