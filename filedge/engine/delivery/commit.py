"""The commit protocol.

1. Every destination stages the rows. With several destinations, or one that is not atomic, they are spooled too.
2. The Audit DB records the intent, with the dead letters and keys.
3. Each destination commits its rows together with its markers.
4. The Audit DB records the outcome.

`recovery.py` deals with what a crash leaves of these.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from filedge.audit import commits, dead_letters, dependencies, missed_observations
from filedge.audit.dedupe_index import DedupeIndex, KeyWriter, load_id, mark_keyed
from filedge.audit.records import Intent
from filedge.audit.spool import spool_of
from filedge.audit.store import Audit
from filedge.engine.checks.rejections import Drops, new_dead_letters
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.delivery.backfill_keys import key_namespaces
from filedge.engine.delivery.destinations import Destinations, new_commit
from filedge.engine.delivery.writer import DestinationWriter, concerns, ingested_at, marker_context, with_provenance
from filedge.engine.graph.join import Result
from filedge.engine.pipeline import Pipeline
from filedge.engine.planned_file import PlannedFile
from filedge.engine.versions.policy import compares_rows
from filedge.engine.versions.screen import Screen
from filedge.engine.versions.supersede import final_loads
from filedge.errors import Cancelled
from filedge.libraries import Mask, np, pa
from filedge.rows.batch import Batch

MOST_WAITING = 4  # batches that a destination may fall behind by


class _NothingToCommit(Exception):
    """Rolls back the Audit DB's transaction."""


class _Lane:
    """A thread that makes one destination's calls in order, so that writing overlaps with reading."""

    def __init__(self, most: int) -> None:
        self.thread, self.waiting, self.most = ThreadPoolExecutor(1), deque[Future[None]](), most

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        self.waiting.append(self.thread.submit(function, *arguments))
        self.drain(self.most)

    def drain(self, keep: int = 0) -> None:
        while len(self.waiting) > keep:
            self.waiting.popleft().result()


class Staging:
    """The sink of a run: one commit, of one group of files."""

    def __init__(
        self,
        pipeline: Pipeline,
        audit: Audit,
        destinations: Destinations,
        files: Sequence[PlannedFile],
        dedupe_index: DedupeIndex,
        await_turn: Callable[[], None],
        await_archive: Callable[[], None],
    ) -> None:
        """`await_turn` is called before anything that depends on earlier commits."""
        self.pipeline, self.audit, self.files, self.dedupe_index = pipeline, audit, files, dedupe_index
        self.await_turn, self.await_archive = await_turn, await_archive
        self.commit = new_commit(pipeline.id)
        known = {number: (file.id, file.plan) for number, file in enumerate(files)}
        self.writers = [
            DestinationWriter(spec, destination, self.commit, known)
            for spec, destination in destinations
            if concerns(spec, (file.plan for file in files))
        ]
        self.empties = any(each.to_empty for each in self.writers)
        most = 0 if pipeline.definition.max_concurrency == 1 else MOST_WAITING
        self.lanes = [(each, _Lane(most)) for each in self.writers]
        self.ids = [id for each in self.writers for id in each.spec.ids]
        self.keys, self.spool = KeyWriter(audit, self.commit.id), spool_of(audit, self.commit.id)
        self.spools = len(self.writers) > 1 or not all(each.spec.options.atomic for each in self.writers)
        self.hashes = pa.array([file.hash for file in files])
        self.times = np.array([ingested_at(self.commit.at, file.id) for file in files])
        self.screen = Screen(pipeline.definition, audit, files) if compares_rows(pipeline.definition) else None
        self.dependencies: set[tuple[int, int]] = set()
        self.drops, self.serial = Drops(), 0
        self.intent: Intent | None = None

    def take(self, result: Result, passing: Sequence[bool]) -> None:
        batch, state, id = result.delivered, result.state, self.commit.id
        if not any(passing):
            return
        if self.screen:
            self.screen.take(result)
        dead_letters.add(self.audit, id, new_dead_letters(result, passing))
        dead_letters.add_drops(self.audit, id, self.drops.of(result, passing))
        if state.missed:
            hashes = {file.hash for file, passes in zip(self.files, passing, strict=True) if passes}
            missed_observations.add(self.audit, id, (each for each in state.missed if each[0].file_hash in hashes))
        self.dependencies.update(pair for each in state.picks for pair in each.dependencies if passing[pair[0]])
        wanted = np.ones(len(batch), bool) if all(passing) else np.array(passing)[batch.files]
        for keys in result.keys:
            own = keys.keyed & wanted
            load_ids = load_id(self.serial, batch.files[own].astype(np.int64))
            self.keys.add(str(keys.namespace), keys.digests if own.all() else keys.digests[own], load_ids)
        self._write(state.item, batch, wanted)
        for step, rows in result.asserted.items():
            self._write(step, rows, np.array(passing)[rows.files])

    def _write(self, source: str, batch: Batch, wanted: Mask) -> None:
        if not wanted.any():
            return
        batch = batch if wanted.all() else batch.take(np.flatnonzero(wanted))
        rows = with_provenance(batch, self.hashes, self.times)
        if self.empties:
            self.await_turn()  # or it would hold the old rows against the commits before it
        for writer, lane in self.lanes:
            lane.call(writer.write, source, rows)
        if self.spools:
            self.spool.write(source, rows)

    def _everywhere(
        self, call: Callable[[DestinationWriter], None], meanwhile: Sequence[Callable[[], None]] = ()
    ) -> None:
        for writer, lane in self.lanes:
            lane.call(call, writer)
        for job in meanwhile:
            job()
        for _, lane in self.lanes:
            lane.drain()

    def finish(self, counts: GroupCounts) -> None:
        passed = [(file.planned, file.load()) for file in counts.files if not file.errors]
        if passed:
            dead_letters.add_drops(self.audit, self.commit.id, self.drops.rest())
            meanwhile = [self.keys.flush, self.spool.seal, self._add_dependencies]
            self._everywhere(lambda each: each.destination.flush(), meanwhile)
        self.await_turn()
        if passed:
            if self.screen:
                self.screen.check(counts.passing)
            definition = self.pipeline.definition
            new = final_loads(self.audit, definition, self.commit.id, passed)
            intent = Intent(self.commit.id, definition.id, self.commit.at, self.ids, new)
            context = marker_context(self.audit, new)
            self._everywhere(lambda each: each.stage(intent, context), [self.await_archive])
            for planned, _ in passed:
                if planned.corrects and planned.file.content:
                    dead_letters.keep_correction(self.audit, planned.hash, planned.file.content)
            commits.intend(self.audit, intent)
            self.intent = intent

    def _add_dependencies(self) -> None:
        hashes = self.dedupe_index.hashes({upstream for _, upstream in self.dependencies if upstream >= 0})
        named = ((file, self.files[~each].id if each < 0 else hashes[each]) for file, each in self.dependencies)
        repeated = ((number, file.plan.repeats) for number, file in enumerate(self.files) if file.plan.repeats)
        dependencies.add(self.audit, self.commit.id, (*named, *repeated))


@contextmanager
def committing(staging: Staging) -> Iterator[Staging]:
    """Commits on leaving, if the staging was finished with a file to deliver."""
    audit, commit = staging.audit, staging.commit
    with ExitStack() as stack:
        for writer, lane in staging.lanes:
            stack.callback(writer.destination.abort)  # after a commit there is nothing left to abort
            stack.callback(lane.thread.shutdown, cancel_futures=True)
            writer.destination.begin(commit)
        try:
            with audit.transaction():
                staging.serial = commits.begin(audit, commit.id, staging.pipeline.definition.id, commit.at, staging.ids)
                mark_keyed(audit, ((each, staging.serial) for each in key_namespaces(staging.pipeline.definition)))
                yield staging
                if staging.intent is None:
                    raise _NothingToCommit
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | Cancelled):
                for writer in staging.writers:
                    writer.destination.interrupt()
            if staging.intent is None and staging.spools:  # else the intent may stand, and the next run needs the spool
                staging.spool.discard()
            if isinstance(error, _NothingToCommit):
                return
            raise
        for writer in staging.writers:
            writer.destination.commit()
        commits.complete(audit, staging.intent)
        if staging.spools:
            staging.spool.discard()
