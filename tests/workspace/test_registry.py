import subprocess

import pytest

from filedge.workspace.registry import Entry, slug
from tests.space import REGISTRY

SECOND = "  - id: u\n    folder: pipelines/u\n    watched_directory: ./u\n    audit_db: env:U\n    audit_export: ./e\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("    audit_export: ./e\n", "", '8:5: "audit_export" is missing.'),
        ("id: u", "id: t", '8:9: t already has id "t".'),
        ("id: u", "id: ../u", "8:9: id must be letters"),
        ("pipelines/u", "pipelines/gone", '9:13: folder "pipelines/gone" does not exist.'),
        ("pipelines/u", "landing", '9:13: folder "landing" has no pipeline.yaml.'),
        ("env:U", "env:T_AUDIT_DB_URL", '11:15: t already has audit_db "env:T_AUDIT_DB_URL".'),
        ("env:U", "postgresql://u:hunter2@db/x", "11:15: audit_db must be a placeholder"),
    ],
)
def test_a_malformed_registry_is_refused_with_line_and_column(space, old, new, expected):
    space.define({"k": "string"})
    (space.root / "pipelines/u").mkdir()
    (space.root / "pipelines/u/pipeline.yaml").touch()
    (space.root / "pipeline-registry.yaml").write_text(REGISTRY + SECOND.replace(old, new))
    said = space.filedge("run", "--config", space.config, expect=2).output
    assert said.startswith(f"pipeline-registry.yaml:{expected}")
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("name", "id", "variable"),
    [
        ("Daily_Orders", "daily-orders", "DAILY_ORDERS"),
        ("../Café & Co!", "cafe-co", "CAFE_CO"),
        ("3pl", "3pl", "_3PL"),
        ("売上", "売上", "U58F2U4E0A"),
    ],
)
def test_slugs_and_their_variables(name, id, variable):
    assert (slug(name), Entry.usual(id).audit_db) == (id, f"env:{variable}_AUDIT_DB_URL")


def test_data_folders_keep_themselves_out_of_git(space):
    subprocess.run(["git", "init", "--quiet"], check=True)
    space.filedge("author", space.land("a.csv", "k\n1\n", "."), "--yes", expect=0)
    space.land("a.csv", "k\n1\n", "landing/a")
    space.run()
    space.filedge("export-audit", expect=0)
    listed = subprocess.run(
        ["git", "ls-files", "--others", "--exclude-standard"], capture_output=True, text=True
    ).stdout
    assert listed.split() == ["a.csv", "pipeline-registry.yaml", "pipelines/a/RUNBOOK.md", "pipelines/a/pipeline.yaml"]
