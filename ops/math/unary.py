"""Signs, roots, exponentials and rounding, element by element."""

from __future__ import annotations

from collections.abc import Callable

from ...graph.dtypes import FLOATS, INEXACT, NUMERIC, SIGNED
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
from ..core.elementwise import Derivative, Unary, conjugate, unary, widen
from ..core.exact_arithmetic import (
    exp,
    from_parts,
    log1p,
    multiply,
    square_root,
    true_divide,
)


def _sigmoid(xp: Namespace, x: Array) -> Array:
    return _reciprocal(xp, 1 + exp(xp, -widen(x)))


def _expm1(xp: Namespace, x: Array) -> Array:
    y = xp.expm1(widen(x))
    if x.dtype.kind != "c":
        return y
    return from_parts(xp, y.real, xp.where(x.imag == 0, x.imag, y.imag))


def _rsqrt(xp: Namespace, x: Array) -> Array:
    return _reciprocal(xp, square_root(xp, widen(x)))


def _reciprocal(xp: Namespace, x: Array) -> Array:
    return true_divide(xp, x.dtype.type(1), x)


def _sign(xp: Namespace, x: Array) -> Array:
    if x.dtype.kind == "c":
        return xp.where(x == 0, 0, from_parts(xp, x.real / abs(x), x.imag / abs(x)))
    return xp.where(x == 0, 0, xp.sign(x))


def _round(xp: Namespace, x: Array) -> Array:
    return x if x.dtype.kind == "i" else xp.rint(x)


@register_op(inputs={"x": "T"}, outputs={"y": "T"}, T=INEXACT + SIGNED)
class Neg(Unary):
    """-x."""

    keeps_gradient_sparse = True

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.negative(x)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [-upstream]


unary("Abs", "|x|.", FLOATS + SIGNED, "abs", slope=lambda emit, x, y: emit.Sign(x))
unary(
    "Sign",
    "x / |x|, or 0 where x is 0.",
    INEXACT + SIGNED,
    _sign,
    backward=lambda emit, x, y, dy: emit.ZerosLike(x),
)
unary("Square", "x * x.", NUMERIC, lambda xp, x: multiply(xp, x, x), slope=lambda emit, x, y: x * 2)
unary("Exp", "e to the power x.", INEXACT, exp, slope=lambda emit, x, y: y)
unary("Expm1", "exp(x) - 1, accurate near 0.", INEXACT, _expm1, slope=lambda e, x, y: e.Exp(x))
unary("Log", "The natural logarithm.", INEXACT, "log", slope=lambda e, x, y: e.Reciprocal(x))
unary(
    "Log1p",
    "log(1 + x), accurate near 0.",
    INEXACT,
    log1p,
    slope=lambda emit, x, y: emit.Reciprocal(1 + x),
)
unary(
    "Sqrt", "The square root.", INEXACT, square_root, backward=lambda e, x, y, dy: e.SqrtGrad(y, dy)
)
unary("Rsqrt", "1 / sqrt(x).", INEXACT, _rsqrt, backward=lambda e, x, y, dy: e.RsqrtGrad(y, dy))
unary(
    "Reciprocal",
    "1 / x.",
    INEXACT,
    _reciprocal,
    backward=lambda emit, x, y, dy: emit.ReciprocalGrad(y, dy),
)
unary(
    "Sigmoid",
    "1 / (1 + exp(-x)).",
    INEXACT,
    _sigmoid,
    backward=lambda emit, x, y, dy: emit.SigmoidGrad(conjugate(emit, y), dy),
)

unary("Floor", "The largest whole number that is at most x.", FLOATS, "floor")
unary("Ceil", "The smallest whole number that is at least x.", FLOATS, "ceil")
unary("Rint", "The nearest whole number; ties go to the even one.", FLOATS, "rint")
unary("Round", "The nearest whole number; ties go to the even one.", FLOATS + SIGNED, _round)

unary("IsNan", "Whether x is NaN.", FLOATS, "isnan", result="bool")
unary("IsInf", "Whether x is infinite.", FLOATS, "isinf", result="bool")
unary("IsFinite", "Whether x is neither NaN nor infinite.", FLOATS, "isfinite", result="bool")


def _backward_op(forward: str, compute: Callable[[Array, Array], Array], slope: Derivative) -> None:
    """Declare the op that gives the gradient of `forward` from its result y.

    `slope(y, dy, z)` is the derivative of that op's own result, z, by y. The ops for powers
    conjugate y themselves; for the others the caller does.
    """
    is_power = forward in ("Sqrt", "Rsqrt", "Reciprocal")

    class Backward(Op):
        __doc__ = f"The gradient of {forward}, given its result and that result's gradient."
        batch = leading()

        def shape(self, y: Shape, dy: Shape) -> Shape:
            return y.merge_with(dy)

        def kernel(self, xp: Namespace, y: Array, dy: Array) -> Array:
            y, dy = widen(y), widen(dy)
            if not is_power:
                return compute(y, dy)
            # The slope is infinite at 0, which must not turn a zero gradient into NaN.
            return xp.where(dy == 0, 0, compute(y.conj(), dy))

        def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
            y, dy, z = (*node.inputs, *node.outputs)
            y = conjugate(emit, y)
            if is_power:
                for_y = conjugate(emit, upstream) * slope(y, dy, z)
            else:
                for_y = upstream * slope(y, conjugate(emit, dy), conjugate(emit, z))
            return [for_y, getattr(emit, self.name)(y, upstream)]

    declare = register_op(
        f"{forward}Grad", inputs={"y": "T", "dy": "T"}, outputs={"z": "T"}, T=INEXACT
    )
    declare(Backward)


_backward_op("Sqrt", lambda y, dy: 0.5 * dy / y, lambda y, dy, z: -z / y)
_backward_op("Rsqrt", lambda y, dy: -0.5 * (dy * y) * (y * y), lambda y, dy, z: -1.5 * dy * y * y)
_backward_op("Reciprocal", lambda y, dy: -dy * y * y, lambda y, dy, z: -2 * dy * y)
_backward_op("Sigmoid", lambda y, dy: dy * y * (1 - y), lambda y, dy, z: dy * (1 - 2 * y))
_backward_op("Tanh", lambda y, dy: dy * (1 - y * y), lambda y, dy, z: -2 * dy * y)
