import pytest

from tests.space import chunks_of

COLUMNS = {
    "ref": {"start": 1, "width": 5},
    "amount": {"start": 6, "width": 7, "type": "decimal", "implied_decimals": True},
    "name": {"start": 13, "width": 6},
}
TEXT = "007  0000150Zoë   \nB2     -2250Al    \nC3   0000005      \n"
ROWS = [["007", "1.50", "Zoë"], ["B2", "-22.50", "Al"], ["C3", "0.05", None]]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n\r\n"),
        TEXT.rstrip("\n"),
        "".join(line.rstrip() + "\n" for line in TEXT.splitlines()),
        "Payments\nRef   AmountName\n------------------\n" + TEXT + "\nEnd of report\n",
        TEXT.encode("cp1252"),
    ],
)
def test_cells_are_cut_by_character(space, text):
    assert space.define(COLUMNS, format="fixed_width").load(text) == ROWS


def test_lines_are_counted_across_chunks(space):
    with chunks_of(50):
        assert space.define(COLUMNS, format="fixed_width").load(TEXT.replace("\n", "\r\n") * 9) == ROWS * 9
    assert space.lines() == list(range(1, 28))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("D4   00001\n", "ends in the middle"),
        ("D4   0000100Be", "ends in the middle"),
        ("D4    0000100Bernie\n", "longer than the others"),
        ("TOTAL   -2095\n", "totals line"),
    ],
)
def test_a_torn_or_shifted_line_is_never_a_row(space, line, message):
    said = space.define(COLUMNS, format="fixed_width").refusal(TEXT + line)
    assert "in.csv:4:" in said
    assert message in said


def test_header_detail_and_trailer(space):
    def kind(code):
        return {"start": 1, "width": 1, "equals": code}

    totals = {"match": kind("T"), "count": {"start": 2, "width": 3}, "sums": {"amount": {"start": 5, "width": 8}}}
    amount = {"start": 2, "width": 6, "type": "decimal", "implied_decimals": True}
    items = {
        "head": {"match": kind("H"), "columns": {"day": {"start": 2, "width": 8, "type": "date"}}},
        "pay": {"match": kind("D"), "totals": totals, "columns": {"amount": amount}},
    }
    space.define(items=items, format="fixed_width")
    text = "H20310305\nD000150\nD000225\nT00200000375\n"
    assert 'it counts "002" rows, and the file has 1' in space.refusal(text.replace("D000150\n", ""))
    space.run(space.land("in.csv", text))
    assert (space.rows(item="head"), space.rows(item="pay")) == ([["2031-03-05"]], [["1.50"], ["2.25"]])


def test_every_column_needs_its_position(space):
    assert (
        "needs its start and width"
        in space.define({"a": "string"}, format="fixed_width").filedge("plan", expect=2).output
    )
