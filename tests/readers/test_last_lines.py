"""A last line is set aside only if it cannot be a row, and does not say that the file is incomplete."""

import pytest

from tests.authoring.test_inference import author

COLUMNS = {"shop": "string", "ref": "string", "amount": "decimal"}
BODY = "shop,ref,amount\nAcme,R1,1.00\nBeta,R2,2.00\n"


@pytest.mark.parametrize(
    "line",
    [
        "Sales, transfers, and fees, if any, are shown before the split.\n",
        "Sales, transfers, and fees are shown before the split.\n",
        "Deposits before July 15, 2022 are shown, up to 1,000 shares, as they were, before the split.",
        "Amounts are shown before tax.,,\n",
        "Errors and omissions excepted\n",
        "Sauf erreur ou omission\n",
        "Please report any error within 30 days.\n",
        "本报表仅供参考请以银行记录为准\n",
        "Generated on 5 March 2031 at 10:15 by user A17\n",
        "Printed: 2031-03-05 10:15:00\n",
        "Page 1 of 1\n",
        "Seite: 1\n",
        "(2 rows)\n",
        "2 Datensätze\n",
        "Anzahl: 2\n",
    ],
)
def test_a_remark_is_set_aside(space, line):
    author(space, BODY + line)
    assert space.rows() == [["Acme", "R1", "1.00"], ["Beta", "R2", "2.00"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Smith and Daughters;R3;99.00", "1 cell"),
        ("Smith and Daughters; R3; 99,00", "2 cells"),
        ("Smith and Daughters\tR3\t99", "1 cell"),
        ("Smith and Daughters R3 99.00", "1 cell"),
        ("ERROR: export aborted after 2 of 5000 rows", "may be incomplete"),
        ("ERROR: connection closed,,", "may be incomplete"),
        ("Der Export wurde abgebrochen", "may be incomplete"),
        ("Ошибка выгрузки данных", "may be incomplete"),
        ("Se muestran solo los primeros movimientos.", "may be incomplete"),
        ("导出失败", "may be incomplete"),
        ("ORA-01555: snapshot too old", "may be incomplete"),
        ("Imeonyeshwa safu 2 kati ya 5000", "only some of the rows"),
        ("Page 1 of 3", "may be incomplete"),
        ("第1页/共3页", "may be incomplete"),
        ("Some data may have been omitted.", "may be incomplete"),
        ("(3 rows)", "counts 3 rows, and the file has 2"),
        ("Records: 1", "counts 1 rows"),
        ("Idadi ya safu: 500", "counts 500 rows"),
    ],
)
def test_a_line_that_may_be_a_row_or_tells_of_a_cut_fails_the_file(space, line, message):
    said = space.define(COLUMNS).refusal(f"{BODY}{line}\n")
    assert "in.csv:4" in said
    assert message in said


def test_a_line_that_means_no_such_thing_is_declared(space):
    assert len(space.define(COLUMNS, source={"not_data": "account *"}).load(BODY + "\nAccount no. 4711\n")) == 2


def test_a_title_may_tell_of_a_cut_too(space):
    assert "only some of the rows" in space.define(COLUMNS).refusal("Showing 2 of 5000 transactions\n" + BODY)


@pytest.mark.parametrize(
    "lines",
    [
        "Kontostand,2031-03-31,9.95\n",
        "2,records downloaded\n",
        "Legends used in this statement,,,\n1. INFT is an internal transfer,,,\n",
        "*****,*****,*****,*****\nSummary of the month,,,\n9.50,,3.00,12.50\n,,1,1\n",
    ],
)
def test_lines_that_are_unlike_any_row_are_set_aside(space, lines):
    author(space, f"day,memo,amount,left\n2031-03-14,a,1.00,10.50\n2031-03-15,b,2.00,12.50\n{lines}")
    assert [row[0] for row in space.rows()] == ["2031-03-14", "2031-03-15"]


def test_a_malformed_line_can_be_declared_as_not_data(space):
    author(space, BODY + "x,y,z,Checksum 1\n", "t.csv", "--not-data", "checksum *")
    assert len(space.rows()) == 2


@pytest.mark.parametrize("short_rows", [False, True])
@pytest.mark.parametrize(
    "lines", ["2031-03-1x,4.50\n", "Pending,4.50,x\n", "\nNot yet booked here\nPending,4.50,x,y\n"]
)
def test_a_last_row_with_a_figure_and_a_bad_date_is_rejected(space, lines, short_rows):
    space.define({"day": "date", "amount": "decimal"}, source={"short_rows": short_rows})
    assert "in.csv:" in space.refusal(f"day,amount,memo,note\n2031-03-14,1.50,a,b\n2031-03-15,2.50,c,d\n{lines}")
