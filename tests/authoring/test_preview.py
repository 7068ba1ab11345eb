"""The preview in `filedge author` says of a sample what `validate` says of it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import filedge
from filedge.authoring.new_draft import open_draft
from filedge.authoring.preview import Previewer
from tests.readers.test_excel import workbook
from tests.space import chunks_of, fresh_space

MERGE = {"sqlite": {"mode": "merge", "keys": ["k"]}}
FAILING = {
    "two currencies": ({"n": "decimal"}, "n\n$1.50\n€2.50\n", {}, "two currency signs"),
    "an empty merge key": ({"k": "string", "v": "string"}, "k,v\na,1\n,2\n", {"to": MERGE}, "k is empty"),
    "an open date": ({"day": "date"}, "day\n01/02/2031\n", {}, '"01/02/2031" can be'),
    "a missing column": ({"k": "string", "v": "string"}, "k\na\n", {}, 'the header lacks "v"'),
    "a new column": ({"k": "string"}, "k,v\na,b\n", {"source": {"on_new_columns": "fail"}}, "new columns"),
    "no rows to replace": ({"k": "string"}, "k\n", {"to": {"sqlite": {"mode": "replace"}}}, "would empty"),
    "another name": ({"k": "string", "d": {"from": "file_name", "regex": "\\d+"}}, "k\na\n", {}, "does not match"),
    "a bad value": ({"k": "integer"}, "k\nx\n", {}, '"x" is not a whole number'),
    "a missing key": ({"k": "string"}, '{"j": 1}\n', {"format": "ndjson"}, "no record has"),
}


def both(space, columns, content, name="s.csv", **options):
    space.define(columns, authoring={"sample": name}, **options)
    path = space.land(name, content, ".")
    return Previewer().preview(open_draft(space.root, "t")), filedge.validate(filedge.load(workspace=space.root), path)


@pytest.mark.parametrize(("columns", "text", "options", "cause"), FAILING.values(), ids=FAILING)
def test_a_sample_that_validate_fails_gets_no_tick(space, columns, text, options, cause):
    preview, validation = both(space, columns, text, **options)
    said, passes = preview.verdict()
    assert (passes, validation.loads, cause in said) == (False, False, True), said
    assert validation.errors[0].cause in said


def test_an_open_date_is_marked_at_its_column(space):
    preview, _ = both(space, {"a": "date", "b": "date"}, "a,b\n2031-01-02,01/02/2031\n")
    assert (preview.profile(("t", "a")).doubt, preview.profile(("t", "b")).doubt.value) == (None, "01/02/2031")


def test_the_other_columns_still_show_when_one_is_missing(space):
    preview, _ = both(space, {"k": "string", "v": "string"}, "k\na\n")
    assert preview.parsed("t").rows == [(2, ("a", None))]


def test_a_script_that_has_not_run_hides_no_rejected_row(space):
    steps = {"validate.t": {}, "python.t": {"requires": "validate.t", "script": "def transform(t):\n    return t\n"}}
    preview, _ = both(space, {"k": "integer"}, "k\nx\n", steps=steps)
    assert (preview.held_back, preview.verdict()[0]) == (
        ["python.t"],
        'A run would fail this sample. s.csv:2: k: "x" is not a whole number.',
    )


def test_a_reader_that_goes_by_the_types_is_given_them(space):
    preview, _ = both(space, {"f": "float"}, workbook(Sheet=[["f"], [0.1 + 0.7]]), "s.xlsx", format="excel")
    delivered = filedge.preview(filedge.load(), "s.xlsx").items["t"].text
    assert [cells for _, cells in preview.delivered("t").rows] == delivered


CELLS = ["", "1", "1.5", "1,5", "1,234", "$2", "€2", "x", "01/02/2031", "13/02/2031", "2031-02-01", "TOTAL"]


@given(
    st.lists(st.sampled_from(["string", "integer", "decimal", "date"]), min_size=2, max_size=2),
    st.lists(st.tuples(st.sampled_from(CELLS), st.sampled_from(CELLS)), max_size=4),
    st.sampled_from([("parquet",), MERGE]),
    st.booleans(),
)
def test_they_agree_on_any_sample(types, rows, to, recovers):
    steps = {"validate.t": {"recover_on_failure": True, "max_rejected": 1} if recovers else {}}
    with fresh_space() as space:
        text = "k;v\n" + "".join(f"{k};{v}\n" for k, v in rows)
        preview, validation = both(space, dict(zip("kv", types, strict=True)), text, to=to, steps=steps)
    assert preview.verdict()[1] == validation.valid
    assert [str(each) for each in preview.failures] == [each.error for each in validation.errors]


def test_a_sample_that_is_read_in_part_gets_no_tick(space):
    with chunks_of(100):
        preview, validation = both(space, {"k": "integer"}, "k\n" + "1\n" * 999 + "x\n" + "1\n" * 9000)
    said, passes = preview.verdict()
    assert (passes, validation.valid, "`filedge validate` checks the rest" in said) == (False, False, True)
