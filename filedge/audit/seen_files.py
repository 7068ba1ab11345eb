"""The directory entries that have been hashed, so that no run reads an unchanged file again."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable

from filedge.audit.loads import LATEST
from filedge.audit.store import Audit


def known_hashes(audit: Audit, paths: Iterable[str]) -> dict[str, tuple[str, str]]:
    """By path, the stat fingerprint of a file when it was hashed, and that hash."""
    rows = audit.among("SELECT path, signature, file_hash FROM sightings WHERE path IN (...)", map(os.fsencode, paths))
    return {os.fsdecode(path): (fingerprint, hash) for path, fingerprint, hash in rows}


def paths_by_hash(audit: Audit) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for path, hash in audit.query("SELECT path, file_hash FROM sightings"):
        found[hash].append(os.fsdecode(path))
    return found


def loaded_stat_hashes(audit: Audit) -> set[int]:
    """Of the entries whose bytes have been loaded. No run has anything to do with those."""
    return {token for (token,) in audit.query("SELECT token FROM sightings WHERE token IS NOT NULL")}


def remember(audit: Audit, seen: Iterable[tuple[str, str, str, int | None]]) -> None:
    """Each is a path, its stat fingerprint, its content's hash and its stat hash."""
    if_loaded = f"(SELECT CAST(? AS BIGINT) FROM loads WHERE {LATEST} AND file_hash = ? LIMIT 1)"
    update = ", ".join(f"{name} = excluded.{name}" for name in ("signature", "file_hash", "token"))
    statement = f"INSERT INTO sightings VALUES (?, ?, ?, {if_loaded}) ON CONFLICT (path) DO UPDATE SET {update}"
    audit.many(
        statement, ((os.fsencode(path), fingerprint, hash, token, hash) for path, fingerprint, hash, token in seen)
    )
