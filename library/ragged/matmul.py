"""Products of matrices that differ in size from one to the next."""

from __future__ import annotations

from typing import Any

from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType
from ..linalg.matmul import matmul
from .pairing import require_same_nrows, shared_axes
from .partition import RowPartition
from .rows import as_tensor_or_ragged, count_rows, splits_dtype
from .sizes import known_rank, require, size_of, tensor_of
from .tensor import RaggedTensor


def _sizes(x: Any, is_transposed: bool, dtype: DType) -> tuple[Tensor, Tensor]:
    """The rows and columns of each matrix in a batch. A ragged one of no rows has -1 columns."""
    x = RaggedTensor._deepened(x, 1, dtype)
    if isinstance(x.values, RaggedTensor):
        widths, rowids = x.values.row_lengths(), x.value_rowids()
        columns = emit.Maximum(emit.UnsortedSegmentMax(widths, rowids, count_rows(x)), -1)
        claim = "The rows of a matrix must be equally long, but have the lengths"
        require(widths == emit.GatherV2(columns, rowids, 0), claim, widths)
    else:
        columns = emit.Fill([count_rows(x)], tensor_of(size_of(x.values, 1, dtype), dtype))
    return (columns, x.row_lengths()) if is_transposed else (x.row_lengths(), columns)


def _padded(x: Any, rows: Tensor, columns: Tensor, is_transposed: bool, dtype: DType) -> Tensor:
    sizes = [emit.Maximum(emit.Max(each, 0), 0) for each in (rows, columns)]
    shape = [-1, *(sizes[::-1] if is_transposed else sizes)]
    return RaggedTensor._deepened(x, 2, dtype).to_tensor(shape=shape)  # type: ignore[no-any-return]


@overrides(matmul, {"a": RaggedTensor}, {"b": RaggedTensor})
def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    *rest: Any,
    **options: Any,
) -> Any:
    def product(a: Any, b: Any) -> Any:
        return matmul(a, b, transpose_a, transpose_b, adjoint_a, adjoint_b, *rest, **options)

    a, b = as_tensor_or_ragged(a), as_tensor_or_ragged(b)
    rank, dtype = known_rank(a.shape or b.shape, "a matrix"), splits_dtype(a, b)
    if a.dtype is not b.dtype or b.shape.rank not in (None, rank):
        raise ValueError("The factors of a ragged product must have the same dtype and rank.")
    if rank > 3:
        partitions, within = shared_axes(1, [a, b])
        return RaggedTensor._nested(product(*within), *partitions)
    if rank == 2:
        for x in (a, b):
            _sizes(x[None], False, dtype)
        return product(*(x.to_tensor() if isinstance(x, RaggedTensor) else x for x in (a, b)))
    require_same_nrows([a, b])
    turns_a, turns_b = transpose_a or adjoint_a, transpose_b or adjoint_b
    (rows, of_a), (of_b, columns) = _sizes(a, turns_a, dtype), _sizes(b, turns_b, dtype)
    agree = (of_a == of_b) | (of_a < 0) | (of_b < 0)
    require(agree, "The inner sizes of the matrices differ:", of_a, "and", of_b)
    inner = emit.Maximum(of_a, of_b)
    padded = product(
        _padded(a, rows, inner, turns_a, dtype), _padded(b, inner, columns, turns_b, dtype)
    )
    result = RaggedTensor.from_tensor(padded, rows, row_splits_dtype=dtype)
    if isinstance(b, RaggedTensor) and (b.ragged_rank == 2 or turns_b):
        widths = emit.GatherV2(columns, result.value_rowids(), 0)
        values: Any = RaggedTensor.from_tensor(result.values, widths, row_splits_dtype=dtype)
    else:
        width = size_of(
            b.values if isinstance(b, RaggedTensor) else b, -2 if turns_b else -1, dtype
        )
        values = emit.Reshape(result.values, [count_rows(result.values, dtype), width])
    height = a.shape[-1 if turns_a else -2]
    return RaggedTensor._nested(values, RowPartition(result.row_splits, length=height))
