"""Selecting elements by arrays of indices and by masks, and sorting."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import as_dtype
from ...ops.core.operands import size_along
from ..array.shaping import unstack
from ..core.casts import cast
from ..math import sorting
from .axes import along, known_rank, sizes_of
from .promotion import as_indices, as_number, asarray, check_choice, promote, refuse
from .shaping import atleast_1d, broadcast_arrays, moveaxis


def nonzero(a: Any) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""
    mask = atleast_1d(asarray(a, bool))
    return tuple(unstack(emit.Where(mask), known_rank(mask), 1))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition holds and `y` elsewhere. With neither, it is `nonzero`."""
    if (x is None) != (y is None):
        raise ValueError("where needs both `x` and `y`, or neither.")
    if x is None:
        return nonzero(condition)
    return emit.SelectV2(asarray(condition, bool), *promote(x, y))


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Tensor:
    """For each element, the choice of the first condition that holds."""
    if not len(condlist) or len(condlist) != len(choicelist):
        raise ValueError("select needs one choice for each condition, and at least one of each.")
    result, *choices = promote(default, *choicelist)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = where(condition, choice, result)
    return result


def compress(condition: Any, a: Any, axis: Any = None) -> Tensor:
    """The slices along an axis for which a vector holds. Those past its end are left out."""
    (x, axis), mask = along(a, axis), asarray(condition, bool)
    mask.shape.with_rank(1)
    return emit.GatherV2(x, emit.Where(mask)[:, 0], axis)


def ix_(*args: Any) -> tuple[Tensor, ...]:
    """The index that selects every combination of these vectors' entries."""
    lines = []
    for axis, x in enumerate(map(asarray, args)):
        x.shape.with_rank(1)
        indices = nonzero(x)[0] if x.dtype.is_bool else as_indices(x)
        lines.append(indices[(None,) * axis + (...,) + (None,) * (len(args) - axis - 1)])
    return tuple(lines)


def _from_front(indices: Tensor, size: Any) -> Tensor:
    indices = cast(indices, dtypes.int64)
    return emit.SelectV2(indices < 0, indices + cast(size, dtypes.int64), indices)


def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "clip") -> Tensor:
    """The slices at these indices. `mode` says what becomes of an index that is out of range."""
    refuse(out=out)
    check_choice("mode", mode, "clip", "wrap", "raise")
    (x, axis), at = along(a, axis), as_indices(indices)
    size = cast(size_along(emit, x, axis), at.dtype)
    if mode == "clip":
        at = emit.Maximum(emit.Minimum(at, size - 1), 0)
    return emit.GatherV2(x, at % size if mode == "wrap" else _from_front(at, size), axis)


def _gather(x: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """The elements at indices for the leading axes, which are broadcast together."""
    columns = broadcast_arrays(*map(_from_front, indices, sizes_of(x)))
    return emit.GatherNd(x, emit.Pack(columns, axis=-1))


def take_along_axis(arr: Any, indices: Any, axis: Any) -> Tensor:
    """From each line along an axis, the elements that the same line of `indices` names."""
    (x, axis), at = along(arr, axis), as_indices(indices)
    at.shape.with_rank(known_rank(x))
    grid = ix_(*(emit.Range(0, size, 1) for size in sizes_of(x)))
    return _gather(x, [*grid[:axis], at, *grid[axis + 1 :]])


def _sort_key(x: Tensor) -> Tensor:
    """Floats as integers in the same order, among which NaN is the largest."""
    if x.dtype.is_complex:
        raise TypeError("Complex numbers cannot be sorted. Sort by their parts.")
    if not x.dtype.is_floating:
        return as_number(x)
    integers = as_dtype(f"int{8 * x.dtype.size}")
    bits = emit.Bitcast(x, type=integers)
    ordered = emit.SelectV2(bits < 0, integers.min - bits, bits)
    return emit.SelectV2(emit.IsNan(x), asarray(integers.max, integers), ordered)


def argsort(a: Any, axis: Any = -1, kind: Any = "quicksort", order: Any = None) -> Tensor:
    """The indices that sort along an axis. Every kind keeps equal values in their order."""
    check_choice("kind", kind, "quicksort", "mergesort", "heapsort", "stable", None)
    refuse(order=order)
    x, axis = along(a, axis)
    return cast(sorting.argsort(_sort_key(x), axis), dtypes.int64)


def sort(a: Any, axis: Any = -1, kind: Any = "quicksort", order: Any = None) -> Tensor:
    """The values in ascending order along an axis, with NaN last."""
    x, axis = along(a, axis)
    return take_along_axis(x, argsort(x, axis, kind, order), axis)


def _is_basic(part: Any) -> bool:
    if isinstance(part, Tensor):
        return part.dtype.is_integer and part.shape.rank == 0
    is_integer = isinstance(part, numbers.Integral) and not isinstance(part, bool)
    return is_integer or _is_slicing(part)


def _is_slicing(part: Any) -> bool:
    return part is None or part is Ellipsis or isinstance(part, slice)


def is_advanced(key: Any) -> bool:
    """Whether a subscript has an array or a mask."""
    if isinstance(key, list):
        return not any(map(_is_slicing, key))
    return not all(map(_is_basic, key if isinstance(key, tuple) else [key]))


def _axis_count(part: Any) -> int:
    """How many axes of the array a part of a subscript stands for."""
    if _is_slicing(part):
        return int(isinstance(part, slice))
    if not (part.dtype.is_bool or part.dtype.is_integer or part.shape.num_elements() == 0):
        raise IndexError(f"An array that indexes must hold integers or bools, not {part.dtype!r}.")
    return known_rank(part) if part.dtype.is_bool else 1


def subscript(a: Any, key: Any) -> Tensor:
    """`a[key]`, by NumPy's rules for a key that `is_advanced`."""
    x = asarray(a)
    parts = [p if _is_slicing(p) else asarray(p) for p in (key if type(key) is tuple else [key])]
    spare = known_rank(x) - sum(map(_axis_count, parts))
    if spare < 0:
        raise IndexError(f"Too many indices for a tensor of shape {x.shape}.")
    # First slice, and keep whole each axis that has an array of indices.
    slices: list[Any] = []
    indices: dict[int, Tensor] = {}
    masks: dict[int, Tensor] = {}
    for part in parts:
        if _is_slicing(part):
            slices += [slice(None)] * spare if part is Ellipsis else [part]
            continue
        if part.dtype.is_bool and known_rank(part):
            masks[len(slices)] = part
        for column in nonzero(part) if part.dtype.is_bool else [as_indices(part)]:
            indices[len(slices)] = column
            slices.append(slice(None) if _axis_count(part) else None)
    x = x[tuple(slices)]
    for axis, mask in masks.items():
        _check_mask(x, axis, mask)
    picked = _gather(moveaxis(x, list(indices), range(len(indices))), list(indices.values()))
    # The indices' axes come first, unless the arrays were side by side and so have a place.
    places = [place for place, part in enumerate(parts) if not _is_slicing(part)]
    if places[-1] - places[0] >= len(places):
        return picked
    count = max(map(known_rank, indices.values()))
    return moveaxis(picked, range(count), range(min(indices), min(indices) + count))


def _check_mask(x: Tensor, axis: int, mask: Tensor) -> None:
    covered = slice(axis, axis + known_rank(mask))
    problem = f"A mask of shape {mask.shape} does not fit axes of shape {x.shape[covered]}."
    if not mask.shape.is_compatible_with(x.shape[covered]):
        raise IndexError(problem)
    if not (mask.shape + x.shape[covered]).is_fully_defined():
        fits = emit.All(emit.Equal(emit.Shape(mask), emit.Shape(x)[covered]), 0)
        emit.several.Assert(fits, [problem])
