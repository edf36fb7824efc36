"""Iterative solvers, which need only the products of a linear operator and vectors."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...executor.core.context import convert_to_tensor
from ...executor.core.op_functions import emit
from ...executor.core.tensor import Tensor
from ...executor.core.thread_state import name_scope
from ...tracing.autograph.cond_while import while_loop
from ...tracing.autograph.runtime import converted
from ..core.casts import conj, real


class CGState(NamedTuple):
    """The steps taken, the solution, its residual, the next direction, and r's weighted square."""

    i: Tensor
    x: Tensor
    r: Tensor
    p: Tensor
    gamma: Tensor


def _dot(x: Tensor, y: Tensor) -> Tensor:
    return emit.Sum(conj(x) * y, -1)


def _length(x: Tensor) -> Tensor:
    return emit.Sqrt(real(_dot(x, x)))


def conjugate_gradient(
    operator: Any,
    rhs: Any,
    preconditioner: Any = None,
    x: Any = None,
    tol: Any = 1e-05,
    max_iter: Any = 20,
    name: str = "conjugate_gradient",
) -> CGState:
    """Solves for a vector with a self-adjoint, positive definite operator, starting from `x`.

    It stops after `max_iter` steps, or when each residual is at most `tol` times as long as `rhs`.
    """
    if not (operator.is_self_adjoint and operator.is_positive_definite):
        raise ValueError("The operator needs is_self_adjoint=True and is_positive_definite=True.")
    rhs = convert_to_tensor(rhs)
    if rhs.shape.rank == 0:
        raise ValueError("`rhs` must be a vector or a stack of them, but is a scalar.")

    def precondition(r: Tensor) -> Any:
        return r if preconditioner is None else converted(preconditioner.matvec)(r)

    def is_unfinished(state: CGState) -> Any:
        is_far = emit.Reshape(_length(state.r) > tol * _length(rhs), [-1])
        return (state.i < max_iter) & emit.Any(is_far, 0)

    def step(state: CGState) -> list[CGState]:
        image = converted(operator.matvec)(state.p)
        # A system of the batch that is solved exactly stays so while the others go on.
        distance = emit.DivNoNan(state.gamma, _dot(state.p, image))[..., None]
        r = state.r - distance * image
        q = precondition(r)
        gamma = _dot(r, q)
        p = q + emit.DivNoNan(gamma, state.gamma)[..., None] * state.p
        after = state.i + 1, state.x + distance * state.p, r, p, gamma
        return [
            CGState(
                *(
                    emit.EnsureShape(new, shape=old.shape)
                    for new, old in zip(after, state, strict=True)
                )
            )
        ]

    with name_scope(name or "conjugate_gradient"):
        x = emit.ZerosLike(rhs) if x is None else convert_to_tensor(x, rhs.dtype)
        r = rhs - converted(operator.matvec)(x)
        p = precondition(r)
        zeros = emit.ZerosLike(p)  # It has the batch shape of all the arguments.
        start = CGState(convert_to_tensor(0), x + zeros, r + zeros, p, _dot(r, p))
        end: CGState = while_loop(is_unfinished, step, [start])[0]
        return end
