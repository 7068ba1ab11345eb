"""Merged cells, hidden rows, and formulas that were never calculated."""

import pytest

from filedge.errors import DataError
from tests.workbooks import KINDS, by_openpyxl, by_xlsxwriter, edited, opened, record, xlsb


@pytest.mark.parametrize("write", KINDS)
def test_a_merged_cell_stands_for_each_of_its_rows(write):
    rows = [["id", "amount", None], [None, "net", "tax"], ["I-1", 1, 2], [None, 3, 4], ["I-2", 5, 6]]
    book = opened(write(rows, merges=[(0, 1, 0, 0), (0, 0, 1, 2), (2, 3, 0, 0)]))
    assert book.cells("S") == [["id", "amount", ""], ["id", "net", "tax"], ["I-1", 1, 2], ["I-1", 3, 4], ["I-2", 5, 6]]
    assert book.merged("S") == {0: [range(1, 3)]}


def test_a_record_that_is_merged_throughout_is_one_row(space):
    content = by_openpyxl([["k", "n"], ["A", 1], [], ["B", 2]], merges=[(1, 2, 0, 0), (1, 2, 1, 1)])
    assert space.define({"k": "string", "n": "integer"}, format="excel").load(content) == [["A", "1"], ["B", "2"]]


def test_a_merge_to_the_end_of_the_sheet_adds_nothing():
    content = by_openpyxl([[1, "a", None], [2], [3]], merges=[(0, 1, 1, 2)])
    book = opened(edited(content, lambda xml: xml.replace(b"B1:C2", b"B1:XFD1048576")))
    assert book.cells("S") == [[1, "a"], [2, "a"], [3, "a"]]


@pytest.mark.parametrize("write", KINDS)
def test_hidden_rows_are_delivered_and_reported(space, write):
    content = write([["n"], *([n] for n in range(9))], hidden=[2, 6, 7, 8, 20])
    said = space.define({"n": "integer"}, format="excel").filedge("run", space.land("a.xls", content), expect=0).output
    assert "hidden rows were read too: 3, 7-9" in " ".join(said.split())
    assert (len(space.rows()), opened(content).hidden_rows("S")) == (9, [3, 7, 8, 9])


def test_the_note_on_hidden_rows_names_sheets_and_is_short():
    content = by_xlsxwriter([[n] for n in range(999)], hidden=range(0, 999, 2), then=lambda b, _: b.add_worksheet("T"))
    note = opened(content).hidden_rows_note(["S", "T"])["hidden_rows"]
    assert note.startswith('"S" 1, 3, 5') and note.endswith(", …") and len(note) < 100


def with_formulas(*values, mode="auto"):
    def add(book, sheet):
        book.set_calc_mode(mode)
        for row, value in enumerate(values, 1):
            sheet.write_formula(row, 1, "=A2*2", None, *value)

    return by_xlsxwriter([["k", "n"], *([0] for _ in values)], then=add)


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        (with_formulas([]), "B2"),
        (with_formulas([], mode="manual"), "B2"),
        (with_formulas([6], []), "B3"),
        (by_xlsxwriter([["k", "n"], [1, "{=A2*2}"]]), "B2"),
        (edited(with_formulas([6]), lambda xml: xml.replace(b"<f>A2*2</f><v>6</v>", b'<f t="shared" si="0"/>')), "B2"),
    ],
    ids=["plain", "manual", "beside a saved one", "array", "shared"],
)
def test_a_formula_that_was_never_calculated_is_refused(space, content, cell):
    said = space.define({"k": "integer", "n": "integer"}, format="excel").refusal(content)
    assert f'the formula in {cell} of "S" has no saved value' in said


def test_a_formula_with_a_value_loads(space):
    space.define({"k": "integer", "n": "string"}, format="excel")
    assert space.load(with_formulas([6], [0.0], [False], ["0"])) == [["0", "6"], ["0", "0"], ["0", "FALSE"], ["0", "0"]]


def test_a_calculated_zero_loads(space):
    saved = edited(with_formulas([]), lambda xml: xml.replace(b' fullCalcOnLoad="1"', b""), "xl/workbook.xml")
    assert space.define({"k": "integer", "n": "integer"}, format="excel").load(saved) == [["0", "0"]]


def test_a_zero_in_an_xlsb_that_asks_to_be_calculated():
    formula = record(9, bytes(26)) + record(146)
    content = edited(xlsb([[None, 1]]), lambda part: part.replace(record(146), formula), "xl/worksheets/sheet1.bin")
    opened(content).refuse_unsaved_formulas("S")
    flags = record(157, bytes(26)), record(157, bytes(24), b"\1\0")
    with pytest.raises(DataError, match="the formula in A1"):
        opened(edited(content, lambda part: part.replace(*flags), "xl/workbook.bin")).refuse_unsaved_formulas("S")
