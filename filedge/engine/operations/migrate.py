"""Adding a pipeline's new columns to its destinations. Nothing is ever dropped or narrowed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from filedge.audit.records import Decision, NewEvent
from filedge.engine.delivery.schema_check import Difference, differences
from filedge.engine.loading.session import Session
from filedge.errors import UsageError
from filedge.exporters.protocol import Migratable
from filedge.results.audit import EventKind


class Change(NamedTuple):
    where: str  # the destination and the table
    destination: Migratable
    difference: Difference


def plan_migration(session: Session) -> list[Change]:
    session.markers.by_destination()
    changes = [
        Change(f"{spec.where}, {each.table.name}", cast(Migratable, destination), each)
        for spec, destination in session.markers.destinations
        for each in differences(spec, destination)
    ]
    if barred := [f"{where}: {'; '.join(each.others)}" for where, _, each in changes if each.others]:
        advice = "\nmigrate only adds, so nothing was changed. Alter the destination yourself, or deliver to a new one."
        raise UsageError(".\n".join(barred), advice=advice)
    return changes


def migrate(session: Session, changes: Sequence[Change], decision: Decision) -> None:
    for _, destination, each in changes:
        session.check_cancelled()
        destination.add_columns(each.table, list(each.lacks))
        detail = {"exporter": each.table.id, "added": dict(each.lacks), "definition": session.definition.id}
        with session.audit.transaction():
            session.audit.record([NewEvent(EventKind.MIGRATED, None, detail | decision.detail)])
