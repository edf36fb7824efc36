"""The op that advances a random generator whose state is a variable."""

from __future__ import annotations

import numpy as np

from ...graph import dtypes
from ...graph.errors import ShapeError, UnimplementedError
from ..core.base import (
    Array,
    Effect,
    Namespace,
    NoGradient,
    Shape,
    TensorType,
    register_op,
)
from ..state.variables import Handle, read
from .basic import AUTO_SELECT, PHILOX
from .philox import BLOCKS_PER_RESULT, Philox

# The low and high halves of the counter, and then the key.
STATE_SIZE = 3


def require_philox(alg: TensorType) -> None:
    if alg.scalar() not in (None, PHILOX, AUTO_SELECT):
        raise UnimplementedError(f"only Philox is supported, not algorithm {alg.scalar()}")


def advance(xp: Namespace, variable: Handle, results: Array) -> Array:
    """Move a generator past so many results, and return its state before that."""
    state = read(variable, dtypes.int64)
    if state.ndim != 1 or len(state) < STATE_SIZE:
        raise ShapeError(f"the state needs {STATE_SIZE} elements, but has shape {state.shape}")
    low, high, key = state[:STATE_SIZE].astype(np.uint64)
    after = Philox(xp, key, low, high).skip(results * np.uint64(BLOCKS_PER_RESULT))
    counter = xp.stack([after.low, after.high]).astype(np.int64)
    variable.value = xp.concatenate([counter, state[2:]])
    return state[:STATE_SIZE]


@register_op(
    inputs={"resource": "resource", "alg": "int32", "delta": "uint64"}, outputs={"value": "int64"}
)
class RngReadAndSkip(NoGradient):
    """A generator's state, which then moves on far enough for `delta` results of any sampler."""

    effect = Effect.WRITES
    static = ("alg",)

    def shape(self, resource: Shape, alg: TensorType, delta: Shape) -> Shape:
        delta.with_rank(0)
        require_philox(alg)
        return Shape([STATE_SIZE])

    def kernel(self, xp: Namespace, variable: Handle, alg: Array, delta: Array) -> Array:
        return advance(xp, variable, delta)
