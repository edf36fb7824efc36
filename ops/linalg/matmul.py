"""Matrix products."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

from ...graph.dtypes import NUMERIC, REALS
from ...graph.errors import FailedPreconditionError
from ...graph.shapes import broadcast, merge_dims
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
    unbroadcast,
)
from ..core.batching import Batch, aligned, divided, joined, leading, moved, sizes_of
from ..core.elementwise import conjugate, widen


def adjoint(matrices: Array) -> Array:
    """The conjugate transpose of each matrix."""
    flipped = matrices.swapaxes(-1, -2)
    return flipped.conj() if flipped.dtype.kind == "c" else flipped


def _multiply(xp: Namespace, a: Array, b: Array) -> Array:
    if xp.compiled and a.shape[-1] == 1 and a.dtype.name in ("float32", "float64"):
        # An outer product fuses with its user. Its sums of one term start from 0, like any other.
        return a * b + 0
    # NumPy has BLAS only for 32 bits and more. XLA widens by itself where it needs to.
    return xp.matmul(a, b) if xp.compiled else xp.matmul(widen(a), widen(b))


@register_op(inputs={"a": "T", "b": "T"}, outputs={"product": "T"}, T=NUMERIC)
class MatMul(Op):
    """Product of two matrices, either of which may be transposed first."""

    transpose_a: bool = False
    transpose_b: bool = False
    # Hints about precision on accelerators; they never change a result on the CPU.
    grad_a: bool = False
    grad_b: bool = False

    def shape(self, a: Shape, b: Shape) -> Shape:
        a, b = a.with_rank(2), b.with_rank(2)
        rows, inner_a = reversed(a) if self.transpose_a else a
        inner_b, cols = reversed(b) if self.transpose_b else b
        merge_dims(inner_a, inner_b, "inner sizes")
        return Shape([rows, cols])

    def kernel(self, xp: Namespace, a: Array, b: Array) -> Array:
        return _multiply(xp, a.T if self.transpose_a else a, b.T if self.transpose_b else b)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        a, b = (conjugate(emit, operand) for operand in node.inputs)
        flip_a, flip_b = self.transpose_a, self.transpose_b

        def for_a() -> GradValue:
            if flip_a:
                return emit.MatMul(b, upstream, transpose_a=flip_b, transpose_b=True)
            return emit.MatMul(upstream, b, transpose_b=not flip_b)

        def for_b() -> GradValue:
            if flip_b:
                return emit.MatMul(upstream, a, transpose_a=True, transpose_b=flip_a)
            return emit.MatMul(a, upstream, transpose_a=not flip_a)

        return [for_a() if node.needs[0] else None, for_b() if node.needs[1] else None]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return _product_of_rows(emit, node, node.inputs, self.transpose_a, self.transpose_b)


@register_op(inputs={"x": "T", "y": "T"}, outputs={"output": "T"}, T=NUMERIC)
class BatchMatMulV2(Op):
    """Products of stacks of matrices, or of their adjoints. The leading axes broadcast."""

    adj_x: bool = False
    adj_y: bool = False
    # Hints, as for MatMul.
    grad_x: bool = False
    grad_y: bool = False

    def batch_shape(self, x: Shape, y: Shape) -> Shape:
        return broadcast(x, y)

    def shape(self, x: Shape, y: Shape) -> Shape:
        x, y = x.with_rank_at_least(2), y.with_rank_at_least(2)
        rows, inner_x = (x[-1], x[-2]) if self.adj_x else (x[-2], x[-1])
        inner_y, cols = (y[-1], y[-2]) if self.adj_y else (y[-2], y[-1])
        merge_dims(inner_x, inner_y, "inner sizes")
        return self.batch_shape(x[:-2], y[:-2]).concatenate([rows, cols])

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        return _multiply(xp, adjoint(x) if self.adj_x else x, adjoint(y) if self.adj_y else y)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, y = node.inputs
        product = emit.BatchMatMulV2

        def for_x() -> GradValue:
            if self.adj_x:
                return product(y, upstream, adj_x=self.adj_y, adj_y=True)
            return product(upstream, y, adj_y=not self.adj_y)

        def for_y() -> GradValue:
            if y.shape.rank == 2 and upstream.shape.rank and not (self.adj_x or self.adj_y):
                # Weights that the whole batch shares: one product, not one each and then a sum.
                if upstream.shape.rank == 2:
                    return product(x, upstream, adj_x=True)
                batch = string.ascii_uppercase[: upstream.shape.rank - 1]
                operands = [conjugate(emit, x), upstream]
                return emit.Einsum(operands, equation=f"{batch}i,{batch}j->ij")
            if self.adj_y:
                return unbroadcast(emit, product(upstream, x, adj_x=True, adj_y=self.adj_x), y)
            return unbroadcast(emit, product(x, upstream, adj_x=not self.adj_x), y)

        return [
            unbroadcast(emit, for_x(), x) if node.needs[0] else None,
            for_y() if node.needs[1] else None,
        ]

    def batch(self, emit: Builder, node: Batch) -> Any:
        x, y = node.inputs
        x, y = conjugate(emit, x) if self.adj_x else x, conjugate(emit, y) if self.adj_y else y
        return _product_of_rows(emit, node, (x, y), self.adj_x, self.adj_y)


@register_op(inputs={"x": "T", "y": "T"}, outputs={"output": "T"}, T=NUMERIC)
class BatchMatMul(BatchMatMulV2):
    """BatchMatMulV2 without broadcasting, which older graphs hold."""

    def batch_shape(self, x: Shape, y: Shape) -> Shape:
        return x.merge_with(y)


@register_op(inputs={"a": "T", "b": "T"}, outputs={"product": "T"}, T=REALS)
class Cross(Op):
    """The cross product of each pair of 3-vectors, which lie along the last axis."""

    batch = leading()

    def shape(self, a: Shape, b: Shape) -> Shape:
        vectors = a.merge_with(b).with_rank_at_least(1)
        if vectors[-1] not in (None, 3):
            raise FailedPreconditionError(f"the vectors must have 3 elements, not {vectors[-1]}")
        return vectors

    def kernel(self, xp: Namespace, a: Array, b: Array) -> Array:
        return xp.cross(widen(a), widen(b))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        a, b = node.inputs
        return [emit.Cross(b, upstream), emit.Cross(upstream, a)]


def _product_of_rows(
    emit: Builder, node: Batch, operands: Sequence[GradValue], flip_a: bool, flip_b: bool
) -> GradValue:
    """For batching: each row's product of two stacks of matrices, which may be transposed first."""
    a, b = operands

    def flipped(x: GradValue, flip: bool = True) -> GradValue:
        return moved(emit, x, -1, -2) if flip else x

    def by_one_matrix(stack: GradValue, matrix: GradValue, flip: bool) -> GradValue:
        outer = sizes_of(emit, stack)[:-1]
        product = emit.MatMul(joined(emit, stack, 0, len(outer)), matrix, transpose_b=flip)
        return divided(emit, product, outer)

    if a.shape[-2 if flip_a else -1] == b.shape[-1 if flip_b else -2] == 1:
        # An outer product, as in the gradient of one example. XLA fuses it with what uses it.
        return emit.Mul(*aligned(emit, [flipped(a, flip_a), flipped(b, flip_b)], node.varies))
    if not node.varies[1] and node.rank(1) == 2:
        return by_one_matrix(flipped(a, flip_a), b, flip_b)
    if not node.varies[0] and node.rank(0) == 2:
        return flipped(by_one_matrix(flipped(b, not flip_b), a, not flip_a))
    operands = [conjugate(emit, a) if flip_a else a, conjugate(emit, b) if flip_b else b]
    return emit.BatchMatMulV2(*aligned(emit, operands, node.varies), adj_x=flip_a, adj_y=flip_b)
