import hashlib
import json
import sqlite3

import psycopg
import pytest


@pytest.fixture
def loaded(space, any_audit):
    space.define({"k": "decimal"}).run(space.land("a.csv", "k\n1.25\n2\n"))
    return space


@pytest.mark.parametrize(
    "statement", ["DELETE FROM events", "UPDATE events SET kind = 'x'", "UPDATE definitions SET text = ''"]
)
def test_events_are_append_only(loaded, statement):
    with pytest.raises((sqlite3.IntegrityError, psycopg.Error), match="append-only"):
        loaded.audit(statement)


def test_intent_comes_before_outcome_in_a_hash_chain(loaded):
    events, previous = loaded.audit("SELECT * FROM events ORDER BY 1"), ""
    assert [event[2] for event in events] == ["defined", "intended", "committed"]
    for number, at, kind, file_hash, detail, digest in events:
        previous = hashlib.sha256(
            f"{previous}\n{number}\n{at}\n{kind}\n{file_hash or ''}\n{detail}".encode()
        ).hexdigest()
        assert digest == previous
    assert json.loads(events[-1][4])["sums"] == {"t.k": "3.25"}


def test_each_file_has_the_definition_that_it_was_loaded_under(loaded):
    first = loaded.config.read_text()
    loaded.define({"k": "decimal"}, {"clean.t": {}}).run(loaded.land("b.csv", "k\n3\n"))
    query = "SELECT name, text FROM loads JOIN commits c ON c.id = commit_id JOIN definitions d ON d.id = definition_id"
    assert dict(loaded.audit(query)) == {"a.csv": first, "b.csv": loaded.config.read_text()}


def test_an_audit_db_refuses_another_pipeline(loaded):
    (loaded.root / "other.yaml").write_text(loaded.config.read_text())
    said = loaded.filedge(
        "run",
        "--config",
        "other.yaml",
        "--dir",
        "landing",
        "--audit-db-url",
        loaded.audit_url or "sqlite:///state/t/audit.db",
        expect=2,
    )
    assert 'belongs to the pipeline "t"' in said.output


def test_an_audit_db_of_a_later_release_is_refused(loaded):
    loaded.audit("UPDATE stamp SET version = version + 1")
    assert "a later release" in loaded.filedge("status", expect=2).output


@pytest.mark.parametrize(
    ("value", "message"),
    [("", "env:T_AUDIT_DB_URL is empty"), ("mysql://u:hunter2@db/x", "must be a postgresql:// URL")],
)
@pytest.mark.parametrize("command", ["run", "status", "healthcheck"])
def test_a_variable_that_is_set_is_never_passed_over_or_shown(space, monkeypatch, value, message, command):
    monkeypatch.setenv("T_AUDIT_DB_URL", value)
    said = space.define({"k": "string"}).filedge(command, expect=2).output
    assert (message in said, "hunter2" in said, (space.root / "state").exists()) == (True, False, False)


def test_a_secrets_file(space):
    space.define({"k": "string"}).land("a.csv", "k\n1\n")
    registry = space.root / "pipeline-registry.yaml"
    registry.write_text(registry.read_text().replace("env:T_AUDIT_DB_URL", "secrets:url.txt"))
    assert "secrets:url.txt: No such file" in space.filedge("run", expect=2).output
    (space.root / "url.txt").write_text("sqlite:///kept.db\n")
    space.run()
    assert (space.root / "kept.db").exists()
