"""Ops that move the entries of sparse tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph.dtypes import INDICES, MOVABLE, NUMERIC, int64
from ...graph.errors import InvalidArgumentError
from ...graph.shapes import merge_dims, normalize_axis
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Shape,
    TensorType,
    register_op,
    unbroadcast,
)
from ..core.sparse_components import (
    SPARSE_OUTPUTS,
    VECTOR,
    OnComponents,
    check_indices,
    filled,
    row_major_order,
    sparse_shapes,
    sparse_sizes,
)
from .matching import check_order, sent_back, values_at


@register_op(
    inputs={
        "sparse_indices": "Tindices",
        "output_shape": "Tindices",
        "sparse_values": "T",
        "default_value": "T",
    },
    outputs={"dense": "T"},
    T=MOVABLE,
    Tindices=INDICES,
)
class SparseToDense(OnComponents):
    """The values at their indices, and the default elsewhere. One value may serve them all."""

    validate_indices: bool = True

    hinted = ("output_shape",)
    checked = ("sparse_indices",)

    def shape(self, indices: Shape, dims: TensorType, values: Shape, default: Shape) -> Shape:
        default.with_rank(0)
        if indices.with_rank_at_most(2).rank is not None:
            matrix = (indices + [1, 1])[:2]  # noqa: RUF005
            sparse_sizes(matrix, VECTOR if not values.rank else values, dims.shape)
        return dims.as_shape()

    def kernel(
        self, xp: Namespace, indices: Array, dims: Array, values: Array, default: Array
    ) -> Array:
        indices = indices if indices.ndim == 2 else indices.reshape(-1, 1)
        dense = filled(dims.tolist(), default)
        check_indices(indices, dims)
        places = indices @ _strides(dims.tolist())
        if self.validate_indices:
            check_order(indices, places)
        dense.reshape(-1)[places] = values
        return dense

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices, dims, values, _ = node.inputs
        picked = emit.GatherNd(upstream, emit.Reshape(indices, [-1, emit.Size(dims)]))
        rest = emit.Sum(emit.Reshape(upstream, [-1]), 0) - emit.Sum(picked, 0)
        return [None, None, unbroadcast(emit, picked, values), rest]


def _strides(dims: list[int]) -> Array:
    return np.array([math.prod(dims[axis + 1 :]) for axis in range(len(dims))], np.int64)


@register_op(
    inputs={"input_indices": "int64", "input_shape": "int64", "new_shape": "int64"},
    outputs={"output_indices": "int64", "output_shape": "int64"},
)
class SparseReshape(OnComponents):
    """The indices that the entries have in a new shape, one size of which may be -1."""

    def shape(self, indices: Shape, old: Shape, new: Shape) -> list[Shape]:
        count, _ = sparse_sizes(indices, VECTOR, old)
        return [Shape([count]) + new.with_rank(1), new.with_rank(1)]

    def kernel(self, xp: Namespace, indices: Array, old: Array, new: Array) -> tuple[Array, Array]:
        before = old.tolist()
        after = resolved_sizes(before, new.tolist())
        if before == after:
            return indices, old
        if len(indices) and 0 in before:
            raise InvalidArgumentError(f"a tensor of shape {before} cannot have entries")
        places = indices @ _strides(before)
        moved = np.empty((len(indices), len(after)), np.int64)
        for axis, stride in enumerate(_strides(after).tolist()):
            moved[:, axis] = steps = places // max(stride, 1)
            places = places - steps * stride
        return moved, after


def resolved_sizes(old: list[int], new: list[int]) -> list[int]:
    """`new`, with any -1 replaced by the size that keeps the number of elements."""
    total, stated = math.prod(old), math.prod(size for size in new if size != -1)
    if new.count(-1) == 1 and stated > 0:
        resolved = [total // stated if size == -1 else size for size in new]
    else:
        resolved = new
    is_valid = all(size >= 0 for size in old + resolved) and math.prod(resolved) == total
    if not is_valid or math.prod(filter(None, old)) > int64.max or stated > int64.max:
        raise InvalidArgumentError(f"cannot reshape a sparse tensor of shape {old} to {new}")
    return resolved


@register_op(
    inputs={"input_indices": "int64", "input_values": "T", "input_shape": "int64"},
    outputs={"output_indices": "int64", "output_values": "T"},
    T=MOVABLE,
)
class SparseReorder(OnComponents):
    """The entries in row-major order."""

    def shape(self, indices: Shape, values: Shape, dims: Shape) -> list[Shape]:
        return sparse_shapes(*sparse_sizes(indices, values, dims))[:2]

    def kernel(self, xp: Namespace, indices: Array, values: Array, dims: Array) -> list[Array]:
        order = row_major_order(indices)
        return [indices[order], values[order]]

    def gradient(
        self, emit: Builder, node: Applied, _: GradValue, upstream: GradValue
    ) -> Gradients:
        indices, values, dims = node.inputs
        order = emit.SparseReorder(indices, _numbers(emit, values), dims)[1]
        return [None, _returned(emit, upstream, order, values)]


def _numbers(emit: Builder, values: GradValue) -> GradValue:
    """A number for each entry. Moving these as the values were moved shows where each went."""
    return emit.Range(0, emit.Size(values), 1)


def _returned(
    emit: Builder, upstream: GradValue, origins: GradValue, values: GradValue
) -> GradValue:
    return emit.UnsortedSegmentSum(upstream, origins, emit.Size(values))


@register_op(
    inputs={"indices": "N * int64", "values": "N * T", "shapes": "N * int64"},
    outputs=SPARSE_OUTPUTS,
    T=MOVABLE,
)
class SparseConcat(OnComponents, NoGradient):
    """Joins sparse tensors along an axis."""

    concat_dim: int

    def shape(self, indices: list[Shape], values: list[Shape], dims: list[Shape]) -> list[Shape]:
        counts, rank = [], None
        for count, own_rank in map(sparse_sizes, indices, values, dims):
            counts.append(count)
            rank = merge_dims(rank, own_rank, "the ranks")
        known = [count for count in counts if count is not None]
        return sparse_shapes(sum(known) if known == counts else None, rank)

    def kernel(
        self, xp: Namespace, indices: list[Array], values: list[Array], dims: list[Array]
    ) -> list[Array]:
        sizes = np.stack(dims)
        is_joined = np.arange(sizes.shape[1]) == normalize_axis(self.concat_dim, sizes.shape[1])
        if (sizes != sizes[0])[:, ~is_joined].any():
            raise InvalidArgumentError(
                f"the shapes {sizes.tolist()} may differ only along axis {self.concat_dim}"
            )
        offsets = (sizes.cumsum(0) - sizes) * is_joined
        joined = np.concatenate(list(map(np.add, indices, offsets)))
        order = row_major_order(joined)
        return [joined[order], np.concatenate(values)[order], offsets[-1] + sizes[-1]]


def _window(indices: Array, values: Array, dims: Array, start: Array, size: Array) -> list[Array]:
    size = np.minimum(size, dims - start).clip(0)
    moved = indices - start
    is_inside = ((moved >= 0) & (moved < size)).all(1)
    return [moved[is_inside], values[is_inside], size]


@register_op(
    inputs={"indices": "int64", "values": "T", "shape": "int64", "start": "int64", "size": "int64"},
    outputs=SPARSE_OUTPUTS,
    T=MOVABLE,
)
class SparseSlice(OnComponents):
    """The entries in a window, which is cut off at the tensor's edges."""

    def shape(self, indices: Shape, values: Shape, dims: Shape, start: Shape, size: Shape) -> Any:
        _, rank = sparse_sizes(indices, values, dims.merge_with(start).merge_with(size))
        return sparse_shapes(None, rank)

    def kernel(self, xp: Namespace, *inputs: Array) -> list[Array]:
        return _window(*inputs)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        indices, values, *window = node.inputs
        origins = emit.SparseSlice(indices, _numbers(emit, values), *window)[1]
        return [None, _returned(emit, upstream[1], origins, values)]


@register_op(
    inputs={
        "backprop_val_grad": "T",
        **dict.fromkeys(("input_indices", "input_start", "output_indices"), "int64"),
    },
    outputs={"val_grad": "T"},
    T=NUMERIC,
)
class SparseSliceGrad(OnComponents):
    """The gradient of SparseSlice for the values."""

    def shape(self, upstream: Shape, indices: Shape, start: Shape, sliced: Shape) -> Shape:
        sparse_sizes(sliced, upstream, start)
        return Shape([sparse_sizes(indices, VECTOR, start)[0]])

    def kernel(
        self, xp: Namespace, upstream: Array, indices: Array, start: Array, sliced: Array
    ) -> Array:
        return values_at(indices - start, sliced, upstream)

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        return sent_back(emit, self, node, upstream)


@register_op(
    inputs={"split_dim": "int64", "indices": "int64", "values": "T", "shape": "int64"},
    outputs={name: f"num_split * {spec}" for name, spec in SPARSE_OUTPUTS.items()},
    T=MOVABLE,
)
class SparseSplit(OnComponents):
    """Cuts a sparse tensor along an axis. The first parts take what does not divide evenly."""

    num_split: int

    def shape(self, axis: Shape, indices: Shape, values: Shape, dims: Shape) -> list[Shape]:
        axis.with_rank(0)
        _, rank = sparse_sizes(indices, values, dims)
        return [part for part in sparse_shapes(None, rank) for _ in range(self.num_split)]

    def kernel(
        self, xp: Namespace, given: Array, indices: Array, values: Array, dims: Array
    ) -> list[Array]:
        axis = normalize_axis(given.item(), len(dims))
        if not 1 <= self.num_split <= dims[axis]:
            raise InvalidArgumentError(f"cannot cut a size of {dims[axis]} in {self.num_split}")
        length, longer = divmod(dims[axis], self.num_split)
        start, size, parts = np.zeros_like(dims), dims.copy(), []
        for number in range(self.num_split):
            size[axis] = length + (number < longer)
            parts.append(_window(indices, values, dims, start, size))
            start[axis] += size[axis]
        return [array for arrays in zip(*parts, strict=True) for array in arrays]
