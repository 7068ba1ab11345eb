import fnmatch
import shlex

import pytest

import filedge
from filedge.authoring import saving
from filedge.authoring.edits import column_edits
from filedge.authoring.infer.names import name_from_file, pattern_from_file
from filedge.authoring.new_draft import open_draft
from filedge.workspace.registry import read_registry, slug

SAMPLE = "Order ID,Amount\nA-secret,12\nB,3\nC,4\n"


def author(space, name, *options, expect=0):
    return space.filedge("author", space.land(name, SAMPLE, "."), "--yes", *options, expect=expect).output


@pytest.mark.parametrize(
    ("sample", "id", "tomorrow"),
    [
        ("Settle_2031-03-05.csv", "settle", "Settle_2031-03-06.csv"),
        ("20310305T120000Z-orders.csv.gz", "orders", "20310306T000001Z-orders.csv"),
        ("statement March 2031 (1).csv", "statement", "statement April 2031.csv"),
        ("mt940_05.03.2031_b2b.txt", "mt940-b2b", "mt940_06.03.2031_b2b.txt"),
        ("market[eu]20310305.csv", "market-eu", "market[eu]20310306.csv"),
        ("2031-03-05.csv", "data", "2031-03-06.csv"),
    ],
)
def test_a_date_in_the_samples_name_goes_nowhere(sample, id, tomorrow):
    assert slug(name_from_file(sample)) == id
    assert fnmatch.fnmatch(tomorrow, pattern_from_file(sample))


def test_the_next_commands_work_as_pasted(space):
    said = author(space, "Settle 2031-03-05.csv")
    validate, copy, run = (shlex.split(line) for line in said.partition("Next:\n")[2].splitlines())
    space.filedge(*validate[1:], expect=0)
    space.land(copy[1], SAMPLE, copy[2])
    assert "3 rows  →  warehouse/settle.duckdb, table settle" in space.filedge(*run[1:], expect=0).output


def test_the_runbook_has_what_an_operator_needs_and_no_sample_value(space):
    author(space, "a.csv", "--dest-table", "Daily_Orders")
    folder = space.root / "pipelines/daily-orders"
    text = (folder / "RUNBOOK.md").read_text()
    for fact in (
        "`a.csv`",
        "`daily_orders.amount` was low",
        "env:DAILY_ORDERS_AUDIT_DB_URL",
        "## Validation scope",
        "`Daily_Orders`",
    ):
        assert fact in text
    assert "A-secret" not in text + (folder / "pipeline.yaml").read_text()
    commands = [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("    filedge")]
    assert [command[0] for command in commands] == [
        "validate",
        "healthcheck",
        "run",
        "status",
        "verify",
        "export-audit",
    ]
    assert [space.filedge(*command).exit_code for command in commands] == [0] * 6


def test_the_runbooks_notes_are_never_rewritten(space):
    author(space, "a.csv")
    runbook, config = space.root / "pipelines/a/RUNBOOK.md", space.root / "pipelines/a/pipeline.yaml"
    runbook.write_text("Above.\n" + runbook.read_text() + "Call the partner.\n")
    config.write_text(config.read_text() + "metadata: {owner: payments}\n")
    space.filedge("author", "--pipeline", "a", "--yes", expect=0)
    text = runbook.read_text()
    assert (text[:7], "`payments`" in text, text[-18:]) == ("Above.\n", True, "Call the partner.\n")


def test_the_registry_is_appended_to_verbatim(space):
    author(space, "a.csv")
    registry = space.root / "pipeline-registry.yaml"
    before = "# Ours.\r\n" + registry.read_text().replace("id: a", "id:   'a'  # the first").replace("\n", "\r\n")
    registry.write_bytes(before.encode())
    author(space, "b.csv")
    assert registry.read_bytes().decode().startswith(before + "  - id: b\r\n")


def test_an_existing_pipeline_is_never_overwritten(space):
    author(space, "a.csv")
    assert "pipelines/a exists already" in author(space, "a_2031.csv", expect=2)


def test_authors_at_once_lose_nothing(space):
    runs = [space.process("author", space.land(f"{name}.csv", SAMPLE, "."), "--yes") for name in "abcd"]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 4
    assert sorted(entry.id for entry in read_registry(space.root).checked().entries.values()) == list("abcd")


@pytest.mark.parametrize("at", ["pipeline.yaml", "RUNBOOK.md", "pipeline-registry.yaml"])
def test_a_crash_leaves_no_half_pipeline(space, monkeypatch, at):
    def crashing(path, content, real=saving.write_atomically):
        if path.name == at:
            raise KeyboardInterrupt
        real(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(saving, "write_atomically", crashing)
        author(space, "a.csv", expect=130)
    assert read_registry(space.root).entries == {}
    author(space, "a.csv")
    assert sorted(path.name for path in (space.root / "pipelines").rglob("*")) == ["RUNBOOK.md", "a", "pipeline.yaml"]


def test_a_file_changed_meanwhile_is_not_overwritten(space):
    author(space, "a.csv")
    draft, config = open_draft(space.root, "a"), space.root / "pipelines/a/pipeline.yaml"
    assert saving.save(draft) == []
    config.write_text(config.read_text() + "# theirs\n")
    with pytest.raises(filedge.UsageError, match="has changed on disk"):
        saving.save(draft.put(("metadata", "owner"), "me"))
    assert config.read_text().endswith("# theirs\n")


def test_a_column_is_renamed_in_the_exporters_too(space):
    to = {"sqlite": {"mode": "merge", "keys": ["k"], "sequence_by": "k"}, "parquet": {"partition_by": "k"}}
    space.define({"k": "integer"}, to=to)
    saving.save(column_edits.rename_column(open_draft(space.root, "t"), ("t", "k"), "key"))
    space.run(space.land("a.csv", "k\n1\n"))
    assert [space.records(kind)[0]["key"] for kind in to] == [1, 1]
