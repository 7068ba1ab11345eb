import pytest

CHILD = """\
version: 1
metadata: {owner: platform}
source: {format: csv}
items: {row: {columns: {k: string, n: integer}}}
steps:
  clean.row: {columns: {k: {case: upper}}, metadata: {tags: [inner]}}
  validate.row: {requires: clean.row, checks: {positive: n > 0}, recover_on_failure: true, max_rejected: 1}
  dedupe.row: {requires: clean.row, by: k}
  rank.row: {requires: [validate.row, dedupe.row], by: n, descending: true, rank_column: place}
exporters: {parquet.row: {dir: unused}}
"""


@pytest.fixture
def nested(space):
    (space.root / "child.yaml").write_text(CHILD)
    steps = {"sql.t": {"where": "n != 7"}, "pipeline.t": {"file": "child.yaml", "requires": "sql.t"}}
    return space.define({"k": "string", "n": "integer"}, steps)


def test_another_pipelines_steps_run_as_one(nested):
    nested.land("a.csv", "k,n\nz,7\na,-1\nA,2\nb,5\na,9\n")
    assert nested.run()["committed"][0]["rejected_by"] == {"pipeline.t": 1}
    nested.land("b.csv", "k,n\nb,1\nc,1\n")
    nested.run()
    assert nested.rows() == [["B", "5", "1"], ["A", "2", "2"], ["C", "1", "1"]]
    assert nested.json("plan")["waves"] == [["validate.t"], ["sql.t"], ["pipeline.t"]]
    assert not (nested.root / "unused").exists()


def test_metadata_is_not_inherited(nested):
    assert (
        nested.json("inspect", "--tag", "inner")["step_ids"]
        == nested.json("inspect", "--owner", "platform")["step_ids"]
        == []
    )


def test_its_steps_must_fit_the_outer_columns(nested):
    nested.define({"k": "string"}, {"pipeline.t": {"file": "child.yaml"}})
    assert 'in child.yaml, validate.row: positive uses "n"' in nested.filedge("plan", expect=2).output


def test_recursion_is_refused(nested):
    (nested.root / "child.yaml").write_text(CHILD.replace("exporters", "  pipeline.row: {pipeline: t}\nexporters"))
    assert "runs itself" in nested.filedge("plan", expect=2).output


def test_its_dedupe_may_not_stand_beside_a_recovering_validate(nested):
    nested.define(
        {"k": "string", "n": "integer"},
        {"pipeline.t": {"file": "child.yaml"}, "validate.t": {"recover_on_failure": True}},
    )
    assert "the valid rows of that key would be lost" in nested.filedge("plan", expect=2).output
