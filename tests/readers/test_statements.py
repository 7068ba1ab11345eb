"""A statement's units and balances are no rows, in authoring and in the run alike."""

import io

import openpyxl
import pytest

HEADER, ROWS = "Datum;Text;Betrag;Währung\n", "13.03.2031;Miete;-1.250,00;EUR\n14.03.2031;Lohn;2.089,90;EUR\n"
DELIVERED = [["2031-03-13", "Miete", "-1250.00", "EUR"], ["2031-03-14", "Lohn", "2089.90", "EUR"]]


def as_workbook(text):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for line in text.splitlines():
        book.active.append(line.split(";"))
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Endsaldo;;10.824,40;EUR\n"),
        ("", "Kontostand am 15.03.2031;;55,00;\n"),
        ("Anfangssaldo;;10.000,00;EUR\n", "Solde final;;10.839,90;€\n"),
        (";Opening balance;10.000,00;\n", ";Closing balance;10.839,90;\n"),
        ("TT.MM.JJJJ;;EUR;\n", ""),
        ("-;-;(in EUR);-\n\nAlter Saldo;;1,00;EUR\n", ""),
    ],
)
def test_units_and_balances_are_set_aside(space, extension, above, below):
    saved = as_workbook if extension == "xlsx" else str
    sample = space.land(f"t.{extension}", saved(HEADER + above + ROWS + below), ".")
    space.filedge("author", sample, "--yes", "--exporter", "parquet", expect=0)
    [load] = space.run(sample)["committed"]
    assert space.rows() == DELIVERED
    assert load["lines_set_aside"] == len([line for line in (above + below).splitlines() if line])


@pytest.mark.parametrize(
    "rows",
    [
        ["Opening balance,20310313,", "Rent,20310314,5"],
        ["Final balance for invoice 12,,300", "Cash,x,7"],
        ["(blank),[deleted],", "1001,5,6"],
        ["2031-03-13,Opening balance,100", "2031-03-14,Rent,50"],
        ["EUR,(none),%", "USD,x,y"],
        ["Final balance payment,100,", "Rent,50,x", "New Balance,12,"],
        ["TBD,,", "12,x,y"],
    ],
)
def test_a_first_row_that_is_like_the_others_stays(space, rows):
    space.define(dict.fromkeys("abc", "string"))
    assert space.load("\n".join(["a,b,c", *rows])) == [[cell or None for cell in row.split(",")] for row in rows]


def test_balances_are_rows_if_the_pipeline_says_so(space):
    space.define(dict.fromkeys("abc", "string"), source={"detect_totals": False})
    assert len(space.load("a,b,c\nOpening balance,,1\nRent,x,5\nClosing balance,,6\n")) == 3


def test_a_short_samples_units_are_not_taken_for_its_header(space):
    sample = space.land("t.csv", "id,day,amount\n,DD.MM.YYYY,EUR\na,13.03.2031,1.50\nb,14.03.2031,2.50\n", ".")
    space.filedge("author", sample, "--yes", "--exporter", "parquet", expect=0)
    space.run(sample)
    assert list(space.records()[0])[:3] == ["id", "day", "amount"]
