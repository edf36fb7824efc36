"""Ops that move blocks of an image into its batch or its channels, and back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, DType
from ...graph.errors import ShapeError
from ...graph.shapes import Dim
from ..core.base import (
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
)
from ..core.batching import Batch, over_examples, with_rows_at
from .creation import zeros

_OUTPUT = {"output": "T"}


def _divided(size: Dim, divisor: int, what: str) -> Dim:
    if size is not None and size % divisor:
        raise ShapeError(f"{what}, {size}, is not divisible by {divisor}")
    return size and size // divisor


def _interleaved(first: Sequence[int], second: Sequence[int]) -> list[int]:
    return [entry for pair in zip(first, second, strict=True) for entry in pair]


class _BatchBlocks(Op):
    Tblock_shape: DType = dtypes.int32

    static = ("block_shape", "paddings", "crops")

    def shape(self, x: Shape, block_shape: TensorType, borders: TensorType) -> Shape:
        count = borders.shape.merge_with([block_shape.shape.with_rank(1)[0], 2])[0]
        if count is None or not x.with_rank_at_least(count + 1):
            return Shape.unknown(x.rank)
        blocks: list[Any] = block_shape.elements() or [None] * count
        widths: list[Any] = borders.elements() or [None] * (2 * count)
        if any(block is not None and block < 1 for block in blocks):
            raise ShapeError(f"the block sizes must be positive, but are {blocks}")
        if any(width is not None and width < 0 for width in widths):
            raise ShapeError(f"the borders must not be negative, but are {widths}")
        axes = zip(x[1 : count + 1], blocks, widths[::2], widths[1::2], strict=True)
        sizes = [None if None in axis else self.resized(*axis) for axis in axes]
        batch = x[0]
        batch = (
            None if batch is None or None in blocks else self.batch_size(batch, math.prod(blocks))
        )
        return Shape([batch, *sizes]) + x[count + 1 :]

    def batch_size(self, size: int, block: int) -> Dim:
        raise NotImplementedError

    def resized(self, size: Any, block: int, before: int, after: int) -> Dim:
        raise NotImplementedError

    def batch_order(self, count: int, rank: int) -> list[int]:
        """Takes [batch, rows, block, cols, block, ...] to [*blocks, batch, rows, cols, ...]."""
        stop = 2 * count + 1
        return [*range(2, stop, 2), 0, *range(1, stop, 2), *range(stop, rank + count)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return with_rows_at(emit, node, -1, -1)


@register_op(
    inputs={"input": "T", "block_shape": "Tblock_shape", "paddings": "Tpaddings"},
    outputs=_OUTPUT,
    T=MOVABLE,
    Tblock_shape=INDICES,
    Tpaddings=INDICES,
)
class SpaceToBatchND(_BatchBlocks):
    """Pads the axes after the first, and makes a batch entry of each place within a block."""

    Tpaddings: DType = dtypes.int32

    def batch_size(self, size: int, block: int) -> Dim:
        return size * block

    def resized(self, size: Any, block: int, before: int, after: int) -> Dim:
        return _divided(before + size + after, block, "the padded size")

    def kernel(self, xp: Namespace, x: Array, block_shape: Array, paddings: Array) -> Array:
        blocks, count = block_shape.tolist(), len(block_shape)
        batch, rest = len(x), x.shape[count + 1 :]
        if paddings.any():
            widths = [(0, 0), *paddings.tolist(), *[(0, 0)] * len(rest)]
            x = xp.pad(x, widths, constant_values=zeros(xp, (), x.dtype))
        sizes = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
        split = x.reshape(batch, *_interleaved(sizes, blocks), *rest)
        moved = split.transpose(self.batch_order(count, x.ndim))
        return moved.reshape(batch * math.prod(blocks), *sizes, *rest)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.BatchToSpaceND(upstream, *node.inputs[1:])]


@register_op(
    inputs={"input": "T", "block_shape": "Tblock_shape", "crops": "Tcrops"},
    outputs=_OUTPUT,
    T=MOVABLE,
    Tblock_shape=INDICES,
    Tcrops=INDICES,
)
class BatchToSpaceND(_BatchBlocks):
    """The inverse of SpaceToBatchND."""

    Tcrops: DType = dtypes.int32

    def batch_size(self, size: int, block: int) -> Dim:
        return _divided(size, block, "the batch size")

    def resized(self, size: Any, block: int, before: int, after: int) -> Dim:
        if before + after > size * block:
            raise ShapeError(f"cannot crop {[before, after]} from an axis of size {size * block}")
        return int(size * block - before - after)

    def kernel(self, xp: Namespace, x: Array, block_shape: Array, crops: Array) -> Array:
        blocks, count = block_shape.tolist(), len(block_shape)
        batch = len(x) // math.prod(blocks)
        order = np.argsort(self.batch_order(count, x.ndim)).tolist()
        moved = x.reshape(*blocks, batch, *x.shape[1:]).transpose(order)
        sizes = [size * block for size, block in zip(x.shape[1:], blocks, strict=False)]
        kept = [slice(a, size - b) for size, (a, b) in zip(sizes, crops.tolist(), strict=True)]
        return moved.reshape(batch, *sizes, *x.shape[count + 1 :])[(slice(None), *kept)]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.SpaceToBatchND(upstream, *node.inputs[1:])]


class _DepthBlocks(Op):
    block_size: int
    data_format: Literal["NHWC", "NCHW"] = "NHWC"

    batch = over_examples()

    def shape(self, x: Shape) -> Shape:
        if self.block_size < 2:
            raise ShapeError(f"block_size must be at least 2, but is {self.block_size}")
        sizes = dict(zip(self.data_format, x.with_rank(4), strict=True))
        return Shape(self.resized(axis, size) for axis, size in sizes.items())

    def resized(self, axis: str, size: Dim) -> Dim:
        raise NotImplementedError

    def kernel(self, xp: Namespace, x: Array) -> Array:
        dims = dict(zip(self.data_format, self.shape(Shape(x.shape)), strict=True))
        x = x.transpose([self.data_format.index(axis) for axis in "NHWC"])
        moved = x.reshape(self.split(*x.shape)).swapaxes(2, 3)
        y = moved.reshape([dims[axis] for axis in "NHWC"])
        return y.transpose(["NHWC".index(axis) for axis in self.data_format])

    def split(self, batch: int, height: int, width: int, channels: int) -> list[int]:
        """The input's shape with the block's two axes on their own."""
        raise NotImplementedError


@register_op(inputs={"input": "T"}, outputs=_OUTPUT, T=MOVABLE)
class SpaceToDepth(_DepthBlocks):
    """Makes one pixel of each square block, by joining their channels."""

    def resized(self, axis: str, size: Dim) -> Dim:
        if axis in "HW":
            return _divided(size, self.block_size, "the image's side")
        return size and size * self.block_size**2 if axis == "C" else size

    def split(self, batch: int, height: int, width: int, channels: int) -> list[int]:
        block = self.block_size
        return [batch, height // block, block, width // block, block, channels]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.DepthToSpace(upstream, **self.attrs)]


@register_op(inputs={"input": "T"}, outputs=_OUTPUT, T=MOVABLE)
class DepthToSpace(_DepthBlocks):
    """The inverse of SpaceToDepth."""

    def resized(self, axis: str, size: Dim) -> Dim:
        if axis == "C":
            return _divided(size, self.block_size**2, "the number of channels")
        return size and size * self.block_size if axis in "HW" else size

    def split(self, batch: int, height: int, width: int, channels: int) -> list[int]:
        block = self.block_size
        return [batch, height, width, block, block, channels // block**2]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.SpaceToDepth(upstream, **self.attrs)]
