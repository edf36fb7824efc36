"""Asking for shapes, and rearranging the elements of one array."""

from __future__ import annotations

import functools
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.shapes import Shape, normalize_axis
from ...ops.core.base import shape_of
from ...ops.core.operands import all_axes, size_along
from ..array import shaping
from .axes import along, as_shape, axes_of, known_rank
from .promotion import as_indices, asarray, check_choice, refuse


def shape(a: Any) -> Shape:
    """The static shape."""
    return asarray(a).shape


def ndim(a: Any) -> int | None:
    """The rank, or None if it is unknown."""
    return shape(a).rank


def isscalar(num: Any) -> bool:
    """Whether the rank is 0."""
    return ndim(num) == 0


def size(x: Any, axis: Any = None) -> Any:
    """The number of elements, in all or along an axis. It is a tensor only if it is unknown."""
    x = asarray(x)
    if axis is not None:
        return size_along(emit, *along(x, axis))
    return x.shape.num_elements() if x.shape.is_fully_defined() else emit.Size(x)


def reshape(a: Any, newshape: Any, order: str = "C") -> Tensor:
    """The same elements in another shape. In order "F", the first axis changes fastest."""
    check_choice("order", order, "C", "F")
    if order == "F":
        return transpose(emit.Reshape(transpose(a), as_shape(newshape)[::-1]))
    return emit.Reshape(asarray(a), as_shape(newshape))


def ravel(a: Any) -> Tensor:
    """The elements as a vector."""
    return emit.Reshape(asarray(a), [-1])


def flatten(a: Any, order: str = "C") -> Tensor:
    """The elements as a vector. In order "F", the first axis changes fastest."""
    check_choice("order", order, "C", "F", "A", "K")
    return ravel(transpose(a) if order == "F" else a)


def expand_dims(a: Any, axis: Any) -> Tensor:
    """The array with a new axis of size 1 at each of these places."""
    x = asarray(a)
    if not isinstance(axis, list | tuple):
        return emit.ExpandDims(x, axis)
    places = sorted(normalize_axis(place, known_rank(x) + len(axis)) for place in axis)
    return functools.reduce(emit.ExpandDims, places, x)


def squeeze(a: Any, axis: Any = None) -> Tensor:
    """The array without these axes of size 1, or without all such axes."""
    return asarray(a) if axis == () else shaping.squeeze(asarray(a), axis)


def with_rank_at_least(x: Tensor, rank: int) -> Tensor:
    """The tensor with as many leading axes of size 1 as it takes."""
    if x.shape.rank is None:
        missing = emit.Maximum(rank - emit.Rank(x), 0)
        return emit.Reshape(x, emit.PadV2(emit.Shape(x), [[missing, 0]], 1))
    return x if x.shape.rank >= rank else x[(None,) * (rank - x.shape.rank)]


def _one_or_all(arrays: list[Tensor]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def atleast_1d(*arys: Any) -> Any:
    """Each array, with a scalar as a vector."""
    return _one_or_all([with_rank_at_least(asarray(a), 1) for a in arys])


def atleast_2d(*arys: Any) -> Any:
    """Each array, with a scalar or vector as one row."""
    return _one_or_all([with_rank_at_least(asarray(a), 2) for a in arys])


def atleast_3d(*arys: Any) -> Any:
    """Each array as from `atleast_2d`, with a matrix given a last axis of size 1."""
    return _one_or_all([x[..., None] if known_rank(x) == 2 else x for x in map(atleast_2d, arys)])


def broadcast_to(array: Any, shape: Any) -> Tensor:
    """The array, repeated until it has this shape."""
    return emit.BroadcastTo(asarray(array), as_shape(shape))


def broadcast_arrays(*args: Any, **kwargs: Any) -> list[Tensor]:
    """The arrays, all broadcast to one shape."""
    refuse(subok=kwargs.pop("subok", None) or None, **kwargs)
    arrays = list(map(asarray, args))
    if len(arrays) < 2:
        return arrays
    sizes = functools.reduce(emit.BroadcastArgs, map(emit.Shape, arrays))
    return [emit.BroadcastTo(x, sizes) for x in arrays]


def transpose(a: Any, axes: Any = None) -> Tensor:
    """The array with its axes in this order, or reversed."""
    x = asarray(a)
    if axes is None:
        return shaping.transpose(x)
    return emit.Transpose(x, as_indices(axes) if x.shape.rank is None else axes_of(x, axes))


def swapaxes(a: Any, axis1: Any, axis2: Any) -> Tensor:
    """The array with two axes exchanged."""
    x = asarray(a)
    (first,), (second,) = axes_of(x, axis1), axes_of(x, axis2)
    order = list(range(known_rank(x)))
    order[first], order[second] = second, first
    return emit.Transpose(x, order)


def moveaxis(a: Any, source: Any, destination: Any) -> Tensor:
    """The array with some axes in new places. The others keep their order."""
    x = asarray(a)
    sources, places = axes_of(x, source), axes_of(x, destination)
    if len(sources) != len(places):
        raise ValueError(f"Cannot move {len(sources)} axes to {len(places)} places.")
    order = [axis for axis in range(known_rank(x)) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return x if order == sorted(order) else emit.Transpose(x, order)


def flip(m: Any, axis: Any = None) -> Tensor:
    """The array reversed along these axes, or along all."""
    x = asarray(m)
    return emit.ReverseV2(x, all_axes(emit, x) if axis is None else as_shape(axis))


def flipud(m: Any) -> Tensor:
    """The array reversed along its first axis."""
    return flip(m, 0)


def fliplr(m: Any) -> Tensor:
    """The array reversed along its second axis."""
    return flip(m, 1)


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    """The array after `k` quarter turns, from the first of two axes towards the second."""
    x = asarray(m)
    first, second = axes_of(x, axes)
    turned = flip(x, [[], [second], [first, second], [first]][k % 4])
    return swapaxes(turned, first, second) if k % 2 else turned


def roll(a: Any, shift: Any, axis: Any = None) -> Tensor:
    """The elements shifted towards higher indices. Those that fall off come back in front."""
    x = asarray(a)
    if axis is None:
        return emit.Reshape(roll(ravel(x), shift, 0), shape_of(emit, x))
    return emit.Roll(x, *broadcast_arrays(as_shape(shift), as_shape(axis)))


def tile(a: Any, reps: Any) -> Tensor:
    """Copies of the array, end to end. `reps` counts them along the last axes."""
    counts = as_shape(reps)
    x = with_rank_at_least(asarray(a), len(counts))
    return emit.Tile(x, emit.PadV2(counts, [[known_rank(x) - len(counts), 0]], 1))


def repeat(a: Any, repeats: Any, axis: Any = None) -> Tensor:
    """Each slice along an axis, repeated in place."""
    x, axis = along(a, axis)
    return shaping.repeat(x, as_indices(repeats), axis)


def pad(array: Any, pad_width: Any, mode: str, **kwargs: Any) -> Tensor:
    """The array with a border of one value, or of its mirror image."""
    check_choice("mode", mode, "constant", "reflect", "symmetric")
    x = asarray(array)
    value = asarray(kwargs.pop("constant_values", 0), x.dtype)
    refuse(**kwargs)
    widths = emit.BroadcastTo(as_indices(pad_width), [emit.Rank(x), 2])
    return shaping.pad(x, widths, mode, value)
