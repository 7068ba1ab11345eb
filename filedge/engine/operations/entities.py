"""Reading the entity store, and people's merges and retractions in it."""

from __future__ import annotations

from typing import Any

from filedge.audit.records import Decision, Load, now
from filedge.engine.delivery.entity_store import TABLE_PREFIX
from filedge.errors import UsageError, quoted
from filedge.exporters.protocol import Marker
from filedge.exporters.sql.base import MARKERS, Database
from filedge.results.entities import Assertion


def _decided(decision: Decision) -> tuple[str | None, ...]:
    return decision.who, decision.why, now().isoformat()


class Entities:
    """The store, read with its merges and retractions applied."""

    def __init__(self, database: Database) -> None:
        self.database = database
        decided = "who TEXT NOT NULL, why TEXT NOT NULL, decided_at TEXT NOT NULL"
        self._run(f"CREATE TABLE IF NOT EXISTS merges (entity_type TEXT, entity_key TEXT, into_key TEXT, {decided})")
        self._run(f"CREATE TABLE IF NOT EXISTS retractions (pipeline TEXT, file_hash TEXT, line BIGINT, {decided})")
        with database.guard():
            marked = database.columns_of(MARKERS)
        names = [name for (name,) in self._rows(f"SELECT DISTINCT table_name FROM {MARKERS}")] if marked else []
        if marked:
            self._carry_retractions()
        parts = [
            f"SELECT a.*, m.file_hash AS delivery, m.pipeline, m.file_name, m.definition_id FROM {name} a"
            f" JOIN {MARKERS} m ON m.table_name = '{name}' AND m.file_hash = {database.delivery('a.')}"
            for name in names
            if name.startswith(TABLE_PREFIX) and name.isidentifier()
        ]
        retracted = "r.pipeline = a.pipeline AND r.file_hash = a.delivery"
        retracted += " AND coalesce(r.line, a._source_row) = a._source_row"
        self.live = parts and (
            f"(SELECT a.*, coalesce(g.into_key, a.entity_key) AS known_as FROM ({' UNION ALL '.join(parts)}) a"
            " LEFT JOIN merges g ON g.entity_type = a.entity_type AND g.entity_key = a.entity_key"
            f" WHERE NOT EXISTS (SELECT 1 FROM retractions r WHERE {retracted})) live"
        )

    def _carry_retractions(self) -> None:
        """What was retracted of a file stays so when the file grows."""
        retracted = set(self._rows("SELECT pipeline, file_hash FROM retractions"))
        markers = [Marker(*row) for row in self._rows(f"SELECT * FROM {MARKERS}")] if retracted else []
        for marker in sorted(markers, key=lambda each: each.age):
            for hash in Load.of(0, marker.file_hash, marker.record["load"]).plan.extends:
                if (marker.pipeline, hash) in retracted and (marker.pipeline, marker.file_hash) not in retracted:
                    copy = "SELECT pipeline, ?, line, who, why, decided_at FROM retractions"
                    copy += " WHERE pipeline = ? AND file_hash = ?"
                    self._run(f"INSERT INTO retractions {copy}", marker.file_hash, marker.pipeline, hash)
                    retracted.add((marker.pipeline, marker.file_hash))

    def _run(self, sql: str, *values: Any) -> Any:
        return self.database.run(sql, *values)

    def _rows(self, sql: str, *values: Any) -> list[Any]:
        return list(self._run(sql, *values).fetchall())

    def _select(self, what: str, rest: str, *values: Any) -> list[Any]:
        return self._rows(f"SELECT {what} FROM {self.live} {rest}", *values) if self.live else []

    def types(self) -> list[tuple[str, int]]:
        return self._select("entity_type, count(DISTINCT known_as)", "GROUP BY 1 ORDER BY 1")

    def keys(self, type: str) -> list[tuple[str, int]]:
        """Each with the number of rows that name it."""
        return self._select(
            "known_as, count(*)", "WHERE entity_type = ? AND kind = 'entity' GROUP BY 1 ORDER BY 1", type
        )

    def known_as(self, type: str, key: str) -> str:
        rows = self._rows("SELECT into_key FROM merges WHERE entity_type = ? AND entity_key = ?", type, key)
        return str(rows[0][0]) if rows else key

    def assertions(self, type: str, key: str) -> list[Assertion]:
        """Oldest first."""
        what = "entity_key, kind, name, value_type, value, pipeline, file_name"
        what += ", _source_file_hash, _source_row, definition_id"
        rest = "WHERE entity_type = ? AND known_as = ? ORDER BY _ingested_at, file_name, _source_row, kind, name"
        if not (rows := self._select(what, rest, type, self.known_as(type, key))):
            raise UsageError(f"there is no {type} {quoted(key)}", advice="`filedge entities list` shows what there is.")
        return [Assertion(*row) for row in rows]

    def merge(self, type: str, key: str, into: str, decision: Decision) -> None:
        for each in (key, into):
            self.assertions(type, each)
        key, into = self.known_as(type, key), self.known_as(type, into)
        if key == into:
            raise UsageError(f"those are one {type} already")
        self._run(self.database.BEGIN)
        self._run("UPDATE merges SET into_key = ? WHERE entity_type = ? AND into_key = ?", into, type, key)
        self._run("INSERT INTO merges VALUES (?, ?, ?, ?, ?, ?)", type, key, into, *_decided(decision))
        self._run("COMMIT")

    def retract(self, pipeline: str, file: str, line: int | None, decision: Decision) -> int:
        """A file's assertions, or one line's, stop counting. They stay in the store. Returns how many there were."""
        rest = "WHERE pipeline = ? AND ? IN (file_name, delivery)"
        rest += " AND _source_row = coalesce(?, _source_row) GROUP BY 1"
        found = self._select("delivery, count(*)", rest, pipeline, file, line)
        if not found:
            raise UsageError(f"{quoted(file)}{f', line {line},' if line else ''} has no assertions that still count")
        if len(found) > 1:
            raise UsageError(
                f"{len(found)} files have been called {quoted(file)}", advice="Give the hash of the one you mean."
            )
        self._run("INSERT INTO retractions VALUES (?, ?, ?, ?, ?, ?)", pipeline, found[0][0], line, *_decided(decision))
        return int(found[0][1])
