"""The Audit DB's tables. docs/stored-formats.md describes them; a change here needs a new version and a migration."""

VERSION = 1

_APPEND_ONLY = [
    f"CREATE TRIGGER {table}_no_{action} BEFORE {action} ON {table}"
    f" BEGIN SELECT RAISE(ABORT, '{table} are append-only'); END"
    for table in ("events", "definitions")
    for action in ("update", "delete")
]

STATEMENTS = [
    "CREATE TABLE stamp (version INTEGER NOT NULL, audit_id TEXT NOT NULL, pipeline TEXT NOT NULL)",
    "CREATE TABLE definitions (id TEXT PRIMARY KEY, text TEXT NOT NULL, attachments TEXT NOT NULL)",
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, file_hash TEXT,
        detail TEXT NOT NULL, digest TEXT NOT NULL)""",
    "CREATE INDEX events_by_file ON events (file_hash)",
    # The tables below hold the present state, and what is too bulky for an event.
    """CREATE TABLE commits (
        id TEXT PRIMARY KEY, definition_id TEXT NOT NULL, at TEXT NOT NULL, state TEXT NOT NULL,
        destinations TEXT NOT NULL)""",
    """CREATE TABLE loads (
        commit_id TEXT NOT NULL, number INTEGER NOT NULL, file_hash TEXT NOT NULL, name TEXT NOT NULL,
        size INTEGER NOT NULL, state TEXT NOT NULL, supersedes TEXT NOT NULL,
        rows_read INTEGER NOT NULL, delivered INTEGER NOT NULL, rejected INTEGER NOT NULL, dropped INTEGER NOT NULL,
        detail TEXT NOT NULL, PRIMARY KEY (commit_id, number))""",
    "CREATE UNIQUE INDEX loads_by_hash ON loads (file_hash)",
    "CREATE TABLE names (name TEXT NOT NULL, file_hash TEXT NOT NULL, PRIMARY KEY (name, file_hash))",
    """CREATE TABLE failures (
        file_hash TEXT NOT NULL, name TEXT NOT NULL, path TEXT NOT NULL, definition_id TEXT NOT NULL,
        at TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (file_hash, name))""",
    """CREATE TABLE dead_letters (
        commit_id TEXT NOT NULL, file_hash TEXT NOT NULL, file_name TEXT NOT NULL, item TEXT NOT NULL,
        line INTEGER NOT NULL, step TEXT NOT NULL, reason TEXT NOT NULL, original TEXT NOT NULL)""",
    "CREATE INDEX dead_letters_by_commit ON dead_letters (commit_id)",
    """CREATE TABLE drops (
        commit_id TEXT NOT NULL, file_hash TEXT NOT NULL, item TEXT NOT NULL, step TEXT NOT NULL,
        reason TEXT NOT NULL, lines TEXT NOT NULL)""",
    "CREATE INDEX drops_by_commit ON drops (commit_id)",
    """CREATE TABLE key_pages (
        id INTEGER PRIMARY KEY, commit_id TEXT NOT NULL, space TEXT NOT NULL,
        low INTEGER NOT NULL, high INTEGER NOT NULL, digests BLOB NOT NULL, files BLOB NOT NULL)""",
    "CREATE INDEX key_pages_by_space ON key_pages (space, commit_id, low, high)",
    "CREATE TABLE sightings (path BLOB PRIMARY KEY, signature TEXT NOT NULL, file_hash TEXT NOT NULL)",
    *_APPEND_ONLY,
]
