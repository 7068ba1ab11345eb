import asyncio
import os
import pty
import select

import pytest
from textual.widgets import Input

import filedge
from filedge.engine.kinds import KINDS
from filedge.steps.protocol import Step, Verdict
from filedge.tui.grid import Grid
from tests.readers.test_excel import workbook
from tests.tui.driving import drive, press, screen_text

SAMPLE = "Ref,Day,Amount,Memo\nA1,13/02/2031,1.50,[/INV/123]\nA2,01/02/2031,-2.25,[bold]x\nA2,02/02/2031,3.00,\x1b[2J\n"
HAND_WRITTEN = """\
# Reviewed by finance.
version: 1
source:   {format: csv}
items:
  t:
    columns:
      ref:    {source: Ref}   # their key
      amount: {source: Amount, type: decimal,  scale: 2}
      memo:
steps:
  dedupe.t: {by: [ref]}
exporters:
  parquet.t: {dir: ./warehouse/t}
authoring: {sample: t.csv}
"""


@pytest.fixture
def sample(space):
    return space.land("t.csv", SAMPLE, ".")


@pytest.fixture
def saved(space, sample):
    return space.write_config(HAND_WRITTEN)


def definition():
    return filedge.load().definition


def seeing(*texts):
    async def check(pilot):
        shown = screen_text(pilot.app)
        assert [text for text in texts if text not in shown] == [], shown

    return check


def test_a_sample_with_no_open_question_takes_two_keys_and_loads_nothing(space, sample):
    app, _ = drive(space, "ctrl+s", seeing("+version: 1", "3 read = 3 delivered"), "enter", sample=sample)
    assert [change.path.name for change in app.return_value[1]] == [
        "pipeline.yaml",
        "RUNBOOK.md",
        "pipeline-registry.yaml",
    ]
    assert not [*space.root.glob("warehouse"), *space.root.glob("state/t")]
    assert space.run(sample)["rows"]["delivered"] == 3


def test_in_a_real_terminal_it_ends_with_the_next_commands(space, sample):
    ours, theirs = pty.openpty()
    process = space.process(
        "author", "t.csv", stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    )

    def until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen[-500:]
            seen += os.read(ours, 1 << 16)

    for wait_for, key in ((b"3 delivered", b"\x13"), (b"Write 3 files", b"\r")):
        until(wait_for)
        os.write(ours, key)
    until(b"filedge run --pipeline t")
    assert process.wait(60) == 0
    os.close(ours), os.close(theirs)


def test_with_no_terminal_it_points_to_yes(space, sample):
    assert "Pass --yes" in space.filedge("author", sample, expect=2).output


def test_data_is_shown_literally(space, sample):
    _, shown = drive(space, seeing("[/INV/123]", "[bold]x", "\\x1b[2J"), "2", "end", sample=sample)
    assert ("[/INV/123]" in shown, "\x1b" in shown) == (True, False)


def test_an_ambiguous_column_blocks_saving_with_a_plain_question(space):
    sample = space.land("t.csv", "k,day\na,01/02/2031\n", ".")
    asked = seeing("01/02/2031: 1 February or 2 January?")
    drive(
        space,
        "1",
        "ctrl+s",
        asked,
        "escape",
        "ctrl+s",
        asked,
        "down",
        "enter",
        "ctrl+s",
        seeing("t.day: ambiguous"),
        "enter",
        sample=sample,
    )
    assert definition().items["t"].columns["day"].format == "%m/%d/%Y"


def test_columns_are_retyped_renamed_and_made_required(space, sample):
    failing = seeing("3 failing rows", "A run would fail this sample")
    retype = ["t", "down", "enter", "f", failing, "u"]
    drive(space, "2", *retype, "r", "n", "'_no'", "enter", "k", "end", "d", "ctrl+s", "enter", sample=sample)
    columns = definition().items["t"].columns
    assert list(columns) == ["ref_no", "day", "amount"]
    assert (columns["ref_no"].source, columns["ref_no"].required, columns["ref_no"].type) == ("Ref", True, "string")
    assert definition().steps["dedupe.t"].options.by == ("ref_no",)


def test_undo_and_redo_keep_the_cursor(space, sample):
    drive(
        space,
        "2",
        "down",
        "down",
        "r",
        "ctrl+z",
        seeing("t · new"),
        "ctrl+y",
        "r",
        "ctrl+z",
        "ctrl+s",
        "enter",
        sample=sample,
    )
    assert [column.required for column in definition().items["t"].columns.values()] == [False, False, True, False]


def test_the_diamond_is_built_with_keys_and_shows_what_it_removes(space, sample):
    add_dedupe = ["a", "down", "down", "enter", "'ref'", "enter"]
    add_rank = ["a", "down", "down", "down", "enter", "enter", seeing('"by" is missing'), "'amount'", "enter"]
    removed = seeing("−1", "repeats an earlier")
    rewire = ["down", "w", "end", "space", "enter"]
    drive(space, "3", *add_dedupe, "down", "left", "f", removed, *add_rank, *rewire, "ctrl+s", "enter", sample=sample)
    assert definition().graph.waves == (("clean.t",), ("dedupe.t", "validate.t"), ("rank.t",))
    assert set(definition().graph.requires["rank.t"]) == {"dedupe.t", "validate.t"}


def test_steps_are_explored_by_their_metadata(saved):
    saved.config.write_text(
        HAND_WRITTEN.replace("{by: [ref]}", "{by: [ref], metadata: {owner: Unassigned, tags: [Money]}}")
    )
    grouped = seeing("Unassigned: no owner specified  validate.t", "Unassigned                      dedupe.t")
    drive(saved, "3", "slash", "tab", grouped, "'money'", "enter", seeing("After dedupe.t"), id="t")


def test_a_double_enter_closes_only_the_dialog(space, sample):
    async def twice(pilot):
        dialog = pilot.app.screen
        dialog.dismiss("json"), dialog.dismiss("json")

    drive(space, "2", "t", twice, "2", seeing("4 columns", "json"), sample=sample)


def test_reading_the_sample_again_keeps_edits_to_its_columns(space, sample):
    drive(space, "2", "n", "'x'", "enter", "r", "1", "e", "down", "enter", "ctrl+s", "enter", sample=sample)
    assert (definition().source.encoding, definition().items["t"].columns["refx"].required) == ("utf-8", True)


def test_a_landing_folder_that_cannot_be_made_leaves_nothing_written(space, sample):
    (space.root / "landing").touch()
    _, shown = drive(space, "ctrl+s", "enter", sample=sample)
    assert ("landing/t: Not a directory" in shown, (space.root / "pipelines").exists()) == (True, False)


def test_a_format_that_is_no_word_crashes_no_screen(saved):
    saved.config.write_text(HAND_WRITTEN.replace("format: csv", "format: {a: b}"))
    drive(saved, "2", "enter", "escape", "3", "4", "down", "down", "enter", seeing("there is no format"), id="t")


def test_a_cycle_is_not_on_offer(space, sample):
    _, shown = drive(space, "3", "w", sample=sample)
    assert "clean.t requires" in shown
    assert "▌ validate.t" not in shown


def test_a_new_kind_gets_a_form_and_its_script_waits_for_a_yes(space, sample, monkeypatch):
    ran = []

    class Shout(Step):
        """Makes a noise."""

        runs_script = True

        volume: int = 1
        """How loud."""

        def run(self, rows):
            ran.append(self.volume)
            return Verdict()

    monkeypatch.setattr(KINDS.steps, "built_in", {**KINDS.steps.built_in, "shout": f"{__name__}:Shout"})
    monkeypatch.setitem(vars(KINDS.steps), "places", KINDS.steps.built_in)
    monkeypatch.setitem(globals(), "Shout", Shout)

    async def not_yet(pilot):
        assert ran == []

    drive(
        space,
        "3",
        "down",
        "a",
        "end",
        "enter",
        seeing("volume"),
        "'11'",
        "enter",
        seeing("not run"),
        "r",
        not_yet,
        "down",
        "enter",
        sample=sample,
    )
    assert ran == [11]


@pytest.mark.parametrize(
    ("text", "message"),
    [("postgresql://u:hunter2@db/x", "looks like a secret"), ("sqlite:///a.db", "must be a placeholder")],
)
def test_a_pasted_secret_is_refused(space, sample, text, message):
    async def paste(pilot):
        pilot.app.screen.query_one(Input).value = text

    _, shown = drive(space, "4", "end", "up", "up", "enter", paste, "enter", sample=sample)
    assert message in shown


def test_an_exporter_is_added_and_the_id_moves_the_folders(space, sample):
    drive(
        space,
        "4",
        "a",
        "down",
        "down",
        "enter",
        "enter",
        "end",
        *["up"] * 4,
        "enter",
        "'x'",
        "ctrl+s",
        "enter",
        sample=sample,
    )
    pipeline = filedge.load()
    assert (pipeline.id, pipeline.entry.watched_directory) == ("tx", "./landing/tx")
    assert [
        each.options.location(space.root).rpartition("/")[2] for each in pipeline.definition.exporters.values()
    ] == ["tx.duckdb", "tx"]


def test_an_error_blocks_saving_and_takes_the_user_there(saved):
    saved.config.write_text(HAND_WRITTEN.replace("by: [ref]", "by: [rfe]"))
    app, shown = drive(saved, "ctrl+s", id="t")
    assert ('there is no column "rfe"' in shown, "has an error" in shown, app.return_value) == (True, True, None)


def test_saving_with_no_edit_changes_no_byte_and_one_edit_only_its_line(saved):
    drive(saved, "2", "enter", "enter", "3", "4", "enter", "enter", "ctrl+s", "enter", id="t")
    assert saved.config.read_text() == HAND_WRITTEN
    drive(saved, "2", "down", "r", "ctrl+s", "enter", id="t")
    assert saved.config.read_text() == HAND_WRITTEN.replace("scale: 2}", "scale: 2, required: true}")


def test_a_file_changed_meanwhile_is_not_overwritten(saved):
    async def meddle(pilot):
        saved.config.write_text(HAND_WRITTEN + "# theirs\n")

    _, shown = drive(saved, "2", "r", "ctrl+s", meddle, "enter", id="t")
    assert "has changed on disk" in shown
    assert saved.config.read_text() == HAND_WRITTEN + "# theirs\n"


def test_drift_is_accepted_a_key_at_a_time(saved):
    new = saved.land("new.csv", "Ref,Amount,Fee\nA,1.505,0.10\nB,2.000,0.20\nC,3.125,0.30\n", ".")
    shown = seeing("~ retyped", "− missing", "+ new", "3 differences")
    drive(
        saved, shown, "a", "down", "a", "down", "a", "ctrl+s", seeing("The columns change"), "enter", sample=new, id="t"
    )
    columns = definition().items["t"].columns
    assert (columns["amount"].scale, columns["memo"].optional, columns["fee"].type, columns["fee"].optional) == (
        3,
        True,
        "decimal",
        True,
    )
    assert "# their key" in saved.config.read_text()


def test_quitting_with_edits_asks_and_a_draft_survives_a_crash(space, sample):
    async def wait(pilot):
        await asyncio.sleep(0.5)

    drive(space, "2", "r", "ctrl+q", seeing("edits that are not saved"), wait, sample=sample)
    drive(space, seeing("Unsaved edits"), "enter", "ctrl+s", "enter", sample=sample)
    assert definition().items["t"].columns["ref"].required
    assert not list(space.root.parent.rglob("drafts/*.json"))


def test_the_workspace_lists_a_broken_pipeline_with_its_reason(saved):
    saved.config.write_text(HAND_WRITTEN.replace("decimal", "decmal"))
    _, shown = drive(saved)
    assert "✗ broken" in shown
    assert 'pipeline.yaml:8:38: type cannot be "decmal"' in shown


def test_an_empty_workspace_explains_itself_and_leads_to_a_pipeline(space, sample):
    (space.root / "in").mkdir()
    sample.rename(space.root / "in/[b]orders.csv")
    drive(
        space,
        seeing("There is no pipeline here yet"),
        "n",
        "enter",
        seeing("[b]orders.csv"),
        "'ord'",
        "enter",
        "ctrl+s",
        "enter",
    )
    assert filedge.load().id == "b-orders"


def test_a_sample_that_cannot_be_read_can_be_given_its_encoding(space):
    sample = space.land("t.csv", "名前,n\n山田、,1\n".encode("cp932"), ".")
    _, shown = drive(space, seeing("source.encoding"), "e", "end", "up", "up", "enter", sample=sample)
    assert "1 read = 1 delivered" in shown


def test_separator_header_and_record_types_apply_at_once(space):
    sample = space.land("t.csv", "kind:n\nfee:1\nsale:2\nsale:3\n", ".")
    drive(
        space,
        "s",
        "end",
        "up",
        "up",
        "enter",
        seeing("colon"),
        "t",
        "down",
        "enter",
        seeing("2 record types"),
        "ctrl+s",
        "enter",
        sample=sample,
    )
    assert {name: item.match.equals for name, item in definition().items.items()} == {
        "fee": ("fee",),
        "sale": ("sale",),
    }
    assert space.run(sample)["rows"]["delivered"] == 3


def test_a_sheet_is_chosen(space):
    sample = space.land("t.xlsx", workbook(A=[["k", "n"], ["a", 1]], B=[["x", "z"], ["b", 2]]), ".")
    drive(space, "w", "end", "enter", "ctrl+s", "enter", sample=sample)
    assert [(item.sheet, list(item.columns)) for item in definition().items.values()] == [("B", ["x", "z"])]


def test_cuts_are_set_on_the_ruler(space):
    sample = space.land("t.dat", "AB2031-03-0500001250\nCD2031-03-0600000075\n", ".")
    cuts = ["right", "right", "space", "right", "space", "space", "left", "shift+right", "space"]
    drive(space, *cuts, "ctrl+s", "enter", sample=sample)
    columns = definition().items["t"].columns.values()
    assert [(each.start, each.width, each.type) for each in columns] == [
        (1, 2, "string"),
        (3, 10, "date"),
        (13, 8, "string"),
    ]


def test_mouse_palette_help_and_theme(space, sample):
    async def click(pilot):
        await pilot.click("#to-columns")
        await pilot.pause()
        await pilot.click("#column-list", offset=(3, 4))
        assert pilot.app.screen.query_one("#column-list", Grid).cursor == 2

    async def palette(pilot):
        await press(pilot, "ctrl+p", "'required'")
        await asyncio.sleep(0.5)
        await press(pilot, "enter")
        assert pilot.app.editor.history.draft.get("items", "t", "columns", "amount", "required")

    drive(space, click, palette, "question_mark", seeing("Light or dark"), "escape", "ctrl+t", sample=sample)
    assert drive(space)[0].theme == "filedge-light"


def test_an_aspect_is_added_on_the_graph_and_marked_there(space, sample):
    keys = ("3", "o", "down", "enter", "'t.prom'", "enter", seeing("◆1"), "o", "enter", seeing("t.prom"), "escape")
    drive(space, *keys, "ctrl+s", "enter", sample=sample)
    [(id, aspect)] = filedge.load().definition.aspects.items()
    assert (id, aspect.target_steps, aspect.file) == ("metrics.clean", ("clean.t",), "t.prom")
