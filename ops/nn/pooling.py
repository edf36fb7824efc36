"""The maximum or the mean of each window of an image or a volume."""

from __future__ import annotations

import functools
import math
from typing import Any, ClassVar, Literal

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import FLOATS, REALS, UP_TO_FLOAT32, DType
from ...graph.errors import ShapeError, UnimplementedError
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    TensorType,
    register_op,
    shape_of,
)
from ..core.batching import over_examples
from ..core.elementwise import widen
from .window_geometry import MAX_UNROLLED_TAPS, Sliding, transposed

_OUTPUT = {"output": "T"}
_OF_MAXIMA = {"orig_input": "T", "orig_output": "T", "grad": "T"}
_OF_MEANS = {"orig_input_shape": "int32", "grad": "T"}

# In a volume, TensorFlow gives the whole gradient to every element this close to the maximum.
_TIE = 1e-5


class _Pool(Sliding):
    ksize: tuple[int, ...]
    padding: Literal["SAME", "VALID", "EXPLICIT"]

    # The name of the forward op. Those of its gradients add "Grad" and "GradGrad".
    family: ClassVar[str]

    batch = over_examples()

    @property
    def window(self) -> list[int]:
        return self.spatial("ksize")

    def pooled_shape(self, x: Shape) -> Shape:
        batch, sizes, channels = self.parts(x)
        for border, size in zip(self.stated_borders(), self.window, strict=True):
            if max(border) >= size:
                raise ShapeError(f"the padding {border} must be smaller than the window, {size}")
        return self.image_shape(batch, self.counts(sizes, self.window), channels)

    def reduce(self, xp: Namespace, x: Array, start: Any, combine: Any) -> Array:
        is_empty = 0 in self.counts(x.shape[1:-1], self.window)
        if math.prod(self.window) <= MAX_UNROLLED_TAPS and not is_empty:
            # XLA vectorizes this, and not its own windows, which take twenty times as long.
            taps = self.all_taps(xp, x, self.window, start)
            return functools.reduce(combine, taps, np.array(start, x.dtype))
        borders = [(0, 0), *self.borders(x.shape[1:-1], self.window), (0, 0)]
        window, steps = (1, *self.window, 1), (1, *self.steps, 1)
        return xp.lax.reduce_window(x, np.array(start, x.dtype), combine, window, steps, borders)

    def sibling(self, emit: Builder, suffix: str, *inputs: GradValue) -> GradValue:
        return getattr(emit, self.family + suffix)(*inputs, **self.geometry)


class _Planar(_Pool):
    padding: Literal["SAME", "VALID"]
    data_format: Literal["NHWC", "NCHW"] = "NHWC"


class _Bordered(_Pool):
    explicit_paddings: tuple[int, ...] = ()
    data_format: Literal["NHWC", "NCHW"] = "NHWC"


class _Solid(_Pool):
    padding: Literal["SAME", "VALID"]
    data_format: Literal["NDHWC", "NCDHW"] = "NDHWC"


class _Max(_Pool):
    def shape(self, x: Shape) -> Shape:
        return self.pooled_shape(x)

    def lower(self, xp: Namespace, x: Array) -> Array:
        pooled = self.reduce(xp, self.to_channels_last(xp, x), self.T.min, xp.lax.max)
        return self.from_channels_last(xp, pooled)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sibling(emit, "Grad", node.inputs[0], node.outputs[0], upstream)]


def _as_floats(x: Array) -> Array:
    return x.astype(np.float64) if x.dtype.kind in "iu" else widen(x)


class _AtMaxima(_Pool):
    """Moves values between the windows and the places of their maxima."""

    def winners(self, xp: Namespace, patches: Array) -> Array:
        return xp.arange(patches.shape[-2])[:, None] == patches.argmax(-2, keepdims=True)

    def pick(self, xp: Namespace, x: Array, values: Array) -> Array:
        """For each window, the element of `values` that stands where `x` is largest."""
        dims = self.pooled_shape(Shape(x.shape)).sizes()
        if not (x.size and math.prod(dims)):
            return xp.zeros(dims, values.dtype)
        x, values = self.to_channels_last(xp, _as_floats(x)), self.to_channels_last(xp, values)
        wins = self.winners(xp, self.patches(xp, x, self.window, -np.inf))
        picked = xp.where(wins, self.patches(xp, values, self.window), 0).sum(-2)
        return self.from_channels_last(xp, picked)


class _MaxGrad(_AtMaxima):
    def shape(self, x: Shape, y: Shape, grad: Shape) -> Shape:
        self.pooled_shape(x).merge_with(y).merge_with(grad)
        return x.with_rank(self.rank)

    def lower(self, xp: Namespace, x: Array, y: Array, grad: Array) -> Array:
        return transposed(xp, functools.partial(self.pick, xp, x), x.shape, _as_floats(grad))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, y, _ = node.inputs
        flat = [emit.ZerosLike(x), emit.ZerosLike(y)]
        geometry = self.geometry
        if widths := geometry.pop("explicit_paddings", ()):
            # MaxPoolGradGrad cannot pad for itself.
            rows = np.reshape(widths, (-1, 2))
            x, upstream = emit.PadV2(x, rows, self.T.min), emit.Pad(upstream, rows)
            geometry["padding"] = "VALID"
        return [*flat, getattr(emit, self.family + "GradGrad")(x, y, upstream, **geometry)]


class _MaxGradGrad(_AtMaxima):
    def shape(self, x: Shape, y: Shape, grad: Shape) -> Shape:
        return self.pooled_shape(x.merge_with(grad)).merge_with(y)

    def lower(self, xp: Namespace, x: Array, y: Array, grad: Array) -> Array:
        return self.pick(xp, x, grad)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, y, _ = node.inputs
        return [emit.ZerosLike(x), emit.ZerosLike(y), self.sibling(emit, "Grad", x, y, upstream)]


@register_op(inputs={"input": "T"}, outputs=_OUTPUT, T=REALS)
class MaxPool(_Bordered, _Max):
    """The maximum of each window of an image, or else of each run of its channels."""

    T: DType = dtypes.float32
    family = "MaxPool"

    def shape(self, x: Shape) -> Shape:
        _, _, run = window = self.per_axis("ksize")
        if run == 1:
            return super().shape(x)
        batch, sizes, channels = self.parts(x)
        if not window == self.per_axis("strides") == (1, [1, 1], run) or (channels or 0) % run:
            raise UnimplementedError(
                "a window over channels must equal the strides, span no other axis, "
                "and divide the channels evenly"
            )
        if any(map(any, self.stated_borders())):
            raise UnimplementedError("a window over channels cannot be padded")
        return self.image_shape(batch, sizes, channels and channels // run)

    def lower(self, xp: Namespace, x: Array) -> Array:
        if self.per_axis("ksize")[2] == 1:
            return super().lower(xp, x)
        lowest = np.array(self.T.min, x.dtype)
        return xp.lax.reduce_window(x, lowest, xp.lax.max, self.ksize, self.strides, "VALID")


@register_op(inputs=_OF_MAXIMA, outputs=_OUTPUT, T=REALS)
class MaxPoolGrad(_Bordered, _MaxGrad):
    """Sends each window's gradient to the first of its largest elements."""

    T: DType = dtypes.float32
    family = "MaxPool"


@register_op(inputs=_OF_MAXIMA, outputs=_OUTPUT, T=REALS)
class MaxPoolGradGrad(_Planar, _MaxGradGrad):
    """The transpose of MaxPoolGrad."""

    family = "MaxPool"


@register_op(inputs={"input": "T"}, outputs=_OUTPUT, T=UP_TO_FLOAT32)
class MaxPool3D(_Solid, _Max):
    """The maximum of each window of a volume."""

    family = "MaxPool3D"


@register_op(
    inputs={**_OF_MAXIMA, "orig_input": "TInput", "orig_output": "TInput"},
    outputs=_OUTPUT,
    T=UP_TO_FLOAT32,
    TInput=UP_TO_FLOAT32,
)
class MaxPool3DGrad(_Solid, _MaxGrad):
    """Sends each window's gradient to all of its largest elements."""

    T: DType = dtypes.float32
    TInput: DType = dtypes.float32
    family = "MaxPool3D"

    def winners(self, xp: Namespace, patches: Array) -> Array:
        return patches.max(-2, keepdims=True) - patches < _TIE


@register_op(inputs=_OF_MAXIMA, outputs=_OUTPUT, T=REALS)
class MaxPool3DGradGrad(_Solid, _MaxGradGrad):
    """For each window of a volume, the element of `grad` at its first maximum."""

    family = "MaxPool3D"


class _Averaging(_Pool):
    def average(self, xp: Namespace, x: Array) -> Array:
        dims = self.pooled_shape(Shape(x.shape)).sizes()
        if not math.prod(dims):
            return xp.zeros(dims, x.dtype)
        x = self.to_channels_last(xp, x)
        totals = self.reduce(xp, x, 0, xp.lax.add)
        sizes, covered = x.shape[1:-1], np.ones((), x.dtype)
        for axis, (before, _) in enumerate(self.borders(sizes, self.window)):
            starts = np.arange(totals.shape[axis + 1]) * self.steps[axis] - before
            inside = np.minimum(starts + self.window[axis], sizes[axis]) - np.maximum(starts, 0)
            covered = np.multiply.outer(covered, inside.astype(x.dtype))
        return self.from_channels_last(xp, totals / covered[None, ..., None])


class _Average(_Averaging):
    def shape(self, x: Shape) -> Shape:
        return self.pooled_shape(x)

    def lower(self, xp: Namespace, x: Array) -> Array:
        return self.average(xp, widen(x))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sibling(emit, "Grad", shape_of(emit, node.inputs[0]), upstream)]


class _AverageGrad(_Averaging):
    static = ("orig_input_shape",)
    batch = over_examples(1, sizes=0)

    def shape(self, sizes: TensorType, grad: Shape) -> Shape:
        x = sizes.as_shape().with_rank(self.rank)
        self.pooled_shape(x).assert_is_compatible_with(grad)
        return x

    def lower(self, xp: Namespace, sizes: Array, grad: Array) -> Array:
        return transposed(xp, functools.partial(self.average, xp), sizes.tolist(), widen(grad))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [None, self.sibling(emit, "", upstream)]


@register_op(inputs={"value": "T"}, outputs=_OUTPUT, T=FLOATS)
class AvgPool(_Planar, _Average):
    """The mean of each window of an image. Padding is not counted."""

    family = "AvgPool"


@register_op(inputs=_OF_MEANS, outputs=_OUTPUT, T=FLOATS)
class AvgPoolGrad(_Planar, _AverageGrad):
    """The transpose of AvgPool."""

    family = "AvgPool"


@register_op(inputs={"input": "T"}, outputs=_OUTPUT, T=FLOATS)
class AvgPool3D(_Solid, _Average):
    """The mean of each window of a volume. Padding is not counted."""

    family = "AvgPool3D"


@register_op(inputs=_OF_MEANS, outputs=_OUTPUT, T=FLOATS)
class AvgPool3DGrad(_Solid, _AverageGrad):
    """The transpose of AvgPool3D."""

    family = "AvgPool3D"
