"""Whether a graph's parameters can make any difference, if only by way of a branch or loop."""

from __future__ import annotations

from collections.abc import Collection

from ...graph.ir import Graph, Node
from ...ops.control.control_flow import Branch, Call, While


def has_influence(graph: Graph, parameters: Collection[int]) -> bool:
    """Whether the values at these positions may reach a result, an effect or a check."""
    return _reached(graph, parameters) != set()


def _reached(graph: Graph, parameters: Collection[int]) -> set[int] | None:
    """The positions of the results that they reach, or None if they reach an effect or a check."""
    values = {graph.parameters[position] for position in parameters}
    for node in graph.nodes:
        if inputs := {position for position, x in enumerate(node.inputs) if x in values}:
            if (outputs := _through(node, inputs)) is None:
                return None
            values.update(node.outputs[position] for position in outputs)
    return {position for position, x in enumerate(graph.outputs) if x in values}


def _through(node: Node, inputs: set[int]) -> set[int] | None:
    op = node.op
    if isinstance(op, Call):
        return _reached(op.functions[0], inputs)
    if isinstance(op, While):
        while (more := _reached(op.body, inputs)) is not None and not more <= inputs:
            inputs = inputs | more
        return None if more is None or has_influence(op.cond, inputs) else inputs
    if isinstance(op, Branch) and 0 not in inputs:
        found = [_reached(graph, [position - 1 for position in inputs]) for graph in op.functions]
        return None if None in found else {position for x in found for position in x or ()}
    return None if node.has_effects or node.can_fail else set(range(len(node.outputs)))
