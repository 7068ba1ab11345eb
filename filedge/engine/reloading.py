"""Loading files again: when a person asks, to fill a destination, or because they are owed rows."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from filedge.audit import failures, letters, loads
from filedge.audit.records import Failure, Filed, now
from filedge.engine import arrivals, sightings
from filedge.engine.arrivals import Arrival
from filedge.engine.corrections import arrival_of
from filedge.engine.delivery import ALL_LINES
from filedge.engine.pipeline import PathLike
from filedge.engine.selection import Group
from filedge.engine.session import Session
from filedge.errors import UsageError, counted


class Sources:
    """Finds the bytes of loaded files again, by their hashes."""

    def __init__(self, session: Session, dir: PathLike | None, paths: Sequence[str] = ()) -> None:
        self.session, self.dir, self.paths = session, dir, paths

    @cached_property
    def _sighted(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, (_, hash) in loads.sightings(self.session.audit).items():
            found.setdefault(hash, []).append(os.fsdecode(path))
        return found

    def _candidates(self, filed: Filed) -> Iterator[str]:
        load, pipeline = filed.load, self.session.pipeline
        yield from (path for path in self.paths if os.path.basename(path) == load.name)
        for folder in dict.fromkeys([self.dir, None] if pipeline.entry else filter(None, [self.dir])):
            yield f"{str(pipeline.watched_directory(folder)).rstrip('/')}/{load.name}"
        yield load.notes["path"]
        yield from self._sighted.get(load.file_hash, ())

    def find(self, filed: Filed) -> Arrival | None:
        load = filed.load
        if load.corrects:
            content = letters.correction(self.session.audit, load.file_hash)
            return replace(arrival_of(content), corrects=load.corrects) if content else None
        for path in self._candidates(filed):
            with suppress(UsageError, OSError, arrivals.Changed):
                if (seen := sightings.named(path)).size == load.size and (
                    found := arrivals.hashed(seen)
                ).hash == load.file_hash:
                    return replace(found, known_as=load.name)  # its columns may come from its name
        return None

    def require(self, files: Sequence[Filed], why: str) -> None:
        """`why` goes on from the files' names."""
        if gone := [each.load.name for each in files if not self.find(each)]:
            names = ", ".join(gone[:5]) + (f" and {len(gone) - 5:,} more" if gone[5:] else "")
            raise UsageError(
                f"{names} {why}, and cannot be found with the bytes that were loaded. Nothing was changed. "
                "Put that right, or name the folder where files are archived with --dir."
            )


def _load(
    session: Session,
    sources: Sources,
    files: Sequence[Filed],
    decision: Mapping[str, str],
    kept: Mapping[str, Collection[str]],
    *,
    keep_failures: bool,
) -> list[Filed]:
    """`kept` has, by hash, the tables that are to keep what they hold. Returns the files that were not found."""
    group, gone = Group(partial(session.load, keep_failures=keep_failures)), []
    session.total += sum(each.load.size for each in files)
    for filed in files:
        hash = filed.load.file_hash
        if filed.load.corrects:
            group.flush()  # it may be withdrawn with the file that it corrects
            if loads.by_hash(session.audit, [hash])[hash].state != filed.state:
                continue
        if arrival := sources.find(filed):
            already = {"already": dict.fromkeys(kept[hash], ALL_LINES)} if kept.get(hash) else {}
            group.add(replace(arrival, before=filed, notes={**arrival.notes, "again": dict(decision), **already}))
        else:
            gone.append(filed)
    group.flush()
    return gone


def reload(
    session: Session,
    files: Sequence[Filed],
    decision: Mapping[str, str],
    sources: Sources,
    kept: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Each file's new rows take the place of its old ones in one commit. One that fails stays as it was."""
    for each in (each.load for each in files if each.state == "superseded"):
        raise UsageError(f"{each.name} ({each.file_hash[:12]}) was superseded, and its rows would be there twice.")
    for each in (each.load for each in files if each.load.corrects and each.state != "committed"):
        raise UsageError(f"{each.file_hash[:12]} is a correction that was undone. Replay its dead letters again.")
    files, session.reloads = sorted(files, key=lambda each: each.load.place), True
    sources.require(files, "must be read again")
    for gone in _load(session, sources, files, decision, kept or {}, keep_failures=False):
        session.leave(gone.load.name)
    pay_debts(session, sources.dir, last_chance=True)


def fill(session: Session, decision: Mapping[str, str], sources: Sources) -> None:
    """Deliver each file to the tables that lack it, or hold other rows of it than the audit says."""
    from filedge.engine.verifying import discrepancies

    session.reloads = True
    _ = session.destinations
    lacking: dict[str, set[str]] = {}
    for each in discrepancies(session):
        lacking.setdefault(each.file_hash, set()).add(each.table)
    files = [each for each in loads.live(session.audit) if each.load.file_hash in lacking]
    ids = {id for place in session.places for id in place.ids}
    # Under other columns or steps it goes to all tables again, so that all hold the same rows.
    same = (each.load for each in files if each.load.notes["rows_id"] == session.definition.rows_id)
    kept = {load.file_hash: ids - lacking[load.file_hash] for load in same}
    if others := len(files) - len(kept):
        session.notice(f"{counted(others, 'file')} had other columns or steps, and so will be replaced everywhere.")
    reload(session, files, decision, sources, kept)


def pay_debts(session: Session, dir: PathLike | None, *, last_chance: bool) -> None:
    """Load again the files that are owed it. With `last_chance`, one that cannot be found is a failure."""
    audit, sources, tried = session.audit, Sources(session, dir), {each.file_hash for each in session.report.failed}
    decision = {"why": "its rows or keys depended on what has gone"}
    while due := [each for each in loads.owed(audit, "reload") if each.load.file_hash not in tried]:
        tried |= {each.load.file_hash for each in due}
        gone = _load(session, sources, due, decision, {}, keep_failures=True)
        known = {failure.file_hash for failure in failures.unresolved(audit)}
        reason = (
            "{}: its rows or keys depended on what has gone, so it must be read again, and it is no longer at {}. "
            "Put it back."
        )
        session.fail(
            [
                Failure(
                    load.file_hash,
                    load.name,
                    path,
                    session.definition.id,
                    now().isoformat(),
                    "failed",
                    reason.format(load.name, path),
                )
                for load in (each.load for each in gone if last_chance and each.load.file_hash not in known)
                for path in [load.notes["path"]]
            ]
        )
