"""Ops that write elements or slices by index."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, NUMERIC, PLAIN, REALS
from ...graph.errors import ShapeError
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch, prefixed
from ..core.namespace import Combine
from ..core.operands import sizes_like, widened
from .creation import zeros
from .gather import ANY_INDICES, IndexesNd, coordinates


class ScattersNd(IndexesNd):
    """Combines a slice of `updates` into a tensor at each row of coordinates."""

    combine: ClassVar[Combine]

    def check_updates(self, tensor: Shape, indices: Shape, updates: Shape) -> None:
        expected = self.slices_shape(tensor, indices.with_rank_at_least(2))
        if not expected.is_compatible_with(updates):
            raise ShapeError(
                f"for indices of shape {indices} into shape {tensor}, the updates must have shape "
                f"{expected}, not {updates}"
            )

    def scattered(self, xp: Namespace, tensor: Array, indices: Array, updates: Array) -> Array:
        if not updates.size:
            return tensor
        combine = "max" if self.T.is_bool and self.combine == "add" else self.combine
        if not indices.shape[-1]:  # A row without coordinates stands for the whole tensor.
            rows = xp.zeros(indices.shape[:-1], np.int32)
            return xp.scatter(tensor[None], rows, updates, combine)[0]
        if not self.checked:
            outside = self.outside(tensor.shape, indices)
            if xp.compiled:  # XLA drops what lies past the end, but wraps negative indices.
                indices = xp.where(outside[..., None], np.int64(tensor.shape[0]), indices)
            elif outside.any():
                indices, updates = indices[~outside], updates[~outside]
        return xp.scatter(tensor, coordinates(indices), updates, combine)

    def picked(self, emit: Builder, tensor: GradValue, indices: GradValue) -> GradValue:
        """For gradients: the slices at the indices, which need no second check."""
        return emit.GatherNd(tensor, widened(emit, indices), bad_indices_policy="IGNORE")


@register_op(
    inputs={"indices": "Tindices", "updates": "T", "shape": "Tindices"},
    outputs={"output": "T"},
    T=MOVABLE,
    Tindices=ANY_INDICES,
)
class ScatterNd(ScattersNd):
    """Zeros of a given shape, with the updates added at their indices."""

    combine = "add"
    static = ("shape",)

    def shape(self, indices: Shape, updates: Shape, shape: TensorType) -> Shape:
        result = shape.as_shape()
        self.check_updates(result, indices, updates)
        return result

    def check(self, xp: Namespace, indices: Array, updates: Array, shape: Array) -> None:
        self.check_rows(xp, shape.tolist(), indices)

    def kernel(self, xp: Namespace, indices: Array, updates: Array, shape: Array) -> Array:
        return self.scattered(xp, zeros(xp, shape.tolist(), updates.dtype), indices, updates)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [None, self.picked(emit, upstream, node.inputs[0])]

    def batch(self, emit: Builder, node: Batch) -> Any:
        sizes = prefixed(emit, node.count, widened(emit, node.inputs[2]))
        return node.again(self.with_row_numbers(emit, node, 0), node.stacked(1), sizes)


class _TensorScatter(ScattersNd):
    def shape(self, tensor: Shape, indices: Shape, updates: Shape) -> Shape:
        self.check_updates(tensor, indices, updates)
        return tensor

    def check(self, xp: Namespace, tensor: Array, indices: Array, updates: Array) -> None:
        self.check_rows(xp, tensor.shape, indices)

    def kernel(self, xp: Namespace, tensor: Array, indices: Array, updates: Array) -> Array:
        return self.scattered(xp, tensor, indices, updates)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(node.stacked(0), self.with_row_numbers(emit, node, 1), node.stacked(2))


_INPUTS = {"tensor": "T", "indices": "Tindices", "updates": "T"}
_OUTPUTS = {"output": "T"}


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=MOVABLE, Tindices=(*ANY_INDICES, dtypes.uint16))
class TensorScatterUpdate(_TensorScatter):
    """A copy of a tensor with the slices at the indices replaced."""

    combine = "set"

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices = node.inputs[1]
        taken = self.picked(emit, upstream, indices)
        if not node.needs[0]:
            return [None, None, taken]
        blank = emit.ZerosLike(taken)
        rest = emit.TensorScatterUpdate(upstream, indices, blank, bad_indices_policy="IGNORE")
        return [rest, None, taken]


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=PLAIN, Tindices=INDICES)
class TensorScatterAdd(_TensorScatter):
    """A copy of a tensor with the updates added at their indices."""

    combine = "add"

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [upstream, None, self.picked(emit, upstream, node.inputs[1])]


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=NUMERIC, Tindices=INDICES)
class TensorScatterSub(_TensorScatter):
    """A copy of a tensor with the updates subtracted at their indices."""

    combine = "subtract"

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [upstream, None, -self.picked(emit, upstream, node.inputs[1])]


class _Extreme(_TensorScatter):
    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        # Those that tie for an element share its gradient equally.
        (tensor, indices, updates), (result,) = node.inputs, node.outputs
        kept = emit.Cast(emit.Equal(tensor, result), DstT=self.T)
        won = emit.Cast(emit.Equal(updates, self.picked(emit, result, indices)), DstT=self.T)
        sizes = sizes_like(emit, tensor, indices)
        share = upstream / (kept + emit.ScatterNd(indices, won, sizes, bad_indices_policy="IGNORE"))
        return [share * kept, None, self.picked(emit, share, indices) * won]


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=REALS, Tindices=INDICES)
class TensorScatterMin(_Extreme):
    """A copy of a tensor with its elements at the indices lowered to the updates."""

    combine = "min"


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=REALS, Tindices=INDICES)
class TensorScatterMax(_Extreme):
    """A copy of a tensor with its elements at the indices raised to the updates."""

    combine = "max"
