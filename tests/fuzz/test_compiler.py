"""Differential fuzzing: random chains of ops give the same values however they are run."""

import os

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.xla import compiler
from support.chains import Chain
from support.mutations import faults_of, seeds


def whole(chain):
    return fg.function(chain.__call__, autograph=False, jit_compile=True)(*chain.inputs)


def with_mlir(chain):
    fg.set_tracing_implementation("mlir")
    try:
        return whole(chain)
    finally:
        fg.set_tracing_implementation("graphdef")


def in_a_loop(chain):
    """XLA has another code generator for small loops."""
    zeros = [fg.zeros(chain.values[i].shape, chain.values[i].dtype) for i in chain.outputs]

    @fg.function(autograph=False, jit_compile=True)
    def repeat(count, *inputs):
        def body(i, *state):
            held = state[: len(inputs)]
            kept = fg.cond(i < count, lambda: list(held), lambda: list(map(fg.zeros_like, held)))
            return i + 1, *kept, *chain(*held)

        return fg.while_loop(lambda i, *_: i < count, body, (0, *inputs, *zeros))[1 + len(inputs) :]

    return repeat(fg.constant(2), *map(fg.constant, chain.inputs))


def on_variables(chain):
    """Each result is written to a variable, whose buffer XLA reuses."""
    sources = list(map(fg.Variable, chain.inputs))
    targets = [fg.Variable(np.zeros_like(chain.values[i].low)) for i in chain.outputs]

    @fg.function(autograph=False, jit_compile=True)
    def step():
        for target, result in zip(targets, chain(*map(fg.identity, sources)), strict=True):
            target.assign(result)

    step()
    step()
    return targets


def op_by_op(chain):
    return fg.function(chain.__call__, autograph=False, jit_compile=False)(*chain.inputs)


def eagerly(chain):
    return chain(*map(fg.constant, chain.inputs))


def check(chain, way):
    for position, result in zip(chain.outputs, way(chain), strict=True):
        found, allowed = np.asarray(result), chain.values[position]
        assert (found.dtype, found.shape) == (allowed.dtype, allowed.shape), f"\n{chain}"
        if (wrong := allowed.violations(found)).any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            raise AssertionError(
                f"{way.__name__}: v{position} is wrong in {wrong.sum()} places. At {at} it is "
                f"{found[at]!r}, not from {allowed.low[at]!r} to {allowed.high[at]!r}\n{chain}"
            )


def chain_case(seed):
    try:
        chain = Chain(seed)
        for way in (
            eagerly,
            op_by_op,
            [whole, with_mlir, whole, in_a_loop, on_variables][seed % 5],
        ):
            check(chain, way)
    except fg.errors.OpError as error:
        raise AssertionError("a sound chain was refused") from error


def chain_case_with_xlas_defaults(seed):
    compiler.COMPILER_OPTIONS.clear()
    chain_case(seed)


def chain_case_with_contraction(seed):
    os.environ["FUNCGRAPH_CACHE_DIR"] = ""  # Its keys know of edited files, but not of patches.
    compiler.fence_sums = lambda block: None
    chain_case(seed)


@pytest.mark.parametrize("third", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_compiling_changes_no_value(third):
    assert faults_of(chain_case, seeds(200)[third::3]) == []


@pytest.mark.slow
@pytest.mark.parametrize("case", [chain_case_with_xlas_defaults, chain_case_with_contraction])
def test_the_fuzzer_notices_when_a_safeguard_is_taken_away(case):
    assert any("is wrong in" in fault for fault in faults_of(case, range(40)))
