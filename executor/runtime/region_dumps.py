"""The region in which each node would run, as far as that is known before lowering."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph.dumps import Placement, traced_back
from ...graph.ir import Graph, Node
from ...graph.regions import is_constant, split
from ..xla.partition import first_host_node, has_list, host_reason

_NEVER_COMPILED = Placement("host", "the function has jit_compile=False")


def placements_in(stages: Sequence[Graph]) -> dict[Node, Placement]:
    """For a graph as it was traced and after each pass."""
    return traced_back(stages, placements(stages[-1]))


def placements(graph: Graph, passes_lists: bool = True) -> dict[Node, Placement]:
    """For an optimized graph, and the functions that it runs from the host."""
    if graph.jit_compile is False:
        return dict.fromkeys(graph.all_nodes(), _NEVER_COMPILED)
    is_cut = bool(graph.derived(first_host_node, passes_lists))

    def reason(node: Node) -> str | None:
        return host_reason(node, passes_lists) if is_cut else None

    regions = split(graph, lambda node: (bool(reason(node)), node.device))
    found: dict[Node, Placement] = {}
    for index, region in enumerate(regions):
        label = "host" if region.kind[0] else "compiled"
        label += f" {index}" if len(regions) > 1 else ""
        for node in region.nodes:
            is_along = region.kind[0] and is_constant(node)
            found[node] = Placement(label, "a host node uses it" if is_along else reason(node))
    for node in filter(reason, graph.nodes):
        found |= inner_placements(node)
    return found


def inner_placements(node: Node) -> dict[Node, Placement]:
    """For the functions of a host node, each of which is cut into regions of its own."""
    found: dict[Node, Placement] = {}
    for function in node.op.functions:
        found |= placements(function, passes_lists=not has_list(function.parameters))
    return found
