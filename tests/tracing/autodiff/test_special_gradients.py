"""Custom gradients, Jacobians and sparse gradients, against TensorFlow."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats


def skewed(tf, w):
    """A function whose stated gradient is not its true one, and uses a forward result."""

    @tf.custom_gradient
    def function(x):
        y = tf.exp(x) * w

        def gradient(upstream, unused, variables):
            return 3 * upstream * y, [upstream * x * variables[0]]

        return (y, x * x), gradient

    return lambda x: function(x)[0]


def plain(tf, f, x):
    return f(x * x)


def in_a_loop(tf, f, x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, a: (i + 1, f(a) / 4), (0, x))[1]


def in_a_branch(tf, f, x):
    return tf.cond(x[0] > 0, lambda: f(x), lambda: x)


def two_orders(tf, function, x, w):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = function(x)
        first = inner.gradient(y, [x, w])
    return y, first, outer.gradient(first[0], x)


@pytest.mark.parametrize("program", [plain, in_a_loop, in_a_branch])
def test_custom_gradient_applies_wherever_the_tape_is(tf, program, engine):
    start, weights = np.array([0.5, -0.3]), np.array([0.9, 1.2])
    theirs, w, x = tf.Variable(weights), fg.Variable(weights), fg.constant(start)
    expected = two_orders(
        tf, lambda x: program(tf, skewed(tf, theirs), x), tf.constant(start), theirs
    )

    def function(x):
        return program(fg, skewed(fg, w), x)

    assert_same(two_orders(fg, function, x, w), expected, "eager")
    assert_same(two_orders(fg, fg.function(function), x, w), expected, "tape outside")
    assert_same(fg.function(lambda x: two_orders(fg, function, x, w))(x), expected, "tape inside")


def slope(function, x):
    with fg.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def test_method_may_have_a_custom_gradient_and_python_control_flow():
    class Clipper:
        limit = 2.0

        @fg.custom_gradient
        def __call__(self, x, scale):
            def gradient(upstream):
                return (upstream * self.limit if x > 0 else upstream), None

            return (x * scale if x > 0 else x), gradient

    def function(x):
        return Clipper()(x, 5.0)

    assert [slope(f, fg.constant(1.0)).numpy() for f in (function, fg.function(function))] == [2, 2]


def test_faulty_custom_gradient_fails_only_when_it_is_needed():
    twice = fg.function(fg.custom_gradient(lambda x: (2 * x, lambda upstream: (x, x))))
    assert twice(fg.constant(1.0)).numpy() == 2
    with pytest.raises(ValueError, match="each of the 1 arguments"):
        slope(twice, fg.constant(1.0))


def test_custom_gradient_must_account_for_variables():
    w = fg.Variable(1.0, name="w")
    with pytest.raises(TypeError, match="w:0"):
        fg.custom_gradient(lambda x: (x * w, lambda upstream: upstream))(1.0)


def test_jacobians_and_hessians_are_tensorflows(tf):
    def program(tf, x, w, unused):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape(persistent=True) as tape:
                tape.watch([x, w, unused])
                y = tf.tanh(x @ tf.gather(w, [0, 0, 2]))
            per_example = tape.batch_jacobian(y, x)
        return (
            tape.jacobian(y, {"x": x, "w": w, "unused": unused}),
            tape.jacobian(y, unused, "zero").shape.rank,
            per_example,
            outer.jacobian(per_example, x),
        )

    def as_tensors(tf, *inputs):
        first, rank, *rest = program(tf, *inputs)
        return first, tf.constant(rank), rest

    assert_like_tensorflow(tf, as_tensors, floats(2, 3), floats(3, 2), floats(1))


def test_jacobian_of_an_empty_target_for_a_variable_is_empty():
    w = fg.Variable([1.0, 2.0])
    with fg.GradientTape() as tape:
        y = w[:0]
    assert tape.jacobian(y, w).shape == [0, 2]


SPARSE_OR_NOT = {
    "look-up": lambda tf, w: tf.nn.embedding_lookup(w, [[2, 0], [2, 2]]),
    "one row": lambda tf, w: tf.gather(tf.identity(w), 1),
    "two look-ups": lambda tf, w: tf.gather(w, [1]) * w.sparse_read([1]),
    "call": lambda tf, w: tf.function(lambda: tf.gather(w, [1, 1]))(),
    "also dense": lambda tf, w: tf.gather(w, [1]) * w,
    "columns": lambda tf, w: tf.gather(w, [1], axis=1),
    "sum": lambda tf, w: tf.gather(w + w, [1]),
    "computed": lambda tf, w: tf.gather(w * w, [1]),
}


@pytest.mark.parametrize("program", SPARSE_OR_NOT.values(), ids=SPARSE_OR_NOT)
def test_gradient_is_sparse_where_tensorflows_is(tf, program):
    def gradient(tf, w):
        with tf.GradientTape() as tape:
            y = program(tf, w) ** 2
        return tape.gradient(y, w)

    expected, w = gradient(tf, tf.Variable(floats(3, 2))), fg.Variable(floats(3, 2))
    for actual in (gradient(fg, w), fg.function(gradient)(fg, w)):
        assert isinstance(actual, fg.IndexedSlices) == isinstance(expected, tf.IndexedSlices)
        assert actual.shape == [3, 2]
        assert_same(2 * actual, 2 * tf.convert_to_tensor(expected))


def test_sparse_gradient_updates_only_its_rows():
    w = fg.Variable(fg.ones([3, 1]))
    with fg.GradientTape() as tape:
        y = fg.gather(w, [2, 2])
    gradient = tape.gradient(y, w)
    assert gradient.indices.numpy().tolist() == [2, 2]
    fg.function(w.scatter_add)(gradient)
    assert w.numpy().tolist() == [[1], [1], [3]]


def test_a_random_op_that_has_a_gradient_keeps_it_in_a_branch():
    @fg.function(jit_compile=False)
    def slope(alpha):
        with fg.GradientTape() as tape:
            tape.watch(alpha)
            y = fg.cond(alpha > 0, lambda: fg.raw_ops.RandomGamma(shape=[1], alpha=alpha), ones)
        return tape.gradient(y, alpha)

    def ones():
        return fg.ones([1])

    assert slope(fg.constant(2.0)).numpy() > 0
