"""Sizes, which are Python integers where they are known, and checks on them."""

from __future__ import annotations

import math
import operator
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph.dtypes import DType
from ...graph.shapes import Dim, Shape, normalize_axis
from ..core.casts import cast
from ..core.tensors import get_static_value

# An int, or a scalar tensor that has the dtype of the row splits.
Size = Any


def static(size: Size) -> Dim:
    known = get_static_value(size)
    return None if known is None else int(known)


def tensor_of(size: Size, dtype: DType) -> Tensor:
    return cast(convert_to_tensor(size, dtype_hint=dtype), dtype)


def size_of(dense: Tensor, axis: int, dtype: DType) -> Size:
    size = dense.shape[axis]
    return emit.Shape(dense, out_type=dtype)[axis] if size is None else size


def arange(size: Size, dtype: DType) -> Tensor:
    return emit.Range(0, tensor_of(size, dtype), 1)


def splits_of(lengths: Tensor) -> Tensor:
    return emit.Cumsum(emit.ConcatV2([[0], lengths], 0), 0)


def regrouped(dense: Tensor, count: int, sizes: list[Size], dtype: DType) -> Tensor:
    """The tensor with these sizes in place of its first `count` axes."""
    inner = emit.Shape(dense, out_type=dtype)[count:]
    return emit.Reshape(dense, emit.ConcatV2([convert_to_tensor(sizes, dtype), inner], 0))


def flattened(dense: Tensor, count: int, dtype: DType) -> Tensor:
    """The tensor with its first `count` axes as one. A size of -1 would fail if it is empty."""
    total = math.prod(size_of(dense, axis, dtype) for axis in range(count))
    return dense if count == 1 else regrouped(dense, count, [total], dtype)


def known_rank(shape: Shape, what: str) -> int:
    if shape.rank is None:
        raise ValueError(f"With ragged tensors, the rank of {what} must be known while tracing.")
    return shape.rank


def positive_axis(axis: Any, rank: int | None) -> int:
    if (known := get_static_value(axis)) is None:
        raise ValueError("The axis of a ragged tensor must be known while tracing.")
    if rank is not None:
        return normalize_axis(operator.index(known), rank)
    if known < 0:
        raise ValueError(f"The axis may be {known} only if the ragged tensor's rank is known.")
    return operator.index(known)


def require(holds: Any, *message: Any) -> None:
    """Raise InvalidArgumentError, now or when the graph runs, unless every element holds."""
    holds = emit.All(emit.Reshape(holds, [-1]), 0)
    if not get_static_value(holds):
        emit.several.Assert(holds, message, summarize=10)
