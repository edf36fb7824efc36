"""Cuts a graph into regions that run one after another."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from .builder import GraphBuilder
from .ir import Graph, Node, Value
from .op import Effect, Role

Kind = TypeVar("Kind", bound=Hashable)


@dataclass
class Region(Generic[Kind]):
    """Nodes of one kind, as a function of their own."""

    kind: Kind
    body: Graph
    # These three are the cut graph's own, and correspond in order to those of `body`.
    inputs: list[Value]
    outputs: list[Value]
    nodes: list[Node]


def split(graph: Graph, kind_of: Callable[[Node], Kind]) -> list[Region[Kind]]:
    """Few regions, in an order that respects data, effects and checks.

    Each region gets its own copy of the constants that it uses, so a constant is in no region's
    `inputs` or `outputs`, even if the graph returns it.
    """
    groups = _group(graph, kind_of)
    group_of = {node: index for index, (_, nodes) in enumerate(groups) for node in nodes}
    escaping = set(graph.outputs)
    for node, index in group_of.items():
        escaping.update(value for value in node.inputs if group_of.get(value.node) != index)
    return [
        extract(graph, f"{graph.name}_region_{index}", kind, nodes, escaping)
        for index, (kind, nodes) in enumerate(groups)
    ]


def is_constant(node: Node) -> bool:
    return node.op.ir_role is Role.CONSTANT


def _group(graph: Graph, kind_of: Callable[[Node], Kind]) -> list[tuple[Kind, list[Node]]]:
    """Put each node in the first group of its kind that follows all it must wait for."""
    groups: list[tuple[Kind, list[Node]]] = []
    group_of: dict[Node, int] = {}
    last_ordered = 0
    for node in graph.nodes:
        if is_constant(node):
            continue
        # A failure must stop exactly the writes that come after it, so checks keep order too.
        is_ordered = node.op.effect is not Effect.PURE or node.can_fail
        index = max((group_of.get(value.node, 0) for value in node.inputs), default=0)
        if is_ordered:
            index = max(index, last_ordered)
        kind = kind_of(node)
        while index < len(groups) and groups[index][0] != kind:
            index += 1
        if index == len(groups):
            groups.append((kind, []))
        groups[index][1].append(node)
        group_of[node] = index
        if is_ordered:
            last_ordered = index
    return groups


def extract(
    graph: Graph, name: str, kind: Kind, nodes: Sequence[Node], escaping: set[Value]
) -> Region[Kind]:
    inside = set(nodes)
    used = dict.fromkeys(v for node in nodes for v in node.inputs if v.node not in inside)
    inputs = [value for value in used if not is_constant(value.node)]
    copied = [*(value.node for value in used if is_constant(value.node)), *nodes]
    outputs = [value for node in nodes for value in node.outputs if value in escaping]
    builder = GraphBuilder()
    copies = {v: builder.parameter(v.type, f"arg{index}") for index, v in enumerate(inputs)}
    builder.copy(copied, copies)
    inherited = {name: getattr(graph, name) for name in ("jit_compile", "is_optimized", "lineage")}
    body = builder.finish(name, [copies[value] for value in outputs], **inherited)
    return Region(kind, body, inputs, outputs, copied)
