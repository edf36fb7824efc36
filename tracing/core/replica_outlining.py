"""Turns replicas that were traced one after another into functions that run at the same time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...graph.builder import GraphBuilder
from ...graph.calls import dtypes_of
from ...graph.errors import UnimplementedError
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect
from ...graph.passes.dce import ancestors
from ...graph.regions import Region, extract, is_constant
from ...graph.registry import bind


class ReplicatedRun(NamedTuple):
    """The key of a parallel device, and the nodes for each of its components."""

    device: int
    replicas: Sequence[Sequence[Node]]


def outline_replicas(graph: Graph, runs: Sequence[ReplicatedRun]) -> Graph:
    """Replace each run by one ReplicatedCall. Only a finished graph tells which values leave it."""
    run_of = {
        node: position
        for position, run in enumerate(runs)
        for nodes in run.replicas
        for node in nodes
        if not is_constant(node)
    }
    escaping = set(graph.outputs)
    for node in graph.nodes:
        escaping.update(x for x in node.inputs if run_of.get(x.node) != run_of.get(node))
    last_nodes = {position: node for node, position in run_of.items()}
    builder = GraphBuilder()
    copies = {x: builder.parameter(x.type, x.name, x.node.location) for x in graph.parameters}
    for node in graph.nodes:
        if (position := run_of.get(node)) is None:
            builder.copy([node], copies)
        elif node is last_nodes[position]:
            regions = _regions(graph, runs[position], escaping)
            inputs = [copies[x] for region in regions for x in region.inputs]
            outputs = [x for region in regions for x in region.outputs]
            attrs = {"replicas": [x.body for x in regions], "Tout": dtypes_of(outputs)}
            op = bind("ReplicatedCall", dtypes_of(inputs), attrs | {"group": runs[position].device})
            call = builder.add(op, inputs, location=node.location, types=[x.type for x in outputs])
            copies.update(zip(outputs, call.outputs, strict=True))
    results = [copies[x] for x in graph.outputs]
    return graph.replace(parameters=builder.parameters, nodes=builder.nodes, outputs=results)


def _regions(graph: Graph, run: ReplicatedRun, escaping: set[Value]) -> list[Region[int]]:
    regions: list[Region[int]] = []
    earlier: list[Node] = []
    for index, recorded in enumerate(run.replicas):
        nodes = [node for node in recorded if not is_constant(node)]
        # Python may have kept a tensor from an earlier replica. This one computes it again.
        borrowed = list(ancestors(earlier, {x.node for node in nodes for x in node.inputs}))
        for node in (node for node in borrowed if node.op.effect is not Effect.PURE):
            raise UnimplementedError(
                f"Replica {index} uses a tensor that another replica got from {node.op.name}. "
                f"Pass values between replicas with all_reduce or all_gather.\n  at {node.location}"
            )
        leaving = {x for node in nodes for x in node.outputs if x in escaping}
        name = f"{graph.name}_replica_{index}"
        regions.append(extract(graph, name, index, [*borrowed, *nodes], leaving))
        earlier += nodes
    return regions
