"""Comparing the sets, or the sequences, that lie along the last axes of two tensors."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...ops.sparse.sets import SET_TYPES
from .tensor import SparseTensor, components, require_sparse

_SWAPPED = {"a-b": "b-a", "b-a": "a-b"}


def _as_sets(value: Any) -> Tensor | SparseTensor:
    sets = value if isinstance(value, SparseTensor) else convert_to_tensor(value)
    if sets.dtype not in SET_TYPES:
        allowed = ", ".join(dtype.name for dtype in SET_TYPES)
        raise TypeError(f"Sets cannot hold {sets.dtype.name}, only {allowed}.")
    return sets


def _combined(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    a, b = _as_sets(a), _as_sets(b)
    if a.dtype is not b.dtype:
        raise TypeError(f"The sets must have one dtype, not {a.dtype.name} and {b.dtype.name}.")
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        op, inputs = emit.several.DenseToDenseSetOperation, [a, b]
    elif isinstance(a, Tensor):
        op, inputs = emit.several.DenseToSparseSetOperation, [a, *components(b)]
    elif isinstance(b, Tensor):
        return _combined(b, a, _SWAPPED.get(operation, operation), validate_indices)
    else:
        op, inputs = emit.several.SparseToSparseSetOperation, [*components(a), *components(b)]
    return SparseTensor(*op(*inputs, set_operation=operation, validate_indices=validate_indices))


def size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values along the last axis of a SparseTensor."""
    return emit.SetSize(*components(_as_sets(require_sparse(a))), validate_indices=validate_indices)


def union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The values along the last axis of either tensor, sorted. Each may be dense or sparse."""
    return _combined(a, b, "union", validate_indices)


def intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """The values along the last axis of both tensors, sorted. Each may be dense or sparse."""
    return _combined(a, b, "intersection", validate_indices)


def difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """The values along the last axis of `a` that `b` lacks, or else the other way round, sorted."""
    return _combined(a, b, "a-b" if aminusb else "b-a", validate_indices)


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str = "edit_distance"
) -> Tensor:
    """The Levenshtein distances along the last axis, by default over the lengths of the truths."""
    inputs = *components(hypothesis), *components(truth)
    return emit.EditDistance(*inputs, normalize=normalize, name=name)
