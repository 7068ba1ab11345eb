"""`import filedge` does what the commands do, and `--json` is its results."""

import datetime as dt
import json
import subprocess
import sys
import threading
import time
import typing
from decimal import Decimal

import click
import pytest

import filedge
from filedge.cli.main import cli
from filedge.results import EventKind, FailureState, LoadState, to_json
from filedge.sources import entries
from tests.space import LOCAL, chunks_of

COLUMNS = {"k": "integer", "n": "decimal"}
STEPS = {"validate.t": {"recover_on_failure": True, "max_rejected": 1}, "dedupe.t": {"by": "k"}}
# The functions of the commands that are not simply named after them.
RENAMED = {
    "dead-letters list": "dead_letters",
    "dead-letters show": "find_dead_letters",
    "dead-letters export": "export_dead_letters",
    "dead-letters replay": "replay",
    "dead-letters dismiss": "dismiss_observations",
    "entities list": "entity_types",
    "entities show": "entity",
    "entities merge": "merge_entities",
    "entities retract": "retract_assertions",
}


@pytest.fixture
def loaded(space):
    space.define(COLUMNS, STEPS, to=["sqlite"])
    for name, rows in (("a.csv", "1,1.50\nx,2\n"), ("b.csv", "1,9\n2,3\n"), ("c.csv", "x,1\ny,1\n")):
        space.land(name, "k,n\n" + rows)
    pipeline = filedge.load()
    assert filedge.run(pipeline).exit_code == 1
    return pipeline


def test_every_command_has_a_typed_function():
    groups = {name: each for name, each in cli.commands.items() if isinstance(each, click.Group)}
    commands = [*(cli.commands.keys() - groups.keys()), *(f"{g} {c}" for g in groups for c in groups[g].commands)]
    for command in set(commands) - {"completion"}:
        name = RENAMED.get(command, command.replace("-", "_"))
        assert name in filedge.__all__
        assert "return" in typing.get_type_hints(getattr(filedge, name))


def test_every_public_name_is_there_and_no_other():
    assert [name for name in filedge.__all__ if not hasattr(filedge, name)] == []
    assert {name for names in filedge._HOMES.values() for name in names} <= set(dir(filedge))
    assert not hasattr(filedge, "Session")


def test_importing_it_loads_no_engine():
    code = (
        "import sys, filedge; print([m for m in sys.modules if m.startswith(('filedge.engine', 'pydantic', 'click'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_released_import_paths_still_work():
    from filedge import plugins
    from filedge.rows.batch import Rows
    from filedge.steps.protocol import Removal, Step, Verdict

    assert (Rows, Removal, Step, Verdict) == (plugins.Rows, plugins.Removal, plugins.Step, plugins.Verdict)


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("run", filedge.run),
        ("status", filedge.status),
        ("history", filedge.history),
        ("verify", filedge.verify),
        ("healthcheck", filedge.healthcheck),
        ("plan", filedge.plan),
        ("inspect", filedge.inspect),
        ("validate landing/c.csv", lambda p: filedge.validate(p, "landing/c.csv")),
        ("lineage a.csv --line 3", lambda p: filedge.lineage(p, "a.csv", line=3)),
        ("lineage --row k=2", lambda p: filedge.lineage(p, row={"k": 2})),
        ("dead-letters", lambda p: next(filedge.dead_letters(p))),
        ("migrate", filedge.migrate),
        ("undo b.csv --dry-run --reason x", lambda p: filedge.undo(p, "b.csv", reason="x", dry_run=True)),
        ("reload a.csv --dry-run --reason x", lambda p: filedge.reload(p, "a.csv", reason="x", dry_run=True)),
        ("requeue c.csv --dry-run --reason x", lambda p: filedge.requeue(p, "c.csv", reason="x", dry_run=True)),
        ("dead-letters replay --rows --reason x", lambda p: filedge.replay(p, rows=True, reason="x")),
        ("status --all", lambda p: filedge.status_all()),
        ("check", lambda p: filedge.check()),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_json_is_the_functions_result_and_no_internal_record(space, loaded, command, call):
    printed = space.filedge(*command.split(), "--json").stdout
    assert json.loads(printed) == json.loads(to_json(call(loaded)))
    assert [key for key in ("imprints", "samples", "rows_id", "already") if f'"{key}"' in printed] == []


def test_results_have_typed_values(loaded):
    status = filedge.status(loaded)
    assert (status.files.committed, status.rows.rejected, status.late) == (2, 1, False)
    assert (status.latest[0].state, status.unresolved[0].state) == (LoadState.COMMITTED, FailureState.FAILED)
    assert dt.timedelta(0) <= dt.datetime.now(dt.UTC) - status.last_arrival < dt.timedelta(minutes=5)
    [event] = filedge.history(loaded, "b.csv").events
    assert (event.kind is EventKind.COMMITTED, event.detail.rows.dropped) == (True, 1)
    rows = filedge.preview(loaded, "landing/b.csv", rows=1).items["t"].rows
    assert rows.to_pylist() == [{"k": 1, "n": Decimal("9.00"), "_source_row": 2}]


def test_an_error_has_its_parts_apart(space):
    space.define({"day": "date"}).land("a.csv", "day\n2031-01-02\nsoon\n")
    with pytest.raises(filedge.DataError) as raised:
        filedge.preview(filedge.load(), "landing/a.csv")
    error = raised.value
    assert (error.place, error.value) == (filedge.Place("a.csv", 3, column="day"), "soon")
    assert str(error) == f'a.csv:3: day: "soon" {error.cause}. {error.advice}'
    assert error.advice == "Fix the file, or set recover_on_failure on validate.t."
    printed = space.json("history", "b.csv", expect=2)
    assert (printed["cause"], printed["error"]) == ('the audit has no file "b.csv"', 'the audit has no file "b.csv".')


def test_undo_asks_first_and_then_reloads_what_depended_on_the_file(space, loaded):
    asked = []
    with pytest.raises(filedge.UsageError, match="Nothing was changed"):
        filedge.undo(loaded, "a.csv", reason="test", confirm=asked.append)
    assert (asked[0].taken_out, asked[0].dependents, space.keys("sqlite")) == ({"sqlite.t": 1}, ["b.csv"], [1, 2])
    done = filedge.undo(loaded, space.root / "landing/a.csv", reason="test")
    assert (done.undone.state, [file.name for file in done.reloaded.committed]) == (LoadState.UNDONE, ["b.csv"])
    assert space.rows("sqlite") == [["1", "9.00"], ["2", "3.00"]]


def test_a_listener_hears_what_was_done_before_an_error(space, monkeypatch):
    class Hearing(filedge.Listener):
        def committed(self, file):
            space.alter("sqlite", "DROP TABLE _filedge_markers; ")
            space.alter("sqlite", "CREATE VIEW _filedge_markers AS SELECT 1")

        def finished(self, report):
            self.report = report

    monkeypatch.setattr(entries, "SMALL_BYTES", 1)  # so that each file is a commit
    space.define(COLUMNS, to=["sqlite"]).land("a.csv", "k,n\n1,1\n"), space.land("b.csv", "k,n\n2,2\n")
    with pytest.raises(filedge.SurroundingsError) as raised:
        filedge.run(filedge.load(), listener=(listener := Hearing()))
    assert ([file.name for file in listener.report.committed], listener.report.error) == (["a.csv"], str(raised.value))


def test_a_run_that_is_cancelled_in_mid_file_leaves_nothing_and_the_next_completes(space):
    class Cancelling(filedge.Listener):
        def progress(self, done, total, name):
            if done:
                token.cancel()

    token = filedge.CancelToken()
    space.define({"k": "integer"}, to=LOCAL).land("a.csv", "k\n" + "".join(f"{n}\n" for n in range(2000)))
    with chunks_of(300), pytest.raises(filedge.Cancelled) as raised:
        filedge.run(filedge.load(), listener=Cancelling(), cancel=token)
    assert (raised.value.exit_code, space.keys(*LOCAL), filedge.status(filedge.load()).files.failed) == (130, [], 0)
    assert (filedge.run(filedge.load()).rows.delivered, space.keys(*LOCAL)) == (2000, list(range(2000)))


@pytest.mark.parametrize("call", [filedge.run, lambda p, cancel: filedge.validate(p, "landing/a.csv", cancel=cancel)])
def test_cancelling_ends_a_script_that_is_under_way(space, call):
    space.define({"k": "integer"}, {"bash.t": {"script": "touch started; sleep 60"}}).land("a.csv", "k\n1\n")
    token, start = filedge.CancelToken(), time.monotonic()

    def cancel_once_started():
        while not (space.root / "started").exists() and time.monotonic() < start + 20:
            time.sleep(0.01)
        token.cancel()

    threading.Thread(target=cancel_once_started).start()
    with pytest.raises(filedge.Cancelled):
        call(filedge.load(), cancel=token)
    assert time.monotonic() - start < 30


@pytest.mark.parametrize(
    "call",
    [
        lambda p, **given: filedge.run_all(**given),
        lambda p, **given: filedge.undo(p, "a.csv", reason="x", **given),
        lambda p, **given: filedge.reload(p, all_files=True, reason="x", **given),
        lambda p, **given: filedge.replay(p, rows=True, reason="x", **given),
        lambda p, **given: filedge.preview(p, "landing/a.csv", **given),
        filedge.migrate,
        filedge.verify,
        filedge.healthcheck,
    ],
)
def test_a_call_that_is_cancelled_beforehand_changes_nothing(loaded, call):
    (token := filedge.CancelToken()).cancel()
    before = filedge.history(loaded)
    with pytest.raises(filedge.Cancelled):
        call(loaded, cancel=token)
    assert filedge.history(loaded) == before


def test_an_empty_selection_of_files_loads_nothing(space):
    space.define(COLUMNS).land("a.csv", "k,n\n1,2\n")
    pipeline = filedge.load()
    assert filedge.run(pipeline, []).files.committed == 0
    assert filedge.run(pipeline, space.root.glob("landing/**/*.csv")).files.committed == 1


def test_one_name_serves_where_several_may_be_given(space):
    sample = space.land("s.csv", "k,v\na,1\nb,2\n", ".")
    filedge.author(sample, filedge.AuthorOptions(exporters="sqlite", watch=space.root / "in"))
    pipeline = filedge.load()
    assert (list(pipeline.definition.exporters), pipeline.watched_directory()) == (["sqlite.s"], space.root / "in")
    assert filedge.plan(pipeline, targets="validate.s") == filedge.plan(pipeline, targets=["validate.s"])
    assert filedge.run(pipeline, sample, steps="validate.s").dry_run


@pytest.mark.parametrize("given", [{"decimal_mark": "comma"}, {"date_order": "DMY"}])
def test_an_answer_that_is_no_choice_is_refused(given):
    with pytest.raises(filedge.UsageError, match="not one of its choices"):
        filedge.AuthorOptions(**given)


def test_history_keeps_the_sums_of_a_load_that_was_reloaded(space, loaded):
    space.define({"k": "string", "n": "decimal"}, STEPS, to=["ndjson"])
    filedge.reload(filedge.load(), "a.csv", reason="keys are text")
    events = filedge.history(filedge.load(), "a.csv").events
    loads = [(e.detail.sums, e.detail.rejected_by) for e in events if e.kind is EventKind.COMMITTED]
    assert loads == [({"t.n": "1.50"}, {"validate.t": 1}), ({"t.n": "3.50"}, {})]


def test_lineage_does_not_take_a_null_for_the_text_none(loaded):
    with pytest.raises(filedge.UsageError, match="null"):
        filedge.lineage(loaded, row={"n": None})
