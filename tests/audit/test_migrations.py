"""An Audit DB of an earlier version is migrated whole or not at all. The steps here stand for a later release's."""

import shutil

import pytest

import filedge
from filedge.audit.database import migrations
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
