"""The audit against itself, and against what the destinations really hold."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal

from msgspec import Struct, field

from filedge.audit import commits, loads, remerges
from filedge.audit.chain import ChainCheck
from filedge.audit.records import CommitState, Load, StoredLoad
from filedge.engine.delivery.markers import is_irreversible
from filedge.engine.delivery.writer import marker_context
from filedge.engine.loading.session import Session
from filedge.errors import counted
from filedge.exporters.protocol import (
    HASH,
    INGESTED_AT,
    Marker,
    MarkerState,
    Readable,
    Retractable,
    Table,
    columns_at,
    deliveries_of,
)
from filedge.libraries import np, pa, pc
from filedge.results.audit import Discrepancy, Verification
from filedge.results.ids import hash_of
from filedge.rows.arrays import as_text, from_units, mask, sums_by_file, try_cast, whole

Markers = Mapping[str, Sequence[Marker]]  # by where they are


class _Found(Struct):
    """One file's rows in one table."""

    rows: int = 0
    sums: Counter[str] = field(default_factory=Counter)
    spoilt: set[str] = set()  # columns with a value that is not of their type


def _counted(session: Session, destination: Readable, table: Table) -> dict[str, _Found]:
    there, found = columns_at(destination, table), defaultdict[str, _Found](_Found)
    decimals = {name: column for name, column in table.columns.items() if column.type == "decimal" and name in there}
    for rows in destination.read(table, [HASH, INGESTED_AT, *decimals]) if there else ():
        session.check_cancelled()
        hashes = deliveries_of(rows).fill_null("").dictionary_encode()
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


class _TableCheck:
    """One table against the audit. `found` is None if it cannot be read."""

    def __init__(
        self,
        table: Table,
        markers: Sequence[Marker],
        pipeline: str,
        found: Mapping[str, _Found] | None,
        current: Collection[str],
    ) -> None:
        delivered = [each for each in markers if each.state == MarkerState.DELIVERED]
        self.table, self.options, self.found, self.current = table, table.options, found, current
        self.own = {each.file_hash: each for each in delivered if each.pipeline == pipeline}
        self.of_others = {each.file_hash for each in delivered} - self.own.keys()
        # A merge or a replace takes rows from the files before it, so those can only have fewer.
        self.last_merge, self.last_replace = (
            max((each.age for each in self.own.values() if each.mode == mode), default=-1)
            for mode in ("merge", "replace")
        )

    @property
    def _only_appends(self) -> bool:
        return not self.options.can(Retractable)

    def differences(self, files: Mapping[str, StoredLoad]) -> Iterator[tuple[str, str]]:
        """Each hash with what is wrong."""
        found = self.found or {}
        for hash, stored in files.items():
            check = self._of_delivered if stored.is_delivered else self._of_taken_out
            yield from ((hash, text) for text in check(stored, found.get(hash, _Found()), self.own.get(hash)))
        for hash in sorted(found.keys() - files.keys() - self.of_others):
            yield hash, f"it has {counted(found[hash].rows, 'row')} there"

    def _of_taken_out(self, stored: StoredLoad, there: _Found, marker: Marker | None) -> Iterator[str]:
        if marker and self._only_appends:  # a grown file's first lines stay under the hash that they came with
            yield from self._figures(stored.load, there, marker, exact=self.found is not None)
        # A merge of an earlier release kept a grown file's first lines under the hash that they came with.
        should_be_gone = self.options.retracts and not (
            is_irreversible(self.table, marker) or (marker and self.options.merges)
        )
        if there.rows and should_be_gone and stored.load.id not in self.of_others:
            yield f"it was {stored.state}, and still has {counted(there.rows, 'row')} there"

    def _of_delivered(self, stored: StoredLoad, there: _Found, marker: Marker | None) -> Iterator[str]:
        load = stored.load
        if marker is None:
            if load.id in self.current or not self.options.replaces:
                yield "it has rows there, but no marker" if there.rows else "it is not there"
        elif marker.commit_id != stored.commit_id and marker.record["load"]["rows_id"] != load.facts.rows_id:
            yield "its rows there are those of earlier columns or steps"
        elif self.found is not None:
            is_replaced = marker.age <= self.last_replace
            is_held = load.id in self.current if self.options.replaces else not is_replaced
            if self.options.replaces and is_replaced and not is_held and there.rows:
                yield f"it was replaced, and still has {counted(there.rows, 'row')} there"
            yield from self._figures(load, there, marker, exact=is_held and marker.age > self.last_merge)

    def _figures(self, load: Load, there: _Found, marker: Marker, *, exact: bool) -> Iterator[str]:
        table = self.table
        whole_file = 0 if load.plan.repeats and marker.mode == "append" else load.written(table.item)
        expected = marker.row_count if self._only_appends else whole_file
        if there.rows > expected or (exact and there.rows != expected):
            yield f"it has {counted(there.rows, 'row')} there, and {expected:,} in the audit"
        elif exact and expected == load.written(table.item):  # the audit has no sums for part of a file
            yield from (f"{name} has a value there that is no decimal of its scale" for name in sorted(there.spoilt))
            for name, units in there.sums.items():
                total, audited = (
                    from_units(units, table.columns[name]),
                    load.facts.sums.get(f"{table.item}.{name}", "0"),
                )
                if name not in there.spoilt and Decimal(total) != Decimal(audited):
                    yield f"{name} adds up to {total} there, and to {audited} in the audit"


def detailed_markers(session: Session) -> Markers:
    return {spec.where: each.markers(detailed=True) for spec, each in session.markers.destinations}


def discrepancies(session: Session, markers: Markers) -> Iterator[Discrepancy]:
    """Between the audit's record of each file and each table."""
    files = {each.load.id: each for each in loads.every(session.audit)}
    current = marker_context(session.audit, []).current
    opened = {spec.where: each for spec, each in session.markers.destinations}
    for spec, table in ((each, table) for each in session.specs for table in each.tables):
        if destination := opened.get(spec.where):
            found = _counted(session, destination, table) if isinstance(destination, Readable) else None
            check = _TableCheck(table, spec.own(table, markers[spec.where]), session.pipeline.id, found, current)
            wrong = check.differences(files)
        else:
            wrong = ((hash, "it is not there") for hash, each in files.items() if each.is_delivered)
        for hash, text in wrong:
            name = files[hash].load.title if hash in files else "An unknown file"
            yield Discrepancy(table.id, spec.where, hash_of(hash), name, text, hash in files, hash)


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
            elif known[marker.commit_id] is not CommitState.REBUILT and digests.get(number) != digest:
                yield f"{marker.file_name} at {where}: event {number} was another when this was delivered."


def _out_of_order(session: Session) -> Iterator[Discrepancy]:
    """In the merged tables, for as long as some files have not been merged again."""
    owed = [each for each in (remerges.owed(session.audit), remerges.given_up(session.audit)) if each]
    files = sorted({file for each in owed for file in each.obstacles})
    text = "it has not been merged again, so some keys may lack the values of their latest delivery"
    for spec, table in ((each, table) for each in session.specs for table in each.tables if table.options.merges):
        yield from (Discrepancy(table.id, spec.where, hash, name, text, True, hash) for hash, name in files)


def verify(session: Session) -> Verification:
    audit, chain, markers = session.audit, ChainCheck(session.audit), detailed_markers(session)
    faults = [*(f"{audit.where}: {each}" for each in chain.faults), *_misfits(session, markers, chain.digests)]
    found = [*discrepancies(session, markers), *_out_of_order(session)]
    checked = {table.id: _how(table) for table in session.tables}
    return Verification(not (faults or found), *audit.head(), loads.totals(audit)[0], checked, faults, found)


def _how(table: Table) -> str:
    if not table.options.can(Readable):
        return "its markers alone, since its rows are not read back"
    if table.options.merges:
        return "its markers, and no more rows than were delivered, since merged rows overwrite each other"
    return "the latest file's row count and decimal sums" if table.options.replaces else "row counts and decimal sums"
