"""Ragged tensors packed into variants, and variant tensors of rank 1 or more."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same

VALUES = np.arange(12, dtype=np.float32).reshape(6, 2)
OUTER, INNER = np.array([0, 2, 2, 3, 4]), np.array([0, 1, 4, 4, 6])


def pack(tf, splits, values, batched):
    return tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=splits, rt_dense_values=values, batched_input=batched
    )


def unpack(tf, variant, depth, dtype="float32"):
    splits, values = tf.raw_ops.RaggedTensorFromVariant(
        encoded_ragged=variant, input_ragged_rank=-1, output_ragged_rank=depth, Tvalues=dtype
    )
    return [*splits, values]


def test_variants_are_stacked_indexed_and_held_in_lists(tf):
    def program(tf, outer, inner, values):
        rows, whole = pack(tf, [outer, inner], values, True), pack(tf, [inner], values, False)
        array = tf.TensorArray(tf.variant, 4).unstack(rows).write(1, whole)
        return [
            unpack(tf, rows, 2),
            unpack(tf, whole, 1),
            unpack(tf, rows[2], 1),
            unpack(tf, rows[::-1], 2),
            unpack(tf, tf.gather(rows, [3, 0, 0]), 2),
            unpack(tf, tf.stack([whole, tf.unstack(rows, 4)[0]]), 2),
            unpack(tf, tf.reshape(tf.stack([rows, rows]), [4, 2]), 3),
            unpack(tf, array.stack(), 2),
            unpack(tf, array.read(3), 1),
            unpack(tf, pack(tf, [], values, True), 0),
            unpack(tf, pack(tf, [], values, True), 1),
            tf.shape(rows),
        ]

    assert_like_tensorflow(tf, program, OUTER, INNER, VALUES)


def weighted_rows(tf, splits, values):
    """The squares in row i are weighted by i + 1, and the last row is never read."""
    rows = tf.TensorArray(tf.variant, 4).unstack(pack(tf, [splits], values, True))

    def step(i, out):
        (row,) = unpack(tf, rows.read(i), 0)
        return i + 1, out.write(i, pack(tf, [], row * row * tf.cast(i + 1, tf.float32), False))

    start = 0, tf.TensorArray(tf.variant, 3, element_shape=[])
    return unpack(tf, tf.while_loop(lambda i, _: i < 3, step, start)[1].stack(), 1)[-1]


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function])
def test_gradients_of_two_orders_pass_through_a_loop_over_variants(wrap):
    values, weights = fg.constant(VALUES), np.float32([1, 2, 2, 2, 0, 0])[:, None]
    with fg.GradientTape() as outer:
        outer.watch(values)
        with fg.GradientTape() as inner:
            inner.watch(values)
            result = wrap(weighted_rows)(fg, fg.constant(INNER), values)
        first = inner.gradient(result, values)
    second = outer.gradient(first, values)
    assert_same([first, second], [2 * weights * VALUES, 2 * weights * np.ones_like(VALUES)])


def test_a_ragged_map_fn_that_tensorflow_traced_runs_and_is_differentiated(tf, tmp_path):
    def forward(values):
        ragged = tf.RaggedTensor.from_nested_row_splits(values, [OUTER, INNER])
        mapped = tf.map_fn(lambda row: row * tf.reduce_sum(row), ragged)
        return tf.map_fn(lambda row: row[::-1] ** 2, mapped.merge_dims(1, 2)).flat_values

    def with_gradient(tf, function, values):
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = function(values)
        return result, tape.gradient(result, values)

    module, signature = tf.Module(), [tf.TensorSpec([None, 2])]
    module.forward = tf.function(forward, signature)
    module.both = tf.function(lambda x: with_gradient(tf, forward, x), signature)
    tf.saved_model.save(module, str(tmp_path))
    loaded, expected = fg.saved_model.load(tmp_path), module.both(VALUES)
    assert_same(loaded.both(VALUES), expected)
    assert_same(with_gradient(fg, loaded.forward, fg.constant(VALUES)), expected)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda rows: unpack(fg, rows, 2), "ragged_rank 1"),
        (lambda rows: unpack(fg, rows, 1, "int32"), "dtype int32"),
        (lambda rows: unpack(fg, fg.TensorArray(fg.float32, 1).flow, 1), "not hold a ragged"),
        (lambda rows: fg.TensorArray(fg.float32, flow=rows[0]).read(0), "not a list"),
        (lambda rows: pack(fg, [OUTER], VALUES, True), "must rise from 0 to 6"),
    ],
)
def test_a_variant_that_holds_something_else_is_refused(attempt, message):
    with pytest.raises(fg.errors.InvalidArgumentError, match=message):
        attempt(pack(fg, [INNER], VALUES, True))
