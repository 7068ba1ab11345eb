"""How a pipeline stands: what is delivered, what has failed, and whether its partner is late."""

from __future__ import annotations

import calendar
import datetime as dt
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from filedge.audit import commits, failures, loads
from filedge.audit.records import Counts, Failure, StoredLoad, now
from filedge.audit.store import Audit
from filedge.engine.pipeline import Pipeline

LATEST = 10


class Status(Struct, frozen=True):
    pipeline: str
    definition_id: str
    files: int = 0
    rows: Counts = field(default_factory=Counts)
    latest: Sequence[StoredLoad] = ()
    unresolved: Sequence[Failure] = ()
    unfinished: int = 0  # files that the next run has work left to do on
    missed: int = 0  # observations
    last_arrival: dt.datetime | None = None
    due: dt.datetime | None = None

    @property
    def late(self) -> bool:
        return bool(self.due and self.due < now())

    def as_json(self) -> dict[str, Any]:
        return {
            "pipeline": self.pipeline,
            "definition_id": self.definition_id,
            "files": {"committed": self.files, "failed": len(self.unresolved), "unfinished": self.unfinished},
            "rows": asdict(self.rows),
            "latest": [each.as_json() for each in self.latest],
            "unresolved": [asdict(failure) for failure in self.unresolved],
            "missed_observations": self.missed,
            "last_arrival": self.last_arrival and self.last_arrival.isoformat(),
            "due": self.due and self.due.isoformat(),
            "late": self.late,
        }


def after(start: dt.datetime, interval: str) -> dt.datetime:
    number, _, unit = interval.partition(" ")
    count = int(number)
    if unit == "month":
        year, month = divmod(start.year * 12 + start.month - 1 + count, 12)
        last = calendar.monthrange(year, month + 1)[1]
        at_the_end = (start + dt.timedelta(1)).day == 1
        return start.replace(year, month + 1, last if at_the_end else min(start.day, last))
    if unit != "business day":
        return start + dt.timedelta(**{f"{unit}s": count})
    while count:
        start += dt.timedelta(1)
        count -= start.weekday() < calendar.SATURDAY
    return start


def status_of(pipeline: Pipeline, audit: Audit | None) -> Status:
    if audit is None:
        return Status(pipeline.id, pipeline.definition.id)
    with audit.transaction(reading=True):
        intent, every = commits.unfinished(audit), pipeline.definition.source.expect_every
        pending = audit.query("SELECT count(*) FROM loads WHERE owed IS NOT NULL")[0][0]
        last = loads.last_arrival(audit)
        # Before the first file, the wait counts from the first run.
        since = last or next(
            (dt.datetime.fromisoformat(at) for (at,) in audit.query("SELECT at FROM events WHERE number = 1")), None
        )
        return Status(
            pipeline.id,
            pipeline.definition.id,
            *loads.totals(audit),
            latest=loads.latest(audit, LATEST),
            unresolved=failures.unresolved(audit),
            unfinished=pending + (len(intent.loads) if intent else 0),
            missed=audit.query("SELECT count(*) FROM observations")[0][0],
            last_arrival=last,
            due=after(since, every) if since and every else None,
        )
