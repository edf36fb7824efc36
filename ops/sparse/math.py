"""Arithmetic and reductions on sparse tensors."""

from __future__ import annotations

import importlib
from typing import Any, ClassVar

import numpy as np

from ...graph.dtypes import INDICES, NUMERIC, REALS, DType, bfloat16, float32, int64
from ...graph.shapes import merge_dims, normalize_axis
from ..core.base import (
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.elementwise import conjugate, widen
from ..core.sparse_components import (
    SPARSE_OUTPUTS,
    OnComponents,
    blank,
    check_indices,
    filled,
    grouped,
    sparse_shapes,
    sparse_sizes,
)
from ..linalg.matmul import MatMul
from .elementwise import PAIR
from .matching import check_same_shape, sent_back, values_at

_INPUT = {"input_indices": "int64", "input_values": "T", "input_shape": "int64"}


@register_op(
    inputs={"a_indices": "Tindices", "a_values": "T", "a_shape": "int64", "b": "T"},
    outputs={"product": "T"},
    T=NUMERIC,
    Tindices=INDICES,
)
class SparseTensorDenseMatMul(OnComponents):
    """The product of a sparse and a dense matrix, either of which may be adjointed first."""

    Tindices: DType = int64
    adjoint_a: bool = False
    adjoint_b: bool = False

    hinted = ("a_shape",)
    checked = ("a_indices",)

    def shape(self, indices: Shape, values: Shape, dims: TensorType, b: Shape) -> Shape:
        sparse_sizes(indices, values, dims.shape.merge_with([2]))
        rows, inner = dims.as_shape().with_rank(2)[:: -1 if self.adjoint_a else 1]
        inner_b, columns = b.with_rank(2)[:: -1 if self.adjoint_b else 1]
        merge_dims(inner, inner_b, "the inner sizes")
        return Shape([rows, columns])

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array, b: Array) -> Array:
        check_indices(indices, dims)
        if self.adjoint_a:
            indices, values, dims = indices[:, ::-1], values.conj(), dims[::-1]
        b = b.T.conj() if self.adjoint_b else b
        coo_array = importlib.import_module("scipy.sparse").coo_array
        a = coo_array((widen(values), tuple(indices.T)), tuple(dims.tolist()))
        return (a @ widen(b)).astype(b.dtype, copy=False)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices, values, dims, b = node.inputs

        def adjoint(x: GradValue) -> GradValue:
            return conjugate(emit, emit.Transpose(x, [1, 0])) if self.adjoint_b else x

        rows, inner = indices[:, int(self.adjoint_a)], indices[:, int(not self.adjoint_a)]
        terms = emit.GatherV2(upstream, rows, 0) * conjugate(
            emit, emit.GatherV2(adjoint(b), inner, 0)
        )
        of_values = conjugate(emit, emit.Sum(terms, 1)) if self.adjoint_a else emit.Sum(terms, 1)
        of_b = emit.SparseTensorDenseMatMul(
            indices, values, dims, upstream, adjoint_a=not self.adjoint_a
        )
        return [None, of_values, None, adjoint(of_b)]


@register_op(
    inputs={"a": "Ta", "b": "Tb"},
    outputs={"product": "float32"},
    Ta=(float32, bfloat16),
    Tb=(float32, bfloat16),
)
class SparseMatMul(Op):
    """MatMul in float32, with hints that the dense operands have many zeros."""

    transpose_a: bool = False
    transpose_b: bool = False
    a_is_sparse: bool = False
    b_is_sparse: bool = False
    Ta: DType = float32
    Tb: DType = float32

    shape = MatMul.shape

    def kernel(self, xp: Namespace, a: Array, b: Array) -> Array:
        return MatMul.kernel(self, xp, widen(a), widen(b))  # type: ignore[arg-type]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        a, b = node.inputs
        flip_a, flip_b = self.transpose_a, self.transpose_b
        of_a = emit.SparseMatMul(upstream, b, transpose_b=not flip_b)
        of_b = emit.SparseMatMul(a, upstream, transpose_a=not flip_a)
        return [
            emit.Cast(emit.Transpose(x, [1, 0]) if flip else x, DstT=dtype)
            for x, flip, dtype in ((of_a, flip_a, self.Ta), (of_b, flip_b, self.Tb))
        ]


@register_op(
    inputs={"a_indices": "Tindices", "a_values": "T", "a_shape": "Tindices", "b": "T"},
    outputs={"output": "T"},
    T=NUMERIC,
    Tindices=INDICES,
)
class SparseTensorDenseAdd(OnComponents):
    """The sum of a sparse and a dense tensor of the same shape."""

    hinted = ("a_shape",)
    checked = ("a_indices",)

    def shape(self, indices: Shape, values: Shape, dims: TensorType, b: Shape) -> Shape:
        sparse_sizes(indices, values, dims.shape)
        return dims.as_shape().merge_with(b).with_rank_at_least(1)

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array, b: Array) -> Array:
        check_indices(indices, dims)
        return xp.scatter(b, tuple(indices.T), values, "add")

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [None, emit.GatherNd(upstream, node.inputs[0]), None, upstream]


@register_op(
    inputs={**PAIR, "thresh": "Treal"},
    outputs={"sum_indices": "int64", "sum_values": "T", "sum_shape": "int64"},
    T=NUMERIC,
    Treal=REALS,
)
class SparseAdd(OnComponents):
    """The sum of two sparse tensors. Where both have an entry, a sum below `thresh` is dropped."""

    def shape(self, *parts: Shape) -> list[Shape]:
        parts[6].with_rank(0)
        ranks = sparse_sizes(*parts[:3])[1], sparse_sizes(*parts[3:6])[1]
        return sparse_shapes(None, merge_dims(*ranks, "the ranks"))

    def kernel(self, xp: Namespace, *parts: Array) -> list[Array]:
        a_indices, a_values, dims, b_indices, b_values, b_dims, threshold = parts
        check_same_shape(dims, b_dims)
        both = np.concatenate([a_indices, b_indices])
        indices, sums = grouped(both, np.concatenate([a_values, b_values]), np.add)
        _, terms = grouped(both, np.ones(len(both), int), np.add)
        is_kept = (terms == 1) | (abs(sums) >= threshold)
        return [indices[is_kept], sums[is_kept], dims]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        a_indices, b_indices = node.inputs[0], node.inputs[3]
        of_a, of_b = emit.SparseAddGrad(upstream[1], a_indices, b_indices, node.outputs[0])
        return [None, of_a, None, None, of_b]


@register_op(
    inputs={
        "backprop_val_grad": "T",
        **dict.fromkeys(("a_indices", "b_indices", "sum_indices"), "int64"),
    },
    outputs={"a_val_grad": "T", "b_val_grad": "T"},
    T=NUMERIC,
)
class SparseAddGrad(OnComponents):
    """The gradients of SparseAdd for the values of each operand."""

    def shape(self, upstream: Shape, a: Shape, b: Shape, total: Shape) -> list[Shape]:
        sparse_sizes(total, upstream, a.with_rank(2)[1:].merge_with(b.with_rank(2)[1:]))
        return [a.with_rank(2)[:1], b.with_rank(2)[:1]]

    def kernel(self, xp: Namespace, upstream: Array, a: Array, b: Array, total: Array) -> Any:
        return [values_at(indices, total, upstream) for indices in (a, b)]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return sent_back(emit, self, node, upstream)


class _Reducing(OnComponents):
    keep_dims: bool = False

    combine: ClassVar[np.ufunc]
    hinted = ("input_shape", "reduction_axes")
    checked = ("input_indices",)

    def shape(self, indices: Shape, values: Shape, dims: TensorType, axes: TensorType) -> Any:
        _, rank = sparse_sizes(indices, values, dims.shape)
        axes.shape.with_rank_at_most(1)
        result = Shape.unknown(rank) if self.keep_dims else UNKNOWN
        if rank is not None and axes.value is not None:
            reduced = {normalize_axis(axis, rank) for axis in axes.value.ravel().tolist()}
            sizes = enumerate(dims.as_shape().with_rank(rank))
            if self.keep_dims:
                result = Shape(1 if axis in reduced else size for axis, size in sizes)
            else:
                result = Shape(size for axis, size in sizes if axis not in reduced)
        return result if self.returns_bare else sparse_shapes(None, result.rank)

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array, axes: Array) -> Any:
        check_indices(indices, dims)
        is_kept = np.ones(len(dims), bool)
        is_kept[[normalize_axis(axis, len(dims)) for axis in axes.ravel().tolist()]] = False
        if self.keep_dims:
            indices, dims = indices * is_kept, np.where(is_kept, dims, 1)
        else:
            indices, dims = indices[:, is_kept], dims[is_kept]
        indices, values = grouped(indices, values, self.combine)
        if not self.returns_bare:
            return [indices, values, dims]
        dense = filled([1, *dims.tolist()], blank(values.dtype))
        dense[np.zeros(len(indices), int), *indices.T] = values
        return dense[0]


def _reduction(types: Any, is_sparse: bool = False) -> Any:
    inputs = {**_INPUT, "reduction_axes": "int32"}
    return register_op(
        inputs=inputs, outputs=SPARSE_OUTPUTS if is_sparse else {"output": "T"}, T=types
    )


@_reduction(NUMERIC)
class SparseReduceSum(_Reducing):
    """The sums of a sparse tensor along some axes, as a dense one."""

    combine = np.add

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices, values, dims, axes = node.inputs
        kept = emit.SparseReduceSumSparse(indices, values, dims, axes, keep_dims=True)[2]
        return [None, emit.GatherNd(emit.Reshape(upstream, kept), emit.Minimum(indices, kept - 1))]


@_reduction(REALS)
class SparseReduceMax(_Reducing):
    """The largest entries of a sparse tensor along some axes, or 0 where it has none."""

    combine = np.maximum


@_reduction(NUMERIC, is_sparse=True)
class SparseReduceSumSparse(_Reducing):
    """SparseReduceSum, as a sparse tensor."""

    combine = np.add


@_reduction(REALS, is_sparse=True)
class SparseReduceMaxSparse(_Reducing):
    """SparseReduceMax, as a sparse tensor."""

    combine = np.maximum
