"""An arrival on its way to being settled, and a quick way to tell those that have to do with no other file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from filedge.audit import loads
from filedge.audit.intake import arrivals
from filedge.audit.records import Arrival, Outcome
from filedge.audit.store import Audit
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions.names import Namesakes
from filedge.sources.dates_in_names import Period
from filedge.sources.periods import Periods


class Numbering(NamedTuple):
    """Of the files that a run has listed."""

    first: int  # the number of the first one's arrival
    last_period: int  # the greatest `order` among their periods. Those that have none come after it


class Incoming(Struct, frozen=True):
    arrival: Arrival
    planned: PlannedFile
    readings: Sequence[Period] = ()  # of its period. There are several if the order of day and month is open
    suspects: Sequence[str] | None = None  # the deliveries that it may repeat, once it has been screened

    @property
    def period(self) -> Period | None:
        return self.readings[0] if self.readings else None

    @property
    def period_text(self) -> str | None:
        return self.readings[0].text if self.readings else None


def entangled(audit: Audit, periods: Periods, files: Sequence[Incoming]) -> dict[int, frozenset[str]]:
    """By number, the arrivals that share a name, bytes or a delivery with another file, each with such files' names.

    The other file is loaded, has failed, or comes before it among `files`.
    """
    own = {each.arrival.number for each in files}
    names = loads.known_names(audit, {each.arrival.name for each in files})
    hashes = set(loads.states(audit, {each.arrival.file_hash for each in files}))
    namesakes = defaultdict[str | None, Namesakes](Namesakes)
    for period, name in loads.names_in_periods(audit, {text for each in files if (text := each.period_text)}):
        namesakes[period].add(name)
    for failed in (each for each in arrivals.with_outcome(audit, Outcome.FAILED) if each.number not in own):
        found = periods.of(failed.name, failed.at)
        namesakes[found.text if found else None].add(failed.name)
        hashes.add(failed.file_hash)
    tangles = {}
    for file in files:
        name, hash, text = file.arrival.name, file.arrival.file_hash, file.period_text
        # A failed file's own column may not be readable.
        keys = {text, None} if periods.column else {text}
        related = frozenset[str]().union(*(namesakes[key].related_to(name) for key in keys))
        if related or name in names or hash in hashes:
            tangles[file.arrival.number] = related | {name}
        names.add(name)
        hashes.add(hash)
        if text:
            namesakes[text].add(name)
    return tangles
