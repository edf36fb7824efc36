"""NumPy's universal functions, and others that work element by element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Protocol

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.cond_while import while_loop
from ..core import casts
from ..core.casts import cast
from ..math import elementwise
from ..math.reductions import reduce_any
from .promotion import (
    NUMBERS,
    as_inexact,
    as_number,
    asarray,
    common_dtype,
    is_inexact,
    promote,
    promote_to_inexact,
    refuse,
)
from .shaping import broadcast_arrays

Compute = Callable[..., Tensor]


class Unary(Protocol):
    def __call__(self, x: Any) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x1: Any, x2: Any) -> Tensor: ...


def _describe(function: Any, name: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"NumPy's `{name}`, for tensors."
    return function


def _unary(name: str, compute: Compute, convert: Callable[[Any], Tensor] = as_inexact) -> Unary:
    def function(x: Any) -> Tensor:
        return compute(convert(x))

    return _describe(function, name)  # type: ignore[no-any-return]


def _binary(
    name: str,
    compute: Compute,
    for_bools: Compute | None = None,
    convert: Callable[..., list[Tensor]] = promote,
) -> Binary:
    """Without `for_bools`, bools count as int8."""

    def function(x1: Any, x2: Any) -> Tensor:
        x, y = convert(x1, x2)
        if x.dtype.is_bool:
            return for_bools(x, y) if for_bools else compute(as_number(x), as_number(y))
        return compute(x, y)

    return _describe(function, name)  # type: ignore[no-any-return]


def _as_bool(value: Any) -> Tensor:
    return asarray(value, dtypes.bool)


def _as_bools(*values: Any) -> list[Tensor]:
    return list(map(_as_bool, values))


def _has_no_sign(x: Tensor) -> bool:
    return x.dtype.is_unsigned or x.dtype.is_bool


def _on_parts(test: Compute, combine: Compute) -> Compute:
    """A test of floats, extended to complex numbers."""
    return lambda x: (
        combine(test(casts.real(x)), test(casts.imag(x))) if x.dtype.is_complex else test(x)
    )


def _signbit(x: Tensor) -> Tensor:
    return emit.Bitcast(x, type=f"int{8 * x.dtype.size}") < 0


def _sinc(x: Tensor) -> Tensor:
    angle = math.pi * emit.SelectV2(x == 0, 1, x)
    return emit.SelectV2(x == 0, 1, emit.Sin(angle) / angle)


sin = _unary("sin", emit.Sin)
cos = _unary("cos", emit.Cos)
tan = _unary("tan", emit.Tan)
sinh = _unary("sinh", emit.Sinh)
cosh = _unary("cosh", emit.Cosh)
tanh = _unary("tanh", emit.Tanh)
arcsin = _unary("arcsin", emit.Asin)
arccos = _unary("arccos", emit.Acos)
arctan = _unary("arctan", emit.Atan)
arcsinh = _unary("arcsinh", emit.Asinh)
arccosh = _unary("arccosh", emit.Acosh)
arctanh = _unary("arctanh", emit.Atanh)
sinc = _unary("sinc", _sinc)
deg2rad = _unary("deg2rad", lambda x: x * (math.pi / 180))
rad2deg = _unary("rad2deg", lambda x: x * (180 / math.pi))

exp = _unary("exp", emit.Exp)
exp2 = _unary("exp2", lambda x: 2**x)
expm1 = _unary("expm1", emit.Expm1)
log = _unary("log", emit.Log)
log2 = _unary("log2", lambda x: emit.Log(x) / math.log(2))
log10 = _unary("log10", lambda x: emit.Log(x) / math.log(10))
log1p = _unary("log1p", emit.Log1p)
sqrt = _unary("sqrt", emit.Sqrt)
cbrt = _unary("cbrt", lambda x: emit.Sign(x) * emit.Abs(x) ** (1 / 3))

ceil = _unary("ceil", emit.Ceil)
floor = _unary("floor", emit.Floor)
fix = _unary("fix", lambda x: emit.SelectV2(x < 0, emit.Ceil(x), emit.Floor(x)))
fabs = _unary("fabs", elementwise.abs)

isnan = _unary("isnan", _on_parts(emit.IsNan, emit.LogicalOr))
isinf = _unary("isinf", _on_parts(emit.IsInf, emit.LogicalOr))
isfinite = _unary("isfinite", _on_parts(emit.IsFinite, emit.LogicalAnd))
isposinf = _unary("isposinf", lambda x: emit.IsInf(x) & (x > 0))
isneginf = _unary("isneginf", lambda x: emit.IsInf(x) & (x < 0))
iscomplex = _unary("iscomplex", lambda x: emit.NotEqual(casts.imag(x), 0))
isreal = _unary("isreal", lambda x: emit.Equal(casts.imag(x), 0))
signbit = _unary("signbit", _signbit)

absolute = _unary("absolute", lambda x: x if _has_no_sign(x) else abs(x), asarray)
negative = _unary("negative", lambda x: 0 - x if x.dtype.is_unsigned else -x, asarray)
positive = _unary("positive", lambda x: x, asarray)
square = _unary("square", lambda x: emit.Square(as_number(x)), asarray)
reciprocal = _unary("reciprocal", lambda x: cast(emit.Reciprocal(as_inexact(x)), x.dtype), asarray)
conjugate = _unary("conjugate", lambda x: casts.conj(as_number(x)), asarray)
bitwise_not = _unary("bitwise_not", lambda x: ~x, asarray)
logical_not = _unary("logical_not", emit.LogicalNot, _as_bool)


def _quotient_operands(x1: Any, x2: Any) -> list[Tensor]:
    dtype = common_dtype(x1, x2)
    if dtype.is_integer and dtype.size <= 2:
        return [asarray(x1, dtypes.float32), asarray(x2, dtypes.float32)]
    return promote_to_inexact(x1, x2)


def _power(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_unsigned:
        return emit.Pow(x, y)
    return cast(emit.Pow(cast(x, dtypes.int64), cast(y, dtypes.int64)), x.dtype)


def _ordered(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The smaller and the larger. Unlike Minimum and Maximum, they part the gradient at a tie."""
    is_less = x < y
    return emit.SelectV2(is_less, x, y), emit.SelectV2(is_less, y, x)


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    smaller, larger = _ordered(emit.Abs(x), emit.Abs(y))
    ratio = smaller / emit.SelectV2(larger == 0, 1, larger)
    length = larger * emit.Sqrt(1 + emit.Square(ratio))
    return emit.SelectV2(emit.IsInf(x) | emit.IsInf(y), math.inf, length)


def _logaddexp(log_of_base: float, x: Tensor, y: Tensor) -> Tensor:
    smaller, larger = _ordered(x, y)
    gap = emit.SelectV2(emit.IsInf(x) & (x == y), 0, smaller - larger)
    return larger + emit.Log1p(emit.Exp(gap * log_of_base)) / log_of_base


def _heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    return emit.SelectV2(x == 0, at_zero, emit.SelectV2(emit.IsNan(x), x, cast(x > 0, x.dtype)))


def _gcd(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_integer:
        raise ValueError(f"Common divisors and multiples need integers, not {x.dtype.name}.")

    def euclid(x: Tensor, y: Tensor) -> list[Tensor]:
        return [emit.SelectV2(y == 0, x, y), x % emit.Maximum(y, 1)]

    pair = broadcast_arrays(absolute(x), absolute(y))
    return while_loop(lambda x, y: reduce_any(y != 0), euclid, pair)[0]  # type: ignore[no-any-return]


def _lcm(x: Tensor, y: Tensor) -> Tensor:
    return absolute(x) // emit.Maximum(_gcd(x, y), 1) * absolute(y)


_of_floats = functools.partial(_binary, convert=promote_to_inexact)

add = _binary("add", elementwise.add, emit.LogicalOr)
subtract = _binary("subtract", emit.Sub, emit.Sub)
multiply = _binary("multiply", emit.Mul, emit.LogicalAnd)
true_divide = _binary("true_divide", emit.RealDiv, convert=_quotient_operands)
floor_divide = _binary("floor_divide", emit.FloorDiv)
remainder = _binary("remainder", emit.FloorMod)
power = _binary("power", _power)
minimum = _binary("minimum", emit.Minimum, emit.LogicalAnd)
_maximum = _binary("maximum", emit.Maximum, emit.LogicalOr)
gcd = _binary("gcd", _gcd)
lcm = _binary("lcm", _lcm)

float_power = _of_floats("float_power", emit.Pow)
arctan2 = _of_floats("arctan2", emit.Atan2)
nextafter = _of_floats("nextafter", emit.NextAfter)
hypot = _of_floats("hypot", _hypot)
heaviside = _of_floats("heaviside", _heaviside)
logaddexp = _of_floats("logaddexp", functools.partial(_logaddexp, 1.0))
logaddexp2 = _of_floats("logaddexp2", functools.partial(_logaddexp, math.log(2)))

equal = _binary("equal", emit.Equal, emit.Equal)
not_equal = _binary("not_equal", emit.NotEqual, emit.NotEqual)
less = _binary("less", emit.Less)
less_equal = _binary("less_equal", emit.LessEqual)
greater = _binary("greater", emit.Greater)
greater_equal = _binary("greater_equal", emit.GreaterEqual)

bitwise_and = _binary("bitwise_and", emit.BitwiseAnd, emit.LogicalAnd)
bitwise_or = _binary("bitwise_or", emit.BitwiseOr, emit.LogicalOr)
bitwise_xor = _binary("bitwise_xor", emit.BitwiseXor, emit.NotEqual)
logical_and = _binary("logical_and", emit.LogicalAnd, emit.LogicalAnd, _as_bools)
logical_or = _binary("logical_or", emit.LogicalOr, emit.LogicalOr, _as_bools)
logical_xor = _binary("logical_xor", emit.NotEqual, emit.NotEqual, _as_bools)


def maximum(x1: Any, x2: Any) -> Tensor:
    """The larger of each pair. Against the number 0 it is `relu`, whose gradient at 0 is 0."""
    if type(x2) in NUMBERS - {bool} and x2 == 0:
        return emit.Relu(promote(x1, x2)[0])
    return _maximum(x1, x2)


def divmod(x1: Any, x2: Any) -> tuple[Tensor, Tensor]:
    """`floor_divide` and `remainder`."""
    return floor_divide(x1, x2), remainder(x1, x2)


def clip(a: Any, a_min: Any, a_max: Any) -> Tensor:
    """The values, moved between two bounds, of which one may be None."""
    if a_min is None and a_max is None:
        raise ValueError("clip needs at least one bound.")
    x = asarray(a, common_dtype(*(x for x in (a, a_min, a_max) if x is not None)))
    x = x if a_min is None else _maximum(x, a_min)
    return x if a_max is None else minimum(x, a_max)


def sign(x: Any, out: Any = None, where: Any = None, **kwargs: Any) -> Tensor:
    """-1, 0 or 1, and for a complex number x / |x|."""
    refuse(out=out, where=where, **kwargs)
    x = asarray(x)
    return emit.Minimum(x, 1) if x.dtype.is_unsigned else emit.Sign(x)


def around(a: Any, decimals: int = 0) -> Tensor:
    """The values rounded to some decimal places. Ties go to the even digit."""
    x, scale = asarray(a), 10.0 ** abs(decimals)
    if x.dtype.is_complex:
        return casts.complex(around(real(x), decimals), around(imag(x), decimals))
    if decimals < 0:
        return cast(emit.Round(as_inexact(x) / scale) * scale, x.dtype)
    return emit.Round(x * scale) / scale if is_inexact(x.dtype) else x


def real(val: Any) -> Tensor:
    """The real part."""
    x = asarray(val)
    return casts.real(x) if x.dtype.is_complex else x


def imag(val: Any) -> Tensor:
    """The imaginary part."""
    return casts.imag(asarray(val))


def angle(z: Any, deg: bool = False) -> Tensor:
    """The argument of a complex number, in radians or degrees."""
    radians = casts.angle(as_inexact(z))
    return rad2deg(radians) if deg else radians


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype is complex."""
    return common_dtype(x).is_complex


def isrealobj(x: Any) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    """Whether |a - b| <= atol + rtol * |b|, or the two are the same infinity."""
    x, y = promote_to_inexact(a, b)
    atol, rtol = asarray(atol, x.dtype.real_dtype), asarray(rtol, x.dtype.real_dtype)
    is_close: Tensor = ((abs(x - y) <= atol + rtol * abs(y)) & isfinite(y)) | emit.Equal(x, y)
    return is_close | (isnan(x) & isnan(y)) if equal_nan else is_close
