"""A graph in Graphviz's language."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..ir import Graph
from .cards import KIND_COLOURS, Card, cards_of
from .escaping import clipped
from .text import attr_text, function_names, location_text, telling_attrs

_LONGEST_LINE = 200
_MOST_LINES = 24
# Graphviz reads backslashes and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def as_dot(graph: Graph) -> str:
    """A digraph with a cluster for each function. Names appear in labels only, never as ids."""
    names = function_names(graph)
    lines = [
        "digraph {",
        '  graph [fontname="monospace", labeljust=l, color="#c9ceda", style=rounded];',
        '  node [fontname="monospace", fontsize=11, shape=box, style="rounded,filled"];',
        '  edge [fontname="monospace", fontsize=9, color="#8b93a7", arrowsize=0.7];',
    ]
    for index, (function, name) in enumerate(names.items()):
        lines += [f"  subgraph cluster_{index} {{", f"    label={_label(name)};"]
        lines += [f"    {statement};" for statement in _statements(function, f"f{index}", names)]
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def _statements(graph: Graph, prefix: str, names: Mapping[Graph, str]) -> Iterator[str]:
    cards = {f"{prefix}_{index}": card for index, card in enumerate(cards_of(graph))}
    id_of = {card.node: id_ for id_, card in cards.items()}
    for id_, card in cards.items():
        colour, node = KIND_COLOURS[card.kind], card.node
        style = f'color="{colour}", fillcolor="{colour}20"'
        if node and node.location:
            style += f", tooltip={_label(location_text(node.location))}"
        yield f"{id_} [label={_label(*_lines(card, names))}, {style}]"
        for _, value in card.operands:
            output = f"{value.index}: " if len(value.node.outputs) > 1 else ""
            yield f"{id_of[value.node]} -> {id_} [label={_label(f' {output}{value.type}')}]"
        for earlier in card.control_inputs:
            yield f"{id_of[earlier]} -> {id_} [style=dashed]"


def _lines(card: Card, names: Mapping[Graph, str]) -> list[str]:
    node = card.node
    if node is None or card.kind == "input":
        return [card.name]
    lines = [card.name if card.name == node.op.name else f"{card.name} = {node.op.name}"]
    lines += [f"{key}={attr_text(value, names)}" for key, value in telling_attrs(node)]
    return [*lines[:_MOST_LINES], *filter(None, [str(node.device)])]


def _label(*lines: str) -> str:
    escaped = "\\n".join(clipped(line, _LONGEST_LINE).translate(_ESCAPES) for line in lines)
    return f'"{escaped}"'
