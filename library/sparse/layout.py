"""Reshaping, joining and cutting sparse tensors."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int32
from ...graph.errors import InvalidArgumentError
from ...graph.shapes import UNKNOWN, Shape, normalize_axis
from ...ops.sparse.layout import resolved_sizes
from ..core.asserts import assert_less_equal
from .conversion import integers
from .tensor import SparseTensor, components, require_sparse, shaped, static_shape, with_known_sizes


def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same tensor with its entries in row-major order, which many functions need."""
    indices, values = emit.several.SparseReorder(*components(sp_input), name=name)
    return with_known_sizes(sp_input.shape, indices, values, sp_input.dense_shape)


def reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The same elements in another shape, of which one size may be -1 for "the rest"."""
    indices, values, old = components(sp_input)
    new = integers(shape)
    moved, sizes = emit.several.SparseReshape(indices, old, new, name=name)
    known = static_shape(new)
    if sp_input.shape.is_fully_defined() and new.type.value is not None:
        try:
            known = Shape(resolved_sizes(sp_input.shape.as_list(), new.type.value.tolist()))
        except InvalidArgumentError:
            wanted = new.type.value.tolist()
            raise ValueError(f"Cannot reshape a tensor of {sp_input.shape} to {wanted}.") from None
    return with_known_sizes(known, moved, values, sizes)


def reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same entries in a shape that is no smaller, or by default the least that holds them."""
    indices, values, old = components(sp_input)
    if new_shape is None:
        return SparseTensor(indices, values, emit.Maximum(emit.Max(indices, 0), -1) + 1)
    result = SparseTensor(indices, values, integers(new_shape))
    claim = "The new shape must be at least as large along each axis."
    if sp_input.shape.is_fully_defined() and result.shape.is_fully_defined():
        if any(a > b for a, b in zip(sp_input.shape.sizes(), result.shape.sizes(), strict=True)):
            raise ValueError(f"{claim} It is {result.shape}, and the old one {sp_input.shape}.")
    else:
        assert_less_equal(old, result.dense_shape, claim)
    return result


def _picked_axes(source: SparseTensor, axes: Tensor) -> SparseTensor:
    indices, values, sizes = components(source)
    known = axes.type.value
    shape = UNKNOWN if known is None else Shape([source.shape[axis] for axis in known.tolist()])
    return shaped(shape, emit.GatherV2(indices, axes, 1), values, emit.GatherV2(sizes, axes, 0))


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """The tensor with an axis of size 1 inserted, by default at the end."""
    indices, values, sizes = components(sp_input)
    rank, axis = emit.Size(sizes), integers(-1 if axis is None else axis, int32)
    axis = emit.SelectV2(axis < 0, axis + rank + 1, axis)
    order = emit.ConcatV2([emit.Range(0, axis, 1), [rank], emit.Range(axis, rank, 1)], 0, name=name)
    indices, sizes = emit.Pad(indices, [[0, 0], [0, 1]]), emit.ConcatV2([sizes, [1]], 0)
    return _picked_axes(shaped(sp_input.shape + [1], indices, values, sizes), order)  # noqa: RUF005


def transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """The tensor with its axes in another order, by default reversed, and its entries reordered."""
    sizes = require_sparse(sp_input).dense_shape
    order = emit.Range(emit.Size(sizes) - 1, -1, -1) if perm is None else integers(perm, int32)
    order.shape.assert_is_compatible_with(sizes.shape)
    if (known := order.type.value) is not None and sorted(known) != list(range(len(known))):
        raise InvalidArgumentError(f"perm must have each axis once, but is {known.tolist()}.")
    return reorder(_picked_axes(sp_input, order), name)


def concat(
    axis: int, sp_inputs: Any, expand_nonconcat_dims: bool = False, name: str | None = None
) -> SparseTensor:
    """Join sparse tensors. With `expand_nonconcat_dims`, their other sizes may differ."""
    if not isinstance(sp_inputs, list | tuple):
        raise TypeError(f"sp_inputs must be a list or a tuple, not a {type(sp_inputs).__name__}.")
    if len(sp_inputs) == 1:
        return require_sparse(sp_inputs[0])
    if not sp_inputs:
        raise ValueError("sp_inputs is empty.")
    indices, values, sizes = map(list, zip(*map(components, sp_inputs), strict=True))
    if expand_nonconcat_dims:
        largest, rank = emit.Max(emit.Pack(sizes), 0), emit.Size(sizes[0])
        is_joined = emit.Range(0, rank, 1) == axis % rank
        sizes = [emit.SelectV2(is_joined, own, largest) for own in sizes]
    parts = emit.several.SparseConcat(indices, values, sizes, concat_dim=axis, name=name)
    return with_known_sizes(_joined_shape([x.shape for x in sp_inputs], axis), *parts)


def _joined_shape(shapes: list[Shape], axis: int) -> Shape:
    if not all(shapes):
        return UNKNOWN
    columns: list[Any] = list(zip(*shapes, strict=True))
    axis = normalize_axis(axis, len(columns))
    return Shape(
        None if None in sizes else sum(sizes) if position == axis else max(sizes)
        for position, sizes in enumerate(columns)
    )


def split(
    sp_input: Any = None, num_split: int | None = None, axis: Any = None, name: str | None = None
) -> list[SparseTensor]:
    """Cut a sparse tensor along an axis. The first parts take what does not divide evenly."""
    if sp_input is None or num_split is None or axis is None:
        raise ValueError("sp_input, num_split and axis must all be given.")
    parts = emit.several.SparseSplit(axis, *components(sp_input), num_split=num_split, name=name)
    return list(map(SparseTensor, *parts))


def slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The entries in a window, which is cut off at the tensor's edges."""
    return SparseTensor(*emit.several.SparseSlice(*components(sp_input), start, size, name=name))
