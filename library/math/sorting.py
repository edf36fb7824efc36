"""Sorting, searching and finding distinct elements."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import normalize_axis
from ...ops.core.base import shape_of
from ...ops.core.operands import size_along
from ..linalg.matrices import as_rows


@dispatchable
def sort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """The values in "ASCENDING" or "DESCENDING" order along an axis."""
    return _sorted(values, axis, direction, name, wants_indices=False)


@dispatchable
def argsort(
    values: Any,
    axis: Any = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The indices that sort the values along an axis. Equal values always keep their order."""
    return _sorted(values, axis, direction, name, wants_indices=True)


def _sorted(
    values: Any, axis: Any, direction: str, name: str | None, wants_indices: bool
) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be ASCENDING or DESCENDING, not {direction!r}.")
    x, axis = convert_to_tensor(values), convert_to_tensor(axis).type.scalar()
    if axis is None:
        raise ValueError("The axis to sort along must be a constant.")
    order = _swap_with_last(x, axis)
    x = x if order is None else emit.Transpose(x, order)
    is_flipped = direction == "ASCENDING"
    top = emit.several.TopKV2(_flipped(x) if is_flipped else x, size_along(emit, x, -1), name=name)
    result: Tensor = (
        top.indices if wants_indices else _flipped(top.values) if is_flipped else top.values
    )
    return result if order is None else emit.Transpose(result, order)


def _flipped(x: Tensor) -> Tensor:
    """Reverses the order of numbers, and is its own inverse. The lowest integer has no negation."""
    return (x.dtype.min + x.dtype.max) - x if x.dtype.is_integer else -x


def _swap_with_last(x: Tensor, axis: int) -> Any:
    """The permutation that swaps this axis with the last, or None if it is the last."""
    rank = x.shape.rank
    if rank is None:
        if axis == -1:
            return None
        count = emit.Rank(x)
        pair = emit.Pack([axis + count if axis < 0 else axis, count - 1])
        return emit.TensorScatterUpdate(emit.Range(0, count, 1), pair[:, None], pair[::-1])
    axis = normalize_axis(axis, rank)
    if axis == rank - 1:
        return None
    return [*range(axis), rank - 1, *range(axis + 1, rank - 1), axis]


@dispatchable
def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Along the last axis, where each value could go and keep the sequence in order.

    Among equal elements, "left" gives the first such place and "right" the last.
    """
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
    sequence = convert_to_tensor(sorted_sequence)
    values = convert_to_tensor(values, dtype_hint=sequence.dtype)
    search = emit.LowerBound if side == "left" else emit.UpperBound
    found = search(as_rows(sequence), as_rows(values), out_type=out_type)
    return emit.Reshape(found, shape_of(emit, values), name=name)


@dispatchable
def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """`(y, idx)`: a vector's distinct elements in order of appearance, with `y[idx] == x`."""
    return emit.several.Unique(x, out_idx=out_idx, name=name)


@dispatchable
def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Any:
    """`(y, idx, count)`: as `unique`, and how often each distinct element appears."""
    return emit.several.UniqueWithCounts(x, out_idx=out_idx, name=name)
