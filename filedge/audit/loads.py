"""The files that have been loaded: which count now, in what order, and under what names."""

from __future__ import annotations

import datetime as dt
import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from filedge.audit.records import Decision, EarlierVersion, Load, NewEvent, PendingWork, StoredLoad
from filedge.audit.store import Audit
from filedge.errors import UsageError, quoted, suggestion
from filedge.results.audit import EventKind
from filedge.results.files import Counts, LoadState

LATEST = "loads.state IN ('committed', 'superseded', 'undone')"  # of the loads of some bytes, the last
MOST_OF_ONE_NAME = 400  # that a file is compared with: over a year of daily ones
_STATES = {state.value: state for state in LoadState}  # quicker than a call, for years of files
_NAMED = "file_hash IN (SELECT file_hash FROM names WHERE name = ?)"
_SELECT = """SELECT number, file_hash, name, size, place, corrects, detail, loads.state, id, at, definition_id
    FROM loads JOIN commits ON id = commit_id WHERE """


def _stored(row: Sequence[Any]) -> StoredLoad:
    number, hash, name, size, sequence, corrects, detail, state, commit_id, at, definition_id = row
    record = json.loads(detail) | {"name": name, "size": size, "place": sequence, "corrects": corrects}
    load = Load.of(number, hash, record)
    return StoredLoad(load, _STATES[state], commit_id, dt.datetime.fromisoformat(at), definition_id)


def select(audit: Audit, where: str, *values: Any) -> list[StoredLoad]:
    """For this package alone."""
    return [_stored(row) for row in audit.query(_SELECT + where, *values)]


def by_id(audit: Audit, hashes: Iterable[str]) -> dict[str, StoredLoad]:
    rows = audit.among(f"{_SELECT}{LATEST} AND file_hash IN (...)", hashes)
    return {row[1]: _stored(row) for row in rows}


def of_commit(audit: Audit, id: str) -> list[StoredLoad]:
    return select(audit, "commit_id = ? ORDER BY number", id)


def every(audit: Audit) -> list[StoredLoad]:
    return select(audit, f"{LATEST} ORDER BY place")


def since(audit: Audit, sequence: int) -> list[StoredLoad]:
    return select(audit, f"{LATEST} AND place > ? ORDER BY place", sequence)


def live(audit: Audit) -> list[StoredLoad]:
    """Those that are delivered now."""
    return select(audit, "loads.state = 'committed' ORDER BY place")


def latest(audit: Audit, most: int) -> list[StoredLoad]:
    """The files that are delivered now, newest first."""
    return select(audit, "loads.state = 'committed' AND corrects IS NULL ORDER BY place DESC LIMIT ?", most)


def last_file(audit: Audit, without: Collection[str] = ()) -> StoredLoad | None:
    """The file that a table in `replace` mode holds."""
    return next((each for each in latest(audit, len(without) + 1) if each.load.id not in without), None)


def corrections_of(audit: Audit, hashes: Iterable[str]) -> list[StoredLoad]:
    rows = audit.among(f"{_SELECT}loads.state = 'committed' AND corrects IN (...)", hashes)
    return sorted(map(_stored, rows), key=lambda each: each.load.sequence)


def destinations_of(audit: Audit, hash: str) -> list[str]:
    """The ids of all exporters that these bytes were delivered to."""
    rows = audit.query("SELECT destinations FROM loads JOIN commits ON id = commit_id WHERE file_hash = ?", hash)
    return sorted({id for (ids,) in rows for id in json.loads(ids)})


# States and order, without reading any record


def _states(rows: Iterable[tuple[str, str]]) -> dict[str, LoadState]:
    return {hash: _STATES[state] for hash, state in rows}


def states(audit: Audit, hashes: Iterable[str] | None = None) -> dict[str, LoadState]:
    """Of these bytes, or of all that were ever loaded, by their hash."""
    query = f"SELECT file_hash, state FROM loads WHERE {LATEST}"
    return _states(audit.query(query) if hashes is None else audit.among(f"{query} AND file_hash IN (...)", hashes))


def states_since(audit: Audit, sequence: int) -> dict[str, LoadState]:
    """Those of an unfinished commit too."""
    return _states(audit.query("SELECT file_hash, state FROM loads WHERE place > ?", sequence))


def taken_out(audit: Audit) -> dict[str, LoadState]:
    return _states(audit.query("SELECT file_hash, state FROM loads WHERE state IN ('superseded', 'undone')"))


def live_ids(audit: Audit) -> list[str]:
    return [hash for (hash,) in audit.query("SELECT file_hash FROM loads WHERE state = 'committed'")]


def count_displaced(audit: Audit) -> int:
    """The loads whose place another has taken."""
    return int(audit.query("SELECT count(*) FROM loads WHERE state IN ('superseded', 'reloaded')")[0][0])


def any_live_between(audit: Audit, first: int, last: int) -> bool:
    return bool(audit.query("SELECT 1 FROM loads WHERE state = 'committed' AND place > ? AND place < ?", first, last))


def last_sequence(audit: Audit) -> int:
    """Of the commits that are complete."""
    return int(audit.query("SELECT coalesce(max(place), 0) FROM loads WHERE state != 'intended'")[0][0])


def next_sequence(audit: Audit) -> int:
    return int(audit.query("SELECT coalesce(max(place), 0) + 1 FROM loads")[0][0])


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


def last_arrival(audit: Audit) -> dt.datetime | None:
    """When the newest file was first loaded."""
    newest = "SELECT file_hash FROM loads WHERE corrects IS NULL AND state != 'intended' ORDER BY place DESC LIMIT 1"
    at = audit.query(f"SELECT min(at) FROM loads JOIN commits ON id = commit_id WHERE file_hash = ({newest})")[0][0]
    return dt.datetime.fromisoformat(at) if at else None


# Names and versions


def note_names(audit: Audit, hashes: Mapping[str, str]) -> None:
    audit.many("INSERT INTO names VALUES (?, ?) ON CONFLICT DO NOTHING", hashes.items())


def recent_names(audit: Audit) -> list[str]:
    return [name for (name,) in audit.query("SELECT name FROM loads ORDER BY place DESC LIMIT 2000")]


def same_name(audit: Audit, names: Iterable[str]) -> dict[str, list[EarlierVersion]]:
    """The loaded files, shortest first, that have been seen under each name."""
    columns, known = "names.name, size, file_hash, rows_read, state, loads.name", "names JOIN loads USING (file_hash)"
    rows = audit.among(f"SELECT {columns} FROM {known} WHERE {LATEST} AND names.name IN (...)", names)
    found: dict[str, list[EarlierVersion]] = {}
    for name, size, hash, read, state, loaded_as in sorted(rows):
        found.setdefault(name, []).append(EarlierVersion(size, hash, read, _STATES[state], loaded_as))
    return found


def latest_of_name(audit: Audit, name: str, path: str) -> list[StoredLoad]:
    """The delivered files of this name or that have grown from one, and the last that is undone.

    Newest first, and those of this path before others, since files of one name in two folders each grow.
    """

    def newest(state: LoadState, most: int) -> list[StoredLoad]:
        return select(audit, f"loads.state = ? AND {_NAMED} ORDER BY place DESC LIMIT ?", state, name, most)

    found = [*newest(LoadState.COMMITTED, MOST_OF_ONE_NAME), *newest(LoadState.UNDONE, 1)]
    grown = (_current_version(audit, each.load.id) for each in newest(LoadState.SUPERSEDED, 1))
    found += [each for each in grown if each and each not in found]
    return sorted(found, key=lambda each: (each.load.facts.path == path, each.load.sequence), reverse=True)


def _current_version(audit: Audit, hash: str) -> StoredLoad | None:
    """The delivered file that has taken this one's place, directly or not."""
    last = "SELECT detail FROM events WHERE file_hash = ? AND kind = 'superseded' ORDER BY number DESC LIMIT 1"
    passed = set[str]()
    while hash not in passed and (stored := by_id(audit, [hash]).get(hash)):
        if stored.state is not LoadState.SUPERSEDED:
            return stored if stored.is_delivered else None
        passed.add(hash)
        hash = next((json.loads(detail)["by"] for (detail,) in audit.query(last, hash)), "")
    return None


def versions(audit: Audit, load: Load) -> list[StoredLoad]:
    """The other files that it took the place of or gave its place to, directly or not."""
    known, linked = {each.load.id: each for each in named(audit, load.name)}, defaultdict[str, set[str]](set)
    for hash, other in ((hash, other) for hash, each in known.items() for other in each.load.previous_versions):
        linked[hash].add(other)
        linked[other].add(hash)
    found, new = set[str](), {load.id}
    while new:
        found |= new
        new = set().union(*(linked[hash] for hash in new)) - found
    return [each for hash, each in known.items() if hash in found - {load.id}]


def named(audit: Audit, name: str) -> list[StoredLoad]:
    """What a user may mean by a file's name, its path or the start of its hash. Oldest first."""
    found = select(audit, f"{LATEST} AND {_NAMED} ORDER BY place", os.path.basename(name))
    if found or len(name) < 6:
        return found
    return select(audit, f"{LATEST} AND substr(file_hash, 1, {len(name)}) = ? ORDER BY place", name.lower())


def ever_named(audit: Audit, name: str) -> set[str]:
    """The hashes that `named` finds, and those of files that only failed."""
    failed = audit.query("SELECT file_hash, detail FROM events WHERE kind = 'failed'")
    own = {hash for hash, detail in failed if json.loads(detail)["name"] == os.path.basename(name)}
    own |= {hash for hash, _ in failed if len(name) >= 6 and hash.startswith(name.lower())}
    hashes = {each.load.id for each in named(audit, name)}
    corrections = audit.among("SELECT file_hash FROM loads WHERE corrects IN (...)", hashes)
    return own | hashes | {hash for (hash,) in corrections}


def meant_by(audit: Audit, name: str) -> Sequence[StoredLoad]:
    """Like `named`, but it raises if there is none."""
    if not (found := named(audit, name)):
        failed = "It failed, as `filedge history` shows." if ever_named(audit, name) else ""
        advice = failed or suggestion(name, recent_names(audit))
        raise UsageError(f"no file {quoted(name)} has been loaded", advice=advice)
    return found


def the_one(audit: Audit, name: str) -> StoredLoad:
    found = meant_by(audit, name)
    found = [each for each in found if each.state is not LoadState.SUPERSEDED] or found[-1:]
    if len(found) > 1:
        choices = (f"{each.load.id[:12]} ({each.state}, {each.at:%Y-%m-%dT%H:%M:%S})" for each in found[-8:])
        advice = f"Give the hash of one: {', '.join(choices)}."
        raise UsageError(f"{len(found)} files have been called {quoted(name)}", advice=advice)
    return found[0]


# Taking files out. These are called inside a transaction.


def _take_out(audit: Audit, hashes: Sequence[str], state: LoadState, pending: PendingWork | None) -> None:
    statement = "UPDATE loads SET state = ?, owed = ? WHERE state = 'committed' AND file_hash IN (...)"
    audit.among(statement, hashes, state, pending)


def supersede(audit: Audit, hashes: Sequence[str], by: str, pending: PendingWork | None = None) -> None:
    _take_out(audit, hashes, LoadState.SUPERSEDED, pending)
    audit.record(NewEvent(EventKind.SUPERSEDED, each, {"by": by}) for each in hashes)


def undo(audit: Audit, gone: Sequence[Load], decision: Decision) -> None:
    _take_out(audit, [load.id for load in gone], LoadState.UNDONE, PendingWork.RETRACTION)
    audit.record(NewEvent(EventKind.UNDONE, load.id, {"name": load.name, **decision.detail}) for load in gone)


def mark_reloaded(audit: Audit, hashes: Iterable[str]) -> None:
    """The loads of these bytes so far give way to a new one."""
    statement = "UPDATE loads SET state = 'reloaded', owed = NULL WHERE state != 'intended' AND file_hash IN (...)"
    audit.among(statement, hashes)


def reassign_correction(audit: Audit, correction: Load) -> None:
    audit.query("UPDATE loads SET corrects = ? WHERE file_hash = ?", correction.corrects, correction.id)
