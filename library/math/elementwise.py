"""Functions that work element by element."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from ...executor.composite.indexed_slices import IndexedSlices, map_values
from ...executor.core.composite import Composite
from ...executor.core.context import convert_to_tensor
from ...executor.core.conversion import has_tensor_protocol
from ...executor.core.dispatch import (
    binary_elementwise,
    declare_elementwise,
    dispatchable,
    overridden,
    unary_elementwise,
)
from ...executor.core.op_functions import emit
from ...executor.core.operators import Operand
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...graph import dtypes
from ...graph.registry import op_type
from ...tracing.core.traced_list import TracedList
from ..core.tensors import as_operands, is_tensor


class UnaryFunction(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Tensor: ...


class BinaryFunction(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def _unary(public_name: str, op_name: str) -> UnaryFunction:
    def function(x: Any, name: str | None = None) -> Tensor:
        found = overridden(function, x, name) if isinstance(x, Composite) else NotImplemented
        return (
            thread.context.execute(op_name, (x,), name=name)[0]
            if found is NotImplemented
            else found
        )

    _describe(function, public_name, op_name)
    return declare_elementwise(function, 1)


def _binary(public_name: str, op_name: str) -> BinaryFunction:
    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        has_composite = isinstance(x, Composite) or isinstance(y, Composite)
        found = overridden(function, x, y, name) if has_composite else NotImplemented
        return (
            thread.context.execute(op_name, (x, y), name=name)[0]
            if found is NotImplemented
            else found
        )

    _describe(function, public_name, op_name)
    return declare_elementwise(function, 2)


def _describe(function: Any, public_name: str, op_name: str) -> None:
    function.__name__ = function.__qualname__ = public_name
    function.__doc__ = op_type(op_name).__doc__


subtract = _binary("subtract", "Sub")
multiply = _binary("multiply", "Mul")
multiply_no_nan = _binary("multiply_no_nan", "MulNoNan")
realdiv = _binary("realdiv", "RealDiv")
floordiv = _binary("floordiv", "FloorDiv")
floormod = _binary("floormod", "FloorMod")
truncatediv = _binary("truncatediv", "TruncateDiv")
truncatemod = _binary("truncatemod", "TruncateMod")
pow = _binary("pow", "Pow")
maximum = _binary("maximum", "Maximum")
minimum = _binary("minimum", "Minimum")
squared_difference = _binary("squared_difference", "SquaredDifference")
xdivy = _binary("xdivy", "Xdivy")
xlogy = _binary("xlogy", "Xlogy")
xlog1py = _binary("xlog1py", "Xlog1py")

negative = _unary("negative", "Neg")
sign = _unary("sign", "Sign")
square = _unary("square", "Square")
sqrt = _unary("sqrt", "Sqrt")
rsqrt = _unary("rsqrt", "Rsqrt")
reciprocal = _unary("reciprocal", "Reciprocal")
bessel_i0 = _unary("bessel_i0", "BesselI0")
bessel_i0e = _unary("bessel_i0e", "BesselI0e")
bessel_i1 = _unary("bessel_i1", "BesselI1")
bessel_i1e = _unary("bessel_i1e", "BesselI1e")
exp = _unary("exp", "Exp")
expm1 = _unary("expm1", "Expm1")
log = _unary("log", "Log")
log1p = _unary("log1p", "Log1p")
sigmoid = _unary("sigmoid", "Sigmoid")
floor = _unary("floor", "Floor")
ceil = _unary("ceil", "Ceil")
rint = _unary("rint", "Rint")
is_nan = _unary("is_nan", "IsNan")
is_inf = _unary("is_inf", "IsInf")
is_finite = _unary("is_finite", "IsFinite")

sin = _unary("sin", "Sin")
cos = _unary("cos", "Cos")
tan = _unary("tan", "Tan")
asin = _unary("asin", "Asin")
acos = _unary("acos", "Acos")
atan = _unary("atan", "Atan")
sinh = _unary("sinh", "Sinh")
cosh = _unary("cosh", "Cosh")
tanh = _unary("tanh", "Tanh")
asinh = _unary("asinh", "Asinh")
acosh = _unary("acosh", "Acosh")
atanh = _unary("atanh", "Atanh")

erf = _unary("erf", "Erf")
erfc = _unary("erfc", "Erfc")
erfinv = _unary("erfinv", "Erfinv")
ndtri = _unary("ndtri", "Ndtri")
lgamma = _unary("lgamma", "Lgamma")
digamma = _unary("digamma", "Digamma")
bessel_j0 = _unary("bessel_j0", "BesselJ0")
bessel_j1 = _unary("bessel_j1", "BesselJ1")
bessel_k0 = _unary("bessel_k0", "BesselK0")
bessel_k0e = _unary("bessel_k0e", "BesselK0e")
bessel_k1 = _unary("bessel_k1", "BesselK1")
bessel_k1e = _unary("bessel_k1e", "BesselK1e")
bessel_y0 = _unary("bessel_y0", "BesselY0")
bessel_y1 = _unary("bessel_y1", "BesselY1")
dawsn = _unary("dawsn", "Dawsn")
expint = _unary("expint", "Expint")
fresnel_cos = _unary("fresnel_cos", "FresnelCos")
fresnel_sin = _unary("fresnel_sin", "FresnelSin")
spence = _unary("spence", "Spence")

less = _binary("less", "Less")
less_equal = _binary("less_equal", "LessEqual")
greater = _binary("greater", "Greater")
greater_equal = _binary("greater_equal", "GreaterEqual")
logical_and = _binary("logical_and", "LogicalAnd")
logical_or = _binary("logical_or", "LogicalOr")
logical_not = _unary("logical_not", "LogicalNot")

bitwise_and = _binary("bitwise_and", "BitwiseAnd")
bitwise_or = _binary("bitwise_or", "BitwiseOr")
bitwise_xor = _binary("bitwise_xor", "BitwiseXor")
invert = _unary("invert", "Invert")
left_shift = _binary("left_shift", "LeftShift")
right_shift = _binary("right_shift", "RightShift")


@binary_elementwise
def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x + y. Strings are joined."""
    if has_tensor_protocol(y):
        x, y = as_operands(x, y)
    x = convert_to_tensor(x, dtype_hint=y.dtype if is_tensor(y) else None)
    return (emit.Add if x.dtype is dtypes.string else emit.AddV2)(x, y, name=name)


@dispatchable
def add_n(inputs: Iterable[Any], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape and dtype."""
    if isinstance(inputs, TracedList):
        emit.several.Assert(inputs.length() > 0, ["add_n needs a list of at least one tensor."])
        return inputs.total()
    is_collection = isinstance(inputs, Iterable) and not isinstance(inputs, Operand)
    if not is_collection or not (terms := list(inputs)):
        raise ValueError("add_n needs a list of at least one tensor.")
    return emit.AddN(terms, name=name) if terms[1:] else emit.Identity(terms[0], name=name)


@dispatchable
def accumulate_n(
    inputs: Sequence[Any], shape: Any = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    """`add_n`, for inputs that must have this shape and dtype."""
    total = add_n(inputs, name)
    total.shape.assert_is_compatible_with(shape)
    if tensor_dtype is not None and total.dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype!r}, but the inputs are {total.dtype!r}.")
    return total


@binary_elementwise
def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Tensor:
    """x times a scalar."""
    if isinstance(x, IndexedSlices):
        return map_values(lambda values: scalar_mul(scalar, values, name), x)
    x = convert_to_tensor(x)
    scalar = convert_to_tensor(scalar, x.dtype)
    if scalar.shape.rank != 0:
        raise ValueError(f"scalar_mul needs a scalar, but got shape {scalar.shape}.")
    return emit.Mul(scalar, x, name=name)


@binary_elementwise
def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x / y. Integers of up to 16 bits give float32, and wider ones float64."""
    return emit.RealDiv(*_as_inexact(x, y), name=name)


@binary_elementwise
def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """The same as `divide`."""
    return divide(x, y, name)


@binary_elementwise
def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x / y, or 0 where y is 0. Integers become floats, as in `divide`."""
    return emit.DivNoNan(*_as_inexact(x, y), name=name)


def _as_inexact(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    x, y = as_operands(x, y)
    if x.dtype is not y.dtype:
        raise TypeError(f"Cannot divide {x.dtype.name} by {y.dtype.name}; use fg.cast first.")
    if not x.dtype.is_integer:
        return x, y
    wide = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
    return emit.Cast(x, DstT=wide), emit.Cast(y, DstT=wide)


@unary_elementwise
def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    """1 / x, or 0 where x is 0."""
    return emit.DivNoNan(1, convert_to_tensor(x), name=name)


@unary_elementwise
def abs(x: Any, name: str | None = None) -> Tensor:
    """|x|, which is real for complex numbers."""
    x = convert_to_tensor(x)
    if x.dtype.is_complex:
        return emit.ComplexAbs(x, Tout=x.dtype.real_dtype, name=name)
    return emit.Abs(x, name=name)


@unary_elementwise
def round(x: Any, name: str | None = None) -> Tensor:
    """The nearest whole number; ties go to the even one."""
    x = convert_to_tensor(x)
    return x if x.dtype.is_integer else emit.Round(x, name=name)


@binary_elementwise
def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), from -pi to pi."""
    return emit.Atan2(y, x, name=name)


@unary_elementwise
def softplus(features: Any, name: str | None = None) -> Tensor:
    """log(1 + exp(features)), without overflow."""
    return emit.Softplus(features, name=name)


@unary_elementwise
def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    """log(sigmoid(x)), accurate for very negative x."""
    return emit.Neg(emit.Softplus(emit.Neg(x)), name=name)


@unary_elementwise
def erfcinv(x: Any, name: str | None = None) -> Tensor:
    """The inverse of erfc."""
    return emit.Mul(emit.Ndtri(0.5 * convert_to_tensor(x)), -math.sqrt(0.5), name=name)


@binary_elementwise
def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The derivative of order `a` of digamma."""
    return emit.Polygamma(a, x, name=name)


@binary_elementwise
def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """The Hurwitz zeta function: the sum of (q + n)^-x over n = 0, 1, ..."""
    return emit.Zeta(x, q, name=name)


@dispatchable
def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function, over the last axis."""
    x = convert_to_tensor(x)
    return emit.Sub(emit.Sum(lgamma(x), -1), lgamma(emit.Sum(x, -1)), name=name)


@dispatchable
def polyval(coeffs: Sequence[Any], x: Any, name: str | None = None) -> Tensor:
    """The polynomial with these coefficients, highest power first, at x."""
    if not isinstance(coeffs, list):
        raise ValueError(f"coeffs must be a list, not {type(coeffs).__name__}.")
    x = convert_to_tensor(x)
    if not coeffs:
        return emit.ZerosLike(x, name=name)
    terms = [convert_to_tensor(coefficient, dtype_hint=x.dtype) for coefficient in coeffs]
    return functools.reduce(lambda total, term: emit.AddV2(total * x, term, name=name), terms)


@binary_elementwise
def equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x == y. Unlike the operator, it refuses shapes that do not broadcast."""
    return emit.Equal(x, y, name=name)


@binary_elementwise
def not_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x != y. Unlike the operator, it refuses shapes that do not broadcast."""
    return emit.NotEqual(x, y, name=name)


@binary_elementwise
def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    """Whether just one of the two holds."""
    return emit.LogicalAnd(logical_or(x, y), logical_not(logical_and(x, y)), name=name)


@binary_elementwise
def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The lower regularized incomplete gamma function."""
    return emit.Igamma(a, x, name=name)


@binary_elementwise
def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The upper regularized incomplete gamma function, 1 - igamma(a, x)."""
    return emit.Igammac(a, x, name=name)


@dispatchable
def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularized incomplete beta function."""
    return emit.Betainc(a, b, x, name=name)


@binary_elementwise
def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    """The float next to `x1`, in the direction of `x2`."""
    return emit.NextAfter(x1, x2, name=name)
