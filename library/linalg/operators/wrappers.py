"""The adjoint and the inverse of another operator."""

from __future__ import annotations

from typing import Any, ClassVar

from ....executor.core.tensor import Tensor
from ...core.casts import conj
from .. import matrices
from .structured import (
    Measure,
    Structured,
    argument,
    operators_of,
)

HINT_NAMES = ("is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square")


class _Wrapper(Structured):
    """Each hint holds for it just if it holds for the operator within."""

    _event_ranks: ClassVar = {"_operator": 2}
    _suffix: ClassVar[str]
    operator = argument("operator")

    def __init__(
        self,
        operator: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        (self._operator,) = operators_of([operator])
        given = is_non_singular, is_self_adjoint, is_positive_definite, is_square
        hints: list[Any] = []
        for hint, own in zip(HINT_NAMES, given, strict=True):
            inner = getattr(operator, hint)
            if None not in (own, inner) and own != inner:
                raise ValueError(f"{hint}={own} contradicts {operator.name}, where it is {inner}.")
            hints.append(inner if own is None else own)
        super().__init__(operator.dtype, None, *hints)
        self._name = name or f"{operator.name}_{self._suffix}"

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._operator, -1), size(self._operator, -2)

    def _cond(self) -> Any:
        return self._operator.cond()

    def _assert_non_singular(self) -> Any:
        return self._operator.assert_non_singular()

    def _assert_positive_definite(self) -> Any:
        return self._operator.assert_positive_definite()

    def _assert_self_adjoint(self) -> Any:
        return self._operator.assert_self_adjoint()


class LinearOperatorAdjoint(_Wrapper):
    """The conjugate transpose of an operator."""

    _suffix = "adjoint"

    def _apply(self, x: Tensor, adjoint: bool) -> Any:
        return self._operator.matmul(x, adjoint=not adjoint)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Any:
        return self._operator.solve(x, adjoint=not adjoint)

    def _to_dense(self) -> Tensor:
        return matrices.adjoint(self._operator.to_dense())

    def _diag_part(self) -> Tensor:
        return conj(self._operator.diag_part())

    def _determinant(self) -> Tensor:
        return conj(self._operator.determinant())

    def _log_abs_determinant(self) -> Any:
        return self._operator.log_abs_determinant()

    def _eigvals(self) -> Any:
        return self._operator.eigvals() if self._operator.is_self_adjoint else super()._eigvals()


class LinearOperatorInversion(_Wrapper):
    """The inverse of an operator."""

    _suffix = "inv"

    def _imply(self, **facts: Any) -> None:
        if self._is_non_singular is False or self._is_square is False:
            raise ValueError("Only an operator that is square and not singular has an inverse.")
        super()._imply(**facts)

    def _apply(self, x: Tensor, adjoint: bool) -> Any:
        return self._operator.solve(x, adjoint=adjoint)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Any:
        return self._operator.matmul(x, adjoint=adjoint)

    def _determinant(self) -> Any:
        return 1 / self._operator.determinant()

    def _log_abs_determinant(self) -> Any:
        return -self._operator.log_abs_determinant()

    def _eigvals(self) -> Any:
        if self._operator.is_self_adjoint:
            return 1 / self._operator.eigvals()
        return super()._eigvals()
