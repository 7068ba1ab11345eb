"""Delimited text as exporters write it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import filedge
from tests.authoring.test_inference import author
from tests.space import chunks_of, fresh_space

COLUMNS = {"id": "string", "memo": "string", "amount": "decimal"}
DIALECTS = [
    ('id, memo, amount\nA, "one, two", 1.50\nB, "x" , 2.50\n', "one, two", {}),
    ('"id"; "memo"; "amount"\n"A"; "a;b"; 1,50\n"B"; "x"; 2,50\n', "a;b", {}),
    ('id,memo,amount\nA,"a,b"\t,1.50\nB,\t"x",2.50\n', "a,b", {}),
    ('id,memo,amount\nA,"3\\" nail, \\\\",1.50\nB,"x",2.50\n', '3" nail, \\', {"backslash_escapes": True}),
    ("id,memo,amount\nA,a\\,b,1.50\nB,x,2.50\n", "a,b", {"backslash_escapes": True}),
    ("'id','memo','amount'\n'A','it''s, \"so\"',1.50\n'B','x',2.50\n", 'it\'s, "so"', {"quote": "single"}),
    ("id,memo,amount\nA,'a,b',1.50\nB,x,2.50\n", "a,b", {"quote": "single"}),
    ("id,memo,amount\nA,'it\\'s',1.50\nB,'x',2.50\n", "it's", {"quote": "single", "backslash_escapes": True}),
    ('id\tmemo\tamount\nA\t"open\t1.50\nB\tx\t2.50\n', '"open', {"quote": "none"}),
    ('id,memo,amount\nA,"Big" burger,1.50\nB,x,2.50\n', '"Big" burger', {"quote": "none"}),
    ("id~|~memo~|~amount\nA~|~a|b,c~|~1.50\nB~|~x~|~2.50\n", "a|b,c", {"separator": "~|~"}),
    ('id||memo||amount\nA||"a||b"||1.50\nB||x||2.50\n', "a||b", {"separator": "||"}),
    ("id¦memo¦amount\nA¦a¦1.50\nB¦x¦2.50\n", "a", {"separator": "¦"}),
    ("Fees\n\nid~|~memo~|~amount\nA~|~a~|~1.50\nB~|~x~|~2.50\nEnd of report\n", "a", {"separator": "~|~"}),
    ('id,memo,amount\nA,="007",1.50\nB,x,2.50\n', "007", {}),
    ('id;memo;amount\n="A";="007";1,50\n="B";="x";2,50\n', "007", {}),
    # These are standard.
    ("id,memo,amount\n--,----,------\nA,a,1.50\nB,x,2.50\n(2 rows affected)\n", "a", {}),
    ('id,memo,amount\nA,"C:\\dir\\",1.50\nB,x,2.50\n', "C:\\dir\\", {}),
    ("id,memo,amount\nA,'quoted',1.50\nB,x,2.50\n", "'quoted'", {}),
    ("id,memo,amount\nA,'90s,1.50\nB,x,2.50\n", "'90s", {}),
    ('id,memo,amount\nA,2"x4" or 9",1.50\nB,x,2.50\n', '2"x4" or 9"', {}),
]


@pytest.mark.parametrize(("content", "memo", "options"), DIALECTS)
def test_a_dialect_is_found_for_each_file(space, content, memo, options):
    assert space.define(COLUMNS).load(content) == [["A", memo, "1.50"], ["B", "x", "2.50"]]


@pytest.mark.parametrize(("content", "memo", "options"), DIALECTS)
def test_authoring_records_the_dialect(space, content, memo, options):
    author(space, content)
    source = filedge.load().definition.source.model_dump(exclude_defaults=True, exclude={"format", "pattern"})
    assert (space.rows()[0], source) == (["A", memo, "1.50"], options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,memo,amount\nA,x,1\nB"x, y",2\n', "in.csv:3: a quoted cell starts in the middle of another"),
        ('id\tmemo\tamount\nA\t"x"\t1\nB\t"open\t2\n', "never closed"),
        ('id, memo, amount\nA, "x", 1\nB, "open, 2\n', "in.csv:3"),
        ('id,memo,amount\nA,"Big,1\nB,Tea,2\nC,TV 32",3\n', "in.csv:2: a quoted cell runs on over lines"),
        ("id,memo,amount\nA,C:\\data\\,more,1\nB,x,2\n", "in.csv:2: this row has 4 cells"),
        ("id,memo,amount\nA,x,1\nB,y\n", "set source.short_rows"),
    ],
)
def test_a_fault_is_no_dialect(space, content, message):
    assert message in space.define(COLUMNS).refusal(content)


def test_rows_that_leave_off_their_last_cells(space):
    author(space, "id,amount,memo,note,more\nA,1.50\nB,2.50,x\nC,3.50\nEnd of report\n")
    assert space.rows() == [
        [id, n, memo, None, None] for id, n, memo in (("A", "1.50", None), ("B", "2.50", "x"), ("C", "3.50", None))
    ]
    cut = space.land("cut.csv", "id,amount,memo,note,more\nA,1.50\nB,2", ".")
    assert "may be cut short" in space.filedge("validate", cut, expect=1).output


@pytest.mark.parametrize(
    "text", ["day,amount\n2031-03-14,$1.50\n2031-03-15,$2.00\n", "2031-03-14;+1.50\n2031-03-15;+2.00\n"]
)
def test_a_sign_is_no_part_of_the_separator(space, text):
    author(space, text)
    assert space.rows() == [["2031-03-14", "1.50"], ["2031-03-15", "2.00"]]


def test_a_row_that_is_broken_over_two_lines_is_not_two_short_rows(space):
    author(space, "day,amount,memo,ref\n2031-03-14,1.50,Invoice\nthank you,r2\n2031-03-16,3.50,Tea,r3\n", expect=1)


CELL = st.text("ab ,;|~\"'\\\n", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=12),
    st.sampled_from([",", ";", "~|~"]),
    st.sampled_from(["double", "single"]),
    st.booleans(),
    st.sampled_from(["", " "]),
    st.integers(40, 200),
)
def test_any_cell_comes_back_from_its_declared_dialect(rows, separator, quote, escapes, pad, chunk):
    mark = {"double": '"', "single": "'"}[quote]

    def written(cell):
        inside = cell.replace("\\", "\\\\").replace(mark, "\\" + mark) if escapes else cell.replace(mark, mark * 2)
        return pad + mark + inside + mark

    text = "".join(separator.join(map(written, row)) + "\n" for row in [("k", "v"), *rows])
    source = {"separator": separator, "quote": quote, "backslash_escapes": escapes}
    with fresh_space() as space, chunks_of(chunk):
        assert space.define({"k": "string", "v": "string"}, source=source).load(text) == list(map(list, rows))
