"""Computes before a counted loop, for all iterations at once, products that need no earlier one.

The input projection of a recurrent network is such a product. One large product reads the weights
once, where a small one in each iteration reads them again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...graph.dtypes import float32, float64
from ...graph.ir import Graph, Node, Value
from ...graph.op import Effect, Role, has_numpy_kernel
from ...graph.passes.dce import ancestors
from ...ops.control.control_flow import While
from ...ops.core.namespace import Array, Namespace
from ...ops.linalg.matmul import BatchMatMulV2, MatMul
from ...ops.lists.items import TensorListGetItem, TensorListPopBack
from .trip_count import Counter

LowerNode = Callable[[Node, Sequence[Any]], Sequence[Any]]

_PRODUCTS = MatMul | BatchMatMulV2
MIN_TRIPS = 4
MAX_HOISTED_BYTES = 1 << 26
# Storing a result and reading it back pays if the weights are so many times as large.
_WEIGHTS_PER_RESULT = 4


def hoist_products(
    xp: Namespace,
    op: While,
    body: Graph,
    arguments: Sequence[Any],
    counters: Mapping[int, Counter],
    popped: Collection[int],
    trips: int,
    lower_unchecked: LowerNode,
) -> dict[Node, Array]:
    """For some nodes of the body, the stacked results of all `trips` iterations."""
    products, invariant = _independent_products(op, body, [*counters, *popped])
    if not (products and MIN_TRIPS <= trips <= MAX_HOISTED_BYTES):
        return {}
    chosen: list[Node] = []

    def iteration(turn: Array) -> list[Array]:
        values = dict(zip(body.parameters, arguments, strict=True))
        for position, counter in counters.items():
            values[body.parameters[position]] = counter.at(turn, arguments[position].dtype)
        for position in popped:
            start = arguments[position]
            values[body.parameters[position]] = replace(start, length=start.length - turn)
        for node in ancestors(body.nodes, set(products)):
            results = lower_unchecked(node, [values[value] for value in node.inputs])
            values.update(zip(node.outputs, results, strict=True))
        room = MAX_HOISTED_BYTES
        for node in products:
            stacked = [x for used in ancestors(body.nodes, {node}) for x in used.outputs]
            size = trips * max(_bytes_of(values[x]) for x in stacked if x not in invariant)
            weights = max(values[x].size for x in node.inputs if x in invariant)
            if 0 < _WEIGHTS_PER_RESULT * values[node.outputs[0]].size <= weights and size <= room:
                chosen.append(node)
                room -= size
        return [values[node.outputs[0]] for node in chosen]

    stacks = xp.jax.vmap(iteration)(xp.arange(trips, dtype=np.int32))
    return dict(zip(chosen, stacks, strict=True))


def _bytes_of(value: Any) -> int:
    return int(value.size * value.dtype.itemsize) if hasattr(value, "ndim") else 0


def _independent_products(
    op: While, body: Graph, steady: Collection[int]
) -> tuple[list[Node], set[Value]]:
    """The products that have one invariant operand, and all the invariant values.

    The other operand follows from the iteration's number, as the variables at `steady` do.
    """
    may_write = any(node.op.updates_resources for f in op.functions for node in f.nodes)
    invariant = {x for x, is_fixed in zip(body.parameters, op.invariant, strict=True) if is_fixed}
    independent = invariant | {body.parameters[position] for position in steady}
    products = []
    for node in body.nodes:
        is_read = node.op.ir_role is Role.LOAD and not may_write
        if not (independent.issuperset(node.inputs) and (is_read or _is_movable(node))):
            continue
        independent.update(node.outputs)
        has_weights = not invariant.isdisjoint(node.inputs)
        if invariant.issuperset(node.inputs):
            invariant.update(node.outputs)
        elif has_weights and isinstance(node.op, _PRODUCTS) and node.op.T in (float32, float64):
            products.append(node)
    return products, invariant


def _is_movable(node: Node) -> bool:
    op = node.op
    if isinstance(op, TensorListGetItem | TensorListPopBack):
        return op.element_dtype.is_plain
    is_simple = op.effect is Effect.PURE and has_numpy_kernel(op) and op.portable
    is_plain = all(dtype.is_plain for dtype in [*op.input_dtypes, *op.output_dtypes])
    return is_simple and is_plain and not (op.functions or op.is_collective)
