"""Ops that compute a value for each entry of a sparse tensor."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...graph.dtypes import NUMERIC, REALS, float16, float32, float64
from ...graph.errors import InvalidArgumentError
from ...graph.shapes import merge_dims
from ..core.base import Applied, Array, Builder, Gradients, GradValue, Namespace, Shape, register_op
from ..core.elementwise import conjugate, widen
from ..core.sparse_components import OnComponents, check_indices, sparse_shapes, sparse_sizes
from .matching import check_same_shape, numbered

_INPUT = {"sp_indices": "int64", "sp_values": "T", "sp_shape": "int64"}
PAIR = {
    f"{operand}_{part}": kind
    for operand in "ab"
    for part, kind in (("indices", "int64"), ("values", "T"), ("shape", "int64"))
}

_with_dense = register_op(inputs={**_INPUT, "dense": "T"}, outputs={"output": "T"}, T=NUMERIC)


class _WithDense(OnComponents):
    """Combines each value with the element in its place in a dense tensor, which is broadcast."""

    checked = ("sp_indices",)

    def shape(self, indices: Shape, values: Shape, dims: Shape, dense: Shape) -> Shape:
        return Shape([sparse_sizes(indices, values, dims)[0]])

    def picked(self, indices: Array, dims: Array, dense: Array) -> Array:
        extra = len(dims) - dense.ndim
        sizes = np.array(dense.shape, np.int64)
        if extra < 0 or ((sizes != dims[extra:]) & (sizes != 1)).any():
            raise InvalidArgumentError(f"cannot broadcast {list(dense.shape)} to {dims.tolist()}")
        check_indices(indices, dims)
        return dense[tuple((indices[:, extra:] * (sizes != 1)).T)]

    def returned(self, emit: Builder, node: Applied, terms: GradValue) -> GradValue:
        """For each element of the dense tensor, the sum of the terms of the entries that it met."""
        indices, values, dims, dense = node.inputs
        numbers = emit.Reshape(emit.Range(0, emit.Size(dense), 1), emit.Shape(dense))
        origins = emit.SparseDenseCwiseMul(indices, emit.Fill(emit.Shape(values), 1), dims, numbers)
        totals = emit.UnsortedSegmentSum(terms, origins, emit.Size(dense))
        return emit.Reshape(totals, emit.Shape(dense))


@_with_dense
class SparseDenseCwiseAdd(_WithDense):
    """Each value of a sparse tensor plus the dense one's there, which is broadcast."""

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array, b: Array) -> Array:
        return values + self.picked(indices, dims, b)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [None, upstream, None, self.returned(emit, node, upstream)]


@_with_dense
class SparseDenseCwiseMul(_WithDense):
    """Each value of a sparse tensor times the dense one's there, which is broadcast."""

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array, b: Array) -> Array:
        return values * self.picked(indices, dims, b)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices, values, dims, dense = node.inputs
        of_values = emit.SparseDenseCwiseMul(indices, upstream, dims, conjugate(emit, dense))
        of_dense = self.returned(emit, node, upstream * conjugate(emit, values))
        return [None, of_values, None, of_dense]


@_with_dense
class SparseDenseCwiseDiv(_WithDense):
    """Each value of a sparse tensor over the dense one's there. No divisor may be zero."""

    checked = ("sp_indices", "dense")  # type: ignore[assignment]

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array, b: Array) -> Array:
        divisors = self.picked(indices, dims, b)
        if not divisors.all():
            raise InvalidArgumentError("cannot divide a value of a sparse tensor by zero")
        if self.T.is_integer:  # Rounds towards zero.
            return (values - np.fmod(values, divisors)) // divisors
        return values / divisors

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices, _, dims, dense = node.inputs
        of_values = emit.SparseDenseCwiseDiv(indices, upstream, dims, conjugate(emit, dense))
        of_dense = self.returned(emit, node, -of_values * conjugate(emit, node.outputs[0]))
        return [None, of_values, None, of_dense]


class _Choosing(OnComponents):
    choose: ClassVar[np.ufunc]
    checked = ("a_shape", "b_shape")

    def shape(self, *parts: Shape) -> list[Shape]:
        ranks = sparse_sizes(*parts[:3])[1], sparse_sizes(*parts[3:])[1]
        return sparse_shapes(None, merge_dims(*ranks, "the ranks"))[:2]

    def kernel(self, xp: Namespace, *parts: Array) -> list[Array]:
        a_indices, a_values, a_dims, b_indices, b_values, b_dims = parts
        check_same_shape(a_dims, b_dims)
        indices, (of_a, of_b) = numbered(a_indices, b_indices)
        a, b = np.zeros((2, len(indices)), a_values.dtype)
        a[of_a], b[of_b] = a_values, b_values
        return [indices, self.choose(a, b)]


def _choice(types: Any) -> Any:
    outputs = {"output_indices": "int64", "output_values": "T"}
    return register_op(inputs=PAIR, outputs=outputs, T=types)


@_choice(REALS)
class SparseSparseMaximum(_Choosing):
    """The larger of two sparse tensors, wherever either has an entry."""

    choose = np.maximum


@_choice(REALS)
class SparseSparseMinimum(_Choosing):
    """The smaller of two sparse tensors, wherever either has an entry."""

    choose = np.minimum


@register_op(inputs=_INPUT, outputs={"output": "T"}, T=(float16, float32, float64))
class SparseSoftmax(OnComponents):
    """The softmax along the last axis, in which only the stored values take part."""

    def shape(self, indices: Shape, values: Shape, dims: Shape) -> Shape:
        count, rank = sparse_sizes(indices, values, dims)
        Shape.unknown(rank).with_rank_at_least(2)
        return Shape([count])

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array) -> Array:
        distinct, (rows,) = numbered(indices[:, :-1])
        logits = widen(values)
        largest = np.full(len(distinct), -np.inf, logits.dtype)
        np.maximum.at(largest, rows, logits)
        powers = np.exp(logits - largest[rows])
        return powers / np.bincount(rows, powers)[rows]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (indices, _, dims), (shares,) = node.inputs, node.outputs
        weighted = upstream * shares
        totals = emit.SparseReduceSum(indices, weighted, dims, [-1], keep_dims=True)
        return [None, weighted - emit.SparseDenseCwiseMul(indices, shares, dims, totals)]
