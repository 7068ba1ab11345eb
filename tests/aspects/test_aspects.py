"""What holds for every aspect, and the kinds that need no server."""

import json
import subprocess
import sys

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from tests.receivers import http_receiver
from tests.space import chunks_of, fresh_space

COLUMNS = {"k": "integer", "n": "decimal", "s": "string"}
STEPS = {
    "clean.t": {"columns": {"s": {"case": "upper"}}},
    "validate.t": {"requires": "clean.t", "recover_on_failure": True, "max_rejected": 1},
    "dedupe.t": {"requires": "clean.t", "by": "k"},
    "sql.t": {"requires": ["validate.t", "dedupe.t"], "where": "k != 4"},
}
TEXT = "k,n,s\n1,1.5,a\n2,x,b\n2,2,c\n1,3,d\n4,4,e\n5,5\n"
LOG = "def observe(table, about):\n    print(NAME, about.step, about.position, len(table), file=open('log', 'a'))\n"
VANDAL = "import ctypes\ndef observe(table, about):\n    data = table['k'].chunk(0).buffers()[-1]\n"
VANDAL += "    ctypes.memset(data.address, 48, data.size)\n    return table.slice(1)\n"


def logger(name, **options):
    return {"script": f"NAME = {name!r}\n{LOG}", **options}


aspect = st.tuples(
    st.sampled_from(["persistence", "metrics", "tracing", "cache", "cache_invalidation", "observe", "python"]),
    st.lists(st.sampled_from([*STEPS, "rank.t"]), max_size=2, unique=True),
    st.sampled_from(["before_step", "After_Step"]),
    st.integers(-1, 1),
    st.booleans(),
)
row = st.tuples(st.sampled_from("123456x"), st.sampled_from(["1", "2.50", '"3,5"', ""]), st.sampled_from("ab"))


@pytest.mark.long
@settings(max_examples=20)
@given(
    st.lists(aspect, min_size=1, max_size=4), st.lists(st.lists(row, max_size=7), min_size=1, max_size=3), st.booleans()
)
def test_no_set_of_aspects_changes_the_rows_or_the_waves(chosen, files, ranks):
    def outcome(aspects):
        with fresh_space() as space, chunks_of(40):
            last = {"rank.t": {"requires": "sql.t", "by": "n", "limit": 3}} if ranks else {"sql.t": STEPS["sql.t"]}
            space.define(COLUMNS, STEPS | last, aspects=aspects, max_concurrency=1 + len(files) % 2)
            for at, rows in enumerate(files):
                space.land(f"{at}.csv", "k,n,s\n" + "".join(f"{k},{n},{s}\n" for k, n, s in rows))
            report = json.loads(space.filedge("run", "--json").stdout)
            first = report["files"], report["rows"], space.rows(), space.lines(), space.dead_letters()
            space.filedge("reload", "--all-files", "--reason", "from the cache")
            return (
                first,
                space.rows(),
                space.json("plan")["waves"],
                space.json("inspect")["step_ids"],
                space.json("graph"),
            )

    with http_receiver() as receiver:
        receiver.script = [503, "die"]
        remote = {"retry": {"attempts": 3, "backoff": 0}}
        own = {"persistence": {"dir": "kept"}, "python": {"script": VANDAL, "recover_on_failure": True}}
        own |= {"observe": {"url": receiver.url, **remote}, "tracing": {"endpoint": receiver.url, **remote}}
        aspects = {}
        for at, (kind, steps, position, order, enabled) in enumerate(chosen):
            steps = [step for step in steps if ranks or step != "rank.t"]
            aspects[f"{kind}.a{at}"] = {
                **({"scope": "STEPS", "target_steps": steps} if steps else {}),
                **({} if kind == "cache_invalidation" else {"position": position}),
                "order": order,
                "enabled": enabled or not at,
                **own.get(kind, {}),
            }
        assert outcome(aspects) == outcome({})


def test_aspects_are_chained_by_order_and_then_as_declared(space):
    only = {"scope": "steps", "target_steps": "validate.t"}
    aspects = {
        "python.b": logger("b", **only),
        "python.a": logger("a", **only),
        "python.first": logger("first", order=-1, **only),
        "python.off": logger("off", enabled=False),
        "cache.all": {},
        "python.in": logger("in", position="BEFORE_STEP", **only),
    }
    space.define({"k": "integer"}, aspects=aspects).run(space.land("a.csv", "k\n1\n"))
    assert [line.split()[0] for line in (space.root / "log").read_text().splitlines()] == ["in", "first", "b", "a"]
    chain = "python.in → [cache.all(validate.t)] → python.first → python.b → python.a"
    assert chain in space.filedge("plan", "--aspects", expect=0).output
    assert "python" not in space.filedge("plan", expect=0).output


def test_an_unknown_target_is_refused_with_its_place(space):
    space.define({"k": "integer"})
    space.write_config(space.config.read_text() + "aspects:\n  metrics.m: {scope: steps, target_steps: [validat.t]}\n")
    line = len(space.config.read_text().splitlines())
    assert (
        f'pipeline.yaml:{line}:44: there is no step "validat.t". Did you mean "validate.t"?'
        in space.filedge("run", expect=2).output
    )


def test_a_look_calls_no_aspect(space):
    path = space.define({"k": "integer"}, aspects={"python.all": logger("a")}).land("a.csv", "k\n1\n")
    for command in (["validate", path], ["preview", path], ["run", "--dry-run"], ["healthcheck"]):
        space.filedge(*command, expect=0)
    assert not (space.root / "log").exists()


def test_max_concurrency_bounds_steps_and_aspects_together(space):
    body = "    os.mkdir('busy')\n    time.sleep(0.05)\n    os.rmdir('busy')\n    return table\n"
    steps = {
        f"python.{name}": {"item": "t", "script": f"import os, time\ndef transform(table):\n{body}"} for name in "ab"
    }
    aspects = {"python.all": {"script": f"import os, time\ndef observe(table, about):\n{body}"}}
    space.define({"k": "integer"}, steps, aspects=aspects, max_concurrency=1).land("a.csv", "k\n1\n2\n3\n")
    with chunks_of(4):
        space.run()
    space.define({"k": "integer"}, steps, aspects=aspects).land("b.csv", "k\n" + "1\n" * 30)
    with chunks_of(4):
        assert "FileExistsError" in space.filedge("run", expect=1).output


FUSSY = "import os\ndef observe(table, about):\n    assert 2 not in table['k'].to_pylist() or os.path.exists('fine')\n"
FUSSY += "    print(about.file_name, table['_source_row'].to_pylist(), file=open('log', 'a'))\n"


def test_an_observer_that_fails_fails_that_file_alone(space):
    space.define({"k": "integer"}, aspects={"python.fussy": {"script": FUSSY}})
    for at in (1, 2, 3):
        space.land(f"{at}.csv", f"k\n{at}\n")
    [failure] = space.run(expect=1)["unresolved"]
    assert failure["reason"].startswith("2.csv: python.fussy: the script exited with 1: script:3: AssertionError")
    assert space.keys("parquet") == [1, 3]


def test_a_missed_observation_is_a_dead_letter_and_is_replayed_once(space, any_audit):
    space.define({"k": "integer"}, aspects={"python.fussy": {"script": FUSSY, "recover_on_failure": True}})
    space.land("a.csv", "k\n1\n2\n")
    assert (space.run()["missed_observations"], space.keys("parquet")) == (1, [1, 2])
    [letter] = space.dead_letters()
    assert "python.fussy missed 2 rows of a.csv" in space.filedge("dead-letters", "show", letter["id"], expect=0).output
    replay = ("dead-letters", "replay", "--observations", "--reason", "fixed")
    assert list(space.json(*replay, expect=1)["left"]) == [letter["id"]]
    (space.root / "fine").touch()
    assert [space.json(*replay, *more)["replayed"] for more in (["--dry-run"], [], [])] == [1, 1, 0]
    assert ((space.root / "log").read_text(), space.dead_letters()) == ("a.csv [2, 3]\n", [])
    assert space.json("history", "a.csv")["events"][-1]["kind"] == "observed"


def test_missed_observations_can_be_given_up(space):
    space.define({"k": "integer"}, aspects={"python.fussy": {"script": FUSSY, "recover_on_failure": True}})
    space.run(space.land("a.csv", "k\n2\n"))
    space.filedge("dead-letters", "dismiss", "--aspect", "python.fussy", "--reason", "not needed", expect=0)
    assert (space.dead_letters(), space.run()["missed_observations"]) == ([], 0)


FLAKY = "import os\ndef {}(table, *about):\n    print(file=open('tries', 'a'), flush=True)\n"
FLAKY += "    if os.path.getsize('tries') < 3:\n        raise {}('not yet')\n    return table\n"


@pytest.mark.parametrize("section", ["steps", "aspects"])
@pytest.mark.parametrize(
    ("error", "attempts", "code", "tries"),
    [("ConnectionError", 3, 0, 3), ("ConnectionError", 2, 3, 2), ("ValueError", 3, 1, 1)],
)
def test_retry_is_for_transient_errors_only(space, section, error, attempts, code, tries):
    script = FLAKY.format("transform" if section == "steps" else "observe", error)
    options = {"script": script, "retry": {"attempts": attempts, "backoff": 0.01}}
    space.define({"k": "integer"}, **{section: {"python.t": options}}).run(space.land("a.csv", "k\n1\n"), expect=code)
    assert (space.root / "tries").stat().st_size == tries


def test_a_step_that_recovers_makes_dead_letters_of_an_outage(space):
    step = {
        "script": "exit 75",
        "recover_on_failure": True,
        "max_rejected": "100%",
        "adds": {"x": "date"},
        "changes": "k",
    }
    space.define({"k": "integer"}, {"bash.t": step}).run(space.land("a.csv", "k\n1\n"))
    assert [letter["reason"] for letter in space.dead_letters()] == ["the script exited with 75"]


def test_persistence_keeps_input_and_output_and_a_retry_doubles_nothing(space):
    aspects = {"persistence.out": {"dir": "kept"}, "persistence.in": {"dir": "kept", "position": "before_step"}}
    strict = STEPS | {"validate.t": {"requires": "clean.t"}}
    space.define(COLUMNS, strict, aspects=aspects).land("a.csv", TEXT)
    with chunks_of(8):
        space.run(expect=1)
    space.define(COLUMNS, STEPS | {"validate.t": STEPS["validate.t"] | {"max_rejected": 2}}, aspects=aspects).run()

    def kept(folder):
        return duckdb.sql(f"SELECT _source_row, s FROM 'kept/{folder}/*/*.parquet' ORDER BY 1").fetchall()

    assert kept("clean.t/input") == list(enumerate("abcde", 2))
    assert kept("dedupe.t/output") == [(2, "A"), (3, "B"), (6, "E")]
    assert kept("sql.t/output") == [(2, "A"), (4, "C")]


def test_metrics_are_in_the_summary_and_prometheus_reads_them(space):
    odd = 'sql.a "b" \\c'
    steps = STEPS | {
        "validate.t": STEPS["validate.t"] | {"max_rejected": 2},
        odd: {"item": "t", "requires": "sql.t", "where": "true"},
    }
    space.define(COLUMNS, steps, aspects={"metrics.all": {}}).land("a.csv", TEXT)
    space.land("b.csv", "k,n,s\n1,1,z\n")
    report = space.run()
    counts = {
        step: [each[key] for key in ("rows_in", "rows_out", "rejected", "dropped")]
        for step, each in report["steps"].items()
    }
    expected = {"clean.t": [6, 6, 0, 0], "dedupe.t": [6, 4, 0, 2], "validate.t": [7, 5, 2, 0], "sql.t": [3, 2, 0, 1]}
    assert counts == expected | {odd: [2, 2, 0, 0]}
    families = text_string_to_metric_families((space.root / "state/t/metrics.all.prom").read_text())
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert (
        samples["filedge_step_rows_out", "t", odd]
        == samples["filedge_step_rows_removed", "t", "dedupe.t", "dropped"]
        == 2
    )
    assert (samples["filedge_run_success", "t"], samples["filedge_step_seconds", "t", "sql.t"] > 0) == (1, True)
    assert "Seconds" in space.filedge("run", space.land("c.csv", "k,n,s\n9,1,z\n"), expect=0).output


def test_a_file_that_is_read_twice_is_counted_once(space):
    space.define({"day": "date"}, aspects={"metrics.all": {}}).land(
        "a.csv", "day\n" + "01/02/2031\n" * 29 + "13/02/2031\n"
    )
    with chunks_of(8):
        assert space.run()["steps"]["validate.t"]["rows_in"] == 30


def test_metrics_that_cannot_be_written_stop_the_run_before_any_delivery(space):
    space.define({"k": "integer"}, aspects={"metrics.all": {"file": "landing/a.csv/m.prom"}}).land("a.csv", "k\n1\n")
    assert ("metrics.all" in space.filedge("run", expect=3).output, space.rows()) == (True, [])


def test_a_pipeline_without_aspects_imports_none_of_their_libraries(space):
    space.define({"k": "integer"}).land("a.csv", "k\n1\n")
    said = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "filedge", "run"], capture_output=True, text=True
    ).stderr
    modules = {line.rpartition("| ")[2].strip().partition(".")[0] for line in said.splitlines()}
    assert "pyarrow" in modules
    assert not modules & {
        "opentelemetry",
        "google",
        "grpc",
        "http",
        "platformdirs",
        "psycopg",
        "nats",
        "fsspec",
        "distributed",
    }


def test_an_interrupt_does_not_wait_for_an_observer(space):
    script = "import time\ndef observe(table, about):\n    open('begun', 'w').close()\n    time.sleep(600)\n"
    space.define({"k": "integer"}, aspects={"python.slow": {"script": script}}).land("a.csv", "k\n1\n")
    run = space.process("run")
    while not (space.root / "begun").exists():
        assert run.poll() is None
    run.terminate()
    run.communicate(timeout=60)
    assert run.returncode == 130
