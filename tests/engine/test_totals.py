import pytest

from tests.space import chunks_of

COLUMNS = {"ref": "string", "qty": "integer", "amount": "decimal"}
BODY = "ref,qty,amount\n" + "A,1,0.10\n" * 30
TOTALS = {"label": "Total", "count": "qty", "sums": ["amount"]}


@pytest.mark.parametrize("chunk", [64, 1 << 20])
@pytest.mark.parametrize(
    ("totals", "footer"),
    [
        (TOTALS, "TOTAL:,30,3.00\n"),
        (TOTALS, '\nTotal (30 rows),30,"$3"\nEnd of report\n'),
        ({"label": "", "sums": ["qty", "amount"]}, ",30,3.00\n"),
        ({"label": "Records:", "count": 1}, "Records: 30\n"),
    ],
)
def test_totals_that_match_are_set_aside(space, totals, footer, chunk):
    with chunks_of(chunk):
        assert len(space.define(COLUMNS, item={"totals": totals}).load(BODY + footer)) == 30


@pytest.mark.parametrize(
    ("footer", "message"),
    [
        (
            "Total,30,3.01\n",
            'in.csv:32: the totals row does not match: it gives amount as "3.01", and the rows add up to 3.00',
        ),
        ("Total,31,3.00\n", 'it counts "31" rows, and the file has 30'),
        ("Total,30,\n", 'it gives amount as ""'),
        ("", "it has no totals row"),
        ("Total,30,3.00\nTotal,30,3.00\n", "a second totals row"),
    ],
)
def test_totals_that_do_not_match_stop_the_commit(space, footer, message):
    with chunks_of(64):
        assert message in space.define(COLUMNS, item={"totals": TOTALS}).refusal(BODY + footer)


def test_totals_are_of_the_rows_read_not_of_those_delivered(space):
    space.define(COLUMNS, {"dedupe.t": {}}, item={"totals": TOTALS})
    assert space.load(BODY + "Total,30,3.00\n") == [["A", "1", "0.10"]]


def test_a_bare_totals_row_is_caught_at_the_end_of_a_long_file(space):
    with chunks_of(64):
        assert "in.csv:32: this row lacks the ref" in space.define(COLUMNS).refusal(BODY + ",,3.00\n")
