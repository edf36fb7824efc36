"""Tensors made from a description: constants, ranges, grids and masks."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable, unary_elementwise
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.errors import UnimplementedError
from ...ops.core.base import shape_of
from ...tracing.core.symbolic import SymbolicTensor
from ..core.casts import cast
from ..core.tensors import is_tensor, unwrapped

_RANGE_DTYPES = (dtypes.int32, dtypes.int64, *dtypes.FLOATS)  # Each holds those before it.


def _refuse_layout(layout: None) -> None:
    if layout is not None:
        raise UnimplementedError("DTensor layouts are not supported.")


def _zero(dtype: DType) -> Any:
    return b"" if dtype is dtypes.string else np.zeros((), dtype.numpy)


def _one(dtype: DType) -> Any:
    if not dtype.is_plain:
        raise TypeError(f"The dtype {dtype.name} has no one.")
    return np.ones((), dtype.numpy)


@dispatchable
def fill(dims: Any, value: Any, name: str | None = None, layout: None = None) -> Tensor:
    """A tensor of this shape in which every element is the scalar `value`."""
    _refuse_layout(layout)
    return emit.Fill(dims, value, name=name)


@dispatchable
def zeros(
    shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of zeros, which for strings are empty."""
    return fill(shape, _zero(as_dtype(dtype)), name or "zeros", layout)


@dispatchable
def ones(
    shape: Any, dtype: Any = dtypes.float32, name: str | None = None, layout: None = None
) -> Tensor:
    """A tensor of ones."""
    return fill(shape, _one(as_dtype(dtype)), name or "ones", layout)


@unary_elementwise
def zeros_like(
    input: Any, dtype: Any = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Zeros of the input's shape and, by default, its dtype."""
    _refuse_layout(layout)
    x = convert_to_tensor(input)
    dtype = x.dtype if dtype is None else as_dtype(dtype)
    # In a trace, zeros that need no input can be the initial value of a variable anywhere.
    is_constant = isinstance(x, SymbolicTensor) and x.shape.is_fully_defined() and dtype.is_plain
    if dtype is x.dtype and not is_constant:
        return emit.ZerosLike(x, name=name)
    return zeros(shape_of(emit, x), dtype, name)


@unary_elementwise
def ones_like(
    input: Any, dtype: Any = None, name: str | None = None, layout: None = None
) -> Tensor:
    """Ones of the input's shape and, by default, its dtype."""
    x = convert_to_tensor(input)
    return ones(shape_of(emit, x), x.dtype if dtype is None else dtype, name, layout)


@dispatchable
def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str = "range"
) -> Tensor:
    """The numbers from `start` up to but not including `limit`. `range(n)` starts at 0.

    The dtype is by default the widest of the arguments'.
    """
    given = (0, start, delta) if limit is None else (start, limit, delta)
    bounds = [convert_to_tensor(x, None if is_tensor(x) else dtype) for x in map(unwrapped, given)]
    if dtype is None:
        if others := [x.dtype.name for x in bounds if x.dtype not in _RANGE_DTYPES]:
            raise TypeError(f"A range with a {others[0]} argument needs an explicit dtype.")
        dtype = max((x.dtype for x in bounds), key=_RANGE_DTYPES.index)
    return emit.Range(*(cast(x, dtype) for x in bounds), name=name)


@dispatchable
def linspace(start: Any, stop: Any, num: Any, name: str | None = None, axis: Any = 0) -> Tensor:
    """`num` evenly spaced values along a new axis, from exactly `start` to exactly `stop`."""
    start = convert_to_tensor(start)
    stop = convert_to_tensor(stop, start.dtype)
    count = convert_to_tensor(num)
    if not count.dtype.is_integer:
        raise TypeError(f"num must be an integer, not {count.dtype.name}.")
    count = cast(count, dtypes.int32)
    span = stop - start
    step = emit.ExpandDims(span / cast(emit.Maximum(count - 1, 1), span.dtype), axis)
    first, last = (
        emit.ExpandDims(emit.BroadcastTo(cast(end, step.dtype), shape_of(emit, span)), axis)
        for end in (start, stop)
    )
    rank = emit.Rank(step)
    is_new_axis = emit.Range(0, rank, 1) == cast(axis, dtypes.int32) % rank
    layout = emit.SelectV2(is_new_axis, count, 1)
    places = emit.Reshape(emit.Range(0, count, 1), layout)
    between = emit.SelectV2(places == count - 1, last, first + step * cast(places, step.dtype))
    return emit.SelectV2(places == 0, first, between, name=name)


@dispatchable
def meshgrid(*args: Any, **kwargs: Any) -> list[Tensor]:
    """For each vector, its values broadcast over the grid that all of them span.

    With `indexing="xy"`, the default, the first two axes are swapped; with "ij" they are not.
    """
    indexing, name = kwargs.pop("indexing", "xy"), kwargs.pop("name", "meshgrid")
    if kwargs:
        raise TypeError(f"meshgrid got an unexpected keyword argument {next(iter(kwargs))!r}.")
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}.")
    vectors = list(map(convert_to_tensor, args))
    axes = list(builtins.range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    sizes = [emit.Size(vectors[axis]) for axis in axes]
    lines = [
        emit.Reshape(x, [-1 if other == axis else 1 for other in sorted(axes)])
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return [emit.BroadcastTo(line, sizes, name=name) for line in lines]


@dispatchable
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Along a new axis of size `depth`, `on_value` (1) at each index and `off_value` (0) elsewhere.

    An index outside the axis gives only `off_value`.
    """
    on, off = (
        None if x is None else convert_to_tensor(x, dtype_hint=dtype) for x in (on_value, off_value)
    )
    stated = [x.dtype for x in (on, off) if x is not None]
    stated += [] if dtype is None else [as_dtype(dtype)]
    if len(set(stated)) > 1:
        names = " and ".join(each.name for each in dict.fromkeys(stated))
        raise TypeError(f"on_value, off_value and dtype must agree, but have dtypes {names}.")
    dtype = stated[0] if stated else dtypes.float32
    if dtype is dtypes.string and (on is None or off is None):
        raise TypeError("For strings, both on_value and off_value must be given.")
    values = _one(dtype) if on is None else on, _zero(dtype) if off is None else off
    return emit.OneHot(indices, depth, *values, axis=axis, name=name)


@dispatchable
def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None
) -> Tensor:
    """Along a new last axis of size `maxlen`, whether each position is below the length."""
    lengths = convert_to_tensor(lengths)
    if maxlen is None:
        maxlen = emit.Maximum(emit.Max(emit.Reshape(lengths, [-1]), [0]), 0)
    maxlen = convert_to_tensor(maxlen)
    if maxlen.shape.rank:
        raise ValueError(f"maxlen must be a scalar, but has shape {maxlen.shape}.")
    limits = cast(emit.ExpandDims(lengths, -1), maxlen.dtype)
    mask = emit.Less(emit.Range(0, maxlen, 1), limits, name=name)
    return mask if dtype is None else cast(mask, dtype)
