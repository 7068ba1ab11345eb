"""A graph drawn from top to bottom, a wave a row, with a node that is selected."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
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
GAP = 2  # cells between the nodes of a row
NODE_HEIGHT = 2


class Node(Struct, frozen=True):
    title: str
    counts: Sequence[tuple[str, str]]  # text and tone
    tone: str = "strong"

    @property
    def width(self) -> int:
        return max(cell_len(literal(self.title)), sum(len(text) for text, _ in self.counts)) + 2 | 1


class _Waypoint(Struct, frozen=True):
    """Where an edge passes a wave that it skips. It is laid out as a node one cell wide."""

    source: str
    target: str
    wave: int


_Vertex = str | _Waypoint
_Parents = Mapping[_Vertex, Sequence[_Vertex]]
EdgeCells = dict[tuple[int, int], int]  # for each x and y, the directions in which that cell connects


class _Crossbar(Struct, frozen=True):
    """The horizontal line that joins nodes to the parents that they share."""

    parent_xs: Sequence[int]
    child_xs: Sequence[int]
    lane: int  # its line in the space between the two rows, from 0


def lay_out(graph: Graph, widths: Mapping[str, int]) -> tuple[dict[str, Region], EdgeCells]:
    """Each node's region, and the cells that edges pass through."""
    rows, parents = _rows_and_parents(graph)
    centres = _order_and_centre(rows, parents, widths)
    regions: dict[str, Region] = {}
    cells: EdgeCells = defaultdict(int)
    y = 0
    for row in rows:
        crossbars = _crossbars(row, parents, centres)
        top, y = y, y + len({crossbar.lane for crossbar in crossbars})
        for crossbar in crossbars:
            _draw_crossbar(cells, crossbar, top, y)
        for vertex in row:
            if isinstance(vertex, str):
                regions[vertex] = Region(centres[vertex] - widths[vertex] // 2, y, widths[vertex], NODE_HEIGHT)
            else:
                _draw_vertical(cells, centres[vertex], y, y + NODE_HEIGHT - 1)
        y += NODE_HEIGHT
    return regions, dict(cells)


def _rows_and_parents(graph: Graph) -> tuple[list[list[_Vertex]], _Parents]:
    """A row for each wave, with waypoints added so that every edge joins neighbouring rows."""
    wave_of = {id: at for at, wave in enumerate(graph.waves) for id in wave}
    rows: list[list[_Vertex]] = [list(wave) for wave in graph.waves]
    parents: dict[_Vertex, list[_Vertex]] = defaultdict(list)
    for id in graph.order:
        for required in graph.requires[id]:
            parent: _Vertex = required
            for wave in range(wave_of[required] + 1, wave_of[id]):
                waypoint = _Waypoint(required, id, wave)
                rows[wave].append(waypoint)
                parents[waypoint].append(parent)
                parent = waypoint
            parents[id].append(parent)
    return rows, parents


def _order_and_centre(rows: list[list[_Vertex]], parents: _Parents, widths: Mapping[str, int]) -> dict[_Vertex, int]:
    """Sort each row in place by where its parents are, so that few edges cross. Returns the x of each centre."""
    centres: dict[_Vertex, int] = {}

    def width(vertex: _Vertex) -> int:
        return widths[vertex] if isinstance(vertex, str) else 1

    def row_width(row: Sequence[_Vertex]) -> int:
        return sum(width(vertex) + GAP for vertex in row)

    def mean_parent_x(vertex: _Vertex) -> float:
        return sum(centres[parent] for parent in parents[vertex]) / max(1, len(parents[vertex]))

    widest = max(map(row_width, rows))
    for row in rows:
        row.sort(key=mean_parent_x)
        x = (widest - row_width(row)) // 2 + 1
        for vertex in row:
            centres[vertex] = x + width(vertex) // 2
            x += width(vertex) + GAP
    return centres


def _crossbars(row: Sequence[_Vertex], parents: _Parents, centres: Mapping[_Vertex, int]) -> list[_Crossbar]:
    """Nodes with the same parents share a crossbar. Crossbars that would touch get a lane each."""
    children: dict[tuple[_Vertex, ...], list[_Vertex]] = defaultdict(list)
    for vertex in row:
        if parents[vertex]:
            children[tuple(parents[vertex])].append(vertex)
    lane_ends: dict[int, int] = {}
    crossbars = []
    for above, below in children.items():
        parent_xs, child_xs = [centres[each] for each in above], [centres[each] for each in below]
        left, right = min(parent_xs + child_xs), max(parent_xs + child_xs)
        lane = next((lane for lane, end in lane_ends.items() if end < left), len(lane_ends))
        lane_ends[lane] = right
        crossbars.append(_Crossbar(parent_xs, child_xs, lane))
    return crossbars


def _draw_crossbar(cells: EdgeCells, crossbar: _Crossbar, top: int, bottom: int) -> None:
    """`top` is the first line below the parents, and `bottom` the first line of the children."""
    y, xs = top + crossbar.lane, [*crossbar.parent_xs, *crossbar.child_xs]
    for x in crossbar.parent_xs:
        _draw_vertical(cells, x, top - 1, y)
    for x in crossbar.child_xs:
        _draw_vertical(cells, x, y, bottom)
    for x in range(min(xs), max(xs)):
        cells[x, y] |= RIGHT
        cells[x + 1, y] |= LEFT


def _draw_vertical(cells: EdgeCells, x: int, top: int, bottom: int) -> None:
    for y in range(top, bottom):
        cells[x, y] |= DOWN
        cells[x, y + 1] |= UP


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
        self.regions: dict[str, Region] = {}
        self.cells: EdgeCells = {}
        self.selected = ""

    def show(self, graph: Graph, nodes: Mapping[str, Node]) -> None:
        self.nodes = nodes
        self.regions, self.cells = lay_out(graph, {id: node.width for id, node in nodes.items()}) if nodes else ({}, {})
        self.selected = self.selected if self.selected in nodes else next(iter(graph.order[1:] or graph.order), "")
        ends = [(region.right, region.bottom) for region in self.regions.values()] + [(x + 1, y) for x, y in self.cells]
        self.virtual_size = Size(max((x for x, _ in ends), default=0) + 1, max((y for _, y in ends), default=0))
        self.refresh()

    def select(self, id: str) -> None:
        if id in self.regions:
            self.selected = id
            self.scroll_to_region(self.regions[id], animate=False)
            self.refresh()
            self.post_message(self.Moved())

    def action_move(self, dx: int, dy: int) -> None:
        if here := self.regions.get(self.selected):
            ahead = {
                id: (abs(region.y - here.y), abs(region.center[0] - here.center[0]))
                for id, region in self.regions.items()
                if (region.y - here.y) * dy > 0 or (region.y == here.y and (region.x - here.x) * dx > 0)
            }
            self.select(min(ahead, key=ahead.__getitem__, default=self.selected))

    @property
    def corner(self) -> tuple[int, int]:
        """Where in the drawing the view starts. A small drawing is centred."""
        spare = self.size - self.virtual_size
        return int(self.scroll_x) - spare.width // 2, int(self.scroll_y) - min(1, spare.height // 2)

    def on_click(self, event: events.Click) -> None:
        if at := event.get_content_offset(self):
            for id in (id for id, region in self.regions.items() if region.contains_point(at + self.corner)):
                self.select(id)
                if event.chain == 2:
                    self.post_message(self.Chosen())

    def render_line(self, y: int) -> Strip:
        (left, top), base = self.corner, self.tone("")
        y += top
        starts = {region.x: id for id, region in self.regions.items() if region.y <= y < region.bottom}
        segments, x = [Segment(" " * max(0, -left), base)], 0
        while x < self.virtual_size.width:
            if (id := starts.get(x)) is None:
                segments.append(Segment(_LINES[self.cells.get((x, y), 0)], base + self.tone("dim")))
                x += 1
                continue
            node, background = self.nodes[id], self.tone("cursor" if id == self.selected else "node")
            parts = [(literal(node.title), node.tone)] if y == self.regions[id].y else node.counts
            spare = node.width - sum(cell_len(text) for text, _ in parts)
            segments.append(Segment(" " * (spare // 2), background))
            segments += [Segment(text, background + self.tone(tone)) for text, tone in parts]
            segments.append(Segment(set_cell_size("", spare - spare // 2), background))
            x += node.width
        return Strip(segments).crop_extend(max(0, left), max(0, left) + self.size.width, base)
