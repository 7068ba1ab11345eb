"""Metadata of a pipeline or a step. It describes, and never affects execution."""

import json
import math
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from filedge.definition.model import Model, Name, OneOrMany
from filedge.definition.yaml.writing import flow

MAX_BYTES = 16_384
MAX_VALUES = 256
MAX_DEPTH = 8


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return MappingProxyType({key: _frozen(each) for key, each in value.items()})
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("must hold plain JSON values only")


def _thawed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _thawed(each) for key, each in value.items()}
    return list(map(_thawed, value)) if isinstance(value, tuple) else value


def _depths(value: Any, depth: int = 0) -> Iterator[int]:
    yield depth
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _depths(each, depth + 1)


Label = Annotated[Name, Field(max_length=256)]


class Metadata(Model):
    owner: Label | None = None
    """Who answers for it."""
    domain: Label | None = None
    """The part of the business that it belongs to."""
    tags: Annotated[tuple[Label, ...], Field(max_length=64), OneOrMany] = ()
    """Labels to search by."""
    annotations: Annotated[Mapping[str, Any], AfterValidator(_frozen), PlainSerializer(_thawed)] | None = None
    """Your own fields, as plain JSON values. They are recorded and shown, so leave secrets out."""

    @property
    def described(self) -> str:
        """On one line."""
        dumped = self.model_dump(mode="json", exclude_defaults=True).items()
        return "; ".join(f"{key}: {value if isinstance(value, str) else flow(value)}" for key, value in dumped)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        dumped = self.model_dump(mode="json", exclude_defaults=True)
        depths = list(_depths(dumped))
        if max(depths) > MAX_DEPTH:
            raise ValueError(f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if len(depths) > MAX_VALUES:
            raise ValueError(f"has more than the limit of {MAX_VALUES} values")
        if len(json.dumps(dumped, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_BYTES:
            raise ValueError(f"is larger than the limit of {MAX_BYTES:,} bytes")
        return self
