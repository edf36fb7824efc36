"""Ops that deal a tensor's slices out into groups, and merge groups again."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...graph.dtypes import MOVABLE
from ...graph.errors import ShapeError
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
    zeros_where_none,
)
from ..core.batching import Batch, moved
from .creation import zeros
from .reshaping import reshaped_like
from .search_sort import DATA_DEPENDENT


def _slice_shape(data: Shape, labels: Shape) -> Shape:
    """The shape of the part of `data` that one label stands for."""
    if labels.rank is None:
        return UNKNOWN
    if not data[: labels.rank].is_compatible_with(labels):
        raise ShapeError(f"the data's shape {data} must start with {labels}")
    return data[labels.rank :]


@register_op(
    inputs={"data": "T", "partitions": "int32"},
    outputs={"outputs": "num_partitions * T"},
    T=MOVABLE,
)
class DynamicPartition(Op):
    """For each partition, the slices of `data` that are labelled with its number, in order."""

    num_partitions: int
    checked = ("partitions",)
    host_only = DATA_DEPENDENT

    def shape(self, data: Shape, partitions: Shape) -> list[Shape]:
        if self.num_partitions < 1:
            raise ShapeError(f"num_partitions must be at least 1, not {self.num_partitions}")
        return [Shape([None]) + _slice_shape(data, partitions)] * self.num_partitions

    def check(self, xp: Namespace, data: Array, partitions: Array) -> None:
        xp.require_in_range(partitions, self.num_partitions, "partitions")

    def kernel(self, xp: Namespace, data: Array, partitions: Array) -> list[Array]:
        return [data[partitions == number] for number in range(self.num_partitions)]

    def gradient(self, emit: Builder, node: Applied, *upstream: GradValue) -> Gradients:
        data, partitions = node.inputs
        places = emit.Reshape(emit.Range(0, emit.Size(partitions), 1), shape_of(emit, partitions))
        origins = emit.DynamicPartition(places, partitions, num_partitions=self.num_partitions)
        parts = zeros_where_none(emit, node, upstream)
        return [reshaped_like(emit, emit.DynamicStitch(origins, parts), data)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        data, labels = node.stacking([0])
        parts = node.again(moved(emit, data, 0, node.rank(1)), labels)
        return [moved(emit, part, 1, 0) for part in parts]


@register_op(inputs={"indices": "N * int32", "data": "N * T"}, outputs={"merged": "T"}, T=MOVABLE)
class DynamicStitch(Op):
    """A tensor with each slice of `data` at its index. The last wins a tie, and gaps are zero."""

    checked = ("indices",)
    host_only = DATA_DEPENDENT

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        indices, data = self.group(inputs)
        slices = [_slice_shape(x.shape, rows.shape) for x, rows in zip(data, indices, strict=True)]
        known = [rows.value for rows in indices]
        length = None if any(rows is None for rows in known) else _length(known)
        return [TensorType(self.T, Shape([length]) + functools.reduce(Shape.merge_with, slices))]

    def check(self, xp: Namespace, indices: list[Array], data: list[Array]) -> None:
        length = _length(indices)
        for position, rows in enumerate(indices):
            xp.require_in_range(rows, length, f"indices[{position}]")

    def kernel(self, xp: Namespace, indices: list[Array], data: list[Array]) -> Array:
        merged = zeros(xp, (_length(indices), *data[0].shape[indices[0].ndim :]), data[0].dtype)
        for rows, slices in zip(indices, data, strict=True):
            merged[rows, ...] = slices
        return merged

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        indices = node.inputs[: len(node.inputs) // 2]
        # Number every slice and stitch the numbers, to learn which slices were overwritten.
        numbers, start = [], 0
        for rows in indices:
            stop = start + emit.Size(rows)
            numbers.append(emit.Reshape(emit.Range(start, stop, 1), shape_of(emit, rows)))
            start = stop
        winners = emit.DynamicStitch(indices, numbers)
        trailing = emit.OnesLike(emit.Shape(upstream)[1:])
        gradients = []
        for rows, own in zip(indices, numbers, strict=True):
            won = emit.Equal(emit.GatherV2(winners, rows, 0), own)
            won = emit.Reshape(won, emit.ConcatV2([emit.Shape(rows), trailing], 0))
            gradients.append(emit.SelectV2(won, emit.GatherV2(upstream, rows, 0), 0))
        return [*[None] * len(indices), *gradients]


def _length(indices: Sequence[Array]) -> int:
    return 1 + max(int(rows.max(initial=-1)) for rows in indices)
