"""A run: under the pipeline's lock, finish what the last one left, then commit each group of new files."""

from __future__ import annotations

import importlib
import os
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from typing import cast

from filedge.audit.records import Failure, now
from filedge.audit.store import Audit
from filedge.engine.arrivals import Arrival, Changed, by_name
from filedge.engine.commit import Destinations, catch_up, committing, recover
from filedge.engine.destinations import lacking, opened, places_of, vouch
from filedge.engine.judging import judge
from filedge.engine.ledger import Ledger
from filedge.engine.memory import KeyMemory
from filedge.engine.passage import Regroup
from filedge.engine.pipeline import AuditPlace, PathLike, Pipeline
from filedge.engine.report import Listener, Report
from filedge.engine.selection import Selection, find
from filedge.errors import UsageError, counted
from filedge.readers.protocol import Format
from filedge.workspace.files import make_data_folder


class Run:
    """`report` is up to date at every moment, so it also says what was done before an error or Ctrl-C."""

    def __init__(self, pipeline: Pipeline, listener: Listener | None = None, *, dry_run: bool = False) -> None:
        self.pipeline, self.definition, self.listener = pipeline, pipeline.definition, listener or Listener()
        self.report = Report(pipeline.id, self.definition.id, dry_run)
        self.places = places_of(pipeline)
        self.stack = ExitStack()
        self.theirs: dict[str, str] = {}  # hashes that other pipelines have delivered to these tables, and where
        self.done = self.total = 0

    def execute(
        self, files: Sequence[PathLike] = (), dir: PathLike | None = None, audit_db_url: str | None = None
    ) -> Report:
        place = self.pipeline.audit_place(audit_db_url)
        found = find(self.pipeline, files, dir, self._notice)
        if place.notice:
            self._notice(place.notice)
        with self.stack:
            self.audit = self._copy_of(place) if self.report.dry_run else self._locked(place)
            self.selection = Selection(self.audit, self.report, self._notice)
            fresh = self.selection.unseen(found if files else [*found, *self.selection.retries(found)])
            self.total = sum(file.size for file in fresh)
            with ThreadPoolExecutor(1) as background:
                # Waiting and hashing leave the interpreter free, so the libraries load meanwhile.
                ready = background.submit(
                    self._prepare, bool(fresh), self.audit.definition_text(self.definition.id) is None
                )
                for group in self.selection.groups(fresh if files else by_name(fresh)):
                    ready.result()
                    self._load(group)
                ready.result()
            self.selection.remember()
            for name in self.selection.dismissed if files else ():
                self._notice(f"{name} was dismissed, and never delivered. `filedge requeue` takes that back.")
            if "destinations" not in vars(self) and self.selection.loaded:
                gone = [each for each in self.places if not each.options.exists(self.pipeline.root)]
                for text in filter(None, (lacking(each, [], self.audit.hashes("committed")) for each in gone)):
                    self._notice(text)
            self.report.unresolved = [failure for failure in self.audit.failures() if failure.state != "dismissed"]
        return self.report

    def _notice(self, text: str) -> None:
        self.report.notices.append(text)
        self.listener.notice(text)

    def _prepare(self, has_work: bool, is_new: bool) -> None:
        for module in ("pyarrow.compute", *cast(Format, self.definition.source).libraries) if has_work else ():
            importlib.import_module(module)
        if is_new:
            self.definition.document.refuse(self.definition.binding_flaws())

    def _locked(self, place: AuditPlace) -> Audit:
        if place.embedded:
            make_data_folder(place.path.parent)
        self.stack.enter_context(place.lock(self.pipeline.id))
        audit = self.stack.enter_context(closing(Audit(place.path, self.pipeline.id, place.where)))
        if intent := recover(self.pipeline, audit):
            self._notice(f"Finished the commit of {counted(len(intent.loads), 'file')} that the last run had begun.")
            self.report.committed += intent.loads
        return audit

    def _copy_of(self, place: AuditPlace) -> Audit:
        """A dry run is a real one, with no destinations, against a copy of the Audit DB."""
        import tempfile

        copy = Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "audit.db")
        if original := place.existing(self.pipeline.id):
            with closing(original):
                original.copy_to(copy)
        audit = self.stack.enter_context(closing(Audit(copy, self.pipeline.id, place.where)))
        if intent := audit.unfinished():
            audit.complete(intent)
            self._notice(f"A run first deals with an unfinished commit of {counted(len(intent.loads), 'file')}.")
        return audit

    @cached_property
    def destinations(self) -> Destinations:
        """Opened when the first file is to be loaded, and checked before anything is written."""
        root, live, id = self.pipeline.root, self.audit.hashes("committed"), self.pipeline.id
        places = [place for place in self.places if not self.report.dry_run or place.options.exists(root)]
        destinations = self.stack.enter_context(opened(places, root))
        for place, destination in destinations:
            markers = destination.markers()
            vouch(self.pipeline, self.audit, place, markers)
            destination.check()
            self.theirs |= {
                each.file_hash: f"{place.where} by {each.pipeline}"
                for each in markers
                if each.pipeline != id and each.row_count
            }
            if text := lacking(place, markers, live):
                self._notice(text)
        self.audit.keep_definition(self.definition.id, self.definition.document.text, self.definition.attachments)
        if self.report.dry_run:
            return []
        catch_up(id, self.audit, destinations)
        return destinations

    def _load(self, files: Sequence[Arrival]) -> None:
        destinations, waiting = self.destinations, deque([files] if files else [])
        if not files:
            catch_up(self.pipeline.id, self.audit, destinations)
        for file in files:
            if file.hash in self.theirs:
                raise UsageError(
                    f"{file.name} was already delivered to {self.theirs[file.hash]}, and would be there twice. "
                    f"If {self.pipeline.id} is that pipeline renamed, give it back its id; else give it another table."
                )
        while waiting:
            group = waiting.popleft()
            progress = partial(self._progress, group[0].name if len(group) == 1 else counted(len(group), "file"))
            progress(0)
            try:
                with closing(KeyMemory(self.audit, [hash for file in group for hash in file.extends])) as memory:
                    new_sink = partial(committing, self.pipeline, self.audit, destinations, group)
                    ledger, staging = judge(self.definition, group, new_sink, memory, progress)
            except Regroup as split:
                cuts = (len(group) // 2,) if split.alone is None else (split.alone, split.alone + 1)
                parts = [group[start:end] for start, end in zip((0, *cuts), (*cuts, None), strict=True)]
                waiting.extendleft(reversed([part for part in parts if part]))
                continue
            except Changed:
                self.selection.leave(group[0].name)
            else:
                for load in staging.intent.loads if staging.intent else ():
                    self.selection.loaded[load.file_hash] = load.name
                    self.report.committed.append(load)
                    self.listener.committed(load)
                self._record_failures(ledger)
            self.done += sum(file.size for file in group)

    def _progress(self, name: str, done: int) -> None:
        self.listener.progress(self.selection.bytes_passed_over + self.done + done, self.total, name)

    def _record_failures(self, ledger: Ledger) -> None:
        failures, at = [], now().isoformat()
        for account in ledger.accounts:
            if reason := account.failure:
                file = account.arrival
                failures.append(Failure(file.hash, file.name, file.seen.text, self.definition.id, at, "failed", reason))
        if failures:
            with self.audit.transaction():
                self.audit.fail(failures)
        for failure in failures:
            self.report.failed.append(failure)
            self.listener.failed(failure)


def run(
    pipeline: Pipeline,
    files: Sequence[PathLike] = (),
    *,
    dir: PathLike | None = None,
    audit_db_url: str | None = None,
    dry_run: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Load `files`, or else the watched directory. A file that fails is in the report; any other trouble raises."""
    files = [files] if isinstance(files, str | os.PathLike) else files
    return Run(pipeline, listener, dry_run=dry_run).execute(files, dir, audit_db_url)
