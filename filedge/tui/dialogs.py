"""Dialogs: pick one, pick several, and read a page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, SelectionList, Static

from filedge.tui.grid import toned

T = TypeVar("T")


class Dialog(ModalScreen[T | None], Generic[T]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        # A second Enter can arrive before the dialog has gone, and would close the screen under it.
        return super().dismiss(result) if self in self.app.screen_stack else AwaitComplete()

    def frame(self, title: str, keys: str, classes: str = "") -> Vertical:
        frame = Vertical(classes=f"dialog {classes}")
        frame.border_title, frame.border_subtitle = toned(title), toned(keys)
        return frame


class Pick(Dialog[T]):
    """`choices` gives each value a label and a note."""

    def __init__(
        self, title: str, choices: Mapping[T, tuple[str, str]], current: T | None = None, text: str = ""
    ) -> None:
        super().__init__()
        self.heading, self.choices, self.current, self.text = title, choices, current, text

    def compose(self) -> ComposeResult:
        width = max((len(label) for label, _ in self.choices.values()), default=0)
        with self.frame(self.heading, "enter choose · esc back"):
            if self.text:
                yield Static(toned(self.text), classes="lead")
            options = OptionList(
                *(toned(label.ljust(width), (f"  {note}", "dim")) for label, note in self.choices.values())
            )
            options.highlighted = next((at for at, each in enumerate(self.choices) if each == self.current), 0)
            yield options

    @on(OptionList.OptionSelected)
    def chosen(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(self.choices)[event.option_index])


class PickSeveral(Dialog[list[str]]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "done", "Done", priority=True)]

    def __init__(self, title: str, choices: Sequence[str], current: Sequence[str], text: str) -> None:
        super().__init__()
        self.heading, self.choices, self.current, self.text = title, choices, current, text

    def compose(self) -> ComposeResult:
        with self.frame(self.heading, "space tick · enter done · esc back"):
            yield Static(toned(self.text), classes="lead")
            yield SelectionList(*((toned(each), each, each in self.current) for each in self.choices))

    def action_done(self) -> None:
        ticked = self.query_one(SelectionList).selected
        self.dismiss([each for each in self.choices if each in ticked])


class Page(Dialog[None]):
    def __init__(self, title: str, content: Content) -> None:
        super().__init__()
        self.heading, self.content = title, content

    def compose(self) -> ComposeResult:
        with self.frame(self.heading, "↑↓ scroll · esc back", "wide"), VerticalScroll():
            yield Static(self.content)
