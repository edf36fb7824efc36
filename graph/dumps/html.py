"""A graph and its passes as one web page that needs nothing else."""

from __future__ import annotations

import base64
import functools
import hashlib
import html
import importlib.resources
import itertools
import json
import linecache
import string
import sys
import zlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ..ir import Graph, Node
from ..locations import Location
from ..op import Role
from . import cards
from .cards import Card, Drawing
from .drawing import draw
from .escaping import clipped, printable
from .layout import Box
from .placements import Placement
from .text import attr_text, function_names, location_text, telling_attrs

# The page has them as one module.
_SCRIPTS = (
    *("model", "changes", "search", "unfolding", "colours"),
    *("camera", "painter", "minimap"),
    *("elements", "panels", "details"),
    *("viewer", "address", "controls"),
)
_LONGEST_SOURCE_LINE = 200
_CONTEXT_LINES = 2


def as_html(
    stages: Sequence[tuple[str, Graph]],
    placements: Mapping[Node, Placement] | None = None,
    *,
    opens_at: int = -1,
) -> str:
    """The viewer, for a graph after each of some named steps."""
    contents = _Contents(placements or {})
    data = {
        "stages": [{"name": printable(name), "root": contents.add(g)} for name, g in stages],
        "opensAt": range(len(stages))[opens_at],
        "functions": contents.functions,
        "sources": contents.sources,
        "kindColours": cards.KIND_COLOURS,
        "seriesColours": cards.SERIES_COLOURS,
        "metrics": {
            "titleSize": cards.TITLE_SIZE,
            "lineSize": cards.LINE_SIZE,
            "lineHeight": cards.LINE_HEIGHT,
            "titleBaseline": cards.TITLE_BASELINE,
            "padding": cards.PADDING,
        },
    }
    style, script = _asset("viewer.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return string.Template(_asset("viewer.html")).substitute(
        title=html.escape(printable(stages[0][1].name)),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # A tenth of the size, and nothing in it can end its element.
        data=base64.b64encode(zlib.compress(json.dumps(data).encode())).decode(),
    )


def as_frame(page: str) -> str:
    """A page as an element of another, such as a notebook, to which it has no access."""
    style = "width:100%;height:560px;border:1px solid #8884;border-radius:8px"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


@functools.cache
def _asset(name: str) -> str:
    return (importlib.resources.files(__package__) / "viewer" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


class _Contents:
    """The functions and source lines of all stages, each once, as model.js reads them."""

    def __init__(self, placements: Mapping[Node, Placement]) -> None:
        self.functions: list[dict[str, Any]] = []
        self.sources: list[dict[str, Any]] = []
        self._function_index: dict[Hashable, int] = {}
        self._source_index: dict[Location, int] = {}
        self._placements = placements
        # A stored graph can name any file as its source, so only this program's own are quoted.
        modules = [module for module in sys.modules.copy().values() if type(module) is type(sys)]
        self._program_files = {*linecache.cache, *(vars(m).get("__file__") for m in modules)}

    def add(self, root: Graph) -> int:
        """The index of a stage's function, which is added along with those that it calls."""
        names = function_names(root)
        for function in reversed(names):
            if _identity(function) not in self._function_index:
                self._function_index[_identity(function)] = len(self.functions)
                self.functions.append(self._function(function, names))
        return self._function_index[_identity(root)]

    def _function(self, graph: Graph, names: Mapping[Graph, str]) -> dict[str, Any]:
        drawing = draw(graph, names, in_groups=True)
        every = list(drawing.cards)
        for card in every:  # It grows.
            every += card.inside.cards if card.inside else ()
        index_of: dict[Box | Node | None, int] = {}
        for index, card in enumerate(every):
            index_of[card] = index_of[card.node] = index
        records = []
        for card in every:
            record = _card_record(card, index_of)
            if card.node is not None:
                record |= self._node_record(card.node, names)
            records.append({key: value for key, value in record.items() if value not in (None, [])})
        return {
            "name": names[graph],
            "cards": records,
            "drawing": _drawing_record(drawing, index_of),
        }

    def _node_record(self, node: Node, names: Mapping[Graph, str]) -> dict[str, Any]:
        placement = self._placements.get(node, Placement())
        return {
            "op": node.op.name,
            "types": [str(value.type) for value in node.outputs],
            "attrs": [
                [key, attr_text(value, names)]
                for key, value in telling_attrs(node)
                if node.op.ir_role is not Role.PARAMETER and not isinstance(value, Graph)
            ],
            "calls": [
                [role, self._function_index[_identity(f)]] for role, f in cards.functions_of(node)
            ],
            "asks": str(node.device) or None,
            "device": placement.device and printable(placement.device),
            "region": placement.region and printable(placement.region),
            "reason": placement.host_reason and printable(placement.host_reason),
            "source": node.location and self._source(node.location),
        }

    def _source(self, location: Location) -> int:
        if location not in self._source_index:
            self._source_index[location] = len(self.sources)
            numbers = range(location.line - _CONTEXT_LINES, location.line + _CONTEXT_LINES + 1)
            is_at_hand = location.file in self._program_files
            lines = {n: linecache.getline(location.file, n) for n in numbers if is_at_hand}
            self.sources.append(
                {
                    "place": location_text(location),
                    "function": printable(location.function),
                    "line": location.line,
                    "excerpt": [
                        [number, clipped(text.expandtabs(4).rstrip(), _LONGEST_SOURCE_LINE)]
                        for number, text in lines.items()
                        if text
                    ],
                }
            )
        return self._source_index[location]


def _identity(graph: Graph) -> Hashable:
    """Copies that differ only in their flags look the same."""
    return graph.name, id(graph.parameters), id(graph.nodes), id(graph.outputs)


def _card_record(card: Card, index_of: Mapping[Box | Node | None, int]) -> dict[str, Any]:
    return {
        "name": card.name,
        "kind": card.kind,
        "box": None if card.is_folded else [card.x, card.y, card.width, card.height],
        "column": card.column or None,
        "title": None if card.title in ("", card.name) else card.title,
        "lines": card.lines,
        "inputs": [[label, index_of[value.node], value.index] for label, value in card.operands],
        "after": [index_of[node] for node in card.control_inputs],
        "inside": card.inside and _drawing_record(card.inside, index_of),
    }


def _drawing_record(drawing: Drawing, index_of: Mapping[Box | Node | None, int]) -> dict[str, Any]:
    return {
        "width": drawing.bounds.width,
        "height": drawing.bounds.height,
        "members": [index_of[card] for card in drawing.cards if not card.is_folded],
        "links": [
            [index_of[x.source], index_of[x.target], x.output, *itertools.chain(*x.points)]
            for x in drawing.links
        ],
    }
