"""Joining, cutting and rearranging ragged tensors."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import overrides
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.shapes import Shape
from ..array import shaping
from ..core.casts import cast
from ..core.tensors import get_static_value, is_tensor
from .indexing import take_rows
from .pairing import require_same_nrows, shared_axes
from .partition import RowPartition
from .rows import as_tensor_or_ragged, count_rows, partitions_of, splits_dtype
from .sizes import arange, positive_axis, require, size_of, splits_of, tensor_of
from .tensor import RaggedTensor

_ALL = slice(None)
_INPUT = {"input": RaggedTensor}


def _has_ragged(values: Any) -> bool:
    return any(isinstance(x, RaggedTensor) for x in values)


def _listed(values: Any) -> tuple[list[Any], int | None]:
    """The values as tensors, and the rank that they must share."""
    values = values if isinstance(values, list | tuple) else [values]
    if not values:
        raise ValueError("There are no values to join.")
    hint = next((x.dtype for x in values if is_tensor(x)), None)
    values = [as_tensor_or_ragged(x, hint) for x in values]
    if len(ranks := {x.shape.rank for x in values} - {None}) > 1:
        raise ValueError(f"The values must have one rank, but have the ranks {sorted(ranks)}.")
    return values, next(iter(ranks), None)


def _end_to_end(values: Sequence[Any], dtype: DType) -> Any:
    if not _has_ragged(values):
        return shaping.concat(values, 0)
    values = [RaggedTensor._deepened(x, 1, dtype) for x in values]
    lengths = shaping.concat([x.row_lengths() for x in values], 0)
    inner = _end_to_end([x.values for x in values], dtype)
    return RaggedTensor._nested(inner, RowPartition(splits_of(lengths)))


def _joined(values: list[Any], axis: int, dtype: DType, is_stack: bool) -> Any:
    rank = values[0].shape.rank
    if not _has_ragged(values) and rank is not None and axis >= rank - 1 and (axis or not is_stack):
        return (shaping.stack if is_stack else shaping.concat)(values, axis)
    depth = max(len(partitions_of(x)) for x in values) or int(rank != 1)
    values = [RaggedTensor._deepened(x, depth, dtype) for x in values]
    if axis > 1:
        (partition,), inner = shared_axes(1, values)
        joined = _joined(inner, axis - 1, dtype, is_stack)
        return RaggedTensor._nested(joined, RowPartition(partition.row_splits()))
    rows, count = _end_to_end(values, dtype), len(values)
    if axis == 0:
        lengths = emit.Pack([tensor_of(count_rows(x), dtype) for x in values])
        return RaggedTensor._nested(rows, RowPartition(splits_of(lengths))) if is_stack else rows
    require_same_nrows(values)
    nrows = count_rows(values[0], dtype)
    by_turns = arange(nrows, dtype)[:, None] + arange(count, dtype) * nrows
    rows = take_rows(rows, emit.Reshape(by_turns, [-1]))
    if is_stack:
        return RaggedTensor._nested(rows, RowPartition(arange(nrows + 1, dtype) * count))
    return RaggedTensor._nested(rows.values, RowPartition(rows.row_splits[::count]))


@overrides(shaping.concat, {"values": Any})
def _concat(values: Any, axis: Any) -> Any:
    if not _has_ragged(values if isinstance(values, list | tuple) else [values]):
        return NotImplemented
    values, rank = _listed(values)
    axis, dtype = positive_axis(axis, rank), splits_dtype(*values)
    return _joined(values, axis, dtype, is_stack=False) if len(values) > 1 else values[0]


def stack(values: Any, axis: int = 0, name: str | None = None) -> Any:
    """Tensors of one rank, dense or ragged and of any sizes, joined along a new axis."""
    values, rank = _listed(values)
    axis = positive_axis(axis, None if rank is None else rank + 1)
    if rank == 0:
        return shaping.stack(values)
    # For vectors, TensorFlow's row splits are sums of int32 shapes.
    return _joined(
        values, axis, dtypes.int32 if rank == 1 else splits_dtype(*values), is_stack=True
    )


@overrides(shaping.stack, {"values": list[Any]})
def _stack(values: Any, axis: int = 0) -> Any:
    return stack(values, axis) if _has_ragged(values) else NotImplemented


@overrides(shaping.split, {"value": RaggedTensor})
def _split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None) -> list[Any]:
    axis, dtype = positive_axis(axis, value.shape.rank), splits_dtype(value)
    partitions = partitions_of(value)
    if axis > len(partitions):
        size = size_of(value.flat_values, axis - len(partitions), dtype)
    elif (size := partitions[axis - 1]._length if axis else count_rows(value, dtype)) is None:
        raise ValueError(f"Cannot split along axis {axis}, which is ragged.")
    if isinstance(count := num_or_size_splits, numbers.Integral):
        if count < 1:
            raise ValueError(f"Cannot split into {count} parts.")
        sizes = emit.Fill([count], tensor_of(size // count, dtype))
    else:
        sizes = convert_to_tensor(num_or_size_splits)
        if not sizes.dtype.is_integer or sizes.shape.rank not in (None, 1):
            raise TypeError("num_or_size_splits must be an int, or a vector of integers.")
        if (count := sizes.shape.merge_with(Shape([num]))[0]) is None:
            raise ValueError(f"Sizes of shape {sizes.shape} do not tell how many parts; pass num.")
    bounds = splits_of(cast(sizes, dtype))
    fits = (sizes >= 0) & (bounds[-1] == size) & (emit.Size(sizes) == count)
    require(fits, "Cannot split the size", size, "into", count, "parts of the sizes", sizes)
    return [value[(*[_ALL] * axis, slice(bounds[i], bounds[i + 1]))] for i in range(count)]


@overrides(shaping.tile, _INPUT)
def _tile(input: RaggedTensor, multiples: Any) -> Any:
    dtype = splits_dtype(input)
    counts = convert_to_tensor(multiples, dtype_hint=dtype)
    if not counts.dtype.is_integer:
        raise TypeError(f"multiples must be integers, not {counts.dtype.name}.")
    counts = cast(counts, dtype)
    counts.shape.assert_is_compatible_with([input.shape.rank])
    require(counts >= 0, "multiples must not be negative, but are", counts)
    rows = emit.Tile(arange(count_rows(input), dtype), counts[:1])
    return take_rows(_tiled_within(input, counts[1:]), rows)


def _tiled_within(x: Any, counts: Tensor) -> Any:
    if not isinstance(x, RaggedTensor):
        return emit.Tile(x, emit.ConcatV2([[1], counts], 0))
    longer = RowPartition(x.row_splits * counts[0])
    rowids = longer.value_rowids()
    starts, lengths = (emit.GatherV2(each, rowids, 0) for each in (x.row_starts(), x.row_lengths()))
    picks = starts + longer.offsets_in_rows() % lengths
    return x._nested(take_rows(_tiled_within(x.values, counts[1:]), picks), longer)


@overrides(shaping.expand_dims, _INPUT)
def _expand_dims(input: RaggedTensor, axis: Any) -> Any:
    rank = input.shape.rank
    return input[(*[_ALL] * positive_axis(axis, rank and rank + 1), None)]


def _listed_axes(axes: Any, x: RaggedTensor) -> set[int]:
    if (known := get_static_value(axes)) is None or not hasattr(known, "__len__"):
        raise TypeError("The axes of a ragged tensor must be a list that is known while tracing.")
    return {positive_axis(axis, x.shape.rank) for axis in known}


@overrides(shaping.squeeze, _INPUT)
def _squeeze(input: Any, axis: Any = None) -> Any:
    if axis is None:
        raise ValueError("To squeeze a ragged tensor, say which axes.")
    axes = _listed_axes([axis] if isinstance(axis, numbers.Integral) else axis, input)
    for each in sorted(axes, reverse=True):
        input = _squeezed(input, each)
    return input


def _squeezed(x: Any, axis: int) -> Any:
    if not isinstance(x, RaggedTensor):
        return emit.Squeeze(x, squeeze_dims=[axis])
    if axis > 1:
        return x.with_values(_squeezed(x.values, axis - 1))
    sizes = x.row_lengths(axis)
    require(sizes == 1, "Only an axis of size 1 can be squeezed, but its sizes are", sizes)
    return x.values


@overrides(shaping.reverse, {"tensor": RaggedTensor})
def _reverse(tensor: RaggedTensor, axis: Any) -> Any:
    axes = _listed_axes(axis, tensor)
    steps = [-1 if each in axes else None for each in range(max(axes, default=0) + 1)]
    return tensor[tuple(slice(None, None, step) for step in steps)]


@overrides(shaping.size, _INPUT)
def _size(input: RaggedTensor, out_type: Any = None) -> Tensor:
    return shaping.size(input.flat_values, out_type)


@overrides(shaping.rank, _INPUT)
def _rank(input: RaggedTensor) -> Tensor:
    return shaping.rank(input.flat_values) + input.ragged_rank
