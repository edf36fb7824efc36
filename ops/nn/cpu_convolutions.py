"""How each convolution is put to XLA, chosen by its shapes. Images have their channels last.

XLA's own convolution is quick on the CPU for dense filters that overlap much. It is slow for
groups, for filters that hardly overlap or that dwarf the image, and for most gradients with
respect to a filter.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..core.base import Array, Namespace
from .window_geometry import MAX_UNROLLED_TAPS, Sliding

# What is wanted: the convolution itself, or its transpose for one of its inputs.
Goal = Literal["output", "image", "filter"]

# How many patches an element of the image may be copied into, on average.
_MAX_OVERLAP = 2.5
# In elements. Patches that stay in the cache cost little, however much they overlap.
_FEW_PATCHES = 2**21
_MANY_PATCHES = 2**24
# So many are quicker to gather a pixel at a time, than to slice out and join.
_MANY_CHANNELS = 3


def dense(xp: Namespace, op: Sliding, x: Array, filters: Array, goal: Goal) -> Array:
    if not _prefers_patches(op, x, filters.shape, goal):
        return _native(xp, op, x, filters)
    # XLA finds that the forward pass and the filter's gradient have the same patches.
    patches = _patches(xp, op, x, filters.shape[:-2], goal)
    product = patches.reshape(-1, patches.shape[-1]) @ filters.reshape(-1, filters.shape[-1])
    return product.reshape(*patches.shape[:-1], -1)


def depthwise(xp: Namespace, op: Sliding, x: Array, filters: Array) -> Array:
    height, width = window = filters.shape[:2]
    filters = filters.reshape(height, width, 1, -1)
    if height * width > MAX_UNROLLED_TAPS:
        return _native(xp, op, x, filters)
    x = xp.repeat(x, filters.shape[-1] // x.shape[-1], -1)
    weights = filters.reshape(height * width, -1)
    return sum(tap * weights[index] for index, tap in enumerate(op.all_taps(xp, x, window)))


def _native(xp: Namespace, op: Sliding, x: Array, filters: Array) -> Array:
    axes = "DHW"[5 - op.rank :]
    return xp.lax.conv_general_dilated(
        x,
        filters,
        op.steps,
        op.borders(x.shape[1:-1], filters.shape[:-2]),
        rhs_dilation=op.rates,
        dimension_numbers=(f"N{axes}C", f"{axes}IO", f"N{axes}C"),
        feature_group_count=x.shape[-1] // filters.shape[-2],
    )


def _prefers_patches(op: Sliding, x: Array, dims: Sequence[int], goal: Goal) -> bool:
    taps = math.prod(dims[:-2])
    if dims[-2] != x.shape[-1] or taps > MAX_UNROLLED_TAPS:
        return False
    if taps == 1:
        return True
    overlap = taps / math.prod(op.steps)
    if overlap <= _MAX_OVERLAP:
        return bool(x.size * overlap < _MANY_PATCHES)
    if goal == "filter" and x.size * overlap < _FEW_PATCHES:
        return True
    # Each of XLA's own convolutions begins by rearranging its filter, which costs more than this.
    return bool(x.size * overlap <= math.prod(dims))


def _patches(xp: Namespace, op: Sliding, x: Array, window: Sequence[int], goal: Goal) -> Array:
    """The window's contents at each stop, as [batch, *stops, elements * channels]."""
    if math.prod(window) == 1 or x.shape[-1] < _MANY_CHANNELS or x.size >= _MANY_PATCHES:
        return xp.lax.concatenate(op.all_taps(xp, x, window), x.ndim - 1)
    padded = op.padded(xp, x, window)
    # For each spatial axis, the position that each tap meets at each stop.
    axes = zip(op.counts(x.shape[1:-1], window), window, op.steps, op.rates, strict=True)
    met = [
        np.add.outer(np.arange(stops or 0) * step, np.arange(taps) * rate)
        for stops, taps, step, rate in axes
    ]

    def gather(image: Array) -> Array:
        # XLA copies whole runs only in a kernel that does nothing else.
        stored, strides = xp.lax.optimization_barrier, _strides(image.shape[:-1])[1:]
        index = _indices(xp, image, list(map(np.multiply, met, strides)))
        rows = stored(_pixels(stored(image), stored(index.ravel())))
        return rows.reshape(*index.shape[: x.ndim - 1], -1)

    if goal != "image":
        return gather(padded)
    # JAX would transpose it into a scatter, which XLA runs one row at a time.
    linear = xp.jax.custom_vjp(gather)
    linear.defvjp(lambda x: (gather(x), None), lambda _, y: (_summed(xp, y, met, padded.shape),))
    return linear(padded)


def _summed(xp: Namespace, patches: Array, met: Sequence[Array], dims: Sequence[int]) -> Array:
    """An image of `dims`, in which each pixel is the sum of its copies among the patches."""
    stops, window = zip(*(positions.shape for positions in met), strict=True)
    patches = patches.reshape(dims[0], *stops, *window, dims[-1])
    strides = _strides(patches.shape[:-1])
    copies = [
        _copies(positions, dims[axis], *strides[axis :: len(met)])
        for axis, positions in enumerate(met, 1)
    ]
    total = 0
    for offsets in itertools.product(*copies):
        least = functools.reduce(xp.minimum, xp.ix_(*offsets))
        index = _indices(xp, patches, [np.maximum(x, 0)[:, None] for x in offsets])
        total += xp.where(least[..., None] >= 0, _pixels(patches, index.ravel()).reshape(dims), 0)
    return total


def _copies(met: Array, size: int, stop_stride: int, tap_stride: int) -> Array:
    """Along one axis, a column for each position with the offsets of its copies, and else -1."""
    stops, taps = np.indices(met.shape)
    offsets = np.full((met.shape[1], size), -1, np.int32)
    offsets[taps, met] = stops * stop_stride + taps * tap_stride
    offsets = np.sort(offsets, 0)
    return offsets[offsets.max(1) >= 0]


def _indices(xp: Namespace, x: Array, offsets: Sequence[Array]) -> Array:
    """For `_pixels`: in each example, every sum of offsets that has one from each matrix.

    Its axes are the examples, each matrix's rows, and each one's columns.
    """
    rank = len(offsets)
    examples = xp.arange(len(x), dtype=np.int32) * math.prod(x.shape[1:-1])
    index = examples.reshape(-1, *[1] * 2 * rank)
    for axis, matrix in enumerate(offsets, 1):
        others = [other for other in range(index.ndim) if other not in (axis, axis + rank)]
        index += np.expand_dims(matrix.astype(np.int32), others)
    return index


def _pixels(x: Array, indices: Array) -> Array:
    """The channels of the pixels at these flat indices."""
    pixels = x.reshape(-1, x.shape[-1])
    return pixels.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _strides(dims: Sequence[int]) -> list[int]:
    return [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]
