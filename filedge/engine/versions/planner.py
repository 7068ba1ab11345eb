"""From an arrival to the plan for loading it: its place in the order, and whose place it takes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from filedge.audit import loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, LoadPlan, Outcome, Position, StoredLoad, now
from filedge.engine.planned_file import PlannedFile, Screening
from filedge.engine.versions import held
from filedge.engine.versions.classify import Earlier, Facts, Finding, Relation, classify, grown_from
from filedge.engine.versions.history import History
from filedge.engine.versions.incoming import Incoming, Numbering
from filedge.engine.versions.mending import Mending
from filedge.engine.versions.policy import Action, Ruling, corrected_by, is_ordered, modes, policy_of, rule
from filedge.errors import Held, quoted
from filedge.exporters.protocol import Exporter
from filedge.results.audit import EventKind
from filedge.results.files import Answer
from filedge.results.ids import delivery_id, number_of
from filedge.sources.periods import Periods


class Planner:
    def __init__(self, history: History, periods: Periods, numbering: Numbering) -> None:
        self.history, self.periods, self.numbering = history, periods, numbering
        self.audit, self.definition, self.pipeline = history.audit, history.definition, history.originals.pipeline
        self.is_ordered, self.policy = is_ordered(self.definition), policy_of(self.definition)
        self._floors: dict[int, int] = {}
        self._can_merge_after: Position | None = None

    def forget(self) -> None:
        """There has been a commit."""
        vars(self).pop("_last", None)
        self._floors.clear()

    @cached_property
    def _last(self) -> StoredLoad | None:
        return loads.last_file(self.audit)

    def is_plain(self, file: Incoming) -> bool:
        """Of a file that is not entangled: whether it can be loaded with no more ado."""
        may_lack_a_place = len(file.readings) > 1 or (not file.readings and self.periods.why_none())
        has_history = file.suspects or file.arrival.answer or file.arrival.delivery
        return not (has_history or (self.is_ordered and may_lack_a_place))

    # Its place

    def _floor(self, place: int) -> int:
        """The greatest period among the files that came before, which one with no period follows."""
        is_new = place >= self.numbering.first
        if (key := 0 if is_new else place) not in self._floors:
            failed = (each for each in arrivals.with_outcome(self.audit, Outcome.FAILED) if each.place < place)
            orders = [period.order for each in failed if (period := self.periods.of(each.name, each.at))]
            orders += [self.numbering.last_period] if is_new else []
            self._floors[key] = max([loads.last_period_before(self.audit, place), *orders])
        return self._floors[key]

    def _position(self, file: Incoming, place: int) -> Position:
        return Position(file.period.order if file.period else self._floor(place), place)

    def _why_no_place(self, file: Incoming) -> tuple[str, str] | None:
        """The cause and the remedy."""
        if not self.is_ordered or len(file.readings) == 1:
            return None
        if not file.readings:
            cause = self.periods.why_none()
            return (f"{cause}, and a table depends on the order", "Rename it, or correct that.") if cause else None
        for other in (each.load for each in loads.live(self.audit) if each.load.period):
            theirs = self.periods.readings(other.name, now())
            if (
                theirs
                and len({e.order < theirs[min(at, len(theirs) - 1)].order for at, e in enumerate(file.readings)}) > 1
            ):
                cause = f"{quoted(file.readings[0].text)} in its name can have the day or the month first, and that "
                example = "{regex: '(\\d{8})', format: \"%d%m%Y\"}"
                remedy = f"Set source.period, such as {example}, or wait for a name that settles it."
                return f"{cause}decides whether it comes before or after {other.name}", remedy
        return None

    def _why_too_late(self, position: Position, gone: Collection[str]) -> tuple[str, str] | None:
        """The files after a late one must be merged again."""
        needs_order = any(cast(Exporter, each.options).needs_order for each in self.definition.exporters.values())
        if not needs_order or (self._can_merge_after and self._can_merge_after <= position):
            return None
        later = [each for each in loads.live(self.audit, position) if each.load.id not in gone]
        for load in self.history.originals.missing(later):
            absence = self.history.originals.absence(load.facts.path, load.id)
            return (
                f"it comes before {load.name}, which would have to be merged again, but {absence}",
                "Put that back and requeue this.",
            )
        self._can_merge_after = None if gone else position
        return None

    def _why_not_in_its_place(self, file: Incoming, ruling: Ruling) -> tuple[str, str] | None:
        """The keys that only the earlier version has get their former values from all the other files."""
        if ruling.action is not Action.SUPERSEDE or "merge" not in modes(self.definition):
            return None
        gone = [each for each in ruling.files if each.is_torn or not each.is_extended]
        if all(self.history.has_all_keys(file, each.load) for each in gone):
            return None
        others = [each for each in loads.live(self.audit) if all(each.load.id != e.load.id for e in ruling.files)]
        for load in self.history.originals.missing(others):
            cause = f"it leaves out keys of {gone[0].load.name}, for which {load.name} would have to be merged again"
            absence = self.history.originals.absence(load.facts.path, load.id)
            return f"{cause}, but {absence}", "Put that back and requeue this."
        return None

    def _placed(
        self, file: Incoming, planned: PlannedFile, position: Position, *, has_no_place: bool = False
    ) -> PlannedFile:
        gone = planned.plan.supersedes
        last = (loads.last_file(self.audit, gone) if gone else self._last) if self.is_ordered else None
        is_late = bool(last and position < last.load.position)
        if last and is_late and ((why := self._why_too_late(position, gone)) or has_no_place):
            if why and not file.arrival.answer:
                return replace(planned, failure=held.unplaced(self.pipeline, planned.name, *why))
            position, is_late = Position(last.load.period_order + 1, position.place), False
        plan = replace(
            planned.plan, arrival=file.arrival.number * (file.arrival.number != position.place), is_late=is_late
        )
        return replace(planned, plan=plan, period=file.period_text, position=position)

    def _screening(self, file: Incoming, *, for_overlaps: bool = True) -> Screening:
        if not self.history.compares or file.suspects is not None:
            return Screening.NOTHING
        return Screening.ANY_LIKENESS if for_overlaps and self.history.appended else Screening.SAME_ROWS

    def plain(self, file: Incoming) -> PlannedFile:
        planned = replace(file.planned, screening=self._screening(file))
        return self._placed(file, planned, self._position(file, file.arrival.place))

    # A file that has to do with others

    def _id(self, hash: str) -> str:
        number = max(map(number_of, arrivals.deliveries_of(self.audit, hash, 1)), default=0) + 1
        while loads.states(self.audit, [delivery_id(hash, number)]):
            number += 1
        return delivery_id(hash, number)

    def _question(self, file: Incoming, ruling: Ruling, findings: Sequence[Finding]) -> Held:
        name, corrected = file.arrival.name, corrected_by(findings)
        if ruling.relation is Relation.NO_PLACE:
            return held.unplaced(self.pipeline, name, *self._why_no_place(file) or ("", ""))
        other = next((each for each in corrected if each in ruling.files), ruling.files[0])
        rows = self.history.differences(file, other.load)
        return held.question(self.pipeline, name, ruling.relation, other, corrected, rows)

    def _plan(self, ruling: Ruling, facts: Facts, mended: Sequence[Arrival]) -> LoadPlan:
        gone = [each.load.id for each in ruling.files] if ruling.action is Action.SUPERSEDE else []
        grown = [each for each in grown_from(facts) if each.load.id in gone]
        is_beside = any(e.has_its_name and e.stored.is_delivered for e in facts.earlier) and not gone
        return LoadPlan(
            supersedes=tuple(gone),
            extends=tuple(each.load.id for each in grown),
            torn=tuple(each.load.id for each in grown if each.is_torn),
            clears=tuple(each.number for each in mended),
            repeats=ruling.files[0].load.id if ruling.action is Action.REPEAT else None,
            added_to_same_name=is_beside and ruling.action is Action.ADD and "append" in modes(self.definition),
            resolves_failure=bool(mended),
        )

    def _inherited(self, file: Incoming, ruling: Ruling, mended: Sequence[Arrival]) -> Position:
        """A version keeps its delivery's place. A file with no period that only grows or is sent again is new."""

        def is_its_delivery(other: Earlier) -> bool:
            return other.load.period == file.period_text and bool(file.period or other.is_torn or file.arrival.answer)

        before = filter(is_its_delivery, ruling.files) if ruling.action is Action.SUPERSEDE else ()
        is_resent = self.definition.source.on_resend == "supersede" and not file.period
        own = self._position(file, min(each.place for each in (file.arrival, *(() if is_resent else mended))))
        return min((each.load.position for each in before), default=own)

    def _has_others_to_correct(self, file: Incoming, ruling: Ruling) -> bool:
        """Than the question named, since they were delivered after it was asked."""
        newer = loads.delivered_since(self.audit, file.arrival.file_hash, EventKind.HELD)
        return any(each.has_rows and each.stored in newer for each in ruling.files)

    def ruled(self, file: Incoming, names: Collection[str]) -> tuple[Ruling, PlannedFile]:
        """`names` are those that may be its versions'. A file that is to be held or to fail has its `failure`."""
        facts, rows = self.history.facts(file, names)
        facts, answer = replace(facts, has_no_place=bool(self._why_no_place(file))), file.arrival.answer
        findings = list(classify(facts))
        ruling = rule(findings, self.policy, answer)
        if answer is Answer.CORRECTION and self._has_others_to_correct(file, ruling):
            ruling = rule(findings, self.policy, answer := None)
        if ruling.action is Action.REPEAT and not self.is_ordered:
            ruling = replace(ruling, action=Action.DUPLICATE)
        mended = list(Mending(self.history, self.periods, file, ruling).mended(names))
        # Which file a correction corrects may show only as it is screened.
        is_decided = (answer and (answer is not Answer.CORRECTION or ruling.files)) or ruling.action is Action.REPEAT
        screening = Screening.NOTHING if is_decided else self._screening(file, for_overlaps=not ruling.files)
        plan = self._plan(ruling, facts, mended)
        planned = replace(file.planned, plan=plan, delivery=self._id(file.arrival.file_hash), screening=screening)
        position = self._inherited(file, ruling, mended)
        if rows and rows.errors and ruling.action is not Action.DUPLICATE:
            failure = rows.errors[0].followed_by(map(str, rows.errors[1:]))
            return replace(ruling, action=Action.ADD), replace(planned, position=position, failure=failure)
        if ruling.action is Action.HOLD:
            return ruling, replace(planned, position=position, failure=self._question(file, ruling, findings))
        if why := self._why_not_in_its_place(file, ruling):
            failure = held.unmerged(self.pipeline, planned.name, *why)
            return ruling, replace(planned, plan=LoadPlan(), position=position, failure=failure)
        if ruling.action in (Action.DUPLICATE, Action.PASS_OVER):
            return ruling, replace(planned, position=position)
        return ruling, self._placed(
            file, replace(planned, position=position), position, has_no_place=facts.has_no_place
        )
