"""Ops that lay out the contents of each window of an image, or pick one element of them."""

from __future__ import annotations

import functools
import math
from typing import Any, ClassVar, Literal, cast

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, PLAIN, REALS, DType
from ...graph.errors import ShapeError, UnimplementedError
from ...graph.op import NoBatchingRule
from ...graph.registry import bind
from ...graph.shapes import merge_dims
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
    zeros_if_none,
)
from ..core.batching import Batch, over_examples
from .window_geometry import Sliding

_FILTERED = {"input": "T", "filter": "T"}
_BACKWARD = {**_FILTERED, "out_backprop": "T"}


class _Windowed(Op):
    """Its window moves as a convolution's does, with the channels last."""

    strides: tuple[int, ...]
    padding: Literal["SAME", "VALID"]

    rank: ClassVar[int] = 4

    def spatial(self, attr: str) -> tuple[int, ...]:
        values: tuple[int, ...] = self.attrs.get(attr, (1,) * self.rank)
        if len(values) != self.rank or min(values) < 1:
            raise ShapeError(f"{attr} must be {self.rank} positive numbers, not {list(values)}")
        if (values[0], values[-1]) != (1, 1):
            raise UnimplementedError(f"{attr} must be 1 for the batch and the channels")
        return values[1:-1]

    @functools.cached_property
    def sliding(self) -> Sliding:
        strides, rates = ((1, *self.spatial(attr), 1) for attr in ("strides", "rates"))
        attrs = {"strides": strides, "dilations": rates, "padding": self.padding}
        return cast(Sliding, bind(f"Conv{self.rank - 2}D", [dtypes.float32] * 2, attrs))

    def stops(self, x: Shape, window: Shape) -> Shape:
        """The shape of a result with one element for each window and channel."""
        batch, sizes, channels = self.sliding.parts(x)
        return Shape([batch, *self.sliding.counts(sizes, window.as_list()), channels])

    def contents(self, xp: Namespace, x: Array, window: tuple[int, ...], fill: int = 0) -> Array:
        """The windows as [batch, *stops, elements, channels]."""
        *stops, channels = self.stops(Shape(x.shape), Shape(window)).sizes()
        if not math.prod(stops) * channels:
            return xp.zeros((*stops, math.prod(window), channels), x.dtype)
        return self.sliding.patches(xp, x, window, fill)

    def pixels(self, xp: Namespace, x: Array, window: tuple[int, ...]) -> Array:
        """The number of the pixel at each place in `contents`, which is -1 for padding."""
        numbers = xp.arange(math.prod(x.shape[1:-1])).reshape(1, *x.shape[1:-1], 1)
        return self.contents(xp, numbers, window, -1)

    def first_maxima(self, xp: Namespace, values: Array, pixels: Array) -> tuple[Array, Array]:
        """Each window's maximum, and the first place that has it. Padding never wins."""
        lowest = np.array(self.T.min, self.T.numpy)
        largest = xp.where(pixels < 0, lowest, values).max(-2, initial=lowest, keepdims=True)
        wins = (pixels >= 0) & ((values == largest) | (values != values))
        return largest[..., 0, :], (2 * wins + (pixels >= 0)).argmax(-2)


def _at(xp: Namespace, contents: Array, places: Array) -> Array:
    return xp.take_along_axis(contents, places[..., None, :], -2)[..., 0, :]


class _Patches(_Windowed):
    ksizes: tuple[int, ...]

    batch = over_examples()

    def shape(self, x: Shape) -> Shape:
        window = self.spatial("ksizes")
        *stops, channels = self.stops(x, Shape(window))
        return Shape([*stops, channels and channels * math.prod(window)])

    def lower(self, xp: Namespace, x: Array) -> Array:
        dims = self.shape(Shape(x.shape)).sizes()
        return self.contents(xp, x, self.spatial("ksizes")).reshape(dims)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        dims = emit.Shape(node.inputs[0])
        count = emit.Prod(dims[1:-1], 0)
        # The patches of an image of pixel numbers say where each element came from.
        numbers = emit.Reshape(emit.Range(0, count, 1) + 1, emit.PadV2(dims[1:-1], [[1, 1]], 1))
        attrs = {name: value for name, value in self.attrs.items() if name != "T"}
        sources = emit.Reshape(getattr(emit, self.name)(numbers, **attrs) - 1, [-1])
        shares = emit.Reshape(upstream, emit.Pack([dims[0], emit.Size(sources), dims[-1]]))
        totals = emit.UnsortedSegmentSum(emit.Transpose(shares, [1, 0, 2]), sources, count)
        return [emit.Reshape(emit.Transpose(totals, [1, 0, 2]), dims)]


@register_op(inputs={"images": "T"}, outputs={"patches": "T"}, T=PLAIN)
class ExtractImagePatches(_Patches):
    """Each window of an image, flattened into the channels."""

    rates: tuple[int, ...]


@register_op(inputs={"input": "T"}, outputs={"patches": "T"}, T=REALS)
class ExtractVolumePatches(_Patches):
    """Each window of a volume, flattened into the channels."""

    rank = 5


class _Dilating(_Windowed):
    rates: tuple[int, ...]

    def dilated_shape(self, x: Shape, filters: Shape) -> Shape:
        *stops, channels = self.stops(x, filters.with_rank(3)[:2])
        if 0 in filters.with_rank(3)[:2]:
            raise ShapeError(f"the filter's window must not be empty, but its shape is {filters}")
        return Shape([*stops, merge_dims(channels, filters[2], "the channel counts")])

    def dilate(self, xp: Namespace, x: Array, filters: Array) -> tuple[Array, Array]:
        height, width, channels = filters.shape
        raised = self.contents(xp, x, (height, width)) + filters.reshape(height * width, channels)
        return self.first_maxima(xp, raised, self.pixels(xp, x, (height, width)))


@register_op(inputs=_FILTERED, outputs={"output": "T"}, T=REALS)
class Dilation2D(_Dilating):
    """The maximum of each window plus a filter of [height, width, channels]."""

    batch = over_examples(0)

    def shape(self, x: Shape, filters: Shape) -> Shape:
        return self.dilated_shape(x, filters)

    def lower(self, xp: Namespace, x: Array, filters: Array) -> Array:
        return self.dilate(xp, x, filters)[0]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        attrs = {name: self.attrs[name] for name in ("strides", "rates", "padding")}
        transposes = emit.Dilation2DBackpropInput, emit.Dilation2DBackpropFilter
        return [
            transpose(*node.inputs, upstream, **attrs) if needed else None
            for transpose, needed in zip(transposes, node.needs, strict=True)
        ]


@register_op(inputs=_BACKWARD, outputs={"in_backprop": "T"}, T=REALS)
class Dilation2DBackpropInput(_Dilating):
    """Sends each window's gradient to the pixel that won it."""

    batch = over_examples(0, 2)

    def shape(self, x: Shape, filters: Shape, grad: Shape) -> Shape:
        self.dilated_shape(x, filters).assert_is_compatible_with(grad)
        return x.with_rank(4)

    def lower(self, xp: Namespace, x: Array, filters: Array, grad: Array) -> Array:
        batch, height, width, channels = x.shape
        winners = _at(xp, self.pixels(xp, x, filters.shape[:2]), self.dilate(xp, x, filters)[1])
        places = np.arange(batch)[:, None, None, None], xp.maximum(winners, 0), np.arange(channels)
        blank = xp.zeros((batch, height * width, channels), x.dtype)
        return xp.scatter(blank, places, xp.where(winners < 0, 0, grad), "add").reshape(x.shape)


@register_op(inputs=_BACKWARD, outputs={"filter_backprop": "T"}, T=REALS)
class Dilation2DBackpropFilter(_Dilating):
    """Sends each window's gradient to the element of the filter that won it."""

    def shape(self, x: Shape, filters: Shape, grad: Shape) -> Shape:
        self.dilated_shape(x, filters).assert_is_compatible_with(grad)
        return filters.with_rank(3)

    def lower(self, xp: Namespace, x: Array, filters: Array, grad: Array) -> Array:
        _, width, channels = filters.shape
        places = *divmod(self.dilate(xp, x, filters)[1], width), np.arange(channels)
        return xp.scatter(xp.zeros_like(filters), places, grad, "add")


class _WithArgmax(_Windowed):
    ksize: tuple[int, ...]
    include_batch_in_index: bool = False

    def pooled_shape(self, x: Shape) -> Shape:
        return self.stops(x, Shape(self.spatial("ksize")))

    def image_starts(self, x: Array) -> Array:
        """Where each image begins in the flattened batch."""
        return np.arange(len(x)).reshape(-1, 1, 1, 1) * math.prod(x.shape[1:])

    def batch(self, emit: Builder, node: Batch) -> Any:
        if self.include_batch_in_index:
            raise NoBatchingRule("its indices count the examples")
        return over_examples()(self, emit, node)


@register_op(
    inputs={"input": "T"}, outputs={"output": "T", "argmax": "Targmax"}, T=REALS, Targmax=INDICES
)
class MaxPoolWithArgmax(_WithArgmax):
    """MaxPool, and each maximum's index in its flattened image or in the flattened batch."""

    Targmax: DType = dtypes.int64

    def shape(self, x: Shape) -> list[Shape]:
        return [self.pooled_shape(x)] * 2

    def lower(self, xp: Namespace, x: Array) -> list[Array]:
        window, channels = self.spatial("ksize"), x.shape[3]
        pixels, values = self.pixels(xp, x, window), self.contents(xp, x, window)
        _, places = self.first_maxima(xp, values, pixels)
        indices = _at(xp, pixels, places) * channels + np.arange(channels)
        starts = self.image_starts(x) * self.include_batch_in_index
        return [_at(xp, values, places), starts + indices]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        attrs = {name: value for name, value in self.attrs.items() if not name.startswith("T")}
        grad = zeros_if_none(emit, upstream[0], node.outputs[0])
        return [emit.MaxPoolGradWithArgmax(node.inputs[0], grad, node.outputs[1], **attrs)]


@register_op(
    inputs={"input": "T", "grad": "T", "argmax": "Targmax"},
    outputs={"output": "T"},
    T=REALS,
    Targmax=INDICES,
)
class MaxPoolGradWithArgmax(_WithArgmax):
    """Adds each window's gradient to the element at its index."""

    checked = ("argmax",)

    def shape(self, x: Shape, grad: Shape, indices: Shape) -> Shape:
        self.pooled_shape(x).merge_with(grad).merge_with(indices)
        return x.with_rank(4)

    def in_batch(self, x: Array, indices: Array) -> Array:
        return indices if self.include_batch_in_index else indices + self.image_starts(x)

    def check(self, xp: Namespace, x: Array, grad: Array, indices: Array) -> None:
        xp.require_in_range(self.in_batch(x, indices), x.size, "argmax")

    def kernel(self, xp: Namespace, x: Array, grad: Array, indices: Array) -> Array:
        blank = xp.zeros(x.size, x.dtype)
        return xp.scatter(blank, self.in_batch(x, indices), grad, "add").reshape(x.shape)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        kept = 0 if self.include_batch_in_index else 1
        dims = emit.ConcatV2([emit.Shape(upstream)[:kept], [-1]], 0)
        flat = emit.Reshape(upstream, dims)
        return [None, emit.GatherV2(flat, node.inputs[2], kept, batch_dims=kept)]
