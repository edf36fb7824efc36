"""Arrays made from a description: constants, ranges and grids."""

from __future__ import annotations

import math
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...ops.core.base import shape_of
from ..array import creation
from ..core.tensors import is_tensor
from .axes import as_count, as_shape
from .promotion import (
    asarray,
    check_choice,
    common_dtype,
    dtype_of,
    promote,
    promote_to_inexact,
    refuse,
    result_type,
)
from .shaping import broadcast_arrays, broadcast_to, moveaxis, with_rank_at_least


def array(val: Any, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """`asarray`, on the current device and with at least `ndmin` axes."""
    x = asarray(val, dtype)
    x = emit.Identity(x) if copy else x
    return with_rank_at_least(x, ndmin) if ndmin else x


def ascontiguousarray(a: Any, dtype: Any = None) -> Tensor:
    """`array`, with at least one axis."""
    return array(a, dtype, ndmin=1)


def copy(a: Any) -> Tensor:
    """The same value, on the current device."""
    return array(a)


def zeros(shape: Any, dtype: Any = float) -> Tensor:
    """An array of zeros."""
    return creation.zeros(as_shape(shape), dtype_of(dtype))


def ones(shape: Any, dtype: Any = float) -> Tensor:
    """An array of ones."""
    return creation.ones(as_shape(shape), dtype_of(dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    """The value, broadcast to a shape."""
    return broadcast_to(asarray(fill_value, dtype), shape)


def zeros_like(a: Any, dtype: Any = None) -> Tensor:
    """Zeros of the array's shape and, by default, its dtype."""
    return creation.zeros_like(asarray(a), None if dtype is None else dtype_of(dtype))


def ones_like(a: Any, dtype: Any = None) -> Tensor:
    """Ones of the array's shape and, by default, its dtype."""
    return full_like(a, 1, dtype)


def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Tensor:
    """The value, in the array's shape and dtype unless others are given."""
    check_choice("order", order, "C", "F", "A", "K")
    x = asarray(a)
    sizes = shape_of(emit, x) if shape is None else shape
    return full(sizes, fill_value, x.dtype if dtype is None else dtype)


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    """The numbers from `start` up to but not including `stop`. `arange(n)` starts at 0."""
    start, stop = (0, start) if stop is None else (start, stop)
    natural = common_dtype(start, stop, step)
    if any(map(is_tensor, (start, stop, step))):
        start, stop, step = promote(start, stop, step)
    elif step == 0:
        raise ValueError("The step of a range must not be zero.")
    # Range refuses to lead away from its limit.
    is_empty = (stop < start) == (step > 0)
    stop = emit.SelectV2(is_empty, start, stop) if is_tensor(stop) else start if is_empty else stop
    wide = natural if natural.is_floating else dtypes.int64
    numbers = emit.Range(*(asarray(x, wide) for x in (start, stop, step)))
    return asarray(numbers, natural if dtype is None else dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = float,
    axis: int = 0,
) -> Any:
    """`num` evenly spaced values along a new axis, and with `retstep` their distance."""
    start, stop = promote_to_inexact(start, stop)
    if isinstance(num := as_count(num), int) and num < 0:
        raise ValueError(f"Cannot make {num} values.")
    gaps = num - 1 if endpoint else num
    values = moveaxis(creation.linspace(start, stop, gaps + 1)[:num], 0, axis)
    if dtype is not float and dtype is not None:
        values = asarray(emit.Floor(values) if dtype_of(dtype).is_integer else values, dtype)
    if not retstep:
        return values
    return values, (stop - start) / emit.SelectV2(gaps > 0, asarray(gaps, stop.dtype), math.nan)


def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    """The powers of `base` whose exponents `linspace` gives."""
    exponents = linspace(start, stop, num, endpoint, axis=axis)
    return asarray(emit.Pow(asarray(base, exponents.dtype), exponents), dtype)


def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    """`num` values along a new axis, of which each is the same multiple of the last."""
    wide = result_type(start, stop, dtype_of(dtype), dtypes.float64)
    start, stop = broadcast_arrays(asarray(start, wide), asarray(stop, wide))
    sign = emit.Sign(start)
    ends = [emit.Log(end / sign) / math.log(10) for end in (start, stop)]
    return asarray(moveaxis(sign * logspace(ends[0], ends[1], num, endpoint), 0, axis), dtype)


def meshgrid(*xi: Any, **kwargs: Any) -> list[Tensor]:
    """For each vector, its values broadcast over the grid that all of them span."""
    indexing = kwargs.pop("indexing", "xy")
    kwargs.pop("copy", None)
    refuse(sparse=kwargs.pop("sparse", None) or None, **kwargs)
    return creation.meshgrid(*map(asarray, xi), indexing=indexing)
