"""The columns: what each is, how sure that is, and what becomes of its values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, get_args

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from filedge.authoring.draft import Draft
from filedge.authoring.edits import column_edits, drift, graph_edits
from filedge.authoring.edits.forms import refusing_new_flaws
from filedge.authoring.infer.items import ColumnKey
from filedge.authoring.profile import Profile
from filedge.definition.forms import FormField, fields_of
from filedge.definition.items import NUMBERS, OPTION_TYPES, Cell, Column, Type
from filedge.definition.yaml.document import Key
from filedge.errors import counted, literal
from filedge.plugins import KINDS
from filedge.rows.convert.date_formats import ISO
from filedge.tui import grid
from filedge.tui.dialogs import Pick
from filedge.tui.form import Form
from filedge.tui.grid import NULL, Grid, toned
from filedge.tui.panes.pane import Pane

TYPES = {
    "string": "kept exactly as read",
    "integer": "whole numbers",
    "decimal": "exact, for money",
    "float": "measurements",
    "boolean": "true or false",
    "date": "a calendar day",
    "datetime": "a wall-clock time, with no zone",
    "timestamp": "an instant, stored as UTC",
    "json": "a nested value",
}
TIERS = {"high": ("● high", "good"), "low": ("◐ low", "warn"), "ambiguous": ("? ask", "bad")}
DRIFTS = {"new": ("+ new", "accent"), "missing": ("− missing", "warn"), "retyped": ("~ retyped", "warn")}


class ColumnsPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "answer", "Answer"),
        Binding("a", "accept", "Accept"),
        Binding("enter", "options", "Options"),
        Binding("t", "type", "Type"),
        Binding("r", "required", "Required"),
        Binding("f", "failing", "Failing"),
        Binding("n", "rename", "Rename", show=False),
        Binding("s", "spelling", "Spelling of dates or numbers", show=False),
        Binding("k", "key", "Drop duplicates by this column", show=False),
        Binding("d,delete", "remove", "Leave the column out", show=False),
    ]
    failing = False
    profile: Profile | None = None

    def compose(self) -> ComposeResult:
        with Horizontal(classes="split"):
            yield Grid(id="column-list", widest=22)
            with Vertical(id="column-detail"):
                yield Static(id="about")
                yield Grid(id="values", widest=24)

    @property
    def column_keys(self) -> list[ColumnKey]:
        declared = [(item, name) for item in self.draft.section("items") for name in self.draft.columns_of(item)]
        return list(dict.fromkeys([*declared, *self.draft.drift]))

    @property
    def column_key(self) -> ColumnKey:
        column_keys = self.column_keys or [("", "")]
        return column_keys[min(self.query_one("#column-list", Grid).cursor, len(column_keys) - 1)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        column_key = self.column_key
        if action in ("answer", "accept"):
            return column_key in (self.draft.questions if action == "answer" else self.draft.drift)
        if action == "spelling":
            return bool(self.profile and self.profile.spellings)
        return column_key[1] in self.draft.columns_of(column_key[0]) and not (
            action == "options" and column_key in self.draft.questions
        )

    def _row(self, column_key: ColumnKey, several: bool) -> list[grid.Cell]:
        draft = self.draft
        difference, guess = draft.drift.get(column_key), draft.guesses.get(column_key)
        options = dict(difference.options) if difference and difference.kind == "new" else draft.column(column_key)
        type = str(options.get("type", "string")).lower()
        accepted = draft.get("authoring", "accepted", ".".join(column_key))
        tier = TIERS[guess.tier] if guess else ("◐ low" if accepted == "low" else "saved", "dim")
        return [
            ".".join(column_key) if several else column_key[1],
            (
                f"decimal({options.get('scale', 2)})" if type == "decimal" else type,
                "dim" if type == "string" else "accent",
            ),
            "✓" if options.get("required") else "",
            DRIFTS[difference.kind] if difference else tier,
        ]

    def show(self) -> None:
        listed, several = self.query_one("#column-list", Grid), len(self.draft.section("items")) > 1
        listed.widest = 22 if self.app.size.width >= 110 else 13  # so that the confidence stays in view
        listed.show(["name", "type", "req", "tier"], [self._row(each, several) for each in self.column_keys])
        listed.titled(counted(len(listed.rows), "column"))
        self.moved()

    def reveal(self, key: Key) -> None:
        if len(key) > 3 and (column_key := (str(key[1]), str(key[3]))) in self.column_keys:
            self.query_one("#column-list", Grid).select(self.column_keys.index(column_key))

    @on(Grid.Moved, "#column-list")
    def moved(self) -> None:
        self.refresh_bindings()
        self._describe(self.column_key, self.preview.profiled(self.column_key))
        if self.profile is None and self.preview.results:
            self._profile_in_worker(self.column_key)

    @work(thread=True, exclusive=True, group="profile")
    def _profile_in_worker(self, column_key: ColumnKey) -> None:
        preview = self.preview
        if preview.profile(column_key):
            self.app.call_from_thread(lambda: self.moved() if preview is self.preview else None)

    def _describe(self, column_key: ColumnKey, profile: Profile | None) -> None:
        self.profile = profile
        about, values = self.query_one("#about", Static), self.query_one("#values", Grid)
        source = self.draft.column(column_key).get("source")
        about.border_title = toned(column_key[1], (f" ← {source}", "dim") if source else "")
        about.update(toned(*self._about(column_key, profile)))
        if profile is None:
            values.titled("Values")
            values.show((), [])
        elif self.failing:
            values.titled(counted(profile.invalid, "failing row"), "f all values")
            rows = [
                [(str(line), "dim"), NULL if text is None else text, (cause, "bad")]
                for line, text, cause in profile.failing
            ]
            values.show(["line", "in the file", "why"], rows, right=[0])
        else:
            bad = {line for line, _, _ in profile.failing}
            values.titled("Values", f"f {profile.invalid:,} failing" if profile.invalid else "")

            def delivered(line: int, value: str | None) -> grid.Cell:
                if line in bad:
                    return "✗ invalid", "bad"
                if value is None:
                    return NULL
                return ("?", "warn") if profile.doubt else (value, "accent")

            rows = [
                [(str(line), "dim"), NULL if before is None else before, delivered(line, after)]
                for line, before, after in profile.values
            ]
            values.show(["line", "in the file", "delivered"], rows, right=[0])

    def _about(self, column_key: ColumnKey, profile: Profile | None) -> Iterator[grid.Cell]:
        guess, difference = self.draft.guesses.get(column_key), self.draft.drift.get(column_key)
        if difference:
            yield from ((f"{_sentence(difference.why)} ", "warn"), ("Press a.", "strong"))
        elif guess and guess.question:
            yield from ((str(guess.question), "warn"), (" Press enter.", "strong"))
        elif profile and profile.doubt:
            yield from ((f"{profile.doubt.finding}. ", "warn"), ("Press s.", "strong"))
        elif guess:
            yield _sentence(guess.evidence)
        elif profile:
            type = profile.suggestion.options.get("type", "string")
            yield f"The sample suggests {type}: {profile.suggestion.evidence}."
        if profile is None:
            yield (f"\n{self.preview.error}" if self.preview.error else "", "dim")
            return
        yield (f"\n\n{counted(profile.rows, 'row')} · {profile.nulls:,} null · {profile.distinct:,} distinct", "dim")
        if profile.span and not profile.doubt:
            top = max(profile.histogram)
            yield (
                "\n" + "".join(" ▁▂▃▄▅▆▇█"[-(-8 * count // top)] for count in profile.histogram).replace(" ", "·"),
                "accent",
            )
            yield (f"\n{profile.span[0]} to {profile.span[1]}", "dim")
        if profile.distinct < profile.rows - profile.nulls:
            for value, count in profile.commonest:
                yield from (
                    (f"\n{'▇' * -(-8 * count // profile.commonest[0][1]):<8} ", "accent"),
                    " ".join(value[:18].split()),
                    (f" {count:,}", "dim"),
                )

    @on(Grid.Chosen, "#column-list")
    def chosen(self) -> None:
        if self.check_action("answer", ()):
            self.action_answer()
        elif self.check_action("options", ()):
            self.action_options()

    def action_answer(self) -> None:
        column_key = self.column_key
        question = self.draft.questions[column_key]
        notes = {".": "a decimal point", ",": "a decimal comma", "past": "never after today", "future": "1969 to 2068"}
        choices = {answer: (meaning, notes.get(answer, answer)) for answer, meaning in question.answers.items()}
        self.ask(
            Pick(column_key[1], choices, text=str(question)),
            lambda answer: self.editor.edit(lambda d: d.answer(column_key, answer)),
        )

    def action_accept(self) -> None:
        self.editor.edit(lambda draft: drift.accept(draft, self.column_key))

    def action_type(self) -> None:
        column_key, choices = self.column_key, {type: (type, TYPES[type]) for type in get_args(Type)}
        picker = Pick(f"Type of {column_key[1]}", choices, self.draft.column(column_key).get("type", "string"))
        self.ask(picker, lambda type: self.editor.edit(lambda draft: column_edits.set_type(draft, column_key, type)))

    def action_spelling(self) -> None:
        assert self.profile
        column_key, options = self.column_key, self.draft.column(self.column_key)
        key = "decimal_mark" if options.get("type") in NUMBERS else "format"

        def chosen(spelling: str) -> None:
            new = {name: value for name, value in (options | {key: spelling}).items() if value != ISO}
            self.editor.edit(lambda draft: column_edits.set_column(draft, column_key, new))

        choices = {spelling: (spelling, example) for spelling, example in self.profile.spellings.items()}
        self.ask(Pick(f"Spelling of {column_key[1]}", choices, options.get(key)), chosen)

    def action_required(self) -> None:
        self.editor.edit(lambda draft: column_edits.toggle_required(draft, self.column_key))

    def action_remove(self) -> None:
        self.editor.edit(lambda draft: column_edits.remove_column(draft, self.column_key))

    def action_key(self) -> None:
        self.editor.edit(lambda draft: graph_edits.dedupe_by(draft, *self.column_key))
        if not self.editor.error_message:
            self.notify(f"Rows that repeat a {literal(self.column_key[1])} are dropped. See the graph.", markup=False)

    def action_failing(self) -> None:
        self.failing = not self.failing
        self.moved()

    def action_rename(self) -> None:
        column_key = self.column_key
        field = FormField("name", "The column's name at the destination.", "text", True, None)
        form = Form(
            "Rename",
            [field],
            {"name": column_key[1]},
            lambda new: column_edits.rename_column(self.draft, column_key, new.get("name", "")),
        )
        self.ask(form, self.editor.apply)

    def action_options(self) -> None:
        column_key, options = self.column_key, self.draft.column(self.column_key)
        type = str(options.get("type", "string")).lower()
        understood = getattr(KINDS.sources.get(self.draft.format), "understands", Cell.model_fields)

        def applies(field: FormField) -> bool:
            in_format = field.key in understood or field.key not in Cell.model_fields
            return field.key in options or (type in OPTION_TYPES.get(field.key, (type,)) and in_format)

        def apply(new: dict[str, Any]) -> Draft:
            draft = self.draft if new == options else column_edits.set_column(self.draft, column_key, new)
            return refusing_new_flaws(self.draft, draft, column_edits.column_key(column_key))

        fields = [field for field in fields_of(Column) if applies(field) and field.key != "type"]
        self.ask(Form(f"{column_key[1]}, {type}", fields, options, apply), self.editor.apply)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
