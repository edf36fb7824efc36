"""Ops that pick elements or slices by index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, STACKABLE
from ...graph.errors import ShapeError
from ...graph.shapes import Dim, normalize_axis
from ..core.base import (
    UNKNOWN,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    TensorType,
    register_op,
    shape_of,
)
from ..core.batching import Batch, known, moved, row_numbers, shifted, sizes_of
from ..core.namespace import MAX_REPORTED
from ..core.operands import as_int32, known_value, rank_of, sizes_like, widened
from ..core.sparse_gradients import Rows
from .creation import zeros

ANY_INDICES = (dtypes.int16, *INDICES)


class Gathers(Op):
    """Takes slices along one axis. The first `batch_dims` axes pair up with the indices'."""

    batch_dims: int = 0
    checked = ("indices",)

    def batch_rank(self, indices_rank: Any) -> Any:
        return self.batch_dims + indices_rank if self.batch_dims < 0 else self.batch_dims

    def gathered_shape(self, params: Shape, indices: Shape, axis: Dim) -> Shape:
        params.with_rank_at_least(1)
        if params.rank is not None and axis is not None:
            axis = normalize_axis(axis, params.rank)
        if params.rank is None or indices.rank is None:
            return UNKNOWN
        batch = self.batch_rank(indices.rank)
        if not 0 <= batch <= min(indices.rank, params.rank - 1 if axis is None else axis):
            raise ShapeError(
                f"batch_dims is {self.batch_dims}, but it may exceed neither the axis nor the rank "
                "of the indices"
            )
        shared = params[:batch].merge_with(indices[:batch])
        if axis is None:
            return shared + Shape.unknown(params.rank - 1 + indices.rank - 2 * batch)
        return shared + params[batch:axis] + indices[batch:] + params[axis + 1 :]

    def check_indices(self, xp: Namespace, params: Array, indices: Array, axis: int) -> None:
        others = list(params.shape)
        limit = others.pop(axis)
        if 0 not in others:
            xp.require_in_range(indices, limit)

    def gathered(self, xp: Namespace, params: Array, indices: Array, axis: int) -> Array:
        axis, batch, dims = axis % params.ndim, self.batch_rank(indices.ndim), params.shape
        sizes = (*dims[:axis], *indices.shape[batch:], *dims[axis + 1 :])
        if not params.size or not indices.size:
            return zeros(xp, sizes, params.dtype)
        if indices.dtype == np.int16:
            indices = indices.astype(np.int32)
        if not batch:
            return xp.take(params, indices, axis, mode="clip")
        count = math.prod(dims[:batch])
        blocks = params.reshape(count, math.prod(dims[batch:axis]), dims[axis], -1)
        return xp.take_along_axis(blocks, indices.reshape(count, 1, -1, 1), 2).reshape(sizes)


def _count(emit: Builder, value: GradValue, start: GradValue, stop: GradValue) -> GradValue:
    """The product of some of a tensor's sizes: a number if it is known."""
    is_fixed = isinstance(start, int) and isinstance(stop, int | None)
    count = value.shape[start:stop].num_elements() if is_fixed else None
    return emit.Prod(emit.Shape(value)[start:stop], [0]) if count is None else count


def ungather(
    emit: Builder,
    slices: GradValue,
    params: GradValue,
    indices: GradValue,
    axis: GradValue,
    batch: GradValue,
) -> GradValue:
    """The gradient of a gather: each slice added to zeros where it came from, or just the `Rows`.

    `axis` and `batch` count from the front. The gather has checked the indices already.
    """
    indices = widened(emit, indices)
    if isinstance(axis, int) and axis == 0:
        sizes = emit.Shape(params)
        if indices.shape.rank != 1:
            slices = emit.Reshape(slices, emit.ConcatV2([[emit.Size(indices)], sizes[1:]], 0))
            indices = emit.Reshape(indices, [-1])
        return Rows(slices, indices, sizes)
    batches, outer = _count(emit, params, 0, batch), _count(emit, params, batch, axis)
    size, inner = _count(emit, params, axis, axis + 1), _count(emit, params, axis + 1, None)
    picks = _count(emit, indices, batch, None)
    rows = emit.Reshape(as_int32(emit, indices), [batches, picks, 1])
    if not isinstance(batches, int) or batches != 1:
        rows += emit.Reshape(emit.Range(0, batches, 1) * size, [batches, 1, 1])

    def swapped(blocks: GradValue) -> GradValue:
        return emit.Transpose(blocks, [0, 2, 1, 3])

    slices = swapped(emit.Reshape(slices, [batches, outer, picks, inner]))
    total = emit.ScatterNd(
        rows, slices, [batches * size, outer, inner], bad_indices_policy="IGNORE"
    )
    total = swapped(emit.Reshape(total, [batches, size, outer, inner]))
    return emit.Reshape(total, shape_of(emit, params))


@register_op(
    inputs={"params": "Tparams", "indices": "Tindices", "axis": "Taxis"},
    outputs={"output": "Tparams"},
    Tparams=STACKABLE,
    Tindices=ANY_INDICES,
    Taxis=INDICES,
)
class GatherV2(Gathers):
    """The slices at these indices along an axis."""

    static = ("axis",)
    moves_data = True

    def shape(self, params: Shape, indices: Shape, axis: TensorType) -> Shape:
        return self.gathered_shape(params, indices, axis.scalar())

    def check(self, xp: Namespace, params: Array, indices: Array, axis: Array) -> None:
        self.check_indices(xp, params, indices, int(axis))

    def kernel(self, xp: Namespace, params: Array, indices: Array, axis: Array) -> Array:
        return self.gathered(xp, params, indices, int(axis))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        params, indices, given = node.inputs
        axis = known_value(given)
        if axis is None or axis < 0:
            axis = (as_int32(emit, given) if axis is None else axis) % rank_of(emit, params)
        batch = self.batch_dims and self.batch_rank(rank_of(emit, indices))
        return [ungather(emit, upstream, params, indices, axis, batch)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        params, indices, axis = node.inputs
        if not (self.batch_dims or node.varies[1]):
            return node.again(params, indices, shifted(emit, axis))
        axis = known(axis) % node.rank(0)
        if not (self.batch_dims or node.varies[0]):
            return moved(emit, node.again(params, indices, axis), axis, 0)
        paired = self.batch_rank(node.rank(1)) + 1
        return node.again(node.stacked(0), node.stacked(1), axis + 1, batch_dims=paired)


class IndexesNd(Op):
    """An op whose indices are rows of coordinates in the leading axes of a tensor."""

    bad_indices_policy: Literal["", "DEFAULT", "ERROR", "IGNORE"] = ""

    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self.checked = () if self.bad_indices_policy == "IGNORE" else ("indices",)

    def slices_shape(self, tensor: Shape, indices: Shape) -> Shape:
        """The shape of all the slices that the indices pick."""
        tensor.with_rank_at_least(1)
        depth = indices.with_rank_at_least(1)[-1]
        if depth is None or tensor.rank is None:
            return UNKNOWN
        if depth > tensor.rank:
            raise ShapeError(f"{depth} coordinates are too many for the shape {tensor}")
        if tensor.num_elements() == 0 and indices[:-1].num_elements():
            raise ShapeError(f"there are indices, but the tensor of shape {tensor} is empty")
        return indices[:-1] + tensor[depth:]

    def outside(self, dims: Sequence[int], indices: Array) -> Array:
        """Which rows of coordinates lie outside a tensor of these sizes."""
        return ((indices < 0) | (indices >= np.array(dims[: indices.shape[-1]]))).any(-1)

    def check_rows(self, xp: Namespace, dims: Sequence[int], indices: Array) -> None:
        if not self.checked or not indices.size:
            return
        layout, rows = indices.shape[:-1], indices.reshape(-1, indices.shape[-1])
        outside = self.outside(dims, rows)
        first = outside.argmax()

        def describe(position: int, *row: int) -> str:
            where = ",".join(map(str, np.unravel_index(position, layout)))
            name = f"indices[{where}]" if layout else "indices"
            return f"{name} = {list(row)} does not index into shape {list(dims)}"

        xp.require(~outside[first], describe, first, *rows[first][: MAX_REPORTED - 1])

    def with_row_numbers(self, emit: Builder, node: Batch, position: int) -> GradValue:
        """For batching: stacked coordinates that lead into a stacked tensor."""
        indices = widened(emit, node.stacked(position))
        sizes = [*sizes_of(emit, indices)[:-1], 1]
        return emit.ConcatV2(
            [emit.BroadcastTo(row_numbers(emit, node, indices), sizes), indices], -1
        )


def coordinates(indices: Array) -> tuple[Array, ...]:
    """Rows of coordinates as a NumPy subscript."""
    wide = indices if indices.dtype.itemsize >= 4 else indices.astype(np.int32)
    return tuple(wide[..., axis] for axis in range(indices.shape[-1]))


@register_op(
    inputs={"params": "Tparams", "indices": "Tindices"},
    outputs={"output": "Tparams"},
    Tparams=MOVABLE,
    Tindices=ANY_INDICES,
)
class GatherNd(IndexesNd):
    """The element or slice at each row of coordinates. An ignored bad row gives zeros."""

    def shape(self, params: Shape, indices: Shape) -> Shape:
        return self.slices_shape(params, indices)

    def check(self, xp: Namespace, params: Array, indices: Array) -> None:
        self.check_rows(xp, params.shape, indices)

    def kernel(self, xp: Namespace, params: Array, indices: Array) -> Array:
        *layout, depth = indices.shape
        sizes = (*layout, *params.shape[depth:])
        if 0 in sizes:
            return zeros(xp, sizes, params.dtype)
        if not depth:
            return xp.broadcast_to(params, sizes)
        if self.checked:
            return params[coordinates(indices)]
        outside = self.outside(params.shape, indices)
        picked = params[(*coordinates(xp.where(outside[..., None], 0, indices)), ...)]
        outside = outside.reshape([*layout, *[1] * (params.ndim - depth)])
        return xp.where(outside, zeros(xp, (), params.dtype), picked)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        params, indices = node.inputs[0], widened(emit, node.inputs[1])
        if self.checked and indices.shape.rank == 2 and indices.shape[1] == 1:
            return [Rows(upstream, emit.Reshape(indices, [-1]), emit.Shape(params))]
        if (indices.shape.rank or 0) < 2:
            indices, upstream = emit.ExpandDims(indices, 0), emit.ExpandDims(upstream, 0)
        sizes = sizes_like(emit, params, indices)
        return [emit.ScatterNd(indices, upstream, sizes, bad_indices_policy="IGNORE")]

    def batch(self, emit: Builder, node: Batch) -> Any:
        params, indices = node.inputs
        return node.again(
            params, self.with_row_numbers(emit, node, 1) if node.varies[0] else indices
        )
