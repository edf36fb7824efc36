"""Matrix and Kronecker products of operators."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from ....executor.core.tensor import Tensor
from ...core.casts import cast, real
from .. import matrices
from .base import LinearOperator
from .batches import (
    reshape_last,
    size,
)
from .shaped import require_fit
from .structured import (
    Measure,
    Structured,
    argument,
    operators_of,
)
from .wrappers import LinearOperatorAdjoint


class Compound(Structured):
    """An operator that is made of several. Most shortcuts need all its `_factors` to be square."""

    _event_ranks: ClassVar = {"_operators": 2}
    _operators: list[Any]
    operators = argument("operators")

    @property
    def _factors(self) -> list[Any]:
        """Those whose determinants make up its own."""
        return self._operators

    def _all(self, hint: str) -> bool:
        return all(getattr(x, hint) for x in self._factors)

    def _inherit(self, *hints: str) -> None:
        self._imply(**{hint: self._all(hint) for hint in hints})

    def _powers(self) -> Sequence[Any]:
        """How many times each factor's determinant counts."""
        return [1] * len(self._factors)

    def _determinant(self) -> Any:
        if not self._all("is_square"):
            return super()._determinant()
        pairs = zip(self._factors, self._powers(), strict=True)
        return self._filled(math.prod(x.determinant() ** cast(n, x.dtype) for x, n in pairs))

    def _log_abs_determinant(self) -> Any:
        if not self._all("is_square"):
            return super()._log_abs_determinant()
        pairs = zip(self._factors, self._powers(), strict=True)
        return self._filled(
            sum(real(x.log_abs_determinant()) * cast(n, x.dtype.real_dtype) for x, n in pairs)
        )

    def _assert_non_singular(self) -> None:
        if not self._all("is_square"):
            return super()._assert_non_singular()
        for factor in self._factors:
            factor.assert_non_singular()
        return None


def _are_adjoints(a: Any, b: Any) -> bool:
    wraps = (isinstance(x, LinearOperatorAdjoint) and x.operator is y for x, y in [(a, b), (b, a)])
    return any(wraps) or (a is b and bool(a.is_self_adjoint))


def is_gram(operators: Sequence[LinearOperator]) -> bool:
    """Whether their product has the form `a @ a.H`."""
    return len(operators) % 2 == 0 and all(map(_are_adjoints, operators, reversed(operators)))


class LinearOperatorComposition(Compound):
    """The matrix product of some operators, so the last is applied first."""

    def __init__(
        self,
        operators: Iterable[Any],
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        self._operators = factors = operators_of(operators)
        for left, right in itertools.pairwise(factors):
            require_fit(left, -1, right.shape, -2)
        name = name or "_o_".join(x.name for x in factors)
        super().__init__(
            factors[0].dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._inherit("is_non_singular", *(["is_self_adjoint"] if len(factors) == 1 else []))
        if is_gram(factors):
            self._imply(is_self_adjoint=True, is_positive_definite=self.is_non_singular)

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        return size(self._operators[0], -2), size(self._operators[-1], -1)

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        for factor in self._operators if adjoint else reversed(self._operators):
            x = factor.matmul(x, adjoint=adjoint)
        return x

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        if not self._all("is_square"):
            return self._dense_solve(x, adjoint)
        for factor in reversed(self._operators) if adjoint else self._operators:
            x = factor.solve(x, adjoint=adjoint)
        return x


def _kron_vectors(a: Tensor, b: Tensor) -> Tensor:
    return reshape_last(a[..., None] * b[..., None, :], 2, [size(a, -1) * size(b, -1)])


def _kron_matrices(a: Tensor, b: Tensor) -> Tensor:
    sizes = [size(a, axis) * size(b, axis) for axis in (-2, -1)]
    return reshape_last(a[..., :, None, :, None] * b[..., None, :, None, :], 4, sizes)


class LinearOperatorKronecker(Compound):
    """The Kronecker product of some operators."""

    def __init__(
        self,
        operators: Iterable[Any],
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
    ) -> None:
        self._operators = factors = operators_of(operators)
        name = name or "_x_".join(x.name for x in factors)
        super().__init__(
            factors[0].dtype,
            None,
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )
        self._inherit("is_non_singular", "is_self_adjoint", "is_positive_definite")

    def _matrix_shape(self, size: Measure) -> tuple[Any, Any]:
        rows, columns = (math.prod(size(x, axis) for x in self._operators) for axis in (-2, -1))
        return rows, columns

    def _factor_by_factor(self, method: str, x: Tensor, adjoint: bool) -> Tensor:
        """With an axis of `x` for each factor, applies each to the first and moves that last."""
        columns, taken, given = size(x, -1), *((-2, -1) if adjoint else (-1, -2))
        sizes = [*(size(factor, taken) for factor in self._operators), columns]
        for factor in self._operators:
            x = reshape_last(x, 2, [sizes.pop(0), math.prod(sizes)])
            x = matrices.matrix_transpose(getattr(factor, method)(x, adjoint=adjoint))
            sizes.append(size(factor, given))
        return matrices.matrix_transpose(reshape_last(x, 2, [columns, size(self, given)]))

    def _apply(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._factor_by_factor("matmul", x, adjoint)

    def _apply_inverse(self, x: Tensor, adjoint: bool) -> Tensor:
        return self._factor_by_factor("solve", x, adjoint)

    def _powers(self) -> Sequence[Any]:
        return [size(self, -1) // size(x, -1) for x in self._operators]

    def _to_dense(self) -> Any:
        return functools.reduce(_kron_matrices, [x.to_dense() for x in self._operators])

    def _diag_part(self) -> Any:
        if not self._all("is_square"):
            return super()._diag_part()
        return functools.reduce(_kron_vectors, [x.diag_part() for x in self._operators])

    def _eigvals(self) -> Tensor:
        if not self._all("is_self_adjoint"):
            return super()._eigvals()
        spectra = [cast(x.eigvals(), self.dtype) for x in self._operators]
        return functools.reduce(_kron_vectors, spectra)
