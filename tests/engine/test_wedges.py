"""No file and no crash keeps a pipeline from loading its other files."""

import resource
import sys

import openpyxl
import pytest

from filedge.exporters.files import partitions
from filedge.exporters.files.folder import Folder
from filedge.readers.delimited.reader import DelimitedReader
from tests.engine.test_crashes import crash_between_destinations
from tests.space import LOCAL

WHY = ("--reason", "test")


def fails_alone(space, bad, good):
    """What a run says of bad.csv."""
    space.land("bad.csv", bad)
    space.land("good.csv", good)
    report = space.run(expect=1)
    assert [each["name"] for each in report["committed"]] == ["good.csv"]
    [failure] = report["failed"]
    assert failure["name"] == "bad.csv"
    return failure["reason"]


def test_a_value_that_sql_cannot_take_fails_its_file_alone(space):
    steps = {"sql.t": {"columns": {"utc": 'timezone(zone, "at")'}, "adds": {"utc": "timestamp"}}}
    space.define({"zone": "string", "at": "datetime"}, steps)
    said = fails_alone(space, *(f"zone,at\n{zone},2031-03-01 10:00:00\n" for zone in ("Nowhere", "UTC")))
    assert "sql.t" in said and "Nowhere" in said


def test_too_many_partitions_fail_their_file_alone(space, monkeypatch):
    monkeypatch.setattr(partitions, "MOST_PARTITIONS", 2)
    space.define({"k": "integer"}, to={"parquet": {"partition_by": "k"}})
    assert "limit of 2 partitions" in fails_alone(space, "k\n1\n2\n3\n", "k\n4\n5\n")


def test_a_readers_own_fault_fails_the_file_that_sets_it_off(space, monkeypatch):
    split = DelimitedReader.split
    monkeypatch.setattr(DelimitedReader, "split", lambda self, file: split(self, {"good.csv": file}[file.name]))
    assert "KeyError" in fails_alone(space.define({"k": "integer"}), "k\n1\n", "k\n2\n")


def test_a_file_that_a_destination_has_no_memory_for_fails_alone(space, monkeypatch):
    write = Folder.write

    def greedy(self, table, rows):
        if 1 in rows["k"].to_pylist():
            raise MemoryError
        write(self, table, rows)

    monkeypatch.setattr(Folder, "write", greedy)
    assert "not enough memory" in fails_alone(space.define({"k": "integer"}), "k\n1\n", "k\n2\n")


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
@pytest.mark.parametrize(("cell", "code"), [("I1048576", 0), ("CV499999", 1)])
def test_a_workbook_within_the_limit_fits_in_2_gb_and_one_past_it_fails_by_name(space, cell, code):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active[cell] = "k", "a", "b"
    book.save(path := space.define({"k": "string"}, format="excel").root / "a.xlsx")
    run = space.process("run", path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2))
    said = run.communicate()[1]
    assert (run.returncode, "the limit of 10,000,000 cells" in said) == (code, bool(code)), said


DEADLY = """
import os, sys
from filedge.cli.main import main
from filedge.readers.delimited.reader import DelimitedReader
split = DelimitedReader.split
DelimitedReader.split = lambda self, file: os.abort() if file.name == "bad.csv" else split(self, file)
main()
"""


def test_a_file_that_kills_two_runs_is_failed_by_the_next(space):
    space.define({"k": "integer"})
    for k, name in enumerate(("a.csv", "bad.csv", "c.csv")):
        space.land(name, f"k\n{k}\n")
    runs = []
    for _ in range(3):
        said = (run := space.process("run", python=("-c", DEADLY))).communicate()[1]
        runs.append(run.returncode)
    assert (runs, space.keys("parquet")) == ([-6, -6, 1], [0, 2])
    assert "bad.csv: 2 runs in a row were killed" in said
    space.filedge("requeue", "bad.csv", *WHY, expect=0)
    space.run()
    assert space.keys("parquet") == [0, 1, 2]


def behind(space):
    """After a crash between the destinations, those that lack the commit."""
    crash_between_destinations(space)
    assert "is unfinished" in space.filedge("healthcheck").output
    return [kind for kind in LOCAL if len(space.rows(kind)) == 1]


def test_a_commit_whose_spool_is_lost_is_made_good_from_the_archive(space):
    assert behind(space)
    for path in (*space.root.glob("state/t/*.spool/*"), *space.root.glob("landing/*")):
        path.unlink()
    space.run()
    assert (space.keys(*LOCAL), space.json("verify")["ok"]) == ([1, 2, 3, 4], True)
    assert "incomplete" in space.filedge("history").output


@pytest.mark.parametrize("way_out", ["undo", "drop the index"])
def test_a_commit_that_a_new_index_refuses_holds_up_no_other_file(space, way_out):
    assert "sqlite" in behind(space)
    space.alter("sqlite", "CREATE UNIQUE INDEX one_v ON t (v)")
    space.land("c.csv", "k,v\n5,c\n")
    assert [each["name"] for each in space.run(expect=1)["unresolved"]] == ["a.csv"]
    assert 5 in space.keys("sqlite") and not space.json("verify", expect=1)["ok"]
    if way_out == "undo":
        space.filedge("undo", "a.csv", *WHY, "--yes")
        space.filedge("undo", "b.csv", *WHY, "--yes", expect=0)
    else:
        space.alter("sqlite", "DROP INDEX one_v")
        space.filedge("requeue", "a.csv", *WHY, expect=0)
    space.run()
    assert (space.keys(*LOCAL), space.json("verify")["ok"]) == ([1, 5] if way_out == "undo" else [1, 2, 3, 4, 5], True)


def test_a_commit_is_finished_without_a_destination_that_has_gone(space):
    assert "sqlite" in behind(space)
    (space.root / "warehouse/t.sqlite").write_text("no database")
    assert space.filedge("run").exit_code > 1
    space.write_config("".join(e for e in space.config.read_text().splitlines(True) if "sqlite.t" not in e)).run()
    assert (space.keys("duckdb", "parquet"), space.json("verify")["ok"]) == ([1, 2, 3, 4], True)
