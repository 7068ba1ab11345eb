import json

import pytest
from click.testing import CliRunner

from filedge.cli.main import cli
from filedge.exporters.sql.base import Database
from tests.programs import Postgres

ENTITIES = {
    "customer": {"key": "customer", "attributes": ["name"]},
    "order": {"key": "id", "relations": {"placed_by": "customer"}},
}


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, space, monkeypatch):
    def define(**options):
        steps = {"entities.t": {"entities": ENTITIES, **options}, "sql.t": {"where": "id < 100"}}
        return space.define({"id": "integer", "customer": "string", "name": "string"}, steps)

    if request.param == "sqlite":
        yield define()
    else:
        with Postgres() as server:
            url = server.url
            monkeypatch.setenv("ENTITIES", url)
            yield define(store="env:ENTITIES")


def entities(*arguments, expect=0):
    result = CliRunner().invoke(cli, ["entities", *arguments], catch_exceptions=False)
    assert (result.exit_code, "hunter2" in result.output) == (expect, False), result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def keys(type):
    return [each["key"] for each in entities("list", type, "--json")]


def test_only_delivered_rows_assert_and_each_assertion_has_its_origin(store):
    store.land("a.csv", "id,customer,name\n1,007,Acme\n2,7,ACME\n3,,\n100,dropped,x\n")
    store.land("bad.csv", "id,customer,name\n4,failed,x\nx,y,z\n")
    report = store.run(expect=1)
    assert (len(store.rows()), keys("customer"), keys("order")) == (3, ["007", "7"], ["1", "2", "3"])
    relation = entities("show", "order", "1", "--json")["assertions"][1]
    assert relation == {
        "key": "1",
        "kind": "relation",
        "name": "placed_by",
        "value_type": "customer",
        "value": "007",
        "pipeline": "t",
        "file_name": "a.csv",
        "line": 2,
        "definition_id": report["definition_id"],
        "file_hash": report["committed"][0]["file_hash"],
    }
    assert "customer         2" in entities()


def test_merging_and_retracting_happen_on_request(store):
    store.run(store.land("a.csv", "id,customer,name\n1,007,Acme\n2,7,ACME\n3,8,Bo\n"))
    entities("merge", "customer", "007", "7", "--reason", "one company")
    assert keys("customer") == ["7", "8"]
    assert [each["value"] for each in entities("show", "customer", "007", "--json")["assertions"] if each["name"]] == [
        "Acme",
        "ACME",
    ]
    entities("merge", "customer", "7", "007", "--reason", "again", expect=2)
    entities("retract", "a.csv", "--line", "4", "--reason", "a test order")
    assert keys("customer") == ["7"]
    entities("retract", "a.csv", "--reason", "the wrong file")
    assert keys("customer") == []


def test_a_grown_file_and_an_interrupted_commit_assert_once(store, monkeypatch):
    def interrupted(self):
        raise KeyboardInterrupt

    store.run(store.land("a.csv", "id,customer,name\n1,a,Ac"))
    store.land("a.csv", "id,customer,name\n1,a,Acme\n2,b,Bo\n")
    with monkeypatch.context() as patch:
        patch.setattr(Database, "commit", interrupted)
        store.run(expect=130)
    assert keys("customer") == ["a"]
    store.run()
    assert entities("list", "customer", "--json") == [{"key": "a", "rows": 1}, {"key": "b", "rows": 1}]


def test_pipelines_share_the_store(store):
    (store.root / "other.yaml").write_text(store.config.read_text().replace("warehouse/t", "warehouse/other"))
    file = store.land("a.csv", "id,customer,name\n1,a,Acme\n")
    store.run(file), store.run("--config", "other.yaml", file)
    assert {each["pipeline"] for each in entities("show", "customer", "a", "--json")["assertions"]} == {"t", "other"}
