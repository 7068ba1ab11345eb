"""The Audit DB: opening it, its append-only events, and the state that follows from them."""

from __future__ import annotations

import datetime as dt
import hashlib
import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filedge.audit import schema
from filedge.audit.records import Counts, DeadLetter, Drop, Earlier, Failure, Intent, Load, now
from filedge.errors import UsageError, quoted, surroundings

Event = tuple[str, str | None, Mapping[str, Any]]  # kind, file hash, detail
_LOAD = "number, file_hash, name, size, supersedes, detail"


def sqlite_path(url: str, root: Path, origin: str) -> Path:
    """The file of a `sqlite:///` URL. `origin` stands for the URL in messages, since it may hold a password."""
    if not url.lower().startswith("sqlite:///") or url[10:] in ("", ":memory:") or "?" in url:
        raise UsageError(
            f"{origin} must be a SQLite URL with no options, such as sqlite:////var/lib/filedge/orders.db."
        )
    return root / os.path.expanduser(url[10:])


class Audit:
    def __init__(self, path: Path, pipeline: str, where: str) -> None:
        """Opens the Audit DB at `path`, or creates it, stamped with `pipeline`. Messages call it `where`."""
        self.path, self.where = path, where
        self.db = self.connect()
        try:
            self.id = self._stamp(pipeline)
        except BaseException:
            self.db.close()
            raise

    def connect(self) -> sqlite3.Connection:
        with self.guard():
            db = sqlite3.connect(self.path, timeout=10, isolation_level=None, check_same_thread=False)
            db.execute("PRAGMA synchronous = FULL")
        return db

    def guard(self) -> Any:
        return surroundings(self.where, sqlite3.Error)

    def close(self) -> None:
        self.db.close()

    def copy_to(self, path: Path) -> None:
        with self.guard(), closing(sqlite3.connect(path)) as copy:
            self.db.backup(copy)

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self.guard():
            return self.db.execute(sql, values).fetchall()

    def _stamp(self, pipeline: str) -> str:
        tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
        if not self.query(tables):
            self.query("PRAGMA journal_mode = WAL")  # so that `status` can read during a run
            with self.transaction():
                if not self.query(tables):
                    for statement in schema.STATEMENTS:
                        self.query(statement)
                    self.query("INSERT INTO stamp VALUES (?, ?, ?)", schema.VERSION, os.urandom(8).hex(), pipeline)
        if ("stamp",) not in self.query(tables):
            raise UsageError(f"{self.where} is some other database, not an Audit DB. Give the pipeline a new file.")
        version, id, owner = self.query("SELECT version, audit_id, pipeline FROM stamp")[0]
        if version > schema.VERSION:
            raise UsageError(f"{self.where} was written by a later release of Filedge. Upgrade this one.")
        if owner != pipeline:
            raise UsageError(f"{self.where} belongs to the pipeline {quoted(owner)}. Give {pipeline} one of its own.")
        return str(id)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE")
        try:
            with self.guard():
                yield
                self.db.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):  # after a full disk SQLite has rolled back by itself
                self.db.execute("ROLLBACK")
            raise

    def record(self, events: Iterable[Event]) -> None:
        """Append events. Each one's digest covers the one before, so that none can be changed unnoticed."""
        number, digest = next(iter(self.query("SELECT number, digest FROM events ORDER BY 1 DESC LIMIT 1")), (0, ""))
        at, rows = now().isoformat(), []
        for kind, file_hash, detail in events:
            number += 1
            row = (number, at, kind, file_hash, json.dumps(detail))
            digest = hashlib.sha256("\n".join([digest, *(str(part or "") for part in row)]).encode()).hexdigest()
            rows.append((*row, digest))
        self.db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)

    # Definitions

    def definition_text(self, id: str) -> str | None:
        return next((text for (text,) in self.query("SELECT text FROM definitions WHERE id = ?", id)), None)

    def attachments(self, id: str) -> dict[str, str]:
        return dict(json.loads(self.query("SELECT attachments FROM definitions WHERE id = ?", id)[0][0]))

    def keep_definition(self, id: str, text: str, attachments: Mapping[str, str]) -> None:
        if self.definition_text(id) is None:
            others = json.dumps(dict(attachments))
            with self.transaction():
                self.query("INSERT INTO definitions VALUES (?, ?, ?)", id, text, others)
                self.record(
                    [("defined", None, {"id": id, "sha256": hashlib.sha256((text + others).encode()).hexdigest()})]
                )

    # Commits. As far as `intend`, these are called inside one transaction.

    def add_dead_letters(self, commit_id: str, letters: Iterable[DeadLetter]) -> None:
        rows = ((commit_id, *vars(letter).values()) for letter in letters)
        self.db.executemany("INSERT INTO dead_letters VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def add_drops(self, commit_id: str, drops: Iterable[Drop]) -> None:
        rows = ((commit_id, *vars(drop).values()) for drop in drops)
        self.db.executemany("INSERT INTO drops VALUES (?, ?, ?, ?, ?, ?)", rows)

    def add_key_pages(self, commit_id: str, space: str, pages: Iterable[tuple[int, int, bytes, bytes]]) -> None:
        rows = ((commit_id, space, *page) for page in pages)
        self.db.executemany("INSERT INTO key_pages VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def intend(self, intent: Intent) -> None:
        id, places = intent.commit_id, json.dumps(list(intent.destinations))
        self.query(
            "INSERT INTO commits VALUES (?, ?, ?, 'intended', ?)",
            id,
            intent.definition_id,
            intent.at.isoformat(),
            places,
        )
        rows = [
            (
                id,
                load.number,
                load.file_hash,
                load.name,
                load.size,
                json.dumps(list(load.supersedes)),
                *vars(load.counts).values(),
                json.dumps(load.detail),
            )
            for load in intent.loads
        ]
        self.db.executemany("INSERT INTO loads VALUES (?, ?, ?, ?, ?, 'intended', ?, ?, ?, ?, ?, ?)", rows)
        detail = {
            "commit": id,
            "destinations": list(intent.destinations),
            "files": [load.file_hash for load in intent.loads],
        }
        self.record([("intended", None, detail)])

    def unfinished(self) -> Intent | None:
        for id, definition_id, at, places in self.query(
            "SELECT id, definition_id, at, destinations FROM commits WHERE state = 'intended'"
        ):
            loads = [_load(row) for row in self.query(f"SELECT {_LOAD} FROM loads WHERE commit_id = ? ORDER BY 1", id)]
            return Intent(id, definition_id, dt.datetime.fromisoformat(at), json.loads(places), loads)
        return None

    def complete(self, intent: Intent) -> None:
        """Record that every destination has the commit."""
        with self.transaction():
            self.query("UPDATE commits SET state = 'committed' WHERE id = ?", intent.commit_id)
            self.query("UPDATE loads SET state = 'committed' WHERE commit_id = ?", intent.commit_id)
            events: list[Event] = []
            for load in intent.loads:
                common = {"name": load.name, "size": load.size, "commit": intent.commit_id}
                events.append(
                    ("committed", load.file_hash, {**common, "definition": intent.definition_id, **load.detail})
                )
            self.record(events)
            self.note_names({load.name: load.file_hash for load in intent.loads})
            for load in intent.loads:
                self.supersede(load.supersedes, load.file_hash)
            self.resolve({load.notes["path"]: load.file_hash for load in intent.loads})

    def supersede(self, hashes: Sequence[str], by: str) -> None:
        if hashes:
            self.db.executemany(
                "UPDATE loads SET state = 'superseded' WHERE file_hash = ?", [[each] for each in hashes]
            )
            self.record(("superseded", each, {"by": by}) for each in hashes)

    def abandon(self, intent: Intent) -> None:
        """Record that no destination has the commit. Its files are loaded afresh."""
        with self.transaction():
            self.query("UPDATE commits SET state = 'abandoned' WHERE id = ?", intent.commit_id)
            for table in ("loads", "dead_letters", "drops", "key_pages"):
                self.query(f"DELETE FROM {table} WHERE commit_id = ?", intent.commit_id)
            self.record([("abandoned", None, {"commit": intent.commit_id})])

    def commit_ids(self) -> set[str]:
        return {id for (id,) in self.query("SELECT id FROM commits WHERE state != 'abandoned'")}

    # Files

    def loaded(self) -> dict[str, str]:
        """The name under which each hash was loaded. A superseded file counts: its rows are in its successor's."""
        return dict(self.query("SELECT file_hash, name FROM loads"))

    def hashes(self, state: str) -> set[str]:
        """Of the files that are `committed`, or `superseded`."""
        return {hash for (hash,) in self.query("SELECT file_hash FROM loads WHERE state = ?", state)}

    def note_names(self, hashes: Mapping[str, str]) -> None:
        self.db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", hashes.items())

    def shorter_than(self, name: str, size: int) -> list[Earlier]:
        """The loaded files, shortest first, that have been seen under this name."""
        columns, known = "size, file_hash, rows_read, state = 'committed'", "names JOIN loads USING (file_hash)"
        rows = self.query(f"SELECT {columns} FROM {known} WHERE names.name = ? AND size < ? ORDER BY size", name, size)
        return [Earlier(*row) for row in rows]

    def stands_alone(self, hash: str, other: str) -> bool:
        """Whether a loaded file can have given up no row to `other` as a duplicate."""
        later = "(SELECT rowid FROM loads WHERE file_hash = ?) > rowid"
        return bool(self.query(f"SELECT 1 FROM loads WHERE file_hash = ? AND (dropped = 0 OR {later})", hash, other))

    def sightings(self) -> dict[bytes, tuple[str, str]]:
        """By path, the file system's signature of a file when it was hashed, and that hash."""
        return {path: (signature, hash) for path, signature, hash in self.query("SELECT * FROM sightings")}

    def note_sightings(self, sightings: Collection[tuple[bytes, str, str]]) -> None:
        self.db.executemany("INSERT OR REPLACE INTO sightings VALUES (?, ?, ?)", sightings)

    # Failures

    def failures(self) -> list[Failure]:
        return [Failure(*row) for row in self.query("SELECT * FROM failures ORDER BY at, name")]

    def fail(self, failures: Sequence[Failure]) -> None:
        self.resolve({failure.path: failure.file_hash for failure in failures}, by_name_only=True)
        rows = [tuple(vars(failure).values()) for failure in failures]
        self.db.executemany("INSERT OR REPLACE INTO failures VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        self.record(
            ("failed", each.file_hash, {"name": each.name, "definition": each.definition_id, "reason": each.reason})
            for each in failures
        )

    def resolve(self, arrived: Mapping[str, str], *, by_name_only: bool = False) -> None:
        """Close the failures that these files, by their paths, put right or take the place of."""
        hashes = set() if by_name_only else set(arrived.values())
        by_name = {os.path.basename(path): hash for path, hash in arrived.items()}
        for failure in self.failures():
            # A namesake in another folder takes its place only once the failed file has gone.
            new = arrived.get(failure.path) or (None if os.path.exists(failure.path) else by_name.get(failure.name))
            replaced = new not in (None, failure.file_hash) and failure.state != "dismissed"
            if replaced or failure.file_hash in hashes:
                self.query("DELETE FROM failures WHERE file_hash = ? AND name = ?", failure.file_hash, failure.name)
            if replaced:
                self.record([("replaced", failure.file_hash, {"name": failure.name, "by": new})])

    def decide(self, failure: Failure, state: str, who: str, why: str) -> None:
        """Requeue or dismiss a failure."""
        with self.transaction():
            where = "file_hash = ? AND name = ?"
            self.query(f"UPDATE failures SET state = ? WHERE {where}", state, failure.file_hash, failure.name)
            self.record([(state, failure.file_hash, {"name": failure.name, "who": who, "why": why})])

    # Reports

    def totals(self) -> tuple[int, Counts]:
        """The files that are delivered now, and their rows."""
        sums = ", ".join(f"coalesce(sum({name}), 0)" for name in ("rows_read", "delivered", "rejected", "dropped"))
        files, *rows = self.query(f"SELECT count(*), {sums} FROM loads WHERE state = 'committed'")[0]
        return files, Counts(*rows)

    def latest(self, most: int) -> list[tuple[str, str, Load]]:
        """The last loads, newest first, each after its time and its definition's id."""
        live = "loads JOIN commits ON id = commit_id WHERE loads.state = 'committed'"
        rows = self.query(f"SELECT at, definition_id, {_LOAD} FROM {live} ORDER BY loads.rowid DESC LIMIT ?", most)
        return [(row[0], row[1], _load(row[2:])) for row in rows]

    def dead_letters(self, name: str | None = None) -> Iterator[DeadLetter]:
        """Those of the files that are delivered now."""
        live = "file_hash IN (SELECT file_hash FROM loads WHERE state = 'committed' AND name = coalesce(?, name))"
        with self.guard():
            for row in self.db.execute(f"SELECT * FROM dead_letters WHERE {live} ORDER BY rowid", [name]):
                yield DeadLetter(*row[1:])


def _load(row: Sequence[Any]) -> Load:
    number, hash, name, size, supersedes, detail = row
    notes = json.loads(detail)
    items = {item: Counts(**counts) for item, counts in notes.pop("items").items()}
    return Load(number, hash, name, size, items, json.loads(supersedes), notes)
