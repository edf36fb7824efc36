"""Random programs under random stacks of transforms give what polynomial arithmetic does."""

import random
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.polynomial import Polynomial

import funcgraph as fg

PROGRAMS = runpy.run_path(str(Path(__file__).parents[1] / "autograph/test_random_programs.py"))
Z = Polynomial([0, 1])


class Writer(PROGRAMS["Writer"]):
    """The integers steer, and `x` and `y` become polynomials in the argument `z`."""

    def __init__(self, seed, may_write):
        super().__init__(seed)
        self.may_write = may_write

    def program(self):
        _, *lines = re.sub(r"return .*", "return x * z + y", super().program()).splitlines()
        return "\n".join(["def program(a, b, c, u, v, z):", "    x, y = z * z, z * z * z", *lines])

    def statement(self, depth, names, in_loop):
        lines = super().statement(depth, names, in_loop)
        if not self.may_write:
            lines = [re.sub(r"[uv]\.assign.*", "pass", line) for line in lines]
        updates = ["x = x * z + y", "y = y * 0.5 - x * z", "x, y = y, x", "y = z"]
        return [self.random.choice(updates), *lines]


def taped(f):
    def derivative(a, z):
        with fg.GradientTape() as tape:
            tape.watch(z)
            y = f(a, z)
        return tape.gradient(y, z, unconnected_gradients="zero")

    return derivative


def accumulated(f):
    def derivative(a, z):
        with fg.autodiff.ForwardAccumulator(z, 1.0) as accumulator:
            y = f(a, z)
        return accumulator.jvp(y, "zero")

    return derivative


def vectorized(f):
    def total(a, z):
        rows = fg.stack([a, a + 1]), fg.stack([z, -z])
        return fg.reduce_sum(fg.vectorized_map(lambda row: f(*row), rows))

    return total


# What each transform does to a function from `a` to a polynomial.
MEANINGS = {
    taped: lambda f: lambda a: f(a).deriv(),
    accumulated: lambda f: lambda a: f(a).deriv(),
    vectorized: lambda f: lambda a: f(a) + f(a + 1)(-Z),
    fg.recompute_grad: lambda f: f,
    fg.function(jit_compile=False): lambda f: f,
}


@pytest.mark.parametrize("seed", range(12))
def test_a_stack_of_transforms_agrees_with_python(seed, tmp_path):
    chooser = random.Random(seed)
    stack = [*chooser.choices(list(MEANINGS), k=2), chooser.choice([taped, accumulated])]
    chooser.shuffle(stack)
    path = tmp_path / "program.py"
    path.write_text(Writer(seed, may_write=vectorized not in stack).program())
    program = runpy.run_path(str(path))["program"]

    def outcome(variable, number, z, transforms):
        variables = [variable(1), variable(2)]

        def function(a, z=z):
            return program(a, number(1), number(4), *variables, z)

        for transform in transforms:
            function = transform(function)
        return function, variables

    meaning, wanted = outcome(PROGRAMS["PythonVariable"], int, Z, map(MEANINGS.get, stack))
    expected = meaning(3)(0.75)
    for outermost in ([], [fg.function(jit_compile=seed == 0)]):
        function, variables = outcome(fg.Variable, fg.constant, None, [*stack, *outermost])
        found = function(fg.constant(3), fg.constant(0.75, fg.float64))
        np.testing.assert_allclose(found, expected, 1e-10, 1e-10, err_msg=path.read_text())
        assert [v.numpy() for v in variables] == [v.value for v in wanted]
