"""The commit protocol.

1. Every destination stages the rows. With several destinations, they are spooled too.
2. The Audit DB records the intent, with the dead letters and keys.
3. Each destination commits its rows together with its markers.
4. The Audit DB records the outcome.

After a crash, an intent that no destination has is abandoned, and one that any has is finished from the spool.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filedge.audit.records import Intent, now
from filedge.audit.store import Audit
from filedge.definition.document import parse_document
from filedge.definition.load import load_definition
from filedge.definition.pipeline import Definition
from filedge.engine.arrivals import Arrival
from filedge.engine.destinations import Place, opened, places_of
from filedge.engine.kinds import KINDS
from filedge.engine.ledger import Ledger
from filedge.engine.memory import KeyWriter
from filedge.engine.pipeline import Pipeline
from filedge.engine.removed import dead_letters, drops
from filedge.engine.spool import Spool
from filedge.engine.work import Result
from filedge.exporters.protocol import MARKER_VERSION, Commit, Destination, Marker
from filedge.rows.batch import Batch
from filedge.rows.libraries import Mask, np, pa

Destinations = Sequence[tuple[Place, Destination]]
MOST_WAITING = 4  # batches that a destination may fall behind by


class _NothingToCommit(Exception):
    """Rolls back the Audit DB's transaction."""


def spool_folder(audit: Audit) -> Path:
    return Path(f"{audit.path.resolve()}.spool")


def _sources(definition: Definition) -> list[str]:
    """What rows come from: the items, and the steps that make assertions."""
    return [*definition.items, *(id for id, step in definition.steps.items() if step.effect.asserts)]


def _new_commit(pipeline: str) -> Commit:
    at = now()
    return Commit(f"{at:%Y%m%dT%H%M%SZ}-{os.urandom(6).hex()}", pipeline, at)


class _Lane:
    """A thread that makes one destination's calls in order, so that writing overlaps with reading."""

    def __init__(self) -> None:
        self.thread, self.waiting = ThreadPoolExecutor(1), deque[Future[None]]()

    def call(self, function: Callable[..., None], *arguments: Any) -> None:
        self.waiting.append(self.thread.submit(function, *arguments))
        self.drain(MOST_WAITING)

    def drain(self, keep: int = 0) -> None:
        while len(self.waiting) > keep:
            self.waiting.popleft().result()


class Staging:
    """The sink of a run: one commit, of one group of files."""

    def __init__(self, pipeline: Pipeline, audit: Audit, destinations: Destinations, files: Sequence[Arrival]) -> None:
        self.pipeline, self.audit, self.destinations, self.files = pipeline, audit, destinations, files
        self.commit = _new_commit(pipeline.id)
        self.keys = KeyWriter(audit, self.commit.id)
        self.spool = Spool(spool_folder(audit), self.commit.id, _sources(pipeline.definition))
        self.lanes = [_Lane() for _ in destinations]
        self.hashes = pa.array([file.hash for file in files])
        self.intent: Intent | None = None

    def take(self, result: Result, sound: Sequence[bool]) -> None:
        batch, item = result.delivered, result.work.item
        if not any(sound):
            return
        self.audit.add_dead_letters(self.commit.id, dead_letters(result, self.files, sound))
        self.audit.add_drops(self.commit.id, drops(result, self.files, sound))
        wanted = np.ones(len(batch), bool) if all(sound) else np.array(sound)[batch.files]
        for keys in result.keys:
            own = keys.keyed & wanted
            self.keys.add(keys.space, keys.digests if own.all() else keys.digests[own], batch.files[own])
        self._write(item, batch, wanted)
        for step, rows in result.asserted.items():
            self._write(step, rows, np.array(sound)[rows.files])

    def _write(self, item: str, batch: Batch, wanted: Mask) -> None:
        if not wanted.any():
            return
        batch = batch if wanted.all() else batch.take(np.flatnonzero(wanted))
        provenance = {
            "_source_file_hash": pa.DictionaryArray.from_arrays(batch.files, self.hashes, safe=False),
            "_source_row": pa.array(batch.lines, pa.int64()),
            "_ingested_at": pa.array(
                np.full(len(batch), int(self.commit.at.timestamp()) * 10**6), pa.timestamp("us", "UTC")
            ),
        }
        rows = pa.table({**batch.columns, **provenance})
        for (place, destination), lane in zip(self.destinations, self.lanes, strict=True):
            for table in place.tables:
                if table.item == item:
                    lane.call(destination.write, table, rows)
        if len(self.destinations) > 1:
            self.spool.write(item, rows)

    def finish(self, ledger: Ledger) -> None:
        loads = [ledger.load(account) for account in ledger.accounts if not account.failure]
        if not loads:
            return
        ids = [id for place, _ in self.destinations for id in place.ids]
        intent = Intent(self.commit.id, self.pipeline.definition.id, self.commit.at, ids, loads)
        for (place, destination), lane in zip(self.destinations, self.lanes, strict=True):
            lane.call(destination.stage, _markers(self.pipeline.id, self.audit, intent, place), _retracted(intent))
        self.keys.flush()
        self.spool.seal()
        for lane in self.lanes:
            lane.drain()
        self.audit.intend(intent)
        self.intent = intent


@contextmanager
def committing(
    pipeline: Pipeline, audit: Audit, destinations: Destinations, files: Sequence[Arrival]
) -> Iterator[Staging]:
    """Commits on leaving, if the staging was finished with a file to deliver."""
    staging = Staging(pipeline, audit, destinations, files)
    with ExitStack() as stack:
        for (_, destination), lane in zip(destinations, staging.lanes, strict=True):
            stack.callback(destination.abort)  # after a commit there is nothing left to abort
            stack.callback(lane.thread.shutdown, cancel_futures=True)
            destination.begin(staging.commit)
        try:
            with audit.transaction():
                yield staging
                if staging.intent is None:
                    raise _NothingToCommit
        except BaseException as error:
            if staging.intent is None:  # else the intent may have been recorded, and the next run needs the spool
                staging.spool.discard()
            if isinstance(error, _NothingToCommit):
                return
            raise
        for _, destination in destinations:
            destination.commit()
        audit.complete(staging.intent)
        staging.spool.discard()


def recover(pipeline: Pipeline, audit: Audit) -> Intent | None:
    """Deal with the commit that a crash left unfinished. Returns it if it has now been made."""
    intent = audit.unfinished()
    if intent is None:
        Spool(spool_folder(audit), "", []).discard()
        return None
    # It is finished under the definition that it was started under, whatever the config says by now.
    document = parse_document(audit.definition_text(intent.definition_id) or "", "the unfinished commit")
    definition = load_definition(
        document, KINDS, pipeline.root, bind=False, read=audit.attachments(intent.definition_id).__getitem__
    )
    spool = Spool(spool_folder(audit), intent.commit_id, _sources(definition))
    with opened(places_of(replace(pipeline, definition=definition)), pipeline.root) as destinations:
        behind = [
            (place, destination)
            for place, destination in destinations
            if not any(marker.commit_id == intent.commit_id for marker in destination.markers())
        ]
        made = len(behind) < len(destinations)
        for place, destination in behind if made else ():
            destination.check()
            try:
                destination.begin(Commit(intent.commit_id, pipeline.id, intent.at))
                for table in place.tables:
                    for rows in spool.read(table.item, sum(load.written(table.item) for load in intent.loads)):
                        destination.write(table, rows)
                destination.stage(_markers(pipeline.id, audit, intent, place), _retracted(intent))
                destination.commit()
            finally:
                destination.abort()
    (audit.complete if made else audit.abandon)(intent)
    spool.discard()
    return intent if made else None


def catch_up(pipeline: str, audit: Audit, destinations: Destinations) -> None:
    """Take out the rows of superseded files wherever they still are. This can be repeated, and so needs no intent."""
    superseded = audit.hashes("superseded")
    for _, destination in destinations if superseded else ():
        if stale := {each.file_hash for each in destination.markers() if each.pipeline == pipeline} & superseded:
            try:
                destination.begin(_new_commit(pipeline))
                destination.stage([], stale)
                destination.commit()
            finally:
                destination.abort()


def _retracted(intent: Intent) -> list[str]:
    return [hash for load in intent.loads for hash in load.supersedes]


def _markers(pipeline: str, audit: Audit, intent: Intent, place: Place) -> list[Marker]:
    at = intent.at.isoformat()
    return [
        Marker(
            version=MARKER_VERSION,
            pipeline=pipeline,
            item=table.item,
            file_hash=load.file_hash,
            table_name=table.name,
            audit_id=audit.id,
            commit_id=intent.commit_id,
            file_name=load.name,
            definition_id=intent.definition_id,
            row_count=load.written(table.item),
            loaded_at=at,
        )
        for table in place.tables
        for load in intent.loads
    ]
