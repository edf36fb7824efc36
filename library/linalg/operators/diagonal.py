"""Diagonal operators, the identity and zero among them."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

import numpy as np

from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....executor.eager.variable import Variable
from ....graph import dtypes
from ....graph.shapes import Shape
from ...core.asserts import assert_non_negative, assert_rank
from ...core.casts import cast, conj
from ...core.tensors import get_static_value
from .. import matrices
from .shaped import require_fit
from .structured import (
    KnownSpectrum,
    Measure,
    Normal,
    Structured,
    argument,
    kept,
)


class Diagonal(Normal):
    """A square operator that its `_diag_part` describes."""

    def _column(self, adjoint: bool) -> Tensor:
        diagonal = self.diag_part()
        return (conj(diagonal) if adjoint else diagonal)[..., None]

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._column(adjoint) * x

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        return x / self._column(adjoint)

    def _to_dense(self) -> Tensor:
        return matrices.diag(self.diag_part())


class LinearOperatorDiag(Diagonal):
    """The matrix with this diagonal."""

    _event_ranks: ClassVar = {"_diag": 1}
    diag = argument("diag")

    def __init__(
        self,
        diag: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorDiag",
    ) -> None:
        self._diag = kept(diag, "diag", 1)
        super().__init__(
            self._diag.dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._imply(is_square=True, is_self_adjoint=not self.dtype.is_complex)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._diag, -1), size(self._diag, -1)

    def _diag_part(self) -> Any:
        return self._diag


class _Sized(Structured):
    """An operator that is given its sizes."""

    _assert_proper_shapes: bool

    def _checked(self, value: Any, name: str, rank: int) -> Any:
        """A size or a vector of them: in Python numbers if it is known, so that shapes are too."""
        if isinstance(value, Variable):
            raise TypeError(f"`{name}` cannot be a variable, since an operator's shape is fixed.")
        is_empty = isinstance(value, list | tuple | Shape) and not len(value)
        sizes = convert_to_tensor(value, dtypes.int32 if is_empty else None)
        if not sizes.dtype.is_integer:
            raise TypeError(f"`{name}` must have an integer dtype, not {sizes.dtype.name}.")
        if sizes.shape.rank not in (None, rank):
            raise ValueError(f"`{name}` must be {rank}-D, but has shape {sizes.shape}.")
        if (known := get_static_value(sizes)) is not None:
            if np.any(known < 0):
                raise ValueError(f"`{name}` must be non-negative, but is {known}.")
            return known.tolist()
        if self._assert_proper_shapes:
            assert_rank(sizes, rank, f"`{name}` must be {rank}-D.")
            assert_non_negative(sizes, f"`{name}` must be non-negative.")
        return cast(sizes, dtypes.int32)

    def add_to_tensor(self, mat: Any, name: str = "add_to_tensor") -> Tensor:
        """The matrix plus `mat`."""
        return super().add_to_tensor(mat, name)


class _Constant(_Sized):
    """An operator that is given its batch shape too, and holds no values."""

    _batch_shape: Any

    def _keep_batch_shape(self, batch_shape: Any) -> None:
        self._batch_shape = self._checked(
            () if batch_shape is None else batch_shape, "batch_shape", 1
        )

    def _static_batch(self) -> Shape:
        sizes = self._batch_shape
        return Shape(sizes) if isinstance(sizes, list) else sizes.type.as_shape()

    def _dynamic_batch(self) -> Tensor:
        return convert_to_tensor(self._batch_shape, dtypes.int32)

    def _picked(self, batch: Tensor, positions: Tensor) -> Self:
        picked = copy.copy(self)
        picked._keep_batch_shape(emit.Shape(positions))
        return picked


class LinearOperatorScaledIdentity(_Sized, Diagonal):
    """A multiple of the identity. The shape of `multiplier` is the batch shape."""

    _event_ranks: ClassVar = {"_multiplier": 0}
    multiplier = argument("multiplier")

    def __init__(
        self,
        num_rows: Any,
        multiplier: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorScaledIdentity",
    ) -> None:
        self._assert_proper_shapes = assert_proper_shapes
        self._num_rows = self._checked(num_rows, "num_rows", 0)
        self._multiplier = kept(multiplier, "multiplier", 0)
        super().__init__(
            self._multiplier.dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._imply(is_square=True, is_self_adjoint=not self.dtype.is_complex)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return self._num_rows, self._num_rows

    def _diag_part(self) -> Tensor:
        return self._filled(self._multiplier[..., None], self._num_rows)


class LinearOperatorIdentity(_Constant, Diagonal):
    """The identity."""

    def __init__(
        self,
        num_rows: Any,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: bool = True,
        is_self_adjoint: bool = True,
        is_positive_definite: bool = True,
        is_square: bool = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorIdentity",
    ) -> None:
        self._assert_proper_shapes = assert_proper_shapes
        self._num_rows = self._checked(num_rows, "num_rows", 0)
        self._keep_batch_shape(batch_shape)
        super().__init__(
            dtype or dtypes.float32,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._imply(is_self_adjoint=True, is_positive_definite=True)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return self._num_rows, self._num_rows

    def _diag_part(self) -> Tensor:
        return self._filled(1, self._num_rows)


class LinearOperatorZeros(_Constant, KnownSpectrum):
    """Zero. If it is not square, `is_square` and `is_self_adjoint` must be given as False."""

    def __init__(
        self,
        num_rows: Any,
        num_columns: Any = None,
        batch_shape: Any = None,
        dtype: Any = None,
        is_non_singular: bool = False,
        is_self_adjoint: bool = True,
        is_positive_definite: bool = False,
        is_square: bool = True,
        assert_proper_shapes: bool = False,
        name: str = "LinearOperatorZeros",
    ) -> None:
        if is_non_singular or is_positive_definite:
            raise ValueError("A zero operator is always singular, and never positive definite.")
        self._assert_proper_shapes = assert_proper_shapes
        self._num_rows = self._checked(num_rows, "num_rows", 0)
        columns = num_rows if num_columns is None else num_columns
        self._num_columns = self._checked(columns, "num_columns", 0)
        self._keep_batch_shape(batch_shape)
        super().__init__(
            dtype or dtypes.float32,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._imply(is_self_adjoint=is_square)
        if is_square:
            require_fit(self, -1, self.shape, -2)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return self._num_rows, self._num_columns

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        zeros = self._filled(0, self._num_columns if adjoint else self._num_rows, 1)
        return zeros + emit.Sum(emit.ZerosLike(x), -2, keep_dims=True)

    def _diag_part(self) -> Tensor:
        return self._filled(0, emit.Minimum(self._num_rows, self._num_columns))
