"""Sums, products and powers, element by element."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import (
    COMPLEXES,
    FLOATS,
    INDICES,
    INEXACT,
    NUMERIC,
    SIGNED,
    DType,
    float32,
    float64,
)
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
from ..core.batching import Batch, leading
from ..core.elementwise import XY, Binary, binary, conjugate, widen
from ..core.exact_arithmetic import exp, log1p, multiply
from ..core.sparse_gradients import rows_of
from ..lists.value import map_leaves


@register_op("Add", inputs=XY, outputs={"z": "T"}, T=(*NUMERIC, dtypes.string))
@register_op("AddV2", inputs=XY, outputs={"z": "T"}, T=NUMERIC)
class Add(Binary):
    """x + y."""

    partials = [lambda emit, x, y, z, upstream: upstream] * 2
    conjugated = False
    keeps_gradient_sparse = True

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        return x + y

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        if rows_of(upstream):
            # TensorFlow keeps it sparse in this case alone.
            if node.inputs[1].shape.rank == 0 and not node.needs[1]:
                return [upstream]
            upstream = upstream.as_tensor()
        return super().gradient(emit, node, upstream)


@register_op(inputs={"inputs": "N * T"}, outputs={"sum": "T"}, T=(*NUMERIC, dtypes.variant))
class AddN(Op):
    """The sum of tensors of one shape."""

    keeps_gradient_sparse = True
    batch = leading()

    def shape(self, inputs: list[Shape]) -> Shape:
        return functools.reduce(Shape.merge_with, inputs)

    def kernel(self, xp: Namespace, inputs: list[Array]) -> Array:
        return map_leaves(lambda *terms: functools.reduce(operator.add, terms), *inputs)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [upstream] * len(node.inputs)


@register_op(inputs={"inputs": "N * T"}, outputs={"sum": "T"}, T=NUMERIC)
class AccumulateNV2(AddN):
    """AddN of tensors that must have this shape."""

    shape_: Shape

    def shape(self, inputs: list[Shape]) -> Shape:
        return super().shape([*inputs, self.shape_])

    def batch(self, emit: Builder, node: Batch) -> Any:
        return emit.AddN(node.stacking(range(len(node.inputs))))


def _squared_difference(xp: Namespace, x: Array, y: Array) -> Array:
    gap = x - y
    return multiply(xp, gap.conj() if gap.dtype.kind == "c" else gap, gap)


binary(
    "Sub",
    "x - y.",
    NUMERIC,
    lambda xp, x, y: x - y,
    lambda emit, x, y, z, upstream: upstream,
    lambda emit, x, y, z, upstream: -upstream,
)
binary(
    "Mul",
    "x * y.",
    NUMERIC,
    multiply,
    lambda emit, x, y, z, upstream: upstream * y,
    lambda emit, x, y, z, upstream: upstream * x,
)
binary(
    "MulNoNan",
    "x * y, or 0 where y is 0, whatever x is.",
    INEXACT,
    lambda xp, x, y: xp.where(y == 0, 0, multiply(xp, x, y)),
    lambda emit, x, y, z, upstream: emit.MulNoNan(upstream, y),
    lambda emit, x, y, z, upstream: emit.MulNoNan(x, upstream),
    conjugated=False,
)
binary(
    "SquaredDifference",
    "The squared magnitude of x - y.",
    INEXACT + INDICES,
    _squared_difference,
    lambda emit, x, y, z, upstream: 2 * upstream * (x - y),
    lambda emit, x, y, z, upstream: -2 * upstream * (x - y),
    conjugated=False,
)
binary(
    "Xlogy",
    "x * log(y), or 0 where x is 0.",
    INEXACT,
    lambda xp, x, y: xp.where(x == 0, 0, x * xp.log(y)),
    lambda emit, x, y, z, upstream: upstream * emit.Log(y),
    lambda emit, x, y, z, upstream: upstream * emit.Xdivy(x, y),
    conjugated=False,
)
binary(
    "Xlog1py",
    "x * log(1 + y), or 0 where x is 0.",
    INEXACT,
    lambda xp, x, y: xp.where(x == 0, 0, x * log1p(xp, y)),
    lambda emit, x, y, z, upstream: upstream * emit.Log1p(y),
    lambda emit, x, y, z, upstream: upstream * emit.Xdivy(x, y + 1),
    conjugated=False,
)


def _for_exponent(
    emit: Builder, x: GradValue, y: GradValue, z: GradValue, upstream: GradValue
) -> GradValue:
    has_log = emit.NotEqual(x, 0) if x.dtype.is_complex else x > 0
    return upstream * conjugate(emit, z * emit.Log(emit.SelectV2(has_log, x, 1)))


def _for_base(
    emit: Builder, x: GradValue, y: GradValue, z: GradValue, upstream: GradValue
) -> GradValue:
    return upstream * conjugate(emit, y * x ** (y - 1))


@register_op(inputs=XY, outputs={"z": "T"}, T=FLOATS + SIGNED + COMPLEXES)
class Pow(Binary):
    """x to the power y. Integers have no negative powers."""

    partials = (_for_base, _for_exponent)
    conjugated = False

    @functools.cached_property
    def checked(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("y",) if self.T.is_integer else ()

    def check(self, xp: Namespace, x: Array, y: Array) -> None:
        if x.size:
            message = "Integers to negative integer powers are not allowed"
            xp.require((y >= 0).all(), lambda: message)

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        if not self.T.is_complex:
            return xp.power(widen(x), widen(y))
        # NumPy and XLA have rules of their own for infinite parts, so those go by the definition.
        by_definition = exp(xp, multiply(xp, y, xp.log(x)))
        power = xp.where(xp.isfinite(x) & xp.isfinite(y), x**y, by_definition)
        return xp.where(y == 0, 1, xp.where((x == 0) & (y.real > 0), 0, power))

    def lower(self, xp: Namespace, x: Array, y: Array) -> Array:
        if not self.T.is_integer:
            return self.kernel(xp, x, y)
        # JAX looks at six bits of the exponent only, which is wrong for results that wrap around.
        result = xp.ones(np.broadcast_shapes(x.shape, y.shape), x.dtype)
        for bit in range(8 * self.T.size - 1):
            result, x = xp.where((y >> bit) & 1, result * x, result), x * x
        return result


@register_op(inputs={"x1": "T", "x2": "T"}, outputs={"output": "T"}, T=(float32, float64))
class NextAfter(Binary):
    """The float next to x1, in the direction of x2."""

    T: DType = float32

    def kernel(self, xp: Namespace, x1: Array, x2: Array) -> Array:
        return xp.nextafter(x1, x2)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x1, x2 = node.inputs
        return [unbroadcast(emit, upstream, x1), emit.ZerosLike(x2)]
