"""Fixed-width lines under a ruler, on which the boundaries between columns are set."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from filedge.tui.grid import Canvas


class Ruler(Canvas):
    """Drawn by hand, since no widget of Textual's has a cursor that is a character position in every line."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "move(-1)", show=False),
        Binding("right", "move(1)", show=False),
        Binding("shift+left", "move(-10)", show=False),
        Binding("shift+right", "move(10)", show=False),
        Binding("space", "toggle_boundary", "Split or join"),
    ]

    @dataclass
    class BoundaryToggled(Message):
        at: int  # before this character, from 0

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[tuple[int, str]] = ()
        self.spans: Mapping[str, tuple[int, int]] = {}
        self.dimmed: Collection[int] = ()
        self.cursor = 0

    def show(
        self, lines: Sequence[tuple[int, str]], spans: Mapping[str, tuple[int, int]], dimmed: Collection[int]
    ) -> None:
        self.lines, self.spans, self.dimmed = lines, spans, dimmed
        self.virtual_size = Size(max((len(text) for _, text in lines), default=0) + 1, len(lines) + 2)
        self.refresh()

    def action_move(self, by: int) -> None:
        self.cursor = max(0, min(self.cursor + by, self.virtual_size.width - 1))
        self.scroll_to_region(Region(self.cursor, int(self.scroll_y), 1, 1), animate=False)
        self.refresh()

    def action_toggle_boundary(self) -> None:
        self.post_message(self.BoundaryToggled(self.cursor))

    def on_click(self, event: events.Click) -> None:
        if at := event.get_content_offset(self):
            self.action_move(at.x + int(self.scroll_x) - self.cursor)
            if at.y < 2:
                self.action_toggle_boundary()

    def render_line(self, y: int) -> Strip:
        left, width, row = int(self.scroll_x), self.size.width, y - 2 + int(self.scroll_y)
        ordered = sorted(self.spans.items(), key=lambda each: each[1])
        text, tone = "", "dim"
        if y == 0:
            text = "".join(str(at).rjust(10, "·") for at in range(10, left + width + 10, 10))
        elif y == 1:
            for name, (start, end) in ordered:
                text, tone = (text.ljust(start)[:start] + f"▏{name}")[:end], "accent"
        elif row < len(self.lines):
            text, tone = self.lines[row][1], "dim" if self.lines[row][0] in self.dimmed else ""
        banded = {at for _, (start, end) in ordered[1::2] for at in range(max(start, left), min(end, left + width))}
        foreground, segments = Style(color=self.tone(tone).color), []
        for at, char in enumerate(text.ljust(left + width)[left : left + width], left):
            background = (
                "cursor" if at == self.cursor else "band" if at in banded and (y < 2 or row < len(self.lines)) else ""
            )
            # One cell a character, so that the ruler stays true.
            segments.append(
                Segment(char if char.isprintable() and cell_len(char) == 1 else "▯", self.tone(background) + foreground)
            )
        return Strip(segments).simplify()
