import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.programs import need
from tests.steps.rhai_run import use_rhai

RECOVER = {"recover_on_failure": True, "max_rejected": "100%"}
COLUMNS = {
    "k": "string",
    "big": "integer",
    "sum": {"type": "decimal", "precision": 30},
    "at": "timestamp",
    "ok": "boolean",
    "f": "float",
}
TEXT = 'k,big,sum,at,ok,f\n"é ""\\\n\b",9007199254740993,12345678901234567890.10,'
TEXT += "2031-03-05T01:02:03.5Z,y,0.1\nb,1,,,,\nc,2,0,,n,1e300\n"
SCRIPTS = {
    "identity": {
        "python": "def transform(table):\n    print('noise')\n    return table",
        "bash": "# nothing to do\ncat",
        "nodejs": "row => { console.log('noise'); return row }",
        "rhai": "fn transform(row) { row }",
    },
    "edit": {
        "python": (
            "import pyarrow.compute as pc\ndef transform(t):\n    t = t.filter(pc.field('k') != 'b')\n"
            "    return t.set_column(1, 'k', pc.utf8_upper(t['k'])).append_column('twice', pc.multiply(t['n'], 2))"
        ),
        "bash": """sed -E '/"b"/d; s/"a",/"A","twice":2,/; s/"c",/"C","twice":"6",/'""",
        "nodejs": "const transform = r => r.k == 'b' ? null : {...r, k: r.k.toUpperCase(), twice: BigInt(r.n) * 2n}",
        "rhai": 'fn transform(r) { if r.k == "b" { return (); } r.k = r.k.to_upper(); r.twice = r.n * 2; r }',
    },
    "fault": {
        "python": "def transform(table):\n    raise ValueError('no luck')",
        "bash": "true\nls /no-luck | cat",
        "nodejs": "function transform(row) {\n  throw new Error('no luck') }",
    },
}


def step(kind, purpose, **options):
    if kind == "rhai":
        use_rhai()
    need(shutil.which("node") or kind != "nodejs", "Node.js")
    return {f"{kind}.t": {"script": SCRIPTS[purpose][kind], **options}}


@pytest.mark.parametrize("kind", SCRIPTS["identity"])
def test_every_value_survives_the_trip(space, kind):
    expected = space.define(COLUMNS).filedge("preview", space.land("a.csv", TEXT), "--json", expect=0).stdout
    space.define(COLUMNS, step(kind, "identity", changes=["big", "sum"]))
    assert space.filedge("preview", "landing/a.csv", "--json", expect=0).stdout == expected


@pytest.mark.parametrize("kind", SCRIPTS["edit"])
def test_a_script_drops_changes_and_adds(space, kind):
    space.define({"k": "string", "n": "integer"}, step(kind, "edit", changes="k", adds={"twice": "decimal"}))
    space.land("1.csv", "k,n\na,1\nb,2\n"), space.land("2.csv", "k,n\nc,3\n"), space.land("3.csv", "k,n\nb,9\n")
    assert space.run()["rows"] == {"read": 4, "delivered": 2, "rejected": 0, "dropped": 2}
    assert space.rows() == [["A", "1", "2.00"], ["C", "3", "6.00"]]


@pytest.mark.parametrize(
    ("kind", "place"), [("python", "script:2: ValueError"), ("bash", "line 2"), ("nodejs", "script:2: Error")]
)
def test_a_failure_shows_the_scripts_own_line_and_error(space, kind, place):
    said = space.define({"k": "string"}, step(kind, "fault")).refusal("k\na\nb\n")
    assert (f"in.csv:2: {kind}.t:" in said, place in said, said.count("luck")) == (True, True, 1), said


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("sed s/aa/zz/", 'in.csv:2: bash.t: the script changed k from "aa" to "zz". List it under changes'),
        ("""sed 's/}/,"x":1}/'""", 'returned the column "x"'),
        ("""sed 's/,"k":"[a-z]*"//'""", 'did not return the column "k"'),
        ("sed p", "added, repeated or reordered rows"),
        ("sort -r", "added, repeated or reordered rows"),
        ("echo hello", '"hello" is what the script wrote, and is not a JSON object'),
        ("""sed 's/"n":1/"n":1.9/'""", 'n: "1.9" is not a whole number'),
    ],
)
def test_any_other_change_is_an_error(space, script, message):
    space.define({"k": "string", "n": "integer"}, {"bash.t": {"script": script, "changes": "n"}})
    assert message in space.refusal("k,n\naa,1\nbb,2\n")


def test_a_row_that_throws_is_a_dead_letter_alone(space):
    need(shutil.which("node"), "Node.js")
    space.define({"n": "integer"}, {"nodejs.t": {"script": "r => ({n: 6 / r.n})", "changes": "n", **RECOVER}})
    assert space.load("n\n2\n0\n3\n") == [["3"], ["2"]]
    assert [(letter["line"], "n is Infinity" in letter["reason"]) for letter in space.dead_letters()] == [(3, True)]


def test_a_script_before_validate_sees_text(space):
    steps = {"bash.t": {"script": "sed 's/ pcs//'", "changes": "n"}, "validate.t": {"requires": "bash.t"}}
    assert space.define({"n": "integer"}, steps).load("n\n12 pcs\n") == [["12"]]


def gone(pid):
    for _ in range(500):
        stat = Path(f"/proc/{pid}/stat")
        if not stat.exists() or stat.read_text().split()[2] == "Z":
            return True
        time.sleep(0.01)
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("end", ["timeout", "exit", "SIGINT", "SIGKILL"])
def test_no_child_is_left_behind(space, end):
    script = "sleep 600 & echo $! > new; mv new pid; " + ("cat" if end == "exit" else "wait")
    space.define({"k": "string"}, {"bash.t": {"script": script, "timeout": 1 if end == "timeout" else 600}}).land(
        "a.csv", "k\na\n"
    )
    run = space.process("run", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not (space.root / "pid").exists() and run.poll() is None:
        time.sleep(0.01)
    if end.startswith("SIG"):
        run.send_signal(signal.Signals[end])
    _, said = run.communicate(timeout=60)
    assert run.returncode == {"timeout": 1, "exit": 0, "SIGINT": 130, "SIGKILL": -9}[end]
    assert ("ran for more than 1 s" in said) == (end == "timeout")
    assert gone((space.root / "pid").read_text().strip())


def test_a_script_file_is_part_of_the_definition_and_its_record(space):
    space.define({"k": "string"}, {"bash.t": {"file": "step.sh"}}).land("a.csv", "k\na\n")
    assert "step.sh: No such file" in space.filedge("plan", expect=2).output
    (space.root / "step.sh").write_text("exit 4")
    space.run(expect=1)
    (space.root / "step.sh").write_text("cat")
    space.run()
    assert sorted(space.audit("SELECT attachments FROM definitions")) == [
        ('{"step.sh": "cat"}',),
        ('{"step.sh": "exit 4"}',),
    ]


def test_only_some_commands_run_a_script(space):
    space.define({"k": "string"}, {"python.t": {"script": "open('ran', 'w')"}}).land("a.csv", "k\na\n")
    for command in (["plan"], ["inspect"], ["graph"], ["check", "--fix"], ["status"], ["healthcheck"]):
        space.filedge(*command, expect=0)
    assert not (space.root / "ran").exists()


def test_sql_computes_exactly_and_filters(space):
    sql = {
        "columns": {"net": "gross - fee", "k": "upper(k)", "share": "fee / gross"},
        "adds": {"net": "decimal", "share": "decimal"},
    }
    space.define(
        {"k": "string", "gross": "decimal", "fee": "decimal"}, {"sql.t": {**sql, "where": "gross > 0", **RECOVER}}
    )
    report = space.run(space.land("a.csv", "k,gross,fee\na,0.40,0.10\nb,0,1\nc,3,1\nd,,1\n"))
    assert (space.rows(), report["rows"]["dropped"]) == ([["A", "0.40", "0.10", "0.30", "0.25"]], 2)
    assert "has more than 2 decimal places" in space.dead_letters()[0]["reason"]


def test_sql_before_validate_hides_no_invalid_value(space):
    steps = {"sql.t": {"columns": {"n": "coalesce(n, 0)"}}, "validate.t": {"requires": "sql.t"}}
    assert '"x" is not a whole number' in space.define({"n": "integer"}, steps).refusal("n\nx\n")


@pytest.mark.parametrize(
    ("steps", "second"),
    [
        ({"nodejs.t": {"changes": "n", "script": "r => r.k == 'a' ? {...r, n: 2.125} : r"}}, "2.500"),
        (
            {
                "sql.t": {"columns": {"n": "n + 1"}},
                "clean.t": {"requires": "sql.t", "columns": {"n": {"default": "0"}}},
            },
            "3.500",
        ),
    ],
)
def test_a_computed_number_is_not_read_in_the_files_spelling(space, steps, second):
    need(shutil.which("node"), "Node.js")
    columns = {"k": "string", "n": {"type": "decimal", "scale": 3, "decimal_mark": ","}}
    space.define(columns, {**steps, "validate.t": {"requires": list(steps)}})
    assert space.load("k;n\na;1,125\nb;2,5\n") == [["a", "2.125"], ["b", second]]


@pytest.mark.parametrize(
    ("kind", "script", "message"),
    [
        ("nodejs", "r => process.exit(0)", "ended before it had seen every row"),
        ("nodejs", "r => new Promise(() => {})", "ended before it had seen every row"),
        ("python", "def transform(t): raise SystemExit(0)", "ended without returning"),
        ("python", "def transform(t): return {'k': [bytes([255])]}", "which no type takes"),
    ],
)
def test_a_script_that_ends_early_has_not_dropped_the_rows(space, kind, script, message):
    need(shutil.which("node"), "Node.js")
    assert message in space.define({"k": "string"}, {f"{kind}.t": {"script": script}}).refusal("k\na\n")


def test_a_filter_before_validate_drops_no_unreadable_value(space):
    steps = {"sql.t": {"where": "n > 0"}, "validate.t": {"requires": "sql.t"}}
    assert '"x" is not a whole number' in space.define({"n": "integer"}, steps).refusal("n\nx\n")


def test_an_empty_result_is_null(space):
    steps = {"sql.t": {"columns": {"k": "replace(k, 'a', '')"}}, "bash.t": {"script": "cat", "requires": "sql.t"}}
    assert space.define({"k": "string"}, steps).load("k\na\n") == [[None]]
