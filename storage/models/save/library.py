"""The graphs of a SavedModel, changed so that they run and train wherever it is loaded."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence

from ....graph.builder import GraphBuilder
from ....graph.calls import call_op, with_functions
from ....graph.custom_gradients import Backward, CustomGradient
from ....graph.device_names import ANYWHERE
from ....graph.errors import UnimplementedError
from ....graph.ir import Graph, Node, Value
from ....graph.op import Op, Role
from ....graph.passes.rewriter import finish_copy, start_copy
from ....graph.serde.to_proto import function_def, stored_functions
from ....ops.control.callbacks import PyFunc
from ....ops.control.control_flow import While
from ....ops.data.iterators import OnDatasets
from ....protos.saved_model_pb2 import MetaGraphDef
from ....tracing.autodiff import higher_order
from ....tracing.autodiff.cotangents import dense, is_differentiable
from ....tracing.autodiff.custom_gradient import carrier_of
from ....tracing.autodiff.tape import GradientTape
from ....tracing.core.concrete import tensors_in
from ....tracing.core.context import TracingContext
from ....tracing.core.mlir_engine import MODULE_SOURCES
from .bodies import (
    with_name_scope,
    with_own_results,
    with_static_values,
)
from .gradient_registration import register_gradients
from .loops import add_counted, counted, is_counted

_DECORATION = re.compile(r"^__inference_|_[0-9a-f]{16}$|_\d+$")


class Library:
    """The entry points that objects refer to, and all that they call.

    Functions are numbered, and never merged for being equal: converters specialize a function in
    place for one of its uses, which would give every other use that one's weights.
    """

    def __init__(self, with_gradients: bool) -> None:
        self._with_gradients = with_gradients
        self._entries: list[Graph] = []
        self._callees: dict[tuple[Graph, bool], Graph] = {}
        self._numbers = itertools.count()

    def add_entry(self, body: Graph, label: str) -> str:
        """Add a function that calls this one, and return its name.

        A model lists captures by function name, and one graph may be used with different objects.
        """
        _refuse_callbacks(body, label)
        callee = self._callee(body, with_modules=True)
        builder, copies = start_copy(callee)
        types = [value.type for value in callee.outputs]
        outputs = builder.add(call_op(callee), list(copies.values()), types=types).outputs
        entry = builder.finish(_stem(callee), outputs, jit_compile=callee.jit_compile)
        self._entries.append(self._numbered(with_own_results(entry)))
        return self._entries[-1].name

    def write_to(self, meta_graph: MetaGraphDef) -> None:
        """Complete a meta graph that has all its objects."""
        functions = stored_functions(self._entries)
        meta_graph.graph_def.library.function.extend(map(function_def, functions.values()))
        register_gradients(meta_graph, functions, self._numbers)

    def _numbered(self, graph: Graph) -> Graph:
        name = f"__inference_{_stem(graph)}_{next(self._numbers)}"
        return graph.replace(name=name, has_final_name=True)

    def _callee(self, graph: Graph, with_modules: bool) -> Graph:
        """The function that all calls of this one share."""
        if (key := (graph, with_modules)) not in self._callees:
            portable = self._made_portable(graph, with_modules)
            self._callees[key] = self._numbered(with_own_results(portable))
        return self._callees[key]

    def _block(self, graph: Graph, is_loop_body: bool) -> Graph:
        """A branch, or a part of a loop, for one node alone."""
        # TensorFlow cannot use a stored gradient inside a branch or loop, so those keep their ops.
        portable = self._made_portable(graph, with_modules=False)
        block = self._numbered(with_own_results(portable, keeps_invariants=is_loop_body))
        # In ONNX a block sees the names around it, and tf2onnx confuses any two that are equal.
        return with_name_scope(block, block.name.removeprefix("__inference_"))

    def _made_portable(self, graph: Graph, with_modules: bool) -> Graph:
        """A copy that is pinned to no device, and uses only functions of this library."""
        source = with_static_values(graph.finalized() if with_modules else graph)
        builder, copies = start_copy(source)
        for node in source.nodes:
            inputs = [copies[value] for value in node.inputs]
            outputs = self._copy(builder, node, inputs, with_modules)
            copies.update(zip(node.outputs, outputs, strict=True))
        copy = finish_copy(source, builder, [copies[value] for value in source.outputs])
        return copy.replace(
            name=_stem(graph),
            has_final_name=False,
            finalizer=None,
            jit_compile=None if graph.jit_compile and _needs_host(copy) else graph.jit_compile,
        )

    def _copy(
        self, builder: GraphBuilder, node: Node, inputs: list[Value], with_modules: bool
    ) -> Sequence[Value]:
        if isinstance(node.op, While) and not is_counted(node.op, inputs):
            return add_counted(builder, node, self._with_blocks(counted(node.op)), inputs)
        op = self._with_portable_functions(node.op, with_modules)
        outputs = builder.add_like(node, inputs, op=op, device=ANYWHERE).outputs
        source = MODULE_SOURCES.get(node.op)
        if source is None or not self._with_gradients or not _is_differentiable(source):
            return outputs
        gradient = self._portable_gradient(CustomGradient(functools.partial(_backward_of, source)))
        carried = [*outputs, *inputs]
        carrier = carrier_of(gradient, [value.type for value in carried])
        return builder.add(carrier, carried).outputs[: len(outputs)]

    def _with_portable_functions(self, op: Op, with_modules: bool) -> Op:
        if not op.functions and op.custom_gradient is None:
            return op
        if op.ir_role is Role.CALL:
            copy = with_functions(op, lambda function: self._callee(function, with_modules))
        else:
            copy = self._with_blocks(op)
        if op.custom_gradient is not None:
            copy.custom_gradient = self._portable_gradient(op.custom_gradient)
        return copy

    def _with_blocks(self, op: Op) -> Op:
        body = op.body if isinstance(op, While) else None
        return with_functions(op, lambda function: self._block(function, function is body))

    def _portable_gradient(self, gradient: CustomGradient) -> CustomGradient:
        backward = gradient.stored if self._with_gradients else None
        if backward is None:
            return CustomGradient.failing(LookupError("The gradient was not saved."))
        function = self._callee(backward.function, with_modules=False)
        return CustomGradient(lambda: Backward(function, backward.arguments, backward.results))


def _stem(graph: Graph) -> str:
    name = _DECORATION.sub("", graph.name) if graph.has_final_name else graph.name
    return re.sub(r"\W", "_", name, flags=re.ASCII).strip("_")


def _refuse_callbacks(graph: Graph, label: str) -> None:
    for node in graph.all_nodes():
        where = f"\n  at {node.location}" if node.location else ""
        if isinstance(node.op, OnDatasets):
            raise UnimplementedError(
                f"Cannot save {label}: it uses a dataset or an iterator, and those stay in the "
                f"process that built them. Save a function of the elements.{where}"
            )
        if isinstance(node.op, PyFunc):
            raise UnimplementedError(
                f"Cannot save {label}: it {node.op.purpose}, and a SavedModel holds no Python "
                f"code.{where}"
            )


def _needs_host(graph: Graph) -> bool:
    """Told to compile these, TensorFlow would fail, or drop the checks."""
    return graph.can_fail or any(
        node.op.host_only or not all(value.type.dtype.is_plain for value in node.outputs)
        for node in graph.all_nodes()
    )


def _is_differentiable(graph: Graph) -> bool:
    ends = (graph.parameters, graph.outputs)
    return all(any(is_differentiable(value.type) for value in values) for values in ends)


def _backward_of(graph: Graph) -> Backward:
    """The gradient for a carrier of a pure graph's results and then its arguments."""
    seeded = [is_differentiable(value.type) for value in graph.outputs]
    with TracingContext("module_gradient") as trace:
        inputs = [trace.parameter(value.type, value.name) for value in graph.parameters]
        ends = itertools.compress(graph.outputs, seeded)
        seeds = [trace.parameter(value.type, "upstream") for value in ends]
        with GradientTape() as tape:
            tape.watch([tensor for tensor in inputs if is_differentiable(tensor.type)])
            outputs = list(itertools.compress(higher_order.call(graph, inputs), seeded))
        found = list(map(dense, tape.gradient(outputs, inputs, seeds)))
    sources = [position for position, x in enumerate(found) if x is not None]
    return Backward.for_carrier(trace.finish(tensors_in(found)), len(inputs), seeded, sources)
