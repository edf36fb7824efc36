"""A random permutation that is never stored: a block cipher, applied until its result fits."""

from __future__ import annotations

import functools

import numpy as np

from ...graph.dtypes import INDICES, DType, uint32, uint64
from ...graph.errors import InvalidArgumentError, ShapeError
from ..core.base import UNKNOWN, Array, Namespace, NoGradient, Shape, register_op
from ..core.shape_rules import shared_or_scalar

_WORDS = (*INDICES, uint32, uint64)
_MIN_WIDTH = 8
# The constants of Simon's key schedule.
_C, _Z = 0xFFFFFFFC, 0x7369F885192C0EF5


def _simon(blocks: Array, key: tuple[int, ...], width: int, rounds: int) -> Array:
    """The Simon cipher, on blocks of two words of `width` bits."""
    mask = (1 << width) - 1

    def rotated(word: Array, places: int) -> Array:
        return (word << places % width | word >> width - places % width) & mask

    keys = [word & mask for word in key]
    for step in range(rounds - len(key)):
        mixed = keys[-3] ^ rotated(keys[-1], -3) ^ rotated(keys[-1], -4)
        keys.append(mixed ^ _C & mask ^ (_Z & mask) >> step & 1)
    high, low = blocks >> width, blocks & mask
    for round_key in keys:
        high, low = low, high ^ rotated(low, 1) & rotated(low, 8) ^ rotated(low, 2) ^ round_key
    return high << width | low


@functools.lru_cache(maxsize=8)
def _small_permutation(key: tuple[int, ...], last: int, rounds: int) -> Array:
    """Few blocks fit a small range, so all walks are shortened at once, by pointer jumping."""
    after = _simon(np.arange(1 << 2 * _MIN_WIDTH), key, _MIN_WIDTH, rounds)
    while (after[: last + 1] > last).any():
        after = np.where(after <= last, after, after[after])
    return after[: last + 1].copy()


def _shuffled(indices: Array, key: tuple[int, ...], last: int, rounds: int) -> Array:
    if last < 1 << 2 * _MIN_WIDTH:
        return _small_permutation(key, last, rounds)[indices]
    width, results = -(-(last - 1).bit_length() // 2), indices.copy()
    # A last index that is a power of four has one bit too many for a block, and stays in place.
    walking = np.flatnonzero(indices >> width >> width == 0)
    while walking.size:
        results[walking] = _simon(results[walking], key, width, rounds)
        walking = walking[results[walking] > last]
    return results


@register_op(
    inputs={"index": "dtype", "seed": "Tseed", "max_index": "dtype"},
    outputs={"output": "dtype"},
    dtype=_WORDS,
    Tseed=_WORDS,
)
class RandomIndexShuffle(NoGradient):
    """Where `index` goes in the permutation of 0, ..., max_index that three integers pick.

    Any of the three inputs may have a leading batch axis.
    """

    rounds: int = 4
    dtype: DType

    checked = ("index", "max_index")
    host_only = "each index takes its own number of steps"

    def shape(self, index: Shape, seed: Shape, max_index: Shape) -> Shape:
        if self.rounds % 2 or not 4 <= self.rounds <= 1000:
            raise ShapeError(f"rounds must be even and in [4, 1000], not {self.rounds}")
        seed.with_rank_at_least(1)[-1:].assert_is_compatible_with([3])
        batches = [each.with_rank_at_most(1) for each in (index, seed[:-1], max_index)]
        return UNKNOWN if seed.rank is None else shared_or_scalar(batches)

    def kernel(self, xp: Namespace, index: Array, seed: Array, max_index: Array) -> Array:
        if ((index < 0) | (index > max_index)).any():
            raise InvalidArgumentError(f"index must be in [0, {max_index}], but is {index}")
        columns = np.broadcast_arrays(max_index.astype(np.uint64), *seed.astype(np.uint32).T)
        kinds, kind_of = np.unique(
            np.stack(columns, -1).reshape(-1, 4), return_inverse=True, axis=0
        )
        dims = np.broadcast_shapes(index.shape, columns[0].shape)
        results = np.broadcast_to(index, dims).astype(np.uint64).ravel()
        kind_of = np.broadcast_to(kind_of.ravel(), results.shape)
        groups = np.split(kind_of.argsort(kind="stable"), np.bincount(kind_of).cumsum()[:-1])
        for (last, *key), group in zip(kinds.tolist(), groups, strict=False):
            results[group] = _shuffled(results[group], tuple(key), last, self.rounds)
        return results.reshape(dims)
