"""The directory entries that have been hashed, so that no run reads an unchanged file again."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable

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


def settled_stat_hashes(audit: Audit) -> set[int]:
    """Of the entries that no run has anything to do with."""
    return {token for (token,) in audit.query("SELECT token FROM sightings WHERE token IS NOT NULL")}


def remember(audit: Audit, seen: Iterable[tuple[str, str, str, int | None]]) -> None:
    """Each is a path, its stat fingerprint, its content's hash and, unless it has failed, its stat hash."""
    update = ", ".join(f"{name} = excluded.{name}" for name in ("signature", "file_hash", "token"))
    statement = f"INSERT INTO sightings VALUES (?, ?, ?, ?) ON CONFLICT (path) DO UPDATE SET {update}"
    audit.many(statement, ((os.fsencode(path), *rest) for path, *rest in seen))
