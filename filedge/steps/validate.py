"""`validate`: types, `required`, and named SQL conditions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from filedge.definition.items import Columns
from filedge.definition.model import MayBeEmpty, Name
from filedge.definition.yaml.document import Flaw
from filedge.errors import advice_in
from filedge.libraries import Mask, np, pc
from filedge.rows import sql
from filedge.rows.arrays import as_text, mask, present
from filedge.rows.batch import Rows
from filedge.steps.protocol import Removal, Step, Verdict


class Validate(Step):
    """Turns text into the declared types. It rejects the rows that are invalid, or break `required` or a check."""

    sets_types: ClassVar = True

    checks: Annotated[dict[Name, Name], MayBeEmpty] = Field(default_factory=dict)
    """SQL conditions on typed values, by name. As with SQL's CHECK, a row passes unless the condition is false."""

    def binding_flaws(self, columns: Columns) -> Iterator[Flaw]:
        for name, condition in self.checks.items():
            if complaint := sql.complaint(condition, columns, condition=True):
                yield Flaw(("checks", name), f"{name} {complaint}")

    def run(self, rows: Rows) -> Verdict:
        written, removed = {}, []
        faulty: dict[str, Mask] = {}
        for name, column in rows.columns.items():
            typed = rows.typed(name)
            written[name] = typed.values
            for cause, where in typed.invalid.items():
                places = np.flatnonzero(where)
                values = as_text(rows.cells(name).take(places))
                removed.append(Removal(places, str(cause), column=name, values=values, advice=advice_in(cause)))
                faulty[name] = faulty.get(name, False) | where
            if column.required and typed.values.null_count:
                missing = ~(present(typed.values) | faulty.get(name, False))
                removed.append(Removal(np.flatnonzero(missing), "is required, but empty", column=name))
        if self.checks:
            used = {name: sql.mentioned(condition, rows.columns) for name, condition in self.checks.items()}
            # A condition that raises for a row comes back as null, and so fails that row alone.
            conditions = [f"TRY(coalesce({sql.enclosed(condition)}, true))" for condition in self.checks.values()]
            inputs = {name: written[name] for names in used.values() for name in names}
            for (name, names), passed in zip(used.items(), sql.evaluate(conditions, inputs, len(rows)), strict=True):
                failed = ~mask(passed)
                for column_name in faulty.keys() & names:
                    failed &= ~faulty[column_name]  # its invalid value has been reported already
                places = np.flatnonzero(failed)
                condition = " ".join(self.checks[name].split())
                shown = [as_text(written[each].take(places)).fill_null("null") for each in names]
                values = pc.binary_join_element_wise(*shown, ", ") if shown else None
                reason = f"fails the check {name} ({condition})"
                removed.append(Removal(places, reason, column=", ".join(names) or None, values=values))
        return Verdict(removed, written)
