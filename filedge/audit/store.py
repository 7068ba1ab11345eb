"""An open Audit DB: its stamp, its hash chain of events, and the definitions that files were loaded under."""

from __future__ import annotations

import datetime as dt
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping

from filedge.audit.database import migrations, schema
from filedge.audit.database.connection import Database
from filedge.audit.records import NewEvent, StoredEvent, now
from filedge.errors import UsageError, quoted
from filedge.results.audit import EventKind

# What decides how a run goes. A dry run works on a copy of it.
_STATE = ("stamp", "definitions", "commits", "loads", "sightings", "failures", "corrections", "debts")
_INTAKE = ("arrivals", "archived", "fingerprints", "settings")
_DEAD_LETTERS = ("dead_letters", "observations")


def digest_of(previous: str, *parts: object) -> str:
    return hashlib.sha256("\n".join([previous, *(str(part or "") for part in parts)]).encode()).hexdigest()


def definition_digest(text: str, attachments: str) -> str:
    return hashlib.sha256((text + attachments).encode()).hexdigest()


class Audit:
    """`query`, `among`, `insert` and `many` are for this package alone."""

    def __init__(self, database: Database, pipeline: str) -> None:
        """Creates the tables, stamped with `pipeline`, if the database is empty."""
        self.database, self.where = database, database.where
        self.query, self.among, self.transaction = database.query, database.among, database.transaction
        self.insert, self.many = database.insert, database.many
        self.id, self.version = self._stamp(pipeline)

    def _stamp(self, pipeline: str) -> tuple[str, int]:
        if not self.database.tables():
            with self.database.creating():
                if not self.database.tables():
                    self._create(pipeline)
        if "stamp" not in self.database.tables():
            raise UsageError(
                f"{self.where} is some other database, not an Audit DB", advice="Give the pipeline an empty one."
            )
        version, id, owner = self.query("SELECT version, audit_id, pipeline FROM stamp")[0]
        if version > migrations.latest_version():
            raise UsageError(f"{self.where} was written by a later release of Filedge", advice="Upgrade this one.")
        if owner != pipeline:
            raise UsageError(
                f"{self.where} belongs to the pipeline {quoted(owner)}", advice=f"Give {pipeline} one of its own."
            )
        return str(id), int(version)

    def _create(self, pipeline: str) -> None:
        for table, columns in schema.TABLES.items():
            self.query(f"CREATE TABLE {table} ({columns.format(**self.database.WORDS)})")
        guards = (statement for table in schema.APPEND_ONLY for statement in self.database.append_only(table))
        for statement in (*schema.INDEXES, *guards):
            self.query(statement)
        self.insert("stamp", [(migrations.latest_version(), os.urandom(8).hex(), pipeline)])

    def restamp(self, id: str) -> None:
        """Take the id of a lost Audit DB, inside a transaction."""
        self.id = id
        self.query("UPDATE stamp SET audit_id = ?", id)

    def copy_state_from(self, original: Audit, *, with_dead_letters: bool) -> None:
        with original.transaction(reading=True), self.transaction():
            self.query("DELETE FROM stamp")
            for table in (*_STATE, *_INTAKE, "keyed", "key_runs", *(_DEAD_LETTERS if with_dead_letters else ())):
                self.insert(table, original.query(f"SELECT * FROM {table}"))
            for (run,) in original.query("SELECT id FROM key_runs"):
                self.insert("key_pages", original.query("SELECT * FROM key_pages WHERE run = ?", run))
        self.id = original.id

    def setting(self, name: str) -> str | None:
        return next((value for (value,) in self.query("SELECT value FROM settings WHERE name = ?", name)), None)

    def set(self, name: str, value: str | None) -> None:
        """Inside a transaction."""
        self.query("DELETE FROM settings WHERE name = ?", name)
        self.insert("settings", [(name, value)] if value else [])

    # Events

    def head(self) -> tuple[int, str]:
        """The last event's number and digest."""
        return next(iter(self.query("SELECT number, digest FROM events ORDER BY 1 DESC LIMIT 1")), (0, ""))

    def started(self) -> dt.datetime | None:
        """The time of the first event."""
        rows = self.query("SELECT at FROM events WHERE number = 1")
        return dt.datetime.fromisoformat(rows[0][0]) if rows else None

    def record(self, events: Iterable[NewEvent]) -> None:
        """Append events, inside a transaction. Each one's digest covers the one before."""
        if not (events := list(events)):
            return
        (number, digest), at, rows = self.head(), now().isoformat(), []
        for event in events:
            row = (number := number + 1, at, event.kind.value, event.file_hash, json.dumps(event.detail))
            rows.append((*row, digest := digest_of(digest, *row)))
        self.insert("events", rows)

    def events(self) -> Iterator[StoredEvent]:
        """All of them, oldest first."""
        last = 0
        while rows := self.query("SELECT * FROM events WHERE number > ? ORDER BY number LIMIT 10000", last):
            yield from (StoredEvent(*row) for row in rows)
            last = rows[-1][0]

    def latest_events(self, most: int, hashes: Iterable[str] | None = None) -> list[StoredEvent]:
        """Oldest first. With `hashes`, those of these files alone."""
        if hashes is None:
            rows = self.query("SELECT * FROM events WHERE kind != 'intended' ORDER BY number DESC LIMIT ?", most)
        else:
            rows = self.among("SELECT * FROM events WHERE file_hash IN (...)", hashes)
        return [StoredEvent(*row) for row in sorted(rows)[-most:]]

    # Definitions

    def definition_text(self, id: str) -> str | None:
        return next((text for (text,) in self.query("SELECT text FROM definitions WHERE id = ?", id)), None)

    def attachments(self, id: str) -> dict[str, str]:
        return dict(json.loads(self.query("SELECT attachments FROM definitions WHERE id = ?", id)[0][0]))

    def definitions(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        """Each one's id, text and attachments."""
        return ((id, text, json.loads(others)) for id, text, others in self.query("SELECT * FROM definitions"))

    def keep_definition(self, id: str, text: str, attachments: Mapping[str, str]) -> None:
        if self.definition_text(id) is None:
            others = json.dumps(dict(attachments))
            with self.transaction():
                self.insert("definitions", [(id, text, others)])
                self.record([NewEvent(EventKind.DEFINED, None, {"id": id, "sha256": definition_digest(text, others)})])
