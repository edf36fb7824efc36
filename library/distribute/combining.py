"""Sums and joins of the replicas' values: of a list of them, or as collectives of one's own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...executor.composite.indexed_slices import IndexedSlices
from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from .empty_batches import without_nans
from .values import ReduceOp


def reduce_parts(reduce_op: ReduceOp, parts: Sequence[Any]) -> Any:
    total: Any
    if all(isinstance(x, IndexedSlices) for x in parts):
        rows, indices = (emit.ConcatV2(x, 0) for x in zip(*map(_rows_of, parts), strict=True))
        total = IndexedSlices(rows, indices, parts[0].dense_shape)
    else:
        total = emit.AddN(list(map(convert_to_tensor, parts)))
    return _scaled(reduce_op, total, len(parts))


def all_reduce(reduce_op: ReduceOp, value: Any, count: int) -> Any:
    total: Any
    if isinstance(value, IndexedSlices):
        rows, indices = (all_gather(x, 0) for x in _rows_of(value))
        total = IndexedSlices(rows, indices, value.dense_shape)
    else:
        total = emit.AllReduce(without_nans(convert_to_tensor(value), 0), reduction="sum")
    return _scaled(reduce_op, total, count)


def _rows_of(slices: IndexedSlices) -> list[Tensor]:
    return [convert_to_tensor(slices.values), convert_to_tensor(slices.indices)]


def _scaled(reduce_op: ReduceOp, total: Any, count: int) -> Any:
    if reduce_op is ReduceOp.SUM:
        return total
    if isinstance(total, IndexedSlices):
        return IndexedSlices(total.values / count, total.indices, total.dense_shape)
    return total / count


def gatherable(value: Any, axis: int) -> Tensor:
    if isinstance(value, IndexedSlices):
        raise NotImplementedError("IndexedSlices cannot be gathered. Convert them to a tensor.")
    tensor = convert_to_tensor(value)
    if axis < 0 or (tensor.shape.rank is not None and axis >= tensor.shape.rank):
        raise ValueError(f"Cannot gather along axis {axis} of a tensor of shape {tensor.shape}.")
    return tensor


def all_gather(value: Any, axis: int) -> Tensor:
    """The members' sizes along the axis may differ, so each is padded to the largest and back."""
    x = gatherable(value, axis)
    shape, axes = x.shape, emit.Range(0, emit.Rank(x), 1)
    # It swaps the axis with the first, and so is its own inverse.
    order = emit.SelectV2(axes == 0, axis, emit.SelectV2(axes == axis, 0, axes))
    x = emit.Transpose(x, order) if axis else x
    size = emit.Shape(x)[:1]
    sizes = emit.AllGather(size)
    largest = emit.Max(sizes, 0)
    filler = emit.Fill(
        emit.ConcatV2([largest - size, emit.Shape(x)[1:]], 0), emit.Cast(0, DstT=x.dtype)
    )
    padded = emit.AllGather(emit.ConcatV2([x, filler], 0))
    is_real = emit.Range(0, largest, 1) < emit.ExpandDims(sizes, 1)
    rows = emit.GatherV2(padded, emit.Where(emit.Reshape(is_real, [-1]))[:, 0], 0)
    result: Tensor = emit.Transpose(rows, order) if axis else rows
    if shape.rank is not None:
        result.set_shape([None if i == axis else size for i, size in enumerate(shape)])
    return result
