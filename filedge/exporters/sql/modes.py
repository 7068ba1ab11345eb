"""The options of a table's write modes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from filedge.definition.items import Columns
from filedge.definition.model import AnyCase, Name, Names
from filedge.definition.options import unknown_columns
from filedge.definition.yaml.document import Flaw
from filedge.exporters.protocol import Exporter
from filedge.libraries import Array, Mask
from filedge.rows import sql
from filedge.rows.arrays import present

# SQLite keeps decimals as text, and each database orders text in its own way.
_SEQUENCES = ("integer", "float", "date", "datetime", "timestamp")


class TableExporter(Exporter):
    mode: Annotated[Literal["append", "replace", "merge"], AnyCase] = "append"  # type: ignore[assignment]
    """Whether a file's rows are added, take the place of all that are there, or are merged in by their keys."""
    keys: Names = ()
    """With `merge`, the columns that identify a row."""
    sequence_by: Name | None = None
    """With `merge`, a number, date or time by which the newest change wins. Default: the one of the latest delivery."""
    delete_when: Name | None = None
    """With `merge`, a SQL condition for the rows that delete their key."""
    allow_empty: bool = False
    """With `replace`, let a file with no rows empty the table."""

    @property
    def needs_order(self) -> bool:
        return self.merges and not self.sequence_by

    @property
    def refuses_empty(self) -> bool:
        return self.replaces and not self.allow_empty

    def flaws(self, table: str, columns: Columns) -> Iterator[Flaw]:
        modes = {"keys": "merge", "sequence_by": "merge", "delete_when": "merge", "allow_empty": "replace"}
        for key, mode in modes.items():
            if getattr(self, key) and self.mode != mode:
                yield Flaw((key,), f"{key} has no effect without `mode: {mode}`.", at_name=True)
        if self.merges and not self.keys:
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
            yield Flaw((), "tables whose names start with _filedge are Filedge's own", advice="Change dest_table.")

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
