"""Linear systems, determinants and decompositions. All work on stacks of matrices too."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.core.context import convert_to_tensor
from ...executor.core.dispatch import dispatchable
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...graph import dtypes
from ...tracing.autograph.cond_while import cond
from ..core.asserts import assert_less, assert_less_equal
from ..core.casts import cast, conj, real
from ..core.tensors import get_static_value
from .matmul import matmul
from .matrices import diag, eye


@dispatchable
def solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The x for which matrix @ x = rhs. A singular matrix raises InvalidArgumentError."""
    return emit.MatrixSolve(matrix, rhs, adjoint=adjoint, name=name)


def triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`solve`, reading only one triangle of the matrix. The leading axes broadcast."""
    return emit.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=adjoint, name=name)


def banded_triangular_solve(
    bands: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`triangular_solve`, given the band that `diag_part` takes with align="LEFT_RIGHT"."""
    return emit.BandedTriangularSolve(bands, rhs, lower=lower, adjoint=adjoint, name=name)


@dispatchable
def inv(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse. A singular matrix raises InvalidArgumentError."""
    return emit.MatrixInverse(input, adjoint=adjoint, name=name)


@dispatchable
def det(input: Any, name: str | None = None) -> Tensor:
    """The determinant."""
    return emit.MatrixDeterminant(input, name=name)


def slogdet(input: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The determinant, as `sign` and `log_abs_determinant`."""
    parts: tuple[Tensor, Tensor] = emit.several.LogMatrixDeterminant(input, name=name)
    return parts


@dispatchable
def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant's magnitude."""
    return slogdet(matrix, name)[1]


@dispatchable
def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular l for which l @ adjoint(l) is the input, or NaNs if there is none."""
    return emit.Cholesky(input, name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """`solve`, given the matrix's Cholesky factor."""
    return triangular_solve(chol, triangular_solve(chol, rhs), adjoint=True, name=name)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Orthonormal columns `q` and an upper triangular `r`, whose product is the input."""
    factors: tuple[Tensor, Tensor] = emit.several.Qr(input, full_matrices=full_matrices, name=name)
    return factors


def svd(
    tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """s, u and v for which the input is u @ diag(s) @ adjoint(v); without `compute_uv`, just s."""
    s, u, v = emit.several.Svd(
        tensor, compute_uv=compute_uv, full_matrices=full_matrices, name=name
    )
    return (real(s), u, v) if compute_uv else real(s)


def eigh(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues of a self-adjoint matrix, and its eigenvectors as columns."""
    values, vectors = emit.several.SelfAdjointEigV2(tensor, name=name)
    return values, vectors


def eigvalsh(tensor: Any, name: str | None = None) -> Tensor:
    """The rising eigenvalues of a self-adjoint matrix."""
    values: Tensor = emit.several.SelfAdjointEigV2(tensor, compute_v=False, name=name).e
    return values


def eigh_tridiagonal(
    alpha: Any,
    beta: Any,
    eigvals_only: bool = True,
    select: str = "a",
    select_range: Any = None,
    tol: Any = None,
    name: str | None = None,
) -> Any:
    """`eigvalsh` or `eigh` of the matrix with the diagonal `alpha`, and `beta` above it.

    `select` keeps all eigenvalues ("a"), or those whose index ("i") or value ("v") lies within
    `select_range`. They are found to full precision, which meets any `tol`.
    """
    if select not in ("a", "i", "v"):
        raise ValueError(f"`select` must be 'a', 'i' or 'v', not {select!r}.")
    if select != "a" and select_range is None:
        raise ValueError(f"select={select!r} needs a `select_range`.")
    alpha, beta = convert_to_tensor(alpha), convert_to_tensor(beta)
    alpha.shape.assert_has_rank(1)
    if beta.shape != [0] and alpha.dtype is not beta.dtype:
        raise ValueError(f"`alpha` is {alpha.dtype.name}, but `beta` is {beta.dtype.name}.")
    lower = diag(cast(real(alpha), alpha.dtype))
    if alpha.shape[0] not in (0, 1):
        lower = emit.AddN([lower, diag(conj(beta), k=-1)])
    values, vectors = emit.several.SelfAdjointEigV2(lower, compute_v=not eigvals_only, name=name)
    values = real(values)
    if select != "a":
        chosen = _selected(values, select, select_range[0], select_range[1])
        values = emit.GatherV2(values, chosen, 0)
        vectors = vectors if eigvals_only else emit.GatherV2(vectors, chosen, 1)
    return values if eigvals_only else (values, vectors)


def _selected(values: Tensor, select: str, low: Any, high: Any) -> Tensor:
    """The positions of the eigenvalues in a range that includes its ends."""
    if select == "i":
        assert_less_equal(low, high, "`select_range` is empty.")
        return emit.Range(low, high + 1, 1)
    assert_less(low, high, "`select_range` is empty.")
    slack = 2 * _rounding_level(values) * emit.Max(abs(values), 0)
    return emit.Where((values >= low - slack) & (values <= high + slack))[:, 0]


def _real_matrices(a: Any) -> Tensor:
    matrices = convert_to_tensor(a)
    if not matrices.dtype.is_floating:
        raise TypeError(f"`a` must be floating-point, not {matrices.dtype.name}.")
    matrices.shape.with_rank_at_least(2)
    return matrices


def _rounding_level(a: Tensor) -> Tensor:
    """The fraction of the largest singular value below which the others are rounding error."""
    dtype = a.dtype.real_dtype
    return emit.Cast(emit.Max(emit.Shape(a)[-2:], 0), DstT=dtype) * float(np.finfo(dtype.numpy).eps)


def _pseudo_inverse(a: Tensor, rcond: Tensor, name: str | None = None) -> Tensor:
    s, u, v = svd(a)
    kept = emit.SelectV2(s > (rcond * emit.Max(s, -1))[..., None], s, np.inf)
    return matmul(v * emit.Cast(1 / kept, DstT=a.dtype)[..., None, :], u, adjoint_b=True, name=name)


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the largest count as zero.

    The argument is always validated.
    """
    a = _real_matrices(a)
    rcond = 10 * _rounding_level(a) if rcond is None else convert_to_tensor(rcond, a.dtype)
    return _pseudo_inverse(a, rcond, name)


def matrix_rank(
    a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None
) -> Tensor:
    """The number of singular values above `tol`. The argument is always validated."""
    a = _real_matrices(a)
    s = svd(a, compute_uv=False)
    if tol is None:
        tol = _rounding_level(a) * emit.Max(s, -1, keep_dims=True)
    return emit.Sum(emit.Cast(s > tol, DstT=dtypes.int32), -1, name=name)


def lstsq(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """The x that minimizes |matrix @ x - rhs|, and of several such the shortest.

    `fast` solves the normal equations, so it needs full rank or a positive `l2_regularizer`.
    """
    matrix = convert_to_tensor(matrix)
    if not fast:
        if get_static_value(l2_regularizer) != 0:
            raise ValueError("`l2_regularizer` works only with fast=True.")
        return matmul(_pseudo_inverse(matrix, _rounding_level(matrix)), rhs, name=name)
    rows, cols = emit.several.Unpack(emit.Shape(matrix)[-2:], num=2)
    ridge = emit.Cast(convert_to_tensor(l2_regularizer, None, matrix.dtype), DstT=matrix.dtype)

    def solve_normal(gram: Tensor, size: Tensor, right: Any) -> Tensor:
        return cholesky_solve(cholesky(gram + ridge * eye(size, dtype=matrix.dtype)), right, name)

    def overdetermined() -> Tensor:
        gram = matmul(matrix, matrix, adjoint_a=True)
        return solve_normal(gram, cols, matmul(matrix, rhs, adjoint_a=True))

    def underdetermined() -> Tensor:
        gram = matmul(matrix, matrix, adjoint_b=True)
        return matmul(matrix, solve_normal(gram, rows, rhs), adjoint_a=True)

    is_tall = rows >= cols
    if (known := get_static_value(is_tall)) is not None:
        return overdetermined() if known else underdetermined()
    solution: Tensor = cond(is_tall, overdetermined, underdetermined)
    return solution
