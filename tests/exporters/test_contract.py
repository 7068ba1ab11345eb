"""What every exporter must do. A new kind joins by its line in `EXPORTERS`."""

import datetime as dt
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.space import EXPORTERS, pieces_of

every_kind = pytest.mark.parametrize("kind", EXPORTERS)


@every_kind
def test_every_type_arrives_exactly(space, kind):
    columns = {"s": "string", "i": "integer", "d": {"type": "decimal", "precision": 38, "scale": 10}, "f": "float"}
    columns |= {"b": "boolean", "day": "date", "wall": "datetime", "at": "timestamp", "j": "json"}
    text = (
        "s,i,d,f,b,day,wall,at,j\n"
        "007,9007199254740993,1234567890123456789012345678.0000000001,0.1,yes,0001-01-01,"
        "2031-03-05 01:02:03.000004,2031-03-05T01:00:00+01:00,[1.10]\n"
        "é'; --,,-0.00000001,,,,2031-03-05 00:00,,\n"
    )
    space.define(columns, to=[kind]).run(space.land("a.csv", text))
    first, second = space.rows(kind)
    assert first[:4] == ["007", "9007199254740993", "1234567890123456789012345678.0000000001", "0.1"]
    assert (first[4] in ("True", "1"), first[5], first[8]) == (True, "0001-01-01", "[1.10]")
    assert dt.datetime.fromisoformat(first[6]) == dt.datetime(2031, 3, 5, 1, 2, 3, 4)
    assert dt.datetime.fromisoformat(first[7]) == dt.datetime(2031, 3, 5, tzinfo=dt.UTC)
    assert second[:6] + second[7:] == ["é'; --", None, "-0.0000000100", *[None] * 5]


@every_kind
def test_names_are_only_names(space, kind):
    table = 'x"; DROP TABLE y; --/../[1]'
    space.define({'a"b': "string", "select": "integer", "?1 %s": "string"}, to=[kind], item={"dest_table": table})
    for at in range(2):
        assert space.run(space.land(f"{at}.csv", f'"a""b",select,?1 %s\nx,{at},y\n'))["rows"]["delivered"] == 1
    assert space.filedge("healthcheck").exit_code == 0


@every_kind
def test_rows_keep_their_order_across_batches(space, kind):
    with pieces_of(100_000):
        space.define({"k": "integer"}, to=[kind]).run(
            space.land("a.csv", "k\n" + "".join(f"{n}\n" for n in range(130_000)))
        )
    assert [row["k"] for row in space.records(kind)] == list(range(130_000))


@every_kind
def test_a_file_that_fails_late_leaves_nothing(space, kind):
    space.define({"k": "integer"}, to=[kind]).land("a.csv", "k\n" + "1\n" * 300_000 + "x\n")
    with pieces_of(20_000):
        space.run(expect=1)
    assert space.rows(kind) == []
    space.land("a.csv", "k\n1\n")
    space.run()
    assert space.rows(kind) == [["1"]]


@every_kind
def test_a_file_with_no_rows_is_committed(space, kind):
    space.define({"k": "integer"}, to=[kind]).land("a.csv", "k\n")
    assert [space.run()["files"]["committed"] for _ in range(2)] == [1, 0]


@every_kind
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


@every_kind
def test_a_destination_refuses_an_older_copy_of_its_audit_db(space, kind):
    space.define({"k": "integer"}, to=[kind]).run(space.land("a.csv", "k\n1\n"))
    shutil.copy(space.root / "state/t/audit.db", space.root / "backup.db")
    space.run(space.land("b.csv", "k\n2\n"))
    shutil.copy(space.root / "backup.db", space.root / "state/t/audit.db")
    assert "may be an older copy" in space.filedge("run", expect=2).output
    assert space.rows(kind) == [["1"], ["2"]]


@every_kind
def test_something_else_in_its_place_is_the_surroundings_fault(space, kind):
    space.define({"k": "integer"}, to=[kind]).land("a.csv", "k\n1\n")
    path = space.root / next(iter(EXPORTERS[kind].values()))
    path.parent.mkdir()
    path.write_text("not a database " * 1000)
    assert space.run(expect=3)["unresolved"] == []
    path.unlink()
    assert space.run()["rows"]["delivered"] == 1


@pytest.mark.parametrize("kind", ["duckdb", "sqlite"])
def test_two_items_share_one_database(space, kind):
    items = {"a": {"columns": {"k": "integer"}}, "b": {"columns": {"v": "string"}}}
    space.define(items=items, exporters={f"{kind}.{name}": EXPORTERS[kind] for name in items}).run(
        space.land("a.csv", "k,v\n1,x\n")
    )
    assert (space.rows(kind, "a"), space.rows(kind, "b")) == ([["1"]], [["x"]])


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
