"""Counting integers into a sparse tensor."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ..core.asserts import assert_equal
from ..ragged.tensor import RaggedTensor
from .entries import check_counting, sparse_weights
from .tensor import SparseTensor, components


def bincount(
    values: Any,
    weights: Any = None,
    axis: int | None = 0,
    minlength: int | None = None,
    maxlength: int | None = None,
    binary_output: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """How often each integer occurs, or its total weight. `axis=-1` counts by row.

    The values may be dense, sparse or ragged, and the weights must be laid out as they are.
    """
    check_counting(weights, axis, binary_output)
    if isinstance(values, SparseTensor):
        op, inputs = emit.several.SparseCountSparseOutput, components(values)
        flat, weights = values.values, sparse_weights(values, weights)
    elif isinstance(values, RaggedTensor):
        if axis == -1 and values.shape.rank not in (2, None):
            raise ValueError(f"Only a matrix can be counted by row, not the shape {values.shape}.")
        flat, weights = values.flat_values, _ragged_weights(values, weights)
        splits = values.with_row_splits_dtype("int64").row_splits
        op, inputs = emit.several.RaggedCountSparseOutput, [splits, flat]
    else:
        if isinstance(weights, SparseTensor | RaggedTensor):
            raise ValueError("The weights of dense values must be dense.")
        flat = convert_to_tensor(values)
        op, inputs = emit.several.DenseCountSparseOutput, [flat]
    weights = convert_to_tensor([], flat.dtype) if weights is None else weights
    if axis != -1:
        op, inputs = emit.several.DenseCountSparseOutput, [emit.Reshape(flat, [-1])]
        weights = emit.Reshape(weights, [-1])
    bounds = {"minlength": minlength, "maxlength": maxlength}
    return SparseTensor(*op(*inputs, weights, binary_output=binary_output, name=name, **bounds))


def _ragged_weights(values: RaggedTensor, weights: Any) -> Tensor | None:
    if weights is None:
        return None
    if not isinstance(weights, RaggedTensor) or weights.ragged_rank != values.ragged_rank:
        raise ValueError("The weights of ragged values must be ragged in the same way.")
    for ours, theirs in zip(values.nested_row_splits, weights.nested_row_splits, strict=True):
        assert_equal(ours, theirs, "The weights must have the row splits of the values.")
    return weights.flat_values
