"""Where the rows go and where the files come from: exporters, aspects, the registry entry and the rest."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from filedge.authoring.edits.graph_edits import free_id
from filedge.definition.forms import fields_of
from filedge.definition.items import Item
from filedge.definition.load import Outline
from filedge.definition.metadata import Metadata
from filedge.definition.yaml.document import Key
from filedge.definition.yaml.writing import flow
from filedge.plugins import KINDS
from filedge.tui.dialogs import Pick
from filedge.tui.form import Form
from filedge.tui.grid import Cell, Grid, toned
from filedge.tui.panes.pane import Pane, summary
from filedge.workspace.registry import Entry

CATALOGUES: Mapping[str, Mapping[str, Any]] = {"exporters": KINDS.exporters, "aspects": KINDS.aspects}


class DeliverPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "options", "Edit"),
        Binding("a", "add", "Add"),
        Binding("d,delete", "remove", "Remove"),
    ]

    def compose(self) -> ComposeResult:
        yield Grid()
        yield Static(id="meaning")

    def _rows(self) -> list[tuple[tuple[str, ...], str, str, str]]:
        """Each row's key, group, name and value."""
        draft = self.draft

        def shown(*key: str, without: str = "") -> str:
            return flow({name: value for name, value in draft.section(*key).items() if name != without})[1:-1]

        rows: list[tuple[tuple[str, ...], str, str, str]] = []
        rows += [
            ((section, id), section.title(), id, shown(section, id))
            for section in CATALOGUES
            for id in draft.section(section)
        ]
        rows += [
            (("items", item), "Tables", item, shown("items", item, without="columns") or f"dest_table: {item}")
            for item in draft.section("items")
        ]
        rows += [(("source",), "Files", "source", shown("source"))]
        rows += [
            (("entry", key), "Registry", key, value)
            for key, value in draft.entry.model_dump(exclude={"folder"}).items()
        ]
        return [*rows, (("metadata",), "About", "metadata", shown("metadata"))]

    @property
    def key(self) -> tuple[str, ...]:
        rows = self._rows()
        return rows[min(self.query_one(Grid).cursor, len(rows) - 1)][0]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "add":
            return bool(self.draft.section("items"))
        return action != "remove" or self.key[0] in CATALOGUES

    def show(self) -> None:
        rows: list[list[Cell]] = []
        last = ""
        for key, group, name, value in self._rows():
            has_error = any(error.key[: len(key)] == key and "columns" not in error.key for error in self.draft.flaws)
            rows.append(
                [
                    ("" if group == last else group, "accent"),
                    (name, "bad" if has_error else "strong"),
                    value or ("not set", "dim"),
                ]
            )
            last = group
        self.query_one(Grid).titled("Deliver", "secrets go in as env:NAME or secrets:/path")
        self.query_one(Grid).show((), rows)
        self.moved()

    def reveal(self, key: Key) -> None:
        at = next((at for at, row in enumerate(self._rows()) if key[: len(row[0])] == row[0]), 0)
        self.query_one(Grid).select(at)

    @on(Grid.Moved)
    def moved(self) -> None:
        key = self.key
        if key[0] in CATALOGUES:
            meaning = " ".join((CATALOGUES[key[0]].get(key[1].partition(".")[0]).__doc__ or "").split())
        else:
            fields = fields_of(Entry if key[0] == "entry" else Outline)
            meaning = next(field.help for field in fields if field.key == key[key[0] == "entry"])
        self.query_one("#meaning", Static).update(toned((meaning.replace("`", ""), "dim")))
        self.refresh_bindings()

    @on(Grid.Chosen)
    def action_options(self) -> None:
        key, draft = self.key, self.draft
        if key[0] == "entry":
            if key[1] == "id" and draft.saved:
                self.notify("The id is in the audit and at the destinations, so it stays.")
                return
            fields = [field for field in fields_of(Entry) if field.key == key[1]]
            self.ask(Form("Registry entry", fields, draft.entry.model_dump(), draft.with_entry), self.editor.apply)
        elif key[0] == "items":
            self.form(key[1], Item, key, without=("columns",))
        elif key[0] == "metadata":
            self.form("Metadata", Metadata, key)
        elif key[0] == "source" and (model := KINDS.sources.get(draft.format)):
            self.form("Source", model, key, without=("format",))
        elif key[0] in CATALOGUES and (model := CATALOGUES[key[0]].get(key[1].partition(".")[0])):
            self.form(key[1], model, key, without=("item",))

    def action_add(self) -> None:
        draft, items = self.draft, list(self.draft.section("items"))
        choices = {
            ("exporters", kind, item): (f"{kind}.{item}", summary(model))
            for item in items
            for kind, model in KINDS.exporters.items()
        }
        choices |= {
            ("aspects", kind, "all"): (f"aspect {kind}", summary(model)) for kind, model in KINDS.aspects.items()
        }

        def chosen(choice: tuple[str, str, str]) -> None:
            section, kind, name = choice
            id = free_id(draft, section, kind, name)
            options = (
                draft.usual_exporter(kind, name) | ({} if id == f"{kind}.{name}" else {"item": name})
                if section == "exporters"
                else {}
            )
            self.form(
                id, CATALOGUES[section][kind], (section, id), base=draft.put((section, id), options), without=("item",)
            )

        self.ask(Pick("Add", choices), chosen)

    def action_remove(self) -> None:
        self.editor.edit(lambda draft: draft.put(self.key, None))
