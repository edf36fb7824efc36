"""The Bessel functions of orders 0 and 1."""

from __future__ import annotations

import numpy as np

from ...graph.dtypes import FLOATS
from ..core.base import Builder, GradValue
from ..core.elementwise import Kernel, unary, widen
from .special import scipy_unary


def _over_x(emit: Builder, x: GradValue, y: GradValue) -> GradValue:
    """y / x for a function of order one, with its limit at zero."""
    is_zero = emit.Equal(x, 0)
    return emit.SelectV2(is_zero, 0.5, y / emit.SelectV2(is_zero, 1, x))


def _second_kind(name: str, pole: float) -> Kernel:
    """Below zero, where SciPy's function is NaN, TensorFlow's keeps the value of its pole."""
    return lambda xp, x: np.where(x < 0, pole, getattr(xp.special, name)(widen(x)))


unary(
    "BesselI0",
    "The modified Bessel function of order 0.",
    FLOATS,
    "special.i0",
    slope=lambda emit, x, y: emit.BesselI1(x),
)
unary(
    "BesselI1",
    "The modified Bessel function of order 1.",
    FLOATS,
    "special.i1",
    slope=lambda emit, x, y: emit.BesselI0(x) - _over_x(emit, x, y),
)
unary(
    "BesselI0e",
    "exp(-|x|) * bessel_i0(x), which does not overflow.",
    FLOATS,
    "special.i0e",
    slope=lambda emit, x, y: emit.BesselI1e(x) - emit.Sign(x) * y,
)
unary(
    "BesselI1e",
    "exp(-|x|) * bessel_i1(x), which does not overflow.",
    FLOATS,
    "special.i1e",
    slope=lambda emit, x, y: emit.BesselI0e(x) - emit.Sign(x) * y - _over_x(emit, x, y),
)
scipy_unary(
    "BesselJ0",
    "The Bessel function of the first kind, of order 0.",
    "special.j0",
    lambda emit, x, y: -emit.BesselJ1(x),
)
scipy_unary(
    "BesselJ1",
    "The Bessel function of the first kind, of order 1.",
    "special.j1",
    lambda emit, x, y: emit.BesselJ0(x) - _over_x(emit, x, y),
)
scipy_unary(
    "BesselY0",
    "The Bessel function of the second kind, of order 0.",
    _second_kind("y0", -np.inf),
    lambda emit, x, y: -emit.BesselY1(x),
)
scipy_unary(
    "BesselY1",
    "The Bessel function of the second kind, of order 1.",
    _second_kind("y1", -np.inf),
    lambda emit, x, y: emit.BesselY0(x) - y / x,
)
scipy_unary(
    "BesselK0",
    "The modified Bessel function of the second kind, of order 0.",
    _second_kind("k0", np.inf),
    lambda emit, x, y: -emit.BesselK1(x),
)
scipy_unary(
    "BesselK1",
    "The modified Bessel function of the second kind, of order 1.",
    _second_kind("k1", np.inf),
    lambda emit, x, y: -emit.BesselK0(x) - y / x,
)
scipy_unary(
    "BesselK0e",
    "exp(x) * bessel_k0(x), which does not underflow.",
    _second_kind("k0e", np.inf),
    lambda emit, x, y: y - emit.BesselK1e(x),
)
scipy_unary(
    "BesselK1e",
    "exp(x) * bessel_k1(x), which does not underflow.",
    _second_kind("k1e", np.inf),
    lambda emit, x, y: y * (1 - 1 / x) - emit.BesselK0e(x),
)
