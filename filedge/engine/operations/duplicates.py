"""Looking at duplicates again, when what they were left out for no longer holds."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from filedge.audit import loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, Load, Outcome
from filedge.engine.loading.new_files import NewFiles
from filedge.engine.loading.session import Session
from filedge.engine.versions.compare import Comparer
from filedge.engine.versions.file_rows import read_rows
from filedge.engine.versions.history import History
from filedge.engine.versions.incoming import Numbering
from filedge.engine.versions.order import periods_for
from filedge.engine.versions.originals import Originals
from filedge.sources.entries import Changed


def settle_open(session: Session, originals: Originals, numbers: Sequence[int] = ()) -> None:
    """These arrivals, and then those that wait, as a duplicate does once the file that it repeated has gone."""
    audit, periods = session.audit, periods_for(originals, (), session.notice)
    new_files = NewFiles(session, originals, periods, Numbering(arrivals.next_number(audit), 0))
    new_files.retry(arrivals.still_open(audit, numbers))
    new_files.retry(arrivals.with_outcome(audit, Outcome.WAITING))


def _differs(history: History, duplicate: Arrival, load: Load) -> bool:
    with suppress(Changed):
        if (planned := history.originals.of_arrival(duplicate)) and (old := history.rows_of(load)):
            new = read_rows(history.definition, planned, history.cancel)
            return bool(new.count and not new.errors and not Comparer(new, ()).with_(old).is_same)
    return False


def differing(history: History, files: Sequence[Load]) -> list[Arrival]:
    """The duplicates of these files that have other rows under today's columns, such as one that was not declared."""
    changed = {each.id: each for each in files if each.facts.rows_id != history.definition.rows_id}
    found = arrivals.duplicates_of(history.audit, changed)
    return [each for each in found if _differs(history, each, changed[str(each.delivery)])]


def is_no_repeat_now(history: History, load: Load, repeated: str) -> bool:
    """Of a delivery that the `append` tables left out: whether under today's columns it has none of that one's rows."""
    if load.facts.rows_id == history.definition.rows_id:
        return False
    new, old = (history.rows_of(each) for each in (load, loads.by_id(history.audit, [repeated])[repeated].load))
    return bool(new and old and not Comparer(new, ()).with_(old).shared)
