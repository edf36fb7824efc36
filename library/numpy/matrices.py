"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...ops.core.operands import size_along
from ..linalg import matrices
from .axes import as_count, known_rank, sizes_of
from .elementwise import power
from .promotion import asarray, dtype_of
from .reductions import sum
from .shaping import moveaxis, ravel


def _offsets(rows: Any, columns: Any, k: Any) -> Tensor:
    """How far above the diagonal `k` each element of a matrix lies."""
    sizes = rows, rows if columns is None else columns
    row, column = (emit.Range(0, as_count(size), 1) for size in sizes)
    return emit.Sub(column, (row + as_count(k))[:, None])


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Tensor:
    """A matrix with ones on the diagonal `k`."""
    return asarray(emit.Equal(_offsets(N, M, k), 0), dtype_of(dtype))


def identity(n: Any, dtype: Any = float) -> Tensor:
    """The identity matrix."""
    return eye(n, dtype=dtype)


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    """A matrix with ones on and below the diagonal `k`."""
    return asarray(_offsets(N, M, k) <= 0, dtype_of(dtype))


def _triangle(m: Any, k: Any, compare: Any) -> Tensor:
    x = asarray(m)
    x.shape.with_rank_at_least(2)
    offsets = _offsets(size_along(emit, x, -2), size_along(emit, x, -1), k)
    return emit.SelectV2(compare(offsets, 0), x, asarray(0, x.dtype))


def tril(m: Any, k: Any = 0) -> Tensor:
    """The matrices with zeros above the diagonal `k`."""
    return _triangle(m, k, emit.LessEqual)


def triu(m: Any, k: Any = 0) -> Tensor:
    """The matrices with zeros below the diagonal `k`."""
    return _triangle(m, k, emit.GreaterEqual)


def diagonal(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The diagonals in the plane of two axes, as a new last axis."""
    x, offset = moveaxis(a, (axis1, axis2), (-2, -1)), as_count(offset)
    # Slicing leaves an empty diagonal where the offset lies outside.
    return matrices.diag_part(x[..., (abs(offset) - offset) // 2 :, (abs(offset) + offset) // 2 :])


def diag(v: Any, k: Any = 0) -> Tensor:
    """A matrix with this vector as its diagonal `k`, or that diagonal of a matrix."""
    x = asarray(v)
    if known_rank(x) not in (1, 2):
        raise ValueError(f"diag needs a vector or a matrix, not shape {x.shape}.")
    return diagonal(x, k) if known_rank(x) == 2 else matrices.diag(x, k=as_count(k))


def diagflat(v: Any, k: Any = 0) -> Tensor:
    """A matrix with these elements as its diagonal `k`."""
    return diag(ravel(v), k)


def diag_indices(n: Any, ndim: int = 2) -> tuple[Tensor, ...]:
    """The index that selects the main diagonal."""
    if ndim < 0 or (isinstance(n := as_count(n), int) and n < 0):
        raise ValueError(f"There is no array with {ndim} axes of size {n}.")
    return (emit.Range(0, n, 1),) * ndim


def trace(a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
    """The sum of each diagonal."""
    x = diagonal(asarray(a, dtype), offset, axis1, axis2)
    is_plain_trace = known_rank(x) == 1 and offset == 0 and not x.dtype.is_bool
    return sum(x, -1, x.dtype if is_plain_trace else dtype)


def vander(x: Any, N: Any = None, increasing: bool = False) -> Tensor:
    """The first `N` powers of a vector, as columns."""
    x = emit.EnsureShape(asarray(x), shape=[None])
    exponents = emit.Range(0, sizes_of(x)[0] if N is None else as_count(N), 1)
    return power(x[:, None], asarray(exponents if increasing else exponents[::-1], x.dtype))
