"""Giving each of a lot of arrivals its outcome. Those that have to do with no other file share a commit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from filedge.audit import failures, loads
from filedge.audit.intake import arrivals
from filedge.audit.records import NewEvent, Outcome
from filedge.engine.loading import load_files
from filedge.engine.loading.mode import Purpose
from filedge.engine.loading.session import Session
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions import held
from filedge.engine.versions.classify import Earlier, Relation
from filedge.engine.versions.file_rows import read_rows
from filedge.engine.versions.history import History
from filedge.engine.versions.incoming import Incoming, Numbering, entangled
from filedge.engine.versions.originals import Originals
from filedge.engine.versions.planner import Planner
from filedge.engine.versions.policy import Action, Ruling
from filedge.errors import DataError
from filedge.results.audit import EventKind
from filedge.results.files import LoadState
from filedge.results.ids import short
from filedge.sources.entries import Changed
from filedge.sources.periods import Periods, of_value

MOST_DEATHS = 2


class Settler:
    def __init__(self, session: Session, originals: Originals, periods: Periods, numbering: Numbering) -> None:
        self.session, self.audit, self.periods = session, session.audit, periods
        self.history = History(originals, session.cancel)
        self.planner = Planner(self.history, periods, numbering)
        self._left_out: list[tuple[Incoming, Ruling, PlannedFile]] = []  # not yet in the audit
        if session.mode.purpose is not Purpose.TASK:
            self.history.refresh_fingerprints()

    def settle(self, files: Sequence[Incoming]) -> None:
        if files[0].arrival.deaths >= MOST_DEATHS:  # it is alone
            cause = f"{MOST_DEATHS} runs in a row were killed as they read it, perhaps for lack of memory"
            error = DataError(cause, advice="If it was not to blame, or once the run has more memory, requeue it.")
            load_files.load(self.session, [replace(files[0].planned, failure=error)])
            return
        if self.periods.column:
            self.session.gate.await_turn()
            files = sorted(filter(None, map(self._with_period, files)), key=lambda e: e.period.order if e.period else 0)
        self.session.gate.rely_on(lambda: (entangled(self.audit, self.periods, files), self._open(files)))
        self.planner.forget()
        self._settle(files, entangled(self.audit, self.periods, files))
        self._record_left_out()

    def _open(self, files: Sequence[Incoming]) -> int:
        return len(arrivals.still_open(self.audit, (each.arrival.number for each in files)))

    def _with_period(self, file: Incoming) -> Incoming | None:
        try:
            rows = read_rows(
                self.session.definition, file.planned, self.session.cancel, period_column=self.periods.column
            )
        except Changed:
            load_files.leave(self.session, file.planned)
            return None
        return file if rows.greatest is None else replace(file, readings=[of_value(rows.greatest)])

    def _settle(self, files: Sequence[Incoming], tangles: Mapping[int, frozenset[str]]) -> None:
        group = list[tuple[Incoming, PlannedFile]]()
        for file in files:
            if file.arrival.number not in tangles and self.planner.is_plain(file):
                planned = self.planner.plain(file)
                # A merge applies a group's files as they stand.
                if self.planner.is_ordered and group and (planned.position or ()) < (group[-1][1].position or ()):
                    self._load(group, tangles)
                    planned = self.planner.plain(file)
                group.append((file, planned))
                continue
            self._load(group, tangles)  # what to do with it depends on what becomes of those
            if ruled := self._ruled(file, tangles.get(file.arrival.number, ())):
                group.append((file, ruled))
                if ruled.plan.supersedes or ruled.plan.clears:
                    self._load(group, tangles)
        self._load(group, tangles)

    def _ruled(self, file: Incoming, names: Sequence[str] | frozenset[str]) -> PlannedFile | None:
        """As it is to be loaded, held or failed, if it is."""
        self.session.gate.await_turn()
        if file.arrival.outcome is Outcome.FAILED and not self._open([file]):
            return None  # another has taken its place meanwhile
        try:
            ruling, planned = self.planner.ruled(file, names)
        except Changed:
            load_files.leave(self.session, file.planned)
            return None
        if ruling.action not in (Action.DUPLICATE, Action.PASS_OVER):
            return planned
        self._left_out.append((file, ruling, planned))
        if planned.plan.clears:
            self._record_left_out()
        return None

    def _load(self, group: list[tuple[Incoming, PlannedFile]], tangles: Mapping[int, frozenset[str]]) -> None:
        """It empties `group`."""
        if not group:
            return
        files = {planned.arrival: file for file, planned in group}
        left, suspects = load_files.load(self.session, [planned for _, planned in group])
        group.clear()
        self.planner.forget()
        if left:
            self._settle([replace(files[each.arrival], suspects=suspects.get(each.id)) for each in left], tangles)

    # Files that load nothing

    def _record_left_out(self) -> None:
        left_out, self._left_out = self._left_out, []
        if not left_out:
            return
        self.session.archive.wait()
        with self.audit.transaction():
            for file, ruling, planned in left_out:
                arrival, id = file.arrival, ruling.files[0].load.id if ruling.files else None
                outcome = Outcome.DUPLICATE if ruling.action is Action.DUPLICATE else Outcome.SUPERSEDED
                arrivals.settle(self.audit, outcome, [(arrival.number, arrival.place, id)])
                if any(each.is_other_period for each in ruling.files[:1]) and not arrival.answer:
                    arrivals.note_other_periods(self.audit, [(file.period_text, arrival.number)])
                failures.clear(self.audit, dict.fromkeys(planned.plan.clears, id or arrival.file_hash))
            failures.remove(self.audit, ((file.arrival.file_hash, file.arrival.name) for file, _, _ in left_out))
            self.audit.record(_event(file, ruling) for file, ruling, _ in left_out)
        for file, ruling, planned in left_out:
            self.session.journal.add_left_out(planned.hash, planned.name)
            self.session.progress.advance(planned.size)
            if ruling.files and not file.arrival.answer:
                self.session.notice(self._why(file, ruling, ruling.files[0]))

    def _why(self, file: Incoming, ruling: Ruling, other: Earlier) -> str:
        name, pipeline, known = file.arrival.name, self.session.pipeline, f"{other.load.name} ({short(other.load.id)})"
        if ruling.action is Action.PASS_OVER:
            return f"{name} is an earlier version of {known}, and loads nothing."
        is_superseded = other.stored.state is LoadState.SUPERSEDED
        if is_superseded and any(each.is_delivered for each in loads.versions(self.audit, other.load)):
            way = held.command(pipeline, name, "correction")
            return f"{name} has the bytes of {known}, which is superseded, and loads nothing. To go back to them: {way}"
        if not other.stored.is_delivered:
            way = f"filedge reload {pipeline.naming} --reason TEXT {short(other.load.id)}"
            return f"{name} has the bytes of a file that is {other.stored.state}, and stays out. To load that: {way}"
        text = f"{name} is a duplicate of {known}, and loads nothing."
        if other.is_other_period or (ruling.relation is Relation.SAME_ROWS and other.rows.doubt):
            text += (
                f" If it is another day's: {held.command(pipeline, name, 'addition')}"
                "\n  If equal rows are always new rows, set source.on_resend to append."
            )
        return text


def _event(file: Incoming, ruling: Ruling) -> NewEvent:
    arrival, other = file.arrival, ruling.files[0].load if ruling.files else None
    detail = {"name": arrival.name} | ({"period": file.period_text} if file.period_text else {})
    if other is None:
        return NewEvent(EventKind.DUPLICATE, arrival.file_hash, detail)
    if ruling.action is Action.PASS_OVER:
        return NewEvent(EventKind.REPLACED, arrival.file_hash, detail | {"by": other.id})
    return NewEvent(EventKind.DUPLICATE, other.id, detail | {"loaded_as": other.name, "sha256": arrival.file_hash})
