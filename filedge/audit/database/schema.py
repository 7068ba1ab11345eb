"""The Audit DB's tables. docs/stored-formats.md describes them; a change here needs a step in migrations.py."""

APPEND_ONLY = ("events", "definitions")

# Wherever a `file_hash` stands for a file that was loaded, it holds the delivery's id.
# In the SQL that SQLite and PostgreSQL share. Each fills in its own words for {serial} and {bytes}.
TABLES = {
    "stamp": "version BIGINT NOT NULL, audit_id TEXT NOT NULL, pipeline TEXT NOT NULL",
    "definitions": "id TEXT PRIMARY KEY, text TEXT NOT NULL, attachments TEXT NOT NULL",
    "events": """number BIGINT PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, file_hash TEXT,
        detail TEXT NOT NULL, digest TEXT NOT NULL""",
    # The tables below hold the present state, and what is too bulky for an event.
    "commits": """serial {serial}, id TEXT NOT NULL UNIQUE, definition_id TEXT NOT NULL, at TEXT NOT NULL,
        state TEXT NOT NULL, destinations TEXT NOT NULL""",
    "loads": """commit_id TEXT NOT NULL, number BIGINT NOT NULL, file_hash TEXT NOT NULL, name TEXT NOT NULL,
        size BIGINT NOT NULL, place BIGINT NOT NULL, corrects TEXT, state TEXT NOT NULL, owed TEXT,
        rows_read BIGINT NOT NULL, delivered BIGINT NOT NULL, rejected BIGINT NOT NULL, dropped BIGINT NOT NULL,
        detail TEXT NOT NULL, period TEXT, period_order BIGINT NOT NULL DEFAULT 0, PRIMARY KEY (commit_id, number)""",
    "arrivals": """number BIGINT PRIMARY KEY, place BIGINT NOT NULL, name TEXT NOT NULL, path TEXT NOT NULL,
        file_hash TEXT NOT NULL, size BIGINT NOT NULL, at TEXT NOT NULL, outcome TEXT NOT NULL, delivery TEXT,
        deaths BIGINT NOT NULL, answer TEXT, period TEXT""",
    "archived": """file_hash TEXT NOT NULL, holder TEXT NOT NULL, start BIGINT NOT NULL, size BIGINT NOT NULL,
        at TEXT NOT NULL, PRIMARY KEY (file_hash, holder)""",
    "fingerprints": "delivery TEXT PRIMARY KEY, typing TEXT NOT NULL, signature BIGINT NOT NULL, items TEXT NOT NULL",
    "row_hashes": """name TEXT NOT NULL, file_hash TEXT NOT NULL, typing TEXT NOT NULL, content {bytes} NOT NULL,
        PRIMARY KEY (name, file_hash)""",
    "settings": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    "sightings": "path {bytes} PRIMARY KEY, signature TEXT NOT NULL, file_hash TEXT NOT NULL, token BIGINT",
    "failures": """file_hash TEXT NOT NULL, name TEXT NOT NULL, path TEXT NOT NULL, definition_id TEXT NOT NULL,
        at TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (file_hash, name)""",
    "dead_letters": """commit_id TEXT NOT NULL, number BIGINT NOT NULL, item TEXT NOT NULL, line BIGINT NOT NULL,
        step TEXT NOT NULL, reason TEXT NOT NULL, original TEXT NOT NULL, plain TEXT NOT NULL""",
    "corrections": "file_hash TEXT PRIMARY KEY, content TEXT NOT NULL",
    "observations": """serial {serial}, commit_id TEXT NOT NULL, aspect TEXT NOT NULL, step TEXT NOT NULL,
        file_hash TEXT NOT NULL, file_name TEXT NOT NULL, row_count BIGINT NOT NULL, reason TEXT NOT NULL,
        payload {bytes} NOT NULL""",
    "drops": """commit_id TEXT NOT NULL, number BIGINT NOT NULL, item TEXT NOT NULL, step TEXT NOT NULL,
        reason TEXT NOT NULL, lines TEXT NOT NULL""",
    "debts": "commit_id TEXT NOT NULL, number BIGINT NOT NULL, creditor TEXT NOT NULL",
    "keyed": "space TEXT NOT NULL, serial BIGINT NOT NULL, PRIMARY KEY (space, serial)",
    "key_runs": "id TEXT PRIMARY KEY, commit_id TEXT NOT NULL, space TEXT NOT NULL, size BIGINT NOT NULL",
    "key_pages": "run TEXT NOT NULL, page BIGINT NOT NULL, records {bytes} NOT NULL, PRIMARY KEY (run, page)",
    "spool": "name TEXT NOT NULL, part BIGINT NOT NULL, content {bytes} NOT NULL",
    "turn": "run TEXT NOT NULL, task BIGINT NOT NULL",
}

INDEXES = [
    "CREATE INDEX events_by_file ON events (file_hash)",
    "CREATE INDEX commits_unfinished ON commits (state) WHERE state = 'intended'",
    # The last line of defence: a delivery never counts twice.
    "CREATE UNIQUE INDEX loads_once ON loads (file_hash) WHERE state = 'committed'",
    "CREATE INDEX loads_by_hash ON loads (file_hash)",
    "CREATE INDEX loads_by_place ON loads (place)",
    "CREATE INDEX loads_owing ON loads (owed) WHERE owed IS NOT NULL",
    "CREATE INDEX loads_correcting ON loads (corrects) WHERE corrects IS NOT NULL",
    "CREATE INDEX loads_in_order ON loads (period_order, place)",
    "CREATE INDEX loads_by_period ON loads (period) WHERE period IS NOT NULL",
    "CREATE INDEX loads_by_name ON loads (name, place)",
    "CREATE INDEX arrivals_by_name ON arrivals (name)",
    "CREATE INDEX arrivals_by_hash ON arrivals (file_hash)",
    "CREATE INDEX arrivals_open ON arrivals (outcome) WHERE outcome IN ('waiting', 'failed')",
    "CREATE INDEX arrivals_repeating ON arrivals (delivery) WHERE outcome = 'duplicate'",
    "CREATE INDEX archived_by_holder ON archived (holder)",
    "CREATE INDEX fingerprints_by_signature ON fingerprints (signature)",
    "CREATE INDEX sightings_loaded ON sightings (token) WHERE token IS NOT NULL",
    "CREATE INDEX dead_letters_by_load ON dead_letters (commit_id, number)",
    "CREATE INDEX drops_by_load ON drops (commit_id, number)",
    "CREATE INDEX debts_by_creditor ON debts (creditor)",
]
