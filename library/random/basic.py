"""Random tensors. With equal seeds they are the ones that TensorFlow draws on a CPU."""

from __future__ import annotations

import enum
import operator
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import thread
from ...executor.eager.context import current_context
from ...graph import dtypes
from ...graph.dtypes import DType, as_dtype
from ...graph.errors import UnimplementedError
from ...ops.core.rng_streams import SEED_LIMIT
from ...ops.random import basic as random_ops
from ...tracing.core import replica_state
from ...tracing.core.context import TracingContext, executing_eagerly
from ...tracing.guards.recorder import current

# Stands in for the global seed when only an op has one.
_DEFAULT_GLOBAL_SEED = 87654321
# Keeps the seeds that replicas are given apart.
_SEEDS_PER_REPLICA = 1_000_003
# The op that draws the same numbers, given the stateful one's seeds as its key and counter.
_STATELESS_TWINS = {
    "RandomUniform": "StatelessRandomUniformV2",
    "RandomUniformInt": "StatelessRandomUniformIntV2",
    "RandomStandardNormal": "StatelessRandomNormalV2",
    "TruncatedNormal": "StatelessTruncatedNormalV2",
    "RandomShuffle": "StatelessShuffle",
}


class Algorithm(enum.Enum):
    """The families of counter-based generators. AUTO_SELECT means Philox."""

    PHILOX = random_ops.PHILOX
    THREEFRY = random_ops.THREEFRY
    AUTO_SELECT = random_ops.AUTO_SELECT


def as_algorithm(alg: Any) -> Algorithm:
    if isinstance(alg, str):
        alg = Algorithm.__members__.get(alg.upper(), alg)
    return Algorithm.PHILOX if alg is None else Algorithm(alg)


def algorithm_id(alg: Any) -> int:
    if (chosen := as_algorithm(alg)) is Algorithm.THREEFRY:
        raise UnimplementedError("ThreeFry is not supported; use 'philox' or 'auto_select'.")
    return int(chosen.value)


def set_seed(seed: Any) -> None:
    """Set the global seed and restart every random op, those in traced functions too."""
    if current.recorder is not None:
        current.recorder.advance(None, "fg.random.set_seed")
    current_context().set_seed(None if seed is None else operator.index(seed))


def pick_seeds(op_seed: Any) -> tuple[int, int]:
    """The attrs `seed` and `seed2` for the next random op. Two zeros mean that it has none."""
    streams = current_context().random
    if op_seed is None:
        if streams.seed is None:
            return 0, 0
        if isinstance(thread.context, TracingContext):
            op_seed = thread.context.next_op_seed()
        else:
            op_seed = streams.op_seeds.randint(0, SEED_LIMIT)
        op_seed += replica_state.get("rank") * _SEEDS_PER_REPLICA
    elif isinstance(op_seed, float) and op_seed.is_integer():
        op_seed = int(op_seed)
    global_seed = _DEFAULT_GLOBAL_SEED if streams.seed is None else streams.seed
    seeds = global_seed % SEED_LIMIT, operator.index(op_seed) % SEED_LIMIT
    return seeds if any(seeds) else (0, SEED_LIMIT)


def draw(op_name: str, op_seed: int | None, first: Any, *rest: Any, **attrs: Any) -> Tensor:
    """Run a stateful random op with the next seeds."""
    seed, seed2 = pick_seeds(op_seed)
    if op_seed is None and (seed or seed2) and executing_eagerly():
        # These seeds will never be used again, so a stream for them would only pile up.
        if op_name in _STATELESS_TWINS:
            position = (
                np.array([seed], np.uint64),
                np.array([0, seed2], np.uint64),
                random_ops.PHILOX,
            )
            op_name, rest = _STATELESS_TWINS[op_name], (*position, *rest)
        drawn: Tensor = getattr(emit, op_name)(first, *rest, **attrs)
    else:
        drawn = getattr(emit, op_name)(first, *rest, seed=seed, seed2=seed2, **attrs)
    return drawn


def _is_number(value: Any, number: int) -> bool:
    return isinstance(value, int | float) and value == number


def scaled(standard: Tensor, factor: Any, offset: Any) -> Tensor:
    if not _is_number(factor, 1):
        standard *= convert_to_tensor(factor, standard.dtype)
    return (
        standard if _is_number(offset, 0) else standard + convert_to_tensor(offset, standard.dtype)
    )


def between(fractions: Tensor, minval: Any, maxval: Any) -> Tensor:
    maxval = 1 if maxval is None else maxval
    if not _is_number(minval, 0):
        maxval = convert_to_tensor(maxval, fractions.dtype) - minval
    return scaled(fractions, maxval, minval)


def _uniform_dtype(dtype: Any, integers: tuple[DType, ...]) -> DType:
    if (chosen := as_dtype(dtype)) not in (allowed := dtypes.FLOATS + integers):
        names = ", ".join(one.name for one in allowed)
        raise ValueError(f"`dtype` must be one of {names}, not {chosen.name}.")
    return chosen


def uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over [minval, maxval). For floats, `maxval` is 1 by default."""
    dtype = _uniform_dtype(dtype, dtypes.INDICES)
    if dtype.is_floating:
        return between(draw("RandomUniform", seed, shape, dtype=dtype, name=name), minval, maxval)
    if maxval is None:
        raise ValueError(f"Random {dtype.name} values need a `maxval`.")
    bounds = convert_to_tensor(minval, dtype), convert_to_tensor(maxval, dtype)
    return draw("RandomUniformInt", seed, shape, *bounds, name=name)


def normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values."""
    return scaled(draw("RandomStandardNormal", seed, shape, dtype=dtype, name=name), stddev, mean)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normally distributed values, drawn again until they are within two `stddev` of the mean."""
    return scaled(draw("TruncatedNormal", seed, shape, dtype=dtype, name=name), stddev, mean)


@dispatchable
def shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The value, in a random order along its first axis."""
    return draw("RandomShuffle", seed, value, name=name)


def categorical(
    logits: Any,
    num_samples: Any,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each row of log probabilities, `num_samples` classes. They are int64 by default."""
    if dtype is not None and as_dtype(dtype) not in dtypes.INDICES:
        raise ValueError(f"`dtype` must be int32 or int64, not {as_dtype(dtype).name}.")
    return draw("Multinomial", seed, logits, num_samples, output_dtype=dtype, name=name)


def stateless_position(seed: Any, alg: Any) -> tuple[Tensor, Tensor, int]:
    """The key, counter and algorithm that a stateless op takes."""
    number = algorithm_id(Algorithm.AUTO_SELECT if alg is None else alg)
    key, counter = emit.several.StatelessRandomGetKeyCounter(seed)
    return key, counter, number


def stateless_uniform(
    shape: Any,
    seed: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """`uniform`, as a pure function of a seed of two integers.

    Integers cover their dtype's whole range if both bounds are None.
    """
    dtype = _uniform_dtype(dtype, (*dtypes.INDICES, dtypes.uint32, dtypes.uint64))
    inputs = shape, *stateless_position(seed, alg)
    if dtype.is_floating:
        fractions = emit.StatelessRandomUniformV2(*inputs, dtype=dtype, name=name)
        return between(fractions, minval, maxval)
    if minval is None and maxval is None:
        return emit.StatelessRandomUniformFullIntV2(*inputs, dtype=dtype, name=name)
    if minval is None or maxval is None or dtype.is_unsigned:
        raise ValueError(
            "For integers, give both `minval` and `maxval` or make both None. "
            "Unsigned ones take no bounds."
        )
    return emit.StatelessRandomUniformIntV2(*inputs, minval, maxval, dtype=dtype, name=name)


def stateless_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """`normal`, as a pure function of a seed of two integers."""
    standard = emit.StatelessRandomNormalV2(
        shape, *stateless_position(seed, alg), dtype=dtype, name=name
    )
    return scaled(standard, stddev, mean)


def stateless_truncated_normal(
    shape: Any,
    seed: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
    alg: Any = "auto_select",
) -> Tensor:
    """`truncated_normal`, as a pure function of a seed of two integers."""
    standard = emit.StatelessTruncatedNormalV2(
        shape, *stateless_position(seed, alg), dtype=dtype, name=name
    )
    return scaled(standard, stddev, mean)


def split(seed: Any, num: Any = 2, alg: Any = "auto_select") -> Tensor:
    """`num` independent seeds for the stateless functions, as rows."""
    seed = convert_to_tensor(seed)
    return stateless_uniform([num, 2], seed, None, None, seed.dtype, alg=alg)


def fold_in(seed: Any, data: Any, alg: Any = "auto_select") -> Tensor:
    """A seed that depends on another and on an integer, such as a step number."""
    data = convert_to_tensor(data)
    return emit.Pack([stateless_uniform([], seed, None, None, data.dtype, alg=alg), data])
