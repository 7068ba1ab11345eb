"""Where a pipeline's Audit DB is, opening it, and the lock that goes with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from filedge.audit import locks
from filedge.audit.database import migrations
from filedge.audit.database.connection import Database, is_postgres
from filedge.audit.database.postgres import Postgres
from filedge.audit.database.sqlite import Sqlite, sqlite_path
from filedge.audit.store import Audit
from filedge.errors import SurroundingsError, UsageError
from filedge.workspace.files import locked, make_data_folder

LOCK_SECONDS = 0.2


class ArchiveLocation(Struct, frozen=True):
    folder: str
    default: str  # files are looked for here too, since they may have been put before `folder` was set
    is_written: bool


@dataclass(frozen=True)  # a Struct could not keep the URL out of its repr
class AuditLocation:
    pipeline: str
    origin: str  # the placeholder or option that names it, or would
    where: str  # what messages call it. A URL is never shown
    path: Path | None = None  # of a SQLite file
    url: str = field(default="", repr=False)  # or else of a PostgreSQL database
    notice: str | None = None  # for the embedded one

    @classmethod
    def at(cls, pipeline: str, url: str, root: Path, origin: str) -> AuditLocation:
        where = f"the Audit DB of {origin}"
        return (
            cls(pipeline, origin, where, url=url)
            if is_postgres(url)
            else cls(pipeline, origin, where, sqlite_path(url, root, origin))
        )

    def connect(self) -> Database:
        return Sqlite(self.path, self.where) if self.path else Postgres(self.url, self.where)

    def check_folder(self) -> None:
        # A missing folder may be a missing mount, so it is not created.
        if self.path and not self.notice and not self.path.parent.is_dir():
            raise SurroundingsError(
                "its folder does not exist", subject=self.where, advice="Create it, or correct the URL."
            )

    @contextmanager
    def reading(self) -> Iterator[Audit | None]:
        """The Audit DB, unless no run has created it yet. One of an earlier release is migrated first."""
        self.check_folder()
        if self.path and not self.path.exists():
            yield None
            return
        with closing(self.connect()) as database:
            audit = Audit(database, self.pipeline) if database.tables() else None
            if audit and audit.version < migrations.latest_version():
                with self.locked():
                    pass
            yield audit

    @contextmanager
    def existing(self) -> Iterator[Audit]:
        """For reading, by a command that makes no sense before the first run."""
        with self.reading() as audit:
            if audit is None:
                raise UsageError(f"{self.pipeline} has not run yet, so its audit is empty")
            yield audit

    @contextmanager
    def locked(self) -> Iterator[Audit]:
        """Whoever changes the audit or a destination holds this."""
        self.check_folder()
        busy = SurroundingsError(
            f"another run of {self.pipeline} holds the lock", advice="Run again when it has ended."
        )
        with ExitStack() as stack:
            if self.path:
                make_data_folder(self.path.parent)
                stack.enter_context(locked(Path(f"{self.path.resolve()}.lock"), busy, LOCK_SECONDS))
            database = stack.enter_context(closing(self.connect()))
            if isinstance(database, Postgres):
                # The server takes a moment to notice that a killed run has gone.
                stack.enter_context(database.locked("run", busy, 10 * LOCK_SECONDS))
            audit = Audit(database, self.pipeline)
            if isinstance(database, Postgres):
                locks.end_turns(audit)  # those of a killed run's workers
            if audit.version < migrations.latest_version():
                migrations.migrate(database)
            yield audit

    @contextmanager
    def joined(self) -> Iterator[Audit]:
        """For a task on a cluster, whose client holds the lock."""
        with ExitStack() as stack:
            database = None if self.path else stack.enter_context(closing(self.connect()))
            if database is None or "turn" not in database.tables():
                raise UsageError(f"{self.origin} is not set there, or is another Audit DB than this machine's")
            yield Audit(database, self.pipeline)

    @contextmanager
    def copied(self, *, with_dead_letters: bool) -> Iterator[Audit]:
        """A temporary copy, for a dry run."""
        import tempfile

        with tempfile.TemporaryDirectory() as folder, closing(Sqlite(Path(folder, "audit.db"), self.where)) as database:
            copy = Audit(database, self.pipeline)
            with self.reading() as original:
                if original:
                    copy.copy_state_from(original, with_dead_letters=with_dead_letters)
            yield copy
