"""A graph drawn from top to bottom, a wave a row, with a node that is selected."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

from msgspec import Struct
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from filedge.definition.graph import Graph
from filedge.errors import literal
from filedge.tui.grid import Canvas

UP, DOWN, LEFT, RIGHT = 1, 2, 4, 8
_LINES = " │││─╯╮┤─╰╭├─┴┬┼"  # by the directions in which a cell connects
GAP = 2


class Node(Struct, frozen=True):
    title: str
    counts: Sequence[tuple[str, str]]  # text and tone
    tone: str = "strong"

    @property
    def width(self) -> int:
        return max(cell_len(literal(self.title)), sum(len(text) for text, _ in self.counts)) + 2 | 1


def lay_out(graph: Graph, widths: Mapping[str, int]) -> tuple[dict[str, Region], dict[tuple[int, int], int]]:
    """Each node's place, two lines high, and the cells that edges pass through."""
    level = {id: at for at, wave in enumerate(graph.waves) for id in wave}
    rows: list[list[object]] = [list(wave) for wave in graph.waves]
    parents: dict[object, list[object]] = defaultdict(list)
    for id in graph.order:
        for need in graph.requires[id]:
            # An edge that skips waves passes each as a node of its own, one cell wide.
            path = [need, *((need, id, at) for at in range(level[need] + 1, level[id])), id]
            for at, (parent, child) in enumerate(pairwise(path), level[need] + 1):
                parents[child].append(parent)
                if child != id:
                    rows[at].append(child)

    def width(node: object) -> int:
        return widths[node] if isinstance(node, str) else 1

    total = max(sum(width(node) + GAP for node in row) for row in rows)
    middle: dict[object, int] = {}
    places, cells, y = {}, defaultdict[tuple[int, int], int](int), 0

    def line(x: int, top: int, bottom: int) -> None:
        for each in range(top, bottom):
            cells[x, each] |= DOWN
            cells[x, each + 1] |= UP

    for row in rows:
        row.sort(key=lambda node: sum(middle[each] for each in parents[node]) / max(1, len(parents[node])))
        x = (total - sum(width(node) + GAP for node in row)) // 2 + 1
        for node in row:
            middle[node], x = x + width(node) // 2, x + width(node) + GAP
        # Nodes with the same parents share a crossbar. Other crossbars get a line each, where they would touch.
        bars: dict[tuple[object, ...], list[object]] = defaultdict(list)
        for node in row:
            if parents[node]:
                bars[tuple(parents[node])].append(node)
        lanes: list[int] = []
        drawn = []
        for above, below in bars.items():
            ends = [middle[each] for each in (*above, *below)]
            lane = next((at for at, end in enumerate(lanes) if end < min(ends)), len(lanes))
            lanes[lane : lane + 1] = [max(ends)]
            drawn.append((above, below, y + lane, min(ends), max(ends)))
        top, y = y, y + len(lanes)
        for above, below, bar, left, right in drawn:
            for each in above:
                line(middle[each], top - 1, bar)
            for each in below:
                line(middle[each], bar, y)
            for each_x in range(left, right):
                cells[each_x, bar] |= RIGHT
                cells[each_x + 1, bar] |= LEFT
        for node in row:
            if isinstance(node, str):
                places[node] = Region(middle[node] - width(node) // 2, y, width(node), 2)
            else:
                line(middle[node], y, y + 1)
        y += 2
    return places, dict(cells)


class Diagram(Canvas):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(0, -1)", show=False),
        Binding("down", "move(0, 1)", show=False),
        Binding("left", "move(-1, 0)", show=False),
        Binding("right", "move(1, 0)", show=False),
    ]

    class Moved(Message):
        pass

    class Chosen(Message):
        """A double click."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: Mapping[str, Node] = {}
        self.places: dict[str, Region] = {}
        self.cells: dict[tuple[int, int], int] = {}
        self.selected = ""

    def show(self, graph: Graph, nodes: Mapping[str, Node]) -> None:
        self.nodes = nodes
        self.places, self.cells = lay_out(graph, {id: node.width for id, node in nodes.items()}) if nodes else ({}, {})
        self.selected = self.selected if self.selected in nodes else next(iter(graph.order[1:] or graph.order), "")
        ends = [(place.right, place.bottom) for place in self.places.values()] + [(x + 1, y) for x, y in self.cells]
        self.virtual_size = Size(max((x for x, _ in ends), default=0) + 1, max((y for _, y in ends), default=0))
        self.refresh()

    def select(self, id: str) -> None:
        if id in self.places:
            self.selected = id
            self.scroll_to_region(self.places[id], animate=False)
            self.refresh()
            self.post_message(self.Moved())

    def action_move(self, dx: int, dy: int) -> None:
        if here := self.places.get(self.selected):
            ahead = {
                id: (abs(place.y - here.y), abs(place.center[0] - here.center[0]))
                for id, place in self.places.items()
                if (place.y - here.y) * dy > 0 or (place.y == here.y and (place.x - here.x) * dx > 0)
            }
            self.select(min(ahead, key=ahead.__getitem__, default=self.selected))

    @property
    def corner(self) -> tuple[int, int]:
        """Where in the drawing the view starts. A small drawing is centred."""
        spare = self.size - self.virtual_size
        return int(self.scroll_x) - spare.width // 2, int(self.scroll_y) - min(1, spare.height // 2)

    def on_click(self, event: events.Click) -> None:
        if at := event.get_content_offset(self):
            for id in (id for id, place in self.places.items() if place.contains_point(at + self.corner)):
                self.select(id)
                if event.chain == 2:
                    self.post_message(self.Chosen())

    def render_line(self, y: int) -> Strip:
        (left, top), base = self.corner, self.tone("")
        y += top
        starts = {place.x: id for id, place in self.places.items() if place.y <= y < place.bottom}
        segments, x = [Segment(" " * max(0, -left), base)], 0
        while x < self.virtual_size.width:
            if (id := starts.get(x)) is None:
                segments.append(Segment(_LINES[self.cells.get((x, y), 0)], base + self.tone("dim")))
                x += 1
                continue
            node, paper = self.nodes[id], self.tone("cursor" if id == self.selected else "node")
            parts = [(literal(node.title), node.tone)] if y == self.places[id].y else node.counts
            spare = node.width - sum(cell_len(text) for text, _ in parts)
            segments.append(Segment(" " * (spare // 2), paper))
            segments += [Segment(text, paper + self.tone(tone)) for text, tone in parts]
            segments.append(Segment(set_cell_size("", spare - spare // 2), paper))
            x += node.width
        return Strip(segments).crop_extend(max(0, left), max(0, left) + self.size.width, base)
