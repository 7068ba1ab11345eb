"""What a session is opened for. That is settled before it opens, and does not change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto

from msgspec import Struct

from filedge.audit.dedupe_index import DedupeIndex
from filedge.audit.store import Audit
from filedge.engine.delivery.markers import MarkerSummary


class Purpose(Enum):
    RUN = auto()
    RELOAD = auto()
    CORRECT = auto()  # undo, requeue, resolve or replay
    SET_UP = auto()  # migrate or rebuild, for which the Audit DB may be new
    VERIFY = auto()  # it holds the lock, so that nothing changes meanwhile, and changes nothing itself
    TASK = auto()  # part of a run on a cluster, whose client holds the lock and has prepared the destinations


class Mode(Struct, frozen=True):
    purpose: Purpose
    # A dry run is a real one that writes to no destination and calls no aspect, against a copy of the Audit DB.
    dry_run: bool = False
    # Of a task: the id of its run, and what the client has found in the markers.
    run_id: str | None = None
    markers: MarkerSummary | None = None
    shares_archive: bool = True  # if not, the client has put the files there

    @property
    def writes(self) -> bool:
        """To destinations and aspects."""
        return not self.dry_run and self.purpose is not Purpose.VERIFY

    @property
    def needs_an_audit(self) -> bool:
        return self.purpose in (Purpose.RELOAD, Purpose.CORRECT, Purpose.VERIFY)


class CommitGate:
    """Stands before each commit. On one machine it is always open; on a cluster a task waits here for earlier ones."""

    def await_turn(self) -> None:
        """Called before anything that depends on earlier commits."""

    def confirm_run(self) -> None:
        """Called inside a transaction that must not be made once the run has ended."""

    def rely_on(self, premises: Callable[[], object]) -> None:
        """The plans for the files in hand hold for as long as this gives the same."""

    def dedupe_index(self, audit: Audit, forget: Sequence[str]) -> DedupeIndex:
        return DedupeIndex(audit, forget)
