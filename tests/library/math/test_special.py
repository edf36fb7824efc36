"""The public names of the special functions and of the Sobol sequence."""

import numpy as np

from support.compare import assert_like_tensorflow


def test_every_special_function_is_tensorflows(tf):
    names = [name for name in dir(tf.math.special) if not name.startswith("_")]

    def program(tf, x):
        return [getattr(tf.math.special, name)(x) for name in names]

    assert_like_tensorflow(tf, program, np.float32([0.25, 1.5, 6]))


def test_sobol_points_are_tensorflows(tf):
    assert_like_tensorflow(tf, lambda tf: tf.math.sobol_sample(7, 20, skip=3))
