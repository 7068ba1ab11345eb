"""Merging deliveries again, so that a table equals what they give in their order after one came late or has gone.

Each file is read under the definition that it was loaded under, and its rows keep their provenance. A destination
changes in one transaction. That can be repeated, and so needs no intent.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from typing import NamedTuple, cast

from msgspec.structs import replace

from filedge.audit import failures, loads, remerges
from filedge.audit.records import ALL_LINES, NewEvent, StoredLoad, now
from filedge.audit.remerges import Owed
from filedge.definition.pipeline import Definition
from filedge.engine.checks.check_files import CheckOptions, check_files
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.delivery.destinations import changing, new_commit
from filedge.engine.delivery.merge_order import MergeOrder, Part, merge_order
from filedge.engine.delivery.writer import ingested_at, with_provenance
from filedge.engine.graph.batches import Regroup
from filedge.engine.graph.join import Result
from filedge.engine.graph.stream import RunContext
from filedge.engine.loading.groups import GROUP_BYTES, GROUP_FILES
from filedge.engine.loading.session import Session
from filedge.engine.planned_file import PlannedFile, spellings_of
from filedge.engine.versions.originals import Originals
from filedge.errors import DataError, UsageError, counted
from filedge.exporters.protocol import Destination, Mergeable, Table
from filedge.libraries import np, pa
from filedge.results.audit import EventKind
from filedge.results.files import FailedFile, FailureState
from filedge.results.ids import short
from filedge.rows.arrays import arrow_type
from filedge.sources.entries import Changed

WHY = "must be merged again"


class _Obstacle(Exception):
    def __init__(self, file: StoredLoad, reason: object) -> None:
        self.file, self.reason = file, str(reason)


class _Writer:
    """The sink of one group of parts."""

    def __init__(self, destination: Destination, order: MergeOrder, parts: Sequence[Part]) -> None:
        files = [each.file for each in parts]
        self.destination, self.parts, self.hashes = destination, parts, pa.array([e.load.file_hash for e in files])
        self.times = np.array([ingested_at(each.at, each.load.id) for each in files])
        self.tables = [(table, np.array([each.load.id in ids for each in files])) for table, ids in order.tables]

    def take(self, result: Result, passing: Sequence[bool]) -> None:
        item, batch = result.state.item, result.delivered
        after = np.array([each.after.get(item, 0) for each in self.parts])
        up_to = np.array([ALL_LINES if each.up_to is None else each.up_to.get(item, 0) for each in self.parts])
        is_due = (batch.lines > after[batch.files]) & (batch.lines <= up_to[batch.files])
        for table, takes in (each for each in self.tables if each[0].item == item):
            if len(own := batch.take(np.flatnonzero(is_due & takes[batch.files]))):
                rows = with_provenance(own, self.hashes, self.times)
                for name in table.columns.keys() - set(rows.column_names):  # it has been added since
                    rows = rows.append_column(name, pa.nulls(len(rows), arrow_type(table.columns[name])))
                self.destination.write(table, rows.select(list(table.columns)))

    def finish(self, counts: GroupCounts) -> None: ...


class _Group(NamedTuple):
    definition: Definition
    parts: list[Part]
    files: list[PlannedFile]


def _fits(definition: Definition, table: Table) -> bool:
    """Whether the table still has every column that this definition gives it."""
    types = {name: column.described for name, column in table.columns.items()}
    own = definition.delivered.get(table.item, {})
    return all(types.get(name) == column.described for name, column in own.items())


class _Remerge:
    def __init__(self, session: Session, originals: Originals) -> None:
        self.session, self.originals = session, originals
        self.as_of = cache(lambda id: session.pipeline.as_of(session.audit, id))

    def _obstacle(self, file: StoredLoad, cause: str) -> _Obstacle:
        way = f"filedge reload {self.session.pipeline.naming} --reason TEXT {short(file.load.id)}"
        return _Obstacle(file, UsageError(f"{file.load.title} {WHY}, but {cause}", advice=f"To load it anew: {way}"))

    def _definition(self, file: StoredLoad, order: MergeOrder) -> Definition:
        if file.load.facts.rows_id == self.session.definition.rows_id:
            return self.session.definition
        if (then := self.as_of(file.definition_id)) and all(_fits(then.definition, table) for table, _ in order.tables):
            return then.definition
        raise self._obstacle(file, "it was loaded under other columns")

    def _groups(self, order: MergeOrder, parts: Sequence[Part]) -> Iterator[_Group]:
        group, room = None, 0
        for part in parts:
            load, definition = part.file.load, self._definition(part.file, order)
            if not (planned := self.originals.of_load(load)):
                raise _Obstacle(part.file, self.originals.not_found(load, WHY))
            planned = replace(planned, spellings=planned.spellings or spellings_of(definition, load))
            remembers = any(step.effect.remembers for step in definition.steps.values())
            is_alone = planned.file.content is None or planned.corrects or planned.spellings or remembers
            if not group or is_alone or room < planned.size or definition is not group.definition:
                yield from filter(None, [group])
                group, room = _Group(definition, [], []), -1 if is_alone else GROUP_BYTES
            group.parts.append(part)
            group.files.append(planned)
            room -= max(planned.size, GROUP_BYTES // GROUP_FILES)
        yield from filter(None, [group])

    def _write(self, destination: Destination, order: MergeOrder, group: _Group) -> None:
        index = self.session.dedupe_index([each.id for each in group.files])
        options = CheckOptions(RunContext(index, cancel=self.session.cancel))
        writer = _Writer(destination, order, group.parts)
        try:
            counts, _ = check_files(group.definition, group.files, lambda: nullcontext(writer), options)
        except Regroup:  # the rows that are then written twice lose to themselves
            for part, file in zip(group.parts, group.files, strict=True):
                self._write(destination, order, _Group(group.definition, [part], [file]))
            return
        except Changed:
            raise self._obstacle(group.parts[0].file, "it has changed as it was read") from None
        for part, found in zip(group.parts, counts.files, strict=True):
            if found.errors or not part.file.load.has_rows_of(found.load()):
                raise self._obstacle(part.file, found.errors[0].summary if found.errors else "it now gives other rows")

    def at(self, destination: Destination, order: MergeOrder) -> int:
        """Returns how many files it took."""
        parts = order.parts
        if not (order.is_whole or any(table.options.needs_order for table, _ in order.tables)):
            # With a sequence_by the order decides only between equal ones, which is not worth a failure.
            gone = {load.id for load in self.originals.missing([each.file for each in parts])}
            parts = [each for each in parts if each.file.load.id not in gone]
        if (parts or order.is_whole) and order.tables and self.session.mode.writes:
            try:
                self._merge(destination, order, parts)
            except DataError as error:  # the table has refused a row
                last = parts[-1].file if parts else loads.every(self.session.audit)[-1]
                raise self._obstacle(last, error.summary) from error
        return len({each.file.load.id for each in parts})

    def _merge(self, destination: Destination, order: MergeOrder, parts: Sequence[Part]) -> None:
        with changing(destination, new_commit(self.session.pipeline.id)):
            for table, _ in order.tables if order.is_whole else ():
                cast(Mergeable, destination).start_over(table)
            for group in self._groups(order, parts):
                self._write(destination, order, group)
            destination.flush()
            destination.stage([])


def remerge(session: Session, originals: Originals, owed: Owed) -> None:
    """If a file stands in the way, that is its failure, and the next run tries again."""
    audit, job, count = session.audit, _Remerge(session, originals), 0
    session.prepare()
    try:
        for destination, tables in session.markers.by_destination():
            count = max(count, job.at(destination, merge_order(audit, destination, tables, owed)))
    except _Obstacle as obstacle:
        _fail(session, obstacle)
        return
    with audit.transaction():
        remerges.clear(audit)
        failures.remove(audit, owed.obstacles)
        audit.record([NewEvent(EventKind.REMERGED, None, {"files": count})] if count else [])
    if count:
        session.notice(f"Merged {counted(count, 'file')} again, so that each key has the value of its latest delivery.")


def _fail(session: Session, obstacle: _Obstacle) -> None:
    load, audit = obstacle.file.load, session.audit
    file = load.file_hash, load.name, load.facts.path
    is_known = any((e.file_hash, e.reason) == (load.file_hash, obstacle.reason) for e in failures.unresolved(audit))
    with audit.transaction():
        remerges.require(audit, Owed(obstacles=frozenset([(load.file_hash, load.name)])))
    session.fail(
        [FailedFile(*file, session.definition.id, now(), FailureState.FAILED, obstacle.reason)], keep=not is_known
    )
