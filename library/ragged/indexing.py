"""Subscripts of ragged tensors."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType
from ..core.tensors import is_symbolic_tensor, is_tensor, unwrapped
from .partition import RowPartition
from .rows import PartitionedValues, count_rows, splits_dtype
from .sizes import Size, arange, known_rank, require, static, tensor_of

_ALL = slice(None)


def take_rows(x: Any, indices: Any) -> Any:
    """The rows of a dense or ragged tensor at dense indices."""
    if not isinstance(x, PartitionedValues):
        return emit.GatherV2(x, indices, 0)
    indices = convert_to_tensor(indices)
    depth = x.ragged_rank + known_rank(indices.shape, "the indices") - 1
    gather = emit.several.RaggedGather
    splits, values = gather(x.nested_row_splits, x.flat_values, indices, OUTPUT_RAGGED_RANK=depth)
    if splits and indices.shape.rank and (nrows := indices.shape[0]) is not None:
        splits[0].set_shape([nrows + 1])
    return x._nested(values, *map(RowPartition, splits))


def take_ranges(x: PartitionedValues, starts: Tensor, limits: Tensor, step: Any = 1) -> Any:
    """A row for each range of `x.values`."""
    splits, picks = emit.several.RaggedRange(starts, limits, step, Tsplits=starts.dtype)
    return x._nested(take_rows(x.values, picks), RowPartition(splits))


def subscript(x: PartitionedValues, key: Any) -> Any:
    keys = list(key) if isinstance(key, tuple | list) else [key]
    ellipses = [position for position, part in enumerate(keys) if part is Ellipsis]
    used = sum(part is not None for part in keys) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("A subscript can have only one ellipsis.")
    if x.shape.rank is not None and used > x.shape.rank:
        raise IndexError(f"{used} indices are too many for a ragged tensor of shape {x.shape}.")
    for position in ellipses:
        keys[position : position + 1] = [_ALL] * (known_rank(x.shape, "a tensor with `...`") - used)
    return _outer(x, keys)


def _outer(x: Any, keys: list[Any]) -> Any:
    """The keys apply from the first axis on."""
    if not keys:
        return x
    if not isinstance(x, PartitionedValues):
        return x[tuple(keys)]
    key, *rest = keys
    dtype = splits_dtype(x)
    if key is None:
        inner = _outer(x, rest)
        if not isinstance(inner, PartitionedValues):
            return inner[None]
        return x._nested(inner, RowPartition._uniform(count_rows(inner, dtype), 1, dtype))
    if isinstance(key, slice):
        return _inner(_slice_rows(x, key), rest)
    index, nrows = _index(key, dtype), x.shape[0]
    known = None if is_symbolic_tensor(index) else static(index)
    if known is not None and nrows is not None and known >= nrows:
        raise IndexError(f"Row {known} is out of range for a ragged tensor of {nrows} rows.")
    # A negative index counts from the end of the rows, of which there is one less than of splits.
    start, limit = x.row_starts()[index], x.row_limits()[index]
    return _outer(_outer(x.values, [slice(start, limit)]), rest)


def _inner(x: Any, keys: list[Any]) -> Any:
    """The keys apply within each row."""
    if not keys:
        return x
    if not isinstance(x, PartitionedValues):
        return x[(_ALL, *keys)]
    key, *rest = keys
    partition, dtype = x._row_partition, splits_dtype(x)
    if key is None:
        return x._nested(_inner(x, rest), RowPartition._uniform(1, partition._nrows, dtype))
    if isinstance(key, slice):
        x = _slice_columns(x, key)
        return x.with_values(_inner(x.values, rest))
    if (length := partition._length) is None:
        raise ValueError(
            "Cannot index into an inner ragged dimension, since some rows may be too short. "
            "Use a slice, as in rt[:, :1]."
        )
    index = tensor_of(_index(key, dtype), dtype)
    claim = "is out of range for rows of length"
    require((index >= -length) & (index < length), "The index", index, claim, length)
    return _inner(_outer(x.values, [slice(index % length, None, length)]), rest)


def _index(key: Any, dtype: DType) -> Size:
    key = unwrapped(key[()] if isinstance(key, np.ndarray) else key)
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return int(key)
    if is_tensor(key) and key.dtype.is_integer and not key.shape.rank:
        return tensor_of(key, dtype)
    raise TypeError(
        "An index of a ragged tensor must be an integer, a slice, `...`, `None` or a scalar "
        f"integer tensor, but got {key!r}. Use fg.gather or fg.ragged.boolean_mask."
    )


def _is_all(key: slice) -> bool:
    return key.start is None and key.stop is None and key.step is None


def _slice_rows(x: PartitionedValues, key: slice) -> Any:
    if _is_all(key):
        return x
    starts, limits = x.row_starts()[key], x.row_limits()[key]
    if key.step is None or static(key.step) == 1:
        first = emit.Sum(starts[:1], 0)
        splits = emit.ConcatV2([[first], limits], 0)
        values, splits = _outer(x.values, [slice(first, splits[-1])]), splits - first
    else:
        picked = take_ranges(x, starts, limits)
        values, splits = picked.values, picked.row_splits
    return x._nested(values, RowPartition(splits, length=x._row_partition._length))


def _slice_columns(x: PartitionedValues, key: slice) -> Any:
    if _is_all(key):
        return x
    partition, dtype = x._row_partition, splits_dtype(x)
    step = tensor_of(1 if key.step is None else _index(key.step, dtype), dtype)
    # As `slice.indices` does it: going backwards, positions run from length - 1 down to -1.
    is_backwards = step < 0
    lengths, lowest = partition.row_lengths(), -tensor_of(is_backwards, dtype)
    highest = lengths + lowest

    def position(bound: Any, default_is_highest: Tensor) -> Tensor:
        if bound is None:
            return emit.SelectV2(default_is_highest, highest, lowest)
        index = _index(bound, dtype)
        index = max(min(index, dtype.max), -dtype.max) if isinstance(index, int) else index
        counted = emit.SelectV2(index < 0, lengths + index, index)
        return emit.Minimum(emit.Maximum(counted, lowest), highest)

    starts = partition.row_starts()
    first, last = position(key.start, is_backwards), position(key.stop, ~is_backwards)
    picked = take_ranges(x, starts + first, starts + last, step)
    if partition._length is None:
        return picked
    length = count_rows(arange(partition._length, dtype)[key], dtype)
    return x._nested(picked.values, RowPartition(picked.row_splits, length=length))
