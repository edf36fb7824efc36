"""Ragged tensors to and from dense tensors, arrays and lists."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import DType
from ...graph.shapes import Shape
from ...graph.util.collector import collector_paused
from ..core.casts import cast
from ..core.tensors import is_tensor
from ..sparse.tensor import SparseTensor
from .partition import RowPartition
from .rows import PartitionedValues, partitions_of, splits_dtype
from .sizes import arange, flattened, require, size_of, splits_of, tensor_of


def from_dense(
    cls: type[PartitionedValues], x: Tensor, lengths: Any, padding: Any, depth: int, dtype: DType
) -> Any:
    if lengths is not None and padding is not None:
        raise ValueError("Give lengths or padding, but not both.")
    if not isinstance(depth, int):
        raise TypeError(f"ragged_rank must be an int, not {depth!r}.")
    if depth < 1:
        raise ValueError(f"ragged_rank must be at least 1, not {depth}.")
    x.shape.with_rank_at_least(depth + 1)
    if lengths is None and padding is None:
        return cls._deepened(x, depth, dtype)
    if isinstance(lengths, list | tuple) and lengths and _is_vector(lengths[0]):
        if depth not in (1, len(lengths)):
            raise ValueError(f"{len(lengths)} lists of lengths cannot give ragged_rank {depth}.")
        return _cut_nested(cls, x, [tensor_of(each, dtype) for each in lengths])
    outer = cls._deepened(x, depth - 1, dtype)
    rows = outer.flat_values if depth > 1 else x
    if lengths is None:
        lengths = _unpadded_lengths(rows, convert_to_tensor(padding, x.dtype), dtype)
    lengths = convert_to_tensor(lengths, dtype_hint=dtype)
    if not lengths.dtype.is_integer:
        raise TypeError(f"lengths must be integers, not {lengths.dtype.name}.")
    lengths.shape.assert_is_compatible_with(rows.shape[:1].with_rank(1))
    lengths = emit.Maximum(emit.Minimum(cast(lengths, dtype), size_of(rows, 1, dtype)), 0)
    return cls._nested(_cut_nested(cls, rows, [lengths]), *partitions_of(outer))


def _is_vector(value: Any) -> bool:
    return value.shape.rank != 0 if is_tensor(value) else np.ndim(value) > 0


def _unpadded_lengths(rows: Tensor, padding: Tensor, dtype: DType) -> Tensor:
    padding.shape.assert_is_compatible_with(rows.shape[2:])
    is_kept = emit.Any(emit.NotEqual(rows, padding), emit.Range(2, emit.Rank(rows), 1))
    return emit.Max(cast(is_kept, dtype) * (arange(size_of(rows, 1, dtype), dtype) + 1), 1)


def _cut_nested(cls: type[PartitionedValues], x: Tensor, nested_lengths: list[Tensor]) -> Any:
    """The start of each row, along one axis after another."""
    x.shape.with_rank_at_least(len(nested_lengths) + 1)
    dtype = nested_lengths[0].dtype
    for lengths in nested_lengths:
        nrows, width = size_of(x, 0, dtype), size_of(x, 1, dtype)
        fits = (lengths >= 0) & (lengths <= width) & (size_of(lengths, 0, dtype) == nrows)
        require(fits, "The lengths", lengths, "do not fit", nrows, "rows of length", width)
        starts = arange(nrows, dtype) * width
        picks = emit.several.RaggedRange(starts, starts + lengths, 1)[1]
        x = emit.GatherV2(flattened(x, 2, dtype), picks, 0)
    return cls._nested(x, *(RowPartition(splits_of(lengths)) for lengths in nested_lengths))


def from_sparse(cls: type[PartitionedValues], x: SparseTensor, dtype: DType) -> Any:
    if 2 not in (x.shape.rank, x.indices.shape[1]):
        raise ValueError(f"Only a sparse matrix can become ragged, not one of shape {x.shape}.")
    rows, columns = emit.several.Unpack(cast(x.indices, dtype), num=2, axis=1)
    partition = RowPartition.from_value_rowids(rows, cast(x.dense_shape[0], dtype))
    claim = "The sparse tensor has gaps in its rows, or is out of order. Its indices are"
    require(columns == partition.offsets_in_rows(), claim, x.indices)
    return cls._nested(x.values, partition)


def to_dense(x: PartitionedValues, default: Any, shape: Any, name: str | None) -> Tensor:
    dtype, values = splits_dtype(x), x.flat_values
    if default is None:
        default = b"" if x.dtype is dtypes.string else np.zeros((), x.dtype.numpy)
    if not is_tensor(shape) and not (
        isinstance(shape, list | tuple) and any(map(is_tensor, shape))
    ):
        shape = Shape(shape) or Shape.unknown(x.shape.rank)
        shape = shape.with_rank(x.shape.rank) if x.shape else shape
        if not shape:
            return _padded(x, values, default, tensor_of(-1, dtype), name)
        # A uniform axis keeps its size even if it has no rows.
        shape = [b if a is None else a for a, b in zip(shape, x.shape or shape, strict=True)]
    if not is_tensor(shape):
        shape = [tensor_of(-1 if size is None else size, dtype) for size in shape]
    return _padded(x, values, default, tensor_of(shape, dtype), name)


def _padded(
    x: PartitionedValues, values: Tensor, default: Any, sizes: Tensor, name: str | None
) -> Tensor:
    return emit.RaggedTensorToTensor(
        sizes,
        values,
        convert_to_tensor(default, x.dtype),
        x.nested_row_splits,
        row_partition_types=["ROW_SPLITS"] * x.ragged_rank,
        name=name,
    )


def _bounds(x: PartitionedValues) -> Any:
    return itertools.pairwise(x.row_splits.numpy().tolist())


def to_list(x: Any) -> list[Any]:
    if not isinstance(x, PartitionedValues):
        return np.asarray(x).tolist()  # type: ignore[no-any-return]
    with collector_paused():
        values = to_list(x.values)
        return [values[start:limit] for start, limit in _bounds(x)]


def to_array(x: PartitionedValues) -> Any:
    """An array of rows, which are objects unless they are equally long."""
    values = x.values.numpy()
    rows = [values[start:limit] for start, limit in _bounds(x)]
    if len(lengths := set(map(len, rows))) > 1:
        return np.fromiter(rows, object, len(rows))
    return values.reshape(len(rows), max(lengths, default=0), *values.shape[1:])


def to_text(element: Any) -> str:
    """What `to_array` gives, as nested lists that NumPy wraps and abbreviates."""
    if not isinstance(element, np.ndarray):
        return str(element)
    if not element.size:
        return str(element.tolist())
    return np.array2string(element, separator=", ", formatter={"all": to_text})
