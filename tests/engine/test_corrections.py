"""Undo, reload, files that are sent again, and dead letters that are corrected."""

import csv
import hashlib
import itertools
import shutil

import pytest

from tests.space import BETWEEN, LOCAL, fresh_space

pytestmark = pytest.mark.usefixtures("any_audit")
COLUMNS = {"k": "integer", "v": "string"}
LENIENT = {"validate.t": {"recover_on_failure": True, "max_rejected": "100%"}}
WHY = ("--reason", "the partner asked")


def land(space, **files):
    for name, rows in files.items():
        space.land(f"{name}.csv", "k,v\n" + "".join(f"{k},{name}\n" for k in rows))
    return space


def undo(space, name, *more, expect=0):
    return space.filedge("undo", name, *WHY, "--yes", *more, expect=expect).output


def owners(space, kind="parquet"):
    return "".join(v for _, v in sorted(space.rows(kind)))


@pytest.fixture
def overlapping(space):
    space.define(COLUMNS, {"dedupe.t": {"by": "k"}}, to=LOCAL)
    land(space, a="12", b="23").run()
    land(space, c="134", d="5").run()
    assert owners(space) == "aabcd"
    return space


def test_undo_gives_back_the_rows_that_were_dropped_as_its_duplicates(overlapping):
    space = overlapping
    assert "dropped as its duplicates: b.csv, c.csv" in undo(space, "a.csv")
    assert {owners(space, kind) for kind in LOCAL} == {"cbbcd"}
    assert space.json("status")["rows"] == {"read": 6, "delivered": 5, "rejected": 0, "dropped": 1}
    assert "a.csv was undone, and stays out" in space.filedge("run", "landing/a.csv", expect=0).output
    space.filedge("reload", "a.csv", *WHY, expect=0)
    for name in "bc":
        undo(space, f"{name}.csv")
    assert (owners(space), space.json("verify")["ok"]) == ("aad", True)


def test_undo_asks_first_and_a_dry_run_changes_nothing(overlapping):
    space, before = overlapping, overlapping.json("history")
    assert "pass --yes" in space.filedge("undo", "a.csv", *WHY, expect=2).output
    assert space.json("undo", "a.csv", *WHY, "--dry-run")["reloaded"]["rows"]["delivered"] == 4
    assert space.json("reload", "--all-files", *WHY, "--dry-run")["files"]["committed"] == 4
    assert "--reason must say why" in space.filedge("undo", "a.csv", "--reason", " ", "--yes", expect=2).output
    assert (owners(space), space.json("history")) == ("aabcd", before)


def test_undo_is_refused_while_a_file_that_needs_rows_back_is_gone(overlapping):
    space = overlapping
    shutil.rmtree(space.root / "state/t/archive")
    (space.root / "archive").mkdir()
    shutil.move(space.root / "landing/b.csv", space.root / "archive")
    assert "b.csv dropped rows as duplicates of a.csv's" in undo(space, "a.csv", expect=2)
    assert owners(space) == "aabcd"
    undo(space, "a.csv", "--dir", "archive")
    assert owners(space) == "cbbcd"


@pytest.mark.long
def test_a_kill_at_each_point_of_an_undo_is_finished_by_the_next_run(space, any_audit):
    for point in itertools.count(1, 2):
        with fresh_space() as own:
            (own.audit_in_postgres() if any_audit == "postgres" else own).define(
                COLUMNS, {"dedupe.t": {"by": "k"}}, to=["sqlite", "parquet"]
            )
            land(own, a="12", b="23").run()
            killed = own.crash(point, "undo", "a.csv", *WHY, "--yes")
            own.run()
            assert owners(own) == owners(own, "sqlite") == ("aab" if point <= 2 else "bb")
            assert own.json("verify")["ok"]
        if not killed:
            break
    assert point > 10


def test_a_file_that_is_owed_rows_and_has_gone_is_a_failure_until_it_is_back(space):
    space.define(COLUMNS, {"dedupe.t": {"by": "k"}}, source={"on_resend": "supersede", "archive": False})
    land(space, a="12", b="23").run()
    (space.root / "landing/b.csv").unlink()
    assert "must be read again" in land(space, a="1").filedge("run", expect=1).output
    space.run(expect=1)
    land(space, b="23").run()
    assert owners(space) == "abb"


def test_undo_reaches_the_entity_store_and_names_an_exporter_that_is_gone(space):
    steps = {"entities.t": {"entities": {"thing": {"key": "k"}}}}
    land(space.define(COLUMNS, steps, to=["parquet", "sqlite"]), a="1", b="2").run()
    assert "It also went to sqlite.t" in undo(space.define(COLUMNS, steps), "a.csv")
    assert space.json("entities", "list", "thing") == [{"key": "2", "rows": 1}]
    land(space.define(COLUMNS, steps, to=["parquet", "sqlite"]), c="3").run()
    assert space.keys("parquet", "sqlite") == [2, 3]


def test_a_name_of_several_files_needs_a_hash(space):
    for rows in ("1", "2"):
        land(space.define(COLUMNS), a=rows).run()
    hash = hashlib.sha256(b"k,v\n1,a\n").hexdigest()
    assert hash[:12] in undo(space, "a.csv", expect=2)
    assert 'Did you mean "a.csv"' in undo(space, "a.cvs", expect=2)
    undo(space, hash[:12].upper())
    assert (space.keys("parquet"), "undone already" in undo(space, hash, expect=2)) == ([2], True)


def test_reload_uses_todays_definition_and_a_file_that_now_fails_stays_as_it_was(space):
    land(space.define(COLUMNS, to=LOCAL), a="1", b="2", c="3").run()
    steps = {
        "clean.t": {"columns": {"v": {"case": "upper"}}},
        "validate.t": {"requires": "clean.t", "checks": {"odd": "k != 2"}},
    }
    space.define(COLUMNS, steps, to=LOCAL).filedge("reload", "--all-files", *WHY, expect=1)
    assert ({owners(space, kind) for kind in LOCAL}, space.json("verify")["ok"]) == ({"AbC"}, True)
    space.run()


def test_an_emptied_table_is_filled_again(overlapping):
    overlapping.alter("sqlite", "DELETE FROM t WHERE k != 5")
    shutil.rmtree(overlapping.root / "warehouse/t")
    overlapping.filedge("reload", "--missing", *WHY, expect=0)
    assert {owners(overlapping, kind) for kind in LOCAL} == {"aabcd"}


def test_a_resent_file_supersedes_if_the_pipeline_says_so_even_with_its_old_bytes(space):
    space.define(COLUMNS, {"dedupe.t": {"by": "k"}}, to=LOCAL, source={"on_resend": "supersede"})
    for rows, expected in (("12", "aab"), ("14", "abba"), ("12", "abb"), ("125", "abba")):
        land(space, a=rows, b="23").run()
        assert {owners(space, kind) for kind in LOCAL} == {expected}
    assert (space.json("verify")["ok"], space.run()["files"]["committed"]) == (True, 0)


def test_a_file_that_grows_needs_no_other_file_again(space):
    land(space.define(COLUMNS, {"dedupe.t": {"by": "k"}}, source={"archive": False}), a="12", b="23").run()
    (space.root / "landing/b.csv").unlink()
    land(space, a="124").run()
    assert owners(space) == "aaba"
    assert "b.csv dropped rows" in undo(space, "a.csv", expect=2)


def test_a_dedupe_that_is_added_or_changed_later_knows_the_rows_that_are_delivered(space):
    land(space.define(COLUMNS, to=["sqlite"]), a="12").run()
    land(space.define(COLUMNS, {"dedupe.t": {"by": "k"}}, to=["sqlite"]), b="23").run()
    space.define(COLUMNS, {"dedupe.t": {"by": "v"}}, to=["sqlite"]).run(space.land("c.csv", "k,v\n8,b\n9,c\n"))
    land(space.define(COLUMNS, {"dedupe.t": {"by": "k"}}, to=["sqlite"]), d="94").run()
    assert owners(space, "sqlite") == "aabdc"
    steps = {"dedupe.t": {"by": ["k", "v"]}, "sql.t": {"requires": "dedupe.t", "columns": {"v": "upper(v)"}}}
    assert (
        "does not know the keys of 4 earlier files"
        in land(space.define(COLUMNS, steps, to=["sqlite"]), e="5").filedge("run").output
    )


def test_known_bytes_under_a_new_name_are_a_duplicate_arrival(space):
    land(space.define(COLUMNS), a="1").run()
    for _ in range(2):
        space.run(space.land("copy.csv", "k,v\n1,a\n"))
    assert [event["kind"] for event in space.json("history", "copy.csv")["events"]] == ["committed", "duplicate"]


def correct(space, change, **dialect):
    """Export the dead letters, and save them as a spreadsheet would, with each row changed."""
    path = space.root / "fixes.csv"
    path.unlink(missing_ok=True)
    space.filedge("dead-letters", "export", "--out", path, expect=0)
    rows = [row | change(row) for row in csv.DictReader(path.open(encoding="utf-8-sig", newline=""))]
    with path.open("w", newline="", encoding="cp1252") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return ("dead-letters", "replay", path, *WHY)


def test_corrected_rows_are_replayed_once_and_tied_to_their_file(space):
    space.define(COLUMNS, LENIENT | {"dedupe.t": {"by": "k", "requires": "validate.t"}}, to=LOCAL)
    space.run(space.land("a.csv", "k,v\n1,ok\nx,=é\ny,stays\n4\nz,same\n"))
    fixes = {"a.csv:3": {"k": "2"}, "a.csv:5": {"k": "4", "v": "short"}, "a.csv:6": {"k": "1"}}
    replay = correct(space, lambda row: fixes.get(row["_file"], {}), delimiter=";")
    assert space.json(*replay, "--dry-run", expect=1)["replayed"] == 3
    said = space.filedge(*replay, expect=1).output
    assert ('a.csv:3: passes; k: "x" is now "2"' in said, "a.csv:4: still rejected" in said) == (True, True)
    assert space.json(*replay, expect=1)["replayed"] == 0
    for kind in LOCAL:
        assert sorted(space.rows(kind)) == [["1", "ok"], ["2", "=é"], ["4", "short"]]
    assert space.json("status")["rows"] == {"read": 5, "delivered": 3, "rejected": 1, "dropped": 1}
    assert [letter["line"] for letter in space.dead_letters()] == [4]
    [row] = space.json("lineage", "--row", "k=2")["lineage"]
    assert (row["name"], row["line"], row["corrects"]) == ("a.csv", 3, space.dead_letters()[0]["file_hash"])
    assert "corrected by" in space.filedge("lineage", "a.csv", "--line", "3", expect=0).output
    assert space.json("verify")["ok"]
    undo(space, "a.csv")
    assert space.keys(*LOCAL) == []


def test_a_correction_follows_its_file_and_goes_when_the_row_passes(space):
    checked = {
        "validate.t": LENIENT["validate.t"] | {"checks": {"small": "k < 9"}},
        "dedupe.t": {"by": "v", "requires": "validate.t"},
    }
    space.define(COLUMNS, checked, to=LOCAL).run(space.land("a.csv", "k,v\n1,a\n9,b\n"))
    space.filedge(*correct(space, lambda row: {"k": "2"}), expect=0)
    space.run(space.land("a.csv", "k,v\n1,a\n9,b\n3,c\n"))
    space.filedge("reload", "--all-files", *WHY, expect=0)
    assert (space.keys(*LOCAL), space.dead_letters()) == ([1, 2, 3], [])
    said = space.define(COLUMNS, checked | LENIENT, to=LOCAL).filedge("reload", "a.csv", *WHY, expect=0).output
    assert (space.keys(*LOCAL), "1 correction of its dead letters" in said, space.json("verify")["ok"]) == (
        [1, 3, 9],
        True,
        True,
    )


def test_rows_are_replayed_as_they_are_after_a_change_and_in_their_files_spelling(space):
    columns = {"n": {"type": "decimal", "scale": 3}, "day": {"from": "file_name", "regex": "[0-9]+"}}
    space.define(columns, {"validate.t": LENIENT["validate.t"] | {"checks": {"small": "n < 99"}}})
    space.run(space.land("a7.csv", "n;other\n2,5;x\n1.250;x\n"))
    space.define(columns, LENIENT).filedge("dead-letters", "replay", "--rows", *WHY, expect=0)
    assert space.rows() == [["2.500", "7"], ["1250.000", "7"]]


def test_a_kill_in_a_replay_doubles_nothing(space):
    space.define(COLUMNS, LENIENT, to=LOCAL).run(space.land("a.csv", "k,v\nx,a\n"))
    replay = correct(space, lambda row: {"k": "1"})
    assert space.crash(BETWEEN, *replay)
    space.filedge(*replay, expect=0)
    assert space.keys(*LOCAL) == [1]


@pytest.mark.parametrize(
    ("steps", "to", "message"),
    [
        ({"rank.t": {"by": "k", "limit": 1, "requires": "validate.t"}}, ["sqlite"], "none can join later"),
        ({}, {"sqlite": {"mode": "merge", "keys": "k"}}, "would overwrite newer ones"),
    ],
)
def test_a_replay_that_would_be_wrong_is_refused(space, steps, to, message):
    space.define(COLUMNS, LENIENT | steps, to=to).run(space.land("a.csv", "k,v\nx,a\n1,b\n"))
    assert message in space.filedge(*correct(space, lambda row: {"k": "1"}), expect=2).output


def test_a_rebuilt_audit_keeps_undone_files_out_and_corrections_in(space):
    land(
        space.define(COLUMNS, LENIENT | {"dedupe.t": {"by": "k", "requires": "validate.t"}}, to=LOCAL),
        a="1x",
        b="2",
        c="13",
    ).run()
    space.filedge(*correct(space, lambda row: {"k": "7"}), expect=0)
    undo(space, "b.csv")
    space.lose_audit()
    assert space.json("rebuild-audit", *WHY, "--dry-run")["keys"] == 3
    space.filedge("rebuild-audit", *WHY, expect=0)
    space.run()
    space.filedge("reload", "a.csv", *WHY, expect=0)
    assert (space.keys(*LOCAL), space.dead_letters(), space.json("verify")["ok"]) == ([1, 3, 7], [], True)
    undo(space, "a.csv")
    assert owners(space) == "cc"
    assert "nothing to rebuild" in space.filedge("rebuild-audit", *WHY, expect=2).output
