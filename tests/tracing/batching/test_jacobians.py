"""Jacobians batch their backward passes, a chunk at a time."""

import tracemalloc

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import floats

X, W = floats(3, 4), floats(4, 4, seed=1)


def jacobians(tf, x, **options):
    w = tf.constant(W)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, w])
        y = tf.function(lambda x: tf.tanh(x @ w))(x)
        y = tf.cond(y[0, 0] < 2, lambda: y * y, lambda: y)
        y = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.sin(y @ w)), (0, y))[1]
    return *tape.jacobian(y, [x, w], **options), tape.batch_jacobian(y, x, **options)


@pytest.mark.parametrize(
    "options", [{}, {"parallel_iterations": 5}, {"experimental_use_pfor": False}], ids=str
)
def test_jacobians_are_tensorflows_whatever_the_chunks(tf, options):
    expected = jacobians(tf, tf.constant(X), experimental_use_pfor=False)
    assert_same(jacobians(fg, fg.constant(X), **options), expected, "eager")
    for spec in (fg.TensorSpec([3, 4]), fg.TensorSpec([None, 4])):
        assert_same(fg.function(lambda x: jacobians(fg, x, **options), [spec])(X), expected)


def square_jacobian(x, **options):
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.jacobian(y, x, **options)


def test_a_jacobian_is_no_loop_unless_chunks_are_asked_for():
    def dump(**options):
        traced = fg.function(lambda x: square_jacobian(x, **options))
        return traced.get_concrete_function(X).dump(optimized=True)

    assert "While" not in dump()
    assert "float32[4,3,4] = Mul(" in dump(parallel_iterations=5)
    with pytest.raises(ValueError, match="must be positive"):
        dump(parallel_iterations=0)


def test_a_jacobian_can_be_differentiated_and_batched():
    def second(x):
        with fg.GradientTape() as tape:
            tape.watch(x)
            first = square_jacobian(x, parallel_iterations=3)
        return tape.jacobian(first, x)

    expected = np.zeros((3, 4, 4, 4), np.float32)
    expected[:, *np.diag_indices(4, 3)] = 2
    assert_same(second(fg.constant(X[0])), expected[0])
    assert_same(fg.vectorized_map(second, X, warn=False), expected)


def test_a_tall_jacobian_needs_far_less_memory_than_its_seeds():
    times, scale = fg.range(12_000, dtype=fg.float32), fg.Variable(2.0)
    with fg.GradientTape() as tape:
        y = scale * times
    tracemalloc.start()
    try:
        found = tape.jacobian(y, scale)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(found, times)
    assert peak < len(times) ** 2 * 4 / 4
