"""After a kill, a full disk or a race, one more run leaves every exporter exactly right."""

import itertools
import resource
import shutil
import signal
import time

import pytest

import filedge
from filedge.sources import entries
from tests.engine.crashing import POINTS
from tests.space import BETWEEN, LOCAL, chunks_of, fresh_space

STEPS = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}, "dedupe.t": {"by": ["k"]}}
EXPECTED = [["1", "old"], ["2", "a"], ["3", "a"], ["4", "b"]]
SERVED = ("postgres", "nats", "csv", "ndjson")  # these go with PostgreSQL as the Audit DB


def prepare(space, kinds=LOCAL):
    if "postgres" in kinds:
        space.audit_in_postgres()
    space.define({"k": "integer", "v": "string"}, STEPS, to=kinds)
    space.land("0.csv", "k,v\n1,old\n")
    space.run()
    space.land("a.csv", "k,v\n1,a\n2,a\n2,again\nx,a\n3,a\n")
    space.land("b.csv", "k,v\n3,b\n4,b\n")


def assert_exactly_right(space, kinds=LOCAL):
    for kind in kinds:
        assert sorted(space.rows(kind)) == EXPECTED
    status = space.json("status")
    assert status["files"] == {"committed": 3, "failed": 0, "unfinished": 0}
    assert status["rows"] == {"read": 8, "delivered": 4, "rejected": 1, "dropped": 3}
    assert (space.audit("SELECT line FROM dead_letters"), space.audit("SELECT * FROM spool")) == ([(5,)], [])
    assert not [*space.root.rglob("*.staged"), *space.root.rglob("*.spool")]


@pytest.mark.long
@pytest.mark.parametrize("kinds", [LOCAL, SERVED, ["nats"], ["postgres"]], ids="+".join)
def test_a_kill_at_each_point_of_the_commit(space, kinds):
    for point in itertools.count(1):
        with fresh_space() as own:
            prepare(own, kinds)
            killed = own.crash(point, "run")
            own.run()
            assert_exactly_right(own, kinds)
            assert own.json("verify")["ok"]
        if not killed:
            break
    assert point > 5


def prepare_merge(space):
    """A late file, and a version that leaves a key out, are about to be loaded."""
    space.define({"k": "integer", "v": "string"}, to={kind: {"mode": "merge", "keys": "k"} for kind in LOCAL[:2]})
    space.land("p_2031-03-02.csv", "k,v\n1,b\n2,b\n3,b\n")
    space.run()
    space.land("p_2031-03-01.csv", "k,v\n1,a\n2,a\n")
    space.land("p_2031-03-02_v2.csv", "k,v\n1,c\n")
    return space


@pytest.mark.long
def test_a_kill_at_each_point_of_putting_a_merge_in_order():
    for point in itertools.count(1):
        with fresh_space() as own:
            killed = prepare_merge(own).crash(point, "run")
            own.run()
            assert sorted(own.rows("duckdb")) == sorted(own.rows("sqlite")) == [["1", "c"], ["2", "a"]]
            assert own.json("verify")["ok"]
        if not killed:
            break
    assert point > 15


def test_every_crash_point_is_passed_by_some_command(space):
    with fresh_space() as served:
        prepare(served, SERVED)
        assert not served.crash(0, "run")
    prepare(space)
    assert space.crash(BETWEEN - 3, "run")  # when the intent is recorded, and no destination has committed
    assert not space.crash(0, "run")
    assert not space.crash(0, "undo", "b.csv", "--reason", "test", "--yes")
    with fresh_space() as merged:
        assert not prepare_merge(merged).crash(0, "run")
    assert {*space.points, *served.points, *merged.points} == set(POINTS)


def crash_between_destinations(space):
    prepare(space)
    space.crash(BETWEEN, "run")
    assert len({len(space.rows(kind)) for kind in LOCAL}) == 2


@pytest.mark.long
@pytest.mark.parametrize("point", range(1, 5))
def test_a_second_kill_while_recovering(space, point):
    crash_between_destinations(space)
    assert space.crash(point, "run")
    space.run()
    assert_exactly_right(space)
    times = [sorted(row["_ingested_at"].timestamp() for row in space.records(kind)) for kind in ("duckdb", "parquet")]
    assert times[0] == times[1]


def test_recovery_needs_neither_the_files_nor_the_old_config(space):
    crash_between_destinations(space)
    shutil.rmtree(space.root / "landing")
    space.define({"other": "string"}, to=["sqlite"])
    assert space.run()["files"]["committed"] == 2
    assert_exactly_right(space)


def test_two_runs_at_once(space, any_audit):
    prepare(space)
    runs = [space.process("run") for _ in range(3)]
    outputs = [run.communicate() for run in runs]
    assert 0 in {run.returncode for run in runs} <= {0, 3}, outputs
    space.run()
    assert_exactly_right(space)


def test_a_second_run_says_that_the_pipeline_is_locked(space, any_audit):
    prepare(space)
    with filedge.load().audit_location().locked():
        assert "another run of t holds the lock" in space.filedge("run", expect=3).output


@pytest.mark.long
@pytest.mark.parametrize("most", [0, 2_000, 40_000, 150_000, 400_000, 900_000])
def test_a_full_disk(space, most):
    space.define({"k": "integer", "v": "string"}, STEPS, to=LOCAL)
    space.land("a.csv", "k,v\n" + "".join(f"{at},row {at * 7919}\n" for at in range(20_000)))
    run = space.process("run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)))
    _, said = run.communicate()
    assert (run.returncode, "Traceback" in said) == (3, False), said
    space.run()
    for kind in LOCAL:
        assert [row["k"] for row in space.records(kind)] == list(range(20_000))


@pytest.mark.parametrize("new", ["k,v\n" + "2,new\n" * 900, "k,v\n" + "?,new\n" * 900], ids=["valid", "invalid"])
def test_a_file_rewritten_in_mid_load_is_left_for_the_next_run(space, monkeypatch, new):
    class Rewriting(filedge.Listener):
        def progress(self, done, total, name):
            if done:
                space.land("a.csv", new)

    monkeypatch.setattr(entries, "SMALL_BYTES", 100)
    space.define({"k": "integer", "v": "string"}, to=LOCAL).land("a.csv", "k,v\n" + "1,old\n" * 900)
    with chunks_of(300):
        report = filedge.run(filedge.load(), listener=Rewriting())
    assert (report.still_changing, report.committed, report.failed) == (["a.csv"], [], [])
    space.land("a.csv", "k,v\n" + "2,new\n" * 900)
    space.run()
    for kind in LOCAL:
        assert space.rows(kind) == [["2", "new"]] * 900


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_cleanly(space, stop):
    space.define({"k": "integer", "v": "string"}, to=["sqlite", "parquet"]).land(
        "a.csv", "k,v\n" + "1,a row\n" * 3_000_000
    )
    run = space.process("run", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not list(space.root.glob("warehouse/t/_filedge/staged/t/*.staged")) and run.poll() is None:
        time.sleep(0.01)
    run.send_signal(stop)
    _, said = run.communicate()
    assert (run.returncode, said.splitlines()[-1]) == (130, "Interrupted. The next run goes on from here.")
    assert (space.rows("sqlite"), space.rows(), list(space.root.rglob("*.staged"))) == ([], [], [])


def test_a_commit_that_an_earlier_release_began_is_finished_with_a_whole_chain(space):
    crash_between_destinations(space)
    space.audit("""UPDATE loads SET detail = json_set(detail, '$.context', 'f13e') WHERE state = 'intended'""")
    space.run()
    assert space.json("verify")["ok"]
