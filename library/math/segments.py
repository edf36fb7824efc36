"""Combining and counting by group."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int32, int64
from ..core.casts import cast
from ..core.tensors import get_static_value
from .reductions import reduce_all, reduce_max


@dispatchable
def segment_sum(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """The sum of each run of rows with the same id. The ids must be sorted."""
    return emit.SegmentSum(data, segment_ids, name=name)


@dispatchable
def segment_mean(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """The mean of each run of rows with the same id. The ids must be sorted."""
    return emit.SegmentMean(data, segment_ids, name=name)


@dispatchable
def segment_prod(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """The product of each run of rows with the same id. The ids must be sorted."""
    return emit.SegmentProd(data, segment_ids, name=name)


@dispatchable
def segment_max(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """The maximum of each run of rows with the same id. The ids must be sorted."""
    return emit.SegmentMax(data, segment_ids, name=name)


@dispatchable
def segment_min(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
    """The minimum of each run of rows with the same id. The ids must be sorted."""
    return emit.SegmentMin(data, segment_ids, name=name)


@dispatchable
def unsorted_segment_sum(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The sum of the rows with each id. Rows with a negative id are left out."""
    return emit.UnsortedSegmentSum(data, segment_ids, num_segments, name=name)


@dispatchable
def unsorted_segment_prod(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The product of the rows with each id. Rows with a negative id are left out."""
    return emit.UnsortedSegmentProd(data, segment_ids, num_segments, name=name)


@dispatchable
def unsorted_segment_max(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The maximum of the rows with each id, or the dtype's lowest value if there are none."""
    return emit.UnsortedSegmentMax(data, segment_ids, num_segments, name=name)


@dispatchable
def unsorted_segment_min(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The minimum of the rows with each id, or the dtype's highest value if there are none."""
    return emit.UnsortedSegmentMin(data, segment_ids, num_segments, name=name)


@dispatchable
def unsorted_segment_mean(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The mean of the rows with each id, or 0 if there are none."""
    total, sizes = _totals_and_sizes(data, segment_ids, num_segments, name)
    return total / sizes


@dispatchable
def unsorted_segment_sqrt_n(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """The sum of the rows with each id, divided by the square root of their number."""
    total, sizes = _totals_and_sizes(data, segment_ids, num_segments, name)
    return total / emit.Sqrt(sizes)


def _totals_and_sizes(data: Any, ids: Any, count: Any, name: str | None) -> tuple[Tensor, Tensor]:
    """Each segment's sum, and its size, at least 1, in a shape that broadcasts against it."""
    ids = convert_to_tensor(ids)
    total = emit.UnsortedSegmentSum(data, ids, count, name=name)
    sizes = emit.Maximum(emit.UnsortedSegmentSum(emit.OnesLike(ids), ids, count), 1)
    column = emit.ConcatV2([emit.Shape(sizes), emit.Fill([emit.Rank(total) - 1], 1)], 0)
    return total, cast(emit.Reshape(sizes, column), total.dtype)


@dispatchable
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    """How often each integer from 0 up occurs, or its total weight. `axis=-1` counts by row.

    Where `minlength` equals `maxlength`, the result's shape is static, so XLA can compute it.
    """
    if weights is not None and binary_output:
        raise ValueError("`weights` and `binary_output` cannot be used together.")
    if axis not in (None, 0, -1):
        raise ValueError(f"axis must be 0, -1 or None, not {axis}.")
    values = convert_to_tensor(arr)
    values = values if values.dtype is int64 else cast(values, int32)
    if axis != -1:
        values = emit.Reshape(values, [-1])
        weights = None if weights is None else emit.Reshape(weights, [-1])
    size = emit.Maximum(
        reduce_max(values) + 1, cast(0 if minlength is None else minlength, values.dtype)
    )
    if maxlength is not None:
        limit, least = get_static_value(maxlength), get_static_value(minlength)
        is_fixed = limit is not None and least is not None and limit <= least
        maxlength = cast(maxlength, values.dtype)
        size = maxlength if is_fixed else emit.Minimum(size, maxlength)
    weights = convert_to_tensor([], dtype) if weights is None else weights
    return emit.DenseBincount(values, size, weights, binary_output=binary_output, name=name)


@dispatchable
def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = int32,
    name: str | None = None,
) -> Tensor:
    """How often each label (the row) met each prediction (the column)."""
    labels, predictions = cast(labels, int64), cast(predictions, int64)
    labels = _without_extra_axis(labels, predictions)
    predictions = _without_extra_axis(predictions, labels)
    pairs = emit.Pack([labels, predictions], axis=1)
    size = reduce_max(pairs) + 1 if num_classes is None else cast(num_classes, int64)
    emit.several.Assert(
        reduce_all((pairs >= 0) & (pairs < size)),
        ["labels and predictions must be at least 0 and less than", size],
    )
    amounts = cast(emit.OnesLike(predictions) if weights is None else weights, dtype)
    predictions.shape.assert_is_compatible_with(amounts.shape)
    return emit.ScatterNd(pairs, amounts, [size, size], name=name)


def _without_extra_axis(x: Tensor, other: Tensor) -> Tensor:
    is_longer = other.shape.rank is not None and x.shape.rank == other.shape.rank + 1
    return emit.Squeeze(x, squeeze_dims=[-1]) if is_longer and x.shape[-1] in (1, None) else x
