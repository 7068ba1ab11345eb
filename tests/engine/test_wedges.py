"""No file and no crash keeps a pipeline from loading its other files."""

from filedge.exporters.files import partitions
from filedge.exporters.files.folder import Folder
from filedge.readers.csv import CsvReader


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
    split = CsvReader.split
    monkeypatch.setattr(CsvReader, "split", lambda self, file: split(self, {"good.csv": file}[file.name]))
    assert "KeyError" in fails_alone(space.define({"k": "integer"}), "k\n1\n", "k\n2\n")


def test_a_file_that_a_destination_has_no_memory_for_fails_alone(space, monkeypatch):
    write = Folder.write

    def greedy(self, table, rows):
        if 1 in rows["k"].to_pylist():
            raise MemoryError
        write(self, table, rows)

    monkeypatch.setattr(Folder, "write", greedy)
    assert "not enough memory" in fails_alone(space.define({"k": "integer"}), "k\n1\n", "k\n2\n")
