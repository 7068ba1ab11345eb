import json
import shutil
import subprocess

import pytest

from filedge.definition.yaml.writing import flow
from filedge.workspace.registry import Entry
from tests.space import copy_example

SAMPLE = "samples/orders/orders_2031-03-13.csv"


@pytest.fixture
def repository(space):
    copy_example(space)
    for arguments in (
        "init --quiet",
        "add --all",
        "-c user.name=test -c user.email=test@example.org commit --quiet -m start",
    ):
        subprocess.run(["git", *arguments.split()], check=True)
    return space


def edit(space, old, new, path="pipelines/orders/pipeline.yaml"):
    file = space.root / path
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "text", "risk"),
    [
        (
            "scale: 2",
            "scale: 1",
            "column orders.amount was decimal(18, 2), and is now decimal(18, 1)",
            "a narrower type",
        ),
        (
            "scale: 2",
            "scale: 2, precision: 20",
            "exporter duckdb.orders: its destination will no longer fit",
            "runs stop",
        ),
        (
            "    checks: {positive_amount: amount > 0}\n",
            "",
            "step validate.orders: the check positive_amount (amount > 0) is removed",
            "a check is lost",
        ),
        (
            "by: [order_id]",
            "by: [customer]",
            "step dedupe.orders: by was [order_id], and is now [customer]",
            "other rows count as duplicates",
        ),
        (
            "orders.duckdb",
            "new.duckdb",
            "exporter duckdb.orders: path was ./warehouse/orders.duckdb, and is now ./warehouse/new.duckdb",
            "another destination",
        ),
        ("exporters:", "  bash.orders: {script: cat}\nexporters:", "step bash.orders is new", "it runs code"),
        (
            "%d/%m",
            "%m/%d",
            'column orders.date: format was "%d/%m/%Y", and is now "%m/%d/%Y"',
            "the same text is read otherwise",
        ),
        (
            "descending: true",
            "descending: false",
            "step rank.orders: descending was true, and is now not set",
            "other rows",
        ),
        ("owner: sales-data", "owner: ops", "metadata: owner was sales-data, and is now ops", None),
    ],
)
def test_a_change_in_plain_words(repository, old, new, text, risk):
    edit(repository, old, new)
    [pipeline] = repository.json("diff")["pipelines"]
    found = {change["text"]: change["risk"] for change in pipeline["changes"]}[text]
    assert found is None if risk is None else found.startswith(risk)


def test_layout_is_no_change_and_the_registry_counts(repository):
    edit(repository, "version: 1", "# A note.\nversion:  1")
    assert "No pipeline means anything other" in repository.filedge("diff", expect=0).output
    edit(repository, "env:ORDERS", "env:OTHER", "pipeline-registry.yaml")
    said = repository.filedge("diff", "HEAD", "--markdown", expect=0).output
    assert said.startswith("### `orders`: 1 change, 1 risky\n\n- `registry: audit_db was env:ORDERS_AUDIT_DB_URL")
    assert "git knows no revision" in repository.filedge("diff", "nowhere", expect=2).output


def test_a_sample_shows_which_rows_and_values_differ(repository):
    edit(repository, "case: lower", "case: upper")
    edit(repository, "descending: true", "descending: true\n    limit: 38")
    edit(repository, "scale: 2", "scale: 3")
    found = repository.json("diff", "--sample", SAMPLE)["sample"]
    assert [each["text"] for each in found] == [
        "orders: 2 rows no longer delivered",
        "orders.status: 38 values changed",
    ]
    assert '" is now "' in found[1]["examples"][0]


def test_a_sample_runs_scripts_only_when_told_to(repository):
    edit(repository, "exporters:", "  bash.orders: {script: touch ran; cat}\nexporters:")
    repository.filedge("diff", "--sample", SAMPLE, expect=2)
    assert not (repository.root / "ran").exists()
    assert repository.json("diff", "--sample", SAMPLE, "--run-scripts")["sample"] == []


def test_check_shares_out_many_pipelines_and_misses_none(repository):
    registry = repository.root / "pipeline-registry.yaml"
    for at in range(45):
        shutil.copytree(repository.root / "pipelines/orders", repository.root / f"pipelines/p{at}")
        registry.write_text(registry.read_text() + f"  - {flow(Entry.usual(f'p{at}').model_dump())}\n")
    edit(repository, "type: date", "type: dat", "pipelines/p44/pipeline.yaml")
    report = json.loads(repository.process("check", "--fix", "--json").communicate()[0])
    assert (len(report["fixed"]), [each["path"] for each in report["problems"]]) == (
        44,
        ["pipelines/p44/pipeline.yaml"],
    )


def test_check_finds_every_problem_and_fixes_only_runbooks(repository):
    repository.filedge("check", expect=0)
    edit(repository, "owner: sales-data", "owner: ops")
    assert "pipelines/orders/RUNBOOK.md:1:1: it is out of date" in repository.filedge("check", expect=2).output
    assert repository.json("check", "--fix")["fixed"] == ["pipelines/orders/RUNBOOK.md"]
    edit(repository, "## Notes", "## Notes\nUse postgresql://u:hunter2@db/x", "pipelines/orders/RUNBOOK.md")
    edit(repository, "type: date", "type: dat", "pipelines/settlements/pipeline.yaml")
    (repository.root / "pipelines/stray").mkdir()
    (repository.root / "pipelines/stray/pipeline.yaml").touch()
    said = repository.filedge("check", "--fix", expect=2).output
    assert [line.partition(":")[0] for line in said.splitlines()] == [
        "pipelines/orders/RUNBOOK.md",
        "pipelines/settlements/pipeline.yaml",
        "pipelines/stray/pipeline.yaml",
    ]
    assert "hunter2" not in said
