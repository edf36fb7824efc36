"""Functions that combine the elements along some axes. An axis of None stands for all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...ops.core.base import shape_of
from ..core.casts import cast, conj, real
from ..math import reductions
from .axes import along, as_shape, axes_of, known_rank, sliced
from .elementwise import isclose, isnan
from .promotion import (
    as_indices,
    as_inexact,
    as_number,
    asarray,
    common_dtype,
    is_inexact,
    promote,
    promote_to_inexact,
    refuse,
)
from .shaping import moveaxis, ravel, with_rank_at_least


def _reduce(reduce: Callable[..., Tensor], x: Tensor, axis: Any, keepdims: Any) -> Tensor:
    return reduce(x, None if axis is None else as_indices(axis), bool(keepdims))


def _accumulator(a: Any, dtype: Any) -> Tensor:
    """Unless a dtype is given, integers and bools are added and multiplied in 64 bits."""
    x = asarray(a, dtype)
    if dtype is not None or is_inexact(x.dtype):
        return x
    return cast(x, dtypes.uint64 if x.dtype.is_unsigned else dtypes.int64)


def _count(x: Tensor, axis: Any) -> Tensor:
    """How many elements each result combines."""
    if axis is None:
        return emit.Size(x, out_type=dtypes.int64)
    axes = cast(as_shape(axis), dtypes.int32) % emit.Rank(x)
    return emit.Prod(emit.GatherV2(emit.Shape(x, out_type=dtypes.int64), axes, 0), 0)


def all(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """Whether no element is zero."""
    return _reduce(reductions.reduce_all, asarray(a, bool), axis, keepdims)


def any(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """Whether some element is not zero."""
    return _reduce(reductions.reduce_any, asarray(a, bool), axis, keepdims)


def sum(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = None) -> Tensor:
    """The sum."""
    x = _accumulator(a, dtype)
    reduce = reductions.reduce_any if x.dtype.is_bool else reductions.reduce_sum
    return _reduce(reduce, x, axis, keepdims)


def prod(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = None) -> Tensor:
    """The product."""
    x = _accumulator(a, dtype)
    reduce = reductions.reduce_all if x.dtype.is_bool else reductions.reduce_prod
    return _reduce(reduce, x, axis, keepdims)


def max(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The largest element."""
    x = asarray(a)
    return cast(_reduce(reductions.reduce_max, as_number(x), axis, keepdims), x.dtype)


def min(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The smallest element."""
    x = asarray(a)
    return cast(_reduce(reductions.reduce_min, as_number(x), axis, keepdims), x.dtype)


def amax(a: Any, axis: Any = None, out: Any = None, keepdims: Any = None) -> Tensor:
    """The same as `max`."""
    refuse(out=out)
    return max(a, axis, keepdims)


def amin(a: Any, axis: Any = None, out: Any = None, keepdims: Any = None) -> Tensor:
    """The same as `min`."""
    refuse(out=out)
    return min(a, axis, keepdims)


def ptp(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The distance from the smallest element to the largest."""
    return max(a, axis, keepdims) - min(a, axis, keepdims)


def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = None
) -> Tensor:
    """The mean, which for integers is a float64."""
    refuse(out=out)
    x = as_inexact(a) if dtype is None else asarray(a, dtype)
    return _reduce(reductions.reduce_mean, x, axis, keepdims)


def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = None,
) -> Tensor:
    """The sum of squared distances from the mean, divided by their number less `ddof`."""
    refuse(out=out)
    x = as_inexact(a if dtype is None else promote(a, asarray(0, dtype))[0])
    deviations = x - mean(x, axis, keepdims=True)
    variance = mean(real(deviations * conj(deviations)), axis, keepdims=keepdims)
    if not isinstance(ddof, int) or ddof:
        count = cast(_count(x, axis), dtypes.float64)
        freedom = emit.Maximum(count - asarray(ddof, count.dtype), 0)
        variance *= cast(count / freedom, variance.dtype)
    return asarray(variance, dtype)


def std(a: Any, axis: Any = None, keepdims: Any = None) -> Tensor:
    """The square root of `var`."""
    return emit.Sqrt(var(a, axis, keepdims=keepdims))


def average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False) -> Any:
    """The weighted mean, and with `returned` the sum of the weights."""
    if weights is None:
        result = mean(x := as_inexact(a), axis)
        total = cast(_count(x, axis), x.dtype)
    else:
        x, weights = promote_to_inexact(a, weights)
        if axis is not None and known_rank(weights) < known_rank(x):
            axes = axes_of(x, axis)
            weights.shape.assert_is_compatible_with([x.shape[each] for each in axes])
            weights = with_rank_at_least(weights, known_rank(x))
            weights = moveaxis(weights, range(-len(axes), 0), axes)
        else:
            weights.shape.assert_is_compatible_with(x.shape)
        total = sum(weights, axis)
        emit.several.Assert(all(total), ["The weights of an average add up to zero."])
        result = sum(x * weights, axis) / total
    return (result, emit.BroadcastTo(total, shape_of(emit, result))) if returned else result


def _without_nan(a: Any, replacement: int) -> Tensor:
    x = asarray(a)
    return emit.SelectV2(isnan(x), replacement, x) if is_inexact(x.dtype) else x


def nansum(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = False) -> Tensor:
    """The sum of the elements that are not NaN."""
    return sum(_without_nan(a, 0), axis, dtype, keepdims)


def nanprod(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = False) -> Tensor:
    """The product of the elements that are not NaN."""
    return prod(_without_nan(a, 1), axis, dtype, keepdims)


def nanmean(a: Any, axis: Any = None, dtype: Any = None, keepdims: Any = None) -> Tensor:
    """The mean of the elements that are not NaN."""
    if not is_inexact(common_dtype(a)):
        return mean(a, axis, dtype, keepdims=keepdims)
    total = nansum(a, axis, dtype, keepdims)
    return total / cast(sum(~isnan(a), axis, keepdims=keepdims), total.dtype)


def count_nonzero(a: Any, axis: Any = None) -> Tensor:
    """How many elements are not zero."""
    return _reduce(reductions.count_nonzero, asarray(a), axis, False)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    """Whether `isclose` holds for every element."""
    return all(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Any, a2: Any) -> Tensor:
    """Whether the arrays have the same shape and elements."""
    x, y = promote(a1, a2)

    def start_alike(u: Tensor, v: Tensor) -> Tensor:
        length = emit.Minimum(emit.Size(u), emit.Size(v))
        return all(emit.Equal(u[:length], v[:length]))

    same_shape = emit.Equal(emit.Rank(x), emit.Rank(y)) & start_alike(emit.Shape(x), emit.Shape(y))
    return same_shape & start_alike(ravel(x), ravel(y))


def argmax(a: Any, axis: Any = None) -> Tensor:
    """The index of the first largest element."""
    return reductions.argmax(*along(as_number(asarray(a)), axis))


def argmin(a: Any, axis: Any = None) -> Tensor:
    """The index of the first smallest element."""
    return reductions.argmin(*along(as_number(asarray(a)), axis))


def _running(op: Callable[..., Tensor], a: Any, axis: Any, dtype: Any) -> Tensor:
    x = asarray(a, dtype)
    if dtype is None and not is_inexact(x.dtype):
        x = cast(x, dtypes.uint64 if x.dtype is dtypes.uint64 else dtypes.int64)
    return op(*along(x, axis))


def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    """Running sums."""
    return _running(emit.Cumsum, a, axis, dtype)


def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Tensor:
    """Running products."""
    return _running(emit.Cumprod, a, axis, dtype)


def diff(a: Any, n: int = 1, axis: int = -1) -> Tensor:
    """The differences of neighbours, taken `n` times."""
    x = asarray(a)
    x.shape.with_rank_at_least(1)
    if n < 0:
        raise ValueError(f"Cannot take differences {n} times.")
    x, axis = along(x, axis)
    for _ in range(n):
        x = (emit.NotEqual if x.dtype.is_bool else emit.Sub)(
            sliced(x, axis, 1, None), sliced(x, axis, None, -1)
        )
    return x
