"""`sql`: computed columns and a row filter."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from filedge.definition.items import Columns, DeclaredColumn
from filedge.definition.model import MayBeEmpty, Name
from filedge.definition.options import Effect, unknown_columns
from filedge.definition.yaml.document import Flaw
from filedge.libraries import np
from filedge.rows import sql
from filedge.rows.arrays import as_text, mask
from filedge.rows.batch import Rows
from filedge.steps.protocol import Removal, Step, Verdict
from filedge.steps.writing import computed, conformed


class Sql(Step):
    """Computes columns and filters rows with SQL. Every expression sees the step's input, as typed values."""

    columns: Annotated[dict[Name, Name], MayBeEmpty] = Field(default_factory=dict)
    """An expression for each column to write. A result that its column's type would change rejects the row."""
    adds: Annotated[dict[Name, DeclaredColumn], MayBeEmpty] = Field(default_factory=dict)
    """The types of those `columns` that are new."""
    where: Name | None = None
    """A condition. Rows for which it is not true are dropped."""

    def effect(self, columns: Columns) -> Effect:
        return Effect(frozenset(self.columns.keys() & columns.keys()), self.adds)

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        if not self.columns and not self.where:
            yield Flaw((), "a sql step needs columns, where, or both.")
        for flaw in unknown_columns(((("columns", name), name) for name in self.columns), {**columns, **self.adds}):
            yield Flaw(flaw.key, flaw.cause, at_name=True, advice=f"{flaw.advice} A new one needs its type under adds.")
        for name in self.adds.keys() - self.columns.keys():
            yield Flaw(("adds", name), f"{name} has no expression under columns.", at_name=True)

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        for name, expression in self.columns.items():
            if complaint := sql.complaint(expression, columns):
                yield Flaw(("columns", name), f"{name} {complaint}")
        if self.where and (complaint := sql.complaint(self.where, columns, condition=True)):
            yield Flaw(("where",), f"where {complaint}")

    def run(self, rows: Rows) -> Verdict:
        written, removed, kept = {}, [], np.ones(len(rows), bool)
        if self.where:
            passed, worked = computed(self.where, rows)
            kept = mask(passed)
            for name in sql.mentioned(self.where, rows.columns):
                for invalid in rows.typed(name).invalid.values():
                    kept = kept | invalid  # text that cannot be read is not null: validate is left to reject it
            removed.append(Removal(np.flatnonzero(~worked), f"the condition {self.where} cannot be worked out"))
            removed.append(Removal(np.flatnonzero(worked & ~kept), f"does not meet {self.where}", rejected=False))
        for name, expression in self.columns.items():
            values, worked = computed(expression, rows)
            written[name], unfit = conformed(name, values, self.adds.get(name) or rows.columns[name])
            unfit.append(Removal(np.flatnonzero(~worked), f"cannot be worked out as {expression}", column=name))
            # Before validate, writing over a column must not hide that its own text was invalid.
            if name in rows.columns:
                for cause, where in rows.typed(name).invalid.items():
                    values = as_text(rows.cells(name).filter(where))
                    unfit.append(Removal(np.flatnonzero(where), cause, column=name, values=values))
            removed += [each.among(kept) for each in unfit]  # a row that is filtered out need not be computable
        return Verdict(removed, written)
