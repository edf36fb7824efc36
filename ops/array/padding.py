"""Ops that put a border around a tensor."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, NUMERIC, DType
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
from ..core.batching import Batch
from ..core.operands import known_value, sizes_like
from .creation import zeros

_INPUTS = {"input": "T", "paddings": "Tpaddings"}
_OUTPUTS = {"output": "T"}


class _Bordered(Op):
    """`paddings` has a row for each axis: the border's width before it, and after it."""

    Tpaddings: DType = dtypes.int32
    static = ("paddings",)

    def shape(self, x: Shape, paddings: TensorType) -> Shape:
        if not paddings.shape.is_compatible_with([x.rank, 2]):
            raise ShapeError(
                f"the paddings must have two columns and a row for each axis of {x}, "
                f"but have shape {paddings.shape}"
            )
        rank = paddings.shape.merge_with([x.rank, 2])[0]
        if rank is None:
            return x
        widths: list[Any] = paddings.elements() or [None] * (2 * rank)
        if any(width is not None and width < 0 for width in widths):
            raise ShapeError(f"the paddings must not be negative, but are {widths}")
        rows = zip(x.with_rank(rank), widths[::2], widths[1::2], strict=True)
        return Shape(None if None in row else self.resized(*row) for row in rows)

    def resized(self, size: Any, before: int, after: int) -> Dim:
        return int(before + size + after)

    def batch(self, emit: Builder, node: Batch) -> Any:
        x, widths, *fill = node.stacking([0])
        return node.again(x, emit.Pad(widths, [[1, 0], [0, 0]]), *fill)


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=MOVABLE, Tpaddings=INDICES)
class Pad(_Bordered):
    """Surrounds a tensor with zeros."""

    def kernel(self, xp: Namespace, x: Array, paddings: Array, fill: Array = None) -> Array:
        fill = zeros(xp, (), x.dtype) if fill is None else fill
        if xp.compiled:
            return xp.lax.pad(x, fill, [(*row, 0) for row in paddings.tolist()])
        result: Array = np.full(paddings.sum(1) + np.array(x.shape, int), fill, x.dtype)
        inner = [slice(row[0], row[0] + size) for row, size in zip(paddings, x.shape, strict=True)]
        result[(*inner, ...)] = x
        return result

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, paddings = node.inputs[:2]
        rows = known_value(paddings)
        begin = paddings[:, 0] if rows is None else [before for before, _ in rows]
        return [emit.Slice(upstream, begin, sizes_like(emit, x, paddings), Index=self.Tpaddings)]


@register_op(
    inputs={**_INPUTS, "constant_values": "T"}, outputs=_OUTPUTS, T=MOVABLE, Tpaddings=INDICES
)
class PadV2(Pad):
    """Surrounds a tensor with a value, which gradients treat as a constant."""

    def shape(self, x: Shape, paddings: TensorType, fill: Shape) -> Shape:  # type: ignore[override]
        fill.with_rank(0)
        return super().shape(x, paddings)


class _Mirrored(_Bordered):
    mode: Literal["REFLECT", "SYMMETRIC"]

    @property
    def skipped(self) -> int:
        """How many elements at each edge the mirror image leaves out."""
        return int(self.mode == "REFLECT")

    def check_widths(self, size: int, before: int, after: int) -> None:
        if max(before, after) > size - self.skipped and (size or before or after):
            raise ShapeError(
                f"an axis of size {size} is too short for {self.mode} paddings {[before, after]}"
            )


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=MOVABLE, Tpaddings=INDICES)
class MirrorPad(_Mirrored):
    """Surrounds a tensor with its mirror image, which repeats the edge if SYMMETRIC."""

    def resized(self, size: Any, before: int, after: int) -> Dim:
        self.check_widths(size, before, after)
        return super().resized(size, before, after)

    def kernel(self, xp: Namespace, x: Array, paddings: Array) -> Array:
        return xp.pad(x, paddings.tolist(), self.mode.lower()) if x.ndim else x

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.MirrorPadGrad(upstream, node.inputs[1], mode=self.mode)]


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=NUMERIC, Tpaddings=INDICES)
class MirrorPadGrad(_Mirrored):
    """Folds a mirrored border back, adding it to the elements that it mirrors."""

    def resized(self, size: Any, before: int, after: int) -> Dim:
        self.check_widths(size - before - after, before, after)
        return int(size - before - after)

    def kernel(self, xp: Namespace, x: Array, paddings: Array) -> Array:
        for axis, (before, after) in enumerate(paddings.tolist()):
            x = xp.moveaxis(x, axis, 0)
            stop = len(x) - after
            inner, edge = x[before:stop], self.skipped
            if before:
                inner = xp.scatter(inner, slice(edge, edge + before), x[:before][::-1], "add")
            if after:
                last = len(inner) - edge
                inner = xp.scatter(inner, slice(last - after, last), x[stop:][::-1], "add")
            x = xp.moveaxis(inner, 0, axis)
        return x

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.MirrorPad(upstream, node.inputs[1], mode=self.mode)]
