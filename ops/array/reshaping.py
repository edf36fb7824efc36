"""Ops that give a tensor's elements another shape or order, or repeat them."""

from __future__ import annotations

import math
from typing import Any

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, STACKABLE, DType
from ...graph.errors import ShapeError
from ...graph.op import NoBatchingRule
from ...graph.shapes import Dim, normalize_axis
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
    TensorType,
    register_op,
    shape_of,
    unbroadcast,
)
from ..core.batching import Batch, along_axes, at_rank, length_of, prefixed, shifted
from ..core.operands import as_int32, known_value, rank_of
from ..core.shape_rules import product, sole_element, vector


def reshaped_like(emit: Builder, value: GradValue, model: GradValue) -> GradValue:
    if value.shape.is_fully_defined() and value.shape == model.shape:
        return value
    return emit.Reshape(value, shape_of(emit, model))


class _KeepsOrder(Op):
    moves_data = True

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [reshaped_like(emit, upstream, node.inputs[0])]


@register_op(
    inputs={"tensor": "T", "shape": "Tshape"}, outputs={"output": "T"}, T=STACKABLE, Tshape=INDICES
)
class Reshape(_KeepsOrder):
    """The same elements in another shape, of which one size may be -1 for "the rest"."""

    Tshape: DType = dtypes.int32
    static = ("shape",)

    def shape(self, tensor: Shape, shape: TensorType) -> Shape:
        sizes = vector(shape, "the shape", or_scalar=True)
        if sizes is None:
            return UNKNOWN
        if sizes.count(-1) > 1:
            raise ShapeError(f"only one size may be -1, but the shape is {sizes}")
        result = Shape(None if size == -1 else size for size in sizes)
        if tensor.dims is None or None in tensor.dims or None in sizes:
            return result
        if -1 in sizes:
            result = Shape(_resolved(tensor.dims, sizes))
        if result.num_elements() != tensor.num_elements():
            raise ShapeError(f"cannot reshape {tensor.num_elements()} elements to shape {sizes}")
        return result

    def kernel(self, xp: Namespace, tensor: Array, shape: Array) -> Array:
        sizes = shape.ravel().tolist()
        return tensor.reshape(_resolved(tensor.shape, sizes) if 0 in sizes else sizes)

    def batch(self, emit: Builder, node: Batch) -> Any:
        (x, sizes), (result,) = node.inputs, node.results
        if result.is_fully_defined():
            return emit.Reshape(x, [node.count, *result])
        return node.again(x, prefixed(emit, node.count, sizes))


def _resolved(have: tuple[Any, ...], want: list[int]) -> list[int]:
    """`want` without its -1. If both shapes are empty, their other sizes settle it."""
    count = math.prod(filter(None, have) if 0 in want else have)
    rest = count // math.prod(size for size in want if size > 0)
    return [rest if size == -1 else size for size in want]


@register_op(
    inputs={"input": "T", "dim": "Tdim"}, outputs={"output": "T"}, T=STACKABLE, Tdim=INDICES
)
class ExpandDims(_KeepsOrder):
    """Inserts an axis of size 1."""

    Tdim: DType = dtypes.int32
    static = ("dim",)
    batch = along_axes

    def shape(self, x: Shape, dim: TensorType) -> Shape:
        axis = sole_element(dim, "the axis")
        if x.rank is None:
            return UNKNOWN
        if axis is None:
            return Shape.unknown(x.rank + 1)
        axis = normalize_axis(axis, x.rank + 1)
        return Shape([*x[:axis], 1, *x[axis:]])

    def kernel(self, xp: Namespace, x: Array, dim: Array) -> Array:
        axis = dim.item() % (x.ndim + 1)
        return x.reshape(*x.shape[:axis], 1, *x.shape[axis:])


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=STACKABLE)
class Squeeze(_KeepsOrder):
    """Removes the given axes, which must have size 1, or else all such axes."""

    squeeze_dims: tuple[int, ...] = ()

    def shape(self, x: Shape) -> Shape:
        if x.rank is None:
            return UNKNOWN
        if not self.squeeze_dims:
            return Shape(size for size in x if size != 1) if x.is_fully_defined() else UNKNOWN
        axes = {normalize_axis(axis, x.rank) for axis in self.squeeze_dims}
        for axis in axes:
            if x[axis] not in (None, 1):
                raise ShapeError(f"cannot squeeze axis {axis}, which has size {x[axis]}")
        return Shape(size for axis, size in enumerate(x) if axis not in axes)

    def kernel(self, xp: Namespace, x: Array) -> Array:
        return x.squeeze(tuple({axis % x.ndim for axis in self.squeeze_dims}) or None)

    def batch(self, emit: Builder, node: Batch) -> Any:
        (x,), row = node.inputs, node.row_shape(0)
        if not (self.squeeze_dims or row.is_fully_defined()):
            raise NoBatchingRule("which axes it removes depends on unknown sizes")
        axes = self.squeeze_dims or [axis for axis, size in enumerate(row) if size == 1]
        return node.again(x, squeeze_dims=[shifted(emit, axis) for axis in axes]) if axes else x


def _distinct_axes(axes: list[Dim], rank: int) -> list[Dim]:
    normalized = [None if axis is None else normalize_axis(axis, rank) for axis in axes]
    known = [axis for axis in normalized if axis is not None]
    if len(set(known)) < len(known):
        raise ShapeError(f"an axis appears twice in {axes}")
    return normalized


@register_op(inputs={"x": "T", "perm": "Tperm"}, outputs={"y": "T"}, T=MOVABLE, Tperm=INDICES)
class Transpose(Op):
    """Axis `i` of the result is axis `perm[i]` of the input."""

    Tperm: DType = dtypes.int32
    static = ("perm",)
    moves_data = True

    def shape(self, x: Shape, perm: TensorType) -> Shape:
        axes = vector(perm, "the permutation")
        if axes is None:
            return Shape.unknown(x.rank)
        x = x.with_rank(len(axes))
        return Shape(None if axis is None else x[axis] for axis in _distinct_axes(axes, len(x)))

    def kernel(self, xp: Namespace, x: Array, perm: Array) -> Array:
        return x.transpose(perm.tolist())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        perm = node.inputs[1]
        if (axes := known_value(perm)) is None:
            inverse = emit.InvertPermutation(as_int32(emit, perm) % emit.Size(perm))
        else:
            inverse = sorted(range(len(axes)), key=lambda i: axes[i] % len(axes))
        return [getattr(emit, self.name)(upstream, inverse)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(node.inputs[0], prefixed(emit, 0, shifted(emit, node.inputs[1])))


@register_op(inputs={"x": "T", "perm": "Tperm"}, outputs={"y": "T"}, T=MOVABLE, Tperm=INDICES)
class ConjugateTranspose(Transpose):
    """Transposes, and conjugates complex elements."""

    def kernel(self, xp: Namespace, x: Array, perm: Array) -> Array:
        return super().kernel(xp, x.conj() if self.T.is_complex else x, perm)


@register_op(
    inputs={"tensor": "T", "axis": "Tidx"}, outputs={"output": "T"}, T=MOVABLE, Tidx=INDICES
)
class ReverseV2(Op):
    """Reverses the order of the elements along some axes."""

    Tidx: DType = dtypes.int32
    static = ("axis",)
    moves_data = True
    batch = along_axes

    def shape(self, tensor: Shape, axis: TensorType) -> Shape:
        axes = vector(axis, "the axes")
        if axes and tensor.rank:
            _distinct_axes(axes, tensor.rank)
        return tensor

    def kernel(self, xp: Namespace, tensor: Array, axis: Array) -> Array:
        return xp.flip(tensor, tuple(axis.tolist())) if tensor.ndim else tensor

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [emit.ReverseV2(upstream, node.inputs[1])]


@register_op(
    inputs={"input": "T", "shift": "Tshift", "axis": "Taxis"},
    outputs={"output": "T"},
    T=MOVABLE,
    Tshift=INDICES,
    Taxis=INDICES,
)
class Roll(Op):
    """Shifts elements along axes. Those that fall off one end come back at the other."""

    static = ("axis",)
    hinted = ("shift",)
    moves_data = True
    batch = along_axes

    def shape(self, x: Shape, shift: TensorType, axis: TensorType) -> Shape:
        x.with_rank_at_least(1)
        shift.shape.with_rank_at_most(1).assert_is_compatible_with(axis.shape)
        for each in vector(axis, "the axes", or_scalar=True) or ():
            if each is not None and x.rank is not None:
                normalize_axis(each, x.rank)
        return x

    def kernel(self, xp: Namespace, x: Array, shift: Array, axis: Array) -> Array:
        for distance, along in zip(shift.ravel(), axis.ravel().tolist(), strict=True):
            x = xp.roll(x, distance, along)
        return x

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        _, shift, axis = node.inputs
        return [emit.Roll(upstream, -shift, axis)]


@register_op(
    inputs={"input": "T", "shape": "Tidx"}, outputs={"output": "T"}, T=MOVABLE, Tidx=INDICES
)
class BroadcastTo(Op):
    """Repeats a tensor along new leading axes and along its axes of size 1."""

    Tidx: DType = dtypes.int32
    static = ("shape",)
    moves_data = True

    def shape(self, x: Shape, shape: TensorType) -> Shape:
        target = shape.as_shape()
        if x.rank is None or target.rank is None:
            return target
        needed = Shape.unknown(max(target.rank - x.rank, 0)) + [None if n == 1 else n for n in x]
        if not needed.is_compatible_with(target):
            raise ShapeError(f"cannot broadcast shape {x} to {target}")
        return target.merge_with(needed)

    def kernel(self, xp: Namespace, x: Array, shape: Array) -> Array:
        return xp.broadcast_to(x, shape.tolist())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [unbroadcast(emit, upstream, node.inputs[0])]

    def batch(self, emit: Builder, node: Batch) -> Any:
        x, sizes = node.inputs
        return node.again(at_rank(emit, x, length_of(sizes)), prefixed(emit, node.count, sizes))


@register_op(
    inputs={"input": "T", "multiples": "Tmultiples"},
    outputs={"output": "T"},
    T=MOVABLE,
    Tmultiples=INDICES,
)
class Tile(Op):
    """Lays `multiples[i]` copies of a tensor end to end along each axis `i`."""

    Tmultiples: DType = dtypes.int32
    static = ("multiples",)
    moves_data = True

    def shape(self, x: Shape, multiples: TensorType) -> Shape:
        counts = Shape(vector(multiples, "the multiples"))
        if counts.rank is None:
            return Shape.unknown(x.rank)
        return Shape(map(product, zip(x.with_rank(counts.rank), counts, strict=True)))

    def kernel(self, xp: Namespace, x: Array, multiples: Array) -> Array:
        return xp.tile(x, multiples.tolist())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        x, multiples = node.inputs
        # Each axis splits in two: which copy, and where in it.
        counts = known_value(multiples)
        if counts is not None and x.shape.is_fully_defined():
            split = [size for pair in zip(counts, x.shape, strict=True) for size in pair]
            return [emit.Sum(emit.Reshape(upstream, split), list(range(0, len(split), 2)))]
        pairs = emit.Pack([as_int32(emit, multiples), emit.Shape(x)], axis=1)
        copies = emit.Reshape(upstream, emit.Reshape(pairs, [-1]))
        return [reshaped_like(emit, emit.Sum(copies, emit.Range(0, 2 * rank_of(emit, x), 2)), x)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(node.inputs[0], prefixed(emit, 1, node.inputs[1]))
