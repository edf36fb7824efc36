"""Going down the leading axes that several tensors, dense or ragged, must share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph.dtypes import DType
from .partition import RowPartition
from .rows import as_tensor_or_ragged, count_rows, splits_dtype
from .sizes import known_rank, require
from .tensor import RaggedTensor


def require_same_nrows(values: Sequence[Any]) -> None:
    first, *others = map(count_rows, values)
    for other in others:
        require(first == other, "The numbers of rows must agree, but are", first, "and", other)


def shared_axes(
    depth: int, values: Sequence[Any], dtype: DType | None = None
) -> tuple[list[RowPartition], list[Any]]:
    """The first `depth` partitions, which must be the same in all, and what each has in them."""
    dtype = dtype or splits_dtype(*values)
    values = [RaggedTensor._deepened(as_tensor_or_ragged(x), depth, dtype) for x in values]
    if not depth:
        require_same_nrows(values)
    partitions = []
    for _ in range(depth):
        first, *others = (x._row_partition for x in values)
        for other in others:
            first._require_same(other)
        partitions.append(first)
        values = [x.values for x in values]
    return partitions, values


def labelled_rows(data: Any, labels: Any) -> tuple[Any, Any]:
    """`data` with the axes that `labels` has as one, and the labels as a dense vector."""
    data, labels = as_tensor_or_ragged(data), as_tensor_or_ragged(labels)
    if not (rank := known_rank(labels.shape, "the ids")):
        return data[None], labels[None]
    _, (rows, vector) = shared_axes(rank - 1, [data, labels])
    return rows, vector
