"""A pipeline under its lock, with its Audit DB and destinations open: what every command that delivers works in."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from filedge.audit import commits, dependencies, failures, missed_observations, remerges
from filedge.audit.dedupe_index import DedupeIndex, compact
from filedge.audit.location import ArchiveLocation, AuditLocation
from filedge.audit.records import PendingWork
from filedge.audit.store import Audit
from filedge.cancellation import CancelToken
from filedge.engine.delivery.backfill_keys import backfill_keys
from filedge.engine.delivery.destinations import destination_specs, opened
from filedge.engine.delivery.markers import DestinationMarkers, missing_files
from filedge.engine.delivery.recovery import recover
from filedge.engine.loading.mode import CommitGate, Mode, Purpose
from filedge.engine.loading.report import Journal, Listener, Progress
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.engine.versions.originals import Originals
from filedge.errors import FiledgeError, SurroundingsError, counted
from filedge.results.files import FailedFile
from filedge.sources.archive import Archive
from filedge.workspace.files import check_writable

if TYPE_CHECKING:
    from filedge.engine.graph.aspect_runner import AspectRunner


def _is_merging(audit: Audit) -> bool:
    return bool((owed := remerges.owed(audit)) and not owed.obstacles)


class Session:
    """Nothing is opened before `with`. Other modules read its fields, and set none."""

    def __init__(
        self,
        pipeline: Pipeline,
        mode: Mode,
        audit_db_url: str | None = None,
        listener: Listener | None = None,
        cancel: CancelToken | None = None,
        gate: CommitGate | None = None,
    ) -> None:
        self.pipeline, self.definition, self.mode, self.audit_db_url = pipeline, pipeline.definition, mode, audit_db_url
        self.cancel, self.gate, self._listener = cancel, gate or CommitGate(), listener or Listener()
        self.specs = destination_specs(pipeline)
        self.tables = [table for spec in self.specs for table in spec.tables]
        self.journal = Journal(pipeline, self.specs, self._listener, mode.dry_run)
        self.progress = Progress(self._listener, cancel)
        self._stack = ExitStack()
        self._is_prepared = mode.purpose is Purpose.TASK
        self._dedupe_index: DedupeIndex | None = None

    def __enter__(self) -> Self:
        self.check_cancelled()
        with ExitStack() as stack:
            stack.enter_context(self._stack)
            self.audit = self._open(self.pipeline.audit_location(self.audit_db_url))
            stack.pop_all()
        return self

    def _open(self, location: AuditLocation) -> Audit:
        purpose = self.mode.purpose
        if purpose is Purpose.TASK:
            return self._stack.enter_context(location.joined())
        if self.mode.needs_an_audit:
            with location.existing():
                pass
        if purpose is Purpose.VERIFY:
            return self._open_to_verify(location)
        if location.notice:
            self.notice(location.notice)
        return self._open_copy(location) if self.mode.dry_run else self._open_and_recover(location)

    def _open_and_recover(self, location: AuditLocation) -> Audit:
        audit = self._stack.enter_context(location.locked())
        if recovered := recover(self.pipeline, audit):
            files = counted(len(recovered.intent.loads), "file")
            for where, why in recovered.lacking.items():
                self.notice(
                    f"The last run's commit of {files} cannot be finished at {where}: {why}. It is loaded again."
                )
            if not recovered.lacking:
                self.notice(f"Finished the commit of {files} that the last run had begun.")
                if self.mode.purpose is Purpose.RUN:
                    self.journal.add_committed(recovered.intent.loads, quietly=True)
        return audit

    def _open_copy(self, location: AuditLocation) -> Audit:
        audit = self._stack.enter_context(location.copied(with_dead_letters=self.mode.purpose is not Purpose.RUN))
        if intent := commits.unfinished(audit):
            commits.complete(audit, intent)
            self.notice(f"A run first deals with an unfinished commit of {counted(len(intent.loads), 'file')}.")
        return audit

    def _open_to_verify(self, location: AuditLocation) -> Audit:
        audit = self._stack.enter_context(location.locked())
        if commits.unfinished(audit) or dependencies.pending(audit, PendingWork.RETRACTION) or _is_merging(audit):
            advice = f"Finish it with `filedge run {self.pipeline.naming}` first."
            raise SurroundingsError("a run was cut short", advice=advice)
        return audit

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        with self._stack, suppress(FiledgeError) if kind else nullcontext():  # the first error is the one to report
            if archive := vars(self).get("archive"):
                archive.flush()  # what was found where it landed
            if self.mode.purpose is not Purpose.TASK:
                self._conclude(stopped=kind is not None)

    def _conclude(self, *, stopped: bool) -> None:
        aspects: AspectRunner | None = vars(self).get("aspects")  # without starting them
        standing = failures.unresolved(self.audit), aspects.summarised() if aspects else ()
        self.journal.conclude(*standing, missed_observations.count(self.audit))
        if self._dedupe_index and not stopped:
            compact(self.audit)
        if aspects:
            aspects.end(self.journal.rows, failed=stopped or bool(self.journal.exit_code), hurried=stopped)
            self.keep_missed()
            self.journal.conclude(*standing, missed_observations.count(self.audit))

    def notice(self, text: str) -> None:
        self.journal.notice(text)

    def check_cancelled(self) -> None:
        if self.cancel:
            self.cancel.check()

    @cached_property
    def aspects(self) -> AspectRunner | None:
        if not (self.mode.writes and self.definition.aspects):
            return None
        from filedge.engine.graph.aspect_runner import AspectRunner  # late, since it needs all that runs a step

        aspects = self._stack.enter_context(closing(AspectRunner(self.pipeline, self.notice, self.mode.run_id)))
        aspects.open()
        return aspects

    @cached_property
    def archive(self) -> Archive:
        location, is_task = self.pipeline.archive_location(self.audit_db_url), self.mode.purpose is Purpose.TASK
        if not (self.mode.writes and self.mode.shares_archive and (is_task or self._has_room_for(location))):
            location = replace(location, is_written=False)
        archive = self._stack.enter_context(closing(Archive(self.audit, location, self.cancel)))
        if not is_task:
            archive.tidy()
        return archive

    def _has_room_for(self, location: ArchiveLocation) -> bool:
        """With PostgreSQL as the Audit DB a workspace may be read-only, and runs must go on there."""
        if (
            location.is_written
            and location.folder == location.default
            and not self.pipeline.audit_location(self.audit_db_url).path
        ):
            try:
                check_writable(Path(location.default))
            except SurroundingsError as error:
                self.notice(f"No original is kept, since {error.cause}. Set source.archive to a dir, or to false.")
                return False
        return True

    def originals(self, dir: PathLike | None = None, paths: Sequence[str] = ()) -> Originals:
        return Originals(self.pipeline, self.archive, dir, paths)

    @cached_property
    def markers(self) -> DestinationMarkers:
        """It opens the destinations. A session that does not write opens only those that are there."""
        root = self.pipeline.root
        specs = [spec for spec in self.specs if self.mode.writes or spec.options.exists(root)]
        destinations = self._stack.enter_context(opened(specs, root))
        if self.mode.writes and self.mode.purpose is not Purpose.TASK:  # another task's work is not left over
            for _, destination in destinations:
                destination.recover(self.pipeline.id)
        return DestinationMarkers(self.pipeline, self.audit, destinations, self.mode.markers)

    def dedupe_index(self, forget: Sequence[str]) -> DedupeIndex:
        """Without the keys of these files. What it has read serves the next commit too, unless either forgets any."""
        if forget or not self._dedupe_index or self._dedupe_index.forget:
            self._dedupe_index = self.gate.dedupe_index(self.audit, forget)
        self._dedupe_index.refresh()
        return self._dedupe_index

    @property
    def is_prepared(self) -> bool:
        return self._is_prepared

    def prepare(self) -> None:
        """Check the destinations before anything is written, and bring them and the dedupe index up to date."""
        if self._is_prepared:
            return
        definition, advises = self.definition, self.mode.purpose is not Purpose.RELOAD
        for spec, (_, tables) in zip(self.markers.specs, self.markers.by_destination(), strict=True):
            # A table in `replace` mode needs the latest file alone, and is about to get one.
            held = [own.keys() for table, own in tables if not table.options.replaces]
            if advises and (text := missing_files(self.pipeline, self.audit, spec.where, held)):
                self.notice(text)
        self.purge()
        self.audit.keep_definition(definition.id, definition.document.text, definition.attachments)
        for each in backfill_keys(self.audit, definition, self.markers.by_destination()):
            files = counted(len(each.files), "earlier file")
            if each.keys is not None:
                self.notice(f"{each.step} has taken the keys of {files} from their delivered rows.")
            elif advises:
                advice = f"For that: filedge reload {self.pipeline.naming} --all-files --reason TEXT"
                self.notice(f"{each.step} does not know the keys of {files}, and no table gives them. {advice}")
        self._is_prepared = True

    def forget(self) -> None:
        """Others have committed."""
        self.markers.forget()
        self._dedupe_index = None

    def start_over(self) -> None:
        """A task's first try is out of date, and counts for nothing."""
        self.forget()
        self.journal = Journal(self.pipeline, self.specs, self._listener, self.mode.dry_run)
        if self.aspects:
            self.aspects.totals.clear()

    def purge(self) -> None:
        """Files may have stopped counting."""
        self.markers.check_columns()
        self._dedupe_index = None
        if self.mode.writes:
            self.markers.purge()

    def fail(self, failed: Sequence[FailedFile], *, keep: bool = True) -> None:
        if failed and keep:
            self.gate.await_turn()
            with self.audit.transaction():
                failures.add(self.audit, failed)
        for failure in failed:
            self.journal.add_failed(failure)

    def keep_missed(self) -> None:
        if self.aspects and self.aspects.missed:
            with self.audit.transaction():
                missed_observations.add(self.audit, "", self.aspects.missed)
            self.aspects.missed.clear()
