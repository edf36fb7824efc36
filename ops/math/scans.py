"""Running sums and products."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ...graph.dtypes import FLOATS, INDICES, NUMERIC, DType, int32
from ...graph.shapes import normalize_axis
from ..core.base import (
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
)
from ..core.batching import along_axes
from ..core.elementwise import widen
from ..core.summation import running_total

_scan = register_op(
    inputs={"x": "T", "axis": "Tidx"}, outputs={"out": "T"}, T=NUMERIC, Tidx=INDICES
)


class Scan(Op):
    """Combines each element with those before it, or with `reverse` those after it.

    With `exclusive`, the element itself is left out.
    """

    exclusive: bool = False
    reverse: bool = False
    Tidx: DType = int32

    static = ("axis",)
    batch = along_axes

    def shape(self, x: Shape, axis: TensorType) -> Shape:
        if (known := axis.scalar()) is not None and x.rank is not None:
            normalize_axis(known, x.rank)
        return x

    def scan(self, xp: Namespace, running: Any, identity: float, x: Array, axis: int) -> Array:
        x, axis = widen(x), axis % x.ndim
        if self.reverse:
            x = xp.flip(x, axis)
        if self.exclusive:
            before = (slice(None),) * axis
            first = xp.full_like(x[(*before, slice(1))], identity)
            x = xp.concatenate([first, x[(*before, slice(-1))]], axis)
        result = running(x, axis, x.dtype)
        return xp.flip(result, axis) if self.reverse else result

    def sum_backwards(self, emit: Builder, node: Applied, terms: GradValue) -> GradValue:
        """For each element, the sum of `terms` over the outputs that it went into."""
        axis = node.inputs[1]
        return emit.Cumsum(terms, axis, exclusive=self.exclusive, reverse=not self.reverse)


@_scan
class Cumsum(Scan):
    """Running sums along an axis."""

    def kernel(self, xp: Namespace, x: Array, axis: Array) -> Array:
        return self.scan(xp, functools.partial(running_total, xp), 0, x, axis.item())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.sum_backwards(emit, node, upstream)]


@_scan
class Cumprod(Scan):
    """Running products along an axis."""

    def kernel(self, xp: Namespace, x: Array, axis: Array) -> Array:
        return self.scan(xp, xp.cumprod, 1, x, axis.item())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (x, axis), way = node.inputs, {"exclusive": self.exclusive, "reverse": self.reverse}
        by_division = emit.DivNoNan(self.sum_backwards(emit, node, upstream * node.outputs[0]), x)
        # A zero cannot be divided out. It affects the products in which it is the only one.
        is_zero = emit.Equal(x, 0)
        has_one_zero = emit.Equal(emit.Cumsum(emit.Cast(is_zero, DstT=int32), axis, **way), 1)
        others = emit.Cumprod(emit.SelectV2(is_zero, 1, x), axis, **way)
        at_zeros = self.sum_backwards(emit, node, emit.SelectV2(has_one_zero, upstream * others, 0))
        return [emit.SelectV2(is_zero, at_zeros, by_division)]


@register_op(inputs={"x": "T", "axis": "Tidx"}, outputs={"out": "T"}, T=FLOATS, Tidx=INDICES)
class CumulativeLogsumexp(Scan):
    """log(cumsum(exp(x))), without its overflow."""

    def kernel(self, xp: Namespace, x: Array, axis: Array) -> Array:
        return self.scan(xp, np.logaddexp.accumulate, -np.inf, x, axis.item())

    def lower(self, xp: Namespace, x: Array, axis: Array) -> Array:
        return self.scan(xp, lambda y, at, _: xp.lax.cumlogsumexp(y, at), -np.inf, x, axis.item())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (x, axis), (y,) = node.inputs, node.outputs

        def share(weights: GradValue) -> GradValue:
            """The sum of weights * exp(x - y) over the positive weights, formed in logarithms."""
            counts = (weights > 0) & (y > -np.inf)
            logs = emit.Log(emit.SelectV2(counts, weights, 1)) - y
            terms = emit.SelectV2(counts, logs, -np.inf)
            way = {"exclusive": self.exclusive, "reverse": not self.reverse}
            return emit.Exp(emit.CumulativeLogsumexp(terms, axis, **way) + x)

        return [share(upstream) - share(-upstream)]


def product_of_others(emit: Builder, x: GradValue, axis: int) -> GradValue:
    """For each element along an axis. Dividing the whole product by it would fail at zeros."""
    before = emit.Cumprod(x, axis, exclusive=True)
    return before * emit.Cumprod(x, axis, exclusive=True, reverse=True)
