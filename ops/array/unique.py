"""Ops that pick out distinct elements or slices, or those that another tensor lacks."""

from __future__ import annotations

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import INDICES, MOVABLE, DType
from ...graph.errors import ShapeError
from ..core.base import Array, Namespace, NoGradient, Op, Shape, TensorType, register_op
from ..core.sparse_components import VECTOR
from .search_sort import DATA_DEPENDENT, sortable

# So few elements are looked up one by one sooner than they are sorted.
_FEW = 256


class _Picks(Op):
    out_idx: DType = dtypes.int32
    host_only = DATA_DEPENDENT


@register_op(
    inputs={"x": "T", "y": "T"}, outputs={"out": "T", "idx": "out_idx"}, T=MOVABLE, out_idx=INDICES
)
class ListDiff(NoGradient, _Picks):
    """The elements of x that are not in y, and their positions."""

    def shape(self, x: Shape, y: Shape) -> list[Shape]:
        x.with_rank(1)
        y.with_rank(1)
        return [VECTOR, VECTOR]

    def kernel(self, xp: Namespace, x: Array, y: Array) -> list[Array]:
        excluded = set(y.tolist())
        kept = np.flatnonzero([element not in excluded for element in x.tolist()])
        return [x[kept], kept]


@register_op(inputs={"x": "T"}, outputs={"y": "T", "idx": "out_idx"}, T=MOVABLE, out_idx=INDICES)
class Unique(_Picks):
    """The distinct elements in order of appearance, and each element's index among them."""

    def shape(self, x: Shape) -> list[Shape]:
        return [VECTOR, x.with_rank(1)]

    def kernel(self, xp: Namespace, x: Array) -> list[Array]:
        if x.dtype.kind in "iu" and x.size <= _FEW:
            places: dict[int, int] = {}
            found = [places.setdefault(element, len(places)) for element in x.tolist()]
            return [np.array(list(places), x.dtype), np.array(found, int)]
        _, firsts, groups = np.unique(sortable(x), True, True, equal_nan=False)
        order = np.argsort(firsts)
        return [x[firsts[order]], np.argsort(order)[groups]]


@register_op(
    inputs={"x": "T"},
    outputs={"y": "T", "idx": "out_idx", "count": "out_idx"},
    T=MOVABLE,
    out_idx=INDICES,
)
class UniqueWithCounts(Unique):
    """Unique, and how often each distinct element appears."""

    def shape(self, x: Shape) -> list[Shape]:
        return [*super().shape(x), VECTOR]

    def kernel(self, xp: Namespace, x: Array) -> list[Array]:
        distinct, indices = super().kernel(xp, x)
        return [distinct, indices, np.bincount(indices)]


_INPUTS = {"x": "T", "axis": "Taxis"}
_OUTPUTS = {"y": "T", "idx": "out_idx"}


@register_op(inputs=_INPUTS, outputs=_OUTPUTS, T=MOVABLE, Taxis=INDICES, out_idx=INDICES)
class UniqueV2(NoGradient, _Picks):
    """The distinct slices along an axis in order of appearance, and each one's index among them.

    The axis is a vector of one element, or of none if x is a vector.
    """

    Taxis: DType = dtypes.int64
    static = ("axis",)

    def shape(self, x: Shape, axis: TensorType) -> list[Shape]:
        axis.shape.with_rank(1)
        if axis.value is None or x.dims is None:
            return [Shape(x.dims and [None] * len(x.dims)), VECTOR]
        along = _axis(axis.value, len(x.dims))
        sizes = [None if position == along else size for position, size in enumerate(x.dims)]
        return [Shape(sizes), Shape([x.dims[along]])]

    def kernel(self, xp: Namespace, x: Array, axis: Array) -> list[Array]:
        along = _axis(axis, x.ndim)
        numbers: dict[tuple[object, ...], int] = {}
        slices = (tuple(np.ravel(part).tolist()) for part in np.moveaxis(x, along, 0)[:, None])
        indices = np.array([numbers.setdefault(part, len(numbers)) for part in slices], int)
        return [x.take(np.unique(indices, return_index=True)[1], along), indices]


def _axis(axis: Array, rank: int) -> int:
    if not axis.size and rank == 1:
        return 0
    if axis.size != 1 or not -rank <= axis.item() < rank:
        raise ShapeError(f"{axis.tolist()} does not name one axis of a tensor of rank {rank}")
    return int(axis.item() % rank)


@register_op(
    inputs=_INPUTS,
    outputs={**_OUTPUTS, "count": "out_idx"},
    T=MOVABLE,
    Taxis=INDICES,
    out_idx=INDICES,
)
class UniqueWithCountsV2(UniqueV2):
    """UniqueV2, and how often each distinct slice appears."""

    def shape(self, x: Shape, axis: TensorType) -> list[Shape]:
        return [*super().shape(x, axis), VECTOR]

    def kernel(self, xp: Namespace, x: Array, axis: Array) -> list[Array]:
        distinct, indices = super().kernel(xp, x, axis)
        return [distinct, indices, np.bincount(indices)]
