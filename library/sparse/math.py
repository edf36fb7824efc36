"""Arithmetic, products and reductions of sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...ops.core.elementwise import conjugate
from ..core.asserts import assert_equal
from .tensor import SparseTensor, components, require_sparse, shaped, with_known_sizes


def add(a: Any, b: Any, threshold: Any = 0) -> Any:
    """The sum, which is sparse if both are. Of two entries, a sum below `threshold` is dropped."""
    if not isinstance(a, SparseTensor):
        a, b = require_sparse(b), a
    if not isinstance(b, SparseTensor):
        return emit.SparseTensorDenseAdd(*components(a), b)
    least = convert_to_tensor(threshold, a.dtype.real_dtype)
    parts = emit.several.SparseAdd(*components(a), *components(b), least)
    return with_known_sizes(a.shape.merge_with(b.shape), *parts)


def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The larger of two sparse tensors of one shape, wherever either has an entry."""
    entries = emit.several.SparseSparseMaximum(*components(sp_a), *components(sp_b), name=name)
    return shaped(sp_a.shape, entries[0], entries[1], sp_a.dense_shape)


def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The smaller of two sparse tensors of one shape, wherever either has an entry."""
    entries = emit.several.SparseSparseMinimum(*components(sp_a), *components(sp_b), name=name)
    return shaped(sp_a.shape, entries[0], entries[1], sp_a.dense_shape)


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax along the last axis, in which only the stored values take part."""
    shares = emit.SparseSoftmax(*components(sp_input), name=name)
    return require_sparse(sp_input).with_values(shares)


def _reducer(public_name: str, op_name: str, doc: str) -> Callable[..., Any]:
    def reduce(
        sp_input: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        output_is_sparse: bool = False,
        name: str | None = None,
    ) -> Any:
        parts = components(sp_input)
        axes = emit.Range(0, emit.Size(sp_input.dense_shape), 1) if axis is None else axis
        op = getattr(emit, f"{op_name}Sparse" if output_is_sparse else op_name)
        result = op(*parts, axes, keep_dims=bool(keepdims), name=name)
        return SparseTensor(*result) if output_is_sparse else result

    reduce.__name__ = reduce.__qualname__ = public_name
    reduce.__doc__ = doc
    return reduce


reduce_sum = _reducer("reduce_sum", "SparseReduceSum", "The sums along some axes, or along all.")
reduce_max = _reducer(
    "reduce_max", "SparseReduceMax", "The largest stored values, or 0 where none is stored."
)


def sparse_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The dense product of two matrices, of which one, on either side, is sparse."""
    if isinstance(b, SparseTensor) and not isinstance(sp_a, SparseTensor):
        adjoint = sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a, name)
        return conjugate(emit, emit.Transpose(adjoint, [1, 0]))  # type: ignore[no-any-return]
    return emit.SparseTensorDenseMatMul(
        *components(sp_a), b, adjoint_a=adjoint_a, adjoint_b=adjoint_b, name=name
    )


def sampled_addmm(
    indices: Any,
    values: Any,
    dense_shape: Any,
    mat1: Any,
    mat2: Any,
    beta: Any = 1.0,
    alpha: Any = 1.0,
    output_type: Any = dtypes.float32,
) -> tuple[Tensor, Tensor, Tensor]:
    """The parts of `alpha * (mat1 @ mat2) + beta * sparse`, at the sparse matrix's indices only.

    All but `dense_shape` may have batch axes. Each index is a row and a column.
    """
    indices, sizes = convert_to_tensor(indices), convert_to_tensor(dense_shape, dtypes.int32)
    values, a, b = (convert_to_tensor(x, output_type) for x in (values, mat1, mat2))
    indices.shape[-1:].assert_is_compatible_with([2])
    batch = len(a.shape.with_rank_at_least(2)) - 2
    claim = "dense_shape must be that of the product."
    if not sizes.type.as_shape().is_compatible_with([a.shape[-2], b.shape[-1]]):
        raise ValueError(f"{claim} It is {sizes.type.as_shape()}, for {a.shape} and {b.shape}.")
    assert_equal(sizes, [emit.Shape(a)[-2], emit.Shape(b)[-1]], claim)
    rows = emit.GatherV2(a, indices[..., 0], batch, batch_dims=batch)
    columns = emit.GatherV2(b, indices[..., 1], batch + 1, batch_dims=batch)
    products = emit.Einsum([rows, columns], equation="...nk,...kn->...n")
    return indices, products * alpha + values * beta, sizes


def _by_segment(public_name: str, op_name: str, result: str) -> Callable[..., Tensor]:
    def combine(
        data: Any,
        indices: Any,
        segment_ids: Any,
        num_segments: Any = None,
        name: str | None = None,
        sparse_gradient: bool = False,
    ) -> Tensor:
        count = [] if num_segments is None else [num_segments]
        op: Callable[..., Tensor] = getattr(emit, f"{op_name}WithNumSegments" if count else op_name)
        return op(data, indices, segment_ids, *count, sparse_gradient=sparse_gradient, name=name)

    combine.__name__ = combine.__qualname__ = public_name
    combine.__doc__ = f"For each sorted segment id, {result}."
    return combine


segment_sum = _by_segment("segment_sum", "SparseSegmentSum", "the sum of the rows `indices` picks")
segment_mean = _by_segment("segment_mean", "SparseSegmentMean", "the mean of the rows picked")
segment_sqrt_n = _by_segment(
    "segment_sqrt_n", "SparseSegmentSqrtN", "the sum of the rows over the root of their number"
)
