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
from tests.tui.driving import authoring, press, screen_text, settle, type_text, until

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


async def test_a_sample_with_no_open_question_takes_two_keys_and_loads_nothing(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "ctrl+s")
        assert "+version: 1" in screen_text(pilot)
        assert "3 read = 3 delivered" in screen_text(pilot)
        await press(pilot, "enter")
    _, changes = pilot.app.return_value
    assert [change.path.name for change in changes] == ["pipeline.yaml", "RUNBOOK.md", "pipeline-registry.yaml"]
    assert not [*space.root.glob("warehouse"), *space.root.glob("state/t")]
    assert space.run(sample)["rows"]["delivered"] == 3


def test_in_a_real_terminal_it_ends_with_the_next_commands(space, sample):
    ours, theirs = pty.openpty()
    process = space.process(
        "author", "t.csv", stdin=theirs, stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    )

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen[-500:]
            seen += os.read(ours, 1 << 16)

    for wait_for, key in ((b"3 delivered", b"\x13"), (b"Write 3 files", b"\r")):
        read_until(wait_for)
        os.write(ours, key)
    read_until(b"filedge run --pipeline t")
    assert process.wait(60) == 0
    os.close(ours), os.close(theirs)


def test_with_no_terminal_it_points_to_yes(space, sample):
    assert "Pass --yes" in space.filedge("author", sample, expect=2).output


async def test_data_is_shown_literally(space, sample):
    async with authoring(space, sample) as pilot:
        assert "[/INV/123]" in screen_text(pilot)
        assert "[bold]x" in screen_text(pilot)
        assert "\\x1b[2J" in screen_text(pilot)
        await press(pilot, "2", "end")
        assert "[/INV/123]" in screen_text(pilot)
        assert "\x1b" not in screen_text(pilot)


async def test_an_ambiguous_column_blocks_saving_with_a_plain_question(space):
    sample = space.land("t.csv", "k,day\na,01/02/2031\n", ".")
    question = "01/02/2031: 1 February or 2 January?"
    async with authoring(space, sample) as pilot:
        await press(pilot, "1", "ctrl+s")
        assert question in screen_text(pilot)
        await press(pilot, "escape", "ctrl+s")
        assert question in screen_text(pilot)
        await press(pilot, "down", "enter", "ctrl+s")
        assert "t.day: ambiguous" in screen_text(pilot)
        await press(pilot, "enter")
    assert definition().items["t"].columns["day"].format == "%m/%d/%Y"


async def test_columns_are_retyped_renamed_and_made_required(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "2", "t", "down", "enter", "f")
        assert "3 failing rows" in screen_text(pilot)
        assert "A run would fail this sample" in screen_text(pilot)
        await press(pilot, "u", "r", "n")
        await type_text(pilot, "_no")
        await press(pilot, "enter", "k", "end", "d", "ctrl+s", "enter")
    columns = definition().items["t"].columns
    assert list(columns) == ["ref_no", "day", "amount"]
    assert (columns["ref_no"].source, columns["ref_no"].required, columns["ref_no"].type) == ("Ref", True, "string")
    assert definition().steps["dedupe.t"].options.by == ("ref_no",)


async def test_undo_and_redo_keep_the_cursor(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "2", "down", "down", "r", "ctrl+z")
        assert "t · new" in screen_text(pilot)
        await press(pilot, "ctrl+y", "r", "ctrl+z", "ctrl+s", "enter")
    assert [column.required for column in definition().items["t"].columns.values()] == [False, False, True, False]


async def test_the_diamond_is_built_with_keys_and_shows_what_it_removes(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "3", "a", "down", "down", "enter")  # add a dedupe
        await type_text(pilot, "ref")
        await press(pilot, "enter", "down", "left", "f")
        assert "−1" in screen_text(pilot)
        assert "repeats an earlier" in screen_text(pilot)
        await press(pilot, "a", "down", "down", "down", "enter", "enter")  # add a rank
        assert '"by" is missing' in screen_text(pilot)
        await type_text(pilot, "amount")
        await press(pilot, "enter", "down", "w", "end", "space", "enter")  # rewire it
        await press(pilot, "ctrl+s", "enter")
    assert definition().graph.waves == (("clean.t",), ("dedupe.t", "validate.t"), ("rank.t",))
    assert set(definition().graph.requires["rank.t"]) == {"dedupe.t", "validate.t"}


async def test_steps_are_explored_by_their_metadata(saved):
    saved.config.write_text(
        HAND_WRITTEN.replace("{by: [ref]}", "{by: [ref], metadata: {owner: Unassigned, tags: [Money]}}")
    )
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "3", "slash", "tab")
        assert "Unassigned: no owner specified  validate.t" in screen_text(pilot)
        assert "Unassigned                      dedupe.t" in screen_text(pilot)
        await type_text(pilot, "money")
        await press(pilot, "enter")
        assert "After dedupe.t" in screen_text(pilot)


async def test_a_double_enter_closes_only_the_dialog(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "2", "t")
        dialog = pilot.app.screen
        dialog.dismiss("json")
        dialog.dismiss("json")
        await settle(pilot)
        await press(pilot, "2")
        assert "4 columns" in screen_text(pilot)
        assert "json" in screen_text(pilot)


async def test_reading_the_sample_again_keeps_edits_to_its_columns(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "2", "n")
        await type_text(pilot, "x")
        await press(pilot, "enter", "r", "1", "e", "down", "enter", "ctrl+s", "enter")
    assert (definition().source.encoding, definition().items["t"].columns["refx"].required) == ("utf-8", True)


async def test_a_landing_folder_that_cannot_be_made_leaves_nothing_written(space, sample):
    (space.root / "landing").touch()
    async with authoring(space, sample) as pilot:
        await press(pilot, "ctrl+s", "enter")
        assert "landing/t: Not a directory" in screen_text(pilot)
    assert not (space.root / "pipelines").exists()


async def test_a_format_that_is_no_word_crashes_no_screen(saved):
    saved.config.write_text(HAND_WRITTEN.replace("format: csv", "format: {a: b}"))
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "2", "enter", "escape", "3", "4", "down", "down", "enter")
        assert "there is no format" in screen_text(pilot)


async def test_a_cycle_is_not_on_offer(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "3", "w")
        assert "clean.t requires" in screen_text(pilot)
        assert "▌ validate.t" not in screen_text(pilot)


async def test_a_new_kind_gets_a_form_and_its_script_waits_for_a_yes(space, sample, monkeypatch):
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

    async with authoring(space, sample) as pilot:
        await press(pilot, "3", "down", "a", "end", "enter")
        assert "volume" in screen_text(pilot)
        await type_text(pilot, "11")
        await press(pilot, "enter")
        assert "not run" in screen_text(pilot)
        await press(pilot, "r")
        assert ran == []
        await press(pilot, "down", "enter")
    assert ran == [11]


@pytest.mark.parametrize(
    ("text", "message"),
    [("postgresql://u:hunter2@db/x", "looks like a secret"), ("sqlite:///a.db", "must be a placeholder")],
)
async def test_a_pasted_secret_is_refused(space, sample, text, message):
    async with authoring(space, sample) as pilot:
        await press(pilot, "4", "end", "up", "up", "enter")
        pilot.app.screen.query_one(Input).value = text
        await press(pilot, "enter")
        assert message in screen_text(pilot)


async def test_an_exporter_is_added_and_the_id_moves_the_folders(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "4", "a", "down", "down", "enter", "enter")
        await press(pilot, "end", "up", "up", "up", "up", "enter")  # the id
        await type_text(pilot, "x")
        await press(pilot, "ctrl+s", "enter")
    pipeline = filedge.load()
    assert (pipeline.id, pipeline.entry.watched_directory) == ("tx", "./landing/tx")
    assert [
        each.options.location(space.root).rpartition("/")[2] for each in pipeline.definition.exporters.values()
    ] == ["tx.duckdb", "tx"]


async def test_an_error_blocks_saving_and_takes_the_user_there(saved):
    saved.config.write_text(HAND_WRITTEN.replace("by: [ref]", "by: [rfe]"))
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "ctrl+s")
        assert 'there is no column "rfe"' in screen_text(pilot)
        assert "has an error" in screen_text(pilot)
    assert pilot.app.return_value is None


async def test_saving_with_no_edit_changes_no_byte_and_one_edit_only_its_line(saved):
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "2", "enter", "enter", "3", "4", "enter", "enter", "ctrl+s", "enter")
    assert saved.config.read_text() == HAND_WRITTEN
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "2", "down", "r", "ctrl+s", "enter")
    assert saved.config.read_text() == HAND_WRITTEN.replace("scale: 2}", "scale: 2, required: true}")


async def test_the_review_shows_all_of_a_long_line_literally(saved):
    comment = f"# [bold]{'§' * 200}[/]"
    saved.config.write_text(HAND_WRITTEN.replace("# their key", comment))
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "2", "r", "ctrl+s")
        assert screen_text(pilot).count("§") == 2 * 200  # the line as it was, and as it will be
        assert "[bold]§" in screen_text(pilot)


async def test_a_file_changed_meanwhile_is_not_overwritten(saved):
    async with authoring(saved, id="t") as pilot:
        await press(pilot, "2", "r", "ctrl+s")
        saved.config.write_text(HAND_WRITTEN + "# theirs\n")
        await press(pilot, "enter")
        assert "has changed on disk" in screen_text(pilot)
    assert saved.config.read_text() == HAND_WRITTEN + "# theirs\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Ref,Amount\nA,1.50\n", "A run would fail this sample"),
        ('Ref,Amount,Memo\nA,1.50,x\n"B,2,y\n', "new.csv:3: "),
    ],
)
async def test_a_new_sample_that_would_fail_says_so(saved, text, said):
    async with authoring(saved, saved.land("new.csv", text, "."), id="t") as pilot:
        assert said in screen_text(pilot)
        assert "names no sample" not in screen_text(pilot)


async def test_drift_is_accepted_a_key_at_a_time(saved):
    new = saved.land("new.csv", "Ref,Amount,Fee\nA,1.505,0.10\nB,2.000,0.20\nC,3.125,0.30\n", ".")
    async with authoring(saved, new, id="t") as pilot:
        assert "~ retyped" in screen_text(pilot)
        assert "− missing" in screen_text(pilot)
        assert "+ new" in screen_text(pilot)
        assert "3 differences" in screen_text(pilot)
        await press(pilot, "a", "down", "a", "down", "a", "ctrl+s")
        assert "The columns change" in screen_text(pilot)
        await press(pilot, "enter")
    columns = definition().items["t"].columns
    assert (columns["amount"].scale, columns["memo"].optional) == (3, True)
    assert (columns["fee"].type, columns["fee"].optional) == ("decimal", True)
    assert "# their key" in saved.config.read_text()


async def test_quitting_with_edits_asks_and_a_draft_survives_a_crash(space, sample):
    def kept_drafts():
        return list(space.root.parent.rglob("drafts/*.json"))

    async with authoring(space, sample) as pilot:
        await press(pilot, "2", "r", "ctrl+q")
        assert "edits that are not saved" in screen_text(pilot)
        await until(pilot, kept_drafts)
    async with authoring(space, sample) as pilot:
        assert "Unsaved edits" in screen_text(pilot)
        await press(pilot, "enter", "ctrl+s", "enter")
    assert definition().items["t"].columns["ref"].required
    assert not kept_drafts()


async def test_the_workspace_lists_a_broken_pipeline_with_its_reason(saved):
    saved.config.write_text(HAND_WRITTEN.replace("decimal", "decmal"))
    async with authoring(saved) as pilot:
        assert "✗ broken" in screen_text(pilot)
        assert 'pipeline.yaml:8:38: type cannot be "decmal"' in screen_text(pilot)


async def test_an_empty_workspace_explains_itself_and_leads_to_a_pipeline(space, sample):
    (space.root / "in").mkdir()
    sample.rename(space.root / "in/[b]orders.csv")
    async with authoring(space) as pilot:
        assert "There is no pipeline here yet" in screen_text(pilot)
        await press(pilot, "n", "enter")
        assert "[b]orders.csv" in screen_text(pilot)
        await type_text(pilot, "ord")
        await press(pilot, "enter", "ctrl+s", "enter")
    assert filedge.load().id == "b-orders"


async def test_a_sample_that_cannot_be_read_can_be_given_its_encoding(space):
    sample = space.land("t.csv", "k,n\n山田,1\n".encode("cp932"), ".")
    async with authoring(space, sample) as pilot:
        assert "source.encoding" in screen_text(pilot)
        await press(pilot, "e", "end", "up", "up", "enter")
        assert "1 read = 1 delivered" in screen_text(pilot)


async def test_separator_header_and_record_types_apply_at_once(space):
    sample = space.land("t.csv", "kind:n\nfee:1\nsale:2\nsale:3\n", ".")
    async with authoring(space, sample) as pilot:
        await press(pilot, "s", "end", "up", "up", "enter")
        assert "colon" in screen_text(pilot)
        await press(pilot, "t", "down", "enter")
        assert "2 record types" in screen_text(pilot)
        await press(pilot, "ctrl+s", "enter")
    matches = {name: item.match.equals for name, item in definition().items.items()}
    assert matches == {"fee": ("fee",), "sale": ("sale",)}
    assert space.run(sample)["rows"]["delivered"] == 3


async def test_a_sheet_is_chosen(space):
    sample = space.land("t.xlsx", workbook(A=[["k", "n"], ["a", 1]], B=[["x", "z"], ["b", 2]]), ".")
    async with authoring(space, sample) as pilot:
        await press(pilot, "w", "end", "enter", "ctrl+s", "enter")
    assert [(item.sheet, list(item.columns)) for item in definition().items.values()] == [("B", ["x", "z"])]


async def test_column_boundaries_are_set_on_the_ruler(space):
    sample = space.land("t.dat", "AB2031-03-0500001250\nCD2031-03-0600000075\n", ".")
    async with authoring(space, sample) as pilot:
        await press(pilot, "right", "right", "space", "right", "space", "space", "left", "shift+right", "space")
        await press(pilot, "ctrl+s", "enter")
    columns = [(each.start, each.width, each.type) for each in definition().items["t"].columns.values()]
    assert columns == [(1, 2, "string"), (3, 10, "date"), (13, 8, "string")]


async def test_mouse_palette_help_and_theme(space, sample):
    async with authoring(space, sample) as pilot:
        await pilot.click("#to-columns")
        await settle(pilot)
        await pilot.click("#column-list", offset=(3, 4))
        await settle(pilot)
        assert pilot.app.screen.query_one("#column-list", Grid).cursor == 2
        await press(pilot, "ctrl+p")
        await type_text(pilot, "required")
        await press(pilot, "enter")
        assert pilot.app.editor.history.draft.get("items", "t", "columns", "amount", "required")
        await press(pilot, "question_mark")
        assert "Light or dark" in screen_text(pilot)
        await press(pilot, "escape", "ctrl+t")
    async with authoring(space) as pilot:
        assert pilot.app.theme == "filedge-light"


async def test_an_aspect_is_added_on_the_graph_and_marked_there(space, sample):
    async with authoring(space, sample) as pilot:
        await press(pilot, "3", "o", "down", "enter")
        await type_text(pilot, "t.prom")
        await press(pilot, "enter")
        assert "◆1" in screen_text(pilot)
        await press(pilot, "o", "enter")
        assert "t.prom" in screen_text(pilot)
        await press(pilot, "escape", "ctrl+s", "enter")
    [(id, aspect)] = filedge.load().definition.aspects.items()
    assert (id, aspect.target_steps, aspect.file) == ("metrics.clean", ("clean.t",), "t.prom")
