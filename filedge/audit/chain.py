"""Checking the Audit DB against its own hash chain."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import astuple

from filedge.audit import loads
from filedge.audit.store import Audit, digest_of, fingerprint


def faults(audit: Audit, digests: dict[int, str]) -> Iterator[str]:
    """What has been changed behind Filedge's back. It fills `digests` with each event's, by number."""
    previous, last = "", 0
    files: dict[str, tuple[str, dict[str, Any]]] = {}  # what the events say: each hash's state and record
    defined: dict[str, str] = {}
    for event in audit.events():
        digests[event.number] = event.digest
        if event.number != last + 1:
            yield f"events {last + 1} to {event.number - 1} are missing."
        elif event.digest != digest_of(previous, event.number, event.at, event.kind, event.file_hash, event.text):
            yield f"event {event.number} ({event.kind}) has been altered."
            previous, last = event.digest, event.number
            continue
        previous, last, hash = event.digest, event.number, event.file_hash or ""
        if event.kind in ("committed", "restored"):
            files[hash] = (detail := event.detail).pop("state", "committed"), detail
        elif event.kind in ("superseded", "undone") and hash in files:
            files[hash] = event.kind, files[hash][1]
        elif event.kind == "defined":
            defined[event.detail["id"]] = event.detail["sha256"]
    for id, text, attachments in audit.query("SELECT * FROM definitions"):
        if defined.pop(id, None) != fingerprint(text, attachments):
            yield f"the text of definition {id} is not the one that was recorded."
    yield from (f"definition {id} has been deleted." for id in defined)
    rejected = {
        (id, n): count
        for id, n, count in audit.query("SELECT commit_id, number, count(*) FROM dead_letters GROUP BY 1, 2")
    }
    counts = "SELECT commit_id, number, rows_read, delivered, rejected, dropped FROM loads"
    figures = {(id, number): tuple(rest) for id, number, *rest in audit.query(counts)}
    rebuilt = {id for (id,) in audit.query("SELECT id FROM commits WHERE state = 'rebuilt'")}
    for stored in loads.every(audit):
        load, key = stored.load, (stored.commit_id, stored.load.number)
        state, told = files.pop(load.file_hash, ("", {}))
        held = {"commit": stored.commit_id, "definition": stored.definition_id, **load.record}
        moved = {"corrects": None}  # a correction follows its file as that grows
        if (state, told | moved) != (stored.state, held | moved) or figures[key] != astuple(load.counts):
            yield f"the account of {load.name} ({load.file_hash[:12]}) is not what its events say."
        elif stored.commit_id not in rebuilt and rejected.get(key, 0) != load.counts.rejected:
            yield f"{load.name} has {rejected.get(key, 0):,} dead letters, for {load.counts.rejected:,} rejected rows."
    yield from (f"the account of {told['name']} ({hash[:12]}) has been deleted." for hash, (_, told) in files.items())
