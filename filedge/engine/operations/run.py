"""A run: finish what the last one left, then commit each group of new files."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from filedge.audit import dependencies
from filedge.audit.records import PendingWork
from filedge.engine.delivery.markers import missing_files
from filedge.engine.loading import warmup
from filedge.engine.loading.landed import folder_to_watch, named_files
from filedge.engine.loading.new_files import NewFiles
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import PathLike
from filedge.engine.planned_file import PlannedFile
from filedge.errors import UsageError
from filedge.sources.entries import DirectoryEntry
from filedge.sources.listing import at_rest

# Imports inside functions are late because a run with nothing new needs little of the engine.


def run(session: Session, files: Sequence[PathLike] | None, dir: PathLike | None, scheduler: str | None) -> None:
    """It opens the session. With `files` None it loads the watched directory."""
    if files is not None and dir is not None:
        raise UsageError("Name files or pass --dir, not both")
    named = named_files(session.pipeline, files or (), session.notice)
    folder = folder_to_watch(session.pipeline, dir) if files is None else None
    cluster = None
    if scheduler:
        from filedge.engine.cluster.client import Cluster

        cluster = Cluster(session, scheduler)
    with session:
        _ = session.aspects  # one that cannot start stops the run, whether or not there is work
        _finish_retractions(session)
        _run_pending_reloads(session, dir, last_chance=False)
        new_files = NewFiles(session)
        fresh = new_files.waiting(folder) if folder else new_files.unseen(named)
        session.progress.expect(sum(file.size for file in fresh))
        if cluster:
            warmup.check_new_definition(session)
            cluster.load(_at_rest(session, fresh))
        else:
            _load(session, new_files, fresh)
        _run_pending_reloads(session, dir, last_chance=True)
        for name, why in new_files.kept_out.items() if files else ():
            session.notice(f"{name} {why}")
        if not session.is_prepared:
            _note_lost_destinations(session)


def _finish_retractions(session: Session) -> None:
    if pending := dependencies.pending(session.audit, PendingWork.RETRACTION):
        session.notice(f"{pending[0].load.title} is {pending[0].state}, and its rows are still to be taken out.")
        session.purge()


def _run_pending_reloads(session: Session, dir: PathLike | None, *, last_chance: bool) -> None:
    if dependencies.pending(session.audit, PendingWork.RELOAD):
        from filedge.engine.operations.reload import run_pending_reloads

        run_pending_reloads(session, dir, last_chance=last_chance)


def _load(session: Session, new_files: NewFiles, files: Sequence[DirectoryEntry]) -> None:
    def warm_up() -> None:
        if files:
            warmup.import_libraries(session)
        warmup.check_new_definition(session)

    with ThreadPoolExecutor(1) as background:
        # Waiting and hashing leave the interpreter free, so the libraries load meanwhile.
        ready = background.submit(warm_up)

        def load(group: Sequence[PlannedFile]) -> None:
            ready.result()
            from filedge.engine.loading import load_files

            load_files.load(session, group)

        new_files.load(_at_rest(session, files), load)
        ready.result()
    new_files.remember()


def _at_rest(session: Session, files: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
    files, changing = at_rest(files)
    for file in changing:
        session.journal.add_still_changing(file.name)
    return files


def _note_lost_destinations(session: Session) -> None:
    """As far as can be told without opening them."""
    pipeline = session.pipeline
    for spec in session.specs:
        if not spec.options.exists(pipeline.root) and (
            text := missing_files(pipeline, session.audit, spec.where, [()])
        ):
            session.notice(text)
