"""Batch normalization and local response normalization."""

from __future__ import annotations

import math
from typing import Any, Literal

from ...graph.dtypes import UP_TO_FLOAT32, DType, float32
from ...graph.errors import ShapeError
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
    shape_of,
    zeros_if_none,
)
from ..core.batching import Batch, Shared, divided, joined, moved, over_examples, sizes_of
from ..core.elementwise import widen
from ..core.summation import total

_ANY_FORMAT = Literal["NHWC", "NCHW", "NDHWC", "NCDHW"]


def _reserved(dtype: str, *numbers: int) -> dict[str, str]:
    return {f"reserve_space_{number}": dtype for number in numbers}


def _forward(dtype: str, *reserved: int) -> dict[str, Any]:
    statistics = {"batch_mean": dtype, "batch_variance": dtype, **_reserved(dtype, *reserved)}
    return {
        "inputs": {"x": "T", **dict.fromkeys(["scale", "offset", "mean", "variance"], dtype)},
        "outputs": {"y": "T", **statistics},
    }


def _backward(dtype: str, scale: str, *reserved: int) -> dict[str, Any]:
    unused = _reserved(dtype, reserved[-1] + 1, reserved[-1] + 2)
    return {
        "inputs": {"y_backprop": "T", "x": "T", "scale": scale, **_reserved(dtype, *reserved)},
        "outputs": {"x_backprop": "T", "scale_backprop": dtype, "offset_backprop": dtype, **unused},
    }


class _BatchNorm(Op):
    epsilon: float = 0.0001
    data_format: str = "NHWC"
    is_training: bool = True

    @property
    def channel_axis(self) -> int:
        return self.data_format.index("C")

    @property
    def other_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, letter in enumerate(self.data_format) if letter != "C")

    @property
    def spread(self) -> list[int]:
        """The shape in which a vector broadcasts along the channels."""
        return [-1 if letter == "C" else 1 for letter in self.data_format]

    @property
    def settings(self) -> dict[str, Any]:
        return {name: self.attrs[name] for name in ("epsilon", "data_format", "is_training")}

    def shapes(self, x: Shape, *vectors: Shape) -> tuple[Shape, Shape]:
        """The shapes of the image, and of a vector with an element for each channel."""
        x = x.with_rank(len(self.data_format))
        channels = Shape([x[self.channel_axis]])
        for vector in vectors:
            channels = channels.merge_with(vector)
        return x[: self.channel_axis] + channels + x[self.channel_axis + 1 :], channels

    def count(self, x: Array) -> int:
        return math.prod(x.shape[axis] for axis in self.other_axes)

    def along_channels(self, xp: Namespace, vector: Array) -> Array:
        return xp.expand_dims(vector, self.other_axes)

    def with_rows_as_channels(self, emit: Builder, node: Batch, images: int, vectors: int) -> Any:
        """For batching: five inputs are images and then vectors, and so are the first results."""
        axis, inputs = self.channel_axis, [*map(node.stacked, range(5)), *node.inputs[5:]]
        inputs[:images] = [
            joined(emit, moved(emit, x, 0, axis), axis, axis + 2) for x in inputs[:images]
        ]
        inputs[images:5] = [joined(emit, x) for x in inputs[images:5]]
        y, *others = node.again(*inputs)
        parts = [node.count, sizes_of(emit, node.inputs[0])[axis + node.varies[0]]]
        return [
            moved(emit, divided(emit, y, parts, axis), axis, 0),
            *(emit.Reshape(vector, parts) for vector in others[:vectors]),
            *map(Shared, others[vectors:]),
        ]


@register_op(**_forward("T", 1, 2), T=[float32])
class FusedBatchNorm(_BatchNorm):
    """Normalizes each channel by the batch's statistics or, unless training, by those given.

    It also returns running statistics, with an unbiased variance, and then those that it used.
    """

    exponential_avg_factor: float = 1.0
    data_format: Literal["NHWC", "NCHW"] = "NHWC"

    @property
    def reads_statistics(self) -> bool:
        return not self.is_training or self.exponential_avg_factor != 1

    def shape(self, x: Shape, scale: Shape, offset: Shape, *given: Shape) -> list[Shape]:
        given = tuple(vector.with_rank(1) for vector in given)
        x, channels = self.shapes(x, scale, offset, *given * self.reads_statistics)
        return [x, *[channels] * 4, SCALAR][: len(self.output_dtypes)]

    def kernel(
        self, xp: Namespace, x: Array, scale: Array, offset: Array, *given: Array
    ) -> list[Array]:
        x = widen(x)
        running = mean, variance = given
        if self.is_training:
            count, rate = self.count(x), self.exponential_avg_factor
            mean = total(xp, x, self.other_axes) / count
            squares = xp.square(x - self.along_channels(xp, mean))
            variance = total(xp, squares, self.other_axes) / count
            running = mean, variance * (count / max(count - 1, 1))
            if self.reads_statistics:
                pairs = zip(given, running, strict=True)
                running = tuple((1 - rate) * old + rate * new for old, new in pairs)
        centre, factor, shift = (
            self.along_channels(xp, vector)
            for vector in (mean, scale / xp.sqrt(variance + self.epsilon), offset)
        )
        y = (x - centre) * factor + shift
        return [y, *running, mean, variance, xp.zeros(())][: len(self.output_dtypes)]

    def gradient(
        self, emit: Builder, node: Applied, upstream: GradValue, *others: GradValue
    ) -> Gradients:
        # As in TensorFlow, no gradient flows through the statistics.
        x, scale = node.inputs[:2]
        used = node.outputs[3:5] if self.is_training else node.inputs[3:]
        backward = getattr(emit, self.name.replace("Norm", "NormGrad"))
        upstream = zeros_if_none(emit, upstream, node.outputs[0])
        return list(backward(upstream, x, scale, *used, *node.outputs[5:], **self.settings)[:3])

    def batch(self, emit: Builder, node: Batch) -> Any:
        return self.with_rows_as_channels(emit, node, images=1, vectors=4)


@register_op(**_forward("U", 1, 2), T=UP_TO_FLOAT32, U=[float32])
class FusedBatchNormV2(FusedBatchNorm):
    """FusedBatchNorm for 16-bit images too."""


@register_op(**_forward("U", 1, 2, 3), T=UP_TO_FLOAT32, U=[float32])
class FusedBatchNormV3(FusedBatchNorm):
    """FusedBatchNormV2 for volumes too. Its last output means nothing on the CPU."""

    data_format: _ANY_FORMAT = "NHWC"  # type: ignore[assignment]


@register_op(**_backward("T", "T", 1, 2), T=[float32])
class FusedBatchNormGrad(_BatchNorm):
    """FusedBatchNorm's gradients for x, scale and offset, given the mean and variance it used."""

    data_format: Literal["NHWC", "NCHW"] = "NHWC"

    def shape(self, dy: Shape, x: Shape, *vectors: Shape) -> list[Shape]:
        x, channels = self.shapes(x.merge_with(dy), *vectors[:3])
        return [x, channels, channels, Shape([0]), Shape([0])]

    def kernel(self, xp: Namespace, dy: Array, x: Array, *vectors: Array) -> list[Array]:
        scale, mean, variance = (self.along_channels(xp, vector) for vector in vectors[:3])
        dy, inverse = widen(dy), 1 / xp.sqrt(variance + self.epsilon)
        normal = (widen(x) - mean) * inverse
        for_scale, for_offset = (total(xp, v, self.other_axes, True) for v in (dy * normal, dy))
        if self.is_training:
            dy = dy - (for_offset + normal * for_scale) / self.count(x)
        unused = xp.zeros(0)
        return [dy * (scale * inverse), for_scale.ravel(), for_offset.ravel(), unused, unused]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        def precise(value: GradValue) -> GradValue:
            return value if value.dtype is float32 else emit.Cast(value, DstT=float32)

        def average(value: GradValue) -> GradValue:
            return emit.Mean(value, self.other_axes, keep_dims=True)

        def project(value: GradValue) -> GradValue:
            """Less the parts that the batch's own mean and variance absorb."""
            if not self.is_training:
                return value
            return value - average(value) - normal * average(value * normal)

        of_x, *of_vectors = (zeros_if_none(emit, upstream[i], node.outputs[i]) for i in range(3))
        dy, x, of_x = map(precise, [*node.inputs[:2], of_x])
        scale, mean, variance, of_scale, of_offset = (
            emit.Reshape(vector, self.spread) for vector in [*node.inputs[2:5], *of_vectors]
        )
        if self.is_training:
            mean = average(x)
            variance = average(emit.Square(x - mean))
        inverse = emit.Rsqrt(variance + self.epsilon)
        normal = (x - mean) * inverse
        for_dy = scale * inverse * project(of_x) + of_scale * normal + of_offset
        per_scale = inverse * of_x * project(dy)
        for_normal = of_scale * dy
        if self.is_training:
            crossed = of_x * average(dy * normal) + dy * average(of_x * normal)
            for_normal = project(for_normal - scale * inverse * crossed)
            for_normal -= scale * normal * average(per_scale)
        images = [emit.Cast(value, DstT=self.T) for value in (for_dy, inverse * for_normal)]
        return [*images, emit.Sum(per_scale, self.other_axes)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return self.with_rows_as_channels(emit, node, images=2, vectors=2)


@register_op(**_backward("U", "float32", 1, 2), T=UP_TO_FLOAT32, U=[float32])
class FusedBatchNormGradV2(FusedBatchNormGrad):
    """The gradients of FusedBatchNormV2."""


@register_op(**_backward("U", "float32", 1, 2, 3), T=UP_TO_FLOAT32, U=[float32])
class FusedBatchNormGradV3(FusedBatchNormGrad):
    """The gradients of FusedBatchNormV3."""

    data_format: _ANY_FORMAT = "NHWC"  # type: ignore[assignment]


class _LocalResponse(Op):
    depth_radius: int = 5
    bias: float = 1.0
    alpha: float = 1.0
    beta: float = 0.5
    T: DType = float32

    batch = over_examples()

    def shape(self, x: Shape, *others: Shape) -> Shape:
        if self.depth_radius < 0:
            raise ShapeError(f"depth_radius must not be negative, but is {self.depth_radius}")
        for other in others:
            x = x.merge_with(other)
        return x.with_rank(4)

    def nearby_sums(self, xp: Namespace, x: Array) -> Array:
        channels = x.shape[-1]
        radius = min(self.depth_radius, channels)
        padded = xp.pad(x, [(0, 0)] * 3 + [(radius, radius)])
        return sum(padded[..., start : start + channels] for start in range(2 * radius + 1))

    def energy(self, xp: Namespace, x: Array) -> Array:
        return self.bias + self.alpha * self.nearby_sums(xp, x * x)


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=UP_TO_FLOAT32)
class LRN(_LocalResponse):
    """x / (bias + alpha * the sum of the squares of nearby channels) ** beta."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        x = widen(x)
        return x * self.energy(xp, x) ** -self.beta

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.LRNGrad(upstream, node.inputs[0], node.outputs[0], **self.attrs)]


@register_op(
    inputs={"input_grads": "T", "input_image": "T", "output_image": "T"},
    outputs={"output": "T"},
    T=UP_TO_FLOAT32,
)
class LRNGrad(_LocalResponse):
    """The gradient of LRN."""

    def kernel(self, xp: Namespace, dy: Array, x: Array, y: Array) -> Array:
        dy, x, y = widen(dy), widen(x), widen(y)
        energy = self.energy(xp, x)
        shared = self.nearby_sums(xp, dy * y / energy)
        return dy * energy**-self.beta - 2 * self.alpha * self.beta * x * shared

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        _, x, y = node.inputs
        if any(node.needs[1:]):
            raise LookupError("No second derivative is defined for the op LRN.")
        channels = shape_of(emit, x)[-1]
        ones = emit.Fill([channels, channels], 1, T=self.T)
        radius = emit.Minimum(self.depth_radius, channels)
        nearby = emit.MatrixBandPart(ones, radius, radius)
        energy = self.bias + self.alpha * emit.BatchMatMulV2(x * x, nearby)
        shared = y / energy * emit.BatchMatMulV2(x * upstream, nearby)
        return [upstream * energy**-self.beta - 2 * self.alpha * self.beta * shared]
