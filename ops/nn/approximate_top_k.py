"""The search for extreme elements that accelerators approximate. On a CPU it is exact."""

from __future__ import annotations

import functools

import numpy as np

from ...graph.dtypes import bfloat16, float16, float32, int32
from ...graph.errors import ShapeError
from ...graph.registry import bind
from ..array.gather import ungather
from ..core.base import (
    UNKNOWN,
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
from ..core.operands import rank_of, swapped_with_last


@register_op(
    inputs={"input": "T"},
    outputs={"values": "T", "indices": "int32"},
    T=(float16, bfloat16, float32),
)
class ApproxTopK(Op):
    """The `k` largest or smallest elements along an axis, best first, and their indices."""

    k: int
    reduction_dimension: int = -1
    is_max_k: bool = True
    # These tune the approximation, so they never change an exact result.
    recall_target: float = 0.95
    reduction_input_size_override: int = -1
    aggregate_to_topk: bool = True

    @functools.cached_property
    def exact(self) -> Op:
        return bind("TopKV2", [float32, int32], {})

    def shape(self, x: Shape) -> list[Shape]:
        if self.k < 0 or not 0 < self.recall_target <= 1:
            raise ShapeError("k must not be negative, and recall_target must be in (0, 1]")
        if x.rank is None:
            return [UNKNOWN] * 2
        axis, sizes = self.reduction_dimension, x.as_list()
        if not -x.rank <= axis < x.rank:
            raise ShapeError(f"reduction_dimension {axis} is not an axis of the shape {x}")
        if (size := sizes[axis]) is not None and size < self.k:
            raise ShapeError(f"k is {self.k}, but axis {axis} has only {size} elements")
        sizes[axis] = self.k
        return [Shape(sizes)] * 2

    def kernel(self, xp: Namespace, x: Array) -> list[Array]:
        axis = self.reduction_dimension
        merit = xp.swapaxes(x if self.is_max_k else -x, axis, -1).astype(np.float32)
        merit = xp.where(xp.isnan(merit), -np.inf, merit)
        search = self.exact.lower if xp.compiled else self.exact.kernel
        indices = xp.swapaxes(search(xp, merit, self.k)[1], axis, -1)
        return [xp.take_along_axis(x, indices, axis), indices]

    def gradient(
        self, emit: Builder, node: Applied, upstream: GradValue, _: GradValue
    ) -> Gradients:
        # A leading axis keeps the gradient dense, for a vector too.
        slices, x, indices = (
            emit.ExpandDims(swapped_with_last(emit, value, self.reduction_dimension), 0)
            for value in (upstream, node.inputs[0], node.outputs[1])
        )
        last = rank_of(emit, x) - 1
        spread = emit.Squeeze(ungather(emit, slices, x, indices, last, last), axis=[0])
        return [swapped_with_last(emit, spread, self.reduction_dimension)]
