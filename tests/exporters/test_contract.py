"""The contract suite on each built-in exporter, and what more those must do. A kind joins by a line in `EXPORTERS`."""

import datetime as dt
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from random import Random

import duckdb
import pytest

from filedge.testing import ExporterContract
from tests.space import EXPORTERS, READABLE, TABLES, chunks_of

every_kind = pytest.mark.parametrize("kind", EXPORTERS)
every_readable_kind = pytest.mark.parametrize("kind", READABLE)


class TestBuiltIn(ExporterContract):
    @pytest.fixture(params=EXPORTERS)
    def kind(self, request):
        return request.param

    @pytest.fixture
    def root(self, space):
        return space.root

    @pytest.fixture
    def options(self, space, kind):
        return space.exporter(kind)

    @pytest.fixture
    def delivered(self, space, kind):
        return lambda: space.records(kind)

    @pytest.mark.long
    def test_a_crash_at_any_moment_of_a_commit_loses_and_doubles_nothing(self, workspace):
        super().test_a_crash_at_any_moment_of_a_commit_loses_and_doubles_nothing(workspace)


@every_kind
def test_json_keeps_its_digits(space, kind):
    space.define({"k": "integer", "j": "json"}, to=[kind]).run(space.land("a.csv", "k,j\n1,[1.10]\n2,\n"))
    assert space.rows(kind) == [["1", "[Decimal('1.10')]" if kind in ("ndjson", "nats") else "[1.10]"], ["2", None]]
    assert space.json("verify")["ok"]


@every_readable_kind
def test_rows_keep_their_order_past_what_is_held_at_once(space, kind):
    count = 130_000
    with chunks_of(count // 2):
        space.define({"k": "integer"}, to=[kind]).run(
            space.land("a.csv", "k\n" + "".join(f"{n}\n" for n in range(count)))
        )
    assert [int(row["k"]) for row in space.records(kind)] == list(range(count))


@every_readable_kind
@pytest.mark.parametrize(
    ("columns", "difference"),
    [
        ({"k": "string", "v": "string"}, "k is "),
        ({"k": "integer"}, "it has v"),
        ({"k": "integer", "v": "string", "w": "string"}, "it lacks w"),
    ],
)
def test_other_columns_stop_the_run_before_any_write(space, kind, columns, difference):
    space.define({"k": "integer", "v": "string"}, to=[kind]).run(space.land("a.csv", "k,v\n1,a\n"))
    space.define(columns, to=[kind]).land("b.csv", "k,v,w\n2,b,c\n")
    for command in ("run", "healthcheck"):
        assert difference in space.filedge(command, expect=2).output
    assert space.rows(kind) == [["1", "a"]]


@every_kind
def test_a_destination_refuses_another_audit_db(space, kind, monkeypatch):
    monkeypatch.setenv("T_AUDIT_DB_URL", f"sqlite:///{space.root}/real.db")
    space.define({"k": "integer"}, to=[kind]).land("a.csv", "k\n1\n")
    space.run()
    monkeypatch.delenv("T_AUDIT_DB_URL")
    said = space.filedge("run", expect=2).output
    assert "under another Audit DB" in said
    assert "Point env:T_AUDIT_DB_URL at that Audit DB" in said
    assert (space.rows(kind), space.audit("SELECT * FROM events")) == ([["1"]], [])


@pytest.mark.parametrize("kind", [kind for kind in READABLE if kind != "postgres"])
def test_something_else_in_its_place_is_the_surroundings_fault(space, kind):
    space.define({"k": "integer"}, to=[kind]).land("a.csv", "k\n1\n")
    path = space.root / next(iter(EXPORTERS[kind].values()))
    path.parent.mkdir()
    path.write_text("not a database " * 1000)
    assert space.run(expect=3)["unresolved"] == []
    path.unlink()
    assert space.run()["rows"]["delivered"] == 1


@pytest.mark.parametrize("kind", TABLES)
def test_two_items_share_one_database(space, kind):
    items = {"a": {"columns": {"k": "integer"}}, "b": {"columns": {"v": "string"}}}
    space.define(items=items, exporters={f"{kind}.{name}": space.exporter(kind) for name in items})
    with chunks_of(64):
        space.run(space.land("a.csv", "k,v\n" + "1,x\n" * 100))
        space.filedge("reload", "a.csv", "--reason", "again", expect=0)
    assert (space.rows(kind, "a"), space.rows(kind, "b")) == ([["1"]] * 100, [["x"]] * 100)


@pytest.mark.parametrize("mode", [{}, {"mode": "merge", "keys": ["k"]}], ids=["append", "merge"])
def test_duckdb_keeps_the_order_of_row_groups_that_are_written_at_once(space, mode):
    space.define({"k": "integer"}, to={"duckdb": mode})
    with chunks_of(500_000):
        space.run(space.land("a.csv", "k\n" + "".join(f"{n}\n" for n in range(620_000))))
    with duckdb.connect(space.root / "warehouse/t.duckdb") as database:
        assert database.sql("SELECT k FROM t").to_arrow_table()["k"].to_pylist() == list(range(620_000))


def test_another_reader_gets_the_numbers_that_parquet_stores_as_differences(space):
    random, top = Random(1), 2**63 - 1
    numbers = [top, -top - 1, top - 1, *(random.randint(-top, top) for _ in range(3000))]
    rows = [(n, Decimal(n // 10).scaleb(-2), dt.date.fromordinal(n % 3_000_000 + 1)) for n in numbers]
    space.define({"n.1": "integer", "amount": "decimal", "day": "date"})
    space.run(space.land("a.csv", "n.1,amount,day\n,0,\n" + "".join(f"{n},{a},{d}\n" for n, a, d in rows)))
    assert duckdb.sql("SELECT #1, #2, #3 FROM 'warehouse/t/*.parquet'").fetchall() == [(None, 0, None), *rows]
    stored = duckdb.sql("SELECT encodings FROM parquet_metadata('warehouse/t/*.parquet') LIMIT 3").fetchall()
    assert all("DELTA_BINARY_PACKED" in each for (each,) in stored)


@every_readable_kind
def test_migrate_adds_a_column_and_reload_fills_it(space, kind):
    space.define({"k": "integer"}, to=[kind]).land("a.csv", 'k,v,n\n1,"=a,\r\nb",2.50\n')
    space.run()
    space.define({"k": "integer", "v": "string", "n": "decimal"}, to=[kind]).land("b.csv", "k,v,n\n2,b,1\n")
    assert "filedge migrate --pipeline t" in space.filedge("run", expect=2).output
    assert list(space.json("migrate", "--dry-run")["added"][f"{kind}.t"]) == ["v", "n"]
    assert "pass --yes" in space.filedge("migrate", expect=2).output
    space.filedge("migrate", "--yes", expect=0)
    space.run()
    assert [(int(row["k"]), row.get("v")) for row in space.records(kind)] == [(1, None), (2, "b")]
    assert space.json("verify")["ok"]
    space.filedge("reload", "--all-files", "--reason", "fill v", expect=0)
    assert sorted(space.rows(kind)) == [["1", "'" * (kind == "csv") + "=a,\r\nb", "2.50"], ["2", "b", "1.00"]]
    assert "have the pipeline's columns" in space.filedge("migrate", expect=0).output


@every_readable_kind
def test_migrate_never_drops_or_changes_a_column(space, kind):
    space.define({"k": "integer", "v": "string"}, to=[kind]).run(space.land("a.csv", "k,v\n1,a\n"))
    for columns in ({"k": "integer", "w": "string"}, {"k": "string", "v": "string", "w": "string"}):
        assert "nothing was changed" in space.define(columns, to=[kind]).filedge("migrate", "--yes", expect=2).output
    assert space.rows(kind) == [["1", "a"]]


@every_readable_kind
def test_undo_leaves_the_other_files_of_its_commit_as_they_were(space, kind):
    columns = {"k": "integer", "s": "string", "d": {"type": "decimal", "scale": 8}, "at": "timestamp", "j": "json"}
    space.define(columns | {"f": "float", "b": "boolean", "a.b": "date"}, to=[kind])
    cells = [
        '"\'=1,""x""\r\n"',
        "-0.00000001",
        "2031-01-02T03:04:05.000006Z",
        '"{""a"":\n1}"',
        "1e-7",
        "no",
        "2031-01-02",
    ]
    for at in range(3):
        space.land(f"{at}.csv", f"k,s,d,at,j,f,b,a.b\n{at},{','.join(cells)}\n{at},,,,,,,\n")
    space.run()
    before = space.records(kind)
    space.filedge("undo", "1.csv", "--reason", "test data", "--yes", expect=0)
    assert space.records(kind) == [row for row in before if int(row["k"]) != 1]
    assert space.json("verify")["ok"]


@every_kind
def test_a_new_exporter_is_filled_without_touching_the_others(space, kind):
    other = "sqlite" if kind == "duckdb" else "duckdb"
    space.define({"k": "integer"}, {"dedupe.t": {}}, to=[other])
    for name, text in (("a.csv", "k\n1\n2\n"), ("b.csv", "k\n2\n3\n"), ("c.csv", "k\n")):
        space.run(space.land(name, text))
    space.alter(other, "UPDATE t SET _source_row = 99")
    space.define({"k": "integer"}, {"dedupe.t": {}}, to=[other, kind]).land("d.csv", "k\n3\n4\n")
    assert "lacks 3 files" in space.filedge("run", expect=0).output
    assert len(space.json("verify", expect=1)["discrepancies"]) == 3
    assert space.json("reload", "--missing", "--reason", "new exporter")["files"]["committed"] == 3
    assert (space.keys(kind, other), space.json("verify")["ok"]) == ([1, 2, 3, 4], True)
    assert [row["_source_row"] for row in space.records(other)] == [99, 99, 99, 3]
    assert "No destination lacks" in space.filedge("reload", "--missing", "--reason", "again", expect=0).output


def test_a_duckdb_file_that_is_open_elsewhere_is_exit_3(space):
    space.define({"k": "integer"}, to=["duckdb"]).run(space.land("a.csv", "k\n1\n"))
    code = "import duckdb; held = duckdb.connect('warehouse/t.duckdb', read_only=True); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        said = space.filedge("run", space.land("b.csv", "k\n2\n"), expect=3).output
        reader.communicate(b"\n")
    assert "warehouse/t.duckdb is open in another program" in said


def test_sqlite_stores_a_decimal_as_text(space):
    space.define({"n": "decimal"}, to=["sqlite"]).run(space.land("a.csv", "n\n1234567890123456.10\n"))
    with closing(sqlite3.connect(space.root / "warehouse/t.sqlite")) as database:
        assert database.execute("SELECT n, typeof(n) FROM t").fetchall() == [("1234567890123456.10", "text")]
