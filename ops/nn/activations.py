"""Activation functions, and the ops that compute their gradients."""

from __future__ import annotations

from ...graph import dtypes
from ...graph.dtypes import FLOATS, REALS, DType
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
)
from ..core.batching import leading
from ..core.elementwise import Unary, widen
from ..core.exact_arithmetic import log1p

_FEATURES = {"features": "T"}
_ACTIVATIONS = {"activations": "T"}
_AT_FEATURES = {"gradients": "T", "features": "T"}
_AT_OUTPUTS = {"gradients": "T", "outputs": "T"}
_BACKPROPS = {"backprops": "T"}

# The constants that make zero mean and unit variance a fixed point of a SELU layer.
_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = 1.7580993408473768


class _Backward(Op):
    """Upstream gradients times an activation's slope, which is a function of the second input."""

    batch = leading()

    def shape(self, gradients: Shape, at: Shape) -> Shape:
        return gradients.merge_with(at)

    def slope(self, xp: Namespace, at: Array) -> Array:
        raise NotImplementedError

    def through_slope(self, emit: Builder, weight: GradValue, at: GradValue) -> GradValue:
        """`weight` times the derivative of `slope`."""
        raise NotImplementedError

    def kernel(self, xp: Namespace, gradients: Array, at: Array) -> Array:
        return gradients * self.slope(xp, widen(at))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        gradients, at = node.inputs
        return [
            getattr(emit, self.name)(upstream, at, **self.attrs),
            self.through_slope(emit, upstream * gradients, at) if node.needs[1] else None,
        ]


class _PiecewiseLinearBackward(_Backward):
    def through_slope(self, emit: Builder, weight: GradValue, at: GradValue) -> GradValue:
        return emit.ZerosLike(at)


class _ExponentialBackward(_Backward):
    """Below zero, the slope is the activation's output plus a constant."""

    def through_slope(self, emit: Builder, weight: GradValue, at: GradValue) -> GradValue:
        return emit.SelectV2(at < 0, weight, 0)


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=REALS)
class Relu(Unary):
    """max(x, 0)."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.maximum(x, 0)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        # The output has the input's sign, and is kept for the next layer anyway.
        return [emit.ReluGrad(upstream, node.outputs[0])]


@register_op(inputs=_AT_FEATURES, outputs=_BACKPROPS, T=REALS)
class ReluGrad(_PiecewiseLinearBackward):
    """The gradient of Relu, which is zero at zero."""

    def slope(self, xp: Namespace, x: Array) -> Array:
        return x > 0


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=REALS)
class Relu6(Unary):
    """min(max(x, 0), 6)."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.minimum(xp.maximum(x, 0), 6)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.Relu6Grad(upstream, node.outputs[0])]


@register_op(inputs=_AT_FEATURES, outputs=_BACKPROPS, T=REALS)
class Relu6Grad(_PiecewiseLinearBackward):
    """The gradient of Relu6, which is zero at both corners."""

    def slope(self, xp: Namespace, x: Array) -> Array:
        return (x > 0) & (x < 6)


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=FLOATS)
class LeakyRelu(Unary):
    """x where it is positive, and alpha * x elsewhere."""

    T: DType = dtypes.float32
    alpha: float = 0.2

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.where(x > 0, x, x * x.dtype.type(self.alpha))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.LeakyReluGrad(upstream, node.inputs[0], alpha=self.alpha)]


@register_op(inputs=_AT_FEATURES, outputs=_BACKPROPS, T=FLOATS)
class LeakyReluGrad(_PiecewiseLinearBackward):
    """The gradient of LeakyRelu, whose slope at zero is alpha."""

    T: DType = dtypes.float32
    alpha: float = 0.2

    def slope(self, xp: Namespace, x: Array) -> Array:
        return xp.where(x > 0, 1, x.dtype.type(self.alpha))


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=FLOATS)
class Elu(Unary):
    """exp(x) - 1 where x is negative, and x elsewhere."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.where(x < 0, xp.expm1(widen(x)), x)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        # Not EluGrad: far below zero, the output has rounded to -1 and lost the slope.
        return [upstream * emit.Exp(emit.Minimum(node.inputs[0], 0))]


@register_op(inputs=_AT_OUTPUTS, outputs=_BACKPROPS, T=FLOATS)
class EluGrad(_ExponentialBackward):
    """The gradient of Elu, from its output."""

    def slope(self, xp: Namespace, y: Array) -> Array:
        return xp.where(y < 0, y + 1, 1)


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=FLOATS)
class Selu(Unary):
    """Elu, with each side scaled so that layers normalize themselves."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        x = widen(x)
        return xp.where(x < 0, _SELU_FLOOR * xp.expm1(x), _SELU_SCALE * x)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (x,) = node.inputs
        below_zero = _SELU_FLOOR * emit.Exp(emit.Minimum(x, 0))
        return [upstream * emit.SelectV2(x >= 0, _SELU_SCALE, below_zero)]


@register_op(inputs=_AT_OUTPUTS, outputs=_BACKPROPS, T=FLOATS)
class SeluGrad(_ExponentialBackward):
    """The gradient of Selu, from its output."""

    def slope(self, xp: Namespace, y: Array) -> Array:
        return xp.where(y < 0, y + _SELU_FLOOR, _SELU_SCALE)


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=FLOATS)
class Softplus(Unary):
    """log(exp(x) + 1)."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        x = widen(x)
        return xp.maximum(x, 0) + log1p(xp, xp.exp(-abs(x)))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.SoftplusGrad(upstream, node.inputs[0])]


@register_op(inputs=_AT_FEATURES, outputs=_BACKPROPS, T=FLOATS)
class SoftplusGrad(_Backward):
    """The gradient of Softplus."""

    def slope(self, xp: Namespace, x: Array) -> Array:
        return 1 / (1 + xp.exp(-x))

    def through_slope(self, emit: Builder, weight: GradValue, x: GradValue) -> GradValue:
        return weight * emit.Sigmoid(x) * emit.Sigmoid(-x)


@register_op(inputs=_FEATURES, outputs=_ACTIVATIONS, T=FLOATS)
class Softsign(Unary):
    """x / (|x| + 1)."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return x / (abs(x) + 1)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.SoftsignGrad(upstream, node.inputs[0])]


@register_op(inputs=_AT_FEATURES, outputs=_BACKPROPS, T=FLOATS)
class SoftsignGrad(_Backward):
    """The gradient of Softsign."""

    def slope(self, xp: Namespace, x: Array) -> Array:
        return 1 / xp.square(abs(x) + 1)

    def through_slope(self, emit: Builder, weight: GradValue, x: GradValue) -> GradValue:
        return -2 * weight * emit.Sign(x) / (abs(x) + 1) ** 3
