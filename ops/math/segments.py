"""Ops that combine the rows of a tensor by group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ...graph.dtypes import INDICES, NUMERIC, REALS, DType, int16, int32, int64
from ...graph.errors import ShapeError
from ...graph.shapes import merge_dims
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
)
from ..core.batching import Batch, divided, row_numbers, with_rows_at
from ..core.elementwise import widen
from ..core.namespace import Combine
from .division import divide


class Segments(Op):
    """Combines the rows that have the same id.

    A concrete op joins one way of numbering segments with one way of combining rows.
    """

    combine: ClassVar[Combine]

    def identity(self) -> Any:
        """The value that `combine` starts from."""
        raise NotImplementedError

    def reduce(self, xp: Namespace, data: Array, ids: Array, count: int) -> Array:
        data = widen(data)
        start = xp.full((count, *data.shape[ids.ndim :]), self.identity(), data.dtype)
        return xp.scatter(start, ids, data, self.combine)

    def totals(self, emit: Builder, node: Applied, rows: GradValue) -> GradValue:
        """Sums over this node's segments."""
        raise NotImplementedError

    def for_rows(self, emit: Builder, node: Applied, segments: GradValue) -> GradValue:
        """For each row, what belongs to its segment."""
        raise NotImplementedError


class Sorted(Segments):
    """The ids are a sorted vector, whose last element decides the number of segments."""

    static = ("segment_ids",)

    def shape(self, data: Shape, ids: TensorType) -> Shape:
        rows = data.with_rank_at_least(1)[0]
        merge_dims(rows, ids.shape.with_rank(1)[0], "the numbers of rows and of segment ids,")
        if (known := ids.value) is None:
            return Shape([None]) + data[1:]
        if (known < 0).any():
            raise ShapeError("segment ids must be >= 0")
        if (known[1:] < known[:-1]).any():
            raise ShapeError("segment ids are not increasing")
        return Shape([int(known.max(initial=-1)) + 1]) + data[1:]

    def kernel(self, xp: Namespace, data: Array, ids: Array) -> Array:
        sizes = np.bincount(ids).reshape(-1, *[1] * (data.ndim - 1))
        return self.finish(xp, self.reduce(xp, data, ids, len(sizes)), sizes)

    def finish(self, xp: Namespace, combined: Array, sizes: Array) -> Array:
        return combined

    def totals(self, emit: Builder, node: Applied, rows: GradValue) -> GradValue:
        return emit.SegmentSum(rows, node.inputs[1])

    def for_rows(self, emit: Builder, node: Applied, segments: GradValue) -> GradValue:
        return emit.GatherV2(segments, node.inputs[1], 0)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return with_rows_at(emit, node, 1, 1)


class Unsorted(Segments):
    """The ids have any order and rank. A row with a negative id is left out."""

    Tnumsegments: DType = int32

    static = ("num_segments",)
    checked = ("segment_ids",)

    def shape(self, data: Shape, ids: Shape, num_segments: TensorType) -> Shape:
        count = num_segments.scalar()
        if count is not None and count < 0:
            raise ShapeError(f"num_segments must not be negative, but is {count}")
        if ids.rank is None:
            return UNKNOWN
        if not data[: ids.rank].is_compatible_with(ids):
            raise ShapeError(f"the data's shape {data} does not start with that of the ids, {ids}")
        return Shape([count]) + data[ids.rank :]

    def check(self, xp: Namespace, data: Array, ids: Array, num_segments: Array) -> None:
        if data.size:
            count, largest = num_segments.item(), ids.max().astype(np.int64)
            xp.require(largest < count, f"segment id {{}} is not in [0, {count})".format, largest)

    def kernel(self, xp: Namespace, data: Array, ids: Array, num_segments: Array) -> Array:
        # The rows that are left out go to one more segment.
        count, ids = num_segments.item(), ids.astype(np.int64)
        ids = xp.where((ids < 0) | (ids > count), count, ids)
        return self.reduce(xp, data, ids, count + 1)[:count]

    def totals(self, emit: Builder, node: Applied, rows: GradValue) -> GradValue:
        return emit.UnsortedSegmentSum(rows, *node.inputs[1:])

    def for_rows(self, emit: Builder, node: Applied, segments: GradValue) -> GradValue:
        # Rows that were left out read zeros from the front.
        zeros = emit.ZerosLike(emit.Sum(segments, 0, keep_dims=True))
        ids = node.inputs[1]
        ids = emit.Cast(ids, DstT=int32) if ids.dtype is int16 else ids
        return emit.GatherV2(emit.ConcatV2([zeros, segments], 0), emit.Maximum(ids + 1, 0), 0)

    def batch(self, emit: Builder, node: Batch) -> Any:
        if not node.varies[1]:
            return with_rows_at(emit, node, node.rank(1), 1)
        # Each row gets segments of its own. An id that is out of range stays so.
        ids = emit.Cast(node.inputs[1], DstT=int64)
        each = emit.Cast(emit.Reshape(node.inputs[2], []), DstT=int64)
        total = each * emit.Cast(node.count, DstT=int64)
        offsets = emit.SelectV2(ids < each, row_numbers(emit, node, ids) * each, total)
        result = node.again(node.stacked(0), emit.SelectV2(ids < 0, ids, ids + offsets), total)
        return divided(emit, result, [node.count, emit.Cast(each, DstT=int32)])


class Adding(Segments):
    combine = "add"

    def identity(self) -> Any:
        return 0

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        return [self.for_rows(emit, node, upstream)]


class Multiplying(Segments):
    combine = "multiply"

    def identity(self) -> Any:
        return 1

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        data, *grouping = node.inputs
        zero_marks = emit.Cast(emit.Equal(data, 0), DstT=data.dtype)
        other_zeros = self.for_rows(emit, node, self.totals(emit, node, zero_marks)) - zero_marks
        factors = data + zero_marks
        products = upstream * getattr(emit, self.name)(factors, *grouping)
        others = self.for_rows(emit, node, products) / factors
        return [emit.SelectV2(emit.Equal(other_zeros, 0), others, 0)]


class Choosing(Segments):
    """Takes the largest or smallest row. Ties share the gradient equally."""

    def identity(self) -> Any:
        return self.T.min if self.combine == "max" else self.T.max

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        data = node.inputs[0]
        is_best = emit.Equal(data, self.for_rows(emit, node, node.outputs[0]))
        ties = self.totals(emit, node, emit.Cast(is_best, DstT=data.dtype))
        share = self.for_rows(emit, node, emit.DivNoNan(upstream, ties))
        return [emit.SelectV2(is_best, share, 0)]


class SortedChoosing(Choosing, Sorted):
    def identity(self) -> Any:
        if self.T.is_integer:
            return super().identity()
        return -np.inf if self.combine == "max" else np.inf

    def finish(self, xp: Namespace, combined: Array, sizes: Array) -> Array:
        return xp.where(sizes == 0, 0, combined)


def _sorted(types: Sequence[DType]) -> Any:
    inputs = {"data": "T", "segment_ids": "Tindices"}
    return register_op(inputs=inputs, outputs={"output": "T"}, T=types, Tindices=INDICES)


def _unsorted(types: Sequence[DType], id_types: Sequence[DType] = INDICES) -> Any:
    return register_op(
        inputs={"data": "T", "segment_ids": "Tindices", "num_segments": "Tnumsegments"},
        outputs={"output": "T"},
        T=types,
        Tindices=id_types,
        Tnumsegments=INDICES,
    )


@_sorted(NUMERIC)
class SegmentSum(Adding, Sorted):
    """The sum of each run of rows with the same id."""


@_sorted(NUMERIC)
class SegmentMean(Adding, Sorted):
    """The mean of each run of rows with the same id, or 0 for an id that is absent."""

    def finish(self, xp: Namespace, combined: Array, sizes: Array) -> Array:
        divisors = np.maximum(sizes, 1)
        if self.T.is_integer and self.T.size < 8:
            return divide(xp, combined.astype(np.int64), divisors)
        return divide(xp, combined, divisors.astype(combined.dtype))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        sizes = self.totals(emit, node, emit.OnesLike(node.inputs[0]))
        return [self.for_rows(emit, node, emit.DivNoNan(upstream, sizes))]


@_sorted(NUMERIC)
class SegmentProd(Multiplying, Sorted):
    """The product of each run of rows with the same id."""


@_sorted(REALS)
class SegmentMax(SortedChoosing):
    """The maximum of each run of rows with the same id, or 0 for an id that is absent."""

    combine = "max"


@_sorted(REALS)
class SegmentMin(SortedChoosing):
    """The minimum of each run of rows with the same id, or 0 for an id that is absent."""

    combine = "min"


@_unsorted(NUMERIC, (int16, *INDICES))
class UnsortedSegmentSum(Adding, Unsorted):
    """The sum of the rows with each id. Rows with a negative id are left out."""


@_unsorted(NUMERIC)
class UnsortedSegmentProd(Multiplying, Unsorted):
    """The product of the rows with each id. Rows with a negative id are left out."""


@_unsorted(REALS)
class UnsortedSegmentMax(Choosing, Unsorted):
    """The maximum of the rows with each id, or the dtype's lowest value if there are none."""

    combine = "max"


@_unsorted(REALS)
class UnsortedSegmentMin(Choosing, Unsorted):
    """The minimum of the rows with each id, or the dtype's highest value if there are none."""

    combine = "min"
