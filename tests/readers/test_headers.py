"""Headers of two rows, and headers that come again."""

import pytest

from tests.authoring.test_inference import author, types
from tests.readers.test_excel import workbook

ROWS = "A,10.00,1.25,20.00,2.25\nB,11.00,1.50,21.00,2.50\n"
NAMES = ["ref", "card_gross", "card_fee", "wire_gross", "wire_fee"]


@pytest.mark.parametrize("times", [1, 5])
@pytest.mark.parametrize("title", ["", "Settlement report,,,,\n"])
@pytest.mark.parametrize(
    "header",
    [
        "Ref,Card,Card,Wire,Wire\n,Gross,Fee,Gross,Fee\n",
        "Ref,Card,,Wire,\n,Gross,Fee,Gross,Fee\n",
        ",Card,,Wire,\nRef,Gross,Fee,Gross,Fee\n",
    ],
)
def test_names_come_from_both_rows_and_bind_by_them(space, title, header, times):
    assert list(types(author(space, title + header + ROWS * times))) == NAMES
    swapped = header.replace("Card", "x").replace("Wire", "Card").replace("x", "Wire")
    assert space.load(swapped + "C,4.00,3.00,2.00,1.00\n")[-1] == ["C", "2.00", "1.00", "4.00", "3.00"]
    assert len(space.rows()) == 2 * times + 1


@pytest.mark.parametrize("title", ["Account,Main,,,\n", "Report,,,,\n", ",,Report,,\n", ",Account:,Main,,\n"])
def test_a_title_names_no_columns(space, title):
    assert list(types(author(space, title + "Ref,a,b,c,d\n" + ROWS))) == ["ref", "a", "b", "c", "d"]


def test_a_first_row_of_null_words_is_a_row(space):
    author(space, "Ref,a,b,c,d\nZ,n/a,null,n/a,-\n" + ROWS * 3)
    assert len(space.rows()) == 7


def test_optional_columns_are_found_in_the_second_row(space):
    space.define({"ref": "string", "card_fee": {"type": "decimal", "optional": True}})
    assert space.load("Ref,Card,\n,Gross,Fee\nA,1,2\n") == [["A", "2.00"]]


def test_a_workbook_has_such_headers_too(space):
    rows = [["Ref", "Card", None, "Wire"], [None, "Gross", "Fee", "Gross", "Fee"], ["A", 1, 2, 3, 4], ["B", 5, 6, 7, 8]]
    assert list(types(author(space, workbook(S=rows), "t.xlsx"))) == NAMES
    assert space.lines() == [3, 4]


def test_a_header_that_comes_again_in_another_order_fails_the_file(space):
    said = space.define({"a": "string", "b": "string"}).refusal("a,b\n1,2\nb,a\n3,4\n")
    assert "in.csv:3: the header comes again, with its columns in another order" in said
