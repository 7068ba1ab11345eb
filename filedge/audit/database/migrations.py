"""Bringing an Audit DB of an earlier release up to `schema.py`."""

import json
from collections.abc import Callable, Sequence

from filedge.audit.database.connection import Database

_TABLES_OF_2 = {
    "arrivals": """number BIGINT PRIMARY KEY, place BIGINT NOT NULL, name TEXT NOT NULL, path TEXT NOT NULL,
        file_hash TEXT NOT NULL, size BIGINT NOT NULL, at TEXT NOT NULL, outcome TEXT NOT NULL, delivery TEXT,
        deaths BIGINT NOT NULL, answer TEXT, period TEXT""",
    "archived": """file_hash TEXT NOT NULL, holder TEXT NOT NULL, start BIGINT NOT NULL, size BIGINT NOT NULL,
        at TEXT NOT NULL, PRIMARY KEY (file_hash, holder)""",
    "fingerprints": "delivery TEXT PRIMARY KEY, typing TEXT NOT NULL, signature BIGINT NOT NULL, items TEXT NOT NULL",
    "row_hashes": """name TEXT NOT NULL, file_hash TEXT NOT NULL, typing TEXT NOT NULL, content {bytes} NOT NULL,
        PRIMARY KEY (name, file_hash)""",
    "settings": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
}
_STATEMENTS_OF_2 = (
    "ALTER TABLE loads ADD period TEXT",
    "ALTER TABLE loads ADD period_order BIGINT NOT NULL DEFAULT 0",
    "CREATE INDEX loads_in_order ON loads (period_order, place)",
    "CREATE INDEX loads_by_period ON loads (period) WHERE period IS NOT NULL",
    "CREATE INDEX loads_by_name ON loads (name, place)",
    "CREATE INDEX arrivals_by_name ON arrivals (name)",
    "CREATE INDEX arrivals_by_hash ON arrivals (file_hash)",
    "CREATE INDEX arrivals_open ON arrivals (outcome) WHERE outcome IN ('waiting', 'failed')",
    "CREATE INDEX arrivals_repeating ON arrivals (delivery) WHERE outcome = 'duplicate'",
    "CREATE INDEX archived_by_holder ON archived (holder)",
    "CREATE INDEX fingerprints_by_signature ON fingerprints (signature)",
)


def _add_arrivals(database: Database) -> None:
    """Version 2 has periods and an archive, and lists arrivals where version 1 had only their names."""
    for table, columns in _TABLES_OF_2.items():
        database.query(f"CREATE TABLE {table} ({columns.format(**database.WORDS)})")
    for statement in _STATEMENTS_OF_2:
        database.query(statement)
    query = """SELECT place, name, detail, file_hash, size, at, loads.state FROM loads JOIN commits ON id = commit_id
        WHERE corrects IS NULL ORDER BY serial"""
    loads: dict[str, tuple[object, ...]] = {}
    for place, name, detail, hash, size, at, state in database.query(query):
        first_at, outcome = (loads[hash][6], "delivered") if hash in loads else (at, state)
        outcome = "waiting" if outcome == "intended" else "delivered"
        loads[hash] = place, place, name, json.loads(detail).get("path", ""), hash, size, first_at, outcome, hash
    rows = list(loads.values())
    # When a duplicate came is not known, so these stand before all others.
    for number, (name, hash) in enumerate(database.query("SELECT name, file_hash FROM names"), 1):
        if hash in loads and loads[hash][2] != name:
            rows.append((-number, -number, name, "", *loads[hash][4:7], "duplicate", hash))
    [(last,)] = database.query("SELECT coalesce(max(place), 0) FROM loads")
    failed = database.query("SELECT name, path, file_hash, at FROM failures ORDER BY at, name")
    for number, (name, path, hash, at) in enumerate(failed, last + 1):
        rows += [] if hash in loads else [(number, number, name, path, hash, -1, at, "failed", None)]
    database.insert("arrivals", ((*row, 0, None, None) for row in rows))
    database.query("DROP TABLE names")


# The first leads from version 1 to 2, and so on. A step may change tables, but changes no event.
STEPS: Sequence[Callable[[Database], None]] = (_add_arrivals,)


def latest_version() -> int:
    return 1 + len(STEPS)


def migrate(database: Database) -> None:
    """All the steps that it lacks, or after an error or a crash none. The caller holds the pipeline's lock."""
    with database.transaction():
        [(version,)] = database.query("SELECT version FROM stamp")
        for step in STEPS[version - 1 :]:
            step(database)
        database.query("UPDATE stamp SET version = ?", latest_version())
