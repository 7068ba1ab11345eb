"""Holding what a step has computed to its column's type, as strictly as a file's values."""

from __future__ import annotations

from filedge.definition.items import Column
from filedge.libraries import Array, Mask, np
from filedge.rows import sql
from filedge.rows.arrays import as_text, is_text, present, text_bytes, without
from filedge.rows.batch import Rows
from filedge.rows.convert.column import Hints, convert
from filedge.steps.protocol import Removal


def conformed(name: str, values: Array, column: Column) -> tuple[Array, list[Removal]]:
    """The values in the column's type, and the rows whose value does not fit it. Text is plainly spelled."""
    values = without(values, np.diff(text_bytes(values)[1]) == 0) if is_text(values) else values  # empty is null
    native = Column(type=column.type, scale=column.scale, precision=column.precision, timezone=column.timezone)
    found = convert(values, native, np.zeros(len(values), np.int32), Hints(), np.ones(len(values), bool))
    removed = [
        Removal(np.flatnonzero(where), cause, column=name, values=as_text(values.filter(where)))
        for cause, where in found.invalid.items()
    ]
    if column.required:
        removed.append(Removal(np.flatnonzero(~present(values)), "is required, but empty", column=name))
    return found.values, removed


def computed(expression: str, rows: Rows) -> tuple[Array, Mask]:
    """A SQL expression's value for each row, and the rows for which it could be worked out."""
    inputs = {name: rows.typed(name).values for name in sql.mentioned(expression, rows.columns)}
    both = [f"TRY({sql.enclosed(expression)})", f"TRY({sql.enclosed(expression)} IS NULL)"]
    values, worked = sql.evaluate(both, inputs, len(rows))
    return values, present(worked)
