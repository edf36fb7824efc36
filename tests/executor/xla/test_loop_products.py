"""Matrix products leave the bodies of compiled loops, and results and errors stay the same."""

import re

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import floats

STEPS, BATCH, WIDTH = 40, 4, 64
INPUTS = floats(STEPS, BATCH, WIDTH, dtype=np.float64)
WEIGHTS = floats(WIDTH, WIDTH, dtype=np.float64) / 16


def slopes(tf, rows, w, n):
    with tf.GradientTape() as tape:
        tape.watch(rows)
        state, items = rows[0], tf.TensorArray(rows.dtype, STEPS).unstack(rows)
        for t in tf.range(n - 1, -1, -1):
            projected = items.read(t) @ w + tf.matmul(tf.sin(rows[-t]), w, transpose_b=True)
            state = tf.tanh(projected + state @ w)
    return state, tape.gradient(state, [rows, w], unconnected_gradients="zero")


def product_shapes(function, *arguments):
    text = function.get_concrete_function(*arguments).dump("hlo")
    return set(re.findall(r"f64\[([\d,]+)\]\S* dot\(", text))


def test_input_projections_are_one_product_for_all_steps(tf):
    w, rows = fg.Variable(WEIGHTS), fg.constant(INPUTS)
    traced = fg.function(lambda rows: slopes(fg, rows, w, STEPS))
    assert_same(traced(rows), slopes(tf, tf.constant(INPUTS), tf.Variable(WEIGHTS), STEPS))
    assert f"{STEPS * BATCH},{WIDTH}" in product_shapes(traced, rows)


def test_weight_gradients_are_summed_in_blocks_for_any_count(tf):
    w, rows = fg.Variable(WEIGHTS), fg.constant(INPUTS)
    traced = fg.function(lambda rows, n: slopes(fg, rows, w, n))
    for n in (0, 1, 32, 39):
        expected = slopes(tf, tf.constant(INPUTS), tf.Variable(WEIGHTS), n)
        assert_same(traced(rows, fg.constant(n)), expected, f"{n}")
    text = traced.get_concrete_function(rows, fg.constant(0)).dump("hlo")
    assert text.count(" while(") == 3


def test_weights_that_the_loop_writes_are_read_in_each_step():
    w = fg.Variable(WEIGHTS)

    @fg.function
    def total(rows):
        found = rows[0]
        for t in fg.range(8):
            found += rows[t] @ w
            w.assign(w / 2)
        return found

    expected = INPUTS[0] + sum(INPUTS[t] @ WEIGHTS / 2**t for t in range(8))
    assert_same(total(fg.constant(INPUTS)), expected)


def test_bad_index_of_a_hoisted_product_fails_in_its_turn():
    steps = fg.Variable(0)

    @fg.function
    def total(rows, w):
        found = rows[0]
        for t in fg.range(STEPS - 3, STEPS + 3):
            found += rows[t] @ w
            steps.assign_add(1)
        return found

    with pytest.raises(fg.errors.InvalidArgumentError, match=f"index {STEPS} of dimension 0"):
        total(fg.constant(INPUTS), fg.constant(WEIGHTS))
    assert steps.numpy() == 3


def test_sum_that_the_loop_looks_at_is_always_current():
    @fg.function
    def count(x):
        total, steps = fg.zeros([WIDTH, WIDTH]), 0
        while total[0, 0] < 40:
            total, steps = fg.add_n([total, fg.matmul(x, x, transpose_a=True)]), steps + 1
        return steps

    assert count(fg.ones([8, WIDTH])).numpy() == 5
