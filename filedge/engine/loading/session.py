"""A pipeline under its lock, with its Audit DB and destinations open: what every command that delivers works in."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filedge.audit import commits, failures, missed_observations
from filedge.audit.database.sqlite import Sqlite
from filedge.audit.dedupe_index import DedupeIndex, compact
from filedge.audit.records import Failure
from filedge.audit.store import Audit
from filedge.engine.delivery.destinations import destination_specs, opened
from filedge.engine.delivery.markers import DestinationMarkers
from filedge.engine.delivery.recovery import recover
from filedge.engine.loading.report import Listener, Report
from filedge.engine.pipeline import Pipeline
from filedge.errors import FiledgeError, counted

if TYPE_CHECKING:
    from filedge.engine.graph.aspect_runner import AspectRunner


class Session:
    """`report` is up to date at every moment, so it also says what was done before an error or Ctrl-C.

    A dry run is a real one that writes to no destination and calls no aspect, against a copy of the Audit DB.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        listener: Listener | None = None,
        *,
        dry_run: bool = False,
        audit_db_url: str | None = None,
    ) -> None:
        self.pipeline, self.definition, self.listener = pipeline, pipeline.definition, listener or Listener()
        self.report = Report(pipeline.id, self.definition.id, dry_run)
        self.dry_run, self.audit_db_url, self.places = dry_run, audit_db_url, destination_specs(pipeline)
        self.stack = ExitStack()
        self.is_ready = False  # to load files. `loading.py` sees to that
        self.reloads = False  # if so, there is no need to advise it
        self.needs_dead_letters = True  # if not, a dry run need not copy them
        self.done = self.total = 0  # bytes
        self.dedupe_index: DedupeIndex | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.stack)
            self.audit = self._open()
            stack.pop_all()
        return self

    def _open(self) -> Audit:
        place = self.pipeline.audit_location(self.audit_db_url)
        if place.notice:
            self.notice(place.notice)
        if not self.dry_run:
            audit = self.stack.enter_context(place.locked())
            if intent := recover(self.pipeline, audit):
                self.notice(f"Finished the commit of {counted(len(intent.loads), 'file')} that the last run had begun.")
                self.report.committed += intent.loads
            return audit
        import tempfile

        path = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "audit.db")
        audit = Audit(self.stack.enter_context(closing(Sqlite(path, place.where))), self.pipeline.id)
        with place.reading() as original:
            if original:
                original.copy_state_to(audit, with_dead_letters=self.needs_dead_letters)
        if intent := commits.unfinished(audit):
            commits.complete(audit, intent)
            self.notice(f"A run first deals with an unfinished commit of {counted(len(intent.loads), 'file')}.")
        return audit

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        with self.stack, suppress(FiledgeError) if kind else nullcontext():  # the first error is the one to report
            self.report.unresolved = failures.unresolved(self.audit)
            if self.dedupe_index and not kind:
                compact(self.audit)
            if aspects := vars(self).get("aspects"):
                self.report.steps = aspects.summarised()
                aspects.end(self.report.rows, failed=bool(kind or self.report.exit_code), hurried=bool(kind))
                self.keep_missed()
            self.report.missed = self.audit.query("SELECT count(*) FROM observations")[0][0]

    def notice(self, text: str) -> None:
        self.report.notices.append(text)
        self.listener.notice(text)

    @cached_property
    def aspects(self) -> AspectRunner | None:
        if self.dry_run or not self.definition.aspects:
            return None
        from filedge.engine.graph.aspect_runner import AspectRunner

        aspects = self.stack.enter_context(closing(AspectRunner(self.pipeline, self.notice)))
        aspects.open()
        return aspects

    @cached_property
    def markers(self) -> DestinationMarkers:
        """It opens the destinations; in a dry run, only those that are there."""
        root = self.pipeline.root
        places = [place for place in self.places if not self.dry_run or place.options.exists(root)]
        destinations = self.stack.enter_context(opened(places, root))
        if not self.dry_run:
            for _, destination in destinations:
                destination.recover(self.pipeline.id)
        return DestinationMarkers(self.pipeline, self.audit, destinations)

    def forget(self) -> None:
        """Others have committed."""
        self.markers.forget()
        self.dedupe_index = None

    def purge(self) -> None:
        """Files may have stopped counting."""
        self.markers.check_columns()
        self.dedupe_index = None
        if not self.dry_run:
            self.markers.purge()

    def new_dedupe_index(self, forget: Sequence[str]) -> DedupeIndex:
        return DedupeIndex(self.audit, forget)

    def await_turn(self) -> None:
        """On a cluster, this is where a task waits for those before it."""

    def fail(self, failed: Sequence[Failure], *, keep: bool = True) -> None:
        if failed and keep:
            self.await_turn()
            with self.audit.transaction():
                failures.add(self.audit, failed)
        for failure in failed:
            self.report.failed.append(failure)
            self.listener.failed(failure)

    def leave(self, name: str) -> None:
        self.report.left.append(name)
        self.notice(f"{name} is still changing, and is left for the next run.")

    def keep_missed(self) -> None:
        if self.aspects and self.aspects.missed:
            with self.audit.transaction():
                missed_observations.add_missed(self.audit, "", self.aspects.missed)
            self.aspects.missed.clear()
