"""Convolutions, and their transposes with respect to the image and to the filter.

A filter is [*window, input channels per group, output channels]. A depthwise one is
[*window, input channels, outputs per channel].
"""

from __future__ import annotations

import math
from typing import Any, ClassVar, Literal

from ...graph import dtypes
from ...graph.dtypes import FLOATS, INDICES, DType
from ...graph.errors import ShapeError
from ...graph.shapes import Dim, merge_dims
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
from ..core.batching import Batch, length_of, over_examples
from ..core.elementwise import widen
from . import cpu_convolutions
from .batched_convolutions import BatchedConvolution
from .cpu_convolutions import Goal
from .window_geometry import Sliding, transposed

_FORWARD = {"input": "T", "filter": "T"}
_FOR_INPUT = {"input_sizes": "int32", "filter": "T", "out_backprop": "T"}
_FOR_FILTER = {"input": "T", "filter_sizes": "int32", "out_backprop": "T"}
_OUTPUT = {"output": "T"}


class _Convolution(Sliding):
    # The names of the forward op, and of its transposes for the image and for the filter.
    family: ClassVar[tuple[str, str, str]]

    def output_channels(self, channels: Dim, per_group: Dim, outputs: Dim) -> Dim:
        if channels is None or per_group is None:
            return outputs
        if not channels or not per_group or channels % per_group:
            raise ShapeError(
                f"the input's {channels} channels are not a positive multiple of "
                f"the filter's {per_group}"
            )
        if outputs is not None and outputs % (groups := channels // per_group):
            raise ShapeError(f"{outputs} output channels do not divide into {groups} groups")
        return outputs

    def output_shape(self, x: Shape, filters: Shape) -> Shape:
        batch, sizes, channels = self.parts(x)
        *window, per_group, outputs = filters.with_rank(self.rank)
        if 0 in window:
            raise ShapeError(f"the filter's window must not be empty, but its shape is {filters}")
        outputs = self.output_channels(channels, per_group, outputs)
        return self.image_shape(batch, self.counts(sizes, window), outputs)

    def convolve(self, xp: Namespace, x: Array, filters: Array, goal: Goal) -> Array:
        dims = self.output_shape(Shape(x.shape), Shape(filters.shape)).sizes()
        if not (x.size and filters.size and math.prod(dims)):
            return xp.zeros(dims, x.dtype)
        slid = self.slide(xp, self.to_channels_last(xp, x), filters, goal)
        return self.from_channels_last(xp, slid)

    def slide(self, xp: Namespace, x: Array, filters: Array, goal: Goal) -> Array:
        return cpu_convolutions.dense(xp, self, x, filters, goal)

    def forward(self, emit: Builder, x: GradValue, filters: GradValue) -> GradValue:
        return getattr(emit, self.family[0])(x, filters, **self.geometry)

    def for_input(self, emit: Builder, x: GradValue, filters: GradValue, y: GradValue) -> GradValue:
        return getattr(emit, self.family[1])(shape_of(emit, x), filters, y, **self.geometry)

    def for_filter(
        self, emit: Builder, x: GradValue, filters: GradValue, y: GradValue
    ) -> GradValue:
        return getattr(emit, self.family[2])(x, shape_of(emit, filters), y, **self.geometry)


class _Forward(_Convolution):
    def shape(self, x: Shape, filters: Shape) -> Shape:
        return self.output_shape(x, filters)

    def lower(self, xp: Namespace, x: Array, filters: Array) -> Array:
        return self.convolve(xp, widen(x), widen(filters), "output")

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, filters = node.inputs
        return [
            self.for_input(emit, x, filters, upstream) if node.needs[0] else None,
            self.for_filter(emit, x, filters, upstream) if node.needs[1] else None,
        ]

    def batch(self, emit: Builder, node: Batch) -> Any:
        if not node.varies[1]:
            return over_examples(0)(self, emit, node)
        return BatchedConvolution(self, emit, node, node.row_shape(0), node.row_shape(1)).forward()


class _ForInput(_Convolution):
    static = ("input_sizes",)

    def input_shape(self, sizes: Shape, filters: Shape, y: Shape) -> Shape:
        return sizes

    def shape(self, sizes: TensorType, filters: Shape, y: Shape) -> Shape:
        batch, spatial, channels = self.parts(self.input_shape(sizes.as_shape(), filters, y))
        x = self.image_shape(batch, spatial, channels)
        return self.image_shape(self.output_shape(x, filters).merge_with(y)[0], spatial, channels)

    def lower(self, xp: Namespace, sizes: Array, filters: Array, y: Array) -> Array:
        dims = self.input_shape(Shape(sizes.tolist()), Shape(filters.shape), Shape(y.shape))
        if y.dtype.kind == "i":
            # JAX transposes floats only. These sums are exact below 2**53.
            filters, y = filters.astype(float), y.astype(float)
        filters, y = widen(filters), widen(y)
        return transposed(xp, lambda x: self.convolve(xp, x, filters, "image"), dims, y)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        _, filters, y = node.inputs
        return [
            None,
            self.for_filter(emit, upstream, filters, y) if node.needs[1] else None,
            self.forward(emit, upstream, filters) if node.needs[2] else None,
        ]

    def batch(self, emit: Builder, node: Batch) -> Any:
        if node.varies[1]:
            shapes = node.results[0], node.row_shape(1)
            return BatchedConvolution(self, emit, node, *shapes).for_input()
        states_examples = length_of(node.inputs[0]) == self.rank
        return over_examples(2, sizes=0 if states_examples else None)(self, emit, node)


class _ForFilter(_Convolution):
    static = ("filter_sizes",)

    def shape(self, x: Shape, sizes: TensorType, y: Shape) -> Shape:
        filters = sizes.as_shape().with_rank(self.rank)
        self.output_shape(x, filters).assert_is_compatible_with(y)
        return filters

    def lower(self, xp: Namespace, x: Array, sizes: Array, y: Array) -> Array:
        x, y = widen(x), widen(y)
        return transposed(xp, lambda w: self.convolve(xp, x, w, "filter"), sizes.tolist(), y)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, _, y = node.inputs
        return [
            self.for_input(emit, x, upstream, y) if node.needs[0] else None,
            None,
            self.forward(emit, x, upstream) if node.needs[2] else None,
        ]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return BatchedConvolution(self, emit, node, node.row_shape(0), node.results[0]).for_filter()


class _OverPlanes(_Convolution):
    padding: Literal["SAME", "VALID", "EXPLICIT"]
    explicit_paddings: tuple[int, ...] = ()
    data_format: Literal["NHWC", "NCHW"] = "NHWC"
    dilations: tuple[int, ...] = (1, 1, 1, 1)


class _Dense2D(_OverPlanes):
    # A hint for accelerators; it never changes a result on the CPU.
    use_cudnn_on_gpu: bool = True

    family = ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")


class _Dense3D(_Convolution):
    padding: Literal["SAME", "VALID"]
    data_format: Literal["NDHWC", "NCDHW"] = "NDHWC"
    dilations: tuple[int, ...] = (1, 1, 1, 1, 1)

    family = ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
    refusal = ShapeError


class _Depthwise(_OverPlanes):
    family = (
        "DepthwiseConv2dNative",
        "DepthwiseConv2dNativeBackpropInput",
        "DepthwiseConv2dNativeBackpropFilter",
    )
    refusal = ShapeError
    is_depthwise = True

    def output_channels(self, channels: Dim, per_group: Dim, outputs: Dim) -> Dim:
        channels = merge_dims(channels, per_group, "the input's and the filter's channel counts")
        return None if channels is None or outputs is None else channels * outputs

    def slide(self, xp: Namespace, x: Array, filters: Array, goal: Goal) -> Array:
        return cpu_convolutions.depthwise(xp, self, x, filters)


@register_op(inputs=_FORWARD, outputs=_OUTPUT, T=(*FLOATS, dtypes.int32))
class Conv2D(_Dense2D, _Forward):
    """Correlates images with filters. A filter with fewer channels splits them into groups."""


@register_op(inputs=_FOR_INPUT, outputs=_OUTPUT, T=(*FLOATS, dtypes.int32))
class Conv2DBackpropInput(_Dense2D, _ForInput):
    """The transpose of Conv2D for its images. `input_sizes` may be just a height and a width."""

    def input_shape(self, sizes: Shape, filters: Shape, y: Shape) -> Shape:
        if sizes.rank != 2:
            return sizes
        return self.image_shape(y.with_rank(4)[0], sizes.as_list(), filters.with_rank(4)[2])


@register_op(inputs=_FOR_FILTER, outputs=_OUTPUT, T=FLOATS)
class Conv2DBackpropFilter(_Dense2D, _ForFilter):
    """The transpose of Conv2D for its filter."""


@register_op(inputs=_FORWARD, outputs=_OUTPUT, T=FLOATS)
class Conv3D(_Dense3D, _Forward):
    """Correlates volumes with filters."""


@register_op(
    inputs={**_FOR_INPUT, "input_sizes": "Tshape"}, outputs=_OUTPUT, T=FLOATS, Tshape=INDICES
)
class Conv3DBackpropInputV2(_Dense3D, _ForInput):
    """The transpose of Conv3D for its volumes."""

    Tshape: DType = dtypes.int32


@register_op(inputs=_FOR_FILTER, outputs=_OUTPUT, T=FLOATS)
class Conv3DBackpropFilterV2(_Dense3D, _ForFilter):
    """The transpose of Conv3D for its filter."""


@register_op(inputs=_FORWARD, outputs=_OUTPUT, T=FLOATS)
class DepthwiseConv2dNative(_Depthwise, _Forward):
    """Correlates each channel with filters of its own."""


@register_op(inputs=_FOR_INPUT, outputs=_OUTPUT, T=FLOATS)
class DepthwiseConv2dNativeBackpropInput(_Depthwise, _ForInput):
    """The transpose of DepthwiseConv2dNative for its images."""


@register_op(inputs=_FOR_FILTER, outputs=_OUTPUT, T=FLOATS)
class DepthwiseConv2dNativeBackpropFilter(_Depthwise, _ForFilter):
    """The transpose of DepthwiseConv2dNative for its filter."""
