"""`status`, `history`, `lineage`, `verify` and the logs."""

import datetime as dt
import hashlib
import json
import os
import shutil

import pytest

from filedge.audit.store import digest_of
from filedge.review import status
from tests.space import READABLE, TABLES, copy_example

COLUMNS = {"k": "integer", "n": "decimal"}
STEPS = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}, "dedupe.t": {"by": "k"}}
TEXT = "Report\nk,n\n1,1.50\nx,2\n1,3\n\n2,4\n"
HASH = hashlib.sha256(TEXT.encode()).hexdigest()


def loaded(space, to=("sqlite",)):
    space.define(COLUMNS, STEPS, to=to).run(space.land("a.csv", TEXT))
    space.run(space.land("b.csv", "k,n\n3,1\n"))
    return space


@pytest.mark.parametrize("kind", READABLE)
def test_lineage_leads_from_a_delivered_row_to_its_line_and_definition(space, kind):
    first = loaded(space, [kind]).config.read_text()
    space.define(COLUMNS, to=[kind])
    [found] = space.json("lineage", "--row", "n=4", "--row", "k=2")["lineage"]
    assert (found["name"], found["file_hash"], found["line"], found["definition"]) == ("a.csv", HASH, 7, first)
    assert "no row" in space.filedge("lineage", "--row", "k=9", expect=2).output


@pytest.mark.parametrize("kind", TABLES)
def test_lineage_takes_a_value_as_text(space, kind):
    values = ["it's", "a\\' OR true --", "100%s ?", "007", "7"]
    space.define({"v": "string"}, to=[kind]).run(space.land("a.csv", "\n".join(["v", *values, ""])))
    found = [[each["line"] for each in space.json("lineage", "--row", f"v={v}")["lineage"]] for v in values]
    assert found == [[2], [3], [4], [5], [6]]


def test_lineage_says_what_became_of_each_line(space, any_audit):
    loaded(space)
    fates = [
        space.json("lineage", HASH[:8], "--line", line)["lineage"][0]["fates"][0].split()[0] for line in (1, 3, 4, 5, 6)
    ]
    assert fates == ["set", "delivered,", "rejected", "dropped", "neither"]
    said = space.filedge("lineage", "landing/a.csv", "--definition", expect=0).output
    assert ("Sum of t.n" in said, "5.50" in said, "dedupe.t:" in said) == (True, True, True)


def test_history_has_failures_and_decisions_with_who_and_why(space, any_audit):
    loaded(space).run(space.land("c.csv", "k,n\nx,1\ny,1\n"), expect=1)
    space.filedge("requeue", "c.csv", "--dismiss", "--reason", "resent", "--dry-run", expect=0)
    space.run(expect=1)
    space.filedge("requeue", "c.csv", "--dismiss", "--reason", "resent", expect=0)
    failed, dismissed = space.json("history", "c.csv")["events"]
    assert (failed["kind"], dismissed["detail"]["why"], bool(dismissed["detail"]["who"])) == ("failed", "resent", True)
    assert [line.split()[3] for line in space.filedge("history", "--limit", 3).stdout.splitlines()[1:]] == [
        "committed",
        "failed",
        "dismissed",
    ]


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DELETE FROM t WHERE k = 2", "it has 1 row there, and 2 in the audit"),
        ("INSERT INTO t SELECT * FROM t WHERE k = 1", "it has 3 rows there"),
        ("UPDATE t SET n = '1.51' WHERE k = 1", "n adds up to 5.51 there, and to 5.50 in the audit"),
        ("DELETE FROM _filedge_markers WHERE file_name = 'a.csv'", "it has rows there, but no marker"),
    ],
)
def test_verify_names_the_file_and_the_destination(space, kind, change, message):
    loaded(space, [kind, "parquet"]).alter(kind, change)
    [line] = [line for line in space.filedge("verify", expect=1).stdout.splitlines() if " at " in line]
    assert (line.startswith(f"a.csv ({HASH[:12]}) at "), f"({kind}.t): {message}" in line) == (True, True)
    space.filedge("reload", "--missing", "--reason", "repair", expect=0)
    space.filedge("verify", expect=0)


def test_verify_finds_text_in_a_decimal_foreign_rows_and_a_copied_file(space):
    loaded(space, ["sqlite", "csv"]).alter("sqlite", "UPDATE t SET n = '1.505' WHERE k = 1")
    space.alter("sqlite", "INSERT INTO t (k) VALUES (9)")
    path = min(space.root.glob("warehouse/t-csv/*.csv"), key=lambda each: each.stat().st_size)
    shutil.copy(path, path.with_name("copy.csv"))
    found = sorted(
        (each["table"], each["name"], each["text"][:20]) for each in space.json("verify", expect=1)["discrepancies"]
    )
    assert set(found) == {
        ("csv.t", "b.csv", "it has 2 rows there,"),
        ("sqlite.t", "a.csv", "n has a value there "),
        ("sqlite.t", "An unknown file", "it has 1 row there"),
    }


def unguarded(space):
    for table in ("events", "definitions"):
        names = [f"append_only ON {table}"] if space.audit_url else [f"{table}_no_update", f"{table}_no_delete"]
        for name in names:
            space.audit(f"DROP TRIGGER {name}")
    return space


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE events SET at = '2020' WHERE number = 3", "event 3 (committed) has been altered"),
        ("DELETE FROM events WHERE number = 2", "events 2 to 2 are missing"),
        ("DELETE FROM events WHERE number = 5", "the account of b.csv"),
        ("UPDATE loads SET delivered = 9", "the account of a.csv"),
        ("UPDATE loads SET detail = replace(detail, '5.50', '6.50')", "the account of a.csv"),
        ("DELETE FROM loads WHERE name = 'b.csv'", "has been deleted"),
        ("DELETE FROM dead_letters", "a.csv has 0 dead letters"),
        ("UPDATE definitions SET text = 'x'", "is not the one that was recorded"),
    ],
)
def test_verify_finds_a_changed_audit(space, any_audit, change, message):
    unguarded(loaded(space)).audit(change)
    assert message in space.filedge("verify", expect=1).output


def test_verify_finds_a_chain_that_was_written_anew(space):
    digest = ""
    for number, _, *rest, _ in unguarded(loaded(space)).audit("SELECT * FROM events"):
        digest = digest_of(digest, number, "2020-01-01T00:00:00+00:00", *rest)
        space.audit("UPDATE events SET at = '2020-01-01T00:00:00+00:00', digest = ? WHERE number = ?", digest, number)
    assert "event 3 was another when this was delivered" in space.filedge("verify", expect=1).output


@pytest.mark.parametrize(
    ("start", "every", "due"),
    [
        ("2025-03-14 09:00", "6H", "2025-03-14 15:00"),
        ("2025-03-14 09:00", "1 business day", "2025-03-17 09:00"),
        ("2025-01-30 09:00", "1 month", "2025-02-28 09:00"),
        ("2025-02-28 09:00", "1 month", "2025-03-31 09:00"),
        ("2025-03-14 09:00", "2 Weeks", "2025-03-28 09:00"),
    ],
)
def test_a_partner_is_late_once_its_interval_has_passed(space, monkeypatch, start, every, due):
    space.define(COLUMNS, source={"expect_every": every}).run(space.land("a.csv", "k,n\n1,1\n"))
    space.audit("UPDATE arrivals SET at = ?", f"{start}:00+00:00")
    space.filedge("reload", "a.csv", "--reason", "which is no arrival", expect=0)
    for seconds in (0, 1):
        monkeypatch.setattr(status, "now", lambda s=seconds: dt.datetime.fromisoformat(f"{due}:0{s}+00:00"))
        assert space.json("status")["late"] is bool(seconds)
    assert f"Late: a file was due by {due}" in space.filedge("status", expect=0).output


def test_all_pipelines_go_on_past_one_whose_audit_db_cannot_be_opened(space):
    copy_example(space)
    os.environ["ORDERS_AUDIT_DB_URL"] = "sqlite:///nowhere/audit.db"
    done = space.filedge("run", "--all", "--log-format", "json", expect=3)
    logs = [json.loads(line) for line in done.stderr.splitlines()]
    assert done.stdout == ""
    assert [(each["pipeline"], each["exit_code"]) for each in logs if each["event"] == "finished"] == [
        ("orders", 3),
        ("settlements", 0),
    ]
    assert [each["rows"]["delivered"] for each in logs if each["event"] == "committed"] == [24, 24]
    assert all(dt.datetime.fromisoformat(each["time"]) and each["level"] for each in logs)
    broken, fine = space.json("status", "--all", expect=3)["pipelines"]
    assert ("folder does not exist" in broken["error"], fine["files"]["committed"]) == (True, 2)
    assert "cannot be read" in space.filedge("status", "--all", expect=3).stdout
