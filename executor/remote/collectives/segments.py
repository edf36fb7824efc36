"""Cuts a step's jaxpr at its collectives, for members whose steps are different programs.

A branch or loop with a collective stays on the host, so none is inside another equation.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core.jax_runtime import load_jax

# A function of NumPy arrays, and what makes one from a JAX function and the types of its inputs.
Compiled = Callable[..., list[Any]]
Compiler = Callable[[Callable[..., Any], Sequence[Any]], Compiled]

_COLLECTIVES = {"all_gather", "pmax", "pmin", "psum"}


def collectives_of(jaxpr: Any) -> list[str]:
    """What each of them sends, in program order."""
    return [_signature(equation) for equation in jaxpr.eqns if is_collective(equation)]


def compile_in_segments(closed: Any, compile_function: Compiler) -> Compiled:
    """Each collective becomes an executable that has nothing else, and so is the same anywhere."""
    jaxpr, core = closed.jaxpr, load_jax().extend.core
    runs: list[list[Any]] = []
    for are_collectives, group in itertools.groupby(jaxpr.eqns, is_collective):
        equations = list(group)
        runs += [[equation] for equation in equations] if are_collectives else [equations]

    segments, collectives = [], {}
    used_later = set(_variables(jaxpr.outvars))
    for run in reversed(runs):
        if is_collective(first := run[0]):
            inputs, outputs, signature = first.invars, first.outvars, _signature(first)
            if signature not in collectives:
                collectives[signature] = compile_function(_function_of(first), _types(inputs))
            compiled = collectives[signature]
        else:
            made = dict.fromkeys(x for equation in run for x in equation.outvars)
            used = _variables([x for equation in run for x in equation.invars])
            inputs = [x for x in used if x not in made]
            outputs = [x for x in made if x in used_later]
            effects = {effect for equation in run for effect in equation.effects}
            names = jaxpr.debug_info.with_unknown_names()
            part = core.ClosedJaxpr(core.Jaxpr([], inputs, outputs, run, effects, names), [])
            compiled = compile_function(core.jaxpr_as_fun(part), _types(inputs))
        used_later.update(_variables(inputs))
        segments.append((compiled, inputs, outputs))

    def run_segments(*arrays: Any) -> list[Any]:
        values = dict(zip(jaxpr.constvars, closed.consts, strict=True))
        values.update(zip(jaxpr.invars, arrays, strict=True))

        def read(atom: Any) -> Any:
            value = atom.val if isinstance(atom, core.Literal) else values[atom]
            return np.asarray(value, atom.aval.dtype)

        for compiled, inputs, outputs in reversed(segments):
            values.update(zip(outputs, compiled(*map(read, inputs)), strict=True))
        return list(map(read, jaxpr.outvars))

    return run_segments


def is_collective(equation: Any) -> bool:
    return equation.primitive.name in _COLLECTIVES


def _signature(equation: Any) -> str:
    return f"{equation.primitive.name}{_types(equation.invars)}{sorted(equation.params.items())}"


def _function_of(equation: Any) -> Callable[..., list[Any]]:
    def collective(*operands: Any) -> list[Any]:
        results = equation.primitive.bind(*operands, **equation.params)
        return list(results) if equation.primitive.multiple_results else [results]

    return collective


def _variables(atoms: Sequence[Any]) -> list[Any]:
    """Each once, without the literals."""
    literal = load_jax().extend.core.Literal
    return list(dict.fromkeys(atom for atom in atoms if not isinstance(atom, literal)))


def _types(atoms: Sequence[Any]) -> list[Any]:
    return [load_jax().ShapeDtypeStruct(atom.aval.shape, atom.aval.dtype) for atom in atoms]
