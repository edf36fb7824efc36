"""The functions of `linalg` that take an operator in place of a matrix."""

from __future__ import annotations

from typing import Any

from ....executor.core.dispatch import overrides
from ....executor.core.tensor import Tensor
from ....graph.dtypes import as_dtype
from .. import matrices, solvers
from ..matmul import matmul
from .base import LinearOperator


@overrides(matmul, {"a": LinearOperator}, {"b": LinearOperator})
def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
) -> Any:
    if transpose_a or transpose_b:
        raise ValueError("With a LinearOperator, use `adjoint_a` and `adjoint_b` to transpose.")
    operator = a if isinstance(a, LinearOperator) else b
    if output_type is not None and as_dtype(output_type) is not operator.dtype:
        raise ValueError("The product with a LinearOperator has its dtype, and no `output_type`.")
    if operator is a:
        return a.matmul(b, adjoint=adjoint_a, adjoint_arg=adjoint_b)
    return matrices.adjoint(b.matmul(a, adjoint=not adjoint_b, adjoint_arg=not adjoint_a))


@overrides(solvers.solve, {"matrix": LinearOperator}, {"rhs": LinearOperator})
def _solve(matrix: Any, rhs: Any, adjoint: bool = False) -> Any:
    if not isinstance(matrix, LinearOperator):
        raise ValueError("If `rhs` is a LinearOperator, `matrix` must be one too.")
    return matrix.solve(rhs, adjoint=adjoint)


@overrides(solvers.inv, {"input": LinearOperator})
def _inv(input: LinearOperator, adjoint: bool = False) -> Any:
    return input.inverse().adjoint() if adjoint else input.inverse()


@overrides(solvers.cholesky, {"input": LinearOperator})
def _cholesky(input: LinearOperator) -> Any:
    return input.cholesky()


@overrides(solvers.det, {"input": LinearOperator})
def _det(input: LinearOperator) -> Tensor:
    return input.determinant()


@overrides(solvers.logdet, {"matrix": LinearOperator})
def _logdet(matrix: LinearOperator) -> Tensor:
    if not (matrix.is_self_adjoint and matrix.is_positive_definite):
        raise ValueError("`logdet` needs is_self_adjoint=True and is_positive_definite=True.")
    return matrix.log_abs_determinant()


@overrides(matrices.adjoint, {"matrix": LinearOperator})
def _adjoint(matrix: LinearOperator) -> Any:
    return matrix.adjoint()


@overrides(matrices.trace, {"x": LinearOperator})
def _trace(x: LinearOperator) -> Tensor:
    return x.trace()


@overrides(matrices.diag_part, {"input": LinearOperator})
def _diag_part(
    input: LinearOperator, name: str = "diag_part", k: Any = 0, *rest: Any, **named: Any
) -> Tensor:
    if isinstance(k, int) and k == 0:
        return input.diag_part(name)
    return matrices.diag_part(input.to_dense(), name, k, *rest, **named)
