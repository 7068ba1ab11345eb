"""The docs and the example workspace are true."""

import re
import runpy
from pathlib import Path

import pytest

from filedge.authoring.draft import open_draft
from filedge.authoring.saving import changes
from tests.space import copy_example

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]


@pytest.fixture
def example(space):
    return copy_example(space)


def test_the_example_runs_and_can_be_repeated(example):
    assert example.run("--all")["rows"] == {"read": 130, "delivered": 127, "rejected": 1, "dropped": 2}
    assert example.run("--all")["files"] == {"committed": 0, "failed": 0, "skipped": 4}


@pytest.mark.parametrize("id", ["orders", "settlements"])
def test_the_examples_runbooks_are_up_to_date(example, id):
    assert changes(open_draft(example.root, id)) == []


def test_the_reference_is_up_to_date():
    assert runpy.run_path(ROOT / "docs/generate.py")["reference"]() == (ROOT / "docs/reference.md").read_text()


def test_the_python_examples_run(example, capsys):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL):
        exec(code, {})
    assert capsys.readouterr().out.endswith("\n79 []\n")


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\(([^)#:]+)\)", page.read_text())]
    assert [link for link in links if not link.exists()] == []
