"""The bases of ops that work element by element, and the rows that declare the simple ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.shapes import broadcast
from .base import (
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
from .batching import broadcasting, leading

XY = {"x": "T", "y": "T"}

# A function of `xp` and the operands, or the name of one in `xp`, such as "special.erf".
Kernel = Callable[..., Array] | str
# A function of `emit`, the operands, the result and the upstream gradient.
Derivative = Callable[..., GradValue]

_HALVES = (dtypes.float16.numpy, dtypes.bfloat16.numpy)


class Unary(Op):
    batch = leading()

    def shape(self, x: Shape) -> Shape:
        return x


class Binary(Op):
    """Broadcasts its operands."""

    # For each operand, `(emit, x, y, z, upstream)` to its gradient at the output's shape.
    # No gradient flows to an operand that has none.
    partials: ClassVar[Sequence[Derivative | None]] = ()
    # Whether the partials get complex x, y and z conjugated. Not all of TensorFlow's do.
    conjugated: ClassVar[bool] = True

    batch = broadcasting

    def shape(self, x: Shape, y: Shape) -> Shape:
        return broadcast(x, y)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        values = [*node.inputs, *node.outputs]
        if self.conjugated:
            values = [conjugate(emit, value) for value in values]

        def partial(rule: Derivative, operand: GradValue, other: GradValue) -> GradValue:
            gradient = rule(emit, *values, upstream)
            may_stretch = _may_stretch(other.shape, operand.shape)
            return unbroadcast(emit, gradient, operand) if may_stretch else gradient

        rows = zip(self.partials, node.inputs, node.inputs[::-1], node.needs, strict=False)
        return [partial(rule, x, y) if rule and needed else None for rule, x, y, needed in rows]


def _may_stretch(other: Shape, operand: Shape) -> bool:
    """Whether broadcasting against `other` can give `operand` another shape."""
    if other.dims is None or operand.dims is None or len(other.dims) > len(operand.dims):
        return True
    pairs = zip(other.dims[::-1], operand.dims[::-1], strict=False)
    return any(theirs != 1 and own in (1, None) for theirs, own in pairs)


def conjugate(emit: Builder, x: GradValue) -> GradValue:
    """Gradients of complex functions use the conjugate of the derivative."""
    return emit.Conj(x) if x.dtype.is_complex else x


def widen(x: Array) -> Array:
    """16-bit floats as float32, so that a kernel of several steps rounds only once."""
    return x.astype(np.float32) if x.dtype in _HALVES else x


def unary(
    name: str,
    doc: str,
    types: Sequence[DType],
    kernel: Kernel,
    *,
    slope: Derivative | None = None,
    backward: Derivative | None = None,
    result: str = "T",
    host_only: str | None = None,
) -> None:
    """Declare an op y = f(x).

    `slope(emit, x, y)` is the derivative, and `backward(emit, x, y, upstream)` the whole gradient.
    With neither, no gradient flows.
    """

    def gradient(self: Op, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (x,), (y,) = node.inputs, node.outputs
        if slope is not None:
            return [upstream * slope(emit, conjugate(emit, x), conjugate(emit, y))]
        return [backward(emit, x, y, upstream)] if backward else []

    members = {"__doc__": doc, "kernel": _as_method(kernel), "gradient": gradient}
    members["host_only"] = host_only
    register_op(inputs={"x": "T"}, outputs={"y": result}, T=types)(type(name, (Unary,), members))


def binary(
    name: str,
    doc: str,
    types: Sequence[DType],
    kernel: Kernel,
    *partials: Derivative | None,
    operands: Sequence[str] = ("x", "y"),
    result: str = "T",
    base: type[Binary] = Binary,
    conjugated: bool = True,
) -> None:
    """Declare an op z = f(x, y). See `Binary` for `partials` and `conjugated`."""

    members = {"__doc__": doc, "kernel": _as_method(kernel)}
    members |= {"partials": partials, "conjugated": conjugated}
    inputs = dict.fromkeys(operands, "T")
    register_op(inputs=inputs, outputs={"z": result}, T=types)(type(name, (base,), members))


def _as_method(kernel: Kernel) -> Any:
    if not isinstance(kernel, str):
        return staticmethod(kernel)
    module, _, name = kernel.rpartition(".")

    def call(self: Op, xp: Namespace, *operands: Array) -> Array:
        if module:
            return getattr(getattr(xp, module), name)(*map(widen, operands))
        return getattr(xp, name)(*operands)

    return call
