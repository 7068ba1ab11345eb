"""Bringing an Audit DB of an earlier release up to `schema.py`."""

from collections.abc import Callable, Sequence

from filedge.audit.database.connection import Database

# The first leads from version 1 to 2, and so on. A step may add tables, columns and rows, but changes no event.
STEPS: Sequence[Callable[[Database], None]] = ()


def latest_version() -> int:
    return 1 + len(STEPS)


def migrate(database: Database) -> None:
    """All the steps that it lacks, or after an error or a crash none. The caller holds the pipeline's lock."""
    with database.transaction():
        [(version,)] = database.query("SELECT version FROM stamp")
        for step in STEPS[version - 1 :]:
            step(database)
        database.query("UPDATE stamp SET version = ?", latest_version())
