"""How a pipeline stands: what is delivered, what has failed, and whether its partner is late."""

from __future__ import annotations

import calendar
import datetime as dt

from filedge.audit import commits, dependencies, failures, loads, missed_observations, remerges
from filedge.audit.intake import arrivals
from filedge.audit.public import audited_file
from filedge.audit.records import Outcome, now
from filedge.audit.store import Audit
from filedge.engine.pipeline import Pipeline
from filedge.results.audit import FileTotals, Status

LATEST = 10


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
        return Status(pipeline=pipeline.id, definition_id=pipeline.definition.id, has_audit=False)
    with audit.transaction(reading=True):
        intent, every = commits.unfinished(audit), pipeline.definition.source.expect_every
        waiting = {each.number for each in arrivals.with_outcome(audit, Outcome.WAITING)}
        waiting |= {load.arrival for load in (intent.loads if intent else ())}
        unfinished = dependencies.count_pending(audit) + len(waiting) or int(remerges.owed(audit) is not None)
        (files, rows), unresolved, last = (
            loads.totals(audit),
            failures.unresolved(audit),
            arrivals.last_delivered(audit),
        )
        since = last or audit.started()  # before the first file, the wait counts from the first run
        due = after(since, every) if since and every else None
        return Status(
            pipeline=pipeline.id,
            definition_id=pipeline.definition.id,
            has_audit=True,
            files=FileTotals(files, len(unresolved), unfinished),
            rows=rows,
            latest=[audited_file(each) for each in loads.latest(audit, LATEST)],
            unresolved=unresolved,
            missed_observations=missed_observations.count(audit),
            last_arrival=last,
            due=due,
            late=due is not None and due < now(),
        )
