"""Permutations that are pure functions of a seed."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from .basic import stateless_position

# The word that TensorFlow puts before a seed of two, to make a key of three.
_FIRST_WORD = 498247692


def stateless_shuffle(
    value: Any, seed: Any, alg: Any = "auto_select", name: str | None = None
) -> Tensor:
    """`shuffle`, as a pure function of a seed of two integers."""
    return emit.StatelessShuffle(value, *stateless_position(seed, alg), name=name)


def random_index_shuffle(
    index: Any, seed: Any, max_index: Any, rounds: int = 4, name: str | None = None
) -> Tensor:
    """`random.experimental.index_shuffle`, for a seed of three integers."""
    return emit.RandomIndexShuffle(index, seed, max_index, rounds=rounds, name=name)


def index_shuffle(index: Any, seed: Any, max_index: Any) -> Tensor:
    """Where `index` goes in a permutation of 0, ..., max_index, which is never stored.

    The seed is two integers. Any of the three arguments may have a leading batch axis.
    """
    seed = convert_to_tensor(seed)
    first = emit.OnesLike(seed[..., :1]) * _FIRST_WORD
    return random_index_shuffle(index, emit.ConcatV2([first, seed], -1), max_index)
