"""The sample: its raw lines beside the parsed table, and the settings that turn one into the other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Button, Static

from filedge.authoring.edits import source_edits
from filedge.errors import counted
from filedge.plugins import KINDS
from filedge.tui.dialogs import Pick
from filedge.tui.grid import Cell, Grid, toned
from filedge.tui.panes.pane import Pane, summary
from filedge.tui.ruler import Ruler

DETECT = "\0"  # a picker's value for "leave it to each file"
SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", ":": "colon", "~": "tilde", "^": "caret"}
ENCODINGS = {
    "utf-8": "",
    "utf-16": "",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1254": "Turkish",
    "cp850": "DOS",
    "cp037": "EBCDIC",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
}
SETTINGS = {"f": "format", "e": "encoding", "s": "separator", "h": "header", "w": "sheet", "t": "types", "i": "item"}


class SamplePane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            key,
            f"change('{name}')",
            f"{name.title()}{' of record' * (name == 'types')}",
            show=name in ("format", "encoding", "separator", "sheet"),
        )
        for key, name in SETTINGS.items()
    ]
    item, item_chosen = "", False

    def compose(self) -> ComposeResult:
        with Horizontal(id="settings"):
            for name in SETTINGS.values():
                button = Button(" ", name=name, compact=True)
                button.can_focus = False
                yield button
        with Horizontal(classes="split"):
            yield Grid(id="raw")
            yield Ruler()
            yield Grid(id="parsed", widest=24)
        yield Static(id="notes")

    def _settings(self) -> dict[str, str]:
        """Those that apply to this format, each with its value."""
        source, items = self.draft.section("source"), list(self.draft.section("items"))
        model = KINDS.sources.get(self.draft.format)
        known = {**(self.preview.sample.metadata.dialect if self.preview.sample else {}), **source}
        separator = str(known.get("separator", "?"))
        typed = [name for name in items if self.draft.get("items", name, "match")]
        values = {
            "format": self.draft.format,
            "encoding": str(known.get("encoding", "?")),
            "separator": SEPARATORS.get(separator, separator),
            "header": "no header" if source.get("header") is False else "header",
        }
        values = {
            name: value for name, value in values.items() if name == "format" or (model and name in model.model_fields)
        }
        if self.preview.excerpt.sheets:
            values["sheet"] = str(known.get("sheets", "sheet"))
        if model and "match" in getattr(model, "understands", ()):
            values["types"] = counted(len(typed) or 1, "record type")
        return values | ({"item": f"item {self.item}"} if len(items) > 1 else {})

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "change" or parameters[0] in self._settings()

    def show(self) -> None:
        draft, preview, items = self.draft, self.preview, list(self.draft.section("items"))
        if self.item not in items or not self.item_chosen:
            self.item = max(
                items, key=lambda item: preview.read(item) if item in preview.results else item == self.item, default=""
            )
        settings = self._settings()
        for button, (key, name) in zip(self.query(Button), SETTINGS.items(), strict=True):
            button.display, button.label = name in settings, toned((f"{key} ", "accent"), settings.get(name, "")[:20])
            button.refresh(layout=True)
        self._show_file(settings)
        self._show_parsed()
        notes = self.query_one("#notes", Static)
        notes.update(toned((preview.error, "bad") if preview.error else ("\n".join(draft.notes), "dim")))
        notes.display = bool(preview.error or draft.notes)
        self.refresh_bindings()

    def _marks(self, *, with_header: bool) -> dict[int, Cell]:
        """What the lines that are no rows were taken for."""
        if not (sample := self.preview.sample):
            return {}
        lines = [int(batch.lines[0]) for batch in sample.batches.values() if len(batch)]
        first = min([*lines, *(record.line for record in sample.malformed)], default=1 << 60)
        marks: dict[int, Cell] = {}
        for line, text in self.preview.excerpt.lines:
            if with_header and 0 < line < first and text.strip(',;|\t │"'):
                marks[line] = "header", "accent"
        marks |= {line: ("title" if line < first else "footer", "warn") for line in sample.metadata.set_aside}
        marks |= {each.line: ("totals", "good") for each in sample.metadata.trailers}
        return marks | {record.line: ("malformed", "bad") for record in sample.malformed}

    def _show_file(self, settings: Mapping[str, str]) -> None:
        draft, preview, marks = self.draft, self.preview, self._marks(with_header="header" in settings)
        raw, ruler = self.query_one("#raw", Grid), self.query_one(Ruler)
        fixed = draft.format == "fixed_width" and bool(draft.section("items"))
        focused = raw.has_focus or ruler.has_focus
        raw.display, ruler.display = not fixed, fixed
        self.set_class(fixed, "stacked")
        if focused:
            (ruler if fixed else raw).focus()
        name = draft.sample.name if draft.sample else "No sample"
        if fixed:
            ruler.titled(name, "←→ move · space split or join")
            others = (
                (batch for item, batch in preview.sample.batches.items() if item != self.item) if preview.sample else ()
            )
            dimmed = {*marks, *(line for batch in others for line in batch.lines[:1000].tolist())}
            ruler.show(preview.excerpt.lines, source_edits.spans_of(draft, self.item), dimmed)
        else:
            rows = []
            for number, text in preview.excerpt.lines:
                mark, text = marks.get(number, ""), text.replace("\t", "⇥")
                rows.append([(str(number or ""), "dim"), mark, (text, "dim") if mark and mark[1] == "warn" else text])
            raw.titled(name)
            raw.show((), rows, right=[0])

    def _show_parsed(self) -> None:
        preview, parsed = self.preview, self.query_one("#parsed", Grid)
        if self.item in preview.results:
            parsed.titled(
                self.item,
                counted(preview.read(self.item), "row")
                + ("" if preview.sample and preview.sample.complete else " read"),
            )
            parsed.show_listing(preview.parsed(self.item))
        else:
            parsed.titled("Parsed")
            parsed.show((), [])

    @on(Button.Pressed)
    def pressed(self, event: Button.Pressed) -> None:
        self.action_change(str(event.button.name))

    @on(Ruler.BoundaryToggled)
    def boundary_toggled(self, event: Ruler.BoundaryToggled) -> None:
        self.editor.slow_edit(
            "Reading the new columns", lambda draft: source_edits.toggle_cut(draft, self.item, event.at)
        )

    def action_change(self, name: str) -> None:
        each_file = {DETECT: ("find it", "in each file; the safest")}
        if name == "format":
            self._source(name, {kind: (kind, summary(model)) for kind, model in KINDS.sources.items()})
        elif name == "encoding":
            self._source(name, each_file | {codec: (codec, note) for codec, note in ENCODINGS.items()})
        elif name == "separator":
            self._source(name, each_file | {each: (word, "") for each, word in SEPARATORS.items()})
        elif name == "header":
            self._source(
                name,
                {True: ("header", "columns are found by name"), False: ("no header", "columns are taken by position")},
            )
        elif name == "sheet":
            choices = {DETECT: ("every table", "an item for each")} | {
                each: (each, "") for each in self.preview.excerpt.sheets
            }
            self.ask(Pick("Sheet", choices, self.draft.get("items", self.item, "sheet")), self._sheet)
        elif name == "types":
            columns = {each: (each, "an item for each of its values") for each in self.draft.columns_of(self.item)}
            self.ask(Pick("Which column marks the record type?", {DETECT: ("as inferred", "")} | columns), self._types)
        else:
            items = list(self.draft.section("items"))
            self.item, self.item_chosen = items[(items.index(self.item) + 1) % len(items)], True
            self.show()

    def _source(self, key: str, choices: Mapping[Any, tuple[str, str]]) -> None:
        def chosen(value: Any) -> None:
            self.editor.slow_edit(
                "Reading the sample", lambda d: source_edits.set_source(d, key, None if value == DETECT else value)
            )

        self.ask(Pick(key.title(), choices, self.draft.get("source", key)), chosen)

    def _sheet(self, sheet: str) -> None:
        self.editor.slow_edit(
            "Reading the sample",
            source_edits.infer_again if sheet == DETECT else lambda d: source_edits.set_sheet(d, sheet),
        )

    def _types(self, column: str) -> None:
        values = self.preview.distinct((self.item, column))
        self.editor.slow_edit(
            "Reading the sample",
            source_edits.infer_again
            if column == DETECT
            else lambda d: source_edits.split_by(d, self.item, column, values),
        )
