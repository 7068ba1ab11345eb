import json
import os
import subprocess
import sys

import jsonschema
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

import filedge
from filedge.cli.main import cli
from tests.programs import mermaid_counts
from tests.space import copy_example

HOSTILE = '"] --> x\nclick x call y() <b>`#1;%%{init}%% direction LR style a:#f; end'
STEPS = {
    "clean.t": {"metadata": {"owner": HOSTILE}},
    "validate.t": {
        "requires": "clean.t",
        "metadata": {"owner": "risk", "tags": ["sensitive", "eu"], "annotations": {"days": [30]}},
    },
    "dedupe.t": {"requires": "clean.t", "metadata": {"owner": "risk", "domain": "finance", "tags": "eu"}},
    "rank.t": {"requires": ["validate.t", "dedupe.t"], "by": "n", "limit": 1},
}


@pytest.fixture
def diamond(space):
    return space.define({"n": "decimal"}, STEPS, metadata={"owner": "risk"}, targets={"checks": ["validate.t"]})


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ([], ["clean.t", "dedupe.t", "validate.t", "rank.t"]),
        (["--owner", "risk"], ["dedupe.t", "validate.t"]),
        (["--owner", "Risk"], []),
        (["--tag", "eu", "--tag", "sensitive"], ["validate.t"]),
        (["--tag", "sensitive", "--domain", "finance"], []),
    ],
)
def test_filters_are_exact_and_all_must_hold(diamond, filters, ids):
    assert diamond.json("inspect", *filters)["step_ids"] == ids
    assert diamond.json("inspect", "--all", *filters)["pipelines"][0]["step_ids"] == ids


@pytest.mark.parametrize(
    ("options", "counts"), [(["--metadata"], (4, 4)), (["--all", "--metadata"], (4, 4)), (["--owner", "risk"], (2, 0))]
)
def test_mermaids_own_parser_reads_the_graph(diamond, options, counts):
    text = diamond.filedge("graph", *options, expect=0).stdout
    assert "<b>" not in text
    assert mermaid_counts(text) == counts


def test_the_python_api(diamond):
    pipeline = filedge.load()
    assert pipeline.plan(targets=["checks"]).waves == (("clean.t",), ("validate.t",))
    assert pipeline.to_mermaid(owner="nobody") == "flowchart TD"
    [step] = pipeline.query_steps(tags=["sensitive"])
    assert step.options.metadata.annotations["days"] == (30,)
    with pytest.raises(TypeError):
        step.options.metadata.annotations["days"] = 1


def test_plan_says_why_each_step_is_in_or_out(diamond):
    plan = diamond.json("plan", "--target", "checks")
    assert [(step["selected"], step["why"]) for step in plan["steps"]] == [
        (True, "required by validate.t"),
        (False, "nothing that was asked for needs it"),
        (True, "in the target checks"),
        (False, "nothing that was asked for needs it"),
    ]
    assert diamond.json("plan", "--step", "rank.t", "--step", "clean.t")["waves"] == [["clean.t"], ["rank.t"]]
    assert (diamond.json("plan")["widest"], plan["widest"]) == (2, 1)
    assert 'Did you mean "checks"?' in diamond.filedge("plan", "--target", "check", expect=2).output


@pytest.mark.parametrize(
    ("options", "delivered"), [(["--target", "checks"], 3), (["--step", "dedupe.t"], 2), (["--step", "rank.t"], 1)]
)
def test_a_narrowed_run_is_a_rehearsal(diamond, options, delivered):
    diamond.land("a.csv", "n\n1\n1.0\n2\n")
    report = diamond.run(*options)
    assert (report["dry_run"], report["rows"]["delivered"]) == (True, delivered)
    assert not [*diamond.root.glob("state"), *diamond.root.glob("warehouse")]


def test_the_schema_takes_real_pipelines_and_refuses_a_misspelt_key(diamond):
    validator = jsonschema.Draft202012Validator(json.loads(CliRunner().invoke(cli, ["schema"]).output))
    for path in copy_example(diamond).root.glob("pipelines/*/pipeline.yaml"):
        validator.validate(YAML(typ="safe").load(path))
    for old, new in (("limit", "limt"), ("format: csv", "format: csv\n  seperator: x"), ("dir:", "dri:")):
        assert not validator.is_valid(YAML(typ="safe").load(diamond.config.read_text().replace(old, new)))


def test_an_installed_package_adds_a_kind_of_step(space):
    package = space.root / "package"
    package.mkdir()
    (package / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "head"\nversion = "1"\nentry-points."filedge.steps".head = "head:Head"\n'
    )
    (package / "head.py").write_text(
        "from filedge.steps.protocol import Removal, Step, Verdict\n"
        "class Head(Step):\n    lines: int\n"
        "    def run(self, rows):\n"
        "        return Verdict([Removal((rows.lines > self.lines).nonzero()[0], 'late', rejected=False)])\n"
    )
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target", "site", "./package"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    space.define({"k": "string"}, {"head.t": {"lines": 2}}).land("a.csv", "k\na\nb\n")
    space.process("run", env={**os.environ, "PYTHONPATH": "site"}).communicate()
    assert space.rows() == [["a"]]
