"""Ops that take a rectangular part of a tensor."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, STACKABLE
from ...graph.errors import ShapeError
from ...graph.op import NoBatchingRule
from ...graph.shapes import Dim
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NeedsHost,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch, Size, at_rank, moved, prefixed, sizes_of
from ..core.operands import as_int32, known_value, sizes_like, widened
from .creation import zeros
from .strided_slice import Span, Strided, read_window, write_window

BOUNDS = {"begin": "Index", "end": "Index", "strides": "Index"}


@register_op(
    inputs={"input": "T", **BOUNDS},
    outputs={"output": "T"},
    T=STACKABLE,
    Index=(dtypes.int16, *INDICES),
)
class StridedSlice(Strided):
    """What Python's subscripts select."""

    moves_data = True

    def __init__(self, attrs: dict[str, Any]) -> None:
        super().__init__(attrs)
        self.checked = ("begin",) if self.shrink_axis_mask else ()

    def shape(self, x: Shape, begin: TensorType, end: TensorType, strides: TensorType) -> Shape:
        return self.sliced_shape(x, begin, end, strides)

    def kernel(self, xp: Namespace, x: Array, begin: Array, end: Array, strides: Array) -> Array:
        return self.kernel_for(xp, begin, end, strides)(x)

    def kernel_for(self, xp: Namespace, *bounds: Array) -> Callable[[Array], Array]:
        return operator.itemgetter(self.key(*bounds))

    def lower(self, xp: Namespace, x: Array, *bounds: Array) -> Array:
        spans, sizes = self.window(xp, x.shape, bounds, may_guess=True)
        return read_window(xp, x, spans).reshape(sizes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        bounds = [widened(emit, bound) for bound in node.inputs[1:]]
        sizes = sizes_like(emit, node.inputs[0], bounds[0])
        return [emit.StridedSliceGrad(sizes, *bounds, upstream, **self.masks)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        x, *bounds = node.inputs
        is_stacked = node.varies[0]
        if any(node.varies[1:]):
            indices, bounds = self.row_indices(emit, node, node.row_shape(0))
            for axis, index in indices.items():
                index = _from_the_front(emit, index, sizes_of(emit, x)[axis + is_stacked])
                x, is_stacked = _taken(emit, x, is_stacked, index[:, None], axis), True
        bounds, masks = self.behind_rows(emit, *bounds)
        return node.again(x if is_stacked else node.repeat(x), *bounds, **masks)


@register_op(
    inputs={"shape": "Index", **BOUNDS, "dy": "T"},
    outputs={"output": "T"},
    T=MOVABLE,
    Index=INDICES,
)
class StridedSliceGrad(Strided):
    """Zeros of a given shape, with `dy` in the part that the subscripts select."""

    static = ("shape", "strides")
    checked = ("begin", "end")

    def shape(
        self, shape: TensorType, begin: TensorType, end: TensorType, strides: TensorType, dy: Shape
    ) -> Shape:
        whole = shape.as_shape()
        part = self.sliced_shape(whole, begin, end, strides)
        if not part.is_compatible_with(dy):
            raise ShapeError(f"the slice has shape {part}, but dy has shape {dy}")
        return whole

    def kernel(
        self, xp: Namespace, shape: Array, begin: Array, end: Array, strides: Array, dy: Array
    ) -> Array:
        result = zeros(xp, shape.tolist(), dy.dtype)
        result[self.key(begin, end, strides)] = dy
        return result

    def lower(
        self, xp: Namespace, shape: Array, begin: Array, end: Array, strides: Array, dy: Array
    ) -> Array:
        dims = shape.tolist()
        spans, _ = self.window(xp, dims, (begin, end, strides), dy.shape)
        if not all(isinstance(span.start, int) for span in spans):
            return write_window(xp, xp.zeros(dims, dy.dtype), spans, dy)
        # XLA fuses padding into its neighbours, which it cannot do with an update.
        dy = dy.reshape([span.length for span in spans])
        dy = xp.flip(dy, [axis for axis, span in enumerate(spans) if span.step < 0])
        widths = [
            (span.lowest, size - span.lowest - span.extent, abs(span.step) - 1)
            for span, size in zip(spans, dims, strict=True)
        ]
        return xp.lax.pad(dy, xp.zeros((), dy.dtype), widths)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [*[None] * 4, emit.StridedSlice(upstream, *node.inputs[1:4], **self.masks)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        sizes, *bounds, _ = node.inputs
        whole = sizes
        indices: dict[int, GradValue] = {}
        if any(node.varies[1:3]):
            indices, bounds = self.row_indices(emit, node, node.results[0])
            is_cut = [axis in indices for axis in range(len(node.results[0]))]
            sizes = emit.SelectV2(is_cut, emit.OnesLike(sizes), sizes)
        bounds, masks = self.behind_rows(emit, *bounds)
        result = node.again(prefixed(emit, node.count, sizes), *bounds, node.stacked(4), **masks)
        for axis, index in indices.items():
            size = as_int32(emit, whole[axis])
            chosen = emit.OneHot(_from_the_front(emit, index, size), size, True, False)
            chosen = moved(emit, at_rank(emit, chosen, len(node.results[0])), -1, axis + 1)
            result = emit.SelectV2(chosen, result, zeros(Namespace(), (), self.T.numpy))
        return result


@register_op(
    inputs={"input": "T", "begin": "Index", "size": "Index"},
    outputs={"output": "T"},
    T=MOVABLE,
    Index=INDICES,
)
class Slice(Op):
    """The block of a given size that starts at `begin`. A size of -1 reaches to the end."""

    static = ("size",)
    hinted = ("begin",)
    checked = ("begin",)
    moves_data = True

    def shape(self, x: Shape, begin: TensorType, size: TensorType) -> Shape:
        count = Shape([x.rank])
        if not count.is_compatible_with(begin.shape) or not count.is_compatible_with(size.shape):
            raise ShapeError("begin and size must be vectors with an element for each axis")
        rank = count.merge_with(begin.shape).merge_with(size.shape)[0]
        if rank is None:
            return x
        starts, lengths = (bound.elements() or [None] * rank for bound in (begin, size))
        return Shape(map(_length, range(rank), x.with_rank(rank), starts, lengths))

    def kernel(self, xp: Namespace, x: Array, begin: Array, size: Array) -> Array:
        pairs = zip(begin.tolist(), size.tolist(), strict=True)
        return x[(*(slice(start, None if n == -1 else start + n) for start, n in pairs), ...)]

    def lower(self, xp: Namespace, x: Array, begin: Array, size: Array) -> Array:
        spans = []
        for axis, start in enumerate(xp.elements(begin)):
            length = _length(axis, x.shape[axis], start, int(size[axis]))
            if length is None:
                raise NeedsHost("the shape of its result depends on a computed value")
            if length > x.shape[axis]:
                raise NeedsHost("the block is larger than the tensor")
            if start is None:
                start = begin[axis].astype(np.int64)
                message = _misfit(axis, x.shape[axis], "{}", length)
                xp.require((start >= 0) & (start <= x.shape[axis] - length), message.format, start)
            spans.append(Span(start, length))
        return read_window(xp, x, spans)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (x, begin, _), (part,) = node.inputs, node.outputs
        starts, lengths = known_value(begin), sizes_like(emit, part, begin)
        if starts is not None and isinstance(lengths, list):
            end, strides = list(map(sum, zip(starts, lengths, strict=True))), [1] * len(starts)
        else:
            end, strides = begin + lengths, emit.Fill(emit.Shape(begin), 1, T=begin.dtype)
        return [emit.StridedSliceGrad(sizes_like(emit, x, begin), begin, end, strides, upstream)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        (x, begin, size), is_stacked = node.inputs, node.varies[0]
        if not node.varies[1]:
            return node.again(x, prefixed(emit, 0, begin), prefixed(emit, -1, size))
        starts = node.types[1].elements()
        if starts is None or not node.results[0].is_fully_defined():
            raise NoBatchingRule("the size of its result may differ by row")
        for axis, (start, length) in enumerate(zip(starts, node.results[0].sizes(), strict=True)):
            if start != 0 or length != x.shape[axis + is_stacked]:
                places = begin[:, axis, None] + np.arange(length, dtype=begin.dtype.numpy)
                x, is_stacked = _taken(emit, x, is_stacked, places, axis), True
        return x if is_stacked else node.repeat(x)


def _misfit(axis: int, size: Dim, start: object, length: Dim) -> str:
    return f"begin[{axis}] = {start} and size[{axis}] = {length} do not fit in [0, {size}]"


def _length(axis: int, size: Dim, start: Dim, length: Dim) -> Dim:
    overruns = size is not None and start is not None and start + max(length or 0, 0) > size
    if overruns or (start or 0) < 0 or (length or 0) < -1:
        raise ShapeError(_misfit(axis, size, start, length))
    if length != -1:
        return length
    return None if size is None or start is None else size - start


def _from_the_front(emit: Builder, index: GradValue, size: Size) -> GradValue:
    return emit.SelectV2(index < 0, index + emit.Cast(size, DstT=index.dtype), index)


def _taken(
    emit: Builder, x: GradValue, is_stacked: bool, places: GradValue, axis: int
) -> GradValue:
    """For each row of a batch, the slices along an axis at that row's own places."""
    if is_stacked:
        return emit.GatherV2(x, places, axis + 1, batch_dims=1)
    return moved(emit, emit.GatherV2(x, places, axis), axis, 0)
