"""A column has one spelling in a file, however the file is cut and whatever it is loaded with."""

import pytest

from tests.space import chunks_of

RECOVERING = {"validate.t": {"recover_on_failure": True, "max_rejected": "100%"}}


@pytest.fixture(params=[60, 1 << 20], ids=["in chunks", "whole"], autouse=True)
def chunk(request):
    with chunks_of(request.param):
        yield


def test_a_late_value_settles_the_early_ones(space):
    space.define({"day": "date"})
    report = space.run(space.land("a.csv", "day\n" + "01/02/2031\n" * 40 + "06/25/2031\n"))
    assert space.rows() == [["2031-01-02"]] * 40 + [["2031-06-25"]]
    assert report["committed"][0]["spellings"] == {"t.day": "%m/%d/%Y"}


def test_an_open_question_names_the_key_that_settles_it(space):
    said = space.define({"day": "date"}).refusal("day\n" + "01/02/2031\n" * 40)
    assert '"01/02/2031" can be 1 February or 2 January. Set the column\'s format to "%d/%m/%Y" or "%m/%d/%Y".' in said


def test_halves_in_two_spellings_are_not_both_accepted(space):
    space.define({"day": "date"}, RECOVERING)
    assert space.load("day\n" + "2031-06-25\n" * 40 + "25/06/2031\n" * 40) == [["2031-06-25"]] * 40


def test_a_late_typo_does_not_change_the_mark_of_earlier_values(space):
    space.define({"n": {"type": "decimal", "scale": 3, "decimal_mark": "."}}, RECOVERING)
    assert space.load("n\n" + "1.234\n" * 40 + '"1,5"\n' * 40) == [["1.234"]] * 40


def test_a_semicolon_file_presumes_no_mark(space):
    space.define({"k": "string", "n": {"type": "decimal", "scale": 3}})
    assert '"1,234" can be 1234 or 1.234. Set the column\'s decimal_mark' in space.refusal("k;n\n" + "a;1,234\n" * 40)
    assert "a decimal point and some a decimal comma" in space.refusal("k;n\n" + "a;1.5\n" * 40 + "a;1,5\n")
    assert space.load("k;n\n" + "a;1.234\n" * 40 + "a;1,5\n") == [["a", "1234.000"]] * 40 + [["a", "1.500"]]


def test_a_value_that_no_spelling_reads_is_rejected_alone(space):
    space.define({"k": "string", "n": "decimal"}, RECOVERING)
    assert space.load("k;n\na;oops\n" + "a;1,5\n" * 40) == [["a", "1.50"]] * 40


def test_two_currencies_fail_the_file(space):
    assert "two currency signs, $ and €" in space.define({"n": "decimal"}, RECOVERING).refusal(
        "n\n" + "$1\n" * 40 + "€1\n"
    )


def test_small_files_each_have_their_own_spelling(space):
    space.define({"day": "date", "n": "decimal"}, source={"on_resend": "append"})
    space.land("a.csv", "day;n\n13/02/2031;1,5 €\n01/02/2031;2\n")
    space.land("b.csv", "day,n\n02/13/2031,$1.5\n01/02/2031,2\n")
    space.land("c.csv", "day,n\n01/02/2031,2\n")
    assert [each["name"] for each in space.run(expect=1)["unresolved"]] == ["c.csv"]
    assert space.rows() == [
        ["2031-02-13", "1.50"],
        ["2031-02-01", "2.00"],
        ["2031-02-13", "1.50"],
        ["2031-01-02", "2.00"],
    ]
