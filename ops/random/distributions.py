"""Random ops whose distributions have parameters: categorical, gamma, Poisson and binomial."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from ...graph.dtypes import FLOATS, INDICES, DType, float16, float32, float64, int32, int64
from ...graph.errors import InvalidArgumentError, ShapeError
from ...graph.shapes import broadcast
from ..core.base import (
    Applied,
    Array,
    Builder,
    Effect,
    Gradients,
    GradValue,
    Namespace,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
    unbroadcast,
)
from ..core.batching import Batch, length_of, moved, over_examples
from ..state.variables import Handle
from . import rejection_sampling
from .basic import Stateful, require_position, source_at
from .generators import advance, require_philox
from .philox import BLOCKS_PER_RESULT, Philox

_GAMMAS = (float16, float32, float64)
_COUNTS = (*_GAMMAS, *INDICES)
_LOGITS = {"logits": "T", "num_samples": "int32"}


class _Categorical(NoGradient):
    output_dtype: DType = int64

    static = ("num_samples",)

    def shape(self, logits: Shape, num_samples: TensorType, *seed: Shape) -> Shape:
        for pair in seed:
            pair.assert_is_compatible_with([2])
        batch, classes = logits.with_rank(2)
        if classes == 0:
            raise ShapeError("there must be at least one class")
        return Shape([batch, num_samples.scalar()])

    def draw(self, xp: Namespace, source: Philox, logits: Array, count: int) -> Array:
        batch, logits = len(logits), logits.astype(np.float64)
        is_finite = xp.isfinite(logits)
        peak = xp.where(is_finite, logits, -xp.inf).max(-1, keepdims=True)
        totals = xp.where(is_finite, xp.exp(logits - peak), 0).cumsum(-1)
        marks = source.uniform(batch * count, float64).reshape(batch, count) * totals[:, -1:]

        def find(row: Array, row_marks: Array) -> Array:
            return xp.searchsorted(row, row_marks, side="right")

        if xp.compiled:
            return xp.jax.vmap(find)(totals, marks)
        return np.reshape(list(map(find, totals, marks)), marks.shape)


@register_op(inputs=_LOGITS, outputs={"output": "output_dtype"}, T=FLOATS, output_dtype=INDICES)
class Multinomial(_Categorical, Stateful):
    """Classes drawn by each row's logits. A row with no finite logit gives the class count."""

    batch = over_examples(0)

    def kernel(self, xp: Namespace, logits: Array, num_samples: Array) -> Array:
        count = int(num_samples)
        room = len(logits) * -(-count // 4) * 8  # Two words a sample, for a multiple of four.
        return self.draw(xp, self.reserve(xp, room * BLOCKS_PER_RESULT), logits, count)


@register_op(
    inputs={**_LOGITS, "seed": "Tseed"},
    outputs={"output": "output_dtype"},
    T=FLOATS,
    Tseed=INDICES,
    output_dtype=INDICES,
)
class StatelessMultinomial(_Categorical):
    """Multinomial, from a given seed."""

    Tseed: DType = int64

    def kernel(self, xp: Namespace, logits: Array, num_samples: Array, seed: Array) -> Array:
        return self.draw(xp, Philox.from_seed(xp, seed), logits, int(num_samples))


class ByRejection(Op):
    """It is given a shape, and its last inputs are the distribution's parameters."""

    static: ClassVar[tuple[str, ...]] = ("shape",)
    host_only = "each result takes its own number of tries"


def ending_with(shape: TensorType, parameter: Shape) -> Shape:
    whole = shape.as_shape()
    if parameter.rank and not whole[-parameter.rank :].is_compatible_with(parameter):
        raise ShapeError(f"the shape {whole} must end with the parameter's, {parameter}")
    return whole


class _Gamma(ByRejection):
    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        *others, alpha = node.inputs
        slope = emit.RandomGammaGrad(alpha, node.outputs[0])
        return [*[None] * len(others), unbroadcast(emit, upstream * slope, alpha)]


@register_op(inputs={"shape": "S", "alpha": "T"}, outputs={"output": "T"}, S=INDICES, T=_GAMMAS)
class RandomGamma(_Gamma, Stateful):
    """Gamma-distributed values, with the axes of `shape` before those of alpha."""

    def shape(self, shape: TensorType, alpha: Shape) -> Shape:
        return shape.as_shape() + alpha

    def kernel(self, xp: Namespace, shape: Array, alpha: Array) -> Array:
        dims = (*shape.tolist(), *alpha.shape)
        return rejection_sampling.gamma(
            self.reserve(xp, math.prod(dims) * BLOCKS_PER_RESULT), alpha, dims
        )

    def batch(self, emit: Builder, node: Batch) -> Any:
        return _draw_by_parameter(emit, node)


@register_op(
    inputs={
        "shape": "shape_dtype",
        "key": "uint64",
        "counter": "uint64",
        "alg": "int32",
        "alpha": "dtype",
    },
    outputs={"output": "dtype"},
    shape_dtype=INDICES,
    dtype=_GAMMAS,
)
class StatelessRandomGammaV3(_Gamma):
    """RandomGamma, from a given key and counter. `shape` includes the axes of alpha."""

    shape_dtype: DType = int32

    static = ("shape", "alg")

    def shape(
        self, shape: TensorType, key: Shape, counter: Shape, alg: TensorType, alpha: Shape
    ) -> Shape:
        require_position(key, counter, alg)
        return ending_with(shape, alpha)

    def kernel(
        self, xp: Namespace, shape: Array, key: Array, counter: Array, alg: Array, alpha: Array
    ) -> Array:
        return rejection_sampling.gamma(source_at(xp, key, counter), alpha, tuple(shape.tolist()))


class _Counting(ByRejection, NoGradient):
    dtype: DType

    def fitting(self, counts: Array, what: str) -> Array:
        if self.dtype.is_integer and not (counts < self.dtype.max + 1).all():
            raise InvalidArgumentError(f"{what} is NaN, or too large for {self.dtype.name}")
        return counts


class _Poisson(_Counting):
    checked = ("rate", "lam")

    def draw(self, source: Philox, rate: Array, dims: tuple[int, ...]) -> Array:
        return self.fitting(rejection_sampling.poisson(source, rate, dims), "the rate")


@register_op(
    inputs={"shape": "S", "rate": "R"},
    outputs={"output": "dtype"},
    S=INDICES,
    R=_COUNTS,
    dtype=_COUNTS,
)
class RandomPoissonV2(_Poisson, Stateful):
    """Poisson-distributed counts, with the axes of `shape` before those of the rate."""

    R: DType = float64
    dtype: DType = int64

    def shape(self, shape: TensorType, rate: Shape) -> Shape:
        return shape.as_shape() + rate

    def kernel(self, xp: Namespace, shape: Array, rate: Array) -> Array:
        dims = (*shape.tolist(), *rate.shape)
        return self.draw(self.reserve(xp, math.prod(dims) * BLOCKS_PER_RESULT), rate, dims)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return _draw_by_parameter(emit, node)


@register_op(
    inputs={"shape": "T", "seed": "Tseed", "lam": "Rtype"},
    outputs={"output": "dtype"},
    T=INDICES,
    Tseed=INDICES,
    Rtype=_COUNTS,
    dtype=_COUNTS,
)
class StatelessRandomPoisson(_Poisson):
    """RandomPoissonV2, from a given seed. `shape` includes the axes of the rate."""

    Tseed: DType = int64

    def shape(self, shape: TensorType, seed: Shape, lam: Shape) -> Shape:
        seed.assert_is_compatible_with([2])
        return ending_with(shape, lam)

    def kernel(self, xp: Namespace, shape: Array, seed: Array, lam: Array) -> Array:
        return self.draw(Philox.from_seed(xp, seed), lam, tuple(shape.tolist()))


class _Binomial(_Counting):
    T: DType = float64
    dtype: DType = int64

    checked = ("counts", "probs")

    def draw(self, source: Philox, shape: Array, counts: Array, probs: Array) -> Array:
        drawn = rejection_sampling.binomial(source, counts, probs, tuple(shape.tolist()))
        return self.fitting(drawn, "a count or probability")


_TRIALS = {"counts": "T", "probs": "T"}


@register_op(
    inputs={"shape": "S", "seed": "Tseed", **_TRIALS},
    outputs={"output": "dtype"},
    S=INDICES,
    Tseed=INDICES,
    T=_GAMMAS,
    dtype=_COUNTS,
)
class StatelessRandomBinomial(_Binomial):
    """How many of `counts` trials succeed. `shape` includes the parameters' axes."""

    Tseed: DType = int64

    def shape(self, shape: TensorType, seed: Shape, counts: Shape, probs: Shape) -> Shape:
        seed.assert_is_compatible_with([2])
        return ending_with(shape, broadcast(counts, probs))

    def kernel(self, xp: Namespace, shape: Array, seed: Array, *trials: Array) -> Array:
        return self.draw(Philox.from_seed(xp, seed), shape, *trials)


@register_op(
    inputs={"resource": "resource", "algorithm": "int64", "shape": "S", **_TRIALS},
    outputs={"output": "dtype"},
    S=INDICES,
    T=_GAMMAS,
    dtype=_COUNTS,
)
class StatefulRandomBinomial(_Binomial):
    """StatelessRandomBinomial, from a generator's state, which moves on."""

    effect = Effect.WRITES
    static = ("algorithm", "shape")

    def shape(
        self, resource: Shape, alg: TensorType, shape: TensorType, counts: Shape, probs: Shape
    ) -> Shape:
        require_philox(alg)
        return ending_with(shape, broadcast(counts, probs))

    def kernel(
        self, xp: Namespace, variable: Handle, alg: Array, shape: Array, *trials: Array
    ) -> Array:
        # TensorFlow leaves room for 50 results for each one, and for three more of each pair.
        room = 50 * (math.prod(shape.tolist()) + 3 * np.broadcast(*trials).size)
        low, high, key = advance(xp, variable, np.uint64(room)).astype(np.uint64)
        return self.draw(Philox(xp, key, low, high), shape, *trials)


def _draw_by_parameter(emit: Builder, node: Batch) -> Any:
    """For batching an op whose result has the axes of a shape, then those of a parameter."""
    shape = node.inputs[0]
    return moved(emit, node.again(shape, node.stacked(1)), length_of(shape), 0)
