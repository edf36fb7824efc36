"""IndexedSlices are kept, and clipped, as in TensorFlow."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same

TABLE = np.arange(8, dtype=np.float32).reshape(4, 2)


def form(tf, x):
    """Whether it is sparse, the sum of its stored squares, and the tensor that it stands for."""
    is_sparse = isinstance(x, tf.IndexedSlices)
    return np.array(is_sparse), tf.linalg.global_norm([x]), tf.convert_to_tensor(x)


FUNCTIONS = {
    "cast": lambda tf, g: tf.cast(g, tf.float64),
    "identity": lambda tf, g: tf.identity(g),
    "stop_gradient": lambda tf, g: tf.stop_gradient(g),
    "tuple": lambda tf, g: tf.tuple([g])[0],
    "scalar_mul": lambda tf, g: tf.scalar_mul(3.0, g),
    "clip_by_value": lambda tf, g: tf.clip_by_value(g, 1.0, 2.5),
    "clip_by_norm": lambda tf, g: tf.clip_by_norm(g, 2.0, axes=[1]),
    "clip_by_global_norm": lambda tf, g: tf.clip_by_global_norm([g, None, TABLE], 1.0)[0][0],
    "add_n": lambda tf, g: tf.add_n([g, g]),
    "zeros_like": lambda tf, g: tf.zeros_like(g),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_function_of_indexed_slices(tf, function):
    def program(tf):
        g = tf.IndexedSlices(*map(tf.constant, (TABLE[:3], [1, 1, 3], [4, 2])))
        return function(tf, g)

    for f in (program, fg.function(program, jit_compile=False)):
        assert_same(form(fg, f(fg)), form(tf, program(tf)))


def rows(tf, x):
    return tf.gather(x, [3, 1, 3])


PROGRAMS = {
    "cast": lambda tf, w, p: rows(tf, tf.cast(w, tf.float64)),
    "negated and shifted": lambda tf, w, p: rows(tf, -w + 1),
    "add_n": lambda tf, w, p: rows(tf, tf.add_n([w, w])),
    "ensure_shape": lambda tf, w, p: rows(tf, tf.ensure_shape(tf.identity_n([w])[0], [4, 2])),
    "joined rows": lambda tf, w, p: rows(tf, tf.concat([TABLE[:2], w], 0)),
    "joined columns": lambda tf, w, p: rows(tf, tf.concat([w, w], -1)),
    "gather_nd": lambda tf, w, p: tf.gather_nd(w, [[1], [1]]),
    "mask": lambda tf, w, p: tf.boolean_mask(w, [True, False, True, True]),
    "both sides": lambda tf, w, p: tf.cond(p, lambda: rows(tf, w), lambda: tf.gather(w, [0])),
    "dense side": lambda tf, w, p: tf.cond(p, lambda: rows(tf, w), lambda: w * 2),
    "one side": lambda tf, w, p: tf.cond(p, lambda: rows(tf, w), lambda: tf.ones([3, 2])),
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_traced_gradient_has_tensorflows_form(tf, program):
    def gradient(tf, w, p):
        with tf.GradientTape() as tape:
            y = program(tf, w, p) ** 2
        return tape.gradient(y, w)

    theirs = tf.function(lambda w, p: gradient(tf, w, p), autograph=False)
    ours = fg.function(lambda w, p: gradient(fg, w, p))
    for p in (True, False):
        expected = form(tf, theirs(tf.Variable(TABLE), tf.constant(p)))
        assert_same(form(fg, ours(fg.Variable(TABLE), fg.constant(p))), expected)


@pytest.mark.parametrize("widths", [(fg.int32, fg.int64), (fg.int64, fg.int32)])
def test_branches_may_give_indices_of_different_widths(widths):
    def rows(index):
        indices = fg.constant([index], widths[index])
        return lambda: fg.IndexedSlices(fg.ones([1]), indices, fg.constant([2]))

    choose = fg.function(lambda first: fg.convert_to_tensor(fg.cond(first, rows(0), rows(1))))
    assert choose(fg.constant(True)).numpy().tolist() == [1, 0]
    assert choose(fg.constant(False)).numpy().tolist() == [0, 1]
