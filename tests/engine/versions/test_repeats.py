"""Files that repeat or correct others are left out, held or loaded as docs/deliveries.md says."""

import gzip

import pytest

from tests.engine.versions.feed import COLUMNS, DEDUPE, MODES, WHY, count, define, resolve, send, table, text


def test_a_value_from_the_name_makes_the_same_bytes_other_rows(space):
    day = {"from": "file_name", "regex": r"_(\d{8})", "type": "date", "format": "%Y%m%d"}
    define(space, columns=COLUMNS | {"day": day})
    for number in (6, 7, 8):
        space.land(f"balance_2031030{number}.csv", text("A=5"))
    assert space.run()["files"]["committed"] == 3
    [found] = space.json("lineage", "--row", "day=2031-03-07")["lineage"]
    assert (found["name"], found["delivery"]) == ("balance_20310307.csv", f"{found['file_hash']}-2")
    space.filedge("undo", "balance_20310307.csv", *WHY, "--yes", expect=0)
    assert [row[2] for row in space.rows("sqlite")] == ["2031-03-06", "2031-03-08"]
    assert space.json("verify")["ok"]


def test_verify_names_the_one_of_two_equal_files_that_has_lost_its_rows(space):
    define(space, on_resend="append")
    send(space, "stock_2031-03-01.csv", "A=5")
    send(space, "stock_2031-03-02.csv", "A=5")
    assert table(space) == "A=5 A=5"
    space.alter("sqlite", "DELETE FROM t WHERE rowid = 2")
    [difference] = space.json("verify", expect=1)["discrepancies"]
    assert difference["name"] == "stock_2031-03-02.csv"


def test_a_duplicate_to_one_table_can_be_the_latest_delivery_to_another(space):
    space.define(COLUMNS, to={"sqlite": MODES["replace"], "parquet": {}})
    for day, rate in enumerate("121", 1):
        send(space, f"r_2031-03-0{day}.csv", f"EUR={rate}")
    assert (table(space), space.rows()) == ("EUR=1", [["EUR", "1.00"], ["EUR", "2.00"]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(b"id,amount\nA,1.50\nB,2.00\n")),
        ("a (1).csv", "id,amount\r\nA,1.5\r\nB,2\r\n"),
        ("sorted.csv", "amount;id\n2;B\n1.5;A\n"),
    ],
)
def test_the_same_rows_in_other_bytes_are_a_duplicate(space, name, content):
    send(define(space), "a.csv", "A=1.50 B=2.00")
    (space.root / "landing/a.csv").unlink()
    space.land(name, content)
    assert "duplicate of a.csv" in space.filedge("run", expect=0).output
    assert table(space) == "A=1.50 B=2"


@pytest.mark.parametrize(("name", "rows"), [("a.csv", range(70, 90)), ("a-final.csv", range(1, 102))])
def test_some_of_a_files_rows_are_held(space, name, rows):
    send(define(space), "a.csv", range(1, 101))
    assert "is held" in send(space, name, rows, expect=1)
    assert count(space) == 100


def test_a_moving_window_is_held_until_a_dedupe_sees_to_it(space):
    send(define(space), "w_2031-03-07.csv", range(1, 71))
    assert "dedupe" in send(space, "w_2031-03-08.csv", range(11, 81), expect=1)
    assert count(space) == 70
    define(space, steps=DEDUPE).run()
    assert count(space) == 80


@pytest.mark.parametrize("steps", [None, DEDUPE])
@pytest.mark.parametrize("name", ["p_2031-03-01.csv", "p_2031-03-01_v2.csv", "P 20310301 corrected.CSV"])
def test_another_version_of_a_day_is_held_until_it_is_called_a_correction(space, steps, name):
    send(define(space, steps=steps), "p_2031-03-01.csv", "A=1 B=2000 C=3")
    said = send(space, name, "A=1 B=200 D=4 E=5", expect=1)
    assert "1 the same, 1 changed, 2 new, 1 gone" in said and "filedge resolve" in said
    assert (table(space), space.run(expect=1)["files"]["committed"]) == ("A=1 B=2000 C=3", 0)
    resolve(space, name, "correction")
    assert table(space) == "A=1 B=200 D=4 E=5"


@pytest.mark.parametrize(("answer", "rows"), [("addition", "A=1 B=2"), ("duplicate", "A=1"), ("correction", "B=2")])
def test_each_answer_is_acted_on_and_recorded(space, any_audit, answer, rows):
    send(define(space), "p_2031-03-01.csv", "A=1")
    send(space, "p_2031-03-01_v2.csv", "B=2", expect=1)
    resolve(space, "p_2031-03-01_v2.csv", answer)
    assert table(space) == rows
    [event] = (each for each in space.json("history")["events"] if each["kind"] == "resolved")
    assert (event["detail"]["answer"], event["detail"]["why"]) == (answer, "test")


def test_only_a_held_file_can_be_resolved(space):
    send(define(space), "a.csv", "A=1")
    assert "delivered already" in space.filedge("resolve", "a.csv", "--as", "addition", *WHY, expect=2).output


def test_a_version_that_goes_back_to_superseded_rows_is_asked_about(space):
    send(define(space), "p_2031-03-01_v1.csv", "A=1")
    send(space, "p_2031-03-01_v2.csv", "A=2", expect=1)
    resolve(space, "p_2031-03-01_v2.csv", "correction")
    assert "another version" in send(space, "p_2031-03-01_v3.csv", "A=1", expect=1)


def test_several_files_of_one_day_are_deliveries_of_their_own(space):
    names = ["acme_2031-03-01", "beta_2031-03-01", "2031-03-01_part1", "2031-03-01_part2"]
    for number, name in enumerate([*names, "20310301_090000", "20310301_170000"]):
        space.land(f"s_{name}.csv", text([number]))
    define(space).run()
    assert count(space) == 6


def test_one_name_in_dated_folders_is_a_delivery_a_day(space):
    define(space, pattern="**/*.csv", on_resend="supersede").land("2031/03/01/tx.csv", text("A=1"))
    send(space, "2031/03/02/tx.csv", "B=2")
    assert table(space) == "A=1 B=2"


def test_a_file_with_no_rows_counts_for_its_period(space):
    define(space).land("p_2031-03-01.csv", text(""))
    space.land("p_2031-03-02.csv", text(""))
    assert [each["period"] for each in space.run()["committed"]] == ["2031-03-01", "2031-03-02"]


def test_a_correction_leaves_an_addition_to_its_day_alone(space):
    send(define(space), "p_2031-03-01.csv", "A=1")
    for name, rows, answer in (("refunds", "B=2", "addition"), ("v2", "A=3", "correction")):
        send(space, f"p_2031-03-01_{name}.csv", rows, expect=1)
        resolve(space, f"p_2031-03-01_{name}.csv", answer)
    assert table(space) == "A=3 B=2"


@pytest.mark.parametrize("runs_between", [False, True])
def test_a_correction_takes_the_place_only_of_what_the_question_named(space, runs_between):
    send(define(space), "mtd_2031-03-01.csv", range(3))
    send(space, "mtd_2031-03-02.csv", range(5), expect=1)
    send(space, "mtd_2031-03-03.csv", range(7), expect=1)
    answer = ("--as", "correction", *WHY)
    space.filedge("resolve", "mtd_2031-03-03.csv", *answer, expect=0)
    command = ("run",) if runs_between else ("resolve", "mtd_2031-03-02.csv", *answer)
    said = space.filedge(*command, expect=1).output
    assert ("repeats rows of mtd_2031-03-03.csv" in said, "2 gone" in said, count(space)) == (True, True, 7)
    assert space.run(expect=1)["files"]["committed"] == 0
    resolve(space, "mtd_2031-03-02.csv", "correction")
    assert count(space) == 5


@pytest.mark.parametrize("beside", [{}, {"duckdb": MODES["merge"]}])
def test_a_reload_under_a_new_column_loads_the_duplicates_that_differ_in_it(space, beside):
    space.define(COLUMNS, to={"sqlite": {}} | beside)
    for day, note in enumerate("aba", 1):
        space.land(f"p_2031-03-0{day}.csv", f"id,amount,note\nA,1,{note}\n")
        space.run()
    space.define(COLUMNS | {"note": "string"}, to={"sqlite": {}} | beside).filedge("migrate", "--yes", expect=0)
    space.filedge("reload", "--all-files", *WHY, expect=0)
    assert (sorted(row[2] for row in space.rows("sqlite")), table(space)) == (["a", "b"], "A=1 A=1")


def test_a_merge_that_is_filled_later_gets_the_days_that_were_duplicates(space):
    space.define(COLUMNS)
    for day, rate in enumerate("121", 1):
        send(space, f"r_2031-03-0{day}.csv", f"EUR={rate}")
    send(space, "r_2031-03-02 (1).csv", "EUR=2.0")
    space.define(COLUMNS, to={"parquet": {}, "sqlite": MODES["merge"]}).filedge("reload", "--missing", *WHY, expect=0)
    assert (table(space), len(space.rows())) == ("EUR=1", 2)


def test_a_day_that_only_the_merge_took_can_be_added_after_all(space):
    space.define(COLUMNS, to={"parquet": {}, "sqlite": MODES["merge"]})
    for day in (1, 2):
        send(space, f"r_2031-03-0{day}.csv", "EUR=1")
    resolve(space, "r_2031-03-02.csv", "addition")
    assert (table(space), len(space.rows())) == ("EUR=1", 2)
