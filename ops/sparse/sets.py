"""Ops on the sets that lie along the last axis of a dense or sparse tensor."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from ...graph import dtypes
from ..core.base import Array, Namespace, NoGradient, Shape, register_op
from ..core.sparse_components import (
    OnComponents,
    check_indices,
    filled,
    rows_and_columns,
    sparse_shapes,
    sparse_sizes,
)
from .matching import check_order, check_same_shape, numbered

SET_TYPES = (*dtypes.SIGNED, dtypes.uint8, dtypes.uint16, dtypes.string)


class _Sets(NamedTuple):
    """The members, the index of the set that each is in, and the shape of the array of sets."""

    members: Array
    owners: Array
    dims: Array


def _from_dense(dense: Array) -> _Sets:
    indices = np.indices(dense.shape).reshape(dense.ndim, -1).T
    return _Sets(dense.ravel(), indices[:, :-1], np.array(dense.shape[:-1], np.int64))


def _distinct_members(*operands: _Sets) -> tuple[Array, Array, list[Array]]:
    """The owners and members of the sorted union, and where each operand's are among them."""
    values, codes = np.unique(np.concatenate([x.members for x in operands]), return_inverse=True)
    pairs = np.column_stack([np.concatenate([x.owners for x in operands]), codes])
    distinct, places = numbered(*np.split(pairs, [len(x.members) for x in operands[:-1]]))
    return distinct[:, :-1], values[distinct[:, -1]], places


def _sparse_input(name: str) -> dict[str, str]:
    return {f"{name}_indices": "int64", f"{name}_values": "T", f"{name}_shape": "int64"}


class _OnSets(OnComponents, NoGradient):
    validate_indices: bool = True

    def sparse_shape(self, indices: Shape, values: Shape, dims: Shape) -> Shape:
        return Shape.unknown(sparse_sizes(indices, values, dims)[1])

    def from_sparse(self, indices: Array, values: Array, dims: Array) -> _Sets:
        if self.validate_indices:
            check_indices(indices, dims)
            check_order(indices)
        check_indices(indices[:, :-1], dims[:-1])
        return _Sets(values, indices[:, :-1], dims[:-1])


@register_op(inputs=_sparse_input("set"), outputs={"size": "int32"}, T=SET_TYPES)
class SetSize(_OnSets):
    """The number of distinct values along the last axis of a sparse tensor."""

    checked = ("set_indices",)

    def shape(self, *parts: Shape) -> Shape:
        return self.sparse_shape(*parts).with_rank_at_least(2)[:-1]

    def kernel(self, xp: Namespace, *parts: Array) -> Array:
        sets = self.from_sparse(*parts)
        sizes = filled(sets.dims.tolist(), np.zeros((), np.int32))
        np.add.at(sizes, tuple(_distinct_members(sets)[0].T), 1)
        return sizes


class _Combining(_OnSets):
    set_operation: Literal["a-b", "b-a", "intersection", "union"]

    def result(self, a: Shape, b: Shape) -> list[Shape]:
        rank = a.with_rank_at_least(2)[:-1].merge_with(b.with_rank_at_least(2)[:-1]).rank
        return sparse_shapes(None, rank and rank + 1)

    def combined(self, a: _Sets, b: _Sets) -> list[Array]:
        check_same_shape(a.dims, b.dims)
        owners, members, (of_a, of_b) = _distinct_members(a, b)
        in_a, in_b = np.zeros((2, len(members)), bool)
        in_a[of_a] = in_b[of_b] = True
        choices = {"a-b": ~in_b, "b-a": ~in_a, "intersection": in_a & in_b, "union": in_a | in_b}
        is_kept = choices[self.set_operation]
        _, (rows,) = numbered(owners[is_kept])
        sizes = np.bincount(rows)
        indices = np.column_stack([owners[is_kept], rows_and_columns(sizes)[1]])
        return [indices, members[is_kept], [*a.dims, sizes.max(initial=0)]]


def _operation(inputs: dict[str, str]) -> Any:
    return register_op(inputs=inputs, outputs=_sparse_input("result"), T=SET_TYPES)


@_operation({"set1": "T", "set2": "T"})
class DenseToDenseSetOperation(_Combining):
    """The union, intersection or difference of each pair of sets, sorted, as a sparse tensor."""

    def shape(self, a: Shape, b: Shape) -> list[Shape]:
        return self.result(a, b)

    def kernel(self, xp: Namespace, a: Array, b: Array) -> list[Array]:
        return self.combined(_from_dense(a), _from_dense(b))


@_operation({"set1": "T", **_sparse_input("set2")})
class DenseToSparseSetOperation(_Combining):
    """DenseToDenseSetOperation, where the second operand is sparse."""

    checked = ("set2_indices",)

    def shape(self, a: Shape, *b: Shape) -> list[Shape]:
        return self.result(a, self.sparse_shape(*b))

    def kernel(self, xp: Namespace, a: Array, *b: Array) -> list[Array]:
        return self.combined(_from_dense(a), self.from_sparse(*b))


@_operation(_sparse_input("set1") | _sparse_input("set2"))
class SparseToSparseSetOperation(_Combining):
    """DenseToDenseSetOperation, where both operands are sparse."""

    checked = ("set1_indices", "set2_indices")

    def shape(self, *parts: Shape) -> list[Shape]:
        return self.result(self.sparse_shape(*parts[:3]), self.sparse_shape(*parts[3:]))

    def kernel(self, xp: Namespace, *parts: Array) -> list[Array]:
        return self.combined(self.from_sparse(*parts[:3]), self.from_sparse(*parts[3:]))
