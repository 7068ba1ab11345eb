"""Which spellings of dates or numbers fit the values of a sample column."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from filedge.definition.items import Column
from filedge.libraries import Array, Mask, np
from filedge.rows.arrays import without
from filedge.rows.convert.column import readings_of
from filedge.rows.convert.date_formats import ISO
from filedge.rows.convert.shapes import Shapes
from filedge.rows.convert.spelling import weigh


def fitting_spellings(
    text: Array, shapes: Shapes, column: Column, spellings: Sequence[str], native: Mask | None
) -> tuple[list[str], Mask]:
    """The spellings that read every value, and which values any spelling reads. Typed cells have no say in it."""
    readings = readings_of(shapes, column, [*spellings, ISO if column.type == "datetime" else "."])
    if native is not None and native.any():
        own = readings[ISO if column.type == "datetime" else "."].read
        readings = {name: replace(each, read=np.where(native, own, each.read)) for name, each in readings.items()}
    read = np.logical_or.reduce([reading.read for reading in readings.values()])
    return (list(weigh(readings, np.zeros(len(text), np.int32))[0].fits) if read.all() else []), read


def written_cells(text: Array, native: Mask | None) -> Array:
    return text if native is None else without(text, native)
