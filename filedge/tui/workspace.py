"""The workspace's pipelines, and the picker for a new one's sample."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from rich.filesize import decimal
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Input, Static

from filedge.authoring.overview import Summary, overview
from filedge.errors import FiledgeError, counted
from filedge.tui.dialogs import Dialog
from filedge.tui.grid import Cell, Grid, toned

WELCOME: list[Cell] = [
    ("There is no pipeline here yet.\n\n", "strong"),
    "A pipeline loads one partner's files, each row exactly once.\nIt starts from a sample of those files.\n\nPress ",
    ("n", "accent"),
    " to pick a sample. Nothing is written until you have\nreviewed it: pipelines/<id>/ and pipeline-registry.yaml.",
]


class Workspace(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open"),
        Binding("n", "new", "New pipeline"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, root: Path, open: Callable[[Path | None, str | None], None]) -> None:
        """`open` takes a sample, or the id of a pipeline."""
        super().__init__()
        self.root, self.open = root, open
        self.summaries: list[Summary] = []

    def compose(self) -> ComposeResult:
        yield Static(toned(("Filedge", "accent"), ("  " + self.root.name, "dim")), id="banner")
        yield Grid()
        yield Static(toned(*WELCOME), id="welcome")
        yield Static(id="error")
        yield Footer(show_command_palette=False)

    @work(thread=True, exclusive=True)
    def on_mount(self) -> None:
        self.app.call_from_thread(self._show, list(overview(self.root)))

    def _show(self, summaries: list[Summary]) -> None:
        self.summaries, grid = summaries, self.query_one(Grid)
        self.set_class(not summaries, "empty")
        rows: list[list[Cell]] = [
            [
                (each.id, "strong"),
                each.owner,
                each.format,
                each.exporters,
                ("✗ broken", "bad") if each.error else ("✓ loads", "good"),
            ]
            for each in summaries
        ]
        grid.titled(counted(len(rows), "pipeline"))
        grid.show(["id", "owner", "format", "exporters", "state"], rows)
        self.moved()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self.summaries)

    @on(Grid.Moved)
    def moved(self) -> None:
        self.refresh_bindings()
        self._show_error(self.summaries[self.query_one(Grid).cursor].error if self.summaries else None)

    def _show_error(self, message: str | None) -> None:
        self.query_one("#error", Static).update(toned((message or "", "bad")))
        self.query_one("#error").display = bool(message)

    def _open(self, sample: Path | None, id: str | None) -> None:
        try:
            self.open(sample, id)
        except FiledgeError as error:
            self._show_error(str(error))

    @on(Grid.Chosen)
    def action_open(self) -> None:
        self._open(None, self.summaries[self.query_one(Grid).cursor].id)

    def action_new(self) -> None:
        self.app.push_screen(FilePicker(Path.cwd()), lambda sample: self._open(sample, None) if sample else None)


class FilePicker(Dialog[Path]):
    """Typing filters the folder's files. A path with a slash goes straight there."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
    ]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.paths: list[Path] = []

    def compose(self) -> ComposeResult:
        with self.frame("Pick a sample file", "type to filter · enter choose · esc back", "wide"):
            yield Input(placeholder="a name or a path", compact=True)
            grid = Grid(widest=48)
            grid.can_focus = False
            yield grid

    def on_mount(self) -> None:
        self.list_files()

    @on(Input.Changed)
    def list_files(self) -> None:
        folder, slash, start = self.query_one(Input).value.rpartition("/")
        where = self.folder / os.path.expanduser(folder + slash)
        try:
            found = [
                each
                for each in os.scandir(where)
                if start.lower() in each.name.lower() and not each.name.startswith(".")
            ]
            found.sort(key=lambda each: (each.name != start, each.is_dir(), each.name.lower()))
            rows: list[list[Cell]] = [
                [(f"{each.name}/", "accent"), ""]
                if each.is_dir()
                else [each.name, (decimal(each.stat(follow_symlinks=False).st_size), "dim")]
                for each in found
            ]
        except (OSError, ValueError):
            found, rows = [], []
        self.paths = [Path(each.path) for each in found]
        if not start:
            self.paths.append(where.resolve().parent)
            rows.append([("../", "accent"), ""])
        grid = self.query_one(Grid)
        grid.show((), rows, right=[1])
        grid.select(0)

    def action_move(self, by: int) -> None:
        self.query_one(Grid).action_move(by)

    @on(Input.Submitted)
    @on(Grid.Chosen)
    def chosen(self) -> None:
        for path in self.paths[self.query_one(Grid).cursor :][:1]:
            if path.is_dir():
                self.folder, self.query_one(Input).value = path, ""
                self.list_files()
            else:
                self.dismiss(path)
