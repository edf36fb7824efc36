"""Decides which nodes XLA runs and which stay on the host."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...graph import dtypes
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect, Role
from ...graph.regions import is_constant
from ...ops.control.control_flow import While
from ...ops.core.partial_eval import MAX_FOLDED_SIZE
from ...ops.lists.items import TensorListReserve
from ...ops.lists.stacking import TensorListFromTensor
from ...ops.lists.variants import rearranges_variants
from ..core.replicas import has_conditional_collectives


def host_reason(node: Node, passes_lists: bool = True) -> str | None:
    """Why the node stays on the host whatever the shapes are. Lowering finds the other cases.

    To hand a list to compiled code is to copy it. That pays for a loop only, and not even then
    where it would be done in each iteration of another: there, `passes_lists` is false.
    """
    if has_list([*node.inputs, *node.outputs]) and not (passes_lists and _loops(node)):
        return "it works on a list"
    return _reason_besides_lists(node)


def first_host_node(graph: Graph, passes_lists: bool = True) -> Node | None:
    """A node that keeps the graph from being compiled whole. A list within it is no obstacle."""
    may_pass = passes_lists and any(map(_loops, graph.nodes))
    if has_list([*graph.parameters, *graph.outputs]) and not may_pass:
        return next((node for node in graph.nodes if host_reason(node, passes_lists=False)), None)
    return graph.derived(_first_besides_lists)


def may_vary_in_length(graph: Graph, passes_lists: bool) -> bool:
    """Whether it handles lists outside its loops, and their lengths may follow from its inputs."""
    are_fixed = []
    for node in graph.nodes:
        if isinstance(node.op, TensorListFromTensor):
            are_fixed.append(node.inputs[0].type.shape[:1].is_fully_defined())
        elif isinstance(node.op, TensorListReserve):
            are_fixed.append(node.inputs[1].type.value is not None)
    is_fixed = bool(are_fixed) and all(are_fixed)
    return not is_fixed and any(host_reason(node, passes_lists) for node in graph.nodes)


def is_list_loop(node: Node) -> bool:
    return has_list([*node.inputs, *node.outputs]) and _loops(node)


def _loops(node: Node) -> bool:
    inner = (x for function in node.op.functions for x in function.all_nodes())
    return isinstance(node.op, While) or any(isinstance(x.op, While) for x in inner)


def has_list(values: Sequence[Value]) -> bool:
    return any(value.type.dtype is dtypes.variant for value in values)


def _reason_besides_lists(node: Node) -> str | None:
    if is_constant(node):
        return None
    if node.op.host_only:
        return node.op.host_only
    for value in [*node.inputs, *node.outputs]:
        if value.type.dtype is dtypes.string and not is_constant(value.node):
            return "it works on string tensors"
    if rearranges_variants(node.op):
        return "it works on a tensor of variants"
    if has_conditional_collectives(node.op):
        return "the members must agree on each of its collectives before it starts"
    for function in node.op.functions:
        if inner := function.derived(_first_besides_lists):
            return f"{function.name} holds {inner.op.name}, which runs on the host"
    return None


def _first_besides_lists(graph: Graph) -> Node | None:
    return next(filter(_reason_besides_lists, graph.nodes), None)


def shape_derived(graph: Graph, static: Collection[int]) -> set[Value]:
    """The small integer values that follow from shapes and constants alone.

    A region compiles these in, so that a size worked out in one region can shape the next.
    """
    derived = {graph.parameters[position] for position in static}
    for node in graph.nodes:
        follows = node.op.effect is Effect.PURE and all(value in derived for value in node.inputs)
        if node.op.ir_role is Role.MEASURE:
            derived.update(node.outputs)
        elif follows and not node.op.functions:
            derived.update(filter(_is_small_integer, node.outputs))
    return derived


def _is_small_integer(value: Value) -> bool:
    size = value.type.shape.num_elements()
    return value.type.dtype.is_integer and size is not None and size <= MAX_FOLDED_SIZE
