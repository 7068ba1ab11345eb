"""A run: finish what the last one left, then commit each group of new files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from filedge.audit import loads
from filedge.engine.delivery.markers import gap
from filedge.engine.loading.new_files import NewFiles, folder_to_watch, named_files
from filedge.engine.loading.report import Listener, Report
from filedge.engine.loading.session import Session
from filedge.engine.loading.warmup import _prepare
from filedge.engine.pipeline import PathLike, Pipeline
from filedge.errors import UsageError
from filedge.sources.hashed_file import Arrival
from filedge.sources.listing import DirectoryEntry, at_rest


def execute(
    session: Session, files: Sequence[PathLike] = (), dir: PathLike | None = None, scheduler: str | None = None
) -> Report:
    if files and dir is not None:
        raise UsageError("Name files or pass --dir, not both")
    named, folder = named_files(files, session.notice), None if files else folder_to_watch(session.pipeline, dir)
    cluster, session.needs_dead_letters = None, False
    if scheduler:
        from filedge.engine.cluster.client import Cluster

        cluster = Cluster(session, scheduler)
    with session:
        _ = session.aspects  # an aspect that cannot start stops the run, whether or not there is work
        if pending := loads.pending(session.audit, "retraction"):
            session.notice(f"{pending[0].load.title} is {pending[0].state}, and its rows are still to be taken out.")
            session.purge()
        _run_pending_reloads(session, dir, last_chance=False)
        new_files = NewFiles(session)
        fresh = new_files.waiting(folder) if folder else new_files.unseen(named)
        session.total += sum(file.size for file in fresh)
        if cluster:
            _prepare(session, has_work=False)
            cluster.load(_at_rest(session, fresh))
        else:
            _load(session, new_files, fresh)
        _run_pending_reloads(session, dir, last_chance=True)
        if files:
            for name, why in new_files.kept_out.items():
                session.notice(f"{name} {why}")
        if not session.is_ready:
            _note_lost_destinations(session)
    return session.report


def _note_lost_destinations(session: Session) -> None:
    """As far as can be told without opening them."""
    pipeline = session.pipeline
    for place in session.places:
        if not place.options.exists(pipeline.root) and (text := gap(pipeline, session.audit, place.where, [()])):
            session.notice(text)


def _run_pending_reloads(session: Session, dir: PathLike | None, *, last_chance: bool) -> None:
    if loads.pending(session.audit, "reload"):
        from filedge.engine.operations.reload import run_pending_reloads

        run_pending_reloads(session, dir, last_chance=last_chance)


def _load(session: Session, new_files: NewFiles, files: Sequence[DirectoryEntry]) -> None:
    with ThreadPoolExecutor(1) as background:
        # Waiting and hashing leave the interpreter free, so the libraries load meanwhile.
        ready = background.submit(_prepare, session, has_work=bool(files))

        def load(group: Sequence[Arrival]) -> None:
            ready.result()
            from filedge.engine.loading import (
                load_files,  # late, since a run with nothing new needs little of the engine
            )

            load_files.load(session, group)

        new_files.load(_at_rest(session, files), load)
        ready.result()
    new_files.remember()


def _at_rest(session: Session, files: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
    files, restless = at_rest(files)
    for file in restless:
        session.leave(file.name)
    return files


def run(
    pipeline: Pipeline,
    files: Sequence[PathLike] = (),
    *,
    dir: PathLike | None = None,
    audit_db_url: str | None = None,
    dry_run: bool = False,
    scheduler: str | None = None,
    listener: Listener | None = None,
) -> Report:
    """Load `files`, or else the watched directory. A file that fails is in the report; any other trouble raises."""
    files = [files] if isinstance(files, str | os.PathLike) else files
    return execute(Session(pipeline, listener, dry_run=dry_run, audit_db_url=audit_db_url), files, dir, scheduler)
