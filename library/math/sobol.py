"""Quasi-random points."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes


def sobol_sample(
    dim: Any, num_results: Any, skip: Any = 0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """Points of the Sobol sequence in the unit cube of `dim` dimensions, one in each row."""
    return emit.SobolSample(dim, num_results, skip, dtype=dtype, name=name)
