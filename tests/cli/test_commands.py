import json
import os
import pty
import subprocess
import sys

from click.testing import CliRunner

import filedge
from filedge.cli.main import cli

COLUMNS = {"ref": {"required": True}, "amount": "decimal", "day": "date"}


def test_validate_lists_every_fault_by_column_and_cause_and_writes_nothing(space):
    file = space.define(COLUMNS).land("a.csv", "ref,amount,day\n" + "A,x,2031-01-01\n" * 7 + ",1.005,soon\nB,1\n")
    said = space.filedge("validate", file, expect=1).output
    assert 'amount is not a decimal (7 rows)\n  a.csv:2: "x"' in said
    assert "and 2 more, which --json lists" in said
    assert "a.csv would fail, with faults in 9 of 9 rows" in said
    faults = space.json("validate", file, expect=1)["faults"]
    assert [(each["line"], each["column"], each["value"]) for each in faults[7:]] == [
        (9, "ref", None),
        (9, "amount", "1.005"),
        (9, "day", "soon"),
        (10, None, None),
    ]
    assert not (space.root / "state").exists()


def test_preview_shows_rows_as_they_would_be_delivered(space):
    file = space.define({**COLUMNS, "n": "integer"}, {"rank.t": {"by": "amount"}}).land(
        "a.csv", "ref;amount;day;n\nA;2,5;25.06.2031;1\n007;1;;+2\nC;9;;\n"
    )
    lines = space.filedge("preview", file, "--rows", 2, "--json", expect=0).stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        {"ref": "007", "amount": "1.00", "day": None, "n": 2},
        {"ref": "A", "amount": "2.50", "day": "2031-06-25", "n": 1},
    ]


def test_what_comes_from_a_file_cannot_steer_the_terminal(space):
    space.define({"k": "string", "n": "integer"})
    good, bad = space.land("\x1b[2J.csv", "k,n,\x1b[1m\n\x1b]0;x\x07,1,\n"), space.land("b.csv", "k,n\na,\x9b31m\n")
    said = "".join(
        space.filedge(*each).output for each in [("preview", good), ("validate", bad), ("run",), ("status",)]
    )
    assert "\\x1b]0;x\\x07" in said
    assert not set(said) & set("\x1b\x07\x9b")


def test_run_ends_by_saying_what_went_where(space):
    space.define(COLUMNS, to=["sqlite", "parquet"]).land("a.csv", "ref,amount,day\nA,1,\n")
    result = space.filedge("run", expect=0)
    assert result.stderr.splitlines() == [
        "T_AUDIT_DB_URL is not set, so the Audit DB is the embedded one, state/t/audit.db.",
        "a.csv: 1 row",
    ]
    assert result.stdout.splitlines() == [
        "t: 1 file committed.",
        "Rows: 1 read = 1 delivered + 0 rejected + 0 dropped.",
        "  1 row  →  warehouse/t",
        "  1 row  →  warehouse/t.sqlite, table t",
    ]


def test_a_terminal_gets_a_progress_bar(space):
    space.define({"k": "integer"}).land("big.csv", "k\n1\n")
    ours, theirs = pty.openpty()
    code = "from filedge.cli import main, progress; progress.BAR_AFTER_SECONDS = 0; main.main()"
    subprocess.run([sys.executable, "-c", code, "run"], stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "━" in shown
    assert "big.csv: 1 row" in shown


def test_run_all_goes_on_after_a_failure(space):
    for name in "abc":
        space.filedge("author", space.land(f"{name}.csv", "k\n1\n", "."), "--yes", expect=0)
        space.land(f"{name}.csv", "k\n1\n", f"landing/{name}")
    (space.root / "pipelines/a/pipeline.yaml").write_text("version: 1\n")
    assert space.run("--all", expect=2)["files"] == {"committed": 2, "failed": 0, "skipped": 0}


def test_healthcheck_names_what_is_wrong_and_creates_nothing(space):
    assert space.define(COLUMNS).json("healthcheck")["ok"]
    (space.root / "landing").rmdir()
    assert [check["name"] for check in space.json("healthcheck", expect=3)["checks"] if not check["ok"]] == [
        "watched directory"
    ]
    assert sorted(path.name for path in space.root.iterdir()) == ["pipeline-registry.yaml", "pipelines"]


def test_status_and_an_idle_run_import_no_heavy_library(space):
    space.define(COLUMNS, {"validate.t": {"checks": {"c": "amount > 0"}}}, to=["duckdb"]).land(
        "a.csv", "ref,amount,day\nA,1,\n"
    )
    space.run()
    for command in ("status", "run", "--help"):
        imports = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "filedge", command], capture_output=True, text=True
        ).stderr
        names = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
        assert "click" in names
        assert not names & {"pyarrow", "duckdb", "numpy", "textual"}


def test_an_early_error_is_json_too(space):
    assert 'no pipeline "zz"' in space.define(COLUMNS).json("status", "--pipeline", "zz", expect=2)["error"]


def test_version_and_completion(space):
    space.define(COLUMNS)
    assert CliRunner().invoke(cli, ["--version"]).output == f"filedge {filedge.__version__}\n"
    assert "_FILEDGE_COMPLETE=bash_complete" in CliRunner().invoke(cli, ["completion", "bash"]).output
    asking = {"_FILEDGE_COMPLETE": "bash_complete", "COMP_WORDS": "filedge run --pipeline ", "COMP_CWORD": "3"}
    assert CliRunner().invoke(cli, prog_name="filedge", env=asking).output == "plain,t\n"
