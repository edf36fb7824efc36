"""Making matrices, and taking them apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...graph.dtypes import as_dtype
from ...graph.errors import InvalidArgumentError
from ...ops.core.operands import all_axes, size_along
from ..core.casts import cast
from ..core.tensors import get_static_value, is_tensor


def move_axes_last(x: Tensor, axes: Sequence[Any]) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """`x` with these axes at the end, in this order, and the function that moves them back."""
    rank, known = x.shape.rank, [get_static_value(axis) for axis in axes]
    if known == list(range(-len(axes), 0)):
        return x, lambda y: y
    if rank is None or None in known:
        last = emit.Cast(list(axes), DstT=dtypes.int32)
        last = emit.SelectV2(last < 0, last + emit.Rank(x), last)
        order = emit.ConcatV2([other_axes(x, last), last], 0)
        return emit.Transpose(x, order), lambda y: emit.Transpose(y, emit.InvertPermutation(order))
    if not all(-rank <= axis < rank for axis in known):
        raise InvalidArgumentError(f"The axes {known} are out of range for rank {rank}.")
    known = [int(axis) % rank for axis in known]
    moved = [axis for axis in range(rank) if axis not in known] + known
    if moved == list(range(rank)):
        return x, lambda y: y
    return emit.Transpose(x, moved), lambda y: emit.Transpose(y, np.argsort(moved))


def other_axes(x: Tensor, axes: Tensor) -> Tensor:
    """The axes of `x` that are not in this vector, for when they are not known while tracing."""
    is_other = emit.All(all_axes(emit, x)[:, None] != axes, 1)
    return emit.Cast(emit.Where(is_other)[:, 0], DstT=dtypes.int32)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a stack of them."""
    rows = _as_size(num_rows)
    cols = rows if num_columns is None else _as_size(num_columns)
    batch = emit.Cast([] if batch_shape is None else batch_shape, DstT=dtypes.int32)
    one, zero = (np.array(value, as_dtype(dtype).numpy) for value in (1, 0))
    ones = emit.Fill(emit.ConcatV2([batch, [emit.Minimum(rows, cols)]], 0), one)
    # Converters take MatrixDiagV3 only where it is not told the numbers of rows and columns.
    if num_columns is None:
        return emit.MatrixDiagV3(ones, 0, -1, -1, zero, name=name)
    return set_diag(emit.Fill(emit.ConcatV2([batch, [rows, cols]], 0), zero), ones, name)


def _as_size(size: Any) -> Tensor:
    tensor = convert_to_tensor(size)
    if not tensor.dtype.is_integer:
        raise TypeError(f"The numbers of rows and columns must be integers, but got {size!r}.")
    return cast(tensor, dtypes.int32)


def _padding(value: Any, like: Tensor) -> Any:
    return bool(value) if like.dtype.is_bool and not is_tensor(value) else value


def diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with this diagonal `k`, or for a pair `k` this band, highest diagonal first."""
    diagonal = convert_to_tensor(diagonal)
    padding = _padding(padding_value, diagonal)
    return emit.MatrixDiagV3(diagonal, k, num_rows, num_cols, padding, align=align, name=name)


@dispatchable
def diag_part(
    input: Any,
    name: str | None = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """The diagonal `k` of each matrix, or for a pair `k` that band, highest diagonal first."""
    input = convert_to_tensor(input)
    return emit.MatrixDiagPartV3(input, k, _padding(padding_value, input), align=align, name=name)


def set_diag(
    input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """The matrices, with what `diag_part` would give replaced by `diagonal`."""
    return emit.MatrixSetDiagV3(input, diagonal, k, align=align, name=name)


def tensor_diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, in which [*i, *i] is diagonal[*i] and all else is zero."""
    return emit.Diag(diagonal, name=name)


def tensor_diag_part(input: Any, name: str | None = None) -> Tensor:
    """The elements [*i, *i] of a tensor of even rank."""
    return emit.DiagPart(input, name=name)


def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Keep so many diagonals below and above the main one, or all for a negative number."""
    return emit.MatrixBandPart(input, num_lower, num_upper, name=name)


@dispatchable
def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    return emit.Sum(diag_part(x), -1, name=name)


def matrix_transpose(
    a: Any, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    """Swap the last two axes."""
    a = convert_to_tensor(a)
    if a.shape.rank in (0, 1):
        raise ValueError(f"`a` must be a matrix or a stack of them, but has shape {a.shape}.")
    flipped, _ = move_axes_last(a, [-1, -2])
    return emit.Conj(flipped, name=name) if conjugate and a.dtype.is_complex else flipped


@dispatchable
def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose of each matrix."""
    return matrix_transpose(matrix, name, conjugate=True)


def as_rows(x: Tensor) -> Tensor:
    """A matrix with a row for each vector along the last axis."""
    if x.shape.with_rank_at_least(1).rank == 2:
        return x
    return emit.Reshape(x, [emit.Prod(emit.Shape(x)[:-1], [0]), size_along(emit, x, -1)])
