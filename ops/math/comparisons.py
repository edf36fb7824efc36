"""Comparisons, and logic on bools and on the bits of integers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INTEGERS, MOVABLE, REALS
from ...graph.op import NoBatchingRule
from ...graph.shapes import Dim, broadcast
from ..core.base import (
    SCALAR,
    UNKNOWN,
    Array,
    Builder,
    Namespace,
    NoGradient,
    Shape,
    register_op,
)
from ..core.batching import Batch, aligned, leading
from ..core.elementwise import XY, Binary, Unary, binary, unary

_BOOLS = {"x": "bool", "y": "bool"}

binary("Less", "x < y.", REALS, lambda xp, x, y: x < y, result="bool")
binary("LessEqual", "x <= y.", REALS, lambda xp, x, y: x <= y, result="bool")
binary("Greater", "x > y.", REALS, lambda xp, x, y: x > y, result="bool")
binary("GreaterEqual", "x >= y.", REALS, lambda xp, x, y: x >= y, result="bool")


@register_op("Equal", inputs=XY, outputs={"z": "bool"}, T=MOVABLE)
@register_op("NotEqual", inputs=XY, outputs={"z": "bool"}, T=MOVABLE)
class Equality(NoGradient):
    """x == y, or x != y. Shapes that do not broadcast are an error, or else simply unequal."""

    incompatible_shape_error: bool = True

    def shape(self, x: Shape, y: Shape) -> Shape:
        if self.incompatible_shape_error or not (clashes := _clashes(x.dims or (), y.dims or ())):
            return broadcast(x, y)
        return UNKNOWN if all(None in pair for pair in clashes) else SCALAR

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        if _clashes(x.shape, y.shape):
            return np.array(self.name == "NotEqual")
        return x == y if self.name == "Equal" else x != y

    def batch(self, emit: Builder, node: Batch) -> Any:
        if not self.incompatible_shape_error:
            x, y = (node.row_shape(i).dims for i in (0, 1))
            if () not in (x, y) and (x is None or y is None or _clashes(x, y)):
                raise NoBatchingRule("its operands may not broadcast")
        return node.again(*aligned(emit, node.inputs, node.varies), incompatible_shape_error=True)


def _clashes(x: Sequence[Dim], y: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
    """The pairs of sizes that stand in the way of broadcasting, or might."""
    pairs = zip(x[::-1], y[::-1], strict=False)
    return [pair for pair in pairs if pair[0] != pair[1] and 1 not in pair]


@register_op(inputs=_BOOLS, outputs={"z": "bool"})
class LogicalAnd(Binary):
    """Whether both hold."""

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        return x & y


@register_op(inputs=_BOOLS, outputs={"z": "bool"})
class LogicalOr(Binary):
    """Whether either holds."""

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        return x | y


@register_op(inputs={"x": "bool"}, outputs={"y": "bool"})
class LogicalNot(NoGradient, Unary):
    """The opposite of x."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return ~x


def _distance(xp: Namespace, y: Array) -> Array:
    """A shift is never negative, nor as wide as the integer."""
    return xp.clip(y, 0, 8 * y.dtype.itemsize - 1)


unary("Invert", "Each bit flipped.", INTEGERS, "invert")
binary("BitwiseAnd", "The bits set in both.", INTEGERS, "bitwise_and")
binary("BitwiseOr", "The bits set in either.", INTEGERS, "bitwise_or")
binary("BitwiseXor", "The bits set in just one.", INTEGERS, "bitwise_xor")
binary("LeftShift", "x << y.", INTEGERS, lambda xp, x, y: x << _distance(xp, y))
binary("RightShift", "x >> y, keeping the sign.", INTEGERS, lambda xp, x, y: x >> _distance(xp, y))


@register_op(inputs=XY, outputs={"z": "bool"}, T=dtypes.FLOATS)
class ApproximateEqual(NoGradient):
    """Whether x and y, of one shape, differ by no more than `tolerance`."""

    tolerance: float = 1e-5

    batch = leading()

    def shape(self, x: Shape, y: Shape) -> Shape:
        return x.merge_with(y)

    def kernel(self, xp: Namespace, x: Array, y: Array) -> Array:
        return abs(x - y) <= self.tolerance


@register_op(inputs={"x": "T"}, outputs={"y": "uint8"}, T=INTEGERS)
class PopulationCount(NoGradient, Unary):
    """How many bits of x are set."""

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.bitwise_count(x.astype(f"u{x.itemsize}"))
