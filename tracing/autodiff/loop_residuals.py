"""How a loop stores each value that its backward pass needs: no more of it than is used."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from ...graph import dtypes
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect, Role
from ...graph.types import TensorType
from ...ops.array.creation import ZerosLike
from ...ops.control.control_flow import Branch, While
from ...ops.lists.items import (
    TensorListElementShape,
    TensorListGetItem,
    TensorListLength,
    TensorListPopBack,
    TensorListPushBack,
    TensorListResize,
    TensorListSetItem,
)
from ...ops.math.arithmetic import AddN
from .cotangents import is_differentiable
from .higher_order import ForwardWithResiduals, saved_nodes

# What these do with their first input does not depend on its elements, or only in their results.
_WRITES = TensorListSetItem | TensorListPushBack | TensorListResize
_MEASURES = TensorListLength | TensorListElementShape


class Storage(enum.Enum):
    EACH = "a list has its value in each iteration"
    LENGTH = "it is a list whose elements are not used, so a list has its lengths"
    LIKE_INPUT = "it is such a list, and always as long as an input of the loop"
    READ = "it is the value of a variable that the loop does not write, which is read once"
    UNUSED = "no gradient depends on it, as on a counter, so an input of the loop stands in"


class Residual(NamedTuple):
    storage: Storage
    type: TensorType
    # For the last three kinds of storage, the position of that input.
    source: int = -1


def residuals_of(op: While) -> list[Residual]:
    """One for each loop variable that changes, then for each value that an iteration saves."""
    body, saving = op.body, op.body.derived(ForwardWithResiduals)
    moving = [x for x, fixed in zip(body.parameters, op.invariant, strict=True) if not fixed]
    lists = [x for x in moving if x.type.dtype is dtypes.variant]
    unread = {x for start in lists for x in _unread_versions(body, start, is_saving=True) or ()}

    idle = {x for x in moving if x.type.dtype.is_plain} - _bearing_on_gradients(body)

    def residual(value: Value | None, type_: TensorType, read: int | None) -> Residual:
        if read is not None and op.invariant[read] and not _may_write(op, type_):
            return Residual(Storage.READ, type_, read)
        if value in idle:
            return Residual(Storage.UNUSED, type_, body.parameters.index(value))
        if value not in unread or type_.content is None:
            return Residual(Storage.EACH, type_)
        source = _as_long_as(body, value)
        if source is not None and _as_long_as(body, body.outputs[source]) == source:
            return Residual(Storage.LIKE_INPUT, type_, source)
        return Residual(Storage.LENGTH, type_)

    saved = enumerate(zip(saving.values, saving.types, strict=True))
    return [
        *(residual(value, value.type.forget_value(), None) for value in moving),
        *(residual(x, type_.forget_value(), saving.reads.get(k)) for k, (x, type_) in saved),
    ]


def last_values(op: While) -> Iterator[tuple[int, Value]]:
    """Values of the body that need no recomputing, since the next iteration starts with them."""
    body = op.body
    for position, (parameter, value) in enumerate(zip(body.parameters, body.outputs, strict=True)):
        while value.node.op.ir_role is Role.IDENTITY and len(value.node.inputs) == 1:
            value = value.node.inputs[0]
        node, type_ = value.node, value.type
        is_plain = node.inputs and len(node.outputs) == 1 and not node.op.functions
        is_recomputed = is_plain and node not in body.derived(saved_nodes)
        fits = type_.dtype in dtypes.INEXACT and parameter.type.shape.is_subtype_of(type_.shape)
        if is_recomputed and fits:
            yield position, value


def _bearing_on_gradients(graph: Graph) -> set[Value]:
    """The values that some backward pass may use, if only to recompute others."""
    found = {value for value in graph.parameters if is_differentiable(value.type)}
    for node in reversed(graph.nodes):
        is_recomputed = node not in graph.derived(saved_nodes) and found.intersection(node.outputs)
        if is_recomputed or any(is_differentiable(value.type) for value in node.outputs):
            found.update(node.inputs)
    return found


def _may_write(op: While, variable: TensorType) -> bool:
    """Two handles may be one variable, unless their types differ."""
    for node in (node for graph in op.functions for node in graph.all_nodes()):
        if node.op.effect is Effect.WRITES and not node.op.functions:
            if node.op.client_only:  # It may run any Python.
                return True
            for position in node.op.handle_positions:
                held = node.inputs[position].type.content or variable
                if held.dtype is variable.dtype and held.shape.is_compatible_with(variable.shape):
                    return True
    return False


def _unread_versions(graph: Graph, start: Value, is_saving: bool) -> set[Value] | None:
    """The lists that come of this one, or None if recomputing the graph would read any of them."""
    found = {start}
    for node in graph.nodes:
        if not (given := [i for i, value in enumerate(node.inputs) if value in found]):
            continue
        op, is_saved = node.op, is_saving and node in graph.derived(saved_nodes)
        if op.functions:
            if (results := _unread_results(node, given, is_saved)) is None:
                return None
            found.update(node.outputs[i] for i in results)
        elif op.ir_role is Role.IDENTITY or isinstance(op, AddN | ZerosLike):
            found.update(node.outputs)
        elif given != [0]:
            return None
        elif isinstance(op, _WRITES) or (is_saved and isinstance(op, TensorListPopBack)):
            found.add(node.outputs[0])
        elif not (isinstance(op, _MEASURES) or (is_saved and isinstance(op, TensorListGetItem))):
            return None
    return found


def _unread_results(node: Node, given: list[int], is_saving: bool) -> set[int] | None:
    first, results = 1 if isinstance(node.op, Branch) else 0, set()
    for function in node.op.functions:
        for position in given:
            versions = _unread_versions(function, function.parameters[position - first], is_saving)
            if versions is None:
                return None
            results |= {i for i, value in enumerate(function.outputs) if value in versions}
    if isinstance(node.op, While):
        return set(given) if results <= set(given) else None
    return results


def _as_long_as(graph: Graph, value: Value) -> int | None:
    """The position of a parameter whose length this list is sure to have."""
    while (op := value.node.op).ir_role is not Role.PARAMETER:
        source: int | None = None
        if isinstance(op, While):
            source = _as_long_as(op.body, op.body.outputs[value.index])
            source = source if source == value.index else None
        elif op.functions:
            source, *others = {_as_long_as(x, x.outputs[value.index]) for x in op.functions}
            source = None if others or source is None else source + isinstance(op, Branch)
        elif op.ir_role is Role.IDENTITY or isinstance(op, AddN):
            source = value.index
        elif isinstance(op, TensorListSetItem) and not op.resize_if_index_out_of_bounds:
            source = 0
        if source is None:
            return None
        value = value.node.inputs[source]
    return graph.parameters.index(value)
