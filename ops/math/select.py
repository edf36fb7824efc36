"""Ops that choose each element from one operand or another."""

from __future__ import annotations

from typing import Any

from ...graph.dtypes import REALS
from ...graph.errors import ShapeError
from ...graph.shapes import broadcast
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
from ..core.batching import Batch, aligned, broadcasting, in_one_shape
from ..core.elementwise import binary

_CHOICES = {"condition": "bool", "t": "T", "e": "T"}

# At a tie the whole gradient goes to x.
binary(
    "Maximum",
    "The larger of x and y, or NaN if either is.",
    REALS,
    "maximum",
    lambda emit, x, y, z, upstream: emit.SelectV2(x >= y, upstream, 0),
    lambda emit, x, y, z, upstream: emit.SelectV2(x >= y, 0, upstream),
)
binary(
    "Minimum",
    "The smaller of x and y, or NaN if either is.",
    REALS,
    "minimum",
    lambda emit, x, y, z, upstream: emit.SelectV2(x <= y, upstream, 0),
    lambda emit, x, y, z, upstream: emit.SelectV2(x <= y, 0, upstream),
)


@register_op(inputs=_CHOICES, outputs={"output": "T"})
class SelectV2(Op):
    """t where the condition holds and e elsewhere. All three are broadcast."""

    batch = broadcasting

    def shape(self, condition: Shape, t: Shape, e: Shape) -> Shape:
        return broadcast(condition, broadcast(t, e))

    def kernel(self, xp: Namespace, condition: Array, t: Array, e: Array) -> Array:
        return xp.where(condition, t, e)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (condition, t, e), (_, needs_t, needs_e) = node.inputs, node.needs
        return [
            None,
            unbroadcast(emit, emit.SelectV2(condition, upstream, 0), t) if needs_t else None,
            unbroadcast(emit, emit.SelectV2(condition, 0, upstream), e) if needs_e else None,
        ]


@register_op(inputs=_CHOICES, outputs={"output": "T"})
class Select(Op):
    """t or e, which have one shape. The condition is for the whole, each row, or each element."""

    def shape(self, condition: Shape, t: Shape, e: Shape) -> Shape:
        result = t.merge_with(e)
        if condition.rank in (None, 0):
            return result
        if condition.rank == 1:
            return condition.merge_with(result.with_rank_at_least(1)[:1]) + result[1:]
        return result.merge_with(condition)

    def kernel(self, xp: Namespace, condition: Array, t: Array, e: Array) -> Array:
        return xp.where(condition.reshape(condition.shape + (1,) * (t.ndim - condition.ndim)), t, e)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        chosen, zeros = node.inputs[0], emit.ZerosLike(upstream)
        return [None, emit.Select(chosen, upstream, zeros), emit.Select(chosen, zeros, upstream)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        condition, *choices = node.inputs
        for _ in range(node.rank(1) - node.rank(0)):
            condition = emit.ExpandDims(condition, -1)
        return emit.SelectV2(*aligned(emit, [condition, *choices], node.varies))


@register_op(
    inputs={"t": "T", "clip_value_min": "T", "clip_value_max": "T"},
    outputs={"output": "T"},
    T=REALS,
)
class ClipByValue(Op):
    """t, kept between two bounds. Each bound is a scalar or has the shape of t."""

    def shape(self, t: Shape, low: Shape, high: Shape) -> Shape:
        for bound in (low, high):
            if bound.rank and not bound.is_compatible_with(t):
                raise ShapeError(f"a bound must be a scalar or have shape {t}, but has {bound}")
        return t

    def kernel(self, xp: Namespace, t: Array, low: Array, high: Array) -> Array:
        return xp.maximum(xp.minimum(t, high), low)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        t, low, high = node.inputs
        below, above = t < low, t > high
        return [
            unbroadcast(emit, emit.SelectV2(chosen, upstream, 0), operand) if needed else None
            for chosen, operand, needed in zip(
                (~(below | above), below, above), node.inputs, node.needs, strict=True
            )
        ]

    def batch(self, emit: Builder, node: Batch) -> Any:
        if any(node.varies[i] or node.inputs[i].shape.rank != 0 for i in (1, 2)):
            return node.again(*in_one_shape(emit, node))
        return node.again(*node.inputs)
