"""What goes to disk gives the result that memory does."""

import json
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import filedge
from filedge.audit import dedupe_index
from filedge.engine.graph import external_sort
from filedge.rows import keys, sorting
from tests.space import chunks_of, fresh_space

COLUMNS = {"k": "integer", "n": "decimal", "s": "string"}
LENIENT = {"recover_on_failure": True, "max_rejected": "100%"}
row = st.tuples(
    st.sampled_from("12345678x"), st.sampled_from(["1", "2.5", "-3", "0", ""]), st.sampled_from(["a", "B", "é", ""])
)
rank = st.fixed_dictionaries(
    {"by": st.sampled_from([["n"], ["s", "n"], ["n / n"], ["CAST(s AS INT)"], ["k % 3"]]), "descending": st.booleans()},
    optional={"limit": st.integers(1, 9), "rank_column": st.just("place"), "score_column": st.just("score")},
)


@pytest.mark.long
@settings(max_examples=30)
@given(st.lists(row, min_size=3, max_size=40), rank, st.sampled_from(["", "before", "after"]), st.booleans())
def test_a_file_that_is_ranked_on_disk_gives_the_same_rows_and_audit(rows, options, dedupe, checks):
    steps = {"validate.t": LENIENT, "rank.t": {**options, **LENIENT, "requires": ["validate.t"]}}
    if dedupe == "before":
        steps["dedupe.t"], steps["rank.t"]["requires"] = {"by": "k"}, ["validate.t", "dedupe.t"]
    elif dedupe:
        steps["dedupe.t"] = {"by": "k", "requires": "rank.t"}
    if checks:
        steps["validate.late"] = {"item": "t", "requires": "rank.t", "checks": {"positive": "n > 0"}, **LENIENT}
        steps |= {"dedupe.t": {"by": "k", "requires": "validate.late"}} if dedupe == "after" else {}

    def outcome(most):
        with fresh_space() as space, chunks_of(30), mock.patch.object(external_sort, "MOST_BYTES_WHOLE", most):
            space.define(COLUMNS, steps, aspects={"metrics.all": {}})
            assert external_sort.spillable(filedge.load(workspace=space.root).definition) == ["rank.t"]
            report = space.run(space.land("a.csv", "k,n,s\n" + "".join(",".join(each) + "\n" for each in rows)))
            space.run(space.land("b.csv", "k,n,s\n" + "".join(f"{k},1,1\n" for k in range(9))))
            fates = [space.json("lineage", "a.csv", "--line", line)["lineage"][0]["fates"] for line in (2, 3, 4)]
            counts = {step: {**each, "seconds": 0} for step, each in report["steps"].items()}
            notes = {key: value for key, value in report["committed"][0].items() if key != "path"}
            return space.rows(), space.lines(), space.dead_letters(), json.dumps(notes, sort_keys=True), fates, counts

    with mock.patch.multiple(sorting, RUN_BYTES=400, PAGE_BYTES=150):
        assert outcome(1) == outcome(1 << 30)


@pytest.mark.parametrize(
    "steps",
    [
        {"rank.t": {"by": "k"}, "dedupe.t": {}},
        {"rank.t": {"by": "k"}, "rank.again": {"item": "t", "by": "n", "requires": "rank.t"}},
    ],
)
def test_a_graph_that_cannot_be_cut_at_its_rank_is_ranked_in_memory(space, monkeypatch, steps):
    monkeypatch.setattr(external_sort, "MOST_BYTES_WHOLE", 1)
    with chunks_of(8):
        assert [each[0] for each in space.define(COLUMNS, steps).load("k,n,s\n3,1,a\n1,1,a\n2,1,a\n")] == list("123")


@given(st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 2)), max_size=8), max_size=8))
def test_a_key_set_that_spills_is_a_dict(batches):
    found, model = keys.KeySet(), {}
    with mock.patch.object(keys, "MOST_IN_MEMORY", 4):
        for batch in batches:
            pairs = list(dict.fromkeys((top << 62 | bottom, low) for top, bottom, low in batch))
            digests = np.array(pairs, "<u8").reshape(-1, 2)
            owners = found.load_ids(digests)
            assert owners.tolist() == [model.get(pair, -1) for pair in pairs]
            new = [model.setdefault(pair, len(model)) for pair in pairs]
            found.add(digests[owners < 0], np.array(new, np.int64)[owners < 0])


def test_remembered_keys_are_merged_as_they_accumulate_and_none_is_lost(space, any_audit, monkeypatch):
    monkeypatch.setattr(dedupe_index, "PAGE_BITS", 3)
    space.define({"k": "integer"}, {"dedupe.t": {}})
    for at in range(20):
        space.run(space.land(f"{at}.csv", "k\n" + "".join(f"{k}\n" for k in range(at * 10, at * 10 + 15))))
    assert len(space.audit("SELECT * FROM key_runs")) < dedupe_index.FAN
    space.filedge("undo", "3.csv", "--reason", "test", "--yes", expect=0)
    assert space.run(space.land("all.csv", "k\n" + "".join(f"{k}\n" for k in range(205))))["rows"]["delivered"] == 5
    assert space.keys("parquet") == list(range(205))
