"""fg.gradients and fg.hessians."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import floats


def test_gradients_are_tensorflows(tf):
    def results(tf):
        w, table = tf.Variable(floats(3, 3)), tf.Variable(floats(4, 3), trainable=False)
        layer = tf.function(lambda x: tf.tanh(x @ w))

        @tf.function
        def program(x):
            a = tf.exp(x)
            b = a * x + tf.gather(table, [1, 1])
            _, c = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, layer(y)), (0, b))
            d = tf.cond(x[0, 0] > 0, lambda: c * c, lambda: c + a)
            unused = tf.constant(1.0)
            method = tf.AggregationMethod.EXPERIMENTAL_TREE
            (slope,) = tf.gradients(d, x)
            return (
                tf.gradients(d, [x, w, a, unused], aggregation_method=method),
                tf.gradients([b, d], [x, a], [x, None], stop_gradients=[a]),
                tf.gradients(b, [unused, w], unconnected_gradients="zero"),
                tf.gradients(b, table)[0].values,
                tf.gradients(slope * slope, x),
                tf.hessians(b * b, [x]),
            )

        return program(tf.constant(floats(2, 3)))

    assert_same(results(fg), results(tf))


def test_a_hessian_passes_through_a_loop_that_reads_a_variable():
    scale = fg.Variable(2.0)

    @fg.function
    def curvature(x):
        y = fg.constant(1.0)
        for _ in fg.range(2):
            y *= scale * x[0] * x[1]
        return fg.hessians(y, [x, scale])

    of_x, of_scale = curvature(fg.constant([1.0, 3.0]))
    assert (of_x.numpy().tolist(), of_scale.numpy()) == ([[72, 48], [48, 8]], 18)


def test_gradients_can_be_asked_for_in_a_branch():
    @fg.function
    def slope(x):
        square = x * x
        return fg.gradients(square * x, x)[0] if x > 0 else x

    assert slope(fg.constant(2.0)).numpy() == 12


def test_tapes_and_accumulators_see_gradients_of_calls():
    scale = fg.Variable(1.0)
    cube = fg.function(lambda x: (scale * x) ** 3)

    @fg.function
    def curvatures(x):
        with fg.autodiff.ForwardAccumulator(x, 1.0) as accumulator, fg.GradientTape() as tape:
            tape.watch(x)
            (slope,) = fg.gradients(cube(x), x)
        return accumulator.jvp(slope), *tape.gradient(slope, [x, scale])

    np.testing.assert_array_equal(curvatures(fg.constant(2.0)), [12, 12, 36])


def test_misuse_is_refused():
    x = fg.constant(1.0)
    for function in (fg.gradients, fg.hessians):
        with pytest.raises(RuntimeError, match="GradientTape"):
            function(x, x)
    with pytest.raises(ValueError, match="grad_ys"):
        fg.function(lambda x: fg.gradients([x, x], x, [x]))(x)
    with pytest.raises(ValueError, match="AggregationMethod"):
        fg.function(lambda x: fg.gradients(x, x, aggregation_method=7))(x)
    with pytest.raises(TypeError, match="grad_ys"):
        fg.function(lambda x: fg.gradients(fg.complex(x, x), x))(x)
