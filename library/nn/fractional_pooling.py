"""Pools that shrink images by ratios that need not be whole."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.op_functions import emit
from ..random.basic import pick_seeds


def _attrs(pooling_ratio: Any, pseudo_random: bool, overlapping: bool, seed: Any) -> dict[str, Any]:
    ratios = np.ravel(pooling_ratio).tolist()
    if len(ratios) in (1, 2):
        ratios = [1, ratios[0], ratios[-1], 1]
    if len(ratios) != 4 or ratios[0] != 1 or ratios[3] != 1 or min(ratios) < 1:
        raise ValueError(
            f"`pooling_ratio` must be a number of at least 1, or [1, rows, columns, 1] with two "
            f"such numbers, not {pooling_ratio!r}."
        )
    first, second = (0, 0) if seed == 0 else pick_seeds(seed)
    return {
        "pooling_ratio": list(map(float, ratios)),
        "pseudo_random": pseudo_random,
        "overlapping": overlapping,
        "deterministic": seed != 0,
        "seed": first,
        "seed2": second,
    }


def fractional_max_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Any:
    """The largest value in each of some random windows, and their row and column bounds.

    With a seed other than 0, every call takes the same windows.
    """
    attrs = _attrs(pooling_ratio, pseudo_random, overlapping, seed)
    return emit.FractionalMaxPool(value, name=name, **attrs)


def fractional_avg_pool(
    value: Any,
    pooling_ratio: Any,
    pseudo_random: bool = False,
    overlapping: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Any:
    """`fractional_max_pool`, with the mean of each window."""
    attrs = _attrs(pooling_ratio, pseudo_random, overlapping, seed)
    return emit.FractionalAvgPool(value, name=name, **attrs)
