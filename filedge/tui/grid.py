"""A table that draws only what is in view, and shows its cells literally."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from filedge.authoring.preview import Listing
from filedge.errors import literal

Cell = str | tuple[str, str]  # text, or text and its tone: dim, good, warn, bad, accent or strong
TONES = ("dim", "good", "warn", "bad", "accent", "strong")
NULL: Cell = ("∅", "dim")


def toned(*parts: Cell) -> Content:
    """Text for a label. Nothing in it is read as markup."""
    styles = {"dim": "$foreground 60%", "good": "$text-success", "warn": "$text-warning", "bad": "$text-error"}
    styles |= {"accent": "$text-primary", "strong": "bold", "": ""}
    pairs = (_split(part) for part in parts)
    return Content.assemble(*(("\n".join(map(literal, text.split("\n"))), styles[tone]) for text, tone in pairs))


def _split(cell: Cell) -> tuple[str, str]:
    return (cell, "") if isinstance(cell, str) else cell


class Canvas(ScrollView, can_focus=True):
    """What the widgets that draw their own lines share."""

    COMPONENT_CLASSES: ClassVar = {f"canvas--{name}" for name in (*TONES, "header", "cursor", "band", "node")}

    def tone(self, name: str) -> Style:
        style = self.get_component_rich_style(f"canvas--{name}") if name else self.rich_style
        return style if name in ("header", "cursor", "band", "node", "") else Style(color=style.color, bold=style.bold)

    def titled(self, title: str, subtitle: str = "") -> None:
        self.border_title, self.border_subtitle = toned(title), toned(subtitle)


class Grid(Canvas):
    """Used instead of Textual's DataTable, which measures every cell whenever it is filled.

    An edit fills the tables again, and has 100 ms to be drawn. In CPU time, with Textual 8.2 at 140 x 40:

        rows x columns    fill and paint, ms      cursor move, ms
                          Grid    DataTable       Grid    DataTable
        40 x 4               3       17              3        2
        1,900 x 6            8      173 (20x)        3        2
        500 x 40             6      270 (45x)        4        4
        10 x 1,900          10    1,370 (140x)       3      223 (70x)

    Fixed column widths do not help DataTable. It is fast enough for the short lists, but they use Grid too, since a
    second table would need its own code for tones, literal text and keeping the cursor.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-15)", show=False),
        Binding("pagedown", "move(15)", show=False),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
        Binding("left", "pan(-12)", show=False),
        Binding("right", "pan(12)", show=False),
    ]

    @dataclass
    class Moved(Message):
        grid: Grid

        @property
        def control(self) -> Grid:
            return self.grid

    class Chosen(Moved):
        """A double click."""

    def __init__(self, *, id: str | None = None, widest: int = 32) -> None:
        super().__init__(id=id)
        self.header: Sequence[str] = ()
        self.rows: Sequence[Sequence[Cell]] = ()
        self.widths: list[int] = []
        self.right: Collection[int] = ()
        self.cursor, self.widest = 0, widest

    def show(self, header: Sequence[str], rows: Sequence[Sequence[Cell]], right: Collection[int] = ()) -> None:
        """The cursor stays where it was."""
        self.header, self.rows, self.right = header, rows, right
        measured = [*([header] if header else []), *rows[: 4000 // max(1, len(header))], *rows[-1:]]
        self.widths = [
            max(cell_len(literal(_split(cell)[0][:4000])) for cell in column) for column in zip(*measured, strict=True)
        ]
        self.widths = [min(width, self.widest) for width in self.widths[:-1]] + self.widths[-1:]
        self.cursor = max(0, min(self.cursor, len(rows) - 1))
        self.virtual_size = Size(sum(self.widths) + 2 * len(self.widths), len(rows) + bool(header))
        self.refresh()

    def show_listing(self, listing: Listing) -> None:
        rows = [
            [(str(line), "dim"), *(NULL if cell is None else cell for cell in cells)] for line, cells in listing.rows
        ]
        self.show(["line", *listing.names], rows, right=[0])

    def select(self, row: int) -> None:
        self.cursor = max(0, min(row, len(self.rows) - 1))
        region = Region(int(self.scroll_x), self.cursor, 1, 1 + bool(self.header))
        self.scroll_to_region(region, animate=False, force=True, immediate=True)
        self.refresh()
        self.post_message(self.Moved(self))

    def action_move(self, by: int) -> None:
        self.select(self.cursor + by)

    def action_pan(self, by: int) -> None:
        self.scroll_to(x=self.scroll_x + by, animate=False)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and 0 <= (row := at.y + int(self.scroll_y) - bool(self.header)) < len(
            self.rows
        ):
            self.select(row)
            if event.chain == 2:
                self.post_message(self.Chosen(self))

    def render_line(self, y: int) -> Strip:
        is_header, row = bool(self.header) and y == 0, y + int(self.scroll_y) - bool(self.header)
        base = self.tone("header" if is_header else "cursor" if row == self.cursor and self.rows else "")
        cells = self.header if is_header else self.rows[row] if row < len(self.rows) else ()
        left, width = int(self.scroll_x), self.size.width
        segments, at, skipped = [], 0, 0
        for column, (cell, size) in enumerate(zip(cells, self.widths, strict=False)):
            at += size + 2
            if at <= left:
                skipped = at
                continue
            text, tone = _split(cell)
            text = literal(text[: size + 1])
            text = set_cell_size(text, size - 1) + "…" if cell_len(text) > size else text
            padding = " " * (size - cell_len(text))
            segments.append(
                Segment(
                    f" {padding}{text} " if column in self.right else f" {text}{padding} ",
                    base + self.tone(tone) if tone else base,
                )
            )
            if at > left + width:
                break
        return Strip(segments).crop_extend(left - skipped, left - skipped + width, base)
