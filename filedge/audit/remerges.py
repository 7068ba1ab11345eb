"""The merging that is still to be done, since a delivery came late or has gone. Writes are inside a transaction."""

from __future__ import annotations

from msgspec import Struct, json

from filedge.audit.records import Position
from filedge.audit.store import Audit

_SETTING = "remerge"


class Owed(Struct, frozen=True):
    after: Position | None = None  # the deliveries after this one must be merged again
    gone: frozenset[str] = frozenset()  # all must, if these have left a trace
    whole: bool = False  # all must
    obstacles: frozenset[tuple[str, str]] = frozenset()  # the hash and name of each file that has failed for this


def owed(audit: Audit) -> Owed | None:
    text = audit.setting(_SETTING)
    return json.decode(text, type=Owed) if text else None


def require(audit: Audit, more: Owed) -> None:
    known = owed(audit) or Owed()
    after = min(filter(None, [known.after, more.after]), default=None)
    both = Owed(after, known.gone | more.gone, known.whole or more.whole, known.obstacles | more.obstacles)
    audit.set(_SETTING, json.encode(both).decode())


def clear(audit: Audit) -> None:
    audit.set(_SETTING, None)
