"""What the samples cannot show of the ops on sequences: short lengths, and some gradients."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_like_tensorflow, assert_same
from support.samples import floats

SHAPES = [(4, 2, 3), (2, 2), (2, 2), (5, 8), (2,), (2,), (2,), (8,)]
INPUTS = [fg.constant(floats(*dims, seed=seed)) for seed, dims in enumerate(SHAPES)]


def unrolled(length, x, cs, h, w, wci, wcf, wco, b):
    outputs = []
    for step in range(length):
        i, f, ci, o = fg.split(fg.concat([x[step], h], 1) @ w + b, 4, 1)
        cs = fg.sigmoid(f + wcf * cs) * cs + fg.sigmoid(i + wci * cs) * fg.tanh(ci)
        h = fg.sigmoid(o + wco * cs) * fg.tanh(cs)
        outputs.append(h)
    return fg.stack(outputs + [fg.zeros_like(h)] * (x.shape[0] - length))


def fused(length, *inputs):
    return fg.raw_ops.BlockLSTMV2(np.int64(length), *inputs, use_peephole=True).h


def test_a_short_sequence_has_the_outputs_and_gradients_of_its_steps():
    found = []
    for lstm in (fused, unrolled):
        with fg.GradientTape() as tape:
            tape.watch(INPUTS)
            h = lstm(3, *INPUTS)
        found.append([h, tape.gradient(h, INPUTS)])
    assert_same(*found)


def test_a_length_beyond_the_sequence_is_refused():
    with pytest.raises(fg.errors.InvalidArgumentError, match="seq_len_max"):
        fused(5, *INPUTS)


def test_the_sparse_ctc_loss_has_tensorflows_gradient(tf):
    def program(tf, logits):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            labels = {"labels_indices": [[0, 0], [0, 1], [1, 0]], "labels_values": [1, 1, 0]}
            losses, _ = tf.raw_ops.CTCLoss(inputs=logits, **labels, sequence_length=[5, 3])
        return tape.gradient(losses, logits, tf.constant([2.0, -1.0]))

    assert_like_tensorflow(tf, program, floats(5, 2, 3))


@pytest.mark.parametrize("options", [{}, {"rnn_mode": "gru", "direction": "bidirectional"}])
def test_cudnn_layers_trace_as_in_tensorflow_and_say_that_they_need_a_gpu(tf, options):
    def traced(tf):
        def layer():
            state = tf.zeros([2, 3, 4])
            return tf.raw_ops.CudnnRNN(
                input=tf.zeros([5, 3, 6]), input_h=state, input_c=state, params=[0.0], **options
            )

        return tf.function(layer).get_concrete_function()

    assert list(map(str, traced(fg).output_shapes)) == list(map(str, traced(tf).output_shapes))
    with pytest.raises(fg.errors.NotFoundError, match="only on a GPU"):
        traced(fg)()
