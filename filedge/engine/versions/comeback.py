"""Whether a file that was undone or superseded can be loaded again, beside what has been delivered since."""

from __future__ import annotations

from collections.abc import Sequence

from filedge.audit import loads
from filedge.audit.intake import fingerprints
from filedge.audit.records import Load, StoredLoad
from filedge.engine.versions.compare import Comparer
from filedge.engine.versions.history import History
from filedge.engine.versions.names import Naming, adds_words, naming
from filedge.engine.versions.policy import is_ordered
from filedge.engine.versions.screen import RECENT
from filedge.errors import UsageError
from filedge.results.audit import EventKind
from filedge.results.files import LoadState
from filedge.results.ids import short


def _twice(load: Load, other: Load | None, cause: str = "another version of {} counts") -> UsageError:
    advice = f"Undo {other.name} ({short(other.id)}) first." if other else ""
    return UsageError(f"{cause.format(load.name)}, and rows would be there twice", advice=advice)


def _refuse_a_linked_version(history: History, file: StoredLoad, files: Sequence[StoredLoad]) -> None:
    load, versions = file.load, loads.versions(history.audit, file.load)
    hashes = {each.load.file_hash for each in versions}  # one of them may have come back, as a delivery of its own
    versions += [e for e in loads.at_path(history.audit, load.name, 50) if e.load.file_hash in hashes and e != file]
    other = next((each.load for each in versions if each.is_delivered or each in files), None)
    if other or (file.state is LoadState.SUPERSEDED and not versions):
        raise _twice(load, other)


def _is_a_version(other: Load, load: Load) -> bool:
    """Two that differ by an addition may both count, if a person has each loaded again."""
    may_be_added = other.plan.reload and (adds_words(other.name, load.name) or adds_words(load.name, other.name))
    return bool(load.period) and other.period == load.period and not may_be_added


def repeated_by(history: History, file: StoredLoad, files: Sequence[StoredLoad]) -> str | None:
    """The delivery that gives the `append` tables its rows by now, if any. It raises if rows would be doubled.

    `files` are those that are loaded again with it.
    """
    load, definition = file.load, history.definition
    if load.corrects:
        cause = f"{short(load.id)} is a correction that no longer counts"
        raise UsageError(cause, advice="Replay its dead letters again.")
    _refuse_a_linked_version(history, file, files)
    since = loads.delivered_since(history.audit, load.id, EventKind.UNDONE, EventKind.SUPERSEDED)
    newer = [each.load for each in since if not each.load.corrects and definition.source.on_resend != "append"]
    related = [each for each in newer if naming(each.name, load.name) is not Naming.UNRELATED]
    for other in (each for each in related if _is_a_version(each, load)):
        raise _twice(load, other)
    if not (newer and history.compares and history.appended and (rows := history.rows_of(load))):
        return None
    same = {id for _, id in fingerprints.with_signatures(history.audit, [fingerprints.signature_of(rows.fingerprint)])}
    comparer = Comparer(rows, history.appended)
    for other in [*(each for each in newer if each.id in same), *related[:RECENT]]:
        if not other.plan.repeats and (theirs := history.rows_of(other)) and (found := comparer.with_(theirs)).overlaps:
            if found.is_same and is_ordered(definition):
                return other.id
            raise _twice(load, other, "a file that has rows of {} has been delivered since")
    return None
