import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats

LABELS = np.int32([[1, 2, 2], [2, 1, 0], [0, 0, 0]])


@pytest.mark.parametrize("options", [{}, {"blank_index": -1, "logits_time_major": False}])
def test_loss_and_gradient_are_tensorflows(tf, options):
    def program(tf, labels, logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            loss = tf.nn.ctc_loss(
                labels, logits, tf.constant([3, 2, 1]), tf.constant([5, 3, 4]), **options
            )
        return loss, tape.gradient(loss, logits)

    labels = np.maximum(LABELS, 1)
    assert_like_tensorflow(tf, program, labels, floats(3, 5, 4) if options else floats(5, 3, 4))


def test_no_labels_mean_all_blanks_and_too_many_are_impossible():
    loss = fg.nn.ctc_loss([[1, 1], [0, 0]], fg.zeros([2, 2, 3]), [2, 0], [2, 2])
    assert_same(loss, np.float32([np.inf, np.log(9)]))


def test_collapsing_is_tensorflows(tf):
    assert_like_tensorflow(
        tf, lambda tf, *x: tf.nn.collapse_repeated(*x), LABELS, np.int32([3, 2, 0])
    )


def sparse_labels(tf, values):
    return tf.SparseTensor([[0, 0], [0, 1], [0, 2], [1, 0], [2, 0]], values, [3, 3])


def test_loss_of_sparse_labels_is_tensorflows_wherever_the_blank_is(tf):
    def program(tf, values, logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            losses = [
                tf.nn.ctc_loss(
                    sparse_labels(tf, values), logits, None, [5, 3, 4], blank_index=blank
                )
                for blank in (0, 2, -1)
            ]
        return losses, tape.gradient(losses, logits)

    assert_like_tensorflow(tf, program, np.int32([1, 3, 3, 1, 3]), floats(5, 3, 5))


def test_a_blank_that_is_missing_unknown_or_a_label_is_refused():
    inputs = sparse_labels(fg, [1, 2, 2, 1, 1]), floats(5, 3, 4), None, [5, 5, 5]
    with pytest.raises(ValueError, match="need a `blank_index`"):
        fg.nn.ctc_loss(*inputs)
    with pytest.raises(ValueError, match="4 classes"):
        fg.nn.ctc_loss(*inputs, blank_index=4)
    with pytest.raises(fg.errors.InvalidArgumentError, match="other than the blank"):
        fg.nn.ctc_loss(*inputs, blank_index=2)


def test_decoders_and_unique_labels_are_tensorflows(tf):
    def program(tf, logits, lengths, labels):
        decoded = [
            tf.nn.ctc_greedy_decoder(logits, lengths),
            tf.nn.ctc_greedy_decoder(logits, lengths, False, 0),
            tf.nn.ctc_beam_search_decoder(logits, lengths, 8, 2),
        ]
        paths = [[x.indices, x.values, x.dense_shape] for found, _ in decoded for x in found]
        unique = tf.nn.ctc_unique_labels(labels)
        loss = tf.nn.ctc_loss(
            labels[:2], logits[:, :2], [2, 2], [6, 6], unique=[x[:2] for x in unique]
        )
        return paths, [scores for _, scores in decoded], unique, loss

    assert_like_tensorflow(tf, program, floats(6, 3, 4), np.int32([6, 4, 2]), LABELS)
