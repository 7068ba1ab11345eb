"""Loading a group of files in a session: in one commit where they can be judged together, else in several."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

from filedge.audit.records import Failure, now
from filedge.engine.checks.check_files import check_files
from filedge.engine.checks.row_counts import GroupCounts
from filedge.engine.delivery.backfill_keys import backfill_keys
from filedge.engine.delivery.commit import Staging, committing
from filedge.engine.delivery.markers import gap
from filedge.engine.delivery.resume import prepared
from filedge.engine.graph.batches import Regroup
from filedge.engine.loading.session import Session
from filedge.errors import UsageError, counted
from filedge.sources.hashed_file import Arrival, Changed


def make_ready(session: Session) -> None:
    """Check the destinations before anything is written, and bring them and the remembered keys up to date."""
    if session.is_ready:
        return
    pipeline, definition, audit, holdings = session.pipeline, session.definition, session.audit, session.markers
    for (place, _), (_, tables) in zip(holdings.destinations, holdings.by_destination(), strict=True):
        # A table in `replace` mode needs the latest file alone, and is about to get one.
        held = [own.keys() for table, own in tables if not table.options.replaces]
        if not session.reloads and (text := gap(pipeline, audit, place.where, held)):
            session.notice(text)
    session.purge()
    audit.keep_definition(definition.id, definition.document.text, definition.attachments)
    for each in backfill_keys(audit, definition, holdings.by_destination()):
        files = counted(len(each.files), "earlier file")
        if each.keys is not None:
            session.notice(f"{each.step} has taken the keys of {files} from their delivered rows.")
        elif not session.reloads:
            advice = f"filedge reload {pipeline.naming} --all-files --reason TEXT"
            session.notice(
                f"{each.step} does not know the keys of {files}, and no table gives them. For that: {advice}"
            )
    session.is_ready = True


def load(session: Session, files: Sequence[Arrival], *, keep_failures: bool = True) -> None:
    make_ready(session)
    holdings = session.markers
    for file in files:
        if file.hash in holdings.theirs:
            raise UsageError(
                f"{file.name} was already delivered to {holdings.theirs[file.hash]}, and would be there twice",
                advice=f"If {session.pipeline.id} is that pipeline renamed, give it back its id; else give it "
                "another table.",
            )
    held = holdings.tables if holdings.any_irreversible and any(file.displaces or file.starts for file in files) else []
    waiting = deque([[prepared(session.audit, session.definition, held, file) for file in files]])
    while waiting:
        group = waiting.popleft()
        try:
            _commit(session, group, keep_failures)
        except Regroup as split:
            cuts = (len(group) // 2,) if split.alone is None else (split.alone, split.alone + 1)
            parts = [group[start:end] for start, end in zip((0, *cuts), (*cuts, None), strict=True)]
            waiting.extendleft(reversed([part for part in parts if part]))
            continue
        except Changed:
            session.leave(group[0].name)
        session.done += sum(file.size for file in group)


def _commit(session: Session, files: Sequence[Arrival], keep_failures: bool) -> None:
    name = files[0].name if len(files) == 1 else counted(len(files), "file")

    def progress(done: int) -> None:
        session.listener.progress(session.done + done, session.total, name)

    progress(0)
    forget = [hash for file in files for hash in file.displaces]
    if (
        forget or not session.dedupe_index or session.dedupe_index.forget
    ):  # else what it has read serves this commit too
        session.dedupe_index = session.new_dedupe_index(forget)
    dedupe_index, destinations = session.dedupe_index, [] if session.dry_run else session.markers.destinations
    dedupe_index.refresh()
    new = partial(Staging, session.pipeline, session.audit, destinations, files, dedupe_index, session.await_turn)
    counts, staging = check_files(
        session.definition, files, lambda: committing(new()), dedupe_index, progress, aspects=session.aspects
    )
    session.markers.forget()
    if staging.intent:
        for each in staging.intent.loads:
            session.report.committed.append(each)
            session.listener.committed(each)
    session.fail(list(_failures(counts)), keep=keep_failures)
    session.keep_missed()


def _failures(counts: GroupCounts) -> Iterator[Failure]:
    at = now().isoformat()
    for file_counts in counts.files:
        if reason := file_counts.failure:
            file = file_counts.arrival
            yield Failure(file.hash, file.name, file.seen.text, counts.definition.id, at, "failed", reason)
