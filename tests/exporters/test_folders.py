"""The exporters that write files."""

import csv
import json
import threading
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filedge.exporters.files import folder, manifests
from tests.space import fresh_space


def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(space):
    texts = ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", " =1", "'=1", "a;=1", "-12.5", "+49301234", "'quoted", "a-b"]
    lines = "".join(json.dumps({"=s": text, "n": -1.5}) + "\n" for text in texts)
    space.define({"=s": "string", "n": "decimal"}, to=["csv"], format="ndjson").run(space.land("a.ndjson", lines))
    [path] = space.root.glob("warehouse/t-csv/*.csv")
    header, *rows = csv.reader(path.open(newline=""))
    assert (header[0], {row[1] for row in rows}) == ("'=s", {"-1.50"})
    assert [row[0] for row in rows] == [*(f"'{text}" for text in texts[:7]), *texts[7:]]
    assert '"a;=1"' in path.read_text()


@settings(max_examples=15)
@given(
    st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from("'=\"\\\r\n,"), min_size=1), min_size=1, max_size=8)
)
def test_any_text_survives_ndjson_and_a_rewritten_csv(texts):
    with fresh_space() as space:
        space.define({"s": "string"}, to=["ndjson", "csv"], format="ndjson")
        space.land("a.ndjson", "".join(json.dumps({"s": text}) + "\n" for text in texts))
        space.land("b.ndjson", '{"s": "other", "n": 1}\n')
        space.run()
        before = space.records("csv")
        space.filedge("undo", "b.ndjson", "--reason", "test", "--yes", expect=0)
        assert ([row["s"] for row in space.records("ndjson")], space.records("csv")) == (texts, before[:-1])


def test_partitions_change_no_value_for_duckdb_or_arrow(space, monkeypatch):
    monkeypatch.setattr(folder, "MOST_OPEN", 2)
    values = ["007", "12", "../up", "a b/é=%", "NULL", None, "x" * 400]
    space.define({"k": "string", "n": "decimal"}, to={"parquet": {"partition_by": "k"}})
    for at in range(2):
        space.land(f"{at}.csv", "k,n\n" + "".join(f"{value or ''},{at}.10\n" for value in values))
    space.run()
    space.filedge("undo", "0.csv", "--reason", "test", "--yes", expect=0)
    expected = {(value, Decimal("1.10")) for value in values}
    assert set(duckdb.sql("SELECT k, n FROM 'warehouse/t/**/*.parquet'").fetchall()) == expected
    assert {(row["k"], row["n"]) for row in pq.read_table("warehouse/t").to_pylist()} == expected
    assert len(list(space.root.glob("warehouse/t/by_k=*"))) == len(values)
    assert space.json("verify")["ok"]
    space.define({"k": "string", "n": "decimal"}).land("2.csv", "k,n\na,1\n")
    assert "partitioned by k" in space.filedge("run", expect=2).output


def test_duckdb_reads_the_folder_while_runs_deliver(space):
    space.define({"k": "integer", "p": "string"}, to={"parquet": {"partition_by": "p"}}).run(
        space.land("0.csv", "k,p\n0,a\n")
    )
    counts, done = [], threading.Event()

    def read():
        while not done.is_set():
            counts.append(
                duckdb.connect()
                .sql("SELECT count(*) - count(DISTINCT k) FROM 'warehouse/t/**/*.parquet'")
                .fetchall()[0]
            )
        counts.append("ended")

    (reader := threading.Thread(target=read)).start()
    for at in range(1, 8):
        space.run(space.land(f"{at}.csv", "k,p\n" + "".join(f"{at}{n:05},{'abc'[n % 3]}\n" for n in range(20_000))))
    done.set()
    reader.join()
    assert set(counts) == {(0,), "ended"}


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_folder_keeps_its_order_of_columns(space, kind):
    space.define({"a": "string", "b": "string"}, to=[kind]).run(space.land("1.csv", "a,b\n1,2\n"))
    space.define({"b": "string", "a": "string"}, to=[kind]).run(space.land("2.csv", "a,b\n3,4\n"))
    assert space.rows(kind) == [["1", "2"], ["3", "4"]]


def test_many_manifests_are_read_through_an_index(space, monkeypatch):
    monkeypatch.setattr(manifests, "MOST_LOOSE", 2)
    space.define({"k": "integer"})
    for at in range(8):
        space.run(space.land(f"{at}.csv", f"k\n{at}\n"))
    space.filedge("undo", "1.csv", "--reason", "test", "--yes", expect=0)
    assert len(json.loads((space.root / "warehouse/t/_filedge/index.json").read_text())) > 4
    assert (space.keys("parquet"), space.json("verify")["ok"]) == ([0, 2, 3, 4, 5, 6, 7], True)


def test_ndjson_is_read_back_whatever_its_json_columns_hold(space):
    space.define({"j": "json", "n": "decimal"}, to=["ndjson"]).run(
        space.land("a.csv", 'j,n\n[1e400],1.10\n"""\\ud800""",2\n')
    )
    assert space.json("verify")["ok"]


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"aspects": {"persistence.all": {"dir": "warehouse/t"}}}, "would write inside the folder of parquet.t"),
        ({"to": {"parquet": {}, "csv": {"dir": "warehouse/t/csv"}}}, "would write inside the folder of parquet.t"),
        ({"to": {"csv": {"dir": "landing/"}}}, "writes into the watched directory"),
        ({"aspects": {"metrics.all": {"file": "warehouse/t.sqlite"}}}, "must end in .prom"),
    ],
)
def test_nothing_writes_where_it_would_be_taken_for_rows_or_destroy_them(space, sections, message):
    assert message in space.define({"k": "integer"}, **sections).filedge("run", expect=2).output
