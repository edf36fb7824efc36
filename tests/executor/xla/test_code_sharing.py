"""A Python number that keeps changing costs two compilations, and each call gets its own value."""

import gc

import numpy as np
import pytest

import funcgraph as fg
from funcgraph.executor.xla import code_sharing
from support.errors import here

pytestmark = pytest.mark.filterwarnings("ignore:.*trac")

X = np.random.default_rng(0).random((8, 8), np.float32)
RATES = [0.3, 0.7, 0.11, -2.5, 0.0, float("inf"), float("nan")]


def scaled(x, rate):
    return fg.transpose(x) * rate + 3.0


def in_a_loop(x, rate):
    for _ in fg.range(3):
        x = x * rate - 3.0 if x[0, 0] > 0 else x + rate
    return x


def as_a_bound(x, rate):
    total = x[0, 0] - 1
    while total < rate and total < 2:
        total += 0.125
    return x + total


def around_the_host(x, rate):
    width = fg.strings.length(fg.strings.as_string(fg.argmax(x[0])))
    return fg.transpose(x) * fg.cast(width, fg.float32) * rate


@pytest.mark.parametrize("program", [scaled, in_a_loop, as_a_bound, around_the_host])
def test_a_changing_float_compiles_nothing_after_its_second_value(program, compiled):
    traced, counts = fg.function(program, jit_compile=True), []
    for rate in [*RATES, *RATES]:
        np.testing.assert_array_equal(traced(X, rate), program(fg.constant(X), rate))
        counts.append(len(compiled))
    assert counts[1:] == [counts[0] + 1] * (len(counts) - 1)
    assert len(traced.retrace_reasons) == len(RATES) - 1


def test_a_learning_rate_in_an_attribute(compiled):
    class Descent:
        weights = fg.Variable(X.astype(np.float64))

        @fg.function
        def step(self):
            self.weights.assign_sub(self.rate * self.weights)

    descent, expected = Descent(), X.astype(np.float64)
    for descent.rate in [0.1, 0.2, 0.3, 0.4]:
        descent.step()
        expected -= descent.rate * expected
    np.testing.assert_array_equal(descent.weights, expected)
    assert len(compiled) == 2


def test_constants_that_begin_to_vary_later_are_fed_too(compiled):
    traced = fg.function(lambda x, a, b: x * a + b, jit_compile=True)
    for a, b in [(2, 10), (3, 10), (4, 10), (4, 11), (5, 12), (2, 13)]:
        assert traced(fg.constant(7), a, b).numpy() == 7 * a + b
    assert len(compiled) == 3


def test_a_retrace_that_gives_the_same_graph_compiles_nothing(compiled):
    traced = fg.function(lambda x, step: scaled(x, 2.0) if step % 10 else x)
    for step in range(1, 5):
        np.testing.assert_array_equal(traced(X, step), X.T * 2 + 3)
    assert len(compiled) == 1


def test_a_constant_that_decides_a_shape_or_is_no_scalar_is_compiled_in():
    summed = fg.function(lambda x, axis, row: fg.reduce_sum(x, axis) + fg.constant(row))
    x = np.arange(4).reshape(2, 2).astype(np.int32)
    for axis, row in [(0, (1, 2)), (1, (1, 2)), (1, (3, 4)), (0, (3, 4))]:
        assert summed(x, axis, row).numpy().tolist() == (x.sum(axis) + row).tolist()


def test_a_fed_index_is_checked_and_its_error_names_the_right_line():
    first, first_line = fg.function(lambda x, at: fg.gather(x, at)), here()
    second, second_line = fg.function(lambda x, at: fg.gather(x, at)), here()
    for pick, line in [(first, first_line), (second, second_line)]:
        for at in range(3):
            np.testing.assert_array_equal(pick(X, at), X[at])
        with pytest.raises(fg.errors.InvalidArgumentError, match=rf"(?s)9 is not in.*{line}"):
            pick(X, 9)


def test_each_function_keeps_its_own_variables_and_random_numbers(compiled):
    def make(seed, scale):
        total = fg.Variable(0.0)
        return lambda: total.assign_add(scale * fg.random.uniform([], seed=seed))

    def run(wrap):
        fg.random.set_seed(1)
        functions = [wrap(make(seed, 2.0 + seed)) for seed in (1, 2)]
        return [float(function()) for function in functions * 2]

    assert run(fg.function) == run(lambda f: fg.function(f, jit_compile=False))


def test_shared_code_is_freed_with_its_last_function():
    traced = fg.function(scaled)
    for rate in RATES[:3]:
        traced(X, rate)
    assert code_sharing._templates
    del traced
    gc.collect()
    assert not code_sharing._templates
