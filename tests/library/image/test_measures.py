"""Color spaces, edges and similarities, with their gradients, against TensorFlow's."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.misuse import assert_fails_like_tensorflow
from support.samples import floats, ints

A = floats(2, 13, 14, 3, low=0.05, high=1)
B = (A + floats(2, 13, 14, 3, low=0, high=0.5)) / np.float32(1.5)
BYTES = ints(12, 13, 3, low=0, high=256, dtype=np.uint8)


def colors(tf, x):
    image = tf.image
    gray = image.rgb_to_grayscale(x)
    adjusted = image.adjust_brightness(x, 0.2), image.adjust_gamma(x, 0.7, 1.1)
    return [gray, image.grayscale_to_rgb(gray), image.per_image_standardization(x), *adjusted]


def spaces_and_edges(tf, x):
    image = tf.image
    spaces = image.rgb_to_yiq, image.yiq_to_rgb, image.rgb_to_yuv, image.yuv_to_rgb
    edges = image.sobel_edges(x), *image.image_gradients(x), image.total_variation(x)
    return [*(convert(x) for convert in spaces), *edges, image.total_variation(x[0])]


def similarities(tf, a, b):
    return [
        tf.image.psnr(a, b, 1.0),
        tf.image.ssim(a, b, 1.0),
        tf.image.ssim_multiscale(a, b, 1.0, (0.4, 0.6), filter_size=4, filter_sigma=1.0),
    ]


def test_colors_and_edges_with_their_gradients(tf):
    def program(tf, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            results = colors(tf, x) + spaces_and_edges(tf, x)
            total = sum(tf.reduce_mean(y**3) for y in results[:-2]) + tf.reduce_mean(results[-2])
        return results, tape.gradient(total, x)

    assert_like_tensorflow(tf, program, A)


def test_other_dtypes_are_scaled_as_in_tensorflow(tf):
    def program(tf, pixels, doubles):
        image = tf.image
        return [
            [colors(tf, pixels), image.adjust_jpeg_quality(pixels, 60)],
            [image.rgb_to_yuv(doubles), image.sobel_edges(doubles)],
            [image.psnr(pixels, pixels // 2, 255), image.ssim(pixels, pixels // 2, 255)],
        ]

    assert_like_tensorflow(tf, program, BYTES, A.astype(np.float64))


def test_similarities_with_their_gradients(tf):
    def program(tf, a, b):
        with tf.GradientTape() as tape:
            tape.watch(a)
            results = similarities(tf, a, b)
            total = tf.add_n(results)
        return results, tape.gradient(total, a)

    assert_like_tensorflow(tf, program, A, B)


def test_leading_axes_broadcast_even_if_the_rank_is_unknown(tf):
    def program(tf, a, b):
        windows = tf.image.ssim(a, b, 1.0, 3, k1=0.1, k2=0.3, return_index_map=True)
        return similarities(tf, a, b), windows, colors(tf, a)

    traced = fg.function(
        lambda a, b: program(fg, a, b), [fg.TensorSpec(None)] * 2, jit_compile=False
    )
    assert_same(traced(A[:, None], B[0]), program(tf, tf.constant(A[:, None]), tf.constant(B[0])))


@pytest.mark.parametrize("shape", [[None, None, None, 3], [2, 20, 20, None]])
def test_static_shapes_are_as_good_as_tensorflows(tf, shape):
    def shapes(tf):
        def program(x):
            return colors(tf, x) + spaces_and_edges(tf, x) + similarities(tf, x, x[0])

        traced = tf.function(program).get_concrete_function(tf.TensorSpec(shape))
        return [y.shape for y in traced.structured_outputs]

    for ours, theirs in zip(shapes(fg), shapes(tf), strict=True):
        assert ours.is_subtype_of(fg.TensorShape(None if theirs.rank is None else theirs.as_list()))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda tf, x: tf.image.adjust_gamma(x, -1),
        lambda tf, x: tf.image.adjust_hue(x, tf.constant(1.5)),
        lambda tf, x: tf.image.convert_image_dtype(x > 0, tf.float32),
        lambda tf, x: tf.image.grayscale_to_rgb(x),
        lambda tf, x: tf.image.rgb_to_grayscale(x[..., :2]),
        lambda tf, x: tf.image.rgb_to_yuv(BYTES),
        lambda tf, x: tf.image.per_image_standardization(x[0, 0]),
        lambda tf, x: tf.image.image_gradients(x[0]),
        lambda tf, x: tf.image.total_variation(x[None]),
        lambda tf, x: tf.image.psnr(x, x[..., :1], 1.0),
        lambda tf, x: tf.image.ssim(x, x[:, 1:], 1.0),
        lambda tf, x: tf.image.ssim(x, x, 1.0, filter_size=14),
        lambda tf, x: tf.image.ssim_multiscale(x, x, 1.0),
    ],
)
def test_misuse_fails_as_in_tensorflow(tf, misuse):
    assert_fails_like_tensorflow(tf, lambda tf: misuse(tf, tf.constant(A)))
