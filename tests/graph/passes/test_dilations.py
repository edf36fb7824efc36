"""A convolution between SpaceToBatchND and BatchToSpaceND runs as a dilated one."""

import numpy as np

import funcgraph as fg


def spelled_out(lib, x, filters, blocks, paddings, crops, op="Conv2D", stride=1):
    def convolve(image):
        strides = [1, stride, stride, 1]
        return getattr(lib.raw_ops, op)(
            input=image, filter=filters, strides=strides, padding="VALID"
        )

    blocked = lib.space_to_batch(x, blocks, paddings)
    if len(blocks) == 2:
        y = convolve(blocked)
    else:
        y = lib.squeeze(convolve(lib.expand_dims(blocked, -3)), [-3])
    return lib.batch_to_space(y, blocks, crops), blocked


def test_values_are_tensorflows_and_only_what_cannot_be_dilated_stays(tf):
    rng = np.random.default_rng(0)
    x, w = (np.float32(rng.integers(-2, 3, dims)) for dims in [(2, 9, 10, 3), (3, 2, 3, 2)])
    same = [2, 3], [[2, 3], [1, 4]], [[0, 1], [0, 2]]

    def dilated(lib, x):
        return [
            spelled_out(lib, x, w, *same)[0],
            spelled_out(lib, x + 1, w, *same, "DepthwiseConv2dNative")[0],
            spelled_out(lib, x[:, 0], w[:1], [4], [[4, 2]], [[1, 2]])[0],
        ]

    def others(lib, x):
        return [
            *spelled_out(lib, x, w, *same),
            spelled_out(lib, x + 1, w, *same, stride=2)[0],
            spelled_out(lib, x + 2, w, *same[:2], [[3, 0], [0, 0]])[0],
        ]

    for program, left in (dilated, 0), (others, 3):
        traced = fg.function(program, jit_compile=True)
        concrete = traced.get_concrete_function(fg, fg.TensorSpec([None, 9, 10, 3]))
        text = concrete.dump(optimized=True)
        assert (text.count("= SpaceToBatchND("), text.count("= BatchToSpaceND(")) == (left, left)
        for found, expected in zip(concrete(fg, x), program(tf, tf.constant(x)), strict=True):
            np.testing.assert_array_equal(found, expected)
