"""One pipeline's screen: four panes over a draft, with its history and its preview."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import ContentSwitcher, Footer, LoadingIndicator, Static, Tab, Tabs

from filedge.authoring.draft import Draft
from filedge.authoring.history import History
from filedge.authoring.preview import Preview, Previewer
from filedge.authoring.saving import Change, changes, save
from filedge.definition.yaml.document import Key
from filedge.errors import FiledgeError, counted
from filedge.tui.dialogs import Pick
from filedge.tui.grid import Cell, toned
from filedge.tui.panes.columns import ColumnsPane
from filedge.tui.panes.deliver import DeliverPane
from filedge.tui.panes.graph import GraphPane
from filedge.tui.panes.pane import Pane
from filedge.tui.panes.sample import SamplePane
from filedge.tui.review import Review

PANES = {"sample": SamplePane, "columns": ColumnsPane, "graph": GraphPane, "deliver": DeliverPane}
Edit = Callable[[Draft], Draft]
Saved = tuple[Draft, list[Change]]


class Editor(Screen[Saved | None]):
    """`first` is shown at once. `opening` then makes the real draft from it, in a worker."""

    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(at), f"pane('{name}')", f"Go to {name.title()}", show=False) for at, name in enumerate(PANES, 1)),
        Binding("ctrl+z,u", "history(-1)", "Undo", show=False),
        Binding("ctrl+y,U", "history(1)", "Redo", show=False),
        Binding("q", "leave", "Quit", show=False),
    ]

    def __init__(self, first: Draft, opening: Edit | None = None) -> None:
        super().__init__()
        self.history, self.opening = History(first), opening
        self.previewer, self.preview = Previewer(), Preview()
        self.busy: str | None = None  # an edit that is under way, and that others must wait for
        self.previewing = False
        self.error_message: str | None = None
        self.review_requested = False
        self.trusted_steps: object = None
        self.autosave_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        with Horizontal(id="top"):
            tabs = Tabs(
                *(Tab(toned((f"{at} ", "dim"), name.title()), id=f"to-{name}") for at, name in enumerate(PANES, 1))
            )
            tabs.can_focus = False
            yield tabs
            yield Static(id="name")
        with ContentSwitcher(initial="sample"):
            yield from (pane(id=name) for name, pane in PANES.items())
        with Horizontal(id="bottom"):
            yield LoadingIndicator()
            yield Static(id="status")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self.pane.enter()
        if self.opening:
            self.slow_edit("Reading the sample", self.opening)
        else:
            self._opened()

    @property
    def pane(self) -> Pane:
        return self.query_one(f"#{self.query_one(ContentSwitcher).current}", Pane)

    def action_pane(self, name: str) -> None:
        self.query_one(Tabs).active, self.query_one(ContentSwitcher).current = f"to-{name}", name
        self.pane.show()
        self.pane.enter()

    @on(Tabs.TabActivated)
    def tab_clicked(self, event: Tabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active != f"to-{self.pane.id}":
            self.action_pane(str(event.tab.id).removeprefix("to-"))

    # Edits

    def apply(self, draft: Draft) -> None:
        self.history.apply(draft)
        self._changed()

    def edit(self, edit: Edit) -> None:
        if not self.busy:
            try:
                self.apply(edit(self.history.draft))
            except FiledgeError as error:
                self._show_error(error)

    def slow_edit(self, what: str, edit: Edit) -> None:
        if not self.busy:
            self.busy = what
            self._status()
            self._edit_in_worker(edit)

    @work(thread=True, group="edit")
    def _edit_in_worker(self, edit: Edit) -> None:
        outcome: Draft | FiledgeError
        try:
            outcome = edit(self.history.draft)
        except FiledgeError as error:
            outcome = error
        self.app.call_from_thread(self._edited, outcome)

    def _edited(self, outcome: Draft | FiledgeError) -> None:
        self.busy = None
        if self.opening:
            self.opening, self.history = None, History(outcome if isinstance(outcome, Draft) else self.history.draft)
            self._opened()
        elif isinstance(outcome, Draft):
            self.apply(outcome)
        if isinstance(outcome, FiledgeError):
            self._show_error(outcome)
        elif self.review_requested and self.is_active:
            self.review()
        self.review_requested = False

    def _opened(self) -> None:
        self._changed(autosave=False)
        draft = self.history.draft
        if column_key := next(iter([*draft.questions, *draft.drift]), None):
            self._go_to(("items", column_key[0], "columns", column_key[1]))
        if unsaved := self.history.left_behind():
            choices = {True: ("Restore them", ""), False: ("Discard them", "start from what is on disk")}
            picker = Pick("Unsaved edits", choices, text="An earlier session ended with edits that were not saved.")
            self.app.push_screen(picker, partial(self._restore, unsaved))

    def _restore(self, unsaved: Draft, wanted: bool | None) -> None:
        if wanted:
            self.apply(unsaved)
        elif wanted is not None:
            self.history.forget()

    def action_history(self, by: int) -> None:
        if not self.busy and self.history.move(by):
            self._changed()

    def allow_scripts(self, allowed: bool) -> None:
        self.trusted_steps = self.history.draft.get("steps") if allowed else None
        self._changed(autosave=False)

    def _changed(self, *, autosave: bool = True) -> None:
        self.error_message, self.previewing = None, True
        self.pane.show()
        self._status()
        self.call_after_refresh(self._preview_in_worker)  # the answer to the key is drawn first
        if autosave and self.autosave_timer is None:
            self.autosave_timer = self.set_timer(0.3, self._autosave)

    def _autosave(self) -> None:
        self.autosave_timer = None
        self.history.keep()

    @work(thread=True, exclusive=True, group="preview")
    def _preview_in_worker(self) -> None:
        draft = self.history.draft
        trusted = self.trusted_steps is not None and self.trusted_steps == draft.get("steps")
        preview = self.previewer.preview(draft, run_scripts=trusted, unless=lambda: draft is not self.history.draft)
        self.app.call_from_thread(self._previewed, draft, preview)

    def _previewed(self, draft: Draft, preview: Preview) -> None:
        if draft is self.history.draft and self.is_attached:
            self.preview, self.previewing = preview, False
            self.pane.show()
            self._status()
            if isinstance(self.app.screen, Review):
                self.app.screen.show(preview)

    # The status line

    def _show_error(self, error: FiledgeError) -> None:
        sample = self.history.draft.sample
        self.error_message = str(error.at(file=sample.name) if error.place.line and sample else error)
        self._status()

    def _status(self) -> None:
        draft = self.history.draft
        status: Cell
        if self.busy:
            status = (f"{self.busy}…", "dim")
        elif self.error_message:
            status = (f"✗ {self.error_message}", "bad")
        elif draft.flaws:
            first, *others = draft.flaws
            more = f" ({len(others)} more)" if others else ""
            status = (f"✗ {'.'.join(map(str, first.key[1:4:2] or first.key))}: {first.message}{more}", "bad")
        elif draft.questions or draft.drift:
            parts = {"open question": len(draft.questions), "difference": len(draft.drift)}
            waiting = " and ".join(counted(n, what) for what, n in parts.items() if n)
            fails = not (self.previewing or draft.questions) and self.preview.fails
            status = (f"? {waiting} under 2 Columns{f'. {self.preview.verdict()[0]}' if fails else ''}", "warn")
        elif self.previewing:
            status = ("Previewing…", "dim")
        else:
            verdict, passes = self.preview.verdict()
            status = (f"{'✓' if passes else '!'} {verdict}", "good" if passes else "warn")
        self.query_one("#status", Static).update(toned(status))
        self.query_one(LoadingIndicator).display = bool(self.busy)
        state = ("edited", "warn") if self.history.edited else ("saved" if draft.saved else "new", "dim")
        self.query_one("#name", Static).update(toned((draft.entry.id, "strong"), (f" · {state[0]}", state[1])))

    # Saving and leaving

    def _go_to(self, key: Key) -> None:
        in_columns = key[:1] == ("items",) and key[2:3] == ("columns",)
        panes = {"steps": "graph", "targets": "graph"} | (
            {} if self.history.draft.section("items") else {"items": "sample"}
        )
        self.action_pane("columns" if in_columns else panes.get(str(key[0]) if key else "", "deliver"))
        self.pane.reveal(key)

    def review(self) -> None:
        """Show what would be written, or else go to what stands in the way."""
        draft = self.history.draft
        if self.busy:
            self.review_requested = True
        elif draft.flaws:
            self._go_to(draft.flaws[0].key)
        elif column_key := next(iter(draft.questions), None):
            self._go_to(("items", column_key[0], "columns", column_key[1]))
            self.query_one(ColumnsPane).action_answer()
        else:
            try:
                found = changes(draft)
            except FiledgeError as error:
                if draft.saved is None:
                    self._go_to(("entry", "id"))
                self._show_error(error)
            else:
                self.app.push_screen(
                    Review(draft, found, Preview() if self.previewing else self.preview), partial(self._write, draft)
                )

    def _write(self, draft: Draft, confirmed: bool | None) -> None:
        if confirmed:
            try:
                written = save(draft)
            except FiledgeError as error:
                self._show_error(error)
            else:
                self._close((draft, written), keep=False)

    def action_leave(self) -> None:
        if not self.history.edited:
            self.dismiss(None)
            return

        def chosen(choice: str | None) -> None:
            if choice == "review":
                self.review()
            elif choice:
                self._close(None, keep=choice == "keep")

        choices = {
            "review": ("Review and save", ""),
            "keep": ("Keep for later", "offered when you open this again"),
            "discard": ("Discard", ""),
        }
        self.app.push_screen(Pick("Quit", choices, text="There are edits that are not saved."), chosen)

    def _close(self, result: Saved | None, *, keep: bool) -> None:
        if self.autosave_timer:
            self.autosave_timer.stop()
        (self.history.keep if keep else self.history.forget)()
        self.dismiss(result)
