"""A run on a Dask cluster. The client lists the files, holds the lock and reports; no row passes through it."""

from __future__ import annotations

import dataclasses
import logging
import os
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import accumulate
from typing import Any, cast

from filedge.audit import failures, loads, locks
from filedge.engine.cluster.worker import Job, Outcome, check_worker, fingerprint, load_slice, sees_folder
from filedge.engine.delivery.destinations import changing, new_commit
from filedge.engine.loading.groups import slices
from filedge.engine.loading.new_files import NewFiles
from filedge.engine.loading.session import Session
from filedge.errors import FiledgeError, SurroundingsError, UsageError, environment_errors, extra
from filedge.exporters.protocol import (
    has_table,
)
from filedge.results.files import FailureState
from filedge.sources.entries import Changed, DirectoryEntry
from filedge.workspace.files import shown

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60
TRIES = 3  # of a slice that Dask has given up, since its workers kept dying


class Cluster:
    def __init__(self, session: Session, address: str) -> None:
        """Refuses a pipeline that cannot run on any cluster."""
        self.session, self.address, root = session, address, session.pipeline.root
        if session.mode.dry_run:
            raise UsageError("a dry run happens on this machine", advice="Leave out --scheduler.")
        if (location := session.pipeline.audit_location(session.audit_db_url)).path:
            raise UsageError(
                "--scheduler needs PostgreSQL as the Audit DB", advice=f"Set {location.origin} to a postgresql:// URL."
            )
        for each in session.specs:
            if not each.options.is_shared(root):
                raise UsageError(
                    f"{', '.join(each.ids)} writes to {each.where}, which only one machine can open",
                    advice="With --scheduler, deliver to PostgreSQL, NATS, a bucket or a shared folder.",
                )
        self.dask = extra("dask", "distributed", "--scheduler")
        self.lost = (OSError, CancelledError, self.dask.comm.CommClosedError, self.dask.client.ClosedClientError)

    def load(self, new_files: NewFiles, files: Sequence[DirectoryEntry], *, are_watched: bool) -> None:
        if not files:
            return
        _ = new_files.settler  # which checks the definition, and prepares what files are compared with
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # what it would log is raised too
        try:
            client = self.dask.Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise SurroundingsError(
                f"there is no Dask scheduler at {self.address}", advice="Start it, or correct the address."
            ) from None
        try:
            self._load(client, self._job(new_files, are_watched), files, new_files.numbering.first)
        except self.lost as error:
            raise SurroundingsError(
                f"the Dask scheduler at {self.address} was lost", advice="The next run goes on from here."
            ) from error
        finally:
            # The tasks that are still at work find that the run has ended.
            with suppress(SurroundingsError):
                locks.end_turns(self.session.audit)
            with suppress(*self.lost):
                client.close(timeout=2)
        self.session.forget()
        for _, destination in self.session.markers.destinations:
            destination.recover(self.session.pipeline.id)  # what dead workers had staged

    def _job(self, new_files: NewFiles, are_watched: bool) -> Job:
        session, pipeline, definition = self.session, self.session.pipeline, self.session.definition
        session.prepare()
        for spec, destination in session.markers.destinations:
            if not all(has_table(destination, table) for table in spec.tables):
                with changing(destination, new_commit(pipeline.id)):  # so that the tasks need not race to create them
                    destination.flush()
                    destination.stage([])
        run = session.aspects.run if session.aspects else os.urandom(16).hex()
        locks.begin_turns(session.audit, run)
        where = pipeline.id, pipeline.root, pipeline.config, pipeline.entry
        what = definition.document.text, definition.attachments
        return Job(
            run,
            fingerprint(),
            *where,
            *what,
            session.audit_db_url,
            session.markers.summary,
            date_orders=new_files.periods.orders,
            last_period=new_files.numbering.last_period,
            are_watched=are_watched,
        )

    def _threads(self, client: Any, job: Job, files: Sequence[DirectoryEntry]) -> int:
        """Of all workers, once each has shown that it can take part."""
        counts = [len(destination.markers()) for _, destination in self.session.markers.destinations]
        sample = list(files[:: max(1, len(files) // 5)])
        answers = client.run(check_worker, job, sample, counts, on_error="return")
        for worker, answer in sorted(answers.items()):
            if answer is None or isinstance(answer, OSError):  # the latter, if it has just died
                continue
            if not isinstance(answer, FiledgeError):
                cause = f"it cannot run this Filedge ({type(answer).__name__})"
                answer = UsageError(cause, advice=f"Install {job.fingerprint} there.")
            cause = f"the worker {worker} cannot take part: {answer.summary}"
            raise UsageError(cause, advice=f"{answer.advice} Nothing was loaded.")
        if not answers:
            raise SurroundingsError(f"the cluster at {self.address} has no worker", advice="Start one, then try again.")
        return max(1, sum(client.nthreads().values()))

    def _shares_archive(self, client: Any) -> bool:
        archive, token = self.session.archive, f".{os.urandom(8).hex()}"
        if not archive.location.is_written:
            return False
        with environment_errors(shown(archive.folder)):
            (archive.folder / token).write_bytes(b"")
            try:
                answers = client.run(sees_folder, archive.location.folder, token, on_error="return")
            finally:
                (archive.folder / token).unlink()
        return all(each is True for each in answers.values())

    def _archive(self, files: Sequence[DirectoryEntry]) -> None:
        """For workers that cannot reach the archive."""
        archive = self.session.archive
        for file in files if archive.location.is_written else ():
            with suppress(Changed, OSError):  # its task says so
                archive.add(archive.hashed(file))
        archive.flush()

    def _load(self, client: Any, job: Job, files: Sequence[DirectoryEntry], first_arrival: int) -> None:
        journal, threads = self.session.journal, self._threads(client, job, files)
        job = dataclasses.replace(job, shares_archive=self._shares_archive(client))
        self.last_event, _ = self.session.audit.head()
        waiting, flying = deque(enumerate(slices(files, threads))), deque[tuple[int, list[DirectoryEntry], Any]]()
        firsts = list(accumulate((len(own) for _, own in waiting), initial=first_arrival))
        handled_before = journal.files_handled

        def submit(number: int, own: list[DirectoryEntry]) -> Any:
            if not job.shares_archive:
                self._archive(own)
            key = f"filedge-{job.id}-{number}-{os.urandom(6).hex()}"
            return client.submit(load_slice, job, number, Slice(own), firsts[number], key=key, priority=-number)

        while waiting or flying:
            # Each task holds connections while it waits for its turn, so no more are begun than can work.
            while waiting and len(flying) <= threads:
                flying.append((*waiting[0], submit(*waiting.popleft())))
            number, own, future = flying.popleft()
            for attempt in range(1, TRIES + 1):
                try:
                    self._take(self._result(client, future), own)
                    break
                except self.dask.KilledWorker:
                    if attempt == TRIES:
                        raise SurroundingsError(
                            f"each worker that tried {own[0].name} died", advice="Give them more memory."
                        ) from None
                    future = submit(number, own)
        journal.add_skipped(len(files) - (journal.files_handled - handled_before))

    def _result(self, client: Any, future: Any) -> Outcome:
        staffed = time.monotonic()
        while time.monotonic() - staffed < NO_WORKER_SECONDS:
            with suppress(TimeoutError):
                return cast(Outcome, future.result(timeout=2))
            self.session.check_cancelled()
            staffed = time.monotonic() if client.nthreads() else staffed
        raise SurroundingsError(
            f"the cluster at {self.address} has no worker left", advice="The next run goes on from here."
        )

    def _take(self, outcome: Outcome, files: Sequence[DirectoryEntry]) -> None:
        session, paths = self.session, {file.text for file in files}
        self.last_event, committed = loads.committed_since(session.audit, self.last_event)
        session.journal.add_committed(each.load for each in committed)
        if outcome.error:
            raise outcome.error
        session.fail(
            [
                each
                for each in failures.unresolved(session.audit)
                if each.path in paths
                and each.definition_id == session.definition.id
                and each.state is not FailureState.REQUEUED
            ],
            keep=False,
        )
        if outcome.report:
            session.journal.add_task(outcome.report, outcome.seconds_in_turn)
        if session.aspects:
            session.aspects.add_totals(outcome.totals)
        session.progress.advance(sum(file.size for file in files))
        session.progress.show(files[-1].name)


class Slice(Sequence[DirectoryEntry]):
    """Not a list, which Dask would search for keys and take apart."""

    def __init__(self, files: list[DirectoryEntry]) -> None:
        self.files = files

    def __getitem__(self, at: Any) -> Any:
        return self.files[at]

    def __len__(self) -> int:
        return len(self.files)
