"""Distributions over the classes 0, 1, ..., for the candidate samplers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from ...graph.dtypes import float32, float64, int64
from ...graph.errors import InvalidArgumentError
from ..core.base import Array
from .philox import Philox


class Classes(Protocol):
    def draw(self, source: Philox, count: int) -> Array:
        """Independent classes. A longer draw begins with a shorter one."""

    def chances(self, classes: Array) -> Array:
        """The probability of each of these."""


@dataclass
class Uniform:
    size: int

    def draw(self, source: Philox, count: int) -> Array:
        return (source.bits(count, int64) % self.size).astype(np.int64)

    def chances(self, classes: Array) -> Array:
        return np.full(classes.shape, 1 / self.size)


@dataclass
class LogUniform:
    size: int

    def draw(self, source: Philox, count: int) -> Array:
        ranks = np.exp(source.uniform(count, float64) * math.log1p(self.size))
        return (ranks.astype(np.int64) - 1) % self.size

    def chances(self, classes: Array) -> Array:
        return np.log1p(1 / (classes + 1)) / math.log1p(self.size)


@dataclass
class Counted:
    """Classes in proportion to whole numbers."""

    MAX_TOTAL: ClassVar[int] = 2**31

    counts: Array

    def draw(self, source: Philox, count: int) -> Array:
        ends = self.counts.cumsum()
        if (total := int(ends[-1])) >= self.MAX_TOTAL:
            raise InvalidArgumentError(f"there must be fewer than {self.MAX_TOTAL} classes")
        tries = count
        # The lowest words would make some remainders likelier than others.
        while len(fair := (words := source.words(tries))[words >= 2**32 % total]) < count:
            tries *= 2
        return np.searchsorted(ends, fair[:count] % total, "right")

    def chances(self, classes: Array) -> Array:
        return self.counts[classes] / self.counts.sum()


class AliasTable:
    """Walker's alias method: equally likely buckets, each shared by its own class and one other."""

    def __init__(self, weights: Array) -> None:
        total = weights.sum(dtype=np.float64)
        self._chances = weights / total
        shares = ((weights * np.float32(len(weights))).astype(np.float64) / total).tolist()
        aliases = list(range(len(shares)))
        small = [bucket for bucket, share in enumerate(shares) if share < 1]
        large = [bucket for bucket, share in enumerate(shares) if share >= 1]
        while small and large:
            bucket = small.pop()
            aliases[bucket] = donor = large[-1]
            shares[donor] -= 1 - shares[bucket]
            if shares[donor] < 1:
                small.append(large.pop())
        self._shares, self._aliases = np.array(shares, np.float32), np.array(aliases)

    def draw(self, source: Philox, count: int) -> Array:
        buckets = (source.words(2 * count)[1::2] % len(self._shares)).astype(np.int64)
        is_own = source.uniform(2 * count, float32)[::2] < self._shares[buckets]
        return np.where(is_own, buckets, self._aliases[buckets])

    def chances(self, classes: Array) -> Array:
        return self._chances[classes]
