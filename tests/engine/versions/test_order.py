"""A `replace` or `merge` table equals the deliveries in the order of their periods."""

import pytest

from tests.engine.versions.feed import COLUMNS, LENIENT, MODES, WHY, define, resolve, send, table, text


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


def test_a_late_v2_does_not_beat_a_v3_that_was_a_duplicate(space):
    define(space, "merge")
    for name, rows in (("01", "A=1"), ("01_v3", "A=1"), ("01_v2", "A=2")):
        send(space, f"p_2031-03-{name}.csv", rows)
    assert table(space) == "A=1"


@pytest.mark.parametrize(("addition", "code"), [("v2", 0), ("corrected", 1)])
def test_saving_the_first_version_again_does_not_revert_its_correction(space, addition, code):
    send(define(space, "merge"), "p_2031-03-01.csv", "A=1")
    send(space, f"p_2031-03-01_{addition}.csv", "A=2")
    send(space, "p_2031-03-01.csv", "A=1.0", expect=code)
    assert table(space) == "A=2"
    send(space, "p_2031-03-01.csv", "A=3")
    assert table(space) == "A=3"


def test_a_new_rule_for_periods_loads_the_copies_that_are_later_deliveries(space):
    define(space, "merge")
    for number, rate in enumerate("121", 1):
        send(space, f"r_000{number}.csv", f"A={rate}")
    assert table(space) == "A=2"
    define(space, "merge", period={"regex": r"r_(\d+)", "type": "integer"}).run()
    assert table(space) == "A=1"


def test_a_copy_of_a_superseded_version_stays_out_until_it_is_called_a_correction(space):
    send(define(space, "merge"), "p_2031-03-01.csv", "A=1")
    send(space, "p_2031-03-01_corrected.csv", "A=2")
    assert "--as correction" in send(space, "p_2031-03-01 (1).csv", "A=1")
    resolve(space, "p_2031-03-01 (1).csv", "correction")
    assert table(space) == "A=1"
