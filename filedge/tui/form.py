"""A form for any options model, so that a new kind needs no screen code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Input, Label, Select, Static

from filedge.authoring.draft import Draft
from filedge.authoring.edits.forms import text_of, value_of
from filedge.definition.forms import FormField
from filedge.errors import FiledgeError, literal
from filedge.tui.dialogs import Dialog
from filedge.tui.grid import toned


class _Flag(Checkbox):
    def __init__(self, value: bool) -> None:
        super().__init__("", value, compact=True)
        self.on_checkbox_changed()

    def on_checkbox_changed(self) -> None:
        self.BUTTON_INNER, self.label = ("✓", "yes") if self.value else (" ", "no")


class Form(Dialog[Draft]):
    """`apply` turns the values into a draft, or raises what is wrong with them. Untouched fields stay as they were."""

    AUTO_FOCUS = ".control"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
        Binding("enter", "submit", show=False, priority=True),
    ]

    def __init__(
        self,
        title: str,
        fields: Sequence[FormField],
        values: Mapping[str, Any],
        apply: Callable[[dict[str, Any]], Draft],
        names: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.heading, self.fields, self.values, self.apply, self.names = title, fields, values, apply, names
        self.controls: dict[Widget, FormField] = {}

    def _control(self, field: FormField) -> Widget:
        value = self.values.get(field.key)
        if field.kind == "flag":
            return _Flag(bool(field.default if value is None else value))
        if field.kind == "choice":
            choices, current = [(each, each) for each in field.choices], str(value).lower()
            prompt = f"{field.default} (default)" if field.default else "not set"
            return Select(
                choices, prompt=prompt, value=current if current in field.choices else Select.NULL, compact=True
            )
        hint = "name: value, …" if field.kind == "yaml" and not field.default else text_of(field, field.default)
        hint = "required" if field.required else hint
        suggester = SuggestFromList(map(literal, self.names))
        return Input(text_of(field, value), placeholder=hint, suggester=suggester, compact=True, select_on_focus=False)

    def compose(self) -> ComposeResult:
        with self.frame(self.heading, "tab next · space tick · enter apply · esc back"):
            with VerticalScroll(classes="fields", can_focus=False):
                for field in self.fields:
                    control = self._control(field).add_class("control")
                    self.controls[control] = field
                    yield Horizontal(Label(toned(field.key)), control, classes="field")
            yield Static(id="hint")
            yield Button("Apply", variant="primary", compact=True)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if field := self.controls.get(event.widget):
            self.query_one("#hint", Static).update(toned((field.help.replace("`", ""), "dim")))

    def _value(self, control: Any, field: FormField) -> Any:
        before = self.values.get(field.key)
        if field.kind == "flag":
            if control.value == bool(field.default if before is None else before):
                return before
            return None if control.value == field.default else control.value
        if field.kind == "choice":
            if control.value is Select.NULL:
                return None
            return before if str(before).lower() == control.value else control.value
        return before if control.value == text_of(field, before) else value_of(field, control.value)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "submit" or isinstance(self.focused, Input | Checkbox)  # a picker needs Enter for itself

    def action_submit(self) -> None:
        self.submit()

    @on(Button.Pressed)
    def submit(self) -> bool:
        try:
            values = {
                **self.values,
                **{field.key: self._value(control, field) for control, field in self.controls.items()},
            }
            draft = self.apply({key: value for key, value in values.items() if value is not None})
        except FiledgeError as error:
            self.query_one("#hint", Static).update(toned((str(error), "bad")))
            return False
        self.dismiss(draft)
        return True
