"""A run: finish what the last one left, settle each new file, and try again those that are due."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from filedge.audit import dependencies, failures, remerges
from filedge.audit.intake import arrivals
from filedge.audit.records import Outcome, PendingWork
from filedge.definition.deliveries import ArchiveOptions
from filedge.engine.delivery.markers import missing_files
from filedge.engine.loading import warmup
from filedge.engine.loading.landed import Landed, folder_to_watch, named_files
from filedge.engine.loading.new_files import NewFiles, in_order
from filedge.engine.loading.session import Session
from filedge.engine.pipeline import PathLike
from filedge.engine.versions.incoming import Numbering
from filedge.engine.versions.order import periods_for
from filedge.engine.versions.originals import Originals
from filedge.errors import UsageError, counted
from filedge.sources.entries import DirectoryEntry
from filedge.sources.listing import at_rest

# Imports inside functions are late because a run with nothing new needs little of the engine.
Loader = Callable[[NewFiles, Sequence[DirectoryEntry]], None]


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

    def load(new_files: NewFiles, fresh: Sequence[DirectoryEntry]) -> None:
        if cluster:
            cluster.load(new_files, fresh, are_watched=bool(folder))
        else:
            new_files.load(fresh, are_watched=bool(folder))

    with session:
        _ = session.aspects  # one that cannot start stops the run, whether or not there is work
        originals, landed = session.originals(dir), Landed(session)
        _finish_retractions(session)
        _finish_pending(session, originals, last_chance=False)
        _load(session, originals, landed, landed.in_folder(folder) if folder else landed.among(named), load)
        _finish_pending(session, originals, last_chance=True)
        _expire(session)
        if not session.is_prepared:
            _note_lost_destinations(session)


def _finish_retractions(session: Session) -> None:
    if pending := dependencies.pending(session.audit, PendingWork.RETRACTION):
        session.notice(f"{pending[0].load.title} is {pending[0].state}, and its rows are still to be taken out.")
        session.purge()


def _finish_pending(session: Session, originals: Originals, *, last_chance: bool) -> None:
    if dependencies.pending(session.audit, PendingWork.RELOAD) or remerges.owed(session.audit):
        from filedge.engine.operations.reload import finish_pending

        finish_pending(session, originals, last_chance=last_chance)


def _load(
    session: Session, originals: Originals, landed: Landed, files: Sequence[DirectoryEntry], load: Loader
) -> None:
    audit, waiting = session.audit, arrivals.with_outcome(session.audit, Outcome.WAITING)
    session.progress.expect(sum(file.size for file in files))

    def warm_up() -> None:
        if files:
            warmup.import_libraries(session)
        warmup.check_new_definition(session)

    with ThreadPoolExecutor(1) as background:
        # Waiting and hashing leave the interpreter free, so the libraries load meanwhile.
        ready = background.submit(warm_up)
        fresh = _at_rest(session, files)
        periods = periods_for(originals, (each.name for each in fresh), session.notice)
        fresh, last_period = in_order(fresh, periods)
        new_files = NewFiles(
            session, originals, periods, Numbering(arrivals.next_number(audit), last_period), ready.result
        )
        # What a run that was cut short had taken in comes first. If it is still there, it is met in its turn.
        listed = {(each.text, each.size) for each in fresh} if waiting else ()
        new_files.retry([each for each in waiting if (each.path, each.size) not in listed])
        load(new_files, fresh)
        # Failed files come last, since a new one may take their place.
        landed.unchanged += new_files.unchanged
        new_files.retry([*arrivals.with_outcome(audit, Outcome.WAITING), *(due := landed.due())])
        if due:  # one may have taken the place of a file that had duplicates
            new_files.retry(arrivals.with_outcome(audit, Outcome.WAITING))
        ready.result()
    new_files.remember((each.file_hash, each.name) for each in failures.unresolved(audit))
    landed.count()


def _at_rest(session: Session, files: Sequence[DirectoryEntry]) -> list[DirectoryEntry]:
    files, changing = at_rest(files)
    for file in changing:
        session.journal.add_still_changing(file.name)
    return files


def _expire(session: Session) -> None:
    options = session.definition.source.archive
    if isinstance(options, ArchiveOptions) and options.days and session.mode.writes:
        why = f"source.archive.keep is {options.keep}{'' if str(options.keep).startswith('1 ') else 's'}"
        if count := session.archive.expire(options.days, why):
            session.notice(f"Deleted {counted(count, 'file')} from the archive, since {why}.")


def _note_lost_destinations(session: Session) -> None:
    """As far as can be told without opening them."""
    pipeline = session.pipeline
    for spec in session.specs:
        if not spec.options.exists(pipeline.root) and (
            text := missing_files(pipeline, session.audit, spec.where, [()])
        ):
            session.notice(text)
