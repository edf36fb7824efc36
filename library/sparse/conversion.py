"""Making sparse tensors, and making them dense."""

from __future__ import annotations

from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..array.creation import ones, zeros
from ..core.casts import cast
from .tensor import SparseTensor, components


def integers(value: Any, dtype: Any = dtypes.int64) -> Tensor:
    """Sizes or axes of any integer dtype, in this one."""
    tensor = convert_to_tensor(value, dtype_hint=dtype)
    if not tensor.dtype.is_integer:
        raise TypeError(f"Sizes and axes must be integers, not {tensor.dtype.name}.")
    return cast(tensor, dtype)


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


def eye(
    num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> SparseTensor:
    """A sparse matrix with ones on its diagonal."""
    rows = integers(num_rows)
    columns = rows if num_columns is None else integers(num_columns)
    count = emit.Minimum(rows, columns)
    steps = emit.Range(0, count, 1)
    return SparseTensor(
        emit.Pack([steps, steps], axis=1), ones([count], dtype, name), [rows, columns]
    )


def to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """Dense booleans, whose last axis says which ids are among the values along the input's."""
    indices, ids, sizes = components(sp_input)
    places = emit.ConcatV2([indices[:, :-1], cast(ids, dtypes.int64)[:, None]], 1)
    sizes = emit.ConcatV2([sizes[:-1], [integers(vocab_size)]], 0)
    return emit.SparseToDense(places, sizes, True, False, validate_indices=False, name=name)
