"""What rules and library functions pass to ops: Python numbers where those are known."""

from __future__ import annotations

from typing import Any

from ...graph import dtypes
from ...graph.dtypes import INDICES
from .base import Builder, GradValue, shape_of


def known_value(value: GradValue) -> Any:
    """A tensor as Python numbers and lists, or None if any is unknown."""
    array = value.type.value
    return None if array is None else array.tolist()


def rank_of(emit: Builder, value: GradValue) -> GradValue:
    """The rank as an op input: a number if it is known."""
    return emit.Rank(value) if value.shape.rank is None else value.shape.rank


def all_axes(emit: Builder, value: GradValue) -> GradValue:
    """The vector 0, 1, ... with an element for each axis."""
    return emit.Range(0, emit.Rank(value), 1)


def size_along(emit: Builder, value: GradValue, axis: GradValue) -> GradValue:
    """One size as an op input: a number if it is known. The axis is a number or an int32 tensor."""
    if not isinstance(axis, int):
        return emit.GatherV2(emit.Shape(value), axis % rank_of(emit, value), 0)
    size = value.shape[axis]
    return emit.Shape(value)[axis] if size is None else size


def as_int32(emit: Builder, value: GradValue) -> GradValue:
    return value if value.dtype is dtypes.int32 else emit.Cast(value, DstT=dtypes.int32)


def sizes_like(emit: Builder, value: GradValue, indices: GradValue) -> GradValue:
    """The shape as an op input that must have the dtype of `indices`."""
    if value.shape.is_fully_defined():
        return shape_of(emit, value)
    return emit.Shape(value, out_type=indices.dtype)


def widened(emit: Builder, indices: GradValue) -> GradValue:
    """Indices in a dtype that every op takes."""
    return indices if indices.dtype in INDICES else emit.Cast(indices, DstT=dtypes.int32)


def swapped_with_last(emit: Builder, value: GradValue, axis: int) -> GradValue:
    """The value with this axis and its last one exchanged. Doing so twice restores it."""
    if axis == -1:
        return value
    rank = value.shape.with_rank_at_least(max(axis + 1, -axis)).rank
    if rank is None:
        axes = all_axes(emit, value)
        chosen, last = axes[axis], axes[-1]
        order = emit.SelectV2(emit.Equal(axes, last), chosen, axes)
        return emit.Transpose(value, emit.SelectV2(emit.Equal(axes, chosen), last, order))
    order = list(range(rank))
    order[axis], order[-1] = order[-1], order[axis]
    return value if axis == rank - 1 else emit.Transpose(value, order)
