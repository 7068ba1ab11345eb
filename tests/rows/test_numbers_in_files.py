"""A type never changes what a value means."""

import pytest

import filedge
from tests.authoring.test_inference import author, types
from tests.space import chunks_of

COLUMNS = {"k": "string", "a": {"type": "decimal", "scale": 3}, "b": "decimal"}


def column(*values):
    return "k,v\n" + "".join(f'k{at},"{value}"\n' for at, value in enumerate(values))


@pytest.mark.parametrize("values", ["4.1 4.10 4.2", "0101.21 8471.30 9403.60", "12E3 7311 5400"])
def test_codes_that_look_like_numbers_stay_as_they_are(space, values):
    author(space, column(*values.split()))
    assert [row[1] for row in space.rows()] == values.split()


def test_amounts_may_be_padded_in_any_way(space):
    assert types(author(space, "k,amount\na,4.1\nb,4.10\nc,0012.50\n"))["amount"] == "decimal"


@pytest.mark.parametrize("chunk", [32, 1 << 20])
@pytest.mark.parametrize("proof", ["x,0.125,", "x,,1.50", "x,1234.567,", 'x,"1,234.567",', 'x,,"1,000,000"'])
def test_a_point_before_three_digits_needs_another_value_to_settle_it(space, proof, chunk):
    body = "k,a,b\n" + "x,450,7\n" * 9 + "x,3.000,7\n" + "x,450,7\n" * 9
    with chunks_of(chunk):
        assert 'in.csv:11: a: "3.000" can be 3 or 3000. Set the column\'s decimal_mark' in space.define(
            COLUMNS
        ).refusal(body)
        assert space.load(f"{body}{proof}\n", "b.csv")[9][1] == "3.000"


def test_each_of_many_files_settles_its_own_mark(space):
    space.define(COLUMNS)
    for name, row in {"a": "3.000,1.5", "b": "4.000,1", "c": "5.000,2.5"}.items():
        space.land(f"{name}.csv", f"k,a,b\n{name},{row}\n")
    space.run(expect=1)
    assert [row[0] for row in space.rows()] == ["a", "c"]


def test_a_column_that_switches_its_mark_puts_the_others_in_doubt(space):
    space.define({name: {"type": "decimal", "scale": 3, "decimal_mark": "."} for name in "ab"})
    assert 'a: "1,234" can be 1234 or 1.234' in space.refusal("a;b\n1,234;0,50\n")


def test_semicolons_put_a_declared_point_in_doubt_unless_they_are_declared_too(space):
    columns = {"k": "string", "a": {"type": "decimal", "decimal_mark": "."}}
    assert "can be 1234 or 1.234" in space.define(columns).refusal("k;a\nx;1,234\n")
    assert space.define(columns, source={"separator": ";"}).load("k;a\nx;1,234\n", "b.csv") == [["x", "1234.00"]]


def test_authoring_asks_about_the_point_and_records_one_that_is_proven(space):
    assert "--decimal-mark" in author(space, column("3.000", "450"), expect=2)
    author(space, "k,amount,qty\na,1.50,2\n")
    assert {each.decimal_mark for each in filedge.load().definition.items["t"].columns.values()} == {None, "."}


@pytest.mark.parametrize(
    ("values", "read"),
    [
        (["12.50 CR", "2.25 DR", "1,000.00Cr", "Dr. 4", "0.00"], ["12.50", "-2.25", "1000.00", "-4.00", "0.00"]),
        (["12,50", "500,-", "-1.234,--", "3,20-"], ["12.5000", "500.0000", "-1234.0000", "-3.2000"]),
        (["12.50", "2.25 DR"], ["12.50", "-2.25"]),
        (["12.50", "2.25 CR"], ["12.50", "-2.25"]),
        (["\\1,200", "-\\300", "▲50"], ["1200.00", "-300.00", "-50.00"]),
    ],
)
def test_sides_and_signs(space, values, read):
    author(space, column(*values))
    assert [row[1] for row in space.rows()] == read


def test_credits_beside_unmarked_amounts_need_the_column_to_say_which_are_positive(space):
    assert "Set the column's positive" in space.define({"v": "decimal"}).refusal(column("12.50", "2.25 CR"))
    assert "is not a decimal" in space.refusal(column("-2.25 CR"), "b.csv")


def test_a_third_decimal_place_points_to_the_scale(space):
    said = space.define({"v": "decimal"}).refusal(column("1.50", "1.005"))
    assert "raise the column's scale" in said
    assert "recover_on_failure" not in said
