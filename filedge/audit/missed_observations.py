"""The observations that aspects missed, until they are sent or given up."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec.structs import astuple

from filedge.audit.records import MissedObservation
from filedge.audit.store import Audit

_MISSED = "aspect, step, file_hash, file_name, row_count, reason"


def add_missed(audit: Audit, commit_id: str, missed: Iterable[tuple[MissedObservation, bytes]]) -> None:
    rows = ((commit_id, *astuple(each)[:-1], payload) for each, payload in missed)
    audit.insert(f"observations (commit_id, {_MISSED}, payload)", rows)


def missed(audit: Audit) -> list[MissedObservation]:
    return [
        MissedObservation(*row) for row in audit.query(f"SELECT {_MISSED}, serial FROM observations ORDER BY serial")
    ]


def payload(audit: Audit, letter: MissedObservation) -> bytes:
    return bytes(audit.query("SELECT payload FROM observations WHERE serial = ?", letter.serial)[0][0])


def close_missed(audit: Audit, letter: MissedObservation, kind: str, decision: Mapping[str, str]) -> None:
    detail = {"name": letter.file_name, "aspect": letter.aspect, "step": letter.step, "rows": letter.row_count}
    with audit.transaction():
        audit.query("DELETE FROM observations WHERE serial = ?", letter.serial)
        audit.record([(kind, letter.file_hash or None, {**detail, **decision})])
