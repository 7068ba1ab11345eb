"""Where in the archive each file's bytes are. All that writes is called inside a transaction."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable
from typing import NamedTuple

from filedge.audit.records import NewEvent
from filedge.audit.store import Audit
from filedge.results.audit import EventKind


class Copy(NamedTuple):
    file_hash: str
    holder: str  # the path, within the archive, of the file that holds it
    start: int
    size: int


def copies_of(audit: Audit, hashes: Iterable[str]) -> list[Copy]:
    rows = audit.among("SELECT file_hash, holder, start, size FROM archived WHERE file_hash IN (...)", hashes)
    return [Copy(*row) for row in rows]


def add(audit: Audit, copies: Iterable[Copy], at: dt.datetime) -> None:
    """One that is there counts as having arrived again."""
    statement = (
        "INSERT INTO archived VALUES (?, ?, ?, ?, ?) ON CONFLICT (file_hash, holder) DO UPDATE SET at = excluded.at"
    )
    time = at.isoformat()
    audit.many(statement, ((*each, time) for each in copies))


def expired(audit: Audit, before: dt.datetime) -> list[str]:
    """The holders of which every file last arrived before then, and none awaits a run or a decision."""
    needed = """SELECT file_hash FROM failures WHERE state != 'dismissed'
        UNION SELECT file_hash FROM arrivals WHERE outcome IN ('waiting', 'failed') AND outcome = 'waiting'"""
    kept = f"SELECT 1 FROM archived o WHERE o.holder = a.holder AND (o.at >= ? OR o.file_hash IN ({needed}))"
    query = f"SELECT holder FROM (SELECT DISTINCT holder FROM archived WHERE at < ?) a WHERE NOT EXISTS ({kept})"
    return [holder for (holder,) in audit.query(query, before.isoformat(), before.isoformat())]


def remove(audit: Audit, holders: Iterable[str], why: str) -> int:
    """Returns how many files they held."""
    hashes = audit.among("DELETE FROM archived WHERE holder IN (...) RETURNING file_hash", holders)
    audit.record(NewEvent(EventKind.EXPIRED, hash, {"why": why}) for (hash,) in sorted(hashes))
    return len(hashes)
