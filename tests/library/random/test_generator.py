import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same


def draws(tf, generator):
    return [
        generator.normal([2, 3], 1.0, 2.0),
        generator.truncated_normal([5], dtype=tf.float64),
        generator.uniform([], -1, 3),
        generator.uniform([4], 2, 9, tf.int32),
        generator.uniform([2], None, None, tf.int64),
        generator.uniform_full_int([2]),
        generator.skip(7),
        generator.make_seeds(2),
        generator.key,
        generator.state.read_value(),
    ]


@pytest.mark.parametrize("seed", [1, -1, 2**70 + 5, [3, 4]])
def test_generator_draws_tensorflows_numbers(tf, seed):
    ours, theirs = fg.random.Generator.from_seed(seed), tf.random.Generator.from_seed(seed)
    assert_same(draws(fg, ours), draws(tf, theirs))


def test_compiled_draws_carry_on_the_sequence(tf):
    ours, theirs = fg.random.Generator.from_seed(1), tf.random.Generator.from_seed(1)
    compiled = fg.function(lambda: draws(fg, ours), jit_compile=True)
    for _ in range(2):
        assert_same(compiled(), draws(tf, theirs))


def test_generators_are_split_copied_and_reset_as_in_tensorflow(tf):
    def states(tf):
        parent = tf.random.Generator.from_key_counter(7, [2**64 - 1, 1], "philox")
        generators = [parent, *parent.split(2), tf.random.Generator(parent)]
        generators[1].reset_from_seed(5)
        generators[3].skip(1)
        return [generator.state.numpy() for generator in generators]

    assert_same(states(fg), states(tf))


def test_unseeded_generators_differ():
    first, second = (fg.random.Generator.from_non_deterministic_state() for _ in range(2))
    assert not np.array_equal(first.normal([4]), second.normal([4]))


def test_threefry_is_refused():
    with pytest.raises(fg.errors.UnimplementedError, match="ThreeFry"):
        fg.random.Generator.from_seed(1, "threefry")


def test_a_threefry_state_is_tensorflows(tf):
    def program(tf):
        return [tf.random.create_rng_state(seed, "threefry") for seed in (2**70, [1], [1, 2, 3])]

    assert_same(program(fg), program(tf))
