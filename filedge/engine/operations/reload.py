"""Loading files again: when a person asks, to fill a destination, or because they are owed rows."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

from msgspec.structs import replace

from filedge.audit import dead_letters, failures, loads, seen_files
from filedge.audit.records import ALL_LINES, Failure, Load, StoredLoad, now
from filedge.engine.loading import load_files
from filedge.engine.loading.groups import Group
from filedge.engine.loading.session import Session
from filedge.engine.operations.replay import arrival_of
from filedge.engine.operations.verify import detailed_markers, discrepancies
from filedge.engine.pipeline import PathLike
from filedge.errors import UsageError, counted
from filedge.sources import hashed_file, listing
from filedge.sources.hashed_file import Arrival


class OriginalFiles:
    """Finds the bytes of loaded files again, by their hashes."""

    def __init__(self, session: Session, dir: PathLike | None, paths: Sequence[str] = ()) -> None:
        self.session, self.dir, self.paths = session, dir, paths

    @cached_property
    def _sighted(self) -> dict[str, list[str]]:
        return seen_files.paths_by_hash(self.session.audit)

    def _candidates(self, stored: StoredLoad) -> Iterator[str]:
        load, pipeline = stored.load, self.session.pipeline
        yield from (path for path in self.paths if os.path.basename(path) == load.name)
        for folder in dict.fromkeys([self.dir, None] if pipeline.entry else filter(None, [self.dir])):
            yield f"{str(pipeline.watched_directory(folder)).rstrip('/')}/{load.name}"
        yield load.notes["path"]
        yield from self._sighted.get(load.file_hash, ())

    def find(self, stored: StoredLoad) -> Arrival | None:
        load, audit = stored.load, self.session.audit
        if load.corrects:
            content = dead_letters.correction(audit, load.file_hash)
            return replace(arrival_of(content), corrects=load.corrects) if content else None
        versions = loads.same_name(audit, [load.name]).get(load.name, []) if load.previous_versions else []
        shorter = [each for each in versions if each.size < load.size and each.state == "superseded"]
        for path in self._candidates(stored):
            with suppress(UsageError, OSError, hashed_file.Changed):
                seen = listing.named(path)
                if seen.size == load.size and (found := hashed_file.hashed(seen, shorter)).hash == load.file_hash:
                    return replace(found, known_as=load.name)  # its columns may come from its name
        return None

    def require(self, files: Sequence[StoredLoad], why: str) -> None:
        """`why` goes on from each file's name."""
        if gone := [each.load for each in files if not self.find(each)]:
            more = [f"So do {len(gone) - 5:,} more files."] if gone[5:] else []
            raise UsageError("\n".join([*(_missing(load, why) for load in gone[:5]), *more, "Nothing was changed."]))


def _missing(load: Load, why: str) -> str:
    hash = load.file_hash[:12]
    if load.corrects:
        return (
            f"A correction of {load.name} {why}, and was lost with an Audit DB. Undo it by its hash, {hash}; then "
            f"reload {load.name}, and replay its dead letters again."
        )
    return (
        f"{load.name} {why}, and {load.notes['path']} no longer has the bytes that were loaded ({hash}). Put them "
        "back, or name the folder where files are archived with --dir. If it should not count, undo it by that hash. "
        "If it has grown since, run the pipeline first."
    )


def _load(
    session: Session,
    originals: OriginalFiles,
    files: Sequence[StoredLoad],
    decision: Mapping[str, str],
    kept: Mapping[str, Collection[str]],
    *,
    keep_failures: bool,
) -> list[StoredLoad]:
    """`kept` has, by hash, the tables that are to keep what they hold. Returns the files that were not found."""
    group, gone = Group(partial(load_files.load, session, keep_failures=keep_failures)), []
    session.total += sum(each.load.size for each in files)
    for stored in files:
        hash = stored.load.file_hash
        if stored.load.corrects:
            group.flush()  # it may be withdrawn with the file that it corrects
            if loads.by_hash(session.audit, [hash])[hash].state != stored.state:
                continue
        if arrival := originals.find(stored):
            notes: dict[str, object] = {
                "already": dict.fromkeys(kept.get(hash, ()), ALL_LINES),
                "succeeded": stored.load.previous_versions,
            }
            notes["extends"] = stored.load.notes.get("extends")
            notes = {**arrival.notes, "again": dict(decision), **{key: each for key, each in notes.items() if each}}
            group.add(replace(arrival, before=stored, notes=notes))
        else:
            gone.append(stored)
    group.flush()
    return gone


def _failures(session: Session, gone: Iterable[StoredLoad], why: str) -> list[Failure]:
    common = session.definition.id, now().isoformat(), "failed"
    return [Failure(f.load.file_hash, f.load.name, f.load.notes["path"], *common, _missing(f.load, why)) for f in gone]


def reload(
    session: Session,
    files: Sequence[StoredLoad],
    decision: Mapping[str, str],
    originals: OriginalFiles,
    kept: Mapping[str, Collection[str]] | None = None,
) -> None:
    """Each file's new rows take the place of its old ones in one commit. One that fails stays as it was."""
    for file in files:
        if file.state == "committed":
            continue
        load, versions = file.load, loads.versions(session.audit, file.load)
        if load.corrects:
            raise UsageError(
                f"{load.file_hash[:12]} is a correction that no longer counts", advice="Replay its dead letters again."
            )
        rival = next((each.load for each in versions if each.state == "committed" or each in files), None)
        if rival or (file.state == "superseded" and not versions):
            advice = f" Undo {rival.file_hash[:12]} first." if rival else ""
            raise UsageError(f"another version of {load.name} counts, and rows would be there twice", advice=advice)
    files, session.reloads = sorted(files, key=lambda each: each.load.place), True
    if any(table.options.needs_order for place in session.places for table in place.tables):
        originals.require(files, "must be read again")  # it could not be merged in later
    gone = _load(session, originals, files, decision, kept or {}, keep_failures=False)
    session.fail(_failures(session, gone, "must be read again"), keep=False)
    run_pending_reloads(session, originals.dir, last_chance=True)


def fill(session: Session, decision: Mapping[str, str], originals: OriginalFiles) -> None:
    """Deliver each file to the tables that lack it, or hold other rows of it than the audit says."""
    session.reloads = True
    load_files.make_ready(session)
    lacking: dict[str, set[str]] = {}
    for each in discrepancies(session, detailed_markers(session)):
        lacking.setdefault(each.file_hash, set()).add(each.table)
    files = [each for each in loads.live(session.audit) if each.load.file_hash in lacking]
    ids = {id for place in session.places for id in place.ids}
    # Under other columns or steps it goes to all tables again, so that all hold the same rows.
    same = (each.load for each in files if each.load.notes["rows_id"] == session.definition.rows_id)
    kept = {load.file_hash: ids - lacking[load.file_hash] for load in same}
    if others := len(files) - len(kept):
        session.notice(f"{counted(others, 'file')} had other columns or steps, and so will be replaced everywhere.")
    reload(session, files, decision, originals, kept)


def run_pending_reloads(session: Session, dir: PathLike | None, *, last_chance: bool) -> None:
    """Load again the files that are owed it. With `last_chance`, one that cannot be found is a failure."""
    audit, originals, tried = (
        session.audit,
        OriginalFiles(session, dir),
        {each.file_hash for each in session.report.failed},
    )
    decision = {"why": "its rows or keys depended on what has gone"}
    while due := [each for each in loads.pending(audit, "reload") if each.load.file_hash not in tried]:
        tried |= {each.load.file_hash for each in due}
        gone = _load(session, originals, due, decision, {}, keep_failures=True)
        known = {failure.file_hash for failure in failures.unresolved(audit)}
        unknown = (each for each in gone if last_chance and each.load.file_hash not in known)
        session.fail(_failures(session, unknown, "depended on what has gone, so it must be read again"))
