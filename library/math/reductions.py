"""Functions that combine the elements along some axes. An axis of None stands for all of them."""

from __future__ import annotations

from typing import Any, Protocol

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...ops.core.operands import all_axes
from ..core.casts import cast, conj, real


class ReduceFunction(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


def _reducer(public_name: str, op_name: str, result: str) -> ReduceFunction:
    def function(
        input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        x = convert_to_tensor(input_tensor, dtype_hint=hint)
        if axis is None:
            rank = x.ndim
            axis = all_axes(emit, x) if rank is None else list(range(rank))
        return reduce(x, axis, keep_dims=bool(keepdims), name=name)

    reduce = emit.__getattr__(op_name)
    hint = dtypes.bool if op_name in ("All", "Any") else None
    function.__name__ = function.__qualname__ = public_name
    function.__doc__ = f"{result} along `axis`, which is one axis, several, or None for all."
    return dispatchable(function)


reduce_sum = _reducer("reduce_sum", "Sum", "The sum")
reduce_mean = _reducer("reduce_mean", "Mean", "The mean, in the input's dtype,")
reduce_euclidean_norm = _reducer("reduce_euclidean_norm", "EuclideanNorm", "The Euclidean norm")
reduce_prod = _reducer("reduce_prod", "Prod", "The product")
reduce_max = _reducer("reduce_max", "Max", "The maximum")
reduce_min = _reducer("reduce_min", "Min", "The minimum")
reduce_all = _reducer("reduce_all", "All", "Whether every element holds")
reduce_any = _reducer("reduce_any", "Any", "Whether any element holds")


def _squared_magnitude(x: Tensor) -> Tensor:
    return real(x * conj(x)) if x.dtype.is_complex else emit.Square(x)


@dispatchable
def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The mean squared distance from the mean."""
    x = convert_to_tensor(input_tensor)
    if x.dtype.is_integer:
        raise TypeError(f"A variance needs floats or complex numbers, not {x.dtype.name}.")
    deviations = x - reduce_mean(x, axis, keepdims=True)
    return reduce_mean(_squared_magnitude(deviations), axis, keepdims, name)


@dispatchable
def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The square root of `reduce_variance`."""
    return emit.Sqrt(reduce_variance(input_tensor, axis, keepdims), name=name)


@dispatchable
def reduce_logsumexp(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """log(sum(exp(input_tensor))), without overflow."""
    x = convert_to_tensor(input_tensor)
    largest = reduce_max(emit.StopGradient(x), axis, keepdims=True)
    shift = emit.SelectV2(emit.IsFinite(largest), largest, 0)
    total = reduce_sum(emit.Exp(x - shift), axis, keepdims)
    return emit.AddV2(emit.Log(total), reduce_sum(shift, axis, keepdims), name=name)


@dispatchable
def count_nonzero(
    input: Any,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """How many elements are not zero, False or the empty string."""
    x = convert_to_tensor(input)
    marks = x if x.dtype.is_bool else emit.NotEqual(x, "" if x.dtype is dtypes.string else 0)
    return cast(reduce_sum(cast(marks, dtypes.int64), axis, bool(keepdims)), dtype, name)


@dispatchable
def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """The share of the elements that are zero, as a float32. NaN if there are none."""
    x = convert_to_tensor(value)
    size = emit.Size(x, out_type=dtypes.int64)
    zeros = cast(size - count_nonzero(x), dtypes.float32)
    return emit.RealDiv(zeros, cast(size, dtypes.float32), name=name)


@dispatchable
def l2_normalize(
    x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None
) -> Tensor:
    """x scaled to length 1 along `axis`. A squared length below `epsilon` counts as `epsilon`."""
    if axis is not None and dim is not None:
        raise ValueError("`dim` is an older name for `axis`; give only one of them.")
    x = convert_to_tensor(x)
    total = reduce_sum(_squared_magnitude(x), dim if axis is None else axis, keepdims=True)
    return emit.Mul(x, cast(emit.Rsqrt(emit.Maximum(total, epsilon)), x.dtype), name=name)


@dispatchable
def argmax(
    input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """The index of the first largest element along an axis, by default the first."""
    return emit.ArgMax(input, 0 if axis is None else axis, output_type=output_type, name=name)


@dispatchable
def argmin(
    input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """The index of the first smallest element along an axis, by default the first."""
    return emit.ArgMin(input, 0 if axis is None else axis, output_type=output_type, name=name)


@dispatchable
def top_k(
    input: Any,
    k: Any = 1,
    sorted: bool = True,
    index_type: Any = dtypes.int32,
    name: str | None = None,
) -> Any:
    """The `values` and `indices` of the k largest elements along the last axis."""
    return emit.several.TopKV2(input, k, sorted=sorted, index_type=index_type, name=name)


@dispatchable
def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running sums. With `exclusive`, each leaves out its own element."""
    return emit.Cumsum(x, axis, exclusive=exclusive, reverse=reverse, name=name)


@dispatchable
def cumprod(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Running products. With `exclusive`, each leaves out its own element."""
    return emit.Cumprod(x, axis, exclusive=exclusive, reverse=reverse, name=name)


@dispatchable
def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """log(cumsum(exp(x))), without its overflow."""
    return emit.CumulativeLogsumexp(x, axis, exclusive=exclusive, reverse=reverse, name=name)


@dispatchable
def is_non_decreasing(x: Any, name: str | None = None) -> Tensor:
    """Whether no element, in row-major order, is less than the one before."""
    flat = emit.Reshape(x, [-1])
    return reduce_all(flat[:-1] <= flat[1:], name=name)


@dispatchable
def is_strictly_increasing(x: Any, name: str | None = None) -> Tensor:
    """Whether each element, in row-major order, is greater than the one before."""
    flat = emit.Reshape(x, [-1])
    return reduce_all(flat[:-1] < flat[1:], name=name)
