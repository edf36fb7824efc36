"""LU decompositions and tridiagonal systems. All work on stacks of matrices too."""

from __future__ import annotations

import functools
from typing import Any

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ..core.asserts import assert_equal
from .matrices import diag_part, eye, matrix_transpose, set_diag
from .solvers import triangular_solve

_FORMATS = ("compact", "sequence", "matrix")


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """Both triangles in one matrix `lu`, and the order `p` of the rows that their product gives."""
    return emit.several.Lu(input, output_idx_type=output_idx_type, name=name)


def _factors(lower_upper: Any, perm: Any, validate_args: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The lower triangle, the upper one, and the matrix that puts rows in the order `perm`."""
    both, perm = convert_to_tensor(lower_upper), convert_to_tensor(perm)
    perm.shape.assert_is_compatible_with(both.shape.with_rank_at_least(2)[:-1])
    if validate_args:
        assert_equal(emit.Shape(perm), emit.Shape(both)[:-1], "`perm` must match `lower_upper`")
    lower = set_diag(emit.MatrixBandPart(both, -1, 0), emit.OnesLike(diag_part(both)))
    order = emit.GatherV2(eye(emit.Shape(both)[-1], dtype=both.dtype), perm, 0)
    return lower, emit.MatrixBandPart(both, 0, -1), order


def lu_reconstruct(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The matrix that `lu` was given."""
    lower, upper, order = _factors(lower_upper, perm, validate_args)
    return emit.BatchMatMulV2(order, lower @ upper, adj_x=True, name=name)


def lu_solve(
    lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """`solve`, given the results of `lu`. The leading axes broadcast."""
    lower, upper, order = _factors(lower_upper, perm, validate_args)
    return triangular_solve(upper, triangular_solve(lower, order @ rhs), lower=False, name=name)


def lu_matrix_inverse(
    lower_upper: Any, perm: Any, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """`inv`, given the results of `lu`."""
    lower, upper, order = _factors(lower_upper, perm, validate_args)
    return triangular_solve(upper, triangular_solve(lower, order), lower=False, name=name)


def require_format(diagonals_format: str) -> None:
    if diagonals_format not in _FORMATS:
        raise ValueError(f"`diagonals_format` must be one of {_FORMATS}, not {diagonals_format!r}.")


def compact_bands(diagonals: Any, diagonals_format: str) -> Tensor:
    """The upper, main and lower diagonals, as the rows of a matrix."""
    require_format(diagonals_format)
    if diagonals_format == "compact":
        return convert_to_tensor(diagonals)
    if diagonals_format == "matrix":
        return diag_part(diagonals, k=(-1, 1), align="LEFT_RIGHT")
    upper, main, lower = map(convert_to_tensor, diagonals)
    # The outer two may come without the element that is not read.
    size, zero = emit.Shape(main)[-1], emit.ZerosLike(main[..., :1])
    upper = emit.ConcatV2([upper, zero[..., : size - emit.Shape(upper)[-1]]], -1)
    lower = emit.ConcatV2([zero[..., : size - emit.Shape(lower)[-1]], lower], -1)
    return emit.Pack([upper, main, lower], axis=-2)


def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
    perturb_singular: bool = False,
) -> Tensor:
    """Solves a tridiagonal system for a matrix or a vector `rhs`. A singular one gives NaNs."""
    bands = compact_bands(diagonals, diagonals_format)
    rhs = convert_to_tensor(rhs, bands.dtype)
    rhs = emit.Conj(rhs) if conjugate_rhs and rhs.dtype.is_complex else rhs
    solve = functools.partial(
        emit.TridiagonalSolve,
        bands,
        partial_pivoting=partial_pivoting,
        perturb_singular=perturb_singular,
        name=name,
    )
    if bands.shape.rank and rhs.shape.rank == bands.shape.rank - 1:
        return solve(rhs[..., None])[..., 0]
    return solve(matrix_transpose(rhs) if transpose_rhs else rhs)


def tridiagonal_matmul(
    diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    """The product of a tridiagonal matrix and `rhs`."""
    bands = compact_bands(diagonals, diagonals_format)
    rhs = convert_to_tensor(rhs, bands.dtype)
    upper, main, lower = emit.several.Unpack(bands[..., None], num=3, axis=-3)
    zeros = emit.ZerosLike(rhs[..., :1, :])
    from_next = emit.ConcatV2([upper[..., :-1, :] * rhs[..., 1:, :], zeros], -2)
    from_previous = emit.ConcatV2([zeros, lower[..., 1:, :] * rhs[..., :-1, :]], -2)
    return emit.AddN([from_next, main * rhs, from_previous], name=name)
