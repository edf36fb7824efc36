"""Ragged tensors made from a description: nested lists and ranges."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import int64
from ..core import tensors
from ..core.casts import cast
from .partition import RowPartition, index_dtype
from .tensor import RaggedTensor

_SCALARS = {bool, int, float, complex, str, bytes}
_RANGE_DTYPES = (dtypes.int32, int64, dtypes.float32, dtypes.float64)


def _is_row(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return True
    return type(item) not in _SCALARS and np.ndim(item) != 0


def _levels(pylist: Any) -> tuple[list[list[int]], list[Any]]:
    """The lengths of the lists at each depth, from the whole list's on, and the scalars."""
    levels, items = [], [pylist]
    while items and not _SCALARS.issuperset(map(type, items)):
        are_rows = set(map(_is_row, items))
        if len(are_rows) > 1:
            raise ValueError("All the scalars of a ragged constant must be nested equally deep.")
        if not are_rows.pop():
            break
        levels.append(list(map(len, items)))
        rows = (row.numpy() if tensors.is_tensor(row) else row for row in items)
        items = list(itertools.chain.from_iterable(rows))
    return levels, items


def constant(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = int64,
) -> Any:
    """A ragged tensor from nested lists, or a dense one if no axis is ragged.

    By default all axes but the first are ragged. `ragged_rank` or `inner_shape` keeps the last
    ones dense.
    """
    if isinstance(pylist, RaggedTensor):
        raise TypeError("This is a RaggedTensor already; fg.ragged.constant takes nested lists.")
    levels, scalars = _levels(pylist)
    depth, inner = len(levels), None if inner_shape is None else tuple(inner_shape)
    if ragged_rank is None:
        ragged_rank = max(depth - 1 - len(inner or ()), 0)
    rank = ragged_rank + 1 + len(inner or ())
    is_too_shallow = scalars and depth < rank and (ragged_rank or (inner and not depth))
    if ragged_rank < 0 or is_too_shallow or (ragged_rank and inner is not None and depth > rank):
        raise ValueError(
            f"Lists {depth} deep do not fit ragged_rank {ragged_rank} and inner_shape {inner}."
        )
    if ragged_rank == 0:
        return tensors.constant(pylist, dtype, inner)
    levels += [[]] * (ragged_rank + 1 - depth)
    found = [set(lengths) for lengths in levels[ragged_rank + 1 :]]
    inner = tuple(map(min, found)) if inner is None else inner
    if any(sizes != {size} for sizes, size in zip(found, inner, strict=False)):
        raise ValueError(f"The lists below ragged_rank {ragged_rank} must all have shape {inner}.")
    values = tensors.constant(scalars, dtype, (sum(levels[ragged_rank]), *inner))
    splits_dtype = index_dtype(row_splits_dtype)
    splits = [np.cumsum([0, *lengths]) for lengths in levels[1 : ragged_rank + 1]]
    partitions = [RowPartition(convert_to_tensor(x, splits_dtype)) for x in splits]
    return RaggedTensor._nested(values, *partitions)


def range(
    starts: Any,
    limits: Any = None,
    deltas: Any = 1,
    dtype: Any = None,
    name: str | None = None,
    row_splits_dtype: Any = int64,
) -> RaggedTensor:
    """A row for each range. Each argument is a vector, or a scalar that serves every row."""
    given = (0, starts, deltas) if limits is None else (starts, limits, deltas)
    bounds = [convert_to_tensor(x, dtype) for x in given]
    if dtype is None:
        if others := [x.dtype.name for x in bounds if x.dtype not in _RANGE_DTYPES]:
            raise TypeError(f"A range with a {others[0]} argument needs an explicit dtype.")
        dtype = max((x.dtype for x in bounds), key=_RANGE_DTYPES.index)
    bounds = [cast(x, dtype) for x in bounds]
    splits, values = emit.several.RaggedRange(*bounds, Tsplits=row_splits_dtype, name=name)
    return RaggedTensor(values, RowPartition(splits), internal=True)


def row_splits_to_segment_ids(splits: Any, name: str | None = None, out_type: Any = None) -> Tensor:
    """The row of each value, from where the rows start and end."""
    rowids = RowPartition.from_row_splits(splits).value_rowids()
    return cast(rowids, out_type or rowids.dtype)


def segment_ids_to_row_splits(
    segment_ids: Any, num_segments: Any = None, out_type: Any = None, name: str | None = None
) -> Tensor:
    """Where the rows start and end, from the sorted row of each value."""
    if out_type is None:
        typed = (x.dtype for x in (segment_ids, num_segments) if tensors.is_tensor(x))
        out_type = next(typed, int64)
    ids = cast(convert_to_tensor(segment_ids, dtype_hint=int64), out_type)
    ids.shape.assert_has_rank(1)
    count = emit.Maximum(emit.Max(ids, 0) + 1, 0) if num_segments is None else num_segments
    lengths = emit.UnsortedSegmentSum(emit.OnesLike(ids), ids, count)
    return RowPartition.from_row_lengths(lengths, validate=False).row_splits()
