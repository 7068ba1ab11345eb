"""The observations that aspects missed, until they are sent or given up."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import astuple

from filedge.audit.records import Decision, NewEvent
from filedge.audit.store import Audit
from filedge.results.audit import EventKind
from filedge.results.files import MissedObservation

_COLUMNS = "aspect, step, file_hash, file_name, row_count, reason"
_ID = "observation:"


def _serial(missed: MissedObservation) -> int:
    return int(missed.id.removeprefix(_ID))


def add(audit: Audit, commit_id: str, missed: Iterable[tuple[MissedObservation, bytes]]) -> None:
    rows = ((commit_id, *astuple(each)[:-1], payload) for each, payload in missed)
    audit.insert(f"observations (commit_id, {_COLUMNS}, payload)", rows)


def every(audit: Audit) -> list[MissedObservation]:
    rows = audit.query(f"SELECT {_COLUMNS}, '{_ID}' || serial FROM observations ORDER BY serial")
    return [MissedObservation(*row) for row in rows]


def count(audit: Audit) -> int:
    return int(audit.query("SELECT count(*) FROM observations")[0][0])


def payload(audit: Audit, missed: MissedObservation) -> bytes:
    return bytes(audit.query("SELECT payload FROM observations WHERE serial = ?", _serial(missed))[0][0])


def close(audit: Audit, missed: MissedObservation, kind: EventKind, decision: Decision) -> None:
    detail = {"name": missed.file_name, "aspect": missed.aspect, "step": missed.step, "rows": missed.row_count}
    with audit.transaction():
        audit.query("DELETE FROM observations WHERE serial = ?", _serial(missed))
        audit.record([NewEvent(kind, missed.file_hash or None, detail | decision.detail)])
