"""Drawing a few classes to stand in for all of them in a loss."""

from __future__ import annotations

import functools
import math

import numpy as np

from ...graph.errors import InvalidArgumentError, PermissionDeniedError, ShapeError
from ..core.base import Array, Namespace, NoGradient, Shape, register_op
from ..core.rng_streams import RngStream
from ..core.sparse_components import VECTOR, filled
from ..random.basic import Stateful
from ..random.classes import AliasTable, Classes, Counted, LogUniform, Uniform

# How far each class moves the counter, however many tries it takes.
_BLOCKS_PER_CLASS = 512
# The search for unique classes gives up after so many tries, or so many for each if that is more.
_MAX_TRIES, _MAX_TRIES_PER_CLASS = 2**23, 1024

_sampler = register_op(
    inputs={"true_classes": "int64"},
    outputs={
        "sampled_candidates": "int64",
        "true_expected_count": "float32",
        "sampled_expected_count": "float32",
    },
)


class _Sampler(Stateful):
    """Also gives how often each true and each drawn class is expected among those drawn."""

    num_true: int
    num_sampled: int
    unique: bool

    checked = ("true_classes",)

    def shape(self, true_classes: Shape) -> list[Shape]:
        if min(self.num_true, self.num_sampled) < 1:
            raise ShapeError("num_true and num_sampled must be positive")
        drawn = Shape([self.num_sampled])
        return [drawn, true_classes.merge_with([None, self.num_true]), drawn]


@_sampler
class AllCandidateSampler(_Sampler):
    """Each class below num_sampled, once."""

    def check(self, xp: Namespace, true_classes: Array) -> None:
        xp.require_in_range(true_classes, self.num_sampled, "true_classes")

    def kernel(self, xp: Namespace, true_classes: Array) -> list[Array]:
        return [xp.arange(self.num_sampled), xp.ones(true_classes.shape), xp.ones(self.num_sampled)]


class _RandomSampler(_Sampler):
    range_max: int

    host_only = "unique classes take an unknown number of tries"

    def distribution(self, xp: Namespace) -> Classes:
        raise NotImplementedError

    def shape(self, true_classes: Shape) -> list[Shape]:
        if self.range_max < 1:
            raise ShapeError("range_max must be positive")
        if self.unique and self.num_sampled > self.range_max:
            raise ShapeError(f"there are not {self.num_sampled} classes below {self.range_max}")
        return super().shape(true_classes)

    def check(self, xp: Namespace, true_classes: Array) -> None:
        xp.require_in_range(true_classes, self.range_max, "true_classes")

    def kernel(self, xp: Namespace, true_classes: Array) -> list[Array]:
        wanted, distribution = self.num_sampled, self.distribution(xp)
        source = self.reserve(xp, wanted * _BLOCKS_PER_CLASS)
        drawn, tries = distribution.draw(source, wanted), wanted
        if self.unique:
            while len(firsts := np.unique(drawn, return_index=True)[1]) < wanted:
                if len(drawn) > max(_MAX_TRIES, wanted * _MAX_TRIES_PER_CLASS):
                    raise InvalidArgumentError(
                        f"{len(drawn)} tries found only {len(firsts)} of {wanted} unique classes"
                    )
                drawn = distribution.draw(source, 2 * len(drawn))
            firsts = np.sort(firsts)[:wanted]
            drawn, tries = drawn[firsts], firsts[-1] + 1

        def expected(classes: Array) -> Array:
            chances = distribution.chances(classes)
            return chances * wanted if tries == wanted else -np.expm1(tries * np.log1p(-chances))

        return [drawn, expected(true_classes), expected(drawn)]


@_sampler
class UniformCandidateSampler(_RandomSampler):
    """Classes below range_max, all equally likely."""

    def distribution(self, xp: Namespace) -> Classes:
        return Uniform(self.range_max)


@_sampler
class LogUniformCandidateSampler(_RandomSampler):
    """Classes below range_max, by Zipf's law: the lower, the likelier."""

    def distribution(self, xp: Namespace) -> Classes:
        return LogUniform(self.range_max)


# Under a global seed each eager draw is a new op, which must not build the table again.
@functools.lru_cache(maxsize=4)
def _alias_table(weights: bytes) -> AliasTable:
    return AliasTable(np.frombuffer(weights, np.float32))


@_sampler
class FixedUnigramCandidateSampler(_RandomSampler):
    """Classes in proportion to `unigrams ** distortion`, after some that are never drawn."""

    vocab_file: str = ""
    distortion: float = 1.0
    num_reserved_ids: int = 0
    num_shards: int = 1
    shard: int = 0
    unigrams: tuple[float, ...] = ()

    def shape(self, true_classes: Shape) -> list[Shape]:
        if self.vocab_file:
            raise PermissionDeniedError(
                f"the op may not read {self.vocab_file!r}; give it the weights as `unigrams`"
            )
        if self.num_reserved_ids < 0 or not 0 <= self.shard < self.num_shards:
            raise ShapeError("num_reserved_ids must not be negative, nor shard outside num_shards")
        count = len(range(self.shard, self.num_reserved_ids + len(self.unigrams), self.num_shards))
        if count != self.range_max:
            raise ShapeError(f"range_max is {self.range_max}, but there are {count} weights")
        return super().shape(true_classes)

    @functools.cached_property
    def table(self) -> AliasTable:
        reserved = filled([self.num_reserved_ids], np.zeros((), np.float32))
        distorted = np.array(self.unigrams, np.float32) ** np.float32(self.distortion)
        weights = np.concatenate([reserved, distorted])[self.shard :: self.num_shards]
        if not (weights.min() >= 0 and 0 < weights.sum() < math.inf):
            raise InvalidArgumentError("the weights must be finite, not negative, and not all 0")
        if self.unique and (possible := np.count_nonzero(weights)) < self.num_sampled:
            raise InvalidArgumentError(
                f"{self.num_sampled} unique classes are wanted, but only {possible} have a weight"
            )
        return _alias_table(weights.tobytes())

    def distribution(self, xp: Namespace) -> Classes:
        return self.table


@_sampler
class LearnedUnigramCandidateSampler(_RandomSampler):
    """Classes in proportion to one more than the times that they were true in earlier runs."""

    @functools.cached_property
    def memory(self) -> RngStream:
        """What it has learned is kept as a stream's position is, and forgotten with it.

        After a position's three words come the classes that it has seen, and then their counts.
        """
        return RngStream(-1, -1, self if self._is_node else (self.name, *self.attrs.values()))

    def counts(self, xp: Namespace) -> Array:
        seen, times = xp.random_state(self.memory).value[3:].reshape(2, -1)
        counts = filled([self.range_max], np.ones((), np.int64))
        counts[seen] = times
        return counts

    def distribution(self, xp: Namespace) -> Classes:
        return Counted(self.counts(xp))

    def kernel(self, xp: Namespace, true_classes: Array) -> list[Array]:
        results, counts = super().kernel(xp, true_classes), self.counts(xp)
        if counts.sum() + true_classes.size < Counted.MAX_TOTAL:
            np.add.at(counts, true_classes, 1)
            seen = np.flatnonzero(counts > 1)
            xp.random_state(self.memory).value = np.concatenate([[0, 0, 0], seen, counts[seen]])
        return results


@register_op(
    inputs={"true_classes": "int64", "sampled_candidates": "int64"},
    outputs={"indices": "int32", "ids": "int64", "weights": "float32"},
)
class ComputeAccidentalHits(NoGradient):
    """For each true class that was drawn: its row, its last place in the draw, and -FLT_MAX."""

    num_true: int
    # Nothing is drawn, so these never change a result.
    seed: int = 0
    seed2: int = 0

    host_only = "the size of its result depends on the values"

    def shape(self, true_classes: Shape, drawn: Shape) -> list[Shape]:
        true_classes.assert_is_compatible_with([None, self.num_true])
        drawn.with_rank(1)
        return [VECTOR] * 3

    def kernel(self, xp: Namespace, true_classes: Array, drawn: Array) -> list[Array]:
        is_hit, order = np.isin(true_classes, drawn), drawn.argsort(kind="stable")
        places = order[np.searchsorted(drawn[order], true_classes[is_hit], "right") - 1]
        return [is_hit.nonzero()[0], places, np.full(len(places), np.finfo(np.float32).min)]
