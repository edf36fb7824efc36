"""The error function, the gamma function, their relatives, and other integrals."""

from __future__ import annotations

import math

import numpy as np

from ...graph.dtypes import FLOATS, float32, float64
from ..core.base import Array, Builder, GradValue, Namespace
from ..core.elementwise import Derivative, Kernel, binary, unary, widen

_ERF_SLOPE = 2 / math.sqrt(math.pi)

unary(
    "Erf",
    "The error function.",
    FLOATS,
    "special.erf",
    slope=lambda emit, x, y: _ERF_SLOPE * emit.Exp(-x * x),
)
unary(
    "Erfc",
    "1 - erf(x), accurate for large x.",
    FLOATS,
    "special.erfc",
    slope=lambda emit, x, y: -_ERF_SLOPE * emit.Exp(-x * x),
)
unary(
    "Erfinv",
    "The inverse of erf.",
    FLOATS,
    "special.erfinv",
    slope=lambda emit, x, y: emit.Exp(y * y) / _ERF_SLOPE,
)
unary(
    "Ndtri",
    "The quantile function of the standard normal distribution.",
    FLOATS,
    "special.ndtri",
    slope=lambda emit, x, y: math.sqrt(2 * math.pi) * emit.Exp(y * y / 2),
)


def _lgamma(xp: Namespace, x: Array) -> Array:
    # In 32 bits, XLA's has few right digits near its zeros at 1 and 2.
    value = xp.where((x == 1) | (x == 2), 0, xp.special.gammaln(x.astype(np.float64)))
    return xp.where(xp.isinf(x), np.inf, value).astype(widen(x).dtype)


def _digamma(xp: Namespace, x: Array) -> Array:
    return xp.where(x == 0, -np.inf, xp.special.digamma(widen(x)))


def _polygamma(xp: Namespace, order: Array, x: Array) -> Array:
    # (-1)^(n + 1) n! zeta(n + 1, x), in 64 bits since the factorial overflows early.
    n, wide = order.astype(np.float64), x.astype(np.float64)
    scale = (2 * (n % 2) - 1) * xp.exp(xp.special.gammaln(n + 1))
    value = xp.where(n == 0, _digamma(xp, wide), scale * _zeta(xp, n + 1, wide))
    return xp.where((n < 0) | (n != xp.floor(n)), np.nan, value)


def _zeta_of_positive(xp: Namespace, x: Array, q: Array) -> Array:
    value = xp.lax.zeta(x, q)
    # XLA's series overflows for a large x, where the first terms are all that counts.
    return xp.where(xp.isnan(value), q**-x + (q + 1) ** -x, value)


def _compiled_zeta(xp: Namespace, x: Array, q: Array) -> Array:
    """XLA's series is wrong for a negative q, so the terms below zero are mirrored."""
    x, q = xp.broadcast_arrays(x.astype(np.float64), q.astype(np.float64))
    start = xp.where(q < 0, q - xp.floor(q), q)
    above, mirrored, beyond = (_zeta_of_positive(xp, x, at) for at in (start, 1 - start, 1 - q))
    sign = (-1.0) ** x
    value = xp.where(q < 0, above + sign * mirrored - sign * beyond, above)
    return xp.where((x == 1) | ((q <= 0) & (q == xp.floor(q)) & (x > 1)), np.inf, value)


def _zeta(xp: Namespace, x: Array, q: Array) -> Array:
    value = _compiled_zeta(xp, x, q) if xp.compiled else xp.special.zeta(x, q)
    # At a pole, only an even power tends to the same infinity from both sides.
    is_undefined = (x < 1) | ((q <= 0) & (q == xp.floor(q)) & (x % 2 != 0) & (x != 1))
    vanishes = ((q == np.inf) & (x > 1)) | ((x == np.inf) & (q > 1))
    return xp.where(is_undefined, np.nan, xp.where(vanishes, 0, value))


unary("Lgamma", "log |gamma(x)|.", FLOATS, _lgamma, slope=lambda emit, x, y: emit.Digamma(x))
unary(
    "Digamma",
    "The derivative of lgamma.",
    FLOATS,
    _digamma,
    slope=lambda emit, x, y: emit.Polygamma(1, x),
)
binary(
    "Polygamma",
    "The derivative of order a of digamma.",
    (float32, float64),
    _polygamma,
    None,
    lambda emit, a, x, z, upstream: upstream * emit.Polygamma(a + 1, x),
    operands=("a", "x"),
)
binary(
    "Zeta",
    "The Hurwitz zeta function: the sum of (q + n)^-x over n = 0, 1, ...",
    (float32, float64),
    _zeta,
    None,
    lambda emit, x, q, z, upstream: upstream * -x * emit.Zeta(x + 1, q),
    operands=("x", "q"),
)


def scipy_unary(name: str, doc: str, kernel: Kernel, slope: Derivative) -> None:
    """Declare a function that JAX lacks, or computes less accurately than SciPy."""
    unary(name, doc, FLOATS, kernel, slope=slope, host_only="it is computed by SciPy")


def _expint(xp: Namespace, x: Array) -> Array:
    return np.where((x < 0) | (x == np.inf), np.nan, xp.special.expi(widen(x)))


def _spence_slope(emit: Builder, x: GradValue, y: GradValue) -> GradValue:
    is_one = emit.Equal(x, 1)
    return emit.SelectV2(is_one, -1, emit.Log(x) / emit.SelectV2(is_one, 1, 1 - x))


scipy_unary(
    "Dawsn",
    "Dawson's integral: exp(-x^2) times the integral of exp(t^2) from 0 to x.",
    "special.dawsn",
    lambda emit, x, y: 1 - 2 * x * y,
)
scipy_unary(
    "Expint",
    "The integral of exp(t) / t up to x. It is NaN for a negative x.",
    _expint,
    lambda emit, x, y: emit.Exp(x) / x,
)
scipy_unary(
    "FresnelSin",
    "The integral of sin(pi t^2 / 2) from 0 to x.",
    lambda xp, x: xp.special.fresnel(widen(x))[0],
    lambda emit, x, y: emit.Sin(math.pi / 2 * emit.Square(x)),
)
scipy_unary(
    "FresnelCos",
    "The integral of cos(pi t^2 / 2) from 0 to x.",
    lambda xp, x: xp.special.fresnel(widen(x))[1],
    lambda emit, x, y: emit.Cos(math.pi / 2 * emit.Square(x)),
)
scipy_unary(
    "Spence", "The integral of log(t) / (1 - t) from 1 to x.", "special.spence", _spence_slope
)
