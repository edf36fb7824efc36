"""Boxes and windows in images."""

import math

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats

CORNERS = floats(2, 3, 40, 2, low=0, high=1)
BOXES = np.concatenate([CORNERS, CORNERS + floats(2, 3, 40, 2, low=0.3, high=0.6)], -1)
SCORES = floats(2, 3, 40, low=-0.5, high=1).round(1)


def test_padded_suppression_is_tensorflows(tf):
    def program(tf, boxes, scores):
        suppress = tf.image.non_max_suppression_padded
        return [
            suppress(boxes, scores, 50, 0.3, 0.1, True, tile_size=16),
            suppress(boxes[0, :, :, ::-1], scores[0], 5, 0.2, pad_to_max_output_size=True),
            suppress(boxes[0, 0], scores[0, 0], 30, 0.1, sorted_input=True),
        ]

    assert_like_tensorflow(tf, program, BOXES, SCORES)


def test_padded_suppression_drops_an_overlap_at_the_threshold_and_boxes_of_zeros():
    boxes = [[0, 0, 0, 0], [0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]
    chosen, count = fg.image.non_max_suppression_padded(boxes, [4.0, 3.0, 2.0, 1.0], 4, 0.5)
    assert (chosen.numpy().tolist(), count.numpy()) == ([1, 3], 2)


def test_padded_suppression_of_no_boxes_chooses_none():
    chosen, count = fg.image.non_max_suppression_padded(BOXES[0, 0, :0], SCORES[0, 0, :0], 4)
    assert (chosen.shape, count.numpy()) == ([0], 0)


def test_padded_suppression_knows_its_shapes_and_needs_padding_for_a_batch():
    specs = fg.TensorSpec([2, None, 4]), fg.TensorSpec([2, None])
    suppress = fg.function(fg.image.non_max_suppression_padded)
    traced = suppress.get_concrete_function(*specs, 7, pad_to_max_output_size=True)
    assert [y.shape for y in traced.structured_outputs] == [[2, 7], [2]]
    with pytest.raises(ValueError, match="pad_to_max_output_size"):
        suppress.get_concrete_function(*specs, 7)


def test_outlines_and_glimpses_are_tensorflows(tf):
    def program(tf, x, boxes):
        drawn = [tf.image.draw_bounding_boxes(x, boxes, c) for c in (None, [[1.0, 0.0, 0.5]])]
        return drawn, tf.image.extract_glimpse(x, [4, 3], boxes[:, 0, 2:], noise="zero")

    assert_like_tensorflow(tf, program, floats(3, 9, 8, 3), BOXES[0, :, :4])


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_has_noise_within_the_images_range_where_the_image_ends(noise):
    x = floats(1, 4, 4, 1, low=3, high=5)
    window = fg.image.extract_glimpse(x, [20, 4], [[0.0, 0.0]], False, False, noise).numpy()
    assert_same(window[:, :4], x)
    assert x.min() <= window.min() <= window.max() <= x.max()
    assert len(np.unique(window[:, 4:])) > 8


@pytest.mark.parametrize("wrap", [lambda f: f, fg.function], ids=["eager", "traced"])
def test_proposals_are_decoded_clipped_and_suppressed(wrap):
    # TensorFlow has this op only for GPUs, so the boxes are worked out by hand.
    anchors, deltas, scores = zip(
        ([10, 10, 20, 30], [0.5, 0, math.log(2), 0], 0.7),  # Moves down by 5, and is twice as high.
        ([10, 10, 30, 31], [0, 0, 0, 0], 0.6),  # Overlaps the first.
        ([40, 50, 70, 90], [0, 0, 0, 0], 0.8),  # Reaches beyond the image.
        ([0, 0, 5, 40], [0, 0, 0, 0], 0.9),  # Lower than `min_size` times the scale.
        ([30, 0, 40, 10], [0, 0, 0, 0], 0.1),  # Not among the best five.
        ([0, 40, 10, 50], [0, 0, 0, 0], 0.2),
        strict=True,
    )
    rois, probabilities = wrap(fg.image.generate_bounding_box_proposals)(
        fg.constant(scores, shape=[1, 1, 3, 2]),
        fg.constant(deltas, fg.float32, [1, 1, 3, 8]),
        fg.constant([[50.0, 60, 2, 0, 0]]),
        fg.constant(anchors, fg.float32, [1, 3, 8]),
        pre_nms_topn=5,
        min_size=3,
        post_nms_topn=4,
    )
    assert_same(rois, np.float32([[[40, 50, 50, 60], [10, 10, 30, 30], [0, 40, 10, 50], [0] * 4]]))
    assert_same(probabilities, np.float32([[0.8, 0.7, 0.2, 0]]))
