"""Builds graphs node by node."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .device_names import ANYWHERE, DeviceName
from .dtypes import as_dtype
from .errors import InvalidArgumentError
from .ir import Graph, Node, Value
from .locations import Location
from .op import Effect, Op, Role
from .registry import bind, op_type, register_op
from .shapes import UNKNOWN, Shape
from .types import TensorType

# Given an op with its input and output types, returns output types that may know their values.
Folder = Callable[[Op, Sequence[TensorType], list[TensorType]], list[TensorType]]

# To TensorFlow a ">" starts a new part of a name, which must begin as a name does.
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_./>-]|>(?=[_/>-])")


@register_op(inputs={}, outputs={"output": "dtype"})
class Placeholder(Op):
    """A parameter of a graph."""

    shape_: Shape = UNKNOWN
    host_only = "it must be fed"
    ir_role = Role.PARAMETER

    def shape(self) -> Shape:
        return self.shape_

    def kernel(self, xp: Any) -> None:
        raise InvalidArgumentError("a placeholder has no value of its own, and must be fed")


def constant_op(array: NDArray[Any]) -> Op:
    if array.ndim == 0 and array.dtype.kind in "biufc":
        return _scalar_op(array.dtype, array.tobytes())
    return _const(array)


@functools.lru_cache(maxsize=1024)
def _scalar_op(dtype: np.dtype[Any], bits: bytes) -> Op:
    """Programs repeat a few numbers many times. Bits tell the zeros and the NaNs apart."""
    return _const(np.frombuffer(bits, dtype).reshape(()).copy())


def _const(array: NDArray[Any]) -> Op:
    return op_type("Const")({"value": array, "dtype": as_dtype(array.dtype)})


class UniqueNames:
    """Hands out names, adding a number to any that is taken."""

    def __init__(self) -> None:
        self._next_suffix: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        name, suffixes = wanted, self._next_suffix
        while name in suffixes:
            suffix = suffixes[wanted] = suffixes[wanted] + 1
            name = f"{wanted}_{suffix}"
        suffixes[name] = 0
        return name


def node_name(text: str) -> str:
    """The nearest name that TensorFlow accepts for a node."""
    name = _NOT_IN_NAMES.sub("_", text)
    return name if name[:1].isalnum() else f"n{name}"


class GraphBuilder:
    """Infers each node's types, names it, and keeps side effects in the order they were added."""

    def __init__(self, fold: Folder | None = None) -> None:
        self.parameters: list[Value] = []
        self.nodes: list[Node] = []
        self.writes: list[Node] = []
        self._fold = fold
        self._names = UniqueNames()
        self._reads_since: list[Node] = []

    def parameter(self, type_: TensorType, name: str, location: Location | None = None) -> Value:
        op = bind("Placeholder", [], {"dtype": type_.dtype, "shape": type_.shape})
        node = Node(self._names.take(node_name(name)), op, (), location=location)
        node.outputs = [Value(node, 0, type_.forget_value())]
        self.parameters.append(node.outputs[0])
        return node.outputs[0]

    def add(
        self,
        op: Op,
        inputs: Sequence[Value],
        name: str | None = None,
        device: DeviceName = ANYWHERE,
        location: Location | None = None,
        after: Sequence[Node] = (),
        types: Sequence[TensorType] | None = None,
    ) -> Node:
        """Append a node that also runs `after` some others. `types` replaces inference."""
        if types is None:
            input_types = [value.type for value in inputs]
            types = op.infer(input_types)
            if self._fold is not None:
                types = self._fold(op, input_types, types)
        node = Node(node_name(name) if name else op.name, op, inputs, after, device, location)
        outputs: list[Value] = []
        node.outputs = outputs
        for type_ in types:
            outputs.append(Value(node, len(outputs), type_))
        return self.append(node)

    def constant(self, array: NDArray[Any]) -> Value:
        return self.add(constant_op(array), []).outputs[0]

    def append(self, node: Node) -> Node:
        """Take a new node, whose name may have to change."""
        node.name = self._names.take(node.name)
        if node.op.effect is not Effect.PURE:
            self._order_effects(node)
        self.nodes.append(node)
        return node

    def rename(self, node: Node, name: str) -> None:
        node.name = self._names.take(node_name(name))

    def _order_effects(self, node: Node) -> None:
        # Any two handles may be one variable, so only reads are free to pass each other.
        if node.op.effect is Effect.READS:
            earlier = self.writes[-1:]
            self._reads_since.append(node)
        else:
            earlier = self._reads_since or self.writes[-1:]
            self.writes.append(node)
            self._reads_since = []
        node.control_inputs = list(dict.fromkeys([*node.control_inputs, *earlier]))

    def copy(self, nodes: Iterable[Node], copies: dict[Value, Value]) -> None:
        """Append copies of another graph's nodes, looking up and recording values in `copies`."""
        for node in nodes:
            inputs = [copies[value] for value in node.inputs]
            copy = Node(node.name, node.op, inputs, (), node.device, node.location)
            copy.outputs = outputs = []
            for value in node.outputs:
                copies[value] = output = Value(copy, value.index, value.type)
                outputs.append(output)
            self.append(copy)

    def add_like(self, node: Node, inputs: Sequence[Value], **changes: Any) -> Node:
        """Append one copy. Its place in the order of effects stands in for its control edges."""
        fields: dict[str, Any] = {"op": node.op, "name": node.name, "device": node.device}
        fields |= {"location": node.location, "types": [value.type for value in node.outputs]}
        return self.add(inputs=inputs, **(fields | changes))

    def finish(self, name: str, outputs: Sequence[Value], **options: Any) -> Graph:
        return Graph(name, list(self.parameters), list(self.nodes), list(outputs), **options)
