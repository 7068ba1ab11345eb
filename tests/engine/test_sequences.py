"""Corrections on top of each other: files that grow, come again and go, with exporters that come and go."""

import hashlib
import shutil

import openpyxl
import pytest

from tests.engine.test_corrections import COLUMNS, LENIENT, WHY, correct, land, owners, undo

DEDUPE = {"dedupe.t": {"by": "k"}}
MERGE = {"mode": "merge", "keys": "k"}


def hash_of(space, name):
    return hashlib.sha256((space.root / "landing" / name).read_bytes()).hexdigest()[:7]


def rebuilt(space):
    space.lose_audit()
    space.filedge("rebuild-audit", *WHY, expect=0)
    return space


@pytest.mark.parametrize(("on_resend", "bad"), [("append", "12"), ("supersede", "2")])
def test_the_good_version_comes_back_after_a_bad_one_is_undone(space, on_resend, bad):
    land(space.define(COLUMNS, source={"on_resend": on_resend}), a="1").run()
    good = hash_of(space, "a.csv")
    land(space, a=bad).run()
    undone = hash_of(space, "a.csv")
    assert "Undo" in space.filedge("reload", good, *WHY, expect=2).output
    undo(space, "a.csv")
    said = land(space, a="1").filedge("run", expect=0).output
    if on_resend == "append":
        assert f"--reason TEXT {good}" in said
        space.filedge("reload", good, *WHY, expect=0)
    assert "would be there twice" in space.filedge("reload", undone, *WHY, expect=2).output
    assert (space.keys("parquet"), rebuilt(space).json("verify")["ok"]) == ([1], True)


def test_a_file_under_a_loaded_name_says_that_its_rows_are_added(space):
    land(space.define(COLUMNS), a="1").run()
    assert "added to those of an earlier file of this name" in land(space, a="2").filedge("run", expect=0).output


def test_a_copy_that_is_resent_leaves_its_original_and_twins_that_grow_double_nothing(space):
    for name, text in (("mon.csv", "1"), ("tue.csv", "1"), ("tue.csv", "2")):
        space.define(COLUMNS, source={"on_resend": "supersede"}).run(space.land(name, f"k,v\n{text},a\n"))
    assert space.keys("parquet") == [1, 2]
    for tails in (("", ""), ("4,a\n", "5,a\n")):
        for name, tail in zip(("x.csv", "y.csv"), tails, strict=True):
            space.define(COLUMNS).land(name, f"k,v\n3,a\n{tail}")
        space.run(expect=bool(tails[0]))
    assert space.keys("parquet") == [1, 2, 3, 4]
    space.run(space.land("x.csv", "k,v\n3,a\n4,a\n6,a\n"), expect=1)
    assert space.keys("parquet") == [1, 2, 3, 4, 6]
    # The twin that grows first need not be the one that was loaded.
    for name, tail in (("p.csv", ""), ("q.csv", ""), ("q.csv", "8,a\n"), ("p.csv", "9,a\n")):
        space.run(space.land(name, f"k,v\n7,a\n{tail}"), expect=1)
    assert space.keys("parquet") == [1, 2, 3, 4, 6, 7, 8]


def test_a_stalled_upload_leaves_a_replaced_table_whole(space):
    for rows in ("123", "12", "123"):
        land(space.define(COLUMNS, to={"sqlite": {"mode": "replace"}}), a=rows).run()
    assert (space.keys("sqlite"), space.json("verify")["ok"]) == ([1, 2, 3], True)


def test_a_replaced_table_gets_a_files_corrections_back_when_it_grows(space):
    land(space.define(COLUMNS, LENIENT, to={"sqlite": {"mode": "replace"}}), a="1x").run()
    space.filedge(*correct(space, lambda row: {"k": "2"}), expect=0)
    land(space, b="5").run()
    land(space, a="1x3").run()
    assert (space.keys("sqlite"), space.json("verify")["ok"]) == ([1, 2, 3], True)


def test_a_grown_file_whose_published_lines_would_change_fails(space):
    checked = {"validate.t": LENIENT["validate.t"] | {"checks": {"small": "k < 9"}}}
    land(space.define(COLUMNS, checked, to=["nats", "sqlite"]), a="19").run()
    said = land(space.define(COLUMNS, LENIENT, to=["nats", "sqlite"]), a="192").filedge("run", expect=1).output
    assert "other rows than those that nats.t has" in said
    space.define(COLUMNS, checked, to=["nats", "sqlite"]).run()
    assert space.keys("nats", "sqlite") == [1, 2]


def test_a_line_that_was_cut_and_rejected_is_merged_once_it_is_whole(space):
    for text in ("k,v\n1,a\n2", "k,v\n1,a\n23,b\n"):
        space.define(COLUMNS, LENIENT, to={"sqlite": MERGE, "nats": {}}).run(space.land("a.csv", text))
    assert (space.keys("sqlite", "nats"), space.dead_letters()) == ([1, 23], [])


def test_an_exporter_that_was_away_catches_up(space):
    land(space.define(COLUMNS, to=["nats", "sqlite"]), a="1").run()
    land(space.define(COLUMNS, to=["sqlite"]), a="12").run()
    space.define(COLUMNS, to=["nats", "sqlite", "parquet"]).filedge("reload", "--missing", *WHY, expect=0)
    assert space.keys("nats", "sqlite", "parquet") == [1, 2]
    upper = {"clean.t": {"columns": {"v": {"case": "upper"}}}}
    space.define(COLUMNS, upper, to=["sqlite"]).filedge("reload", "a.csv", *WHY, expect=0)
    space.define(COLUMNS, upper, to=["sqlite", "parquet"]).filedge("reload", "--missing", *WHY, expect=0)
    assert owners(space) == "AA"


def test_a_file_that_grew_past_another_keeps_the_order_of_its_lines_when_a_merge_is_filled(space):
    for files in ({"a": "13"}, {"b": "12"}, {"a": "132"}):
        land(space.define(COLUMNS, to={"sqlite": MERGE}), **files).run()
    space.alter("sqlite", "DROP TABLE t")
    space.filedge("reload", "--missing", *WHY, expect=0)
    assert (owners(space, "sqlite"), space.json("verify")["ok"]) == ("baa", True)


def test_a_merge_is_not_undone_if_the_files_before_it_cannot_be_read_again(space):
    land(space.define(COLUMNS, to={"sqlite": MERGE}, source={"archive": False}), a="1", b="12").run()
    (space.root / "landing/a.csv").unlink()
    assert "a.csv must be merged again, for the keys that b.csv overwrote, but the archive is off" in undo(
        space, "b.csv", expect=2
    )
    assert owners(space, "sqlite") == "bb"


def test_modes_that_change(space):
    land(space.define(COLUMNS, to={"sqlite": {"mode": "replace"}}), a="1", b="2").run()
    land(space.define(COLUMNS, to=["sqlite"]), c="3", d="4").run()
    space.alter("sqlite", "DELETE FROM t WHERE k = 3")
    assert [each["name"] for each in space.json("verify", expect=1)["discrepancies"]] == ["c.csv"]
    undo(space, "d.csv")
    space.define(COLUMNS, to={"sqlite": MERGE}).filedge("reload", "d.csv", *WHY, expect=0)
    assert space.keys("sqlite") == [2, 4]


def test_a_rebuilt_audit_knows_who_depends_on_a_grown_file(space):
    land(space.define(COLUMNS, DEDUPE), a="1", b="12").run()
    land(space, a="13").run()
    undo(rebuilt(space), "a.csv")
    assert owners(space) == "bb"


def test_a_rebuilt_audit_knows_the_corrections_of_a_file_that_grew_and_was_reloaded(space):
    land(space.define(COLUMNS, LENIENT), a="x").run()
    space.filedge(*correct(space, lambda row: {"k": "1"}), expect=0)
    land(space, a="x2").run()
    space.filedge("reload", "a.csv", *WHY, expect=0)
    assert "was lost with an Audit DB" in rebuilt(space).filedge("reload", "--all-files", *WHY, expect=1).output
    assert (space.dead_letters(), space.keys("parquet")) == ([], [1, 2])


def test_a_backup_from_before_an_undo_is_brought_up_to_it(space):
    land(space.define(COLUMNS), a="1").run()
    shutil.copytree(space.root / "state", space.root / "backup")
    undo(space, "a.csv")
    shutil.copytree(space.root / "backup", space.root / "state", dirs_exist_ok=True)
    assert "may be an older copy" in land(space, b="2").filedge("run", expect=2).output
    space.filedge("rebuild-audit", *WHY, expect=0)
    space.run()
    assert (space.keys("parquet"), space.json("verify")["ok"]) == ([2], True)


def test_a_retracted_entity_stays_so_when_its_file_grows(space):
    land(space.define(COLUMNS, {"entities.t": {"entities": {"thing": {"key": "k"}}}}), a="12").run()
    space.filedge("entities", "retract", "--pipeline", "t", "a.csv", "--line", 2, *WHY, expect=0)
    for rows in ("123", "1234"):
        land(space, a=rows).run()
    assert [each["key"] for each in space.json("entities", "list", "thing")] == list("234")


def test_a_spreadsheets_own_numbers_are_not_read_in_the_partners_spelling(space):
    space.define({"n": {"type": "decimal", "scale": 3, "decimal_mark": ","}}, LENIENT).run(
        space.land("a.csv", "n\nx\ny\n")
    )
    book = openpyxl.Workbook()
    for row in (
        ["_dead_letter", "n"],
        *zip((each["id"] for each in space.dead_letters()), (1.505, "1.505"), strict=True),
    ):
        book.active.append(row)
    book.save(space.root / "fixes.xlsx")
    said = space.filedge("dead-letters", "replay", "fixes.xlsx", *WHY, expect=0).output
    assert (space.rows(), 'is now "1.505", delivered as 1505.000' in said) == ([["1.505"], ["1505.000"]], True)


def test_a_sheet_that_is_out_of_date_or_left_blank_says_so(space):
    space.define(COLUMNS, LENIENT).run(space.land("a.csv", "k,v\n1\n"))
    replay = correct(space, lambda row: {"_record": "1,a"})
    assert "_record is not read" in space.filedge(*replay, expect=1).output
    space.run(space.land("a.csv", "k,v\n1\n2,b\n"))
    assert "Export again" in space.filedge(*replay, expect=1).output


def test_lineage_looks_in_every_table(space):
    land(space.define(COLUMNS, to=["sqlite"]), a="1").run()
    land(space.define(COLUMNS, to=["parquet", "sqlite"]), b="2").run()
    assert [len(space.json("lineage", "--row", f"k={k}")["lineage"]) for k in (1, 2)] == [1, 1]


def test_a_total_that_fails_on_an_unreadable_value_names_it(space):
    space.define(
        {"v": "string", "n": "decimal"}, LENIENT, item={"totals": {"label": "Total", "sums": {"n": {"source": "n"}}}}
    )
    assert 'in.csv:3: n: "2O" is not a decimal, so the totals' in space.refusal("v,n\na,1\nb,2O\nTotal,21\n")
