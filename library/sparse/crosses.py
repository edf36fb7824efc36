"""Feature crosses: for each row, every way to take one value from each feature."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import int64, string
from ..core.casts import cast
from .tensor import SparseTensor

_DEFAULT_HASH_KEY = 0xDECAFCAFFE


def _features(inputs: Any) -> list[list[Tensor]]:
    """The sparse features' indices, values and shapes, then the dense features."""
    is_list = isinstance(inputs, list | tuple)
    if not (is_list and all(isinstance(x, Tensor | SparseTensor) for x in inputs)):
        raise TypeError("inputs must be a list of tensors and SparseTensors.")
    features: list[Any] = [x if x.dtype is string else cast(x, int64) for x in inputs]
    sparse = [x for x in features if isinstance(x, SparseTensor)]
    parts = [[getattr(x, part) for x in sparse] for part in ("indices", "values", "dense_shape")]
    return [*parts, [x for x in features if isinstance(x, Tensor)]]


def cross(inputs: Any, name: str | None = None, separator: Any = None) -> SparseTensor:
    """Cross sparse and dense matrices into strings, joined by default with "_X_"."""
    separator = "_X_" if separator is None else separator
    return SparseTensor(*emit.several.SparseCrossV2(*_features(inputs), separator, name=name))


def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    """Cross sparse and dense matrices into hashes, modulo `num_buckets` unless that is 0."""
    parts = emit.several.SparseCross(
        *_features(inputs),
        hashed_output=True,
        num_buckets=num_buckets,
        hash_key=hash_key or _DEFAULT_HASH_KEY,
        out_type=int64,
        internal_type=string if all(x.dtype is string for x in inputs) else int64,
        name=name,
    )
    return SparseTensor(*parts)
