"""The audit's records as the API's results, which leave out what only the engine needs."""

from __future__ import annotations

import datetime as dt

from msgspec import convert
from msgspec.structs import asdict

from filedge.audit.records import Load, RejectedRow, StoredEvent, StoredLoad
from filedge.errors import SurroundingsError
from filedge.results.audit import Event, EventDetail, EventKind
from filedge.results.files import AuditedFile, Counts, DeadLetter, LoadedFile
from filedge.results.ids import hash_of


def loaded_file(load: Load) -> LoadedFile:
    facts, plan = load.facts, load.plan
    return LoadedFile(
        name=load.name,
        file_hash=load.file_hash,
        delivery=load.id,
        period=load.period,
        size=load.size,
        path=facts.path,
        rows=load.counts,
        items=load.items,
        rejected_by=facts.rejected_by,
        dropped_by=facts.dropped_by,
        asserted=facts.asserted,
        sums=facts.sums,
        dialect=facts.dialect,
        spellings=facts.spellings,
        new_columns=facts.new_columns,
        absent_columns=facts.absent_columns,
        lines_set_aside=facts.lines_set_aside,
        set_aside_at=facts.set_aside_at,
        corrects=load.corrects,
        supersedes=plan.supersedes,
        extends=plan.extends if plan.supersedes else (),
        repeats=plan.repeats,
        late=plan.is_late,
        reloaded=plan.reload is not None,
        added_to_same_name=plan.added_to_same_name,
        resolves_failure=plan.resolves_failure,
        corrections_withdrawn=plan.corrections_withdrawn,
    )


def audited_file(stored: StoredLoad) -> AuditedFile:
    return AuditedFile(
        **asdict(loaded_file(stored.load)),
        state=stored.state,
        commit=stored.commit_id,
        at=stored.at,
        definition_id=stored.definition_id,
    )


def dead_letter(row: RejectedRow) -> DeadLetter:
    return DeadLetter(
        row.id, hash_of(row.delivery), row.file_name, row.item, row.line, row.step, row.reason, row.original
    )


def event(stored: StoredEvent, file_name: str | None = None) -> Event:
    """`file_name` is the name that its file was loaded under, if it was."""
    try:
        detail, kind = stored.detail, EventKind(stored.kind)
        items = convert(detail.get("items", {}), dict[str, Counts]).values()
        person = detail.get("again") or detail.get("corrected") or {}
        own = {"rows": sum(items, Counts()) if items else None, "reloaded": "again" in detail}
        own |= {"definition": detail["id"]} if kind is EventKind.DEFINED else {}
        found = convert(detail | person | own, EventDetail)
        at = dt.datetime.fromisoformat(stored.at)
    except (ValueError, TypeError):  # it has been tampered with, as `verify` will say
        raise SurroundingsError(
            f"event {stored.number} of the audit is damaged", advice="`filedge verify` says what else has been changed."
        ) from None
    id = stored.file_hash
    is_its_own = kind in (EventKind.HELD, EventKind.FAILED, EventKind.RESOLVED)  # another may have had these bytes
    name = found.name if is_its_own else file_name or found.name
    return Event(stored.number, at, kind, id and hash_of(id), name, stored.digest, found, id)
