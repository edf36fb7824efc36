"""Picking parts of ragged tensors by index, mask or label."""

from __future__ import annotations

import operator
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..array import indexing
from ..core.casts import cast
from ..math.sorting import argsort
from .broadcasting import elementwise
from .indexing import take_rows
from .pairing import labelled_rows, require_same_nrows, shared_axes
from .partition import RowPartition, index_dtype
from .rows import as_tensor_or_ragged, flat_values_of, splits_dtype
from .sizes import known_rank, positive_axis, require, splits_of
from .tensor import RaggedTensor

_EITHER = {"params": RaggedTensor}, {"indices": RaggedTensor}


@overrides(indexing.gather, *_EITHER)
def _gather(
    params: Any, indices: Any, validate_indices: Any = None, axis: Any = None, batch_dims: int = 0
) -> Any:
    params, indices = as_tensor_or_ragged(params), as_tensor_or_ragged(indices)
    if batch_dims and batch_dims != indices.shape.rank:
        batch_dims = positive_axis(batch_dims, indices.shape.rank)
    axis = positive_axis(batch_dims if axis is None else axis, params.shape.rank)
    if axis < batch_dims:
        raise ValueError(f"axis {axis} must not be less than batch_dims {batch_dims}.")
    params.shape[:batch_dims].assert_is_compatible_with(indices.shape[:batch_dims])
    return _gathered(params, indices, axis, batch_dims)


def _gathered(params: Any, indices: Any, axis: int, batch_dims: int) -> Any:
    if not (isinstance(params, RaggedTensor) or isinstance(indices, RaggedTensor)):
        return emit.GatherV2(params, indices, axis, batch_dims=batch_dims)
    dtype = splits_dtype(params, indices)
    if axis == 0 and isinstance(indices, RaggedTensor):
        return indices.with_flat_values(take_rows(params, indices.flat_values))
    if axis == 0:
        return take_rows(params, indices)
    if batch_dims > 1:
        partitions, (params, indices) = shared_axes(1, [params, indices])
        inner = _gathered(params, indices, axis - 1, batch_dims - 1)
        return RaggedTensor._nested(inner, *partitions)
    params = RaggedTensor._deepened(params, 1, dtype)
    if batch_dims:
        require_same_nrows([params, indices])
    if axis > 1:
        indices = take_rows(indices, params.value_rowids()) if batch_dims else indices
        return params.with_values(_gathered(params.values, indices, axis - 1, batch_dims))
    column = [-1] + [1] * (known_rank(indices.shape, "the indices") - batch_dims)
    starts, lengths = (emit.Reshape(x, column) for x in (params.row_starts(), params.row_lengths()))
    return _gathered(params.values, _places(starts, lengths, indices), 0, 0)


def _places(starts: Tensor, lengths: Tensor, indices: Any) -> Any:
    """Where these entries of some rows are among the values. None may lie beyond its own row."""
    if not indices.dtype.is_integer:
        raise TypeError(f"Indices must be integers, not {indices.dtype.name}.")
    wide, starts, lengths = (cast(x, dtypes.int64) for x in (indices, starts, lengths))
    require(
        flat_values_of((wide >= 0) & (wide < lengths)),
        *("The indices", flat_values_of(indices), "are out of range for rows of lengths", lengths),
    )
    return wide + starts


@overrides(indexing.gather_nd, *_EITHER)
def _gather_nd(
    params: Any,
    indices: Any,
    batch_dims: int = 0,
    name: str | None = None,
    bad_indices_policy: str = "",
) -> Any:
    if batch_dims or bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise ValueError(
            "With ragged tensors, gather_nd takes no batch_dims or bad_indices_policy."
        )
    params, indices = as_tensor_or_ragged(params), as_tensor_or_ragged(indices)
    if isinstance(indices, RaggedTensor):
        if indices.flat_values.shape.rank == 1:
            raise ValueError("The last axis of the indices may not be ragged.")
        return indices.with_flat_values(indexing.gather_nd(params, indices.flat_values))
    rank = known_rank(indices.shape.with_rank_at_least(1), "the indices")
    if (width := indices.shape[-1]) is None:
        raise ValueError("With ragged tensors, the last size of the indices must be known.")
    params.shape.with_rank_at_least(width)
    dtype = splits_dtype(params)
    if width == 0:
        params, rows = params[None], emit.Fill(emit.Shape(indices)[:-1], 0)
    else:
        rows = indices[..., 0]
    for axis in range(1, width):
        if not isinstance(params, RaggedTensor):
            rest_of = [rows[..., None], cast(indices[..., axis:], rows.dtype)]
            return emit.GatherNd(params, emit.ConcatV2(rest_of, -1))
        bounds = (emit.GatherV2(x, rows, 0) for x in (params.row_starts(), params.row_lengths()))
        params, rows = params.values, _places(*bounds, indices[..., axis])  # type: ignore[call-arg]
    if isinstance(params, RaggedTensor):
        rows = RaggedTensor._deepened(rows, rank - 2, dtype)
    return _gathered(params, rows, 0, 0)


@overrides(indexing.where, {"condition": RaggedTensor}, {"x": RaggedTensor}, {"y": RaggedTensor})
def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if (x is None) != (y is None):
        raise ValueError("where needs both x and y, or neither.")
    if x is not None:
        return elementwise(emit.SelectV2, as_tensor_or_ragged(condition), x, y)
    entries = condition.to_sparse()
    return emit.GatherNd(entries.indices, emit.Where(entries.values))


def boolean_mask(data: Any, mask: Any, name: str | None = None) -> Any:
    """The entries for which the mask is true. Unlike `fg.boolean_mask`, it keeps every axis."""
    data, mask = as_tensor_or_ragged(data), as_tensor_or_ragged(mask, dtypes.bool)
    if mask.dtype is not dtypes.bool:
        raise TypeError(f"A mask must hold bools, not {mask.dtype.name}.")
    if not (rank := known_rank(mask.shape, "the mask")):
        raise ValueError("A mask cannot be a scalar.")
    partitions, (marks, rows) = shared_axes(rank - 1, [mask, data])
    values = take_rows(rows, emit.Where(marks)[:, 0])
    if not partitions:
        return values
    *outer, last = (partition.row_splits() for partition in partitions)
    kept = emit.GatherV2(splits_of(cast(marks, last.dtype)), last, 0)
    return RaggedTensor._nested(values, *map(RowPartition, [*outer, kept]))


def stack_dynamic_partitions(
    data: Any, partitions: Any, num_partitions: Any, name: str | None = None
) -> RaggedTensor:
    """A row for each partition, with the slices of `data` that are labelled with its number."""
    is_ragged = isinstance(data, RaggedTensor)
    rows, labels = labelled_rows(data, partitions)
    index_dtype(labels.dtype)
    dtype = splits_dtype(data) if is_ragged else labels.dtype
    labels, count = cast(labels, dtype), cast(convert_to_tensor(num_partitions), dtype)
    claim = "partitions must be at least 0 and less than", count, "but are", labels
    require((labels >= 0) & (labels < count), *claim)
    lengths = emit.UnsortedSegmentSum(emit.OnesLike(labels), labels, count)
    values = take_rows(rows, argsort(labels, stable=True))
    return RaggedTensor(values, RowPartition(splits_of(lengths)), internal=True)


@overrides(indexing.dynamic_partition, {"data": RaggedTensor}, {"partitions": RaggedTensor})
def _dynamic_partition(data: Any, partitions: Any, num_partitions: int) -> list[Any]:
    stacked = stack_dynamic_partitions(data, partitions, operator.index(num_partitions))
    return [stacked[index] for index in range(num_partitions)]
