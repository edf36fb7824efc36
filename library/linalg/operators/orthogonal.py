"""Reflections and permutations."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable
from ....graph import dtypes
from ...core.casts import cast, conj, real
from ...core.tensors import get_static_value
from .. import matrices
from ..matmul import matmul
from .batches import (
    broadcast_batches,
    size,
)
from .structured import (
    Measure,
    Normal,
    Structured,
    argument,
    kept,
)


class LinearOperatorHouseholder(Normal):
    """The reflection in the hyperplane that is orthogonal to a vector."""

    _event_ranks: ClassVar = {"_reflection_axis": 1}
    reflection_axis = argument("reflection_axis")

    def __init__(
        self,
        reflection_axis: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorHouseholder",
    ) -> None:
        if is_positive_definite:
            raise ValueError("A reflection is never positive definite.")
        self._reflection_axis = kept(reflection_axis, "reflection_axis", 1)
        dtype = self._reflection_axis.dtype
        super().__init__(dtype, None, is_non_singular, is_self_adjoint, False, is_square, name)
        self._imply(is_self_adjoint=True)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._reflection_axis, -1), size(self._reflection_axis, -1)

    def _unit(self) -> Tensor:
        axis = convert_to_tensor(self._reflection_axis)
        return axis / emit.Sqrt(emit.Sum(axis * conj(axis), -1, keep_dims=True))

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        column = self._unit()[..., None]
        return x - 2 * column * matmul(column, x, adjoint_a=True)

    _apply_inverse = _apply

    def _diag_part(self) -> Tensor:
        unit = self._unit()
        return 1 - 2 * unit * conj(unit)

    def _eigvals(self) -> Tensor:
        count = size(self, -1)
        return self._filled(emit.SelectV2(emit.Range(0, count, 1) > 0, 1, -1), count)


class LinearOperatorPermutation(Structured):
    """Reorders rows: row i of the product is row `perm[i]` of the operand."""

    _event_ranks: ClassVar = {"_perm": 1}
    perm = argument("perm")

    def __init__(
        self,
        perm: Any,
        dtype: Any = dtypes.float32,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorPermutation",
    ) -> None:
        self._perm = kept(perm, "perm", 1)
        if not self._perm.dtype.is_integer:
            raise TypeError(f"`perm` must have an integer dtype, not {self._perm.dtype.name}.")
        known = None if isinstance(perm, Variable) else get_static_value(self._perm)
        if known is not None and (np.sort(known) != np.arange(known.shape[-1])).any():
            raise ValueError(f"`perm` must hold each of 0 to {known.shape[-1] - 1} once: {known}")
        if is_non_singular is False:
            raise ValueError("A permutation is never singular.")
        super().__init__(
            dtype, None, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )
        self._imply(is_square=True)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._perm, -1), size(self._perm, -1)

    def _order(self) -> Tensor:
        return cast(self._perm, dtypes.int32)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        order, x = broadcast_batches([self._order()[..., None], x], 2)
        # The whole batch is one permutation of all its rows.
        positions = emit.Range(0, emit.Size(order), 1)
        flat = emit.Reshape(order, [-1]) + positions - positions % size(self, -1)
        flat = emit.InvertPermutation(flat) if adjoint else flat
        return emit.Reshape(emit.GatherV2(matrices.as_rows(x), flat, 0), emit.Shape(x))

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._apply(x, not adjoint)

    def _diag_part(self) -> Tensor:
        return cast(emit.Equal(self._order(), emit.Range(0, size(self, -1), 1)), self.dtype)

    def _determinant(self) -> Tensor:
        order = self._order()
        is_greater = cast(order[..., None] > order[..., None, :], dtypes.int32)
        inversions = emit.Sum(matrices.band_part(is_greater, 0, -1), [-2, -1])
        return cast(1 - 2 * (inversions % 2), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return self._filled(0)

    def _singular_values(self) -> Tensor:
        return real(self._filled(1, 1))
