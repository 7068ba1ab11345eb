"""What did not get through: rejected rows, their corrections, and the observations that aspects missed."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import astuple

from filedge.audit import loads
from filedge.audit.records import DeadLetter, Filed, Load, Missed
from filedge.audit.store import Audit


def of(audit: Audit, commit_id: str, load: Load) -> Iterator[DeadLetter]:
    """All of one load's, corrected or not."""
    query = "SELECT item, line, step, reason, original, plain FROM dead_letters WHERE commit_id = ? AND number = ?"
    turns: Counter[tuple[str, int]] = Counter()
    for item, line, step, reason, original, plain in sorted(audit.query(query, commit_id, load.number)):
        turns[item, line] += 1
        cells, turn = json.loads(original), turns[item, line]
        yield DeadLetter(load.file_hash, load.name, item, line, step, reason, cells, json.loads(plain), turn)


def spots(correction: Load) -> set[tuple[str, str]]:
    """The item and spot of each dead letter that a correction stands in for."""
    return {(item, spot) for item, listed in correction.notes["letters"].items() for spot in listed}


def still_open(audit: Audit, files: Iterable[Filed] | None = None) -> Iterator[DeadLetter]:
    """Those of these files, or of all that are delivered now, that no correction stands in for."""
    if files is None:
        files = loads.select(audit, "loads.state = 'committed' AND rejected > 0 ORDER BY place")
    for file in files:
        if file.state == "committed":
            done = set().union(*(spots(each.load) for each in loads.corrections_of(audit, [file.load.file_hash])))
            yield from (each for each in of(audit, file.commit_id, file.load) if (each.item, each.spot) not in done)


def drops(audit: Audit, file: Filed) -> list[tuple[str, str, str, str]]:
    """The item, step, reason and lines of the rows that were dropped."""
    query = "SELECT item, step, reason, lines FROM drops WHERE commit_id = ? AND number = ?"
    return audit.query(query, file.commit_id, file.load.number)


def keep_correction(audit: Audit, hash: str, content: bytes) -> None:
    audit.query("INSERT INTO corrections VALUES (?, ?) ON CONFLICT DO NOTHING", hash, content.decode())


def correction(audit: Audit, hash: str) -> bytes | None:
    rows = audit.query("SELECT content FROM corrections WHERE file_hash = ?", hash)
    return rows[0][0].encode() if rows else None


_MISSED = "aspect, step, file_hash, file_name, row_count, reason"


def add_missed(audit: Audit, commit_id: str, missed: Iterable[tuple[Missed, bytes]]) -> None:
    rows = ((commit_id, *astuple(each)[:-1], payload) for each, payload in missed)
    audit.insert(f"observations (commit_id, {_MISSED}, payload)", rows)


def missed(audit: Audit) -> list[Missed]:
    return [Missed(*row) for row in audit.query(f"SELECT {_MISSED}, serial FROM observations ORDER BY serial")]


def payload(audit: Audit, letter: Missed) -> bytes:
    return bytes(audit.query("SELECT payload FROM observations WHERE serial = ?", letter.serial)[0][0])


def close_missed(audit: Audit, letter: Missed, kind: str, decision: Mapping[str, str]) -> None:
    detail = {"name": letter.file_name, "aspect": letter.aspect, "step": letter.step, "rows": letter.row_count}
    with audit.transaction():
        audit.query("DELETE FROM observations WHERE serial = ?", letter.serial)
        audit.record([(kind, letter.file_hash or None, {**detail, **decision})])
