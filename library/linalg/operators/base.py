"""LinearOperator: the public methods, and dense defaults for the hooks behind them."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ....executor.core.context import convert_to_tensor
from ....executor.core.op_functions import emit
from ....executor.core.tensor import Tensor
from ....graph.dtypes import as_dtype
from ....tracing.autograph.runtime import converted
from ....tracing.signature import nest
from ...core.asserts import assert_equal, assert_less, assert_positive
from ...core.casts import real
from .. import matrices, solvers
from ..matmul import matmul
from .batches import solve_broadcasting
from .shaped import Shaped, require_fit

# How "adjoint", "inverse", "cholesky" and "product" make operators of operators. The rules know
# every subclass, so algebra.py has them.
RULES: dict[str, Callable[..., LinearOperator]] = {}


class LinearOperator(Shaped, metaclass=abc.ABCMeta):
    """A matrix, or a stack of them, that is known by what it does and need not be stored.

    A subclass defines `_shape` and `_matmul`, and `_shape_tensor` if sizes may be unknown. The
    hook behind any other method builds the dense matrix, unless the subclass has a better one.

    The hints `is_...` are promises that nothing checks. None says nothing either way.
    """

    # Makes `array @ operator` come to us.
    __array_priority__ = 100

    def __init__(
        self,
        dtype: Any,
        graph_parents: Any = None,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self._dtype = None if dtype is None else as_dtype(dtype)
        self._graph_parents = list(graph_parents or ())
        self._is_non_singular, self._is_self_adjoint = is_non_singular, is_self_adjoint
        self._is_positive_definite, self._is_square = is_positive_definite, is_square
        self._name, self._parameters = name, parameters
        self._imply()

    def _imply(self, **facts: Any) -> None:
        """Add the hints that follow from its structure, where these are true, and from others."""

        def add(hint: str, follows: Any) -> None:
            if follows and getattr(self, f"_{hint}") is False:
                raise ValueError(
                    f"{hint}=False contradicts the structure or other hints of {self.name}."
                )
            if follows:
                setattr(self, f"_{hint}", True)

        for hint, follows in facts.items():
            add(hint, follows)
        add("is_non_singular", self._is_positive_definite)
        add("is_square", self._is_non_singular or self._is_self_adjoint)

    @property
    def dtype(self) -> Any:
        return self._dtype

    @property
    def graph_parents(self) -> list[Any]:
        return self._graph_parents

    @property
    def parameters(self) -> dict[str, Any]:
        """Arguments for the constructor that make this operator again."""
        return dict(self._parameters or {})

    @property
    def is_non_singular(self) -> bool | None:
        return self._is_non_singular

    @property
    def is_self_adjoint(self) -> bool | None:
        return self._is_self_adjoint

    @property
    def is_positive_definite(self) -> bool | None:
        return self._is_positive_definite

    @property
    def is_square(self) -> bool | None:
        """The hint, or else what the static shape says."""
        rows, columns = self.shape[-2], self.shape[-1]
        by_shape = None if None in (rows, columns) else rows == columns
        if by_shape and self._is_square is False:
            raise ValueError(f"{self.name} has is_square=False, but the shape {self.shape}.")
        return by_shape if self._is_square is None else self._is_square

    def _can_use_cholesky(self) -> bool:
        return bool(self.is_self_adjoint and self.is_positive_definite)

    def _refuse_if_not(self, method: str, error: type[Exception], *hints: str) -> None:
        for hint in hints:
            if getattr(self, hint) is False:
                raise error(f"{self.name} has no `{method}`, since its {hint} is False.")

    def _operand(self, x: Any, axis: int, own_axis: int, rank: int) -> Any:
        """`x` as a stack of matrices or vectors, whose `axis` must match one of the operator's."""
        x = convert_to_tensor(x)
        self._check_input_dtype(x)
        require_fit(self, own_axis, x.shape.with_rank_at_least(rank), axis)
        return x

    def _check_input_dtype(self, arg: Any) -> None:
        if arg.dtype != self.dtype:
            raise TypeError(f"{self.name} is {self.dtype.name}, but was given {arg.dtype.name}.")

    def matmul(
        self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Any:
        """The product with a matrix, or with an operator, which gives another operator."""
        if isinstance(x, LinearOperator):
            left, right = self.H if adjoint else self, x.H if adjoint_arg else x
            left._check_input_dtype(right)
            require_fit(left, -1, right.shape, -2)
            return self._run(name, RULES["product"], left, right)
        x = self._operand(x, -1 if adjoint_arg else -2, -2 if adjoint else -1, rank=2)
        return self._run(name, self._matmul, x, adjoint=adjoint, adjoint_arg=adjoint_arg)

    @abc.abstractmethod
    def _matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False) -> Any: ...

    def __matmul__(self, other: Any) -> Any:
        return self.matmul(other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def matvec(self, x: Any, adjoint: bool = False, name: str = "matvec") -> Any:
        """The product with a vector."""
        x = self._operand(x, -1, -2 if adjoint else -1, rank=1)
        return self._run(name, self._matvec, x, adjoint=adjoint)

    def _matvec(self, x: Any, adjoint: bool = False) -> Any:
        return _as_columns(self.matmul, x, adjoint)

    def solve(
        self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Any:
        """The x for which `self @ x` is `rhs`, which is a matrix or an operator."""
        self._refuse_if_not("solve", NotImplementedError, "is_non_singular", "is_square")
        if isinstance(rhs, LinearOperator):
            return self.inverse().matmul(rhs, adjoint, adjoint_arg, name)
        rhs = self._operand(rhs, -1 if adjoint_arg else -2, -1 if adjoint else -2, rank=2)
        return self._run(name, self._solve, rhs, adjoint=adjoint, adjoint_arg=adjoint_arg)

    def _solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False) -> Any:
        return self._dense_solve(rhs, adjoint, adjoint_arg)

    def _dense_solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        rhs = matrices.adjoint(rhs) if adjoint_arg else rhs
        if self._can_use_cholesky():
            return solvers.cholesky_solve(solvers.cholesky(self.to_dense()), rhs)
        return solve_broadcasting(self.to_dense(), rhs, adjoint)

    def solvevec(self, rhs: Any, adjoint: bool = False, name: str = "solve") -> Any:
        """`solve` for a vector."""
        rhs = self._operand(rhs, -1, -1 if adjoint else -2, rank=1)
        return self._run(name, self._solvevec, rhs, adjoint=adjoint)

    def _solvevec(self, rhs: Any, adjoint: bool = False) -> Any:
        return _as_columns(self.solve, rhs, adjoint)

    def adjoint(self, name: str = "adjoint") -> Any:
        """The operator that is its conjugate transpose."""
        return self if self.is_self_adjoint else self._run(name, self._linop_adjoint)

    @property
    def H(self) -> Any:
        return self.adjoint()

    def _linop_adjoint(self) -> LinearOperator:
        return RULES["adjoint"](self)

    def inverse(self, name: str = "inverse") -> Any:
        """The operator that is its inverse."""
        self._refuse_if_not("inverse", ValueError, "is_square", "is_non_singular")
        return self._run(name, self._linop_inverse)

    def _linop_inverse(self) -> LinearOperator:
        return RULES["inverse"](self)

    def cholesky(self, name: str = "cholesky") -> Any:
        """The lower triangular operator l for which `l @ l.H` is this one."""
        if not self._can_use_cholesky():
            raise ValueError("`cholesky` needs is_self_adjoint=True and is_positive_definite=True.")
        return self._run(name, self._linop_cholesky)

    def _linop_cholesky(self) -> LinearOperator:
        return RULES["cholesky"](self)

    def to_dense(self, name: str = "to_dense") -> Tensor:
        """The matrix."""
        return self._tensor(name, self._to_dense)

    def _to_dense(self) -> Any:
        size, batch = self.domain_dimension_tensor(), self.batch_shape_tensor()
        return self.matmul(matrices.eye(size, batch_shape=batch, dtype=self.dtype))

    def add_to_tensor(self, x: Any, name: str = "add_to_tensor") -> Tensor:
        """The matrix plus `x`."""
        x = convert_to_tensor(x)
        self._check_input_dtype(x)
        return self._tensor(name, self._add_to_tensor, x)

    def _add_to_tensor(self, x: Tensor) -> Tensor:
        return self.to_dense() + x

    def diag_part(self, name: str = "diag_part") -> Tensor:
        """The main diagonal."""
        return self._tensor(name, self._diag_part)

    def _diag_part(self) -> Tensor:
        return matrices.diag_part(self.to_dense())

    def trace(self, name: str = "trace") -> Tensor:
        """The sum of the main diagonal."""
        return self._tensor(name, self._trace)

    def _trace(self) -> Tensor:
        return emit.Sum(self.diag_part(), -1)

    def determinant(self, name: str = "det") -> Tensor:
        """The determinant."""
        self._refuse_if_not("determinant", NotImplementedError, "is_square")
        return self._tensor(name, self._determinant)

    def _determinant(self) -> Tensor:
        if self._can_use_cholesky():
            return emit.Exp(self.log_abs_determinant())
        return solvers.det(self.to_dense())

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        """The logarithm of the determinant's magnitude."""
        self._refuse_if_not("determinant", NotImplementedError, "is_square")
        return self._tensor(name, self._log_abs_determinant)

    def _log_abs_determinant(self) -> Tensor:
        if self._can_use_cholesky():
            return 2 * emit.Sum(emit.Log(self._cholesky_diagonal()), -1)
        return solvers.logdet(self.to_dense())

    def _cholesky_diagonal(self) -> Tensor:
        return matrices.diag_part(solvers.cholesky(self.to_dense()))

    def eigvals(self, name: str = "eigvals") -> Tensor:
        """The eigenvalues of a self-adjoint operator, in any order."""
        if not self.is_self_adjoint:
            raise NotImplementedError("`eigvals` needs is_self_adjoint=True.")
        return self._tensor(name, self._eigvals)

    def _eigvals(self) -> Tensor:
        return solvers.eigvalsh(self.to_dense())

    def cond(self, name: str = "cond") -> Tensor:
        """The condition number: the largest singular value over the smallest."""
        return self._tensor(name, self._cond)

    def _cond(self) -> Tensor:
        values = self._singular_values()
        return emit.Max(values, -1) / emit.Min(values, -1)

    def _singular_values(self) -> Any:
        if self.is_self_adjoint:
            return abs(self.eigvals())
        return solvers.svd(self.to_dense(), compute_uv=False)

    def assert_non_singular(self, name: str = "assert_non_singular") -> Any:
        """Raise InvalidArgumentError if it is singular, or as good as that after rounding."""
        return self._run(name, self._assert_non_singular)

    def _assert_non_singular(self) -> None:
        condition = real(self.cond())
        size = emit.Cast(emit.Max(self.shape_tensor()[-2:], 0), DstT=condition.dtype)
        rounding = emit.Maximum(size, 100) * float(np.finfo(condition.dtype.numpy).eps)
        assert_less(condition, 1 / rounding, f"{self.name} is singular, up to rounding.")

    def assert_positive_definite(self, name: str = "assert_positive_definite") -> Any:
        """Raise InvalidArgumentError unless `real(x.H @ self @ x)` is always positive."""
        return self._run(name, self._assert_positive_definite)

    def _assert_positive_definite(self) -> None:
        dense = self.to_dense()
        factor = solvers.cholesky(dense + matrices.adjoint(dense))
        assert_positive(real(matrices.diag_part(factor)), f"{self.name} is not positive definite.")

    def assert_self_adjoint(self, name: str = "assert_self_adjoint") -> Any:
        """Raise InvalidArgumentError unless it is exactly equal to its adjoint."""
        return self._run(name, self._assert_self_adjoint)

    def _assert_self_adjoint(self) -> None:
        dense = self.to_dense()
        assert_equal(dense, matrices.adjoint(dense), f"{self.name} is not self-adjoint.")


def _as_columns(method: Callable[..., Any], x: Any, adjoint: bool) -> Any:
    """Apply a method for matrices to a vector, or to a list of one for each block."""
    columns = nest.map_structure(lambda vector: emit.ExpandDims(vector, -1), x)
    results = converted(method)(columns, adjoint=adjoint)
    return nest.map_structure(lambda column: emit.Squeeze(column, squeeze_dims=[-1]), results)
