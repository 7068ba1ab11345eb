"""Rows that were not delivered: the rejected ones with their corrections, and the lines of the dropped ones."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from filedge.audit import loads
from filedge.audit.records import DeadLetter, Load, StoredLoad
from filedge.audit.store import Audit


def of(audit: Audit, commit_id: str, load: Load) -> Iterator[DeadLetter]:
    """All of one load's, corrected or not."""
    query = "SELECT item, line, step, reason, original, plain FROM dead_letters WHERE commit_id = ? AND number = ?"
    turns: Counter[tuple[str, int]] = Counter()
    for item, line, step, reason, original, native in sorted(audit.query(query, commit_id, load.number)):
        turns[item, line] += 1
        cells, turn = json.loads(original), turns[item, line]
        yield DeadLetter(load.file_hash, load.name, item, line, step, reason, cells, json.loads(native), turn)


def positions(correction: Load) -> set[tuple[str, str]]:
    """The item and spot of each dead letter that a correction stands in for."""
    return {(item, position) for item, listed in correction.notes["letters"].items() for position in listed}


def still_open(audit: Audit, files: Iterable[StoredLoad] | None = None) -> Iterator[DeadLetter]:
    """Those of these files, or of all that are delivered now, that no correction stands in for."""
    if files is None:
        files = loads.select(audit, "loads.state = 'committed' AND rejected > 0 ORDER BY place")
    for file in files:
        if file.state == "committed":
            done = set().union(*(positions(each.load) for each in loads.corrections_of(audit, [file.load.file_hash])))
            yield from (each for each in of(audit, file.commit_id, file.load) if (each.item, each.position) not in done)


def drops(audit: Audit, file: StoredLoad) -> list[tuple[str, str, str, str]]:
    """The item, step, reason and lines of the rows that were dropped."""
    query = "SELECT item, step, reason, lines FROM drops WHERE commit_id = ? AND number = ?"
    return audit.query(query, file.commit_id, file.load.number)


def keep_correction(audit: Audit, hash: str, content: bytes) -> None:
    audit.query("INSERT INTO corrections VALUES (?, ?) ON CONFLICT DO NOTHING", hash, content.decode())


def correction(audit: Audit, hash: str) -> bytes | None:
    rows = audit.query("SELECT content FROM corrections WHERE file_hash = ?", hash)
    return rows[0][0].encode() if rows else None
