"""An Audit DB of an earlier version is migrated whole or not at all. The steps here stand for a later release's."""

import re
import shutil

import pytest

import filedge
from filedge.audit.database import migrations
from filedge.audit.database.postgres import Postgres
from filedge.audit.database.sqlite import Sqlite
from tests.space import fresh_space
from tests.test_stored import STORED

LATER = migrations.latest_version() + 2


def add_table(database):
    database.query("CREATE TABLE periods (file_hash TEXT, day TEXT)")


def fill_it(database):
    database.query("INSERT INTO periods SELECT file_hash, 'unknown' FROM loads")


def fail(database):
    database.query("SELECT * FROM nowhere")


@pytest.fixture
def release(space, any_audit, monkeypatch):
    """Loads a file, and gives a function that installs a release with more steps."""
    space.define({"k": "integer"}).run(space.land("a.csv", "k\n1\n"))
    return lambda *steps, today=migrations.STEPS: monkeypatch.setattr(migrations, "STEPS", (*today, *steps))


@pytest.mark.parametrize("command", [("status",), ("run",), ("verify",), ("run", "--dry-run")], ids=" ".join)
def test_any_command_takes_the_steps_in_order_and_once(space, release, command):
    release(add_table, fill_it)
    for _ in range(2):
        space.filedge(*command, expect=0)
        assert (space.audit("SELECT version FROM stamp"), space.audit("SELECT day FROM periods")) == (
            [(LATER,)],
            [("unknown",)],
        )
    assert space.json("verify")["ok"]


def test_it_goes_on_from_the_version_that_it_has(space, release):
    release(add_table)
    space.run()
    release(add_table, fill_it)
    space.run()
    assert space.audit("SELECT day FROM periods") == [("unknown",)]


def test_a_step_that_fails_leaves_it_as_it_was(space, release):
    release(add_table, fail)
    assert "nowhere" in space.filedge("run", expect=3).output
    release()
    assert (space.audit("SELECT version FROM stamp"), space.json("verify")["ok"]) == ([(LATER - 2,)], True)
    release(add_table, fill_it)  # which would find the table there, had the first try been kept
    space.run()


def test_it_is_not_migrated_under_a_run_of_the_earlier_release(space, release):
    with filedge.load().audit_location().locked():
        release(add_table, fill_it)
        assert "holds the lock" in space.filedge("status", expect=3).output
        assert space.audit("SELECT version FROM stamp") == [(LATER - 2,)]


@pytest.mark.parametrize("archive", sorted(STORED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_the_steps_lead_from_each_release_to_todays_tables(space, archive):
    def layout(space):
        columns = "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c"
        return set(space.audit(columns)), set(space.audit("SELECT type, name FROM sqlite_master"))

    shutil.unpack_archive(archive, space.root, filter="data")
    space.json("status")
    with fresh_space() as new:
        new.define({"k": "integer"}).run()
        assert layout(space) == layout(new)


def test_a_released_audit_db_is_migrated_in_postgres(space):
    shutil.unpack_archive(STORED / "0.1.0.tar.xz", space.root, filter="data")
    own = "name NOT LIKE 'sqlite_%' AND type != 'trigger'"
    layout = space.audit(f"SELECT type, name, sql FROM sqlite_master WHERE {own} ORDER BY type DESC")
    rows = {name: space.audit(f"SELECT * FROM {name}") for kind, name, _ in layout if kind == "table"}
    space.audit_in_postgres()
    for _, name, sql in layout:
        for word, spelling in Sqlite.WORDS.items():
            sql = sql.replace(spelling, Postgres.WORDS[word])
        space.audit(sql)
        for row in rows.get(name, ()):
            space.audit(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", *row)
    space.audit("SELECT setval(pg_get_serial_sequence('commits', 'serial'), 100)")
    space.audit("SELECT setval(pg_get_serial_sequence('key_runs', 'id'), 100)")
    space.land("e.csv", "k,n\n1,9\n8,9\n")
    assert space.run(expect=1)["files"] == {"committed": 1, "failed": 1, "skipped": 3}
    assert (space.audit("SELECT version FROM stamp"), space.json("verify")["ok"]) == ([(LATER - 2,)], True)


@pytest.mark.parametrize("is_there", [True, False])
def test_rows_of_a_file_from_before_the_archive_are_not_doubled(space, is_there):
    shutil.unpack_archive(STORED / "0.1.0.tar.xz", space.root, filter="data")
    space.write_config(re.sub(r"(?s)steps:.*(?=exporters:)|aspects:.*", "", space.config.read_text()))
    if is_there:
        space.run(expect=1)
    space.land("b.csv", "k,n\n3,5\n9,9\n")
    assert {each["name"]: each["state"] for each in space.run(expect=1)["unresolved"]}["b.csv"] == "held"
