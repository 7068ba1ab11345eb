"""Rows that were not delivered: the rejected ones with their corrections, and the lines of the dropped ones."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from filedge.audit import loads
from filedge.audit.records import Load, RejectedRow, StoredLoad
from filedge.audit.store import Audit


class NewDeadLetter(NamedTuple):
    file: int  # its number in the commit
    item: str
    line: int
    step: str
    reason: str
    original: str  # JSON: its cells, or the text of a malformed record
    native: str  # JSON: the names of the cells that the file's format had typed


class DroppedLines(NamedTuple):
    file: int
    item: str
    step: str
    reason: str
    lines: str  # as 4,7-9


def add(audit: Audit, commit_id: str, rows: Iterable[NewDeadLetter]) -> None:
    audit.insert("dead_letters", ((commit_id, *each) for each in rows))


def of(audit: Audit, commit_id: str, load: Load) -> Iterator[RejectedRow]:
    """All of one load's, corrected or not."""
    query = "SELECT item, line, step, reason, original, plain FROM dead_letters WHERE commit_id = ? AND number = ?"
    ordinals: Counter[tuple[str, int]] = Counter()
    for item, line, step, reason, original, native in sorted(audit.query(query, commit_id, load.number)):
        ordinals[item, line] += 1
        cells, ordinal = json.loads(original), ordinals[item, line]
        yield RejectedRow(load.id, load.name, item, line, step, reason, cells, json.loads(native), ordinal)


def positions(correction: Load) -> set[tuple[str, str]]:
    """The item and position of each dead letter that a correction stands in for."""
    return {(item, position) for item, listed in correction.plan.corrected_rows.items() for position in listed}


def still_open(audit: Audit, files: Iterable[StoredLoad] | None = None) -> Iterator[RejectedRow]:
    """Those of these files, or of all that are delivered now, that no correction stands in for."""
    if files is None:
        files = loads.select(audit, "loads.state = 'committed' AND rejected > 0 ORDER BY place")
    for file in files:
        if file.is_delivered:
            done = set().union(*(positions(each.load) for each in loads.corrections_of(audit, [file.load.id])))
            yield from (each for each in of(audit, file.commit_id, file.load) if (each.item, each.position) not in done)


def add_drops(audit: Audit, commit_id: str, rows: Iterable[DroppedLines]) -> None:
    audit.insert("drops", ((commit_id, *each) for each in rows))


def drops(audit: Audit, file: StoredLoad) -> list[DroppedLines]:
    query = "SELECT number, item, step, reason, lines FROM drops WHERE commit_id = ? AND number = ?"
    return [DroppedLines(*row) for row in audit.query(query, file.commit_id, file.load.number)]


def keep_correction(audit: Audit, hash: str, content: bytes) -> None:
    audit.query("INSERT INTO corrections VALUES (?, ?) ON CONFLICT DO NOTHING", hash, content.decode())


def correction(audit: Audit, hash: str) -> bytes | None:
    rows = audit.query("SELECT content FROM corrections WHERE file_hash = ?", hash)
    return rows[0][0].encode() if rows else None
