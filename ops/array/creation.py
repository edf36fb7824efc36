"""Ops that make a tensor from a description of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import FLOATS, INDICES, MOVABLE, PLAIN, SIGNED, DType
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
    unbroadcast,
)
from ..core.batching import Batch, Shared, at_rank, length_of, prefixed, shifted
from ..core.shape_rules import sole_element, vector
from ..lists.value import map_leaves


def zeros(xp: Namespace, shape: Sequence[int], dtype: np.dtype[np.generic]) -> Array:
    """For kernels: zeros, which for strings are empty."""
    return np.full(shape, b"", object) if dtype.hasobject else xp.zeros(shape, dtype)


@register_op(
    inputs={"dims": "index_type", "value": "T"},
    outputs={"output": "T"},
    T=MOVABLE,
    index_type=INDICES,
)
class Fill(Op):
    """A tensor in which every element has one value."""

    index_type: DType = dtypes.int32
    static = ("dims",)
    moves_data = True

    def shape(self, dims: TensorType, value: Shape) -> Shape:
        if value.rank and not value.is_compatible_with([1]):
            raise ShapeError(f"the value must be a scalar, but has shape {value}")
        return Shape(vector(dims, "the shape", or_scalar=True))

    def kernel(self, xp: Namespace, dims: Array, value: Array) -> Array:
        sizes = dims.ravel().tolist()
        if not xp.compiled and not any(value.tobytes()):
            return xp.zeros(sizes, value.dtype)  # These take no memory until they are written.
        return xp.full(sizes, value.reshape(()), value.dtype)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [None, unbroadcast(emit, upstream, node.inputs[1])]

    def batch(self, emit: Builder, node: Batch) -> Any:
        sizes = prefixed(emit, node.count, node.inputs[0])
        values = emit.Reshape(node.inputs[1], [node.count])
        return emit.BroadcastTo(at_rank(emit, values, length_of(sizes) - 1), sizes)


@register_op(inputs={"x": "T"}, outputs={"y": "T"}, T=(*MOVABLE, dtypes.variant))
class ZerosLike(NoGradient):
    """Zeros of the input's shape; for a list, a list of them."""

    takes_any_shape = True

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(self.T, inputs[0].shape, content=inputs[0].content)]

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return map_leaves(lambda leaf: zeros(xp, leaf.shape, leaf.dtype), x)

    def batch(self, emit: Builder, node: Batch) -> Any:
        if not self.T.is_plain:
            return node.again(*node.inputs)
        return _filled_like_a_row(emit, node, np.zeros((), self.T.numpy))


@register_op(inputs={"x": "T"}, outputs={"y": "T"}, T=PLAIN)
class OnesLike(NoGradient):
    """Ones of the input's shape."""

    takes_any_shape = True

    def shape(self, x: Shape) -> Shape:
        return x

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.ones(x.shape, x.dtype)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return _filled_like_a_row(emit, node, np.ones((), self.T.numpy))


@register_op(
    inputs={"start": "Tidx", "limit": "Tidx", "delta": "Tidx"},
    outputs={"output": "Tidx"},
    Tidx=(*FLOATS, *SIGNED, dtypes.uint16, dtypes.uint32, dtypes.uint64),
)
class Range(NoGradient):
    """The numbers from `start` up to but not including `limit`, `delta` apart."""

    Tidx: DType = dtypes.int32
    static = ("start", "limit", "delta")

    def shape(self, start: TensorType, limit: TensorType, delta: TensorType) -> Shape:
        bounds = [sole_element(x, "each of start, limit and delta") for x in (start, limit, delta)]
        return Shape([None if None in bounds else self._length(*bounds)])

    def _length(self, start: float, limit: float, delta: float) -> int:
        if delta == 0:
            raise ShapeError("delta must not be 0")
        if not (start <= limit if delta > 0 else start >= limit):
            raise ShapeError(f"steps of {delta} do not lead from {start} to {limit}")
        if self.Tidx.is_integer:
            return int(-((start - limit) // delta))
        # The quotient is rounded to the dtype, which decides whether the last step is taken.
        number = self.Tidx.as_numpy_dtype
        with np.errstate(all="ignore"):
            steps = float((number(limit) - number(start)) / number(delta))
        if not steps < 2**63:
            raise ShapeError(f"there are too many steps of {delta} from {start} to {limit}")
        return math.ceil(steps)

    def kernel(self, xp: Namespace, start: Array, limit: Array, delta: Array) -> Array:
        length = self._length(start.item(), limit.item(), delta.item())
        return start.reshape(()) + xp.arange(length).astype(start.dtype) * delta.reshape(())


@register_op(
    inputs={"indices": "TI", "depth": "int32", "on_value": "T", "off_value": "T"},
    outputs={"output": "T"},
    T=MOVABLE,
    TI=(dtypes.uint8, dtypes.int8, *INDICES),
)
class OneHot(NoGradient):
    """Along a new axis, `on_value` at each index and `off_value` everywhere else."""

    axis: int = -1
    TI: DType = dtypes.int64
    static = ("depth",)

    def shape(self, indices: Shape, depth: TensorType, on_value: Shape, off_value: Shape) -> Shape:
        on_value.with_rank(0)
        off_value.with_rank(0)
        added = Shape([depth.scalar()])
        if self.axis < -1:
            raise ShapeError(f"the axis must be -1 or more, not {self.axis}")
        if indices.rank is None:
            return UNKNOWN
        axis = normalize_axis(self.axis, indices.rank + 1)
        return indices[:axis] + added + indices[axis:]

    def kernel(self, xp: Namespace, indices: Array, depth: Array, on: Array, off: Array) -> Array:
        axis = self.axis % (indices.ndim + 1)
        classes = xp.arange(int(depth), dtype=np.int32).reshape(-1, *[1] * (indices.ndim - axis))
        return xp.where(xp.expand_dims(indices, axis) == classes, on, off)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(*node.stacking([0]), axis=shifted(emit, self.axis))


def _filled_like_a_row(emit: Builder, node: Batch, value: Array) -> Shared:
    return Shared(emit.Fill(emit.Shape(node.inputs[0])[1:], value))
