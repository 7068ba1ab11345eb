"""The exporter in docs/plugins.md, as another package would install it and test it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
*_, EXPORTER, TESTS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def install(space, code):
    site = space.root / "site"
    (site / "journal-1.dist-info").mkdir(parents=True)
    (site / "journal-1.dist-info/METADATA").write_text("Name: journal\nVersion: 1\n")
    (site / "journal-1.dist-info/entry_points.txt").write_text("[filedge.exporters]\njournal = journal:Journal\n")
    (site / "journal.py").write_text(code)
    (site / "test_journal.py").write_text(TESTS)
    os.environ["PYTHONPATH"] = str(site)
    return site


def contract(site, *options):
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *options], cwd=site, capture_output=True, text=True)


@pytest.mark.long
def test_one_that_can_be_read_but_only_appends_passes_the_contract(space):
    done = contract(install(space, EXPORTER))
    assert (done.returncode, " passed, 4 skipped" in done.stdout) == (0, True), done.stdout


@pytest.mark.long
@pytest.mark.parametrize(
    ("right", "wrong", "test"),
    [
        ('format(value, "f")', "str(float(value))", "every_type"),
        ("else str(value)", "else str(value).strip()", "every_type"),
        ('for row in commit["rows"]]', 'for row in commit["rows"][:100]]', "their_order"),
        ('"markers": markers', '"markers": []', "another_audit_db"),
        (
            "os.fsync(file.fileno())",
            "os.link(self.folder / 'staged', self.folder / f'{os.urandom(4).hex()}.json')",
            "crash",
        ),
    ],
)
def test_the_contract_fails_a_faulty_one(space, right, wrong, test):
    assert right in EXPORTER
    assert "1 failed" in contract(install(space, EXPORTER.replace(right, wrong)), "-k", test).stdout


def test_verify_notices_rows_that_have_gone_from_an_earlier_version_of_a_grown_file(space):
    install(space, EXPORTER)
    space.define({"k": "integer"}, exporters={"journal.t": {"dir": "out"}})
    for text in ("k\n1\n2\n", "k\n1\n2\n3\n"):
        space.land("a.csv", text)
        assert space.process("run").wait() == 0
    first = min(space.root.glob("out/*.json"))
    first.write_text(json.dumps(json.loads(first.read_text()) | {"rows": []}))
    assert "it has 0 rows there, and 2 in the audit" in space.process("verify").communicate()[0]
