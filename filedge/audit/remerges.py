"""The merging that is still to be done, since a delivery came late or has gone. Writes are inside a transaction."""

from __future__ import annotations

from msgspec import Struct, json

from filedge.audit.records import Position
from filedge.audit.store import Audit

_SETTING, _GIVEN_UP = "remerge", "remerge_given_up"


class Owed(Struct, frozen=True):
    after: Position | None = None  # the deliveries after this one must be merged again
    gone: frozenset[str] = frozenset()  # all must, if these have left a trace
    whole: bool = False  # all must
    obstacles: frozenset[tuple[str, str]] = frozenset()  # the hash and name of each file that has failed for this


def _stored(audit: Audit, name: str) -> Owed | None:
    text = audit.setting(name)
    return json.decode(text, type=Owed) if text else None


def _add(audit: Audit, name: str, more: Owed) -> None:
    known = _stored(audit, name) or Owed()
    after = min(filter(None, [known.after, more.after]), default=None)
    both = Owed(after, known.gone | more.gone, known.whole or more.whole, known.obstacles | more.obstacles)
    audit.set(name, json.encode(both).decode())


def owed(audit: Audit) -> Owed | None:
    return _stored(audit, _SETTING)


def given_up(audit: Audit) -> Owed | None:
    """What runs no longer try, since the failure that stood in its way was dismissed."""
    return _stored(audit, _GIVEN_UP)


def require(audit: Audit, more: Owed) -> None:
    _add(audit, _SETTING, more)


def clear(audit: Audit) -> None:
    audit.set(_SETTING, None)


def give_up(audit: Audit, merging: Owed) -> None:
    _add(audit, _GIVEN_UP, merging)
    clear(audit)


def take_up_again(audit: Audit) -> None:
    if merging := given_up(audit):
        require(audit, merging)
        audit.set(_GIVEN_UP, None)
