"""Ops that round floats to the levels of a narrow integer type, and leave them as floats."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np

from ...graph.dtypes import FLOATS
from ...graph.errors import ShapeError
from ...graph.shapes import normalize_axis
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
    TensorType,
    register_op,
    zeros_if_none,
    zeros_where_none,
)
from ..core.strict_float32 import product, quotient, round_half_away
from ..core.summation import total

_INPUTS = {"inputs": "float32"}
_BOUNDED = {**_INPUTS, "min": "float32", "max": "float32"}
_UPSTREAM = {"gradients": "float32"}
_OUTPUTS = {"outputs": "float32"}
_BACKPROPS = dict.fromkeys(
    ("backprops_wrt_input", "backprop_wrt_min", "backprop_wrt_max"), "float32"
)


class _Faking(Op):
    """Evenly spaced levels from `min` to `max`, shifted so that one of them is exactly zero."""

    num_bits: int = 8
    narrow_range: bool = False

    # Whether each index along the last axis has a range of its own.
    per_channel: ClassVar[bool] = False
    # Whether TensorFlow divides by the step or multiplies by its reciprocal. That decides ties.
    divides: ClassVar[bool] = False

    def range_shape(self, x: Shape, *bounds: Shape) -> Shape:
        if not 2 <= self.num_bits <= 16:
            raise ShapeError(f"num_bits must be in [2, 16], but is {self.num_bits}")
        expected = Shape([x.with_rank_at_least(1)[-1]]) if self.per_channel else SCALAR
        for bound in bounds:
            expected = expected.merge_with(bound)
        return expected

    def levels(self, xp: Namespace, low: Array, high: Array) -> tuple[Array, ...]:
        """The lowest and highest levels, the step between two, and its reciprocal."""
        first, last = int(self.narrow_range), 2**self.num_bits - 1
        step = quotient(xp, high - low, last - first)
        zero = round_half_away(xp, xp.clip(first - quotient(xp, low, step), first, last))
        ends = (product(xp, end - zero, step) for end in (first, last))
        return *ends, step, quotient(xp, last - first, high - low)

    def quantized(self, xp: Namespace, x: Array, low: Array, high: Array) -> Array:
        bottom, top, step, density = self.levels(xp, low, high)
        zero = xp.floor(product(xp, -bottom, density) + 0.5)
        height = xp.clip(x, bottom, top) - bottom
        steps = quotient(xp, height, step) if self.divides else product(xp, height, density)
        return xp.where((low == 0) & (high == 0), 0, xp.floor(steps - zero + 0.5) * step)

    def backprops(self, xp: Namespace, grad: Array, x: Array, low: Array, high: Array) -> Any:
        """Each element's gradient goes to it or, if it was clipped, to that end of the range."""
        bottom, top, _, _ = self.levels(xp, low, high)
        is_unset = (low == 0) & (high == 0)
        others = tuple(range(x.ndim - self.per_channel))
        for_ends = [
            total(xp, grad * (clipped & ~is_unset), others) for clipped in (x < bottom, x > top)
        ]
        return grad * (is_unset | (x >= bottom) & (x <= top)), *for_ends

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        found = getattr(emit, f"{self.name}Gradient")(upstream, *node.inputs, **self.attrs)
        return found if len(node.inputs) > 1 else [found]


class _Backprop(Op):
    """Linear in the gradient that it is given, and a step function of its other inputs."""

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        grad, x, *ends = node.inputs
        of_x, *of_ends = zeros_where_none(emit, node, upstream)

        def if_inside(values: GradValue) -> GradValue:
            return self.flatten(getattr(emit, self.name)(values, x, *ends, **self.attrs))[0]

        if not ends:
            return [if_inside(of_x)]
        is_clipped = 1 - if_inside(emit.OnesLike(grad))
        # Zero is always a level, so the sign tells at which end.
        return [if_inside(of_x) + is_clipped * emit.SelectV2(x < 0, *of_ends)]


class _FixedRange(_Faking):
    min: float = -6.0
    max: float = 6.0

    def shape(self, x: Shape, other: Shape | None = None) -> Shape:
        if not self.min < self.max:
            raise ShapeError(f"min must be less than max, but they are {self.min} and {self.max}")
        self.range_shape(x)
        return x.merge_with(other)


@register_op(inputs=_INPUTS, outputs=_OUTPUTS)
class FakeQuantWithMinMaxArgs(_FixedRange):
    """Rounds to the nearest of the levels that the attrs describe."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return self.quantized(xp, x, np.float32(self.min), np.float32(self.max))


@register_op(inputs=_UPSTREAM | _INPUTS, outputs={"backprops": "float32"})
class FakeQuantWithMinMaxArgsGradient(_Backprop, _FixedRange):
    """The gradient where the input lay within the levels, and zero elsewhere."""

    def kernel(self, xp: Namespace, grad: Array, x: Array) -> Array:
        return self.backprops(xp, grad, x, np.float32(self.min), np.float32(self.max))[0]


@register_op(inputs=_BOUNDED, outputs=_OUTPUTS)
class FakeQuantWithMinMaxVars(_Faking):
    """Rounds to the nearest of the levels from `min` to `max`."""

    divides = True

    def shape(self, x: Shape, low: Shape, high: Shape) -> Shape:
        self.range_shape(x, low, high)
        return x

    def kernel(self, xp: Namespace, x: Array, low: Array, high: Array) -> Array:
        return self.quantized(xp, x, low, high)


@register_op(inputs=_UPSTREAM | _BOUNDED, outputs=_BACKPROPS)
class FakeQuantWithMinMaxVarsGradient(_Backprop, _Faking):
    """The gradients of FakeQuantWithMinMaxVars, with the rounding left out."""

    def shape(self, grad: Shape, x: Shape, low: Shape, high: Shape) -> list[Shape]:
        return [x.merge_with(grad), *[self.range_shape(x, low, high)] * 2]

    def kernel(self, xp: Namespace, grad: Array, x: Array, low: Array, high: Array) -> Any:
        return self.backprops(xp, grad, x, low, high)


@register_op(inputs=_BOUNDED, outputs=_OUTPUTS)
class FakeQuantWithMinMaxVarsPerChannel(FakeQuantWithMinMaxVars):
    """FakeQuantWithMinMaxVars with a range for each index along the last axis."""

    per_channel, divides = True, False


@register_op(inputs=_UPSTREAM | _BOUNDED, outputs=_BACKPROPS)
class FakeQuantWithMinMaxVarsPerChannelGradient(FakeQuantWithMinMaxVarsGradient):
    """The gradients of FakeQuantWithMinMaxVarsPerChannel, with the rounding left out."""

    per_channel = True


_RANGED = {"input": "T", "input_min": "T", "input_max": "T"}
_OUTPUT = {"output": "T"}


class _AlongAxis(Op):
    """Has one range, or one for each index along `axis` if that is not -1."""

    axis: int = -1

    def range_shape(self, x: Shape) -> Shape:
        if self.axis < -1:
            raise ShapeError(f"axis must be at least -1, but is {self.axis}")
        if self.axis == -1:
            return SCALAR
        return Shape([None if x.rank is None else x[normalize_axis(self.axis, x.rank)]])

    def aligned(self, bound: Array, x: Array) -> Array:
        return bound.reshape([-1 if axis == self.axis else 1 for axis in range(x.ndim)])


class _Scaling(_AlongAxis):
    """The levels are multiples of the smallest step with which they cover the range."""

    signed_input: bool = True
    range_given: bool = False
    narrow_range: bool = False

    checked = ("input_min", "input_max")

    def checked_shape(self, x: Shape, low: Shape, high: Shape, bits: int | None) -> Shape:
        if bits is not None and not 0 < bits < 63 - self.signed_input:
            raise ShapeError(f"num_bits must be in [1, {62 - self.signed_input}], but is {bits}")
        expected = self.range_shape(x)
        if self.range_given:
            expected.merge_with(low).merge_with(high)
        return x

    def check(self, xp: Namespace, x: Array, low: Array, high: Array, *bits: Array) -> None:
        if self.range_given:
            xp.require((low <= high).all(), lambda: "input_min must not exceed input_max")

    def quantized(self, xp: Namespace, x: Array, low: Array, high: Array, bits: int) -> Array:
        if not x.size:
            return x
        if self.range_given:
            low, high = self.aligned(low, x), self.aligned(high, x)
        else:
            others = tuple(axis for axis in range(x.ndim) if axis != self.axis)
            low, high = x.min(others, keepdims=True), x.max(others, keepdims=True)
        count = 2 ** (bits - self.signed_input)
        first, last, largest = np.array(
            [(self.narrow_range - count) * self.signed_input, count - 1, self.T.max], x.dtype
        )
        times, over = _exact_arithmetic(xp, x.dtype)
        for_low = xp.where(first * low > 0, over(first, low), largest)
        for_high = xp.where(last * high > 0, over(last, high), largest)
        by_low = for_low < for_high
        step = xp.where(by_low, over(low, first), over(high, last))
        if self.range_given:
            x = xp.clip(x, xp.where(by_low, low, first * step), xp.where(by_low, last * step, high))
        scaled = times(x, xp.minimum(for_low, for_high))
        is_half_up = self.attrs.get("round_mode") == "HALF_UP"
        return (xp.floor(scaled + x.dtype.type(0.5)) if is_half_up else xp.rint(scaled)) * step

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [upstream]


def _exact_arithmetic(xp: Namespace, dtype: Any) -> tuple[Any, Any]:
    if dtype != np.float32:
        return xp.multiply, xp.divide
    return lambda a, b: product(xp, a, b), lambda a, b: quotient(xp, a, b)


@register_op(inputs=_RANGED, outputs=_OUTPUT, T=FLOATS)
class QuantizeAndDequantizeV2(_Scaling):
    """Rounds to levels that cover the given range, or else that of the input."""

    num_bits: int = 8
    round_mode: Literal["HALF_TO_EVEN", "HALF_UP"] = "HALF_TO_EVEN"

    def shape(self, x: Shape, low: Shape, high: Shape) -> Shape:
        return self.checked_shape(x, low, high, self.num_bits)

    def kernel(self, xp: Namespace, x: Array, low: Array, high: Array) -> Array:
        return self.quantized(xp, x, low, high, self.num_bits)


@register_op(inputs={**_RANGED, "num_bits": "int32"}, outputs=_OUTPUT, T=FLOATS)
class QuantizeAndDequantizeV3(_Scaling):
    """QuantizeAndDequantizeV2 with the number of bits as an input."""

    range_given: bool = True

    static = ("num_bits",)

    def shape(self, x: Shape, low: Shape, high: Shape, bits: TensorType) -> Shape:
        return self.checked_shape(x, low, high, bits.scalar())

    def kernel(self, xp: Namespace, x: Array, low: Array, high: Array, bits: Array) -> Array:
        return self.quantized(xp, x, low, high, int(bits))


@register_op(inputs=_RANGED, outputs=_OUTPUT, T=FLOATS)
class QuantizeAndDequantizeV4(QuantizeAndDequantizeV2):
    """QuantizeAndDequantizeV2, with no gradient for inputs outside the range."""

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return list(emit.QuantizeAndDequantizeV4Grad(upstream, *node.inputs, axis=self.axis))


@register_op(
    inputs={"gradients": "T", **_RANGED},
    outputs=dict.fromkeys(("input_backprop", "input_min_backprop", "input_max_backprop"), "T"),
    T=FLOATS,
)
class QuantizeAndDequantizeV4Grad(_AlongAxis):
    """The gradient where the input lay in the range, and zeros for the range."""

    def shape(self, grad: Shape, x: Shape, low: Shape, high: Shape) -> list[Shape]:
        return [x.merge_with(grad), *[self.range_shape(x).merge_with(low).merge_with(high)] * 2]

    def kernel(self, xp: Namespace, grad: Array, x: Array, low: Array, high: Array) -> Any:
        is_inside = (x >= self.aligned(low, x)) & (x <= self.aligned(high, x))
        return grad * is_inside, xp.zeros_like(low), xp.zeros_like(high)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        grad = zeros_if_none(emit, upstream[0], node.outputs[0])
        return [emit.QuantizeAndDequantizeV4Grad(grad, *node.inputs[1:], axis=self.axis)[0]]
