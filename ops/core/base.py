"""What every op family builds on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from ...graph.op import Effect, Op
from ...graph.registry import register_op
from ...graph.shapes import SCALAR, UNKNOWN, Shape
from ...graph.types import TensorType
from .namespace import Array, Namespace, NeedsHost

__all__ = [
    "SCALAR",
    "UNKNOWN",
    "Applied",
    "Array",
    "Builder",
    "Effect",
    "GradValue",
    "Gradients",
    "Namespace",
    "NeedsHost",
    "NoGradient",
    "Op",
    "Shape",
    "TensorType",
    "blocks_gradient",
    "register_op",
    "shape_of",
    "unbroadcast",
    "zeros_if_none",
    "zeros_where_none",
]

# A tensor in a gradient rule, eager or symbolic. It has `dtype`, `shape` and Python's operators.
GradValue = Any
Gradients = Sequence[GradValue | None]


class Builder(Protocol):
    """Runs or records any op by name: `emit.MatMul(a, b, transpose_a=True)`."""

    def __getattr__(self, op_name: str) -> Any: ...


class Applied(Protocol):
    """One use of an op, as its gradient rule sees it. All three lists are flat."""

    @property
    def inputs(self) -> Sequence[GradValue]: ...
    @property
    def outputs(self) -> Sequence[GradValue]: ...
    @property
    def needs(self) -> Sequence[bool]:
        """Which inputs' gradients are wanted. A rule may return None for the others."""


class NoGradient(Op):
    """An op through which no gradient flows, by design."""

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return []


def blocks_gradient(op: Op) -> bool:
    """Whether none flows through it. A few subclasses of NoGradient have a rule after all."""
    return type(op).gradient is NoGradient.gradient and op.custom_gradient is None


def shape_of(emit: Builder, value: GradValue) -> GradValue:
    """The shape as an op input: a list if it is known, so that no node computes it."""
    return value.shape.as_list() if value.shape.is_fully_defined() else emit.Shape(value)


def zeros_if_none(emit: Builder, upstream: GradValue | None, output: GradValue) -> GradValue:
    """For ops with several outputs, where those that the target does not use have no gradient."""
    return emit.ZerosLike(output) if upstream is None else upstream


def zeros_where_none(
    emit: Builder, node: Applied, upstream: Sequence[GradValue | None]
) -> list[GradValue]:
    """`zeros_if_none` for every output."""
    return [zeros_if_none(emit, *pair) for pair in zip(upstream, node.outputs, strict=True)]


def unbroadcast(emit: Builder, gradient: GradValue, operand: GradValue) -> GradValue:
    """Sum a gradient over the axes along which `operand` was broadcast."""
    have, want = gradient.shape.dims, operand.shape.dims
    if have is None or want is None or None in want:
        sizes = shape_of(emit, operand)
        axes, _ = emit.BroadcastGradientArgs(sizes, shape_of(emit, gradient))
        return emit.Reshape(emit.Sum(gradient, axes), sizes)
    if have == want:
        return gradient
    extra = len(have) - len(want)
    stretched = [axis for axis, size in enumerate(want, extra) if size == 1 and have[axis] != 1]
    total = emit.Sum(gradient, [*range(extra), *stretched])
    return total if total.shape.dims == want else emit.Reshape(total, want)
