"""Low-rank updates of an operator."""

from __future__ import annotations

from typing import Any, ClassVar

from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ...core.casts import cast, conj
from .. import matrices
from ..matmul import matmul
from ..solvers import det, logdet
from .base import LinearOperator
from .batches import (
    size,
    solve_broadcasting,
)
from .diagonal import LinearOperatorDiag, LinearOperatorIdentity
from .shaped import require_fit
from .structured import (
    Measure,
    Structured,
    argument,
    kept,
    operators_of,
)


class LinearOperatorLowRankUpdate(Structured):
    """`base_operator + u @ diag(diag_update) @ v.H`. By default, `base_operator + u @ u.H`."""

    _event_ranks: ClassVar = {"_base_operator": 2, "_u": 2, "_diag_update": 1, "_v": 2}
    base_operator, u, diag_update = map(argument, ("base_operator", "u", "diag_update"))
    is_diag_update_positive = argument("is_diag_update_positive")

    def __init__(
        self,
        base_operator: Any,
        u: Any,
        diag_update: Any = None,
        v: Any = None,
        is_diag_update_positive: bool | None = None,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowRankUpdate",
    ) -> None:
        if diag_update is None and is_diag_update_positive is False:
            raise ValueError("Without a `diag_update` the diagonal is ones, which are positive.")
        (self._base_operator,) = (base,) = operators_of([base_operator])
        self._u, self._v = kept(u, "u", 2), None if v is None else kept(v, "v", 2)
        self._diag_update = None if diag_update is None else kept(diag_update, "diag_update", 1)
        self._is_diag_update_positive = is_positive = diag_update is None or is_diag_update_positive
        super().__init__(
            base.dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        if v is None and base.is_self_adjoint:
            self._imply(
                is_self_adjoint=is_positive or not base.dtype.is_complex,
                is_positive_definite=is_positive and base.is_positive_definite,
            )
        for factor, axis in ((self._u, -2), (self.v, -1)):
            self._check_input_dtype(factor)
            require_fit(self, axis, factor.shape, -2)
            require_fit(self.diag_operator, -1, factor.shape, -1)

    @property
    def v(self) -> Any:
        """The right factor of the update."""
        return self._u if self._v is None else self._v

    @property
    def diag_operator(self) -> LinearOperator:
        """The diagonal between `u` and `v`."""
        if self._diag_update is None:
            return LinearOperatorIdentity(size(self._u, -1), dtype=self.dtype)
        is_positive = self._is_diag_update_positive
        return LinearOperatorDiag(self._diag_update, is_positive_definite=is_positive)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._base_operator, -2), size(self._base_operator, -1)

    def _update(self, adjoint: bool = False) -> tuple[Any, Any]:
        """The update, or its adjoint, as `left @ right.H`."""
        scales = self._diag_update
        scaled = self._u if scales is None else self._u * scales[..., None, :]
        return (self.v, scaled) if adjoint else (scaled, self.v)

    def _apply(self, x: Tensor, adjoint: bool) -> Any:
        left, right = self._update(adjoint)
        update = matmul(left, matmul(right, x, adjoint_a=True))
        return self._base_operator.matmul(x, adjoint=adjoint) + update

    def _woodbury(self, adjoint: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """`solve(base, left)`, `right`, and the small matrix that the Woodbury identity inverts."""
        left, right = self._update(adjoint)
        solved = self._base_operator.solve(left, adjoint=adjoint)
        identity = matrices.eye(size(left, -1), dtype=self.dtype)
        return solved, right, identity + matmul(right, solved, adjoint_a=True)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Any:
        if self._base_operator.is_non_singular is False:
            return self._dense_solve(x, adjoint)
        solved, right, capacitance = self._woodbury(adjoint)
        y = self._base_operator.solve(x, adjoint=adjoint)
        return y - solved @ solve_broadcasting(capacitance, matmul(right, y, adjoint_a=True))

    def _determinant(self) -> Any:
        if self._base_operator.is_non_singular is False:
            return super()._determinant()
        return self._base_operator.determinant() * det(self._woodbury()[2])

    def _log_abs_determinant(self) -> Any:
        if self._base_operator.is_non_singular is False:
            return super()._log_abs_determinant()
        return cast(self._base_operator.log_abs_determinant(), self.dtype) + logdet(
            self._woodbury()[2]
        )

    def _diag_part(self) -> Any:
        diagonal = self._base_operator.diag_part()
        left, right = (x[..., : size(diagonal, -1), :] for x in self._update())
        return diagonal + emit.Sum(left * conj(right), -1)
