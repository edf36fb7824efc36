"""Adds to a SavedModel what TensorFlow needs in order to use its custom gradients.

TensorFlow wants a function for each node, which takes a gradient for every output and captures
the rest. So each node gets a small one that calls the function which its annotations name.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....executor.composite.tensor_spec import TensorSpec
from ....executor.core.op_functions import emit
from ....graph.custom_gradients import OP_TYPE, Backward, stored_backward
from ....graph.device_names import ANYWHERE
from ....graph.ir import Graph, Node
from ....graph.serde.to_proto import function_def
from ....protos.graph_pb2 import FunctionDef
from ....protos.saved_model_pb2 import MetaGraphDef
from ....tracing.autodiff.backprop import Record, rule_of
from ....tracing.autodiff.cotangents import dense, gradient_type
from ....tracing.core.concrete import tensors_in
from ....tracing.core.context import TracingContext, init_scope
from ..structures import encode


def register_gradients(
    meta_graph: MetaGraphDef, functions: Mapping[str, Graph], numbers: Iterator[int]
) -> None:
    """Complete a finished meta graph, given the graph behind each function of its library.

    The names of the new functions end in the next `numbers`.
    """
    for definition in list(meta_graph.graph_def.library.function):
        if (function := functions.get(definition.signature.name)) is not None:
            _register_in(meta_graph, function.finalized(), definition, numbers)


def _register_in(
    meta_graph: MetaGraphDef, graph: Graph, definition: FunctionDef, numbers: Iterator[int]
) -> None:
    owner, library = definition.signature.name, meta_graph.graph_def.library
    objects = meta_graph.object_graph_def
    arguments = dict(zip(graph.parameters, definition.signature.input_arg, strict=True))
    for node, node_def in zip(graph.nodes, definition.node_def, strict=True):
        if (backward := stored_backward(node.op)) is None:
            continue
        name = f"{owner}_gradient_{next(numbers)}"
        node_def.attr[OP_TYPE].s = f"CustomGradient-{name}".encode()
        library.registered_gradients.add(
            gradient_func=name, registered_op_type=f"CustomGradient-{name}"
        )
        captured = _captured_by(node, backward)
        _add_adapter(meta_graph, name, node, captured)
        for value in (node.inputs[position] for position in captured):
            source = arguments[value].name if value in arguments else value.node.name
            tensor = {"name": f"{source}:{value.index}", "concrete_function": owner}
            objects.concrete_functions[name].bound_inputs.append(len(objects.nodes))
            objects.nodes.add(captured_tensor=tensor)


def _captured_by(node: Node, backward: Backward) -> list[int]:
    count = len(node.outputs)
    return sorted({position - count for position in backward.arguments if position >= count})


def _add_adapter(meta_graph: MetaGraphDef, name: str, node: Node, captured: list[int]) -> None:
    with init_scope(), TracingContext(name) as trace:
        upstream = [trace.parameter(gradient_type(x.type), "upstream") for x in node.outputs]
        given = {i: trace.parameter(node.inputs[i].type, "captured") for i in captured}
        inputs = [given.get(position) for position in range(len(node.inputs))]
        record = Record(rule_of(node.op), inputs, upstream, ANYWHERE)  # type: ignore[arg-type]
        gradients = list(map(dense, record.rule(emit, record, *upstream)))  # type: ignore[arg-type]
    graph = trace.finish(tensors_in(gradients), has_final_name=True)
    meta_graph.graph_def.library.function.append(function_def(graph))
    takes, returns = (
        [None if x is None else TensorSpec(x.shape, x.dtype) for x in tensors]
        for tensors in (upstream, gradients)
    )
    stored = meta_graph.object_graph_def.concrete_functions[name]
    stored.canonicalized_input_signature.CopyFrom(encode((tuple(takes), {})))
    stored.output_signature.CopyFrom(encode(returns))
