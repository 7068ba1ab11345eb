"""What the editor's four panes share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol, TypeVar, cast

from pydantic import BaseModel
from textual.containers import Container

from filedge.authoring.draft import Draft
from filedge.authoring.edits.forms import refusing_new_flaws
from filedge.authoring.history import History
from filedge.authoring.preview import Preview
from filedge.definition.forms import fields_of
from filedge.definition.yaml.document import Key
from filedge.tui.dialogs import Dialog
from filedge.tui.form import Form

T = TypeVar("T")


class Editor(Protocol):
    """What a pane needs of the screen that it is on."""

    history: History
    preview: Preview
    error_message: str | None

    def apply(self, draft: Draft) -> None: ...

    def edit(self, edit: Callable[[Draft], Draft]) -> None: ...

    def slow_edit(self, what: str, edit: Callable[[Draft], Draft]) -> None: ...

    def allow_scripts(self, allowed: bool) -> None: ...


class Pane(Container):
    @property
    def editor(self) -> Editor:
        return cast(Editor, self.screen)

    @property
    def draft(self) -> Draft:
        return self.editor.history.draft

    @property
    def preview(self) -> Preview:
        return self.editor.preview

    def show(self) -> None:
        """Bring the widgets up to date with the draft and the preview."""
        raise NotImplementedError

    def enter(self) -> None:
        """Take the focus."""
        next(each for each in self.query("*") if each.focusable and each.display).focus()

    def reveal(self, key: Key) -> None:
        """Put the cursor on what is at a key of pipeline.yaml."""

    def ask(self, dialog: Dialog[T], then: Callable[[T], object]) -> None:
        def answered(answer: T | None) -> None:
            if answer is not None:
                then(answer)

        self.app.push_screen(dialog, answered)

    def form(
        self,
        title: str,
        model: type[BaseModel],
        key: Key,
        *,
        base: Draft | None = None,
        without: Collection[str] = (),
        names: Sequence[str] = (),
    ) -> None:
        """Edit the options at `key`. `base` has them newly added, and counts only if the form is applied."""
        start = base or self.draft
        values = start.section(*map(str, key))

        def apply(new: dict[str, Any]) -> Draft:
            return refusing_new_flaws(self.draft, start if new == values else start.put(key, new), key)

        fields = [field for field in fields_of(model) if field.key not in without]
        self.ask(Form(title, fields, values, apply, names), self.editor.apply)


def summary(model: type[BaseModel]) -> str:
    """The first sentence of a kind's description."""
    return " ".join((model.__doc__ or "").split()).partition(". ")[0].rstrip(".").replace("`", "")
