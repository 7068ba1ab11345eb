"""`filedge author`: the application, its themes, its help and its command palette."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import platformdirs
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen, Screen
from textual.theme import Theme

from filedge.authoring.edits.drift import with_drift
from filedge.authoring.new_draft import AuthorOptions, blank_draft, new_draft, open_draft
from filedge.tui.dialogs import Page
from filedge.tui.editor import PANES, Editor, Saved
from filedge.tui.form import Form
from filedge.tui.grid import Cell, toned
from filedge.tui.review import Review
from filedge.tui.workspace import Workspace

DARK = Theme(
    "filedge-dark", "#5ba7d9", accent="#5ba7d9", success="#5fbf8f", warning="#e3b057", error="#ec6f7b",
    foreground="#d9dee7", background="#12161d", surface="#181e27", panel="#242d3a",
)  # fmt: skip
LIGHT = Theme(
    "filedge-light", "#1c6ba6", accent="#1c6ba6", success="#1f8a56", warning="#b97a0a", error="#c8323f",
    foreground="#20262f", background="#fbfbf9", surface="#f2f3f1", panel="#e1e5e9", dark=False,
)  # fmt: skip


class Author(App[Saved | None]):
    """Returns the draft that was saved and the changes made. It never loads data or touches an audit."""

    TITLE = "Filedge"
    CSS_PATH = "author.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (110, "roomy")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save", priority=True),
        Binding("question_mark,f1", "help", "Help", key_display="?"),
        Binding("ctrl+t", "toggle_theme", "Light or dark", show=False),
        Binding("ctrl+q,ctrl+c", "quit", "Quit", priority=True, show=False),
    ]

    def __init__(
        self, root: Path, sample: Path | None = None, id: str | None = None, author_options: AuthorOptions | None = None
    ) -> None:
        """Raises, before there is a screen, if the sample or the pipeline cannot be opened at all."""
        super().__init__()
        self.root, self.author_options = root, author_options or AuthorOptions()
        self.first = self._editor(sample, id) if sample or id else None
        self.preference = platformdirs.user_config_path("filedge") / "theme"
        for theme in (DARK, LIGHT):
            self.register_theme(theme)
        self.theme = DARK.name
        with suppress(OSError, ValueError):
            self.theme = name if (name := self.preference.read_text().strip()) in self.available_themes else DARK.name

    def _editor(self, sample: Path | None, id: str | None) -> Editor:
        if id is None:
            assert sample
            return Editor(
                blank_draft(self.root, sample, self.author_options),
                lambda _: new_draft(self.root, sample, self.author_options),
            )
        return Editor(open_draft(self.root, id), partial(with_drift, sample=sample) if sample else None)

    def on_mount(self) -> None:
        if self.first:
            self.push_screen(self.first, self.exit)
        else:
            self.push_screen(Workspace(self.root, self._open))
        self.theme_changed_signal.subscribe(self, self._remember_theme)

    def _open(self, sample: Path | None, id: str | None) -> None:
        self.push_screen(self._editor(sample, id), lambda saved: self.exit(saved) if saved else None)

    def _remember_theme(self, theme: Theme) -> None:
        with suppress(OSError):
            self.preference.parent.mkdir(parents=True, exist_ok=True)
            self.preference.write_text(theme.name)

    def action_toggle_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    @property
    def editor(self) -> Editor | None:
        return next((screen for screen in self.screen_stack if isinstance(screen, Editor)), None)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "save" or self.editor is not None

    def _close_dialogs(self) -> None:
        while isinstance(self.screen, ModalScreen):
            self.pop_screen()

    def action_save(self) -> None:
        screen, editor = self.screen, self.editor
        if editor is None or isinstance(screen, Review) or (isinstance(screen, Form) and not screen.submit()):
            return
        self._close_dialogs()
        editor.call_later(editor.review)  # after the form's values have been applied

    async def action_quit(self) -> None:
        if self.editor and self.editor.history.edited:
            self._close_dialogs()
            self.editor.action_leave()
        else:
            self.exit()

    def action_help(self) -> None:
        if not isinstance(self.screen, ModalScreen):
            self.push_screen(Page("Keys", toned(*_help())))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        offered = set()
        for node, binding, enabled, _ in screen.active_bindings.values():
            ours = type(node).__module__.startswith("filedge") and binding.action in _ACTIONS
            if ours and enabled and binding.description not in offered:
                offered.add(binding.description)
                yield SystemCommand(binding.description, binding.key, partial(self.run_action, binding.action, node))
        yield SystemCommand("Theme", "choose among all themes", self.action_change_theme)


_GROUPS: dict[str, Any] = {
    "Everywhere": Author,
    "In a pipeline": Editor,
    **{name.title(): pane for name, pane in PANES.items()},
    "Workspace": Workspace,
}
_ACTIONS = {binding.action for owner in _GROUPS.values() for binding in owner.BINDINGS}


def _help() -> Iterator[Cell]:
    yield "Arrows move, tab changes panel, and a double click opens. ctrl+p lists all that you can do where you are.\n"
    for title, owner in _GROUPS.items():
        yield (f"\n{title}\n", "strong")
        for binding in owner.BINDINGS:
            yield from (
                (
                    f"  {binding.key.replace('question_mark', '?').replace('slash', '/').replace(',', ', '):<16}",
                    "accent",
                ),
                f"{binding.description}\n",
            )
