import time

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats, ints


def with_gradient(tf, function, *sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = tf.nest.flatten(function())
        loss = tf.add_n([tf.reduce_sum(tf.sin(x)) for x in results if x.dtype == tf.float32])
    return results, tape.gradient(loss, sources)


def test_stateless_and_general_dropout_drop_what_tensorflows_do(tf):
    def program(tf, x, rate, seed):
        def sampler(shape, dtype):
            return tf.random.stateless_uniform(shape, seed + 1, dtype=dtype)

        layers = tf.nn.experimental
        return with_gradient(
            tf,
            lambda: [
                layers.stateless_dropout(x, 0.3, seed),
                layers.stateless_dropout(x, rate, seed, "philox", [5, 1]),
                layers.stateless_dropout(x, 0, seed),
                layers.general_dropout(x, 0.5, sampler),
            ],
            x,
        )

    assert_like_tensorflow(tf, program, floats(5, 7), np.float32(0.6), np.int32([1, 2]))


def test_approximate_searches_are_tensorflows_compiled_ones(tf):
    def program(tf, x):
        return with_gradient(
            tf,
            lambda: [
                tf.nn.approx_min_k(x, 2),
                tf.nn.approx_max_k(x, 3, 0),
                tf.approx_top_k(x, 1, -2),
            ],
            x,
        )

    x = floats(5, 4, 3)
    expected = tf.function(lambda x: program(tf, x), jit_compile=True, autograph=False)(
        tf.constant(x)
    )
    assert_same(program(fg, fg.constant(x)), expected)
    assert_same(
        fg.function(lambda x: program(fg, x), [fg.TensorSpec(None)], jit_compile=True)(x), expected
    )
    assert_same(fg.nn.approx_max_k([1, np.nan, 2], 2).indices, np.int32([2, 0]))
    with pytest.raises(fg.errors.InvalidArgumentError, match="only 3 elements"):
        fg.nn.approx_min_k(x, 4)


def test_isotonic_regression_is_tensorflows(tf):
    def program(tf, x, counts):
        fit = tf.nn.isotonic_regression
        return with_gradient(tf, lambda: [fit(x), fit(x, False, 0)], x), fit(counts, axis=-2)

    assert_like_tensorflow(tf, program, floats(4, 6), ints(2, 5, 3))


def test_seeded_fractional_pools_are_tensorflows_on_every_call(tf):
    def program(tf, x):
        def pools():
            return [
                tf.nn.fractional_max_pool(x, 1.5, seed=4),
                tf.nn.fractional_max_pool(x, 1.5, seed=4),
                tf.nn.fractional_avg_pool(x, [1, 1.2, 3.5, 1], True, True, seed=9),
            ]

        return with_gradient(tf, pools, x)

    assert_like_tensorflow(tf, program, floats(2, 20, 13, 2))


def test_an_unseeded_fractional_pool_takes_new_windows_and_its_gradient_follows_them():
    x = fg.reshape(fg.range(100.0), [1, 100, 1, 1])
    pool = fg.function(lambda x: fg.nn.fractional_max_pool(x, [1, 1.5, 1, 1]))
    with fg.GradientTape() as tape:
        tape.watch(x)
        pooled, rows, _ = pool(x)
    assert np.flatnonzero(tape.gradient(pooled, x)).tolist() == (rows[1:] - 1).numpy().tolist()
    assert rows.numpy().tolist() != pool(x).row_pooling_sequence.numpy().tolist()
    with pytest.raises(ValueError, match="pooling_ratio"):
        fg.nn.fractional_avg_pool(x, 0.5)


def test_with_space_to_batch_is_tensorflows(tf):
    def program(tf, x, filters):
        def convolve(images, count, padding):
            return tf.nn.conv2d(images, filters, 1, padding)

        def pool(images, count, padding):
            return tf.nn.max_pool(images, [1, 1, 2, 1], 1, padding)

        spread = tf.nn.with_space_to_batch
        return [
            spread(x, [2, 3], "SAME", convolve, [3, 2]),
            spread(x, [1, 1], "SAME", convolve),
            spread(x, [2, 2], [[0, 0], [1, 2], [0, 1], [0, 0]], convolve),
            spread(x, [3], "VALID", pool, spatial_dims=[2]),
        ]

    assert_like_tensorflow(tf, program, floats(1, 7, 8, 2), floats(3, 2, 2, 1))
    with pytest.raises(ValueError, match="filter_shape"):
        fg.nn.with_space_to_batch(floats(1, 4, 1), [2], "SAME", None)


def test_fake_quantization_is_tensorflows(tf):
    def program(tf, x, low, high):
        q = tf.quantization

        def rounded():
            return [
                q.fake_quant_with_min_max_args(x, -1, 1, 4),
                q.fake_quant_with_min_max_vars(x, low[0], high[0], narrow_range=True),
                q.fake_quant_with_min_max_vars_per_channel(x, low, high, 3),
                q.quantize_and_dequantize(x, 0, 0, num_bits=3),
                q.quantize_and_dequantize(x, low, high, axis=-1),
                q.quantize_and_dequantize_v2(x, low[0], high[0], range_given=True),
            ]

        return with_gradient(tf, rounded, x, low, high), [
            q.fake_quant_with_min_max_args_gradient(x, x, max=1),
            q.fake_quant_with_min_max_vars_gradient(x, x, -1, 1),
            q.fake_quant_with_min_max_vars_per_channel_gradient(x, x, low, high),
        ]

    assert_like_tensorflow(
        tf, program, floats(6, 2), np.float32([-1, -0.4]), np.float32([0.7, 1.5])
    )


def test_top_level_ops_are_tensorflows(tf):
    def program(tf, x, filters):
        through = tf.grad_pass_through(tf.round)
        return [
            tf.conv(x, filters, [1, 1, 1, 1], "SAME"),
            tf.extract_volume_patches(x[None], [1, 1, 2, 2, 1], [1] * 5, "VALID"),
            tf.fingerprint(x),
            tf.guarantee_const(x),
            with_gradient(tf, lambda: through(x), x),
        ]

    assert_like_tensorflow(tf, program, floats(1, 4, 4, 2), floats(2, 2, 2, 3))


def test_the_transposes_of_a_convolution_are_its_gradients(tf):
    x, filters, y = floats(1, 5, 5, 2), floats(2, 2, 2, 3), floats(1, 3, 3, 3)
    sources, geometry = [tf.constant(x), tf.constant(filters)], ([1, 2, 2, 1], "SAME")
    with tf.GradientTape() as tape:
        tape.watch(sources)
        result = tf.nn.conv2d(*sources, *geometry)
    transposes = fg.conv2d_backprop_input_v2, fg.conv2d_backprop_filter_v2
    found = [transpose(x, filters, y, *geometry) for transpose in transposes]
    assert_same(found, tape.gradient(result, sources, tf.constant(y)))


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function])
def test_a_gradient_passes_through_an_assignment(wrap):
    x, z = fg.Variable(1.0), fg.Variable(3.0)

    def step():
        with fg.GradientTape() as tape:
            y = fg.grad_pass_through(x.assign)(z**2)
        return tape.gradient(y, z)

    assert (wrap(step)().numpy(), x.numpy()) == (6, 9)


def test_a_traced_function_reads_the_clock_at_each_timestamp(monkeypatch):
    twice = fg.function(lambda: fg.stack([fg.timestamp(), fg.timestamp()]))
    twice()
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "time", lambda: next(ticks))
    readings = [*twice().numpy(), *twice().numpy()]
    assert readings == sorted(set(readings))


def test_a_deterministic_fractional_pool_ignores_the_global_seed():
    def bounds():
        options = {"pooling_ratio": [1, 1.44, 1.44, 1], "deterministic": True, "seed": 3}
        return fg.raw_ops.FractionalAvgPool(value=fg.ones([1, 40, 40, 1]), **options)[1]

    expected = bounds().numpy().tolist()
    fg.random.set_seed(5)
    assert fg.function(bounds)().numpy().tolist() == expected
