"""Turns chosen constants of a graph, and of its branches and loops, into trailing parameters."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph.calls import dtypes_of, with_functions
from ...graph.ir import Graph, Node, Value
from ...graph.op import Op
from ...graph.passes.rewriter import finish_copy, start_copy
from ...ops.control.control_flow import Branch, Call, While


def can_lift_from(graph: Graph) -> bool:
    """Whether each op that has functions can hand further arguments on to them."""
    ops = (node.op for node in graph.all_nodes() if node.op.functions)
    return all(isinstance(op, Branch | Call | While) for op in ops)


def lift_constants(graph: Graph, constants: Sequence[Node], returns_them: bool = False) -> Graph:
    """The graph with a parameter for each of these constants, which a loop's body must return."""
    builder, copies = start_copy(graph)
    fed = [builder.parameter(node.outputs[0].type, node.name) for node in constants]
    parameter_for = dict(zip(constants, fed, strict=True))
    # What was inferred about the elements of these values no longer holds.
    dependent = set(fed)
    for node in graph.nodes:
        if node in parameter_for:
            copies[node.outputs[0]] = parameter_for[node]
            continue
        op, inputs = node.op, [copies[value] for value in node.inputs]
        types = [value.type for value in node.outputs]
        if any(inner in parameter_for for f in op.functions for inner in f.all_nodes()):
            op, inputs = _handing_on(op, constants, fed), [*inputs, *fed]
            types += [value.type for value in fed] if isinstance(op, While) else []
        if is_dependent := not dependent.isdisjoint(inputs):
            types = [type_.forget_value() for type_ in types]
        outputs = builder.add_like(node, inputs, op=op, types=types).outputs
        dependent.update(outputs if is_dependent else ())
        copies.update(zip(node.outputs, outputs, strict=False))
    results = [copies[value] for value in graph.outputs]
    return finish_copy(graph, builder, [*results, *fed] if returns_them else results)


def _handing_on(op: Op, constants: Sequence[Node], fed: Sequence[Value]) -> Op:
    if not isinstance(op, While):
        attrs = with_functions(op, lambda function: lift_constants(function, constants)).attrs
        return type(op)(attrs | {"Tin": (*attrs["Tin"], *dtypes_of(fed))})
    changes = {
        "T": (*op.T, *dtypes_of(fed)),
        "cond": lift_constants(op.cond, constants),
        "body": lift_constants(op.body, constants, returns_them=True),
        "output_shapes": (),
    }
    return type(op)(op.attrs | changes)
