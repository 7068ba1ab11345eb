"""`python`: a function from an Arrow table to one, in a process of its own so that it can be timed out."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import ClassVar

from filedge.definition.items import Columns
from filedge.definition.yaml.document import Flaw
from filedge.libraries import Array, pa
from filedge.rows.arrays import try_cast, whole
from filedge.rows.batch import Rows
from filedge.steps.script import Script


class Python(Script):
    """Runs a Python function on Arrow tables. `transform(table)` returns the rows to keep, with their `_row`."""

    program: ClassVar = sys.executable

    def flaws(self, columns: Columns) -> Iterator[Flaw]:
        yield from super().flaws(columns)
        yield from self.python_flaws()

    def call(self, rows: Rows, table: pa.Table) -> Mapping[str, Array]:
        answer = rows.children.python(self, "transform", table)
        return {name: _plain(whole(column)) for name, column in zip(answer.column_names, answer.columns, strict=True)}


def _plain(values: Array) -> Array:
    """Other libraries hand back dictionaries and other layouts of text."""
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    text = try_cast(values, pa.string()) if values.type in (pa.large_string(), pa.string_view()) else None
    return values if text is None else text
