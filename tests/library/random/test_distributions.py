import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats


@pytest.fixture(autouse=True)
def unseed_afterwards(tf):
    yield
    tf.random.set_seed(None)
    fg.random.set_seed(None)


@pytest.mark.parametrize("traced", [False, True])
def test_seeded_gamma_and_poisson_draws_are_tensorflows(tf, traced):
    def program(tf):
        def draws():
            return [
                tf.random.gamma([5], [[0.3], [1], [7]], [1, 2], seed=1),
                tf.random.poisson([9], [0.5, 40], seed=2),
                tf.random.poisson([], 3, tf.int64, seed=3),
                tf.random.gamma([0], 2, dtype=tf.float64, seed=4),
            ]

        tf.random.set_seed(5)
        run = tf.function(draws) if traced else draws
        return run(), run()

    assert_same(program(fg), program(tf))


def test_stateless_draws_and_the_gradient_of_gamma_are_tensorflows(tf):
    def program(tf, seed, alpha):
        with tf.GradientTape() as tape:
            tape.watch(alpha)
            values = tf.random.stateless_gamma([4, 2, 3], seed, alpha, [[1.0], [2.0]])
        counts = tf.random.stateless_poisson([6, 3], seed, alpha * 9)
        classes = tf.random.stateless_categorical(alpha[None], 8, seed, tf.int32)
        return values, tape.gradient(values, alpha), counts, classes

    assert_like_tensorflow(tf, program, np.int32([3, 4]), floats(3, low=0.5, high=3))


def test_draws_with_only_a_global_seed_differ_and_then_repeat():
    def draws():
        fg.random.set_seed(1)
        return [(fg.random.gamma([9], 2), fg.random.poisson([9], 50)) for _ in range(2)]

    first, second = draws()
    assert not any(map(np.array_equal, first, second))
    assert_same(draws(), [first, second])


def test_impossible_parameters_end_the_sampling():
    assert np.isnan(fg.random.gamma([], [-1.0, np.nan]).numpy()).all()
    np.testing.assert_equal(fg.random.poisson([], [np.inf, np.nan]).numpy(), [np.inf, np.nan])
    with pytest.raises(fg.errors.InvalidArgumentError, match="too large for int32"):
        fg.random.poisson([], 1e12, fg.int32)


def test_the_global_generator_is_shared_and_can_be_replaced():
    original = fg.random.get_global_generator()
    assert fg.random.get_global_generator() is original
    fg.random.set_global_generator(fg.random.Generator.from_seed(1))
    try:
        drawn = fg.function(lambda: fg.random.get_global_generator().normal([3]))()
    finally:
        fg.random.set_global_generator(original)
    assert_same(drawn, fg.random.Generator.from_seed(1).normal([3]))


def test_initializers_give_tensorflows_values(tf):
    def program(tf):
        initializers = [
            tf.zeros_initializer(),
            tf.ones_initializer(),
            tf.constant_initializer([1, 2, 3, 4]),
            tf.random_normal_initializer(1, 2, seed=3),
            tf.random_uniform_initializer(seed=3),
        ]
        copies = [type(each).from_config(each.get_config()) for each in initializers]
        return [each([2, 2], tf.float64) for each in initializers * 2 + copies]

    assert_same(program(fg), program(tf))


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("kind", ["uniform", "log_uniform"])
def test_seeded_candidates_are_tensorflows(tf, kind, unique):
    def program(tf):
        tf.random.set_seed(1)
        sampler = getattr(tf.random, f"{kind}_candidate_sampler")
        return [tuple(sampler([[0, 8], [3, 4]], 2, 7, unique, 9, seed=2)) for _ in range(2)]

    assert_same(program(fg), program(tf))


def test_sampled_losses_and_their_gradients_are_tensorflows(tf):
    def program(tf):
        model = [tf.constant(floats(*shape)) for shape in [(9, 3), (9,), (2, 3)]]
        arguments = *model[:2], tf.constant([[0, 8], [1, 4]]), model[2], 5, 9, 2
        tf.random.set_seed(1)
        with tf.GradientTape() as tape:
            tape.watch(model)
            drawn = tf.random.uniform_candidate_sampler([[0, 8], [1, 4]], 2, 5, False, 9, seed=4)
            losses = [
                tf.nn.sampled_softmax_loss(*arguments, seed=3),
                tf.nn.nce_loss(*arguments, drawn),
            ]
        return losses, list(map(tf.convert_to_tensor, tape.gradient(losses, model)))

    assert_same(program(fg), program(tf))


@pytest.mark.parametrize("traced", [False, True])
def test_unigram_samplers_draw_and_learn_as_tensorflows_do(tf, traced, tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("the,9\na,b,4.5\ncat,1\ndog,0\nemu,2\n")

    def program(tf):
        def draws():
            true, fixed = (
                tf.constant([[1, 2], [2, 2]], tf.int64),
                tf.nn.fixed_unigram_candidate_sampler,
            )
            return [
                fixed(true, 2, 40, False, 7, "", 0.75, 2, unigrams=[9, 4, 1, 1, 3], seed=1),
                fixed(true, 2, 3, True, 5, str(path), seed=2),
                fixed(
                    true, 2, 9, False, 3, num_shards=2, shard=1, unigrams=[1, 2, 3, 4, 5, 6], seed=3
                ),
                tf.random.learned_unigram_candidate_sampler(true, 2, 30, False, 8, seed=4),
                tf.random.learned_unigram_candidate_sampler(true, 2, 4, True, 5, seed=5),
                tf.nn.all_candidate_sampler(true, 2, 4, True),
                tf.nn.compute_accidental_hits(true, [2, 0], 2),
            ]

        tf.random.set_seed(5)
        run = tf.function(draws) if traced else draws
        return run(), run(), run()

    expected = program(tf)
    assert_same(program(fg), expected)
    assert_same(program(fg), expected, "after the seed is set again")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unigrams": [1, 0, 0]}, "only 1 have a weight"),
        ({"unigrams": [1, 1]}, "2 weights"),
        ({"unigrams": [1, -1, 1]}, "not negative"),
        ({}, "either"),
        ({"vocab_file": __file__}, "Line 1 of"),
    ],
)
def test_weights_that_cannot_be_drawn_from_are_refused(options, message):
    with pytest.raises(fg.errors.InvalidArgumentError, match=message):
        fg.random.fixed_unigram_candidate_sampler([[0]], 1, 2, True, 3, **options)


def test_the_sampler_op_reads_no_file():
    sizes = {"num_true": 1, "num_sampled": 1, "unique": False, "range_max": 1}
    with pytest.raises(fg.errors.PermissionDeniedError):
        fg.raw_ops.FixedUnigramCandidateSampler([[0]], vocab_file=__file__, **sizes)


def test_binomials_truncated_normals_and_shuffles_are_tensorflows(tf):
    def program(tf, seed, x):
        more = tf.random.experimental
        return [
            tf.random.stateless_binomial([9, 2], seed, [10, 200], 0.8),
            tf.random.stateless_parameterized_truncated_normal([4, 5], seed, x, maxvals=3.0),
            more.stateless_shuffle(x, seed),
            more.index_shuffle(tf.range(5), seed, 70000),
            more.index_shuffle(2, seed, 3),
            tf.random_index_shuffle([0, 1], [1, 2, 3], 9, 6),
            more.stateless_split(more.stateless_fold_in(seed, 3)),
        ]

    assert_like_tensorflow(tf, program, np.int32([3, -4]), floats(5))


@pytest.mark.parametrize("traced", [False, True])
def test_a_generators_binomials_and_its_state_after_them_are_tensorflows(tf, traced):
    def program(tf):
        generator = tf.random.Generator.from_seed(7)

        def draw():
            return generator.binomial([5, 3, 2], [[4.0], [30.0], [900.0]], [0.2, 0.9])

        run = tf.function(draw) if traced else draw
        return run(), run(), generator.state.numpy()

    assert_same(program(fg), program(tf))


def test_a_count_that_is_not_a_number_gives_none():
    assert np.isnan(fg.random.stateless_binomial([], [1, 2], np.nan, 0.5, fg.float32))
    with pytest.raises(fg.errors.InvalidArgumentError, match="NaN"):
        fg.random.stateless_binomial([], [1, 2], np.nan, 0.5)


@pytest.mark.parametrize(("low", "high"), [(-1.0, 3.0), (0.2, 0.9), (5.0, np.inf)])
def test_many_truncated_normals_have_their_distribution(low, high):
    from scipy.special import ndtr

    drawn = fg.random.stateless_parameterized_truncated_normal([40000], [1, 2], 0.0, 1.0, low, high)
    quantiles = (ndtr(-low) - ndtr(-np.sort(drawn).astype(float))) / (ndtr(-low) - ndtr(-high))
    # The Kolmogorov-Smirnov bound at the level 0.001.
    assert abs(quantiles - np.linspace(0, 1, 40000)).max() < 1.95 / 200


@pytest.mark.parametrize("last", [2, 2**16 - 1, 2**16, 2**16 + 1])
def test_shuffled_indices_are_a_permutation(last):
    found = fg.random.experimental.index_shuffle(fg.range(last + 1), [1, 2], last)
    assert_same(np.sort(found), np.arange(last + 1, dtype=np.int32))


def test_each_index_may_have_a_seed_of_its_own(tf):
    seeds = [[1, 2], [3, 4]]
    expected = [tf.random.experimental.index_shuffle(5, seed, 99) for seed in seeds]
    assert_same(fg.random.experimental.index_shuffle(5, seeds, 99), np.int32(expected))
