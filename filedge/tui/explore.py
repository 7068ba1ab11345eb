"""Searching a pipeline's steps by id and metadata, grouped by owner or domain."""

from __future__ import annotations

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from filedge.definition.discovery import explore
from filedge.definition.pipeline import Definition
from filedge.tui.dialogs import Dialog
from filedge.tui.grid import Cell, Grid

GROUPINGS = (None, "owner", "domain")


class Explore(Dialog[str]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("tab", "regroup", show=False, priority=True),
    ]

    def __init__(self, definition: Definition) -> None:
        super().__init__()
        self.definition, self.grouping = definition, 0
        self.ids: list[str] = []

    def compose(self) -> ComposeResult:
        with self.frame("Explore steps", "tab group by owner or domain · enter go there · esc back", "wide"):
            yield Input(placeholder="part of an id, an owner, a tag…", compact=True)
            yield Grid(id="found")

    def on_mount(self) -> None:
        self.search()

    @on(Input.Changed)
    def search(self) -> None:
        by, rows, self.ids = GROUPINGS[self.grouping], list[list[Cell]](), []
        for group, steps in explore(self.definition, self.query_one(Input).value, by).items():
            label: Cell = (group, "accent") if group else (f"Unassigned: no {by} specified", "dim")
            for at, step in enumerate(steps):
                about = step.options.metadata.described if step.options.metadata else ""
                rows.append([*(["" if at else label] if by else []), (step.id, "strong"), about])
                self.ids.append(step.id)
        self.query_one(Grid).show([*([by] if by else []), "step", "metadata"], rows)

    def action_move(self, by: int) -> None:
        self.query_one(Grid).action_move(by)

    def action_regroup(self) -> None:
        self.grouping = (self.grouping + 1) % len(GROUPINGS)
        self.search()

    @on(Input.Submitted)
    @on(Grid.Chosen)
    def chosen(self) -> None:
        self.dismiss(self.ids[self.query_one(Grid).cursor] if self.ids else None)
