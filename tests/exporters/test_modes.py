"""`replace` and `merge`, in every kind of table."""

import shutil
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filedge.exporters import postgres, sqlite
from filedge.exporters.sql import merge
from tests.space import TABLES, chunks_of, fresh_space

every_table = pytest.mark.parametrize("kind", TABLES)
CHANGES = {"k": "integer", "at": "integer", "op": "string"}
MERGE = {"mode": "merge", "keys": ["k"], "sequence_by": "at", "delete_when": "op = 'D'"}
change = st.tuples(st.integers(0, 3), st.integers(0, 4), st.sampled_from("abD"))


@pytest.mark.long
@pytest.mark.parametrize("in_place", [False, True])
@settings(max_examples=10)
@given(st.lists(st.tuples(st.lists(change, max_size=6), st.booleans()), min_size=1, max_size=5), st.booleans())
def test_a_merge_equals_applying_the_changes_one_by_one(in_place, files, sequenced):
    options, model = MERGE if sequenced else {key: MERGE[key] for key in ("mode", "keys", "delete_when")}, {}
    watched = [
        mock.patch.object(each, "is_watched", lambda *_: in_place) for each in (sqlite.SqliteFile, postgres.Server)
    ]
    with fresh_space() as space, chunks_of(24), watched[0], watched[1], mock.patch.object(merge, "FEW", 1):
        space.define(CHANGES, to=dict.fromkeys(TABLES, options), source={"on_new_columns": "ignore"})
        for number, (changes, runs) in enumerate(files):
            space.land(f"{number}.csv", f"k,at,op,n{number}\n" + "".join(f"{k},{at},{op},\n" for k, at, op in changes))
            for k, at, op in changes:
                model[k] = model[k] if sequenced and k in model and model[k][0] > at else (at, op)
            if runs:
                space.run()
        space.run()
        for kind in TABLES:
            assert sorted(space.rows(kind)) == sorted(
                [str(k), str(at), op] for k, (at, op) in model.items() if op != "D"
            )
        assert space.json("verify")["ok"]


@every_table
def test_times_in_other_zones_and_with_fractions_are_in_sequence(space, kind):
    space.define(
        {"k": "string", "n": "string", "at": "timestamp"},
        to={kind: {"mode": "merge", "keys": ["k", "n"], "sequence_by": "at"}},
    )
    for at, time in enumerate(["10:00:00.5Z", "11:00:00+01:00", "10:00:00.25Z"]):
        space.run(space.land(f"{at}.csv", f"k,n,at\na,b,2031-01-01T{time}\n"))
    assert [row[2][17:21] for row in space.rows(kind)] == ["00.5"]


@every_table
def test_a_change_without_its_key_fails_its_file_alone(space, kind):
    space.define(CHANGES, to={kind: MERGE}).land("a.csv", "k,at,op\n1,1,a\n,1,a\n")
    space.land("b.csv", "k,at,op\n2,1,a\n")
    assert f"a.csv:3: {kind}.t: k is empty" in space.filedge("run", expect=1).output
    assert space.keys(kind) == [2]


@every_table
def test_a_grown_file_merges_its_new_lines_alone(space, kind):
    space.define(CHANGES, to={kind: {"mode": "merge", "keys": "k"}, "parquet": {}})
    for name, text in (("log.csv", "1,1,old"), ("other.csv", "1,2,new"), ("log.csv", "1,1,old\n2,1,a")):
        space.run(space.land(name, "k,at,op\n" + text))
    assert (sorted(space.rows(kind)), len(space.rows())) == ([["1", "2", "new"], ["2", "1", "a"]], 3)
    space.run(space.land("log.csv", "k,at,op\n1,1,old\n2,1,ab"))
    assert sorted(space.rows(kind)) == [["1", "2", "new"], ["2", "1", "ab"]]
    assert space.json("verify")["ok"]


@every_table
@pytest.mark.parametrize(
    "options", [{"mode": "merge", "keys": "k", "delete_when": "op = 'D'"}, MERGE], ids=["in order", "by sequence"]
)
def test_undoing_a_merged_file_brings_back_what_it_overwrote_and_deleted(space, kind, options):
    space.define(CHANGES, to={kind: options})
    for name, rows in (("a", "1,1,a\n2,1,a\n3,1,a"), ("b", "1,9,b\n2,9,D\n4,9,b\n5,9,D"), ("c", "3,2,c")):
        space.run(path := space.land(f"{name}.csv", f"k,at,op\n{rows}\n"))
        path.unlink()
    space.alter(kind, "INSERT INTO t (k, op) VALUES (7, 'own')")
    before = [row for row in space.records(kind) if row["k"] == 3]
    space.filedge("undo", "b.csv", "--reason", "wrong", "--yes", expect=0)
    space.run(space.land("d.csv", "k,at,op\n5,2,d\n"))
    assert [row[0] + row[2] for row in sorted(space.rows(kind))] == ["1a", "2a", "3c", "5d", "7own"]
    assert before == [row for row in space.records(kind) if row["k"] == 3]
    space.alter(kind, "DELETE FROM t WHERE k = 7")
    space.filedge("reload", "b.csv", "--reason", "right after all", expect=0)
    assert [row[0] + row[2] for row in sorted(space.rows(kind))] == ["1b", "3c", "4b", *["5d"] * (options != MERGE)]
    assert space.json("verify")["ok"]


def test_old_files_are_not_merged_over_new_ones(space):
    space.define(CHANGES).run(space.land("a.csv", "k,at,op\n1,1,old\n"))
    space.define(CHANGES, to={"parquet": {}, "sqlite": {"mode": "merge", "keys": "k"}}).run(
        space.land("b.csv", "k,at,op\n1,2,new\n")
    )
    space.filedge("reload", "--missing", "--reason", "fill", expect=0)
    assert space.rows("sqlite") == [["1", "2", "new"]]


@every_table
def test_replace_keeps_the_latest_file_and_undo_brings_back_the_one_before(space, kind):
    space.define({"k": "integer"}, to={kind: {"mode": "replace"}, "parquet": {}})
    for name, text in (("a.csv", "1\n2"), ("b.csv", "3"), ("c.csv", "4\n5"), ("d.csv", "x")):
        space.land(name, f"k\n{text}\n")
    space.run(expect=1)
    assert (space.keys(kind), space.keys("parquet")) == ([4, 5], [1, 2, 3, 4, 5])
    space.filedge("reload", "a.csv", "--reason", "an old file stays old", expect=0)
    assert space.keys(kind) == [4, 5]
    space.filedge("undo", "c.csv", "--reason", "wrong", "--yes", expect=0)
    assert (space.keys(kind), space.keys("parquet"), space.json("verify")["ok"]) == ([3], [1, 2, 3], True)
    (space.root / "landing/a.csv").unlink()
    shutil.rmtree(space.root / "state/t/archive")
    assert "a.csv was replaced by b.csv" in space.filedge("undo", "b.csv", "--reason", "too", "--yes", expect=2).output


@every_table
def test_replace_refuses_a_file_with_no_rows_unless_allowed(space, kind):
    space.define({"k": "integer"}, to={kind: {"mode": "replace"}}).run(space.land("a.csv", "k\n1\n"))
    assert "would empty that table" in space.filedge("run", space.land("b.csv", "k\n"), expect=1).output
    assert space.keys(kind) == [1]
    space.define({"k": "integer"}, to={kind: {"mode": "replace", "allow_empty": True}}).run()
    assert space.keys(kind) == []


def test_dedupe_within_a_file_goes_with_replace(space):
    space.define({"k": "integer"}, {"dedupe.t": {"within": "file"}}, to={"sqlite": {"mode": "replace"}})
    space.land("a.csv", "k\n1\n2\n")
    space.land("b.csv", "k\n1\n1\n3\n")
    space.run()
    assert space.keys("sqlite") == [1, 3]


@pytest.mark.parametrize(
    ("options", "rest", "message"),
    [
        ({"mode": "merge"}, {}, "merge needs keys"),
        ({"keys": ["k"]}, {}, "keys has no effect without `mode: merge`"),
        ({**MERGE, "keys": ["kk"]}, {}, 'Did you mean "k"'),
        ({**MERGE, "sequence_by": "op"}, {}, "sequence_by is string"),
        ({**MERGE, "delete_when": "op"}, {}, "delete_when must be true or false"),
        ({"mode": "REPLACE"}, {"steps": {"dedupe.t": {}}}, "replace would then lose them"),
    ],
)
def test_options_that_cannot_work_are_refused(space, options, rest, message):
    assert message in space.define(CHANGES, to={"sqlite": options}, **rest).filedge("plan", expect=2).output


def test_a_merge_updates_in_place_and_sets_off_no_cascade(space):
    space.define(CHANGES, to={"postgres": MERGE}).run(space.land("a.csv", "k,at,op\n1,1,a\n2,1,a\n"))
    space.alter(
        "postgres", "CREATE UNIQUE INDEX ON t (k); CREATE TABLE child (k bigint REFERENCES t (k) ON DELETE CASCADE)"
    )
    space.alter("postgres", "INSERT INTO child VALUES (1), (2)")
    space.run(space.land("b.csv", "k,at,op\n1,2,b\n2,2,D\n"))
    assert (space.rows("postgres"), space.rows("postgres", "child")) == ([["1", "2", "b"]], [["1"]])
    space.filedge("undo", "b.csv", "--reason", "wrong", "--yes", expect=0)
    assert (sorted(space.rows("postgres")), space.rows("postgres", "child")) == (
        [["1", "1", "a"], ["2", "1", "a"]],
        [["1"]],
    )


@every_table
def test_a_merge_leaves_one_row_of_a_key_that_was_appended_twice(space, kind):
    space.define(CHANGES, to=[kind]).run(space.land("a.csv", "k,at,op\n1,1,a\n1,2,a\n"))
    space.define(CHANGES, to={kind: MERGE}).run(space.land("b.csv", "k,at,op\n1,3,b\n"))
    assert space.rows(kind) == [["1", "3", "b"]]


@every_table
def test_a_row_that_breaks_the_users_index_fails_its_file_alone(space, kind):
    space.define({"k": "integer"}, to=[kind, "parquet"]).run(space.land("a.csv", "k\n1\n"))
    space.alter(kind, "CREATE UNIQUE INDEX own ON t (k)")
    for name, text in (("b.csv", "2"), ("c.csv", "3\n1"), ("d.csv", "4")):
        space.land(name, f"k\n{text}\n")
    [failure] = space.run(expect=1)["unresolved"]
    assert (failure["reason"].startswith("c.csv: a row of it is refused by"), space.keys(kind, "parquet")) == (
        True,
        [1, 2, 4],
    )


@every_table
def test_a_large_file_that_breaks_the_users_index_early_leaves_the_connection_usable(space, kind):
    space.define({"k": "integer"}, to=[kind]).run(space.land("a.csv", "k\n1\n"))
    space.alter(kind, "CREATE UNIQUE INDEX own ON t (k)")
    space.land("b.csv", "k\n" + "".join(f"{n}\n" for n in range(20_000)))
    space.land("c.csv", "k\n2\n")
    with chunks_of(5_000):
        assert [each["name"] for each in space.run(expect=1)["unresolved"]] == ["b.csv"]
    assert space.keys(kind) == [1, 2]


@every_table
@pytest.mark.parametrize(
    ("mode", "source", "name", "text"),
    [
        ("append", {}, "a.csv", "k\n1\n2\n"),
        ("append", {"on_resend": "supersede"}, "a.csv", "k\n2\n1\n"),
        ("replace", {}, "b.csv", "k\n2\n1\n"),
    ],
    ids=["grows", "supersedes", "replaces"],
)
def test_a_unique_index_lets_a_file_take_anothers_place(space, kind, mode, source, name, text):
    space.define({"k": "integer"}, to={kind: {"mode": mode}}, source=source).run(space.land("a.csv", "k\n1\n"))
    space.alter(kind, "CREATE UNIQUE INDEX own ON t (k)")
    with chunks_of(64):
        space.run(space.land(name, text + "5\n" * 40 + "x\n"), expect=1)
    assert space.keys(kind) == [1]
    space.filedge("requeue", name, "--dismiss", "--reason", "a test", expect=0)
    space.run(space.land(name, text))
    assert space.keys(kind) == [1, 2]
