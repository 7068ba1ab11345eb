import hashlib
import os
import shutil
import threading
import time
from unittest import mock

import pytest

import filedge
from filedge.engine.kinds import KINDS
from filedge.sources import hashed_file, listing
from tests.space import LOCAL

pytestmark = pytest.mark.usefixtures("any_audit")

COLUMNS = {"k": "integer"}


def test_a_row_names_its_file_and_line_and_is_loaded_once(space):
    space.define(COLUMNS).land("a.csv", "k\n1\n\n2\n")
    assert space.run()["files"] == {"committed": 1, "failed": 0, "skipped": 0}
    space.land("copy.CSV", "k\n1\n\n2\n")
    assert space.run()["files"] == {"committed": 0, "failed": 0, "skipped": 2}
    hash = hashlib.sha256(b"k\n1\n\n2\n").hexdigest()
    assert [(row["_source_file_hash"], row["_source_row"]) for row in space.records()] == [(hash, 2), (hash, 4)]
    assert space.audit("SELECT count(*) FROM events WHERE kind = 'duplicate'") == [(1,)]


def test_small_files_share_a_commit_and_bad_ones_fail_alone(space):
    space.define(COLUMNS)
    bad = {3: "k\nx\n", 5: 'k\n"1\n', 7: "", 11: "other\n1\n", 13: 'k\n"1\n2"x\n'}
    for at in range(20):
        space.land(f"f{at}.csv", bad.get(at, f"k\n{at}"))
    space.land("twin.csv", "k\n0")
    report = space.run(expect=1)
    assert sorted(each["name"] for each in report["unresolved"]) == sorted(f"f{at}.csv" for at in bad)
    assert [row["k"] for row in space.records()] == [at for at in range(20) if at not in bad]
    assert space.audit("SELECT count(*) FROM commits")[0][0] < 8


def test_hidden_partial_and_other_names_are_passed_over(space):
    space.define(COLUMNS, source={"pattern": "orders*.csv"})
    for at, name in enumerate([".orders.csv", "orders.csv.part", "~$orders.csv", "refunds.csv", "ORDERS_1.CSV"]):
        space.land(name, f"k\n{at}\n")
    assert "refunds.csv" in space.run()["notices"][-1]
    assert space.rows() == [["4"]]


def test_a_name_that_is_not_utf_8_is_loaded(space):
    space.define(COLUMNS).land(os.fsdecode(b"caf\xe9.csv"), "k\n1\n")
    assert space.run()["committed"][0]["name"] == "caf\\xe9.csv"


def test_a_missing_watched_directory_is_an_error(space):
    space.define(COLUMNS)
    (space.root / "landing").rmdir()
    assert "the watched directory landing does not exist" in space.filedge("run", expect=3).output


def test_a_file_that_keeps_growing_is_left_for_the_next_run(space, monkeypatch):
    monkeypatch.setattr(listing, "PATIENCE_SECONDS", 0.6)
    path, done = space.define(COLUMNS).land("a.csv", "k\n"), threading.Event()

    def grow():
        while not done.wait(0.01):
            with path.open("a") as file:
                file.write("1\n")

    writer = threading.Thread(target=grow)
    writer.start()
    time.sleep(0.1)
    report = space.run()
    done.set()
    writer.join()
    assert (report["still_changing"], space.rows()) == (["a.csv"], [])
    assert space.run()["rows"]["delivered"] == path.read_text().count("1")


def test_a_grown_file_supersedes_itself(space):
    space.define(COLUMNS, {"dedupe.t": {}}, to=LOCAL)
    space.land("log.csv", "k\n1\n2")
    space.land("other.csv", "k\n7\n")
    space.run()
    space.land("log.csv", "k\n1\n25\n3\n7\n")
    space.run()
    space.land("later.csv", "k\n2\n3\n")
    space.land("old.csv", "k\n1\n2")
    space.run()
    for kind in LOCAL:
        assert sorted(row["k"] for row in space.records(kind)) == [1, 2, 3, 7, 25]
    assert space.json("status")["rows"] == {"read": 7, "delivered": 5, "rejected": 0, "dropped": 2}


def keys(space):
    [found] = {tuple(sorted(row["k"] for row in space.records(kind))) for kind in LOCAL}
    return list(found)


def test_a_stalled_second_upload_is_taken_out_when_the_file_is_whole_again(space):
    space.define(COLUMNS, to=LOCAL, source={"on_resend": "append"})
    for text in ("k\n1\n2\n3\n", "k\n1\n2\n", "k\n1\n2\n3\n"):
        space.run(space.land("a.csv", text))
    assert (keys(space), space.json("status")["rows"]["delivered"]) == ([1, 2, 3], 3)


def test_a_run_opens_no_loaded_file_but_sees_one_rewritten_with_its_size_and_time(space):
    space.define(COLUMNS, to=LOCAL).land("b.csv", "k\n5\n")
    os.utime(path := space.land("a.csv", "k\n1\n"), ns=(0, -(10**9)))
    space.run()
    with mock.patch.object(hashed_file, "hashed", side_effect=AssertionError):
        assert space.run()["files"] == {"committed": 0, "failed": 0, "skipped": 2}
    path.write_text("k\n2\n")
    os.utime(path, ns=(0, -(10**9)))
    assert (space.run()["files"], keys(space)) == ({"committed": 1, "failed": 0, "skipped": 1}, [1, 2, 5])


def test_a_renamed_file_that_grows_supersedes_itself(space):
    space.define(COLUMNS, to=LOCAL)
    for name, text in (("a.csv", "k\n1\n"), ("b.csv", "k\n1\n"), ("b.csv", "k\n1\n2\n")):
        space.run(space.land(name, text))
    assert keys(space) == [1, 2]


def test_a_destination_that_missed_a_version_loses_the_older_ones_too(space):
    for to, text in ((LOCAL, "k\n1\n"), (["duckdb"], "k\n1\n2\n"), (LOCAL, "k\n1\n2\n3\n")):
        space.define(COLUMNS, to=to).run(space.land("a.csv", text))
    assert keys(space) == [1, 2, 3]


def test_a_file_that_forks_from_a_grown_one_is_refused_but_an_empty_day_binds_nothing(space):
    space.define(COLUMNS, to=LOCAL)
    for text in ("k\n", "k\n7\n", "k\n1\n", "k\n1\n2\n"):
        space.run(space.land("a.csv", text))
    assert "it repeats rows of a.csv" in space.filedge("run", space.land("a.csv", "k\n1\n3\n"), expect=1).output
    assert keys(space) == [1, 2, 7]


def test_a_namesake_in_another_folder_resolves_no_failure_and_a_new_definition_retries_it(space):
    bad = space.define(COLUMNS).land("a.csv", "k\n1.5\n", ".")
    assert len(space.run(bad, space.land("a.csv", "k\n1\n"), expect=1)["unresolved"]) == 1
    (space.root / "landing/a.csv").unlink()
    space.define(COLUMNS, {"clean.t": {"columns": {"k": {"replace": {"1.5": "2"}}}}}).run()
    assert space.rows() == [["1"], ["2"]]


def test_a_failed_file_that_the_pattern_now_leaves_out_is_not_tried_again(space):
    space.define(COLUMNS).run(space.land("a.csv", "k\nx\n"), expect=1)
    assert space.define({"k": "string"}, source={"pattern": "b*"}).run(expect=1)["files"]["committed"] == 0


def test_a_failed_file_that_is_renamed_and_then_corrected_is_resolved_and_the_run_says_so(space):
    space.define(COLUMNS).land("a.csv", "k\nx\n2\n")
    space.run(expect=1)
    assert "It failed" in space.filedge("lineage", "a.csv", expect=2).output
    (space.root / "landing/a.csv").rename(space.root / "landing/b.csv")
    space.run(expect=1)
    space.land("b.csv", "k\n1\n2\n")
    assert "counts as the correction" in space.filedge("run", expect=0).output


def test_a_name_that_is_not_utf8_can_be_given_to_commands(space):
    space.define(COLUMNS).run(space.land(name := os.fsdecode(b"caf\xe9.csv"), "k\n1\n"))
    assert space.json("lineage", name)["lineage"][0]["name"] == "caf\\xe9.csv"
    space.filedge("undo", name, "--reason", name, "--yes", expect=0)
    assert space.rows() == []


def test_unregistered_configs_of_one_name_are_two_pipelines(space):
    text = space.define(COLUMNS).config.read_text()
    for folder in ("eu", "us"):
        (space.root / folder).mkdir()
        (space.root / folder / "load.yaml").write_text(text)
    assert [filedge.load(f"{folder}/load.yaml").id for folder in ("eu", "us")] == ["eu-load", "us-load"]


def test_a_failed_file_stays_unresolved_until_something_changes(space):
    space.define(COLUMNS).land("a.csv", "k\n1.5\n")
    space.run(expect=1)
    assert 'a.csv:2: k: "1.5" is not a whole number' in space.filedge("run", expect=1).output
    assert space.audit("SELECT count(*) FROM events WHERE kind = 'failed'") == [(1,)]
    space.filedge("requeue", "a.csv", "--reason", "try again", expect=0)
    space.run(expect=1)
    assert space.audit("SELECT count(*) FROM events WHERE kind = 'failed'") == [(2,)]
    space.define({"k": "decimal"}).run()
    assert space.rows() == [["1.50"]]


@pytest.mark.parametrize("way", ["corrected", "dismissed"])
def test_the_ways_out_of_a_failure_are_recorded(space, way):
    space.define(COLUMNS).land("a.csv", "k\nx\n2\n")
    space.run(expect=1)
    if way == "corrected":
        space.land("a.csv", "k\n1\n2\n")
    else:
        space.filedge("requeue", "a.csv", "--dismiss", "--reason", "a test file", expect=0)
    assert space.run()["unresolved"] == []
    assert space.audit("SELECT kind FROM events WHERE kind IN ('replaced', 'dismissed')") == [
        ({"corrected": "replaced"}.get(way, way),)
    ]


@pytest.mark.parametrize(
    ("limit", "code"), [({}, 1), ({"max_rejected": "10%"}, 0), ({"max_rejected": 2}, 0), ({"max_rejected": 1}, 1)]
)
def test_past_max_rejected_the_file_fails_all_the_same(space, limit, code):
    space.define(COLUMNS, {"validate.t": {"recover_on_failure": True, **limit}}).land(
        "a.csv", "k\nx\n" + "1\n" * 18 + "y\n"
    )
    space.run(expect=code)
    assert (len(space.rows()), len(space.dead_letters())) == ((0, 0) if code else (18, 2))


def test_a_dead_letter_keeps_the_values_as_they_were_read(space):
    steps = {"clean.t": {}, "validate.t": {"requires": ["clean.t"], "recover_on_failure": True, "max_rejected": 1}}
    space.define({"k": "integer", "day": {"type": "date", "required": True}}, steps).load("k,day\n x ,\n")
    [letter] = space.dead_letters()
    assert (letter["file_name"], letter["line"], letter["step"]) == ("in.csv", 2, "validate.t")
    assert letter["reason"] == 'k: "x" is not a whole number; day: is required, but empty'
    assert letter["original"] == {"k": " x ", "day": None}


def test_a_dry_run_knows_the_audit_and_changes_nothing(space):
    space.define(COLUMNS, {"dedupe.t": {}}).land("a.csv", "k\n1\n")
    space.run("--dry-run")
    assert sorted(path.name for path in space.root.iterdir()) == ["landing", "pipeline-registry.yaml", "pipelines"]
    space.run()
    events = space.audit("SELECT * FROM events")
    space.land("b.csv", "k\n1\n2\n")
    assert space.run("--dry-run")["rows"] == {"read": 2, "delivered": 1, "rejected": 0, "dropped": 1}
    assert (space.rows(), space.audit("SELECT * FROM events")) == ([["1"]], events)


def test_paths_resolve_from_the_workspace_not_the_current_directory(space, tmp_path, monkeypatch):
    space.define(COLUMNS).land("a.csv", "k\n1\n")
    monkeypatch.chdir(tmp_path)
    assert filedge.run(filedge.load(space.config)).rows.delivered == 1
    assert space.rows() == [["1"]]


def test_a_renamed_pipeline_does_not_deliver_its_files_again(space):
    space.define(COLUMNS, to=["sqlite"]).land("a.csv", "k\n1\n")
    space.run()
    registry = space.root / "pipeline-registry.yaml"
    registry.write_text(registry.read_text().replace("id: t", "id: u"))
    space.lose_audit()
    assert "a.csv: it was already delivered" in space.filedge("run", expect=1).output
    assert space.rows("sqlite") == [["1"]]


def test_a_deleted_destination_is_pointed_out(space):
    space.define(COLUMNS).land("a.csv", "k\n1\n")
    space.run()
    shutil.rmtree(space.root / "warehouse")
    assert "warehouse/t lacks 1 file that the audit has as delivered" in space.filedge("run", expect=0).output


@pytest.mark.parametrize(("most", "overlap"), [({}, True), ({"max_concurrency": 1}, False)])
def test_independent_steps_really_overlap(space, monkeypatch, most, overlap):
    meeting, met = threading.Barrier(2, timeout=30 if overlap else 0.2), []
    for kind in ("validate", "dedupe"):

        def run(self, rows, real=KINDS.steps[kind].run):
            try:
                meeting.wait()
                met.append(True)
            except threading.BrokenBarrierError:
                met.append(False)
            return real(self, rows)

        monkeypatch.setattr(KINDS.steps[kind], "run", run)
    assert space.define(COLUMNS, {"validate.t": {}, "dedupe.t": {}}, **most).load("k\n1\n1\n") == [["1"]]
    assert met == [overlap] * 2


def test_another_package_adds_an_aspect_through_an_entry_point(space, monkeypatch):
    site = space.root / "site"
    (site / "counting-1.dist-info").mkdir(parents=True)
    (site / "counting-1.dist-info/METADATA").write_text("Name: counting\nVersion: 1\n")
    (site / "counting-1.dist-info/entry_points.txt").write_text("[filedge.aspects]\ncount = counting:Count\n")
    (site / "counting.py").write_text(
        "from filedge.aspects.protocol import Aspect, Observer\n"
        "class Printer(Observer):\n"
        "    def observe(self, seen):\n"
        "        print(seen.position, seen.step, seen.rows['k'].to_pylist())\n"
        "class Count(Aspect):\n"
        "    def open(self, setting):\n"
        "        return Printer()\n"
    )
    aspects = {"count.after": {}, "count.before": {"position": "BEFORE_STEP"}, "count.off": {"enabled": False}}
    space.define(COLUMNS, {"validate.t": {"recover_on_failure": True, "max_rejected": 1}}, aspects=aspects).land(
        "a.csv", "k\n1\nx\n"
    )
    said, _ = space.process("run", env={**os.environ, "PYTHONPATH": str(site)}).communicate()
    assert said.splitlines()[:2] == ["before_step validate.t ['1', 'x']", "after_step validate.t [1]"]


def test_a_link_that_leads_nowhere_stops_nothing(space):
    space.define(COLUMNS).land("a.csv", "k\n1\n")
    for name, target in (("loop.csv", "loop.csv"), ("gone.csv", "nothing")):
        (space.root / "landing" / name).symlink_to(target)
    assert space.run()["files"] == {"committed": 1, "failed": 0, "skipped": 0}
