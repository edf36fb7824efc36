"""Arranges boxes in rows so that the links between them point down, in near-linear time."""

from __future__ import annotations

import bisect
import collections
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from .coordinates import Layered, centres

_ROW_GAP = 30
_ARROWHEAD = 7
_TALLEST_ROW_GAP = 110
_COLUMN_GAP = 110
_PORT_GAP = 20
_SWEEPS = 4
_LONGEST_UNLINKED_ROW = 4
# Deeper graphs continue in further columns, like a newspaper, so that they fit a screen.
_DEEPEST_COLUMN = 48
# Columns of this many rows for each square root of the box count make a roughly square picture.
_ROWS_PER_ROOT = 2.2

# The `output` of a link that carries no value.
CONTROL = -1

Point = tuple[int, int]


@dataclass(slots=True, eq=False)
class Box:
    """A rectangle, placed by its top left corner."""

    width: int = 0
    height: int = 0
    x: int = 0
    y: int = 0
    column: int = 0
    row: int = 0


@dataclass(slots=True, eq=False)
class Link:
    """An arrow from an earlier box to a later one. Links from one output share their way."""

    source: Box
    target: Box
    output: int
    # The curve is vertical at each of these.
    points: list[Point] = field(default_factory=list)

    @property
    def is_control(self) -> bool:
        return self.output == CONTROL

    def is_within(self, rows: int) -> bool:
        """Whether both ends are in one column, at most this far apart."""
        source, target = self.source, self.target
        return source.column == target.column and target.row - source.row <= rows


def assign_rows(boxes: Sequence[Box], links: Sequence[Link]) -> None:
    """Set each box's row and column. Both lists are in running order, links by their targets."""
    outgoing: dict[Box, list[Link]] = collections.defaultdict(list)
    feeders: dict[Box, list[Box]] = collections.defaultdict(list)
    for link in links:
        link.target.row = max(link.target.row, link.source.row + 1)
        outgoing[link.source].append(link)
        feeders[link.target] += [] if link.is_control else [link.source]
    # A chain that hangs from nothing, such as a read and its cast, belongs beside its first user.
    loose: set[Box] = set()
    for box in boxes:
        if len(feeders[box]) <= 1 and loose.issuperset(feeders[box]):
            loose.add(box)
    for box in filter(loose.__contains__, reversed(boxes)):
        if not all(link.is_control for link in outgoing[box]):
            box.row = min(link.target.row for link in outgoing[box]) - 1
    if not links and len(boxes) > _LONGEST_UNLINKED_ROW:
        # A box is about three times as wide as it is high, so this grid is roughly square.
        for index, box in enumerate(boxes):
            box.row = index // math.ceil(math.sqrt(len(boxes) / 3))
    depth = max((box.row for box in boxes), default=0) + 1
    columns = math.ceil(depth / max(_DEEPEST_COLUMN, _ROWS_PER_ROOT * math.sqrt(len(boxes))))
    for box in boxes:
        box.column, box.row = divmod(box.row, math.ceil(depth / columns))


def place(boxes: Sequence[Box], links: Sequence[Link]) -> Box:
    """Position sized boxes, and route links that stay in one column. Returns the bounds."""
    columns: dict[int, tuple[list[Box], list[Link]]] = collections.defaultdict(lambda: ([], []))
    for box in boxes:
        columns[box.column][0].append(box)
    for link in links:
        columns[link.source.column][1].append(link)
    right = -_COLUMN_GAP
    for column in sorted(columns):
        right = _place_column(*columns[column], left=right + _COLUMN_GAP)
    return Box(max(right, 0), max((box.y + box.height for box in boxes), default=0))


def _place_column(boxes: Sequence[Box], links: Sequence[Link], left: int) -> int:
    graph, paths = _with_lanes(boxes, links)
    _untangle(graph)
    xs = [left + x for x in centres(graph)]
    bands = _bands(graph, boxes, xs)
    for box, x in zip(boxes, xs, strict=False):
        top, bottom = bands[box.row]
        box.x, box.y = x - box.width // 2, (top + bottom - box.height) // 2
    arriving = collections.defaultdict(list)
    for link, path in zip(links, paths, strict=True):
        arriving[path[-1]].append((link, path))
    for vertex, arrivals in arriving.items():
        arrivals.sort(key=lambda arrival: xs[arrival[1][-2]])
        ports = _ports([xs[path[-2]] for _, path in arrivals], xs[vertex], boxes[vertex].width)
        for (link, path), port in zip(arrivals, ports, strict=True):
            link.points = _route(link, [*(xs[step] for step in path[:-1]), port], bands)
    return max(x + width // 2 for x, width in zip(xs, graph.widths, strict=True))


def _with_lanes(boxes: Sequence[Box], links: Sequence[Link]) -> tuple[Layered, list[list[int]]]:
    """The boxes and the lanes of long links as vertices, and the vertices that each link visits."""
    vertex_of = {box: vertex for vertex, box in enumerate(boxes)}
    row_of = [box.row for box in boxes]
    trunks: dict[tuple[Box, int], list[int]] = {}
    paths = []
    for link in links:
        trunk = trunks.setdefault((link.source, link.output), [vertex_of[link.source]])
        span = link.target.row - link.source.row
        while len(trunk) < span:
            row_of.append(link.source.row + len(trunk))
            trunk.append(len(row_of) - 1)
        paths.append([*trunk[:span], vertex_of[link.target]])
    widths = [box.width for box in boxes] + [0] * (len(row_of) - len(boxes))
    rows: list[list[int]] = [[] for _ in range(max(row_of) + 1)]
    graph = Layered(rows, widths, [[] for _ in widths], [[] for _ in widths])
    for upper, lower in dict.fromkeys(step for path in paths for step in itertools.pairwise(path)):
        graph.above[lower].append(upper)
        graph.below[upper].append(lower)
    for vertex in _operands_in_order(graph):
        rows[row_of[vertex]].append(vertex)
    return graph, paths


def _operands_in_order(graph: Layered) -> list[int]:
    """Depth first from the results, which draws a tree with no crossings."""
    found: dict[int, None] = {}
    pending = [vertex for vertex, users in enumerate(graph.below) if not users][::-1]
    while pending:
        if (vertex := pending.pop()) not in found:
            found[vertex] = None
            pending += graph.above[vertex][::-1]
    return list(found)


def _untangle(graph: Layered) -> None:
    """Sort each row by where its vertices' neighbours are, and keep the order that crosses least.

    A lane has one vertex above it, so no two lanes cross after a sweep downward.
    """
    position = graph.positions(graph.rows)
    best, fewest = graph.rows, math.inf
    for _ in range(_SWEEPS):
        _sweep(graph.rows, graph.above, position)
        if (crossings := _crossings(graph, position)) < fewest:
            best, fewest = [list(row) for row in graph.rows], crossings
        if not crossings:
            break
        _sweep(graph.rows[::-1], graph.below, position)
    graph.rows = best


def _sweep(rows: Sequence[list[int]], neighbours: Sequence[list[int]], position: list[int]) -> None:
    def mean_position(vertex: int) -> float:
        return sum(map(position.__getitem__, neighbours[vertex])) / len(neighbours[vertex])

    for row in rows:
        movable = iter(sorted(filter(neighbours.__getitem__, row), key=mean_position))
        row[:] = [next(movable) if neighbours[vertex] else vertex for vertex in row]
        for index, vertex in enumerate(row):
            position[vertex] = index


def _crossings(graph: Layered, position: Sequence[int]) -> int:
    count = 0
    for row in graph.rows:
        ends: list[int] = []
        for vertex in row:
            for end in sorted(map(position.__getitem__, graph.above[vertex])):
                index = bisect.bisect_right(ends, end)
                count += len(ends) - index
                ends.insert(index, end)
    return count


def _bands(graph: Layered, boxes: Sequence[Box], xs: Sequence[int]) -> list[tuple[int, int]]:
    """The top and bottom of each row. Links that travel far sideways get more room to turn."""
    bands: list[tuple[int, int]] = []
    for row in graph.rows:
        reach = max((abs(xs[v] - xs[upper]) for v in row for upper in graph.above[v]), default=0)
        top = bands[-1][1] + min(_ROW_GAP + reach // 16, _TALLEST_ROW_GAP) if bands else 0
        height = max((boxes[v].height for v in row if not graph.is_lane(v)), default=0)
        bands.append((top, top + height))
    return bands


def _ports(origins: Sequence[int], centre: int, width: int) -> list[int]:
    """Where links from these xs meet a box. One from straight above stays straight if it can."""
    gap = min(_PORT_GAP, (width - _PORT_GAP) / len(origins))
    middle = (len(origins) - 1) / 2
    if centre in origins and gap * (len(origins) - 1) < width / 2 - _PORT_GAP / 2:
        middle = origins.index(centre)
    return [round(centre + (index - middle) * gap) for index in range(len(origins))]


def _route(link: Link, xs: Sequence[int], bands: Sequence[tuple[int, int]]) -> list[Point]:
    """Straight down through each row, turning only in the gaps between rows."""
    source, target = link.source, link.target
    points = [(xs[0], source.y + source.height)]
    for row, (before, after) in enumerate(itertools.pairwise(xs), source.row):
        if before != after:
            points += [(before, bands[row][1]), (after, bands[row + 1][0] - _ARROWHEAD)]
    return list(dict.fromkeys([*points, (xs[-1], target.y)]))
