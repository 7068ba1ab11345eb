"""The audit against itself, and against what the destinations really hold."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import cast

from msgspec import Struct, field

from filedge.audit import chain, commits, loads
from filedge.audit.records import StoredLoad
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import DestinationSpec
from filedge.engine.delivery.writer import marker_context
from filedge.engine.loading.report import Listener
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import Pipeline
from filedge.errors import SurroundingsError, UsageError, counted
from filedge.exporters.protocol import (
    HASH,
    Destination,
    Marker,
    Readable,
    Table,
    columns_at,
)
from filedge.libraries import np, pa, pc
from filedge.rows.arrays import as_text, from_units, mask, sums_by_file, try_cast, whole

UNKNOWN = "An unknown file"
Markers = Mapping[str, Sequence[Marker]]  # by where they are


class Discrepancy(Struct, frozen=True):
    table: str  # its exporter's id
    where: str
    file_hash: str
    name: str
    text: str

    def __str__(self) -> str:
        return f"{self.name} ({self.file_hash[:12] or 'no hash'}) at {self.where} ({self.table}): {self.text}."


class _Found(Struct):
    """One file's rows in one table."""

    rows: int = 0
    sums: Counter[str] = field(default_factory=Counter)
    spoilt: set[str] = set()  # columns with a value that is not of their type


def _tallied(destination: Destination, table: Table) -> dict[str, _Found]:
    there, found = columns_at(destination, table), defaultdict[str, _Found](_Found)
    decimals = {name: column for name, column in table.columns.items() if column.type == "decimal" and name in there}
    for rows in cast(Readable, destination).read(table, [HASH, *decimals]) if there else ():
        hashes = as_text(whole(rows[HASH])).fill_null("").dictionary_encode()
        names, order = hashes.dictionary.to_pylist(), np.argsort(hashes.indices.to_numpy(), kind="stable")
        files = hashes.indices.to_numpy()[order]
        for hash, count in zip(names, np.bincount(files).tolist(), strict=True):
            found[hash].rows += count
        for name, column in decimals.items():
            values = whole(rows[name]).take(order) if name in rows.column_names else pa.nulls(len(rows))
            if (typed := try_cast(values, pa.decimal128(38, column.scale))) is None:
                text = as_text(values)
                fits = pc.match_substring_regex(text, rf"^-?\d{{1,{38 - column.scale}}}(\.\d{{0,{column.scale}}}0*)?$")
                for file in np.unique(files[mask(pc.invert(fits))]).tolist():
                    found[names[file]].spoilt.add(name)
                typed = pc.if_else(fits, text, None).cast(pa.decimal128(38, column.scale))
            for file, units in sums_by_file(typed, files).items():
                found[names[file]].sums[name] += units
    return found


def _differences(table: Table, stored: StoredLoad, found: _Found, *, exact: bool) -> Iterator[str]:
    expected = stored.load.written(table.item)
    if found.rows > expected or (exact and found.rows != expected):
        yield f"it has {counted(found.rows, 'row')} there, and {expected:,} in the audit"
    elif exact:
        yield from (f"{name} has a value there that is no decimal of its scale" for name in sorted(found.spoilt))
        for name, units in found.sums.items():
            there, audited = (
                from_units(units, table.columns[name]),
                stored.load.notes.get("sums", {}).get(f"{table.item}.{name}", "0"),
            )
            if name not in found.spoilt and Decimal(there) != Decimal(audited):
                yield f"{name} adds up to {there} there, and to {audited} in the audit"


def _of_table(
    place: DestinationSpec,
    destination: Destination,
    table: Table,
    markers: Sequence[Marker],
    files: Mapping[str, StoredLoad],
    pipeline: str,
    current: set[str],
) -> Iterator[tuple[str, str]]:
    """Each hash with what is wrong."""
    delivered = [each for each in place.own(table, markers) if each.state == "delivered"]
    own = {each.file_hash: each for each in delivered if each.pipeline == pipeline}
    theirs = {each.file_hash for each in delivered} - own.keys()
    found = _tallied(destination, table) if table.options.can(Readable) else {}
    # A merge or a replace takes rows from the files before it, so those can only have fewer.
    last = {mode: max((m.age for m in own.values() if m.mode == mode), default=-1) for mode in ("merge", "replace")}
    for hash, stored in files.items():
        there, marker = found.get(hash, _Found()), own.get(hash)
        if stored.state != "committed":
            if there.rows and hash not in theirs and table.options.retracts and not (marker and marker.mode == "merge"):
                yield hash, f"it was {stored.state}, and still has {counted(there.rows, 'row')} there"
        elif marker is None:
            if hash in current or not table.options.replaces:
                yield hash, "it is not there" if not there.rows else "it has rows there, but no marker"
        elif marker.commit_id != stored.commit_id and marker.record["load"]["rows_id"] != stored.load.notes["rows_id"]:
            yield hash, "its rows there are those of earlier columns or steps"
        elif table.options.can(Readable):
            held = hash in current if table.options.replaces else marker.age > last["replace"]
            if table.options.replaces and not held and there.rows and marker.age <= last["replace"]:
                yield hash, f"it was replaced, and still has {counted(there.rows, 'row')} there"
            exact = held and marker.age > last["merge"]
            yield from ((hash, text) for text in _differences(table, stored, there, exact=exact))
    for hash in sorted(found.keys() - files.keys() - theirs):
        yield hash, f"it has {counted(found[hash].rows, 'row')} there"


def detailed_markers(session: Session) -> Markers:
    return {place.where: each.markers(detailed=True) for place, each in session.markers.destinations}


def discrepancies(session: Session, markers: Markers) -> Iterator[Discrepancy]:
    """Between each file's account and each table."""
    files = {each.load.file_hash: each for each in loads.every(session.audit)}
    current, opened = (
        set(marker_context(session.audit, []).current),
        {place.where: each for place, each in session.markers.destinations},
    )
    for place in session.places:
        destination = opened.get(place.where)
        for table in place.tables:
            if destination:
                wrong = _of_table(place, destination, table, markers[place.where], files, session.pipeline.id, current)
            else:
                wrong = ((hash, "it is not there") for hash, each in files.items() if each.state == "committed")
            for hash, text in wrong:
                name = files[hash].load.title if hash in files else UNKNOWN
                yield Discrepancy(table.id, place.where, hash, name, text)


def _misfits(session: Session, markers: Markers, digests: Mapping[int, str]) -> Iterator[str]:
    """Markers that do not fit the audit. `digests` has the chain's, by number."""
    known = commits.states(session.audit)
    for where, own in markers.items():
        for marker in {each.commit_id: each for each in own}.values():
            if marker.pipeline != session.pipeline.id:
                continue
            number, digest = marker.record["head"]
            if marker.audit_id != session.audit.id or marker.commit_id not in known:
                yield f"{marker.file_name} at {where}: it has a marker there, from a commit that the audit lacks."
            elif known[marker.commit_id] != "rebuilt" and digests.get(number) != digest:
                yield f"{marker.file_name} at {where}: event {number} was another when this was delivered."


class _Look(Session):
    """It holds the lock, so that nothing changes meanwhile, and changes nothing itself."""

    def _open(self) -> Audit:
        place = self.pipeline.audit_location(self.audit_db_url)
        with place.reading() as existing:
            if existing is None:
                raise UsageError(f"{place.where} is empty, so there is nothing to verify")
        audit = self.stack.enter_context(place.locked())
        if commits.unfinished(audit) or loads.pending(audit, "retraction"):
            raise SurroundingsError(
                "a run was cut short", advice=f"Finish it with `filedge run {self.pipeline.naming}` first."
            )
        return audit


class Verification(Struct, frozen=True):
    events: int
    digest: str  # the last event's
    files: int
    checked: Mapping[str, str]  # by exporter, how
    faults: Sequence[str]  # of the audit itself
    discrepancies: Sequence[Discrepancy]


def verify(pipeline: Pipeline, listener: Listener, audit_db_url: str | None) -> Verification:
    with _Look(pipeline, listener, dry_run=True, audit_db_url=audit_db_url) as session:
        audit, digests = session.audit, dict[int, str]()
        faults = [f"{audit.where}: {each}" for each in chain.faults(audit, digests)]
        faults += _misfits(session, markers := detailed_markers(session), digests)
        checked = {table.id: _how(table) for place in session.places for table in place.tables}
        return Verification(
            *audit.head(), loads.totals(audit)[0], checked, faults, list(discrepancies(session, markers))
        )


def _how(table: Table) -> str:
    if not table.options.can(Readable):
        return "its markers alone, since its messages are not read back"
    if not table.options.retracts:
        return "its markers, and no more rows than were delivered, since merged rows overwrite each other"
    return "the latest file's row count and decimal sums" if table.options.replaces else "row counts and decimal sums"
