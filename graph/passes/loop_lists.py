"""Dead code elimination for the lists that a loop carries, such as those saved for a gradient."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..calls import while_op
from ..dtypes import variant
from ..ir import Graph, Node, Value
from .dce import ancestors, live_nodes
from .rewriter import finish_copy, start_copy


def drop_unused_lists(graph: Graph) -> Graph:
    """Take out of each loop the lists that nothing uses, within it or after it."""
    used, narrowed = set(graph.outputs), {}
    for node in reversed(graph.nodes):
        kept: Sequence[int] = range(len(node.inputs))
        if "body" in node.op.attrs and variant in node.op.input_dtypes:
            kept = _needed(node, used)
            if len(kept) < len(node.inputs):
                narrowed[node] = kept
        used.update(node.inputs[position] for position in kept)
    if not narrowed:
        return graph
    builder, copies = start_copy(graph)
    for node in graph.nodes:
        if node not in narrowed:
            builder.copy([node], copies)
            continue
        kept, (cond, body) = narrowed[node], node.op.functions
        op = while_op(_narrowed(cond, kept, [0]), _narrowed(body, kept, kept))
        inputs, outputs = [copies[node.inputs[i]] for i in kept], [node.outputs[i] for i in kept]
        added = builder.add_like(node, inputs, op=op, types=[value.type for value in outputs])
        copies.update(zip(outputs, added.outputs, strict=True))
    return finish_copy(graph, builder, [copies[value] for value in graph.outputs])


def _needed(loop: Node, used: Collection[Value]) -> list[int]:
    cond, body = loop.op.functions
    needed = {i for i, x in enumerate(loop.outputs) if x in used or x.type.dtype is not variant}
    needed |= _parameters_for(cond, [0])
    while more := _parameters_for(body, needed) - needed:
        needed |= more
    return sorted(needed) or [0]


def _nodes_for(graph: Graph, results: Collection[int]) -> list[Node]:
    """Without what serves only the other results. What serves none is there because it may fail."""
    roots = {graph.outputs[i].node for i in results} | {x for x in graph.nodes if x.has_effects}
    return ancestors(graph.nodes, roots | (set(graph.nodes) - set(live_nodes(graph))))


def _parameters_for(graph: Graph, results: Collection[int]) -> set[int]:
    used = {value for node in _nodes_for(graph, results) for value in node.inputs}
    used.update(graph.outputs[i] for i in results)
    return {i for i, value in enumerate(graph.parameters) if value in used}


def _narrowed(graph: Graph, parameters: Sequence[int], results: Sequence[int]) -> Graph:
    builder, copies = start_copy(graph)
    builder.copy(_nodes_for(graph, results), copies)
    narrowed = graph.replace(
        parameters=[builder.parameters[i] for i in parameters],
        nodes=builder.nodes,
        outputs=[copies[graph.outputs[i]] for i in results],
    )
    return drop_unused_lists(narrowed)
