"""Authoring with no screen never writes a pipeline that cannot load its sample."""

import pytest

from tests.authoring.test_inference import author
from tests.space import chunks_of

BROKEN = "id,memo,amount\nA,x,1.50\nB,y,2.50\nC,one,two,3.50\nD,z,4.50\n"


def test_a_sample_that_would_fail_writes_nothing_unless_its_rows_may_be_dead_letters(space):
    said = author(space, BROKEN, expect=1)
    assert "t.csv:4: this row has 4 cells" in said
    assert [path.name for path in space.root.iterdir()] == ["t.csv"]
    author(space, BROKEN, "t.csv", "--dead-letters")
    assert (len(space.rows()), len(space.dead_letters())) == (3, 1)


def test_all_of_a_long_sample_is_tried(space):
    with chunks_of(1000):
        assert "t.csv:702" in author(space, "k,v\n" + "a,1\n" * 700 + "a,1,2\n" + "a,1\n" * 5000, expect=1)


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("a.xml", '<?xml version="1.0"?>\n<Document>\n<Amt>1.50</Amt>\n</Document>\n', "XML"),
        ("a.csv", "<orders>\n<order id='1'/>\n</orders>\n", "XML"),
        ("a.csv.asc", "-----BEGIN PGP MESSAGE-----\n\nhQEMA\n-----END PGP MESSAGE-----\n", "PGP"),
        ("a.csv.gpg", bytes(range(133, 256)) + bytes(range(133)), "binary"),
        ("a.sta", ":20:REF\n:25:123/456\n:60F:C310314EUR1,00\n:62F:C310314EUR1,00\n", "MT940"),
        ("a.txt", "Dear partner.\nThe file will follow on Monday\nRegards\n", "running text"),
    ],
)
def test_a_sample_that_is_no_table_is_named(space, name, content, what):
    assert what in author(space, content, name, expect=1)


def test_names_in_angle_brackets_are_a_header(space):
    author(space, "<TICKER>,<CLOSE>\nAB,1.50\n")
    assert space.rows() == [["AB", "1.50"]]


def test_text_that_is_named_xls_is_delimited(space):
    author(space, "id\tamount\nA\t1.50\n", "t.xls")
    assert space.rows() == [["A", "1.50"]]


@pytest.mark.parametrize("last", ["Total,,10.00", "Total records: 4"])
def test_a_sample_whose_own_totals_are_wrong_writes_nothing(space, last):
    assert "does not match" in author(space, f"id,name,amount\nA1,x,2.00\nA2,y,3.00\n{last}\n", expect=1)
