"""The steps, the aspect and the format in docs/plugins.md, as another package would install them."""

import os
import re
from pathlib import Path

import pytest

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


def test_a_step_that_writes_what_it_has_not_declared_stops_the_run(space):
    install(space, CODE.replace("writes=frozenset([self.column])", ""))
    define(space)
    code, said = outcome(space, "run")
    assert (code, "upper.t: it writes name, which its `effect` does not declare" in said) == (2, True), said


@pytest.mark.parametrize(("method", "code", "text"), [("sniff", 0, "Wrote"), ("other", 2, "by hand")])
def test_authoring_needs_a_format_that_sniffs(space, method, code, text):
    install(space, CODE.replace("def sniff", f"def {method}"))
    done, said = outcome(space, "author", space.land("s.pairs", TEXT, "."), "--yes")
    assert (done, text in said) == (code, True), said
