"""Sparse tensors as strings, three for each."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from .tensor import SparseTensor, components, with_rank


def serialize_sparse(
    sp_input: Any, out_type: Any = dtypes.string, name: str | None = None
) -> Tensor:
    """A vector of the serialized indices, values and dense shape."""
    return emit.SerializeSparse(*components(sp_input), out_type=out_type, name=name)


def serialize_many_sparse(
    sp_input: Any, out_type: Any = dtypes.string, name: str | None = None
) -> Tensor:
    """A matrix with `serialize_sparse` of each row."""
    return emit.SerializeManySparse(*components(sp_input), out_type=out_type, name=name)


def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """The serialized rows stacked, in a shape that is large enough for each."""
    parts = emit.several.DeserializeManySparse(serialized_sparse, dtype=dtype, name=name)
    return SparseTensor(*with_rank(parts, rank))
