"""Ops that join tensors along an axis, or take one apart."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, STACKABLE, DType
from ...graph.errors import ShapeError
from ...graph.shapes import Dim, merge_dims, normalize_axis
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
    zeros_where_none,
)
from ..core.batching import Batch, along_axes, shifted
from ..core.operands import as_int32, known_value, size_along
from ..core.shape_rules import sole_element, vector
from ..core.sparse_gradients import Rows, rows_of


def _with_size(shape: Shape, axis: int, size: Dim) -> Shape:
    return Shape([*shape[:axis], size, *shape[axis + 1 :]])


@register_op(inputs={"values": "N * T"}, outputs={"output": "T"}, T=STACKABLE)
class Pack(Op):
    """Stacks tensors of one shape along a new axis."""

    axis: int = 0
    moves_data = True

    def shape(self, values: list[Shape]) -> Shape:
        each = functools.reduce(Shape.merge_with, values)
        if each.rank is None:
            return UNKNOWN
        axis = normalize_axis(self.axis, each.rank + 1)
        return Shape([*each[:axis], len(values), *each[axis:]])

    def kernel(self, xp: Namespace, values: list[Array]) -> Array:
        if self.axis == 0 and not xp.compiled:  # np.stack takes thrice as long on a few numbers.
            return xp.concatenate([x[None] for x in values])
        return xp.stack(values, self.axis)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return list(emit.Unpack(upstream, num=len(node.inputs), axis=self.axis))

    def batch(self, emit: Builder, node: Batch) -> Any:
        rows = map(node.stacked, range(len(node.inputs)))
        return node.again(*rows, axis=shifted(emit, self.axis))


@register_op(inputs={"value": "T"}, outputs={"output": "num * T"}, T=STACKABLE)
class Unpack(Op):
    """The slices of a tensor along an axis, without that axis."""

    num: int
    axis: int = 0
    moves_data = True

    def shape(self, value: Shape) -> list[Shape]:
        if value.rank is None:
            return [UNKNOWN] * self.num
        axis = normalize_axis(self.axis, value.rank)
        if value[axis] not in (None, self.num):
            raise ShapeError(f"axis {axis} has size {value[axis]}, but num is {self.num}")
        return [value[:axis] + value[axis + 1 :]] * self.num

    def kernel(self, xp: Namespace, value: Array) -> list[Array]:
        before = (slice(None),) * (self.axis % value.ndim)
        return [value[(*before, index, ...)] for index in range(self.num)]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return [emit.Pack(zeros_where_none(emit, node, upstream), axis=self.axis)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(*node.inputs, axis=shifted(emit, self.axis))


def _joined_shape(values: list[Shape], axis_type: TensorType) -> Shape:
    if len(values) < 2:
        raise ShapeError("there must be at least two tensors to join")
    axis = sole_element(axis_type, "the axis")
    axis_type.shape.with_rank_at_most(1)
    rank = next((shape.rank for shape in values if shape.rank is not None), None)
    if rank is None:
        return UNKNOWN
    if rank == 0:
        raise ShapeError("scalars have no axis to be joined along; use fg.stack")
    values = [shape.with_rank(rank) for shape in values]
    if axis is None:
        return Shape.unknown(rank)
    axis = normalize_axis(axis, rank)
    sizes = []
    for position, column in enumerate(zip(*values, strict=True)):
        if position == axis:
            sizes.append(None if None in column else sum(column))
        else:
            merge = functools.partial(merge_dims, what=f"along axis {position}, the sizes")
            sizes.append(functools.reduce(merge, column))
    return Shape(sizes)


def _parts_like(
    emit: Builder, whole: GradValue, parts: Sequence[GradValue], axis: GradValue
) -> list[GradValue]:
    known = known_value(axis)
    along = known if isinstance(known, int) else emit.Reshape(as_int32(emit, axis), [])
    sizes = [size_along(emit, part, along) for part in parts]
    rank = parts[0].shape.rank
    if (rows := rows_of(whole)) and isinstance(known, int) and rank:
        if known % rank == 0:
            return _rows_by_part(emit, rows, parts, sizes)
        columns = emit.SplitV(rows.values, sizes, along, num_split=len(parts))
        pairs = zip(columns, parts, strict=True)
        return [Rows(values, rows.indices, emit.Shape(part)) for values, part in pairs]
    return list(emit.SplitV(whole, sizes, along, num_split=len(parts)))


def _rows_by_part(
    emit: Builder, rows: Rows, parts: Sequence[GradValue], sizes: Sequence[GradValue]
) -> list[GradValue]:
    found, indices = [], rows.indices
    for part, size in zip(parts, sizes, strict=True):
        count = emit.Cast(size, DstT=indices.dtype)
        own = emit.Reshape(emit.Where((indices >= 0) & (indices < count)), [-1])
        values = emit.GatherV2(rows.values, own, 0)
        found.append(Rows(values, emit.GatherV2(indices, own, 0), emit.Shape(part)))
        indices = indices - count
    return found


@register_op(
    inputs={"values": "N * T", "axis": "Tidx"}, outputs={"output": "T"}, T=MOVABLE, Tidx=INDICES
)
class ConcatV2(Op):
    """Joins tensors end to end along an axis."""

    Tidx: DType = dtypes.int32
    static = ("axis",)
    moves_data = True
    keeps_gradient_sparse = True

    def shape(self, values: list[Shape], axis: TensorType) -> Shape:
        return _joined_shape(values, axis)

    def kernel(self, xp: Namespace, values: list[Array], axis: Array) -> Array:
        return xp.concatenate(values, axis.item())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return _parts_like(emit, upstream, node.inputs[:-1], node.inputs[-1])

    def batch(self, emit: Builder, node: Batch) -> Any:
        *parts, axis = node.stacking(range(len(node.inputs) - 1))
        return node.again(*parts, shifted(emit, axis))


@register_op(inputs={"concat_dim": "int32", "values": "N * T"}, outputs={"output": "T"}, T=MOVABLE)
class Concat(Op):
    """ConcatV2 with the axis first, as older graphs have it."""

    static = ("concat_dim",)
    moves_data = True

    def shape(self, axis: TensorType, values: list[Shape]) -> Shape:
        return _joined_shape(values, axis)

    def kernel(self, xp: Namespace, axis: Array, values: list[Array]) -> Array:
        return xp.concatenate(values, axis.item())

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [None, *_parts_like(emit, upstream, node.inputs[1:], node.inputs[0])]

    def batch(self, emit: Builder, node: Batch) -> Any:
        axis, *parts = node.stacking(range(1, len(node.inputs)))
        return node.again(shifted(emit, axis), *parts)


class _Split(Op):
    num_split: int
    moves_data = True

    def split_axis(self, value: Shape, axis: Dim) -> Dim:
        if self.num_split < 1:
            raise ShapeError(f"num_split must be at least 1, not {self.num_split}")
        return None if axis is None or value.rank is None else normalize_axis(axis, value.rank)

    def cut(self, value: Array, sizes: list[int], axis: int) -> list[Array]:
        before = (slice(None),) * (axis % value.ndim)
        edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return [value[(*before, slice(*pair))] for pair in edges]

    def rejoin(
        self, emit: Builder, node: Applied, upstream: Sequence[GradValue], axis: GradValue
    ) -> GradValue:
        parts = zeros_where_none(emit, node, upstream)
        return emit.ConcatV2(parts, axis) if len(parts) > 1 else parts[0]


@register_op(
    inputs={"split_dim": "int32", "value": "T"}, outputs={"output": "num_split * T"}, T=MOVABLE
)
class Split(_Split):
    """Cuts a tensor into equal parts along an axis."""

    static = ("split_dim",)

    def shape(self, split_dim: TensorType, value: Shape) -> list[Shape]:
        axis = self.split_axis(value, split_dim.scalar())
        if axis is None:
            return [Shape.unknown(value.rank)] * self.num_split
        size = value[axis]
        if size is not None and size % self.num_split:
            raise ShapeError(f"{self.num_split} parts do not evenly divide the size {size}")
        return [_with_size(value, axis, size and size // self.num_split)] * self.num_split

    def kernel(self, xp: Namespace, split_dim: Array, value: Array) -> list[Array]:
        axis = int(split_dim)
        return self.cut(value, [value.shape[axis] // self.num_split] * self.num_split, axis)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return [None, self.rejoin(emit, node, upstream, node.inputs[0])]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return node.again(shifted(emit, node.inputs[0]), node.inputs[1])


@register_op(
    inputs={"value": "T", "size_splits": "Tlen", "split_dim": "int32"},
    outputs={"output": "num_split * T"},
    T=MOVABLE,
    Tlen=(dtypes.int8, *INDICES),
)
class SplitV(_Split):
    """Cuts a tensor into parts of given sizes, of which one may be -1 for "the rest"."""

    Tlen: DType = dtypes.int64
    static = ("size_splits", "split_dim")
    batch = along_axes

    def shape(self, value: Shape, size_splits: TensorType, split_dim: TensorType) -> list[Shape]:
        axis = self.split_axis(value, sole_element(split_dim, "the axis"))
        sizes = vector(size_splits, "the sizes")
        if sizes is None:
            sizes = [None] * self.num_split
        if len(sizes) != self.num_split:
            raise ShapeError(f"there are {len(sizes)} sizes for {self.num_split} parts")
        if sizes.count(-1) > 1:
            raise ShapeError(f"only one size may be -1, but the sizes are {sizes}")
        if axis is None:
            return [Shape.unknown(value.rank)] * self.num_split
        total, rest = value[axis], None
        if total is not None and None not in sizes:
            rest = total - sum(size for size in sizes if size != -1)
            if rest < 0 or (rest and -1 not in sizes):
                raise ShapeError(f"the sizes {sizes} do not add up to {total}")
        return [_with_size(value, axis, rest if size == -1 else size) for size in sizes]

    def kernel(self, xp: Namespace, value: Array, size_splits: Array, axis: Array) -> list[Array]:
        sizes = size_splits.tolist()
        rest = value.shape[axis.item()] - sum(sizes) - 1
        return self.cut(value, [rest if size == -1 else size for size in sizes], axis.item())

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return [self.rejoin(emit, node, upstream, node.inputs[2])]
