"""Normal values between any two bounds, by the three rejection samplers of Robert (1995).

All results share one sequence, in which each takes up where the last left off. That is what
TensorFlow does on one thread, and it leaves nothing to vectorize but the blocks themselves.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...graph.dtypes import INDICES, DType, float16, float32, float64, int64
from ...graph.errors import InvalidArgumentError
from ...graph.shapes import broadcast
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    TensorType,
    register_op,
    unbroadcast,
)
from .distributions import ByRejection, ending_with
from .philox import Philox

# With the mean and so many deviations to one side of it in bounds, most normal values will do.
_WIDE = 1.3
_BLOCKS_AT_ONCE = 2**10
# Over a third of all candidates are kept, unless the bounds are too far out to compute with.
_MAX_BLOCKS_PER_RESULT = 200
_PARAMETERS = ("means", "stddevs", "minvals", "maxvals")


class _Block(NamedTuple):
    """The same random bits, read in two ways."""

    uniform: list[float]
    normal: list[float]


def _blocks(source: Philox, dtype: DType, step: int) -> Iterator[_Block]:
    count = step * (2 if dtype is float64 else 4)
    while True:
        readings = source.uniform(count, dtype), source.normal(count, dtype)
        yield from map(_Block, *(values.reshape(step, -1).tolist() for values in readings))
        source = source.skip(np.uint64(step))


def _standard_between(blocks: Iterator[_Block], low: float, high: float) -> Iterator[float]:
    """Standard normal values within the bounds. `low` is finite, and `high` is not negative."""
    if low < -_WIDE or low <= 0 < high - _WIDE:
        return (z for block in blocks for z in block.normal if low <= z <= high)
    rate = (low + math.hypot(low, 2)) / 2
    if high - low < math.exp(0.5 - low / (2 * rate)) / rate:
        return _from_uniform(blocks, low, high)
    return _from_exponential(blocks, low, high, rate)


def _from_uniform(blocks: Iterator[_Block], low: float, high: float) -> Iterator[float]:
    peak = max(low, 0)
    for places, heights in zip(blocks, blocks, strict=False):
        for place, height in zip(places.uniform, heights.uniform, strict=True):
            z = low + place * (high - low)
            if height <= math.exp((peak - z) * (peak + z) / 2):
                yield z


def _from_exponential(
    blocks: Iterator[_Block], low: float, high: float, rate: float
) -> Iterator[float]:
    for values, _ in blocks:
        for place, height in zip(values[::2], values[1::2], strict=True):
            z = low - math.log(place) / rate if place else math.inf
            if z < high and height <= math.exp((rate - z) * (z - rate) / 2):
                yield z


@register_op(
    inputs={"shape": "S", "seed": "Tseed", **dict.fromkeys(_PARAMETERS, "dtype")},
    outputs={"output": "dtype"},
    S=INDICES,
    Tseed=INDICES,
    dtype=(float16, float32, float64),
)
class StatelessParameterizedTruncatedNormal(ByRejection):
    """Normal values between bounds. `shape` includes the parameters' axes."""

    Tseed: DType = int64
    dtype: DType

    checked = _PARAMETERS

    def shape(self, shape: TensorType, seed: Shape, *parameters: Shape) -> Shape:
        seed.assert_is_compatible_with([2])
        return ending_with(shape, functools.reduce(broadcast, parameters))

    def kernel(self, xp: Namespace, shape: Array, seed: Array, *parameters: Array) -> Array:
        mean, stddev, low, high = (
            each.astype(np.float64).ravel() for each in np.broadcast_arrays(*parameters)
        )
        if not (total := math.prod(shape.tolist())):
            return np.zeros(shape)
        is_valid = np.isfinite(mean) & np.isfinite(stddev) & (stddev > 0) & (low < high)
        if not (is_valid & (np.isfinite(low) | np.isfinite(high))).all():
            raise InvalidArgumentError(
                "means and stddevs must be finite, stddevs positive, minvals below maxvals, "
                "and one of each pair of bounds finite"
            )
        # A mirror image puts the bound that matters below the values.
        scale = np.where(np.isinf(low) | (high < mean), -stddev, stddev)
        bounds = np.sort([(low - mean) / scale, (high - mean) / scale], 0)
        blocks = _blocks(Philox.from_seed(xp, seed), self.dtype, min(2 * total, _BLOCKS_AT_ONCE))
        count, standard = total // len(mean), list[float]()
        for pair in zip(*bounds.tolist(), strict=True):
            supply = itertools.islice(blocks, count * _MAX_BLOCKS_PER_RESULT)
            standard += itertools.islice(_standard_between(supply, *pair), count)
        if len(standard) < total:
            raise InvalidArgumentError("the bounds are too many standard deviations from the mean")
        return (np.reshape(standard, (-1, count)).T * scale + mean).clip(low, high).reshape(shape)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        """A bound moves each value so that its quantile stays.

        As in TensorFlow, the mean and the deviation are taken to carry the bounds along.
        """
        mean, stddev, *bounds = parameters = node.inputs[2:]
        z, low, high = ((x - mean) / stddev for x in (node.outputs[0], *bounds))
        # The nearer tail's mass does not round to one.
        side = emit.SelectV2(low > 0, emit.OnesLike(low), -emit.OnesLike(low)) * math.sqrt(0.5)
        at, start, end = (emit.Erfc(side * x) for x in (z, low, high))
        limits = np.finfo(self.dtype.numpy)
        quantile = emit.Maximum((at - start) / (end - start), limits.tiny)
        quantile = emit.Minimum(quantile, 1 - limits.eps)
        slopes = [
            emit.OnesLike(z),
            z,
            emit.Exp((z * z - low * low) / 2 + emit.Log1p(-quantile)),
            emit.Exp((z * z - high * high) / 2 + emit.Log(quantile)),
        ]
        pairs = zip(slopes, parameters, strict=True)
        return [None, None, *(unbroadcast(emit, upstream * slope, x) for slope, x in pairs)]
