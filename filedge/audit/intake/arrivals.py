"""Each time that a path has shown other bytes, and what came of it. All that writes is called inside a transaction."""

from __future__ import annotations

import datetime as dt
import os
from collections.abc import Iterable, Sequence
from typing import Any

from filedge.audit.records import Arrival, Load, Outcome
from filedge.audit.store import Audit
from filedge.errors import UsageError, quoted
from filedge.results.files import Answer
from filedge.results.ids import hash_of

_SELECT = "SELECT * FROM arrivals WHERE "
_OPEN = "outcome IN ('waiting', 'failed')"


def _arrival(row: Sequence[Any]) -> Arrival:
    number, place, name, path, hash, size, at, outcome, delivery, deaths, answer, _ = row
    time, answer = dt.datetime.fromisoformat(at), answer and Answer(answer)
    return Arrival(number, place, name, path, hash, size, time, Outcome(outcome), delivery, deaths, answer)


def _arrivals(rows: Iterable[Sequence[Any]]) -> list[Arrival]:
    return sorted(map(_arrival, rows), key=lambda each: each.number)


def _row(each: Arrival) -> tuple[object, ...]:
    file = each.name, each.path, each.file_hash, each.size
    state = each.outcome, each.delivery, each.deaths, each.answer
    return each.number, each.place, *file, each.at.isoformat(), *state, None


def next_number(audit: Audit) -> int:
    """Arrivals and corrections take their places from one count."""
    last = "(SELECT coalesce(max(number), 0) FROM arrivals), (SELECT coalesce(max(place), 0) FROM loads)"
    return int(max(audit.query(f"SELECT {last}")[0])) + 1


def latest_of(audit: Audit, names: Iterable[str]) -> dict[str, list[Arrival]]:
    """By name, the latest in each folder that has been watched. Oldest first."""
    last = "SELECT max(number) FROM arrivals WHERE name IN (...) GROUP BY name, path"
    found: dict[str, list[Arrival]] = {}
    for each in _arrivals(audit.among(f"{_SELECT}number IN ({last})", names)):
        found.setdefault(each.name, []).append(each)
    return found


def previous_at_its_path(audit: Audit, arrival: Arrival) -> Arrival | None:
    rows = audit.query(f"{_SELECT}name = ? AND number < ? ORDER BY number DESC LIMIT 1", arrival.name, arrival.number)
    return _arrival(rows[0]) if rows else None


def deliveries_of(audit: Audit, hash: str, most: int) -> list[str]:
    """The ids that these bytes have been loaded under, newest first."""
    query = "SELECT delivery FROM arrivals WHERE file_hash = ? AND outcome = 'delivered' ORDER BY number DESC LIMIT ?"
    return [id for (id,) in audit.query(query, hash, most)]


def with_outcome(audit: Audit, outcome: Outcome) -> list[Arrival]:
    """Those that are waiting, or those that have failed."""
    return _arrivals(audit.query(f"{_SELECT}{_OPEN} AND outcome = ?", outcome))


def failed_like(audit: Audit, names: Iterable[str], hash: str) -> list[Arrival]:
    """Those that have failed under one of these names, or with these bytes."""
    rows = audit.among(f"{_SELECT}outcome = 'failed' AND (file_hash = ? OR name IN (...))", names, hash)
    return _arrivals(set(rows))


def still_open(audit: Audit, numbers: Iterable[int]) -> list[Arrival]:
    return _arrivals(audit.among(f"{_SELECT}{_OPEN} AND number IN (...)", numbers))


def times(audit: Audit) -> dict[int, dt.datetime]:
    return {number: dt.datetime.fromisoformat(at) for number, at in audit.query("SELECT number, at FROM arrivals")}


def last_delivered(audit: Audit) -> dt.datetime | None:
    rows = audit.query("SELECT at FROM arrivals WHERE outcome = 'delivered' ORDER BY number DESC LIMIT 1")
    return dt.datetime.fromisoformat(rows[0][0]) if rows else None


def recent_names(audit: Audit) -> list[str]:
    return [name for (name,) in audit.query("SELECT name FROM arrivals ORDER BY number DESC LIMIT 2000")]


def named(audit: Audit, text: str) -> list[Arrival]:
    """What a user may mean by a name, a path, the end of either, or the start of a hash. Oldest first."""
    parts = text.replace(os.sep, "/").split("/")
    for name in ("/".join(parts[at:]) for at in range(len(parts))):
        if rows := audit.query(f"{_SELECT}name = ?", name):
            return _arrivals(rows)
    ending, start = f"/{'/'.join(parts)}", text.lower()
    rows = audit.query(f"{_SELECT}substr(name, length(name) + 1 - {len(ending)}) = ?", ending)
    if not rows and len(start) >= 6:
        rows = audit.query(f"{_SELECT}substr(file_hash, 1, {len(start)}) = ?", start)
    return _arrivals(rows)


def refuse_several(text: str, found: Sequence[Arrival]) -> None:
    """`found` are those that a user may mean by `text`."""
    if len(found) > 1:
        choices = ", ".join(
            f"{each.file_hash[:12]} ({each.name}, came {each.at:%Y-%m-%dT%H:%M:%S})" for each in found[-8:]
        )
        raise UsageError(f"{quoted(text)} stands for {len(found)} files", advice=f"Give the hash of one: {choices}.")


def add(audit: Audit, new: Sequence[Arrival]) -> None:
    """One that is there, since its task or its file is tried again, only gets its count of deaths."""
    update = "ON CONFLICT (number) DO UPDATE SET deaths = excluded.deaths"
    audit.many(f"INSERT INTO arrivals VALUES ({', '.join('?' * 12)}) {update}", map(_row, new))


def adopt(audit: Audit, loads: Sequence[Load], at: dt.datetime) -> None:
    """Enter those that only the markers remember."""
    audit.among("DELETE FROM arrivals WHERE number IN (...)", (load.arrival for load in loads))
    new = (
        Arrival(e.arrival, e.sequence, e.name, e.facts.path, hash_of(e.id), e.size, at, Outcome.DELIVERED, e.id)
        for e in loads
    )
    audit.insert("arrivals", map(_row, new))


def settle(audit: Audit, outcome: Outcome, settled: Iterable[tuple[int, int, str | None]]) -> None:
    """Each is an arrival's number, its place, and the delivery that it became or that it gave way to."""
    statement = f"UPDATE arrivals SET outcome = '{outcome}', deaths = 0, place = ?, delivery = ? WHERE number = ?"
    audit.many(statement, ((place, delivery, number) for number, place, delivery in settled))


def note_other_periods(audit: Audit, periods: Iterable[tuple[str | None, int]]) -> None:
    """Each is a period, and the number of a duplicate that is for it while the file that it repeats is not."""
    audit.many("UPDATE arrivals SET period = ? WHERE number = ?", periods)


def duplicates_of(audit: Audit, ids: Iterable[str], *, of_other_periods: bool = False) -> list[Arrival]:
    """Without those that a person has called one, and those of which version 1 kept only the name."""
    own = "outcome = 'duplicate' AND answer IS NULL AND number > 0" + " AND period IS NOT NULL" * of_other_periods
    return _arrivals(audit.among(f"{_SELECT}{own} AND delivery IN (...)", ids))


def reopen(audit: Audit, duplicates: Iterable[Arrival]) -> None:
    """They are to be settled anew. Each keeps the delivery that it repeated, to be compared with that."""
    statement = "UPDATE arrivals SET outcome = 'waiting', period = NULL WHERE number IN (...)"
    audit.among(statement, (each.number for each in duplicates))


def note_survival(audit: Audit, numbers: Iterable[int]) -> None:
    """The reading of these files has ended without killing the process."""
    audit.among("UPDATE arrivals SET deaths = 0 WHERE number IN (...)", numbers)


def withdraw(audit: Audit, number: int | None = None) -> None:
    """Forget one that is waiting, or all. Whatever is at its path then arrives anew."""
    audit.query("DELETE FROM arrivals WHERE outcome = 'waiting' AND number = coalesce(?, number)", number)


def forget_answers(audit: Audit, numbers: Iterable[int]) -> None:
    audit.among("UPDATE arrivals SET answer = NULL WHERE number IN (...)", numbers)


def answer(audit: Audit, arrival: Arrival, answer: Answer) -> None:
    outcome = Outcome.FAILED if arrival.outcome is Outcome.FAILED else Outcome.WAITING
    audit.query("UPDATE arrivals SET answer = ?, outcome = ? WHERE number = ?", answer, outcome, arrival.number)
