"""Ops that ask for a tensor's sizes, or compute with vectors of sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, DType
from ...graph.errors import ShapeError
from ...graph.op import Role
from ...graph.shapes import Dim, broadcast
from ...graph.types import partly_known
from ..core.base import Array, Builder, Namespace, NoGradient, Shape, TensorType, register_op
from ..core.batching import Batch, Shared
from ..core.shape_rules import product


class _Measure(NoGradient):
    ir_role = Role.MEASURE
    takes_any_shape = True
    gives_positions = True

    out_type: DType = dtypes.int32

    def counted(self, counts: list[Dim] | Dim) -> TensorType:
        largest = max((n or 0 for n in np.array(counts, object).flat), default=0)
        if largest > self.out_type.max:
            raise ShapeError(f"the size {largest} does not fit in {self.out_type.name}")
        return partly_known(self.out_type, counts)

    def sizes(self, shape: Shape) -> TensorType:
        if shape.rank is None:
            return TensorType(self.out_type, Shape([None]))
        return self.counted(shape.as_list())


@register_op("Shape", inputs={"input": "T"}, outputs={"output": "out_type"}, out_type=INDICES)
class ShapeOf(_Measure):
    """The sizes of a tensor."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [self.sizes(inputs[0].shape)]

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return np.array(x.shape, np.int64)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return Shared(node.again(*node.inputs)[1:])


@register_op(inputs={"input": "N * T"}, outputs={"output": "N * out_type"}, out_type=INDICES)
class ShapeN(_Measure):
    """The sizes of each tensor."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [self.sizes(x.shape) for x in inputs]

    def kernel(self, xp: Namespace, tensors: list[Array]) -> list[Array]:
        return [np.array(x.shape, np.int64) for x in tensors]

    def batch(self, emit: Builder, node: Batch) -> Any:
        pairs = zip(node.again(*node.inputs), node.varies, strict=True)
        return [Shared(sizes[1:] if is_stacked else sizes) for sizes, is_stacked in pairs]


@register_op(inputs={"input": "T"}, outputs={"output": "out_type"}, out_type=INDICES)
class Size(_Measure):
    """The number of elements."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        dims = inputs[0].shape.dims
        return [self.counted(None if dims is None else product(dims))]

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return np.prod(x.shape, dtype=np.int64)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return Shared(emit.Prod(emit.Shape(node.inputs[0], out_type=self.out_type)[1:], 0))


@register_op(inputs={"input": "T"}, outputs={"output": "int32"})
class Rank(NoGradient):
    """The number of axes."""

    ir_role = Role.MEASURE
    takes_any_shape = True
    gives_positions = True

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [partly_known(dtypes.int32, inputs[0].shape.rank)]

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return np.asarray(len(x.shape))

    def batch(self, emit: Builder, node: Batch) -> Any:
        return Shared(node.again(*node.inputs) - 1)


class _OfTwoShapes(NoGradient):
    T: DType = dtypes.int32
    static = ("s0", "s1")


@register_op(inputs={"s0": "T", "s1": "T"}, outputs={"r0": "T"}, T=INDICES)
class BroadcastArgs(_OfTwoShapes):
    """The shape that two shapes broadcast to."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        result = broadcast(inputs[0].as_shape(), inputs[1].as_shape())
        if result.rank is None:
            return [TensorType(self.T, Shape([None]))]
        return [partly_known(self.T, result.as_list())]

    def kernel(self, xp: Namespace, s0: Array, s1: Array) -> Array:
        return np.array(broadcast(Shape(s0), Shape(s1)).dims, np.int64)


@register_op(inputs={"s0": "T", "s1": "T"}, outputs={"r0": "T", "r1": "T"}, T=INDICES)
class BroadcastGradientArgs(_OfTwoShapes):
    """For each of two shapes, the axes of their broadcast that its gradient is summed over."""

    def shape(self, s0: TensorType, s1: TensorType) -> list[Shape]:
        broadcast(s0.as_shape(), s1.as_shape())
        if s0.value is None or s1.value is None:
            return [Shape([None])] * 2
        return [Shape(axes.shape) for axes in _stretched_axes(s0.value, s1.value)]

    def kernel(self, xp: Namespace, s0: Array, s1: Array) -> list[Array]:
        return _stretched_axes(s0, s1)


def _stretched_axes(s0: Array, s1: Array) -> list[Array]:
    shapes = s0.tolist(), s1.tolist()
    if shapes[0] == shapes[1]:
        return [np.zeros(0, np.int64)] * 2
    rank = max(map(len, shapes))
    return [np.flatnonzero(np.array([1] * (rank - len(dims)) + dims) == 1) for dims in shapes]


@register_op(inputs={"x": "T"}, outputs={"y": "T"}, T=INDICES)
class InvertPermutation(NoGradient):
    """The permutation that undoes this one: `y[x[i]] == i`."""

    T: DType = dtypes.int32
    checked = ("x",)

    def shape(self, x: Shape) -> Shape:
        return x.with_rank(1)

    def check(self, xp: Namespace, x: Array) -> None:
        xp.require_in_range(x, x.size, "x")
        if x.size > 1:
            ordered = xp.sort(x)
            repeats = ordered[1:] == ordered[:-1]
            xp.require(~repeats.any(), "{} appears twice in x".format, ordered[repeats.argmax()])

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return xp.scatter(xp.zeros_like(x), x, xp.arange(x.size, dtype=x.dtype))
