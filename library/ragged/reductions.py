"""Reductions, running sums and counts of ragged tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.cond_while import while_loop
from ..array.creation import ones_like
from ..array.shaping import expand_dims
from ..core.casts import cast
from ..core.tensors import get_static_value
from ..math import elementwise, reductions, segments
from ..nn.activations import softmax
from .pairing import labelled_rows, shared_axes
from .partition import RowPartition
from .rows import count_rows, flat_values_of, partitions_of
from .sizes import Size, arange, known_rank, positive_axis, splits_of
from .tensor import RaggedTensor

# Such as `reduce_sum`, and such as `unsorted_segment_sum`.
Reduce = Callable[..., Any]
Combine = Callable[[Any, Any, Any], Any]


def combine_rows(combine: Combine, data: Any, ids: Tensor, count: Size) -> Any:
    """Combine the rows that have the same id. Each result is as long as the longest of them."""
    if not isinstance(data, RaggedTensor):
        return combine(data, ids, count)
    longest = emit.Maximum(emit.UnsortedSegmentMax(data.row_lengths(), ids, count), 0)
    partition = RowPartition(splits_of(longest))
    own = emit.GatherV2(ids, data.value_rowids(), 0)
    starts = emit.GatherV2(partition.row_splits(), emit.Maximum(own, 0), 0)
    places = emit.SelectV2(own < 0, -1, starts + data._row_partition.offsets_in_rows())
    return data._nested(combine_rows(combine, data.values, places, partition.nvals()), partition)


def _reduce_axis(reduce: Reduce, combine: Combine, x: Any, axis: int, keepdims: bool) -> Any:
    if not isinstance(x, RaggedTensor):
        return reduce(x, axis, keepdims)
    if axis > 1:
        return x.with_values(_reduce_axis(reduce, combine, x.values, axis - 1, keepdims))
    if axis:
        ids, count = x.value_rowids(), count_rows(x)
    else:
        ids, count = x._row_partition.offsets_in_rows(), x.bounding_shape(1)
    result = combine_rows(combine, x.values, ids, count)
    return expand_dims(result, axis) if keepdims else result


def _axes(axis: Any, rank: int | None) -> list[int]:
    if (known := get_static_value(axis)) is None:
        raise ValueError("The axes of a ragged reduction must be known while tracing.")
    listed = known if isinstance(known, list | tuple) else np.ravel(known).tolist()
    return sorted({positive_axis(each, rank) for each in listed})


def reduce_ragged(
    reduce: Reduce,
    combine: Combine,
    input_tensor: Any,
    axis: Any = None,
    keepdims: bool = False,
) -> Any:
    """A reduction, given its dense form and its form for segments."""
    x = input_tensor
    if axis is None:
        total = reduce(x.flat_values, None, False)
        return emit.Reshape(total, [1] * known_rank(x.shape, "the input")) if keepdims else total
    for each in reversed(_axes(axis, x.shape.rank)):
        x = _reduce_axis(reduce, combine, x, each, keepdims)
    return x


def _by_truth(combine: Combine) -> Combine:
    return lambda data, ids, count: combine(cast(data, dtypes.int32), ids, count) > 0


for _reduce, _combine in [
    (reductions.reduce_sum, segments.unsorted_segment_sum),
    (reductions.reduce_prod, segments.unsorted_segment_prod),
    (reductions.reduce_min, segments.unsorted_segment_min),
    (reductions.reduce_max, segments.unsorted_segment_max),
    (reductions.reduce_all, _by_truth(segments.unsorted_segment_min)),
    (reductions.reduce_any, _by_truth(segments.unsorted_segment_max)),
]:
    overrides(_reduce, {"input_tensor": RaggedTensor})(
        functools.partial(reduce_ragged, _reduce, _combine)
    )


def _averaged(total_of: Callable[[Any], Any], x: Any, by_root: bool = False) -> Any:
    """A sum divided by its number of terms. The mean of integers is a float."""
    total, counts = total_of(x), total_of(ones_like(x, dtypes.int64))
    values = flat_values_of(total)
    values = values / 1 if values.dtype.is_integer else values
    divisor = cast(flat_values_of(counts), values.dtype)
    values /= emit.Sqrt(divisor) if by_root else divisor
    return RaggedTensor._nested(values, *partitions_of(total))


@overrides(reductions.reduce_mean, {"input_tensor": RaggedTensor})
def _reduce_mean(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return _averaged(lambda x: reductions.reduce_sum(x, axis, keepdims), input_tensor)


@overrides(reductions.reduce_variance, {"input_tensor": RaggedTensor})
def _reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
    if input_tensor.dtype.is_complex:
        raise ValueError("The variance of a ragged tensor needs real numbers.")
    # A mean along an outer axis cannot be broadcast back. The wide dtype absorbs the cancellation.
    x = cast(input_tensor, dtypes.float64)
    mean, of_squares = (_reduce_mean(each, axis, keepdims) for each in (x, x * x))
    dtype = (input_tensor.flat_values[:0] / 1).dtype
    return cast(elementwise.maximum(of_squares - mean * mean, 0), dtype)


@overrides(reductions.reduce_std, {"input_tensor": RaggedTensor})
def _reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return elementwise.sqrt(_reduce_variance(input_tensor, axis, keepdims))


def _segmented(combine: Combine, data: Any, segment_ids: Any, num_segments: Any) -> Any:
    return combine_rows(combine, *labelled_rows(data, segment_ids), num_segments)


def _segment_average(by_root: bool, data: Any, segment_ids: Any, num_segments: Any) -> Any:
    def total_of(x: Any) -> Any:
        return _segmented(segments.unsorted_segment_sum, x, segment_ids, num_segments)

    return _averaged(total_of, data, by_root)


_SEGMENTED = {"data": RaggedTensor}, {"segment_ids": RaggedTensor}
for _api in (
    segments.unsorted_segment_sum,
    segments.unsorted_segment_prod,
    segments.unsorted_segment_min,
    segments.unsorted_segment_max,
):
    overrides(_api, *_SEGMENTED)(functools.partial(_segmented, _api))
overrides(segments.unsorted_segment_mean, *_SEGMENTED)(functools.partial(_segment_average, False))
overrides(segments.unsorted_segment_sqrt_n, *_SEGMENTED)(functools.partial(_segment_average, True))


@overrides(softmax, {"logits": RaggedTensor})
def _softmax(logits: Any, axis: Any = None) -> Any:
    axis = -1 if axis is None else axis
    largest = reductions.reduce_max(logits, axis, keepdims=True)
    powers = elementwise.exp(logits - largest)
    return powers / reductions.reduce_sum(powers, axis, keepdims=True)


@overrides(reductions.cumsum, {"x": RaggedTensor})
def _cumsum(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Any:
    axis, depth = positive_axis(axis, x.shape.rank), x.ragged_rank
    if axis > depth:
        sums = reductions.cumsum(x.flat_values, axis - depth, exclusive, reverse)
    elif axis == depth:
        sums = _sums_in_rows(partitions_of(x)[-1], x.flat_values, exclusive, reverse)
    else:
        padded = reductions.cumsum(x.to_tensor(), axis, exclusive, reverse)
        sums = RaggedTensor.from_tensor(padded, x.nested_row_lengths()).flat_values
    return x.with_flat_values(sums)


def _sums_in_rows(partition: RowPartition, x: Tensor, exclusive: bool, reverse: bool) -> Tensor:
    """A scan that doubles its reach. Differences of one long sum would let rows spoil others."""
    places = arange(count_rows(x, partition.dtype), partition.dtype)
    ends = partition.row_limits() - 1 if reverse else partition.row_starts()
    room = abs(places - emit.GatherV2(ends, partition.value_rowids(), 0))
    column = emit.OneHot(0, emit.Rank(x), -1, 1)

    def earlier(sums: Tensor, reach: Any) -> Tensor:
        sources = places + emit.Minimum(reach, room) * (1 if reverse else -1)
        return emit.SelectV2(
            emit.Reshape(room >= reach, column), emit.GatherV2(sums, sources, 0), 0
        )

    longest = emit.Max(room, 0)
    _, sums = while_loop(
        lambda reach, sums: reach <= longest,
        lambda reach, sums: (
            reach * 2,
            emit.EnsureShape(sums + earlier(sums, reach), shape=x.shape),
        ),
        (convert_to_tensor(1, partition.dtype), x),
    )
    return earlier(sums, 1) if exclusive else sums


def flat_weights(values: RaggedTensor, weights: Any) -> Any:
    if weights is None:
        return None
    if not isinstance(weights, RaggedTensor):
        raise ValueError("The weights of ragged values must be ragged too.")
    return shared_axes(values.ragged_rank, [values, weights])[1][1]


@overrides(segments.bincount, {"arr": RaggedTensor})
def _bincount(
    arr: RaggedTensor,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    values, weights = arr.flat_values, flat_weights(arr, weights)
    options = weights, minlength, maxlength, dtype, name
    overall = segments.bincount(values, *options, None if axis == -1 else axis, binary_output)
    if axis != -1:
        return overall
    arr.shape.assert_has_rank(2)
    return emit.RaggedBincount(
        cast(arr.row_splits, dtypes.int64),
        cast(values, dtypes.int64),
        emit.Size(overall, out_type=dtypes.int64),
        convert_to_tensor([], dtype) if weights is None else weights,
        binary_output=binary_output,
    )
