"""Random tensors from distributions with parameters. Given a `seed`, they are TensorFlow's."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from .basic import draw, stateless_position


def _gamma_parameters(alpha: Any, beta: Any, dtype: Any) -> tuple[Tensor, Tensor]:
    alpha, beta = (
        convert_to_tensor(alpha, dtype),
        convert_to_tensor(1 if beta is None else beta, dtype),
    )
    return emit.BroadcastTo(alpha, emit.BroadcastArgs(emit.Shape(alpha), emit.Shape(beta))), beta


def _positive(values: Tensor) -> Tensor:
    """A small alpha gives values that round to zero, which is outside the distribution."""
    return emit.Maximum(np.finfo(values.dtype.numpy).tiny, values)


def gamma(
    shape: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Gamma-distributed values with rate `beta`. The parameters' axes follow those of `shape`."""
    alpha, beta = _gamma_parameters(alpha, beta, dtype)
    return _positive(draw("RandomGamma", seed, shape, alpha, name=name) / beta)


def stateless_gamma(
    shape: Any,
    seed: Any,
    alpha: Any,
    beta: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """`gamma`, as a pure function of a seed. `shape` includes the parameters' axes."""
    alpha, beta = _gamma_parameters(alpha, beta, dtype)
    position = stateless_position(seed, None)
    return _positive(emit.StatelessRandomGammaV3(shape, *position, alpha, name=name) / beta)


def poisson(
    shape: Any,
    lam: Any,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Poisson-distributed counts with mean `lam`, whose axes follow those of `shape`."""
    return draw("RandomPoissonV2", seed, shape, convert_to_tensor(lam), dtype=dtype, name=name)


def stateless_poisson(
    shape: Any, seed: Any, lam: Any, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """`poisson`, as a pure function of a seed. `shape` includes the axes of `lam`."""
    return emit.StatelessRandomPoisson(shape, seed, lam, dtype=dtype, name=name)


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """`categorical`, as a pure function of a seed of two integers."""
    return emit.StatelessMultinomial(logits, num_samples, seed, output_dtype=dtype, name=name)


def as_trials(counts: Any, probs: Any) -> tuple[Tensor, Tensor]:
    """A binomial distribution's parameters, in one floating-point dtype if they are Python's."""
    probs = convert_to_tensor(probs, dtype_hint=dtypes.float32)
    return convert_to_tensor(counts, dtype_hint=probs.dtype), probs


def stateless_binomial(
    shape: Any,
    seed: Any,
    counts: Any,
    probs: Any,
    output_dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """How many of `counts` trials succeed. `shape` includes the parameters' axes."""
    trials = as_trials(counts, probs)
    return emit.StatelessRandomBinomial(shape, seed, *trials, dtype=output_dtype, name=name)


def stateless_parameterized_truncated_normal(
    shape: Any,
    seed: Any,
    means: Any = 0.0,
    stddevs: Any = 1.0,
    minvals: Any = -2.0,
    maxvals: Any = 2.0,
    name: str | None = None,
) -> Tensor:
    """Normal values between bounds. `shape` includes the parameters' axes."""
    return emit.StatelessParameterizedTruncatedNormal(
        shape, seed, means, stddevs, minvals, maxvals, name=name
    )
