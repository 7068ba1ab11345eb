"""The review before writing: what is being accepted, and the diff of every file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Button, Static

from filedge.authoring.draft import Draft
from filedge.authoring.preview import Preview
from filedge.authoring.saving import Change, cautions
from filedge.errors import counted, literal
from filedge.tui.dialogs import Dialog
from filedge.tui.grid import toned
from filedge.workspace.files import shown


class Review(Dialog[bool]):
    AUTO_FOCUS = "#diff"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss(True)", "Write")]

    def __init__(self, draft: Draft, changes: Sequence[Change], preview: Preview) -> None:
        super().__init__()
        self.draft, self.changes, self.preview = draft, changes, preview

    def compose(self) -> ComposeResult:
        with self.frame(f"Review {self.draft.entry.id}", "enter write · ↑↓ scroll · esc back", "full"):
            yield Static(id="verdict")
            with VerticalScroll(id="diff"):
                # Static wraps long lines, so nothing is written that could not be seen.
                yield Static(toned(*((f"{literal(text)}\n", tone) for text, tone in self._lines())))
            yield Button(
                f"Write {counted(len(self.changes), 'file')}" if self.changes else "Finish",
                variant="primary",
                compact=True,
            )

    def on_mount(self) -> None:
        self.show(self.preview)

    def show(self, preview: Preview) -> None:
        verdict, passes = preview.verdict()
        warnings = ((f"\n! {text}", "warn") for text in cautions(self.draft))
        self.query_one("#verdict", Static).update(
            toned((f"{'✓' if passes else '!'} {verdict}", "good" if passes else "warn"), *warnings)
        )

    def _lines(self) -> Iterator[tuple[str, str]]:
        if accepted := self.draft.section("authoring", "accepted"):
            guesses = {".".join(column_key): guess for column_key, guess in self.draft.guesses.items()}
            yield ("Confidence tiers that you accept", "strong")
            for column, tier in accepted.items():
                yield (f"  {column}: {tier}" + (f", {guesses[column].evidence}" if column in guesses else ""), "warn")
            yield ("", "")
        for change in self.changes:
            yield (f"{shown(change.path)}{' (new)' * (change.before is None)}", "strong")
            for line in change.diff():
                if not line.startswith("@@ -0,0"):
                    yield (line, {"+": "good", "-": "bad"}.get(line[:1], "dim"))
            yield ("", "")
        if not self.changes:
            yield ("No file would change.", "")

    @on(Button.Pressed)
    def write(self) -> None:
        self.dismiss(True)
