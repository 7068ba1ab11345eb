"""A pipeline under its lock, with its Audit DB and destinations open: what every command that delivers works in."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from filedge.audit import commits, failures, letters
from filedge.audit.database import Sqlite
from filedge.audit.records import Failure, now
from filedge.audit.store import Audit
from filedge.engine.arrivals import Arrival, Changed
from filedge.engine.commit import Staging, committing, recover, sweep
from filedge.engine.destinations import Destinations, opened, places_of, refuse_differences, vouch
from filedge.engine.judging import judge
from filedge.engine.learning import learn
from filedge.engine.ledger import Ledger
from filedge.engine.memory import KeyMemory, compact
from filedge.engine.passage import Regroup
from filedge.engine.pipeline import Pipeline
from filedge.engine.report import Listener, Report
from filedge.engine.succession import Held, prepared
from filedge.engine.watch import Watch
from filedge.errors import FiledgeError, UsageError, counted
from filedge.exporters.protocol import Destination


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
        self.dry_run, self.audit_db_url, self.places = dry_run, audit_db_url, places_of(pipeline)
        self.stack = ExitStack()
        self.theirs: dict[str, str] = {}  # hashes that other pipelines have delivered to these tables, and where
        self.reloads = False  # if so, there is no need to advise it
        self.reads_letters = True  # if not, a dry run need not copy them
        self.done = self.total = 0  # bytes
        self._held: list[tuple[Destination, Held]] | None = None
        self.memory: KeyMemory | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.stack)
            self.audit = self._open()
            stack.pop_all()
        return self

    def _open(self) -> Audit:
        place = self.pipeline.audit_place(self.audit_db_url)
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
                original.copy_state_to(audit, with_letters=self.reads_letters)
        if intent := commits.unfinished(audit):
            commits.complete(audit, intent)
            self.notice(f"A run first deals with an unfinished commit of {counted(len(intent.loads), 'file')}.")
        return audit

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        with self.stack, suppress(*[FiledgeError] * bool(kind)):  # the first error is the one to report
            self.report.unresolved = failures.unresolved(self.audit)
            if self.memory and not kind:
                compact(self.audit)
            if watch := vars(self).get("watch"):
                self.report.steps = watch.summarised()
                watch.end(self.report.rows, failed=bool(kind or self.report.exit_code), hurried=bool(kind))
                self._keep_missed()
            self.report.missed = self.audit.query("SELECT count(*) FROM observations")[0][0]

    def notice(self, text: str) -> None:
        self.report.notices.append(text)
        self.listener.notice(text)

    @cached_property
    def watch(self) -> Watch | None:
        if self.dry_run or not self.definition.aspects:
            return None
        watch = self.stack.enter_context(closing(Watch(self.pipeline, self.notice)))
        watch.open()
        return watch

    @cached_property
    def opened(self) -> Destinations:
        """Not checked yet. A dry run opens only those that are there."""
        root = self.pipeline.root
        places = [place for place in self.places if not self.dry_run or place.options.exists(root)]
        destinations = self.stack.enter_context(opened(places, root))
        for _, destination in () if self.dry_run else destinations:
            destination.settle(self.pipeline.id)
        return destinations

    def holdings(self) -> list[tuple[Destination, Held]]:
        """What each table holds for this pipeline. It raises if the Audit DB cannot answer for that."""
        if self._held is None:
            id, found = self.pipeline.id, list[tuple[Destination, Held]]()
            for place, destination in self.opened:
                markers = destination.markers()
                vouch(self.pipeline, self.audit, place, markers)
                markers = [each for each in markers if each.state == "delivered"]
                others = (each for each in markers if each.pipeline != id and each.row_count)
                self.theirs |= {each.file_hash: f"{place.where} by {each.pipeline}" for each in others}
                own = [each for each in markers if each.pipeline == id]
                found.append((destination, [(t, {m.file_hash: m for m in place.own(t, own)}) for t in place.tables]))
            self._held = found
        return self._held

    @property
    def held(self) -> Held:
        return [each for _, tables in self.holdings() for each in tables]

    @cached_property
    def destinations(self) -> Destinations:
        """Opened when the first file is to be loaded, and checked before anything is written."""
        for (place, _), (_, tables) in zip(self.opened, self.holdings(), strict=True):
            # A table in `replace` mode needs the latest file alone, and is about to get one.
            self.note_gap(place.where, [own.keys() for table, own in tables if not table.options.replaces])
        self.check_columns()
        self.audit.keep_definition(self.definition.id, self.definition.document.text, self.definition.attachments)
        self.sweep(checked=True)
        for each in learn(self.audit, self.definition, self.holdings()):
            files = counted(len(each.files), "earlier file")
            if each.keys is not None:
                self.notice(f"{each.step} has taken the keys of {files} from their delivered rows.")
            elif not self.reloads:
                advice = f"filedge reload {self.pipeline.naming} --all-files --reason TEXT"
                self.notice(
                    f"{each.step} does not know the keys of {files}, and no table gives them. For that: {advice}"
                )
        return [] if self.dry_run else self.opened

    @cached_property
    def any_for_good(self) -> bool:
        """If not, the markers need not be read again after each commit."""
        modes = {marker.mode for _, own in self.held for marker in own.values()}
        return "merge" in modes or not all(table.options.retracts for place in self.places for table in place.tables)

    def note_gap(self, where: str, held: Sequence[Collection[str]]) -> None:
        live = [] if self.reloads else self.audit.query("SELECT file_hash FROM loads WHERE state = 'committed'")
        if missing := {hash for own in held for (hash,) in live if hash not in own}:
            self.notice(
                f"{where} lacks {counted(len(missing), 'file')} that the audit has as delivered: it is new, or was "
                f"deleted. To fill it: filedge reload {self.pipeline.naming} --missing --reason TEXT"
            )

    def check_columns(self) -> None:
        for place, destination in self.opened:
            refuse_differences(self.pipeline, place, destination)

    def forget(self) -> None:
        """Others have committed."""
        self._held = self.memory = None

    def sweep(self, *, checked: bool = False) -> None:
        """Files have stopped counting."""
        if not checked:
            self.check_columns()
        self.memory = None
        if not self.dry_run and sweep(self.pipeline.id, self.audit, self.holdings()):
            self._held = None

    def load(self, files: Sequence[Arrival], *, keep_failures: bool = True) -> None:
        """In one commit, if they can be judged together."""
        destinations = self.destinations
        for file in (file for file in files if file.hash in self.theirs):
            raise UsageError(
                f"{file.name} was already delivered to {self.theirs[file.hash]}, and would be there twice. "
                f"If {self.pipeline.id} is that pipeline renamed, give it back its id; else give it another table."
            )
        held = self.held if self.any_for_good and any(file.displaces or file.starts for file in files) else []
        waiting = deque([[prepared(self.audit, self.definition, held, file) for file in files]])
        while waiting:
            group = waiting.popleft()
            try:
                self._commit(group, destinations, keep_failures)
            except Regroup as split:
                cuts = (len(group) // 2,) if split.alone is None else (split.alone, split.alone + 1)
                parts = [group[start:end] for start, end in zip((0, *cuts), (*cuts, None), strict=True)]
                waiting.extendleft(reversed([part for part in parts if part]))
                continue
            except Changed:
                self.leave(group[0].name)
            self.done += sum(file.size for file in group)

    def _commit(self, files: Sequence[Arrival], destinations: Destinations, keep_failures: bool) -> None:
        name = files[0].name if len(files) == 1 else counted(len(files), "file")

        def progress(done: int) -> None:
            self.listener.progress(self.done + done, self.total, name)

        progress(0)
        forget = [hash for file in files for hash in file.displaces]
        if forget or not self.memory or self.memory.forget:  # else what it has read serves this commit too
            self.memory = self.new_memory(forget)
        memory = self.memory
        memory.refresh()
        new = partial(Staging, self.pipeline, self.audit, destinations, files, memory, self.await_turn)
        ledger, staging = judge(self.definition, files, lambda: committing(new()), memory, progress, watch=self.watch)
        self._held = None
        for load in staging.intent.loads if staging.intent else ():
            self.report.committed.append(load)
            self.listener.committed(load)
        self.fail(list(self._failures(ledger)), keep=keep_failures)
        self._keep_missed()

    def new_memory(self, forget: Sequence[str]) -> KeyMemory:
        return KeyMemory(self.audit, forget)

    def await_turn(self) -> None:
        """On a cluster, this is where a task waits for those before it."""

    def _failures(self, ledger: Ledger) -> Iterator[Failure]:
        at = now().isoformat()
        for account in ledger.accounts:
            if reason := account.failure:
                file = account.arrival
                yield Failure(file.hash, file.name, file.seen.text, self.definition.id, at, "failed", reason)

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

    def _keep_missed(self) -> None:
        if self.watch and self.watch.missed:
            with self.audit.transaction():
                letters.add_missed(self.audit, "", self.watch.missed)
            self.watch.missed.clear()
