"""The Rhai step, against the real `rhai-run`."""

import json
import re
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.space import PROVENANCE, fresh_space
from tests.steps.rhai_run import use_rhai

SAME = "fn transform(row) { row }"
RECOVER = {"recover_on_failure": True, "max_rejected": "100%"}
TYPES = {
    "text": "string",
    "whole": "integer",
    "float": "float",
    "sum": {"type": "decimal", "precision": 38, "scale": 9},
}
SCHEMA = pa.schema({"text": pa.string(), "whole": pa.int64(), "float": pa.float64(), "sum": pa.decimal128(38, 9)})
TEXTS = [
    "".join(map(chr, range(0xA1))),
    "e\u0301 \u00a0\u00ad\u200b\u200d\u2028\u2029\ufeff\uffff \U0001f469\u200d\U0001f467 \U0010ffff",
    "\"'\\",
    r"\u{a0} \\u{a0} \0 \x22 \u0041 \n",
    '`${1 + 1}` /* // #{ "}); exit(); //',
    "null NaN inf",
    "a\r\nb\rc\n",
]


def define(space, columns, script, format="csv", **options):
    use_rhai()
    return space.define(columns, {"rhai.t": {"script": script, **options}}, format=format)


def reasons(space):
    return [(letter["line"], letter["reason"]) for letter in space.dead_letters()]


def delivered(space, rows):
    pq.write_table(pa.table(list(zip(*rows, strict=True)), schema=SCHEMA), content := pa.BufferOutputStream())
    space.run(space.land("a.parquet", content.getvalue().to_pybytes()))
    return repr(space.rows())


row = st.tuples(
    st.text().map("<{}>".format),  # so that no row is blank, and nothing is trimmed
    st.none() | st.integers(-(2**63), 2**63 - 1),
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.none() | st.decimals(-(10**28), 10**28, places=9),
)


@settings(max_examples=max(20, settings().max_examples // 10))
@given(st.lists(row, min_size=1, max_size=40), st.sampled_from([1, 201]))
@example([(f"<{text}>", None, None, None) for text in TEXTS], 1)
@example([(f"<{text}>", 1, None, None) for text in TEXTS], 201)  # many lines are read another way
@example([("a", whole, None, None) for whole in (-(2**63), 2**63 - 1, 2**53 + 1, 0)], 1)
@example([("a", 0, each, None) for each in (3.0, -0.0, 1e15, 1e22, 1e-7, 5e-324, 1.7976931348623157e308, 0.1 + 0.2)], 1)
def test_any_text_or_number_survives_the_trip(rows, copies):
    with fresh_space() as space:
        expected = delivered(space.define(TYPES, format="parquet"), rows * copies)
    with fresh_space() as space:
        assert delivered(define(space, TYPES, SAME, "parquet", changes=list(TYPES)), rows * copies) == expected


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_the_script_sees_the_characters_themselves(space, text):
    script = 'fn transform(r) { r.codes = ""; for c in r.k { r.codes += `${c.to_int()} `; } r.codes.trim(); r }'
    define(space, {"k": "string"}, script, "ndjson", adds={"codes": "string"})
    assert space.load(json.dumps({"k": f"<{text}>"}), "a.ndjson") == [
        [f"<{text}>", " ".join(str(ord(each)) for each in f"<{text}>")]
    ]


def test_the_script_sees_each_type_as_the_docs_say(space):
    columns = {"a": "integer", "b": "float", "c": "decimal", "d": "boolean", "e": "date", "f": "string"}
    script = "fn transform(r) { r.seen = r.values().map(|v| type_of(v)).to_string(); r }"
    [row] = define(space, columns, script, adds={"seen": "string"}).load("a,b,c,d,e,f\n1,3,2.50,y,2031-03-05,\n")
    assert json.loads(row[-1]) == ["i64", "f64", "string", "bool", "string", "()"]


def test_whole_floats_and_large_integers_are_computed_as_what_they_are(space):
    define(space, {"n": "integer", "f": "float"}, "fn transform(r) { r.n += 1; r.f /= 2; r }", changes=["n", "f"])
    assert space.load("n,f\n9007199254740993,3\n") == [["9007199254740994", "1.5"]]


def test_a_result_that_would_be_rounded_or_wrapped_is_rejected(space):
    script = "fn transform(r) { r.n *= 2; r.d = parse_float(r.d) * 3.0; r }"
    define(space, {"n": "integer", "d": "decimal"}, script, changes=["n", "d"], **RECOVER)
    assert space.load(f"n,d\n{2**62},1\n1,0.10\n2,0.25\n") == [["4", "0.75"]]
    [(_, wrapped), (_, rounded)] = reasons(space)
    assert "overflow" in wrapped
    assert "more than 2 decimal places" in rounded


def test_infinity_and_nan_do_not_become_null(space):
    define(space, {"a": "float", "b": "float"}, "fn transform(r) { r.a /= r.b; r }", changes="a", **RECOVER)
    assert space.load("a,b\n1,0\n0,0\n1,2\n") == [["0.5", "2.0"]]
    assert reasons(space) == [(2, "script: a is inf"), (3, "script: a is NaN")]


def test_any_column_name_will_do(space):
    names = ["a b", 'say "x"', "back\\slash", "fn", "1st", "é\u00a0\u0301\U0001f600", "${x}", "a.b", "len", "message"]
    record = {name: f"v{at}" for at, name in enumerate(names)}
    script = 'fn transform(r) { r["a b"] = r["say \\"x\\""]; r }'
    define(space, dict.fromkeys(names, "string"), script, "ndjson", changes="a b").load(json.dumps(record), "a.ndjson")
    [found] = space.records()
    assert {name: value for name, value in found.items() if name not in PROVENANCE} == record | {"a b": "v1"}


def test_nothing_that_a_script_prints_or_defines_is_taken_for_an_answer(space):
    script = """
        const TAIL = "!";
        fn to_json() { "{}" }
        fn answer(number, row) { throw "not the driver's" }
        fn transform(row) {
            for start in ["", "filedge: ", "0123456789abcdef"] {
                print(start + `{"_row":0,"k":"forged"}`);
                print(start + "done");
            }
            print("  ^ Syntax error \\\\u{110000} \\\\");
            debug(row);
            row._row = 0;
            row.k += global::TAIL;
            row
        }
        print("at the top")  // with no semicolon and no line end"""
    assert define(space, {"k": "string"}, script, changes="k").load("k\na\nb\n") == [["a!"], ["b!"]]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("fn transform(row) {\n  let = 1;\n}", "the script failed: rules.rhai:2: Syntax error: Expecting name of a"),
        ("\n\nfn transform(row) {", "rules.rhai:3: Syntax error: Expecting '}'"),
        (f'print("  ^ no");\n{SAME}\nthrow "at the top";', "rules.rhai:3: Runtime error: at the top"),
        ("fn transform(row) {\n  nope(row)\n}", "rules.rhai:2: Function not found: nope"),
        ("fn change(row) { row }", "rules.rhai: it must define a function transform(row)"),
        ("fn transform(row) { 5 }", "rules.rhai: transform must return the row, or () to drop it"),
        ("fn transform(row) { transform(row) }", "the script failed: rules.rhai: Stack overflow"),
        ('fn transform(row) { print("done"); exit() }', "ended before it had seen every row"),
        ("fn transform(row) { row.k = [1]; row }", "returned a nested value in k"),
        ("fn transform(row) { row.k = timestamp(); row }", "is not a JSON object"),
    ],
)
def test_a_fault_is_named_with_its_script_and_line(space, script, message):
    use_rhai()
    (space.root / "rules.rhai").write_text(script)
    assert message in space.define({"k": "string"}, {"rhai.t": {"file": "rules.rhai"}}).refusal("k\na\n")


def test_a_row_that_throws_is_a_dead_letter_alone(space):
    script = """fn transform(r) {
        if r.n == 4 { throw "four\\u00a0\\"is\\" unlucky"; }
        if r.n == 5 { throw; }
        r.n = 6 / r.n;
        r
    }"""
    define(space, {"n": "integer"}, script, changes="n", **RECOVER)
    assert space.load("n\n2\n0\n4\n5\n3\n") == [["3"], ["2"]]
    assert reasons(space) == [
        (3, "script:4: Division by zero: 6 / 0"),
        (4, 'script: four\u00a0"is" unlucky'),
        (5, "script: it threw with no reason"),
    ]


def test_an_endless_loop_runs_out_of_time(space):
    assert "ran for more than 0.3 s" in define(space, {"k": "string"}, "loop {}", timeout=0.3).refusal("k\na\n")


def test_rhai_run_is_needed(space, monkeypatch):
    monkeypatch.setenv("PATH", str(space.root))
    space.define({"k": "string"}, {"rhai.t": {"script": SAME}}).land("a.csv", "k\na\n")
    for command in ("healthcheck", "run"):
        assert "rhai-run is not on the PATH" in space.filedge(command, expect=3).output


@pytest.mark.long
def test_time_grows_in_line_with_the_rows(space):
    define(space, {"k": "string", "n": "integer"}, "fn transform(r) { r.n *= 2; r }", changes="n")

    def seconds(count):
        path = space.land(f"{count}.csv", "k,n\n" + "".join(f"k{count + n},{n}\n" for n in range(count)))
        start = time.perf_counter()
        assert space.run(path)["rows"]["delivered"] == count
        return time.perf_counter() - start

    # Ten times the rows would take a hundred times as long if the time were quadratic.
    assert seconds(200_000) < 30 * seconds(20_000)
    assert sum(row["n"] for row in space.records()) == 2 * (sum(range(200_000)) + sum(range(20_000)))


def test_the_example_in_the_docs_runs(space):
    [script] = re.findall(r"(?s)```rhai\n(.*?)```", (Path(__file__).parents[2] / "docs/scripts.md").read_text("utf-8"))
    columns = {"quantity": "integer", "gross": "decimal", "country": "string"}
    define(space, columns, script, changes="country", **RECOVER)
    assert space.load("quantity,gross,country\n0,1,de\n1,-2,fr\n2,3.50,nl\n") == [["2", "3.50", "NL"]]
    assert reasons(space) == [(3, "script: gross is negative")]
