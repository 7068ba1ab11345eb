"""The files that have been loaded: which count now, in what order, and under what names."""

from __future__ import annotations

import datetime as dt
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from filedge.audit.intake import arrivals
from filedge.audit.records import Decision, Load, NewEvent, Outcome, PendingWork, Position, StoredLoad
from filedge.audit.store import Audit
from filedge.errors import UsageError, quoted, suggestion
from filedge.results.audit import EventKind
from filedge.results.files import Counts, LoadState
from filedge.results.ids import number_of

LATEST = "loads.state IN ('committed', 'superseded', 'undone')"  # of the loads of a delivery, the last
_STATES = {state.value: state for state in LoadState}  # quicker than a call, for years of files
_FILES = "loads.state = 'committed' AND corrects IS NULL"
_SELECT = """SELECT number, file_hash, name, size, place, corrects, period, period_order, detail, loads.state, id, at,
    definition_id FROM loads JOIN commits ON id = commit_id WHERE """


def _stored(row: Sequence[Any]) -> StoredLoad:
    number, id, *own, detail, state, commit_id, at, definition_id = row
    columns = dict(zip(("name", "size", "place", "corrects", "period", "period_order"), own, strict=True))
    load = Load.of(number, id, json.loads(detail) | columns)
    return StoredLoad(load, _STATES[state], commit_id, dt.datetime.fromisoformat(at), definition_id)


def select(audit: Audit, where: str, *values: Any) -> list[StoredLoad]:
    """For this package alone."""
    return [_stored(row) for row in audit.query(_SELECT + where, *values)]


def by_id(audit: Audit, ids: Iterable[str]) -> dict[str, StoredLoad]:
    rows = audit.among(f"{_SELECT}{LATEST} AND file_hash IN (...)", ids)
    return {row[1]: _stored(row) for row in rows}


def of_commit(audit: Audit, id: str) -> list[StoredLoad]:
    return select(audit, "commit_id = ? ORDER BY number", id)


def every(audit: Audit) -> list[StoredLoad]:
    return select(audit, f"{LATEST} ORDER BY place")


def committed_since(audit: Audit, event: int) -> tuple[int, list[StoredLoad]]:
    """Those that were committed after this event, and the number of the last such event."""
    rows = audit.query("SELECT number, file_hash FROM events WHERE number > ? AND kind = 'committed' ORDER BY 1", event)
    found = by_id(audit, (id for _, id in rows))
    return rows[-1][0] if rows else event, [found[id] for _, id in rows]


def delivered_since(audit: Audit, id: str, *kinds: EventKind) -> list[StoredLoad]:
    """Those that count now, and were committed after this file's last event of these kinds, if it has one."""
    [(event,)] = audit.among("SELECT max(number) FROM events WHERE file_hash = ? AND kind IN (...)", kinds, id)
    return [each for each in committed_since(audit, event)[1] if each.is_delivered] if event else []


def live(audit: Audit, after: Position | None = None) -> list[StoredLoad]:
    """Those that are delivered now, in their order."""
    where, values = ("AND (period_order, place) > (?, ?)", after) if after else ("", ())
    return select(audit, f"loads.state = 'committed' {where} ORDER BY period_order, place", *values)


def latest(audit: Audit, most: int) -> list[StoredLoad]:
    """The files that are delivered now, by their first arrival, newest first."""
    return select(audit, f"{_FILES} ORDER BY place DESC LIMIT ?", most)


def last_file(audit: Audit, without: Collection[str] = ()) -> StoredLoad | None:
    """The last in the order of deliveries, which a table in `replace` mode holds."""
    last = select(audit, f"{_FILES} ORDER BY period_order DESC, place DESC LIMIT ?", len(without) + 1)
    return next((each for each in last if each.load.id not in without), None)


def at_path(audit: Audit, name: str, most: int) -> list[StoredLoad]:
    """The delivered and the undone files of this name, newest first."""
    states = "loads.state IN ('committed', 'undone') AND corrects IS NULL"
    found = select(audit, f"name = ? AND {states} ORDER BY place DESC LIMIT ?", name, most)
    return sorted(found, key=lambda each: -each.load.arrival)


def in_period(audit: Audit, period: str | None, names: Iterable[str]) -> list[StoredLoad]:
    """Newest first."""
    rows = audit.among(f"{_SELECT}{LATEST} AND corrects IS NULL AND period = ? AND name IN (...)", names, period)
    return sorted(map(_stored, rows), key=lambda each: -each.load.arrival)


def at_places(audit: Audit, places: Iterable[int]) -> list[StoredLoad]:
    return [_stored(row) for row in audit.among(f"{_SELECT}{_FILES} AND place IN (...)", places)]


def corrections_of(audit: Audit, ids: Iterable[str]) -> list[StoredLoad]:
    rows = audit.among(f"{_SELECT}loads.state = 'committed' AND corrects IN (...)", ids)
    return sorted(map(_stored, rows), key=lambda each: each.load.sequence)


def destinations_of(audit: Audit, id: str) -> list[str]:
    """The ids of all exporters that this file was delivered to."""
    rows = audit.query("SELECT destinations FROM loads JOIN commits ON id = commit_id WHERE file_hash = ?", id)
    return sorted({id for (ids,) in rows for id in json.loads(ids)})


# States and order, without reading any record


def _states(rows: Iterable[tuple[str, str]]) -> dict[str, LoadState]:
    return {hash: _STATES[state] for hash, state in rows}


def states(audit: Audit, ids: Iterable[str] | None = None) -> dict[str, LoadState]:
    """Of these deliveries, or of all that were ever loaded."""
    query = f"SELECT file_hash, state FROM loads WHERE {LATEST}"
    return _states(audit.query(query) if ids is None else audit.among(f"{query} AND file_hash IN (...)", ids))


def taken_out(audit: Audit) -> dict[str, LoadState]:
    return _states(audit.query("SELECT file_hash, state FROM loads WHERE state IN ('superseded', 'undone')"))


def live_ids(audit: Audit) -> list[str]:
    return [hash for (hash,) in audit.query("SELECT file_hash FROM loads WHERE state = 'committed'")]


def count_displaced(audit: Audit) -> int:
    """The loads whose place another has taken."""
    return int(audit.query("SELECT count(*) FROM loads WHERE state IN ('superseded', 'reloaded')")[0][0])


def known_names(audit: Audit, names: Iterable[str]) -> set[str]:
    return {name for (name,) in audit.among("SELECT DISTINCT name FROM loads WHERE name IN (...)", names)}


def names_in_periods(audit: Audit, periods: Iterable[str]) -> list[tuple[str, str]]:
    return audit.among(f"SELECT period, name FROM loads WHERE {LATEST} AND period IN (...)", periods)


def last_period_before(audit: Audit, place: int) -> int:
    """The greatest `period_order` of the files that came before that place."""
    rows = audit.query("SELECT period_order FROM loads WHERE place + 0 < ? ORDER BY period_order DESC LIMIT 1", place)
    return int(rows[0][0]) if rows else 0


def totals(audit: Audit) -> tuple[int, Counts]:
    """The files that are delivered now, and their rows. A corrected row was read once, and is no longer rejected."""
    sums = ", ".join(f"sum({name})" for name in ("rows_read", "delivered", "rejected", "dropped"))
    rows = audit.query(f"SELECT corrects IS NULL, count(*), {sums} FROM loads WHERE state = 'committed' GROUP BY 1")
    files, counts = 0, Counts()
    for is_file, count, *figures in rows:
        read, delivered, rejected, dropped = map(int, figures)
        files += count * is_file
        counts += Counts(read, delivered, rejected, dropped) if is_file else Counts(0, delivered, -read, dropped)
    return files, counts


# Versions, and names


def versions(audit: Audit, load: Load) -> list[StoredLoad]:
    """The other files that it took the place of or gave its place to, directly or not."""
    linked = defaultdict[str, set[str]](set)
    for each in select(audit, f"{LATEST} AND (detail LIKE ? OR detail LIKE ?)", '%"supersedes"%', '%"succeeded"%'):
        for other in each.load.previous_versions:
            linked[each.load.id].add(other)
            linked[other].add(each.load.id)
    found, new = set[str](), {load.id}
    while new:
        found |= new
        new = set().union(*(linked[id] for id in new)) - found
    return [each for each in by_id(audit, found - {load.id}).values() if not each.load.corrects]


def named(audit: Audit, name: str) -> list[StoredLoad]:
    """What a user may mean by a file's name, its path, or the start of its id. Oldest first."""
    if id := re.fullmatch(r"([0-9a-f]{6,64})(?:-([0-9]{1,9}))?", name.lower()):
        found = select(audit, f"{LATEST} AND substr(file_hash, 1, {len(id[1])}) = ? ORDER BY place", id[1])
        if found := [each for each in found if not id[2] or number_of(each.load.id) == int(id[2])]:
            return found
    meant = arrivals.named(audit, name)
    # A duplicate stands for the file that it repeats, unless some file was loaded under its name.
    own = [each for each in meant if each.outcome is Outcome.DELIVERED]
    own = own or [each for each in meant if each.outcome is Outcome.DUPLICATE]
    return sorted(by_id(audit, {each.delivery or "" for each in own}).values(), key=lambda each: each.load.arrival)


def ever_named(audit: Audit, name: str) -> set[str]:
    """The ids that `named` finds, those of their corrections, and the hashes of files that were never loaded."""
    failed = audit.query("SELECT file_hash, detail FROM events WHERE kind = 'failed'")
    own = {hash for hash, detail in failed if json.loads(detail)["name"] == name}
    own |= {hash for hash, _ in failed if len(name) >= 6 and hash.startswith(name.lower())}
    own |= {id for each in arrivals.named(audit, name) for id in (each.delivery or each.file_hash,)}
    ids = {each.load.id for each in named(audit, name)}
    corrections = audit.among("SELECT file_hash FROM loads WHERE corrects IN (...)", ids)
    return own | ids | {id for (id,) in corrections}


def meant_by(audit: Audit, name: str) -> Sequence[StoredLoad]:
    """Like `named`, but it raises if there is none."""
    if not (found := named(audit, name)):
        failed = "It failed, is held or was replaced, as `filedge history` shows." if ever_named(audit, name) else ""
        advice = failed or suggestion(name, arrivals.recent_names(audit))
        raise UsageError(f"no file {quoted(name)} has been loaded", advice=advice)
    return found


def the_one(audit: Audit, name: str) -> StoredLoad:
    found = meant_by(audit, name)
    found = [each for each in found if each.state is not LoadState.SUPERSEDED] or found[-1:]
    if len(found) > 1:
        shared = Counter(each.load.file_hash for each in found)
        choices = (
            f"{each.load.id[:12]}{f'-{number_of(each.load.id)}' * (shared[each.load.file_hash] > 1)} "
            f"({each.load.name}, {each.state}, {each.at:%Y-%m-%dT%H:%M:%S})"
            for each in found[-8:]
        )
        advice = f"Give the hash of one: {', '.join(choices)}."
        raise UsageError(f"{quoted(name)} stands for {len(found)} files", advice=advice)
    return found[0]


# Taking files out. These are called inside a transaction.


def _take_out(audit: Audit, ids: Sequence[str], state: LoadState, pending: PendingWork | None) -> None:
    statement = "UPDATE loads SET state = ?, owed = ? WHERE state = 'committed' AND file_hash IN (...)"
    audit.among(statement, ids, state, pending)
    arrivals.reopen(audit, arrivals.duplicates_of(audit, ids, of_other_periods=True))


def supersede(audit: Audit, ids: Sequence[str], by: str, pending: PendingWork | None = None) -> None:
    _take_out(audit, ids, LoadState.SUPERSEDED, pending)
    audit.record(NewEvent(EventKind.SUPERSEDED, each, {"by": by}) for each in ids)


def undo(audit: Audit, gone: Sequence[Load], decision: Decision) -> None:
    _take_out(audit, [load.id for load in gone], LoadState.UNDONE, PendingWork.RETRACTION)
    audit.record(NewEvent(EventKind.UNDONE, load.id, {"name": load.name, **decision.detail}) for load in gone)


def mark_reloaded(audit: Audit, ids: Iterable[str]) -> None:
    """The loads of these deliveries so far give way to a new one."""
    statement = "UPDATE loads SET state = 'reloaded', owed = NULL WHERE state != 'intended' AND file_hash IN (...)"
    audit.among(statement, ids)


def reassign_correction(audit: Audit, correction: Load) -> None:
    audit.query("UPDATE loads SET corrects = ? WHERE file_hash = ?", correction.corrects, correction.id)


def set_periods(audit: Audit, periods: Iterable[tuple[str | None, int, str]]) -> None:
    """Each is a period, its order, and the delivery that is to have them."""
    audit.many("UPDATE loads SET period = ?, period_order = ? WHERE file_hash = ?", periods)
