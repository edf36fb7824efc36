"""The regularized incomplete gamma and beta functions."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import FLOATS, float32, float64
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
    unbroadcast,
)
from ..core.batching import scalars_broadcasting
from ..core.elementwise import Binary, binary
from ..core.shape_rules import shared_or_scalar

_PRECISE = (float32, float64)


def _gamma_share(xp: Namespace, function: str, at_zero: int, a: Array, x: Array) -> Array:
    # In 32 bits, XLA's series loses digits as `a` grows.
    value = getattr(xp.special, function)(a.astype(np.float64), x.astype(np.float64))
    value = xp.where((a == np.inf) & xp.isfinite(x), at_zero, value)
    value = xp.where((a == np.inf) & (x == np.inf), np.nan, value)
    return xp.where((x < 0) | ~(a > 0), np.nan, xp.where(x == 0, at_zero, value))


def _gamma_density(emit: Builder, a: GradValue, x: GradValue) -> GradValue:
    return emit.Exp((a - 1) * emit.Log(x) - x - emit.Lgamma(a))


binary(
    "Igamma",
    "The share of the integral for gamma(a) that lies below x.",
    FLOATS,
    lambda xp, a, x: xp.where(x == 0, 0, _gamma_share(xp, "gammainc", 0, a, x)),
    lambda emit, a, x, z, upstream: upstream * emit.IgammaGradA(a, x),
    lambda emit, a, x, z, upstream: upstream * _gamma_density(emit, a, x),
    operands=("a", "x"),
)
binary(
    "Igammac",
    "1 - igamma(a, x), accurate for large x.",
    FLOATS,
    lambda xp, a, x: _gamma_share(xp, "gammaincc", 1, a, x),
    lambda emit, a, x, z, upstream: -upstream * emit.IgammaGradA(a, x),
    lambda emit, a, x, z, upstream: -upstream * _gamma_density(emit, a, x),
    operands=("a", "x"),
)


class _SlopeByShape(Binary):
    """A derivative by a gamma function's parameter. As in TensorFlow, it has none of its own."""

    gradient = Op.gradient


@register_op(inputs={"a": "T", "x": "T"}, outputs={"z": "T"}, T=_PRECISE)
class IgammaGradA(_SlopeByShape):
    """The derivative of igamma by a."""

    def lower(self, xp: Namespace, a: Array, x: Array) -> Array:
        return xp.lax.igamma_grad_a(*xp.broadcast_arrays(a, x))


@register_op(inputs={"alpha": "T", "sample": "T"}, outputs={"output": "T"}, T=_PRECISE)
class RandomGammaGrad(_SlopeByShape):
    """How a gamma sample moves with alpha, if its quantile is held fixed."""

    def lower(self, xp: Namespace, alpha: Array, sample: Array) -> Array:
        return xp.lax.random_gamma_grad(*xp.broadcast_arrays(alpha, sample))


@register_op(inputs={"a": "T", "b": "T", "x": "T"}, outputs={"z": "T"}, T=_PRECISE)
class Betainc(Op):
    """The share of the integral for beta(a, b) that lies below x. Only scalars broadcast."""

    batch = scalars_broadcasting

    def shape(self, *operands: Shape) -> Shape:
        return shared_or_scalar(operands)

    def kernel(self, xp: Namespace, a: Array, b: Array, x: Array) -> Array:
        wide = (operand.astype(np.float64) for operand in xp.broadcast_arrays(a, b, x))
        is_defined = (a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1)
        # A parameter of zero puts all the weight at one end.
        cases = [~is_defined, a == 0, b == 0, x == 0, x == 1, xp.isinf(a) | xp.isinf(b)]
        return xp.select(
            xp.broadcast_arrays(*cases), [np.nan, 1, 0, 0, 1, np.nan], xp.special.betainc(*wide)
        )

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        a, b, x = node.inputs
        log_beta = emit.Lgamma(a) + emit.Lgamma(b) - emit.Lgamma(a + b)
        density = emit.Exp(emit.Xlogy(a - 1, x) + emit.Xlog1py(b - 1, -x) - log_beta)
        # As in TensorFlow, a and b get none.
        return [None, None, unbroadcast(emit, upstream * density, x)]
