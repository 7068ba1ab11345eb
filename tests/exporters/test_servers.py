"""PostgreSQL and NATS: what is particular to each, and servers that die, lock or refuse."""

import datetime as dt
import os
import time
from decimal import Decimal

import pytest

from filedge.exporters import postgres
from filedge.exporters.nats import jetstream
from tests.programs import PASSWORD, Nats, Postgres, shared

MANY = "k\n" + "".join(f"{at}\n" for at in range(40_000))


def test_a_row_is_a_measurement(space):
    columns = {"region": "string", "id": "integer", "amount": "decimal", "at": "timestamp"}
    options = {"subject": f"{space.stream}.{{region}}.paid", "name": "orders", "tags": ["region", "id"], "time": "at"}
    space.define(columns, to={"nats": options})
    space.run(space.land("a.csv", "region,id,amount,at\nNew York.*,7,0.10,2031-01-02T03:04:05+01:00\n,8,,\n_,9,,\n"))
    (subject, body), *others = shared(Nats).messages(space.stream)
    assert [each.split(".")[1] for each in (subject, *dict(others))] == ["New%20York%2E%2A", "_", "%5F"]
    assert dt.datetime.fromisoformat(body["fields"].pop("_ingested_at")).tzinfo == dt.UTC
    assert len(body["fields"].pop("_source_file_hash")) == 64
    assert body == {
        "name": "orders",
        "tags": {"region": "New York.*", "id": "7"},
        "fields": {"amount": Decimal("0.10"), "_source_row": 2},
        "time": "2031-01-02T02:04:05+00:00",
    }


def test_a_subject_that_no_stream_takes_is_refused_before_any_message(space):
    space.define({"k": "string"}, to={"nats": {"subject": f"{space.stream}.{{k}}", "stream": None}})
    space.land("a.csv", "k\neu\nus\n")
    assert "no JetStream stream takes" in space.filedge("run", expect=3).output
    shared(Nats).do(lambda js: js.add_stream(name=space.stream, subjects=[f"{space.stream}.eu"]))
    assert "the stream does not take" in space.filedge("run", expect=3).output
    assert space.rows("nats") == []


@pytest.mark.parametrize(
    ("kind", "cell", "why"), [("nats", "x" * 1_048_500, "larger than"), ("postgres", "a\\u0000b", "NUL")]
)
def test_a_row_that_the_server_cannot_take_fails_its_file_alone(space, kind, cell, why):
    space.define({"k": "string"}, to=[kind], format="ndjson").land("a.ndjson", f'{{"k": "1"}}\n{{"k": "{cell}"}}\n')
    space.land("b.ndjson", '{"k": "2"}\n')
    [failure] = space.run(expect=1)["unresolved"]
    assert (failure["reason"].startswith(f"a.ndjson:2: {kind}.t"), why in failure["reason"]) == (True, True)
    assert space.keys(kind) == [2]


@pytest.mark.long
def test_a_kill_in_mid_window_doubles_no_message_after_the_duplicate_window(space):
    server = shared(Nats)
    server.do(lambda js: js.add_stream(name=space.stream, subjects=[f"{space.stream}.t"], duplicate_window=0.1))
    space.define({"k": "integer"}, to=["nats"]).land("a.csv", MANY)
    counts = [0]
    for _ in range(2):
        run = space.process("run")
        while (count := server.do(lambda js: js.stream_info(space.stream)).state.messages) <= counts[-1] + 6_000:
            assert run.poll() is None
        run.kill()
        run.communicate()
        counts.append(count)
        time.sleep(0.3)
    assert counts[-1] < 40_000
    space.run()
    assert [row["k"] for row in space.records("nats")] == list(range(40_000))


def test_a_stream_that_is_full_is_exit_3_and_the_next_run_completes(space):
    server, config = shared(Nats), {"name": space.stream, "subjects": [f"{space.stream}.t"], "discard": "new"}
    server.do(lambda js: js.add_stream(**config, max_msgs=2, duplicate_window=0.1))
    space.define({"k": "integer"}, to=["nats"]).land("a.csv", "k\n1\n2\n3\n")
    assert "maximum messages exceeded" in space.filedge("run", expect=3).output
    time.sleep(0.3)
    server.do(lambda js: js.update_stream(**config, max_msgs=-1, duplicate_window=0.1))
    space.run()
    assert space.keys("nats") == [1, 2, 3]


def test_a_grown_file_publishes_its_new_lines_alone_and_is_not_undone(space):
    space.define({"k": "integer"}, to=["nats", "parquet"])
    for text in ("k\n1\n", "k\n1\n2", "k\n1\n2\r\n3\n"):
        space.run(space.land("a.csv", text))
    assert (space.keys("nats", "parquet"), space.json("verify")["ok"]) == ([1, 2, 3], True)
    assert "cannot take rows back" in space.filedge("undo", "a.csv", "--reason", "x", "--yes", expect=2).output
    space.define({"k": "integer"}, {"sql.t": {"where": "k > 1"}}, to=["nats", "parquet"])
    assert "under other columns or steps" in space.filedge("reload", "a.csv", "--reason", "x", expect=1).output


@pytest.mark.long
@pytest.mark.parametrize("kind", ["postgres", "nats", "audit"])
def test_a_server_that_dies_in_mid_load_is_exit_3_and_the_next_run_completes(space, kind, monkeypatch):
    monkeypatch.setattr(jetstream, "SECONDS", 1)
    space.define({"k": "integer"}, {"dedupe.t": {}}, to=["sqlite", *[kind] * (kind != "audit")]).land("a.csv", MANY)
    with Nats() if kind == "nats" else Postgres() as server:
        os.environ[{"audit": "T_AUDIT_DB_URL"}.get(kind, f"T_{kind.upper()}_URL")] = server.url
        target, name = (jetstream.Stream, "put") if kind == "nats" else (postgres.Database, "stage")
        original = getattr(target, name)
        with monkeypatch.context() as patch:
            patch.setattr(target, name, lambda *arguments: (original(*arguments), server.kill()))
            said = space.filedge("run", expect=3).output
        said += space.filedge("run", expect=3).output
        server.start()
        said += space.filedge("run", expect=0).output + space.filedge("verify", expect=0).output
        assert (PASSWORD in said, len(space.rows("sqlite"))) == (False, 40_000)
        if kind == "nats":
            assert [body["fields"]["k"] for _, body in server.messages(space.stream)] == list(range(40_000))


def test_a_table_that_is_locked_is_exit_3(space, monkeypatch):
    monkeypatch.setattr(postgres, "LOCK_SECONDS", 0.2)
    space.define({"k": "integer"}, to=["postgres"]).run(space.land("a.csv", "k\n1\n"))
    with shared(Postgres).connect(space.schema_url.rpartition("=")[2]) as other, other.transaction():
        other.execute("LOCK TABLE t")
        assert "lock timeout" in space.filedge("run", space.land("b.csv", "k\n2\n"), expect=3).output
    space.run()
    assert space.keys("postgres") == [1, 2]


@pytest.mark.parametrize("variable", ["T_POSTGRES_URL", "T_AUDIT_DB_URL", "T_NATS_URL"])
@pytest.mark.parametrize("password", ["wrong-hunter3", "hunter3%zz", "hunter3 x"])
def test_a_wrong_password_is_never_shown(space, variable, password):
    space.audit_in_postgres().define({"k": "integer"}, to=["postgres", "nats"]).land("a.csv", "k\n1\n")
    os.environ[variable] = os.environ[variable].replace(PASSWORD, password)
    for command in (["run"], ["run", "--json", "--log-format", "json"], ["healthcheck"]):
        said = space.filedge(*command, expect=3).output
        assert ("hunter" in said, variable in said) == (False, True)


def test_no_password_is_in_any_output_or_stored(space):
    space.audit_in_postgres().define({"k": "integer"}, to=["postgres", "nats"]).land("a.csv", "k\n1\n")
    commands = ["run", "status", "history", "lineage a.csv", "verify", "export-audit", "healthcheck", "plan", "inspect"]
    said = [space.filedge(*each.split(), *form, expect=0).output for each in commands for form in ([], ["--json"])]
    said += [str(space.audit(f"SELECT * FROM {table}")) for table in ("events", "loads", "commits", "definitions")]
    said += [path.read_text() for path in space.root.rglob("*.*") if path.is_file()]
    assert PASSWORD not in "".join(said)


def test_names_that_postgres_would_cut_are_refused(space):
    assert "would cut" in space.define({"é" * 32: "string"}, to=["postgres"]).filedge("plan", expect=2).output


def test_a_literal_url_with_a_password_is_refused(space):
    for kind in ("postgres", "nats"):
        said = (
            space.define({"k": "string"}, to={kind: {"url": f"{kind}://u:{PASSWORD}@db"}})
            .filedge("plan", expect=2)
            .output
        )
        assert ("placeholder" in said, PASSWORD in said) == (True, False)


def test_undo_looks_at_columns_and_rights_before_it_takes_anything_out(space):
    space.define({"k": "integer"}, to=["postgres", "sqlite"]).run(space.land("a.csv", "k\n1\n"))
    undo, schema = ("undo", "a.csv", "--reason", "x", "--yes"), space.schema_url.rpartition("=")[2]
    space.alter("postgres", "ALTER TABLE t ADD note text")
    assert "it has note" in space.filedge(*undo, expect=2).output
    space.alter("postgres", f"ALTER TABLE t DROP note; CREATE USER {schema} PASSWORD '{PASSWORD}'")
    space.alter(
        "postgres", f"GRANT USAGE ON SCHEMA {schema} TO {schema}; GRANT SELECT ON t, _filedge_markers TO {schema}"
    )
    os.environ["T_POSTGRES_URL"] = space.schema_url.replace("filedge:", f"{schema}:")
    assert "lacks INSERT on t" in space.filedge("healthcheck", expect=3).output
    space.alter("postgres", f"GRANT INSERT ON t, _filedge_markers TO {schema}")
    assert "lacks UPDATE, DELETE on t" in space.filedge(*undo, expect=3).output
    space.run(space.land("b.csv", "k\n2\n"))
    assert space.keys("postgres", "sqlite") == [1, 2]


def test_a_trigger_may_talk_at_length_and_its_exception_fails_one_file(space):
    space.define({"k": "integer", "v": "string"}, to=["postgres"]).run(space.land("a.csv", "k,v\n1,a\n"))
    body = "BEGIN RAISE INFO '%', new.v; IF new.k = 2 THEN RAISE EXCEPTION 'vetoed'; END IF; RETURN new; END"
    space.alter("postgres", f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
    space.alter("postgres", "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()")
    space.land("b.csv", "k,v\n2,a\n")
    space.land("c.csv", "k,v\n" + f"3,{'x' * 10_000}\n" * 3_000)  # more than the sockets hold, either way
    [failure] = space.run(expect=1)["unresolved"]
    assert (failure["name"], "vetoed" in failure["reason"], space.keys("postgres")) == (
        "b.csv",
        True,
        [1] + [3] * 3_000,
    )


def test_children_go_before_the_parents_that_their_foreign_key_names(space):
    items = {name: {"columns": {"k": "integer"}} for name in ("parent", "child")}
    space.define(items=items, exporters={f"postgres.{name}": space.exporter("postgres") for name in items})
    space.run(space.land("a.csv", "k\n1\n"))
    space.alter(
        "postgres", "ALTER TABLE parent ADD UNIQUE (k); ALTER TABLE child ADD FOREIGN KEY (k) REFERENCES parent (k)"
    )
    space.filedge("reload", "a.csv", "--reason", "again", expect=0)
    space.filedge("undo", "a.csv", "--reason", "test data", "--yes", expect=0)
    assert [space.rows("postgres", name) for name in items] == [[], []]


def test_an_interrupt_cancels_a_copy_that_the_server_is_slow_with(space):
    space.define({"k": "integer"}, to=["postgres"]).run(space.land("a.csv", "k\n1\n"))
    body = "BEGIN PERFORM pg_sleep(100); RETURN new; END"
    space.alter("postgres", f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
    space.alter("postgres", "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()")
    space.land("b.csv", "k\n2\n")
    with space.process("run") as process, shared(Postgres).connect() as server:
        while not server.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").fetchall():
            assert process.poll() is None
        process.terminate()  # which acts as Ctrl-C does, and is not ignored in a background job
        assert (process.wait(30), space.keys("postgres")) == (130, [1])
