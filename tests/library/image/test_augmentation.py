"""With equal seeds, random changes to images are TensorFlow's."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.misuse import assert_fails_like_tensorflow
from support.samples import floats

BATCH = floats(6, 5, 4, 3, low=0, high=1)
OBJECTS = np.float32([[[0.1, 0.2, 0.5, 0.9], [0.6, 0.6, 0.9, 0.7]]])


def augmented(tf, prefix, x, seed):
    def change(name, *arguments):
        return getattr(tf.image, prefix + name)(*arguments, seed=seed)

    return [
        [change(name, y) for name in ("flip_left_right", "flip_up_down") for y in (x, x[0])],
        [change("crop", x, [2, 3, 4, 1]), change("jpeg_quality", x[0], 20, 90)],
        [change("brightness", x, 0.3), change("hue", x, 0.4)],
        [change("contrast", x, 0.5, 2), change("saturation", x, 0.5, 2)],
    ]


def test_stateless_changes(tf):
    def program(tf, x, seed):
        return augmented(tf, "stateless_random_", x, seed)

    assert_like_tensorflow(tf, program, BATCH, np.int32([7, 5]))


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("seed", [None, 3])
def test_stateful_changes(tf, seed, is_traced):
    def results(tf):
        def program(x):
            crop = tf.image.sample_distorted_bounding_box([50, 70, 3], OBJECTS, seed=4)
            return augmented(tf, "random_", x, seed), crop

        tf.random.set_seed(11)
        run = tf.function(program, jit_compile=False) if is_traced else program
        try:
            return [run(tf.constant(BATCH)) for _ in range(3)]
        finally:
            tf.random.set_seed(None)

    assert_same(results(fg), results(tf))


def test_a_flip_of_unknown_rank_draws_as_for_the_actual_rank(tf):
    def flip(tf, x):
        return tf.image.stateless_random_flip_up_down(x, [1, 2])

    traced = fg.function(lambda x: flip(fg, x), [fg.TensorSpec(None)], jit_compile=False)
    assert_same([traced(BATCH), traced(BATCH[0])], [flip(tf, BATCH), flip(tf, BATCH[0])])


def test_sampled_crops(tf):
    rng = np.random.default_rng(0)
    for seed in range(150):
        size = [*rng.integers(1, 400 if seed % 3 else 9, 2).tolist(), 3]
        limits = {
            "min_object_covered": rng.uniform(),
            "aspect_ratio_range": rng.uniform(0.3, 3, 2).tolist(),
            "area_range": sorted(rng.uniform(0.01, 1, 2).tolist()),
        }
        ours, theirs = (
            x.image.stateless_sample_distorted_bounding_box(size, OBJECTS, [seed, 1], **limits)
            for x in (fg, tf)
        )
        assert_same([ours.begin, ours.size, ours.bboxes], theirs, str(seed))


def test_static_shapes_survive():
    @fg.function
    def augment(x):
        return fg.image.random_flip_left_right(x), fg.image.random_crop(x, [2, 3, 4, 3])

    results = augment.get_concrete_function(fg.TensorSpec([None, 8, None, 3])).structured_outputs
    assert [y.shape.as_list() for y in results] == [[None, 8, None, 3], [2, 3, 4, 3]]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda tf: tf.image.random_crop(BATCH, [1, 6, 1, 1]),
        lambda tf: tf.image.random_crop(BATCH, [1, 1]),
        lambda tf: tf.image.random_brightness(BATCH, -0.1),
        lambda tf: tf.image.random_hue(BATCH, tf.constant(0.6)),
        lambda tf: tf.image.random_contrast(BATCH, 1, 1),
        lambda tf: tf.image.random_saturation(BATCH, -1, 1),
        lambda tf: tf.image.random_jpeg_quality(BATCH[0], 50, 101),
        lambda tf: tf.image.stateless_random_saturation(BATCH, 0, 1),
    ],
)
def test_misuse_fails_as_in_tensorflow(tf, misuse):
    assert_fails_like_tensorflow(tf, misuse)
