"""Means and variances, and normalizing by them."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType
from ...ops.core.operands import all_axes
from ..core.casts import cast
from ..distribute import empty_batches


def _precise(x: Tensor) -> Tensor:
    """Sums of squares overflow float16 at once."""
    return emit.Cast(x, DstT=dtypes.float32) if x.dtype is dtypes.float16 else x


def _statistics(
    mean: Tensor, variance: Tensor, dtype: DType, axes: Any, keepdims: bool
) -> tuple[Tensor, Tensor]:
    def finish(x: Tensor) -> Tensor:
        return cast(x if keepdims else emit.Sum(x, axes), dtype)  # Those axes have size one by now.

    return finish(mean), finish(variance)


def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance over `axes`. Two passes are made, so no `shift` is needed."""
    x = convert_to_tensor(x)
    axes = all_axes(emit, x) if axes is None else axes
    precise = _precise(x)
    empty_batches.note_moments(x)
    mean = emit.Mean(precise, axes, keep_dims=True, name=name)
    # The variance is the same about any centre, so none of its gradient need go through the mean.
    deviations = precise - emit.StopGradient(mean)
    squares, drift = (
        emit.Mean(y, axes, keep_dims=True) for y in (emit.Square(deviations), deviations)
    )
    variance = emit.Maximum(squares - emit.Square(drift), 0)
    return _statistics(mean, variance, x.dtype, axes, keepdims)


def weighted_moments(
    x: Any, axes: Any, frequency_weights: Any, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """`moments`, counting each element as often as its weight says."""
    x = convert_to_tensor(x)
    precise = _precise(x)
    weights = emit.Cast(frequency_weights, DstT=precise.dtype) + emit.ZerosLike(precise)
    total = emit.Sum(weights, axes, keep_dims=True)

    def average(values: Tensor) -> Tensor:
        return emit.DivNoNan(emit.Sum(weights * values, axes, keep_dims=True), total, name=name)

    mean = average(precise)
    variance = average(emit.SquaredDifference(precise, mean))
    return _statistics(mean, variance, x.dtype, axes, keepdims)


def sufficient_statistics(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum and the sum of squares of `x - shift` over `axes`, and the shift."""
    x, axes = convert_to_tensor(x), sorted(set(axes))
    sizes = emit.Shape(x, out_type=dtypes.int64)
    count = emit.Prod(
        emit.GatherV2(sizes, convert_to_tensor(axes, dtypes.int32) % emit.Rank(x), 0), 0
    )
    if shift is not None:
        shift = convert_to_tensor(shift, x.dtype)
        x -= shift
    total, squares = (emit.Sum(y, axes, keep_dims=keepdims, name=name) for y in (x, emit.Square(x)))
    return emit.Cast(count, DstT=x.dtype), total, squares, shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, from the results of `sufficient_statistics`."""
    mean = emit.RealDiv(mean_ss, counts, name=name)
    variance = emit.RealDiv(variance_ss, counts) - emit.Square(mean)
    return mean if shift is None else mean + shift, variance


def batch_norm_with_global_normalization(
    input: Any,
    mean: Any,
    variance: Any,
    beta: Any,
    gamma: Any,
    variance_epsilon: Any,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Tensor:
    """`batch_normalization`, with a flag that says whether `gamma` applies."""
    scale = gamma if scale_after_normalization else None
    return batch_normalization(input, mean, variance, beta, scale, variance_epsilon, name)


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    """scale * (x - mean) / sqrt(variance + variance_epsilon) + offset. Either may be None."""
    x = convert_to_tensor(x)
    mean, variance = (empty_batches.harmless(x, moment) for moment in (mean, variance))
    factor = emit.Rsqrt(emit.AddV2(variance, variance_epsilon))
    if scale is not None:
        factor *= scale
    shift = -(factor * mean) if offset is None else emit.Sub(offset, factor * mean)
    if factor.dtype is not x.dtype:
        factor, shift = emit.Cast(factor, DstT=x.dtype), emit.Cast(shift, DstT=x.dtype)
    return emit.AddV2(x * factor, shift, name=name)
