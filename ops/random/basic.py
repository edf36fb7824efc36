"""Random ops: stateful ones, and stateless ones that are told where in a sequence to start."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import FLOATS, INDICES, MOVABLE, DType
from ...graph.errors import ShapeError, UnimplementedError
from ..core.base import (
    SCALAR,
    Array,
    Builder,
    Namespace,
    NoGradient,
    Op,
    Shape,
    TensorType,
    register_op,
)
from ..core.batching import Batch, prefixed
from ..core.rng_streams import DrawsRandomNumbers
from ..core.shape_rules import require_rank
from .philox import BLOCKS_PER_RESULT, Philox

PHILOX, THREEFRY, AUTO_SELECT = 1, 2, 3

_SHAPE = {"shape": "T"}
_SEEDED = {"shape": "T", "seed": "Tseed"}
_POSITION = {"key": "uint64", "counter": "uint64", "alg": "int32"}
_KEYED = {"shape": "Tshape", **_POSITION}
_BOUNDS = {"minval": "dtype", "maxval": "dtype"}
_WORDS = (*INDICES, dtypes.uint32, dtypes.uint64)
_OUTPUT = {"output": "dtype"}

Distribution = Callable[[Philox, int, DType], Array]


def _count(shape: Array) -> int:
    return math.prod(shape.tolist())


def _draw(distribution: Distribution, source: Philox, shape: Array, dtype: DType) -> Array:
    return distribution(source, _count(shape), dtype).reshape(shape.tolist())


class Stateful(DrawsRandomNumbers):
    def reserve(self, xp: Namespace, blocks: int) -> Philox:
        """The stream's position, which moves on so that no other draw uses these blocks."""
        state = xp.random_state(self.stream)
        source = Philox(xp, *state.value)
        after = source.skip(np.uint64(blocks))
        state.value = xp.stack([after.key, after.low, after.high])
        return source


class _Between(Op):
    """Draws integers between its last two inputs."""

    checked = ("minval", "maxval")

    def check(self, xp: Namespace, shape: Array, *others: Array) -> None:
        low, high = others[-2:]
        if _count(shape):
            xp.require(low < high, "minval {} must be less than maxval {}".format, low, high)

    def draw(self, source: Philox, shape: Array, low: Array, high: Array) -> Array:
        drawn = source.integers(_count(shape), low, high, self.output_dtypes[0])
        return drawn.reshape(shape.tolist())


def require_position(key: Shape, counter: Shape, alg: TensorType) -> None:
    key.assert_is_compatible_with([1])
    if alg.scalar() == THREEFRY:
        raise UnimplementedError("ThreeFry is not supported; use 'philox' or 'auto_select'")
    if alg.scalar() not in (None, PHILOX, AUTO_SELECT):
        raise ShapeError(f"no random algorithm has the id {alg.scalar()}")
    if counter.with_rank(1)[0] in (0, 1):
        raise ShapeError(f"the counter needs two elements, but has shape {counter}")


def source_at(xp: Namespace, key: Array, counter: Array) -> Philox:
    return Philox(xp, key[0], counter[0], counter[1])


class _StatefulFloats(Stateful):
    distribution: ClassVar[Distribution]
    dtype: DType

    static = ("shape",)

    def shape(self, shape: TensorType) -> Shape:
        return shape.as_shape()

    def kernel(self, xp: Namespace, shape: Array) -> Array:
        source = self.reserve(xp, _count(shape) * BLOCKS_PER_RESULT)
        return _draw(type(self).distribution, source, shape, self.dtype)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return draw_rows(emit, node)


@register_op(inputs=_SHAPE, outputs=_OUTPUT, T=INDICES, dtype=FLOATS)
class RandomUniform(_StatefulFloats):
    """Floats in [0, 1)."""

    distribution = Philox.uniform


@register_op(inputs=_SHAPE, outputs=_OUTPUT, T=INDICES, dtype=FLOATS)
class RandomStandardNormal(_StatefulFloats):
    """Normal values with mean 0 and standard deviation 1."""

    distribution = Philox.normal


@register_op(inputs=_SHAPE, outputs=_OUTPUT, T=INDICES, dtype=FLOATS)
class TruncatedNormal(_StatefulFloats):
    """Standard normal values, drawn again until they lie within (-2, 2)."""

    distribution = Philox.truncated_normal


@register_op(
    inputs={**_SHAPE, "minval": "Tout", "maxval": "Tout"},
    outputs={"output": "Tout"},
    T=INDICES,
    Tout=INDICES,
)
class RandomUniformInt(_Between, Stateful):
    """Integers in [minval, maxval)."""

    static = ("shape",)

    def shape(self, shape: TensorType, low: Shape, high: Shape) -> Shape:
        require_rank(0, low, high)
        return shape.as_shape()

    def kernel(self, xp: Namespace, shape: Array, low: Array, high: Array) -> Array:
        return self.draw(self.reserve(xp, _count(shape) * BLOCKS_PER_RESULT), shape, low, high)

    def batch(self, emit: Builder, node: Batch) -> Any:
        return draw_rows(emit, node)


def _has_one_order(value: Array) -> bool:
    return bool(value.size <= 1 or value.shape[0] <= 1)


@register_op(inputs={"value": "T"}, outputs={"output": "T"}, T=MOVABLE)
class RandomShuffle(Stateful):
    """The input, in a random order along its first axis."""

    def shape(self, value: Shape) -> Shape:
        return value

    def kernel(self, xp: Namespace, value: Array) -> Array:
        if _has_one_order(value):
            return value
        # Each swap takes a word, a quarter of a block.
        return value[self.reserve(xp, -((1 - len(value)) // 4)).permutation(len(value))]


@register_op(
    inputs={"seed": "Tseed"}, outputs={"key": "uint64", "counter": "uint64"}, Tseed=INDICES
)
class StatelessRandomGetKeyCounter(NoGradient):
    """The Philox key and counter that a seed of two integers stands for."""

    Tseed: DType = dtypes.int64

    def shape(self, seed: Shape) -> list[Shape]:
        seed.assert_is_compatible_with([2])
        return [Shape([1]), Shape([2])]

    def kernel(self, xp: Namespace, seed: Array) -> tuple[Array, Array]:
        source = Philox.from_seed(xp, seed)
        return source.key[None], xp.stack([source.low, source.high])


@register_op(inputs={}, outputs={"alg": "int32"})
class StatelessRandomGetAlg(NoGradient):
    """The id of the algorithm that the stateless ops use."""

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [TensorType(dtypes.int32, SCALAR, np.array(PHILOX, np.int32))]

    def kernel(self, xp: Namespace) -> Array:
        return PHILOX


class _Keyed(NoGradient):
    Tshape: DType = dtypes.int32

    static = ("shape", "alg")

    def shape(
        self, shape: TensorType, key: Shape, counter: Shape, alg: TensorType, *bounds: Shape
    ) -> Shape:
        require_position(key, counter, alg)
        require_rank(0, *bounds)
        return shape.as_shape()


class _KeyedNumbers(_Keyed):
    distribution: ClassVar[Distribution]
    dtype: DType = dtypes.float32

    def kernel(self, xp: Namespace, shape: Array, key: Array, counter: Array, alg: Array) -> Array:
        return _draw(type(self).distribution, source_at(xp, key, counter), shape, self.dtype)


@register_op(inputs=_KEYED, outputs=_OUTPUT, Tshape=INDICES, dtype=FLOATS)
class StatelessRandomUniformV2(_KeyedNumbers):
    """RandomUniform, from a given key and counter."""

    distribution = Philox.uniform


@register_op(inputs=_KEYED, outputs=_OUTPUT, Tshape=INDICES, dtype=FLOATS)
class StatelessRandomNormalV2(_KeyedNumbers):
    """RandomStandardNormal, from a given key and counter."""

    distribution = Philox.normal


@register_op(inputs=_KEYED, outputs=_OUTPUT, Tshape=INDICES, dtype=FLOATS)
class StatelessTruncatedNormalV2(_KeyedNumbers):
    """TruncatedNormal, from a given key and counter."""

    distribution = Philox.truncated_normal


@register_op(inputs=_KEYED, outputs=_OUTPUT, Tshape=INDICES, dtype=_WORDS)
class StatelessRandomUniformFullIntV2(_KeyedNumbers):
    """Integers from the dtype's whole range."""

    distribution = Philox.bits
    dtype: DType = dtypes.uint64


@register_op(inputs={**_KEYED, **_BOUNDS}, outputs=_OUTPUT, Tshape=INDICES, dtype=INDICES)
class StatelessRandomUniformIntV2(_Between, _Keyed):
    """RandomUniformInt, from a given key and counter."""

    def kernel(
        self, xp: Namespace, shape: Array, key: Array, counter: Array, alg: Array, *bounds: Array
    ) -> Array:
        return self.draw(source_at(xp, key, counter), shape, *bounds)


@register_op(inputs={"value": "T", **_POSITION}, outputs={"output": "T"}, T=MOVABLE)
class StatelessShuffle(NoGradient):
    """RandomShuffle, from a given key and counter."""

    static = ("alg",)

    def shape(self, value: Shape, key: Shape, counter: Shape, alg: TensorType) -> Shape:
        require_position(key, counter, alg)
        return value

    def kernel(self, xp: Namespace, value: Array, key: Array, counter: Array, alg: Array) -> Array:
        if _has_one_order(value):
            return value
        return value[source_at(xp, key, counter).permutation(len(value))]


class _Seeded(NoGradient):
    """The older stateless ops, which work out their key and counter themselves."""

    Tseed: DType = dtypes.int64

    static = ("shape",)

    def shape(self, shape: TensorType, seed: Shape, *bounds: Shape) -> Shape:
        seed.assert_is_compatible_with([2])
        require_rank(0, *bounds)
        return shape.as_shape()


class _SeededNumbers(_Seeded):
    distribution: ClassVar[Distribution]
    T: DType = dtypes.int32
    dtype: DType = dtypes.float32

    def kernel(self, xp: Namespace, shape: Array, seed: Array) -> Array:
        return _draw(type(self).distribution, Philox.from_seed(xp, seed), shape, self.dtype)


@register_op(inputs=_SEEDED, outputs=_OUTPUT, T=INDICES, Tseed=INDICES, dtype=FLOATS)
class StatelessRandomUniform(_SeededNumbers):
    """RandomUniform, from a given seed."""

    distribution = Philox.uniform


@register_op(inputs=_SEEDED, outputs=_OUTPUT, T=INDICES, Tseed=INDICES, dtype=FLOATS)
class StatelessRandomNormal(_SeededNumbers):
    """RandomStandardNormal, from a given seed."""

    distribution = Philox.normal


@register_op(inputs=_SEEDED, outputs=_OUTPUT, T=INDICES, Tseed=INDICES, dtype=FLOATS)
class StatelessTruncatedNormal(_SeededNumbers):
    """TruncatedNormal, from a given seed."""

    distribution = Philox.truncated_normal


@register_op(inputs=_SEEDED, outputs=_OUTPUT, T=INDICES, Tseed=_WORDS, dtype=_WORDS)
class StatelessRandomUniformFullInt(_SeededNumbers):
    """Integers from the dtype's whole range, from a given seed."""

    distribution = Philox.bits
    dtype: DType = dtypes.uint64


@register_op(
    inputs={**_SEEDED, **_BOUNDS}, outputs=_OUTPUT, T=INDICES, Tseed=INDICES, dtype=INDICES
)
class StatelessRandomUniformInt(_Between, _Seeded):
    """RandomUniformInt, from a given seed."""

    def kernel(self, xp: Namespace, shape: Array, seed: Array, *bounds: Array) -> Array:
        return self.draw(Philox.from_seed(xp, seed), shape, *bounds)


def draw_rows(emit: Builder, node: Batch) -> Any:
    """For batching an op whose first input is a shape: one draw, with numbers for every row."""
    shape, *others = node.stacking([])
    return node.again(prefixed(emit, node.count, shape), *others)
