"""Operators that store a whole matrix."""

from __future__ import annotations

from typing import Any, ClassVar

from ....executor.core.tensor import Tensor
from ....graph import dtypes
from .. import matrices
from ..matmul import matmul
from ..solvers import triangular_solve
from .structured import (
    KnownSpectrum,
    Measure,
    Structured,
    argument,
    kept,
)

_MATRIX_DTYPES = (dtypes.float16, dtypes.float32, dtypes.float64, *dtypes.COMPLEXES)


class LinearOperatorFullMatrix(Structured):
    """Any matrix."""

    _event_ranks: ClassVar = {"_matrix": 2}
    matrix = argument("matrix")

    def __init__(
        self,
        matrix: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorFullMatrix",
    ) -> None:
        self._matrix = kept(matrix, "matrix", 2)
        if (dtype := self._matrix.dtype) not in _MATRIX_DTYPES:
            raise TypeError(f"`matrix` must be floating-point or complex, not {dtype.name}.")
        super().__init__(
            dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._matrix, -2), size(self._matrix, -1)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return matmul(self._matrix, x, adjoint_a=adjoint)

    def _to_dense(self) -> Any:
        return self._matrix


class LinearOperatorLowerTriangular(KnownSpectrum):
    """The lower triangle of a square matrix. What lies above the diagonal is never read."""

    _event_ranks: ClassVar = {"_tril": 2}
    tril = argument("tril")

    def __init__(
        self,
        tril: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        self._tril = kept(tril, "tril", 2)
        super().__init__(
            self._tril.dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._imply(is_square=True)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._tril, -2), size(self._tril, -1)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return matmul(self._to_dense(), x, adjoint_a=adjoint)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        return triangular_solve(self._tril, x, adjoint=adjoint)

    def _to_dense(self) -> Tensor:
        return matrices.band_part(self._tril, -1, 0)

    def _diag_part(self) -> Tensor:
        return matrices.diag_part(self._tril)
