"""Matrices as products of simpler ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.shapes import Dim
from ..core.base import (
    SCALAR,
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Shape,
    register_op,
    zeros_if_none,
)
from ..core.batching import Batch
from ..core.elementwise import conjugate, widen
from .diagonals import diagonal_of, from_diagonal
from .matmul import adjoint
from .solvers import LAPACK_DTYPES, CallsLapack, square, with_unused_outputs

_INPUT = {"input": "T"}


def _adjoint(emit: Builder, matrices: GradValue) -> GradValue:
    return conjugate(emit, emit.Einsum([matrices], equation="...ij->...ji"))


def _plus_adjoint(emit: Builder, matrices: GradValue) -> GradValue:
    return matrices + _adjoint(emit, matrices)


def _lower_half(emit: Builder, matrices: GradValue) -> GradValue:
    """The lower triangle, with half of the diagonal."""
    lower = emit.MatrixBandPart(matrices, -1, 0)
    return emit.MatrixSetDiagV3(lower, diagonal_of(emit, matrices) * 0.5, 0)


def _reciprocal(x: GradValue) -> GradValue:
    """1 / x, but zero at zero, where repeated eigenvalues would make a gradient infinite."""
    return x / (x * x + 1e-20)


def _inverse_gaps(emit: Builder, values: GradValue) -> GradValue:
    """1 / (values[j] - values[i]) at [i, j], with a zero diagonal."""
    gaps = _reciprocal(values[..., None, :] - values[..., None])
    return emit.MatrixSetDiagV3(gaps, emit.ZerosLike(values), 0)


def _sizes(matrices: Shape) -> tuple[Shape, Dim, Dim, Dim]:
    """The batch shape, the rows, the columns, and the lesser of those two."""
    rows, cols = matrices.with_rank_at_least(2)[-2], matrices[-1]
    return matrices[:-2], rows, cols, None if rows is None or cols is None else min(rows, cols)


@register_op(inputs=_INPUT, outputs={"output": "T"}, T=LAPACK_DTYPES)
class Cholesky(CallsLapack):
    """The lower triangular l for which l @ adjoint(l) is the input, or NaNs if there is none.

    Only the input's lower triangle is read.
    """

    def shape(self, matrix: Shape) -> Shape:
        return square(matrix)

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        try:
            return np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            if matrix.ndim == 2:
                return np.tril(np.full_like(matrix, np.nan))
            return np.stack([self.kernel(xp, member) for member in matrix])

    def lower(self, xp: Namespace, matrix: Array) -> Array:
        return xp.lax.linalg.cholesky(matrix, symmetrize_input=False)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (factor,) = node.outputs
        inner = _lower_half(emit, emit.BatchMatMulV2(factor, upstream, adj_x=True))
        from_left = emit.MatrixTriangularSolve(factor, inner, adjoint=True)
        from_both = emit.MatrixTriangularSolve(factor, _adjoint(emit, from_left), adjoint=True)
        return [_plus_adjoint(emit, from_both) * 0.5]


@register_op(inputs=_INPUT, outputs={"q": "T", "r": "T"}, T=(dtypes.float16, *LAPACK_DTYPES))
class Qr(CallsLapack):
    """Orthonormal columns q and an upper triangular r, whose product is the input."""

    full_matrices: bool = False

    def shape(self, matrix: Shape) -> list[Shape]:
        batch, rows, cols, least = _sizes(matrix)
        inner = rows if self.full_matrices else least
        return [batch.concatenate([rows, inner]), batch.concatenate([inner, cols])]

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        return xp.linalg.qr(widen(matrix), mode="complete" if self.full_matrices else "reduced")

    def gradient(self, emit: Builder, node: Applied, of_q: GradValue, of_r: GradValue) -> Gradients:
        (matrix,), (q, r) = node.inputs, node.outputs
        of_q, of_r = zeros_if_none(emit, of_q, q), zeros_if_none(emit, of_r, r)
        _, rows, cols, least = _sizes(matrix.shape)
        if self.full_matrices and (least is None or least != rows):
            raise NotImplementedError(
                "Qr with full_matrices has a gradient only for matrices known not to be tall."
            )
        if least is not None and least == cols:
            return [_for_tall_qr(emit, q, r, of_q, of_r)]
        # The leading square settles q. The rest of r is adjoint(q) times the rest of the matrix.
        edge = emit.Shape(q)[-1] if least is None else least
        of_rest = of_r[..., edge:]
        of_q += emit.BatchMatMulV2(matrix[..., edge:], of_rest, adj_y=True)
        leading = _for_tall_qr(emit, q, r[..., :edge], of_q, of_r[..., :edge])
        return [emit.ConcatV2([leading, q @ of_rest], -1)]


def _for_tall_qr(
    emit: Builder, q: GradValue, r: GradValue, of_q: GradValue, of_r: GradValue
) -> GradValue:
    product = emit.BatchMatMulV2
    mixed = product(r, of_r, adj_y=True) - product(of_q, q, adj_x=True)
    times_r = of_q + q @ _plus_adjoint(emit, _lower_half(emit, mixed))
    return _adjoint(emit, emit.MatrixTriangularSolve(r, _adjoint(emit, times_r), lower=False))


@register_op(inputs=_INPUT, outputs={"e": "T", "v": "T"}, T=LAPACK_DTYPES)
class SelfAdjointEigV2(CallsLapack):
    """Eigenvalues in rising order, and eigenvectors as columns, from the lower triangle."""

    compute_v: bool = True

    checked = ("input",)

    def shape(self, matrix: Shape) -> list[Shape]:
        matrix = square(matrix)
        return [matrix[:-1], matrix if self.compute_v else SCALAR]

    def check(self, xp: Namespace, matrix: Array) -> None:
        is_finite = xp.isfinite(xp.tril(matrix)).all()
        xp.require(is_finite, lambda: "the eigendecomposition failed: the input is not finite")

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        return np.linalg.eigh(matrix) if self.compute_v else (np.linalg.eigvalsh(matrix), 0)

    def lower(self, xp: Namespace, matrix: Array) -> Array:
        values, vectors = xp.linalg.eigh(matrix, symmetrize_input=False)
        return values, vectors if self.compute_v else 0

    def gradient(self, emit: Builder, node: Applied, of_e: GradValue, of_v: GradValue) -> Gradients:
        e, v = node.outputs if self.compute_v else emit.SelfAdjointEigV2(node.inputs[0])
        inner = from_diagonal(emit, zeros_if_none(emit, of_e, e))
        if self.compute_v and of_v is not None:
            inner += _inverse_gaps(emit, e) * emit.BatchMatMulV2(v, of_v, adj_x=True)
        dense = emit.BatchMatMulV2(v @ inner, v, adj_y=True)
        return [_lower_half(emit, _plus_adjoint(emit, dense))]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return with_unused_outputs(node.again(*node.inputs), self.compute_v)


@register_op(inputs=_INPUT, outputs={"s": "T", "u": "T", "v": "T"}, T=LAPACK_DTYPES)
class Svd(CallsLapack):
    """Singular values in falling order, and the u and v in u @ diag(s) @ adjoint(v)."""

    compute_uv: bool = True
    full_matrices: bool = False

    def shape(self, matrix: Shape) -> list[Shape]:
        batch, rows, cols, least = _sizes(matrix)
        bases = [batch.concatenate([n, n if self.full_matrices else least]) for n in (rows, cols)]
        return [batch.concatenate([least]), *(bases if self.compute_uv else [SCALAR] * 2)]

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        # LAPACK may never converge on a matrix that is not finite, so it is given zeros instead.
        is_finite = xp.isfinite(matrix).all((-2, -1), keepdims=True)
        matrix = xp.where(is_finite, matrix, 0)
        poison = xp.where(is_finite, 0, xp.nan).astype(matrix.dtype)
        if not self.compute_uv:
            return xp.linalg.svd(matrix, compute_uv=False) + poison[..., 0], 0, 0
        u, s, v_adjoint = xp.linalg.svd(matrix, full_matrices=self.full_matrices)
        return s + poison[..., 0], u + poison, adjoint(v_adjoint) + poison

    def gradient(
        self, emit: Builder, node: Applied, of_s: GradValue, of_u: GradValue, of_v: GradValue
    ) -> Gradients:
        (matrix,), product = node.inputs, emit.BatchMatMulV2
        if not self.compute_uv or (of_u is None and of_v is None):
            is_at_hand = self.compute_uv and not self.full_matrices
            s, u, v = node.outputs if is_at_hand else emit.Svd(matrix)
            return [product(u * zeros_if_none(emit, of_s, s)[..., None, :], v, adj_y=True)]
        _, rows, cols, least = _sizes(matrix.shape)
        if self.full_matrices and (rows is None or cols is None or abs(rows - cols) > 1):
            raise NotImplementedError(
                "Svd with full_matrices has a gradient only if the matrix's sizes are known and "
                "differ by at most one: otherwise the further singular vectors are arbitrary."
            )
        s, u, v = node.outputs
        u, u_within, u_beyond = _split_turn(emit, u, zeros_if_none(emit, of_u, u), least)
        v, v_within, v_beyond = _split_turn(emit, v, zeros_if_none(emit, of_v, v), least)
        gaps, inverse = _inverse_gaps(emit, s * s), _reciprocal(s)
        on_diagonal = zeros_if_none(emit, of_s, s)
        if s.dtype.is_complex:  # Turning the phase of a singular vector changes the matrix too.
            phases = diagonal_of(emit, v_within)
            on_diagonal += (emit.Conj(phases) - phases) * inverse * 0.5
        inner = (
            from_diagonal(emit, on_diagonal)
            + _plus_adjoint(emit, gaps * u_within) * s[..., None, :]
            + _plus_adjoint(emit, gaps * v_within) * s[..., None]
        )
        left = u @ inner if u_beyond is None else u @ inner + u_beyond * inverse[..., None, :]
        total = product(left, v, adj_y=True)
        if v_beyond is not None:
            total += product(u * inverse[..., None, :], v_beyond, adj_y=True)
        return [total]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return with_unused_outputs(node.again(*node.inputs), self.compute_uv)


def _split_turn(
    emit: Builder, basis: GradValue, upstream: GradValue, count: Dim
) -> tuple[GradValue, GradValue, GradValue | None]:
    """The first `count` singular vectors, and their gradient within their span and beyond it."""
    product = emit.BatchMatMulV2
    if count is not None and basis.shape[-2] == count:
        return basis, product(basis, upstream, adj_x=True), None
    if count is None or basis.shape[-1] == count:
        within = product(basis, upstream, adj_x=True)
        return basis, within, upstream - basis @ within
    used, within, beyond = _split_turn(emit, basis[..., :count], upstream[..., :count], count)
    return (
        used,
        within,
        beyond - basis[..., count:] @ product(upstream[..., count:], used, adj_x=True),
    )
