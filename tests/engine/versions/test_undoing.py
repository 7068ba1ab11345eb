"""Undoing and reloading one of several versions or copies."""

import re

import pytest

from tests.engine.versions.feed import COLUMNS, MODES, WHY, define, send, table, text


def test_a_merged_file_can_be_undone_and_reloaded(space):
    for name, rows in (("a.csv", "A=1 B=1"), ("b.csv", "A=2 B=2 C=2"), ("c.csv", "B=3")):
        space.land(name, text(rows))
    define(space, "merge").run()
    space.filedge("undo", "b.csv", *WHY, "--yes", expect=0)
    assert table(space) == "A=1 B=3"
    space.filedge("reload", "b.csv", *WHY, expect=0)
    assert table(space) == "A=2 B=3 C=2"


@pytest.mark.parametrize("how", ["resolve", "undo", "supersede"])
def test_another_days_duplicate_is_loaded_once_the_file_that_it_repeats_has_gone(space, any_audit, how):
    send(define(space), "p_2031-03-01.csv", "B=2")
    send(space, "p_2031-03-01 (1).csv", "B=2")
    assert "duplicate" in send(space, "p_2031-03-02.csv", "B=2")
    assert "no rows to take out" in space.filedge("undo", "p_2031-03-02.csv", *WHY, "--yes", expect=2).output
    if how == "undo":
        assert "p_2031-03-02.csv" in space.filedge("undo", "p_2031-03-01.csv", *WHY, "--yes", expect=0).output
    else:
        send(space, "p_2031-03-01.csv", "A=1", expect=1)
        if how == "resolve":
            space.filedge("resolve", "p_2031-03-01.csv", "--as", "correction", *WHY, expect=0)
        else:
            define(space, on_resend="supersede").run()
    assert table(space) == ("B=2" if how == "undo" else "A=1 B=2")
    assert space.json("lineage", "--row", "id=B")["lineage"][0]["name"] == "p_2031-03-02.csv"


def test_undo_says_that_the_version_before_stays_out(space):
    send(define(space), "a.csv", "A=1")
    send(space, "a.csv", "A=1 B=2")
    said = space.filedge("undo", "a.csv", *WHY, "--yes", expect=0).output
    space.filedge("reload", re.search(r"--reason TEXT (\w+)", said)[1], *WHY, expect=0)
    assert table(space) == "A=1"


def test_the_name_of_a_version_that_loaded_nothing_does_not_stand_for_the_later_one(space):
    send(define(space, "merge"), "p_2031-03-01_v2.csv", "A=2")
    send(space, "p_2031-03-01_v1.csv", "A=1")
    space.filedge("undo", "p_2031-03-01_v1.csv", *WHY, "--yes", expect=2)


@pytest.mark.parametrize(
    ("undone", "name", "rows"),
    [
        ("p_2031-03-01.csv", "p_2031-03-01.csv", "B=2"),
        ("p_2031-03-01.csv", "p_2031-03-01_v2.csv", "B=2"),
        ("p_2031-03-01.csv", "p_2031-03-02.csv", "A=1"),
        ("p.csv", "p.csv", "B=2 A=1"),
    ],
)
def test_an_undone_file_is_not_reloaded_beside_what_has_taken_its_place(space, undone, name, rows):
    define(space).land(undone, text("A=1"))
    hash = space.run()["committed"][0]["file_hash"]
    space.filedge("undo", undone, *WHY, "--yes", expect=0)
    send(space, name, rows)
    said = space.filedge("reload", f"{hash}-1", *WHY, expect=2).output
    space.filedge("undo", re.search(r"Undo \S+ \((\S+)\) first", said)[1], *WHY, "--yes", expect=0)
    space.filedge("reload", f"{hash}-1", *WHY, expect=0)
    assert table(space) == "A=1"


def test_an_append_table_beside_a_merge_has_equal_days_once_through_undo_and_reload(space):
    space.define(COLUMNS, to={"sqlite": MODES["merge"], "parquet": {}})
    for day in (1, 2):
        send(space, f"p_2031-03-0{day}.csv", "A=1")
    for command, day in (("undo", 1), ("reload", 1), ("undo", 2), ("reload", 2)):
        space.filedge(command, f"p_2031-03-0{day}.csv", *WHY, *["--yes"] * (command == "undo"), expect=0)
        assert (table(space), space.rows()) == ("A=1", [["A", "1.00"]])


def test_a_rebuilt_audit_knows_which_day_the_append_table_left_out(space):
    space.define(COLUMNS, to={"sqlite": MODES["merge"], "parquet": {}})
    for day in (1, 2):
        send(space, f"p_2031-03-0{day}.csv", "A=1")
    space.lose_audit()
    space.filedge("rebuild-audit", *WHY, expect=0)
    space.filedge("undo", "p_2031-03-01.csv", *WHY, "--yes", expect=0)
    assert (table(space), space.rows()) == ("A=1", [["A", "1.00"]])
