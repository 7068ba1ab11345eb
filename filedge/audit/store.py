"""An open Audit DB: its stamp, its hash chain of events, and the definitions that files were loaded under."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from filedge.audit.database import schema
from filedge.audit.database.connection import Database
from filedge.audit.records import Event, now
from filedge.errors import UsageError, quoted

News = tuple[str, str | None, Mapping[str, Any]]  # an event's kind, file hash and detail
# What decides how a run goes. A dry run works on a copy of it.
_STATE = ("stamp", "definitions", "commits", "loads", "names", "sightings", "failures", "corrections", "debts")
_LETTERS = ("dead_letters", "observations")


def digest_of(previous: str, *parts: object) -> str:
    return hashlib.sha256("\n".join([previous, *(str(part or "") for part in parts)]).encode()).hexdigest()


def fingerprint(text: str, attachments: str) -> str:
    return hashlib.sha256((text + attachments).encode()).hexdigest()


class Audit:
    def __init__(self, database: Database, pipeline: str) -> None:
        """Creates the tables, stamped with `pipeline`, if the database is empty."""
        self.database, self.where = database, database.where
        self.query, self.among, self.transaction = database.query, database.among, database.transaction
        self.insert, self.many = database.insert, database.many
        self.id = self._stamp(pipeline)

    def _stamp(self, pipeline: str) -> str:
        if not self.database.tables():
            with self.database.creating():
                if not self.database.tables():
                    self._create(pipeline)
        if "stamp" not in self.database.tables():
            raise UsageError(
                f"{self.where} is some other database, not an Audit DB", advice="Give the pipeline an empty one."
            )
        version, id, owner = self.query("SELECT version, audit_id, pipeline FROM stamp")[0]
        if version > schema.VERSION:
            raise UsageError(f"{self.where} was written by a later release of Filedge", advice="Upgrade this one.")
        if owner != pipeline:
            raise UsageError(
                f"{self.where} belongs to the pipeline {quoted(owner)}", advice=f"Give {pipeline} one of its own."
            )
        return str(id)

    def _create(self, pipeline: str) -> None:
        for table, columns in schema.TABLES.items():
            self.query(f"CREATE TABLE {table} ({columns.format(**self.database.WORDS)})")
        guards = (statement for table in schema.APPEND_ONLY for statement in self.database.append_only(table))
        for statement in (*schema.INDEXES, *guards):
            self.query(statement)
        self.insert("stamp", [(schema.VERSION, os.urandom(8).hex(), pipeline)])

    def copy_state_to(self, copy: Audit, *, with_dead_letters: bool) -> None:
        with self.transaction(reading=True), copy.transaction():
            copy.query("DELETE FROM stamp")
            for table in (*_STATE, "keyed", "key_runs", *(_LETTERS if with_dead_letters else ())):
                copy.insert(table, self.query(f"SELECT * FROM {table}"))
            for (run,) in self.query("SELECT id FROM key_runs"):
                copy.insert("key_pages", self.query("SELECT * FROM key_pages WHERE run = ?", run))
        copy.id = self.id

    # Events

    def head(self) -> tuple[int, str]:
        """The last event's number and digest."""
        return next(iter(self.query("SELECT number, digest FROM events ORDER BY 1 DESC LIMIT 1")), (0, ""))

    def record(self, news: Iterable[News]) -> None:
        """Append events, inside a transaction. Each one's digest covers the one before."""
        if not (news := list(news)):
            return
        (number, digest), at, rows = self.head(), now().isoformat(), []
        for kind, file_hash, detail in news:
            row = (number := number + 1, at, kind, file_hash, json.dumps(detail))
            rows.append((*row, digest := digest_of(digest, *row)))
        self.insert("events", rows)

    def events(self) -> Iterator[Event]:
        """All of them, oldest first."""
        last = 0
        while rows := self.query("SELECT * FROM events WHERE number > ? ORDER BY number LIMIT 10000", last):
            yield from (Event(*row) for row in rows)
            last = rows[-1][0]

    def latest_events(self, most: int, hashes: Iterable[str] | None = None) -> list[Event]:
        """Oldest first. With `hashes`, those of these files alone."""
        if hashes is None:
            rows = self.query("SELECT * FROM events WHERE kind != 'intended' ORDER BY number DESC LIMIT ?", most)
        else:
            rows = self.among("SELECT * FROM events WHERE file_hash IN (...)", hashes)
        return [Event(*row) for row in sorted(rows)[-most:]]

    # Definitions

    def definition_text(self, id: str) -> str | None:
        return next((text for (text,) in self.query("SELECT text FROM definitions WHERE id = ?", id)), None)

    def attachments(self, id: str) -> dict[str, str]:
        return dict(json.loads(self.query("SELECT attachments FROM definitions WHERE id = ?", id)[0][0]))

    def keep_definition(self, id: str, text: str, attachments: Mapping[str, str]) -> None:
        if self.definition_text(id) is None:
            others = json.dumps(dict(attachments))
            with self.transaction():
                self.insert("definitions", [(id, text, others)])
                self.record([("defined", None, {"id": id, "sha256": fingerprint(text, others)})])
