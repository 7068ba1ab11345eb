"""Adding a pipeline's new columns to its destinations. Nothing is ever dropped or narrowed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

from filedge.engine.delivery.destinations import DestinationSpec
from filedge.engine.delivery.schema_check import Difference, differences
from filedge.engine.loading.session import Session
from filedge.errors import UsageError
from filedge.exporters.protocol import (
    Destination,
    Migratable,
)

Change = tuple[DestinationSpec, Destination, Difference]


def plan_migration(session: Session) -> list[Change]:
    session.markers.by_destination()
    changes = [
        (place, destination, each)
        for place, destination in session.markers.destinations
        for each in differences(place, destination)
    ]
    if barred := [
        f"{place.where}, {each.table.name}: {'; '.join(each.others)}." for place, _, each in changes if each.others
    ]:
        advice = "migrate only adds, so nothing was changed. Alter the destination yourself, or deliver to a new one."
        raise UsageError("\n".join([*barred, advice]))
    return changes


def migrate(session: Session, changes: Sequence[Change], decision: Mapping[str, str]) -> None:
    for _, destination, each in changes:
        cast(Migratable, destination).add_columns(each.table, list(each.lacks))
        detail = {"exporter": each.table.id, "added": dict(each.lacks), "definition": session.definition.id, **decision}
        with session.audit.transaction():
            session.audit.record([("migrated", None, detail)])
