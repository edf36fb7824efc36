"""Spares a step's sums some of Gloo's round trips, of which even the smallest needs several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ops.control.collectives import AXIS
from ...core.jax_runtime import load_jax
from .segments import is_collective

# To copy a larger array into a bucket would cost more than it saves.
_MAX_BYTES = 1 << 16


def with_buckets(closed: Any, members: int) -> tuple[Any, list[int]]:
    """The same jaxpr with fewer sums, and the message that each of its collectives is in."""
    batches = _scheduled(closed.jaxpr.eqns)
    messages = [batch for batch in batches if is_collective(batch[0])]
    numbers = {id(x): number for number, batch in enumerate(messages) for x in batch}
    jaxpr = closed.jaxpr.replace(eqns=[x for batch in batches for x in _merged(batch, members)])
    places = [numbers[id(x)] for x in closed.jaxpr.eqns if is_collective(x)]
    return load_jax().extend.core.ClosedJaxpr(jaxpr, closed.consts), places


def _scheduled(equations: Sequence[Any]) -> list[list[Any]]:
    """Each alone, but for small sums. Those are put off until another one needs their results."""
    literal = load_jax().extend.core.Literal
    done: list[list[Any]] = []
    # The sums that are put off by dtype, what depends on them, and the results of both.
    buckets: dict[Any, list[Any]] = {}
    dependents: list[list[Any]] = []
    pending: set[Any] = set()
    for equation in equations:
        waits = any(not isinstance(x, literal) and x in pending for x in equation.invars)
        if 0 < _bytes_summed(equation) <= _MAX_BYTES:
            if waits:
                done += [*buckets.values(), *dependents]
                buckets, dependents, pending = {}, [], set()
            buckets.setdefault(equation.invars[0].aval.dtype, []).append(equation)
        elif waits:
            dependents.append([equation])
        else:
            done.append([equation])
            continue
        pending.update(equation.outvars)
    return [*done, *buckets.values(), *dependents]


def _bytes_summed(equation: Any) -> int:
    if equation.primitive.name != "psum" or len(equation.invars) != 1:
        return 0
    operand = equation.invars[0].aval
    return int(operand.size * operand.dtype.itemsize)


def _merged(sums: Sequence[Any], members: int) -> Sequence[Any]:
    """Equations that define the same variables with one sum."""
    if not _bytes_summed(sums[0]) or (len(sums) == 1 and members != 2):
        return sums
    jax = load_jax()
    operands = [equation.invars[0] for equation in sums]
    types = [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in operands]
    # JAX would give a function that it has seen the same variables again.
    trace = jax.make_jaxpr(lambda *parts: _sum_together(parts, members), axis_env=[(AXIS, members)])
    jaxpr = trace(*types).jaxpr
    names = dict(zip(jaxpr.invars, operands, strict=True))
    names.update(zip(jaxpr.outvars, (equation.outvars[0] for equation in sums), strict=True))

    def renamed(variables: Sequence[Any]) -> list[Any]:
        return [names.get(x, x) for x in variables]

    return [x.replace(invars=renamed(x.invars), outvars=renamed(x.outvars)) for x in jaxpr.eqns]


def _sum_together(parts: Sequence[Any], members: int) -> list[Any]:
    lax = load_jax().lax
    joined = lax.concatenate([lax.reshape(x, [x.size]) for x in parts], 0)
    # For two, to swap their terms takes as many bytes as a ring does, and one trip.
    total = lax.add(*lax.all_gather(joined, AXIS)) if members == 2 else lax.psum(joined, AXIS)
    starts = np.cumsum([0, *(x.size for x in parts)]).tolist()
    pairs = zip(starts, parts, strict=False)
    return [lax.reshape(lax.slice(total, [i], [i + x.size]), x.shape) for i, x in pairs]
