"""What a run did."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from filedge.aspects.protocol import Span
from filedge.audit.records import Counts, Failure, Load

FIGURES = ("rows_in", "rows_out", "rejected", "dropped", "seconds")


class Listener:
    """Hears of a run as it goes. Override what you need."""

    def notice(self, text: str) -> None:
        """Something that the user should know."""

    def progress(self, done: int, total: int, name: str) -> None:
        """Bytes of the files that are to be loaded."""

    def committed(self, load: Load) -> None: ...

    def failed(self, failure: Failure) -> None: ...


class Report(Struct):
    pipeline: str
    definition_id: str
    dry_run: bool = False
    committed: list[Load] = []
    failed: list[Failure] = []  # in this run, or before and still there
    skipped: int = 0  # loaded before, or dismissed
    left: list[str] = []  # still changing
    unreadable: list[str] = []
    unresolved: list[Failure] = []  # all of the pipeline's
    notices: list[str] = []
    steps: list[Span] = []  # the totals of those that a `metrics` aspect observes
    seconds_in_turn: float = 0  # on a cluster, the time in which tasks worked one at a time
    missed: int = 0  # observations that are in the dead letters

    @property
    def rows(self) -> Counts:
        """Of the files that were committed. A file that failed delivered nothing, and is not counted."""
        return sum((load.counts for load in self.committed), Counts())

    def delivered(self, item: str) -> int:
        return sum(load.written(item) for load in self.committed)

    @property
    def exit_code(self) -> int:
        if self.unreadable:
            return 3
        return 1 if self.unresolved else 0

    def as_json(self) -> dict[str, Any]:
        return {
            "pipeline": self.pipeline,
            "definition_id": self.definition_id,
            "dry_run": self.dry_run,
            "files": {
                "committed": len(self.committed),
                "failed": len(self.failed) + len(self.unreadable),
                "skipped": self.skipped + len(self.left),
            },
            "rows": asdict(self.rows),
            "committed": [load.as_json() for load in self.committed],
            "unresolved": [asdict(failure) for failure in self.unresolved],
            "still_changing": self.left,
            "unreadable": self.unreadable,
            "notices": self.notices,
            "seconds_in_turn": self.seconds_in_turn,
            "missed_observations": self.missed,
            "steps": {span.step: {name: getattr(span, name) for name in FIGURES} for span in self.steps},
        }


def combined(reports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Several pipelines' JSON reports as one, with the counts added up."""
    sums = {
        group: {name: sum(report.get(group, {}).get(name, 0) for report in reports) for name in names}
        for group, names in (("files", ("committed", "failed", "skipped")), ("rows", asdict(Counts())))
    }
    return {**sums, "pipelines": list(reports)}
