"""What the entity store gives."""

from collections.abc import Sequence

from msgspec import Struct


class EntityType(Struct, frozen=True):
    type: str
    entities: int


class EntityKey(Struct, frozen=True):
    key: str
    rows: int  # that name it


class Assertion(Struct, frozen=True):
    key: str
    kind: str
    name: str | None
    value_type: str | None
    value: str
    pipeline: str
    file_name: str
    file_hash: str
    line: int
    definition_id: str


class Entity(Struct, frozen=True):
    type: str
    key: str  # that it is known as, after any merges
    assertions: Sequence[Assertion]  # oldest first
