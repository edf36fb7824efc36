"""Where nodes run, and what that means for the nodes that they were made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..builder import UniqueNames, node_name
from ..ir import Graph, Node
from ..op import Role
from ..passes.dce import live_nodes
from ..regions import is_constant


class Placement(NamedTuple):
    """Where a node runs."""

    region: str | None = None
    host_reason: str | None = None
    # Replaces the device that the node asks for.
    device: str | None = None


_REMOVED = Placement("removed by a pass")
_SEVERAL = Placement("several regions")


def traced_back(
    stages: Sequence[Graph], placements: Mapping[Node, Placement]
) -> dict[Node, Placement]:
    """The placements of the last stage's nodes, and of those that turn into them."""
    found = dict(placements)
    for graph in dict.fromkeys(stages[:-1]):
        _Successors(stages[-1], found, set()).follow(graph, "")
    return found


class _Successors:
    """Finds nodes in a graph's last stage by their names, which only inlining changes."""

    def __init__(
        self, last: Graph, found: dict[Node, Placement], seen: set[tuple[Graph, Graph]]
    ) -> None:
        self._by_name = {node.name: node for node in last.nodes}
        self._names = UniqueNames()
        self._found = found
        self._seen = seen
        for value in last.parameters:
            self._names.take(value.name)

    def follow(self, graph: Graph, prefix: str) -> dict[Node, Placement]:
        """Place the nodes of a graph, which is inlined under the prefix if there is one."""
        live = set(live_nodes(graph) if prefix else graph.nodes)
        placed = {n: self._place(n, prefix) if n in live else _REMOVED for n in graph.nodes}
        for node, placement in placed.items():
            # A function is drawn once, as the first of its calls that runs.
            if self._found.get(node, _REMOVED) is _REMOVED:
                self._found[node] = placement
        return placed

    def _place(self, node: Node, prefix: str) -> Placement:
        functions = node.op.functions
        successor = self._by_name.get(prefix + node.name)
        is_call = node.op.ir_role is Role.CALL
        if not is_call or (successor and successor.op.ir_role is Role.CALL):
            successor = self._by_name.get(self._names.take(prefix + node.name))
        else:
            successor = None
        if successor is None:
            inlined = [(f, self.follow(f, node_name(f"{f.name}/"))) for f in functions]
            return _summary(inlined)
        for pair in zip(functions, successor.op.functions, strict=False):
            if pair not in self._seen:
                self._seen.add(pair)
                _Successors(pair[1], self._found, self._seen).follow(pair[0], "")
        # What is compiled whole has no placements inside, and runs where its caller does.
        return self._found.get(successor, Placement())


def _summary(inlined: Sequence[tuple[Graph, Mapping[Node, Placement]]]) -> Placement:
    """For a node that is replaced by those of its functions."""
    for function, placed in inlined:
        for node, (region, reason, _) in placed.items():
            if reason and not is_constant(node):
                return Placement(region, f"{function.name} holds {node.name}, and {reason}")
    regions = {
        placement
        for _, placed in inlined
        for node, placement in placed.items()
        if placement is not _REMOVED and not is_constant(node)
    }
    return _SEVERAL if len(regions) > 1 else next(iter(regions), _REMOVED)
