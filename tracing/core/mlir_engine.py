"""The `mlir` engine, which stores a function's pure regions as StableHLO."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Sequence
from typing import Any

from ...executor.core.jax_runtime import load_jax
from ...executor.stablehlo import call_module
from ...executor.xla.lowering import Lowering
from ...executor.xla.partition import host_reason, shape_derived
from ...graph.builder import constant_op
from ...graph.device_names import ANYWHERE, DeviceName
from ...graph.errors import UnimplementedError
from ...graph.evaluation import eval_graph
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect, Op
from ...graph.passes.dce import ancestors, live_nodes
from ...graph.passes.rewriter import finish_copy, start_copy
from ...graph.regions import Region, is_constant, split
from ...ops.core.namespace import QUIET_NUMPY, NeedsHost
from .context import TracingContext

# What each module was made from, so that a saved one can be given a gradient.
MODULE_SOURCES: weakref.WeakKeyDictionary[Op, Graph] = weakref.WeakKeyDictionary()


def store_as_stablehlo(graph: Graph) -> Graph:
    """Replace each pure region of known shapes by one XlaCallModule node."""
    graph = _with_known_values_as_constants(graph)
    # A size that is read at run time must stay in sight, or it could shape nothing after it.
    sizes = shape_derived(graph, ())
    candidates = {
        n for n in filter(_fits_a_module, live_nodes(graph)) if sizes.isdisjoint(n.outputs)
    }
    while True:
        regions = split(graph, lambda node: node.device if node in candidates else None)
        try:
            return _assemble(graph, regions).replace(finalizer=None)
        except NeedsHost as obstacle:
            candidates.remove(obstacle.node)


class MlirTracingContext(TracingContext):
    """Records the same graph as `graphdef`, and differs only in how it is finalized."""

    finalizer = store_as_stablehlo


def _with_known_values_as_constants(graph: Graph) -> Graph:
    """A size that passed from one module to the next would no longer be static."""
    live = set(live_nodes(graph))
    builder, copies = start_copy(graph)
    kept = set()

    def copy_node(node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        values = [output.type.value for output in node.outputs]
        settled = values[0] if node.op.effect is Effect.PURE and len(values) == 1 else None
        if settled is not None and node in live:
            copy = builder.add_like(node, (), op=constant_op(settled))
        else:
            copy = builder.add_like(node, inputs)
        if node not in live or node.has_effects:
            kept.add(copy)
        return copy.outputs

    outputs = eval_graph(graph, [copies[value] for value in graph.parameters], copy_node)
    builder.nodes = ancestors(builder.nodes, kept | {value.node for value in outputs})
    return finish_copy(graph, builder, outputs)


def _fits_a_module(node: Node) -> bool:
    op = node.op
    inner = [inner for function in op.functions for inner in function.all_nodes()]
    types = [value.type for value in [*node.inputs, *node.outputs]]
    return (
        op.effect is Effect.PURE
        and host_reason(node, passes_lists=False) is None
        and all(type_.dtype.is_plain and type_.shape.is_fully_defined() for type_ in types)
        and all(is_constant(node.inputs[i].node) for i in op.positions(op.checked + op.static))
        and op.portable
        and op.custom_gradient is None
        and all(n.op.portable and not n.can_fail and n.device == ANYWHERE for n in inner)
    )


def _assemble(graph: Graph, regions: list[Region[DeviceName | None]]) -> Graph:
    builder, copies = start_copy(graph)
    module_ops = {}
    for index, region in enumerate(regions):
        if region.kind is not None:
            with contextlib.suppress(UnimplementedError):  # Then it stays as it was traced.
                module_ops[index] = _module_op(region)
    in_modules = {node for index in module_ops for node in regions[index].nodes}
    still_used = {value.node for value in graph.outputs}
    still_used.update(
        n for i, region in enumerate(regions) if i not in module_ops for n in region.nodes
    )
    constants = filter(is_constant, graph.nodes)
    builder.copy(
        [node for node in constants if node in still_used or node not in in_modules], copies
    )
    for index, region in enumerate(regions):
        nodes = [node for node in region.nodes if not is_constant(node)]
        if (op := module_ops.get(index)) is None:
            builder.copy(nodes, copies)
            continue
        inputs = [copies[value] for value in region.inputs]
        call = builder.add(op, inputs, None, nodes[0].device, nodes[0].location)
        copies.update(zip(region.outputs, call.outputs, strict=True))
    return finish_copy(graph, builder, [copies[value] for value in graph.outputs])


def _module_op(region: Region[Any]) -> Op:
    body = region.body

    def main(*arguments: Any) -> list[Any]:
        xp = Lowering()
        results = xp.evaluate(body, arguments)
        if xp.checks:
            raise NeedsHost("it has a check", xp.checks[0].node)
        return results

    struct = load_jax().ShapeDtypeStruct
    arguments = [struct(value.type.shape.dims, value.type.dtype.numpy) for value in body.parameters]
    try:
        module = QUIET_NUMPY.copy().run(call_module.export, main, arguments)
    except NeedsHost as obstacle:
        obstacle.node = region.nodes[body.nodes.index(obstacle.node)]
        raise
    inputs, outputs = ([value.type for value in part] for part in (body.parameters, body.outputs))
    op = call_module.module_op(module, inputs, outputs)
    MODULE_SOURCES[op] = body
    return op
