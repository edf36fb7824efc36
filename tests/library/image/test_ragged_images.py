"""A ragged batch of images is resized to one size."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow
from support.samples import floats

PIXELS = floats(26, 3)


def batch(tf, pixels):
    """An image of 2 by 3 pixels, and one of 4 by 5."""
    return tf.RaggedTensor.from_nested_row_lengths(pixels, [[2, 4], [3, 3, 5, 5, 5, 5]])


def test_the_images_and_their_gradient_are_tensorflows(tf):
    def program(tf, pixels):
        with tf.GradientTape() as tape:
            tape.watch(pixels)
            resized = tf.image.resize(batch(tf, pixels), [3, 4], antialias=True)
            total = tf.reduce_sum(resized**2)
        return resized, tf.convert_to_tensor(tape.gradient(total, pixels))

    assert_like_tensorflow(tf, program, PIXELS)


def test_the_shape_is_known_while_tracing_and_the_batch_may_be_empty():
    spec = fg.RaggedTensorSpec([None, None, None, 3], fg.uint8, ragged_rank=2)
    resize = fg.function(lambda x: fg.image.resize(x, [3, 4], "nearest"), [spec])
    assert resize.get_concrete_function().structured_outputs.shape.as_list() == [None, 3, 4, 3]
    images = batch(fg, np.ones((26, 3), np.uint8))
    assert resize(images).numpy().tolist() == np.ones((2, 3, 4, 3)).tolist()
    assert resize(images[:0]).shape == fg.image.resize(images[:0], [3, 4]).shape == [0, 3, 4, 3]


def test_one_ragged_image_is_refused():
    with pytest.raises(ValueError, match="4 axes"):
        fg.image.resize(batch(fg, PIXELS)[0], [3, 4])
