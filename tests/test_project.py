"""The docs and the example workspace are true."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import filedge
from filedge.authoring.new_draft import open_draft
from filedge.authoring.saving import changes
from filedge.cli.main import cli
from filedge.definition.yaml.document import parse_document
from filedge.definition.yaml.writing import written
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
    exec("\n".join(text for _, text in blocks(ROOT / "docs/python.md")), {})
    printed = capsys.readouterr().out
    assert "\n79 []\n" in printed
    assert "\norders_2031-03-14.csv committed " in printed
    assert "\nSettle_2031-03-14.csv\nthe header" in printed
    assert "\nSettle_2031-03-17.csv 2" in printed


def test_the_python_page_has_every_function():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in filedge.__all__ if name.islower() and not re.search(rf"[`.]{name}\b", page)] == [
        "__version__"
    ]


def test_the_architecture_page_has_every_folder_and_names_no_missing_file():
    page, package = (ROOT / "docs/architecture.md").read_text(), ROOT / "filedge"
    folders = [each.parent for each in package.glob("**/__init__.py") if each.parent != package]
    assert [f.name for f in folders if f.parent.name in ("filedge", "engine") and f"`{f.name}/`" not in page] == []
    assert [f.name for f in folders if len(list(f.glob("[a-z]*.py"))) > 16] == []
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", page)
    assert [each for each in paths if not ((package / each).exists() or (ROOT / each).exists())] == []
    assert len(paths) > 20


def test_only_the_audit_folder_has_sql_against_the_audit_db():
    asking = re.compile(r"\baudit\.(query|insert|among|many|database)\b|\bloads\.select\(")
    modules = [each for each in ROOT.glob("filedge/**/*.py") if asking.search(re.sub("from .*", "", each.read_text()))]
    assert {each.relative_to(ROOT).parts[1] for each in modules} == {"audit"}


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            text = (page.parent / path if path else page).read_text()
            titles = {
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-")
                for each in re.findall(r"^#+ (.*)", text, re.MULTILINE)
            }
            assert not anchor or anchor in titles, (page.name, path, anchor)


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_tutorial_runs_as_it_is_written(space):
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    config, commands = space.root / "pipelines/orders/pipeline.yaml", 0
    for language, text in blocks(ROOT / "docs/tutorial.md"):
        if language == "yaml":
            config.write_text(re.sub(r"(?s)steps:\n.*?\n\n", text + "\n", config.read_text()))
        for command, shown in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:[^$].*\n)*)", text, re.MULTILINE):
            done = subprocess.run(["bash", "-c", command.replace("\n> ", "\n")], capture_output=True, text=True)
            assert done.returncode == ("# exits 1" in command), done.stderr
            assert [line for line in shown.splitlines() if line not in done.stdout + done.stderr] == []
            commands += 1
    assert commands > 15


def test_every_command_in_the_docs_is_one_that_filedge_takes():
    texts = [text for page in PAGES for language, text in blocks(page) if language == "sh"]
    lines = [line for text in texts for line in text.splitlines() if line.startswith("filedge ")]
    lines += [each for page in PAGES for each in re.findall(r"`(filedge [a-z][^`\n]*)`", page.read_text())]
    for line in lines:
        command, words = cli, shlex.split(line, comments=True)[1:]
        while isinstance(command, click.Group) and words and (command is cli or words[0] in command.commands):
            command = command.commands[words.pop(0)]
        command = command.commands["list"] if isinstance(command, click.Group) else command
        options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, line
    assert len(lines) > 50


@pytest.mark.parametrize("name", ["aspects", "auditing", "deliveries", "delivering", "scaling", "scripts", "steps"])
def test_the_yaml_in_the_docs_is_valid(example, name):
    base = parse_document((example.root / "pipelines/orders/pipeline.yaml").read_text(), "").data
    columns = base["items"]["orders"]["columns"]
    columns |= {"gross": "decimal", "fee": "decimal", "name": "string", "customer_id": "string", "booked_on": "date"}
    for path in ("enrich.py", "pipelines/orders/net.py"):
        (example.root / path).write_text("def transform(table):\n    return table\n")
    snippets = [text for language, text in blocks(ROOT / f"docs/{name}.md") if language == "yaml"]
    for text in snippets:
        own = parse_document(text.replace("common-rules", "orders"), "").data
        (example.root / "snippet.yaml").write_text(written(base | own))
        example.filedge("plan", "--config", "snippet.yaml", expect=0)
    assert snippets
