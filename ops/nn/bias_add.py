"""Adding one number to each channel."""

from __future__ import annotations

from typing import Any, Literal

from ...graph.dtypes import NUMERIC
from ...graph.shapes import merge_dims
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
    register_op,
)
from ..core.batching import Batch, aligned
from ..core.summation import total


class _PerChannel(Op):
    data_format: Literal["NHWC", "NCHW"] = "NHWC"

    @property
    def channel_axis(self) -> int:
        return 1 if self.data_format == "NCHW" else -1


@register_op(inputs={"value": "T", "bias": "T"}, outputs={"output": "T"}, T=NUMERIC)
class BiasAdd(_PerChannel):
    """Adds a vector along the channel axis: the last one, or the second for NCHW."""

    def shape(self, value: Shape, bias: Shape) -> Shape:
        (channels,) = bias.with_rank(1)
        if not value.with_rank_at_least(2):
            return UNKNOWN
        dims, axis = value.as_list(), self.channel_axis
        dims[axis] = merge_dims(dims[axis], channels, "the numbers of channels and biases")
        return Shape(dims)

    def kernel(self, xp: Namespace, value: Array, bias: Array) -> Array:
        if self.data_format == "NCHW":
            bias = bias.reshape(bias.shape + (1,) * (value.ndim - 2))
        return value + bias

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        if not node.needs[1]:
            return [upstream]
        return [upstream, emit.BiasAddGrad(upstream, data_format=self.data_format)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        value, bias = node.inputs
        for _ in range(node.rank(0) - 2 if self.data_format == "NCHW" else 0):
            bias = emit.ExpandDims(bias, -1)
        return emit.AddV2(*aligned(emit, [value, bias], node.varies))


@register_op(inputs={"out_backprop": "T"}, outputs={"output": "T"}, T=NUMERIC)
class BiasAddGrad(_PerChannel):
    """The sum over every axis but that of the channels."""

    def shape(self, out_backprop: Shape) -> Shape:
        return Shape([out_backprop.with_rank_at_least(2)[self.channel_axis]])

    def kernel(self, xp: Namespace, out_backprop: Array) -> Array:
        axes = list(range(out_backprop.ndim))
        del axes[self.channel_axis]
        return total(xp, out_backprop, axes)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        zeros = emit.ZerosLike(node.inputs[0])
        return [emit.BiasAdd(zeros, upstream, data_format=self.data_format)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        axes = list(range(1, node.rank(0) + 1))
        del axes[self.channel_axis]
        return emit.Sum(node.inputs[0], axes)
