import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.misuse import assert_fails_like_tensorflow
from support.samples import floats

LOGITS = np.float32([[0, 1, -np.inf, 2], [5, 5, 5, 5]])


@pytest.fixture(autouse=True)
def unseed_afterwards(tf):
    yield
    tf.random.set_seed(None)
    fg.random.set_seed(None)


def draws(tf, seed):
    return [
        tf.random.uniform([2, 3], -1, 3, seed=seed),
        tf.random.uniform([5], -4, 9, tf.int64, seed=seed),
        tf.random.normal([3], 2.0, 0.5, tf.float64, seed=seed),
        tf.random.truncated_normal([7], stddev=3.0, seed=seed),
        tf.random.shuffle(tf.range(11), seed=seed),
    ]


@pytest.mark.parametrize(("global_seed", "op_seed"), [(7, None), (0, 0), (2**40, -3), (None, 5)])
def test_seeded_eager_draws_are_tensorflows(tf, global_seed, op_seed):
    def program(tf):
        tf.random.set_seed(global_seed)
        return [draws(tf, op_seed) for _ in range(3)]

    assert_same(program(fg), program(tf))


@pytest.mark.parametrize(("op_seed", "jit_compile"), [(None, True), (None, False), (4, False)])
def test_seeded_functions_draw_what_tensorflows_do(tf, op_seed, jit_compile):
    def program(tf, **options):
        def everything():
            classes = tf.random.categorical(LOGITS, 5, tf.int32, seed=op_seed)
            return draws(tf, op_seed), classes, tf.random.uniform([], seed=op_seed)

        tf.random.set_seed(1)
        traced = tf.function(everything, **options)
        return [traced() for _ in range(3)]

    assert_same(program(fg, jit_compile=jit_compile), program(tf))


def test_host_and_compiled_code_draw_the_same_bits():
    def sample():
        return [fg.random.uniform([999], dtype=t, seed=1) for t in (fg.float32, fg.float64)]

    fg.random.set_seed(2)
    host, compiled = (fg.function(sample, jit_compile=jit)() for jit in (False, True))
    assert [x.numpy().tobytes() for x in host] == [x.numpy().tobytes() for x in compiled]


@pytest.mark.parametrize("seed_when_traced", [None, 1, 3])
def test_function_gives_new_values_until_the_seed_is_set_again(seed_when_traced):
    fg.random.set_seed(seed_when_traced)
    sample = fg.function(lambda: fg.random.uniform([4]), jit_compile=True)
    sample()

    def two_calls(seed):
        fg.random.set_seed(seed)
        return [sample().numpy().tolist() for _ in range(2)]

    first, second = two_calls(3)
    assert first != second
    assert two_calls(3) == [first, second] != two_calls(4)


def test_each_iteration_of_a_compiled_loop_draws_anew():
    @fg.function(jit_compile=True)
    def last_two():
        def step(i, old, new):
            return i + 1, new, fg.random.normal([3])

        return fg.while_loop(lambda i, *_: i < 4, step, (0, fg.zeros([3]), fg.zeros([3])))[1:]

    assert len(np.unique(last_two())) == 6


def test_eager_draws_repeat_after_set_seed_and_leave_no_streams_behind():
    def many():
        fg.random.set_seed(9)
        return [(draws(fg, None), fg.random.categorical(LOGITS, 8)) for _ in range(5)]

    assert_same(many(), many())
    assert len(fg.context().random._shared) <= 1


def test_unseeded_draws_differ_and_have_the_right_distribution():
    assert fg.random.uniform([], dtype=fg.float64) != fg.random.uniform([], dtype=fg.float64)
    count = 40_000
    # Each bound is more than seven standard errors.
    shares = np.bincount(fg.random.categorical(np.log([[0.1, 0.6, 0.3]]), count)[0]) / count
    np.testing.assert_allclose(shares, [0.1, 0.6, 0.3], atol=0.02)
    truncated = fg.random.truncated_normal([count]).numpy()
    assert abs(truncated).max() < 2
    assert truncated.std() == pytest.approx(0.8796, abs=0.03)


def test_shuffle_moves_whole_rows_of_any_dtype():
    rows = [[b"a", b"A"], [b"b", b"B"], [b"c", b"C"]]
    assert sorted(fg.function(fg.random.shuffle)(fg.constant(rows)).numpy().tolist()) == rows
    assert fg.random.shuffle(3).numpy() == 3


def test_stateless_draws_are_tensorflows(tf):
    def program(tf, seed, like):
        random = tf.random
        return (
            random.stateless_uniform(tf.shape(like), seed, like[0], 5.0),
            random.stateless_uniform([3], seed, 2, 9, tf.int32, alg="philox"),
            random.stateless_uniform([3], seed, None, None, tf.uint32),
            random.stateless_normal([3], random.split(seed, 3)[2], 1.0, 2.0),
            random.stateless_truncated_normal([], random.fold_in(seed, 6)),
        )

    assert_like_tensorflow(tf, program, np.int32([3, -4]), floats(2, 3))


MISUSES = {
    "integers without a bound": lambda tf: tf.random.uniform([1], dtype=tf.int32),
    "empty range": lambda tf: tf.random.uniform([1], 2, 2, tf.int32),
    "bools": lambda tf: tf.random.uniform([1], dtype=tf.bool),
    "negative size": lambda tf: tf.random.normal([-1]),
    "vector of logits": lambda tf: tf.random.categorical([1.0], 1),
    "float classes": lambda tf: tf.random.categorical(LOGITS, 1, tf.float32),
    "one bound": lambda tf: tf.random.stateless_uniform([1], [1, 2], dtype=tf.int32),
    "short seed": lambda tf: tf.random.stateless_normal([1], [1]),
    "algorithm": lambda tf: tf.random.stateless_normal([1], [1, 2], alg="mersenne"),
}


@pytest.mark.parametrize("misuse", MISUSES.values(), ids=MISUSES)
def test_misuse_raises_tensorflows_exception(tf, misuse):
    assert_fails_like_tensorflow(tf, misuse)


def test_a_whole_float_is_the_seed_that_it_equals():
    def draw(seed):
        fg.random.set_seed(1)
        return fg.random.uniform([3], seed=seed).numpy().tolist()

    assert draw(7.0) == draw(7)
