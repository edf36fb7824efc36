"""TensorFlow has no CPU kernels for these, so NumPy gives the expected values."""

import numpy as np
import pytest

import funcgraph as fg
from support.compare import assert_same
from support.samples import floats

CASES = [(None, None, None), ([5, 2], [2, 0], "ortho"), ([3], None, "forward"), (None, [1], None)]


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_transforms_over_any_axes_are_numpys(name):
    x = floats(3, 4, 4, dtype=np.float64 if name == "rfft" else np.complex128)
    ours, numpys = getattr(fg.signal, f"{name}nd"), getattr(np.fft, f"{name}n")
    expected = [numpys(x, n, axes or (n and [-1]), norm) for n, axes, norm in CASES]

    def transforms(x):
        return [ours(x, *case) for case in CASES]

    assert_same(transforms(fg.constant(x)), expected)
    assert_same(fg.function(transforms, [fg.TensorSpec([None] * 3, x.dtype)])(x), expected)
    narrow = x.astype(np.float32 if name == "rfft" else np.complex64)
    assert_same(getattr(fg, f"{name}nd")(narrow, [4], [0]), numpys(narrow, [4], [0]))


def test_wrong_axes_norms_and_dtypes_are_refused():
    with pytest.raises(ValueError, match="distinct"):
        fg.signal.rfftnd(floats(2, 2), axes=[1, -1])
    with pytest.raises(ValueError, match="`norm`"):
        fg.signal.rfftnd(floats(2, 2), norm="unit")
    with pytest.raises(TypeError, match="Tcomplex"):
        fg.rfftnd(fg.ones([2], fg.float64), [2], [0])
