"""Samplers that try again until they accept a value, each result from blocks of its own."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..core.base import Array, Namespace
from .philox import BLOCKS_PER_RESULT, Philox

# Below this rate, multiplying uniform values is quicker than rejection.
_SMALL_RATE = 10
# The room for each binomial count with a smaller mean than that.
_BLOCKS_PER_SMALL_COUNT = 42


class _Supply:
    """Hands each lane the values of a block, last first, and then takes the lane's next block."""

    def __init__(self, read: Callable[[Array], Array], next_blocks: Array) -> None:
        self._read, self._next_blocks = read, next_blocks
        self._values = read(np.zeros(1, np.uint64)).repeat(len(next_blocks), 0)
        self._left = np.zeros(len(next_blocks), int)

    def take(self, lanes: Array) -> Array:
        spent = lanes[self._left[lanes] == 0]
        self._values[spent] = self._read(self._next_blocks[spent])
        self._next_blocks[spent] += 1
        self._left[spent] = self._values.shape[1]
        self._left[lanes] -= 1
        return self._values[lanes, self._left[lanes]]


def _first_blocks(count: int, parameters: int, room: Array = BLOCKS_PER_RESULT) -> Array:
    """Where each result starts, in row-major order. Those of one parameter are neighbours."""
    ranks = np.arange(count, dtype=np.uint64).reshape(parameters, -1).T.ravel()
    return ranks * np.asarray(room, np.uint64)


def gamma(source: Philox, alpha: Array, shape: tuple[int, ...]) -> Array:
    """Marsaglia and Tsang's method. `shape` ends with alpha's."""
    a = np.broadcast_to(alpha, shape).astype(np.float64).ravel()
    if not a.size:
        return a.reshape(shape)
    blocks = _first_blocks(a.size, alpha.size)
    uniform = _Supply(source.uniform_blocks, blocks)
    normal = _Supply(source.normal_blocks, blocks)
    results = np.where(a >= 0, a, np.nan)
    exponential = np.flatnonzero(a == 1)
    results[exponential] = -np.log(1 - uniform.take(exponential))
    is_open = np.isfinite(results) & (a != 1)
    while (lanes := np.flatnonzero(is_open)).size:
        x = normal.take(lanes)
        d = a[lanes] + np.where(a[lanes] < 1, 2 / 3, -1 / 3)
        v = (1 + x / (3 * np.sqrt(d))) ** 3
        lanes, x, d, v = (each[v > 0] for each in (lanes, x, d, v))
        u = uniform.take(lanes)
        is_kept = (u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + d * (1 - v + np.log(v)))
        lanes = lanes[is_kept]
        results[lanes], is_open[lanes] = (d * v)[is_kept], False
        # Below one, alpha + 1 was drawn for.
        small = lanes[a[lanes] < 1]
        results[small] *= uniform.take(small) ** (1 / a[small])
    return results.reshape(shape)


def poisson(source: Philox, rate: Array, shape: tuple[int, ...]) -> Array:
    """Knuth's method, and Hörmann's for larger rates. `shape` ends with the rate's."""
    rates = np.broadcast_to(rate, shape).astype(np.float64).ravel()
    if not rates.size:
        return rates.reshape(shape)
    blocks = _first_blocks(rates.size, rate.size)
    uniform = _Supply(source.uniform_blocks, blocks)
    results, products = np.where(rates < _SMALL_RATE, 0, rates), np.ones_like(rates)
    lanes = np.flatnonzero(rates < _SMALL_RATE)
    while lanes.size:
        products[lanes] *= uniform.take(lanes)
        lanes = lanes[products[lanes] > np.exp(-rates[lanes])]
        results[lanes] += 1
    lanes = np.flatnonzero((rates >= _SMALL_RATE) & np.isfinite(rates))
    while lanes.size:
        mean, u, v = rates[lanes], uniform.take(lanes) - 0.5, uniform.take(lanes)
        b = 0.931 + 2.53 * np.sqrt(mean)
        a, margin = 0.02483 * b - 0.059, 0.5 - abs(u)
        results[lanes] = k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        is_central = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        is_outside = (k < 0) | ((margin < 0.013) & (v > margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        is_under = height <= k * np.log(mean) - mean - source.xp.special.gammaln(k + 1)
        lanes = lanes[~(is_central | (is_under & ~is_outside))]
    return results.reshape(shape)


def binomial(source: Philox, counts: Array, probs: Array, shape: tuple[int, ...]) -> Array:
    """Sums of waiting times, and Hörmann's method for larger means. `shape` ends with theirs."""
    if not math.prod(shape):
        return np.zeros(shape)
    # The rarer outcome is the one that is counted.
    rarer = np.minimum(probs, 1 - probs)
    is_large = counts * rarer >= _SMALL_RATE
    parameters = is_large.size
    n, p, is_large, is_flipped = (
        np.broadcast_to(each, shape).ravel()
        for each in (counts.astype(np.float64), rarer.astype(np.float64), is_large, probs > 0.5)
    )
    room = np.where(is_large, BLOCKS_PER_RESULT, _BLOCKS_PER_SMALL_COUNT)
    uniform = _Supply(source.uniform_blocks, _first_blocks(n.size, parameters, room))
    results, waited = np.where(np.isfinite(n) & ~np.isnan(p), 0.0, np.nan), np.zeros_like(n)
    is_open = (results == 0) & (n > 0) & (p > 0)
    lanes = np.flatnonzero(is_open & ~is_large)
    while lanes.size:
        waited[lanes] += np.ceil(np.log(uniform.take(lanes)) / np.log1p(-p[lanes]))
        lanes = lanes[waited[lanes] <= n[lanes]]
        results[lanes] += 1
    lanes = np.flatnonzero(is_open & is_large)
    while lanes.size:
        u, v = uniform.take(lanes) - 0.5, uniform.take(lanes)
        results[lanes], is_kept = _binomial_candidates(source.xp, n[lanes], p[lanes], u, v)
        lanes = lanes[~is_kept]
    return np.where(n <= 0, 0, np.where(is_flipped, n - results, results)).reshape(shape)


def _binomial_candidates(
    xp: Namespace, n: Array, p: Array, u: Array, v: Array
) -> tuple[Array, Array]:
    """One round of the transformed rejection BTRS: counts, and which of them to keep."""
    spread, odds, mode = np.sqrt(n * p * (1 - p)), p / (1 - p), np.floor((n + 1) * p)
    b = 1.15 + 2.53 * spread
    a, margin = 0.0248 * b + 0.01 * p - 0.0873, 0.5 - abs(u)
    k = np.floor((2 * a / margin + b) * u + n * p + 0.5)

    def stirling_error(x: Array) -> Array:
        """What log(gamma(x)) exceeds Stirling's formula by. For a large x the two would cancel."""
        exact = xp.special.gammaln(x) - (x - 0.5) * np.log(x) + x - math.log(math.tau) / 2
        return np.where(x <= 10, exact, 1 / (12 * x) - 1 / (360 * x**3) + 1 / (1260 * x**5))

    # The log of how much less likely k is than the mode.
    drop = (n + 1) * np.log1p((k - mode) / (n - k + 1))
    for sign, count in ((1, k), (-1, mode)):
        hits, misses = count + 1, n - count + 1
        term = (count + 0.5) * np.log(odds * misses / hits)
        drop += sign * (term - stirling_error(hits) - stirling_error(misses))
    height = np.log(v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b))
    is_central = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
    return k, is_central | ((k >= 0) & (k <= n) & (height <= drop))
