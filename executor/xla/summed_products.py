"""Adds up the matrix products of many iterations as one product, as for a weight's gradient.

An iteration only stores its two operands. After a block of iterations, one product of the stored
rows gives their sum. So the count need not be known, and the memory does not depend on it.
"""

from __future__ import annotations

import collections
import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...graph.dtypes import float32, float64
from ...graph.ir import Graph, Node, Value
from ...ops.control.control_flow import While
from ...ops.core.namespace import Array, Namespace
from ...ops.linalg.matmul import MatMul
from ...ops.math.arithmetic import AddN

ROWS_PER_BLOCK = 256
MIN_BLOCK, MAX_BLOCK = 4, 32
# An iteration with fewer multiplications than this makes them sooner than it could store them.
MIN_MULTIPLICATIONS = 1 << 15


class _Operand(NamedTuple):
    """A matrix. It is stored as the product takes it, since XLA is slow with a transposed one."""

    value: Value
    is_flipped: bool
    summed_axis: int


def _operands_of(product: Node) -> tuple[_Operand, _Operand]:
    (a, b), attrs = product.inputs, product.op.attrs
    return _Operand(a, attrs["transpose_a"], 1), _Operand(b, attrs["transpose_b"], 0)


class SummedProducts:
    """The loop variables that only add up products. Lowering the body once shows if blocks pay."""

    def __init__(self, xp: Namespace, op: While, body: Graph, most_trips: int | None) -> None:
        self._xp = xp
        self._most_trips = most_trips
        # For each product, and each sum on its way there, the position of its loop variable.
        self._terms = _terms(op, body)
        self._products = [node for node in self._terms if isinstance(node.op, MatMul)]
        self._operands: dict[_Operand, Array] = {}
        self._is_decided = not self._products
        # How many iterations make a block, or 0 if each adds its own products.
        self.block = 0

    def lower(self, node: Node, inputs: Sequence[Any]) -> Sequence[Any] | None:
        """The results of a node that blocks change. A term that is left for later is None."""
        if node not in self._terms:
            return None
        if isinstance(node.op, MatMul):
            for operand, x in zip(_operands_of(node), inputs, strict=True):
                self._operands[operand] = x.T if operand.is_flipped else x
        if not self.block:
            return None
        present = [x for x in inputs if x is not None and isinstance(node.op, AddN)]
        return [functools.reduce(operator.add, present) if present else None]

    def decide(self) -> bool:
        """After the body has been lowered: whether it must be lowered again, for blocks."""
        if self._is_decided:
            return False
        self._is_decided = True
        shapes = {operand: x.shape for operand, x in self._operands.items()}
        summed = sum(shapes[a][0] * shapes[b][1] for a, b in map(_operands_of, self._products))
        terms = max(1, *(shape[operand.summed_axis] for operand, shape in shapes.items()))
        block = min(ROWS_PER_BLOCK // terms, MAX_BLOCK)
        if block and (trips := self._most_trips) is not None:
            block = trips and math.ceil(trips / math.ceil(trips / block))
        stored = sum(map(math.prod, shapes.values()))
        if block >= MIN_BLOCK and summed >= stored and summed * terms >= MIN_MULTIPLICATIONS:
            self.block = block
        return self.block > 0

    def blank_rows(self) -> list[Array]:
        """The iterations that a last block lacks add zeros."""
        return [
            self._xp.zeros(
                [n * self.block if i == axis else n for i, n in enumerate(x.shape)], x.dtype
            )
            for (_, _, axis), x in self._operands.items()
        ]

    def stored(self, rows: Sequence[Array], turn: Array) -> list[Array]:
        """The rows, with the operands of the iteration that was just lowered."""
        update = self._xp.lax.dynamic_update_slice_in_dim
        return [
            update(old, new, turn * new.shape[axis], axis, allow_negative_indices=False)
            for old, ((_, _, axis), new) in zip(rows, self._operands.items(), strict=True)
        ]

    def sums(self, rows: Sequence[Array]) -> Iterator[tuple[int, Array]]:
        """What a block adds, each with the position of its loop variable."""
        matrices = dict(zip(self._operands, rows, strict=True))
        for node in self._products:
            a, b = _operands_of(node)
            yield self._terms[node], matrices[a] @ matrices[b]


def _terms(op: While, body: Graph) -> dict[Node, int]:
    """Only AddN is followed, since any other addition must round just as it is written."""
    uses = collections.Counter([*body.outputs, *(x for node in body.nodes for x in node.inputs)])
    tested = {*op.cond.outputs, *(value for node in op.cond.nodes for value in node.inputs)}
    terms: dict[Node, int] = {}
    for position, (total, result) in enumerate(zip(body.parameters, body.outputs, strict=True)):
        if total.type.dtype not in (float32, float64) or op.cond.parameters[position] in tested:
            continue
        addends = [result]
        for value in addends:
            if uses[value] == 1 and isinstance(value.node.op, AddN):
                addends += value.node.inputs
        if uses[total] == 1 and total in addends:
            own = [x.node for x in addends if uses[x] == 1 and isinstance(x.node.op, AddN | MatMul)]
            terms |= dict.fromkeys(own, position)
    return terms
