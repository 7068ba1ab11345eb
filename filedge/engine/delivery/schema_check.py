"""A destination's columns against the pipeline's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from filedge.engine.delivery.destinations import DestinationSpec
from filedge.engine.pipeline import Pipeline
from filedge.errors import UsageError
from filedge.exporters.protocol import (
    Destination,
    Migratable,
    Table,
)


class Difference(Struct, frozen=True):
    """Between a table's columns and the pipeline's."""

    table: Table
    lacks: Mapping[str, str]  # with their types
    others: Sequence[str]  # what no added column can put right

    def __str__(self) -> str:
        return "; ".join([*(f"it lacks {name} ({type})" for name, type in self.lacks.items()), *self.others])


def differences(spec: DestinationSpec, destination: Destination) -> Iterator[Difference]:
    if not isinstance(destination, Migratable):
        return
    for table in spec.tables:
        found = destination.columns(table)
        expected = {name: destination.type_of(column) for name, column in table.columns.items()}
        if found and found != expected:
            others = [f"it has {name}, which the pipeline lacks" for name in found if name not in expected]
            others += [
                f"{name} is {found[name]} there, and {type} in the pipeline"
                for name, type in expected.items()
                if found.get(name, type) != type
            ]
            yield Difference(table, {name: type for name, type in expected.items() if name not in found}, others)


def refuse_differences(pipeline: Pipeline, spec: DestinationSpec, destination: Destination) -> None:
    for each in differences(spec, destination):
        advice = "Filedge never drops or changes a column. Alter the destination yourself, or deliver to a new one."
        advice = advice if each.others else f"To add what it lacks: filedge migrate {pipeline.naming}"
        raise UsageError(
            f"the columns of {each.table.name} differ from the pipeline's: {each}",
            subject=spec.where,
            advice=f"Nothing was written. {advice}",
        )
