"""Hashes of delivered files' rows. They are a cache outside the chain, and can be worked out from the archive."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct, json
from xxhash import xxh3_64_intdigest

from filedge.audit.store import Audit


class ItemFingerprint(NamedTuple):
    rows: int
    total: int  # of their hashes, so that their order does not count
    first: int
    last: int


Fingerprint = Mapping[str, ItemFingerprint]  # by item, of those that have rows
_decode = json.Decoder(dict[str, ItemFingerprint]).decode


class Recent(Struct, frozen=True):
    delivery: str
    rows: int
    size: int
    typing: str | None  # the id of the columns and steps that it was worked out under, if it ever was
    fingerprint: Fingerprint  # empty if its original cannot be found


def signature_of(fingerprint: Fingerprint) -> int:
    """It is equal for files that have the same rows."""
    return xxh3_64_intdigest(repr(sorted((item, each[:2]) for item, each in fingerprint.items())).encode()) >> 1


def recent(audit: Audit, most: int) -> list[Recent]:
    """Of the files that are delivered now and have rows, newest first."""
    query = """SELECT file_hash, rows_read, size, typing, items
        FROM loads LEFT JOIN fingerprints ON delivery = file_hash
        WHERE state = 'committed' AND corrects IS NULL AND rows_read > 0 ORDER BY place DESC LIMIT ?"""
    rows = audit.query(query, most)
    return [Recent(id, read, size, typing, _decode(items or "{}")) for id, read, size, typing, items in rows]


def of(audit: Audit, delivery: str) -> Fingerprint:
    rows = audit.query("SELECT items FROM fingerprints WHERE delivery = ?", delivery)
    return _decode(rows[0][0]) if rows else {}


def with_signatures(audit: Audit, signatures: Iterable[int]) -> list[tuple[int, str]]:
    """The delivered files, of any age, that have one of these."""
    query = "SELECT signature, delivery FROM fingerprints JOIN loads ON file_hash = delivery WHERE state = 'committed'"
    return audit.among(f"{query} AND signature IN (...)", signatures)


def keep(audit: Audit, typing: str, fingerprints: Mapping[str, Fingerprint]) -> None:
    """By delivery. This and `keep_rows` are called inside a transaction."""
    update = ", ".join(f"{name} = excluded.{name}" for name in ("typing", "signature", "items"))
    audit.many(
        f"INSERT INTO fingerprints VALUES (?, ?, ?, ?) ON CONFLICT (delivery) DO UPDATE SET {update}",
        ((id, typing, signature_of(each), json.encode(each).decode()) for id, each in fingerprints.items()),
    )


def rows_at(audit: Audit, name: str, typing: str) -> dict[str, bytes]:
    """By file hash, the hashes of all rows of the latest files at a path that is overwritten."""
    rows = audit.query("SELECT file_hash, content FROM row_hashes WHERE name = ? AND typing = ?", name, typing)
    return {hash: bytes(content) for hash, content in rows}


def keep_rows(audit: Audit, name: str, typing: str, new: Mapping[str, bytes], gone: Iterable[str]) -> None:
    audit.query("DELETE FROM row_hashes WHERE name = ? AND typing != ?", name, typing)
    audit.among("DELETE FROM row_hashes WHERE name = ? AND file_hash IN (...)", [*gone, *new], name)
    audit.insert("row_hashes", ((name, hash, typing, content) for hash, content in new.items()))
