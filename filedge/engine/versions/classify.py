"""How an arrival relates to the files that are delivered. This is pure: `history.py` gathers what it goes by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import Enum, auto

from msgspec import Struct

from filedge.audit.records import Load, StoredLoad
from filedge.engine.versions.names import Naming
from filedge.results.files import LoadState


class Comparison(Struct, frozen=True):
    """Of an arrival's rows with an earlier file's."""

    overlaps: bool = False  # it has a row of that file which an `append` table would hold twice
    is_same: bool = False
    includes: bool = False  # it has all of that file's rows
    starts_alike: bool = False  # and they come first, in their order
    doubt: str | None = None  # why it may all the same be another day's
    shared: int = 0  # rows. None are counted if that file's original is gone


class Earlier(Struct, frozen=True):
    """A loaded file that the arrival may have to do with."""

    stored: StoredLoad
    at_its_path: bool  # or the last file there was a duplicate of it
    has_its_name: bool
    naming: Naming  # UNRELATED, unless both are of one period
    is_other_period: bool  # both have a period, and they differ
    came_later: bool  # which it can if the arrival is being tried again
    same_bytes: bool  # and the same values in the columns that are taken from the name
    is_extended: bool = False  # the arrival starts with all its bytes
    is_torn: bool = False  # and goes on in the middle of its last line
    is_cut: bool = False  # the arrival is the start of its bytes, and stops in the middle of a line
    rows: Comparison = Comparison()

    @property
    def load(self) -> Load:
        return self.stored.load

    @property
    def has_rows(self) -> bool:
        return self.load.counts.read > 0


class Facts(Struct, frozen=True):
    earlier: Sequence[Earlier]  # those at its path come first, and the newest first
    has_period: bool
    is_first_at_its_path: bool
    compares_rows: bool
    has_no_rows: bool = False
    has_no_place: bool = False  # its period is open or missing, and that matters for the order


class Relation(Enum):
    CUT_SHORT = auto()  # it is the start of the file at its path, and stops in the middle of a line
    STALL_ENDED = auto()  # it is the whole of a stalled upload, and its bytes were delivered before that
    NO_ROWS = auto()
    COPY = auto()  # known bytes at a new path with no period, or as another version of their own delivery
    NO_PLACE = auto()
    UNDONE_BYTES = auto()
    SAME_ROWS = auto()
    KNOWN_BYTES = auto()  # and not for another period
    OUTDATED_RESEND = auto()  # it has no period, and a file at its path came after it
    RESEND = auto()  # it has no period, and files were delivered at its path
    GROWN = auto()
    EARLIER_VERSION = auto()
    PERHAPS_A_VERSION = auto()
    LATER_VERSION = auto()
    BRINGS_BACK = auto()  # it starts with a file that was undone
    INCLUDES = auto()  # it has all the rows of a file that is not for another period
    OVERLAP = auto()
    FILLS = auto()  # it is a version of files that had no rows
    NEW = auto()


class Finding(Struct, frozen=True):
    relation: Relation
    files: Sequence[Earlier] = ()  # those that it has this relation to


def grown_from(facts: Facts) -> list[Earlier]:
    """The latest file at its path if the arrival starts with it and, if that was a stalled upload, the one before."""
    found = list[Earlier]()
    for each in (each for each in facts.earlier if each.at_its_path and each.stored.is_delivered):
        by_rows = each.rows.starts_alike and (not each.rows.doubt or each.naming is not Naming.UNRELATED)
        same_day = (each.is_extended or by_rows or (each.same_bytes and found)) and not each.is_other_period
        is_longer = not found or each.load.size > found[-1].load.size
        if each.came_later or not (each.has_rows and is_longer and (same_day or each.is_torn)):
            break
        found.append(each)
    return found


def _versions(live: Sequence[Earlier]) -> dict[Relation, list[Earlier]]:
    """It is a version of those at its own path, or else of those that it certainly is one of."""
    related = [each for each in live if each.naming is not Naming.UNRELATED]
    certain = [each for each in related if each.naming is not Naming.PERHAPS_A_VERSION]
    related = [each for each in related if each.has_its_name] or certain or related
    newer = [each for each in related if each.came_later or each.naming is Naming.EARLIER_VERSION]
    is_unclear = (
        any(each.naming is Naming.PERHAPS_A_VERSION for each in related) or len({e.load.name for e in related}) > 1
    )
    relation = (
        Relation.PERHAPS_A_VERSION if is_unclear else Relation.EARLIER_VERSION if newer else Relation.LATER_VERSION
    )
    return {relation: related}


def _is_copy_of(twin: Earlier, facts: Facts) -> bool:
    if not facts.has_period:
        return facts.is_first_at_its_path
    is_a_version = twin.naming in (Naming.LATER_VERSION, Naming.EARLIER_VERSION)
    if twin.stored.is_delivered:
        return is_a_version
    # A _v3 may go back to what _v1 said.
    follows_another = any(e.stored.is_delivered and e.naming is Naming.LATER_VERSION for e in facts.earlier)
    return is_a_version and not (twin.has_its_name or follows_another)


def classify(facts: Facts) -> Iterator[Finding]:
    """Every relation that fits, in the order in which they count."""
    live = [each for each in facts.earlier if each.stored.is_delivered]
    twins = sorted((e for e in facts.earlier if e.same_bytes and not e.is_other_period), key=lambda e: e not in live)
    resent = [each for each in live if each.has_its_name and not (facts.has_period and each.load.period)]
    versions, grown = _versions(live), grown_from(facts)
    # A correction whose rows happen to be another day's is still a correction.
    alike = (each for each in live if not (each.is_other_period and any(versions.values())))
    latest = [each for each in facts.earlier if each.at_its_path and each.stored.state is not LoadState.SUPERSEDED][:1]
    undone = [each for each in latest if each.stored.state is LoadState.UNDONE and not each.is_other_period]
    # As a month's file does that happens to start with the latest day's rows.
    takes_in_others = any(e.has_its_name and e.rows.includes and e.rows.overlaps for e in live if e not in grown)
    only_empty = facts.compares_rows and not any(each.has_rows for own in versions.values() for each in own)
    files = {
        Relation.CUT_SHORT: [each for each in live if each.is_cut],
        Relation.STALL_ENDED: grown if any(each.same_bytes for each in grown[1:]) else [],
        Relation.COPY: [each for each in twins if _is_copy_of(each, facts)],
        Relation.UNDONE_BYTES: [each for each in twins[:1] if each.stored.state is LoadState.UNDONE],
        Relation.SAME_ROWS: [
            e for e in alike if facts.compares_rows and e.has_rows and (e.same_bytes or e.rows.is_same)
        ],
        Relation.KNOWN_BYTES: twins,
        Relation.OUTDATED_RESEND: [each for each in resent if each.came_later],
        Relation.RESEND: resent,
        Relation.GROWN: [] if takes_in_others else grown,
        **({Relation.FILLS: next(iter(versions.values()))} if only_empty else versions),
        Relation.BRINGS_BACK: [e for e in undone if e.has_rows and (e.is_extended or e.rows.starts_alike)],
        Relation.INCLUDES: [
            each for each in live if each.rows.includes and each.rows.overlaps and not each.is_other_period
        ],
        Relation.OVERLAP: [each for each in live if each.rows.overlaps],
    }
    holds = {Relation.NO_ROWS: facts.has_no_rows, Relation.NO_PLACE: facts.has_no_place, Relation.NEW: True}
    return (Finding(each, files.get(each, ())) for each in Relation if files.get(each) or holds.get(each))
