"""The steps, the aspect and the format in docs/plugins.md, as another package would install them."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from filedge.plugins import KINDS, Column, Effect, Removal, Step, Verdict
from tests.space import chunks_of

PAGE = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
CODE = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[:-2])
ENTRY_POINTS = """
[filedge.steps]
head = extras:Head
upper = extras:Upper
[filedge.aspects]
log = extras:Log
[filedge.readers]
pairs = extras:Pairs
"""
TEXT = "id=007 name=ann\n\nid=008 name=bob\nid=009 name=eve\n"


def install(space, code=CODE):
    site = space.root / "site"
    (site / "extras-1.dist-info").mkdir(parents=True)
    (site / "extras-1.dist-info/METADATA").write_text("Name: extras\nVersion: 1\n")
    (site / "extras-1.dist-info/entry_points.txt").write_text(ENTRY_POINTS)
    (site / "extras.py").write_text(code)
    os.environ["PYTHONPATH"] = str(site)


def outcome(space, *arguments):
    process = space.process(*arguments)
    said = "".join(filter(None, process.communicate()))
    return process.returncode, said


def define(space):
    steps = {"head.t": {"lines": 3}, "upper.t": {"column": "name"}}
    space.define({"id": "string", "name": "string"}, steps, format="pairs", aspects={"log.t": {}})
    space.land("a.pairs", TEXT)


def test_they_load_a_file_together(space):
    install(space)
    define(space)
    code, said = outcome(space, "run")
    assert (code, "a.pairs: 3 rows at upper.t" in said) == (0, True), said
    assert space.rows("parquet") == [["007", "ANN"], ["008", "BOB"]]


@pytest.mark.parametrize(("method", "code", "text"), [("sniff", 0, "Wrote"), ("other", 2, "by hand")])
def test_authoring_needs_a_format_that_sniffs(space, method, code, text):
    install(space, CODE.replace("def sniff", f"def {method}"))
    done, said = outcome(space, "author", space.land("s.pairs", TEXT, "."), "--yes")
    assert (done, text in said) == (code, True), said


@pytest.fixture
def own_step(space, monkeypatch):
    """Defines a pipeline whose last step has this effect, and this function for its verdict."""

    def define(effect, verdict):
        class Own(Step):
            def effect(self, columns):
                return effect

            def run(self, rows):
                return verdict(rows)

        monkeypatch.setattr(sys.modules[__name__], "Own", Own, raising=False)
        monkeypatch.setitem(KINDS.steps.places, "own", f"{__name__}:Own")
        space.define({"k": "integer", "n": "decimal"}, {"validate.t": {}, "own.t": {"requires": "validate.t"}})

    return define


ADDS = Effect(adds={"x": Column(type="integer")})
REQUIRED = Effect(adds={"x": Column(type="integer", required=True)})


@pytest.mark.parametrize(
    ("effect", "verdict", "said"),
    [
        (Effect(), Verdict(written={"k": pa.array([1, 2])}), "writes k, which its `effect` does not declare"),
        (Effect(), Verdict(order=np.arange(2)), "orders the rows, which"),
        (Effect(orders=True), Verdict(order=np.zeros(2, int)), "each row's index once"),
        (Effect(orders=True), Verdict(order=np.arange(1)), "each row's index once"),
        (Effect(), Verdict([Removal(np.array([True, False]), "no")]), "row indices"),
        (Effect(), None, "returns no `Verdict`"),
        (Effect(frozenset("z")), Verdict(written={"z": pa.array([1, 2])}), "z, which is no column here"),
        (ADDS, Verdict(written={"x": [1, 2]}), "writes x as a list"),
        (REQUIRED, Verdict(written={"x": pa.array([1, None])}), "writes a null into x, which is required"),
        (ADDS, Verdict(), "does not write x"),
        (ADDS, Verdict(written={"x": pa.array([1])}), "writes 1 values of x for 2 rows"),
        (ADDS, Verdict(written={"x": pa.array(["a", "b"])}), "as Arrow's string, where int64 is needed"),
        (Effect(frozenset("n")), Verdict(written={"n": pa.array([1.239, 2])}), "as Arrow's double"),
    ],
)
def test_a_verdict_that_is_not_as_declared_stops_the_run(space, own_step, effect, verdict, said):
    own_step(effect, lambda rows: verdict)
    space.land("a.csv", "k,n\n1,1\n2,2\n")
    assert said in space.filedge("run", expect=2).output
    assert space.rows("parquet") == []


@pytest.mark.parametrize("chunk", [16, 1 << 20])
def test_a_step_that_orders_sorts_each_file_whole_and_by_itself(space, own_step, chunk):
    own_step(Effect(orders=True), lambda rows: Verdict(order=np.argsort(rows.cells("k").to_numpy())))
    files = {"a.csv": [9, 7, 5, 3, 1] * 3, "b.csv": [8, 2]}
    for name, keys in files.items():
        space.land(name, "k,n\n" + "".join(f"{k},{k}.50\n" for k in keys))
    with chunks_of(chunk):
        space.run()
    assert [row["k"] for row in space.records("parquet")] == [k for keys in files.values() for k in sorted(keys)]
    assert space.json("verify")["ok"]
