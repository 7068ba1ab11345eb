"""The options of a column that say where its value stands in a file."""

from collections.abc import Mapping
from typing import Any

from filedge.definition.items import Cell

ADDRESS = tuple(Cell.model_fields)


def address_of(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in ADDRESS} or {"source": name}
