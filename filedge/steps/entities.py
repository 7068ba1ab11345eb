"""`entities`: what rows say about the things that they refer to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from filedge.definition.items import Columns
from filedge.definition.model import MayBeEmpty, Model, Name, Names
from filedge.definition.options import Effect, unknown_columns
from filedge.definition.yaml.document import Flaw, Key
from filedge.errors import quoted, suggestion
from filedge.libraries import np, pa
from filedge.rows.arrays import as_text, present
from filedge.rows.batch import Rows
from filedge.steps.protocol import Assertions, Step, Verdict
from filedge.workspace.placeholders import Placeholder


class Entity(Model):
    key: Name
    """The column that identifies it. A row with no key asserts nothing about it."""
    attributes: Names = ()
    """The columns that describe it."""
    relations: Annotated[dict[Name, Name], MayBeEmpty] = Field(default_factory=dict)
    """By the relation's name, another entity type of this step."""


class Entities(Step):
    """Asserts what rows refer to into the entity store. Rows pass unchanged, and only delivered ones count."""

    entities: Annotated[dict[Name, Entity], Field(min_length=1)]
    """By entity type: its `key`, its `attributes`, and its `relations` to the other types."""
    store: Placeholder | None = None
    """Where the store's SQLite or PostgreSQL URL comes from. Default: the workspace's state/entities.db."""

    def effect(self, columns: Columns) -> Effect:
        return Effect(asserts=True)

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        for type, entity in self.entities.items():
            named: list[tuple[Key, str]] = [(("entities", type, "key"), entity.key)]
            named += [(("entities", type, "attributes", at), name) for at, name in enumerate(entity.attributes)]
            yield from unknown_columns(named, columns)
            for name, other in entity.relations.items():
                if other not in self.entities:
                    cause = f"this step has no entity {quoted(other)}"
                    yield Flaw(("entities", type, "relations", name), cause, advice=suggestion(other, self.entities))

    def run(self, rows: Rows) -> Verdict:
        places, parts = [], []
        for type, entity in self.entities.items():
            key = as_text(rows.typed(entity.key).values)
            facts: list[tuple[str, str | None, str | None, str]] = [("entity", None, None, entity.key)]
            facts += [("attribute", name, None, name) for name in entity.attributes]
            facts += [("relation", name, other, self.entities[other].key) for name, other in entity.relations.items()]
            for kind, name, other, column in facts:
                values = as_text(rows.typed(column).values)
                places.append(own := np.flatnonzero(present(key) & present(values)))
                constant = {"entity_type": type, "kind": kind, "name": name, "value_type": other}
                repeated = {
                    field: pa.repeat(pa.scalar(value, pa.string()), len(own)) for field, value in constant.items()
                }
                parts.append({**repeated, "entity_key": key.take(own), "value": values.take(own)})
        columns = {field: pa.concat_arrays([part[field] for part in parts]) for field in Assertions.FIELDS}
        return Verdict(assertions=Assertions(np.concatenate(places), columns))
