"""Runs on a Dask cluster of separate processes, against the same runs on one machine."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import filedge
from filedge.engine.cluster import client, worker
from filedge.engine.loading import groups
from tests.programs import PASSWORD, Dask, Postgres, free_port, shared
from tests.space import fresh_space

COLUMNS = {"k": "integer", "account": "integer", "v": "string"}
STEPS = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}, "dedupe.t": {"by": "k"}}
TO = {"parquet": {}, "postgres": {"mode": "merge", "keys": "account"}, "nats": {}}


@pytest.fixture(autouse=True)
def a_slice_for_each_file(monkeypatch):
    monkeypatch.setattr(groups, "GROUP_FILES", 1)


def prepare(space, files=12, steps=STEPS, **sections):
    """Some files share keys, one repeats another, and one fails."""
    space.audit_in_postgres().define(COLUMNS, steps, to=TO, **sections)
    draw = random.Random(7)
    for at in range(files):
        keys = [draw.randrange(30) if at % 3 == 0 else at * 100 + n for n in range(20)] + ["x"] * (at % 5 == 0) * (
            1 + (at == 5)
        )
        space.land(f"{at}.csv", "k,account,v\n" + "".join(f"{k},{draw.randrange(9)},file {at}\n" for k in keys))
    space.land("2a.csv", (space.root / "landing/2.csv").read_text())
    return space


def outcome(space):
    assert space.json("verify")["ok"]
    assert not list(space.root.rglob("*.staged"))
    status = space.json("status")
    rows = sorted(space.rows()), sorted(space.rows("postgres")), space.rows("nats")
    return rows, status["files"], status["rows"], space.dead_letters(), [each["name"] for each in status["latest"]]


def locally(**options):
    with fresh_space() as own:
        report = prepare(own, **options).run(expect=1)
        return outcome(own), report


@pytest.fixture
def dask(space):
    with Dask() as scheduler:
        yield scheduler


def staffed(dask, count=2, **environment):
    for _ in range(count):
        dask.add_worker(**environment)
    dask.await_workers()
    return ("--scheduler", dask.address)


@pytest.mark.parametrize("is_shared", [True, False])
def test_files_are_archived_whether_or_not_the_workers_see_the_archive(space, dask, monkeypatch, is_shared):
    if not is_shared:
        monkeypatch.setattr(client.Cluster, "_shares_archive", lambda *_: False)
    prepare(space, files=3).run(*staffed(dask, 1))
    landed = {path.name: path.read_bytes() for path in (space.root / "landing").iterdir()}
    for name, content in landed.items():
        (space.root / "landing" / name).unlink()
        space.filedge("original", name, "--out", space.root, expect=0)
        assert (space.root / name).read_bytes() == content


def test_the_result_is_that_of_a_local_run(space, dask):
    aspects = {"metrics.all": {}}
    expected, local = locally(aspects=aspects)
    report = prepare(space, aspects=aspects).run(*staffed(dask), expect=1)
    assert outcome(space) == expected
    assert (report["files"], report["rows"]) == (local["files"], local["rows"])
    assert [each["rows_out"] for each in report["steps"].values()] == [
        each["rows_out"] for each in local["steps"].values()
    ]
    assert report["definition_id"] == space.json("inspect")["definition_id"]
    space.land("1.csv", (space.root / "landing/1.csv").read_text() + "7777,1,grown\n")
    space.land("z.csv", "k,account,v\n7777,1,repeats\n")
    assert space.run("--scheduler", dask.address, expect=1)["files"] == {"committed": 2, "failed": 1, "skipped": 11}
    assert (len(space.rows()), space.json("verify")["ok"]) == (len(expected[0][0]) + 1, True)
    assert PASSWORD not in (dask.folder / "log").read_text()


@pytest.mark.long
def test_workers_and_the_client_are_killed_at_random(space, dask):
    files, draw = 45, random.Random(3)
    expected, _ = locally(files=files)
    scheduler = staffed(dask) if prepare(space, files) else ()
    script = "from filedge.engine.loading import groups; groups.GROUP_FILES = 1; import filedge.__main__"

    def committed():
        return space.json("status")["files"]["committed"]

    run, kills = space.process("run", *scheduler, python=["-c", script]), 0
    for victim in ("worker", "client", "worker", "worker", "client", "worker"):
        target = committed() + draw.randint(1, 4)
        while committed() < target and run.poll() is None:
            time.sleep(0.005)
        time.sleep(draw.random() * 0.05)
        kills += run.poll() is None
        if victim == "worker":
            dask.workers.pop(draw.randrange(2)).kill()
            dask.add_worker()
        else:
            run.kill()
            run.communicate()
            dask.await_workers()
            run = space.process("run", *scheduler, python=["-c", script])
    _, said = run.communicate()
    assert (run.returncode, kills >= 3) == (1, True), said
    assert outcome(space) == expected


@pytest.mark.long
def test_every_task_runs_twice_at_once(space, monkeypatch):
    expected, _ = locally()

    class Twice(client.Cluster):
        def load(self, new_files, files, are_watched):
            job, first = self._job(new_files, are_watched), new_files.numbering.first
            with ThreadPoolExecutor(5) as pool:
                twice = [each for each in enumerate(files) for _ in range(2)]
                tries = [pool.submit(worker.load_slice, job, at, [file], first + at) for at, file in twice]
            assert [each.result().error for each in tries] == [None] * len(tries)

    monkeypatch.setattr(client, "Cluster", Twice)
    prepare(space)
    filedge.run(filedge.load(), scheduler="unused")
    assert outcome(space) == expected


@pytest.mark.long
def test_a_setup_that_cannot_work_is_refused_before_any_work(space, dask, monkeypatch, tmp_path):
    def refusal(code=2):
        said = space.filedge("run", "--scheduler", dask.address, expect=code).output
        assert space.json("status")["files"]["committed"] == 0
        while dask.workers:
            dask.workers[-1].terminate()
            dask.workers.pop().wait()
        return said

    space.define(COLUMNS).land("a.csv", "k,account,v\n1,1,a\n")
    assert "needs PostgreSQL as the Audit DB" in refusal()
    space.audit_in_postgres().define(COLUMNS, to=["duckdb"])
    assert "only one machine can open" in refusal()
    space.define(COLUMNS, to=["postgres"])
    assert "has no worker" in refusal(3)
    staffed(dask, 1, T_POSTGRES_URL=shared(Postgres).new_schema())
    assert "env:T_POSTGRES_URL is not the same there" in refusal()
    staffed(dask, 1, T_AUDIT_DB_URL=shared(Postgres).new_schema())
    assert "another Audit DB" in refusal()
    staffed(dask, 1)
    with monkeypatch.context() as patch:  # a file that only this machine has
        real = client.Cluster.load
        patch.setattr(
            client.Cluster,
            "load",
            lambda self, new, files, **own: real(self, new, [files[0]._replace(path="/elsewhere/a.csv")], **own),
        )
        assert "does not see /elsewhere/a.csv" in space.filedge("run", "--scheduler", dask.address, expect=2).output
    monkeypatch.setattr(client, "fingerprint", lambda: "Filedge 99")
    assert "and this machine Filedge 99" in refusal()


@pytest.mark.long
def test_a_scheduler_that_is_not_there_or_dies(space, dask, monkeypatch):
    monkeypatch.setattr(client, "CONNECT_SECONDS", 0.3)
    prepare(space, 30)
    assert (
        "there is no Dask scheduler" in space.filedge("run", "--scheduler", f"127.0.0.1:{free_port()}", expect=3).output
    )
    monkeypatch.setattr(client, "CONNECT_SECONDS", 3)

    class Killer(filedge.Listener):
        def committed(self, load):
            if dask.process.poll() is None:
                os.killpg(dask.process.pid, 9)

    with pytest.raises(filedge.SurroundingsError, match="was lost"):
        filedge.run(filedge.load(), scheduler=staffed(dask, 1)[1], listener=Killer())
    space.run(expect=1)
    assert outcome(space) == locally(files=30)[0]
