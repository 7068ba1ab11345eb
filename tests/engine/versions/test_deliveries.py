"""Which delivery a file is, case by case, as docs/deliveries.md says."""

import gzip
import os
import re

import pytest

COLUMNS = {"id": "string", "amount": {"type": "decimal", "scale": 2}}
LENIENT = {"id": "string", "amount": {"type": "decimal", "scale": 2, "null_values": ["n/a"]}}
MODES = {"append": {}, "replace": {"mode": "replace"}, "merge": {"mode": "merge", "keys": ["id"]}}
DEDUPE = {"dedupe.t": {"by": ["id"]}}
WHY = ("--reason", "test")


def define(space, mode="append", columns=COLUMNS, steps=None, **source):
    return space.define(columns, steps, to={"sqlite": MODES[mode]}, source=source)


def text(rows):
    """`rows` are like "A=1 B=2", or a range of ids."""
    pairs = rows.split() if isinstance(rows, str) else (f"{n}={n}" for n in rows)
    return "id,amount\n" + "".join(f"{each.replace('=', ',')}\n" for each in pairs)


def send(space, name, rows, expect=0):
    """What the run says."""
    space.land(name, text(rows))
    return space.filedge("run", expect=expect).output


def table(space):
    assert space.json("verify")["ok"]
    return " ".join(sorted(f"{id}={amount}".removesuffix(".00") for id, amount, *_ in space.rows("sqlite")))


def count(space):
    return len(table(space).split())


def resolve(space, name, answer):
    space.filedge("resolve", name, "--as", answer, *WHY, expect=0)
    space.run()


# The order of deliveries


@pytest.mark.parametrize("mode", ["replace", "merge"])
@pytest.mark.parametrize("name", ["r.csv", "r_2031-03-0{}.csv", "r_2031-03-01_v{}.csv", "r_2031-03-01.csv"])
def test_a_value_may_return_to_an_earlier_one(space, mode, name):
    define(space, mode)
    for number, rate in enumerate(("1.10", "1.20", "1.10"), 1):
        send(space, name.format(number), f"EUR={rate}")
        assert table(space) == f"EUR={rate}"


def test_landing_the_same_files_again_is_no_arrival(space):
    define(space, "replace")
    for name, rows in (("a.csv", "A=1"), ("b.csv", "A=2"), ("b.csv", "A=2"), ("a.csv", "A=1")):
        send(space, name, rows)
    assert table(space) == "A=2"


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_known_bytes_at_a_new_path_with_no_period_are_a_duplicate(space, mode):
    send(define(space, mode), "a.csv", "A=1")
    send(space, "b.csv", "A=2")
    assert "duplicate of a.csv" in send(space, "backup of a.csv", "A=1")
    assert table(space) == "A=2"


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_a_mended_file_keeps_its_place(space, mode):
    define(space, mode).land("rates_01.csv", text("A=n/a"))
    send(space, "rates_02.csv", "A=2", expect=1)
    define(space, mode, LENIENT).run()
    assert table(space) == "A=2"


@pytest.mark.parametrize(("mode", "rows"), [("replace", "A=2"), ("merge", "A=2 B=1")])
def test_a_late_file_overwrites_no_newer_value(space, mode, rows):
    send(define(space, mode), "c_2031-03-02.csv", "A=2")
    send(space, "c_2031-03-01.csv", "A=1 B=1")
    assert table(space) == rows


def test_keys_that_a_later_version_leaves_out_get_their_former_values(space):
    send(define(space, "merge"), "c_2031-03-01.csv", "A=1")
    send(space, "c_2031-03-02.csv", "A=2 B=2 C=2")
    send(space, "c_2031-03-02_v2.csv", "C=3")
    assert table(space) == "A=1 C=3"
    assert "earlier version" in send(space, "c_2031-03-02_v1.csv", "C=4")
    assert table(space) == "A=1 C=3"


def test_one_name_settles_the_order_of_day_and_month_for_the_others(space):
    define(space, "replace").land("c_31032031.csv", text("A=3"))
    send(space, "c_01042031.csv", "A=4")
    assert table(space) == "A=4"


@pytest.mark.parametrize("settled_by", ["name", "rule"])
def test_a_file_is_held_while_the_order_of_day_and_month_decides_its_place(space, settled_by):
    send(define(space, "replace"), "c_01042031.csv", "A=4")
    assert "the day or the month first" in send(space, "c_02032031.csv", "A=3", expect=1)
    if settled_by == "name":
        send(space, "c_13012031.csv", "A=1")
    else:
        define(space, "replace", period={"regex": r"_(\d{8})", "format": "%d%m%Y"}).run()
    assert table(space) == "A=4"


def test_an_open_date_holds_nothing_up_in_an_append_table(space):
    send(define(space), "c_01042031.csv", "A=4")
    send(space, "c_02032031.csv", "B=3")
    assert table(space) == "A=4 B=3"


def test_sequence_numbers_are_in_the_order_of_numbers(space):
    define(space, "replace", period={"regex": r"batch_(\d+)", "type": "integer"})
    send(space, "batch_10.csv", "A=10")
    send(space, "batch_9.csv", "A=9")
    assert "finds no period" in send(space, "extra.csv", "A=0", expect=1)
    assert table(space) == "A=10"


def test_a_column_can_give_the_period(space):
    define(space, "replace", COLUMNS | {"day": "date"}, period={"column": "day"})
    for name, amount, day in (("x.csv", 2, "02"), ("y.csv", 1, "01")):
        space.land(name, f"id,amount,day\nA,{amount},2031-03-{day}\n")
        assert space.run()["committed"][0]["period"] == f"2031-03-{day}"
    assert table(space) == "A=2"


def test_with_the_day_of_arrival_as_period_a_second_file_that_day_is_a_version(space):
    send(define(space, period="arrival"), "tx.csv", "A=1")
    assert "another version" in send(space, "tx.csv", "B=2", expect=1)


@pytest.mark.parametrize("mode", ["replace", "merge"])
def test_tables_follow_a_new_rule_for_periods(space, mode):
    send(define(space, mode, period="none"), "c_2031-03-02.csv", "A=2")
    send(space, "c_2031-03-01.csv", "A=1")
    assert table(space) == "A=1"
    define(space, mode).run()
    assert table(space) == "A=2"


# The same bytes for another day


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


# The same rows again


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


# Versions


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


# Failures and stalls


def test_the_next_days_file_does_not_clear_a_failure(space):
    send(define(space), "tx.csv", "M1=n/a M2=2", expect=1)
    send(space, "tx.csv", "T1=3 T2=4", expect=1)
    assert table(space) == "T1=3 T2=4"
    define(space, columns=LENIENT).run()
    assert table(space) == "M1=None M2=2 T1=3 T2=4"


@pytest.mark.parametrize(
    ("failed", "name", "rows"),
    [
        ("tx.csv", "tx.csv", "M1=1 M2=2 M3=3"),
        ("p_2031-03-01.csv", "p_2031-03-01_fixed.csv", "M1=1"),
        ("p_2031-03-01.csv", "p_2031-03-01_v2.csv", "N=1"),
    ],
)
def test_a_corrected_file_clears_its_failure(space, failed, name, rows):
    send(define(space), failed, "M1=1x M2=2 M3=3", expect=1)
    send(space, name, rows)
    assert table(space) == rows


@pytest.mark.parametrize(("name", "rows"), [("01_refunds", "R=1"), ("01", ""), ("01_v2", ""), ("01", "Z=9")])
def test_an_unrelated_an_empty_or_another_days_file_clears_no_failure(space, name, rows):
    send(define(space), "p_2031-02-28.csv", "Z=9")
    send(space, "p_2031-03-01.csv", "A=1x B=2", expect=1)
    send(space, f"p_2031-03-{name}.csv", rows, expect=1)
    assert [each["state"] for each in space.json("status")["unresolved"]] == ["failed"]


def test_a_version_that_goes_back_to_the_delivered_rows_clears_the_one_between(space):
    send(define(space), "p_2031-03-01_v1.csv", "A=1")
    send(space, "p_2031-03-01_v2.csv", "A=1x", expect=1)
    send(space, "p_2031-03-01_v3.csv", "A=1")


@pytest.mark.parametrize(("answer", "left"), [("addition", ["p_2031-03-01 (1).csv"]), ("correction", [])])
def test_a_held_file_gives_way_only_to_a_later_correction(space, answer, left):
    send(define(space), "p_2031-03-01.csv", "A=1")
    for number, rows in enumerate(("B=2", "C=3", ""), 1):
        send(space, f"p_2031-03-01 ({number}).csv", rows, expect=1)
    space.filedge("resolve", "p_2031-03-01 (2).csv", "--as", answer, *WHY, expect=0)
    assert [each["name"] for each in space.json("status")["unresolved"]] == left


def test_an_upload_that_has_just_stalled_delivers_no_torn_row(space):
    send(define(space), "a.csv", "A=1")
    path = space.land("b.csv", "id,amount\nB,12")
    os.utime(path, (path.stat().st_mtime + 3300,) * 2)  # five minutes ago
    assert (space.run()["still_changing"], table(space)) == (["b.csv"], "A=1")
    send(space, "b.csv", "B=1234.50")
    assert table(space) == "A=1 B=1234.50"


def test_the_whole_of_a_stalled_upload_puts_back_the_key_that_its_torn_row_overwrote(space):
    define(space, "merge")
    for name, rows in (("a.csv", "1,A1\n"), ("b.csv", "2,B7\n900,A1"), ("b.csv", "2,B7\n900,A12\n")):
        space.land(name, f"amount,id\n{rows}")
        space.run()
    assert table(space) == "A12=900 A1=1 B7=2"


# Corrections


def test_a_merged_file_can_be_undone_and_reloaded(space):
    for name, rows in (("a.csv", "A=1 B=1"), ("b.csv", "A=2 B=2 C=2"), ("c.csv", "B=3")):
        space.land(name, text(rows))
    define(space, "merge").run()
    space.filedge("undo", "b.csv", *WHY, "--yes", expect=0)
    assert table(space) == "A=1 B=3"
    space.filedge("reload", "b.csv", *WHY, expect=0)
    assert table(space) == "A=2 B=3 C=2"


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


# Merges whose originals are gone


def lose_originals(space):
    for path in (*space.root.glob("landing/*"), *space.root.glob("state/t/archive/packs/*")):
        path.write_bytes(path.read_bytes()[:-2] + b"9\n") if "packs" in path.parts else path.unlink()


def test_a_version_that_leaves_keys_out_is_held_if_their_former_values_cannot_be_known(space):
    send(define(space, "merge"), "p_2031-03-01.csv", "A=1")
    lose_originals(space)
    send(space, "p_2031-03-02.csv", "A=2 B=2")
    send(space, "p_2031-03-02_v2.csv", "A=3 B=3")
    assert "p_2031-03-01.csv would have to be merged again" in send(space, "p_2031-03-02_v3.csv", "B=4", expect=1)
    assert table(space) == "A=3 B=3"
    resolve(space, "p_2031-03-02_v3.csv", "addition")
    assert table(space) == "A=3 B=4"


def test_a_late_file_is_held_until_the_later_ones_are_put_back(space):
    send(define(space, "merge"), "p_2031-03-03.csv", "A=3")
    lose_originals(space)
    assert "is held" in send(space, "p_2031-03-02.csv", "A=2 B=2", expect=1)
    space.land("p_2031-03-03.csv", text("A=3"))
    space.filedge("requeue", "p_2031-03-02.csv", *WHY, expect=0)
    space.run()
    assert table(space) == "A=3 B=2"


def test_verify_objects_until_a_merge_that_was_given_up_is_put_in_order(space):
    for day, rows in enumerate(("A=1", "A=2", "B=1"), 1):
        send(define(space, "merge"), f"p_2031-03-0{day}.csv", rows)
    space.alter("sqlite", "CREATE UNIQUE INDEX one_amount ON t (amount)")
    space.filedge("undo", "p_2031-03-02.csv", *WHY, "--yes", expect=1)
    space.filedge("requeue", "p_2031-03-03.csv", "--dismiss", *WHY, expect=0)
    space.run()
    assert "has not been merged again" in space.filedge("verify", expect=1).output
    space.alter("sqlite", "DROP INDEX one_amount")
    space.filedge("reload", "--missing", *WHY, expect=0)
    assert table(space) == "A=1 B=1"


def test_a_replayed_row_keeps_its_files_place_among_equal_sequences(space):
    steps = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}}
    space.define(COLUMNS | {"n": "integer"}, steps, to={"sqlite": MODES["merge"] | {"sequence_by": "n"}})
    for day, rows in enumerate(("A,1,1\nB,1,x\n", "B,2,1\n"), 1):
        space.land(f"p_2031-03-0{day}.csv", f"id,amount,n\n{rows}")
    space.run()
    sheet = space.land("fixes.csv", f"_dead_letter,id,amount,n\n{space.dead_letters()[0]['id']},B,1,1\n", folder=".")
    space.filedge("dead-letters", "replay", sheet, *WHY, expect=0)
    assert table(space) == "A=1 B=2"
    space.filedge("undo", "p_2031-03-02.csv", *WHY, "--yes", expect=0)
    assert table(space) == "A=1 B=1"
