"""Flips, turns, crops and pads, against TensorFlow's."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.misuse import assert_fails_like_tensorflow
from support.samples import floats, ints

IMAGE, BATCH = ints(7, 10, 3, low=0, high=256, dtype=np.uint8), floats(2, 9, 4, 2)


def rearranged(tf, x):
    image = tf.image
    turns = [image.rot90(x, k) for k in (-1, 0, 1, 2)]
    return [image.flip_left_right(x), image.flip_up_down(x), image.transpose(x), *turns]


def reframed(tf, x):
    image = tf.image
    return [
        image.crop_to_bounding_box(x, 1, 2, 5, 2),
        image.pad_to_bounding_box(x, 1, 2, 11, 12),
        image.resize_with_crop_or_pad(x, 4, 13),
        image.resize_with_crop_or_pad(x, 12, 3),
        image.resize_with_pad(x, 5, 6, "nearest"),
        image.resize_with_pad(x, 13, 11, antialias=True),
    ]


@pytest.mark.parametrize("images", [IMAGE, BATCH], ids=["one", "batch"])
def test_images_are_moved_as_in_tensorflow(tf, images):
    def program(tf, x):
        middles = [tf.image.central_crop(x, fraction) for fraction in (0.33, 0.5, 1.0)]
        return rearranged(tf, x), reframed(tf, x), middles

    assert_like_tensorflow(tf, program, images)


def test_amounts_may_be_tensors(tf):
    def program(tf, x, n, fraction):
        image = tf.image
        return [
            [image.rot90(x, n), image.central_crop(x, fraction)],
            image.crop_to_bounding_box(x, n, 0, n, 2),
            image.pad_to_bounding_box(x, 0, n, 9, 5 * n),
            [image.resize_with_crop_or_pad(x, n, 5), image.resize_with_pad(x, 5, n)],
        ]

    assert_like_tensorflow(tf, program, BATCH, np.int32(3), np.float32(0.4))


def test_gradients_are_tensorflows(tf):
    def program(tf, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = sum(tf.reduce_sum(y[:, 1:] ** 2) for y in rearranged(tf, x) + reframed(tf, x))
        return tape.gradient(total, x)

    assert_like_tensorflow(tf, program, BATCH)


def test_the_rank_may_be_unknown(tf):
    for program, inputs in ((rearranged, [IMAGE, IMAGE[None]]), (reframed, [IMAGE])):
        spec = [fg.TensorSpec(None, fg.uint8)]
        traced = fg.function(lambda x, run=program: run(fg, x), spec, jit_compile=False)
        for x in inputs:
            assert_same(traced(x), program(tf, x))


@pytest.mark.parametrize("shape", [None, [None, None, 3], [2, 9, None, None], [None, 9, 8, 1]])
def test_static_shapes_are_as_good_as_tensorflows(tf, shape):
    def shapes(tf):
        traced = tf.function(lambda x: rearranged(tf, x) + reframed(tf, x))
        return [
            y.shape for y in traced.get_concrete_function(tf.TensorSpec(shape)).structured_outputs
        ]

    for ours, theirs in zip(shapes(fg), shapes(tf), strict=True):
        assert ours.is_subtype_of(fg.TensorShape(None if theirs.rank is None else theirs.as_list()))


MISUSES = [
    lambda tf, x: tf.image.flip_left_right(x[0]),
    lambda tf, x: tf.image.transpose(x[None, None]),
    lambda tf, x: tf.image.rot90(x[:0]),
    lambda tf, x: tf.image.rot90(x, [1]),
    lambda tf, x: tf.image.central_crop(x, 0.0),
    lambda tf, x: tf.image.crop_to_bounding_box(x, 3, 0, 5, 1),
    lambda tf, x: tf.image.crop_to_bounding_box(x, 0, 0, 0, 1),
    lambda tf, x: tf.image.crop_to_bounding_box(x, tf.constant(-1), 0, 1, 1),
    lambda tf, x: tf.image.pad_to_bounding_box(x, 0, 1, 7, 10),
    lambda tf, x: tf.image.resize_with_crop_or_pad(x, 0, 4),
    lambda tf, x: tf.image.resize_with_pad(x, 4, -1),
]


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse_fails_as_in_tensorflow(tf, misuse):
    assert_fails_like_tensorflow(tf, lambda tf: misuse(tf, tf.constant(IMAGE)))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_unknown_sizes_are_checked_when_the_function_runs(jit_compile):
    spec = [fg.TensorSpec([None] * 3, fg.uint8)]
    crop = fg.function(
        lambda x: fg.image.crop_to_bounding_box(x, 3, 0, 5, 1), spec, jit_compile=jit_compile
    )
    with pytest.raises(
        fg.errors.InvalidArgumentError, match=r"image's height, but got\] \[8\] \[7\]"
    ):
        crop(IMAGE)
    with pytest.raises(fg.errors.InvalidArgumentError, match="must be positive"):
        crop(IMAGE[:, :0])
