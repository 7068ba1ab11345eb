"""What clears a failed or a held file, and what comes of an upload that stalls."""

import os

import pytest

from tests.engine.versions.feed import LENIENT, WHY, define, send, table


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
