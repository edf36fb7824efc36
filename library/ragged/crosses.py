"""Feature crosses, as ragged tensors."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...graph.dtypes import int32, int64, string
from ..core.casts import cast
from ..sparse.tensor import SparseTensor
from .partition import RowPartition
from .rows import as_tensor_or_ragged
from .tensor import RaggedTensor

_DEFAULT_HASH_KEY = 0xDECAFCAFFE


def cross(inputs: Any, name: str | None = None) -> RaggedTensor:
    """In each row, every combination of one value from each input, joined with "_X_"."""
    return _crossed(inputs, False, 0, _DEFAULT_HASH_KEY, name)


def cross_hashed(
    inputs: Any, num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> RaggedTensor:
    """Like `cross`, with a hash for each combination, below `num_buckets` unless that is 0."""
    key = _DEFAULT_HASH_KEY if hash_key is None else hash_key
    return _crossed(inputs, True, num_buckets, key - 2**64 if key >= 2**63 else key, name)


def _widened(values: Any) -> Any:
    if values.dtype is not string and not values.dtype.is_integer:
        raise ValueError(f"A feature must hold strings or integers, not {values.dtype.name}.")
    return values if values.dtype is string else cast(values, int64)


def _crossed(
    inputs: Any, is_hashed: bool, num_buckets: int, hash_key: int, name: str | None
) -> RaggedTensor:
    if not isinstance(inputs, list | tuple):
        raise TypeError("inputs must be a list of ragged, sparse or dense matrices.")
    features: list[Any] = [
        x if isinstance(x, SparseTensor) else as_tensor_or_ragged(x) for x in inputs
    ]
    order = "".join({RaggedTensor: "R", SparseTensor: "S"}.get(type(x), "D") for x in features)
    ragged, sparse, dense = (
        [x for x, kind in zip(features, order, strict=True) if kind == wanted] for wanted in "RSD"
    )
    if any(x.ragged_rank != 1 for x in ragged):
        raise ValueError("A ragged feature must have ragged_rank 1.")
    values, splits = emit.several.RaggedCross(
        [_widened(x.values) for x in ragged],
        [x.row_splits for x in ragged],
        [x.indices for x in sparse],
        [_widened(x.values) for x in sparse],
        [x.dense_shape for x in sparse],
        list(map(_widened, dense)),
        input_order=order,
        hashed_output=is_hashed,
        num_buckets=num_buckets,
        hash_key=hash_key,
        out_values_type=int64 if is_hashed else string,
        out_row_splits_type=int32 if {x.row_splits.dtype for x in ragged} == {int32} else int64,
        name=name,
    )
    return RaggedTensor(values, RowPartition(splits), internal=True)
