"""Checking the Audit DB against its own hash chain. Records are compared as they are stored, key by key."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from filedge.audit.loads import LATEST
from filedge.audit.records import CommitState, StoredEvent
from filedge.audit.store import Audit, definition_digest, digest_of
from filedge.results.audit import EventKind
from filedge.results.ids import short

_COUNTS = ("read", "delivered", "rejected", "dropped")
_LOADS = f"""SELECT file_hash, loads.state, commits.state, id, definition_id, number, name, size, place, detail,
    rows_read, delivered, rejected, dropped FROM loads JOIN commits ON id = commit_id WHERE {LATEST} ORDER BY place"""


class ChainCheck:
    """`faults` says what has been changed behind Filedge's back."""

    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.digests: dict[int, str] = {}  # each event's, by number
        # What the intact events say: each hash's state and record, and each definition's digest.
        self._files: dict[str, tuple[str, dict[str, Any]]] = {}
        self._definitions: dict[str, str] = {}
        self.faults = [*self._check_events(), *self._check_definitions(), *self._check_loads()]

    def _check_events(self) -> Iterator[str]:
        previous, last = "", 0
        for event in self.audit.events():
            self.digests[event.number] = event.digest
            if event.number != last + 1:
                yield f"events {last + 1} to {event.number - 1} are missing."
                self._believe(event)
            elif event.digest != digest_of(previous, event.number, event.at, event.kind, event.file_hash, event.text):
                yield f"event {event.number} ({event.kind}) has been altered."
            else:
                self._believe(event)
            previous, last = event.digest, event.number

    def _believe(self, event: StoredEvent) -> None:
        hash = event.file_hash or ""
        if event.kind in (EventKind.COMMITTED, EventKind.RESTORED):
            self._files[hash] = (detail := event.detail).pop("state", "committed"), detail
        elif event.kind in (EventKind.SUPERSEDED, EventKind.UNDONE) and hash in self._files:
            self._files[hash] = event.kind, self._files[hash][1]
        elif event.kind == EventKind.DEFINED:
            self._definitions[event.detail["id"]] = event.detail["sha256"]

    def _check_definitions(self) -> Iterator[str]:
        for id, text, attachments in self.audit.query("SELECT * FROM definitions"):
            if self._definitions.pop(id, None) != definition_digest(text, attachments):
                yield f"the text of definition {id} is not the one that was recorded."
        yield from (f"definition {id} has been deleted." for id in self._definitions)

    def _check_loads(self) -> Iterator[str]:
        rows = self.audit.query("SELECT commit_id, number, count(*) FROM dead_letters GROUP BY 1, 2")
        dead_letters = {(commit, number): count for commit, number, count in rows}
        for row in self.audit.query(_LOADS):
            hash, state, commit_state, commit, definition, number, name, size, sequence, detail, *counts = row
            own = {"commit": commit, "definition": definition, "name": name, "size": size, "place": sequence}
            told_state, told = self._files.pop(hash, ("", {}))
            # A correction follows its file as that grows, and periods follow the pipeline's rule.
            told = {key: value for key, value in told.items() if key not in ("corrects", "period", "period_order")}
            kept, rejected = dead_letters.get((commit, number), 0), counts[_COUNTS.index("rejected")]
            if (told_state, told) != (state, own | json.loads(detail)) or counts != _totals(told):
                yield f"the account of {name} ({short(hash)}) is not what its events say."
            elif commit_state != CommitState.REBUILT and kept != rejected:
                yield f"{name} has {kept:,} dead letters, for {rejected:,} rejected rows."
        for hash, (_, told) in self._files.items():
            yield f"the account of {told['name']} ({short(hash)}) has been deleted."


def _totals(record: dict[str, Any]) -> list[int]:
    return [sum(item[key] for item in record["items"].values()) for key in _COUNTS]
