"""Linear systems, inverses and determinants."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph import dtypes
from ...graph.dtypes import COMPLEXES
from ...graph.errors import InvalidArgumentError, ShapeError
from ...graph.shapes import broadcast, merge_dims
from ..core.base import (
    Applied,
    Array,
    Builder,
    Gradients,
    GradValue,
    Namespace,
    Op,
    Shape,
    register_op,
    unbroadcast,
    zeros_if_none,
)
from ..core.batching import (
    Batch,
    Shared,
    aligned,
    divided,
    joined,
    known_rank,
    leading,
    moved,
    sizes_of,
)
from ..core.elementwise import conjugate, widen
from ..core.operands import rank_of, size_along
from ..math.scans import product_of_others
from .diagonals import from_diagonal
from .matmul import adjoint

LAPACK_DTYPES = (dtypes.float32, dtypes.float64, *COMPLEXES)

_SYSTEM = {"matrix": "T", "rhs": "T"}
_SINGULAR = "Input matrix is not invertible."
# A ratio of smallest to largest singular value, above which an inverse is accurate enough.
_WELL_CONDITIONED = 1e-3


class CallsLapack(Op):
    portable = False
    batch = leading()


def square(matrices: Shape) -> Shape:
    """The shape of a stack of matrices that must be square."""
    matrices.with_rank_at_least(2)
    size = merge_dims(matrices[-2], matrices[-1], "the matrix must be square, but its sizes")
    return matrices[:-2].concatenate([size, size])


def _solution_shape(batch: Shape, matrix: Shape, rhs: Shape) -> Shape:
    rows = square(matrix)[-1], rhs.with_rank_at_least(2)[-2]
    return batch.concatenate([merge_dims(*rows, "the row counts of matrix and rhs"), rhs[-1]])


def _solve(xp: Namespace, matrix: Array, rhs: Array) -> Array:
    """Solves by LU decomposition, and fails if a pivot is zero or NaN."""
    if not rhs.size:
        return rhs
    if xp.compiled:
        linalg = xp.jax.scipy.linalg
        lu, pivots = linalg.lu_factor(matrix)
        xp.require((abs(xp.diagonal(lu, 0, -2, -1)) > 0).all(), lambda: _SINGULAR)
        return linalg.lu_solve((lu, pivots), rhs)
    if not np.isfinite(matrix).all():  # NumPy looks only for pivots that are zero.
        _, upper = importlib.import_module("scipy.linalg").lu(matrix, True, check_finite=False)
        xp.require((abs(upper.diagonal(0, -2, -1)) > 0).all(), lambda: _SINGULAR)
    try:
        return np.linalg.solve(matrix, rhs)
    except np.linalg.LinAlgError:
        raise InvalidArgumentError(_SINGULAR) from None


def _for_matrix(
    emit: Builder, solution: GradValue, for_rhs: GradValue, is_adjoint: bool
) -> GradValue:
    left, right = (solution, for_rhs) if is_adjoint else (for_rhs, solution)
    return -emit.BatchMatMulV2(left, right, adj_y=True)


@register_op(inputs=_SYSTEM, outputs={"output": "T"}, T=LAPACK_DTYPES)
class MatrixSolve(CallsLapack):
    """The x for which matrix @ x = rhs."""

    adjoint: bool = False

    checked = ("matrix",)

    def shape(self, matrix: Shape, rhs: Shape) -> Shape:
        return _solution_shape(matrix[:-2].merge_with(rhs[:-2]), matrix, rhs)

    def kernel(self, xp: Namespace, matrix: Array, rhs: Array) -> Array:
        return _solve(xp, adjoint(matrix) if self.adjoint else matrix, rhs)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        for_rhs = emit.MatrixSolve(node.inputs[0], upstream, adjoint=not self.adjoint)
        return [_for_matrix(emit, node.outputs[0], for_rhs, self.adjoint), for_rhs]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return solve_rows(emit, node)


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=(dtypes.float16, *LAPACK_DTYPES))
class MatrixInverse(CallsLapack):
    """The inverse of each matrix, or of its adjoint."""

    adjoint: bool = False

    checked = ("input",)

    def shape(self, matrix: Shape) -> Shape:
        return square(matrix)

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        matrix = widen(adjoint(matrix) if self.adjoint else matrix)
        identity = xp.eye(matrix.shape[-1], dtype=matrix.dtype)
        return _solve(xp, matrix, xp.broadcast_to(identity, matrix.shape))

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (inverse,) = node.outputs
        for_identity = emit.BatchMatMulV2(inverse, upstream, adj_x=True)
        return [_for_matrix(emit, inverse, for_identity, self.adjoint)]


@register_op(inputs=_SYSTEM, outputs={"output": "T"}, T=LAPACK_DTYPES)
class MatrixTriangularSolve(CallsLapack):
    """Solves with one triangle of each matrix. A zero on the diagonal gives infinities."""

    lower_: bool = True
    adjoint: bool = False

    def shape(self, matrix: Shape, rhs: Shape) -> Shape:
        return _solution_shape(broadcast(matrix[:-2], rhs[:-2]), matrix, rhs)

    def _system(self, xp: Namespace, matrix: Array, rhs: Array) -> tuple[Array, Array, bool]:
        """The operands with one batch shape and the adjoint taken, and whether it is lower."""
        batch = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
        matrix = adjoint(matrix) if self.adjoint else matrix
        matrix, rhs = (xp.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, rhs))
        return matrix, rhs, self.lower_ != self.adjoint

    def kernel(self, xp: Namespace, matrix: Array, rhs: Array) -> Array:
        matrix, rhs, is_lower = self._system(xp, matrix, rhs)
        solution = np.empty(rhs.shape, rhs.dtype)
        if solution.size:
            # Unlike scipy's solve_triangular, the BLAS routine accepts a singular matrix.
            trsm = importlib.import_module("scipy.linalg").get_blas_funcs("trsm", (rhs,))
            for index in np.ndindex(rhs.shape[:-2]):
                solution[index] = trsm(1, matrix[index], rhs[index], lower=is_lower)
        return solution

    def lower(self, xp: Namespace, matrix: Array, rhs: Array) -> Array:
        matrix, rhs, is_lower = self._system(xp, matrix, rhs)
        return xp.lax.linalg.triangular_solve(matrix, rhs, left_side=True, lower=is_lower)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        matrix, rhs = node.inputs
        for_rhs = emit.MatrixTriangularSolve(
            matrix, upstream, lower=self.lower_, adjoint=not self.adjoint
        )
        dense = _for_matrix(emit, node.outputs[0], for_rhs, self.adjoint)
        for_matrix = emit.MatrixBandPart(dense, *((-1, 0) if self.lower_ else (0, -1)))
        return [unbroadcast(emit, for_matrix, matrix), unbroadcast(emit, for_rhs, rhs)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return solve_rows(emit, node, broadcasts=True)


@register_op(inputs=_SYSTEM, outputs={"output": "T"}, T=(dtypes.float16, *LAPACK_DTYPES))
class BandedTriangularSolve(Op):
    """Solves with a triangular band. Column i of `matrix` holds row i of the band, reversed."""

    lower_: bool = True
    adjoint: bool = False

    host_only = "it is computed by SciPy"

    def shape(self, bands: Shape, rhs: Shape) -> Shape:
        size = bands.with_rank_at_least(2)[-1]
        if bands[-2] == 0:
            raise ShapeError("the band must have at least one diagonal")
        return _solution_shape(broadcast(bands[:-2], rhs[:-2]), Shape([size, size]), rhs)

    def kernel(self, xp: Namespace, bands: Array, rhs: Array) -> Array:
        batch = np.broadcast_shapes(bands.shape[:-2], rhs.shape[:-2])
        bands, rhs = (np.broadcast_to(widen(x), batch + x.shape[-2:]) for x in (bands, rhs))
        tbtrs = importlib.import_module("scipy.linalg").get_lapack_funcs("tbtrs", (rhs,))
        # Upside down, the band is how LAPACK stores the transpose.
        bands = np.flip(bands.conj() if self.adjoint else bands, -2)
        options = {"uplo": "U" if self.lower_ else "L", "trans": "N" if self.adjoint else "T"}
        solution = np.empty(rhs.shape, rhs.dtype)
        for index in np.ndindex(batch) if rhs.size else ():
            solution[index], zero_pivot = tbtrs(bands[index], rhs[index], **options)
            xp.require(not zero_pivot, lambda: _SINGULAR)
        return solution

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        (bands, rhs), (solution,) = node.inputs, node.outputs
        for_rhs = emit.BandedTriangularSolve(
            bands, upstream, lower=self.lower_, adjoint=not self.adjoint
        )
        left, right = (solution, for_rhs) if self.adjoint else (for_rhs, solution)
        # The band of -left @ adjoint(right), without the rest of that product.
        count, size = size_along(emit, bands, -2), size_along(emit, bands, -1)
        offsets = (0 if self.lower_ else count - 1) - emit.Range(0, count, 1)
        columns = offsets[:, None] + emit.Range(0, size, 1)
        rows = emit.GatherV2(conjugate(emit, right), columns % size, rank_of(emit, right) - 2)
        sums = emit.Sum(left[..., None, :, :] * rows, -1)
        for_bands = emit.SelectV2((columns >= 0) & (columns < size), -sums, 0)
        return [unbroadcast(emit, for_bands, bands), unbroadcast(emit, for_rhs, rhs)]

    def batch(self, emit: Builder, node: Batch) -> Any:
        return solve_rows(emit, node, broadcasts=True)


def _scaled_inverse(
    emit: Builder,
    matrix: GradValue,
    scale: GradValue,
    spectrum: Callable[[GradValue, GradValue, GradValue], GradValue],
) -> GradValue:
    """scale * adjoint(inverse(matrix)), which is the gradient of both kinds of determinant.

    An ill-conditioned matrix instead has its singular values replaced by `spectrum(s, u, v)`.
    That is not done for all, because the SVD has no derivative where singular values repeat.
    """
    s, u, v = emit.Svd(matrix)
    sizes = emit.Real(s, Tout=s.dtype.real_dtype) if s.dtype.is_complex else s
    is_regular = (emit.Min(sizes, -1) > emit.Max(sizes, -1) * _WELL_CONDITIONED)[..., None, None]
    regular = emit.SelectV2(is_regular, matrix, from_diagonal(emit, emit.OnesLike(s)))
    by_inverse = scale[..., None, None] * emit.MatrixInverse(regular, adjoint=True)
    by_svd = emit.BatchMatMulV2(u * spectrum(sizes, u, v)[..., None, :], v, adj_y=True)
    return emit.SelectV2(is_regular, by_inverse, by_svd)


@register_op(inputs={"input": "T"}, outputs={"output": "T"}, T=LAPACK_DTYPES)
class MatrixDeterminant(CallsLapack):
    """The determinant of each matrix."""

    def shape(self, matrix: Shape) -> Shape:
        return square(matrix)[:-2]

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        return xp.linalg.det(matrix)

    def gradient(self, emit: Builder, node: Applied, upstream: GradValue) -> Gradients:
        def cofactors(s: GradValue, u: GradValue, v: GradValue) -> GradValue:
            phase = emit.MatrixDeterminant(emit.BatchMatMulV2(v, u, adj_y=True))
            return (upstream * phase)[..., None] * emit.Cast(
                product_of_others(emit, s, -1), DstT=self.T
            )

        scale = upstream * conjugate(emit, node.outputs[0])
        return [_scaled_inverse(emit, node.inputs[0], scale, cofactors)]


@register_op(
    inputs={"input": "T"}, outputs={"sign": "T", "log_abs_determinant": "T"}, T=LAPACK_DTYPES
)
class LogMatrixDeterminant(CallsLapack):
    """Each determinant as a sign and the logarithm of its magnitude."""

    def shape(self, matrix: Shape) -> list[Shape]:
        return [square(matrix)[:-2]] * 2

    def kernel(self, xp: Namespace, matrix: Array) -> Array:
        return xp.linalg.slogdet(matrix)

    def gradient(
        self, emit: Builder, node: Applied, of_sign: GradValue, of_log: GradValue
    ) -> Gradients:
        scale = zeros_if_none(emit, of_log, node.outputs[1])

        def pseudo_inverse(s: GradValue, u: GradValue, v: GradValue) -> GradValue:
            """Keeps the gradient finite for a singular matrix, where it is undefined."""
            rounding = emit.Cast(emit.Shape(s)[-1], DstT=s.dtype) * np.finfo(s.dtype.numpy).eps
            kept = emit.SelectV2(s > rounding * emit.Max(s, -1, keep_dims=True), s, 0)
            return scale[..., None] * emit.Cast(emit.DivNoNan(1, kept), DstT=self.T)

        return [_scaled_inverse(emit, node.inputs[0], scale, pseudo_inverse)]


def solve_rows(emit: Builder, node: Batch, broadcasts: bool = False) -> GradValue:
    """For batching a solver. With a shared matrix, the rows are more right-hand sides."""
    matrix, rhs = node.inputs
    if node.varies[0]:
        inputs = aligned(emit, node.inputs, node.varies) if broadcasts else node.stacking([0, 1])
        return node.again(*inputs)
    columns = moved(emit, rhs, 0, -1)
    solved = node.again(matrix, joined(emit, columns, node.rank(1) - 1, node.rank(1) + 1))
    solved = divided(emit, solved, sizes_of(emit, columns)[-2:], known_rank(solved) - 1)
    return moved(emit, solved, -1, 0)


def with_unused_outputs(outputs: Sequence[GradValue], has_vectors: bool) -> list[Any]:
    """For batching a decomposition, whose later outputs are fillers unless they were asked for."""
    return [outputs[0], *(outputs[1:] if has_vectors else map(Shared, outputs[1:]))]
