"""Ops that find elements by their values."""

from __future__ import annotations

import functools
from typing import ClassVar, Literal

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, PLAIN, REALS, DType
from ...graph.errors import ShapeError
from ...graph.shapes import merge_dims
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import leading, over_examples
from ..core.operands import rank_of
from .gather import ANY_INDICES, ungather

DATA_DEPENDENT = "the shape of its result depends on the values of its input"


def sortable(x: Array) -> Array:
    # NumPy's order for bfloat16 does not put NaN last.
    return x.astype(np.float32) if x.dtype == dtypes.bfloat16.numpy else x


@register_op(
    inputs={"input": "T", "k": "Tk"},
    outputs={"values": "T", "indices": "index_type"},
    T=REALS,
    Tk=ANY_INDICES,
    index_type=ANY_INDICES,
)
class TopKV2(Op):
    """The `k` largest elements along the last axis, and their indices. Ties keep their order."""

    sorted: bool = True  # False allows any order, and so the sorted one too.
    Tk: DType = dtypes.int32
    index_type: DType = dtypes.int32
    static = ("k",)
    batch = leading(0)

    def shape(self, x: Shape, k: TensorType) -> list[Shape]:
        count, size = Shape([k.scalar()]), x.with_rank_at_least(1)[-1]
        if size is not None and size < (count[0] or 0):
            raise ShapeError(f"k is {count[0]}, but the last axis has only {size} elements")
        if size is not None and size - 1 > self.index_type.max:
            raise ShapeError(f"{self.index_type.name} cannot index {size} elements")
        return [x[:-1] + count] * 2

    def kernel(self, xp: Namespace, x: Array, k: Array) -> list[Array]:
        # A stable sort of the reversed row, read backwards, has the earlier of two equals first.
        order = np.argsort(sortable(x)[..., ::-1], kind="stable")[..., ::-1]
        indices = x.shape[-1] - 1 - order[..., : int(k)]
        return [np.take_along_axis(x, indices, -1), indices]

    def lower(self, xp: Namespace, x: Array, k: Array) -> list[Array]:
        keys = x
        if self.T.is_floating:  # XLA would order zeros and NaNs by their signs.
            keys = xp.where(x == 0, 0, xp.where(xp.isnan(x), np.nan, x))
        indices = xp.lax.top_k(keys, int(k))[1]
        return [xp.take_along_axis(x, indices, -1), indices]

    def gradient(
        self, emit: Builder, node: Applied, upstream: GradValue, _: GradValue
    ) -> Gradients:
        last = rank_of(emit, node.inputs[0]) - 1
        return [ungather(emit, upstream, node.inputs[0], node.outputs[1], last, last)]


class _Bound(NoGradient):
    out_type: DType = dtypes.int32
    side: ClassVar[Literal["left", "right"]]

    batch = over_examples()

    def shape(self, sorted_inputs: Shape, values: Shape) -> Shape:
        rows, count = values.with_rank(2)
        return Shape([merge_dims(sorted_inputs.with_rank(2)[0], rows, "the row counts"), count])

    def kernel(self, xp: Namespace, sorted_inputs: Array, values: Array) -> Array:
        search = functools.partial(xp.searchsorted, side=self.side)
        if xp.compiled:
            found = xp.jax.vmap(search)(sorted_inputs, values)
        else:
            rows = map(search, sortable(sorted_inputs), sortable(values))
            found = np.array(list(rows), np.int64).reshape(values.shape)
        if self.side == "left" and self.T.is_floating:  # No element is less than NaN.
            return xp.where(xp.isnan(values), 0, found)
        return found


_BOUND_INPUTS = {"sorted_inputs": "T", "values": "T"}


@register_op(inputs=_BOUND_INPUTS, outputs={"output": "out_type"}, T=REALS, out_type=INDICES)
class LowerBound(_Bound):
    """Row by row, the first place where each value could go and keep the order."""

    side = "left"


@register_op(inputs=_BOUND_INPUTS, outputs={"output": "out_type"}, T=REALS, out_type=INDICES)
class UpperBound(_Bound):
    """Row by row, the last place where each value could go and keep the order."""

    side = "right"


@register_op(inputs={"input": "T"}, outputs={"index": "int64"}, T=PLAIN)
class Where(NoGradient):
    """The coordinates of the elements that are not zero, a row for each."""

    T: DType = dtypes.bool
    host_only = DATA_DEPENDENT

    def shape(self, x: Shape) -> Shape:
        return Shape([None, x.with_rank_at_least(1).rank])

    def kernel(self, xp: Namespace, x: Array) -> Array:
        if x.ndim == 1 or not x.size:
            return np.argwhere(x)
        # NumPy searches a vector many times faster than a matrix.
        return np.array(np.unravel_index(np.flatnonzero(x), x.shape)).T


@register_op(inputs={"input": "T", "n": "int32"}, outputs={"values": "T"}, T=REALS)
class NthElement(Op):
    """The element at index `n` of each sorted row, counted from the largest if `reverse`."""

    reverse: bool = False

    checked = ("n",)
    batch = leading(0)

    def shape(self, x: Shape, n: Shape) -> Shape:
        n.with_rank(0)
        return x.with_rank_at_least(1)[:-1]

    def check(self, xp: Namespace, x: Array, n: Array) -> None:
        xp.require_in_range(n, x.shape[-1], "n")

    def kernel(self, xp: Namespace, x: Array, n: Array) -> Array:
        return xp.sort(x, -1)[..., -1 - n if self.reverse else n]

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        ties = emit.Cast(emit.Equal(node.inputs[0], node.outputs[0][..., None]), DstT=self.T)
        return [ties * (upstream / emit.Sum(ties, -1))[..., None]]


@register_op(
    inputs={"input": "T"},
    outputs={"output": "int32"},
    T=(*INDICES, dtypes.float32, dtypes.float64),
)
class Bucketize(NoGradient):
    """For each value, how many of the sorted boundaries it reaches."""

    boundaries: tuple[float, ...]

    batch = leading(0)

    @functools.cached_property
    def edges(self) -> Array:
        return np.array(self.boundaries, np.float32)

    def shape(self, x: Shape) -> Shape:
        if (self.edges[1:] < self.edges[:-1]).any():
            raise ShapeError(f"the boundaries must be sorted, unlike {list(self.boundaries)}")
        return x

    def kernel(self, xp: Namespace, x: Array) -> Array:
        x = x if self.T is dtypes.float64 else x.astype(np.float32)
        return xp.searchsorted(self.edges.astype(x.dtype), x, side="right").astype(np.int32)
