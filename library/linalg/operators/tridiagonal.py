"""Tridiagonal operators."""

from __future__ import annotations

from typing import Any

from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ...core.casts import conj
from ..lu import compact_bands, require_format, tridiagonal_matmul
from .batches import (
    broadcast_batches,
)
from .structured import (
    Measure,
    Structured,
    argument,
    kept,
)


class LinearOperatorTridiag(Structured):
    """The matrix with these three diagonals, in a format that `tridiagonal_solve` takes."""

    diagonals, diagonals_format = argument("diagonals"), argument("diagonals_format")

    def __init__(
        self,
        diagonals: Any,
        diagonals_format: str = "compact",
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorTridiag",
    ) -> None:
        require_format(diagonals_format)
        self._diagonals_format = diagonals_format
        self._diagonals: Any
        if diagonals_format == "sequence":
            self._diagonals = [kept(x, "diagonals", 1) for x in diagonals]
        else:
            self._diagonals = kept(diagonals, "diagonals", 2)
        super().__init__(
            self._main().dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    @property
    def _event_ranks(self) -> dict[str, int]:  # type: ignore[override]
        return {"_diagonals": 1 if self._diagonals_format == "sequence" else 2}

    def _main(self) -> Any:
        """The argument that holds the main diagonal."""
        return self._diagonals[1] if self._diagonals_format == "sequence" else self._diagonals

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._main(), -1), size(self._main(), -1)

    def _bands(self, adjoint: bool) -> Tensor:
        diagonals = self._diagonals
        if self._diagonals_format == "sequence":
            diagonals = broadcast_batches(diagonals, 1)
        bands = compact_bands(diagonals, self._diagonals_format)
        if not adjoint:
            return bands
        upper, main, lower = emit.several.Unpack(conj(bands), num=3, axis=-2)
        return compact_bands([lower[..., 1:], main, upper[..., :-1]], "sequence")

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        bands, x = broadcast_batches([self._bands(adjoint), x], 2)
        return tridiagonal_matmul(bands, x)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        return emit.TridiagonalSolve(*broadcast_batches([self._bands(adjoint), x], 2))

    def _diag_part(self) -> Tensor:
        return self._bands(adjoint=False)[..., 1, :]
