"""Asking for shapes, and rearranging, joining and padding tensors."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.shapes import Shape, broadcast, normalize_axis
from ...ops.core.operands import as_int32, size_along
from ...tracing.core.traced_list import TracedList
from ..core import traced_lists
from ..core.tensors import is_tensor


@dispatchable
def shape(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The sizes as a vector, int32 by default. Unlike `x.shape`, it is always complete."""
    return emit.Shape(input, out_type=out_type, name=name)


@dispatchable
def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """The shape of each of some tensors of one dtype."""
    return list(emit.several.ShapeN(input, out_type=out_type, name=name))


@dispatchable
def size(input: Any, out_type: Any = None, name: str | None = None) -> Tensor:
    """The number of elements, int32 by default."""
    return emit.Size(input, out_type=out_type, name=name)


@dispatchable
def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    return emit.Rank(input, name=name)


@dispatchable
def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x`, checked against a partial shape when it is computed, and known to have it from now."""
    return emit.EnsureShape(x, shape=Shape(shape), name=name)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> Shape:
    """The TensorShape that two partial shapes broadcast to."""
    return broadcast(Shape(shape_x), Shape(shape_y))


@dispatchable
def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape that two vectors of sizes broadcast to."""
    return emit.BroadcastArgs(shape_x, shape_y)


@dispatchable
def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """The input, repeated along new leading axes and axes of size 1 until it has this shape."""
    return emit.BroadcastTo(input, shape, name=name)


@dispatchable
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape, of which one size may be -1 for "the rest"."""
    if isinstance(shape, numbers.Integral) or (is_tensor(shape) and shape.shape.rank == 0):
        raise ValueError(f"The shape must be a vector, not the scalar {shape}; put it in a list.")
    return emit.Reshape(tensor, shape, name=name)


@dispatchable
def expand_dims(input: Any, axis: Any, name: str | None = None) -> Tensor:
    """The input with a new axis of size 1."""
    if axis is None:
        raise ValueError("expand_dims needs an axis.")
    return emit.ExpandDims(input, axis, name=name)


@dispatchable
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """The input without the given axes, which must have size 1, or else without all such axes."""
    axes = [axis] if isinstance(axis, numbers.Integral) else axis
    return emit.Squeeze(input, squeeze_dims=axes, name=name)


@dispatchable
def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str = "transpose") -> Tensor:
    """Axis `i` of the result is axis `perm[i]` of `a`. By default the axes are reversed."""
    a = convert_to_tensor(a)
    if perm is None and a.shape.rank is None:
        perm = emit.Range(emit.Rank(a) - 1, -1, -1)
    elif perm is None:
        perm = list(reversed(range(len(a.shape))))
    op = emit.ConjugateTranspose if conjugate and a.dtype.is_complex else emit.Transpose
    return op(a, perm, name=name)


@dispatchable
def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """The tensor with its elements in reverse order along each of a list of axes."""
    return emit.ReverseV2(tensor, axis, name=name)


@dispatchable
def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Shifts elements toward higher indices. Those that fall off the end come back in front."""
    return emit.Roll(input, shift, axis, name=name)


@dispatchable
def stack(values: Any, axis: int = 0, name: str = "stack") -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    if isinstance(values, TracedList) and axis != 0:
        return traced_lists.stack(values, axis, name)
    if axis == 0 and not (isinstance(values, list | tuple) and any(map(is_tensor, values))):
        return convert_to_tensor(values)
    values = list(values)
    if not values:
        raise ValueError(f"There are no values to stack along axis {axis}.")
    first = values[0] if is_tensor(values[0]) else convert_to_tensor(values[0])
    if first.shape.rank is not None:
        normalize_axis(axis, first.shape.rank + 1)
    return emit.Pack(values, axis=axis, name=name)


@dispatchable
def parallel_stack(values: Any, name: str = "parallel_stack") -> Tensor:
    """`stack`, along a new first axis."""
    return stack(values, name=name)


@dispatchable
def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str = "unstack"
) -> list[Tensor]:
    """The slices along an axis. `num` is needed only if that axis's size is unknown."""
    value = convert_to_tensor(value)
    if num is None and value.shape.rank is not None:
        num = value.shape[normalize_axis(axis, value.shape.rank)]
    if num is None:
        raise ValueError(f"The shape {value.shape} does not tell how many slices; pass num.")
    return list(emit.several.Unpack(value, num=num, axis=axis, name=name))


@dispatchable
def concat(values: Any, axis: Any, name: str = "concat") -> Tensor:
    """Tensors joined end to end along an axis."""
    if isinstance(values, TracedList):
        return traced_lists.concat(values, axis, name)
    values = values if isinstance(values, list | tuple) else [values]
    if len(values) == 1:
        return emit.Identity(values[0], name=name)
    return emit.ConcatV2(values, axis, name=name)


@dispatchable
def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str = "split"
) -> list[Tensor]:
    """A number of equal parts, or parts of given sizes, of which one may be -1 for "the rest"."""
    if isinstance(num_or_size_splits, numbers.Integral):
        return list(emit.several.Split(axis, value, num_split=num_or_size_splits, name=name))
    sizes = convert_to_tensor(num_or_size_splits)
    if sizes.shape.rank == 0:
        raise ValueError("The number of parts must be a Python integer, not a scalar tensor.")
    num = sizes.shape[0] if num is None else num
    if num is None:
        raise ValueError(f"Sizes of shape {sizes.shape} do not tell how many parts; pass num.")
    return list(emit.several.SplitV(value, sizes, axis, num_split=num, name=name))


@dispatchable
def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """`multiples[i]` copies of the input, end to end along each axis `i`."""
    return emit.Tile(input, multiples, name=name)


@dispatchable
def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Each slice along an axis, repeated in place. Without an axis the input is flattened.

    `repeats` is one count for all slices, or a count for each.
    """
    x = emit.Reshape(input, [-1]) if axis is None else convert_to_tensor(input)
    axis = 0 if axis is None else axis
    if not isinstance(axis, numbers.Integral):
        raise TypeError(f"axis must be an integer, not {axis!r}.")
    x = emit.Reshape(x, [1]) if x.shape.rank == 0 else x
    if x.shape.rank is not None:
        axis = normalize_axis(axis, x.shape.rank)
    elif axis < 0:
        raise ValueError("The axis may be negative only if the input's rank is known.")
    counts = as_int32(emit, convert_to_tensor(repeats, dtype_hint=dtypes.int32))
    counts.shape.with_rank_at_most(1)
    length = size_along(emit, x, axis)
    if counts.shape.num_elements() == 1:
        count, sizes = emit.Reshape(counts, []), emit.Shape(x)
        before, after = sizes[:axis], sizes[axis + 1 :]
        copies = emit.BroadcastTo(
            emit.ExpandDims(x, axis + 1), emit.ConcatV2([before, [length, count], after], 0)
        )
        return emit.Reshape(copies, emit.ConcatV2([before, [length * count], after], 0), name=name)
    counts = emit.Maximum(emit.Reshape(counts, [-1]), 0)
    counts.shape.assert_is_compatible_with([x.shape[axis]])
    # Counts of unknown shape may turn out to be one count for all.
    total = emit.Sum(counts, [0]) * (length // emit.Maximum(emit.Size(counts), 1))
    ends = emit.Cumsum(emit.BroadcastTo(counts, [length]), 0)
    # The source of a copy is the number of runs that have ended by its place.
    sources = emit.Cumsum(emit.UnsortedSegmentSum(emit.OnesLike(ends), ends, total + 1), 0)[:-1]
    return emit.GatherV2(x, sources, axis, name=name)


@dispatchable
def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    constant_values: Any = 0,
    name: str | None = None,
) -> Tensor:
    """The tensor with a border. `paddings[i]` holds its widths before and after axis `i`.

    The border holds `constant_values`, or a mirror image that leaves out the edge ("REFLECT") or
    repeats it ("SYMMETRIC").
    """
    if mode.upper() in ("REFLECT", "SYMMETRIC"):
        return emit.MirrorPad(tensor, paddings, mode=mode.upper(), name=name)
    if mode.upper() != "CONSTANT":
        raise ValueError(f"mode must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}.")
    if np.isscalar(constant_values) and constant_values == 0:
        return emit.Pad(tensor, paddings, name=name)
    return emit.PadV2(tensor, paddings, constant_values, name=name)
