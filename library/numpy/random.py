"""NumPy's random functions, drawing from the streams that `random.set_seed` controls."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..random import basic, distributions
from .axes import as_shape
from .promotion import asarray, dtype_of
from .shaping import broadcast_arrays, broadcast_to


def seed(s: Any) -> None:
    """Set the global seed. The numbers that follow are not NumPy's."""
    try:
        basic.set_seed(int(s))
    except TypeError:
        raise ValueError(f"The seed must be one integer, not {s!r}.") from None


def standard_normal(size: Any = None) -> Tensor:
    """Normal float64 values with mean 0 and variance 1."""
    return basic.normal(as_shape(() if size is None else size), dtype=dtypes.float64)


def randn(*args: Any) -> Tensor:
    """`standard_normal`, with each size as an argument."""
    return standard_normal(args)


def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Tensor:
    """Float64 values spread evenly over [low, high)."""
    low, high = broadcast_arrays(asarray(low, float), asarray(high, float))
    sizes = emit.Shape(low) if size is None else as_shape(size)
    return basic.uniform(sizes, low, high, dtypes.float64)


def random(size: Any = None) -> Tensor:
    """Float64 values spread evenly over [0, 1)."""
    return uniform(size=size)


def rand(*size: Any) -> Tensor:
    """`random`, with each size as an argument."""
    return uniform(size=size)


def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64) -> Tensor:
    """Integers spread evenly over [low, high), or with one bound over [0, low)."""
    dtype = dtype_of(dtype)
    if dtype not in dtypes.INDICES:
        raise ValueError(f"randint gives int32 or int64 values, not {dtype.name}.")
    low, high = (asarray(bound, dtype) for bound in ((0, low) if high is None else (low, high)))
    return basic.uniform(as_shape(() if size is None else size), low, high, dtype)


def poisson(lam: Any = 1.0, size: Any = None) -> Tensor:
    """Poisson-distributed int64 counts with mean `lam`."""
    means = asarray(lam, float)
    return distributions.poisson([], means if size is None else broadcast_to(means, size), "int64")
