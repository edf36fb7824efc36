"""How the results of a call, branch or loop may relate to each other and to its inputs."""

from __future__ import annotations

from collections.abc import Iterable

from ...graph.ir import Graph, Value
from ...graph.op import Op, Role
from ...ops.control.callbacks import EagerPyFunc
from ...ops.control.control_flow import Branch, While
from ...ops.core.base import blocks_gradient
from .cotangents import ALWAYS_DIFFERENTIABLE, is_differentiable


def with_bare_results(graph: Graph) -> Graph:
    """The graph without the Identity that storing a function puts before each result."""
    return graph.derived(_with_bare_results) or graph


def _with_bare_results(graph: Graph) -> Graph | None:
    outputs = list(map(_bare, graph.outputs))
    return None if outputs == list(graph.outputs) else graph.replace(outputs=outputs)


def _bare(value: Value) -> Value:
    while value.node.op.ir_role is Role.IDENTITY and value.node.location is None:
        value = value.node.inputs[0]
    return value


def aliased_inputs(op: Op, result: int) -> set[int]:
    """The inputs that this result may be, as the very same tensor in eager code."""
    if isinstance(op, While):
        found = {result}
        while more := {p for i in found for p in aliased_parameters(op.body, i)} - found:
            found |= more
        return found
    first = 1 if isinstance(op, Branch) else 0
    return {first + p for graph in op.functions for p in aliased_parameters(graph, result)}


def aliased_parameters(graph: Graph, result: int) -> list[int]:
    origins = graph.derived(_origins, result)
    return [position for position, value in enumerate(graph.parameters) if value in origins]


def _origins(graph: Graph, result: int) -> set[Value]:
    """The values that a result may be."""
    found, pending = set(), [_bare(graph.outputs[result])]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            node = value.node
            pending += [node.inputs[i] for i in aliased_inputs(node.op, value.index)]
    return found


def dependent_results(op: Op, result: int) -> set[int]:
    """The other results that may be computed from this one, or be the same tensor."""
    if isinstance(op, While):
        found = _dependent_in_loop(op, result)
    elif isinstance(op, EagerPyFunc):
        found = {i for i, dtype in enumerate(op.Tout) if dtype in ALWAYS_DIFFERENTIABLE}
    else:
        found = {i for graph in op.functions for i in _dependent(graph, result)}
    return found - {result}


def _dependent_in_loop(op: While, result: int) -> set[int]:
    body = op.body
    if op.invariant[result]:
        return set()
    found = {i for slot in aliased_inputs(op, result) for i in _dependent(body, slot)}
    if aliased_parameters(body, result):  # It may date from an earlier iteration.
        while more := _reached(body, (body.parameters[i] for i in found)) - found:
            found |= more
    return {i for i in found if not op.invariant[i]}


def _dependent(graph: Graph, result: int) -> set[int]:
    values = downstream_of_result(graph, result)
    return {i for i, value in enumerate(graph.outputs) if value in values}


def downstream_of_result(graph: Graph, result: int) -> set[Value]:
    """The values that may be a result, or be computed from it."""
    return graph.derived(_downstream_of_result, result)


def _downstream_of_result(graph: Graph, result: int) -> set[Value]:
    origins = graph.derived(_origins, result)
    siblings = [x.node.outputs[i] for x in origins for i in dependent_results(x.node.op, x.index)]
    return downstream(graph, [*origins, *siblings])


def _reached(graph: Graph, start: Iterable[Value]) -> set[int]:
    values = downstream(graph, start)
    return {i for i, value in enumerate(graph.outputs) if value in values}


def downstream(graph: Graph, start: Iterable[Value]) -> set[Value]:
    found = set(start)
    for node in graph.nodes:
        if not blocks_gradient(node.op) and not found.isdisjoint(node.inputs):
            found.update(value for value in node.outputs if is_differentiable(value.type))
    return found
