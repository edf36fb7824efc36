"""What stages apply to elements."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ....executor.core import thread_state
from ....executor.core.tensor import LocalTensor, Tensor
from ....executor.eager.context import current_context
from ....executor.host.interpreter import on_host
from ....executor.runtime.compile_policy import only_copies
from ....graph.builder import GraphBuilder
from ....graph.calls import call_op
from ....graph.device_names import ANYWHERE
from ....graph.errors import InvalidArgumentError, OutOfRangeError
from ....graph.ir import Graph, Node, Value
from ....graph.op import Effect, Role
from ....graph.shapes import Shape
from ....graph.types import TensorType
from ....ops.core.base import Array
from ....ops.core.elementwise import Binary, Unary
from ....ops.lists.variants import VariantArray, unboxed
from ....ops.math.select import SelectV2
from .base import Described, Element


class Function(Described):
    """From the values of one element to those of another."""

    # Whether it has no effects and cannot fail, so that it does not matter when it is called.
    is_total = False
    # Whether its results depend on the order of its calls, in a way that a program can rely on.
    is_sequential = False
    # Whether a call takes less time than handing it to another thread would.
    is_brief = False

    def __call__(self, element: Element) -> Element:
        raise NotImplementedError

    @property
    def batched(self) -> Function | None:
        """The function that gives a stack of results for a stack of elements, if there is one."""
        return None


def rows_at(columns: Element, index: Any) -> Element:
    return [unboxed(x.elements[index]) if type(x) is VariantArray else x[index] for x in columns]


class RowLookup(Function):
    """The rows of some tensors, for an index or a vector of them."""

    is_total = True

    def __init__(self, columns: Sequence[Array]) -> None:
        self._columns = self.description = columns

    def __call__(self, element: Element) -> Element:
        (index,) = element
        return rows_at(self._columns, index if index.ndim else (int(index), ...))

    @property
    def batched(self) -> Function:
        return self


class GraphFunction(Function):
    """A graph, with what it captured: values, and tensors for those that are in another place."""

    def __init__(self, graph: Graph, captures: Sequence[Any]) -> None:
        self._graph = graph
        self._captures = captures
        self.description = graph, captures
        self._context = current_context()
        self._device: Any = self._context.devices.default
        self._is_placed = bool(graph.requested_devices) or any(
            isinstance(x, Tensor) for x in captures
        )
        self.is_total = graph.derived(_is_total)
        self.is_brief = graph.derived(only_copies) and not self._is_placed

    def __call__(self, element: Element) -> Element:
        arguments = [*element, *self._captures]
        try:
            if self._is_placed:
                return self._call_placed(arguments)
            return list(map(on_host, self._device.xp.call(self._graph, arguments)))
        except OutOfRangeError as error:  # The consumer would take it for the end of the data.
            raise InvalidArgumentError(f"A dataset's function ran out of range: {error}") from error

    def _call_placed(self, arguments: Sequence[Any]) -> Element:
        op = self._graph.derived(call_op)
        inputs = [
            x if isinstance(x, Tensor) else LocalTensor(dtype, self._device, x)
            for x, dtype in zip(arguments, op.input_dtypes, strict=True)
        ]
        return [x.as_eager().host_value() for x in self._context.run(op, inputs, ANYWHERE, None)]

    @property
    def is_sequential(self) -> bool:  # type: ignore[override]
        streams = (node.op.stream for node in self._graph.all_nodes())
        return any(stream and (stream.seed or stream.seed2) for stream in streams)

    @functools.cached_property
    def batched(self) -> Function | None:
        graph = self._graph.derived(_batched_graph) if self.is_total else None
        return None if graph is None else GraphFunction(graph, self._captures)


def _is_total(graph: Graph) -> bool:
    """With all shapes known, the shape rules have found every error but those of checks."""
    values = [*graph.parameters, *(x for node in graph.nodes for x in node.outputs)]
    return (
        graph.effect is Effect.PURE
        and not graph.can_fail
        and not any(node.op.host_only or node.op.functions for node in graph.nodes)
        and all(x.type.dtype.is_plain and x.type.shape.is_fully_defined() for x in values)
    )


def _batched_graph(graph: Graph) -> Graph | None:
    """The graph with a leading axis on the element's tensors, if elementwise ops are all it has."""
    builder, count = GraphBuilder(), len(graph.parameters) - graph.capture_count
    stacked = set(graph.parameters[:count])
    copies: dict[Value, Value] = {}
    for value in graph.parameters:
        type_ = value.type
        if value in stacked:
            type_ = TensorType(type_.dtype, Shape([None]) + type_.shape)
        copies[value] = builder.parameter(type_, value.name)
    for node in graph.nodes:
        if not stacked.isdisjoint(node.inputs):
            if not _keeps_rows_apart(node, stacked):
                return None
            stacked.update(node.outputs)
        copy = builder.add_like(node, [copies[x] for x in node.inputs], types=None)
        copies.update(zip(node.outputs, copy.outputs, strict=True))
    if not count or not stacked.issuperset(graph.outputs):
        return None
    outputs = [copies[x] for x in graph.outputs]
    return builder.finish(graph.name, outputs, capture_count=graph.capture_count)


def _keeps_rows_apart(node: Node, stacked: set[Value]) -> bool:
    """Broadcasting lines operands up by their last axes, so a stacked one must have them all."""
    if not (isinstance(node.op, Unary | Binary | SelectV2) or node.op.ir_role is Role.IDENTITY):
        return False
    rank = node.outputs[0].type.shape.rank
    return len(node.outputs) == 1 and all(
        x.type.shape.rank == rank for x in node.inputs if x in stacked
    )


class EagerFunction(Function):
    """Runs a user's function as plain Python, for debugging."""

    is_sequential = True

    def __init__(self, run: Callable[[Element], Element]) -> None:
        self._run = run
        self.description = (run,)

    def __call__(self, element: Element) -> Element:
        with thread_state.changed(context=current_context(), interceptors=(), recorder=None):
            return self._run(element)
