"""Each way of lowering a convolution gives TensorFlow's results."""

import numpy as np
import pytest

import funcgraph as fg


@pytest.mark.parametrize(
    ("image", "window", "stride", "left_to_xla"),
    [
        pytest.param((2, 9, 10, 3), (3, 3), 2, 0, id="little overlap"),
        pytest.param((2, 9, 10, 3), (1, 1), 1, 0, id="pointwise"),
        pytest.param((2, 9, 10, 3), (1, 2), 3, 0, id="gaps"),
        pytest.param((2, 9, 10, 3), (3, 3), 1, 2, id="few patches"),
        pytest.param((2, 128, 128, 8), (3, 3), 1, 3, id="many patches"),
        pytest.param((1, 2, 2, 3), (3, 3), 1, 0, id="filter larger than the patches"),
        pytest.param((2, 9, 10, 2), (3, 3), 2, 0, id="few channels"),
        pytest.param((1, 12, 12, 2), (8, 8), 8, 3, id="large window"),
    ],
)
def test_result_and_gradients(tf, image, window, stride, left_to_xla):
    # Small whole numbers, so that sums are exact in any order.
    rng = np.random.default_rng(0)
    arrays = [np.float32(rng.integers(-1, 2, dims)) for dims in (image, (*window, image[-1], 4))]

    def run(lib, *inputs):
        with lib.GradientTape() as tape:
            tape.watch(inputs)
            y = lib.nn.conv2d(*inputs, stride, "SAME")
        return y, *tape.gradient(y, inputs, y)

    traced = fg.function(run).get_concrete_function(fg, *map(fg.constant, arrays))
    expected = run(tf, *map(tf.constant, arrays))
    for found, wanted in zip(traced(fg, *arrays), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    assert traced.dump("hlo").count(" convolution(") == left_to_xla
