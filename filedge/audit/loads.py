"""The files that have been loaded: which count now, under what names, and what is still owed for them.

A file is in debt to another if rows of it were dropped as duplicates of the other's. When the creditor's rows go, the
debtor is owed a reload, so that those rows are not lost.
"""

from __future__ import annotations

import datetime as dt
import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from filedge.audit.records import Counts, EarlierVersion, Load, StoredLoad
from filedge.audit.store import Audit
from filedge.errors import UsageError, quoted, suggestion

ANYONE = ""  # the creditor of a file whose real ones were lost with an Audit DB
LATEST = "loads.state IN ('committed', 'superseded', 'undone')"  # of the loads of some bytes, the last
MOST_OF_ONE_NAME = 400  # that a file is compared with: over a year of daily ones
_NAMED = "file_hash IN (SELECT file_hash FROM names WHERE name = ?)"
_SELECT = """SELECT number, file_hash, name, size, place, corrects, detail, loads.state, id, at, definition_id
    FROM loads JOIN commits ON id = commit_id WHERE """


def _stored(row: Sequence[Any]) -> StoredLoad:
    number, hash, name, size, place, corrects, detail, *rest = row
    own = {"name": name, "size": size, "place": place, "corrects": corrects}
    return StoredLoad(Load.of(number, hash, json.loads(detail) | own), *rest)


def select(audit: Audit, where: str, *values: Any) -> list[StoredLoad]:
    return [_stored(row) for row in audit.query(_SELECT + where, *values)]


def by_hash(audit: Audit, hashes: Iterable[str]) -> dict[str, StoredLoad]:
    rows = audit.among(f"{_SELECT}{LATEST} AND file_hash IN (...)", hashes)
    return {row[1]: _stored(row) for row in rows}


def every(audit: Audit) -> list[StoredLoad]:
    return select(audit, f"{LATEST} ORDER BY place")


def live(audit: Audit) -> list[StoredLoad]:
    return select(audit, "loads.state = 'committed' ORDER BY place")


def latest(audit: Audit, most: int) -> list[StoredLoad]:
    """The files that are delivered now, newest first."""
    return select(audit, "loads.state = 'committed' AND corrects IS NULL ORDER BY place DESC LIMIT ?", most)


def latest_of_name(audit: Audit, name: str, path: str) -> list[StoredLoad]:
    """The delivered files of this name or that have grown from one, and the last that is undone.

    Newest first, and those of this path before others, since namesakes in two folders each grow.
    """
    latest = f"loads.state = ? AND {_NAMED} ORDER BY place DESC LIMIT ?"
    found = [*select(audit, latest, "committed", name, MOST_OF_ONE_NAME), *select(audit, latest, "undone", name, 1)]
    next_versions = (_next_version(audit, each.load.file_hash) for each in select(audit, latest, "superseded", name, 1))
    found += [each for each in next_versions if each and each not in found]
    return sorted(found, key=lambda each: (each.load.notes["path"] == path, each.load.place), reverse=True)


def corrections_of(audit: Audit, hashes: Iterable[str]) -> list[StoredLoad]:
    rows = audit.among(f"{_SELECT}loads.state = 'committed' AND corrects IN (...)", hashes)
    return sorted(map(_stored, rows), key=lambda each: each.load.place)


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
    hashes = {each.load.file_hash for each in named(audit, name)}
    return (
        own | hashes | {hash for (hash,) in audit.among("SELECT file_hash FROM loads WHERE corrects IN (...)", hashes)}
    )


def the_one(audit: Audit, name: str) -> StoredLoad:
    found = named(audit, name)
    found = [each for each in found if each.state != "superseded"] or found[-1:]
    if not found:
        failed = " It failed, as `filedge history` shows." if ever_named(audit, name) else ""
        raise UsageError(
            f"no file {quoted(name)} has been loaded", advice=failed or suggestion(name, recent_names(audit))
        )
    if len(found) > 1:
        choices = ", ".join(f"{each.load.file_hash[:12]} ({each.state}, {each.at[:19]})" for each in found[-8:])
        raise UsageError(
            f"{len(found)} files have been called {quoted(name)}", advice=f"Give the hash of one: {choices}."
        )
    return found[0]


def versions(audit: Audit, load: Load) -> list[StoredLoad]:
    """The other files that it took the place of or gave its place to, directly or not."""
    known, linked = {each.load.file_hash: each for each in named(audit, load.name)}, defaultdict[str, set[str]](set)
    for hash, other in ((hash, other) for hash, each in known.items() for other in each.load.previous_versions):
        linked[hash].add(other)
        linked[other].add(hash)
    found, new = set[str](), {load.file_hash}
    while new:
        found |= new
        new = set().union(*(linked[hash] for hash in new)) - found
    return [each for hash, each in known.items() if hash in found - {load.file_hash}]


def _next_version(audit: Audit, hash: str) -> StoredLoad | None:
    """The delivered file that has taken this one's place, directly or not."""
    last = "SELECT detail FROM events WHERE file_hash = ? AND kind = 'superseded' ORDER BY number DESC LIMIT 1"
    passed = set[str]()
    while hash not in passed and (stored := by_hash(audit, [hash]).get(hash)):
        if stored.state != "superseded":
            return stored if stored.state == "committed" else None
        passed.add(hash)
        hash = next((json.loads(detail)["by"] for (detail,) in audit.query(last, hash)), "")
    return None


def destinations_of(audit: Audit, hash: str) -> list[str]:
    """The ids of all exporters that these bytes were delivered to."""
    rows = audit.query("SELECT destinations FROM loads JOIN commits ON id = commit_id WHERE file_hash = ?", hash)
    return sorted({id for (ids,) in rows for id in json.loads(ids)})


def recent_names(audit: Audit) -> list[str]:
    return [name for (name,) in audit.query("SELECT name FROM loads ORDER BY place DESC LIMIT 2000")]


def states(audit: Audit, hashes: Iterable[str] | None = None) -> dict[str, str]:
    """Of these bytes, or of all that were ever loaded, by their hash."""
    query = f"SELECT file_hash, state FROM loads WHERE {LATEST}"
    return dict(audit.query(query) if hashes is None else audit.among(f"{query} AND file_hash IN (...)", hashes))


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


def next_place(audit: Audit) -> int:
    return int(audit.query("SELECT coalesce(max(place), 0) + 1 FROM loads")[0][0])


def last_arrival(audit: Audit) -> dt.datetime | None:
    """When the newest file was first loaded."""
    newest = "SELECT file_hash FROM loads WHERE corrects IS NULL AND state != 'intended' ORDER BY place DESC LIMIT 1"
    at = audit.query(f"SELECT min(at) FROM loads JOIN commits ON id = commit_id WHERE file_hash = ({newest})")[0][0]
    return dt.datetime.fromisoformat(at) if at else None


def last_file(audit: Audit, without: Collection[str] = ()) -> StoredLoad | None:
    """The file that a table in `replace` mode holds."""
    return next((each for each in latest(audit, len(without) + 1) if each.load.file_hash not in without), None)


# Names


def note_names(audit: Audit, hashes: Mapping[str, str]) -> None:
    audit.many("INSERT INTO names VALUES (?, ?) ON CONFLICT DO NOTHING", hashes.items())


def same_name(audit: Audit, names: Iterable[str]) -> dict[str, list[EarlierVersion]]:
    """The loaded files, shortest first, that have been seen under each name."""
    columns, known = "names.name, size, file_hash, rows_read, state, loads.name", "names JOIN loads USING (file_hash)"
    found: dict[str, list[EarlierVersion]] = {}
    for name, *row in sorted(
        audit.among(f"SELECT {columns} FROM {known} WHERE {LATEST} AND names.name IN (...)", names)
    ):
        found.setdefault(name, []).append(EarlierVersion(*row))
    return found


# Taking files out. These are called inside a transaction.


def _take_out(audit: Audit, hashes: Sequence[str], state: str, pending: str | None) -> None:
    audit.among(
        "UPDATE loads SET state = ?, owed = ? WHERE state = 'committed' AND file_hash IN (...)", hashes, state, pending
    )


def supersede(audit: Audit, hashes: Sequence[str], by: str, pending: str | None = None) -> None:
    _take_out(audit, hashes, "superseded", pending)
    audit.record(("superseded", each, {"by": by}) for each in hashes)


def undo(audit: Audit, gone: Sequence[Load], decision: Mapping[str, str]) -> None:
    _take_out(audit, [load.file_hash for load in gone], "undone", "retraction")
    audit.record(("undone", load.file_hash, {"name": load.name, **decision}) for load in gone)


def hand_over(audit: Audit, load: Load) -> None:
    """`load` has taken the place of others, or of an earlier load of its own bytes."""
    before = [*load.supersedes, load.file_hash]
    audit.among("UPDATE loads SET corrects = ? WHERE state = 'committed' AND corrects IN (...)", before, load.file_hash)
    if load.notes.get("corrections_owed"):
        require_reloads(audit, corrections_of(audit, [load.file_hash]))
    next_versions = [load.file_hash, *load.notes.get("extends", ())] if load.notes.get("same_keys") else []
    for upstreams in (load.supersedes, [load.file_hash]):  # apart, since it may be in debt to a correction of its own
        require_reloads(audit, dependents(audit, [each for each in upstreams if each not in next_versions]))
    audit.among("UPDATE debts SET creditor = ? WHERE creditor IN (...)", next_versions, load.file_hash)


def dependents(audit: Audit, upstreams: Sequence[str]) -> list[StoredLoad]:
    """The delivered files that dropped rows as duplicates of these files' rows."""
    dependencies = "debts JOIN loads USING (commit_id, number) WHERE state = 'committed'"
    anyone = [*upstreams, ANYONE] if upstreams else []
    hashes = {hash for (hash,) in audit.among(f"SELECT file_hash FROM {dependencies} AND creditor IN (...)", anyone)}
    return sorted(by_hash(audit, hashes - set(upstreams)).values(), key=lambda each: each.load.place)


def require_reloads(audit: Audit, files: Iterable[StoredLoad]) -> None:
    hashes = [each.load.file_hash for each in files]
    audit.among("UPDATE loads SET owed = 'reload' WHERE state = 'committed' AND file_hash IN (...)", hashes)


def pending(audit: Audit, what: str) -> list[StoredLoad]:
    """The files that are owed a `reload`, or a `retraction` from the destinations."""
    return select(audit, "owed IS NOT NULL AND owed = ? ORDER BY place", what)


def clear_pending(audit: Audit, what: str, hashes: Iterable[str]) -> None:
    audit.among("UPDATE loads SET owed = NULL WHERE owed = ? AND file_hash IN (...)", hashes, what)
