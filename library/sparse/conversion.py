"""From dense tensors to sparse ones, and back."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..array.creation import zeros
from .tensor import SparseTensor, components


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, false or empty, in row-major order."""
    dense = convert_to_tensor(tensor)
    indices = emit.Where(emit.NotEqual(dense, zeros([], dense.dtype)))
    values = emit.GatherNd(dense, indices, name=name)
    return SparseTensor(indices, values, emit.Shape(dense, out_type=dtypes.int64))


def to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    """The dense tensor. `validate_indices` refuses indices that repeat or are out of order."""
    indices, values, sizes = components(sp_input)
    default = zeros([], values.dtype) if default_value is None else default_value
    return emit.SparseToDense(
        indices, sizes, values, default, validate_indices=validate_indices, name=name
    )
