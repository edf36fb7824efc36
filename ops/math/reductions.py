"""Ops that combine the elements along some axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, NUMERIC, REALS, DType, int32, int64
from ...graph.errors import ShapeError
from ...graph.shapes import normalize_axis
from ..core.base import (
    UNKNOWN,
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
    shape_of,
)
from ..core.batching import Batch, along_axes
from ..core.elementwise import conjugate, widen
from ..core.namespace import is_zero_like
from ..core.summation import total
from .division import divide
from .scans import product_of_others


def _reduction(name: str, types: Sequence[DType] | None = None) -> Any:
    """The decorator for a reduction of these dtypes, or else of bools."""
    element, allowed = ("T", {"T": types}) if types else ("bool", {})
    inputs = {"input": element, "reduction_indices": "Tidx"}
    return register_op(name, inputs=inputs, outputs={"output": element}, Tidx=INDICES, **allowed)


class Reduction(Op):
    """Drops the given axes, or with `keep_dims` leaves them at size 1."""

    keep_dims: bool = False
    Tidx: DType = int32

    static = ("reduction_indices",)
    batch = along_axes

    def shape(self, x: Shape, axes: TensorType) -> Shape:
        listed = axes.elements()
        if x.dims is None:
            return UNKNOWN
        if listed is None or None in listed:
            if self.keep_dims:
                return Shape(1 if size == 1 else None for size in x.dims)
            if listed is not None and len(listed) > len(x):
                raise ShapeError(f"{len(listed)} axes are too many for rank {len(x)}")
            return UNKNOWN if listed is None else Shape.unknown(len(x) - len(listed))
        reduced = {normalize_axis(axis, len(x)) for axis in listed}
        if len(reduced) < len(listed):
            raise ShapeError(f"the axes {listed} name a dimension twice")
        if self.keep_dims:
            return Shape(1 if axis in reduced else size for axis, size in enumerate(x.dims))
        return Shape(size for axis, size in enumerate(x.dims) if axis not in reduced)

    def kernel(self, xp: Namespace, x: Array, axes: Array) -> Array:
        return self.kernel_for(xp, axes)(x)

    def kernel_for(self, xp: Namespace, *others: Array) -> Callable[[Array], Array]:
        axis = tuple(others[0].ravel().tolist())
        return functools.partial(self.reduce, xp, axis=axis, keepdims=self.keep_dims)

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        raise NotImplementedError

    def with_axes_kept(self, emit: Builder, node: Applied, reduced: GradValue) -> GradValue:
        """Something of the output's shape, made to broadcast against the input."""
        x = node.inputs[0]
        if self.keep_dims or reduced.shape.rank == 0:
            return reduced
        if (known := _known_axes(node)) is None:
            return emit.Reshape(reduced, emit.SelectV2(_is_reduced(emit, node), 1, emit.Shape(x)))
        # Broadcasting supplies leading axes by itself.
        leading = sum(axis == position for position, axis in enumerate(known))
        for axis in known[leading:]:
            reduced = emit.ExpandDims(reduced, axis - leading)
        return reduced

    def spread(self, emit: Builder, node: Applied, reduced: GradValue) -> GradValue:
        """Something of the output's shape, repeated to the input's."""
        kept = self.with_axes_kept(emit, node, reduced)
        return emit.BroadcastTo(kept, shape_of(emit, node.inputs[0]))


def _known_axes(node: Applied) -> list[int] | None:
    x, axes = node.inputs
    known = axes.type.value
    if known is None or x.shape.rank is None:
        return None
    return sorted(axis % x.shape.rank for axis in known.ravel().tolist())


def _is_reduced(emit: Builder, node: Applied) -> GradValue:
    """A bool for each axis of the input."""
    x, axes = node.inputs
    rank = emit.Rank(x)
    column = emit.Reshape(emit.Cast(axes, DstT=int32), [-1, 1]) % rank
    return emit.Any(emit.Equal(column, emit.Range(0, rank, 1)), 0)


def _group_size(emit: Builder, node: Applied) -> GradValue:
    """How many elements go into each result: a Python number if that is known."""
    x, known = node.inputs[0], _known_axes(node)
    if known is not None and None not in (sizes := [x.shape[axis] for axis in known]):
        return math.prod(sizes)
    count = emit.Size(x) // emit.Maximum(emit.Size(node.outputs[0]), 1)
    return emit.Cast(count, DstT=x.dtype)


@_reduction("Sum", NUMERIC)
class Sum(Reduction):
    """The sum along some axes."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        return total(xp, x, **where)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.spread(emit, node, upstream)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        x, axes = node.inputs[0], node.inputs[1].type.value
        if axes is None or x.shape.rank is None or self.T not in (dtypes.float32, dtypes.float64):
            return along_axes(self, emit, node)
        *outer, last = sorted({axis % node.rank(0) + 1 for axis in axes.ravel().tolist()}) or [0]
        if not outer or last != x.shape.rank - 1:
            return along_axes(self, emit, node)
        # XLA adds whole vectors at once, several times faster, while it keeps the last axis.
        return node.again(node.again(x, outer), [-1])


@_reduction("Mean", NUMERIC)
class Mean(Reduction):
    """The mean along some axes, rounded towards zero for integers."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        count = math.prod(map(x.shape.__getitem__, where["axis"]))
        # Only the mean of no floats is NaN; for other dtypes it is 0.
        return divide(xp, total(xp, x, **where), count if self.T.is_floating else max(count, 1))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.spread(emit, node, upstream / _group_size(emit, node))]


@_reduction("EuclideanNorm", NUMERIC)
class EuclideanNorm(Reduction):
    """The root of the sum of squared magnitudes along some axes, rounded down for integers."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        x = x.astype(np.float64) if self.T.is_integer else widen(x)
        return xp.sqrt(total(xp, (x * x.conj()).real, **where))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [node.inputs[0] * self.with_axes_kept(emit, node, upstream / node.outputs[0])]


@_reduction("Prod", NUMERIC)
class Prod(Reduction):
    """The product along some axes."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        x = widen(x)
        return x.prod(dtype=x.dtype, **where)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, known = node.inputs[0], _known_axes(node)
        if known is not None and len(known) == 1:
            others = product_of_others(emit, x, known[0])
        else:
            # The reduced axes move to the front, become one, and go back.
            rank = emit.Rank(x)
            order = emit.TopKV2(emit.Cast(_is_reduced(emit, node), DstT=int32), rank)[1]
            moved, results = emit.Transpose(x, order), emit.Size(node.outputs[0])
            table = emit.Reshape(moved, [emit.Size(x) // emit.Maximum(results, 1), results])
            others = emit.Reshape(product_of_others(emit, table, 0), shape_of(emit, moved))
            others = emit.Transpose(others, emit.TopKV2(-order, rank)[1])
        return [self.with_axes_kept(emit, node, upstream) * conjugate(emit, others)]


@_reduction("Max", REALS)
@_reduction("Min", REALS)
class Extreme(Reduction):
    """The largest or smallest element along some axes. Ties share the gradient equally."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        low, high = (self.T.min, self.T.max) if self.T.is_integer else (-np.inf, np.inf)
        x, is_max = widen(x), self.name == "Max"
        best = (x.max if is_max else x.min)(initial=x.dtype.type(low if is_max else high), **where)
        if xp.compiled or self.T.is_integer or best.all():
            return best
        # Which of two zeros NumPy picks depends on where they lie. For XLA, -0.0 is the smaller.
        winner = x.dtype.type(0.0 if is_max else -0.0)
        return np.where((best == 0) & is_zero_like(x, winner).any(**where), winner, best)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, axes = node.inputs
        best = self.with_axes_kept(emit, node, node.outputs[0])
        is_best = emit.Cast(emit.Equal(x, best), DstT=x.dtype)
        ties = emit.Sum(is_best, axes, keep_dims=self.keep_dims)
        return [is_best * self.with_axes_kept(emit, node, upstream / ties)]


@_reduction("All")
class All(NoGradient, Reduction):
    """Whether every element along some axes holds."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        return x.all(**where)


@_reduction("Any")
class Some(NoGradient, Reduction):
    """Whether any element along some axes holds."""

    def reduce(self, xp: Namespace, x: Array, **where: Any) -> Array:
        return x.any(**where)


def _search(name: str, output_types: Sequence[DType]) -> Any:
    return register_op(
        name,
        inputs={"input": "T", "dimension": "Tidx"},
        outputs={"output": "output_type"},
        T=(*REALS, dtypes.bool),
        Tidx=(dtypes.int16, *INDICES),
        output_type=output_types,
    )


@_search("ArgMax", (dtypes.int16, dtypes.uint16, *INDICES))
@_search("ArgMin", INDICES)
class ArgExtreme(NoGradient):
    """The index of the first largest or smallest element along an axis. NaN is passed over."""

    gives_positions = True

    Tidx: DType = int32
    output_type: DType = int64

    static = ("dimension",)
    batch = along_axes

    def shape(self, x: Shape, dimension: TensorType) -> Shape:
        axis = dimension.scalar()
        if x.with_rank_at_least(1).dims is None:
            return UNKNOWN
        if axis is None:
            return Shape.unknown(len(x) - 1)
        axis = normalize_axis(axis, len(x))
        if x[axis] == 0:
            raise ShapeError(f"axis {axis} of shape {x} is empty")
        return x[:axis] + x[axis + 1 :]

    def kernel(self, xp: Namespace, x: Array, dimension: Array) -> Array:
        x, axis = widen(x), dimension.item()
        if self.T.is_floating:
            x = xp.where(xp.isnan(x), -np.inf if self.name == "ArgMax" else np.inf, x)
        return x.argmax(axis) if self.name == "ArgMax" else x.argmin(axis)
